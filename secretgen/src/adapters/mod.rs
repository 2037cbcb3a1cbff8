//! Turn other projects' objects into BootConfigs. Nothing after them knows where a machine came from.

pub(crate) mod admission;
pub(crate) mod cluster_api;
pub(crate) mod machine_api;
pub(crate) mod pools;

use std::sync::Arc;

use kindling_schemas::kinds::{AnyObject, BootConfig, Object};
use kindling_schemas::{Owner, World, Write, names};
use serde_json::json;

/// The machine behind a BootConfig, as its provider sees it.
pub(crate) struct Subject {
    /// What Events are recorded on: the Machine, or else the BootConfig.
    pub(crate) object: AnyObject,
    /// `None` if no provider looks after it.
    pub(crate) launched: Option<bool>,
    pub(crate) node: Option<String>,
    /// The name of its Cluster, if it is Cluster API's.
    pub(crate) cluster: Option<String>,
}

pub(crate) fn subject(world: &World, config: &Arc<Object<BootConfig>>) -> Subject {
    machine_api::subject(world, config).unwrap_or_else(|| Subject {
        object: config.clone(),
        launched: None,
        node: None,
        cluster: None,
    })
}

fn is_generated<T>(object: &Object<T>) -> bool {
    object.meta.label(names::MANAGED_BY) == Some(names::KINDLING)
}

/// The object's owners with this one among them, unless it is there already. A restore drops owners or
/// leaves them with UIDs that no longer exist.
pub(crate) fn owners_with<T>(object: &Object<T>, mut owner: Owner) -> Option<Vec<Owner>> {
    if object
        .meta
        .owners
        .iter()
        .any(|known| known.uid == owner.uid)
    {
        return None;
    }
    let others = object
        .meta
        .owners
        .iter()
        .filter(|known| (&known.kind, &known.name) != (&owner.kind, &owner.name));
    let mut owners: Vec<_> = others.cloned().collect();
    // An object may have only one controller.
    owner
        .controller
        .take_if(|_| owners.iter().any(|known| known.controller == Some(true)));
    owners.push(owner);
    Some(owners)
}

fn repair_owner<T>(object: &Object<T>, owner: Owner) -> Option<Write> {
    let owners = owners_with(object, owner)?;
    Some(Write::patch(
        object,
        json!({"metadata": {"ownerReferences": owners}}),
    ))
}
