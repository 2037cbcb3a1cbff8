//! Why a machine is stuck, and what to do. No I/O.

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, BootConfigStatus, Condition};
use kindling_schemas::world::{Approval, MachineInputs};
use kindling_schemas::{Diagnostic, names};
use serde::Serialize;

use super::pointer::host;
use super::probe::Answer;
use super::story::{Facts, MachineFacts, Trust};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) enum Verdict {
    Healthy,
    /// Nothing is known to be wrong, and a step is still to come.
    Waiting,
    Stuck,
    /// Too little could be read or reached to tell.
    Unknown,
}

#[derive(Serialize)]
pub(super) struct Finding {
    pub(super) reason: String,
    /// Whether it stops the boot.
    pub(super) blocks: bool,
    pub(super) cause: String,
    pub(super) mend: String,
}

fn finding(reason: &str, cause: impl Into<String>, mend: impl Into<String>) -> Finding {
    Finding {
        reason: reason.into(),
        blocks: true,
        cause: cause.into(),
        mend: mend.into(),
    }
}

impl Finding {
    fn blocking_if(self, blocks: bool) -> Self {
        Self {
            blocks: self.blocks && blocks,
            ..self
        }
    }

    /// A condition's message ends with its mend, unless it lists several problems.
    fn of(condition: &Condition) -> Self {
        let message = &*condition.message;
        let (cause, mend) = message
            .split_once("; ")
            .filter(|_| !message.contains(" | "))
            .unwrap_or((message, ""));
        finding(&condition.reason, cause, mend)
    }
}

/// The conditions that say that something is wrong, causes before their effects.
pub(super) fn troubles(status: &BootConfigStatus) -> impl Iterator<Item = &Condition> {
    let needed = ["Ready", "ConfigValid", "CertificateValid", "Approved"].map(|kind| (kind, false));
    let feared = ["Paused", "Refused", "Stalled"].map(|kind| (kind, true));
    needed
        .into_iter()
        .chain(feared)
        .filter_map(|(kind, bad)| status.condition(kind).filter(|it| it.is_true() == bad))
}

pub(super) fn judge(facts: &Facts, trust: Trust, now: Timestamp) -> (Verdict, Vec<Finding>) {
    let inputs = facts.inputs.as_ref();
    let own = inputs.filter(|inputs| !inputs.config.body.is_shared());
    let joined = facts
        .machine
        .as_ref()
        .is_some_and(|machine| machine.node.is_some());
    let fetched = own.is_some_and(|inputs| inputs.first_fetch().is_some());

    let mut findings = objects(facts);
    findings.extend(facts.errors.iter().map(error));
    findings.extend(
        inputs
            .map(|inputs| boot_config(facts, inputs, trust))
            .unwrap_or_default(),
    );
    findings.extend(server(facts, trust));
    findings.extend(
        facts
            .answer()
            .into_iter()
            .flat_map(|answer| holds(answer, inputs)),
    );
    findings.extend(
        own.and_then(|inputs| frozen_ca(facts, inputs))
            .filter(|_| !fetched),
    );
    // These matter only for a fetch that is still to come.
    let to_fetch = !(joined || fetched) || own.is_some_and(|it| refusal(it).is_some());
    findings = findings
        .into_iter()
        .map(|finding| finding.blocking_if(to_fetch))
        .collect();
    findings.extend(own.and_then(|inputs| token(facts, inputs, joined, now)));
    if let Some(refused) = inputs
        .and_then(refusal)
        .filter(|it| findings.iter().all(|known| known.reason != it.reason))
    {
        findings.push(
            Finding::of(refused).blocking_if(!joined && own.is_some_and(|it| stands(it, refused))),
        );
    }
    let mut verdict = Verdict::Healthy;
    if !joined
        && !findings.iter().any(|finding| finding.blocks)
        && let Some(step) = next_step(facts, own, fetched)
    {
        verdict = Verdict::Waiting;
        findings.push(step.blocking_if(is_stalled(own)));
    }
    findings.sort_by_key(|finding| !finding.blocks);
    if findings.iter().any(|finding| finding.blocks) {
        verdict = Verdict::Stuck;
    } else if verdict == Verdict::Healthy && !(joined || fetched) {
        let doubt = doubt(facts, trust);
        if doubt.is_some() || facts.answer().is_none() {
            verdict = Verdict::Unknown;
        }
        findings.extend(doubt);
    }
    (verdict, findings)
}

