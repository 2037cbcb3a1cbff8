//! Polls the user's folder and the Secrets' files, and hands on the edits that have settled.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kindling_schemas::local::LocalFiles;
use kindling_schemas::{Diagnostic, ObjectRef, Reason};
use parking_lot::Mutex;

use super::collect;
use super::entry::{Entries, Entry};
use super::error::{DiskError, OpenError};
use super::follow_plain::PlainFollower;
use super::ignore_file::{self, LastRules};
use super::layout::SECRETS;
use super::local_store::{self, LocalStore};
use super::manifests::{self, EXTENSIONS, ManifestFile, ManifestSet, REMOVAL_DELAY};
use super::named::{self, CONFIG_EXTENSIONS, Gathered};
use super::notifications::Notifications;
use super::pace::Pace;
use super::scan::{self, Contents, Identity, Walk};
use super::settle::Settler;

/// How long a settled edit waits for other files that are still changing, so that the files of one
/// `git checkout` take effect together.
const BATCH_WINDOW: Duration = Duration::from_secs(3);

/// While the user's folder is being edited someone waits, so only the pause between two polls parts its scans.
const FOLDER_BUSY_FACTOR: u32 = 0;
/// Nearly every edit under `secrets/` is the process's own, which no one waits for a scan to find.
const SECRETS_BUSY_FACTOR: u32 = 10;

const DISK_HINT: &str = "make room on that disk, or fix its permissions";

/// What is remembered of the two folders from one poll to the next.
pub(super) struct Follower {
    dir: PathBuf,
    state: PathBuf,
    manifests: Settler,
    secrets: Settler,
    folder_notifications: Notifications,
    secrets_notifications: Notifications,
    folder_pace: Pace,
    secrets_pace: Pace,
    /// Each manifest file as it last settled.
    files: BTreeMap<PathBuf, Arc<ManifestFile>>,
    plain: PlainFollower,
    ignore_rules: LastRules,
    /// Those of `files` that are manifests, with the plain files that they name.
    gathered: Vec<Gathered>,
    /// What the folder left out when it was last applied.
    warnings: BTreeSet<Diagnostic>,
    /// Since when `files` has held edits that are not applied.
    pending_since: Option<Instant>,
    /// Whether the folder has been applied at all. The first time is due even if it has no files.
    has_applied: bool,
    /// The identity of the folder, if it had exactly one manifest file when it last had any.
    folder_with_one_file: Option<Identity>,
    /// The objects that have left the folder, and whose removal does not count yet.
    missing: BTreeSet<ObjectRef>,
    /// When the last of them left. They are removed together, so that none outlives another that it needs.
    missing_since: Instant,
}

impl Follower {
    pub(super) fn new(dir: PathBuf, state: PathBuf) -> Self {
        Self {
            plain: PlainFollower::new(dir.clone()),
            folder_notifications: Notifications::new(dir.clone()),
            secrets_notifications: Notifications::new(state.join(SECRETS)),
            folder_pace: Pace::new(FOLDER_BUSY_FACTOR),
            secrets_pace: Pace::new(SECRETS_BUSY_FACTOR),
            ignore_rules: LastRules::default(),
            gathered: Vec::new(),
            warnings: BTreeSet::new(),
            dir,
            state,
            manifests: Settler::default(),
            secrets: Settler::default(),
            files: BTreeMap::new(),
            pending_since: None,
            has_applied: false,
            folder_with_one_file: None,
            missing: BTreeSet::new(),
            missing_since: Instant::now(),
        }
    }

    /// Scans each folder that is due. Whatever fails is tried again by the next poll.
    pub(super) fn poll(&mut self, store: &Mutex<LocalStore>) {
        if let Err(error) = self.try_poll(store) {
            let hint = match error {
                OpenError::Disk(_) => DISK_HINT,
                // The other errors end with a hint of their own.
                _ => "",
            };
            // The folder may have gained a layer that the cache lacks.
            self.hold(&mut store.lock(), vec![unwritable(error, hint)]);
            self.pending_since.get_or_insert_with(Instant::now);
        }
    }

    fn try_poll(&mut self, store: &Mutex<LocalStore>) -> Result<(), OpenError> {
        store.lock().restore()?;
        if self.secrets_are_due(store, Instant::now()) {
            self.poll_secrets(store)?;
        }
        if self.folder_is_due(Instant::now()) {
            self.poll_folder(store)?;
            if let Err(error) = store.lock().expire() {
                tracing::debug!("tombstones stay a while longer: {error}");
            }
        }
        Ok(())
    }

