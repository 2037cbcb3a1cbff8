//! OpenShift's Machine API: a Machine that asks for its own Secret gets a BootConfig of its name.
//!
//! A Machine made again under an old name must not inherit the old token, while a Machine restored from a
//! backup must keep its own. Both have a new UID. So the first UID is copied into an annotation of the
//! Machine and of its BootConfig: a backup keeps it, and a new Machine lacks it.

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{BootConfig, Kind, Machine, Object, Secret, SecretReference};
use kindling_schemas::{Key, World, Write, names};
use serde_json::json;

use super::{Subject, is_generated, repair_owner};
use crate::boot_config::{adoption, is_ours, secret_key};
use crate::plan::Plan;

const ROLE: &str = "machine.openshift.io/cluster-api-machine-role";
/// How long a restored Machine that was never launched waits for the rest of the backup.
const RESTORE_WAIT: SignedDuration = SignedDuration::from_mins(5);

pub(crate) fn plan(world: &World, key: &Key, now: Timestamp) -> Plan {
    let config = world.get::<BootConfig>(key);
    let bound_to = config
        .as_ref()
        .and_then(|config| config.meta.annotation(names::MACHINE_ID))
        .filter(|id| !id.is_empty());
    let Some(machine) = world.get::<Machine>(key) else {
        // A restored BootConfig may be waiting for its Machine.
        let left = |config: &&Object<_>| config.meta.annotation(names::BOUND_AS) == Some(&config.meta.uid);
        return match config.as_deref().filter(left).filter(|_| bound_to.is_some()) {
            Some(config) => Plan::writing(
                [Write::confirm_absent(Kind::Machine, key)].into_iter().chain(end_predecessor(world, config)),
            ),
            None => Plan::default(),
        };
    };
    if let (Some(config), Some(id)) = (&config, bound_to)
        && id != identity(&machine)
    {
        return Plan::writing([Write::confirm(&machine)].into_iter().chain(end_predecessor(world, config)));
    }
    let Some(reference) = own_reference(&machine).filter(|_| !machine.meta.deleting) else {
        return Plan::default();
    };
    let shared = match &config {
        Some(config) => config.body.is_shared(),
        None => world.pool_access().namespaces.contains(&*key.namespace) && world.pool(&key.name).is_ok(),
    };
    match config {
        _ if shared && is_waiting(reference) => {
            let message = "a pool or shared BootConfig has this Machine's name, so it cannot have its own Secret; rename it";
            Plan::noting(Write::event(&*machine, true, "NameConflict", message))
        }
        _ if shared => Plan::default(),
        None => generate(world, &machine, reference, now),
        Some(config) if config.meta.deleting => Plan::default(),
        Some(config) => {
            Plan::writing(bind(world, &machine, &config).or_else(|| hand_over(&machine, reference, &config)))
        }
    }
}

pub(super) fn subject(world: &World, config: &Object<BootConfig>) -> Option<Subject> {
    let machine = world.get::<Machine>(&config.meta.key)?;
    let (launched, node) = (Some(machine.body.launched), machine.body.node.clone());
    (config.meta.annotation(names::MACHINE_ID) == Some(identity(&machine))).then(|| Subject {
        object: machine,
        launched,
        node,
        cluster: None,
    })
}

pub(crate) fn plan_placeholder(world: &World, key: &Key) -> Plan {
    let message = "this name must never exist: Machines that wait for their own Secret would launch with this one; delete it";
    let event =
        world.get::<Secret>(key).map(|secret| Write::event(&*secret, true, "PlaceholderExists", message));
    Plan { notice: event, ..Plan::default() }
}

fn is_waiting(reference: &SecretReference) -> bool {
    reference.name == names::PLACEHOLDER_SECRET
}

/// The Machine's reference, if it asks for a Secret of its own or has one.
fn own_reference(machine: &Object<Machine>) -> Option<&SecretReference> {
    let own = names::secret_name(&machine.meta.key.name);
    machine.body.user_data.as_ref().filter(|reference| is_waiting(reference) || reference.name == own)
}

fn identity(machine: &Object<Machine>) -> &str {
    // The annotation is written together with the reference, so on a waiting Machine it is a copy's leftover.
    let copied = !machine.body.launched && machine.body.user_data.as_ref().is_some_and(is_waiting);
    machine.meta.annotation(names::MACHINE_ID).filter(|_| !copied).unwrap_or(&machine.meta.uid)
}

