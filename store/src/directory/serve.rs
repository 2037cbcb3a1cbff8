//! The back end itself: a ledger, and a task that feeds it edits.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use kindling_schemas::Write;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::{JoinHandle, spawn_blocking};

use super::disk::{Disk, DiskError, at};
use super::follow::Follower;
use super::ledger::Ledger;
use super::{pool_access, remembered, scan, socket};
use crate::cache::Cache;
use crate::{Backend, Store, WriteError};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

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

/// Follows the manifests under `dir`, and keeps all that is written under `state`.
///
/// Call it inside a Tokio runtime. It blocks until the folder has come to rest and has been read. Faults in
/// the folder are no error here: they are the world's until they are mended.
/// `settings` are kept for [`attach`](super::attach).
pub fn open(dir: &Path, state: &Path, settings: &Value) -> Result<Store, OpenError> {
    start(dir, state, Some(settings))
}

/// Without `settings` it is for one command, which others wait for rather than attach to.
pub(super) fn start(
    dir: &Path,
    state: &Path,
    settings: Option<&Value>,
) -> Result<Store, OpenError> {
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
    let disk = Disk::open(state)?;
    settings.map_or(Ok(()), |settings| remembered::write(&disk, dir, settings))?;
    let ledger = Arc::new(Mutex::new(Ledger::open(disk, cache.clone())?));
    let mut follower = Follower::new(dir.into(), state.into(), identity(state)?);
    while !follower.poll_folder(&ledger)? {
        std::thread::sleep(POLL_INTERVAL / 5);
    }
    ledger.lock().repair()?;
    let task = tokio::spawn(follow(follower, Arc::downgrade(&ledger)));
    let listener = settings.and_then(|_| {
        let warn = |error: &_| {
            tracing::warn!(
                "commands cannot reach this process through {}: {error}",
                state.display()
            )
        };
        socket::bind(state).inspect_err(warn).ok()
    });
    let commands =
        listener.map(|listener| tokio::spawn(socket::listen(listener, Arc::downgrade(&ledger))));
    Ok(Store {
        cache,
        backend: Arc::new(Directory {
            state: state.into(),
            ledger,
            task,
            commands,
        }),
    })
}

/// Ends with the store, which holds the only lasting reference to the ledger and so to the lock.
async fn follow(mut follower: Follower, ledger: Weak<Mutex<Ledger>>) {
    let mut pause = POLL_INTERVAL;
    loop {
        tokio::time::sleep(pause).await;
        let Some(ledger) = ledger.upgrade() else {
            return;
        };
        let start = Instant::now();
        let poll = spawn_blocking(move || {
            follower.poll(&ledger);
            follower
        });
        let Ok(back) = poll.await else { return };
        follower = back;
        // A huge folder is looked at less often, so that looking does not take a whole core.
        pause = (start.elapsed() * 2).clamp(POLL_INTERVAL, POLL_INTERVAL * 8);
    }
}

struct Directory {
    state: PathBuf,
    ledger: Arc<Mutex<Ledger>>,
    task: JoinHandle<()>,
    commands: Option<JoinHandle<()>>,
}

impl Drop for Directory {
    fn drop(&mut self) {
        if let Some(commands) = &self.commands {
            commands.abort();
            socket::unbind(&self.state);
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
        self.task
            .is_finished()
            .then(|| "edits to the folder are no longer followed; restart Kindling".into())
    }
}
