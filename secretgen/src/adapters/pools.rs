//! Each pool has a shared BootConfig of its own name in each pool namespace.

use kindling_schemas::kinds::{BootConfig, Kind, Pool};
use kindling_schemas::{Key, World, Write, names};
use serde_json::json;

use super::{is_generated, repair_owner};
use crate::plan::Plan;

/// The keys of a pool's shared BootConfigs.
pub(crate) fn shared_keys(world: &World, pool: &Key) -> impl Iterator<Item = Key> {
    let namespaces = world.pool_access().namespaces.iter();
    namespaces.map(|namespace| Key::new(namespace, &pool.name))
}

/// Plans one shared BootConfig, so that a namespace that takes no writes holds up no other.
pub(crate) fn plan(world: &World, key: &Key) -> Plan {
    let Some(pool) = world
        .get::<Pool>(&Key::cluster(&key.name))
        .filter(|pool| !pool.meta.deleting)
    else {
        return Plan::default();
    };
    match world.get::<BootConfig>(key) {
        None => {
            let labels = json!({names::MANAGED_BY: names::KINDLING, names::POOL: names::label_value(&key.name)});
            let object = json!({
                "metadata": {"labels": labels, "ownerReferences": [pool.as_owner()]},
                "spec": {"pool": key.name, "shared": true},
            });
            Plan::writing([Write::create(Kind::BootConfig, key, object)])
        }
        Some(config) if !config.body.is_shared() => {
            let message = format!(
                "{config} is one machine's, so this pool has no shared Secret there; rename one of them"
            );
            Plan::noting(Write::event(&*pool, true, "NameConflict", &message))
        }
        Some(config) if is_generated(&config) => {
            Plan::writing(repair_owner(&config, pool.as_owner()))
        }
        Some(_) => Plan::default(),
    }
}