/// Why a server's answer does not show that the pointer works.
fn doubt(facts: &Facts, trust: Trust) -> Option<Finding> {
    let (answer, url) = (facts.answer()?, facts.pointer.as_ref()?.server.as_ref()?);
    let (cause, mend) = if answer.status != 200 {
        (
            "the server does not answer as a config server does",
            "check the pointer's URL",
        )
    } else if url.path().starts_with("/boot/") && facts.inputs.is_none() {
        (
            "no BootConfig is known for this Secret, so its token may not work",
            "inspect the one in its URL",
        )
    } else if trust == Trust::NotChecked && !answer.chain.is_empty() {
        (
            "the pointer holds no CA that verifies the server",
            "check that the boot image trusts the issuer",
        )
    } else {
        return None;
    };
    Some(finding("NotChecked", cause, mend).blocking_if(false))
}

/// A pool's BootConfig leaves the installer's Secret alone, as on every OpenShift cluster until it is adopted.
pub(super) fn is_left_alone(config: &BootConfig, condition: &Condition) -> bool {
    config.is_shared() && condition.reason == "SecretConflict"
}

fn holding<'a>(inputs: &'a MachineInputs, kind: &str) -> Option<&'a Condition> {
    inputs
        .config
        .body
        .status
        .condition(kind)
        .filter(|condition| condition.is_true())
}

fn refusal(inputs: &MachineInputs) -> Option<&Condition> {
    holding(inputs, "Refused")
}

/// Whether a refusal whose cause shows nowhere else, such as a boot image that is too old, still holds.
fn stands(inputs: &MachineInputs, refused: &Condition) -> bool {
    let time = inputs
        .config
        .body
        .status
        .last_refusal
        .as_ref()
        .map(|refusal| refusal.time);
    match &*refused.reason {
        "NotApproved" => false,
        // Anyone can send one.
        "WrongToken" => inputs.first_fetch().is_none() && is_stalled(Some(inputs)),
        _ => holding(inputs, "ConfigValid")
            .is_none_or(|mended| Some(mended.last_transition_time) <= time),
    }
}

fn is_stalled(inputs: Option<&MachineInputs>) -> bool {
    inputs.is_some_and(|inputs| holding(inputs, "Stalled").is_some())
}

fn error(problem: &Diagnostic) -> Finding {
    finding(
        problem.reason,
        Diagnostic {
            mend: String::new(),
            ..problem.clone()
        }
        .to_string(),
        &problem.mend,
    )
}

/// What is missing between the Machine and its pointer.
fn objects(facts: &Facts) -> Vec<Finding> {
    let mut findings = Vec::from_iter(facts.machine.as_ref().and_then(reference));
    if let Some(key) = facts
        .missing_config
        .as_ref()
        .filter(|_| findings.is_empty())
    {
        let mend = "check that the controller runs and has this namespace among its flags, and read the Machine's \
                    Events. If the BootConfig was deleted, restore it";
        findings.push(finding(
            "BootConfigMissing",
            format!("there is no BootConfig {key}"),
            mend,
        ));
    }
    // A BootConfig's Ready condition has more to say of its own Secret.
    if let Some(key) = facts
        .missing_secret
        .as_ref()
        .filter(|_| facts.inputs.is_none() && findings.is_empty())
    {
        let mend = format!(
            "create it, or name {} in the Machine",
            names::PLACEHOLDER_SECRET
        );
        findings.push(finding(
            "SecretMissing",
            format!("there is no Secret {key}"),
            mend,
        ));
    }
    match (&facts.secret, &facts.pointer) {
        (Some(secret), None) => findings.push(finding(
            "NotAPointer",
            format!("{secret} has no Ignition config under the key userData or value"),
            "check that this is the Secret that the machine should boot from",
        )),
        (_, Some(pointer)) if pointer.has_broken_ca => findings.push(finding(
            "CAInvalid",
            "a CA in the pointer is not a PEM certificate",
            "mend ignition.security.tls.certificateAuthorities in the Secret",
        )),
        _ => {}
    }
    findings
}

