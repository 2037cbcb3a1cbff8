//! The kinds and namespaces that a task reads or writes, and the tasks that wait for one of them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use kindling_schemas::kinds::{BootConfig, Kind};
use kindling_schemas::{Key, World, names};
use kindling_store::Dependency;

use crate::Options;
use crate::adapters::cluster_api;
use crate::plan::Task;

/// A task is planned only while all of these are available, since it would take what it cannot see for absent.
pub(crate) fn of_task(task: &Task, options: &Options, world: &World) -> BTreeSet<Dependency> {
    let beside = |key: &Key, kinds: &[Kind]| -> BTreeSet<Dependency> {
        let namespace = |kind: Kind| match kind.is_namespaced() {
            true => key.namespace.clone(),
            false => Arc::default(),
        };
        kinds.iter().map(|kind| (*kind, namespace(*kind))).collect()
    };
    match task {
        Task::Certificates => {
            let bundle = options.bundle();
            let mut all = beside(&bundle.object, &[bundle.kind]);
            all.append(&mut beside(&options.serving_secret, &[Kind::Secret]));
            all.append(&mut beside(&options.ca_key(), &[Kind::Secret]));
            all
        }
        Task::Webhook => beside(
            &options.webhook_secret(),
            &[Kind::Secret, Kind::WebhookConfig],
        ),
        Task::Pool(key) => beside(key, &[Kind::Pool, Kind::BootConfig]),
        Task::Placeholder(key) | Task::Release(key) => beside(key, &[Kind::Secret]),
        Task::Machine(key) => {
            let mut all = beside(key, &[Kind::Machine, Kind::BootConfig, Kind::Secret]);
            if world.pool_access().allows(&key.namespace) {
                all.append(&mut beside(key, &[Kind::Pool]));
            }
            all
        }
        Task::BootConfig(key) => {
            let mut all = beside(key, &[Kind::BootConfig, Kind::Secret]);
            if let Some(config) = world.get::<BootConfig>(key) {
                if config.meta.annotation(names::MACHINE_ID).is_some() {
                    all.append(&mut beside(key, &[Kind::Machine]));
                } else if cluster_api::is_claimed(world, &config) {
                    all.append(&mut beside(key, &[Kind::CapiMachine, Kind::CapiCluster]));
                }
                all.append(&mut world.inputs(config).dependencies());
            }
            all
        }
    }
}

/// Tasks by the dependency that each waits for, so that a held fleet costs one check and not one each.
#[derive(Default)]
pub(crate) struct HeldTasks(HashMap<Dependency, HashSet<Task>>);

impl HeldTasks {
    pub(crate) fn hold(&mut self, task: Task, until: Dependency) {
        self.0.entry(until).or_default().insert(task);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn release(&mut self, is_available: impl Fn(&Dependency) -> bool) -> Vec<Task> {
        let released = self.0.extract_if(|dependency, _| is_available(dependency));
        released.flat_map(|(_, tasks)| tasks).collect()
    }
}
