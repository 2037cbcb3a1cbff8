//! The summary of a fleet, from the status of its BootConfigs and a few of their Secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Object, Phase, Secret};
use kindling_schemas::pointer::Pointer;
use kindling_schemas::unknown_hosts::UnknownHost;
use kindling_schemas::{World, names};
use kindling_secretgen::diagnosis::{
    DeletedMachine, Finding, Probe, has_current_pointer, is_stranded, probe_findings,
    problem_reason,
};
use serde::Serialize;
use url::Url;

/// The output of `-o json`.
#[derive(Default, Serialize)]
pub(super) struct Fleet {
    /// What is wrong with a folder's files, and what the server reports of itself.
    pub(super) findings: Vec<Finding>,
    pub(super) groups: Vec<Group>,
    /// The BootConfigs whose fetch or join is held up, by reason.
    pub(super) troubled: BTreeMap<String, Vec<String>>,
    /// The BootConfigs whose live token was issued under a CA that no longer verifies the server.
    pub(super) stranded: Vec<String>,
    /// The Machines that were lately deleted before a Node joined.
    pub(super) deleted: Vec<Deleted>,
    /// The shared BootConfigs. Each stands for any number of machines, so they are in no group.
    pub(super) shared: Vec<String>,
    /// The start of the fingerprint of each CA that new pointers carry, as far as the user may read Secrets.
    pub(super) ca: BTreeSet<String>,
    /// The hosts that lately asked for a network boot, and that no BootConfig describes.
    #[serde(rename = "unknownHosts")]
    pub(super) unknown_hosts: Vec<UnknownHost>,
    /// The server that those pointers name.
    #[serde(skip)]
    server: Option<Url>,
    /// Each machine, for `-o wide`.
    #[serde(skip)]
    pub(super) members: Vec<Member>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Deleted {
    pub(super) name: String,
    pub(super) last_step: &'static str,
    pub(super) last_event: Timestamp,
}

pub(super) struct Member {
    pub(super) config: Arc<Object<BootConfig>>,
    pub(super) problem: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Group {
    #[serde(flatten)]
    pub(super) key: GroupKey,
    pub(super) machines: Vec<String>,
}

/// What the machines of a group have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct GroupKey {
    pub(super) phase: Phase,
    /// The pool's config as it was fetched. The hash of the whole config would differ for every machine.
    pub(super) config: Option<String>,
    pub(super) ignition: Option<String>,
    pub(super) ca: Option<String>,
}

impl Fleet {
    /// `ask` contacts the server that the pointers name.
    pub(super) fn build(
        configs: &[Arc<Object<BootConfig>>],
        world: &World,
        ask: impl FnOnce(&Url) -> Option<Probe>,
    ) -> Self {
        let mut fleet = Self::default();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for config in configs.iter().filter(|it| it.body.token.is_some()) {
            if let Some(secret) = world.get(&kindling_secretgen::secret_key(&config.meta.key)) {
                fleet.note_secret(&secret, has_current_pointer(&config.body));
            }
        }
        let probe = fleet.server.as_ref().and_then(ask);
        let answer = probe.as_ref().and_then(|probe| probe.as_ref().ok());
        fleet
            .findings
            .extend(world.load_errors().iter().map(Finding::of_error));
        fleet
            .findings
            .extend(probe.iter().flat_map(|probe| probe_findings(probe, None)));

        for config in configs {
            let name = config.meta.key.to_string();
            let status = &config.body.status;
            // While a file cannot be read, no machine is served, and no status is written to say so.
            let held_by = world
                .load_errors()
                .first()
                .filter(|_| config.body.awaits_a_fetch());
            let problem =
                problem_reason(&config.body, answer).or(held_by.map(|error| error.reason));
            if let Some(reason) = problem {
                fleet
                    .troubled
                    .entry(reason.into())
                    .or_default()
                    .push(name.clone());
            }
            if is_stranded(&config.body) {
                fleet.stranded.push(name.clone());
            }
            fleet.members.push(Member {
                config: config.clone(),
                problem: problem.map(String::from),
            });
            if config.body.is_shared() {
                fleet.shared.push(name);
                continue;
            }
            let fetch = status.last_fetch.as_ref();
            let key = GroupKey {
                phase: status.phase(),
                config: fetch
                    .map(|it| it.pool_config.clone())
                    .filter(|it| !it.is_empty()),
                ignition: fetch.map(|it| it.client.trim_start_matches("Ignition/").into()),
                ca: status.issued_under_ca.clone(),
            };
            groups.entry(key).or_default().push(name);
        }
        fleet.groups.extend(
            groups
                .into_iter()
                .map(|(key, machines)| Group { key, machines }),
        );
        // `Booted` is the last phase by `Ord`, and operators expect it before the two that end a first boot.
        fleet
            .groups
            .sort_by_key(|group| matches!(group.key.phase, Phase::Joined | Phase::Expired));
        fleet
    }

    pub(super) fn note_deleted(&mut self, machines: &[DeletedMachine]) {
        self.deleted.extend(machines.iter().filter_map(|machine| {
            let last = machine.events.last()?;
            Some(Deleted {
                name: last.machine.to_string(),
                last_step: machine.last_step()?.as_str(),
                last_event: last.time,
            })
        }));
    }

    fn note_secret(&mut self, secret: &Object<Secret>, is_current: bool) {
        if is_current || self.server.is_none() {
            self.server = Pointer::from_secret(&secret.body.data).and_then(|it| it.server());
        }
        if is_current && let Some(fingerprints) = secret.meta.annotation(names::CA_SHA256) {
            self.ca.extend(
                fingerprints
                    .split(',')
                    .map(|sha256| format!("{sha256:.12}")),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn groups_are_in_the_order_of_a_first_boot() {
        let phases = [
            "Pending", "Issued", "Fetched", "Booted", "Joined", "Expired",
        ];
        let configs = phases.map(|phase| {
            let metadata = json!({"name": phase.to_lowercase(), "namespace": "default"});
            let object = json!({"metadata": metadata, "spec": {}, "status": {"phase": phase}});
            Arc::new(Object::decode(&object))
        });
        let fleet = Fleet::build(&configs, &World::default(), |_| None);
        let shown = fleet.groups.iter().map(|group| group.key.phase.to_string());
        assert_eq!(Vec::from_iter(shown), phases);
    }
}
