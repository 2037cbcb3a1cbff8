//! What was gathered, and the story that is told of it. No I/O.

use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::kinds::{Kind, Machine, Object, Phase, Secret};
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Key, names};
use kindling_secretgen::{Bundle, Certificate, Flaw, is_adopted, verify};
use serde::Serialize;
use serde_json::Value;

use super::diagnose::{self, Finding, Verdict};
use super::mask;
use super::pointer::{Pointer, host};
use super::probe::Answer;

#[derive(Default)]
pub(super) struct Facts {
    pub(super) subject: String,
    pub(super) machine: Option<MachineFacts>,
    pub(super) inputs: Option<MachineInputs>,
    /// Whether `inputs` has every profile, and so the token's lifetime and the need for approval.
    pub(super) settings_known: bool,
    pub(super) layers: Vec<String>,
    pub(super) errors: Vec<Diagnostic>,
    pub(super) secret: Option<Arc<Object<Secret>>>,
    pub(super) pointer: Option<Pointer>,
    /// Named, and known not to exist.
    pub(super) missing_config: Option<Key>,
    pub(super) missing_secret: Option<Key>,
    pub(super) probe: Option<Result<Answer, String>>,
    pub(super) notes: Vec<String>,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct MachineFacts {
    pub(super) name: String,
    pub(super) launched: bool,
    pub(super) node: Option<String>,
    #[serde(skip)]
    pub(super) boot_config: Option<Key>,
    #[serde(skip)]
    pub(super) secret: Option<Key>,
    /// `None` for Cluster API's.
    #[serde(skip)]
    pub(super) object: Option<Arc<Object<Machine>>>,
}

/// The output of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Story {
    pub(super) subject: String,
    pub(super) verdict: Verdict,
    pub(super) findings: Vec<Finding>,
    pub(super) machine: Option<MachineFacts>,
    pub(super) boot_config: Option<Config>,
    pub(super) secret: Option<Holder>,
    pub(super) pointer: Option<Value>,
    pub(super) authorities: Vec<Shown>,
    pub(super) server: Option<Server>,
    pub(super) layers: Vec<String>,
    pub(super) trail: Vec<Step>,
    pub(super) notes: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Config {
    pub(super) name: String,
    pub(super) phase: Phase,
    pub(super) pool: Option<String>,
    pub(super) shared: bool,
}

#[derive(Serialize)]
pub(super) struct Holder {
    pub(super) name: String,
    pub(super) writer: &'static str,
}

/// A certificate.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Shown {
    pub(super) subject: String,
    pub(super) sha256: String,
    pub(super) not_after: Timestamp,
    pub(super) expired: bool,
    pub(super) names: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Server {
    pub(super) url: String,
    /// `None` if it was not asked.
    pub(super) answers: Option<bool>,
    pub(super) detail: String,
    pub(super) trust: Trust,
    pub(super) certificate: Option<Shown>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub(super) enum Trust {
    Verified,
    Untrusted,
    Expired,
    NameMissing,
    NotChecked,
}

#[derive(Serialize)]
pub(super) struct Step {
    pub(super) time: Timestamp,
    pub(super) step: &'static str,
    pub(super) detail: String,
}

impl Facts {
    pub(super) fn answer(&self) -> Option<&Answer> {
        self.probe.as_ref()?.as_ref().ok()
    }

    /// Whether a machine with the Secret's pointer would accept the server that answered.
    fn trust(&self, now: Timestamp) -> Option<Trust> {
        let (pointer, chain) = (self.pointer.as_ref()?, &self.answer()?.chain);
        // With no CA of its own, a pointer relies on the roots of the boot image.
        chain.first().and(pointer.authorities.first())?;
        let [chain, roots] = [chain, &pointer.authorities].map(|list| Bundle {
            certificates: list.clone(),
        });
        match verify(&chain, &roots, host(pointer.server.as_ref()?), now) {
            Ok(()) => Some(Trust::Verified),
            Err(Flaw::Untrusted) => (!pointer.has_remote_ca).then_some(Trust::Untrusted),
            Err(Flaw::Expired) => Some(Trust::Expired),
            Err(Flaw::NameMissing) => Some(Trust::NameMissing),
        }
    }
}

pub(super) fn tell(facts: &Facts, now: Timestamp) -> Story {
    let show = |certificate: &Certificate| Shown {
        subject: certificate.subject.clone(),
        sha256: certificate.sha256.clone(),
        not_after: certificate.not_after,
        expired: certificate.not_after < now,
        names: certificate.names.iter().cloned().collect(),
    };
    let trust = facts.trust(now).unwrap_or(Trust::NotChecked);
    let (verdict, findings) = diagnose::judge(facts, trust, now);
    let server = facts
        .pointer
        .as_ref()
        .and_then(|pointer| pointer.server.as_ref())
        .map(|url| Server {
            url: mask::url(url.as_str()),
            answers: facts.probe.as_ref().map(Result::is_ok),
            detail: match &facts.probe {
                Some(Ok(answer)) => format!("{} gives {}", answer.path, answer.status),
                Some(Err(why)) => why.clone(),
                None => "not asked".into(),
            },
            trust,
            certificate: facts
                .answer()
                .and_then(|answer| answer.chain.first())
                .map(show),
        });
    Story {
        subject: facts.subject.clone(),
        verdict,
        findings,
        machine: facts.machine.clone(),
        boot_config: facts
            .inputs
            .as_ref()
            .map(|MachineInputs { config, .. }| Config {
                name: config.meta.key.to_string(),
                phase: config.body.status.phase.unwrap_or(Phase::Pending),
                pool: config.body.pool().map(String::from),
                shared: config.body.is_shared(),
            }),
        secret: facts.secret.as_ref().map(|it| Holder {
            name: it.meta.key.to_string(),
            writer: writer(it),
        }),
        pointer: facts.pointer.as_ref().map(|pointer| pointer.masked.clone()),
        authorities: facts
            .pointer
            .iter()
            .flat_map(|pointer| &pointer.authorities)
            .map(show)
            .collect(),
        server,
        layers: facts.layers.clone(),
        trail: facts.inputs.as_ref().map(trail).unwrap_or_default(),
        notes: facts.notes.clone(),
    }
}

fn writer(secret: &Object<Secret>) -> &'static str {
    let meta = &secret.meta;
    if is_adopted(secret) {
        "Kindling, which adopted it"
    } else if meta.annotation(names::BOOT_CONFIG).is_some() {
        "Kindling"
    } else if meta.owners.iter().any(|owner| Kind::Pool.is(owner))
        || meta.key.name.ends_with("-user-data-managed")
    {
        "the Machine Config Operator"
    } else if matches!(&*meta.key.name, "master-user-data" | "worker-user-data") {
        "the installer"
    } else {
        "someone other than Kindling"
    }
}

fn trail(inputs: &MachineInputs) -> Vec<Step> {
    let (meta, status) = (&inputs.config.meta, &inputs.config.body.status);
    let mut steps = Vec::from_iter(meta.created.map(|time| Step {
        time,
        step: "Created",
        detail: String::new(),
    }));
    let passed = |kind, step| {
        let condition = status
            .condition(kind)
            .filter(|condition| condition.is_true())?;
        let detail = match step {
            "Issued" => format!(
                "under CA {}",
                status.issued_under_ca.as_deref().unwrap_or("unknown")
            ),
            "Joined" => condition.message.clone(),
            _ if condition.reason == kind => String::new(),
            _ => condition.reason.clone(),
        };
        Some(Step {
            time: condition.last_transition_time,
            step,
            detail,
        })
    };
    steps.extend(
        [passed("Ready", "Issued"), passed("Approved", "Approved")]
            .into_iter()
            .flatten(),
    );
    steps.extend(status.last_fetch.as_ref().map(|fetch| Step {
        time: fetch.time,
        step: "Fetched",
        detail: format!(
            "from {} by {}: spec {}, config {}",
            fetch.address, fetch.client, fetch.ignition_version, fetch.config_hash
        ),
    }));
    steps.extend(
        ["Joined", "TokenEnded", "Stalled"]
            .into_iter()
            .filter_map(|kind| passed(kind, kind)),
    );
    steps.extend(status.last_refusal.as_ref().map(|refusal| Step {
        time: refusal.time,
        step: "Refused",
        detail: format!("{}, from {}", refusal.reason, refusal.address),
    }));
    steps.sort_by_key(|step| step.time);
    steps
}
