//! Takes one task from the cache to a plan, in two steps.
//!
//! [`Reconciler::gather`] runs under the cache's lock, and only collects inputs or makes a plan that is cheap.
//! [`Reconciler::reconcile`] runs after the lock is released. It renders, draws tokens and generates keys.
//! The planners that it calls keep no state and write no log, so both are here.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::MultiMap;
use kindling_schemas::diagnostic::summary;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::{BootConfig, BootProfile, IPAM_KINDS, Kind, Object, Secret};
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Key, ObjectRef, Reason, Token, World};
use kindling_store::Dependency;
use kindling_store::cluster::BootstrapToken;
use tracing::warn;

use crate::address_claims::{ClaimInputs, ClaimRefusals};
use crate::boot_config::{self, ReconcileContext};
use crate::boot_profile::{self, ProfileInputs, Selections, Verdict};
use crate::condition::ConditionState;
use crate::join::{self, JoinContext};
use crate::options::Options;
use crate::pki::{CertificateInputs, Certificates, WebhookError, WebhookInputs, random};
use crate::plan::{Plan, Task};
use crate::providers::{self, Gate};
use crate::user_data::adoption;
use crate::user_data::layout::secret_key;
use crate::validity::ValidityCache;

/// A BootConfig's key, with its inputs and its oldest spec unless it is gone.
type ChangedMachine = (Key, Option<(MachineInputs, Option<Spec>)>);

/// What a task has taken from the cache.
pub(crate) enum Gathered {
    /// The task needs nothing that is costly, so it is planned already.
    Planned(Plan),
    Certificates(CertificateInputs),
    Webhook(WebhookInputs),
    Join(Box<JoinContext>),
    AddressClaims(Key, Option<Box<ClaimInputs>>),
    BootProfile(Box<ProfileInputs>),
    Selections(Vec<ChangedMachine>),
    BootConfig(Box<ReconcileContext>),
}

impl Gathered {
    /// Returns the machines that the task may render.
    fn machines(&self) -> Vec<&MachineInputs> {
        match self {
            Self::BootConfig(context) => vec![&context.inputs],
            Self::BootProfile(inputs) => Vec::from_iter(&inputs.alone),
            Self::Selections(machines) => machines
                .iter()
                .filter_map(|(_, it)| it.as_ref())
                .map(|(inputs, _)| inputs)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the task that keeps the join token of a task's BootConfig, if that asks for one or still has one.
    ///
    /// Whatever concerns a BootConfig may concern its join token. The others are spared a second task.
    pub(crate) fn join_task(&self, task: &Task, world: &World) -> Option<Task> {
        let Task::BootConfig(key) = task else {
            return None;
        };
        let asks = matches!(self, Self::BootConfig(context) if context.inputs.join().is_some());
        let has_one = || {
            world
                .get_any(Kind::Secret, &kindling_schemas::join::secret_key(key))
                .is_some()
        };
        (asks || has_one()).then(|| Task::Join(key.clone()))
    }
}

/// All that it remembers follows from the world, and is kept only to save work.
pub(crate) struct Reconciler {
    pub(crate) options: Arc<Options>,
    certificates: Arc<Certificates>,
    validity: ValidityCache,
    /// A namespace is here while it has a profile whose status is kept.
    selections: HashMap<Arc<str>, Selections>,
    claim_refusals: ClaimRefusals,
    /// The BootConfigs whose join token was last planned from each Secret, whether that exists or not.
    pub(crate) join_readers: MultiMap<Key, Key>,
    /// This holds why each task's last write was refused, until its next plan has made that known.
    refusals: HashMap<Task, ConditionState>,
}

impl Reconciler {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            options: Arc::new(options),
            certificates: Arc::default(),
            validity: ValidityCache::default(),
            selections: HashMap::new(),
            claim_refusals: ClaimRefusals::default(),
            join_readers: MultiMap::default(),
            refusals: HashMap::new(),
        }
    }

