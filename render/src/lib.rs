//! Turns layers of configuration into one Ignition config. No I/O, clock or randomness.
//!
//! Pools, profiles and sources are large and shared, and a machine's own part is small. So they are read, checked and
//! encoded once, and a machine borrows from them all the files and units that its other layers leave alone.

#![warn(missing_docs)]

mod body;
mod budget;
mod butane;
mod butane_keys;
mod change;
mod check;
mod deprecated;
pub mod diff;
mod document;
mod encoded;
mod entries;
pub mod explain;
mod files;
mod gzip;
mod host;
mod kernel_arguments;
mod layering;
mod machine;
pub mod mask;
pub mod media;
mod origin;
mod pool;
mod rendered;
mod renderer;
mod rules;
mod setting;
mod settings_hash;
mod shared;
mod source;
mod touched;

pub use crate::body::Body;
pub use crate::change::Change;
pub use crate::check::{check, check_by_machine, check_ignition, check_profile};
#[expect(deprecated)]
pub use crate::deprecated::pointer_proxy;
pub use crate::host::{early, proxy_for_pointer};
pub use crate::rendered::Rendered;
pub use crate::renderer::Renderer;
