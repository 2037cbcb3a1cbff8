//! The outcome of a check, before it is written as a condition.

use jiff::Timestamp;
use kindling_schemas::kinds::Condition;
use kindling_schemas::{ConditionType, Reason};

/// Whether something is true, and why. It becomes a condition once it has a type and a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ConditionState {
    pub(crate) is_true: bool,
    pub(crate) reason: String,
    pub(crate) message: String,
}

impl ConditionState {
    /// Makes a state whose status is `True`.
    pub(crate) fn ok(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            is_true: true,
            reason: reason.into(),
            message: message.into(),
        }
    }

    /// Makes a state whose status is `False`.
    pub(crate) fn failed(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            is_true: false,
            ..Self::ok(reason, message)
        }
    }

    /// Makes a condition, which keeps the time of the stored one unless its status changes.
    pub(crate) fn dated(
        self,
        kind: ConditionType,
        stored: &[Condition],
        generation: i64,
        now: Timestamp,
    ) -> Condition {
        let unchanged = stored
            .iter()
            .find(|it| it.kind == kind && it.is_true() == self.is_true);
        Condition {
            kind: kind.into(),
            status: if self.is_true { "True" } else { "False" }.into(),
            reason: self.reason,
            message: self.message,
            last_transition_time: unchanged.map_or(now, |stored| stored.last_transition_time),
            observed_generation: generation,
        }
    }
}

/// Returns whether Ready says that the pointer is in its Secret, even if the Machine cannot be pointed at that.
pub(crate) fn is_issued(ready: &Condition) -> bool {
    ready.reason == Reason::Issued || ready.reason == Reason::PatchRefused
}

/// Returns whether a failure with this reason is an ordinary wait, which ends with no edit to the config.
pub(crate) fn is_wait(reason: &str) -> bool {
    matches!(
        Reason::parse(reason),
        Some(
            Reason::AddressPending
                | Reason::CANotFound
                | Reason::HostNotFound
                | Reason::JoinTokenPending
                | Reason::WaitingForControlPlane
                | Reason::WaitingForOwner
                | Reason::WriteRefused
        )
    )
}
