//! Keeps one scope in the cache: lists it, watches it, and checks the watch against consistent reads.
//!
//! kube's watcher does not tell the version of a list, nor how far a watch has come. Checking a watch, and
//! caching our own writes, need both.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, Stream, StreamExt, TryStreamExt, stream};
use http::StatusCode;
use kindling_schemas::kinds::{AnyObject, Kind};
use kube::core::Status;
use tokio::time::{sleep, sleep_until, timeout};
use tracing::{debug, info, warn};

use super::api::{Api, Content, REQUEST_TIMEOUT};
use super::discovery::Discovery;
use super::error::ApiError;
use super::merger::WatchMerger;
use super::scope::Scope;
use super::status::WatchedScope;
use super::wire::{EventType, Head, WatchEvent, decode, decode_next, version_number};
use crate::backoff::Backoff;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// A refusal lasts until a person acts, and may concern every namespace, so it is tried less often.
const LONGEST_RETRY_OF_REFUSAL: Duration = Duration::from_mins(1);
/// How often to look for a kind that the cluster lacks.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(10);
/// The least time between two consistent reads of a scope. Machines that come meanwhile share the next.
const READ_INTERVAL: Duration = Duration::from_millis(100);
/// A watch that delivers nothing for this long, while a consistent read is ahead of it, is given up.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(1);
/// Every boot changes its BootConfig three times, and events cost far less CPU back to back than one by one
/// between other work.
const BATCH_WINDOW: Duration = Duration::from_millis(25);

pub(super) struct Watch {
    pub(super) api: Api,
    pub(super) discovery: Arc<Discovery>,
    pub(super) merger: Arc<WatchMerger>,
    pub(super) watched: Arc<WatchedScope>,
    pub(super) max_staleness: Duration,
}

/// Where a watch goes on from.
struct Position {
    /// The scope, at the API version that the cluster serves.
    scope: Scope,
    version: String,
}

/// The watch cannot bring the cache up to date, so the scope must be listed again.
struct Relist;

impl Watch {
    /// Never ends.
    pub(super) async fn run(self) {
        if self.watched.scope.is_on_demand() {
            self.watched.until_read_is_wanted().await;
        }
        let mut backoff = Backoff::new(FIRST_RETRY);
        loop {
            match self.list().await {
                Ok(position) => self.follow(position, &mut backoff).await,
                Err(error) => self.wait_after(error, &mut backoff).await,
            }
        }
    }

    async fn wait_after(&self, error: ApiError, backoff: &mut Backoff) {
        let delay = self.retry_delay(&error, backoff);
        self.watched
            .update(|status| status.watch_error = Some(error));
        sleep(delay).await;
    }

    fn retry_delay(&self, error: &ApiError, backoff: &mut Backoff) -> Duration {
        let longest = match error {
            ApiError::Transient { .. } => LONGEST_RETRY,
            _ => LONGEST_RETRY_OF_REFUSAL,
        };
        error.retry_after() + backoff.next_delay(longest.min(self.max_staleness / 3))
    }

    /// Replaces the scope's objects in the cache, once the cluster serves the kind.
    async fn list(&self) -> Result<Position, ApiError> {
        let scope = self.until_served().await?;
        let sent = Instant::now();
        let mut objects = Vec::new();
        let keep = |text: &str| {
            let Head { metadata } = serde_json::from_str(text)?;
            if scope.excludes(&metadata.key()) {
                return Ok(());
            }
            let is_same = |cached: &AnyObject| {
                cached.meta().uid == metadata.uid
                    && cached.meta().resource_version == metadata.resource_version
            };
            let cached = self
                .merger
                .cached(scope.kind, &metadata.key())
                .filter(is_same);
            objects.push(cached.unwrap_or_else(|| decode(scope.kind, text)));
            Ok(())
        };
        let version = self.api.list(&scope, Content::Whole, keep).await?;
        self.merger
            .listed(&self.watched, objects, version_number(&version));
        self.verified(sent);
        Ok(Position { scope, version })
    }

    fn verified(&self, sent: Instant) {
        self.watched.update(|status| {
            status.verified = Some(sent);
            status.read_error = None;
        });
    }

