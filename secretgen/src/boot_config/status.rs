//! The controller's part of a BootConfig's status. Events are the changes of its conditions.

use kindling_schemas::kinds::{Condition, Phase};
use kindling_schemas::token::Ending;
use kindling_schemas::{Write, names};
use serde_json::json;

use super::{Pass, trail};
use crate::plan::Verdict;

pub(super) fn update(pass: &Pass, ready: Verdict, valid: Verdict) -> Vec<Write> {
    let config = &pass.inputs.config;
    let old = &config.body.status;
    let condition = |(kind, verdict): (&str, Verdict)| {
        let unchanged = old.condition(kind).filter(|before| before.is_true() == verdict.holds);
        Condition {
            kind: kind.into(),
            status: if verdict.holds { "True" } else { "False" }.into(),
            reason: verdict.reason.into_owned(),
            message: verdict.message,
            last_transition_time: unchanged.map_or(pass.now, |before| before.last_transition_time),
            observed_generation: config.meta.generation,
        }
    };
    let certificate =
        pass.planner.certificates.health.clone().map(|health| condition(("CertificateValid", health)));
    let steps = trail::conditions(pass, &ready, &valid);
    let mut conditions = Vec::from([("Ready", ready), ("ConfigValid", valid)].map(condition));
    // While it is not known, it stays as it is.
    conditions.extend(certificate.or_else(|| old.condition("CertificateValid").cloned()));
    conditions.extend(steps.into_iter().map(condition));

    let token = config.body.token.as_ref().filter(|state| state.is_minted());
    let secret = token.map(|_| names::secret_name(&config.meta.key.name));
    let ca = token.map(|state| short_fingerprints(&state.mint.ca));
    let phase = phase(pass);
    if old.phase == Some(phase)
        && old.data_secret_name == secret
        && old.issued_under_ca == ca
        && old.conditions == conditions
    {
        return Vec::new();
    }
    let status =
        json!({"phase": phase, "dataSecretName": secret, "issuedUnderCA": ca, "conditions": conditions});
    let is_news = |new: &&Condition| {
        // Only a refusal's message tells one from the next.
        let same = |old: &Condition| {
            old.reason == new.reason && (new.kind != "Refused" || old.message == new.message)
        };
        !old.condition(&new.kind).is_some_and(same)
    };
    let events = conditions.iter().filter(is_news).filter_map(|condition| event(pass, condition));
    [Write::patch_status(config, status)].into_iter().chain(events).collect()
}

fn short_fingerprints(fingerprints: &str) -> String {
    fingerprints.split(',').map(|fingerprint| format!("{fingerprint:.12}")).collect::<Vec<_>>().join(",")
}

fn phase(pass: &Pass) -> Phase {
    match pass.inputs.config.body.token.as_ref().filter(|state| state.is_minted()) {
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
        ("Ready", true) => {
            issued =
                format!("the pointer is in Secret {}", names::secret_name(&pass.inputs.config.meta.key.name));
            (false, "PointerIssued", &issued)
        }
        ("Ready", false) => (true, &*condition.reason, &condition.message),
        ("Refused", true) if condition.reason == "TokenEnded" => (true, "EndedTokenUsed", &condition.message),
        ("Refused" | "Stalled", true) => (true, &*condition.kind, &condition.message),
        ("Approved" | "Fetched" | "Joined" | "TokenEnded", true) => {
            (false, &*condition.kind, &condition.message)
        }
        _ => return None,
    };
    Some(Write::event(&*pass.subject.object, warning, reason, message))
}