    /// Notes that a BootConfig's inputs have changed, and returns the task that tells its profiles, if there may be any.
    pub(crate) fn note_change(&mut self, config: &Key) -> Option<Task> {
        self.selections.get_mut(&config.namespace)?.note(config);
        Some(Task::Selections(config.namespace.clone()))
    }

    pub(crate) fn note_refusal(&mut self, task: Task, why: &str) {
        self.refusals
            .insert(task, ConditionState::failed(Reason::WriteRefused, why));
    }

    /// Returns the task's inputs, and the kinds and namespaces that they were read from or will be written to.
    ///
    /// The inputs may be used only while all of those are available, since what cannot be seen looks absent.
    /// `fleet_is_complete` is false while the BootConfigs of some watched namespace cannot be read.
    pub(crate) fn gather(
        &mut self,
        task: &Task,
        world: &World,
        now: Timestamp,
        fleet_is_complete: bool,
    ) -> (Gathered, BTreeSet<Dependency>) {
        let mut dependencies = BTreeSet::new();
        let mut depend_on = |kind: Kind, key: &Key| {
            let namespace = if kind.is_namespaced() {
                key.namespace.clone()
            } else {
                Arc::default()
            };
            dependencies.insert((kind, namespace));
        };
        let gathered = match task {
            Task::Certificates => {
                let bundle = self.options.bundle();
                depend_on(bundle.kind, &bundle.object);
                depend_on(Kind::Secret, &self.options.serving_secret);
                depend_on(Kind::Secret, &self.options.ca_key());
                Gathered::Certificates(CertificateInputs::gather(
                    world,
                    &self.options,
                    fleet_is_complete,
                ))
            }
            Task::Webhook => {
                depend_on(Kind::Secret, &self.options.webhook_secret());
                depend_on(Kind::WebhookConfig, &Key::default());
                WebhookInputs::gather(world, &self.options)
                    .map_or(Gathered::Planned(Plan::default()), Gathered::Webhook)
            }
            Task::Join(key) => {
                depend_on(Kind::BootConfig, key);
                depend_on(Kind::Secret, key);
                let context = JoinContext::gather(world, key, now, &mut dependencies);
                self.join_readers.set(key, context.secrets_read());
                Gathered::Join(Box::new(context))
            }
            Task::AddressClaims(key) => {
                let inputs = ClaimInputs::gather(world, key, now, &mut dependencies);
                Gathered::AddressClaims(key.clone(), inputs.map(Box::new))
            }
            Task::Release(key) => {
                depend_on(Kind::Secret, key);
                let secret = world
                    .get::<Secret>(key)
                    .filter(|secret| adoption::is_withdrawn(secret));
                Gathered::Planned(Plan::writing(
                    secret.and_then(|secret| adoption::release(&secret)),
                ))
            }
            Task::Provider(object) => {
                for kind in [object.kind, Kind::BootConfig, Kind::Secret] {
                    depend_on(kind, &object.key);
                }
                if world.pool_access().allows(&object.key.namespace) {
                    depend_on(Kind::Pool, &object.key);
                }
                Gathered::Planned(providers::plan(world, object, now))
            }
            Task::BootProfile(key) => {
                depend_on(Kind::BootProfile, key);
                depend_on(Kind::BootConfig, key);
                self.gather_profile(world, key)
            }
            Task::Selections(namespace) => {
                depend_on(Kind::BootConfig, &Key::new(namespace, ""));
                let selections = self.selections.get(namespace);
                let batch = selections.into_iter().flat_map(Selections::next_batch);
                let machine = |config: Arc<Object<BootConfig>>| {
                    let oldest_spec = oldest_spec(world, &config);
                    (world.inputs(config), oldest_spec)
                };
                let machines =
                    batch.map(|key| (key.clone(), world.get_undeleted(key).map(machine)));
                Gathered::Selections(machines.collect())
            }
            Task::BootConfig(key) => {
                depend_on(Kind::BootConfig, key);
                depend_on(Kind::Secret, key);
                match world.get_undeleted(key) {
                    Some(config) => self.gather_boot_config(world, config, now, &mut dependencies),
                    None => {
                        self.validity.forget(key);
                        self.claim_refusals.forget(key);
                        Gathered::Planned(Plan::default())
                    }
                }
            }
        };
        for inputs in gathered.machines() {
            dependencies.append(&mut inputs.dependencies());
            // The Secret never waits for an address.
            dependencies.retain(|(kind, _)| !IPAM_KINDS.contains(kind));
        }
        (gathered, dependencies)
    }

