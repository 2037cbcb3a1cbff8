//! The table of rules.

use kindling_schemas::Severity::{Error, Warning};
use kindling_schemas::limits::MAX_PROBLEMS;
use kindling_schemas::{Diagnostic, Reason, Severity};

use super::scene::{Finding, Scene};
use super::{accounts, image, live, paths, tang, units};
use crate::entries::EntryId;

/// One kind of fault of a merged config, and how to find it. Only what ends a boot on every image is an error.
type Rule = (Severity, Reason, fn(&Scene) -> Vec<Finding>);

/// Every rule for a merged config. An inline child is a config by itself, so it is checked as its layer is read.
const RULES: &[Rule] = &[
    (Error, Reason::PathConflict, paths::below_a_file),
    (Error, Reason::MissingField, accounts::unnamed),
    (Warning, Reason::ReadOnlyPath, image::read_only),
    (Warning, Reason::LinkedPath, image::linked),
    (Warning, Reason::LinkedPath, image::named_twice),
    (Warning, Reason::PathExists, image::existing),
    (Warning, Reason::RootOwnedParent, paths::root_owned_parents),
    (Warning, Reason::NoInstallSection, units::not_installable),
    (Warning, Reason::TangUnreachable, tang::unreachable),
    (Warning, Reason::InvalidNetboot, live::missing_arguments),
];

/// Runs every rule. One more finding is kept than is ever listed, so that the list says that it is cut short.
pub(super) fn findings(scene: &Scene) -> Vec<(EntryId, Diagnostic)> {
    let mut found = Vec::new();
    for &(severity, reason, find) in RULES {
        for it in find(scene).into_iter().take(MAX_PROBLEMS + 1) {
            let problem = Diagnostic {
                severity,
                ..Diagnostic::error(reason, it.field, it.message, it.hint)
            };
            found.push((it.entry, problem));
        }
    }
    found
}
