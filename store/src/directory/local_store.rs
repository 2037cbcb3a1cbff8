//! Does for a folder what an API server does for a cluster: it changes the disk and the cache together.
//!
//! `write`, `secrets` and `restore` add the methods for their own jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use kindling_schemas::kinds::Kind;
use kindling_schemas::world::Change;
use kindling_schemas::{Diagnostic, ObjectRef, whole_seconds};
use serde_json::{Value, json};

use super::disk::Disk;
use super::entry::{Entries, Entry, set_metadata};
use super::error::{DiskError, OpenError};
use super::layout::{
    self, CA_CERTIFICATE, Edits, HISTORY, OBJECTS, OVERLAYS, POINTERS, SECRETS, TOMBSTONES,
};
use super::protocol::{Name, Snapshot};
use super::scan::{self, Walk};
use super::{collect, manifests};
use crate::cache::Cache;

/// Every object of a folder and of its state folder.
pub(super) struct LocalStore {
    pub(super) disk: Disk,
    pub(super) cache: Arc<Cache>,
    pub(super) entries: Entries,
    /// The last resourceVersion. It starts from the clock, so that none comes again after a restart.
    pub(super) version: i128,
    pub(super) faults: Faults,
    /// The Secret that each file under `secrets/` holds.
    pub(super) secret_files: BTreeMap<PathBuf, ObjectRef>,
    /// Since when each of those files has been gone.
    pub(super) missing_secrets: BTreeMap<PathBuf, Instant>,
    /// When files of the state folder were last written back.
    pub(super) restored_at: Option<Instant>,
    /// When the store was opened, by the wall clock and by the monotonic one.
    opened: (Timestamp, Instant),
}

/// Nothing is served while there is any of these. [`LocalStore::publish`] makes a change to them known.
#[derive(Default)]
pub(super) struct Faults {
    /// Why the user's folder cannot be applied.
    pub(super) folder: Vec<Diagnostic>,
    /// The damaged files under `secrets/`, by their paths under the state folder.
    pub(super) secrets: BTreeMap<PathBuf, Diagnostic>,
    /// The manifest files that keep changing.
    pub(super) unsettled: Vec<Diagnostic>,
}

impl LocalStore {
    /// Reads the state folder, and puts the objects that it holds into the cache.
    pub(super) fn open(disk: Disk, cache: Arc<Cache>) -> Result<Self, OpenError> {
        let saved = load(&disk)?;
        let mut store = Self {
            disk,
            cache,
            entries: Entries::new(),
            version: Timestamp::now().as_microsecond().into(),
            faults: Faults::default(),
            secret_files: BTreeMap::new(),
            missing_secrets: BTreeMap::new(),
            restored_at: None,
            opened: (Timestamp::now(), Instant::now()),
        };
        let objects = saved
            .iter()
            .filter_map(|(id, entry)| Some((id.clone(), Some(entry.object(id.kind)?))))
            .collect();
        store.replace_entries(saved);
        store.publish(objects);
        Ok(store)
    }

    /// Returns a copy of the entry, which is empty if there is none.
    pub(super) fn entry(&self, id: &ObjectRef) -> Entry {
        self.entries.get(id).cloned().unwrap_or_default()
    }

    /// Returns the time for tombstones. It follows the monotonic clock, so a jump of the wall clock expires none.
    pub(super) fn now(&self) -> Timestamp {
        let (wall, monotonic) = self.opened;
        whole_seconds(wall.checked_add(monotonic.elapsed()).unwrap_or(wall))
    }

    /// Returns what a command needs whose copy is at version `since`, or `None` if that is up to date.
    pub(super) fn snapshot(&self, since: i128) -> Option<Snapshot> {
        if since == self.version {
            return None;
        }
        let world = self.cache.world();
        let mut snapshot = Snapshot::default();
        for (id, entry) in &self.entries {
            let Some(cached) = world.get_any(id.kind, &id.key) else {
                continue;
            };
            let version = &cached.meta().resource_version;
            // A later `since` is from before a restart on a clock that was set back.
            let is_known = version
                .parse()
                .is_ok_and(|version| (version..self.version).contains(&since));
            let mut object = if is_known {
                None
            } else {
                entry.object(id.kind)
            };
            if let Some(object) = &mut object {
                set_metadata(object, json!({"resourceVersion": version}));
                let origin = entry.local_files.origin();
                snapshot
                    .origins
                    .extend(origin.map(|file| (Name::of(id), file.into())));
            }
            snapshot.objects.push((Name::of(id), object));
            snapshot
                .missing
                .extend(entry.missing_from().map(|file| (Name::of(id), file.into())));
        }
        for fault in world.load_errors() {
            snapshot
                .faults
                .push([&fault.object, &fault.message, fault.hint()].map(String::from));
        }
        Some(snapshot)
    }

    /// Returns the pointers and the CA certificate, as the objects give them.
    pub(super) fn derived_files(&self) -> Edits {
        self.entries
            .iter()
            .filter_map(|(id, entry)| layout::derived(id, &entry.object(id.kind)?))
            .map(|(path, bytes)| (path, Some(bytes)))
            .collect()
    }

    /// Brings the derived files in line with the objects, as a crash or an edit between runs may require.
    pub(super) fn repair(&self) -> Result<(), DiskError> {
        let mut edits = self.derived_files();
        if self.faults.folder.is_empty() {
            let pointers = walk(&self.disk.root, POINTERS, "ign").listing;
            for path in pointers.into_keys().chain([CA_CERTIFICATE.into()]) {
                edits.entry(path).or_insert(None);
            }
        }
        self.disk.commit(&edits)
    }