    fn secrets_are_due(&mut self, store: &Mutex<LocalStore>, now: Instant) -> bool {
        let has_reason = self.secrets_notifications.take()
            || self.secrets.needs_scan(now)
            || !store.lock().missing_secrets.is_empty();
        self.secrets_pace.is_due(now, has_reason)
    }

    fn folder_is_due(&mut self, now: Instant) -> bool {
        let has_reason = self.folder_notifications.take()
            || self.pending_since.is_some()
            || !self.missing.is_empty()
            || self.ignore_rules.is_waiting()
            || self.manifests.needs_scan(now)
            || self.plain.needs_scan(now);
        self.folder_pace.is_due(now, has_reason)
    }

    /// Takes in the manifests and plain files that have settled, and returns the time of the scan.
    fn scan_folder(&mut self) -> Instant {
        let start = Instant::now();
        // The state folder may lie inside the user's, and gets a new identity when it is written back.
        let state = scan::identity_of(&self.state);
        let Walk {
            listing,
            mut to_watch,
        } = scan::walk(&self.dir, EXTENSIONS, state);
        let now = Instant::now();
        let mut edited = self.ignore_rules.expire(now);
        for (path, contents) in self
            .manifests
            .update(listing, now, |it| scan::read_file(it))
        {
            edited |= match contents.transpose() {
                // An ignore file is among `files` only while it has a fault.
                Ok(bytes) if path.ends_with(ignore_file::NAME) => {
                    self.ignore_rules.note(&path, bytes.as_deref(), now);
                    self.files.remove(&path);
                    true
                }
                contents => self.replace_file(path, contents.transpose()),
            };
        }
        // This comes before the poll, so that a file which is named for the first time is scanned at once.
        if edited {
            self.gather(now);
        }
        if self.plain.poll(now) {
            self.gather(now);
        }
        to_watch.extend(self.plain.folders());
        self.folder_notifications.watch(&to_watch);
        self.folder_pace.note_scan(start, Instant::now());
        now
    }

    /// Returns whether every edit that has settled is applied.
    pub(super) fn poll_folder(&mut self, store: &Mutex<LocalStore>) -> Result<bool, DiskError> {
        let now = self.scan_folder();
        if !self.has_applied {
            self.pending_since.get_or_insert_with(Instant::now);
        }
        let quiet = self.manifests.is_quiet() && self.plain.is_quiet(now);
        let is_due = match self.pending_since {
            Some(since) => quiet || now.saturating_duration_since(since) >= BATCH_WINDOW,
            None => quiet && self.removal_is_due(),
        };
        if is_due {
            // A file that is still changing may hold a layer that the edit needs, such as its approval.
            self.manifests.stop_waiting(now);
            if self.plain.stop_waiting(now) {
                self.gather(now);
            }
        }
        // A fault is set before an edit is applied and cleared after it, so that no request falls between the two.
        let unsettled: Vec<_> = self
            .manifests
            .overdue(now)
            .map(|it| unsettled(it))
            .collect();
        if !unsettled.is_empty() {
            set_unsettled(&mut store.lock(), unsettled.clone());
        }
        if is_due {
            self.apply(&mut store.lock(), quiet)?;
            self.has_applied = true;
        }
        if self.pending_since.is_none() {
            set_unsettled(&mut store.lock(), unsettled);
            if is_due {
                self.log_new_warnings(store);
            }
        }
        Ok(self.pending_since.is_none())
    }

    /// Logs what `kindling check` would say is left out, unless that was so before the edit too.
    fn log_new_warnings(&mut self, store: &Mutex<LocalStore>) {
        let state = scan::identity_of(&self.state);
        let mut found = scan::list(&self.dir, &CONFIG_EXTENSIONS, state);
        found.retain(|_, stamp| stamp.is_ok());
        let configs = Vec::from_iter(found.into_keys());
        let mut warnings = BTreeSet::from_iter(named::unused(&self.dir, &self.gathered, &configs));
        let cache = store.lock().cache.clone();
        for Gathered { file, .. } in &self.gathered {
            let faults = file.warnings_in(&cache.world()).into_iter();
            warnings.extend(faults.map(|fault| manifests::diagnostic(&file.path, fault)));
        }
        for warning in warnings.difference(&self.warnings) {
            tracing::warn!("{warning}");
        }
        self.warnings = warnings;
    }

    /// Gives each object the plain files that it names, as they last settled. That is an edit to apply.
    fn gather(&mut self, now: Instant) {
        self.plain.forget_wanted();
        self.gathered = named::gather(&self.dir, self.files.values(), &mut self.plain);
        self.pending_since.get_or_insert(now);
    }

