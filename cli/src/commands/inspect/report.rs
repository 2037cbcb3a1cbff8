//! The report on one machine or pointer. These types are the output of `-o json`.

use jiff::Timestamp;
use kindling_render::mask;
use kindling_schemas::kinds::{BootConfig, Kind, MediumRequest, Object, Phase, Secret};
use kindling_schemas::pointer::Pointer;
use kindling_schemas::{ConditionType, Key, names};
use kindling_secretgen::diagnosis::{DeletedMachine, Finding, Trust, Verdict, diagnose};
use kindling_secretgen::{Certificate, is_adopted};
use kindling_store::cluster::MachineEvent;
use serde::Serialize;
use serde_json::Value;

use super::gather::Subject;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    pub(super) subject: String,
    pub(super) verdict: Verdict,
    pub(super) findings: Vec<Finding>,
    pub(super) machine: Option<MachineSummary>,
    pub(super) boot_config: Option<BootConfigSummary>,
    pub(super) secret: Option<SecretSummary>,
    /// The pointer, with its credentials masked.
    pub(super) pointer: Option<Value>,
    pub(super) authorities: Vec<CertSummary>,
    pub(super) server: Option<ServerSummary>,
    pub(super) layers: Vec<String>,
    #[serde(rename = "trail")]
    pub(super) history: Vec<HistoryEntry>,
    pub(super) notes: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct MachineSummary {
    pub(super) name: String,
    pub(super) launched: bool,
    pub(super) node: Option<String>,
}

#[derive(Serialize)]
pub(super) struct BootConfigSummary {
    #[serde(skip)]
    pub(super) key: Key,
    pub(super) name: String,
    pub(super) phase: Phase,
    pub(super) pool: Option<String>,
    pub(super) shared: bool,
}

