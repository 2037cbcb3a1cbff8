//! The life of a token: its record, its clocks, its end, and an operator's requests.

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{Object, Secret};
use kindling_schemas::lifetime::{duration, later};
use kindling_schemas::report::Stage;
use kindling_schemas::token::{Ending, Previous, TokenState};
use kindling_schemas::world::Approval;
use kindling_schemas::{ConditionType, Token, Write, names};
use serde_json::{Value, json};

use super::context::ReconcileContext;
use super::status;
use crate::metadata::annotating;
use crate::user_data::adoption;
use crate::user_data::layout::{belongs_to, issuance_of};

/// This is long enough for the machines that were just launched with a shared token to boot.
const SHARED_GRACE: SignedDuration = SignedDuration::from_hours(1);
/// The clocks of two controllers are taken to differ by less than this.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

/// Returns the write that advances the token's state and removes the operator's requests, if one is due, and
/// any Event that goes with it.
pub(super) fn next_writes(context: &ReconcileContext) -> Option<Vec<Write>> {
    let config = context.config();
    let mut annotations = json!({});
    let mut event = None;
    for request in [names::REARM, names::REPLACE_TOKEN] {
        if config.meta.has_annotation(request) {
            annotations[request] = Value::Null;
        }
    }
    if let Some(stored) = &config.body.token {
        let state = next_state(context, stored.clone());
        if state != *stored {
            annotations[names::TOKEN_STATE] = state.to_annotation().into();
        }
        // If the server has set the condition, no write of the status is left to bring its Event.
        if stored.fetched.is_none() && state.fetched.is_some() {
            let fetched = config.body.status.condition(ConditionType::Fetched);
            event = fetched.and_then(|condition| status::event(context, condition));
        }
    }
    let patch =
        (annotations != json!({})).then(|| Write::patch(config, annotating(annotations)))?;
    Some([patch].into_iter().chain(event).collect())
}

fn next_state(context: &ReconcileContext, mut state: TokenState) -> TokenState {
    let meta = &context.config().meta;
    let now = context.now;
    let asked = rearm_generation(context);
    // A restore creates the object anew, and perhaps with a higher number than its token's state has.
    let is_raised = asked > state.rearm_generation && meta.generation > 1;
    state.rearm_generation = state.rearm_generation.max(asked);
    let rearm = is_raised || meta.has_annotation(names::REARM);
    // Whoever has the key of a compromised CA may have taken a token by posing as the server. That does not
    // concern the pointers that carry an outside CA.
    let is_compromised =
        |epoch| context.options.ca_from.is_none() && epoch < context.certificates.epoch;
    state
        .previous
        .retain(|previous| now < previous.until && !is_compromised(previous.mint.epoch));
    // This comes first, since a new token starts a round for which the installer's report no longer counts.
    state.installed = context.config().body.reached(Stage::Installed);
    if state.is_minted() && is_compromised(state.mint.epoch) {
        retire(context, &mut state, SignedDuration::ZERO);
    } else if let Some(grace) = meta.annotation(names::REPLACE_TOKEN) {
        let default = if state.shared {
            SHARED_GRACE
        } else {
            SignedDuration::ZERO
        };
        retire(context, &mut state, duration(grace).unwrap_or(default));
    } else if state.is_minted() && secret_changed_owner(context, &state) {
        retire(context, &mut state, SHARED_GRACE);
    } else if state.is_minted() && !rearm {
        follow_machine(context, &mut state);
    }
    if rearm {
        arm(&mut state, now);
        state.installed = None;
        state.booted_earlier = false;
    }
    state
}

fn rearm_generation(context: &ReconcileContext) -> i64 {
    let spec = &context.config().body.spec;
    spec.rearm_generation.unwrap_or_default()
}

/// Returns the write that records a token that has just been put into the Secret.
pub(super) fn record(context: &ReconcileContext, secret: &Object<Secret>, token: &Token) -> Write {
    let config = context.config();
    let first_state = || {
        // The Secret may have outlived an earlier state, as when the BootConfig was replaced whole.
        let noted = secret.meta.annotation(names::TOKEN_ENDED);
        let shared = config.body.is_shared();
        // Such a replacement keeps the status. A condition older than the Secret is of an earlier machine.
        let status = &config.body.status;
        let since = |step| {
            let condition = status.condition(step)?;
            let time = condition.last_transition_time;
            (!shared && secret.meta.created? < time).then_some(time)
        };
        TokenState {
            installed: since(ConditionType::Installed),
            booted_earlier: since(ConditionType::Fetched)
                .or(since(ConditionType::Joined))
                .is_some(),
            subject: config.meta.key.to_string(),
            shared,
            armed: context.now,
            rearm_generation: status.rearm_generation.unwrap_or(rearm_generation(context)),
            // A round that started again from 0 would later meet a fetch that is on record.
            round: status
                .first_fetch
                .as_ref()
                .and_then(|fetch| TokenState::round_in(&fetch.token, &token.sha256()))
                .unwrap_or_default(),
            waiting: !shared && context.inputs.approval() == Approval::Waiting,
            ended: noted.and_then(|ending| ending.parse().ok()),
            ..TokenState::default()
        }
    };
    let state = TokenState {
        sha256: token.sha256(),
        mint: issuance_of(secret),
        ..config.body.token.clone().unwrap_or_else(first_state)
    };
    let mut annotations = json!({names::TOKEN_STATE: state.to_annotation()});
    // This saves the provider that binds the BootConfig to its machine a write of its own.
    if config.body.token.is_none() && config.meta.has_annotation(names::MACHINE_ID) {
        annotations[names::BOUND_AS] = json!(config.meta.uid);
    }
    Write::patch(config, annotating(annotations))
}

