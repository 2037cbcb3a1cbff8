//! The rules of the diagnosis, in the order in which a machine meets their faults.

use jiff::Timestamp;
use kindling_render::Change;
use kindling_schemas::kinds::Condition;
use kindling_schemas::token::Ending;
use kindling_schemas::world::{Approval, MachineInputs};
use kindling_schemas::{ConditionType, Reason, names};

use super::conditions::{faults, has_stale_ca, is_at_rest};
use super::observations::{Observations, Trust};
use super::refusal::has_lost_its_cause;
use super::server;
use crate::finding::{Finding, Verdict};

/// Where to look when a machine has its config, and has not reported its boot.
pub(super) const NO_BOOT_CHECKLIST: &str = "its console for a failed Ignition stage, then at whether the network \
                                            of its real root reaches the server";

/// Returns where to look when a machine has its config, but no Node has joined.
pub(super) fn no_node_checklist(seen: &Observations) -> String {
    let list = if true_condition(seen, ConditionType::Booted).is_some() {
        "the journals of its kubelet and of the unit that joins, since it has reported its boot, and at pending \
         certificate signing requests"
    } else {
        "its console for a failed Ignition stage, then at its network and clock, and at pending certificate signing \
         requests"
    };
    match seen.machine.as_ref().and_then(|it| it.approval_limit()) {
        Some(limit) => format!("{list}. {limit}"),
        None => list.into(),
    }
}

/// Adds what the machine's platform needs, to a text about a machine that has not fetched its config.
pub(super) fn with_platform_setup(seen: &Observations, text: &str) -> String {
    match seen.machine.as_ref().and_then(|it| it.platform_setup) {
        Some(setup) => format!("{text}. {setup}"),
        None => text.into(),
    }
}

/// Returns how the boot is going, and the findings. Those that stop the boot come first.
pub fn diagnose(seen: &Observations, now: Timestamp) -> (Verdict, Vec<Finding>) {
    let own = seen.own_inputs();
    let trust = seen.trust(now);
    let joined = seen.machine.as_ref().is_some_and(|it| it.node.is_some());
    let booted = joined || seen.has_fetched();
    let refused = present_refusal(seen);

    let mut findings = fetch_faults(seen, trust);
    // A refusal shows that a machine is fetching again.
    let will_fetch = !booted || own.is_some() && refused.is_some();
    for finding in &mut findings {
        finding.blocks &= will_fetch;
    }
    findings.extend(own.and_then(|inputs| ended_token(seen, inputs, joined, now)));
    if let Some(refused) = refused
        && findings.iter().all(|known| known.reason != refused.reason)
    {
        let applies = !joined && own.is_some_and(|inputs| still_applies(seen, inputs, refused));
        findings.push(Finding::of_condition(refused).blocking_if(applies));
    }

    findings.extend(failed_units(seen));
    findings.extend(changed_config(seen));

    let verdict = if findings.iter().any(|finding| finding.blocks) {
        Verdict::Stuck
    } else if !joined && let Some(step) = next_step(seen) {
        findings.push(step.blocking_if(is_stalled(seen)));
        if is_stalled(seen) {
            Verdict::Stuck
        } else {
            Verdict::Waiting
        }
    } else if booted {
        Verdict::Healthy
    } else if let Some(doubt) = server::doubt(seen, trust) {
        findings.push(doubt);
        Verdict::Unknown
    } else if seen.answer().is_some() {
        Verdict::Healthy
    } else {
        Verdict::Unknown
    };
    findings.sort_by_key(|finding| !finding.blocks);
    (verdict, findings)
}

fn true_condition(seen: &Observations, kind: ConditionType) -> Option<&Condition> {
    seen.conditions
        .iter()
        .find(|condition| condition.kind == kind && condition.is_true())
}

/// Returns the condition `Refused`, unless its cause is gone.
fn present_refusal(seen: &Observations) -> Option<&Condition> {
    let refused = true_condition(seen, ConditionType::Refused)?;
    let is_gone = refused.reason == Reason::NotExpressible && seen.suits_every_spec
        || seen
            .inputs
            .as_ref()
            .is_some_and(|it| has_lost_its_cause(&it.config.body, &seen.conditions, seen.answer()));
    (!is_gone).then_some(refused)
}

/// Ignition runs once, so a machine that has booted does not get a later edit.
fn changed_config(seen: &Observations) -> Option<Finding> {
    let status = &seen.own_inputs()?.config.body.status;
    let fetch = status.last_fetch.as_ref().filter(|_| seen.has_fetched())?;
    let what = match seen.change.as_ref()? {
        Change::Pool(Some(now)) if fetch.pool_config.is_empty() => {
            format!("it had no pool, and now has {now}")
        }
        Change::Pool(Some(now)) => format!(
            "its pool's config was {}, and is now {now}",
            fetch.pool_config
        ),
        Change::Pool(None) => "it has no pool any more".into(),
        Change::Settings => "its layers now give another".into(),
    };
    let cause = format!(
        "the config has changed since the machine fetched it at {:.0}: {what}",
        fetch.time
    );
    let hint = "Kindling configures only a first boot, so replace or reinstall the machine if it needs the change";
    Some(Finding::new(Reason::ConfigChanged, cause, hint).blocking_if(false))
}

