//! Starts the watches, and carries out writes on a cluster.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use kindling_schemas::{Op, Write};
use parking_lot::Mutex;

use super::api::Api;
use super::bootstrapper::NodeBootstrapper;
use super::discovery::Discovery;
use super::error::ApiError;
use super::freshness::Freshness;
use super::merger::WatchMerger;
use super::scope::Scope;
use super::status::WatchedScope;
use super::watch::Watch;
use super::wire;
use crate::backend::{Backend, WriteError};
use crate::cache::Cache;
use crate::hold::{Dependency, resource_name};
use crate::task::spawn_supervised;

pub(super) struct ClusterBackend {
    api: Api,
    merger: Arc<WatchMerger>,
    freshness: Arc<Freshness>,
    /// Until when `Retry-After` forbids writes. It is kept for each kind and namespace, since the answer
    /// may come from one tenant's admission webhook or quota.
    throttled: Mutex<HashMap<Dependency, Instant>>,
}

impl ClusterBackend {
    pub(super) fn start(
        api: &Api,
        cache: &Arc<Cache>,
        scopes: Vec<Scope>,
        max_staleness: Duration,
    ) -> Self {
        let merger = Arc::new(WatchMerger::new(cache.clone()));
        // This comes before any watch starts, so that it is told of every object.
        let changes = cache.subscribe();
        let discovery = Arc::new(Discovery::new(api.clone()));
        let watches: Vec<_> = scopes
            .into_iter()
            .map(WatchedScope::new)
            .map(Arc::new)
            .collect();
        for watched in &watches {
            let watch = Watch {
                api: api.clone(),
                discovery: discovery.clone(),
                merger: merger.clone(),
                watched: watched.clone(),
                max_staleness,
            };
            spawn_supervised(format!("watches {}", watched.scope), watch.run());
        }
        let freshness = Arc::new(Freshness::new(merger.clone(), watches, max_staleness));
        spawn_supervised(
            "keeps contact with the API server",
            freshness.clone().keep_contact(),
        );
        spawn_supervised(
            "starts the watches of address pools",
            freshness.clone().start_on_demand(changes),
        );
        Self {
            api: api.clone(),
            merger,
            freshness,
            throttled: Mutex::default(),
        }
    }

    fn is_throttled(&self, target: &Dependency) -> bool {
        self.throttled
            .lock()
            .get(target)
            .is_some_and(|until| Instant::now() < *until)
    }

    async fn send(&self, write: &Write) -> Result<String, ApiError> {
        let target = (write.kind, write.key.namespace.clone());
        if self.is_throttled(&target) {
            return Err(ApiError::transient("the API server has asked for a pause"));
        }
        let served = self
            .freshness
            .served_version(write.kind, &write.key.namespace);
        let api_version = match (served, &write.op) {
            (None, Op::Create(_)) => {
                let crd = resource_name(write.kind);
                return Err(ApiError::Refused(format!("the CRD {crd} is missing")));
            }
            (served, _) => served.unwrap_or(write.kind.api_version()),
        };
        let answer = self.api.write_at(api_version, write).await;
        // Events have a rate limit of their own, which must not stop the writes to their objects.
        if let Err(error) = &answer
            && !error.retry_after().is_zero()
            && !matches!(write.op, Op::Event { .. })
        {
            self.throttled
                .lock()
                .insert(target, Instant::now() + error.retry_after());
        }
        answer
    }

    async fn carry_out(&self, write: &Write) -> Result<(), WriteError> {
        match (self.send(write).await, &write.op) {
            (Ok(_), Op::ConfirmAbsent) => return Err(WriteError::Conflict),
            (Err(ApiError::NotFound(_)), Op::ConfirmAbsent) | (Ok(_), Op::Event { .. }) => {}
            (Ok(_) | Err(ApiError::NotFound(_)), Op::Delete { uid }) => {
                self.merger.deleted(write.kind, &write.key, uid);
            }
            (Ok(text), _) => {
                let unreadable = |error| WriteError::Unanswered(ApiError::from(error).to_string());
                let wire::Head { metadata } = serde_json::from_str(&text).map_err(unreadable)?;
                self.merger.written(
                    &self.freshness.covering(write.kind, &write.key.namespace),
                    (write.kind, metadata.key()),
                    metadata.version(),
                    |known| wire::decode_next(write.kind, &text, known),
                );
            }
            (Err(ApiError::Conflict), _)
            | (Err(ApiError::NotFound(_)), Op::Patch(_) | Op::PatchStatus(_)) => {
                return Err(WriteError::Conflict);
            }
            (Err(ApiError::Transient { message, .. }), _) => {
                return Err(WriteError::Unanswered(message));
            }
            (Err(error), _) => return Err(WriteError::Failed(error.to_string())),
        }
        Ok(())
    }
}

impl Backend for ClusterBackend {
    fn write<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<(), WriteError>> {
        Box::pin(self.carry_out(write))
    }

    fn unready(&self) -> Option<String> {
        self.freshness.unready()
    }

    fn freshness(&self) -> Option<&Freshness> {
        Some(&self.freshness)
    }

    fn is_available(&self, dependency: &Dependency) -> bool {
        self.freshness.is_watched(dependency) && !self.is_throttled(dependency)
    }

    fn node_bootstrapper(&self) -> Option<NodeBootstrapper> {
        Some(NodeBootstrapper(self.api.clone()))
    }
}
