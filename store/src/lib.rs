//! Reads and writes Kindling's objects, in a cluster or a directory.
//!
//! Either back end keeps one [`World`] up to date and carries out [`Write`]s, so that the controller and the
//! server cannot tell which they run on.

mod backoff;
pub mod bootstrap;
mod cache;
pub mod cluster;
pub mod directory;
mod hold;
mod task;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::BoxFuture;
use kindling_schemas::world::{Affected, Change, Join, PoolAccess};
use kindling_schemas::{Key, World, Write};
use parking_lot::RwLockReadGuard;
use tokio::sync::mpsc;

pub use crate::backoff::Backoff;
use crate::cache::Cache;
pub use crate::hold::{Dependency, Hold, HoldCause};
pub use crate::task::spawn_supervised;

#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum WriteError {
    /// The object is not as the writer believed: it exists, is gone, or has changed. Plan again.
    #[error("the object has changed")]
    Conflict,
    /// The write was refused, and the same write would be refused again.
    #[error("{0}")]
    Failed(String),
    /// No answer came, or one that says to try again. The write may or may not have happened.
    #[error("{0}")]
    Unanswered(String),
}

trait Backend: Send + Sync {
    /// Once this succeeds the cache shows the write, or tells its subscribers when it does.
    fn write<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<(), WriteError>>;

    /// Why the cache cannot be trusted to be whole and recent, if so.
    fn unready(&self) -> Option<String>;

    /// Whether the first reading is under way, with nothing gone wrong so far.
    fn is_starting(&self) -> bool {
        false
    }

    // A folder is read as one whole, so only a cluster overrides the rest. `Store` describes each.

    fn holds(&self) -> Vec<Hold> {
        Vec::new()
    }

    fn verify(
        &self,
        _machine: Option<&Key>,
        _dependencies: &BTreeSet<Dependency>,
    ) -> Result<(), Hold> {
        Ok(())
    }

    fn is_available(&self, _dependency: &Dependency) -> bool {
        true
    }

    fn refresh(&self, _dependency: &Dependency) {}

    fn keep_verified(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }
}

#[derive(Clone)]
pub struct Store {
    cache: Arc<Cache>,
    backend: Arc<dyn Backend>,
}

/// Holds nothing, and takes no writes.
struct Empty;

impl Backend for Empty {
    fn write<'a>(&'a self, _: &'a Write) -> BoxFuture<'a, Result<(), WriteError>> {
        Box::pin(async { Err(WriteError::Conflict) })
    }

    fn unready(&self) -> Option<String> {
        None
    }
}

impl Store {
    /// For a server that has no machines of its own.
    pub fn empty() -> Self {
        let access = PoolAccess {
            namespaces: Default::default(),
            everywhere: false,
        };
        Self {
            cache: Arc::new(Cache::new(access)),
            backend: Arc::new(Empty),
        }
    }

    /// Sets the credentials with which the nodes of OpenShift's pools join their cluster.
    pub fn set_join(&self, join: Join) {
        self.cache.apply(vec![Change::Join(join)], None);
    }

    /// Makes every reference to a Secret in `ignitionFrom` an error. Call it before the store is used.
    pub fn refuse_secret_sources(&self) {
        self.cache.apply(vec![Change::RefuseSecretSources], None);
    }

    /// Changes wait while the guard lives, so take what is needed and let it go.
    pub fn world(&self) -> RwLockReadGuard<'_, World> {
        self.cache.world()
    }

    /// Returns the world, unless a fault concerns every machine. The error says why.
    ///
    /// One kind or namespace may still be missing, so check with [`Store::verify`] before serving.
    pub fn whole_world(&self) -> Result<RwLockReadGuard<'_, World>, String> {
        if let Some(reason) = self.backend.unready() {
            return Err(reason);
        }
        let world = self.world();
        match world.faults().first() {
            Some(fault) => Err(fault.to_string()),
            None => Ok(world),
        }
    }

    /// Returns the kinds and namespaces whose machines are held by a failure or a denial.
    pub fn holds(&self) -> Vec<Hold> {
        self.backend.holds()
    }

    /// Returns a line for each of the first holds, to follow the first line of `/readyz`.
    pub fn held_lines(&self) -> String {
        const SHOWN: usize = 20;
        let holds = self.holds();
        let lines = holds
            .iter()
            .take(SHOWN)
            .map(|hold| format!("\nheld: {hold}"));
        let rest = (holds.len() > SHOWN).then(|| format!("\nheld: {} more", holds.len() - SHOWN));
        lines.chain(rest).collect()
    }

    /// Checks that a recent consistent read has agreed with the cache on each dependency, and that the read
    /// was made since the token of `machine` appeared. It asks for the reads that are missing.
    ///
    /// The answer holds for the world as it is during the call, so keep the world's guard across it.
    pub fn verify(
        &self,
        machine: Option<&Key>,
        dependencies: &BTreeSet<Dependency>,
    ) -> Result<(), Hold> {
        self.backend.verify(machine, dependencies)
    }

    /// Whether the kind is being watched and may be written, as far as the installation grants it at all.
    ///
    /// This is all that a writer needs, since each write is guarded by a resource version.
    pub fn is_available(&self, dependency: &Dependency) -> bool {
        self.backend.is_available(dependency)
    }

    /// Asks for a consistent read of a kind that seems to be behind, unless there has been one lately.
    pub fn refresh(&self, dependency: &Dependency) {
        self.backend.refresh(dependency);
    }

    /// Makes the consistent reads that live tokens depend on ahead of their requests. It never ends.
    pub async fn keep_verified(&self) {
        self.backend.keep_verified().await;
    }

    /// Waits for the first reading, and gives up at its first error.
    pub async fn until_read(&self) -> Result<(), String> {
        while self.backend.is_starting() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        self.whole_world().map(drop)
    }

    /// Tells of every later change.
    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<Arc<Affected>> {
        self.cache.subscribe()
    }

    pub async fn write(&self, write: &Write) -> Result<(), WriteError> {
        let result = self.backend.write(write).await;
        if let Err(WriteError::Failed(_) | WriteError::Unanswered(_)) = result {
            self.cache.failed_writes.fetch_add(1, Ordering::Relaxed);
        }
        result
    }

    /// How many writes were refused or got no answer. A conflict is routine, and does not count.
    pub fn failed_writes(&self) -> u64 {
        self.cache.failed_writes.load(Ordering::Relaxed)
    }
}
