//! The part of an API server: it changes the state folder and the cache together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::kinds::Kind;
use kindling_schemas::manifest::Fault;
use kindling_schemas::world::Change;
use kindling_schemas::{Diagnostic, Op, Write, whole_seconds};
use serde_json::{Value, json};

use super::collect::{self, Entries};
use super::disk::{Disk, DiskError, Edits};
use super::entry::{Entry, normalised, set_metadata};
use super::layout::{self, CA_CERTIFICATE, OBJECTS, OVERLAYS, PARKED, POINTERS, SECRETS, SEEN};
use super::scan::{self, Listing};
use super::socket::{Name, Snapshot};
use super::source::{self, Gathered, REMOVAL_DELAY, Source};
use super::{Id, OpenError};
use crate::WriteError;
use crate::cache::Cache;

pub(super) struct Ledger {
    disk: Disk,
    cache: Arc<Cache>,
    entries: Entries,
    /// The last resourceVersion. It starts from the clock, so that none comes again after a restart.
    version: i128,
    folder_faults: Vec<Diagnostic>,
    /// By path under the state folder.
    secret_faults: BTreeMap<PathBuf, Diagnostic>,
    /// Whose Secret each file under `secrets/` holds.
    secret_files: BTreeMap<PathBuf, Id>,
    /// The manifest files that keep changing.
    unsettled: Vec<Diagnostic>,
    /// The objects that have left the folder, and whose removal does not count yet.
    missing: BTreeSet<Id>,
    /// When the last of them left. They are removed together, so that none outlives another that it needs.
    missing_since: Instant,
    /// Since when each Secret's file has been gone.
    missing_secrets: BTreeMap<PathBuf, Instant>,
    /// When files of the state folder were last written back.
    restored_at: Option<Instant>,
    /// When it was opened, by the wall clock and by the monotonic one.
    opened: (Timestamp, Instant),
}

impl Ledger {
    /// Reads the state folder and shows the objects that it holds.
    pub(super) fn open(disk: Disk, cache: Arc<Cache>) -> Result<Self, OpenError> {
        let entries = load(&disk)?;
        let secrets = entries
            .iter()
            .filter(|((kind, _), entry)| *kind == Kind::Secret && entry.created.is_some());
        let secret_files = secrets
            .map(|(id, _)| (layout::secret_path(&id.1), id.clone()))
            .collect();
        let version = Timestamp::now().as_microsecond().into();
        let (folder_faults, secret_faults) = Default::default();
        let mut ledger = Self {
            disk,
            cache,
            entries,
            version,
            folder_faults,
            secret_faults,
            secret_files,
            unsettled: Vec::new(),
            missing: BTreeSet::new(),
            missing_since: Instant::now(),
            missing_secrets: BTreeMap::new(),
            restored_at: None,
            opened: (Timestamp::now(), Instant::now()),
        };
        let objects: Vec<_> = ledger
            .objects()
            .map(|(id, object)| (id.clone(), Some(object)))
            .collect();
        ledger.publish(objects);
        Ok(ledger)
    }

    fn objects(&self) -> impl Iterator<Item = (&Id, Value)> {
        self.entries
            .iter()
            .filter_map(|(id, entry)| Some((id, entry.object(id.0)?)))
    }

    /// The present version, and how things stand if that is not `since`.
    pub(super) fn snapshot(&self, since: i128) -> (i128, Option<Snapshot>) {
        if since == self.version {
            return (since, None);
        }
        let world = self.cache.world();
        let objects = self.entries.iter().filter_map(|((kind, key), entry)| {
            let version = &world.get_any(*kind, key)?.meta().resource_version;
            // A later `since` is from before a restart on a clock that was set back.
            let known = version
                .parse()
                .is_ok_and(|version| (version..self.version).contains(&since));
            let mut object = if known { None } else { entry.object(*kind) };
            object
                .iter_mut()
                .for_each(|object| set_metadata(object, json!({"resourceVersion": version})));
            Some((Name::of(*kind, key), object))
        });
        let faults = world
            .faults()
            .iter()
            .map(|fault| [&fault.object, &fault.message, &fault.mend].map(String::clone));
        let missing = self.entries.iter().filter_map(|((kind, key), entry)| {
            Some((Name::of(*kind, key), entry.missing_from()?.into()))
        });
        (
            self.version,
            Some(Snapshot {
                objects: objects.collect(),
                faults: faults.collect(),
                missing: missing.collect(),
            }),
        )
    }

