//! The back end itself: a ledger, and a task that feeds it edits.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use kindling_schemas::Write;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::disk::{Disk, DiskError, at};
use super::follow::Follower;
use super::ledger::Ledger;
use super::socket::Listener;
use super::{pool_access, remembered, scan};
use crate::cache::Cache;
use crate::{Backend, Store, WriteError};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A scan that hangs, as on a network file system, must not leave old configs in service for longer than this.
const SCAN_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{} is not a folder; name the folder that holds the manifests", .0.display())]
    NotAFolder(PathBuf),
    #[error("{} holds other files than Kindling's state; name a new or empty folder with --state", .0.display())]
    NotState(PathBuf),
    #[error("another process is using {}; stop it, or name another folder with --state", .0.display())]
    Locked(PathBuf),
    #[error("{} names a format that this release cannot read; use the release that wrote it", .0.display())]
    Format(PathBuf),
    #[error("{} is damaged ({problem}); restore it from a backup, or remove it and lose what it held", path.display())]
    Corrupt { path: PathBuf, problem: String },
    #[error("{} is not a state folder; name the one that `kindling serve` keeps, by default DIR/.kindling", .0.display())]
    NoState(PathBuf),
    #[error("the manifests of {} are no longer in {}; run `kindling serve` where they are now", state.display(), dir.display())]
    FolderGone { state: PathBuf, dir: PathBuf },
    #[error("another process is using {} and does not answer; stop it, and try again", .0.display())]
    Silent(PathBuf),
    #[error(transparent)]
    Disk(#[from] DiskError),
}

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
        self.directory.ledger.lock().restore()
    }
}

/// Without `settings` it is for one command, which others wait for rather than attach to.
pub(super) fn start(
    dir: &Path,
    state: &Path,
    settings: Option<&Value>,
) -> Result<ServedFolder, OpenError> {
    let identity = |path| {
        fs::metadata(path)
            .map(|metadata| scan::identity(&metadata))
            .map_err(at(path))
    };
    let own = identity(dir)?;
    if !dir.is_dir() {
        return Err(OpenError::NotAFolder(dir.into()));
    }
    if identity(state).is_ok_and(|state| state == own) {
        return Err(OpenError::NotState(state.into()));
    }
    let cache = Arc::new(Cache::new(pool_access()));
    let mut disk = Disk::open(state)?;
    if let Some(settings) = settings {
        remembered::write(&mut disk, dir, settings)?;
    }
    let ledger = Arc::new(Mutex::new(Ledger::open(disk, cache.clone())?));
    let mut follower = Follower::new(dir.into(), state.into());
    while !follower.poll_folder(&ledger)? {
        std::thread::sleep(POLL_INTERVAL / 5);
    }
    ledger.lock().repair()?;
    let directory = Arc::new(Directory {
        dir: dir.into(),
        state: state.into(),
        listener: Mutex::new(None),
        last_scan: Mutex::new(Instant::now()),
        ledger,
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

/// Ends with the store, which holds the only lasting reference to the ledger and so to the lock.
async fn follow(mut follower: Follower, directory: Weak<Directory>) {
    let mut pause = POLL_INTERVAL;
    loop {
        tokio::time::sleep(pause).await;
        let Some(directory) = directory.upgrade() else {
            return;
        };
        let start = Instant::now();
        let poll = spawn_blocking(move || {
            follower.poll(&directory.ledger);
            directory.listen_again();
            *directory.last_scan.lock() = Instant::now();
            follower
        });
        // This fails only if the runtime is shutting down, or on a panic, which ends a daemon by its hook.
        let Ok(back) = poll.await else { return };
        follower = back;
        // A huge folder is looked at less often, so that looking does not take a whole core.
        pause = (start.elapsed() * 2).clamp(POLL_INTERVAL, POLL_INTERVAL * 8);
    }
}

struct Directory {
    dir: PathBuf,
    state: PathBuf,
    /// It comes before the ledger, so that the socket is removed while the lock is still held.
    listener: Mutex<Option<Listener>>,
    last_scan: Mutex<Instant>,
    ledger: Arc<Mutex<Ledger>>,
}

impl Directory {
    fn listen(&self) {
        match Listener::bind(&self.state, Arc::downgrade(&self.ledger)) {
            Ok(listener) => *self.listener.lock() = Some(listener),
            Err(error) => tracing::warn!(
                "commands cannot reach this process through {}: {error}",
                self.state.display()
            ),
        }
    }

    /// Makes a new socket if the old one went with the state folder.
    fn listen_again(&self) {
        let is_lost =
            (self.listener.lock().as_ref()).is_some_and(|listener| !listener.is_reachable());
        if is_lost && self.ledger.lock().is_locked() {
            self.listen();
        }
    }
}

impl Backend for Directory {
    fn write<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<(), WriteError>> {
        let (ledger, write) = (self.ledger.clone(), write.clone());
        Box::pin(async move {
            let result = spawn_blocking(move || ledger.lock().write(&write)).await;
            result.unwrap_or_else(|error| Err(WriteError::Failed(error.to_string())))
        })
    }

    fn unready(&self) -> Option<String> {
        (self.last_scan.lock().elapsed() > SCAN_TIMEOUT).then(|| {
            let (dir, seconds) = (self.dir.display(), SCAN_TIMEOUT.as_secs());
            format!("no scan of {dir} has ended for {seconds} s; check its file system")
        })
    }
}
