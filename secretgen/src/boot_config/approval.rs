//! An approval is for one pool. The pool is noted beside it, and the server checks that the two agree.

use kindling_schemas::kinds::{BootConfig, Object};
use kindling_schemas::{Write, names};
use serde_json::{Value, json};

use crate::metadata::annotating;

/// This note voids an approval that is still in the spec. No pool can have it as its name.
const TAKEN_BACK: &str = "(taken back)";

/// Approves the BootConfig as it stands.
pub fn approve(config: &Object<BootConfig>) -> Write {
    let mut patch = noting(Some(config.body.pool().unwrap_or_default()));
    patch["spec"] = json!({"approved": true});
    Write::patch(config, patch)
}

/// Returns the patch that takes back an approval.
///
/// The spec of a BootConfig that is applied from a manifest is left alone. Otherwise the next apply would conflict
/// with the change, or would undo it and so give an approval that nobody has meant.
pub(crate) fn take_back(config: &Object<BootConfig>) -> Value {
    if config.body.is_applied() {
        return noting(Some(TAKEN_BACK));
    }
    let mut patch = noting(None);
    patch["spec"] = json!({"approved": false});
    patch
}

/// Returns whether the spec has an approval that no longer counts.
pub(super) fn is_taken_back(config: &Object<BootConfig>) -> bool {
    config.meta.annotation(names::APPROVED_POOL) == Some(TAKEN_BACK)
}

/// Notes the pool beside a new approval, and takes back an approval whose pool has changed.
pub(super) fn next_write(config: &Object<BootConfig>) -> Option<Write> {
    let approved = config.body.spec.approved == Some(true);
    let pool = config.body.pool().unwrap_or_default();
    let patch = match (approved, config.meta.annotation(names::APPROVED_POOL)) {
        // A spec that could not be read may only seem to have changed.
        _ if !config.problems.is_empty() => return None,
        (true, None) => noting(Some(pool)),
        (true, Some(TAKEN_BACK)) => return None,
        (true, Some(noted)) if noted != pool => take_back(config),
        (false, Some(_)) => noting(None),
        _ => return None,
    };
    Some(Write::patch(config, patch))
}

fn noting(pool: Option<&str>) -> Value {
    annotating(json!({names::APPROVED_POOL: pool}))
}