/// Ends the token of an earlier Machine of this name.
fn end_predecessor(world: &World, config: &Object<BootConfig>) -> Vec<Write> {
    if !is_generated(config) {
        return vec![release(config)];
    }
    let secret = world.get::<Secret>(&secret_key(&config.meta.key)).filter(|secret| is_ours(secret, config));
    let deletes = secret.map(|secret| adoption::discard(&secret)).into_iter().chain([Write::delete(config)]);
    [Write::confirm(config)].into_iter().chain(deletes).collect()
}

/// A user's own BootConfig outlives its Machine, but its token and its approval do not.
fn release(config: &Object<BootConfig>) -> Write {
    let annotations = json!({names::MACHINE_ID: "", names::BOUND_AS: null, names::TOKEN_STATE: null});
    let mut patch = json!({"metadata": {"annotations": annotations}});
    if config.body.spec.approved == Some(true) {
        patch["spec"] = json!({"approved": false});
    }
    Write::patch(config, patch)
}

fn generate(world: &World, machine: &Object<Machine>, reference: &SecretReference, now: Timestamp) -> Plan {
    let key = &machine.meta.key;
    // Its user data is frozen, so a new token would only be one more that nobody holds.
    if machine.body.launched {
        return Plan::default();
    }
    let foreign = |secret: &Object<Secret>| {
        secret.meta.annotation(names::BOOT_CONFIG).is_none() && !adoption::is_offered(secret)
    };
    if !is_waiting(reference) && world.get::<Secret>(&secret_key(key)).is_some_and(|secret| foreign(&secret))
    {
        return Plan::default();
    }
    let patience = machine.meta.created.and_then(|created| created.checked_add(RESTORE_WAIT).ok());
    if identity(machine) != machine.meta.uid && patience.is_some_and(|until| now < until) {
        let message = "this Machine comes from a backup; waiting five minutes for its BootConfig before making a new one";
        return Plan {
            recheck: patience,
            ..Plan::noting(Write::event(machine, false, "AwaitingRestore", message))
        };
    }
    let mut object = json!({
        "metadata": {
            "labels": machine.meta.labels,
            "annotations": {names::MACHINE_ID: identity(machine)},
            "ownerReferences": [machine.as_owner()],
        },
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
    let role = machine.meta.label(ROLE).filter(|role| *role == "master" || world.pool(role).is_ok());
    let default = world.pool_access().allows(&machine.meta.key.namespace).then(|| role.unwrap_or("worker"));
    machine.meta.label(names::POOL).or(default)
}

/// The write that ties the BootConfig to the Machine, if one is due.
fn bind(world: &World, machine: &Object<Machine>, config: &Object<BootConfig>) -> Option<Write> {
    let bound_to = config.meta.annotation(names::MACHINE_ID);
    if is_generated(config) && bound_to.is_some() {
        let repair = repair_owner(config, machine.as_owner());
        if repair.is_some() || config.body.token.is_none() {
            return repair;
        }
    }
    let old_secret =
        || world.get::<Secret>(&secret_key(&config.meta.key)).is_some_and(|secret| is_ours(&secret, config));
    if bound_to == Some("") && old_secret() || is_bound(machine, config) {
        return None;
    }
    let annotations = json!({names::MACHINE_ID: identity(machine), names::BOUND_AS: config.meta.uid});
    Some(Write::patch(config, json!({"metadata": {"annotations": annotations}})))
}

fn is_bound(machine: &Object<Machine>, config: &Object<BootConfig>) -> bool {
    config.meta.annotation(names::MACHINE_ID) == Some(identity(machine))
        && config.meta.annotation(names::BOUND_AS) == Some(&config.meta.uid)
}

/// Points the Machine at its Secret, which also wakes the provider. It comes last: the provider may launch
/// at once, and the servers must know the token by then.
fn hand_over(
    machine: &Object<Machine>,
    reference: &SecretReference,
    config: &Object<BootConfig>,
) -> Option<Write> {
    let ready = config.body.token.as_ref().is_some_and(|state| state.is_minted())
        && config.body.status.condition("Ready").is_some_and(|c| c.is_true());
    let done = !is_waiting(reference) && machine.meta.annotation(names::MACHINE_ID).is_some();
    if done || !ready || !is_bound(machine, config) {
        return None;
    }
    let mut patch = json!({"metadata": {"annotations": {names::MACHINE_ID: identity(machine)}}});
    if is_waiting(reference) {
        let mut target = json!({"name": names::secret_name(&machine.meta.key.name)});
        if reference.namespace.is_some() {
            target["namespace"] = json!(machine.meta.key.namespace);
        }
        patch["spec"] = json!({"providerSpec": {"value": {reference.field: target}}});
    }
    Some(Write::patch(machine, patch))
}