    /// Brings the derived files in line with the objects, as a crash or an edit between runs may require.
    pub(super) fn repair(&self) -> Result<(), DiskError> {
        let mut edits = Edits::new();
        if self.folder_faults.is_empty() {
            let present = list(&self.disk.root, POINTERS, "ign")
                .into_keys()
                .chain([CA_CERTIFICATE.into()]);
            edits.extend(present.map(|path| (path, None)));
        }
        let derived = self
            .objects()
            .filter_map(|(id, object)| layout::derived(id, &object));
        edits.extend(derived.map(|(path, bytes)| (path, Some(bytes))));
        self.disk.commit(&edits)
    }

    pub(super) fn is_locked(&self) -> bool {
        self.disk.is_locked()
    }

    /// Writes the state folder back from memory if it has been removed, as by `rsync --delete` or `git clean`.
    ///
    /// A file that exists is never written over, because it may belong to a state that was mounted here.
    pub(super) fn restore(&mut self) -> Result<(), OpenError> {
        let has_secrets = self.secret_files.is_empty() || self.disk.has(SECRETS.as_ref());
        let is_intact = self.disk.is_intact() && has_secrets;
        // Whatever removes the folder may still be at work on the files that it has not come to.
        self.restored_at.take_if(|at| at.elapsed() >= REMOVAL_DELAY);
        if is_intact && self.restored_at.is_none() {
            return Ok(());
        }
        if !is_intact {
            self.restored_at = Some(Instant::now());
        }
        if !self.disk.is_locked() && self.disk.relock()? {
            self.adopt_saved()?;
        }
        let mut files = Edits::from([(SEEN.into(), Some(layout::write_seen(self.entries.iter())))]);
        for (id, entry) in &self.entries {
            layout::record(id, &Entry::default(), entry, &mut files);
            let derived = entry
                .object(id.0)
                .and_then(|object| layout::derived(id, &object));
            files.extend(derived.map(|(path, bytes)| (path, Some(bytes))));
        }
        let written = self
            .disk
            .write_missing(files)
            .inspect_err(|_| self.restored_at = Some(Instant::now()))?;
        if written > 0 {
            self.restored_at = Some(Instant::now());
            self.missing_secrets.clear();
            tracing::warn!(
                files = written,
                "{} was removed, and is written back from memory; keep it from what removed it",
                self.disk.root.display()
            );
        }
        Ok(())
    }

    /// Takes in what has been written to a state folder that has come in the place of this one.
    fn adopt_saved(&mut self) -> Result<(), OpenError> {
        let mut changes = Entries::new();
        for (id, saved) in load(&self.disk)? {
            let mut entry = self.entry(&id);
            entry.overlay = saved.overlay.or(entry.overlay);
            entry.created = saved.created.or(entry.created);
            entry.parked = saved.parked.or(entry.parked);
            changes.insert(id, entry);
        }
        self.commit(changes)?;
        Ok(())
    }