fn reference(facts: &MachineFacts) -> Option<Finding> {
    let Some(machine) = &facts.object else {
        let mend = "name a BootConfig in spec.bootstrap.configRef, or inspect the Machine's Secret by its name";
        let other = finding(
            "OtherProvider",
            "its bootstrap provider is not Kindling",
            mend,
        );
        return facts
            .boot_config
            .is_none()
            .then(|| other.blocking_if(false));
    };
    let body = &machine.body;
    let in_set = machine
        .meta
        .owners
        .iter()
        .any(|owner| owner.kind == "ControlPlaneMachineSet");
    if body.user_data_overridden {
        let cause = "the item user-data in its gcpMetadata takes the Secret's place";
        Some(
            finding("UserDataOverridden", cause, "remove the item")
                .blocking_if(facts.boot_config.is_some()),
        )
    } else if facts.secret.is_none() && facts.boot_config.is_none() {
        let mend = format!(
            "name one in spec.providerSpec.value.{}",
            body.reference_field()
        );
        let reason = if body.misplaced.is_some() {
            "WrongField"
        } else {
            "NoUserData"
        };
        Some(finding(
            reason,
            "the Machine names no Secret that its provider reads",
            mend,
        ))
    } else if in_set && facts.secret.is_none() {
        let cause = "a Machine of such a set cannot have a Secret of its own";
        Some(finding(
            "ControlPlaneMachineSet",
            cause,
            "name the pool's Secret in the set's template",
        ))
    } else {
        None
    }
}

fn boot_config(facts: &Facts, inputs: &MachineInputs, trust: Trust) -> Vec<Finding> {
    let (key, config) = (&inputs.config.meta.key, &inputs.config.body);
    let seen_here = |condition: &Condition| match &*condition.kind {
        "Ready" => facts
            .errors
            .iter()
            .any(|error| error.reason == condition.reason),
        "ConfigValid" => !facts.errors.is_empty(),
        "CertificateValid" => is_flawed(trust) && !condition.reason.starts_with("CA"),
        "Paused" => false,
        _ => true,
    };
    let others = troubles(&config.status).filter(|it| !seen_here(it));
    let mut findings =
        Vec::from_iter(others.map(|it| Finding::of(it).blocking_if(!is_left_alone(config, it))));
    let unapproved = config
        .status
        .condition("Approved")
        .is_some_and(|condition| !condition.is_true());
    if if facts.settings_known {
        inputs.approval() == Approval::Waiting
    } else {
        unapproved
    } {
        let cause = "a BootProfile requires approval, so the server answers 503";
        findings.push(finding(
            "NotApproved",
            cause,
            format!("run `kindling approve {key}`"),
        ));
    }
    if config.status.conditions.is_empty() {
        let mend = "check that the controller runs, and has this namespace among its flags";
        findings.push(finding(
            "NoController",
            "no controller has looked at the BootConfig",
            mend,
        ));
    }
    if facts
        .machine
        .as_ref()
        .is_some_and(|it| it.object.is_some() && it.secret.is_none())
        && config.is_shared()
    {
        let cause =
            "a pool or shared BootConfig has this Machine's name, so it cannot have its own Secret";
        findings.push(finding("NameConflict", cause, "rename the Machine"));
    }
    findings
}

fn is_flawed(trust: Trust) -> bool {
    !matches!(trust, Trust::Verified | Trust::NotChecked)
}

/// It is only a warning, since the machine's network is not the operator's.
pub(super) fn unreachable(why: &str) -> Finding {
    let mend = "check that the server runs. If only machines can reach it, try --connect with a port-forward";
    finding(
        "ServerUnreachable",
        format!("no answer from here: {why}"),
        mend,
    )
    .blocking_if(false)
}

/// One finding for each kind and namespace that the server holds. It blocks a machine that depends on it.
pub(super) fn holds(answer: &Answer, inputs: Option<&MachineInputs>) -> Vec<Finding> {
    let mend = "read the server's log for the API server's answer. If it is denied, let Kindling list and watch them";
    let held = answer.held.iter().map(|held| {
        let cause = format!("the server holds the machines that depend on {}", held.0);
        finding("NotReady", cause, mend).blocking_if(inputs.is_some_and(|it| held.concerns(it)))
    });
    held.collect()
}

