//! Reading, checking, merging and translating Ignition configs.
//!
//! A config of any spec is lifted to the structs of spec 3.6 as it is read, and lowered to the
//! spec that a machine asks for as it is served. Nothing in between knows about versions.

mod at;
mod data;
mod inspect;
mod json;
mod lower;
mod merge;
mod parse;
mod schema;
mod shape;
mod spec;
mod spec2;
mod validate;

pub use data::{data_url, decode, file};
pub use ignition_config::v3_6 as types;
pub use inspect::{GzipBudget, matches_hash};
pub use lower::lower;
pub use merge::merge;
pub use parse::{Parsed, parse, parse_and_inspect, parse_and_inspect_within, translate};
pub use spec::{Spec, UnknownSpec};
pub use types::Config;
pub use validate::validate;

/// The setuid, setgid and sticky bits, which take effect only from spec 3.6.
const SPECIAL_MODE_BITS: i64 = 0o7000;

/// The longest name of a file, and so of a unit that can have drop-ins.
pub const MAX_UNIT_NAME: usize = 255;

/// The config that does nothing.
pub fn empty() -> Config {
    Config::default()
}
