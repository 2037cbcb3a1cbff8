//! Which objects make up each pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::managed::{self, Join, Managed};
use super::objects::Objects;
use crate::diagnostic::nearest;
use crate::kinds::{BootConfig, Kind, MachineConfig, Object, Pool};
use crate::{Diagnostic, Digest, Key, Reason};

/// All that a pool's layer is rendered from.
pub struct PoolInputs {
    /// The MachineConfigPool.
    pub pool: Arc<Object<Pool>>,
    /// The MachineConfigs that its selector matches, in the order of their names. A managed pool has only its
    /// rendered one.
    pub machine_configs: Vec<Arc<Object<MachineConfig>>>,
    /// This is `None` unless the Machine Config Operator manages the pool. The error says what is missing.
    pub managed: Option<Result<Managed, Diagnostic>>,
    /// The same pool at its newest rendered config, while that is not yet the one served.
    pub(super) newest: Option<Arc<PoolInputs>>,
    /// Whether these inputs are the `newest` of others.
    pub ahead: bool,
    /// A digest that changes whenever the pool's layer may.
    pub digest: Digest,
}

impl PoolInputs {
    /// Returns the kinds that this pool is rendered from, each with its namespace.
    pub fn dependencies(&self) -> BTreeSet<(Kind, Arc<str>)> {
        let mut kinds = vec![(Kind::Pool, ""), (Kind::MachineConfig, "")];
        if self.managed.is_some() {
            kinds.extend(managed::POOL_KINDS.map(|kind| (kind, "")));
            kinds.extend([Kind::Secret, Kind::ConfigMap].map(|kind| (kind, managed::NAMESPACE)));
        }
        kinds
            .into_iter()
            .map(|(kind, namespace)| (kind, namespace.into()))
            .collect()
    }

    fn digests(&self) -> (Digest, Option<Digest>) {
        (
            self.digest,
            self.newest.as_ref().map(|newest| newest.digest),
        )
    }
}

/// The inputs of every pool, by its name.
#[derive(Default)]
pub(super) struct PoolIndex {
    pub(super) join: Join,
    pools: BTreeMap<Arc<str>, Arc<PoolInputs>>,
}

impl PoolIndex {
    pub(super) fn get(&self, name: &str) -> Result<Arc<PoolInputs>, Diagnostic> {
        self.pools.get(name).cloned().ok_or_else(|| {
            let hint = match nearest(name, self.pools.keys().map(|name| &**name)) {
                Some(meant) => format!("write {meant:?}, or create that MachineConfigPool"),
                None => "create that MachineConfigPool, or name one that exists".into(),
            };
            Diagnostic::error(
                Reason::PoolNotFound,
                "",
                format!("there is no pool {name:?}"),
                hint,
            )
        })
    }

    /// Gathers every pool anew, and returns the BootConfigs whose pool has changed or does not exist.
    pub(super) fn reindex(&mut self, objects: &Objects) -> Vec<Key> {
        let pools = objects
            .all::<Pool>()
            .map(|pool| {
                (
                    pool.meta.key.name.clone(),
                    Arc::new(self.gather(objects, pool)),
                )
            })
            .collect();
        let before = std::mem::replace(&mut self.pools, pools);
        let mut users = Vec::new();
        for config in objects.all::<BootConfig>() {
            let Some(name) = config.body.pool() else {
                continue;
            };
            let versions = before.get(name).zip(self.pools.get(name));
            if versions.is_none_or(|(old, new)| old.digests() != new.digests()) {
                users.push(config.meta.key.clone());
            }
        }
        users
    }

    fn gather(&self, objects: &Objects, pool: Arc<Object<Pool>>) -> PoolInputs {
        let (newest, settled) = (pool.body.newest.as_deref(), pool.body.settled.as_deref());
        if newest.or(settled).is_none() && !self.join.is_bootstrap() {
            return select(objects, pool);
        }
        let at_rendered = |field, name| {
            let managed = Managed::gather(objects, &self.join, &pool, field, name)
                .map_err(|problem| problem.of(&pool));
            PoolInputs {
                digest: Digest::of_fields(&(&pool.meta.key.name, &managed)),
                pool: pool.clone(),
                machine_configs: managed
                    .iter()
                    .map(|managed| managed.rendered.clone())
                    .collect(),
                managed: Some(managed),
                newest: None,
                ahead: false,
            }
        };
        let at_newest = || at_rendered("spec.configuration.name", newest);
        // One updated node shows that the new config works.
        if pool.body.has_updated_node && !self.join.is_bootstrap() {
            return at_newest();
        }
        let ahead = newest.is_some() && newest != settled;
        PoolInputs {
            newest: ahead.then(|| {
                Arc::new(PoolInputs {
                    ahead,
                    ..at_newest()
                })
            }),
            ..at_rendered("status.configuration.name", settled)
        }
    }
}

/// Gathers a pool that no operator manages, by its selector.
fn select(objects: &Objects, pool: Arc<Object<Pool>>) -> PoolInputs {
    let selector = pool
        .body
        .selector
        .as_ref()
        .filter(|selector| !selector.is_empty());
    let machine_configs: Vec<_> = objects
        .all::<MachineConfig>()
        .filter(|config| {
            selector
                .is_some_and(|it| it.matches(&config.meta.labels) || has_unreadable_labels(config))
        })
        .collect();
    PoolInputs {
        digest: Digest::of_fields(&(&pool, &machine_configs)),
        pool,
        machine_configs,
        managed: None,
        newest: None,
        ahead: false,
    }
}

/// A MachineConfig whose labels cannot be read may have been meant for any pool.
fn has_unreadable_labels(config: &Object<MachineConfig>) -> bool {
    config.problems.iter().any(
        |problem| match problem.field_path().strip_prefix("metadata") {
            Some(field) if !field.as_str().is_empty() => {
                field == "labels".into() || problem.reason == Reason::UnknownField
            }
            _ => false,
        },
    )
}
