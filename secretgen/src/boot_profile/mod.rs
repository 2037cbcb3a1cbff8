//! The status of a BootProfile: whether it is valid, and how many machines it selects.
//!
//! A profile is judged through its machines, since its templates have values only there, and another layer may
//! complete its settings. One that selects no machine is judged by itself.
//!
//! ```text
//! a machine's inputs change ─► Task::Selections, a few machines at a time ─► Task::BootProfile ─► status
//! ```

mod selections;
mod status;

pub(crate) use self::selections::{Selections, Verdict};
pub(crate) use self::status::{ProfileInputs, plan};