    async fn until_served(&self) -> Result<Scope, ApiError> {
        let watched = &self.watched;
        let scope = &watched.scope;
        let interval = DISCOVERY_INTERVAL.min(self.max_staleness / 3);
        let recently = || {
            Instant::now()
                .checked_sub(interval)
                .unwrap_or_else(Instant::now)
        };
        let mut since = recently();
        loop {
            if let Some(served) = self.discovery.find(scope, since).await? {
                let mut status = watched.status.lock();
                status.api_version = Some(served.api_version);
                if std::mem::take(&mut status.absent) {
                    info!("the cluster now has {scope}");
                }
                return Ok(served);
            }
            if !scope.is_optional() {
                let message = "the CRD is missing; run `kindling crds | kubectl apply -f -`";
                return Err(ApiError::NotFound(message.into()));
            }
            // An API server that is starting may leave a kind out, so objects go only by a list's word.
            if scope
                .objects_in(&self.merger.cache.world())
                .next()
                .is_some()
            {
                match self.api.list(scope, Content::Metadata, |_| Ok(())).await {
                    Ok(_) => return Ok(scope.clone()),
                    Err(ApiError::NotFound(_)) => self.merger.listed(watched, Vec::new(), 0),
                    Err(error) => return Err(error),
                }
            }
            watched.update(|status| {
                if !std::mem::replace(&mut status.absent, true) {
                    debug!("doing without {scope}, since the cluster lacks the kind");
                }
                status.verified = status.verified.max(Some(since));
                status.watch_error = None;
                status.read_error = None;
            });
            sleep(READ_INTERVAL).await;
            let wanted = timeout(interval, watched.until_read_is_wanted()).await;
            since = wanted.unwrap_or_else(|_| recently());
        }
    }

    /// Watches, and resumes after each failure, until the scope must be listed again.
    async fn follow(&self, Position { scope, mut version }: Position, backoff: &mut Backoff) {
        loop {
            let outcome = tokio::select! {
                outcome = self.stream(&scope, &mut version, backoff) => outcome,
                Relist = self.answer_reads(&scope) => Ok(Relist),
            };
            match outcome {
                Ok(Relist) | Err(ApiError::Expired) => {
                    return sleep(backoff.next_delay(LONGEST_RETRY)).await;
                }
                Err(error @ ApiError::NotFound(_)) => return self.wait_after(error, backoff).await,
                Err(error) => self.wait_after(error, backoff).await,
            }
        }
    }

    /// Takes events into the cache, from one watch request after another.
    async fn stream(
        &self,
        scope: &Scope,
        version: &mut String,
        backoff: &mut Backoff,
    ) -> Result<Relist, ApiError> {
        let broke = |cause: &dyn std::fmt::Display| {
            ApiError::transient(format!("the watch broke: {cause}"))
        };
        let window = if scope.kind == Kind::BootConfig {
            BATCH_WINDOW
        } else {
            Duration::ZERO
        };
        loop {
            // The lengths differ, so that watches which began together are not renewed together.
            let shortest = self
                .max_staleness
                .clamp(Duration::from_secs(2), Duration::from_mins(5));
            let length = shortest.mul_f64(1.0 + fastrand::f64());
            let lines = self.api.watch(scope, version, length).await?.lines();
            let began = Instant::now();
            let mut lines = pin!(in_batches(lines, window));
            self.watched.update(|status| status.watch_error = None);
            let silence = length + REQUEST_TIMEOUT.min(shortest);
            while let Some(line) = timeout(silence, lines.try_next())
                .await
                .map_err(|_| broke(&"it fell silent"))?
                .map_err(|error| broke(&error))?
            {
                let event: WatchEvent = serde_json::from_str(&line)?;
                if event.kind == EventType::Error {
                    return ended_by(serde_json::from_str(event.object.get())?);
                }
                *version = self.observe(scope.kind, &event)?;
                if began.elapsed() > CATCH_UP_TIMEOUT {
                    backoff.reset();
                }
            }
            // An API server that is shutting down ends every watch at once.
            if began.elapsed() > CATCH_UP_TIMEOUT {
                backoff.reset();
            } else {
                sleep(backoff.next_delay(LONGEST_RETRY)).await;
            }
        }
    }

