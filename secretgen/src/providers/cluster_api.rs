//! Cluster API: BootConfig as a bootstrap provider's config.
//!
//! Cluster API makes and owns the BootConfig, so this provider generates nothing.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{
    BootConfig, BootConfigStatus, CapiCluster, CapiMachine, Kind, Object, Secret, is_given_a_host,
};
use kindling_schemas::lifetime::later;
use kindling_schemas::{ConditionType, ObjectRef, Reason, World, Write, names};
use serde_json::{Map, json};

use super::provider::{Gate, Provider, ProviderKind, ProviderMachine, StatusExtras, Worker};
use crate::condition::ConditionState;
use crate::finding::Finding;
use crate::metadata::annotating;
use crate::plan::Task;
use crate::user_data::adoption;
use crate::user_data::layout::{SecretFormat, secret_key};

const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
const PAUSED: &str = "cluster.x-k8s.io/paused";
const CLONED_FROM: &str = "cluster.x-k8s.io/cloned-from-name";
const AWS_SETUP: &str = "On AWS, set ignition.storageType: UnencryptedUserData in the AWSMachineTemplate, \
    and turn on CAPA's feature gate BootstrapFormatIgnition";
/// An owner normally comes within moments, and until then there is nothing to report.
const OWNER_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);

pub(super) struct ClusterApi;

impl Provider for ClusterApi {
    fn name(&self) -> &'static str {
        "Cluster API"
    }

    fn kinds(&self) -> &'static [ProviderKind] {
        &[
            ProviderKind {
                kind: Kind::CapiMachine,
                required: false,
                is_machine: true,
            },
            ProviderKind {
                kind: Kind::CapiCluster,
                required: false,
                is_machine: false,
            },
        ]
    }

    fn tasks_for(&self, world: &World, changed: &ObjectRef) -> Vec<Task> {
        let ObjectRef { kind, key } = changed;
        let machines = match kind {
            Kind::CapiMachine => Vec::from_iter(world.get::<CapiMachine>(key)),
            Kind::CapiCluster => world.capi_machines_naming(changed),
            _ => Vec::new(),
        };
        machines
            .iter()
            .filter_map(|machine| machine.body.boot_config.as_ref())
            .map(|name| Task::BootConfig(key.sibling(name)))
            .collect()
    }

    fn machine_of(&self, config: &Object<BootConfig>) -> Option<ObjectRef> {
        let owner = config
            .meta
            .owners
            .iter()
            .find(|owner| Kind::CapiMachine.is(owner) && names::is_object_name(&owner.name))?;
        Some(ObjectRef::new(
            Kind::CapiMachine,
            config.meta.key.sibling(&owner.name),
        ))
    }

    fn observe(
        &self,
        world: &World,
        ObjectRef { kind, key }: &ObjectRef,
    ) -> Option<ProviderMachine> {
        let machine = world
            .get::<CapiMachine>(key)
            .filter(|_| *kind == Kind::CapiMachine)?;
        let body = &machine.body;
        let other_provider = || {
            let hint = "name a BootConfig in spec.bootstrap.configRef, or inspect the Machine's Secret by its name";
            Finding::new(
                Reason::OtherProvider,
                "its bootstrap provider is not Kindling",
                hint,
            )
            .blocking_if(false)
        };
        let is_on_aws = matches!(&body.infrastructure, Some((kind, _)) if kind == "AWSMachine");
        Some(ProviderMachine {
            platform_setup: is_on_aws.then_some(AWS_SETUP),
            launched: body.launched,
            node: body.node.clone(),
            boot_config: body.boot_config.as_ref().map(|name| key.sibling(name)),
            problem: body.boot_config.is_none().then(other_provider),
            ..ProviderMachine::default()
        })
    }

    fn claims(&self, world: &World, config: &Object<BootConfig>) -> bool {
        let meta = &config.meta;
        // A folder has no Cluster API to wait for, and the Machine API's BootConfigs copy any label of their Machine.
        if world.pool_access().everywhere || meta.has_annotation(names::MACHINE_ID) {
            return false;
        }
        let is_marked = meta
            .label(CLUSTER_NAME)
            .or(meta.annotation(CLONED_FROM))
            .is_some();
        is_marked && !config.body.is_shared()
            || has_owner(config, "Machine")
            || has_owner(config, "MachinePool")
            || !world.capi_machines_naming(&config.object_ref()).is_empty()
    }

    fn gate(&self, world: &World, config: &Object<BootConfig>, now: Timestamp) -> Gate {
        let meta = &config.meta;
        let machine = owner(world, config);
        let cluster = machine
            .as_ref()
            .map(|machine| &*machine.body.cluster)
            .or(meta.label(CLUSTER_NAME));
        let cluster = cluster.and_then(|name| world.get::<CapiCluster>(&meta.key.sibling(name)));
        let paused = |why: String| {
            Gate::Blocked(
                ConditionType::Paused,
                ConditionState::ok(Reason::Paused, why),
            )
        };
        let refused = |reason: Reason, why: &str| {
            Gate::Blocked(ConditionType::Ready, ConditionState::failed(reason, why))
        };
        // A move brings no status, and what it restores must stay as it is until the Cluster is unpaused.
        let is_untouched = config.body.status.conditions.is_empty();
        let is_being_moved = is_untouched && config.body.token.is_some();
        match &cluster {
            Some(cluster) if cluster.body.paused && is_untouched => return Gate::Skip(None),
            Some(cluster) if cluster.body.paused => {
                return paused(format!("{cluster} has spec.paused"));
            }
            None if is_being_moved => return Gate::Skip(None),
            _ if meta.has_annotation(PAUSED) => {
                return paused(format!("it has the annotation {PAUSED}"));
            }
            _ => {}
        }
        if has_owner(config, "MachinePool") {
            let why = "a MachinePool gives one Secret to many machines; use a MachineDeployment";
            return refused(Reason::MachinePoolUnsupported, why);
        }
        let Some(machine) = machine.filter(|_| cluster.is_some()) else {
            let due = meta
                .created
                .map(|created| later(created, OWNER_TIMEOUT))
                .filter(|due| now < *due);
            if due.is_some() || is_being_moved {
                return Gate::Skip(due);
            }
            let why = "it waits for a Cluster API Machine to own it, and for that Machine's Cluster. If both exist, \
                       let Kindling list and watch machines and clusters of cluster.x-k8s.io";
            return refused(Reason::WaitingForOwner, why);
        };
        if config.body.is_shared() {
            let why = "a Machine needs a BootConfig of its own; make one without spec.shared";
            return refused(Reason::SharedBootConfig, why);
        }
        if world
            .get::<Secret>(&secret_key(&meta.key))
            .is_some_and(|secret| adoption::is_offered(&secret))
        {
            let why = format!(
                "an adopted Secret cannot serve Cluster API; remove its label {}",
                names::ADOPT
            );
            return refused(Reason::AdoptedSecret, &why);
        }
        Gate::Open {
            preparation: annotate(&machine, config),
            machine: Some(machine),
        }
    }

    /// The Cluster is the one in the Machine's spec. A label of the BootConfig could name another.
    fn worker(&self, world: &World, config: &Object<BootConfig>) -> Option<Worker> {
        let machine = owner(world, config)?;
        let cluster = world.get::<CapiCluster>(&config.meta.key.sibling(&machine.body.cluster))?;
        Some(Worker {
            cluster: machine.body.cluster.clone(),
            endpoint: cluster.body.endpoint.clone(),
            control_plane_initialized: cluster.body.control_plane_initialized,
            is_control_plane: machine.meta.label(CONTROL_PLANE).is_some(),
            version: machine.body.version.clone(),
            provider_id: machine.body.provider_id.clone(),
        })
    }

    fn secret_format(&self, world: &World, config: &Object<BootConfig>) -> SecretFormat {
        let cluster =
            owner(world, config).map(|machine| (CLUSTER_NAME, machine.body.cluster.clone()));
        SecretFormat {
            secret_type: "cluster.x-k8s.io/secret",
            pointer_key: "value",
            constants: &[("format", "ignition")],
            labels: Vec::from_iter(cluster),
        }
    }

    /// Cluster API launches on the two flags, so they come after the Secret and the token's hash, and then stay.
    fn status_extras(&self, stored: &BootConfigStatus, is_ready: bool) -> StatusExtras {
        let created = stored
            .initialization
            .as_ref()
            .and_then(|it| it.data_secret_created);
        let flags = [stored.ready, created].map(|flag| flag == Some(true));
        let mut changed_fields = Map::new();
        if (is_ready || flags.contains(&true)) && flags.contains(&false) {
            changed_fields.insert("ready".into(), true.into());
            changed_fields.insert("initialization".into(), json!({"dataSecretCreated": true}));
        }
        StatusExtras {
            conditions: vec![(
                ConditionType::Paused,
                ConditionState::failed(Reason::NotPaused, ""),
            )],
            changed_fields,
        }
    }
}

