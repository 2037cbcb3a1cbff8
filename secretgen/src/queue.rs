//! The order in which tasks run.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use tokio::time::Instant;

use crate::plan::Task;

/// At most this many tasks of one namespace run at once, since a tenant's admission webhook can make them hang.
const MAX_RUNNING_IN_NAMESPACE: usize = 16;
/// Once this many tasks are running in all, only a namespace with none may start another.
const MAX_RUNNING: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// The task's own object changed. Someone may be waiting for it.
    Urgent,
    /// The task is one of many that a single change concerns, such as a new CA.
    Bulk,
}

/// The tasks of one namespace.
#[derive(Default)]
struct Namespace {
    /// There is one line for each priority, and each entry has its place in the order of all namespaces. A
    /// promoted task leaves a dead entry behind, which [`Queue::waiting`] tells from a live one.
    lines: [VecDeque<(u64, Task)>; 2],
    running: usize,
}

/// A task waits at most once, and never runs twice at a time.
#[derive(Default)]
pub(crate) struct Queue {
    /// A namespace is forgotten once it has no task that waits or runs.
    namespaces: HashMap<Arc<str>, Namespace>,
    next_place: u64,
    waiting: HashMap<Task, Priority>,
    running: HashSet<Task>,
    timers: BTreeSet<(Instant, Task)>,
    deadlines: HashMap<Task, (Instant, Priority)>,
}

impl Queue {
    pub(crate) fn push(&mut self, task: Task, priority: Priority) {
        if self
            .waiting
            .get(&task)
            .is_none_or(|current| priority < *current)
        {
            self.waiting.insert(task.clone(), priority);
            if !self.running.contains(&task) {
                self.join_line(task, priority);
            }
        }
    }

    fn join_line(&mut self, task: Task, priority: Priority) {
        self.next_place += 1;
        let namespace = self.namespaces.entry(task.namespace()).or_default();
        namespace.lines[priority as usize].push_back((self.next_place, task));
    }

    /// Replaces the task's timer. When that fires, the task is pushed with this priority.
    pub(crate) fn set_timer(&mut self, task: &Task, at: Option<Instant>, priority: Priority) {
        if let Some((old, _)) = self.deadlines.remove(task) {
            self.timers.remove(&(old, task.clone()));
        }
        if let Some(at) = at {
            self.deadlines.insert(task.clone(), (at, priority));
            self.timers.insert((at, task.clone()));
        }
    }

    /// Brings the task's timer forward, if it is later than this.
    pub(crate) fn run_by(&mut self, task: &Task, at: Instant) {
        if self
            .deadlines
            .get(task)
            .is_none_or(|(deadline, _)| at < *deadline)
        {
            self.set_timer(task, Some(at), Priority::Urgent);
        }
    }

    pub(crate) fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Returns the next task of a namespace that may start one. The task counts as running until `done`.
    pub(crate) fn pop(&mut self, now: Instant) -> Option<Task> {
        while self.next_timer().is_some_and(|at| at <= now) {
            let (_, task) = self.timers.pop_first()?;
            let (_, priority) = self.deadlines.remove(&task)?;
            self.push(task, priority);
        }
        let limit = if self.running.len() < MAX_RUNNING {
            MAX_RUNNING_IN_NAMESPACE
        } else {
            1
        };
        for priority in [Priority::Urgent, Priority::Bulk] {
            let line = priority as usize;
            while let Some(namespace) = self
                .namespaces
                .values_mut()
                .filter(|it| it.running < limit && !it.lines[line].is_empty())
                .min_by_key(|it| it.lines[line].front().map(|(place, _)| *place))
            {
                let (_, task) = namespace.lines[line].pop_front()?;
                if self.waiting.get(&task) == Some(&priority) && self.running.insert(task.clone()) {
                    self.waiting.remove(&task);
                    namespace.running += 1;
                    return Some(task);
                }
            }
        }
        self.namespaces
            .retain(|_, it| it.running > 0 || it.lines.iter().any(|line| !line.is_empty()));
        None
    }

    pub(crate) fn done(&mut self, task: Task) {
        if self.running.remove(&task)
            && let Some(namespace) = self.namespaces.get_mut(&task.namespace())
        {
            namespace.running -= 1;
        }
        if let Some(priority) = self.waiting.get(&task) {
            self.join_line(task, *priority);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kindling_schemas::Key;

    use super::*;

    fn task(name: &str) -> Task {
        Task::BootConfig(Key::new("lab", name))
    }

    fn drain(queue: &mut Queue, now: Instant) -> Vec<Task> {
        std::iter::from_fn(|| queue.pop(now)).collect()
    }

    #[test]
    fn urgent_tasks_overtake_bulk_work_and_each_runs_once() {
        let mut queue = Queue::default();
        for name in ["a", "b", "c", "a"] {
            queue.push(task(name), Priority::Bulk);
        }
        queue.push(task("new"), Priority::Urgent);
        queue.push(task("c"), Priority::Urgent);
        assert_eq!(
            drain(&mut queue, Instant::now()),
            ["new", "c", "a", "b"].map(task)
        );
    }

    #[test]
    fn namespaces_whose_tasks_hang_leave_room_for_any_other() {
        // Each row has a number of namespaces with 100 tasks each, and how many of those start.
        for (namespaces, started) in [(1, 16), (4, 64), (6, 66)] {
            let (mut queue, now) = (Queue::default(), Instant::now());
            for index in 0..namespaces * 100 {
                let key = Key::new(&format!("tenant-{}", index / 100), &index.to_string());
                queue.push(Task::BootConfig(key), Priority::Urgent);
            }
            let hanging = drain(&mut queue, now);
            assert_eq!(hanging.len(), started);
            queue.push(task("other"), Priority::Bulk);
            assert_eq!(drain(&mut queue, now), [task("other")]);
            queue.done(task("other"));
            for task in hanging {
                queue.done(task);
            }
            assert!(drain(&mut queue, now).len() >= 16);
        }
    }

    #[test]
    fn a_timer_pushes_its_task_with_its_priority() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        queue.push(task("waiting"), Priority::Bulk);
        queue.set_timer(&task("retry"), Some(now), Priority::Bulk);
        queue.set_timer(&task("timed"), Some(now), Priority::Urgent);
        assert_eq!(
            drain(&mut queue, now),
            ["timed", "waiting", "retry"].map(task)
        );
    }

    #[test]
    fn a_change_during_a_run_brings_another_run_after_it() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        queue.push(task("a"), Priority::Urgent);
        assert_eq!(queue.pop(now), Some(task("a")));
        queue.push(task("a"), Priority::Urgent);
        assert_eq!(queue.pop(now), None);
        queue.done(task("a"));
        assert_eq!(queue.pop(now), Some(task("a")));
    }

    #[test]
    fn a_later_timer_replaces_an_earlier_one() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        queue.set_timer(&task("a"), Some(now), Priority::Urgent);
        queue.set_timer(
            &task("a"),
            Some(now + Duration::from_secs(5)),
            Priority::Urgent,
        );
        assert_eq!(drain(&mut queue, now), []);
        assert_eq!(drain(&mut queue, now + Duration::from_secs(5)), [task("a")]);
    }
}
