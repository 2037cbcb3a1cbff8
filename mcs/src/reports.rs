//! Writes fetches and refusals to the BootConfigs' status, coalesced and off the request path.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::net::IpAddr;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::kinds::{
    BootConfig, Condition, Fetch, FirstFetch, Kind, MediumRequest, Object, Phase, Refusal,
};
use kindling_schemas::{ConditionType, Key, Op, Reason, Write, this_second};
use kindling_store::{Backoff, Store, WriteError};
use parking_lot::Mutex;
use serde_json::{Value, json};
use strum::{Display, IntoStaticStr};
use tokio::sync::Notify;
use tracing::{info, warn};

use crate::refusal::Unavailable;

/// The pause between rounds of other reports, in which repeats for one machine fall together.
const ROUND_INTERVAL: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// A waiting machine asks every five seconds, and must not cost a write each time.
const REPEAT_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// How many first fetches may be written at once. Other reports get half as many.
const WRITERS: usize = 16;
/// A stopping server gives up on its reports once the API server has taken none for this long.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// What is yet to be written to the status of one BootConfig.
#[derive(Clone, Default, PartialEq)]
struct Report {
    /// The UID keeps the report from being written to a later BootConfig of the same name.
    uid: String,
    first_fetch: Option<FirstFetch>,
    fetch: Option<Fetch>,
    refusal: Option<Refusal>,
    media: BTreeMap<Medium, MediumRequest>,
}

/// A boot medium whose download the status records. Its name is its field in `status.netboot`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Medium {
    Script,
    Archive,
    Iso,
}

/// Returns the record of a request that is being answered now.
pub(crate) fn request_from(peer: IpAddr) -> MediumRequest {
    MediumRequest {
        time: this_second(),
        address: peer.to_string(),
    }
}

pub(crate) struct Reports {
    store: Store,
    /// Each BootConfig has at most one report, which is kept until it is written, however long the API server is away.
    pending: Mutex<HashMap<Key, Report>>,
    /// The BootConfigs whose first fetch has not been tried yet. Until it is written, only this process
    /// knows that the token has been used, so it waits for no round.
    first_fetches: Mutex<VecDeque<Key>>,
    first_fetch_added: Notify,
    /// When each reason or medium was last reported for a BootConfig, by its UID and its token's round.
    reported: Mutex<HashMap<(String, &'static str), Timestamp>>,
    wake: Notify,
}

impl Reports {
    pub(crate) fn new(store: Store) -> Self {
        Self {
            store,
            pending: Mutex::default(),
            first_fetches: Mutex::default(),
            first_fetch_added: Notify::new(),
            reported: Mutex::default(),
            wake: Notify::new(),
        }
    }

    /// Reports a config that Ignition has read whole. `starts_clock` says that no earlier fetch is on record for
    /// this token.
    pub(crate) fn delivered(
        &self,
        config: &Object<BootConfig>,
        mut fetch: Fetch,
        starts_clock: bool,
        reports_boot: bool,
    ) {
        fetch.time = this_second();
        info!(machine = %config.meta.key, peer = %fetch.address, spec = %fetch.ignition_version, config = %fetch.config_hash, "fetched");
        let token = config.body.round_id();
        self.add(config, |report| {
            if starts_clock
                && report
                    .first_fetch
                    .as_ref()
                    .is_none_or(|first| first.token != token)
            {
                report.first_fetch = Some(FirstFetch {
                    time: fetch.time,
                    token,
                    reports_boot: reports_boot.then_some(true),
                });
                self.first_fetches.lock().push_back(config.meta.key.clone());
                self.first_fetch_added.notify_one();
            }
            report.fetch = Some(fetch);
        });
    }

    /// Returns a first fetch that is not written yet. Its clock runs even while the API server is away.
    pub(crate) fn first_fetch(&self, key: &Key, round_id: &str) -> Option<Timestamp> {
        let first = self.pending.lock().get(key)?.first_fetch.clone()?;
        (first.token == round_id).then_some(first.time)
    }

