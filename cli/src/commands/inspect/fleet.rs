//! The summary of a fleet, from the status of its BootConfigs and a few of their Secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kindling_schemas::kinds::{BootConfig, Object, Phase, Secret};
use kindling_schemas::pointer::Pointer;
use kindling_schemas::unknown_hosts::UnknownHost;
use kindling_schemas::{World, names};
use kindling_secretgen::diagnosis::{Finding, has_current_pointer, problem_reason};
use serde::Serialize;
use url::Url;

/// The output of `-o json`.
#[derive(Default, Serialize)]
pub(super) struct Fleet {
    /// What the server reports of itself.
    pub(super) findings: Vec<Finding>,
    pub(super) groups: Vec<Group>,
    /// The BootConfigs whose fetch or join is held up, by reason.
    pub(super) troubled: BTreeMap<String, Vec<String>>,
    /// The shared BootConfigs. Each stands for any number of machines, so they are in no group.
    pub(super) shared: Vec<String>,
    /// The start of the fingerprint of each CA that new pointers carry, as far as the user may read Secrets.
    pub(super) ca: BTreeSet<String>,
    /// The hosts that lately asked for a network boot, and that no BootConfig describes.
    #[serde(rename = "unknownHosts")]
    pub(super) unknown_hosts: Vec<UnknownHost>,
    /// The server that those pointers name.
    #[serde(skip)]
    pub(super) server: Option<Url>,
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
    pub(super) fn build(configs: &[Arc<Object<BootConfig>>], world: &World) -> Self {
        let (mut fleet, mut groups) = (Self::default(), BTreeMap::<_, Vec<_>>::new());
        for config in configs {
            let (name, status) = (config.meta.key.to_string(), &config.body.status);
            if let Some(reason) = problem_reason(&config.body) {
                fleet
                    .troubled
                    .entry(reason.into())
                    .or_default()
                    .push(name.clone());
            }
            if config.body.token.is_some()
                && let Some(secret) = world.get(&kindling_secretgen::secret_key(&config.meta.key))
            {
                fleet.note_secret(&secret, has_current_pointer(&config.body));
            }
            if config.body.is_shared() {
                fleet.shared.push(name);
                continue;
            }
            let fetch = status.last_fetch.as_ref();
            let key = GroupKey {
                phase: status.phase.unwrap_or(Phase::Pending),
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
        fleet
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