    pub(super) fn write(&mut self, write: &Write) -> Result<(), WriteError> {
        let id = (write.kind, write.key.clone());
        if !layout::is_valid(&id) {
            return Err(WriteError::Failed(
                "that is not a valid name and namespace".into(),
            ));
        }
        if !self.disk.is_intact() {
            self.restore().map_err(failed)?;
        }
        if write.kind == Kind::Secret {
            // An edit that no scan has found yet must not be written over.
            let path = layout::secret_path(&write.key);
            self.follow_secrets(std::slice::from_ref(&path))
                .map_err(failed)?;
            if let Some(fault) = self.secret_faults.get(&path) {
                return Err(failed(fault));
            }
        }
        let current = self.cache.world().get_any(write.kind, &write.key).cloned();
        let entry = self.entry(&id);
        let new = match (&write.op, current.as_ref().map(|object| object.meta())) {
            (
                Op::Event {
                    warning,
                    reason,
                    message,
                    ..
                },
                _,
            ) => {
                let (kind, key, reason, message) =
                    (write.kind, &write.key, OneLine(reason), OneLine(message));
                if *warning {
                    tracing::warn!("{kind} {key}: {reason}: {message}");
                } else {
                    tracing::info!("{kind} {key}: {reason}: {message}");
                }
                return Ok(());
            }
            (Op::ConfirmAbsent, None) => return Ok(()),
            // An object whose owner has just left would only be collected again.
            (Op::Create(object), None)
                if collect::is_wanted(&self.entries, &Entries::new(), &id.1, object) =>
            {
                Entry {
                    created: Some(Arc::new(self.fresh(&id, object))),
                    ..entry
                }
            }
            (Op::Patch(patch) | Op::PatchStatus(patch), Some(meta))
                if allows(
                    &patch["metadata"]["resourceVersion"],
                    &meta.resource_version,
                ) && allows(&patch["metadata"]["uid"], &meta.uid) =>
            {
                let status = matches!(write.op, Op::PatchStatus(_));
                entry
                    .patched(write.kind, patch, status)
                    .ok_or(WriteError::Conflict)?
            }
            (Op::Delete { uid }, Some(meta)) if *uid == meta.uid => return self.delete(id, entry),
            _ => return Err(WriteError::Conflict),
        };
        self.commit([(id, new)].into()).map(drop).map_err(failed)
    }

    fn entry(&self, id: &Id) -> Entry {
        self.entries.get(id).cloned().unwrap_or_default()
    }

