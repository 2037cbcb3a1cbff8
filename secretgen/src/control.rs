//! The controller's loop, which takes a task from the queue, reconciles it and makes the planned writes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kindling_schemas::kinds::Kind;
use kindling_schemas::world::Affected;
use kindling_schemas::{Digest, ObjectRef, this_second};
use kindling_store::{Backoff, Dependency, Store, WriteError};
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, info_span};

use crate::join::Calls;
use crate::metrics::Metrics;
use crate::options::Options;
use crate::plan::{Plan, Task};
use crate::queue::{Priority, Queue};
use crate::reconciler::Reconciler;
use crate::triggers::{all_tasks, tasks_for};
use crate::writes::write_all;

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);
/// The loop waits this long at the start for every first list. A kind that is slower holds only its own tasks.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(5);
/// The loop checks this often whether the store, or a kind that tasks wait for, has become available.
const READY_POLL: Duration = Duration::from_millis(100);
/// The serving certificate depends on every live token, so changes to them are gathered for this long.
const CERT_DEBOUNCE: Duration = Duration::from_secs(1);
/// Timers run on a clock that stands still while the host sleeps, so none is left unchecked for longer.
const MAX_TIMER: Duration = Duration::from_secs(3600);
/// A batch of more objects than this is a whole list, as at the start, and is not urgent.
const BULK_THRESHOLD: usize = 100;

/// Runs until `stop`, and then finishes the writes that are under way.
pub async fn run(store: Store, options: Options, metrics: Metrics, stop: CancellationToken) {
    let _ = tokio::time::timeout(
        STARTUP_TIMEOUT,
        stop.run_until_cancelled(store.until_read()),
    )
    .await;
    let mut changes = store.subscribe();
    let mut controller = Controller::new(store, options, metrics);
    loop {
        while let Ok(affected) = changes.try_recv() {
            controller.enqueue(&affected);
        }
        while let Some(outcome) = controller.writers.try_join_next() {
            controller.finish(outcome);
        }
        while let Some(key) = controller.calls.try_next_finished() {
            controller.queue.push(Task::Join(key), Priority::Bulk);
        }
        let Some(idle_until) = controller.reconcile_next() else {
            tokio::task::consume_budget().await;
            if stop.is_cancelled() { break } else { continue }
        };
        tokio::select! {
            () = stop.cancelled() => break,
            Some(affected) = changes.recv() => controller.enqueue(&affected),
            Some(outcome) = controller.writers.join_next() => controller.finish(outcome),
            Some(key) = controller.calls.next_finished() => controller.queue.push(Task::Join(key), Priority::Bulk),
            () = sleep_until(idle_until) => {}
        }
    }
    std::mem::take(&mut controller.writers).join_all().await;
}

type Outcome = (Task, Result<(), WriteError>);

struct Controller {
    store: Store,
    reconciler: Reconciler,
    metrics: Metrics,
    queue: Queue,
    writers: JoinSet<Outcome>,
    /// The tasks of `writers`, each with a token that is cancelled when its writes are over.
    writing: HashMap<Task, CancellationToken>,
    calls: Calls,
    /// The delays of each task that is failing.
    backoff: HashMap<Task, Backoff>,
    /// Tasks wait here by the kind that each lacks, so that a held fleet costs one check and not one each.
    held: HashMap<Dependency, HashSet<Task>>,
    /// When to look next whether held tasks can go on.
    next_release: Instant,
    /// The Event that each task last planned.
    events: HashMap<Task, Digest>,
}

/// The loop is dropped where it stands when the Lease is lost.
impl Drop for Controller {
    fn drop(&mut self) {
        self.metrics.leader.set(0);
    }
}

impl Controller {
    fn new(store: Store, options: Options, metrics: Metrics) -> Self {
        metrics.leader.set(1);
        let mut queue = Queue::default();
        // Every Secret depends on the certificates.
        queue.push(Task::Certificates, Priority::Urgent);
        for task in all_tasks(&store.world(), &options) {
            queue.push(task, Priority::Bulk);
        }
        Self {
            store,
            reconciler: Reconciler::new(options),
            metrics,
            queue,
            writers: JoinSet::new(),
            writing: HashMap::new(),
            calls: Calls::default(),
            backoff: HashMap::new(),
            held: HashMap::new(),
            next_release: Instant::now(),
            events: HashMap::new(),
        }
    }

    fn enqueue(&mut self, affected: &Affected) {
        let is_bulk = affected.objects.len() > BULK_THRESHOLD;
        let world = self.store.world();
        for (kind, key) in &affected.objects {
            if *kind == Kind::Secret {
                for config in self.reconciler.join_readers.find([key]) {
                    self.queue.push(Task::Join(config.clone()), Priority::Bulk);
                }
            }
            for task in tasks_for(
                &world,
                &self.reconciler.options,
                &ObjectRef::new(*kind, key.clone()),
            ) {
                let priority = if is_bulk && task != Task::Certificates {
                    Priority::Bulk
                } else {
                    Priority::Urgent
                };
                self.queue.push(task, priority);
            }
        }
        if !affected.boot_configs.is_empty() {
            self.queue
                .run_by(&Task::Certificates, Instant::now() + CERT_DEBOUNCE);
        }
        for key in &affected.boot_configs {
            self.queue
                .push(Task::BootConfig(key.clone()), Priority::Bulk);
            if let Some(task) = self.reconciler.note_change(key) {
                self.queue.push(task, Priority::Bulk);
            }
        }
    }

