//! How each provider's Machine leads to its BootConfig and its Secret.

use kindling_schemas::kinds::{BootConfig, CapiMachine, Kind, Machine, Object};
use kindling_schemas::{Key, ObjectRef, Reason, World, names};

use super::finding::Finding;
use super::observations::ObservedMachine;

/// Returns the Machine that a BootConfig would belong to. It may not exist.
pub fn machine_of(config: &Object<BootConfig>) -> Option<ObjectRef> {
    let key = &config.meta.key;
    let mut owners = config.meta.owners.iter();
    match owners.find(|it| Kind::CapiMachine.is(it) && names::is_object_name(&it.name)) {
        Some(owner) => Some(ObjectRef::new(Kind::CapiMachine, key.sibling(&owner.name))),
        None if config.body.is_shared() => None,
        None => Some(ObjectRef::new(Kind::Machine, key.clone())),
    }
}

/// Returns `None` if the world has no such Machine.
pub fn observe_machine(world: &World, machine: &ObjectRef) -> Option<ObservedMachine> {
    match machine.kind {
        Kind::CapiMachine => Some(of_cluster_api(&*world.get(&machine.key)?)),
        _ => Some(of_machine_api(&*world.get(&machine.key)?)),
    }
}

fn of_cluster_api(machine: &Object<CapiMachine>) -> ObservedMachine {
    let (key, body) = (&machine.meta.key, &machine.body);
    let other_provider = Finding::new(
        Reason::OtherProvider,
        "its bootstrap provider is not Kindling",
        "name a BootConfig in spec.bootstrap.configRef, or inspect the Machine's Secret by its name",
    );
    ObservedMachine {
        launched: body.launched,
        node: body.node.clone(),
        boot_config: body.boot_config.as_ref().map(|name| key.sibling(name)),
        problem: body
            .boot_config
            .is_none()
            .then(|| other_provider.blocking_if(false)),
        ..ObservedMachine::default()
    }
}

fn of_machine_api(machine: &Object<Machine>) -> ObservedMachine {
    let (key, body) = (&machine.meta.key, &machine.body);
    let follows_namespace = body.provider.is_some_and(|it| it.follows_namespace);
    let secret = body.user_data.as_ref().map(|reference| {
        let namespace = reference.namespace.as_deref().filter(|_| follows_namespace);
        Key::new(namespace.unwrap_or(&key.namespace), &reference.name)
    });
    let is_named = |name: &str| secret.as_ref().is_some_and(|it| *it.name == *name);
    let awaits_secret = is_named(names::PLACEHOLDER_SECRET);
    let has_boot_config = awaits_secret || is_named(&names::secret_name(&key.name));
    // The name goes into the path of a request.
    let secret = secret.filter(|it| {
        !awaits_secret && names::is_namespace(&it.namespace) && names::is_object_name(&it.name)
    });
    let owners = &machine.meta.owners;
    let problem = if body.user_data_overridden {
        let cause = "the item user-data in its gcpMetadata takes the Secret's place";
        let finding = Finding::new(Reason::UserDataOverridden, cause, "remove the item");
        Some(finding.blocking_if(has_boot_config))
    } else if secret.is_none() && !has_boot_config {
        Some(Finding::new(
            match body.misplaced {
                Some(_) => Reason::WrongField,
                None => Reason::NoUserData,
            },
            "the Machine names no Secret that its provider reads",
            format!(
                "name one in spec.providerSpec.value.{}",
                body.reference_field()
            ),
        ))
    } else if awaits_secret && owners.iter().any(|it| it.kind == "ControlPlaneMachineSet") {
        Some(Finding::new(
            Reason::ControlPlaneMachineSet,
            "a Machine of such a set cannot have a Secret of its own",
            "name the pool's Secret in the set's template",
        ))
    } else {
        None
    };
    ObservedMachine {
        launched: body.launched,
        node: body.node.clone(),
        boot_config: has_boot_config.then(|| key.clone()),
        secret,
        awaits_secret,
        problem,
    }
}
