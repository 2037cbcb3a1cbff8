//! Cluster API: BootConfig as a bootstrap provider's config. Cluster API makes and owns the BootConfig, so
//! this only says when it may be worked on, and for which Machine.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{BootConfig, CapiCluster, CapiMachine, Kind, Object, Secret};
use kindling_schemas::lifetime::later;
use kindling_schemas::{Key, World, Write, names};
use serde_json::{Map, json};

use super::Subject;
use crate::boot_config::{adoption, secret_key};
use crate::plan::Verdict;

pub(crate) const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
pub(crate) const SECRET_TYPE: &str = "cluster.x-k8s.io/secret";
const PAUSED: &str = "cluster.x-k8s.io/paused";
const CLONED_FROM: &str = "cluster.x-k8s.io/cloned-from-name";
/// Infrastructure that is given a host only after the Secret exists.
const ON_HOSTS: [&str; 2] = ["Metal3Machine", "TinkerbellMachine"];
/// An owner normally comes within moments, and until then there is nothing to report.
const PATIENCE: SignedDuration = SignedDuration::from_mins(1);

pub(crate) enum Standing {
    /// Not Cluster API's.
    Unrelated,
    Bound(Arc<Object<CapiMachine>>),
    /// Nothing may be written. Look again at this time, if any.
    Silent(Option<Timestamp>),
    /// Nothing may be written but this condition.
    Held(&'static str, Verdict),
}

pub(crate) fn standing(world: &World, config: &Object<BootConfig>, now: Timestamp) -> Standing {
    if !is_claimed(world, config) {
        return Standing::Unrelated;
    }
    let (meta, machine) = (&config.meta, owner(world, config));
    let cluster = machine
        .as_ref()
        .map(|machine| &*machine.body.cluster)
        .or(meta.label(CLUSTER_NAME));
    let cluster = cluster.and_then(|name| world.get::<CapiCluster>(&meta.key.sibling(name)));
    let paused = |why: String| Standing::Held("Paused", Verdict::yes("Paused", why));
    let refused = |reason, why: &str| Standing::Held("Ready", Verdict::no(reason, why));
    // A move brings no status, and what it restores must stay as it is until the Cluster is unpaused.
    let untouched = config.body.status.conditions.is_empty();
    match &cluster {
        Some(cluster) if cluster.body.paused && untouched => return Standing::Silent(None),
        Some(cluster) if cluster.body.paused => {
            return paused(format!("{cluster} has spec.paused"));
        }
        None if untouched && config.body.token.is_some() => return Standing::Silent(None),
        _ if meta.annotation(PAUSED).is_some() => {
            return paused(format!("it has the annotation {PAUSED}"));
        }
        _ => {}
    }
    if has_owner(config, "MachinePool") {
        let why = "a MachinePool gives one Secret to many machines; use a MachineDeployment";
        return refused("MachinePoolUnsupported", why);
    }
    let Some(machine) = machine.filter(|_| cluster.is_some()) else {
        let due = meta
            .created
            .map(|created| later(created, PATIENCE))
            .filter(|due| now < *due);
        if due.is_some() || (untouched && config.body.token.is_some()) {
            return Standing::Silent(due);
        }
        let why = "it waits for a Cluster API Machine to own it, and for that Machine's Cluster. If both exist, \
                   let Kindling list and watch machines and clusters of cluster.x-k8s.io";
        return refused("WaitingForOwner", why);
    };
    if config.body.is_shared() {
        return refused(
            "SharedBootConfig",
            "a Machine needs a BootConfig of its own; make one without spec.shared",
        );
    }
    if world
        .get::<Secret>(&secret_key(&meta.key))
        .is_some_and(|secret| adoption::is_offered(&secret))
    {
        let why = format!(
            "an adopted Secret cannot serve Cluster API; remove its label {}",
            names::ADOPT
        );
        return refused("AdoptedSecret", &why);
    }
    Standing::Bound(machine)
}

fn has_owner(config: &Object<BootConfig>, kind: &str) -> bool {
    (config.meta.owners.iter())
        .any(|owner| owner.kind == kind && owner.api_version.starts_with("cluster.x-k8s.io/"))
}

pub(crate) fn is_claimed(world: &World, config: &Object<BootConfig>) -> bool {
    let meta = &config.meta;
    // A folder has no Cluster API to wait for, and the Machine API's BootConfigs copy any label of their Machine.
    if world.pool_access().everywhere || meta.annotation(names::MACHINE_ID).is_some() {
        return false;
    }
    let marked = meta
        .label(CLUSTER_NAME)
        .or(meta.annotation(CLONED_FROM))
        .is_some();
    marked && !config.body.is_shared()
        || has_owner(config, "Machine")
        || has_owner(config, "MachinePool")
        || world
            .in_namespace::<CapiMachine>(&meta.key.namespace)
            .any(|machine| names_it(&machine, config))
}

fn names_it(machine: &Object<CapiMachine>, config: &Object<BootConfig>) -> bool {
    machine.body.boot_config.as_deref() == Some(&config.meta.key.name)
}

pub(crate) fn owner(
    world: &World,
    config: &Object<BootConfig>,
) -> Option<Arc<Object<CapiMachine>>> {
    config
        .meta
        .owners
        .iter()
        .filter(|owner| Kind::CapiMachine.is(owner))
        .find_map(|owner| {
            let machine = world.get::<CapiMachine>(&config.meta.key.sibling(&owner.name))?;
            (machine.meta.uid == owner.uid && names_it(&machine, config)).then_some(machine)
        })
}

pub(crate) fn subject(machine: &Arc<Object<CapiMachine>>) -> Subject {
    Subject {
        object: machine.clone(),
        launched: Some(machine.body.launched),
        node: machine.body.node.clone(),
        cluster: Some(machine.body.cluster.clone()),
    }
}

/// Tells the server what it must add for this Machine. It comes before the Secret, so no boot can miss it.
pub(crate) fn annotate(
    machine: &Object<CapiMachine>,
    config: &Object<BootConfig>,
) -> Option<Write> {
    let host_for = (machine.body.infrastructure.as_ref())
        .filter(|(kind, _)| ON_HOSTS.contains(&kind.as_str()))
        .map(|(kind, name)| (names::HOST_FOR, format!("{kind}/{name}")));
    let due: Map<_, _> = (host_for
        .into_iter()
        .chain([(names::MACHINE_ENV, machine.meta.key.name.to_string())]))
    .filter(|(name, value)| config.meta.annotation(name) != Some(value))
    .map(|(name, value)| (name.into(), value.into()))
    .collect();
    (!due.is_empty()).then(|| Write::patch(config, json!({"metadata": {"annotations": due}})))
}

/// The BootConfigs that a change to this Machine or Cluster concerns.
pub(crate) fn concerned(world: &World, kind: Kind, key: &Key) -> Vec<Key> {
    let named =
        |machine: Arc<Object<CapiMachine>>| Some(key.sibling(machine.body.boot_config.as_ref()?));
    if kind == Kind::CapiMachine {
        return Vec::from_iter(world.get(key).and_then(named));
    }
    let machines = world.in_namespace::<CapiMachine>(&key.namespace);
    machines
        .filter(|machine| *machine.body.cluster == *key.name)
        .filter_map(named)
        .collect()
}
