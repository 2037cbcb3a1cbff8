//! OpenShift's Machine API: a Machine that asks for its own Secret gets a BootConfig of its name.
//!
//! A Machine made again under an old name must not inherit the old token, while a Machine restored from a
//! backup must keep its own. Both have a new UID. So the first UID is copied into an annotation of the
//! Machine and of its BootConfig: a backup keeps it, and a new Machine lacks it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{BootConfig, Kind, Machine, Object, Secret, SecretReference};
use kindling_schemas::{Key, World, Write, names};
use serde_json::{Value, json};

use super::{Subject, is_generated, repair_owner};
use crate::boot_config::{adoption, is_ours, secret_fits, secret_key};
use crate::plan::Plan;

const ROLE: &str = "machine.openshift.io/cluster-api-machine-role";
pub(super) const OVERRIDDEN: &str =
    "the item user-data in spec.providerSpec.value.gcpMetadata takes the Secret's place; remove it";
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
        let left =
            |config: &&Object<_>| config.meta.annotation(names::BOUND_AS) == Some(&config.meta.uid);
        return match config
            .as_deref()
            .filter(left)
            .filter(|_| bound_to.is_some())
        {
            Some(config) => Plan::writing(
                [Write::confirm_absent(Kind::Machine, key)]
                    .into_iter()
                    .chain(end_predecessor(world, config)),
            ),
            None => Plan::default(),
        };
    };
    if let (Some(config), Some(id)) = (&config, bound_to)
        && id != identity(&machine)
    {
        return Plan::writing(
            [Write::confirm(&machine)]
                .into_iter()
                .chain(end_predecessor(world, config)),
        );
    }
    if machine.meta.deleting {
        return Plan::default();
    }
    let plan =
        own_reference(&machine).map(|reference| serve(world, &machine, reference, config, now));
    let plan = plan.unwrap_or_default();
    Plan {
        notice: plan.notice.or_else(|| warning(&machine)),
        ..plan
    }
}

fn serve(
    world: &World,
    machine: &Object<Machine>,
    reference: &SecretReference,
    config: Option<Arc<Object<BootConfig>>>,
    now: Timestamp,
) -> Plan {
    let key = &machine.meta.key;
    let shared = match &config {
        Some(config) => config.body.is_shared(),
        None => {
            world.pool_access().namespaces.contains(&*key.namespace)
                && world.pool(&key.name).is_ok()
        }
    };
    match config {
        _ if shared && is_waiting(reference) => {
            let message = "a pool or shared BootConfig has this Machine's name, so it cannot have its own Secret; rename it";
            Plan::noting(Write::event(machine, true, "NameConflict", message))
        }
        _ if shared => Plan::default(),
        None => generate(world, machine, reference, now),
        Some(config) if config.meta.deleting => Plan::default(),
        Some(config) => Plan::writing(
            bind(world, machine, &config).or_else(|| hand_over(world, machine, reference, &config)),
        ),
    }
}

/// Why a Machine that asks for a Secret of its own will not boot from one.
fn warning(machine: &Object<Machine>) -> Option<Write> {
    let body = &machine.body;
    let (reason, message) = match &body.misplaced {
        _ if in_control_plane_set(machine) && body.user_data.as_ref().is_some_and(is_waiting) => (
            "ControlPlaneMachineSet",
            "its ControlPlaneMachineSet would replace a Machine with a Secret of its own for ever; \
             name the pool's Secret in the set's template"
                .into(),
        ),
        _ if body.user_data_overridden && own_reference(machine).is_some() => {
            ("UserDataOverridden", OVERRIDDEN.into())
        }
        Some(stray) if is_waiting(stray) && own_reference(machine).is_none() => (
            "WrongField",
            format!(
                "its provider does not read spec.providerSpec.value.{}; name the Secret in {}",
                stray.field,
                body.reference_field()
            ),
        ),
        _ => return None,
    };
    Some(Write::event(machine, true, reason, &message))
}

/// Such a set replaces every Machine whose providerSpec differs from its template.
pub(super) fn in_control_plane_set(machine: &Object<Machine>) -> bool {
    machine
        .meta
        .owners
        .iter()
        .any(|owner| owner.kind == "ControlPlaneMachineSet")
}

/// The platform that is yet to be given this BootConfig's pointer, and the most bytes that it takes.
pub(crate) fn user_data_limit(
    world: &World,
    config: &Object<BootConfig>,
) -> Option<(&'static str, usize)> {
    // Bound or not, since a Machine that names its own Secret launches as soon as that exists.
    let machine = world
        .get::<Machine>(&config.meta.key)
        .filter(|_| !config.body.is_shared())?;
    let provider = machine
        .body
        .provider
        .filter(|_| !machine.body.launched && own_reference(&machine).is_some())?;
    Some((provider.name, provider.limit?))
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
    let event = world
        .get::<Secret>(key)
        .map(|secret| Write::event(&*secret, true, "PlaceholderExists", message));
    Plan {
        notice: event,
        ..Plan::default()
    }
}

fn is_waiting(reference: &SecretReference) -> bool {
    reference.name == names::PLACEHOLDER_SECRET
}

/// The Machine's reference, if it asks for a Secret of its own or has one.
pub(super) fn own_reference(machine: &Object<Machine>) -> Option<&SecretReference> {
    let (key, reference) = (&machine.meta.key, machine.body.user_data.as_ref()?);
    let elsewhere = machine
        .body
        .provider
        .is_some_and(|provider| provider.follows_namespace)
        && reference
            .namespace
            .as_ref()
            .is_some_and(|namespace| **namespace != *key.namespace);
    let asks = is_waiting(reference) && !in_control_plane_set(machine);
    (asks || reference.name == names::secret_name(&key.name) && !elsewhere).then_some(reference)
}

