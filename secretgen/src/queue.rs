//! The order in which tasks run.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use tokio::time::Instant;

use crate::plan::Task;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// The task's own object changed. Someone may be waiting for it.
    Urgent,
    /// The task is one of many that a single change concerns, such as a new CA.
    Bulk,
}

/// A task waits at most once, and never runs twice at a time.
#[derive(Default)]
pub(crate) struct Queue {
    /// There is one line for each priority. A promoted task leaves a dead entry behind, which `waiting` tells from a live one.
    lines: [VecDeque<Task>; 2],
    waiting: HashMap<Task, Priority>,
    running: HashSet<Task>,
    timers: BTreeSet<(Instant, Task)>,
    deadlines: HashMap<Task, Instant>,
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
                self.lines[priority as usize].push_back(task);
            }
        }
    }

    /// Replaces the task's timer.
    pub(crate) fn set_timer(&mut self, task: &Task, at: Option<Instant>) {
        if let Some(old) = self.deadlines.remove(task) {
            self.timers.remove(&(old, task.clone()));
        }
        if let Some(at) = at {
            self.deadlines.insert(task.clone(), at);
            self.timers.insert((at, task.clone()));
        }
    }

    /// Brings the task's timer forward, if it is later than this.
    pub(crate) fn run_by(&mut self, task: &Task, at: Instant) {
        if self
            .deadlines
            .get(task)
            .is_none_or(|deadline| at < *deadline)
        {
            self.set_timer(task, Some(at));
        }
    }

    pub(crate) fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// The task counts as running until `done`.
    pub(crate) fn pop(&mut self, now: Instant) -> Option<Task> {
        while let Some((_, task)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.set_timer(&task, None);
            self.push(task, Priority::Urgent);
        }
        for priority in [Priority::Urgent, Priority::Bulk] {
            while let Some(task) = self.lines[priority as usize].pop_front() {
                if self.waiting.get(&task) == Some(&priority) && self.running.insert(task.clone()) {
                    self.waiting.remove(&task);
                    return Some(task);
                }
            }
        }
        None
    }

    pub(crate) fn done(&mut self, task: Task) {
        self.running.remove(&task);
        if let Some(priority) = self.waiting.get(&task) {
            self.lines[*priority as usize].push_back(task);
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
        queue.set_timer(&task("a"), Some(now));
        queue.set_timer(&task("a"), Some(now + Duration::from_secs(5)));
        assert_eq!(drain(&mut queue, now), []);
        assert_eq!(drain(&mut queue, now + Duration::from_secs(5)), [task("a")]);
    }
}
