//! Ignition, the Kubernetes kinds and diagnostics, with no I/O.

pub mod diagnostic;
pub mod ignition;

pub use diagnostic::{Diagnostic, Severity};