fn server(facts: &Facts, trust: Trust) -> Option<Finding> {
    let name = host(facts.pointer.as_ref()?.server.as_ref()?);
    let answer = match facts.probe.as_ref()? {
        Ok(answer) => answer,
        Err(why) => return Some(unreachable(why)),
    };
    let ours = facts
        .secret
        .as_ref()
        .is_some_and(|secret| secret.meta.annotation(names::BOOT_CONFIG).is_some());
    let ended = facts
        .secret
        .as_ref()
        .is_some_and(|secret| secret.meta.annotation(names::TOKEN_ENDED).is_some());
    match trust {
        // Such a Secret is no longer kept up to date, and a rearm mends that.
        _ if ended => None,
        Trust::Untrusted => Some(finding(
            "StaleCA",
            "no CA in the pointer verifies the server's certificate",
            if ours {
                "check that the controller runs, and that the bundle of --ca-from has the certificate's issuer. \
                 Then launch the machine again"
            } else {
                "put the server's present CA into the Secret, or run `kindling adopt` on it. Then launch the machine again"
            },
        )),
        Trust::NameMissing => {
            let names = Vec::from_iter(answer.chain.first()?.names.iter().cloned()).join(", ");
            let cause = format!("the server's certificate does not name {name}, but only: {names}");
            Some(finding(
                "NameMissing",
                cause,
                format!("issue it with {name} too, or correct the pointer's URL"),
            ))
        }
        Trust::Expired => Some(finding(
            "CertificateExpired",
            "the server's certificate, or the pointer's CA, has expired",
            "renew it. After a new CA, launch the machine again",
        )),
        _ if answer.lacks_pools => Some(finding(
            "PoolNotServed",
            "the server answers the pointer's URL with 404, which ends a boot",
            "run `kindling adopt` on the Secret, or start the server with --anonymous-pools",
        )),
        _ if answer.status >= 500 => {
            let cause = format!("the server answers {} with {}", answer.path, answer.status);
            Some(finding(
                "ServerNotReady",
                cause,
                "read its log, which says what it lacks",
            ))
        }
        _ => None,
    }
}

/// The Secret follows a change of CA, but the user data of a launched machine does not.
fn frozen_ca(facts: &Facts, inputs: &MachineInputs) -> Option<Finding> {
    let first = &inputs
        .config
        .body
        .token
        .as_ref()
        .filter(|state| state.is_minted())?
        .mint
        .ca;
    let present = &facts.pointer.as_ref()?.authorities;
    // Kindling's own CA sends a link from each earlier one that a live token was issued under.
    let linked = present.first()?.is_kindlings()
        && facts.answer().is_none_or(|answer| answer.chain.len() > 1);
    let kept = first
        .split(',')
        .any(|old| present.iter().any(|ca| ca.sha256 == old));
    let launched = facts.machine.as_ref().map(|machine| machine.launched);
    (!linked && !kept && launched != Some(false)).then(|| {
        let cause =
            format!("its first pointer carried CA {first:.12}, which has since been replaced");
        finding(
            "StaleCA",
            cause,
            "launch the machine again with the Secret as it is now",
        )
        .blocking_if(launched == Some(true) || is_stalled(Some(inputs)))
    })
}

fn token(facts: &Facts, inputs: &MachineInputs, joined: bool, now: Timestamp) -> Option<Finding> {
    let (key, state) = (&inputs.config.meta.key, inputs.config.body.token.as_ref()?);
    // A server keeps to the deadline even while the controller is down.
    let deadline = inputs
        .token_deadline(inputs.first_fetch())
        .filter(|_| facts.settings_known);
    if state.ended.is_none() && deadline.is_none_or(|deadline| now < deadline) {
        return None;
    }
    let rearm = format!("run `kindling rearm {key}`");
    if refusal(inputs).is_some_and(|refused| refused.reason == "TokenEnded") {
        let mend = format!("if that was the machine, {rearm}. If not, the token has leaked");
        Some(finding(
            "TokenEnded",
            "its token has ended, and a request with it got 511",
            mend,
        ))
    } else if joined || state.joined {
        None
    } else if inputs.first_fetch().is_none() {
        Some(finding(
            "TokenEnded",
            "its token expired before the machine fetched its config",
            rearm,
        ))
    } else {
        let mend = format!("to boot from the same pointer again, {rearm}");
        Some(finding("TokenEnded", "its token expired after the fetch", mend).blocking_if(false))
    }
}

/// The step that a machine with nothing else wrong has yet to take.
fn next_step(facts: &Facts, own: Option<&MachineInputs>, fetched: bool) -> Option<Finding> {
    let launched = facts.machine.as_ref().map(|machine| machine.launched);
    if fetched || own.is_none() && launched == Some(true) {
        let mend = "look at its console for a failed Ignition stage, then at its network and clock, and at pending \
                    certificate signing requests";
        return launched.map(|_| finding("NeverJoined", "no Node has joined", mend));
    }
    if launched == Some(false) {
        let cause = "the provider has not launched the machine";
        return Some(finding(
            "NeverFetched",
            cause,
            "read the Machine's status and Events",
        ));
    }
    let replaced = own?
        .config
        .body
        .token
        .as_ref()
        .is_some_and(|state| state.mint.serial > 0);
    let mend = format!(
        "check that it is on, that it can reach the server, and its clock; the server logs failed TLS handshakes{}",
        if replaced {
            ". Its token has been replaced: if it was launched before that, launch it again"
        } else {
            ""
        }
    );
    Some(finding(
        "NeverFetched",
        "the machine has not fetched its config",
        mend,
    ))
}
