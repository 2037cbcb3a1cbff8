//! OpenShift's Machine API: a Machine that asks for its own Secret gets a BootConfig of its name.
//!
//! A Machine made again under an old name must not inherit the old token, while a Machine restored from a
//! backup must keep its own. Both have a new UID. So the first UID is copied into an annotation of the
//! Machine and of its BootConfig: a backup keeps it, and a new Machine lacks it.

pub(super) mod faults;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{BootConfig, Kind, Machine, Object, Secret};
use kindling_schemas::lifetime::later;
use kindling_schemas::{ConditionType, Key, ObjectRef, Reason, World, Write, names};
use serde_json::{Value, json};

use super::provider::{Gate, Provider, ProviderKind, ProviderMachine};
use crate::condition::is_issued;
use crate::metadata::{annotating, repair_owner};
use crate::plan::{Plan, Task};
use crate::user_data::adoption;
use crate::user_data::layout::{USER_DATA, belongs_to, secret_key};
use crate::user_data::size::SizeLimit;

const ROLE: &str = "machine.openshift.io/cluster-api-machine-role";
/// OpenShift approves a node's first certificate request only this long after its Machine was created.
const APPROVAL_WINDOW: SignedDuration = SignedDuration::from_hours(2);
/// A restored Machine that was never launched waits this long for the rest of the backup.
const RESTORE_TIMEOUT: SignedDuration = SignedDuration::from_mins(5);

pub(super) struct MachineApi;

impl Provider for MachineApi {
    fn name(&self) -> &'static str {
        "the Machine API"
    }

    fn kinds(&self) -> &'static [ProviderKind] {
        &[ProviderKind {
            kind: Kind::Machine,
            required: true,
            is_machine: true,
        }]
    }

    fn tasks_for(&self, _: &World, changed: &ObjectRef) -> Vec<Task> {
        let ObjectRef { kind, key } = changed;
        // A Machine and its BootConfig have one name, and each waits on the other.
        let machine = || Task::Provider(ObjectRef::new(Kind::Machine, key.clone()));
        match kind {
            Kind::Machine => vec![machine(), Task::BootConfig(key.clone())],
            Kind::BootConfig => vec![machine()],
            Kind::Secret if *key.name == *names::PLACEHOLDER_SECRET => {
                vec![Task::Provider(changed.clone())]
            }
            _ => Vec::new(),
        }
    }

    fn plan(
        &self,
        world: &World,
        ObjectRef { kind, key }: &ObjectRef,
        now: Timestamp,
    ) -> Option<Plan> {
        match kind {
            Kind::Machine => Some(plan_machine(world, key, now)),
            Kind::Secret if *key.name == *names::PLACEHOLDER_SECRET => {
                let message = "this name must never exist: Machines that wait for their own Secret would launch with this one; delete it";
                Some(Plan::warning(
                    &*world.get::<Secret>(key)?,
                    Reason::PlaceholderExists,
                    message,
                ))
            }
            _ => None,
        }
    }

    fn machine_of(&self, config: &Object<BootConfig>) -> Option<ObjectRef> {
        (!config.body.is_shared()).then(|| ObjectRef::new(Kind::Machine, config.meta.key.clone()))
    }

    fn observe(
        &self,
        world: &World,
        ObjectRef { kind, key }: &ObjectRef,
    ) -> Option<ProviderMachine> {
        let machine = world
            .get::<Machine>(key)
            .filter(|_| *kind == Kind::Machine)?;
        let secret = named_secret(&machine);
        let awaits_secret = names_placeholder(&machine);
        let has_boot_config = awaits_secret
            || secret
                .as_ref()
                .is_some_and(|it| *it.name == *names::secret_name(&key.name));
        let mut observed = ProviderMachine {
            launched: machine.body.launched,
            node: machine.body.node.clone(),
            boot_config: has_boot_config.then(|| key.clone()),
            // `inspect` puts the name into the path of a request.
            secret: secret.filter(|it| {
                !awaits_secret
                    && names::is_namespace(&it.namespace)
                    && names::is_object_name(&it.name)
            }),
            awaits_secret,
            approved_until: machine.meta.created.map(|at| later(at, APPROVAL_WINDOW)),
            ..ProviderMachine::default()
        };
        observed.problem = faults::problem(&machine, &observed);
        Some(observed)
    }

    /// The limit holds before the two are bound, since a Machine that names its own Secret launches once that exists.
    fn size_limit(&self, world: &World, config: &Object<BootConfig>) -> Option<SizeLimit> {
        let machine = world.get::<Machine>(&config.meta.key)?;
        if config.body.is_shared() || machine.body.launched || !wants_own_secret(&machine) {
            return None;
        }
        let platform = machine.body.provider?;
        Some(SizeLimit {
            platform: platform.name,
            bytes: platform.limit?,
        })
    }

    fn claims(&self, _: &World, config: &Object<BootConfig>) -> bool {
        config.meta.has_annotation(names::MACHINE_ID)
    }

    fn gate(&self, world: &World, config: &Object<BootConfig>, _: Timestamp) -> Gate {
        let machine = world.get::<Machine>(&config.meta.key);
        let machine = machine
            .filter(|machine| config.meta.annotation(names::MACHINE_ID) == Some(identity(machine)));
        Gate::Open {
            machine: machine.map(|machine| machine as _),
            preparation: None,
        }
    }
}