#[derive(Serialize)]
pub(super) struct SecretSummary {
    pub(super) name: String,
    pub(super) writer: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CertSummary {
    pub(super) subject: String,
    pub(super) sha256: String,
    pub(super) not_after: Timestamp,
    pub(super) expired: bool,
    pub(super) names: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct ServerSummary {
    pub(super) url: String,
    /// This is `None` if the server was not asked.
    pub(super) answers: Option<bool>,
    pub(super) detail: String,
    pub(super) trust: Trust,
    pub(super) certificate: Option<CertSummary>,
}

#[derive(Serialize)]
pub(super) struct HistoryEntry {
    pub(super) time: Timestamp,
    pub(super) step: String,
    pub(super) detail: String,
}

impl Report {
    pub(super) fn build(subject: Subject, now: Timestamp) -> Self {
        let seen = &subject.seen;
        let (verdict, findings) = diagnose(seen, now);
        let summarize = |certificate: &Certificate| CertSummary {
            subject: certificate.subject.clone(),
            sha256: certificate.sha256.clone(),
            not_after: certificate.not_after,
            expired: certificate.not_after < now,
            names: certificate.names.iter().cloned().collect(),
        };
        let server = seen.server().map(|url| ServerSummary {
            url: mask::pointer_url(url.as_str()),
            answers: seen.probe.as_ref().map(Result::is_ok),
            detail: match &seen.probe {
                Some(Ok(answer)) => format!("{} gives {}", answer.path, answer.status),
                Some(Err(why)) => why.clone(),
                None => "not asked".into(),
            },
            trust: seen.trust(now),
            certificate: seen.answer().and_then(|it| it.chain.first()).map(summarize),
        });
        let machine = subject.machine.zip(seen.machine.clone());
        let config = seen.inputs.as_ref().map(|it| &*it.config);
        let secret = seen.secret.as_ref();
        Self {
            subject: subject.object.to_string(),
            verdict,
            findings,
            machine: machine.map(|(key, machine)| MachineSummary {
                name: key.to_string(),
                launched: machine.launched,
                node: machine.node,
            }),
            boot_config: config.map(|config| BootConfigSummary {
                key: config.meta.key.clone(),
                name: config.meta.key.to_string(),
                phase: config.body.status.phase(),
                pool: config.body.pool().map(String::from),
                shared: config.body.is_shared(),
            }),
            secret: secret.map(|secret| SecretSummary {
                name: secret.meta.key.to_string(),
                writer: writer(secret),
            }),
            pointer: secret.and_then(|it| mask::pointer(&Pointer::from_secret(&it.body.data)?)),
            authorities: seen
                .pointer
                .iter()
                .flat_map(|it| &it.authorities)
                .map(summarize)
                .collect(),
            server,
            layers: subject.layers,
            history: config.map(history).unwrap_or_default(),
            notes: Vec::from_iter(subject.gaps),
        }
    }

    pub(super) fn of_deleted(deleted: &DeletedMachine) -> Option<Self> {
        Some(Self {
            subject: format!("Machine {}", deleted.events.first()?.machine),
            verdict: Verdict::Deleted,
            findings: vec![deleted.finding()],
            history: deleted.events.iter().map(HistoryEntry::of).collect(),
            notes: vec![
                "this comes from Events, which a cluster keeps for an hour by default".into(),
            ],
            ..Self::default()
        })
    }

    /// Adds what became of the Machine to the report on a BootConfig that it has left behind.
    pub(super) fn add_deletion(&mut self, deleted: &DeletedMachine) {
        self.verdict = Verdict::Deleted;
        self.findings.insert(0, deleted.finding());
        let of_others = deleted.events.iter().filter(|event| !event.is_kindlings);
        self.history.extend(of_others.map(HistoryEntry::of));
        self.history.sort_by_key(|entry| entry.time);
    }
}

impl HistoryEntry {
    fn of(event: &MachineEvent) -> Self {
        Self {
            time: event.time,
            step: event.reason.clone(),
            detail: event.message.clone(),
        }
    }
}

fn writer(secret: &Object<Secret>) -> &'static str {
    let meta = &secret.meta;
    if is_adopted(secret) {
        "Kindling, which adopted it"
    } else if meta.has_annotation(names::BOOT_CONFIG) {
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

/// Lists what has happened, by time. Times are whole seconds, so entries of one second keep the order of a boot.
fn history(config: &Object<BootConfig>) -> Vec<HistoryEntry> {
    let status = &config.body.status;
    let entry = |time, step: &str, detail| HistoryEntry {
        time,
        step: step.into(),
        detail,
    };
    let reached = |kind: ConditionType| {
        let condition = status.condition(kind).filter(|it| it.is_true())?;
        let ca = status.issued_under_ca.as_deref().unwrap_or("unknown");
        let (step, detail) = match kind {
            ConditionType::Ready => ("Issued", format!("under CA {ca}")),
            ConditionType::Booted | ConditionType::Joined => {
                (kind.as_str(), condition.message.clone())
            }
            _ if condition.reason == kind => (kind.as_str(), String::new()),
            _ => (kind.as_str(), condition.reason.clone()),
        };
        Some(entry(condition.last_transition_time, step, detail))
    };
    let netboot = status.netboot.clone().unwrap_or_default();
    let took = |step, request: &Option<MediumRequest>| {
        request
            .as_ref()
            .map(|it| entry(it.time, step, format!("from {}", it.address)))
    };
    let entries = [
        config
            .meta
            .created
            .map(|time| entry(time, "Created", String::new())),
        reached(ConditionType::Ready),
        reached(ConditionType::Approved),
        took("TookScript", &netboot.script),
        took("TookArchive", &netboot.archive),
        took("TookISO", &netboot.iso),
        reached(ConditionType::Installed),
        status
            .last_fetch
            .as_ref()
            .map(|it| entry(it.time, "Fetched", it.describe())),
        reached(ConditionType::Booted),
        reached(ConditionType::Joined),
        reached(ConditionType::TokenEnded),
        reached(ConditionType::Stalled).filter(|_| {
            (status.condition(ConditionType::Stalled)).is_some_and(|it| it.is_overdue())
        }),
        reached(ConditionType::Overdue),
        status.last_refusal.as_ref().map(|it| {
            entry(
                it.time,
                "Refused",
                format!("{}, from {}", it.reason, it.address),
            )
        }),
    ];
    let mut entries = Vec::from_iter(entries.into_iter().flatten());
    entries.sort_by_key(|entry| entry.time);
    entries
}
