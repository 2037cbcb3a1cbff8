//! Polls the user's folder and the Secrets' files, and hands on an edit once it has come to rest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kindling_schemas::Diagnostic;
use parking_lot::Mutex;

use super::disk::DiskError;
use super::layout::SECRETS;
use super::ledger::{self, Ledger};
use super::scan::{self, Identity, Listing};
use super::source::{Gathered, MANIFESTS, Source};

pub(super) struct Follower {
    dir: PathBuf,
    state: PathBuf,
    /// The state folder, which may lie inside the user's.
    except: Identity,
    last_scan: Listing,
    /// The scan that `sources` were read at.
    parsed: Listing,
    sources: BTreeMap<PathBuf, Arc<Source>>,
    /// The ledger has yet to take in `sources`.
    pending: bool,
    last_secret_scan: Listing,
    followed_secrets: Listing,
    /// Those that the last scan missed.
    missing_secrets: BTreeSet<PathBuf>,
}

impl Follower {
    pub(super) fn new(dir: PathBuf, state: PathBuf, except: Identity) -> Self {
        let (last_scan, parsed, sources, last_secret_scan, followed_secrets, missing_secrets) =
            Default::default();
        let pending = true;
        Self {
            dir,
            state,
            except,
            last_scan,
            parsed,
            sources,
            pending,
            last_secret_scan,
            followed_secrets,
            missing_secrets,
        }
    }

    /// One look at everything. What fails is tried again by the next.
    pub(super) fn poll(&mut self, ledger: &Mutex<Ledger>) {
        if let Err(error) = self
            .poll_secrets(ledger)
            .and_then(|()| self.poll_folder(ledger))
        {
            // The folder may have gained a layer that the cache lacks.
            let mend = "make room on that disk, or mend its permissions";
            ledger.lock().hold(vec![Diagnostic::error(
                "StateUnwritable",
                "",
                error.to_string(),
                mend,
            )]);
            self.pending = true;
        } else if let Err(error) = ledger.lock().expire() {
            tracing::debug!("parked objects stay a while longer: {error}");
        }
    }

    fn scan(&self) -> Listing {
        scan::watch(&self.dir, MANIFESTS, Some(self.except))
    }

    /// Returns whether the ledger has the folder as it now is.
    pub(super) fn poll_folder(&mut self, ledger: &Mutex<Ledger>) -> Result<bool, DiskError> {
        let scan = self.scan();
        if scan != self.last_scan {
            self.last_scan = scan;
            return Ok(false);
        }
        for (path, source) in &self.sources {
            let unreadable = source
                .faults
                .iter()
                .any(|fault| fault.diagnostic.reason == scan::UNREADABLE);
            if unreadable
                && scan.get(path).is_some_and(Result::is_ok)
                && scan::read_file(path).is_ok()
            {
                self.parsed.remove(path);
            }
        }
        if scan != self.parsed {
            self.parse(scan);
            // What was read in the midst of an edit may be half of it.
            self.last_scan = self.scan();
            if self.last_scan != self.parsed {
                self.parsed
                    .retain(|path, stamp| self.last_scan.get(path) == Some(stamp));
                return Ok(false);
            }
        }
        if self.pending {
            let mut gathered = Gathered::default();
            self.sources
                .values()
                .for_each(|source| gathered.add(source));
            // Nothing is collected while a Secret's file is broken. The folder's own faults must outlast that.
            if ledger.lock().has_secret_faults() && gathered.faults.is_empty() {
                return Ok(false);
            }
            let blank: Vec<&Path> = self
                .sources
                .values()
                .filter(|source| source.blank)
                .map(|source| &*source.path)
                .collect();
            let changed = ledger.lock().follow_folder(&self.dir, &gathered, &blank)?;
            if changed > 0 {
                tracing::info!(
                    files = self.sources.len(),
                    changed,
                    "applied {}",
                    self.dir.display()
                );
            }
            self.pending = false;
        }
        Ok(!self.pending)
    }

    fn parse(&mut self, scan: Listing) {
        let before = self.sources.len();
        self.sources.retain(|path, _| scan.contains_key(path));
        self.pending |= self.sources.len() != before;
        for (path, stamp) in scan
            .iter()
            .filter(|(path, stamp)| self.parsed.get(*path) != Some(stamp))
        {
            let bytes = stamp.clone().and_then(|_| scan::read_file(path));
            let same =
                |old: &Arc<Source>| old.faults.is_empty() && bytes.as_ref() == Ok(&old.bytes);
            if !self.sources.get(path).is_some_and(same) {
                self.sources
                    .insert(path.clone(), Arc::new(Source::parse(path.clone(), bytes)));
                self.pending = true;
            }
        }
        self.parsed = scan;
    }

    /// Each file comes to rest by itself, since the ledger's own writes may keep the folder busy.
    fn poll_secrets(&mut self, ledger: &Mutex<Ledger>) -> Result<(), DiskError> {
        let scan = ledger::list(&self.state, SECRETS, "yaml");
        let missing: BTreeSet<_> = ledger
            .lock()
            .secret_files()
            .filter(|path| !scan.contains_key(*path))
            .cloned()
            .collect();
        let edited = scan.iter().filter(|(path, stamp)| {
            self.last_secret_scan.get(*path) == Some(stamp)
                && self.followed_secrets.get(*path) != Some(stamp)
        });
        let gone = missing.intersection(&self.missing_secrets);
        let mut paths: BTreeSet<_> = edited
            .clone()
            .map(|(path, _)| path)
            .chain(gone)
            .cloned()
            .collect();
        paths.extend(ledger.lock().unreadable_secrets().cloned());
        let edited: Listing = edited
            .map(|(path, stamp)| (path.clone(), stamp.clone()))
            .collect();
        ledger.lock().follow_secrets(&Vec::from_iter(paths))?;
        self.followed_secrets
            .retain(|path, _| scan.contains_key(path));
        self.followed_secrets.extend(edited);
        (self.last_secret_scan, self.missing_secrets) = (scan, missing);
        Ok(())
    }
}
