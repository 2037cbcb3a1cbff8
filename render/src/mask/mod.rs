//! Hides secrets in what is shown to people.
//!
//! A pointer has few fields, so it shows only those that are known to be harmless. A config's files can hold any
//! text, so there the forms that secrets usually have are recognised and hidden.

mod pointer;
pub(crate) mod text;

pub use self::pointer::{pointer, pointer_url};