    /// Logs and reports a refusal, unless the same reason was reported a short while ago.
    pub(crate) fn refused(&self, key: &Key, peer: IpAddr, cause: Unavailable) {
        let Some(config) = self.store.world().get::<BootConfig>(key) else {
            return;
        };
        let time = this_second();
        if self.is_repeat(&config, cause.reason, time) {
            return;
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

    /// Logs and reports the download of a boot medium, unless that was reported a short while ago.
    pub(crate) fn took(&self, config: &Object<BootConfig>, medium: Medium, peer: IpAddr) {
        let request = request_from(peer);
        if !self.is_repeat(config, medium.into(), request.time) {
            info!(machine = %config.meta.key, %peer, "took its {medium}");
            self.add(config, |report| drop(report.media.insert(medium, request)));
        }
    }

    /// Returns whether this reason or medium was reported a short while ago. If not, it notes that it is now.
    fn is_repeat(&self, config: &Object<BootConfig>, what: &'static str, now: Timestamp) -> bool {
        let round = format!("{} {}", config.meta.uid, config.body.round_id());
        let mut reported = self.reported.lock();
        let last = reported.entry((round, what)).or_default();
        let is_repeat = now.duration_since(*last) < REPEAT_AFTER;
        if !is_repeat {
            *last = now;
        }
        is_repeat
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

    /// Writes the reports as they come, and never returns.
    pub(crate) async fn keep_writing(&self) {
        let first_fetches = (0..WRITERS).map(|_| self.keep_writing_first_fetches());
        tokio::join!(join_all(first_fetches), self.keep_writing_in_rounds());
    }

    async fn keep_writing_first_fetches(&self) {
        loop {
            let next = self.first_fetches.lock().pop_front();
            match next {
                // A report that fails stays pending, and the next round tries it again.
                Some(key) => drop(self.write(key).await),
                None => self.first_fetch_added.notified().await,
            }
        }
    }

    async fn keep_writing_in_rounds(&self) {
        let mut backoff = Backoff::new(ROUND_INTERVAL);
        loop {
            self.wake.notified().await;
            // The pause comes first, so that a round seldom repeats the write of a first fetch.
            tokio::time::sleep(ROUND_INTERVAL).await;
            if !self.first_fetches.lock().is_empty() {
                self.wake.notify_one();
            } else if self.write_all().await {
                backoff.reset();
            } else {
                tokio::time::sleep(backoff.next_delay(LONGEST_RETRY)).await;
            }
            let now = Timestamp::now();
            self.reported
                .lock()
                .retain(|_, time| now.duration_since(*time) < REPEAT_AFTER);
        }
    }

    /// Writes what is left before the process ends, for as long as the API server takes reports.
    pub(crate) async fn flush(&self) {
        loop {
            let before = self.pending.lock().len();
            if tokio::time::timeout(FLUSH_TIMEOUT, self.write_all()).await == Ok(true) {
                return;
            }
            if self.pending.lock().len() >= before {
                return warn!("{before} fetch reports were not written");
            }
        }
    }

    /// Writes every pending report, first fetches first, and returns whether all were written.
    async fn write_all(&self) -> bool {
        let keys: Vec<_> = self
            .pending
            .lock()
            .iter()
            .sorted_by_key(|(_, report)| report.first_fetch.is_none())
            .map(|(key, _)| key.clone())
            .collect();
        // A namespace that refuses one report will refuse the next, so its other reports wait for a later round.
        let refusing = &Mutex::new(HashSet::new());
        let writes = futures::stream::iter(keys).map(|key| async move {
            let namespace = key.namespace.clone();
            if refusing.lock().contains(&namespace) {
                return Ok(());
            }
            let result = self.write(key).await;
            if let Err(WriteError::Failed(_)) = result {
                refusing.lock().insert(namespace);
            }
            result
        });
        let mut writes = writes.buffer_unordered(WRITERS / 2);
        let mut failure = None;
        while let Some(result) = writes.next().await {
            failure = result.err().or(failure);
        }
        if let Some(error) = &failure {
            warn!("cannot report fetches yet: {}", OneLine(&error.to_string()));
            self.wake.notify_one();
        }
        failure.is_none()
    }

    async fn write(&self, key: Key) -> Result<(), WriteError> {
        let Some(report) = self.pending.lock().get(&key).cloned() else {
            return Ok(());
        };
        let config = self.store.world().get::<BootConfig>(&key);
        let mut result = Ok(());
        if let Some(config) = config.filter(|config| config.meta.uid == report.uid) {
            match self.write_status(&report, &config).await {
                // With no precondition, a conflict means that the BootConfig is gone.
                Ok(()) | Err(WriteError::Conflict) => {}
                // A refusal is in the log already, and is not worth trying for ever. A fetch is.
                Err(error @ WriteError::Failed(_)) if report.fetch.is_none() => result = Err(error),
                Err(error) => return Err(error),
            }
        }
        let mut pending = self.pending.lock();
        if pending.get(&key) == Some(&report) {
            pending.remove(&key);
        }
        result
    }

    async fn write_status(
        &self,
        report: &Report,
        config: &Object<BootConfig>,
    ) -> Result<(), WriteError> {
        // A patch replaces the whole list of conditions, so it is made only to the version that the list is from.
        if let Some(status) = report.changes_with_phase(config) {
            match self.store.write(&Write::patch_status(config, status)).await {
                Err(WriteError::Conflict) => {}
                outcome => return outcome,
            }
        }
        let write = Write {
            kind: Kind::BootConfig,
            key: config.meta.key.clone(),
            op: Op::PatchStatus(json!({"status": report.changes_to(config)})),
        };
        self.store.write(&write).await
    }
}

impl Report {
    /// Returns the patch for an ordinary first fetch. It has the phase and the condition that the controller would
    /// set next, which spares every first boot a write.
    fn changes_with_phase(&self, config: &Object<BootConfig>) -> Option<Value> {
        let (first, fetch) = self.first_fetch.as_ref().zip(self.fetch.as_ref())?;
        let stored = &config.body.status;
        // The fetch would clear these, which is the controller's to judge.
        let is_cleared = |it: &Condition| it.kind == ConditionType::Refused || it.is_overdue();
        let is_ordinary = first.token == config.body.round_id()
            && !config.body.is_shared()
            && stored.phase == Some(Phase::Issued)
            && stored.condition(ConditionType::Fetched).is_none()
            && !stored.conditions.iter().any(is_cleared);
        if !is_ordinary {
            return None;
        }
        let fetched = Condition {
            kind: ConditionType::Fetched.into(),
            status: "True".into(),
            reason: Reason::Fetched.into(),
            message: fetch.condition_message(first.time),
            last_transition_time: first.time,
            observed_generation: config.meta.generation,
        };
        let mut status = self.changes_to(config);
        status["phase"] = json!(Phase::Fetched);
        status["conditions"] = json!(Vec::from_iter(stored.conditions.iter().chain([&fetched])));
        Some(status)
    }

    /// Returns the patch of the status.
    fn changes_to(&self, config: &Object<BootConfig>) -> Value {
        // Another server may have been first, and a late report may be from an earlier round.
        let is_first = |new: &&FirstFetch| {
            let recorded = config.body.status.first_fetch.as_ref();
            new.token == config.body.round_id()
                && recorded.is_none_or(|old| old.token != new.token || new.time < old.time)
        };
        let mut status = json!({});
        if let Some(first) = self.first_fetch.as_ref().filter(is_first) {
            status["firstFetch"] = json!(first);
        }
        if let Some(fetch) = &self.fetch {
            status["lastFetch"] = json!(fetch);
        }
        if let Some(refusal) = &self.refusal {
            status["lastRefusal"] = json!(refusal);
        }
        for (medium, request) in &self.media {
            status["netboot"][medium.to_string()] = json!(request);
        }
        status
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use kindling_schemas::names;
    use kindling_store::directory;

    use super::*;

    #[tokio::test]
    async fn a_namespace_that_refuses_reports_costs_few_writes_and_keeps_only_its_fetches() {
        let dir = tempfile::tempdir().unwrap();
        let mut keys: Vec<_> = (0..40)
            .map(|n| Key::new("denied", &format!("n{n}")))
            .collect();
        keys.push(Key::new("allowed", "n0"));
        let manifest = |key: &Key| {
            let metadata = json!({"namespace": key.namespace, "name": key.name});
            json!({"apiVersion": Kind::BootConfig.api_version(), "kind": "BootConfig", "metadata": metadata})
        };
        let manifests: Value = keys.iter().map(manifest).collect();
        fs::write(dir.path().join("all.json"), manifests.to_string()).unwrap();
        let state = dir.path().join(".state");
        let store = directory::open(dir.path(), &state, &Value::Null).unwrap();
        // With a file in the place of its folder, no status of this namespace can be saved.
        fs::create_dir_all(state.join("overlays/bootconfigs")).unwrap();
        fs::write(state.join("overlays/bootconfigs/denied"), "").unwrap();
        let reports = Reports::new(store.clone());
        let config = |key| store.world().get::<BootConfig>(key).unwrap();
        for key in &keys {
            reports.refused(key, [127, 0, 0, 1].into(), Unavailable::new("Test", ""));
        }
        reports.delivered(&config(&keys[0]), Fetch::default(), true, false);

        assert!(!reports.write_all().await);
        assert!((1..=WRITERS as u64 / 2).contains(&store.failed_writes()));
        assert!(config(&keys[40]).body.status.last_refusal.is_some());
        for _ in &keys {
            reports.write_all().await;
        }
        assert_eq!(Vec::from_iter(reports.pending.lock().keys()), [&keys[0]]);
    }

    #[test]
    fn a_first_fetch_is_written_only_for_the_present_round_and_if_it_is_the_earliest() {
        let first = |second, token: &str| FirstFetch {
            time: Timestamp::from_second(second).unwrap(),
            token: token.into(),
            reports_boot: None,
        };
        let state = json!({"for": "lab/a", "sha256": "aa", "round": 1}).to_string();
        let metadata =
            json!({"namespace": "lab", "name": "a", "annotations": {names::TOKEN_STATE: state}});
        let cases = [
            (None, first(5, "aa-1"), true),
            (None, first(5, "aa-0"), false),
            (Some(first(1, "aa-0")), first(5, "aa-1"), true),
            (Some(first(1, "aa-1")), first(5, "aa-1"), false),
            (Some(first(9, "aa-1")), first(5, "aa-1"), true),
        ];
        for (recorded, new, expected) in cases {
            let object =
                json!({"metadata": metadata, "spec": {}, "status": {"firstFetch": recorded}});
            let report = Report {
                first_fetch: Some(new.clone()),
                ..Report::default()
            };
            let changes = report.changes_to(&Object::decode(&object));
            assert_eq!(
                changes.get("firstFetch").is_some(),
                expected,
                "{recorded:?} {new:?}"
            );
        }
    }
}
