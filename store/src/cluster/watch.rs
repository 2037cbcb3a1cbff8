//! Lists and watches one scope, for ever.
//!
//! kube's watcher does not tell when a quiet watch was last known to be alive, nor the version of a list.
//! The limit on staleness needs the first, and caching our own writes needs the second.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncBufReadExt, Stream, StreamExt, TryStreamExt, stream};
use kindling_schemas::kinds::{AnyObject, Kind};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, info, warn};

use super::Scope;
use super::api::{Api, ApiError};
use super::feed::Feed;
use super::wire::{Event, Head, Page, decode, decode_next};

const RETRY: Duration = Duration::from_secs(1);
/// How often to look for a kind that the cluster lacks.
const PROBE: Duration = Duration::from_secs(3);
/// Every boot changes its BootConfig three times. Events cost far less CPU back to back than one by one between
/// other work. Other kinds never wait, so that no layer is later than the BootConfig that it belongs to.
const TURN: Duration = Duration::from_millis(25);

struct Watch {
    api: Api,
    feed: Arc<Feed>,
    id: usize,
    scope: Scope,
}

pub(super) async fn follow(
    api: Api,
    feed: Arc<Feed>,
    id: usize,
    scope: Scope,
    max_staleness: Duration,
) {
    // Each new watch request confirms that the API server is there.
    let seconds = u32::try_from((max_staleness.as_secs() / 3).clamp(1, 60)).unwrap_or(60);
    let older = scope.older().map(|scope| Watch {
        api: api.clone(),
        feed: feed.clone(),
        id,
        scope,
    });
    let watch = Watch {
        api,
        feed,
        id,
        scope,
    };
    let (feed, scope) = (&watch.feed, &watch.scope);
    let (mut absent, mut ever_read) = (false, false);
    loop {
        let (watch, listed) = match (watch.list().await, &older) {
            (Err(ApiError::NotFound(_)), Some(older)) => (older, older.list().await),
            (listed, _) => (&watch, listed),
        };
        let listed = listed.map_err(|error| match error {
            // An API server that is starting denies what it will allow, and what was read must outlast that.
            ApiError::Forbidden(why) if scope.may_be_denied && !ever_read => {
                ApiError::NotFound(why)
            }
            other => other,
        });
        let error = match listed {
            Ok(version) => {
                ever_read = true;
                if std::mem::take(&mut absent) {
                    info!("the cluster now has {scope}");
                }
                match watch.stream(version, seconds).await {
                    Ok(()) => {
                        feed.broke(id, "reading it again");
                        continue;
                    }
                    Err(error) => error.to_string(),
                }
            }
            Err(ApiError::NotFound(why)) if scope.is_optional() => {
                if !std::mem::replace(&mut absent, true) {
                    debug!("doing without {scope}: {why}");
                }
                feed.listed(id, scope, scope.stand_ins(&why), 0);
                tokio::time::sleep(PROBE.min(max_staleness / 3)).await;
                continue;
            }
            Err(ApiError::NotFound(_)) => {
                "the CRD is missing; run `kindling crds | kubectl apply -f -`".into()
            }
            Err(error) => error.to_string(),
        };
        if feed.broke(id, &error) {
            warn!("cannot watch {scope}: {error}");
        }
        tokio::time::sleep(RETRY).await;
    }
}

impl Watch {
    /// Returns the version to watch from.
    async fn list(&self) -> Result<String, ApiError> {
        let (mut objects, mut next_page) = (Vec::new(), None);
        loop {
            let text = self.api.list(&self.scope, next_page).await?;
            let page: Page = serde_json::from_str(&text)?;
            for item in page.items.into_iter().flatten() {
                let Head { metadata: meta } = serde_json::from_str(item.get())?;
                let same = |cached: &AnyObject| {
                    cached.meta().uid == meta.uid
                        && cached.meta().resource_version == meta.resource_version
                };
                let cached = self.feed.cached(self.scope.kind, &meta.key()).filter(same);
                objects.push(cached.unwrap_or_else(|| decode(self.scope.kind, item.get())));
            }
            if page.metadata.next_page.is_empty() {
                self.feed
                    .listed(self.id, &self.scope, objects, page.metadata.version());
                return Ok(page.metadata.resource_version);
            }
            next_page = Some(page.metadata.next_page);
        }
    }

    /// Returns `Ok` when the server has forgotten `version`, which calls for a new list.
    async fn stream(&self, mut version: String, seconds: u32) -> Result<(), ApiError> {
        loop {
            let lines = self
                .api
                .watch(&self.scope, &version, seconds)
                .await?
                .lines();
            let gap = if self.scope.kind == Kind::BootConfig {
                TURN
            } else {
                Duration::ZERO
            };
            let mut lines = pin!(in_turns(lines, gap));
            self.feed.confirm(self.id);
            let silence = Duration::from_secs(u64::from(seconds) + 15);
            let lost = |cause: &dyn std::fmt::Display| {
                ApiError::Other(format!("the watch broke: {cause}"))
            };
            while let Some(line) = tokio::time::timeout(silence, lines.try_next())
                .await
                .map_err(|error| lost(&error))?
                .map_err(|error| lost(&error))?
            {
                let event: Event = serde_json::from_str(&line)?;
                if event.kind == "ERROR" {
                    let status: Value = serde_json::from_str(event.object.get())?;
                    return if status["code"] == 410 {
                        Ok(())
                    } else {
                        Err(lost(&status["message"]))
                    };
                }
                let (kind, text) = (self.scope.kind, event.object.get());
                let Head { metadata: meta } = serde_json::from_str(text)?;
                if event.kind != "BOOKMARK" {
                    let object =
                        |known| (event.kind != "DELETED").then(|| decode_next(kind, text, known));
                    let slot = (kind, meta.key());
                    self.feed.observed(self.id, slot, meta.version(), object);
                }
                version = meta.resource_version;
            }
            // A server that is shutting down ends every watch at once.
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

/// The same items, in bursts at least `gap` apart. One that comes after a longer silence does not wait.
fn in_turns<S: Stream>(items: S, gap: Duration) -> impl Stream<Item = S::Item> {
    const MOST: usize = 1024;
    let start = (Box::pin(items.fuse()), Instant::now());
    let bursts = stream::unfold(start, move |(mut items, turn)| async move {
        let mut burst = vec![items.next().await?];
        if Instant::now() < turn {
            burst.extend(
                items
                    .by_ref()
                    .take(MOST)
                    .take_until(sleep_until(turn))
                    .collect::<Vec<_>>()
                    .await,
            );
        }
        Some((stream::iter(burst), (items, Instant::now() + gap)))
    });
    bursts.flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn turns_keep_every_item_in_order_and_hold_none_back() {
        for gap in [Duration::ZERO, TURN] {
            let ended: Vec<_> = in_turns(stream::iter(0..3000), gap).collect().await;
            let open: Vec<_> = in_turns(stream::iter(0..3).chain(stream::pending()), gap)
                .take(3)
                .collect()
                .await;
            assert_eq!((ended, open), (Vec::from_iter(0..3000), vec![0, 1, 2]));
        }
    }
}
