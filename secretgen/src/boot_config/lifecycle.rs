//! The life of a token once it exists: its clocks, its end, and an operator's requests.

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{BootConfig, Object, Secret};
use kindling_schemas::lifetime::{duration, later};
use kindling_schemas::token::{Ending, Previous, TokenState};
use kindling_schemas::world::{Approval, MachineInputs};
use kindling_schemas::{Write, names};
use serde_json::{Value, json};

use super::secret::mint_of;
use super::{Pass, adoption, is_ours, secret_key};

/// Long enough for the machines that were just launched with a shared token to boot.
const SHARED_GRACE: SignedDuration = SignedDuration::from_hours(1);
/// The clocks of two controllers are taken to differ by less than this.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(1);

pub(super) fn next_write(pass: &Pass) -> Option<Write> {
    let (config, now) = (&pass.inputs.config, pass.now);
    let (rearm, replace) = (
        config.meta.annotation(names::REARM),
        config.meta.annotation(names::REPLACE_TOKEN),
    );
    let mut state = config.body.token.clone();
    if let Some(state) = &mut state {
        // A leak of Kindling's own key does not concern the pointers that carry an outside CA.
        let epoch = match pass.planner.options.ca_from {
            None => pass.planner.certificates.epoch,
            Some(_) => i64::MIN,
        };
        // Whoever has a compromised CA's key may have taken a token by posing as the server.
        state
            .previous
            .retain(|previous| now < previous.until && previous.mint.epoch >= epoch);
        let usual = if state.shared {
            SHARED_GRACE
        } else {
            SignedDuration::ZERO
        };
        let grace = match replace {
            _ if state.is_minted() && state.mint.epoch < epoch => Some(SignedDuration::ZERO),
            Some(grace) => Some(duration(grace).unwrap_or(usual)),
            None => (state.is_minted() && changed_hands(pass, state)).then_some(SHARED_GRACE),
        };
        match grace {
            Some(grace) => retire(pass, state, grace),
            None if state.is_minted() && rearm.is_none() => follow(pass, state),
            None => {}
        }
        if rearm.is_some() {
            arm(state, now);
        }
    }
    if state == config.body.token && rearm.is_none() && replace.is_none() {
        return None;
    }
    let mut patch = state.map_or(json!({}), |state| state_patch(&state));
    for (request, _) in [(names::REARM, rearm), (names::REPLACE_TOKEN, replace)]
        .iter()
        .filter(|(_, made)| made.is_some())
    {
        patch["metadata"]["annotations"][request] = Value::Null;
    }
    Some(Write::patch(config, patch))
}

fn state_patch(state: &TokenState) -> Value {
    json!({"metadata": {"annotations": {names::TOKEN_STATE: state.to_annotation()}}})
}

/// Records a token that has just been minted.
pub(super) fn record(config: &Object<BootConfig>, state: &TokenState) -> Write {
    let mut patch = state_patch(state);
    // It saves the adapter a write of its own.
    if config.body.token.is_none() && config.meta.annotation(names::MACHINE_ID).is_some() {
        patch["metadata"]["annotations"][names::BOUND_AS] = json!(config.meta.uid);
    }
    Write::patch(config, patch)
}

/// When the token's state changes by the clock alone.
pub(super) fn deadlines(inputs: &MachineInputs) -> impl Iterator<Item = Timestamp> {
    let graces = inputs
        .config
        .body
        .token
        .iter()
        .flat_map(|state| &state.previous)
        .map(|previous| previous.until);
    graces.chain(inputs.token_deadline(inputs.first_fetch()))
}

/// Whether an adopted Secret has been released, or ours replaced by one that is to be adopted.
fn changed_hands(pass: &Pass, state: &TokenState) -> bool {
    let config = &pass.inputs.config;
    let secret = pass.world.get::<Secret>(&secret_key(&config.meta.key));
    secret.is_some_and(|secret| {
        !is_ours(&secret, config) && (state.mint.adopted.is_some() || adoption::is_offered(&secret))
    })
}

/// Ends the token, and leaves the state waiting for the next, which the Secret will bring. The successor of
/// an ended token is ended too.
fn retire(pass: &Pass, state: &mut TokenState, grace: SignedDuration) {
    let (inputs, now) = (pass.inputs, pass.now);
    let until = later(now, grace).min(
        inputs
            .token_deadline(inputs.first_fetch())
            .unwrap_or(Timestamp::MAX),
    );
    let sha256 = std::mem::take(&mut state.sha256);
    if !sha256.is_empty() && state.ended.is_none() {
        state.previous.push(Previous {
            sha256,
            until,
            mint: state.mint.clone(),
        });
    }
    for previous in &mut state.previous {
        previous.until = previous.until.min(until);
    }
    state.previous.retain(|previous| now < previous.until);
    // Past the Secret's own, which a restore may have left ahead, so that its token is not taken for new.
    let secret = pass
        .world
        .get::<Secret>(&secret_key(&inputs.config.meta.key));
    state.mint.serial = secret
        .map_or(0, |secret| mint_of(&secret).serial)
        .max(state.mint.serial)
        .wrapping_add(1);
    if state.ended.is_none() {
        arm(state, now);
    }
}

fn arm(state: &mut TokenState, now: Timestamp) {
    (state.armed, state.round) = (now, state.round.wrapping_add(1));
    (state.fetched, state.joined, state.ended) = (None, false, None);
}

/// Whether the token's end is dated well into the future, while the token's issue or fetch lies in the past.
///
/// The second test keeps a clock that is far behind from reviving every token.
fn expired_by_wrong_clock(pass: &Pass, state: &TokenState) -> bool {
    let ended = pass.inputs.config.body.status.condition("TokenEnded");
    let first_seen = state.fetched.unwrap_or(Timestamp::MAX).min(state.armed);
    first_seen <= pass.now
        && ended.is_some_and(|it| later(pass.now, CLOCK_SKEW) < it.last_transition_time)
}

fn follow(pass: &Pass, state: &mut TokenState) {
    let inputs = pass.inputs;
    let host = pass.planner.options.url.host();
    if state.ended.is_none() && !state.mint.hosts.contains(&host) {
        state.mint.hosts.push(host);
    }
    // An end is for good, so it is not decided from settings that could not be read.
    if state.shared
        || inputs
            .unreadable(&["spec.token", "spec.requireApproval"])
            .is_some()
    {
        return;
    }
    let deadline = inputs.token_deadline(inputs.first_fetch());
    let waiting = inputs.approval() == Approval::Waiting;
    if std::mem::replace(&mut state.waiting, waiting) && !waiting {
        state.armed = pass.now;
    }
    state.fetched = inputs.first_fetch();
    if pass.subject.node.is_some() && pass.subject.node != state.node {
        (state.node, state.joined) = (pass.subject.node.clone(), true);
    }
    if state.ended == Some(Ending::Expired) && expired_by_wrong_clock(pass, state) {
        state.ended = None;
    }
    let joined = (state.joined && inputs.token_ends_on_join()).then_some(Ending::Joined);
    state.ended = state.ended.or(joined).or(deadline
        .filter(|end| *end <= pass.now)
        .map(|_| Ending::Expired));
    if state.ended.is_some() {
        state.previous.clear();
    }
}
