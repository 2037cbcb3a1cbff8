//! The boot trail: the conditions that tell how far a machine has come, and why it has stopped.

use jiff::Timestamp;
use kindling_schemas::kinds::Refusal;
use kindling_schemas::lifetime::later;
use kindling_schemas::token::{Ending, TokenState};
use kindling_schemas::world::Approval;
use kindling_schemas::{ConditionType, Reason};

use super::context::ReconcileContext;
use crate::condition::ConditionState;

/// Each is there only while it has something to say.
pub(super) fn conditions(
    context: &ReconcileContext,
    ready: &ConditionState,
    valid: &ConditionState,
) -> Vec<(ConditionType, ConditionState)> {
    let (config, key) = (&context.inputs.config.body, &context.inputs.config.meta.key);
    let approved = match context.inputs.approval() {
        Approval::NotRequired => None,
        Approval::Waiting => Some(ConditionState::failed(
            Reason::NotApproved,
            format!("run `kindling approve {key}`"),
        )),
        Approval::Given => Some(ConditionState::ok(
            Reason::Approved,
            "the machine may fetch its config",
        )),
    };
    let mut conditions =
        Vec::from_iter(approved.map(|condition| (ConditionType::Approved, condition)));
    let Some(state) = config.token.as_ref().filter(|state| state.is_minted()) else {
        return conditions;
    };
    let fetched = context.inputs.first_fetch().map(|time| {
        // Later fetches leave the message alone, or a shared pointer would cost a second write for each.
        let known = config
            .status
            .condition(ConditionType::Fetched)
            .filter(|old| old.last_transition_time >= state.armed);
        let detail = config.status.last_fetch.as_ref().map(|fetch| {
            format!(
                " from {} by {}: spec {}, config {}",
                fetch.address, fetch.client, fetch.ignition_version, fetch.config_hash
            )
        });
        let message = known.map_or_else(
            || format!("fetched at {time}{}", detail.unwrap_or_default()),
            |old| old.message.clone(),
        );
        ConditionState::ok(Reason::Fetched, message)
    });
    let joined = state
        .node
        .as_ref()
        .filter(|_| state.joined)
        .map(|node| ConditionState::ok(Reason::Joined, format!("Node {node} has joined")));
    let ended = state.ended.map(|ending| {
        let why = if ending == Ending::Joined {
            "its Node has joined"
        } else {
            "it has expired"
        };
        ConditionState::ok(
            ending.reason(),
            format!("the token has ended, since {why}; `kindling rearm {key}` revives it"),
        )
    });
    let refused = standing_refusal(context, state).map(|refusal| ConditionState {
        is_true: true,
        reason: refusal.reason.clone(),
        message: format!(
            "refused {} at {}: {}",
            refusal.address, refusal.time, refusal.message
        ),
    });
    let stalled = stalls_at(context)
        .filter(|at| *at <= context.now)
        .map(|_| stall(context, state, [ready, valid]));
    let steps = [
        (ConditionType::Fetched, fetched),
        (ConditionType::Joined, joined),
        (ConditionType::TokenEnded, ended),
        (ConditionType::Refused, refused),
        (ConditionType::Stalled, stalled),
    ];
    conditions.extend(
        steps
            .into_iter()
            .filter_map(|(kind, condition)| Some((kind, condition?))),
    );
    conditions
}

/// The last refusal, unless a fetch or a rearm has come since.
fn standing_refusal<'a>(context: &'a ReconcileContext, state: &TokenState) -> Option<&'a Refusal> {
    let status = &context.inputs.config.body.status;
    status.last_refusal.as_ref().filter(|refusal| {
        // Times are in whole seconds. Within one, a refusal of the token came last and any other came first.
        let of_token = refusal.reason == Reason::WrongToken || refusal.reason == Reason::TokenEnded;
        let fetched_since = |time| refusal.time < time || refusal.time == time && !of_token;
        let rearmed = refusal.time < state.armed
            || refusal.time == state.armed
                && refusal.reason == Reason::TokenEnded
                && state.ended.is_none();
        !rearmed
            && !status
                .last_fetch
                .as_ref()
                .is_some_and(|fetch| fetched_since(fetch.time))
    })
}

/// When the machine's next step is overdue.
pub(super) fn stalls_at(context: &ReconcileContext) -> Option<Timestamp> {
    let state = context.inputs.config.body.token.as_ref();
    let state = state
        .filter(|state| state.is_minted() && !state.shared && !state.waiting && !state.joined)?;
    let since = match context.inputs.first_fetch() {
        None => state.armed,
        // Only a machine that a provider looks after is expected to become a Node.
        Some(fetched) if context.machine.is_some() && context.node().is_none() => fetched,
        Some(_) => return None,
    };
    Some(later(since, context.options.stall_after))
}

fn stall(
    context: &ReconcileContext,
    state: &TokenState,
    states: [&ConditionState; 2],
) -> ConditionState {
    if context.inputs.first_fetch().is_some() {
        let message = "the machine fetched its config, but no Node has joined. Look at its console for a failed Ignition \
                       stage, then at its network and clock, and at pending certificate signing requests";
        return ConditionState::ok(Reason::NeverJoined, message);
    }
    let certificates = &context.certificates;
    let failing = states
        .into_iter()
        .chain(&certificates.health)
        .find(|condition| !condition.is_true);
    let cause = if let Some(condition) = failing {
        format!("{}: {}", condition.reason, condition.message)
    } else if let Some(refusal) = standing_refusal(context, state) {
        format!("{}: {}", refusal.reason, refusal.message)
    } else if state.ended.is_some() {
        format!(
            "its token expired first; run `kindling rearm {}`",
            context.inputs.config.meta.key
        )
    } else if context
        .machine
        .as_ref()
        .is_some_and(|machine| !machine.launched)
    {
        "the provider has not launched it; see the Machine's status and Events".into()
    } else if !certificates.accepts(&state.mint.ca) {
        "StaleCA: it was issued a CA that no longer verifies the server; launch it again".into()
    } else {
        let url = &context.options.url;
        format!(
            "it is off, cannot reach {url}, or has a wrong clock; the server logs failed TLS handshakes"
        )
    };
    ConditionState::ok(
        Reason::NeverFetched,
        format!("the machine has not fetched its config. Likely cause: {cause}"),
    )
}
