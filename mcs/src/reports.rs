//! Writes fetches and refusals to the BootConfigs' status, coalesced and off the request path.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{BootConfig, Fetch, FirstFetch, Kind, Object, Refusal};
use kindling_schemas::{Key, Op, Write, whole_seconds};
use kindling_store::{Store, WriteError};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;
use tracing::{info, warn};

use crate::reply::Unavailable;

/// The pause between rounds of writes, in which repeats for one machine fall together.
const ROUND: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(2);
/// A waiting machine asks every five seconds, and must not cost a write each time.
const REPEAT_REFUSALS: SignedDuration = SignedDuration::from_mins(10);
const WRITERS: usize = 8;
/// With this many new reports in one round, a fleet is booting.
const RUSH: usize = 16;
const LONGEST_HOLD: Duration = Duration::from_secs(5);

/// A config on its way to Ignition.
pub(crate) struct Delivery {
    pub(crate) config: Arc<Object<BootConfig>>,
    /// No earlier fetch is on record for this token.
    pub(crate) starts_clock: bool,
    pub(crate) fetch: Fetch,
}

#[derive(Clone, Default, PartialEq)]
struct Report {
    /// Keeps the report from a later BootConfig of the same name.
    uid: String,
    first_fetch: Option<FirstFetch>,
    fetch: Option<Fetch>,
    refusal: Option<Refusal>,
}

pub(crate) struct Reports {
    store: Store,
    /// At most one for each BootConfig, and kept until it is written, however long the API server is away.
    pending: Mutex<HashMap<Key, Report>>,
    /// First fetches that are written, until the cache shows them.
    unseen: Mutex<HashMap<Key, FirstFetch>>,
    /// When each reason was last reported for a BootConfig, by its UID and its token's round.
    refused: Mutex<HashMap<(String, &'static str), Timestamp>>,
    wake: Notify,
}

fn round_id(config: &Object<BootConfig>) -> String {
    config
        .body
        .token
        .as_ref()
        .map(|state| state.round_id())
        .unwrap_or_default()
}

impl Reports {
    pub(crate) fn new(store: Store) -> Self {
        let (pending, unseen, refused, wake) = Default::default();
        Self {
            store,
            pending,
            unseen,
            refused,
            wake,
        }
    }

    pub(crate) fn delivered(
        &self,
        Delivery {
            config,
            starts_clock,
            mut fetch,
        }: Delivery,
    ) {
        fetch.time = whole_seconds(Timestamp::now());
        info!(machine = %config.meta.key, peer = %fetch.address, spec = %fetch.ignition_version, config = %fetch.config_hash, "fetched");
        let token = round_id(&config);
        self.add(&config, |report| {
            if starts_clock
                && report
                    .first_fetch
                    .as_ref()
                    .is_none_or(|first| first.token != token)
            {
                report.first_fetch = Some(FirstFetch {
                    time: fetch.time,
                    token,
                });
            }
            report.fetch = Some(fetch);
        });
    }

    /// A first fetch that the cache does not show yet. Its clock runs even while the API server is away.
    pub(crate) fn first_fetch(&self, key: &Key, round_id: &str) -> Option<Timestamp> {
        let pending = self
            .pending
            .lock()
            .get(key)
            .and_then(|report| report.first_fetch.clone());
        let known = pending
            .into_iter()
            .chain(self.unseen.lock().get(key).cloned());
        known
            .filter(|first| first.token == round_id)
            .map(|first| first.time)
            .min()
    }

    fn forget_what_the_cache_shows(&self) {
        let world = self.store.world();
        self.unseen.lock().retain(|key, first| {
            let config = world
                .get::<BootConfig>(key)
                .filter(|config| round_id(config) == first.token);
            config.is_some_and(|it| {
                it.body
                    .status
                    .first_fetch
                    .as_ref()
                    .is_none_or(|old| old.token != first.token)
            })
        });
    }

    pub(crate) fn refused(&self, key: &Key, peer: IpAddr, cause: Unavailable) {
        let Some(config) = self.store.world().get::<BootConfig>(key) else {
            return;
        };
        let time = whole_seconds(Timestamp::now());
        {
            let mut refused = self.refused.lock();
            let last = refused
                .entry((
                    format!("{} {}", config.meta.uid, round_id(&config)),
                    cause.reason,
                ))
                .or_default();
            if time.duration_since(*last) < REPEAT_REFUSALS {
                return;
            }
            *last = time;
        }
        warn!(machine = %key, %peer, reason = cause.reason, "refused: {}", cause.message);
        let refusal = Refusal {
            time,
            address: peer.to_string(),
            reason: cause.reason.into(),
            message: cause.message,
        };
        self.add(&config, |report| report.refusal = Some(refusal));
    }