/// A reference to a Secret beside the Machine. It names the namespace only if the old one does, since some
/// providers have no such field.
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

/// The value of [`names::HOST_FOR`].
fn host_for(key: &Key) -> String {
    format!("{}/{}", Kind::Machine, key.name)
}

fn identity(machine: &Object<Machine>) -> &str {
    // The annotation is written together with the reference, so on a waiting Machine it is a copy's leftover.
    let copied = !machine.body.launched && machine.body.user_data.as_ref().is_some_and(is_waiting);
    machine
        .meta
        .annotation(names::MACHINE_ID)
        .filter(|_| !copied)
        .unwrap_or(&machine.meta.uid)
}

/// Ends the token of an earlier Machine of this name.
fn end_predecessor(world: &World, config: &Object<BootConfig>) -> Vec<Write> {
    if !is_generated(config) {
        return vec![release(config)];
    }
    let secret = world
        .get::<Secret>(&secret_key(&config.meta.key))
        .filter(|secret| is_ours(secret, config));
    let deletes = secret
        .map(|secret| adoption::discard(&secret))
        .into_iter()
        .chain([Write::delete(config)]);
    [Write::confirm(config)]
        .into_iter()
        .chain(deletes)
        .collect()
}

/// A user's own BootConfig outlives its Machine, but its token and its approval do not.
fn release(config: &Object<BootConfig>) -> Write {
    let annotations =
        json!({names::MACHINE_ID: "", names::BOUND_AS: null, names::TOKEN_STATE: null});
    let mut patch = json!({"metadata": {"annotations": annotations}});
    if config.meta.annotation(names::HOST_FOR) == Some(&host_for(&config.meta.key)) {
        patch["metadata"]["annotations"][names::HOST_FOR] = json!(null);
    }
    if config.body.spec.approved == Some(true) {
        patch["spec"] = json!({"approved": false});
    }
    Write::patch(config, patch)
}

fn generate(
    world: &World,
    machine: &Object<Machine>,
    reference: &SecretReference,
    now: Timestamp,
) -> Plan {
    let key = &machine.meta.key;
    // Its user data is frozen, so a new token would only be one more that nobody holds.
    if machine.body.launched || in_control_plane_set(machine) {
        return Plan::default();
    }
    let foreign = |secret: &Object<Secret>| {
        secret.meta.annotation(names::BOOT_CONFIG).is_none() && !adoption::is_offered(secret)
    };
    if !is_waiting(reference)
        && world
            .get::<Secret>(&secret_key(key))
            .is_some_and(|secret| foreign(&secret))
    {
        return Plan::default();
    }
    let patience = machine
        .meta
        .created
        .and_then(|created| created.checked_add(RESTORE_WAIT).ok());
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
    if machine.body.gets_host() {
        object["metadata"]["annotations"][names::HOST_FOR] = host_for(key).into();
    }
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
    let default = world
        .pool_access()
        .allows(&machine.meta.key.namespace)
        .then(|| role.unwrap_or("worker"));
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
    let old_secret = || {
        world
            .get::<Secret>(&secret_key(&config.meta.key))
            .is_some_and(|secret| is_ours(&secret, config))
    };
    if bound_to == Some("") && old_secret() || is_bound(machine, config) {
        return None;
    }
    let mut annotations =
        json!({names::MACHINE_ID: identity(machine), names::BOUND_AS: config.meta.uid});
    if machine.body.gets_host() {
        annotations[names::HOST_FOR] = host_for(&machine.meta.key).into();
    }
    Some(Write::patch(
        config,
        json!({"metadata": {"annotations": annotations}}),
    ))
}

fn is_bound(machine: &Object<Machine>, config: &Object<BootConfig>) -> bool {
    config.meta.annotation(names::MACHINE_ID) == Some(identity(machine))
        && config.meta.annotation(names::BOUND_AS) == Some(&config.meta.uid)
        && (!machine.body.gets_host()
            || config.meta.annotation(names::HOST_FOR) == Some(&host_for(&machine.meta.key)))
}

/// Points the Machine at its Secret, which also wakes the provider. It comes last: the provider may launch
/// at once, and the servers must know the token by then.
fn hand_over(
    world: &World,
    machine: &Object<Machine>,
    reference: &SecretReference,
    config: &Object<BootConfig>,
) -> Option<Write> {
    let ready = config
        .body
        .token
        .as_ref()
        .is_some_and(|state| state.is_minted())
        && config
            .body
            .status
            .condition("Ready")
            .is_some_and(|ready| ready.reason == "Issued");
    let done = !is_waiting(reference) && machine.meta.annotation(names::MACHINE_ID).is_some();
    if done
        || !ready
        || !is_bound(machine, config)
        || in_control_plane_set(machine)
        || !secret_fits(world, config)
    {
        return None;
    }
    let mut patch = json!({"metadata": {"annotations": {names::MACHINE_ID: identity(machine)}}});
    if is_waiting(reference) {
        let target = reference_to(machine, &names::secret_name(&machine.meta.key.name));
        patch["spec"] = json!({"providerSpec": {"value": {reference.field: target}}});
    }
    Some(Write::patch(machine, patch))
}