    fn gather_profile(&mut self, world: &World, key: &Key) -> Gathered {
        // The CRD gives every profile a generation. A folder, or an older CRD, has no status to keep.
        let profile = world.get::<BootProfile>(key);
        let Some(profile) = profile.filter(|it| it.body.status().observed_generation.is_some())
        else {
            let selections = self.selections.get_mut(&key.namespace);
            if selections.is_some_and(|it| !it.forget(key)) {
                self.selections.remove(&key.namespace);
            }
            return Gathered::Planned(Plan::default());
        };
        let selections = self.selections.entry(key.namespace.clone()).or_default();
        if selections.is_counted(world, &profile) {
            return Gathered::BootProfile(Box::new(ProfileInputs::gather(
                world, selections, profile,
            )));
        }
        Gathered::Planned(Plan {
            enqueue: vec![Task::Selections(key.namespace.clone())],
            ..Plan::default()
        })
    }

    fn gather_boot_config(
        &self,
        world: &World,
        config: Arc<Object<BootConfig>>,
        now: Timestamp,
        dependencies: &mut BTreeSet<Dependency>,
    ) -> Gathered {
        let key = &config.meta.key;
        let provider = providers::claimant(world, &config, dependencies);
        let (machine, preparation) = match provider.gate(world, &config, now) {
            Gate::Open {
                machine,
                preparation,
            } => (machine, preparation),
            Gate::Skip(until) => return Gathered::Planned(Plan::default().requeued_at(until)),
            Gate::Blocked(kind, state) => {
                return Gathered::Planned(boot_config::plan_blocked(
                    world, &config, kind, state, now,
                ));
            }
        };
        Gathered::BootConfig(Box::new(ReconcileContext {
            options: self.options.clone(),
            certificates: self.certificates.clone(),
            secret: world.get(&secret_key(key)),
            provider,
            machine: machine
                .as_ref()
                .and_then(|machine| provider.observe(world, &machine.object_ref())),
            event_target: machine.unwrap_or_else(|| config.clone()),
            preparation,
            oldest_spec: oldest_spec(world, &config),
            has_address_claims: !world.address_claims(key).is_empty(),
            format: provider.secret_format(world, &config),
            size_limit: providers::size_limit(world, &config),
            inputs: world.inputs(config),
            now,
        }))
    }

    pub(crate) fn reconcile(&mut self, task: &Task, gathered: Gathered, now: Timestamp) -> Plan {
        let refusal = self.refusals.remove(task);
        match gathered {
            Gathered::Planned(mut plan) => {
                if let (Task::Provider(machine), Some(refusal)) = (task, refusal) {
                    self.pass_on_refused_patch(machine, &refusal, &mut plan);
                }
                plan
            }
            Gathered::Certificates(inputs) => self.reconcile_certificates(&inputs, refusal, now),
            Gathered::Join(context) => join::plan(
                &context,
                random().ok().map(BootstrapToken::from_random),
                now,
            ),
            Gathered::Webhook(inputs) => {
                inputs
                    .reconcile(&self.options, now)
                    .unwrap_or_else(|error| {
                        warn!("{error}");
                        match error {
                            WebhookError::NoConfig { renew_at, .. } => {
                                Plan::default().requeued_at(Some(renew_at))
                            }
                            _ => Plan::default(),
                        }
                    })
            }
            Gathered::BootProfile(inputs) => match self.selections.get_mut(&task.namespace()) {
                Some(selections) => {
                    boot_profile::plan(&inputs, selections, &self.validity.renderer, now)
                }
                None => Plan::default(),
            },
            Gathered::Selections(machines) => self.reconcile_selections(task, machines),
            Gathered::AddressClaims(key, inputs) => {
                let writes = inputs.map(|it| it.writes()).unwrap_or_default();
                self.claim_refusals.plan(key, writes, refusal)
            }
            Gathered::BootConfig(context) => {
                let key = &context.inputs.config.meta.key;
                let validate = || {
                    let valid = self
                        .validity
                        .check(&context.inputs, context.oldest_spec)
                        .state
                        .clone();
                    with_join_problem(self.claim_refusals.explain(key, valid), &context)
                };
                let mut plan = boot_config::plan(
                    &context,
                    random().ok().map(Token::from_random).as_ref(),
                    refusal,
                    validate,
                );
                if context.has_address_claims || context.inputs.uses_address_pools() {
                    plan.enqueue.push(Task::AddressClaims(key.clone()));
                }
                plan
            }
        }
    }

