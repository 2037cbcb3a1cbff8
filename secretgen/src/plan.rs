//! Tasks, plans, and which planner takes which task.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use kindling_render::Renderer;
use kindling_schemas::kinds::{BootConfig, Kind, Object, Secret};
use kindling_schemas::world::Affected;
use kindling_schemas::{Digest, Key, World, Write, names};

use crate::adapters::{cluster_api, machine_api, pools};
use crate::boot_config::adoption;
use crate::pki::{self, Certificates};
use crate::{Options, boot_config};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Task {
    Certificates,
    Webhook,
    /// A pool's shared BootConfig in one pool namespace.
    Pool(Key),
    Machine(Key),
    BootConfig(Key),
    Placeholder(Key),
    /// An adopted Secret whose label is gone. It may have no BootConfig any more.
    Release(Key),
}

/// The next steps of a task. After any write, the task is planned again.
#[derive(Default)]
pub(crate) struct Plan {
    /// In order, up to the first that fails.
    pub(crate) writes: Vec<Write>,
    /// An Event about a lasting state. It is recorded once, however often it is planned.
    pub(crate) notice: Option<Write>,
    /// When the plan would change with no object changing.
    pub(crate) recheck: Option<Timestamp>,
    /// Other tasks that this one has given work to.
    pub(crate) wake: Vec<Task>,
}

impl Plan {
    pub(crate) fn writing(writes: impl IntoIterator<Item = Write>) -> Self {
        Self {
            writes: writes.into_iter().collect(),
            ..Self::default()
        }
    }

    pub(crate) fn noting(event: Write) -> Self {
        Self {
            notice: Some(event),
            ..Self::default()
        }
    }
}

/// Whether something holds, and why: a condition before it has a name and a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub(crate) holds: bool,
    pub(crate) reason: Cow<'static, str>,
    pub(crate) message: String,
}

impl Verdict {
    pub(crate) fn yes(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            holds: true,
            reason: reason.into(),
            message: message.into(),
        }
    }

    pub(crate) fn no(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            holds: false,
            reason: reason.into(),
            message: message.into(),
        }
    }
}

/// All that it remembers follows from the world, and is kept only to save work.
pub(crate) struct Planner {
    pub(crate) options: Options,
    pub(crate) renderer: Renderer,
    pub(crate) certificates: Certificates,
    /// ConfigValid for each BootConfig, with the digest of the inputs that it is for.
    pub(crate) validity: HashMap<Key, (Digest, Verdict)>,
    /// Why a task's last write was refused. Its next plan makes that known before it tries again.
    pub(crate) refusals: HashMap<Task, Verdict>,
}

impl Planner {
    pub(crate) fn new(options: Options) -> Self {
        let (renderer, certificates, validity, refusals) = Default::default();
        Self {
            options,
            renderer,
            certificates,
            validity,
            refusals,
        }
    }

    /// `fleet_is_complete` is false while the BootConfigs of some watched namespace cannot be read.
    pub(crate) fn plan(
        &mut self,
        task: &Task,
        world: &World,
        now: Timestamp,
        fleet_is_complete: bool,
    ) -> Plan {
        let refusal = self.refusals.remove(task);
        match task {
            Task::Certificates => {
                let before = self.certificates.clone();
                let mut plan = pki::plan(
                    &mut self.certificates,
                    &self.options,
                    world,
                    now,
                    fleet_is_complete,
                );
                // With an outside CA, the only write is a note that no machine depends on.
                if refusal.is_some() && self.options.ca_from.is_none() && !plan.writes.is_empty() {
                    self.certificates.health = refusal;
                }
                if self.certificates != before {
                    plan.wake.extend(
                        world
                            .all::<BootConfig>()
                            .map(|config| Task::BootConfig(config.meta.key.clone())),
                    );
                }
                plan
            }
            Task::Webhook => pki::webhook::plan(&self.options, world, now),
            Task::Pool(key) => pools::plan(world, key),
            Task::Machine(key) => machine_api::plan(world, key, now),
            Task::BootConfig(key) => boot_config::plan(self, world, key, refusal, now),
            Task::Release(key) => {
                Plan::writing(withdrawn(world, key).and_then(|secret| adoption::release(&secret)))
            }
            Task::Placeholder(key) => machine_api::plan_placeholder(world, key),
        }
    }