    fn add(&self, config: &Object<BootConfig>, change: impl FnOnce(&mut Report)) {
        let mut pending = self.pending.lock();
        let report = pending.entry(config.meta.key.clone()).or_default();
        if report.uid != config.meta.uid {
            *report = Report {
                uid: config.meta.uid.clone(),
                ..Report::default()
            };
        }
        change(report);
        self.wake.notify_one();
    }

    pub(crate) async fn keep_writing(&self) {
        loop {
            self.wake.notified().await;
            let _ = tokio::time::timeout(LONGEST_HOLD, self.until_the_rush_is_over()).await;
            let pause = if self.write_all().await { ROUND } else { RETRY };
            let now = Timestamp::now();
            self.refused
                .lock()
                .retain(|_, time| now.duration_since(*time) < REPEAT_REFUSALS);
            tokio::time::sleep(pause).await;
            self.forget_what_the_cache_shows();
        }
    }

    /// Boots go first. Each report brings three more writes from the controller, and the API server often has
    /// the same CPUs as this server.
    async fn until_the_rush_is_over(&self) {
        let mut before = 0;
        loop {
            let waiting = self.pending.lock().len();
            if waiting < before + RUSH {
                return;
            }
            before = waiting;
            tokio::time::sleep(ROUND).await;
        }
    }

    /// Before the process ends. It goes on for as long as the API server takes reports.
    pub(crate) async fn flush(&self) {
        loop {
            let before = self.pending.lock().len();
            if tokio::time::timeout(Duration::from_secs(5), self.write_all()).await == Ok(true) {
                return;
            }
            if self.pending.lock().len() >= before {
                return warn!("{before} fetch reports were not written");
            }
        }
    }

    /// Returns whether all went well.
    async fn write_all(&self) -> bool {
        let keys: Vec<_> = self.pending.lock().keys().cloned().collect();
        let mut writes = futures::stream::iter(keys)
            .map(|key| self.write(key))
            .buffer_unordered(WRITERS);
        let mut failure = None;
        while let Some(result) = writes.next().await {
            failure = result.err().or(failure);
        }
        if let Some(error) = &failure {
            warn!("cannot report fetches yet: {error}");
            self.wake.notify_one();
        }
        failure.is_none()
    }

    async fn write(&self, key: Key) -> Result<(), WriteError> {
        let Some(report) = self.pending.lock().get(&key).cloned() else {
            return Ok(());
        };
        let config = self.store.world().get::<BootConfig>(&key);
        if let Some(config) = config.filter(|config| config.meta.uid == report.uid) {
            let mut status = json!({});
            // Another server may have been first, and a late report may be from an earlier round.
            let unseen = self.unseen.lock().get(&key).cloned();
            let recorded = [&config.body.status.first_fetch, &unseen];
            let is_first = |new: &&FirstFetch| {
                new.token == round_id(&config)
                    && recorded
                        .into_iter()
                        .flatten()
                        .all(|old| old.token != new.token || new.time < old.time)
            };
            let first = report.first_fetch.as_ref().filter(is_first);
            if let Some(first) = first {
                status["firstFetch"] = json!(first);
            }
            if let Some(fetch) = &report.fetch {
                status["lastFetch"] = json!(fetch);
            }
            if let Some(refusal) = &report.refusal {
                status["lastRefusal"] = json!(refusal);
            }
            let op = Op::PatchStatus(json!({"status": status}));
            match self
                .store
                .write(&Write {
                    kind: Kind::BootConfig,
                    key: key.clone(),
                    op,
                })
                .await
            {
                Ok(()) => self
                    .unseen
                    .lock()
                    .extend(first.map(|first| (key.clone(), first.clone()))),
                // With no precondition, a conflict means that the BootConfig is gone.
                Err(WriteError::Conflict) => {}
                Err(error) => return Err(error),
            }
        }
        let mut pending = self.pending.lock();
        if pending.get(&key) == Some(&report) {
            pending.remove(&key);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_first_fetch_keeps_its_clock_running_and_goes_with_its_boot_config() {
        let (reports, key, time) = (
            Reports::new(Store::empty()),
            Key::new("lab", "a"),
            Timestamp::UNIX_EPOCH,
        );
        reports.unseen.lock().insert(
            key.clone(),
            FirstFetch {
                time,
                token: "1".into(),
            },
        );
        let later = FirstFetch {
            time: Timestamp::now(),
            token: "1".into(),
        };
        reports.pending.lock().insert(
            key.clone(),
            Report {
                first_fetch: Some(later.clone()),
                ..Report::default()
            },
        );
        assert_eq!(
            ["1", "2"].map(|round| reports.first_fetch(&key, round)),
            [Some(time), None]
        );
        reports.forget_what_the_cache_shows();
        assert_eq!(reports.first_fetch(&key, "1"), Some(later.time));
    }
}
