//! Why a machine has not booted, and what to do about it.
//!
//! [`diagnose`] is a pure function of [`Observations`] and the time. `kindling inspect` observes objects, the pointer
//! and the server, and prints every finding. The controller observes only objects, and puts the first finding into
//! the condition `Stalled`.

mod conditions;
mod finding;
mod machine;
mod observations;
mod provider;
mod server;
#[cfg(test)]
mod tests;

pub use self::conditions::{has_current_pointer, trouble};
pub use self::finding::{Finding, Verdict};
pub use self::machine::diagnose;
pub use self::observations::{
    Answer, Held, Observations, ObservedMachine, ObservedPointer, Probe, Trust, host,
};
pub use self::provider::{machine_of, observe_machine};
pub use self::server::probe_findings;
