//! Which use of a machine's settings a problem gets in the way of.
//!
//! Any error keeps a config from being served. But the Secret, the token's clock and the early network each need
//! only some settings, and go on while another is broken.

use crate::{Diagnostic, Reason};

/// What a field of a BootConfig's or BootProfile's spec is needed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Concern {
    /// It decides which layers apply, so any setting may depend on it.
    Selection,
    /// It goes into the pointer.
    Pointer,
    /// It decides when the token ends.
    Token,
    /// It brings in Ignition, and no setting.
    Ignition,
}

pub(super) const FIELDS: [(&str, Concern); 11] = [
    ("selector", Concern::Selection),
    ("hostSelector", Concern::Selection),
    ("shared", Concern::Selection),
    ("pointer", Concern::Pointer),
    ("proxy", Concern::Pointer),
    ("token", Concern::Token),
    ("requireApproval", Concern::Token),
    // A missing profile may hold a lifetime. The Secret does not wait for it, since the machine is to wait at 503.
    ("requiredProfiles", Concern::Token),
    ("pool", Concern::Ignition),
    ("files", Concern::Ignition),
    ("ignitionFrom", Concern::Ignition),
];

impl Concern {
    /// Returns the concern of the field that a problem is in, if it is one of [`FIELDS`].
    pub(crate) fn of(problem: &Diagnostic) -> Option<Self> {
        // The problems that were left out may be in any field.
        if problem.reason == Reason::TooManyProblems {
            return Some(Self::Selection);
        }
        let field = problem.field_path().strip_prefix("spec")?;
        // An unknown key that starts with a known one, such as `tokens`, was surely meant as that.
        let found = FIELDS
            .iter()
            .find(|(key, _)| field.as_str().starts_with(key));
        found.map(|(_, concern)| *concern)
    }
}
