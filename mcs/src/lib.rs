//! The server that answers pointers with Ignition configs.
//!
//! Ignition retries a 5xx for ever, ends the boot on any 4xx or cut body, and boots with whatever a 200
//! holds. So every doubt is a quick 5xx, and a body once begun is finished.
//!
//! A [`ConnectionLimiter`] accepts a connection, and [`serve_router`] takes its one request to a router. The
//! server's router is in `routes`, and its handlers `boot` and `pools` share the `state`. The listeners for
//! metrics and the webhook bring routers of their own.

#![warn(missing_docs)]

mod accept;
mod boot;
mod certificate;
mod configs;
mod connection;
mod deprecated;
mod error;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod handshakes;
mod limiter;
mod machine_reports;
mod media;
mod metrics;
mod pools;
mod readiness;
mod refusal;
mod reports;
mod response;
mod routes;
mod server;
mod state;
mod throttle;
mod tls;
mod tls_policy;

pub use crate::certificate::CertificateSource;
pub use crate::connection::serve_router;
pub use crate::deprecated::door;
pub use crate::error::Error;
pub use crate::limiter::{ConnectionBudget, ConnectionLimiter, ConnectionPermit, listen};
pub use crate::media::options::{MediaOptions, NetbootOptions};
pub use crate::readiness::Readiness;
pub use crate::server::{Options, Server};
pub use crate::state::AnonymousPools;
pub use crate::tls::Acceptor;
pub use crate::tls_policy::TlsPolicy;