    /// Returns the resource version that the event brings the watch to.
    fn observe(&self, kind: Kind, event: &WatchEvent) -> serde_json::Result<String> {
        let text = event.object.get();
        let Head { metadata } = serde_json::from_str(text)?;
        if event.kind != EventType::Bookmark && !self.watched.scope.excludes(&metadata.key()) {
            let decode =
                |known| (event.kind != EventType::Deleted).then(|| decode_next(kind, text, known));
            self.merger
                .observed(&self.watched, metadata.key(), metadata.version(), decode);
        }
        Ok(metadata.resource_version)
    }

    /// Makes the consistent reads that are asked for, until one shows that the watch has missed something.
    async fn answer_reads(&self, scope: &Scope) -> Relist {
        let mut backoff = Backoff::new(FIRST_RETRY);
        loop {
            self.watched.until_read_is_wanted().await;
            let sent = Instant::now();
            match self.cache_agrees_with_a_read(scope).await {
                Ok(true) => {
                    self.verified(sent);
                    backoff.reset();
                    sleep(READ_INTERVAL).await;
                }
                Ok(false) => {
                    warn!("the watch of {scope} has missed changes, so they are listed again");
                    return Relist;
                }
                Err(error) => {
                    let delay = self.retry_delay(&error, &mut backoff);
                    self.watched
                        .update(|status| status.read_error = Some(error));
                    sleep(delay).await;
                }
            }
        }
    }

    /// Only names and versions are read, since a pool's MachineConfigs can come to many megabytes.
    async fn cache_agrees_with_a_read(&self, scope: &Scope) -> Result<bool, ApiError> {
        let mut reached = self.watched.reached.load(Relaxed);
        let mut listed = HashMap::new();
        let note = |text: &str| {
            let Head { metadata } = serde_json::from_str(text)?;
            if !scope.excludes(&metadata.key()) {
                listed.insert(metadata.key(), metadata.version());
            }
            Ok(())
        };
        let version = version_number(&self.api.list(scope, Content::Metadata, note).await?);
        // Versions go back only when etcd has been restored, and the watch then waits for the old ones.
        if version < reached {
            return Ok(false);
        }
        let (mut pause, mut waited) = (Duration::from_millis(5), Duration::ZERO);
        while !self.merger.agrees(&self.watched, &listed, version) {
            let now_reached = self.watched.reached.load(Relaxed);
            if now_reached != reached {
                (reached, waited) = (now_reached, Duration::ZERO);
            } else if waited >= CATCH_UP_TIMEOUT {
                return Ok(false);
            }
            sleep(pause).await;
            waited += pause;
            pause = READ_INTERVAL.min(pause * 2);
        }
        Ok(true)
    }
}

/// An error inside a watch may be about one event, which a resumed watch would meet again. So only throttling
/// lets it resume.
fn ended_by(status: Status) -> Result<Relist, ApiError> {
    let code = StatusCode::TOO_MANY_REQUESTS;
    if status.code != code.as_u16() {
        return Ok(Relist);
    }
    let seconds = status
        .details
        .map_or(0, |details| details.retry_after_seconds);
    let retry_after = Duration::from_secs(seconds.into());
    Err(ApiError::of_status(code, status.message, retry_after))
}

/// Returns the same items, in batches at least `gap` apart. One that comes after a longer silence does not wait.
fn in_batches<S: Stream>(items: S, gap: Duration) -> impl Stream<Item = S::Item> {
    const LARGEST_BATCH: usize = 1024;
    let start = (Box::pin(items.fuse()), tokio::time::Instant::now());
    let batches = stream::unfold(start, move |(mut items, due)| async move {
        let mut batch = vec![items.next().await?];
        if tokio::time::Instant::now() < due {
            batch.extend(
                items
                    .by_ref()
                    .take(LARGEST_BATCH)
                    .take_until(sleep_until(due))
                    .collect::<Vec<_>>()
                    .await,
            );
        }
        Some((
            stream::iter(batch),
            (items, tokio::time::Instant::now() + gap),
        ))
    });
    batches.flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn batches_keep_every_item_in_order_and_hold_none_back() {
        for gap in [Duration::ZERO, BATCH_WINDOW] {
            let ended: Vec<_> = in_batches(stream::iter(0..3000), gap).collect().await;
            let open: Vec<_> = in_batches(stream::iter(0..3).chain(stream::pending()), gap)
                .take(3)
                .collect()
                .await;
            assert_eq!((ended, open), (Vec::from_iter(0..3000), vec![0, 1, 2]));
        }
    }
}
