//! What a cluster and a folder each provide to a store.

use std::collections::BTreeSet;

use futures::future::BoxFuture;
use kindling_schemas::{Key, Write};

use crate::cluster::NodeBootstrapper;
use crate::hold::{Dependency, Hold};

/// Why a write was not carried out.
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

pub(crate) trait Backend: Send + Sync {
    /// Once this succeeds the cache shows the write, or tells its subscribers when it does.
    fn write<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<(), WriteError>>;

    /// Says why no part of the cache can be trusted, if that is so.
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

    fn node_bootstrapper(&self) -> Option<NodeBootstrapper> {
        None
    }

    fn keep_verified(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }
}
