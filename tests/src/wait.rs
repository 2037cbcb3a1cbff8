//! Polling. The deadline is generous, so that only a fault fails a test and a busy machine does not.

use std::fmt::{Debug, Display};
use std::time::{Duration, Instant};
use std::{env, thread};

fn timeout() -> Duration {
    let seconds = env::var("KINDLING_TEST_TIMEOUT").map_or(90, |text| {
        text.parse()
            .expect("KINDLING_TEST_TIMEOUT must be a whole number of seconds")
    });
    Duration::from_secs(seconds)
}

/// Polls until `probe` succeeds. On failure the message has its last error.
#[track_caller]
pub fn eventually_ok<T, E: Display>(what: &str, mut probe: impl FnMut() -> Result<T, E>) -> T {
    let start = Instant::now();
    loop {
        match probe() {
            Ok(value) => return value,
            Err(last) if start.elapsed() > timeout() => {
                panic!("waited {:?} for {what}: {last}", timeout())
            }
            // Quick things are seen quickly, and slow ones cost little CPU.
            Err(_) => thread::sleep(
                (start.elapsed() / 5).clamp(Duration::from_millis(5), Duration::from_millis(250)),
            ),
        }
    }
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    eventually_ok(what, || probe().ok_or("it did not happen"))
}

/// Polls until `probe` gives `expected`.
#[track_caller]
pub fn eventually_eq<T, E>(what: &str, expected: E, mut probe: impl FnMut() -> T)
where
    T: PartialEq<E> + Debug,
    E: Debug,
{
    eventually_ok(what, || match probe() {
        seen if seen == expected => Ok(()),
        seen => Err(format!("expected {expected:?}, last saw {seen:?}")),
    });
}
