//! Writes a removed state folder back from memory.

use std::time::Instant;

use serde_json::Value;

use super::entry::{Entries, Entry};
use super::error::{DiskError, OpenError};
use super::layout::{self, Edits, HISTORY, SECRETS};
use super::local_store::{LocalStore, load};
use super::manifests::REMOVAL_DELAY;

impl LocalStore {
    /// Writes the state folder back from memory if it has been removed, as by `rsync --delete` or `git clean`.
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
            self.take_over().inspect_err(|_| self.disk.unlock())?;
        }
        let mut files = self.derived_files();
        files.extend(self.edits_from(&Entries::new()));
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

    /// Returns the edits that bring the history and the entries' own files from `saved` to what is in memory.
    fn edits_from(&self, saved: &Entries) -> Edits {
        let history = layout::write_history(self.entries.iter());
        let mut edits = Edits::from([(HISTORY.into(), Some(history))]);
        let absent = Entry::default();
        for id in saved.keys().chain(self.entries.keys()) {
            let old = saved.get(id).unwrap_or(&absent);
            let new = self.entries.get(id).unwrap_or(&absent);
            layout::record(id, old, new, &mut edits);
        }
        edits
    }

    /// Deals with a state folder that has come in the place of this one.
    fn take_over(&mut self) -> Result<(), OpenError> {
        let saved = load(&self.disk)?;
        let is_shared = |(id, saved): (_, &Entry)| {
            let uid = generated_uid(saved);
            uid.is_some() && uid == self.entries.get(id).and_then(generated_uid)
        };
        if saved.iter().any(is_shared) {
            self.overwrite(&saved)?;
        } else {
            self.adopt(saved)?;
        }
        Ok(())
    }

    /// Brings a copy of this state up to date. It may be older, and must not revive a token that has ended.
    fn overwrite(&self, saved: &Entries) -> Result<(), DiskError> {
        self.disk.commit(&self.edits_from(saved))?;
        tracing::warn!(
            "{} was replaced by a copy, which is brought up to date from memory",
            self.disk.root.display()
        );
        self.repair()
    }

    /// Takes in an unrelated state, as when the real one is mounted late. Writing over it would lose its CA.
    fn adopt(&mut self, mut changes: Entries) -> Result<(), DiskError> {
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

/// Returns the UID of an object that a write created, such as the CA. Only copies of one state share such a UID.
fn generated_uid(entry: &Entry) -> Option<&Value> {
    let metadata = entry.created.as_ref()?.get("metadata")?;
    // A Secret that a person put there has no time of creation, and a UID that follows from its name.
    metadata.get("creationTimestamp").and(metadata.get("uid"))
}