    fn fresh(&mut self, id: &Id, object: &Value) -> Value {
        self.version += 1;
        let (kind, key) = id;
        let mut object = normalised(*kind, object.clone());
        let metadata = json!({
            "name": key.name, "namespace": kind.is_namespaced().then_some(&key.namespace),
            "uid": source::uid(id, &self.version.to_string()), "resourceVersion": null,
            "creationTimestamp": whole_seconds(Timestamp::now()), "generation": object.get("spec").map(|_| 1),
        });
        let identity = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata, "status": null});
        json_patch::merge(&mut object, &identity);
        object
    }

    /// A manifest stays, since the user's folder is never written to. It is as if deleted and applied again.
    fn delete(&mut self, id: Id, entry: Entry) -> Result<(), WriteError> {
        let mut changes = Entries::from([(id.clone(), Entry::default())]);
        collect::cascade(&self.entries, &mut changes);
        changes.insert(
            id,
            Entry {
                overlay: None,
                created: None,
                parked: None,
                ..entry
            },
        );
        match self.commit(changes).map_err(failed)? {
            0 => Err(failed(
                "it comes from the folder of manifests; remove it there",
            )),
            _ => Ok(()),
        }
    }

    /// Takes in the user's folder, or else its faults. Returns how many objects changed, or `None` if the
    /// folder has to wait. No removal counts unless the folder is `quiet`, since a file that is still being
    /// written may bring the object back.
    pub(super) fn follow_folder(
        &mut self,
        root: &Path,
        sources: &BTreeMap<PathBuf, Arc<Source>>,
        quiet: bool,
    ) -> Result<Option<usize>, DiskError> {
        let relative = |path: &Path| {
            path.strip_prefix(root)
                .unwrap_or(path)
                .to_string_lossy()
                .into_owned()
        };
        let present = self.entries.values().filter(|entry| entry.is_in_folder());
        let held_objects: BTreeSet<_> = present
            .flat_map(|entry| &entry.seen)
            .map(|seen| &seen.file)
            .collect();
        let emptied = Fault::new(
            "FileEmptied",
            None,
            "held objects and is now empty",
            "save it again, or remove it",
        );
        let mut gathered = Gathered::default();
        sources.values().for_each(|source| gathered.add(source));
        let mut faults = gathered.diagnostics();
        let blank = sources
            .values()
            .filter(|source| source.blank && held_objects.contains(&relative(&source.path)));
        faults.extend(blank.map(|source| source::diagnostic(&source.path, &emptied)));
        if !faults.is_empty() {
            self.hold(faults);
            return Ok(Some(0));
        }
        // Nothing is collected while a Secret's file is broken. The folder's own faults must outlast that.
        if !self.secret_faults.is_empty() {
            return Ok(None);
        }
        let missing: BTreeSet<_> = (self.entries.iter())
            .filter(|(id, entry)| entry.is_in_folder() && !gathered.objects.contains_key(id))
            .map(|(id, _)| id.clone())
            .collect();
        if !missing.is_subset(&self.missing) {
            self.missing_since = Instant::now();
        }
        self.missing = missing;
        let removal_counts = quiet && self.removal_is_due();
        let (now, mut changes) = (self.now(), Entries::new());
        for id in &self.missing {
            let mut entry = self.entry(id);
            entry.missing = !removal_counts;
            if removal_counts {
                entry.manifest = None;
            } else if entry.manifest.is_none() {
                // An earlier release kept no copy of the manifest, so it may have been a layer of any machine.
                let fault = Diagnostic::error(
                    "ManifestMissing",
                    "",
                    "is no longer in the folder",
                    "put it back, or wait for its removal to count",
                );
                faults.push(fault.of(format_args!("{} {}", id.0, id.1)));
            }
            changes.insert(id.clone(), entry);
        }
        if !faults.is_empty() {
            self.folder_faults = faults;
            self.publish(Vec::new());
            return Ok(Some(0));
        }
        for (id, (source, _, manifest)) in &gathered.objects {
            // The copy from the state folder is dropped, so that each manifest is in memory once.
            let known = self
                .entries
                .get_mut(id)
                .and_then(|entry| entry.manifest.as_mut());
            if let Some(known) = known.filter(|known| *known == manifest) {
                *known = manifest.clone();
            }
            let mut entry = self.entry(id);
            entry.edit(id.0, manifest, &relative(&source.path), now);
            changes.insert(id.clone(), entry);
        }
        collect::park_and_restore(&self.entries, &mut changes, now);
        let earlier = std::mem::take(&mut self.folder_faults);
        let changed = self
            .commit(changes)
            .inspect_err(|_| self.folder_faults = earlier)?;
        if removal_counts {
            self.missing.clear();
        }
        Ok(Some(changed))
    }

    /// Whether some objects have been missing from the folder for long enough to be removed.
    pub(super) fn removal_is_due(&self) -> bool {
        !self.missing.is_empty() && self.missing_since.elapsed() >= REMOVAL_DELAY
    }

    /// Whether the folder held any object when it was last applied.
    pub(super) fn has_manifests(&self) -> bool {
        self.entries.values().any(Entry::is_in_folder)
    }

    /// Keeps the objects as they are, and has nothing served until the folder is taken in again.
    pub(super) fn hold(&mut self, faults: Vec<Diagnostic>) {
        // The wait for a removal starts again once the folder can be read.
        self.missing.clear();
        self.folder_faults = faults;
        self.publish(Vec::new());
    }

    /// Has nothing served while these faults, of files that keep changing, are set.
    pub(super) fn set_unsettled(&mut self, faults: Vec<Diagnostic>) {
        self.unsettled = faults;
        self.publish(Vec::new());
    }

    /// The time for parking. It follows the monotonic clock, so that a jump of the wall clock forgets nothing.
    fn now(&self) -> Timestamp {
        let (wall, monotonic) = self.opened;
        whole_seconds(wall.checked_add(monotonic.elapsed()).unwrap_or(wall))
    }

    pub(super) fn unreadable_secrets(&self) -> impl Iterator<Item = &PathBuf> {
        self.secret_faults
            .iter()
            .filter(|(_, fault)| fault.reason == scan::UNREADABLE)
            .map(|(path, _)| path)
    }

    /// The files under `secrets/` that were there at the last look or write.
    pub(super) fn secret_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.secret_files.keys().chain(self.secret_faults.keys())
    }

    /// Takes in what others have done to these files under `secrets/`.
    pub(super) fn follow_secrets(&mut self, paths: &[PathBuf]) -> Result<(), DiskError> {
        let mut changes = Entries::new();
        for path in paths {
            let gone_since = self
                .missing_secrets
                .remove(path)
                .unwrap_or_else(Instant::now);
            let (known, file) = (
                self.secret_files.get(path).cloned(),
                self.disk.root.join(path),
            );
            let held = known
                .as_ref()
                .and_then(|id| self.entries.get(id)?.created.as_deref());
            let found = match scan::read_file(&file) {
                Ok(bytes) if held.is_some_and(|held| layout::write_secret(held) == bytes) => {
                    Ok(None)
                }
                Ok(bytes) => layout::read_secret(path, &bytes)
                    .map(|(key, secret)| Some(((Kind::Secret, key), Some(Arc::new(secret))))),
                Err(_) if !self.disk.has(path) => {
                    // The file may be the first to go of a state folder that is being removed.
                    if known.is_some() && gone_since.elapsed() < REMOVAL_DELAY {
                        self.missing_secrets.insert(path.clone(), gone_since);
                        continue;
                    }
                    Ok(known.map(|id| (id, None)))
                }
                // A folder that could not be listed for a while.
                Err(_) if known.is_none() && file.read_dir().is_ok() => Ok(None),
                Err(fault) => Err(fault),
            };
            match found {
                Ok(change) => {
                    self.secret_faults.remove(path);
                    changes.extend(change.map(|(id, created)| {
                        (
                            id.clone(),
                            Entry {
                                created,
                                ..self.entry(&id)
                            },
                        )
                    }));
                }
                Err(fault) => drop(
                    self.secret_faults
                        .insert(path.clone(), source::diagnostic(&file, &fault)),
                ),
            }
        }
        let changed = self.commit(changes)?;
        if changed > 0 {
            tracing::info!(
                changed,
                "followed an edit under {}",
                self.disk.root.join(SECRETS).display()
            );
        }
        Ok(())
    }

    pub(super) fn expire(&mut self) -> Result<(), DiskError> {
        if self.folder_faults.is_empty() && self.secret_faults.is_empty() {
            self.commit(collect::expire(&self.entries, self.now()))?;
        }
        Ok(())
    }

    /// The disk first, so that readers never see what a restart would forget. Returns how many objects changed.
    fn commit(&mut self, mut changes: Entries) -> Result<usize, DiskError> {
        let absent = Entry::default();
        changes.retain(|id, new| self.entries.get(id).unwrap_or(&absent) != new);
        let (mut edits, mut objects, mut seen) = (Edits::new(), Vec::new(), false);
        for (id, new) in &changes {
            let old = self.entries.get(id).unwrap_or(&absent);
            layout::record(id, old, new, &mut edits);
            seen |= old.seen != new.seen || old.manifest != new.manifest;
            let came_or_went = old.missing != new.missing;
            let [old, new] = [old, new].map(|entry| entry.object(id.0));
            if old != new || came_or_went {
                let [was, is] = [&old, &new].map(|object| layout::derived(id, object.as_ref()?));
                if let Some((path, _)) = was {
                    edits.entry(path).or_insert(None);
                }
                edits.extend(is.map(|(path, bytes)| (path, Some(bytes))));
                objects.push((id.clone(), new));
            }
        }
        if seen {
            let unchanged = self
                .entries
                .iter()
                .filter(|(id, _)| !changes.contains_key(id));
            edits.insert(
                SEEN.into(),
                Some(layout::write_seen(unchanged.chain(&changes))),
            );
        }
        self.disk.commit(&edits)?;
        for (id, entry) in changes {
            if let Some(file) = entry.missing_from().filter(|_| !self.entry(&id).missing) {
                let (kind, key, seconds) = (id.0, &id.1, REMOVAL_DELAY.as_secs());
                tracing::info!(
                    "{kind} {key} is no longer in {}; its removal counts in {seconds} s",
                    OneLine(file)
                );
            }
            match (id.0, &entry.created) {
                (Kind::Secret, Some(_)) => drop(
                    self.secret_files
                        .insert(layout::secret_path(&id.1), id.clone()),
                ),
                (Kind::Secret, None) => drop(self.secret_files.remove(&layout::secret_path(&id.1))),
                _ => {}
            }
            if entry == absent {
                self.entries.remove(&id);
            } else {
                self.entries.insert(id, entry);
            }
        }
        let changed = objects.len();
        self.publish(objects);
        Ok(changed)
    }

    /// Shows these objects and the present faults in one step.
    fn publish(&mut self, objects: Vec<(Id, Option<Value>)>) {
        let faults: Vec<_> = self
            .folder_faults
            .iter()
            .chain(self.secret_faults.values())
            .chain(&self.unsettled)
            .cloned()
            .collect();
        let earlier = self.cache.world().faults().to_vec();
        if objects.is_empty() && faults == earlier {
            return;
        }
        let logged: BTreeSet<_> = earlier.iter().collect();
        for fault in faults.iter().filter(|fault| !logged.contains(fault)) {
            tracing::error!("nothing is served until this is fixed: {fault}");
        }
        if faults.is_empty() && !earlier.is_empty() {
            tracing::info!("every file can be read again");
        }
        self.version += 1;
        let change = |((kind, key), object): (Id, Option<Value>)| match object {
            Some(mut object) => {
                set_metadata(
                    &mut object,
                    json!({"resourceVersion": self.version.to_string()}),
                );
                let missing_from = self.entries.get(&(kind, key)).and_then(Entry::missing_from);
                Change::Put(source::decode(kind, &object, missing_from))
            }
            None => Change::Remove(kind, key),
        };
        self.cache
            .apply(objects.into_iter().map(change).collect(), Some(faults));
    }
}

