//! The back end for a Kubernetes cluster.
//!
//! Each [`Scope`] has a task that lists and watches it into the cache. A watch can fall silent with no error,
//! so it proves nothing: a scope is fresh as of the last consistent read that agreed with the cache.

mod api;
mod backend;
mod connection;
mod discovery;
mod error;
mod freshness;
mod lease;
mod merger;
mod once;
mod scope;
mod status;
mod watch;
mod wire;

pub use self::connection::{Cluster, ConnectError};
pub use self::lease::Lease;
pub use self::once::ReadError;
pub use self::scope::Scope;
