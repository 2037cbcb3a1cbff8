//! Finds a cluster, and starts a store on it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kindling_schemas::world::{Change, Join, PoolAccess};
use kube::config::{InClusterError, Kubeconfig};

use super::api::Api;
use super::backend::ClusterBackend;
use super::client_config::{self, ConfigError};
use super::scope::Scope;
use crate::cache::Cache;
use crate::store::Store;

/// There is no usable kubeconfig, and the process is not in a pod.
#[derive(Debug, thiserror::Error)]
#[error("cannot find a cluster: {0}; give --kubeconfig, or set KUBECONFIG")]
pub struct ConnectError(String);

/// A way to reach an API server. Nothing is sent until it is used.
#[derive(Clone)]
pub struct Cluster {
    pub(super) api: Api,
}

impl Cluster {
    /// Looks where kubectl would, and then for a pod's own credentials.
    pub async fn connect(kubeconfig: Option<PathBuf>) -> Result<Self, ConnectError> {
        Self::connect_in(kubeconfig, None).await
    }

    /// Does the same, with another context of the kubeconfig than its current one.
    pub async fn connect_in(
        kubeconfig: Option<PathBuf>,
        context: Option<String>,
    ) -> Result<Self, ConnectError> {
        let failed = |error: &dyn std::error::Error| ConnectError(error.to_string());
        let may_be_in_a_pod = kubeconfig.is_none() && context.is_none();
        let file = kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let of_file = file
            .map_err(ConfigError::from)
            .and_then(|file| client_config::of(&file, context.as_deref()));
        let mut config = match of_file {
            Err(error) if may_be_in_a_pod => {
                kube::Config::incluster().map_err(|in_pod| match in_pod {
                    // Without these variables, the process is in no pod.
                    InClusterError::ReadEnvironmentVariable(_) => failed(&error),
                    _ => failed(&in_pod),
                })?
            }
            result => result.map_err(|error| failed(&error))?,
        };
        // Callers plan again from fresh state, which beats repeating an old request.
        config.default_retry = false;
        let client = kube::Client::try_from(config).map_err(|error| failed(&error))?;
        Ok(Self {
            api: Api { client },
        })
    }

    /// Returns the namespace of the context, or else `default`.
    pub fn namespace(&self) -> &str {
        self.api.client.default_namespace()
    }

    /// Starts to follow the scopes. Each is trusted for `max_staleness` after its last consistent read.
    pub fn watch(
        &self,
        scopes: Vec<Scope>,
        access: PoolAccess,
        join: Join,
        max_staleness: Duration,
    ) -> Store {
        let cache = Arc::new(Cache::new(access));
        cache.apply(vec![Change::Join(join)], None);
        let backend = ClusterBackend::start(&self.api, &cache, scopes, max_staleness);
        Store {
            cache,
            backend: Arc::new(backend),
        }
    }
}
