//! The loop: take a task, plan it, carry the plan out.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::kinds::Kind;
use kindling_schemas::world::Affected;
use kindling_schemas::{Digest, Op, Write, whole_seconds};
use kindling_store::{Backoff, Store, WriteError};
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

use crate::Options;
use crate::dependencies::{self, HeldTasks};
use crate::metrics::{Metrics, waiting_since};
use crate::plan::{Plan, Planner, Task, Verdict};
use crate::queue::{Priority, Queue};

/// How many tasks may be writing at once.
const WRITERS: usize = 16;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// How long to wait at the start for every first list. A kind that is slower holds only its own tasks.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(5);
/// How often to look whether the store, or a kind that tasks wait for, has become available.
const READY_POLL: Duration = Duration::from_millis(100);
/// The serving certificate depends on every live token, so changes to them are gathered for this long.
const SURVEY: Duration = Duration::from_secs(1);
/// Timers run on a clock that stands still while the host sleeps, so none is left unchecked for longer.
const LONGEST_TIMER: Duration = Duration::from_secs(3600);

/// Runs until `stop`, and then finishes the writes that are under way.
pub async fn run(store: Store, options: Options, metrics: Metrics, stop: CancellationToken) {
    let _ = tokio::time::timeout(
        STARTUP_TIMEOUT,
        stop.run_until_cancelled(store.until_read()),
    )
    .await;
    let mut changes = store.subscribe();
    let mut control = Control::new(store, options, metrics);
    loop {
        while let Ok(affected) = changes.try_recv() {
            control.notice(&affected);
        }
        while let Some(outcome) = control.writers.try_join_next() {
            control.finish(outcome);
        }
        let Some(idle_until) = control.step() else {
            tokio::task::consume_budget().await;
            if stop.is_cancelled() { break } else { continue }
        };
        tokio::select! {
            () = stop.cancelled() => break,
            Some(affected) = changes.recv() => control.notice(&affected),
            Some(outcome) = control.writers.join_next() => control.finish(outcome),
            () = sleep_until(idle_until) => {}
        }
    }
    std::mem::take(&mut control.writers).join_all().await;
}

type Outcome = (Task, Result<(), WriteError>);

struct Control {
    store: Store,
    planner: Planner,
    metrics: Metrics,
    queue: Queue,
    writers: JoinSet<Outcome>,
    /// The delays of each task that is failing.
    backoff: HashMap<Task, Backoff>,
    held: HeldTasks,
    /// When to look next whether held tasks can go on.
    next_release: Instant,
    /// The notice that each task last gave.
    notices: HashMap<Task, Digest>,
}

/// The loop is dropped where it stands when the Lease is lost.
impl Drop for Control {
    fn drop(&mut self) {
        self.metrics.leader.set(0);
    }
}

impl Control {
    fn new(store: Store, options: Options, metrics: Metrics) -> Self {
        metrics.leader.set(1);
        let (planner, mut queue) = (Planner::new(options), Queue::default());
        // Every Secret depends on it.
        queue.push(Task::Certificates, Priority::Urgent);
        for task in planner.all_tasks(&store.world()) {
            queue.push(task, Priority::Bulk);
        }
        Self {
            store,
            planner,
            metrics,
            queue,
            writers: JoinSet::new(),
            backoff: HashMap::new(),
            held: HeldTasks::default(),
            next_release: Instant::now(),
            notices: HashMap::new(),
        }
    }

    fn notice(&mut self, affected: &Affected) {
        // A whole list, as at the start, is no more urgent than any other sweep.
        let priority = if affected.objects.len() > 100 {
            Priority::Bulk
        } else {
            Priority::Urgent
        };
        for task in self.planner.tasks_for(affected, &self.store.world()) {
            let priority = if task == Task::Certificates {
                Priority::Urgent
            } else {
                priority
            };
            self.queue.push(task, priority);
        }
        if !affected.boot_configs.is_empty() {
            self.queue
                .run_by(&Task::Certificates, Instant::now() + SURVEY);
        }
        for key in &affected.boot_configs {
            self.queue
                .push(Task::BootConfig(key.clone()), Priority::Bulk);
        }
    }

