//! Follows what people do to the files under `secrets/`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use kindling_schemas::kinds::Kind;
use kindling_schemas::manifest::Fault;
use kindling_schemas::{ObjectRef, Reason};

use super::entry::{Entries, Entry};
use super::error::DiskError;
use super::layout::{self, SECRETS};
use super::local_store::LocalStore;
use super::manifests::{self, REMOVAL_DELAY};
use super::scan::{self, Listing};

impl LocalStore {
    /// Returns the files to read at every scan: those that the listing lacks, and those that could not be read.
    pub(super) fn doubtful_secrets(&self, listing: &Listing) -> Vec<PathBuf> {
        let known = self.secret_files.keys().chain(self.faults.secrets.keys());
        let unreadable = self
            .faults
            .secrets
            .iter()
            .filter(|(_, fault)| fault.reason == Reason::Unreadable);
        known
            .filter(|path| !listing.contains_key(*path))
            .chain(unreadable.map(|(path, _)| path))
            .cloned()
            .collect()
    }

    /// Takes in what others have done to these files, whose paths are relative to the state folder.
    pub(super) fn follow_secrets<'a>(
        &mut self,
        paths: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<(), DiskError> {
        let mut changes = Entries::new();
        for path in paths {
            let gone_since = self
                .missing_secrets
                .remove(path)
                .unwrap_or_else(Instant::now);
            let change = match self.secret_files.get(path) {
                _ if self.disk.has(path) => self.read_secret(path),
                // The file may be the first to go of a state folder that is being removed.
                Some(_) if gone_since.elapsed() < REMOVAL_DELAY => {
                    self.missing_secrets.insert(path.clone(), gone_since);
                    continue;
                }
                Some(id) => Ok(Some((
                    id.clone(),
                    Entry {
                        created: None,
                        ..self.entry(id)
                    },
                ))),
                None => Ok(None),
            };
            match change {
                Ok(change) => {
                    self.faults.secrets.remove(path);
                    changes.extend(change);
                }
                Err(fault) => {
                    let fault = manifests::diagnostic(&self.disk.root.join(path), &fault);
                    self.faults.secrets.insert(path.clone(), fault);
                }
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

    /// Returns the new entry, or `None` if the file changes nothing.
    fn read_secret(&self, path: &Path) -> Result<Option<(ObjectRef, Entry)>, Fault> {
        let file = self.disk.root.join(path);
        let known = self.secret_files.get(path);
        // The path is that of a folder, if an earlier scan could not list it.
        if known.is_none() && file.read_dir().is_ok() {
            return Ok(None);
        }
        let bytes = scan::read_file(&file)?;
        let saved = known.and_then(|id| self.entry(id).created);
        if saved.is_some_and(|secret| layout::write_secret(&secret) == bytes) {
            return Ok(None);
        }
        let (key, secret) = layout::read_secret(path, &bytes)?;
        let id = ObjectRef::new(Kind::Secret, key);
        let entry = Entry {
            created: Some(secret.into()),
            ..self.entry(&id)
        };
        Ok(Some((id, entry)))
    }
}