fn has_owner(config: &Object<BootConfig>, kind: &str) -> bool {
    config
        .meta
        .owners
        .iter()
        .any(|owner| owner.kind == kind && owner.api_version.starts_with("cluster.x-k8s.io/"))
}

/// Returns the Machine that both owns and names the BootConfig.
fn owner(world: &World, config: &Object<BootConfig>) -> Option<Arc<Object<CapiMachine>>> {
    config
        .meta
        .owners
        .iter()
        .filter(|owner| Kind::CapiMachine.is(owner))
        .find_map(|owner| {
            let machine = world.get::<CapiMachine>(&config.meta.key.sibling(&owner.name))?;
            let names_config = machine.body.boot_config.as_deref() == Some(&config.meta.key.name);
            (machine.meta.uid == owner.uid && names_config).then_some(machine)
        })
}

/// Tells the server what it must add for this Machine. It comes before the Secret, so no boot can miss it.
fn annotate(machine: &Object<CapiMachine>, config: &Object<BootConfig>) -> Option<Write> {
    let mut annotations = Map::new();
    if let Some((kind, name)) = &machine.body.infrastructure
        && is_given_a_host(kind)
    {
        annotations.insert(names::HOST_FOR.into(), format!("{kind}/{name}").into());
    }
    annotations.insert(names::MACHINE_ENV.into(), json!(machine.meta.key.name));
    annotations.retain(|name, value| config.meta.annotation(name) != value.as_str());
    (!annotations.is_empty()).then(|| Write::patch(config, annotating(annotations.into())))
}
