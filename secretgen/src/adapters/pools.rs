//! Each pool has a shared BootConfig of its own name in each pool namespace.

use kindling_schemas::kinds::{BootConfig, Kind, Pool};
use kindling_schemas::{Key, World, Write, names};
use serde_json::json;

use super::{is_generated, repair_owner};
use crate::plan::Plan;

pub(crate) fn plan(world: &World, key: &Key) -> Plan {
    let Some(pool) = world.get::<Pool>(key).filter(|pool| !pool.meta.deleting) else {
        return Plan::default();
    };
    let mut plan = Plan::default();
    for namespace in &world.pool_access().namespaces {
        let key = Key::new(namespace, &key.name);
        match world.get::<BootConfig>(&key) {
            None => {
                let labels = json!({names::MANAGED_BY: names::KINDLING, names::POOL: names::label_value(&key.name)});
                let object = json!({
                    "metadata": {"labels": labels, "ownerReferences": [pool.as_owner()]},
                    "spec": {"pool": key.name, "shared": true},
                });
                plan.writes
                    .push(Write::create(Kind::BootConfig, &key, object));
            }
            Some(config) if !config.body.is_shared() => {
                let message = format!(
                    "{config} is one machine's, so this pool has no shared Secret there; rename one of them"
                );
                plan.notice = Some(Write::event(&*pool, true, "NameConflict", &message));
            }
            Some(config) if is_generated(&config) => {
                plan.writes.extend(repair_owner(&config, pool.as_owner()))
            }
            Some(_) => {}
        }
    }
    plan
}
