//! One module for each command.

pub(crate) mod adoption;
pub(crate) mod ca;
pub(crate) mod check;
pub(crate) mod crds;
pub(crate) mod diff;
pub(crate) mod explain;
mod fields;
pub(crate) mod import;
pub(crate) mod init;
pub(crate) mod inspect;
pub(crate) mod kargs;
pub(crate) mod mcs;
pub(crate) mod media;
pub(crate) mod pointer;
pub(crate) mod render;
pub(crate) mod schema;
pub(crate) mod secretgen;
pub(crate) mod serve;
pub(crate) mod tokens;

use crate::output::Outcome;
