//! Reads the Machine, BootConfig and Secret that belong together, starting from any of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use kindling_render::Renderer;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::{Body, BootConfig, ConfigMap, Kind, Object, Secret};
use kindling_schemas::pointer::Pointer;
use kindling_schemas::unknown_hosts::{self, UnknownHost};
use kindling_schemas::world::{MachineInputs, POOL_KINDS};
use kindling_schemas::{ConditionType, Key, ObjectRef, names};
use kindling_secretgen::diagnosis::{
    DeletedMachine, Observations, ObservedPointer, has_current_pointer,
};
use kindling_secretgen::providers::{machine_of, observe_machine};
use kindling_store::cluster::Scope;

use crate::input;
use crate::name::machine_kinds;
use crate::snapshot::Snapshot;

/// The object that the user named, with all that was read about it.
pub(super) struct Subject {
    pub(super) object: ObjectRef,
    /// The key of its Machine, if `seen` has one.
    pub(super) machine: Option<Key>,
    pub(super) seen: Observations,
    /// The objects that its config is made from, in order. It is empty if some may not be read.
    pub(super) layers: Vec<String>,
    /// What the user may not read.
    pub(super) gaps: Option<String>,
}

pub(super) fn subject(
    snapshot: &mut Snapshot,
    renderer: &Renderer,
    object: ObjectRef,
) -> anyhow::Result<Subject> {
    let mut seen = Observations::default();
    let mut layers = Vec::new();
    let mut machine = None;
    let (mut config_key, mut secret_key) = (None, None);
    match object.kind {
        Kind::BootConfig => config_key = Some(object.key.clone()),
        Kind::Secret => secret_key = Some(object.key.clone()),
        _ => {
            machine = Some(object.key.clone());
            seen.machine = observe_machine(&snapshot.world, &object);
        }
    }
    if let Some(machine) = &seen.machine {
        config_key = machine.boot_config.clone();
        secret_key = machine.secret.clone();
    }
    if let Some(secret) = read::<Secret>(snapshot, &secret_key)? {
        let name = secret.meta.annotation(names::BOOT_CONFIG);
        config_key = name.map(|name| secret.meta.key.sibling(name));
    }
    // The name goes into the path of a request.
    config_key = config_key.filter(|key| names::is_object_name(&key.name));

    if let Some(config) = read::<BootConfig>(snapshot, &config_key)? {
        let key = &config.meta.key;
        secret_key.get_or_insert(kindling_secretgen::secret_key(key));
        if machine.is_none()
            && let Some(owner) = machine_of(&config)
        {
            snapshot.read([Scope::one(owner.kind, &owner.key)])?;
            seen.machine =
                observe_machine(&snapshot.world, &owner).filter(|it| it.boot_config == config_key);
            machine = Some(owner.key);
        }
        snapshot.read_layers(key)?;
        let inputs = snapshot.world.inputs(config.clone());
        let rendered = renderer.machine(&inputs);
        // What the user may not read would look as if it were missing, so the conditions then stand in for the errors.
        if snapshot.gaps().is_none() {
            seen.errors.extend(rendered.errors().cloned());
        }
        if snapshot.gaps().is_none() && snapshot.world.load_errors().is_empty() {
            let status = &config.body.status;
            seen.change = (status.last_fetch.as_ref())
                .and_then(|fetch| renderer.change_since(&inputs, fetch));
            seen.suits_every_spec = status.condition(ConditionType::Refused).is_some()
                && Spec::ALL
                    .into_iter()
                    .all(|spec| rendered.body(spec).is_ok());
        }
        seen.profiles_unknown = snapshot.is_denied(Kind::BootProfile);
        if !seen.profiles_unknown && snapshot.require(&POOL_KINDS).is_ok() {
            layers = [rendered.pool_layers(), &own_layers(&inputs)].concat();
        }
        seen.conditions = config.body.status.conditions.clone();
        seen.inputs = Some(inputs);
    } else if !snapshot.is_denied(Kind::BootConfig) {
        seen.missing_config = config_key;
    }

    seen.secret = read(snapshot, &secret_key)?;
    if let Some(secret) = &seen.secret {
        seen.pointer = Pointer::from_secret(&secret.body.data).map(|it| ObservedPointer::of(&it));
    } else if !snapshot.is_denied(Kind::Secret) {
        seen.missing_secret = secret_key;
    }
    seen.errors.extend_from_slice(snapshot.world.load_errors());
    Ok(Subject {
        object,
        machine,
        seen,
        layers,
        gaps: snapshot.gaps(),
    })
}

