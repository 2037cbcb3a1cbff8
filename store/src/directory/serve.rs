//! The back end of `kindling serve`: a [`LocalStore`], a task that feeds it edits, and a socket for commands.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use kindling_schemas::Write;
use parking_lot::Mutex;
use serde_json::Value;

use super::disk::Disk;
use super::error::{OpenError, at};
use super::follow::Follower;
use super::local_store::LocalStore;
use super::socket::Listener;
use super::{manifests, saved_settings, scan};
use crate::cache::Cache;
use crate::task::run_blocking_supervised;
use crate::{Backend, Store, WriteError};

/// A poll costs a few system calls, unless it finds that a scan is due.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A scan that hangs, as on a network file system, must not leave old configs in service for longer than this.
const SCAN_TIMEOUT: Duration = Duration::from_secs(30);

/// The store of [`ServedFolder::open`], for a caller that does not close it.
pub fn open(dir: &Path, state: &Path, settings: &Value) -> Result<Store, OpenError> {
    Ok(ServedFolder::open(dir, state, settings)?.store)
}

/// A folder of manifests that is being followed, with its state folder.
pub struct ServedFolder {
    /// The objects of both folders.
    pub store: Store,
    directory: Arc<Directory>,
}

impl ServedFolder {
    /// Follows the manifests under `dir`, and keeps all that is written under `state`.
    ///
    /// Call it inside a Tokio runtime. It blocks until the folder has been read. Faults in the folder are no
    /// error here: they are the world's until they are fixed. `settings` are kept for [`attach`](super::attach).
    pub fn open(dir: &Path, state: &Path, settings: &Value) -> Result<Self, OpenError> {
        start(dir, state, Some(settings))
    }

    /// Writes the state folder back if it was removed since the last scan. Call it before the process ends.
    pub fn close(self) -> Result<(), OpenError> {
        self.directory.local.lock().restore()
    }
}

/// Without `settings`, the store is for one command. It then has no socket, so other commands wait for its lock.
pub(super) fn start(
    dir: &Path,
    state: &Path,
    settings: Option<&Value>,
) -> Result<ServedFolder, OpenError> {
    let metadata = fs::metadata(dir).map_err(at(dir))?;
    if !metadata.is_dir() {
        return Err(OpenError::NotAFolder(dir.into()));
    }
    if scan::identity_of(state) == Some(scan::identity(&metadata)) {
        return Err(OpenError::NotState(state.into()));
    }
    let cache = Arc::new(Cache::new(manifests::pool_access()));
    let mut disk = Disk::open(state)?;
    if let Some(settings) = settings {
        saved_settings::write(&mut disk, dir, settings)?;
    }
    let local = Arc::new(Mutex::new(LocalStore::open(disk, cache.clone())?));
    let mut follower = Follower::new(dir.into(), state.into());
    while !follower.poll_folder(&local)? {
        std::thread::sleep(POLL_INTERVAL / 5);
    }
    local.lock().repair()?;
    let directory = Arc::new(Directory {
        dir: dir.into(),
        state: state.into(),
        listener: Mutex::new(None),
        last_poll: Mutex::new(Instant::now()),
        local,
    });
    if settings.is_some() {
        directory.listen();
    }
    tokio::spawn(follow(follower, Arc::downgrade(&directory)));
    let backend = directory.clone();
    Ok(ServedFolder {
        store: Store { cache, backend },
        directory,
    })
}

/// Polls until the store is dropped. The reference is weak, so that dropping the store releases the lock.
async fn follow(mut follower: Follower, directory: Weak<Directory>) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Some(directory) = directory.upgrade() else {
            return;
        };
        let poll = run_blocking_supervised("follows the folder", move || {
            follower.poll(&directory.local);
            directory.listen_again();
            *directory.last_poll.lock() = Instant::now();
            follower
        });
        follower = poll.await;
    }
}

struct Directory {
    dir: PathBuf,
    state: PathBuf,
    /// It comes before `local`, so that the socket is removed while the lock is still held.
    listener: Mutex<Option<Listener>>,
    last_poll: Mutex<Instant>,
    local: Arc<Mutex<LocalStore>>,
}

impl Directory {
    fn listen(&self) {
        match Listener::bind(&self.state, Arc::downgrade(&self.local)) {
            Ok(listener) => *self.listener.lock() = Some(listener),
            Err(error) => tracing::warn!(
                "commands cannot reach this process through {}: {error}",
                self.state.display()
            ),
        }
    }

    /// Makes a new socket if the old one went with the state folder.
    fn listen_again(&self) {
        let is_lost = self
            .listener
            .lock()
            .as_ref()
            .is_some_and(|listener| !listener.is_reachable());
        if is_lost && self.local.lock().disk.is_locked() {
            self.listen();
        }
    }
}

impl Backend for Directory {
    fn write<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<(), WriteError>> {
        let local = self.local.clone();
        let write = write.clone();
        Box::pin(run_blocking_supervised(
            "writes the state folder",
            move || local.lock().write(&write),
        ))
    }

    fn unready(&self) -> Option<String> {
        (self.last_poll.lock().elapsed() > SCAN_TIMEOUT).then(|| {
            let (dir, seconds) = (self.dir.display(), SCAN_TIMEOUT.as_secs());
            format!("no scan of {dir} has ended for {seconds} s; check its file system")
        })
    }
}
