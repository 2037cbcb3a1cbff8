//! One module for each command.

pub(crate) mod check;
pub(crate) mod crds;
pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod inspect;
pub(crate) mod kargs;
pub(crate) mod mcs;
pub(crate) mod render;
pub(crate) mod secretgen;
pub(crate) mod serve;

/// A command that has told of its own failure returns the exit code, and any other the error.
pub(crate) type Outcome = anyhow::Result<std::process::ExitCode>;
pub(crate) mod adoption;
pub(crate) mod ca;
pub(crate) mod pointer;
pub(crate) mod tokens;
