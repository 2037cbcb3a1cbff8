//! Ignition, the Kubernetes kinds and diagnostics, with no I/O.
//!
//! Objects are decoded once, at the edge, into [`kinds`]. A [`World`] indexes them and says which of them
//! make up each machine. Whoever wants to change one describes the change as a [`Write`].

pub mod crd;
pub mod diagnostic;
mod digest;
pub mod ignition;
pub mod kinds;
pub mod lifetime;
pub mod manifest;
mod meta;
pub mod names;
mod shape;
pub mod token;
pub mod world;
mod write;

pub use diagnostic::{Diagnostic, Severity};
pub use digest::{Digest, sha256_hex};
pub use meta::{Key, Meta, Owner, Pairs, whole_seconds};
pub use world::World;
pub use write::{Op, Write};
