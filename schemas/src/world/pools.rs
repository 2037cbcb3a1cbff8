//! Which objects make up each pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Managed, World};
use crate::diagnostic::nearest;
use crate::kinds::{MachineConfig, Object, Pool};
use crate::{Diagnostic, Digest};

/// All that a pool's layer is rendered from.
pub struct PoolInputs {
    pub pool: Arc<Object<Pool>>,
    /// Those that the selector matches, in the order of their names. Of a managed pool, the rendered one.
    pub machine_configs: Vec<Arc<Object<MachineConfig>>>,
    /// `None` unless the Machine Config Operator manages the pool. The error says what is missing.
    pub managed: Option<Result<Managed, Diagnostic>>,
    /// The same pool at its newest rendered config, while that is not yet the one served.
    pub(super) newest: Option<Arc<PoolInputs>>,
    /// Whether these inputs are the `newest` of others.
    pub ahead: bool,
    /// Equal inputs have equal digests.
    pub digest: Digest,
}

impl PoolInputs {
    fn digests(&self) -> (Digest, Option<Digest>) {
        (
            self.digest,
            self.newest.as_ref().map(|newest| newest.digest),
        )
    }
}

impl World {
    /// The error has neither object nor field: those are the caller's, who named the pool.
    pub fn pool(&self, name: &str) -> Result<Arc<PoolInputs>, Diagnostic> {
        self.pools.get(name).cloned().ok_or_else(|| {
            let mend = match nearest(name, self.pools.keys().map(|name| &**name)) {
                Some(meant) => format!("write {meant:?}, or create that MachineConfigPool"),
                None => "create that MachineConfigPool, or name one that exists".into(),
            };
            Diagnostic::error(
                "PoolNotFound",
                "",
                format!("there is no pool {name:?}"),
                mend,
            )
        })
    }

    /// Returns a test for the names whose users are affected.
    pub(super) fn reindex_pools(&mut self) -> impl Fn(&str) -> bool + use<> {
        let pools: BTreeMap<_, _> = self
            .all::<Pool>()
            .map(|pool| (pool.meta.key.name.clone(), Arc::new(self.gather(pool))))
            .collect();
        let same = |name: &&Arc<str>| {
            self.pools.get(*name).map(|old| old.digests())
                == pools.get(*name).map(|new| new.digests())
        };
        let unchanged: BTreeSet<_> = pools.keys().filter(same).cloned().collect();
        self.pools = pools;
        move |name| !unchanged.contains(name)
    }

    fn gather(&self, pool: Arc<Object<Pool>>) -> PoolInputs {
        let (newest, settled) = (pool.body.newest.as_deref(), pool.body.settled.as_deref());
        if newest.or(settled).is_none() && !self.in_bootstrap() {
            return self.select(pool);
        }
        let at_newest = || self.at_rendered(&pool, "spec.configuration.name", newest);
        // One updated node shows that the new config works.
        if pool.body.has_updated_node && !self.in_bootstrap() {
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
            ..self.at_rendered(&pool, "status.configuration.name", settled)
        }
    }

    fn at_rendered(&self, pool: &Arc<Object<Pool>>, field: &str, name: Option<&str>) -> PoolInputs {
        let managed = self
            .managed(pool, field, name)
            .map_err(|problem| problem.of(pool));
        PoolInputs {
            digest: Digest::of(&(&pool.meta.key.name, managed.as_ref().map(Managed::digest))),
            pool: pool.clone(),
            machine_configs: managed
                .iter()
                .map(|managed| managed.rendered.clone())
                .collect(),
            managed: Some(managed),
            newest: None,
            ahead: false,
        }
    }

    fn select(&self, pool: Arc<Object<Pool>>) -> PoolInputs {
        let selector = pool
            .body
            .selector
            .as_ref()
            .filter(|selector| !selector.is_empty());
        // One whose labels cannot be read may have been meant for any pool.
        let unreadable = |config: &Object<_>| {
            let in_metadata = |p: &&Diagnostic| p.field.starts_with("metadata.");
            config
                .problems
                .iter()
                .filter(in_metadata)
                .any(|p| p.field == "metadata.labels" || p.reason == "UnknownField")
        };
        let machine_configs: Vec<_> = self
            .all::<MachineConfig>()
            .filter(|config| {
                selector.is_some_and(|s| s.matches(&config.meta.labels) || unreadable(config))
            })
            .collect();
        let digests: Vec<_> = machine_configs.iter().map(|config| config.digest).collect();
        let digest = Digest::of(&(&pool.meta.key.name, pool.digest, digests));
        PoolInputs {
            digest,
            pool,
            machine_configs,
            managed: None,
            newest: None,
            ahead: false,
        }
    }
}