fn read<T: Body>(
    snapshot: &mut Snapshot,
    key: &Option<Key>,
) -> anyhow::Result<Option<Arc<Object<T>>>> {
    snapshot.read(key.iter().map(|key| Scope::one(T::KIND, key)))?;
    Ok(key.as_ref().and_then(|key| snapshot.world.get(key)))
}

/// Names each layer after the pool, with the Secrets and ConfigMaps that it merges.
fn own_layers(inputs: &MachineInputs) -> Vec<String> {
    let mut names = input::layer_names(inputs);
    for (index, name) in names.iter_mut().enumerate() {
        let sources = inputs.sources.iter().filter(|source| source.layer == index);
        let sources = sources.map(|source| source.object()).join(", ");
        if !sources.is_empty() {
            *name += &format!(", with {sources}");
        }
    }
    names
}

/// Returns the BootConfigs of these keys, and reads one of their Secrets in each namespace.
///
/// That Secret shows the server and the CA of new pointers, with no right in the system namespace.
pub(super) fn fleet(
    snapshot: &mut Snapshot,
    keys: &[Key],
) -> anyhow::Result<Vec<Arc<Object<BootConfig>>>> {
    let configs = Vec::from_iter(
        keys.iter()
            .filter_map(|key| snapshot.world.get::<BootConfig>(key)),
    );
    let mut samples = BTreeMap::new();
    for config in configs.iter().filter(|it| it.body.token.is_some()) {
        let key = &config.meta.key;
        if has_current_pointer(&config.body) || !samples.contains_key(&key.namespace) {
            samples.insert(
                &key.namespace,
                Scope::one(Kind::Secret, &kindling_secretgen::secret_key(key)),
            );
        }
    }
    snapshot.read(samples.into_values())?;
    Ok(configs)
}

/// Reads the hosts that servers did not know. There are none if the user may not read the system namespace.
pub(super) fn unknown_hosts(
    snapshot: &mut Snapshot,
    system_namespace: &str,
) -> anyhow::Result<Vec<UnknownHost>> {
    let key = Key::new(system_namespace, unknown_hosts::CONFIG_MAP);
    let stored = read::<ConfigMap>(snapshot, &Some(key))?;
    Ok(stored.map_or(Vec::new(), |it| {
        unknown_hosts::read(&it.body.data, Timestamp::now())
    }))
}

/// Reads the Machines that were deleted before a Node joined. There are none if the user may not read what shows that.
pub(super) fn deleted_machines(
    snapshot: &mut Snapshot,
    namespace: &str,
) -> anyhow::Result<Vec<DeletedMachine>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for event in snapshot
        .session
        .machine_events(namespace, None)
        .unwrap_or_default()
    {
        by_name
            .entry(event.machine.clone())
            .or_default()
            .push(event);
    }
    if by_name.is_empty() {
        return Ok(Vec::new());
    }
    let kinds = machine_kinds();
    snapshot.read(kinds.iter().map(|kind| Scope::all(*kind, namespace)))?;
    let is_gone = |key: &Key| {
        (kinds.iter())
            .all(|kind| !snapshot.is_denied(*kind) && snapshot.world.get_any(*kind, key).is_none())
    };
    by_name.retain(|key, _| is_gone(key));
    let deleted = by_name.into_values().filter_map(DeletedMachine::latest);
    Ok(deleted.filter(DeletedMachine::never_joined).collect())
}