    /// Forgets old tombstones, unless a fault may be hiding what would bring them back.
    pub(super) fn expire(&mut self) -> Result<(), DiskError> {
        if self.faults.folder.is_empty() && self.faults.secrets.is_empty() {
            self.commit(collect::expire(&self.entries, self.now()))?;
        }
        Ok(())
    }

    /// Replaces entries, and returns how many objects that changed. The disk is written first, so that readers
    /// never see what a restart would forget.
    pub(super) fn commit(&mut self, mut changes: Entries) -> Result<usize, DiskError> {
        let absent = Entry::default();
        changes.retain(|id, new| self.entries.get(id).unwrap_or(&absent) != new);
        let mut edits = Edits::new();
        let mut objects = Vec::new();
        let mut history_changed = false;
        for (id, new) in &changes {
            let old = self.entries.get(id).unwrap_or(&absent);
            layout::record(id, old, new, &mut edits);
            history_changed |= old.history != new.history || old.manifest != new.manifest;
            let (before, after) = (old.object(id.kind), new.object(id.kind));
            if before != after || old.missing != new.missing || old.local_files != new.local_files {
                if let Some((path, _)) = before.and_then(|object| layout::derived(id, &object)) {
                    edits.entry(path).or_insert(None);
                }
                if let Some((path, bytes)) = after
                    .as_ref()
                    .and_then(|object| layout::derived(id, object))
                {
                    edits.insert(path, Some(bytes));
                }
                objects.push((id.clone(), after));
            }
        }
        if history_changed {
            let unchanged = self
                .entries
                .iter()
                .filter(|(id, _)| !changes.contains_key(id));
            edits.insert(
                HISTORY.into(),
                Some(layout::write_history(unchanged.chain(&changes))),
            );
        }
        self.disk.commit(&edits)?;
        self.replace_entries(changes);
        let changed = objects.len();
        self.publish(objects);
        Ok(changed)
    }

    fn replace_entries(&mut self, changes: Entries) {
        for (id, entry) in changes {
            if id.kind == Kind::Secret {
                let path = layout::secret_path(&id.key);
                match entry.created {
                    Some(_) => self.secret_files.insert(path, id.clone()),
                    None => self.secret_files.remove(&path),
                };
            }
            if entry == Entry::default() {
                self.entries.remove(&id);
            } else {
                self.entries.insert(id, entry);
            }
        }
    }

    /// Puts these objects and the present faults into the cache in one step. `None` removes an object.
    pub(super) fn publish(&mut self, objects: Vec<(ObjectRef, Option<Value>)>) {
        let Faults {
            folder,
            secrets,
            unsettled,
        } = &self.faults;
        let faults: Vec<_> = folder
            .iter()
            .chain(secrets.values())
            .chain(unsettled)
            .cloned()
            .collect();
        let earlier = self.cache.world().load_errors().to_vec();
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
        let change = |(id, object): (ObjectRef, Option<Value>)| match object {
            Some(mut object) => {
                set_metadata(
                    &mut object,
                    json!({"resourceVersion": self.version.to_string()}),
                );
                let entry = self.entry(&id);
                Change::Put(manifests::decode(
                    id.kind,
                    &object,
                    &entry.local_files,
                    entry.missing_from(),
                ))
            }
            None => Change::Remove(id.kind, id.key),
        };
        self.cache
            .apply(objects.into_iter().map(change).collect(), Some(faults));
    }
}

/// Walks one folder of the state. The paths of the listing are relative to the state folder.
pub(super) fn walk(state: &Path, folder: &str, extension: &str) -> Walk {
    let folder = state.join(folder);
    if matches!(folder.try_exists(), Ok(false)) {
        return Walk::default();
    }
    let mut walk = scan::walk(&folder, &[extension], None).without_ignore_files();
    walk.listing = walk
        .listing
        .into_iter()
        .filter_map(|(path, stamp)| Some((path.strip_prefix(state).ok()?.into(), stamp)))
        .collect();
    walk
}

/// Reads every entry that the state folder holds.
pub(super) fn load(disk: &Disk) -> Result<Entries, OpenError> {
    let corrupt = |path: &Path, problem| OpenError::Corrupt {
        path: disk.root.join(path),
        problem,
    };
    let mut entries = Entries::new();
    if let Some(bytes) = disk.read(HISTORY.as_ref())? {
        layout::load_history(&bytes, &mut entries)
            .map_err(|problem| corrupt(HISTORY.as_ref(), problem))?;
    }
    for folder in [OBJECTS, OVERLAYS, TOMBSTONES] {
        for path in walk(&disk.root, folder, "json").listing.into_keys() {
            let bytes = disk.read(&path)?.unwrap_or_default();
            layout::load(folder, &path, &bytes, &mut entries)
                .map_err(|problem| corrupt(&path, problem))?;
        }
    }
    for path in walk(&disk.root, SECRETS, "yaml").listing.into_keys() {
        let secret = layout::read_secret(&path, &disk.read(&path)?.unwrap_or_default());
        let (key, secret) = secret.map_err(|fault| corrupt(&path, fault.diagnostic.message))?;
        entries
            .entry(ObjectRef::new(Kind::Secret, key))
            .or_default()
            .created = Some(Arc::new(secret));
    }
    Ok(entries)
}