/// Returns the times at which the token's state changes by the clock alone.
pub(super) fn deadlines(context: &ReconcileContext) -> impl Iterator<Item = Timestamp> {
    context
        .config()
        .body
        .token
        .iter()
        .flat_map(|state| &state.previous)
        .map(|previous| previous.until)
        .chain(expiry(context))
}

fn expiry(context: &ReconcileContext) -> Option<Timestamp> {
    context.inputs.token_deadline(context.inputs.first_fetch())
}

/// Returns whether an adopted Secret has been released, or Kindling's replaced by one that is to be adopted.
fn secret_changed_owner(context: &ReconcileContext, state: &TokenState) -> bool {
    context.secret.as_ref().is_some_and(|secret| {
        !belongs_to(secret, context.config())
            && (state.mint.adopted.is_some() || adoption::is_offered(secret))
    })
}

/// Ends the token after a grace period, and leaves the state waiting for the next, which the Secret will bring.
///
/// The successor of an ended token is ended too.
fn retire(context: &ReconcileContext, state: &mut TokenState, grace: SignedDuration) {
    let now = context.now;
    let until = later(now, grace).min(expiry(context).unwrap_or(Timestamp::MAX));
    if state.is_live() {
        state.previous.push(Previous {
            sha256: state.sha256.clone(),
            until,
            mint: state.mint.clone(),
        });
    }
    state.sha256.clear();
    for previous in &mut state.previous {
        previous.until = previous.until.min(until);
    }
    state.previous.retain(|previous| now < previous.until);
    // A restore may have left the Secret's serial ahead, and its token must not be taken for the new one.
    let stored_serial = context
        .secret
        .as_ref()
        .map_or(0, |secret| issuance_of(secret).serial);
    state.mint.serial = stored_serial.max(state.mint.serial).wrapping_add(1);
    if state.ended.is_none() {
        state.booted_earlier = !state.shared && context.config().body.has_booted();
        arm(state, now);
    }
}

/// Starts a new round, in which the token has not been used.
fn arm(state: &mut TokenState, now: Timestamp) {
    state.armed = now;
    state.round = state.round.wrapping_add(1);
    state.fetched = None;
    state.joined = false;
    state.ended = None;
    state.reports_boot = false;
    state.booted = None;
}

/// Returns whether the token's end is dated well into the future, while its issue or fetch lies in the past.
///
/// The second test keeps a clock that is far behind from reviving every token.
fn expired_by_wrong_clock(context: &ReconcileContext, state: &TokenState) -> bool {
    let ended = context
        .config()
        .body
        .status
        .condition(ConditionType::TokenEnded);
    let first_seen = state.fetched.unwrap_or(Timestamp::MAX).min(state.armed);
    first_seen <= context.now
        && ended.is_some_and(|it| later(context.now, CLOCK_SKEW) < it.last_transition_time)
}

/// Notes the machine's approval, fetch, boot and Node, and ends the token when one of them calls for it.
fn follow_machine(context: &ReconcileContext, state: &mut TokenState) {
    let inputs = &context.inputs;
    let host = context.options.url.host();
    if state.ended.is_none() && !state.mint.hosts.contains(&host) {
        state.mint.hosts.push(host);
    }
    if state.shared {
        return;
    }
    state.fetched = inputs.first_fetch();
    state.reports_boot = inputs.config.body.was_told_to_report();
    state.booted = inputs.config.body.reached(Stage::Booted);
    if context.node().is_some() && context.node() != state.node.as_ref() {
        state.node = context.node().cloned();
        state.joined = true;
    }
    // An end is for good, so it is not decided from settings that could not be read.
    if inputs.token_problem().is_some() {
        return;
    }
    let waiting = inputs.approval() == Approval::Waiting;
    if state.waiting && !waiting {
        state.armed = context.now;
    }
    state.waiting = waiting;
    if state.ended == Some(Ending::Expired) && expired_by_wrong_clock(context, state) {
        state.ended = None;
    }
    let done = if state.joined {
        Some(Ending::Joined)
    } else if state.booted.is_some() && context.machine.is_none() && inputs.join().is_none() {
        // With `join`, kubeadm may still be trying, and the end would take its join token.
        Some(Ending::Booted)
    } else {
        None
    };
    let done = done.filter(|_| inputs.token_ends_on_join());
    let expired = expiry(context)
        .is_some_and(|end| end <= context.now)
        .then_some(Ending::Expired);
    state.ended = state.ended.or(done).or(expired);
    if state.ended.is_some() {
        state.previous.clear();
    }
}
