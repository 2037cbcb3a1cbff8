//! What is known of one watch, and whether its objects may be trusted.

use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use kindling_schemas::diagnostic::OneLine;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::{info, warn};

use super::error::ApiError;
use super::scope::Scope;
use crate::hold::{Hold, HoldCause};

/// One scope, as its task and the readers of the cache share it.
pub(super) struct WatchedScope {
    pub(super) scope: Scope,
    pub(super) status: Mutex<WatchStatus>,
    /// The resource version up to which the cache has every change. Only the merger writes it.
    pub(super) reached: AtomicU64,
    /// Wakes the task when a consistent read has been asked for.
    wake: Notify,
}

#[derive(Default)]
pub(super) struct WatchStatus {
    /// When the last consistent read that agreed with the cache was sent.
    pub(super) verified: Option<Instant>,
    /// A reader needs a consistent read that was sent at this time or later.
    wanted: Option<Instant>,
    /// The cluster does not serve the kind, as discovery said at the time `verified`.
    pub(super) absent: bool,
    /// The API version at which discovery last found the kind.
    pub(super) api_version: Option<&'static str>,
    /// Why there is no open watch.
    pub(super) watch_error: Option<ApiError>,
    /// Why the last consistent read beside the open watch failed.
    pub(super) read_error: Option<ApiError>,
}

impl WatchStatus {
    pub(super) fn error(&self) -> Option<&ApiError> {
        self.watch_error.as_ref().or(self.read_error.as_ref())
    }

    fn is_denied(&self) -> bool {
        matches!(self.error(), Some(ApiError::Forbidden(_)))
    }

    /// Whether the first list has neither succeeded nor failed yet.
    pub(super) fn is_starting(&self) -> bool {
        self.verified.is_none() && self.error().is_none()
    }

    pub(super) fn is_verified_within(&self, age: Duration, now: Instant) -> bool {
        self.verified
            .is_some_and(|at| now.duration_since(at) <= age)
    }

    /// Says why a machine whose token appeared at `since` may not be served from this scope.
    ///
    /// A failure alone holds nobody, so that servers answer through an outage of the API server.
    fn hold_cause(
        &self,
        since: Option<Instant>,
        max_staleness: Duration,
        now: Instant,
    ) -> Option<HoldCause> {
        if self.is_denied() {
            Some(HoldCause::Denied)
        } else if self.is_verified_within(max_staleness, now) && self.verified >= since {
            None
        } else if self.error().is_some() {
            Some(HoldCause::Failing)
        } else {
            Some(HoldCause::Unverified)
        }
    }
}

impl WatchedScope {
    pub(super) fn new(scope: Scope) -> Self {
        Self {
            scope,
            status: Mutex::default(),
            reached: AtomicU64::new(0),
            wake: Notify::new(),
        }
    }

    pub(super) fn hold(
        &self,
        since: Option<Instant>,
        max_staleness: Duration,
        now: Instant,
    ) -> Option<Hold> {
        let status = self.status.lock();
        Some(Hold {
            cause: status.hold_cause(since, max_staleness, now)?,
            namespace: self.scope.namespace.clone(),
            kind: self.scope.kind,
            detail: status.error().map(ApiError::to_string).unwrap_or_default(),
        })
    }

    /// Whether the installation has never granted this scope, and need not.
    pub(super) fn is_withheld(&self) -> bool {
        let status = self.status.lock();
        self.scope.may_be_denied && status.verified.is_none() && status.is_denied()
    }

    /// Asks for a consistent read that is sent at `since` or later. One read answers all who wait.
    pub(super) fn want_read(&self, since: Instant) {
        let mut status = self.status.lock();
        if Some(since) > status.verified.max(status.wanted) {
            status.wanted = Some(since);
            self.wake.notify_one();
        }
    }

    /// Waits until a consistent read is wanted, and returns how recent it must be.
    pub(super) async fn until_read_is_wanted(&self) -> Instant {
        loop {
            let due = {
                let status = self.status.lock();
                status.wanted.filter(|at| Some(*at) > status.verified)
            };
            match due {
                Some(since) => return since,
                None => self.wake.notified().await,
            }
        }
    }

    /// Changes the status, and logs when a failure begins, changes or ends.
    pub(super) fn update(&self, change: impl FnOnce(&mut WatchStatus)) {
        let mut status = self.status.lock();
        let before = status.error().map(ApiError::to_string);
        change(&mut status);
        let scope = &self.scope;
        match status.error().map(ApiError::to_string) {
            after if after == before => {}
            Some(error) => warn!(
                "cannot watch {scope}, so the machines that depend on them may be held: {}",
                OneLine(&error)
            ),
            None => info!("watching {scope} again"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_is_trusted_by_its_last_consistent_read_and_never_while_denied() {
        use HoldCause::{Denied, Failing, Unverified};
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let (down, denied) = (ApiError::transient(""), ApiError::Forbidden(String::new()));
        // Each row has the last read, the token's appearance and the error. It is now 100, and the limit 60.
        let cases = [
            (None, None, None, Some(Unverified)),
            (None, None, Some(&down), Some(Failing)),
            (None, None, Some(&denied), Some(Denied)),
            (Some(50), None, None, None),
            (Some(50), Some(50), Some(&down), None),
            (Some(50), Some(51), None, Some(Unverified)),
            (Some(50), Some(51), Some(&down), Some(Failing)),
            (Some(39), None, None, Some(Unverified)),
            (Some(39), None, Some(&down), Some(Failing)),
            (Some(99), None, Some(&denied), Some(Denied)),
        ];
        for (verified, since, error, expected) in cases {
            let status = WatchStatus {
                verified: verified.map(at),
                watch_error: error.cloned(),
                ..WatchStatus::default()
            };
            let cause = status.hold_cause(since.map(at), Duration::from_secs(60), at(100));
            assert_eq!(cause, expected, "{verified:?} {since:?} {error:?}");
        }
    }
}
