//! The summary of a fleet, from the status of its BootConfigs alone. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kindling_schemas::kinds::{BootConfig, Object, Phase};
use serde::Serialize;

use super::diagnose::{Finding, is_left_alone, troubles};
use crate::commands::ca::is_stranded;

#[derive(Serialize)]
pub(super) struct Fleet {
    /// What the server reports of itself.
    pub(super) findings: Vec<Finding>,
    pub(super) groups: Vec<Group>,
    /// By reason, the BootConfigs whose fetch or join is held up.
    pub(super) troubled: BTreeMap<String, Vec<String>>,
    /// Each stands for any number of machines, so they are in no group.
    pub(super) shared: Vec<String>,
    /// The start of the fingerprint of each CA that new pointers carry, as far as the user may read Secrets.
    pub(super) ca: BTreeSet<String>,
}

#[derive(Serialize)]
pub(super) struct Group {
    #[serde(flatten)]
    pub(super) traits: Traits,
    pub(super) machines: Vec<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Traits {
    pub(super) phase: Phase,
    /// The pool's config as it was fetched. The hash of the whole config differs for every machine.
    pub(super) config: Option<String>,
    pub(super) ignition: Option<String>,
    pub(super) ca: Option<String>,
}

pub(super) fn sum_up(
    configs: impl Iterator<Item = Arc<Object<BootConfig>>>,
    ca: BTreeSet<String>,
) -> Fleet {
    let (mut groups, mut troubled) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    let mut shared = Vec::new();
    for config in configs {
        let (name, status) = (config.meta.key.to_string(), &config.body.status);
        let (phase, fetch) = (
            status.phase.unwrap_or(Phase::Pending),
            status.last_fetch.as_ref(),
        );
        let booted = phase == Phase::Joined || fetch.is_some() && !config.body.is_shared();
        let trouble = troubles(status)
            .filter(|it| !is_left_alone(&config.body, it) && it.reason != "MachineDeleted")
            .find(|it| !booted || it.kind == "Refused" || it.kind == "Stalled");
        let expired = (phase == Phase::Expired && !booted).then_some("TokenEnded");
        let unseen = status.conditions.is_empty().then_some("NoController");
        if let Some(reason) = expired
            .or(unseen)
            .or(trouble.map(|condition| &*condition.reason))
            .or((is_stranded(&config) && !booted).then_some("StaleCA"))
        {
            troubled
                .entry(reason.into())
                .or_default()
                .push(name.clone());
        }
        if config.body.is_shared() {
            shared.push(name);
            continue;
        }
        let traits = Traits {
            phase,
            config: fetch
                .map(|fetch| fetch.pool_config.clone())
                .filter(|config| !config.is_empty()),
            ignition: fetch.map(|fetch| fetch.client.trim_start_matches("Ignition/").into()),
            ca: status.issued_under_ca.clone(),
        };
        groups.entry(traits).or_default().push(name);
    }
    let groups = groups
        .into_iter()
        .map(|(traits, machines)| Group { traits, machines })
        .collect();
    Fleet {
        findings: Vec::new(),
        groups,
        troubled,
        shared,
        ca,
    }
}
