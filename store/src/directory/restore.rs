//! Writes a removed state folder back from memory.

use std::time::Instant;

use super::entry::Entry;
use super::error::OpenError;
use super::layout::{self, HISTORY, SECRETS};
use super::local_store::{LocalStore, load};
use super::manifests::REMOVAL_DELAY;

impl LocalStore {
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
        let mut files = self.derived_files();
        files.insert(
            HISTORY.into(),
            Some(layout::write_history(self.entries.iter())),
        );
        for (id, entry) in &self.entries {
            layout::record(id, &Entry::default(), entry, &mut files);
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
        let mut changes = load(&self.disk)?;
        for (id, saved) in &mut changes {
            let known = self.entry(id);
            *saved = Entry {
                overlay: saved.overlay.take().or(known.overlay),
                created: saved.created.take().or(known.created),
                tombstone: saved.tombstone.take().or(known.tombstone),
                ..known
            };
        }
        self.commit(changes)?;
        Ok(())
    }
}
