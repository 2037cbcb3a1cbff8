//! The outcome of a check, before it is written as a condition.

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
}
