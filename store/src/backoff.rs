//! How long to wait before a failed request is tried again.

use std::time::Duration;

/// Delays that double up to a limit. Each is drawn at random from its upper half, so that clients which
/// failed together do not retry together.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    next: Duration,
}

impl Backoff {
    /// Makes a backoff whose first delay is at most `first`.
    pub fn new(first: Duration) -> Self {
        Self { first, next: first }
    }

    /// Returns the next delay, which is at most `longest`.
    pub fn next_delay(&mut self, longest: Duration) -> Duration {
        let delay = self.next.min(longest);
        self.next = delay.saturating_mul(2);
        delay.mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    /// Starts again from the first delay.
    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn delays_double_up_to_the_limit_and_differ_between_clients() {
        fastrand::seed(1);
        let (second, limit) = (Duration::from_secs(1), Duration::from_secs(5));
        let mut backoff = Backoff::new(second);
        for most in [1, 2, 4, 5, 5].map(Duration::from_secs) {
            let delay = backoff.next_delay(limit);
            assert!((most / 2..=most).contains(&delay), "{delay:?} of {most:?}");
        }
        backoff.reset();
        assert!(backoff.next_delay(limit) <= second);
        let firsts = (0..10).map(|_| Backoff::new(second).next_delay(limit));
        assert_eq!(BTreeSet::from_iter(firsts).len(), 10);
    }
}
