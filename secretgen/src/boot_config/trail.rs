//! The boot trail: the conditions that tell how far a machine has come, and why it has stopped.

use jiff::Timestamp;
use kindling_schemas::kinds::Refusal;
use kindling_schemas::lifetime::later;
use kindling_schemas::token::{Ending, TokenState};
use kindling_schemas::world::Approval;

use super::Pass;
use crate::plan::Verdict;

/// Each is there only while it has something to say.
pub(super) fn conditions(
    pass: &Pass,
    ready: &Verdict,
    valid: &Verdict,
) -> Vec<(&'static str, Verdict)> {
    let (config, key) = (&pass.inputs.config.body, &pass.inputs.config.meta.key);
    let approved = match pass.inputs.approval() {
        Approval::NotRequired => None,
        Approval::Waiting => Some(Verdict::no(
            "NotApproved",
            format!("run `kindling approve {key}`"),
        )),
        Approval::Given => Some(Verdict::yes("Approved", "the machine may fetch its config")),
    };
    let mut conditions = Vec::from_iter(approved.map(|verdict| ("Approved", verdict)));
    let Some(state) = config.token.as_ref().filter(|state| state.is_minted()) else {
        return conditions;
    };
    let fetched = pass.inputs.first_fetch().map(|time| {
        // Later fetches leave the message alone, or a shared pointer would cost a second write for each.
        let known = config
            .status
            .condition("Fetched")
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
        Verdict::yes("Fetched", message)
    });
    let joined = state
        .node
        .as_ref()
        .filter(|_| state.joined)
        .map(|node| Verdict::yes("Joined", format!("Node {node} has joined")));
    let ended = state.ended.map(|ending| {
        let why = if ending == Ending::Joined {
            "its Node has joined"
        } else {
            "it has expired"
        };
        Verdict::yes(
            ending.as_str(),
            format!("the token has ended, since {why}; `kindling rearm {key}` revives it"),
        )
    });
    let refused = standing_refusal(pass, state).map(|refusal| Verdict {
        holds: true,
        reason: refusal.reason.clone().into(),
        message: format!(
            "refused {} at {}: {}",
            refusal.address, refusal.time, refusal.message
        ),
    });
    let stalled = stalls_at(pass)
        .filter(|at| *at <= pass.now)
        .map(|_| stall(pass, state, [ready, valid]));
    let steps = [
        ("Fetched", fetched),
        ("Joined", joined),
        ("TokenEnded", ended),
        ("Refused", refused),
        ("Stalled", stalled),
    ];
    conditions.extend(
        steps
            .into_iter()
            .filter_map(|(kind, verdict)| Some((kind, verdict?))),
    );
    conditions
}

/// The last refusal, unless a fetch or a rearm has come since.
fn standing_refusal<'a>(pass: &Pass<'a>, state: &TokenState) -> Option<&'a Refusal> {
    let status = &pass.inputs.config.body.status;
    status.last_refusal.as_ref().filter(|refusal| {
        // Times are in whole seconds. Within one, a refusal of the token came last and any other came first.
        let of_token = refusal.reason == "WrongToken" || refusal.reason == "TokenEnded";
        let fetched_since = |time| refusal.time < time || refusal.time == time && !of_token;
        let rearmed = refusal.time < state.armed
            || refusal.time == state.armed
                && refusal.reason == "TokenEnded"
                && state.ended.is_none();
        !rearmed
            && !status
                .last_fetch
                .as_ref()
                .is_some_and(|fetch| fetched_since(fetch.time))
    })
}

/// When the machine's next step is overdue.
pub(super) fn stalls_at(pass: &Pass) -> Option<Timestamp> {
    let state = pass.inputs.config.body.token.as_ref();
    let state = state
        .filter(|state| state.is_minted() && !state.shared && !state.waiting && !state.joined)?;
    let since = match pass.inputs.first_fetch() {
        None => state.armed,
        // Only a machine that a provider looks after is expected to become a Node.
        Some(fetched) if pass.subject.launched.is_some() && pass.subject.node.is_none() => fetched,
        Some(_) => return None,
    };
    Some(later(since, pass.planner.options.stall_after))
}

fn stall(pass: &Pass, state: &TokenState, verdicts: [&Verdict; 2]) -> Verdict {
    if pass.inputs.first_fetch().is_some() {
        let message = "the machine fetched its config, but no Node has joined. Look at its console for a failed Ignition \
                       stage, then at its network and clock, and at pending certificate signing requests";
        return Verdict::yes("NeverJoined", message);
    }
    let certificates = &pass.planner.certificates;
    let failing = verdicts
        .into_iter()
        .chain(&certificates.health)
        .find(|verdict| !verdict.holds);
    let cause = if let Some(verdict) = failing {
        format!("{}: {}", verdict.reason, verdict.message)
    } else if let Some(refusal) = standing_refusal(pass, state) {
        format!("{}: {}", refusal.reason, refusal.message)
    } else if state.ended.is_some() {
        format!(
            "its token expired first; run `kindling rearm {}`",
            pass.inputs.config.meta.key
        )
    } else if pass.subject.launched == Some(false) {
        "the provider has not launched it; see the Machine's status and Events".into()
    } else if !certificates.accepts(&state.mint.ca) {
        "StaleCA: it was issued a CA that no longer verifies the server; launch it again".into()
    } else {
        let url = &pass.planner.options.url;
        format!(
            "it is off, cannot reach {url}, or has a wrong clock; the server logs failed TLS handshakes"
        )
    };
    Verdict::yes(
        "NeverFetched",
        format!("the machine has not fetched its config. Likely cause: {cause}"),
    )
}
