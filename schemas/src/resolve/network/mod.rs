//! Merges the layers' `network` settings: NMState, the MAC addresses that select its interfaces, and keyfiles.
//!
//! NMState is merged as JSON, because the nmstate crate's types can tell neither which layer gave a value nor
//! which field is at fault.

mod entry;
mod interfaces;
mod links;
mod merge;
pub(super) mod pools;
mod resolved;
mod state;

pub use self::entry::StateEntry;
pub use self::interfaces::Interfaces;
pub use self::resolved::{ResolvedNetwork, keyfiles_of};
pub use self::state::NmState;
pub use crate::nmstate::{
    BASE_INTERFACES, MAC_HINT, default_route, family_of, is_blank, is_mac, is_plain_name,
};
