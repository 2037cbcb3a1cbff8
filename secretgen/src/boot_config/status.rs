//! The controller's part of a BootConfig's status. Events are the changes of its conditions.

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Condition, Object, Phase};
use kindling_schemas::token::Ending;
use kindling_schemas::{Write, names};
use serde_json::json;

use super::{Pass, trail};
use crate::plan::Verdict;

pub(super) fn update(pass: &Pass, ready: Verdict, valid: Verdict) -> Vec<Write> {
    let config = &pass.inputs.config;
    let old = &config.body.status;
    let condition = |(kind, verdict): (&str, Verdict)| dated(config, kind, verdict, pass.now);
    // Cluster API launches on these flags, so they come after the Secret and the token's hash, and then stay.
    let flags = [
        old.ready,
        old.initialization
            .as_ref()
            .and_then(|it| it.data_secret_created),
    ];
    let done = flags.contains(&Some(true)) || pass.subject.cluster.is_some() && ready.holds;
    let certificate = certificate(pass).map(|health| condition(("CertificateValid", health)));
    let steps = trail::conditions(pass, &ready, &valid);
    let ready = ready_once_joined(ready, pass.subject.node.is_some() || has_joined(config));
    let mut conditions = Vec::from([("Ready", ready), ("ConfigValid", valid)].map(condition));
    // While it is not known, it stays as it is.
    conditions.extend(certificate.or_else(|| old.condition("CertificateValid").cloned()));
    conditions.extend(steps.into_iter().map(condition));
    conditions.extend(
        pass.subject
            .cluster
            .as_ref()
            .map(|_| condition(("Paused", Verdict::no("NotPaused", "")))),
    );

    let token = config.body.token.as_ref().filter(|state| state.is_minted());
    let secret = (done || token.is_some()).then(|| names::secret_name(&config.meta.key.name));
    let ca = token.map(|state| short_fingerprints(&state.mint.ca));
    let phase = phase(pass);
    if old.phase == Some(phase)
        && old.data_secret_name == secret
        && old.issued_under_ca == ca
        && old.conditions == conditions
        && (!done || flags == [Some(true); 2])
    {
        return Vec::new();
    }
    let mut status = json!({"phase": phase, "dataSecretName": secret, "issuedUnderCA": ca, "conditions": conditions});
    if done {
        status["ready"] = true.into();
        status["initialization"] = json!({"dataSecretCreated": true});
    }
    let is_news = |new: &&Condition| {
        // Only a refusal's message tells one from the next.
        let same = |old: &Condition| {
            old.reason == new.reason && (new.kind != "Refused" || old.message == new.message)
        };
        !old.condition(&new.kind).is_some_and(same)
    };
    let events = conditions
        .iter()
        .filter(is_news)
        .filter_map(|condition| event(pass, condition));
    [Write::patch_status(config, status)]
        .into_iter()
        .chain(events)
        .collect()
}

/// Whether the token's state records that a Node has ever joined. A rearm does not change that.
fn has_joined(config: &Object<BootConfig>) -> bool {
    let state = config.body.token.as_ref();
    state.is_some_and(|state| state.node.is_some() || state.ended == Some(Ending::Joined))
}

/// Cluster API counts a Machine whose BootConfig is unready as unavailable, though it needs its Secret no more.
fn ready_once_joined(ready: Verdict, joined: bool) -> Verdict {
    if ready.holds || !joined {
        return ready;
    }
    let message = format!(
        "the machine has joined, so this matters only if it is installed again: {}: {}",
        ready.reason, ready.message
    );
    Verdict::yes("Joined", message)
}

/// The CertificateValid condition. Its status is about the Secret as it is, which new launches get.
fn certificate(pass: &Pass) -> Option<Verdict> {
    let (config, certificates) = (&pass.inputs.config, &pass.planner.certificates);
    let health = certificates.health.clone()?;
    let mut live = config
        .body
        .token
        .iter()
        .flat_map(|state| state.live_mints());
    if !health.holds || live.all(|token| certificates.accepts(&token.ca)) {
        return Some(health);
    }
    let message = format!(
        "the token was issued under a CA that no longer verifies the server, so a machine that holds an older \
         pointer cannot boot; launch it again, or run `kindling replace-token {}`",
        config.meta.key
    );
    Some(Verdict::yes("StaleCA", message))
}

fn short_fingerprints(fingerprints: &str) -> String {
    fingerprints
        .split(',')
        .map(|fingerprint| format!("{fingerprint:.12}"))
        .collect::<Vec<_>>()
        .join(",")
}

fn phase(pass: &Pass) -> Phase {
    match pass
        .inputs
        .config
        .body
        .token
        .as_ref()
        .filter(|state| state.is_minted())
    {
        None => Phase::Pending,
        Some(state) if state.joined || state.ended == Some(Ending::Joined) => Phase::Joined,
        Some(state) if state.ended.is_some() => Phase::Expired,
        Some(_) if pass.inputs.first_fetch().is_some() => Phase::Fetched,
        Some(_) => Phase::Issued,
    }
}

/// A bad pool or certificate concerns a whole fleet at once, and gets no Event for each machine.
fn event(pass: &Pass, condition: &Condition) -> Option<Write> {
    let issued;
    let (warning, reason, message) = match (&*condition.kind, condition.is_true()) {
        ("Ready", true) if condition.reason == "Issued" => {
            issued = format!(
                "the pointer is in Secret {}",
                names::secret_name(&pass.inputs.config.meta.key.name)
            );
            (false, "PointerIssued", &issued)
        }
        ("Ready", false) => (true, &*condition.reason, &condition.message),
        ("Refused", true) if condition.reason == "TokenEnded" => {
            (true, "EndedTokenUsed", &condition.message)
        }
        ("Refused" | "Stalled", true) => (true, &*condition.kind, &condition.message),
        ("Approved" | "Fetched" | "Joined" | "TokenEnded", true) => {
            (false, &*condition.kind, &condition.message)
        }
        _ => return None,
    };
    Some(Write::event(
        &*pass.subject.object,
        warning,
        reason,
        message,
    ))
}

fn dated(config: &Object<BootConfig>, kind: &str, verdict: Verdict, now: Timestamp) -> Condition {
    let unchanged = config
        .body
        .status
        .condition(kind)
        .filter(|before| before.is_true() == verdict.holds);
    Condition {
        kind: kind.into(),
        status: if verdict.holds { "True" } else { "False" }.into(),
        reason: verdict.reason.into_owned(),
        message: verdict.message,
        last_transition_time: unchanged.map_or(now, |before| before.last_transition_time),
        observed_generation: config.meta.generation,
    }
}

/// Says why nothing else is done, and leaves the rest of the status as it is.
pub(super) fn hold(
    config: &Object<BootConfig>,
    kind: &str,
    verdict: Verdict,
    has_node: bool,
    now: Timestamp,
) -> Option<Write> {
    let verdict = ready_once_joined(verdict, has_node || has_joined(config));
    let (old, new) = (
        &config.body.status.conditions,
        dated(config, kind, verdict, now),
    );
    let others = old
        .iter()
        .filter(|other| other.kind != kind && other.kind != "Paused");
    let conditions: Vec<_> = others.cloned().chain([new]).collect();
    (conditions != *old).then(|| Write::patch_status(config, json!({"conditions": conditions})))
}
