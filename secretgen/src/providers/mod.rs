//! The systems that launch machines, and how their objects lead to BootConfigs and Secrets.
//!
//! Each implements the trait `Provider` in one file, and is registered in `PROVIDERS`. The rest of Kindling
//! reaches them only through this module.

pub(crate) mod admission;
mod cluster_api;
mod machine_api;
mod pools;
mod provider;

use std::collections::BTreeSet;

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Object};
use kindling_schemas::{ObjectRef, World};
use kindling_store::Dependency;

pub(crate) use self::provider::{Gate, Provider, Worker};
pub use self::provider::{ProviderKind, ProviderMachine};
use crate::plan::{Plan, Task};
use crate::user_data::size::SizeLimit;

/// Where several providers answer, the first wins. The Machine API comes late, since it goes by a name alone.
const PROVIDERS: &[&dyn Provider] = &[
    &cluster_api::ClusterApi,
    &machine_api::MachineApi,
    &pools::Pools,
];

/// Returns the kinds that the controller watches for all providers.
pub fn kinds() -> impl Iterator<Item = &'static ProviderKind> {
    PROVIDERS.iter().flat_map(|provider| provider.kinds())
}

/// Returns the machine that a BootConfig would belong to. It may not exist.
pub fn machine_of(config: &Object<BootConfig>) -> Option<ObjectRef> {
    PROVIDERS
        .iter()
        .find_map(|provider| provider.machine_of(config))
}

/// Reads a machine of any provider. It returns `None` if the world has no such machine.
pub fn observe_machine(world: &World, machine: &ObjectRef) -> Option<ProviderMachine> {
    PROVIDERS
        .iter()
        .find_map(|provider| provider.observe(world, machine))
}

/// Returns the provider that claims a BootConfig. One that nobody claims has no machine, as a pool's has none.
///
/// It adds the kinds that the provider reads to `dependencies`.
pub(crate) fn claimant(
    world: &World,
    config: &Object<BootConfig>,
    dependencies: &mut BTreeSet<Dependency>,
) -> &'static dyn Provider {
    let claimant = PROVIDERS
        .iter()
        .find(|provider| provider.claims(world, config))
        .copied()
        .unwrap_or(&pools::Pools);
    // The layers say whether the machine depends on pools, which are the only kind with no namespace.
    for watched in claimant.kinds() {
        if watched.kind.is_namespaced() {
            dependencies.insert((watched.kind, config.meta.key.namespace.clone()));
        }
    }
    claimant
}

pub(crate) fn size_limit(world: &World, config: &Object<BootConfig>) -> Option<SizeLimit> {
    PROVIDERS
        .iter()
        .find_map(|provider| provider.size_limit(world, config))
}

pub(crate) fn tasks_for(world: &World, changed: &ObjectRef) -> impl Iterator<Item = Task> {
    PROVIDERS
        .iter()
        .flat_map(|provider| provider.tasks_for(world, changed))
}

pub(crate) fn plan(world: &World, object: &ObjectRef, now: Timestamp) -> Plan {
    PROVIDERS
        .iter()
        .find_map(|provider| provider.plan(world, object, now))
        .unwrap_or_default()
}
