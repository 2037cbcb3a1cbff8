//! The conditions by which kstatus, and so Helm and Flux, judge a BootConfig.
//!
//! To them, `Stalled` means failed, `Reconciling` or a false `Ready` means unfinished, and all else is healthy.
//! `Ready` itself says only that the Secret is usable, since Cluster API mirrors it into the Machine.

use kindling_schemas::ConditionType;
use kindling_schemas::kinds::{BootConfig, Condition};
use kindling_schemas::token::Ending;

use super::context::ReconcileContext;
use crate::condition::{ConditionState, is_wait};
use crate::diagnosis::is_at_rest;

/// Returns `Stalled` or `Reconciling`, if the other conditions call for one.
pub(super) fn condition(
    config: &BootConfig,
    others: &[Condition],
) -> Option<(ConditionType, ConditionState)> {
    // An overdue step keeps its reason, which the metrics count. Its message names any other cause.
    if others.iter().any(|it| it.kind == ConditionType::Stalled) {
        return None;
    }
    let faults = others.iter().filter(|it| {
        let is_needed = it.kind == ConditionType::Ready || it.kind == ConditionType::ConfigValid;
        is_needed && !it.is_true() && !is_at_rest(config, it)
    });
    let fault = faults.min_by_key(|it| is_wait(&it.reason))?;
    let kind = if is_wait(&fault.reason) {
        ConditionType::Reconciling
    } else {
        ConditionType::Stalled
    };
    Some((kind, ConditionState::ok(&fault.reason, &fault.message)))
}

/// Returns whether this is a condition that [`condition`] gives.
pub(super) fn is_derived(condition: &Condition) -> bool {
    condition.kind == ConditionType::Reconciling
        || condition.kind == ConditionType::Stalled && !condition.is_overdue()
}

/// Returns whether the machine has joined, and has not been rearmed since. It then needs its config no more.
pub(super) fn has_joined(context: &ReconcileContext) -> bool {
    let token = context.config().token_state();
    let noted_node = token.and_then(|state| state.node.as_ref());
    token.is_some_and(|state| state.joined || state.ended == Some(Ending::Joined))
        || context.node().is_some_and(|node| Some(node) != noted_node)
}
