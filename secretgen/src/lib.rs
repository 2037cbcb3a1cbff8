//! The controller that keeps pointers, tokens and the CA.
//!
//! A planner looks at the world and the time, and says what to write next for one task. One loop, the same
//! for a cluster and a directory, carries that out and plans again. Every write is guarded by a version, so
//! a crash between two writes, a stale cache or a second controller can delay the outcome but not change it.

mod adapters;
mod boot_config;
mod control;
mod dependencies;
pub mod diagnosis;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod metrics;
mod options;
mod pki;
mod plan;
mod pointer;
mod preview;
mod queue;

pub use crate::adapters::admission::{NotAReview, review};
pub use crate::boot_config::adoption::{is_adopted, release};
pub use crate::boot_config::approve;
pub use crate::control::run;
pub use crate::metrics::Metrics;
pub use crate::options::{CaSource, Options, ServerUrl, Webhook};
pub use crate::pki::{
    Bundle, CaUse, Certificate, Flaw, OutsideCa, RotateError, RotationRefused, authorities,
    check_rotation, rotate, verify,
};
pub use crate::preview::add_generated_boot_configs;