fn plan_machine(world: &World, key: &Key, now: Timestamp) -> Plan {
    let machine = world.get::<Machine>(key);
    let config = world.get::<BootConfig>(key);
    if let Some(config) = &config
        && let Some(bound_to) = config
            .meta
            .annotation(names::MACHINE_ID)
            .filter(|id| !id.is_empty())
    {
        // A restored BootConfig has another UID than it was bound with, and may be waiting for its Machine.
        let is_restored = config.meta.annotation(names::BOUND_AS) != Some(&config.meta.uid);
        match &machine {
            None if !is_restored => {
                return end_predecessor(world, config, Write::confirm_absent(Kind::Machine, key));
            }
            Some(machine) if bound_to != identity(machine) => {
                return end_predecessor(world, config, Write::confirm(machine));
            }
            _ => {}
        }
    }
    let Some(machine) = machine.filter(|machine| !machine.meta.deleting) else {
        return Plan::default();
    };
    let mut plan = if wants_own_secret(&machine) {
        plan_own_secret(world, &machine, config, now)
    } else {
        Plan::default()
    };
    plan.event = plan.event.or_else(|| faults::warning(&machine));
    plan
}

fn plan_own_secret(
    world: &World,
    machine: &Object<Machine>,
    config: Option<Arc<Object<BootConfig>>>,
    now: Timestamp,
) -> Plan {
    let key = &machine.meta.key;
    let is_name_shared = match &config {
        Some(config) => config.body.is_shared(),
        None => {
            world.pool_access().namespaces.contains(&*key.namespace)
                && world.pool(&key.name).is_ok()
        }
    };
    match config {
        _ if is_name_shared && names_placeholder(machine) => {
            let message = "a pool or shared BootConfig has this Machine's name, so it cannot have its own Secret; rename it";
            Plan::warning(machine, Reason::NameConflict, message)
        }
        _ if is_name_shared => Plan::default(),
        None => generate(world, machine, now),
        Some(config) if config.meta.deleting => Plan::default(),
        Some(config) => Plan::writing(next_write(world, machine, &config)),
    }
}

/// A ControlPlaneMachineSet replaces every Machine whose providerSpec differs from its template.
pub(super) fn in_control_plane_set(machine: &Object<Machine>) -> bool {
    machine
        .meta
        .owners
        .iter()
        .any(|owner| owner.kind == "ControlPlaneMachineSet")
}

fn names_placeholder(machine: &Object<Machine>) -> bool {
    machine
        .body
        .user_data
        .as_ref()
        .is_some_and(|it| it.name == names::PLACEHOLDER_SECRET)
}

