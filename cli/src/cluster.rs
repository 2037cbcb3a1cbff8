//! The flags that say which cluster a daemon works on, and which of its namespaces.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use kindling_schemas::world::{Join, PoolAccess};
use kindling_schemas::{Key, names};
use kindling_store::Store;
use kindling_store::cluster::{Cluster, Lease};
use tokio_util::sync::CancellationToken;

use crate::daemon::duration;
use crate::output::{Outcome, Usage};
use crate::watched::{Daemon, WatchPlan};

const MACHINE_API_NAMESPACE: &str = "openshift-machine-api";

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterArgs {
    /// Default: KUBECONFIG, ~/.kube/config, or the pod's own credentials
    #[arg(long, env = "KINDLING_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Where the CA and the serving certificate are kept
    #[arg(long, env = "KINDLING_SYSTEM_NAMESPACE", default_value = names::SYSTEM_NAMESPACE, value_name = "NS", value_parser = namespace)]
    pub(crate) system_namespace: String,
    /// A namespace whose BootConfigs may use pools. Repeatable. Default, with neither of the next two:
    /// openshift-machine-api
    #[arg(long, env = "KINDLING_POOL_NAMESPACE", value_delimiter = ',', value_name = "NS", value_parser = namespace)]
    pool_namespace: Vec<String>,
    /// A namespace whose BootConfigs may not use pools. Repeatable
    #[arg(long, env = "KINDLING_WATCH_NAMESPACE", value_delimiter = ',', value_name = "NS", value_parser = namespace)]
    watch_namespace: Vec<String>,
    /// Serve the BootConfigs of every namespace. Only those of a --pool-namespace may use pools
    #[arg(long, env = "KINDLING_ALL_NAMESPACES")]
    all_namespaces: bool,
    /// The Secret with the serving certificate. Default: kindling-serving in the system namespace
    #[arg(long, env = "KINDLING_TLS_SECRET", value_name = "NS/NAME", value_parser = namespaced_name)]
    pub(crate) tls_secret: Option<Key>,
    /// Whether ignitionFrom and BareMetalHosts may name Secrets. If not, the server needs no right to list them
    #[arg(long, env = "KINDLING_SECRET_SOURCES", default_value_t = true, action = clap::ArgAction::Set, value_name = "BOOL")]
    secret_sources: bool,
    /// How long the cache is trusted after a consistent read, as while the API server is away
    #[arg(long, env = "KINDLING_MAX_STALENESS", default_value = "5m", value_name = "DURATION", value_parser = duration::<2>)]
    max_staleness: Duration,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Leader election")]
pub(crate) struct ElectionArgs {
    /// Write only while holding the Lease `kindling` in the system namespace
    #[arg(long, env = "KINDLING_LEADER_ELECT", default_value_t = true, action = clap::ArgAction::Set, num_args = 0..=1, default_missing_value = "true", value_name = "BOOL")]
    leader_elect: bool,
    /// How long the others wait for a leader that has fallen silent
    #[arg(long, env = "KINDLING_LEASE_DURATION", default_value = "15s", value_name = "DURATION", value_parser = duration::<1>)]
    lease_duration: Duration,
}

impl ElectionArgs {
    /// Runs `work` whenever this process is the leader.
    pub(crate) async fn lead<F: Future<Output = ()>>(
        &self,
        args: &ClusterArgs,
        stop: &CancellationToken,
        work: impl Fn() -> F,
    ) -> Outcome {
        if self.leader_elect {
            let cluster = Cluster::connect(args.kubeconfig.clone()).await?;
            let key = Key::new(&args.system_namespace, names::KINDLING);
            Lease::new(&cluster, key, self.lease_duration)
                .lead(stop, work)
                .await;
        } else {
            work().await;
        }
        Ok(())
    }
}

impl ClusterArgs {
    pub(crate) fn serving_secret(&self) -> Key {
        self.tls_secret
            .clone()
            .unwrap_or_else(|| Key::new(&self.system_namespace, names::SERVING_SECRET))
    }

    /// Returns what the flags have this daemon watch. The daemon then adds what it needs besides.
    pub(crate) fn plan(&self, daemon: Daemon) -> Result<WatchPlan, Usage> {
        let mut pool_namespaces: BTreeSet<_> = self.pool_namespace.iter().cloned().collect();
        if let Some(both) = self
            .watch_namespace
            .iter()
            .find(|namespace| pool_namespaces.contains(*namespace))
        {
            return Err(Usage(format!(
                "{both} is both a --pool-namespace and a --watch-namespace; keep one"
            )));
        }
        let watch_namespaces = if self.all_namespaces {
            vec![String::new()]
        } else {
            self.watch_namespace.clone()
        };
        if pool_namespaces.is_empty() && watch_namespaces.is_empty() {
            pool_namespaces.insert(MACHINE_API_NAMESPACE.into());
        }
        Ok(WatchPlan {
            daemon,
            pool_namespaces,
            watch_namespaces,
            singles: Vec::new(),
            secret_sources: self.secret_sources,
            boot_media: false,
            drop_in: false,
        })
    }

    /// Starts a store that watches what the plan names.
    pub(crate) async fn watch(&self, plan: &WatchPlan, join: Join) -> anyhow::Result<Store> {
        let access = PoolAccess {
            namespaces: plan.pool_namespaces.clone(),
            everywhere: false,
        };
        let cluster = Cluster::connect(self.kubeconfig.clone()).await?;
        let store = cluster.watch(plan.scopes(), access, join, self.max_staleness);
        if !self.secret_sources {
            store.refuse_secret_sources();
        }
        Ok(store)
    }
}

pub(crate) fn namespace(text: &str) -> Result<String, &'static str> {
    names::is_namespace(text)
        .then(|| text.into())
        .ok_or("use lower-case letters, digits and dashes")
}

pub(crate) fn namespaced_name(text: &str) -> Result<Key, &'static str> {
    text.split_once('/')
        .filter(|(ns, name)| names::is_namespace(ns) && names::is_object_name(name))
        .map(|(namespace, name)| Key::new(namespace, name))
        .ok_or("write it as NAMESPACE/NAME")
}
