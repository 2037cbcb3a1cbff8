//! What a cluster and a folder each provide to a store.

use futures::future::BoxFuture;
use kindling_schemas::Write;

use crate::cluster::{Freshness, NodeBootstrapper};
use crate::hold::Dependency;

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

    // A folder is read as one whole, so only a cluster overrides the rest. `Store` describes their use.

    fn freshness(&self) -> Option<&Freshness> {
        None
    }

    fn is_available(&self, _dependency: &Dependency) -> bool {
        true
    }

    fn node_bootstrapper(&self) -> Option<NodeBootstrapper> {
        None
    }
}
