//! Keeps a flood of one event from flooding the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Remembers when an event was last logged.
#[derive(Default)]
pub(crate) struct LogThrottle(Mutex<Option<Instant>>);

impl LogThrottle {
    /// Returns whether to log the event now, which is true at most once in each `interval`.
    pub(crate) fn is_due(&self, now: Instant, interval: Duration) -> bool {
        let mut logged = self.0.lock();
        let due = logged.is_none_or(|last| now >= last + interval);
        if due {
            *logged = Some(now);
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_logged_once_in_each_interval() {
        let (throttle, start) = (LogThrottle::default(), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        let logged = (0..70).filter(|&second| throttle.is_due(at(second), Duration::from_secs(30)));
        assert_eq!(logged.collect::<Vec<_>>(), [0, 30, 60]);
    }
}
