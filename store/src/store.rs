//! The one interface through which the controller and the server read and write objects.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::BoxFuture;
use kindling_schemas::world::{Affected, Change, Join, PoolAccess};
use kindling_schemas::{Key, World, Write};
use parking_lot::RwLockReadGuard;
use tokio::sync::mpsc;

use crate::backend::{Backend, WriteError};
use crate::cache::Cache;
use crate::cluster::{Freshness, NodeBootstrapper};
use crate::hold::{Dependency, Hold};

/// The objects of a cluster or a folder, kept up to date. Clones share one cache.
#[derive(Clone)]
pub struct Store {
    pub(crate) cache: Arc<Cache>,
    pub(crate) backend: Arc<dyn Backend>,
}

/// This back end holds nothing, and takes no writes.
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
    /// Makes a store for a server that has no machines of its own.
    pub fn empty() -> Self {
        Self {
            cache: Arc::new(Cache::new(PoolAccess::default())),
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

    /// Returns the world as it is, whole or not. Changes wait while the guard lives, so take what is needed and let it go.
    pub fn world(&self) -> RwLockReadGuard<'_, World> {
        self.cache.world()
    }

    /// Returns the world, unless a fault concerns every machine. The error says why.
    ///
    /// One kind or namespace may still be missing, so check with [`Store::verify`] before serving.
    pub fn synced_world(&self) -> Result<RwLockReadGuard<'_, World>, String> {
        if let Some(reason) = self.backend.unready() {
            return Err(reason);
        }
        let world = self.world();
        match world.load_errors().first() {
            Some(error) => Err(error.to_string()),
            None => Ok(world),
        }
    }

    /// Returns the kinds and namespaces whose machines are held by a failure or a denial.
    pub fn holds(&self) -> Vec<Hold> {
        self.backend
            .freshness()
            .map_or_else(Vec::new, Freshness::holds)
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
        match self.backend.freshness() {
            Some(freshness) => freshness.verify(machine, dependencies),
            None => Ok(()),
        }
    }

    /// Whether the kind is being watched and may be written, as far as the installation grants it at all.
    ///
    /// This is all that a writer needs, since each write is guarded by a resource version.
    pub fn is_available(&self, dependency: &Dependency) -> bool {
        self.backend.is_available(dependency)
    }

    /// Asks for a consistent read of a kind that seems to be behind, unless there has been one lately.
    pub fn refresh(&self, dependency: &Dependency) {
        if let Some(freshness) = self.backend.freshness() {
            freshness.refresh(dependency);
        }
    }

    /// Makes the consistent reads that live tokens depend on ahead of their requests. It never ends.
    pub async fn keep_verified(&self) {
        match self.backend.freshness() {
            Some(freshness) => freshness.keep_verified().await,
            None => std::future::pending().await,
        }
    }

    /// Waits for the first reading, and gives up at its first error.
    pub async fn until_read(&self) -> Result<(), String> {
        while self.backend.freshness().is_some_and(Freshness::is_starting) {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        self.synced_world().map(drop)
    }

    /// Returns a channel that tells of every later change.
    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<Arc<Affected>> {
        self.cache.subscribe()
    }

    /// Carries out a write. Once it has succeeded, the cache shows it or soon will.
    pub async fn write(&self, write: &Write) -> Result<(), WriteError> {
        let result = self.backend.write(write).await;
        if let Err(WriteError::Failed(_) | WriteError::Unanswered(_)) = result {
            self.cache.failed_writes.fetch_add(1, Ordering::Relaxed);
        }
        result
    }

    /// Returns what makes OpenShift's join tokens, unless the store is a folder.
    pub fn node_bootstrapper(&self) -> Option<NodeBootstrapper> {
        self.backend.node_bootstrapper()
    }

    /// Returns how many writes were refused or got no answer. A conflict is routine, and does not count.
    pub fn failed_writes(&self) -> u64 {
        self.cache.failed_writes.load(Ordering::Relaxed)
    }
}
