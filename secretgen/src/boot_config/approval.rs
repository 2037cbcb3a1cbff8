//! An approval is for one pool. The pool is noted beside it, and the server checks that the two agree.

use kindling_schemas::kinds::{BootConfig, Object};
use kindling_schemas::{Write, names};
use serde_json::json;

use crate::metadata::annotating;

/// Approves the BootConfig as it stands.
pub fn approve(config: &Object<BootConfig>) -> Write {
    let mut patch =
        annotating(json!({names::APPROVED_POOL: config.body.pool().unwrap_or_default()}));
    patch["spec"] = json!({"approved": true});
    Write::patch(config, patch)
}

/// Notes the pool beside a new approval, and takes back an approval whose pool has changed.
pub(super) fn next_write(config: &Object<BootConfig>) -> Option<Write> {
    let (approved, pool) = (
        config.body.spec.approved == Some(true),
        config.body.pool().unwrap_or_default(),
    );
    let annotate = |pool: Option<&str>| annotating(json!({names::APPROVED_POOL: pool}));
    let patch = match (approved, config.meta.annotation(names::APPROVED_POOL)) {
        // A spec that could not be read may only seem to have changed.
        _ if !config.problems.is_empty() => return None,
        (true, None) => annotate(Some(pool)),
        (true, Some(noted)) if noted != pool => {
            let mut patch = annotate(None);
            patch["spec"] = json!({"approved": false});
            patch
        }
        (false, Some(_)) => annotate(None),
        _ => return None,
    };
    Some(Write::patch(config, patch))
}
