//! The table of rules.

use kindling_schemas::limits::MAX_PROBLEMS;
use kindling_schemas::{Diagnostic, Reason, Severity};

use super::scene::{Finding, Scene};
use super::{accounts, image, live, paths, tang, units};
use crate::entries::EntryId;

/// One kind of fault of a merged config.
struct Rule {
    reason: Reason,
    /// Only what ends a boot on every image is an error.
    severity: Severity,
    find: fn(&Scene) -> Vec<Finding>,
}

const fn error(reason: Reason, find: fn(&Scene) -> Vec<Finding>) -> Rule {
    Rule {
        reason,
        severity: Severity::Error,
        find,
    }
}

const fn warning(reason: Reason, find: fn(&Scene) -> Vec<Finding>) -> Rule {
    Rule {
        severity: Severity::Warning,
        ..error(reason, find)
    }
}

/// Every rule for a merged config. An inline child is a config by itself, so it is checked as its layer is read.
const RULES: &[Rule] = &[
    error(Reason::PathConflict, paths::below_a_file),
    error(Reason::MissingField, accounts::unnamed),
    warning(Reason::ReadOnlyPath, image::read_only),
    warning(Reason::LinkedPath, image::linked),
    warning(Reason::LinkedPath, image::named_twice),
    warning(Reason::PathExists, image::existing),
    warning(Reason::RootOwnedParent, paths::root_owned_parents),
    warning(Reason::NoInstallSection, units::not_installable),
    warning(Reason::TangUnreachable, tang::unreachable),
    warning(Reason::InvalidNetboot, live::missing_arguments),
];

/// Runs every rule. One more finding is kept than is ever listed, so that the list says that it is cut short.
pub(super) fn findings(scene: &Scene) -> Vec<(EntryId, Diagnostic)> {
    let mut found = Vec::new();
    for rule in RULES {
        for it in (rule.find)(scene).into_iter().take(MAX_PROBLEMS + 1) {
            let problem = Diagnostic {
                severity: rule.severity,
                ..Diagnostic::error(rule.reason, it.field, it.message, it.hint)
            };
            found.push((it.entry, problem));
        }
    }
    found
}
