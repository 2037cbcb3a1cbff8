//! The harness for end-to-end tests: it starts real programs on loopback and talks to them.
//!
//! A test on a cluster starts from a [`Site`], and one without a cluster from a [`Folder`]. Both give
//! out [`Pointer`]s, from which real Ignition boots. Helpers panic with what went wrong, and the logs of
//! the test's processes follow. `docs/testing.md` has an example.

mod api;
pub mod chart;
mod cluster;
mod crds;
pub mod docs;
mod folder;
mod gate;
mod history;
mod http;
mod ignition;
mod interceptor;
pub mod ipam;
pub mod iso;
pub mod kind;
mod kindling;
pub mod manifests;
pub mod openshift;
mod pki;
mod pointer;
mod ports;
mod process;
mod programs;
mod proxy;
mod rights;
mod scratch;
mod site;
pub mod snapshot;
mod validators;
mod wait;
mod watched;
mod workload;

pub use api::{Api, condition, secret_text};
pub use cluster::Cluster;
pub use crds::Crds;
pub use folder::Folder;
pub use gate::Gate;
pub use http::{Download, Request, Response};
pub use ignition::{Boot, Root};
pub use interceptor::{ApiRequest, Fault, Interceptor};
pub use kindling::{Endpoint, kindling, kindling_as, shell};
pub use pki::{Ca, KeyAndCert};
pub use pointer::{IGNITION_ACCEPT, Pointer};
pub use ports::free_port;
pub use process::{Outcome, Process, Run};
pub use programs::{program, repository};
pub use proxy::Proxy;
pub use scratch::{scratch, write_file};
pub use site::Site;
pub use validators::{chronyd_parse, ignition_validate, nmcli_read, nmcli_try};
pub use wait::{eventually, eventually_eq, eventually_ok};
pub use watched::Watched;
pub use workload::{CSR, Workload};