/// A unit may fail with no harm to the machine, so this is only a warning.
fn failed_units(seen: &Observations) -> Option<Finding> {
    let booted = true_condition(seen, ConditionType::Booted)?;
    let hint = "run `systemctl status` for each of them on the machine";
    let finding = Finding::new(Reason::UnitsFailed, &booted.message, hint);
    (booted.reason == Reason::UnitsFailed).then(|| finding.blocking_if(false))
}

fn is_stalled(seen: &Observations) -> bool {
    seen.own_inputs().is_some() && seen.conditions.iter().any(Condition::is_overdue)
}

/// Returns what would stop a fetch.
fn fetch_faults(seen: &Observations, trust: Trust) -> Vec<Finding> {
    let mut findings = Vec::from_iter(missing_object(seen));
    findings.extend(unusable_pointer(seen));
    findings.extend(seen.errors.iter().map(Finding::of_error));
    if let Some(inputs) = &seen.inputs {
        findings.extend(boot_config_faults(seen, inputs, trust));
    }
    findings.extend(server::fault(seen, trust));
    if let Some(probe) = &seen.probe {
        findings.extend(server::probe_findings(probe, seen.inputs.as_ref()));
    }
    findings.extend(stale_ca(seen));
    findings
}

/// Returns the first gap on the way from the Machine to its Secret.
fn missing_object(seen: &Observations) -> Option<Finding> {
    if let Some(problem) = seen.machine.as_ref().and_then(|it| it.problem.clone()) {
        return Some(problem);
    }
    if let Some(key) = &seen.missing_config {
        let hint = "check that the controller runs and has this namespace among its flags, and read the Machine's \
                    Events. If the BootConfig was deleted, restore it";
        let cause = format!("there is no BootConfig {key}");
        return Some(Finding::new(Reason::BootConfigMissing, cause, hint));
    }
    // If there is a BootConfig, its Ready condition says more about its Secret.
    let key = seen
        .missing_secret
        .as_ref()
        .filter(|_| seen.inputs.is_none())?;
    Some(Finding::new(
        Reason::SecretMissing,
        format!("there is no Secret {key}"),
        format!(
            "create it, or name {} in the Machine",
            names::PLACEHOLDER_SECRET
        ),
    ))
}

fn unusable_pointer(seen: &Observations) -> Option<Finding> {
    let secret = seen.secret.as_ref()?;
    match &seen.pointer {
        None => Some(Finding::new(
            Reason::NotAPointer,
            format!("{secret} has no Ignition config under the key userData or value"),
            "check that this is the Secret that the machine should boot from",
        )),
        Some(pointer) if pointer.has_broken_ca => Some(Finding::new(
            Reason::CAInvalid,
            "a CA in the pointer is not a PEM certificate",
            "correct ignition.security.tls.certificateAuthorities in the Secret",
        )),
        Some(_) => None,
    }
}

fn boot_config_faults(seen: &Observations, inputs: &MachineInputs, trust: Trust) -> Vec<Finding> {
    let key = &inputs.config.meta.key;
    let config = &inputs.config.body;
    let mut findings = Vec::new();
    for (kind, condition) in faults(&seen.conditions) {
        if !has_own_finding(seen, trust, kind, condition) {
            let finding = Finding::of_condition(condition);
            findings.push(finding.blocking_if(!is_at_rest(config, condition)));
        }
    }
    let is_unapproved = if seen.profiles_unknown {
        faults(&seen.conditions).any(|(kind, _)| kind == ConditionType::Approved)
    } else {
        inputs.approval() == Approval::Waiting
    };
    if is_unapproved {
        findings.push(Finding::new(
            Reason::NotApproved,
            "a BootProfile requires approval, so the server answers 503",
            format!("run `kindling approve {key}`"),
        ));
    }
    if seen.conditions.is_empty() {
        findings.push(Finding::new(
            Reason::NoController,
            "no controller has looked at the BootConfig",
            "check that the controller runs, and has this namespace among its flags",
        ));
    }
    if config.is_shared() && seen.machine.as_ref().is_some_and(|it| it.awaits_secret) {
        findings.push(Finding::new(
            Reason::NameConflict,
            "a pool or shared BootConfig has this Machine's name, so it cannot have its own Secret",
            "rename the Machine",
        ));
    }
    findings
}

/// Returns whether another rule reports this condition's fault, from what was observed first hand.
fn has_own_finding(
    seen: &Observations,
    trust: Trust,
    kind: ConditionType,
    condition: &Condition,
) -> bool {
    match kind {
        ConditionType::Ready => seen.errors.iter().any(|it| it.reason == condition.reason),
        ConditionType::ConfigValid => !seen.errors.is_empty(),
        ConditionType::CertificateValid => {
            let is_about_the_ca = matches!(
                Reason::parse(&condition.reason),
                Some(Reason::CAInvalid | Reason::CAMissing | Reason::CANotFound)
            );
            !is_about_the_ca && !matches!(trust, Trust::Verified | Trust::NotChecked)
        }
        ConditionType::Paused => false,
        _ => true,
    }
}