/// Whether a patch's precondition is absent or met.
fn allows(precondition: &Value, actual: &str) -> bool {
    precondition
        .as_str()
        .is_none_or(|wanted| wanted.is_empty() || wanted == actual)
}

fn failed(error: impl ToString) -> WriteError {
    WriteError::Failed(error.to_string())
}

/// By path under the state folder.
pub(super) fn list(state: &Path, folder: &str, extension: &str) -> Listing {
    let folder = state.join(folder);
    if matches!(folder.try_exists(), Ok(false)) {
        return Listing::new();
    }
    let files = scan::list(&folder, &[extension], None).into_iter();
    files
        .filter_map(|(path, stamp)| Some((path.strip_prefix(state).ok()?.into(), stamp)))
        .collect()
}

fn load(disk: &Disk) -> Result<Entries, OpenError> {
    let corrupt = |path: &Path, problem| OpenError::Corrupt {
        path: disk.root.join(path),
        problem,
    };
    let mut entries = Entries::new();
    if let Some(bytes) = disk.read(SEEN.as_ref())? {
        layout::load_seen(&bytes, &mut entries)
            .map_err(|problem| corrupt(SEEN.as_ref(), problem))?;
    }
    for folder in [OBJECTS, OVERLAYS, PARKED] {
        for path in list(&disk.root, folder, "json").into_keys() {
            let bytes = disk.read(&path)?.unwrap_or_default();
            layout::load(folder, &path, &bytes, &mut entries)
                .map_err(|problem| corrupt(&path, problem))?;
        }
    }
    for path in list(&disk.root, SECRETS, "yaml").into_keys() {
        let secret = layout::read_secret(&path, &disk.read(&path)?.unwrap_or_default());
        let (key, secret) = secret.map_err(|fault| corrupt(&path, fault.diagnostic.message))?;
        entries.entry((Kind::Secret, key)).or_default().created = Some(Arc::new(secret));
    }
    Ok(entries)
}
