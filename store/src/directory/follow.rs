//! Polls the user's folder and the Secrets' files, and hands on the edits that have settled.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kindling_schemas::{Diagnostic, Reason};
use parking_lot::Mutex;

use super::OpenError;
use super::disk::DiskError;
use super::layout::SECRETS;
use super::ledger::{self, Ledger};
use super::scan::{self, Identity};
use super::settle::{Contents, Settler};
use super::source::{MANIFESTS, Source};

/// How long a settled edit waits for other files that are still changing, so that the files of one
/// `git checkout` take effect together.
const BATCH_WINDOW: Duration = Duration::from_secs(3);

pub(super) struct Follower {
    dir: PathBuf,
    state: PathBuf,
    manifests: Settler,
    secrets: Settler,
    /// Each manifest file as it last settled.
    sources: BTreeMap<PathBuf, Arc<Source>>,
    /// Since when `sources` has held edits that are not applied.
    pending_since: Option<Instant>,
    /// Whether the folder has been applied at all. Until then nothing is served, and no file is reported as overdue.
    has_applied: bool,
    /// The identity of the folder, if it had exactly one manifest file when it last had any.
    folder_with_one_file: Option<Identity>,
}

impl Follower {
    pub(super) fn new(dir: PathBuf, state: PathBuf) -> Self {
        Self {
            dir,
            state,
            manifests: Settler::default(),
            secrets: Settler::default(),
            sources: BTreeMap::new(),
            pending_since: None,
            has_applied: false,
            folder_with_one_file: None,
        }
    }

    /// Scans everything once. Whatever fails is tried again by the next poll.
    pub(super) fn poll(&mut self, ledger: &Mutex<Ledger>) {
        if let Err(error) = self.try_poll(ledger) {
            let hint = match error {
                OpenError::Disk(_) => "make room on that disk, or fix its permissions",
                // The other errors end with a hint of their own.
                _ => "",
            };
            // The folder may have gained a layer that the cache lacks.
            let fault = Diagnostic::error(Reason::StateUnwritable, "", error.to_string(), hint);
            ledger.lock().hold(vec![fault]);
            self.pending_since.get_or_insert_with(Instant::now);
        } else if let Err(error) = ledger.lock().expire() {
            tracing::debug!("parked objects stay a while longer: {error}");
        }
    }

    fn try_poll(&mut self, ledger: &Mutex<Ledger>) -> Result<(), OpenError> {
        ledger.lock().restore()?;
        self.poll_secrets(ledger)?;
        self.poll_folder(ledger)?;
        Ok(())
    }

    /// Returns whether every edit that has settled is applied.
    pub(super) fn poll_folder(&mut self, ledger: &Mutex<Ledger>) -> Result<bool, DiskError> {
        // The state folder may lie inside the user's, and gets a new identity when it is written back.
        let listing = scan::list(&self.dir, MANIFESTS, scan::identity_of(&self.state));
        let now = Instant::now();
        for (path, contents) in self.manifests.update(listing, now, scan::read_file) {
            if self.replace_source(path, contents) {
                self.pending_since.get_or_insert(now);
            }
        }
        if !self.has_applied {
            self.pending_since.get_or_insert_with(Instant::now);
        }
        let quiet = self.manifests.is_quiet();
        let is_due = match self.pending_since {
            Some(since) => quiet || now.saturating_duration_since(since) >= BATCH_WINDOW,
            None => quiet && ledger.lock().removal_is_due(),
        };
        // A fault is set before an edit is applied and cleared after it, so that no request falls between the two.
        let unsettled: Vec<_> = self.manifests.overdue(now).map(unsettled).collect();
        if !unsettled.is_empty() && (is_due || self.has_applied) {
            ledger.lock().set_unsettled(unsettled.clone());
        }
        if is_due {
            self.apply(&mut ledger.lock(), quiet)?;
            self.has_applied = true;
        }
        if self.pending_since.is_none() {
            ledger.lock().set_unsettled(unsettled);
        }
        Ok(self.pending_since.is_none())
    }

    /// Returns whether this changes anything.
    fn replace_source(&mut self, path: PathBuf, contents: Option<Contents>) -> bool {
        let Some(contents) = contents else {
            return self.sources.remove(&path).is_some();
        };
        let is_same =
            |old: &Arc<Source>| old.faults.is_empty() && contents.as_ref() == Ok(&old.bytes);
        if self.sources.get(&path).is_some_and(is_same) {
            return false;
        }
        self.sources
            .insert(path.clone(), Arc::new(Source::parse(path, contents)));
        true
    }

    fn apply(&mut self, ledger: &mut Ledger, quiet: bool) -> Result<(), DiskError> {
        let folder = scan::identity_of(&self.dir);
        if !self.sources.is_empty() {
            self.folder_with_one_file = folder.filter(|_| self.sources.len() == 1);
        } else if ledger.has_manifests() && folder != self.folder_with_one_file {
            // A file system that is not mounted looks like this. The removal of a last file does not.
            let hint = "mount it or put them back; to remove every object, leave one file that holds a comment";
            let fault = Diagnostic::error(
                Reason::FolderEmptied,
                "",
                "held manifests and now has none",
                hint,
            );
            ledger.hold(vec![fault.of(self.dir.display())]);
            self.pending_since = None;
            return Ok(());
        }
        if let Some(changed) = ledger.follow_folder(&self.dir, &self.sources, quiet)? {
            if changed > 0 {
                let files = self.sources.len();
                tracing::info!(files, changed, "applied {}", self.dir.display());
            }
            self.pending_since = None;
        }
        Ok(())
    }

    /// These files are not batched, because the process's own writes may keep their folder busy.
    fn poll_secrets(&mut self, ledger: &Mutex<Ledger>) -> Result<(), DiskError> {
        let listing = ledger::list(&self.state, SECRETS, "yaml");
        let mut paths: BTreeSet<_> = {
            let ledger = ledger.lock();
            let missing = ledger
                .secret_files()
                .filter(|path| !listing.contains_key(*path));
            missing
                .chain(ledger.unreadable_secrets())
                .cloned()
                .collect()
        };
        let read = |path: &Path| scan::read_file(&self.state.join(path));
        let settled = self.secrets.update(listing, Instant::now(), read);
        paths.extend(settled.into_iter().map(|(path, _)| path));
        ledger
            .lock()
            .follow_secrets(&Vec::from_iter(paths))
            // The edits that were lost are found again when every file is new.
            .inspect_err(|_| self.secrets = Settler::default())
    }
}

fn unsettled(path: &Path) -> Diagnostic {
    let hint = "stop what writes to it, or move it out of the folder";
    Diagnostic::error(Reason::FileUnsettled, "", "keeps changing", hint).of(path.display())
}
