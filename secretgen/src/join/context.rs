//! All that one reconcile of a join token looks at.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::join::{self, JoinState, JoinTarget};
use kindling_schemas::kinds::{BootConfig, Object, Secret};
use kindling_schemas::{ConditionType, Key, World};
use kindling_store::Dependency;

use super::workload::WorkloadInputs;
use crate::providers::{self, Gate};

/// It borrows nothing from the cache, so kubeconfigs and certificates are parsed with no lock held.
pub(crate) struct JoinContext {
    /// This is the BootConfig's key. The BootConfig may be gone.
    pub(super) config: Key,
    /// This is the Secret of the join token's name, which may be someone else's.
    pub(super) secret: Option<Arc<Object<Secret>>>,
    /// This is the Secret's state and the cluster that it names, which the settings may no longer name.
    pub(super) stored: Option<(JoinState, WorkloadInputs)>,
    pub(super) demand: Demand,
}

/// Whether the machine is to have a join token.
pub(super) enum Demand {
    Wanted {
        /// This is the hash of the machine's boot token.
        boot_token: String,
        target: JoinTarget,
    },
    Unwanted,
    /// The BootConfig is paused, or its settings cannot be read. A token is then neither renewed nor deleted.
    Unknown,
}

impl JoinContext {
    /// It adds the kinds that the provider and the layers are read from to `dependencies`.
    pub(crate) fn gather(
        world: &World,
        key: &Key,
        now: Timestamp,
        dependencies: &mut BTreeSet<Dependency>,
    ) -> Self {
        let secret = world.get::<Secret>(&join::secret_key(key));
        let mut demand = Demand::Unwanted;
        let mut machine = None;
        if let Some(config) = world.get_undeleted(key) {
            let provider = providers::claimant(world, &config, dependencies);
            machine = provider.worker(world, &config);
            demand = match provider.gate(world, &config, now) {
                Gate::Skip(_) | Gate::Blocked(ConditionType::Paused, _) => Demand::Unknown,
                Gate::Blocked(..) => Demand::Unwanted,
                Gate::Open { .. } => {
                    let cluster = machine.as_ref().map(|it| &*it.cluster);
                    demand_of(world, config, cluster, dependencies)
                }
            };
        }
        let stored = secret.as_deref().and_then(JoinState::read).map(|state| {
            let workload = WorkloadInputs::gather(world, key, &state.target, machine);
            (state, workload)
        });
        Self {
            config: key.clone(),
            secret,
            stored,
            demand,
        }
    }

    /// Returns the Secrets that the token is planned from. A token that is being deleted waits for none.
    pub(crate) fn secrets_read(&self) -> Vec<Key> {
        match &self.stored {
            Some((state, workload)) if !state.revoked => workload.secrets.clone(),
            _ => Vec::new(),
        }
    }
}

/// `cluster` is that of the BootConfig's Machine, if it has one.
fn demand_of(
    world: &World,
    config: Arc<Object<BootConfig>>,
    cluster: Option<&str>,
    dependencies: &mut BTreeSet<Dependency>,
) -> Demand {
    let Some(token) = config.body.live_token() else {
        return Demand::Unwanted;
    };
    let boot_token = token.sha256.clone();
    let inputs = world.inputs(config);
    dependencies.append(&mut inputs.dependencies());
    if !inputs.may_join() {
        return Demand::Unwanted;
    }
    // A slip in a profile must neither get round approval, nor end the token of a machine that is joining.
    let is_broken = || {
        let machine = inputs.resolved();
        has_errors(&inputs.problems)
            || has_errors(machine.template_problems())
            || matches!(machine.join(), Some(Err(_)))
    };
    if inputs.token_problem().is_some() || inputs.join().is_none() && is_broken() {
        return Demand::Unknown;
    }
    let of_machine = || cluster.map(|name| JoinTarget::Cluster(name.into()));
    match inputs
        .join()
        .and_then(|it| it.target.clone().or_else(of_machine))
    {
        Some(target) => Demand::Wanted { boot_token, target },
        None => Demand::Unwanted,
    }
}
