//! The controller that keeps pointers, tokens and the CA.
//!
//! One loop, the same for a cluster and a folder, reconciles one task at a time. A pure planner looks at the
//! task's objects and the time, and says what to write next. Every write is guarded by a version, so a crash
//! between two writes, a stale cache or a second controller can delay the outcome but not change it.
//!
//! ```text
//! change ─► triggers ─► queue ─► reconciler ─► plan ─► control writes it, which is the next change
//!                                   │
//!                                   ├─ providers     machines and pools ─► BootConfigs
//!                                   ├─ boot_config   BootConfig ─► token, Secret, status
//!                                   ├─ boot_profile  BootProfile and its machines ─► status
//!                                   ├─ join          BootConfig ─► join token, in the cluster to join
//!                                   ├─ address_claims  BootConfig ─► IPAddressClaims
//!                                   └─ pki           CA, serving certificate, webhook's certificate
//! ```

#![warn(missing_docs)]

mod address_claims;
mod boot_config;
mod boot_profile;
mod condition;
mod control;
pub mod diagnosis;
mod finding;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod join;
mod metadata;
mod metrics;
mod options;
mod pki;
mod plan;
mod preview;
pub mod providers;
mod queue;
mod reconciler;
#[cfg(test)]
mod tests;
mod triggers;
mod user_data;
mod validity;
mod writes;

pub use crate::boot_config::approve;
pub use crate::control::run;
pub use crate::metrics::Metrics;
pub use crate::options::{CaSource, Options, ServerUrl, Webhook};
pub use crate::pki::{
    Bundle, CaUse, Certificate, Flaw, OutsideCa, RotateError, RotationRefused, authorities,
    check_rotation, rotate, verify,
};
pub use crate::preview::add_generated_boot_configs;
pub use crate::providers::admission::{NotAReview, review};
pub use crate::user_data::adoption::{is_adopted, release};
pub use crate::user_data::layout::secret_key;
