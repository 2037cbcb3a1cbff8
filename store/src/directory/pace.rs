//! Decides when a folder is scanned next, from what its last scan cost. This module does no I/O.

use std::time::{Duration, Instant};

/// With no sign of an edit, the pause is this many times the scan, which is then half a percent of a core.
const IDLE_FACTOR: u32 = 200;
/// An edit that sends no notification waits no longer than this for a scan.
const LONGEST_IDLE_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_BUSY_PAUSE: Duration = Duration::from_secs(2);

/// The pauses between the scans of one folder.
pub(super) struct Pace {
    /// While there is something to follow, the pause is this many times the scan.
    busy_factor: u32,
    /// Whether there has been a reason to scan since the last scan.
    is_busy: bool,
    /// When the last scan ended, and how long it took.
    last_scan: Option<(Instant, Duration)>,
}

impl Pace {
    pub(super) fn new(busy_factor: u32) -> Self {
        Self {
            busy_factor,
            is_busy: false,
            last_scan: None,
        }
    }

    /// Whether to scan now. A reason that comes too soon after the last scan is remembered.
    pub(super) fn is_due(&mut self, now: Instant, has_reason: bool) -> bool {
        self.is_busy |= has_reason;
        let (factor, longest) = if self.is_busy {
            (self.busy_factor, LONGEST_BUSY_PAUSE)
        } else {
            (IDLE_FACTOR, LONGEST_IDLE_PAUSE)
        };
        self.last_scan
            .is_none_or(|(end, cost)| now >= end + (cost * factor).min(longest))
    }

    pub(super) fn note_scan(&mut self, start: Instant, end: Instant) {
        self.is_busy = false;
        self.last_scan = Some((end, end.saturating_duration_since(start)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_follows_the_cost_of_a_scan_up_to_a_limit() {
        let (start, ms) = (Instant::now(), Duration::from_millis);
        let mut pace = Pace::new(10);
        assert!(pace.is_due(start, false));
        // Each row has the cost of a scan, whether a reason follows it, and the pause.
        for (cost, has_reason, pause) in [
            (5, true, 50),
            (5, false, 1_000),
            (500, true, 2_000),
            (500, false, 10_000),
        ] {
            let end = start + ms(cost);
            pace.note_scan(start, end);
            assert!(!pace.is_due(end, has_reason));
            assert!(!pace.is_due(end + ms(pause - 1), false));
            assert!(pace.is_due(end + ms(pause), false));
        }
    }
}