    /// Returns whether this changes anything.
    fn replace_file(&mut self, path: PathBuf, contents: Option<Contents>) -> bool {
        let Some(contents) = contents else {
            return self.files.remove(&path).is_some();
        };
        let is_same = |old: &Arc<ManifestFile>| {
            old.contents.faults.is_empty() && contents.as_ref() == Ok(&old.bytes)
        };
        if self.files.get(&path).is_some_and(is_same) {
            return false;
        }
        let file = ManifestFile::parse(path.clone(), contents);
        self.files.insert(path, Arc::new(file));
        true
    }

    /// Hands the settled files to the store, or else their faults. No removal counts unless the folder is
    /// `quiet`, since a file that is still being written may bring the object back.
    fn apply(&mut self, store: &mut LocalStore, quiet: bool) -> Result<(), DiskError> {
        let mut set = ManifestSet::default();
        for Gathered { file, local } in &self.gathered {
            set.add(file, local);
        }
        let manifests = self.gathered.iter().map(|it| &it.file.path);
        let unignored = self.ignore_rules.faults(manifests);
        let faults = [unignored, set.diagnostics(), self.emptied(&store.entries)].concat();
        if !faults.is_empty() {
            self.hold(store, faults);
            self.pending_since = None;
            return Ok(());
        }
        // Nothing is collected while a Secret's file is damaged, so the edit stays pending.
        if !store.faults.secrets.is_empty() {
            return Ok(());
        }
        self.note_missing(&store.entries, &set);
        let removal_counts = quiet && self.removal_is_due();
        let now = store.now();
        let mut changes = Entries::new();
        let mut faults = Vec::new();
        for id in &self.missing {
            let mut entry = store.entry(id);
            entry.missing = !removal_counts;
            if removal_counts {
                entry.manifest = None;
                entry.local_files = LocalFiles::default();
            } else if entry.manifest.is_none() {
                // An earlier release kept no copy of the manifest, so it may have been a layer of any machine.
                let hint = "put it back, or wait for its removal to count";
                faults.push(
                    Diagnostic::error(
                        Reason::ManifestMissing,
                        "",
                        "is no longer in the folder",
                        hint,
                    )
                    .of(id),
                );
            }
            changes.insert(id.clone(), entry);
        }
        store.faults.folder = faults;
        if !store.faults.folder.is_empty() {
            store.publish(Vec::new());
            self.pending_since = None;
            return Ok(());
        }
        for (id, definition) in set.objects {
            let file = definition.file.path_under(&self.dir);
            if let Some(known) = store.entries.get_mut(&id)
                && known.manifest.as_ref() == Some(&definition.value)
            {
                // The copy from the state folder is dropped, so that each manifest is in memory once.
                known.manifest = Some(definition.value.clone());
                if known.is_defined_in(&file) && known.local_files == definition.local_files {
                    continue;
                }
            }
            let mut entry = store.entry(&id);
            entry.edit(id.kind, &definition.value, &file, now);
            entry.local_files = definition.local_files;
            changes.insert(id, entry);
        }
        // An owner's UID follows from its name, so only one that comes or leaves can change what is collected.
        let is_edit = |(id, new): (&ObjectRef, &Entry)| {
            let old = store.entries.get(id);
            new.manifest.is_some() && old.is_some_and(|old| old.manifest.is_some())
        };
        if !self.has_applied || !changes.iter().all(is_edit) {
            collect::collect_and_restore(&store.entries, &mut changes, now);
        }
        // The edit may hold a layer, so nothing is served if it cannot be saved.
        let changed = store
            .commit(changes)
            .inspect_err(|error| self.hold(store, vec![unwritable(error, DISK_HINT)]))?;
        if changed > 0 {
            tracing::info!(
                files = self.files.len(),
                changed,
                "applied {}",
                self.dir.display()
            );
        }
        if removal_counts {
            self.missing.clear();
        }
        self.pending_since = None;
        Ok(())
    }

    /// Returns a fault for each file that held objects and is empty, or one for a folder that has lost its files.
    fn emptied(&mut self, entries: &Entries) -> Vec<Diagnostic> {
        let in_folder = entries.values().filter(|entry| entry.is_in_folder());
        let histories = in_folder.flat_map(|entry| &entry.history);
        let had_objects = LazyCell::new(|| BTreeSet::from_iter(histories.map(|it| &*it.file)));
        let folder = scan::identity_of(&self.dir);
        if !self.files.is_empty() {
            self.folder_with_one_file = folder.filter(|_| self.files.len() == 1);
        } else if !had_objects.is_empty() && folder != self.folder_with_one_file {
            // A file system that is not mounted looks like this. The removal of a last file does not.
            let hint = "mount it or put them back; to remove every object, leave one file that holds a comment";
            let fault = Diagnostic::error(
                Reason::FolderEmptied,
                "",
                "held manifests and now has none",
                hint,
            );
            return vec![fault.of(self.dir.display())];
        }
        let fault = Diagnostic::error(
            Reason::FileEmptied,
            "",
            "held objects and is now empty",
            "save it again, or remove it",
        );
        self.files
            .values()
            .filter(|file| {
                file.contents.blank && had_objects.contains(&*file.path_under(&self.dir))
            })
            .map(|file| fault.clone().of(file.path.display()))
            .collect()
    }