    fn reconcile_selections(&mut self, task: &Task, machines: Vec<ChangedMachine>) -> Plan {
        let Some(selections) = self.selections.get_mut(&task.namespace()) else {
            return Plan::default();
        };
        for (key, machine) in machines {
            let verdicts = match machine {
                Some((inputs, oldest_spec)) if !inputs.profiles().is_empty() => {
                    Verdict::on_each(&inputs, self.validity.check(&inputs, oldest_spec))
                }
                _ => Vec::new(),
            };
            selections.record(&key, verdicts);
        }
        Plan {
            enqueue: match selections.finish() {
                Some(profiles) => profiles.into_iter().map(Task::BootProfile).collect(),
                None => vec![task.clone()],
            },
            ..Plan::default()
        }
    }

    /// A machine has no condition of Kindling's, so the BootConfig of its name shows that it cannot be patched.
    fn pass_on_refused_patch(
        &mut self,
        machine: &ObjectRef,
        refusal: &ConditionState,
        plan: &mut Plan,
    ) {
        if matches!(&plan.writes[..], [patch] if patch.kind == machine.kind && patch.key == machine.key)
        {
            let task = Task::BootConfig(machine.key.clone());
            let message = format!(
                "the Machine cannot be pointed at its Secret, so it is not launched; correct what is refused: {}",
                refusal.message
            );
            let state = ConditionState::failed(Reason::PatchRefused, message);
            self.refusals.entry(task.clone()).or_insert(state);
            plan.enqueue.push(task);
        }
    }

    fn reconcile_certificates(
        &mut self,
        inputs: &CertificateInputs,
        refusal: Option<ConditionState>,
        now: Timestamp,
    ) -> Plan {
        let (next, mut plan) = self
            .certificates
            .reconcile(inputs, &self.options, refusal, now);
        if let Some(health) = &next.health
            && !health.is_true
            && next.health != self.certificates.health
        {
            warn!(reason = health.reason, "{}", health.message);
        }
        if next != *self.certificates {
            plan.enqueue = inputs
                .boot_configs
                .iter()
                .map(|config| Task::BootConfig(config.meta.key.clone()))
                .collect();
            self.certificates = Arc::new(next);
        }
        plan
    }
}

/// Returns the oldest spec that similar machines have lately asked for, if this one may still fetch.
fn oldest_spec(world: &World, config: &Object<BootConfig>) -> Option<Spec> {
    let will_fetch = config.body.token_ending().is_none();
    world.oldest_spec_beside(config).filter(|_| will_fetch)
}

/// A config cannot be served without its join token. That is no fault while the machine may not have one.
fn with_join_problem(valid: ConditionState, context: &ReconcileContext) -> ConditionState {
    match context.inputs.join_problem(context.now) {
        Some(problem) if valid.is_true && context.inputs.may_join() => {
            ConditionState::failed(problem.reason, summary([&problem]))
        }
        _ => valid,
    }
}