    /// Plans one task. If there is none to plan, returns when to look again.
    fn step(&mut self) -> Option<Instant> {
        let now = Instant::now();
        if self.writers.len() >= WRITERS {
            return Some(now + LONGEST_TIMER);
        }
        if now >= self.next_release {
            self.next_release = now + READY_POLL;
            for task in self.held.release(|it| self.store.is_available(it)) {
                self.queue.push(task, Priority::Bulk);
            }
        }
        let (waiting, task, plan) = {
            let Ok(world) = self.store.whole_world() else {
                return Some(now + READY_POLL);
            };
            let Some(task) = self.queue.pop(now) else {
                let release = (!self.held.is_empty()).then_some(self.next_release);
                let next = self.queue.next_timer().into_iter().chain(release).min();
                return Some(next.unwrap_or(now + LONGEST_TIMER));
            };
            let mut needed =
                dependencies::of_task(&task, &self.planner.options, &world).into_iter();
            if let Some(missing) = needed.find(|it| !self.store.is_available(it)) {
                self.held.hold(task.clone(), missing);
                self.queue.done(task);
                return None;
            }
            // Certificates are kept while a namespace is unreadable, and planned again when it is back.
            let all_boot_configs = (Kind::BootConfig, Arc::default());
            let fleet_is_complete =
                task != Task::Certificates || self.store.is_available(&all_boot_configs);
            if !fleet_is_complete {
                self.held.hold(task.clone(), all_boot_configs);
            }
            let time = whole_seconds(Timestamp::now());
            let plan = self.planner.plan(&task, &world, time, fleet_is_complete);
            (waiting_since(&world, &task, &plan.writes), task, plan)
        };
        self.start(task, plan, waiting, now);
        None
    }

    fn start(&mut self, task: Task, plan: Plan, waiting: Option<Timestamp>, now: Instant) {
        let Plan {
            mut writes,
            notice,
            recheck,
            wake,
        } = plan;
        for other in wake {
            self.queue.push(other, Priority::Bulk);
        }
        let wait = |at| Duration::try_from(Timestamp::now().duration_until(at)).unwrap_or_default();
        self.queue
            .set_timer(&task, recheck.map(|at| now + wait(at).min(LONGEST_TIMER)));
        match notice {
            Some(notice) => {
                let digest = Digest::of(&notice.op);
                writes.extend(
                    (self.notices.insert(task.clone(), digest) != Some(digest)).then_some(notice),
                );
            }
            None => drop(self.notices.remove(&task)),
        }
        if writes.is_empty() {
            self.backoff.remove(&task);
            return self.queue.done(task);
        }
        let (store, metrics) = (self.store.clone(), self.metrics.clone());
        self.writers.spawn(async move {
            let result = carry_out(&store, &writes).await;
            if let (Ok(()), Some(since)) = (&result, waiting) {
                metrics.secret_made(since);
            }
            (task, result)
        });
    }

    fn finish(&mut self, outcome: Result<Outcome, JoinError>) {
        // No writer is ever cancelled. One that has panicked would leave its task running for good.
        let (task, result) =
            outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        if let Err(WriteError::Failed(refusal)) = &result {
            self.planner
                .refusals
                .insert(task.clone(), Verdict::no("WriteRefused", refusal));
        }
        if result.is_ok() {
            // The writes have changed the cache, which brings the task back if it has more to do.
            self.backoff.remove(&task);
        } else {
            let backoff = self.backoff.entry(task.clone());
            let delay = backoff
                .or_insert(Backoff::new(FIRST_RETRY))
                .next_delay(LAST_RETRY);
            self.queue.set_timer(&task, Some(Instant::now() + delay));
        }
        self.queue.done(task);
    }
}

async fn carry_out(store: &Store, writes: &[Write]) -> Result<(), WriteError> {
    for write in writes {
        match (store.write(write).await, &write.op) {
            (Ok(()), Op::Create(_) | Op::Delete { .. }) => info!("{write}: done"),
            (Ok(()), _) => debug!("{write}: done"),
            // An Event is not worth holding anything up for.
            (Err(error), Op::Event { .. }) => warn!("cannot {write}: {error}"),
            (Err(WriteError::Conflict), _) => {
                debug!("{write}: it has changed");
                return Err(WriteError::Conflict);
            }
            (Err(error), _) => {
                let message = format!("cannot {write}: {error}");
                warn!("{}", OneLine(&message));
                return Err(if let WriteError::Failed(_) = error {
                    WriteError::Failed(message)
                } else {
                    error
                });
            }
        }
    }
    Ok(())
}
