//! Every input object as one indexed value.
//!
//! A machine is a BootConfig. These objects give it layers:
//!
//! ```text
//! BootConfig ─ spec.pool ──────────► MachineConfigPool ─► MachineConfigs
//!     ◄─────── selector ──────────── BootProfile, whose hostSelector looks at the host
//!     ──────── host-for ───────────► host (BareMetalHost or Hardware) ─► its NMState Secret
//!     ──────── MAC addresses ──────► NMStateConfig, also by those of the host
//!     ──────── addressesFromPools ─► IPAddressClaims ─► IPAddresses
//!     ──────── ignitionFrom ───────► Secrets and ConfigMaps, also by a profile's list
//! ```
//!
//! The indexes are kept up to date as objects change, so that an event about one machine costs work for
//! that machine alone, and [`World::apply`] can say whom a change concerns.

mod addresses;
#[cfg(test)]
mod addresses_tests;
mod catalog;
pub(crate) mod concern;
mod duplicates;
mod hosts;
pub(crate) mod inputs;
mod join;
mod managed;
mod netboot;
mod objects;
mod pools;
mod profiles;
mod reporting;
mod sources;
mod specs;
mod stand_ins;
pub(crate) mod state;
#[cfg(test)]
mod tests;

pub use self::addresses::{is_foreign_claim, uses_address_pools};
pub use self::inputs::{Approval, Identity, MachineInputs};
pub use self::join::JoinInputs;
pub use self::managed::{Join, Managed, POOL_KINDS};
pub use self::objects::PoolAccess;
pub use self::pools::PoolInputs;
pub use self::sources::{Source, file_problems};
pub use self::state::{Affected, Change, World};
#[expect(deprecated)]
pub use crate::deprecated::{Claim, HOST_KINDS, Layer, claims};
pub use crate::resolve::Claimed;
