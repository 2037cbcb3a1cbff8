//! Why a machine has not booted, and what to do about it.
//!
//! [`diagnose`] is a pure function of [`Observations`] and the time. `kindling inspect` observes objects, the pointer
//! and the server, and prints every finding. The controller observes only objects, and puts the first finding into
//! the condition `Stalled`.

mod conditions;
mod deleted;
mod machine;
mod observations;
mod refusal;
mod server;
mod stall;
#[cfg(test)]
mod tests;

pub(crate) use self::conditions::{first_fault, is_at_rest};
pub use self::conditions::{has_current_pointer, is_stranded, problem_reason};
pub use self::deleted::DeletedMachine;
pub use self::machine::diagnose;
pub use self::observations::{Answer, Held, Observations, ObservedPointer, Probe, Trust, host};
pub use self::server::probe_findings;
pub(crate) use self::stall::explain_stall;
pub use crate::finding::{Finding, Verdict};