/// Returns the Secret that the Machine's platform will read.
fn named_secret(machine: &Object<Machine>) -> Option<Key> {
    let reference = machine.body.user_data.as_ref()?;
    let follows_namespace = machine
        .body
        .provider
        .is_some_and(|platform| platform.follows_namespace);
    let namespace = reference.namespace.as_deref().filter(|_| follows_namespace);
    Some(Key::new(
        namespace.unwrap_or(&machine.meta.key.namespace),
        &reference.name,
    ))
}

/// Returns whether the Machine asks for a Secret of its own, or has one.
pub(super) fn wants_own_secret(machine: &Object<Machine>) -> bool {
    let asks = names_placeholder(machine) && !in_control_plane_set(machine);
    asks || named_secret(machine) == Some(secret_key(&machine.meta.key))
}

/// Returns a reference to a Secret beside the Machine.
///
/// It names the namespace only if the old one does, since some platforms have no such field.
pub(super) fn reference_to(machine: &Object<Machine>, secret: &str) -> Value {
    let mut reference = json!({"name": secret});
    if machine
        .body
        .user_data
        .as_ref()
        .is_some_and(|old| old.namespace.is_some())
    {
        reference["namespace"] = json!(machine.meta.key.namespace);
    }
    reference
}

/// Returns the value of [`names::HOST_FOR`].
fn host_for(key: &Key) -> String {
    format!("{}/{}", Kind::Machine, key.name)
}

/// Returns the Machine's first UID.
fn identity(machine: &Object<Machine>) -> &str {
    // The annotation is written together with the reference, so on a waiting Machine it was copied from another.
    let is_copy = !machine.body.launched && names_placeholder(machine);
    machine
        .meta
        .annotation(names::MACHINE_ID)
        .filter(|_| !is_copy)
        .unwrap_or(&machine.meta.uid)
}

fn secret_of(world: &World, config: &Object<BootConfig>) -> Option<Arc<Object<Secret>>> {
    world
        .get(&secret_key(&config.meta.key))
        .filter(|secret| belongs_to(secret, config))
}

/// Ends the token of an earlier Machine of this name. `guard` fails if the cache is wrong about the Machine.
fn end_predecessor(world: &World, config: &Object<BootConfig>, guard: Write) -> Plan {
    if !config.meta.is_managed() {
        return Plan::writing([guard, unbind(config)]);
    }
    let mut writes = vec![guard, Write::confirm(config)];
    writes.extend(secret_of(world, config).map(|secret| adoption::discard(&secret)));
    writes.push(Write::delete(config));
    Plan::writing(writes)
}

/// A user's own BootConfig outlives its Machine, but its token and its approval do not.
fn unbind(config: &Object<BootConfig>) -> Write {
    let mut patch = match config.body.spec.approved {
        Some(true) => crate::boot_config::take_back(config),
        _ => json!({}),
    };
    let annotations = &mut patch["metadata"]["annotations"];
    annotations[names::MACHINE_ID] = "".into();
    annotations[names::BOUND_AS] = Value::Null;
    annotations[names::TOKEN_STATE] = Value::Null;
    if config.meta.annotation(names::HOST_FOR) == Some(&host_for(&config.meta.key)) {
        annotations[names::HOST_FOR] = Value::Null;
    }
    annotations[names::PROVIDER_NETWORK] = Value::Null;
    Write::patch(config, patch)
}

/// Returns the annotations by which a BootConfig names its Machine.
fn binding(machine: &Object<Machine>) -> Value {
    let mut annotations = json!({names::MACHINE_ID: identity(machine)});
    if machine.body.gets_host() {
        annotations[names::HOST_FOR] = host_for(&machine.meta.key).into();
    }
    if let Some(network) = machine.body.provider_network() {
        annotations[names::PROVIDER_NETWORK] = network.into();
    }
    annotations
}

