//! Pools: each has a shared BootConfig of its own name in each pool namespace.

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Kind, Pool};
use kindling_schemas::{Key, ObjectRef, Reason, World, Write, names};
use serde_json::json;

use super::provider::{Provider, ProviderKind};
use crate::metadata::repair_owner;
use crate::plan::{Plan, Task};

pub(super) struct Pools;

impl Provider for Pools {
    fn name(&self) -> &'static str {
        "a pool"
    }

    fn kinds(&self) -> &'static [ProviderKind] {
        &[ProviderKind {
            kind: Kind::Pool,
            required: true,
            is_machine: false,
        }]
    }

    /// There is a task for each pool namespace, so that one that takes no writes holds up no other.
    fn tasks_for(&self, world: &World, ObjectRef { kind, key }: &ObjectRef) -> Vec<Task> {
        let is_concerned = |namespace: &&String| match kind {
            Kind::Pool => true,
            Kind::BootConfig => {
                **namespace == *key.namespace
                    && world
                        .get_any(Kind::Pool, &Key::cluster(&key.name))
                        .is_some()
            }
            _ => false,
        };
        world
            .pool_access()
            .namespaces
            .iter()
            .filter(is_concerned)
            .map(|namespace| {
                Task::Provider(ObjectRef::new(Kind::Pool, Key::new(namespace, &key.name)))
            })
            .collect()
    }

    fn plan(
        &self,
        world: &World,
        ObjectRef { kind, key }: &ObjectRef,
        _: Timestamp,
    ) -> Option<Plan> {
        let pool = world.get_undeleted::<Pool>(&Key::cluster(&key.name));
        let pool = pool.filter(|_| *kind == Kind::Pool)?;
        Some(match world.get::<BootConfig>(key) {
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
                Plan::warning(&*pool, Reason::NameConflict, &message)
            }
            Some(config) if config.meta.is_managed() => {
                Plan::writing(repair_owner(&config, pool.as_owner()))
            }
            Some(_) => Plan::default(),
        })
    }
}
