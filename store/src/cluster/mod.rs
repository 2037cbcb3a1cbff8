//! The back end for a Kubernetes cluster.

mod api;
mod feed;
mod lease;
mod once;
mod scope;
mod watch;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use kindling_schemas::world::{Change, Join, PoolAccess};
use kindling_schemas::{Op, Write};
use kube::config::{KubeConfigOptions, Kubeconfig};

use self::api::{Api, ApiError};
use self::feed::Feed;
pub use self::lease::Lease;
pub use self::once::ReadError;
pub use self::scope::Scope;
use crate::cache::Cache;
use crate::{Backend, Store, WriteError};

#[derive(Debug, thiserror::Error)]
#[error("cannot find a cluster: {0}; give --kubeconfig, or set KUBECONFIG")]
pub struct ConnectError(String);

/// A way to reach an API server. Nothing is sent until it is used.
#[derive(Clone)]
pub struct Cluster {
    api: Api,
    namespace: String,
}

impl Cluster {
    /// Looks where kubectl would, and then for a pod's own credentials.
    pub async fn connect(kubeconfig: Option<PathBuf>) -> Result<Self, ConnectError> {
        Self::connect_in(kubeconfig, None).await
    }

    /// The same, with another context of the kubeconfig than its current one.
    pub async fn connect_in(
        kubeconfig: Option<PathBuf>,
        context: Option<String>,
    ) -> Result<Self, ConnectError> {
        let failed = |error: &dyn std::error::Error| ConnectError(error.to_string());
        let mut config = if kubeconfig.is_none() && context.is_none() {
            kube::Config::infer()
                .await
                .map_err(|error| failed(&error))?
        } else {
            let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
            let options = KubeConfigOptions {
                context,
                ..KubeConfigOptions::default()
            };
            let config = kube::Config::from_custom_kubeconfig(
                file.map_err(|error| failed(&error))?,
                &options,
            );
            config.await.map_err(|error| failed(&error))?
        };
        let namespace = config.default_namespace.clone();
        // Callers plan again from fresh state, which beats repeating an old request.
        config.default_retry = false;
        let client = kube::Client::try_from(config).map_err(|error| failed(&error))?;
        Ok(Self {
            api: Api::new(client),
            namespace,
        })
    }

    /// The namespace of the context, or else `default`.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Starts to follow the scopes. The store is not ready until all have been read, nor once any has gone
    /// unconfirmed for `max_staleness`.
    pub fn watch(
        &self,
        scopes: Vec<Scope>,
        access: PoolAccess,
        join: Join,
        max_staleness: Duration,
    ) -> Store {
        let cache = Arc::new(Cache::new(access));
        cache.apply(vec![Change::Join(join)], None);
        let feed = Arc::new(Feed::new(cache.clone(), scopes.clone(), max_staleness));
        for (id, scope) in scopes.into_iter().enumerate() {
            tokio::spawn(watch::follow(
                self.api.clone(),
                feed.clone(),
                id,
                scope,
                max_staleness,
            ));
        }
        Store {
            cache,
            backend: Arc::new(ClusterBackend {
                api: self.api.clone(),
                feed,
            }),
        }
    }
}

struct ClusterBackend {
    api: Api,
    feed: Arc<Feed>,
}

impl ClusterBackend {
    async fn carry_out(&self, write: &Write) -> Result<(), WriteError> {
        match (self.api.write(write).await, &write.op) {
            (Ok(_), Op::ConfirmAbsent) => return Err(WriteError::Conflict),
            (Err(ApiError::NotFound(_)), Op::ConfirmAbsent) | (Ok(_), Op::Event { .. }) => {}
            (Ok(_) | Err(ApiError::NotFound(_)), Op::Delete { uid }) => {
                self.feed.deleted(write.kind, &write.key, uid);
            }
            // A writer that names no version plans nothing from the result, so the watch is soon enough.
            (Ok(_), Op::PatchStatus(patch)) if patch.get("metadata").is_none() => {}
            (Ok(text), _) => {
                let unreadable = |error| WriteError::Unanswered(ApiError::from(error).to_string());
                let wire::Head { metadata } = serde_json::from_str(&text).map_err(unreadable)?;
                let slot = (write.kind, metadata.key());
                self.feed.written(slot, metadata.version(), |known| {
                    wire::decode_next(write.kind, &text, known)
                });
            }
            (Err(ApiError::Conflict), _)
            | (Err(ApiError::NotFound(_)), Op::Patch(_) | Op::PatchStatus(_)) => {
                return Err(WriteError::Conflict);
            }
            (Err(ApiError::Other(cause)), _) => return Err(WriteError::Unanswered(cause)),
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
        self.feed.unready()
    }

    fn is_starting(&self) -> bool {
        self.feed.is_starting()
    }
}
