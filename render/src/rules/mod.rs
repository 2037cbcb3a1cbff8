//! Finds what passes Ignition's validation, and then ends or spoils a boot on the machine's image.
//!
//! A pool is judged once. A machine judges only the entries that its own layers touch, and the few that were found
//! at fault in the pool, since its layers and its `os` may clear those. It looks the others up in the pool's index.

mod accounts;
mod child;
mod image;
mod index;
mod judge;
mod live;
mod paths;
mod scene;
mod tang;
#[cfg(test)]
mod tests;
mod units;

use kindling_schemas::{Reason, Severity};

pub(crate) use self::child::check_children;
pub(crate) use self::index::Index;
pub(crate) use self::judge::{PoolIndex, judge_alone, judge_machine};
pub(crate) use self::paths::MAX_DEPTH;
pub(crate) use self::scene::Target;
use self::scene::{Finding, Scene};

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
