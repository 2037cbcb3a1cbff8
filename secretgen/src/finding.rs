//! The result of a diagnosis.

use kindling_schemas::kinds::Condition;
use kindling_schemas::{Diagnostic, Reason};
use serde::Serialize;

/// How a machine's boot is going.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Verdict {
    /// It has booted, or nothing is wrong with a pointer that many machines share.
    Healthy,
    /// Nothing is known to be wrong, and a step is still to come.
    Waiting,
    /// Something stops the boot, or the next step is overdue.
    Stuck,
    /// Too little could be read or reached to tell.
    #[default]
    Unknown,
    /// The Machine is gone, and only its Events are left.
    Deleted,
}

/// One thing that is wrong, or is still to happen.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The text of a [`Reason`]. It is text because a newer controller may have stored one that is unknown here.
    pub reason: String,
    /// Whether it stops the boot.
    pub blocks: bool,
    /// What is wrong.
    pub cause: String,
    /// What to do. It is empty if the cause is a condition's message, which says so itself.
    #[serde(rename = "mend")]
    pub hint: String,
}

impl Finding {
    /// Makes a finding that stops the boot.
    pub(crate) fn new(reason: Reason, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            blocks: true,
            cause: cause.into(),
            hint: hint.into(),
        }
    }

    /// Turns the finding into a warning unless `blocks` is true.
    pub(crate) fn blocking_if(mut self, blocks: bool) -> Self {
        self.blocks &= blocks;
        self
    }

    pub(crate) fn of_condition(condition: &Condition) -> Self {
        Self {
            reason: condition.reason.clone(),
            blocks: true,
            cause: condition.message.clone(),
            hint: String::new(),
        }
    }

    /// Makes the finding for an error in a config or a manifest.
    pub fn of_error(error: &Diagnostic) -> Self {
        let mut cause = error.clone();
        let hint = std::mem::take(&mut cause.mend);
        Self {
            reason: error.reason.into(),
            blocks: true,
            cause: cause.to_string(),
            hint,
        }
    }
}
