//! The back end for a Kubernetes cluster.
//!
//! Each [`Scope`] has a task that lists and watches it into the cache. A watch can fall silent with no error,
//! so it proves nothing: a scope is fresh as of the last consistent read that agreed with the cache.

mod api;
mod backend;
mod bootstrapper;
mod client_config;
mod connection;
mod discovery;
mod error;
mod events;
mod freshness;
mod kubeconfig;
mod lease;
mod merger;
mod once;
mod proxy;
mod scope;
mod status;
mod watch;
mod wire;
mod workload;

pub use self::bootstrapper::{BootstrapperError, NodeBootstrapper};
pub use self::connection::{Cluster, ConnectError};
pub use self::events::MachineEvent;
pub(crate) use self::freshness::Freshness;
pub use self::kubeconfig::{KubeconfigError, WorkloadKubeconfig};
pub use self::lease::Lease;
pub use self::once::ReadError;
pub use self::scope::Scope;
pub use self::workload::{BootstrapToken, Workload, WorkloadError, minor_version};