/// The Secret follows a change of CA, but the user data of a launched machine does not.
fn stale_ca(seen: &Observations) -> Option<Finding> {
    let first_cas = &seen.own_inputs()?.config.body.minted_token()?.mint.ca;
    let is_stale = match &seen.pointer {
        None => has_stale_ca(&seen.conditions),
        Some(pointer) => {
            // Kindling's own CA is cross-signed by each earlier one that a live token was issued under.
            let is_cross_signed = pointer.authorities.first()?.is_kindlings()
                && seen.answer().is_none_or(|answer| answer.chain.len() > 1);
            let is_present = |old: &str| pointer.authorities.iter().any(|ca| ca.sha256 == old);
            !is_cross_signed && !first_cas.split(',').any(is_present)
        }
    };
    if !is_stale || seen.has_fetched() || seen.launched() == Some(false) {
        return None;
    }
    let finding = Finding::new(
        Reason::StaleCA,
        format!("its first pointer carried CA {first_cas:.12}, which has since been replaced"),
        "launch the machine again with the Secret as it is now",
    );
    Some(finding.blocking_if(seen.launched() == Some(true) || is_stalled(seen)))
}

fn ended_token(
    seen: &Observations,
    inputs: &MachineInputs,
    joined: bool,
    now: Timestamp,
) -> Option<Finding> {
    let key = &inputs.config.meta.key;
    let state = inputs.config.token_state()?;
    // A server keeps to the deadline even while the controller is down.
    let deadline = inputs.token_deadline(inputs.first_fetch());
    let is_past_deadline = !seen.profiles_unknown && deadline.is_some_and(|end| end <= now);
    if state.ended.is_none() && !is_past_deadline {
        return None;
    }
    let ended = |cause, hint| Some(Finding::new(Reason::TokenEnded, cause, hint));
    let rearm = format!("run `kindling rearm {key}`");
    let refused = true_condition(seen, ConditionType::Refused);
    if refused.is_some_and(|refused| refused.reason == Reason::TokenEnded) {
        let hint = format!("if that was the machine, {rearm}. If not, the token has leaked");
        ended("its token has ended, and a request with it got 511", hint)
    } else if joined || state.joined || state.ended == Some(Ending::Booted) {
        None
    } else if inputs.first_fetch().is_none() {
        ended(
            "its token expired before the machine fetched its config",
            rearm,
        )
    } else {
        let hint = format!("to boot from the same pointer again, {rearm}");
        Some(ended("its token expired after the fetch", hint)?.blocking_if(false))
    }
}

/// Returns whether a refusal whose cause shows nowhere else, such as a boot image that is too old, would be repeated.
fn still_applies(seen: &Observations, inputs: &MachineInputs, refused: &Condition) -> bool {
    match Reason::parse(&refused.reason) {
        Some(Reason::NotApproved) => false,
        // Anyone can send a wrong token, so it counts only if the machine is overdue.
        Some(Reason::WrongToken) => !seen.has_fetched() && is_stalled(seen),
        _ => {
            let refused_at = inputs
                .config
                .body
                .status
                .last_refusal
                .as_ref()
                .map(|it| it.time);
            true_condition(seen, ConditionType::ConfigValid)
                .is_none_or(|valid| Some(valid.last_transition_time) <= refused_at)
        }
    }
}

/// Returns the step that a machine with nothing else wrong has yet to take.
fn next_step(seen: &Observations) -> Option<Finding> {
    let is_on_shared_pointer = seen.own_inputs().is_none();
    match seen.launched() {
        _ if seen.owes_boot_report() => Some(Finding::new(
            Reason::NeverBooted,
            "the machine has fetched its config, but has not reported its boot",
            format!("look at {NO_BOOT_CHECKLIST}"),
        )),
        // Only a machine that a provider looks after is expected to become a Node.
        None if seen.has_fetched() => None,
        // The fetch of a shared pointer cannot be tied to one machine.
        Some(launched) if seen.has_fetched() || launched && is_on_shared_pointer => {
            let hint = format!("look at {}", no_node_checklist(seen));
            Some(Finding::new(
                Reason::NeverJoined,
                "no Node has joined",
                hint,
            ))
        }
        Some(false) => Some(Finding::new(
            Reason::NeverFetched,
            "the provider has not launched the machine",
            with_platform_setup(seen, "read the Machine's status and Events"),
        )),
        _ => {
            let mut hint = String::from(
                "check that it is on, that it can reach the server, and its clock; the server logs failed TLS handshakes",
            );
            let token = seen.own_inputs()?.config.token_state();
            if token.is_some_and(|state| state.mint.serial > 0) {
                hint += ". Its token has been replaced: if it was launched before that, launch it again";
            }
            let cause = "the machine has not fetched its config";
            let hint = with_platform_setup(seen, &hint);
            Some(Finding::new(Reason::NeverFetched, cause, hint))
        }
    }
}
