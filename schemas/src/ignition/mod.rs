//! Reading, checking, merging and translating Ignition configs.
//!
//! A config of any spec is upgraded to the structs of spec 3.6 as it is read, and downgraded to the
//! spec that a machine asks for as it is served. Nothing in between knows about versions.

mod at;
mod data;
mod downgrade;
pub mod json;
mod lint;
mod merge;
mod parse;
pub(crate) mod schema;
mod shape;
mod spec;
mod spec2;
mod validate;

pub use data::{base64_url, data_url, decode, escapes_are_whole, file, has_source};
pub use downgrade::downgrade;
pub use ignition_config::v3_6 as types;
pub use lint::{GzipBudget, is_whole_der, matches_hash};
pub use merge::merge;
pub use parse::{Parsed, parse, parse_and_lint, parse_and_lint_within, parse_in, translate};
pub(crate) use shape::describe;
pub use spec::{Dialect, MAX_UNIT_NAME, Spec, UnknownSpec};
pub use types::Config;
pub(crate) use validate::clean;
pub use validate::{has_install_section, validate};

#[allow(deprecated)]
pub use crate::deprecated::{lower, parse_and_inspect};

/// Returns the config that does nothing.
pub fn empty() -> Config {
    Config::default()
}
