//! Reads and writes Kindling's objects, in a cluster or a directory.
//!
//! Either back end keeps one `World` up to date and carries out `Write`s, so that the controller and the
//! server cannot tell which they run on.

#![warn(missing_docs)]

mod backend;
mod backoff;
pub mod bootstrap;
mod cache;
pub mod cluster;
mod deprecated;
pub mod directory;
mod hold;
mod store;
mod task;

use crate::backend::Backend;
pub use crate::backend::WriteError;
pub use crate::backoff::Backoff;
pub use crate::hold::{Dependency, Hold, HoldCause};
pub use crate::store::Store;
pub use crate::task::spawn_supervised;
