//! The boot history: the conditions that show how far a machine has come, and why it has stopped.

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfigStatus, Condition};
use kindling_schemas::lifetime::later;
use kindling_schemas::report::Stage;
use kindling_schemas::token::{Ending, TokenState};
use kindling_schemas::world::Approval;
use kindling_schemas::{ConditionType, Reason};

use super::approval;
use super::context::ReconcileContext;
use crate::condition::ConditionState;
use crate::diagnosis::{self, Observations};

/// Returns the conditions that apply. A step that the machine has not reached has no condition.
pub(super) fn conditions(
    context: &ReconcileContext,
) -> impl Iterator<Item = (ConditionType, ConditionState)> {
    let token = context.token();
    let status = &context.config().body.status;
    let steps = [
        (ConditionType::Approved, approved(context)),
        (ConditionType::Installed, token.and_then(installed)),
        (
            ConditionType::Fetched,
            token.and_then(|token| fetched(context, token)),
        ),
        (ConditionType::Booted, booted(context)),
        (ConditionType::Joined, token.and_then(joined)),
        (ConditionType::TokenEnded, ended(context)),
        (
            ConditionType::Refused,
            token.and_then(|token| refused(status, token)),
        ),
        (overdue_condition(context), stalled(context)),
    ];
    steps
        .into_iter()
        .filter_map(|(kind, state)| Some((kind, state?)))
}

fn approved(context: &ReconcileContext) -> Option<ConditionState> {
    match context.inputs.approval() {
        Approval::NotRequired => None,
        Approval::Waiting => {
            let mut hint = format!("run `kindling approve {}`", context.config().meta.key);
            if approval::is_taken_back(context.config()) {
                hint += ", or apply spec.approved as false and then as true; the approval was for another pool or \
                         Machine";
            }
            Some(ConditionState::failed(Reason::NotApproved, hint))
        }
        Approval::Given => Some(ConditionState::ok(
            Reason::Approved,
            "the machine may fetch its config",
        )),
    }
}

fn fetched(context: &ReconcileContext, token: &TokenState) -> Option<ConditionState> {
    let time = context.inputs.first_fetch()?;
    let status = &context.config().body.status;
    let message = match (status.condition(ConditionType::Fetched), &status.last_fetch) {
        // Later fetches leave the message alone, or a shared pointer would cost a second write for each.
        (Some(stored), _) if stored.last_transition_time >= token.armed => stored.message.clone(),
        (_, Some(fetch)) => fetch.condition_message(time),
        (_, None) => format!("fetched at {time}"),
    };
    Some(ConditionState::ok(Reason::Fetched, message))
}

fn installed(token: &TokenState) -> Option<ConditionState> {
    let message = format!(
        "its disk was written by {}; only a rearm has it installed again",
        token.installed?
    );
    Some(ConditionState::ok(Reason::Installed, message))
}

fn booted(context: &ReconcileContext) -> Option<ConditionState> {
    let config = &context.config().body;
    let mut message = format!("reported its boot at {}", config.reached(Stage::Booted)?);
    let mut reason = Reason::Booted;
    if let Some(report) = config.report(Stage::Booted) {
        message += &format!(" from {}", report.address);
        if !report.failed_units.is_empty() {
            message += &format!(", with failed units: {}", report.failed_units.join(", "));
            reason = Reason::UnitsFailed;
        }
    }
    Some(ConditionState::ok(reason, message))
}

fn joined(token: &TokenState) -> Option<ConditionState> {
    let node = token.node.as_ref().filter(|_| token.joined)?;
    Some(ConditionState::ok(
        Reason::Joined,
        format!("Node {node} has joined"),
    ))
}

fn ended(context: &ReconcileContext) -> Option<ConditionState> {
    let ending = context.token()?.ended?;
    let key = &context.config().meta.key;
    let why = match ending {
        Ending::Joined => "its Node has joined",
        Ending::Expired => "it has expired",
        Ending::Booted => "the machine has reported its boot",
    };
    let message = format!("the token has ended, since {why}; `kindling rearm {key}` revives it");
    Some(ConditionState::ok(ending.reason(), message))
}

/// Reports the last refusal, unless a fetch or a rearm has come since.
fn refused(status: &BootConfigStatus, token: &TokenState) -> Option<ConditionState> {
    let refusal = status.last_refusal.as_ref()?;
    let time = refusal.time;
    let reason = &refusal.reason;
    // Times are in whole seconds. Within one second, a refusal of the token is taken to follow the fetch, and any
    // other refusal to precede it.
    let is_of_token = *reason == Reason::WrongToken || *reason == Reason::TokenEnded;
    let last_fetch = status.last_fetch.as_ref();
    let fetched_since =
        last_fetch.is_some_and(|it| time < it.time || time == it.time && !is_of_token);
    let is_revived = *reason == Reason::TokenEnded && token.ended.is_none();
    let rearmed_since = time < token.armed || time == token.armed && is_revived;
    let message = format!("refused {} at {time}: {}", refusal.address, refusal.message);
    (!fetched_since && !rearmed_since).then(|| ConditionState::ok(reason, message))
}

/// Returns when the machine's next step is overdue.
pub(super) fn stalls_at(context: &ReconcileContext) -> Option<Timestamp> {
    let token = context
        .token()
        .filter(|it| !it.shared && !it.waiting && !it.joined)?;
    let since = match context.inputs.first_fetch() {
        None => token.armed,
        Some(_) if context.node().is_some() => return None,
        // Only a machine that a provider looks after is expected to become a Node.
        Some(fetched) if context.machine.is_some() || context.config().body.owes_boot_report() => {
            fetched
        }
        Some(_) => return None,
    };
    Some(later(since, context.options.stall_after))
}

/// Helm and Flux fail on `Stalled`, and a host that no Machine waits for may simply not be racked yet.
fn overdue_condition(context: &ReconcileContext) -> ConditionType {
    if context.machine.is_none() && context.inputs.first_fetch().is_none() {
        ConditionType::Overdue
    } else {
        ConditionType::Stalled
    }
}

/// The message is left to [`explain_stall`], since it follows from the other conditions.
fn stalled(context: &ReconcileContext) -> Option<ConditionState> {
    let reason = match context.inputs.first_fetch() {
        Some(_) if context.config().body.owes_boot_report() => Reason::NeverBooted,
        Some(_) => Reason::NeverJoined,
        None => Reason::NeverFetched,
    };
    (stalls_at(context)? <= context.now).then(|| ConditionState::ok(reason, ""))
}

/// Gives the condition about an overdue step, if there is one, the diagnosis as its message.
pub(super) fn explain_stall(context: &ReconcileContext, conditions: &mut [Condition]) {
    let Some(stalled) = conditions.iter().position(Condition::is_overdue) else {
        return;
    };
    let mut seen = Observations {
        machine: context.machine.clone(),
        inputs: Some(context.inputs.clone()),
        conditions: conditions.to_vec(),
        ..Observations::default()
    };
    // A stalled machine that has a Node got it before its token was rearmed.
    if let Some(machine) = &mut seen.machine {
        machine.node = None;
    }
    let message = diagnosis::explain_stall(&seen, &context.options.url, context.now);
    conditions[stalled].message = message.unwrap_or_default();
}
