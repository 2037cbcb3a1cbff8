//! Reads and writes Kindling's objects, in a cluster or a directory.
//!
//! Either back end keeps one [`World`] up to date and carries out [`Write`]s, so that the controller and the
//! server cannot tell which they run on.

pub mod bootstrap;
mod cache;
pub mod cluster;
pub mod directory;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::BoxFuture;
use kindling_schemas::world::{Affected, Change, Join, PoolAccess};
use kindling_schemas::{World, Write};
use parking_lot::RwLockReadGuard;
use tokio::sync::mpsc;

use crate::cache::Cache;

#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum WriteError {
    /// The object is not as the writer believed: it exists, is gone, or has changed. Plan again.
    #[error("the object has changed")]
    Conflict,
    #[error("{0}")]
    Failed(String),
    /// No answer came, so the write may or may not have happened.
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

    /// The world, unless a layer may be missing from it. The error says why.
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
