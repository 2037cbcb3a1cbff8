//! The controller's part of a BootConfig's status. Events are the changes of its conditions.

use itertools::Itertools;
use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Condition, Object, Phase};
use kindling_schemas::token::Ending;
use kindling_schemas::{ConditionType, Reason, World, Write, names};
use serde_json::json;

use super::context::ReconcileContext;
use super::{health, history, reporting};
use crate::condition::ConditionState;
use crate::diagnosis::first_fault;
use crate::plan::Plan;
use crate::providers;

/// Returns the write of the status and its Events, or nothing if the stored status is right.
pub(super) fn update(
    context: &ReconcileContext,
    ready: ConditionState,
    valid: ConditionState,
) -> Vec<Write> {
    let config = context.config();
    let stored = &config.body.status;
    let ready = ready_once_joined(config, ready, context.node().is_some());
    let extras = context.provider.status_extras(stored, ready.is_true);
    let names_secret = context.token().is_some() || ready.is_true || stored.ready == Some(true);

    let date = |(kind, state)| dated(config, kind, state, context.now);
    let mut conditions = Vec::from(
        [
            (ConditionType::Ready, ready),
            (ConditionType::ConfigValid, valid),
        ]
        .map(date),
    );
    conditions.extend(match certificate(context) {
        Some(state) => Some(date((ConditionType::CertificateValid, state))),
        None => stored.condition(ConditionType::CertificateValid).cloned(),
    });
    conditions.extend(
        history::conditions(context)
            .chain(extras.conditions)
            .map(date),
    );
    history::explain_stall(context, &mut conditions);
    if !health::has_joined(context) {
        conditions.extend(health::condition(&config.body, &conditions).map(date));
    }
    let problem = first_fault(&config.body, &conditions);

    let secret = names_secret.then(|| names::secret_name(&config.meta.key.name));
    let ca = context.token().map(|state| {
        state
            .mint
            .ca
            .split(',')
            .map(|fingerprint| format!("{fingerprint:.12}"))
            .join(",")
    });
    let phase = phase(context);
    let reporting = reporting::desired(context);
    // This copy outlasts a replacement of the whole object, which drops the token's state.
    let rearm_generation = context
        .token()
        .map(|state| state.rearm_generation)
        .filter(|highest| *highest > 0 && stored.observed_generation.is_some())
        .or(stored.rearm_generation);
    if stored.phase == Some(phase)
        && stored.rearm_generation == rearm_generation
        && stored.data_secret_name == secret
        && stored.issued_under_ca == ca
        // A server adds `Fetched` at the end of the list.
        && stored.conditions.len() == conditions.len()
        && conditions.iter().all(|it| stored.conditions.contains(it))
        && stored.reporting == reporting
        && !is_summary_stale(config, problem)
        && extras.changed_fields.is_empty()
    {
        return Vec::new();
    }
    let mut status = json!({
        "observedGeneration": config.meta.generation, "phase": phase, "problem": problem,
        "dataSecretName": secret, "issuedUnderCA": ca, "conditions": conditions,
    });
    if stored.rearm_generation != rearm_generation {
        status["rearmGeneration"] = json!(rearm_generation);
    }
    if stored.reporting != reporting {
        status["reporting"] = json!(reporting);
    }
    for (field, value) in extras.changed_fields {
        status[field] = value;
    }
    let is_new = |new: &&Condition| {
        // Only its message tells one refusal from the next.
        let is_same = |old: &Condition| {
            old.reason == new.reason
                && (new.kind != ConditionType::Refused || old.message == new.message)
        };
        !stored.condition(&new.kind).is_some_and(is_same)
    };
    let events = conditions
        .iter()
        .filter(is_new)
        .filter_map(|condition| event(context, condition));
    [Write::patch_status(config, status)]
        .into_iter()
        .chain(events)
        .collect()
}

/// Plans a BootConfig whose gate allows nothing but this condition. It leaves the rest of the status as it is.
pub(crate) fn plan_blocked(
    world: &World,
    config: &Object<BootConfig>,
    kind: ConditionType,
    state: ConditionState,
    now: Timestamp,
) -> Plan {
    let machine = providers::machine_of(config)
        .and_then(|machine| providers::observe_machine(world, &machine));
    let has_node = machine
        .is_some_and(|it| it.node.is_some() && it.boot_config.as_ref() == Some(&config.meta.key));
    let stored = &config.body.status;
    let mut conditions = stored.conditions.clone();
    conditions.retain(|other| other.kind != kind && other.kind != ConditionType::Paused);
    let state = ready_once_joined(config, state, has_node);
    conditions.push(dated(config, kind, state, now));
    // The spec of a paused BootConfig is not looked at, so all that was said of an earlier one stays.
    let is_judged = kind != ConditionType::Paused;
    if is_judged {
        conditions.retain(|other| !health::is_derived(other));
        let health = health::condition(&config.body, &conditions).filter(|_| !has_node);
        conditions.extend(health.map(|(kind, state)| dated(config, kind, state, now)));
    }
    let problem = first_fault(&config.body, &conditions);
    let mut status = json!({"problem": problem, "conditions": conditions});
    if is_judged {
        status["observedGeneration"] = config.meta.generation.into();
    }
    let is_due = conditions != stored.conditions || is_judged && is_summary_stale(config, problem);
    Plan::writing(is_due.then(|| Write::patch_status(config, status)))
}

