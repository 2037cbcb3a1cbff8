//! Ignition, the Kubernetes kinds and diagnostics, with no I/O.
//!
//! Objects are decoded once, at the edge, into [`kinds`]. A [`World`] indexes them and says which of them
//! make up each machine. Whoever wants to change one describes the change as a [`Write`].

#![warn(missing_docs)]

pub mod ascii;
pub mod butane;
pub mod crd;
mod deprecated;
pub mod diagnostic;
mod digest;
mod field_map;
mod field_path;
mod file_tree;
pub mod ignition;
pub mod join;
mod json_schema;
mod key;
mod kind;
pub mod kinds;
pub mod lifetime;
pub mod limits;
pub mod local;
pub mod manifest;
mod meta;
mod multimap;
pub mod names;
mod nmstate;
mod object_ref;
mod owner;
pub mod pointer;
mod reason;
pub mod report;
pub mod resolve;
mod shape;
pub mod template;
pub mod token;
pub mod unknown_hosts;
mod words;
pub mod world;
mod write;

pub use diagnostic::{Diagnostic, Severity};
pub use digest::{Digest, sha256_hex};
pub use field_map::FieldMap;
pub use field_path::FieldPath;
pub use key::Key;
pub use kinds::ConditionType;
pub use meta::{Meta, Pairs, this_second, whole_seconds};
pub use multimap::MultiMap;
pub use object_ref::ObjectRef;
pub use owner::Owner;
pub use reason::Reason;
pub use token::Token;
pub use world::World;
pub use write::{Op, Write};
