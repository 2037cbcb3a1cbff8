//! Jinja templates in the strings of a parsed document.
//!
//! Each string is expanded by itself, and its output takes its place as a string. So no value can change a
//! document's structure, and nothing reads the output as a template again.

mod expander;
mod fixed;
mod guard;
mod misses;
mod strings;
#[cfg(test)]
mod tests;
mod tokens;
mod variables;

pub use self::expander::Expander;
pub(crate) use self::expander::{FUEL, NETWORK_FUEL, check_syntax};
pub(crate) use self::fixed::put_back;
pub use self::fixed::{close_gaps, take_fixed_entries};
pub use self::strings::holds_template;
pub(crate) use self::strings::{mentions_variable, template_fields};
pub(crate) use self::variables::{Address, HostVariables, Labels, Variables};