/// An older CRD drops both fields, and must not cost a write at each reconcile. Today's gives a default generation.
fn is_summary_stale(config: &Object<BootConfig>, problem: Option<&str>) -> bool {
    let stored = &config.body.status;
    stored.observed_generation.is_some_and(|generation| {
        generation != config.meta.generation || stored.problem.as_deref() != problem
    })
}

/// Cluster API counts a Machine whose BootConfig is unready as unavailable, though it needs its Secret no more.
fn ready_once_joined(
    config: &Object<BootConfig>,
    ready: ConditionState,
    has_node: bool,
) -> ConditionState {
    let state = config.token_state();
    let has_joined = has_node
        || state.is_some_and(|state| state.node.is_some() || state.ended == Some(Ending::Joined));
    if ready.is_true || !has_joined {
        return ready;
    }
    let message = format!(
        "the machine has joined, so this matters only if it is installed again: {}: {}",
        ready.reason, ready.message
    );
    ConditionState::ok(Reason::Joined, message)
}

/// Returns CertificateValid, or `None` while it is not known. Its status is about the Secret as new launches get it.
fn certificate(context: &ReconcileContext) -> Option<ConditionState> {
    let config = context.config();
    let certificates = &context.certificates;
    let health = certificates.health.clone()?;
    let mut live = config.body.live_issuances();
    if !health.is_true || live.all(|token| certificates.accepts(&token.ca)) {
        return Some(health);
    }
    let message = format!(
        "the token was issued under a CA that no longer verifies the server, so a machine that holds an older \
         pointer cannot boot; launch it again, or run `kindling replace-token {}`",
        config.meta.key
    );
    Some(ConditionState::ok(Reason::StaleCA, message))
}

fn phase(context: &ReconcileContext) -> Phase {
    match context.token() {
        None => Phase::Pending,
        Some(state) if state.joined || state.ended == Some(Ending::Joined) => Phase::Joined,
        Some(state) if state.ended == Some(Ending::Expired) => Phase::Expired,
        Some(state) if state.booted.is_some() || state.ended.is_some() => Phase::Booted,
        Some(_) if context.inputs.first_fetch().is_some() => Phase::Fetched,
        Some(_) => Phase::Issued,
    }
}

/// A bad pool or certificate concerns a whole fleet at once, and gets no Event for each machine.
pub(super) fn event(context: &ReconcileContext, condition: &Condition) -> Option<Write> {
    use ConditionType::{
        Approved, Booted, Fetched, Installed, Joined, Overdue, Ready, Refused, Stalled, TokenEnded,
    };

    let Condition {
        kind,
        reason,
        message,
        ..
    } = condition;
    let record = |warning, reason: &str, message: &str| {
        Some(Write::event(
            &*context.event_target,
            warning,
            reason,
            message,
        ))
    };
    match (ConditionType::parse(kind)?, condition.is_true()) {
        (Ready, true) if *reason == Reason::Issued => {
            let secret = names::secret_name(&context.config().meta.key.name);
            record(
                false,
                Reason::PointerIssued.as_str(),
                &format!("the pointer is in Secret {secret}"),
            )
        }
        (Ready, false) => record(true, reason, message),
        (Refused, true) if *reason == Reason::TokenEnded => {
            record(true, Reason::EndedTokenUsed.as_str(), message)
        }
        (Refused, true) => record(true, kind, message),
        (Stalled, true) if condition.is_overdue() => record(true, kind, message),
        (Booted, true) => record(*reason == Reason::UnitsFailed, reason, message),
        (Approved | Installed | Fetched | Joined | Overdue | TokenEnded, true) => {
            record(false, kind, message)
        }
        _ => None,
    }
}

fn dated(
    config: &Object<BootConfig>,
    kind: ConditionType,
    state: ConditionState,
    now: Timestamp,
) -> Condition {
    let stored = &config.body.status.conditions;
    state.dated(kind, stored, config.meta.generation, now)
}
