//! The parts of layers and sources that are the same for every machine, which are read, checked and encoded once.
//!
//! Only a config with no error is served this way. A problem's field counts the entries of a whole config, so
//! whoever needs the problems renders the machine without sharing.

mod cache;
mod entries;
mod part;

pub(crate) use self::cache::SharedParts;
pub(crate) use self::entries::SharedUse;
pub(crate) use self::part::{SharedDocument, SharedPart};