    /// Every task that the world as it stands gives rise to.
    pub(crate) fn all_tasks(&self, world: &World) -> Vec<Task> {
        let objects = Kind::ALL.iter().flat_map(|kind| world.all_any(*kind));
        let affected = Affected {
            objects: objects
                .map(|object| (object.kind(), object.meta().key.clone()))
                .collect(),
            ..Affected::default()
        };
        [Task::Certificates, Task::Webhook]
            .into_iter()
            .chain(self.tasks_for(&affected, world))
            .collect()
    }

    /// The tasks for the objects that changed themselves.
    pub(crate) fn tasks_for(&self, affected: &Affected, world: &World) -> Vec<Task> {
        let mut tasks = Vec::new();
        let certificates = [
            self.options.ca_key(),
            self.options.serving_secret.clone(),
            self.options.bundle().object,
        ];
        for (kind, key) in &affected.objects {
            match kind {
                Kind::Secret | Kind::ConfigMap if certificates.contains(key) => {
                    tasks.push(Task::Certificates)
                }
                Kind::Secret if *key == self.options.webhook_secret() => tasks.push(Task::Webhook),
                Kind::WebhookConfig => tasks.push(Task::Webhook),
                Kind::Secret if *key.name == *names::PLACEHOLDER_SECRET => {
                    tasks.push(Task::Placeholder(key.clone()))
                }
                Kind::Secret if withdrawn(world, key).is_some() => {
                    tasks.push(Task::Release(key.clone()))
                }
                Kind::Secret => tasks.extend(
                    owners_of_secret(world, key)
                        .into_iter()
                        .flat_map(of_machine),
                ),
                Kind::Machine => tasks.extend(of_machine(key.clone())),
                Kind::BootConfig => {
                    tasks.extend(of_machine(key.clone()));
                    tasks.extend(
                        (world.pool_access().namespaces.contains(&*key.namespace)
                            && world.pool(&key.name).is_ok())
                        .then(|| Task::Pool(key.clone())),
                    );
                }
                Kind::CapiMachine | Kind::CapiCluster => tasks.extend(
                    cluster_api::concerned(world, *kind, key)
                        .into_iter()
                        .map(Task::BootConfig),
                ),
                Kind::Pool => tasks.extend(pools::shared_keys(world, key).map(Task::Pool)),
                _ => {}
            }
        }
        tasks
    }
}

fn withdrawn(world: &World, key: &Key) -> Option<Arc<Object<Secret>>> {
    world
        .get::<Secret>(key)
        .filter(|secret| adoption::is_withdrawn(secret))
}

/// A Machine and its BootConfig have one name, and each waits on the other.
fn of_machine(key: Key) -> [Task; 2] {
    [Task::Machine(key.clone()), Task::BootConfig(key)]
}

/// The BootConfigs whose Secret this is, or would be.
fn owners_of_secret(world: &World, secret: &Key) -> Vec<Key> {
    let Some(stem) = secret.name.strip_suffix(names::SECRET_SUFFIX) else {
        return Vec::new();
    };
    let mut owners = vec![secret.sibling(stem)];
    if names::may_be_shortened(&secret.name) {
        match world
            .get::<Secret>(secret)
            .as_ref()
            .and_then(|secret| secret.meta.annotation(names::BOOT_CONFIG))
        {
            Some(name) => owners.push(secret.sibling(name)),
            None => owners.extend(
                (world
                    .in_namespace::<BootConfig>(&secret.namespace)
                    .map(|config| config.meta.key.clone()))
                .filter(|key| names::secret_name(&key.name) == *secret.name),
            ),
        }
    }
    owners
}