    /// Notes the objects that the folder had and no longer has. Each new one restarts the wait for all.
    fn note_missing(&mut self, entries: &Entries, set: &ManifestSet) {
        let earlier = std::mem::take(&mut self.missing);
        for (id, entry) in entries {
            if entry.is_in_folder() && !set.objects.contains_key(id) {
                self.missing.insert(id.clone());
            }
        }
        for id in self.missing.difference(&earlier) {
            self.missing_since = Instant::now();
            tracing::info!(
                "{id} is no longer in the folder; its removal counts in {} s",
                REMOVAL_DELAY.as_secs()
            );
        }
    }

    fn removal_is_due(&self) -> bool {
        !self.missing.is_empty() && self.missing_since.elapsed() >= REMOVAL_DELAY
    }

    /// Keeps the objects as they are, and has nothing served until the folder is applied again.
    fn hold(&mut self, store: &mut LocalStore, faults: Vec<Diagnostic>) {
        // The wait for a removal starts again once the folder can be applied.
        self.missing.clear();
        store.faults.folder = faults;
        store.publish(Vec::new());
    }

    /// These files are not batched, because the process's own writes may keep their folder busy.
    fn poll_secrets(&mut self, store: &Mutex<LocalStore>) -> Result<(), DiskError> {
        let start = Instant::now();
        let Walk { listing, to_watch } = local_store::walk(&self.state, SECRETS, "yaml");
        self.secrets_notifications.watch(&to_watch);
        let mut paths = BTreeSet::from_iter(store.lock().doubtful_secrets(&listing));
        let read = |path: &PathBuf| scan::read_file(&self.state.join(path));
        let settled = self.secrets.update(listing, Instant::now(), read);
        paths.extend(settled.into_iter().map(|(path, _)| path));
        self.secrets_pace.note_scan(start, Instant::now());
        // After a failure every file counts as new, and is scanned by the next poll, so that the edits are found again.
        store.lock().follow_secrets(&paths).inspect_err(|_| {
            self.secrets = Settler::default();
            self.secrets_pace = Pace::new(SECRETS_BUSY_FACTOR);
        })
    }
}

fn set_unsettled(store: &mut LocalStore, faults: Vec<Diagnostic>) {
    store.faults.unsettled = faults;
    store.publish(Vec::new());
}

fn unwritable(error: impl ToString, hint: &str) -> Diagnostic {
    Diagnostic::error(Reason::StateUnwritable, "", error.to_string(), hint)
}

fn unsettled(path: &Path) -> Diagnostic {
    let hint = "stop what writes to it, or move it out of the folder";
    Diagnostic::error(Reason::FileUnsettled, "", "keeps changing", hint).of(path.display())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::super::disk::Disk;
    use super::*;
    use crate::cache::Cache;

    /// Returns whether the user's folder and the Secrets are due two seconds after scans that took one.
    fn due_after_slow_scans(follower: &mut Follower, store: &Mutex<LocalStore>) -> [bool; 2] {
        let base = Instant::now();
        let [start, end, now] = [0, 1, 3].map(|it| base + Duration::from_secs(it));
        follower.folder_pace.note_scan(start, end);
        follower.secrets_pace.note_scan(start, end);
        [
            follower.folder_is_due(now),
            follower.secrets_are_due(store, now),
        ]
    }

    #[test]
    fn a_folder_that_is_slow_to_scan_is_scanned_early_only_for_an_edit_of_its_own() {
        let dir = TempDir::new().unwrap();
        let state = dir.path().join("state");
        let cache = Arc::new(Cache::new(manifests::pool_access()));
        let store = Mutex::new(LocalStore::open(Disk::open(&state).unwrap(), cache).unwrap());
        fs::create_dir(state.join(SECRETS)).unwrap();
        let mut follower = Follower::new(dir.path().into(), state.clone());
        follower.poll(&store);
        let mut due = || due_after_slow_scans(&mut follower, &store);
        assert_eq!(due(), [true, true], "the watches are new");
        assert_eq!(due(), [false, false]);
        fs::write(dir.path().join("a.yaml"), "# a").unwrap();
        assert_eq!(due(), [true, false]);
        fs::write(state.join("secrets/a.yaml"), "# a").unwrap();
        assert_eq!(due(), [false, true]);
    }
}
