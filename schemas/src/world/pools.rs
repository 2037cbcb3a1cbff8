//! Which objects make up each pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::World;
use crate::diagnostic::nearest;
use crate::kinds::{MachineConfig, Object, Pool};
use crate::{Diagnostic, Digest};

/// All that a pool's layer is rendered from.
pub struct PoolInputs {
    pub pool: Arc<Object<Pool>>,
    /// Those that the selector matches, in the order of their names.
    pub machine_configs: Vec<Arc<Object<MachineConfig>>>,
    /// Equal inputs have equal digests.
    pub digest: Digest,
}

impl World {
    /// The error has neither object nor field: those are the caller's, who named the pool.
    pub fn pool(&self, name: &str) -> Result<Arc<PoolInputs>, Diagnostic> {
        self.pools.get(name).cloned().ok_or_else(|| {
            let mend = match nearest(name, self.pools.keys().map(|name| &**name)) {
                Some(meant) => format!("write {meant:?}, or create that MachineConfigPool"),
                None => "create that MachineConfigPool, or name one that exists".into(),
            };
            Diagnostic::error("PoolNotFound", "", format!("there is no pool {name:?}"), mend)
        })
    }

    /// Returns a test for the names whose users are affected.
    pub(super) fn reindex_pools(&mut self) -> impl Fn(&str) -> bool + use<> {
        let pools: BTreeMap<_, _> = self
            .all::<Pool>()
            .map(|pool| (pool.meta.key.name.clone(), Arc::new(self.gather(pool))))
            .collect();
        let same = |name: &&Arc<str>| {
            self.pools.get(*name).map(|old| old.digest) == pools.get(*name).map(|new| new.digest)
        };
        let unchanged: BTreeSet<_> = pools.keys().filter(same).cloned().collect();
        self.pools = pools;
        move |name| !unchanged.contains(name)
    }

    fn gather(&self, pool: Arc<Object<Pool>>) -> PoolInputs {
        let selector = pool.body.selector.as_ref().filter(|selector| !selector.is_empty());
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
            .filter(|config| selector.is_some_and(|s| s.matches(&config.meta.labels) || unreadable(config)))
            .collect();
        let digests: Vec<_> = machine_configs.iter().map(|config| config.digest).collect();
        PoolInputs { digest: Digest::of(&(pool.digest, digests)), pool, machine_configs }
    }
}