fn generate(world: &World, machine: &Object<Machine>, now: Timestamp) -> Plan {
    let key = &machine.meta.key;
    let has_foreign_secret = !names_placeholder(machine)
        && world.get::<Secret>(&secret_key(key)).is_some_and(|secret| {
            !secret.meta.has_annotation(names::BOOT_CONFIG) && !adoption::is_offered(&secret)
        });
    // The user data of a launched Machine is frozen, so a new token would only be one more that nobody holds.
    if machine.body.launched || in_control_plane_set(machine) || has_foreign_secret {
        return Plan::default();
    }
    let deadline = machine
        .meta
        .created
        .map(|created| later(created, RESTORE_TIMEOUT));
    if identity(machine) != machine.meta.uid && deadline.is_some_and(|deadline| now < deadline) {
        let message = "this Machine comes from a backup; waiting five minutes for its BootConfig before making a new one";
        return Plan {
            event: Some(Write::event(
                machine,
                false,
                Reason::AwaitingRestore.as_str(),
                message,
            )),
            requeue_at: deadline,
            ..Plan::default()
        };
    }
    let mut object = json!({
        "metadata": {"labels": machine.meta.labels, "annotations": binding(machine), "ownerReferences": [machine.as_owner()]},
        "spec": {},
    });
    object["metadata"]["labels"][names::MANAGED_BY] = names::KINDLING.into();
    if let Some(pool) = pool(world, machine) {
        object["spec"]["pool"] = pool.into();
    }
    Plan::writing([Write::create(Kind::BootConfig, key, object)])
}

fn pool<'a>(world: &World, machine: &'a Object<Machine>) -> Option<&'a str> {
    // A control-plane Machine should wait for its pool, and never come up as a worker.
    let role = machine
        .meta
        .label(ROLE)
        .filter(|role| *role == "master" || world.pool(role).is_ok());
    let may_use_pools = world.pool_access().allows(&machine.meta.key.namespace);
    machine
        .meta
        .label(names::POOL)
        .or(may_use_pools.then(|| role.unwrap_or("worker")))
}

/// Returns the write that ties the BootConfig to the Machine, or else the Machine to its Secret, if one is due.
fn next_write(
    world: &World,
    machine: &Object<Machine>,
    config: &Object<BootConfig>,
) -> Option<Write> {
    let bound_to = config.meta.annotation(names::MACHINE_ID);
    if config.meta.is_managed() && bound_to.is_some() {
        let repair = repair_owner(config, machine.as_owner());
        if repair.is_some() || config.body.token.is_none() {
            return repair;
        }
    }
    let mut annotations = binding(machine);
    annotations[names::BOUND_AS] = json!(config.meta.uid);
    annotations[names::PROVIDER_NETWORK] = json!(machine.body.provider_network());
    let mut desired = annotations.as_object()?.iter();
    if desired.all(|(name, value)| config.meta.annotation(name) == value.as_str()) {
        return hand_over(world, machine, config);
    }
    let has_predecessors_secret = bound_to == Some("") && secret_of(world, config).is_some();
    (!has_predecessors_secret).then(|| Write::patch(config, annotating(annotations)))
}

/// Points the Machine at its Secret, which also has its own controller look at it again.
///
/// It comes last: the Machine may be launched at once, and the servers must know the token by then.
fn hand_over(
    world: &World,
    machine: &Object<Machine>,
    config: &Object<BootConfig>,
) -> Option<Write> {
    let ready = config.body.status.condition(ConditionType::Ready);
    let has_pointer = config.body.minted_token().is_some() && ready.is_some_and(is_issued);
    let is_done = !names_placeholder(machine) && machine.meta.has_annotation(names::MACHINE_ID);
    if is_done || !has_pointer || in_control_plane_set(machine) {
        return None;
    }
    // The Secret may be older than the Machine, and so may not have been checked against its limit.
    let secret = secret_key(&config.meta.key);
    if let (Some(limit), Some(secret)) = (
        MachineApi.size_limit(world, config),
        world.get::<Secret>(&secret),
    ) {
        limit
            .check(secret.body.data.text(USER_DATA).unwrap_or_default())
            .ok()?;
    }
    let mut patch = annotating(json!({names::MACHINE_ID: identity(machine)}));
    if names_placeholder(machine) {
        patch["spec"] = json!({"providerSpec": {"value": {machine.body.reference_field(): reference_to(machine, &secret.name)}}});
    }
    Some(Write::patch(machine, patch))
}
