//! Merges the settings of a machine's layers, and remembers which object and field gave each part.
//!
//! ```text
//! World::inputs ──► ResolvedMachine ──┬─► host(): rendering, duplicates, kargs
//!     (layers)       (templates)      └─► pointer, proxy and token settings: the controller and the server
//! ```
//!
//! Every rule by which one layer overrides or adds to another is here, so no two readers can disagree. Whether a
//! merged value is valid is for `kindling-render` to check.

mod addresses;
mod assignments;
mod claims;
mod expansion;
mod files;
mod host;
mod join;
pub mod keyfile;
mod layer;
mod machine;
mod netboot;
pub mod network;
mod origin;
mod report;
mod subject;
mod values;

pub use self::assignments::{Assigned, ProviderNetwork};
pub(crate) use self::assignments::{Assignments, ClaimState, PoolAddresses};
pub use self::claims::Claimed;
pub use self::files::ResolvedFile;
pub use self::host::{HostSettings, ResolvedTime};
pub use self::join::{JoinMethod, ResolvedKubeadm};
pub use self::layer::{HasSettings, SettingsLayer};
pub use self::machine::{ResolvedMachine, ResolvedProxy};
pub use self::netboot::ResolvedNetboot;
pub use self::origin::{Given, Origin};
pub use self::report::Report;
pub(crate) use self::subject::{StandIn, Subject};
