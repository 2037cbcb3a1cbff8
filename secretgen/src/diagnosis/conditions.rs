//! What a BootConfig's conditions say is wrong.

use kindling_schemas::kinds::{BootConfig, Condition, Phase};
use kindling_schemas::{ConditionType, Reason};

use super::observations::Answer;
use super::refusal::has_lost_its_cause;
use crate::condition::is_issued;

/// Each condition with the status that means a fault. Causes come before their effects.
const FAULTS: [(ConditionType, bool); 8] = [
    (ConditionType::Ready, false),
    (ConditionType::ConfigValid, false),
    (ConditionType::CertificateValid, false),
    (ConditionType::Approved, false),
    (ConditionType::Paused, true),
    (ConditionType::Refused, true),
    (ConditionType::Stalled, true),
    (ConditionType::Overdue, true),
];

/// Returns the conditions that mean a fault, in the order of [`FAULTS`].
pub(super) fn faults(
    conditions: &[Condition],
) -> impl Iterator<Item = (ConditionType, &Condition)> {
    FAULTS.into_iter().filter_map(|(kind, status)| {
        let is_fault = |it: &&Condition| it.kind == kind && it.is_true() == status;
        let fault = conditions.iter().find(is_fault)?;
        // With any other reason, `Stalled` only repeats an earlier condition.
        (kind != ConditionType::Stalled || fault.is_overdue()).then_some((kind, fault))
    })
}

/// Returns the reason of the first of these conditions that shows something wrong.
pub(crate) fn first_fault<'a>(config: &BootConfig, conditions: &'a [Condition]) -> Option<&'a str> {
    let (_, fault) = faults(conditions).find(|(_, condition)| !is_harmless(config, condition))?;
    Some(&fault.reason)
}

/// Anyone can send a wrong token, and no later fetch clears that refusal once the machine has its config.
fn is_harmless(config: &BootConfig, condition: &Condition) -> bool {
    let is_strangers = condition.reason == Reason::WrongToken
        && !config.is_shared()
        && config.first_fetch().is_some();
    is_strangers || is_at_rest(config, condition)
}

/// Returns whether a false condition can last for ever with nothing wrong.
///
/// A BootConfig may outlive its Machine. A pool's BootConfig leaves the installer's Secret alone until it is adopted.
/// A machine whose token has ended gets no claim for a pool that a layer has added since.
pub(crate) fn is_at_rest(config: &BootConfig, condition: &Condition) -> bool {
    condition.reason == Reason::MachineDeleted
        || condition.reason == Reason::AddressPending && config.token_ending().is_some()
        || condition.reason == Reason::SecretConflict && config.is_shared()
}

/// Returns whether the controller keeps this BootConfig's pointer up to date with the server's URL and CA.
pub fn has_current_pointer(config: &BootConfig) -> bool {
    let ready = config.status.condition(ConditionType::Ready);
    let paused = config.status.condition(ConditionType::Paused);
    config.live_token().is_some()
        && ready.is_none_or(is_issued)
        && !paused.is_some_and(Condition::is_true)
}

/// Returns whether the controller has found that a live token's CA no longer verifies the server.
pub(super) fn has_stale_ca(conditions: &[Condition]) -> bool {
    conditions
        .iter()
        .any(|it| it.kind == ConditionType::CertificateValid && it.reason == Reason::StaleCA)
}

/// Returns whether a machine that holds the first pointer of this BootConfig's live token cannot verify the server.
pub fn is_stranded(config: &BootConfig) -> bool {
    has_stale_ca(&config.status.conditions)
}

/// Returns the reason why a BootConfig's fetch or join is held up, given what its server answers now.
pub fn problem_reason<'a>(config: &'a BootConfig, answer: Option<&Answer>) -> Option<&'a str> {
    let status = &config.status;
    let booted = matches!(status.phase, Some(Phase::Booted | Phase::Joined))
        || status.last_fetch.is_some() && !config.is_shared();
    if status.phase == Some(Phase::Expired) && !booted {
        return Some(Reason::TokenEnded.as_str());
    }
    if status.conditions.is_empty() {
        return Some(Reason::NoController.as_str());
    }
    let is_refusal_over = has_lost_its_cause(config, &status.conditions, answer);
    let mut present = faults(&status.conditions)
        .filter(|(kind, _)| *kind != ConditionType::Refused || !is_refusal_over);
    let fault = present.find(|(kind, condition)| {
        let outlasts_fetch = *kind == ConditionType::Refused || condition.is_overdue();
        !is_harmless(config, condition) && (!booted || outlasts_fetch)
    });
    match fault {
        Some((_, condition)) => Some(&condition.reason),
        None => (!booted && has_stale_ca(&status.conditions)).then_some(Reason::StaleCA.as_str()),
    }
}