    /// Reconciles one task. If there is none, it returns when to look again.
    fn reconcile_next(&mut self) -> Option<Instant> {
        let now = Instant::now();
        if now >= self.next_release {
            self.next_release = now + READY_POLL;
            let released = self
                .held
                .extract_if(|dependency, _| self.store.is_available(dependency));
            for task in released.flat_map(|(_, tasks)| tasks) {
                self.queue.push(task, Priority::Bulk);
            }
        }
        let Ok(world) = self.store.synced_world() else {
            return Some(now + READY_POLL);
        };
        let Some(task) = self.queue.pop(now) else {
            let release = (!self.held.is_empty()).then_some(self.next_release);
            let next = self.queue.next_timer().into_iter().chain(release).min();
            return Some(next.unwrap_or(now + MAX_TIMER));
        };
        let _span = info_span!("reconcile", object = %task).entered();
        let all_boot_configs = (Kind::BootConfig, Arc::default());
        let fleet_is_complete =
            task != Task::Certificates || self.store.is_available(&all_boot_configs);
        let time = this_second();
        let (gathered, dependencies) =
            self.reconciler
                .gather(&task, &world, time, fleet_is_complete);
        let missing = dependencies
            .into_iter()
            .find(|dependency| !self.store.is_available(dependency));
        if let Some(join) = gathered.join_task(&task, &world) {
            self.queue.push(join, Priority::Bulk);
        }
        drop(world);
        if let Some(missing) = missing {
            self.held.entry(missing).or_default().insert(task.clone());
            self.queue.done(task);
            return None;
        }
        // Certificates are kept while a namespace is unreadable, and planned again when it is back.
        if !fleet_is_complete {
            self.held
                .entry(all_boot_configs)
                .or_default()
                .insert(task.clone());
        }
        let plan = self.reconciler.reconcile(&task, gathered, time);
        self.start(task, plan, now);
        None
    }

    fn start(&mut self, task: Task, plan: Plan, now: Instant) {
        let Plan {
            mut writes,
            call,
            event,
            requeue_at,
            enqueue,
            waiting_since,
        } = plan;
        for other in enqueue {
            self.queue.push(other, Priority::Bulk);
        }
        match (call, &task) {
            (Some(call), _) => self.calls.start(&self.store, call),
            (None, Task::Join(key)) => self.calls.forget(key),
            (None, _) => {}
        }
        let wait = |at| Duration::try_from(Timestamp::now().duration_until(at)).unwrap_or_default();
        self.queue.set_timer(
            &task,
            requeue_at.map(|at| now + wait(at).min(MAX_TIMER)),
            Priority::Urgent,
        );
        if let Some(event) = event {
            let digest = Digest::of(&event.op);
            if self.events.insert(task.clone(), digest) != Some(digest) {
                writes.push(event);
            }
        } else {
            self.events.remove(&task);
        }
        if writes.is_empty() {
            self.backoff.remove(&task);
            return self.queue.done(task);
        }
        let store = self.store.clone();
        let metrics = self.metrics.clone();
        let earlier = self.writes_to_follow(&task);
        self.writing.insert(task.clone(), CancellationToken::new());
        let over = self.writing[&task].clone().drop_guard();
        let writer = async move {
            for write in earlier {
                write.cancelled().await;
            }
            let result = write_all(&store, &writes).await;
            if let (Ok(()), Some(since)) = (&result, waiting_since) {
                metrics.observe_secret(since);
            }
            drop(over);
            (task, result)
        };
        self.writers.spawn(writer.in_current_span());
    }

    /// Once a repaired profile's status is current, Helm takes that of its machines as final, so theirs comes first.
    fn writes_to_follow(&self, task: &Task) -> Vec<CancellationToken> {
        let Task::BootProfile(profile) = task else {
            return Vec::new();
        };
        let is_beside = |other: &Task| matches!(other, Task::BootConfig(key) if key.namespace == profile.namespace);
        self.writing
            .iter()
            .filter(|(other, _)| is_beside(other))
            .map(|(_, over)| over.clone())
            .collect()
    }

    fn finish(&mut self, outcome: Result<Outcome, JoinError>) {
        // No writer is ever cancelled. One that has panicked would leave its task running for good.
        let (task, result) =
            outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        self.writing.remove(&task);
        if let Err(WriteError::Failed(refusal)) = &result {
            self.reconciler.note_refusal(task.clone(), refusal);
        }
        if result.is_ok() {
            // The writes have changed the cache, which brings the task back if it has more to do.
            self.backoff.remove(&task);
        } else {
            let delay = self
                .backoff
                .entry(task.clone())
                .or_insert(Backoff::new(FIRST_RETRY_DELAY))
                .next_delay(MAX_RETRY_DELAY);
            // A conflict is routine. A namespace whose writes keep failing must not go ahead of the others.
            let priority = match result {
                Err(WriteError::Conflict) => Priority::Urgent,
                _ => Priority::Bulk,
            };
            self.queue
                .set_timer(&task, Some(Instant::now() + delay), priority);
        }
        self.queue.done(task);
    }
}
