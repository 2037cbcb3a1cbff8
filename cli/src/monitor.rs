//! What a daemon shows on `--metrics-listen`: `/metrics`, `/healthz` and `/readyz`, over plain HTTP.

use std::fmt;
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use kindling_mcs::{ConnectionBudget, Readiness, Server, serve_router};
use kindling_secretgen::{Metrics, Options};
use kindling_store::Store;
use parking_lot::RwLock;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::text::encode;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::output::Outcome;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Returns why a role is not ready, if it is not.
type Check = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

/// The readiness of a daemon's roles, and the state of its store. `serve` has both roles, and one store.
#[derive(Default, derive_more::Debug)]
#[debug("Health")]
struct Health {
    server: OnceLock<Check>,
    controller: OnceLock<Check>,
    store: OnceLock<Store>,
}

impl Health {
    fn roles(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let roles = [("server", &self.server), ("controller", &self.controller)];
        roles
            .into_iter()
            .filter_map(|(role, check)| Some((role, check.get()?().is_ok())))
    }

    fn is_ready(&self) -> bool {
        self.roles()
            .map(|(_, ready)| ready)
            .reduce(|all, ready| all && ready)
            == Some(true)
    }
}

impl Collector for Health {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let mut family = encoder.encode_descriptor(
            "ready",
            "Whether it can do its work",
            None,
            MetricType::Gauge,
        )?;
        for (role, ready) in self.roles() {
            family
                .encode_family(&[("role", role)])?
                .encode_gauge(&u64::from(ready))?;
        }
        let help = "Kinds and namespaces whose machines are held, since they cannot be read";
        let mut family = encoder.encode_descriptor("held", help, None, MetricType::Gauge)?;
        for hold in self.store.get().map(Store::holds).unwrap_or_default() {
            // Prometheus gives the label `namespace` to the namespace of the pod.
            let labels = [
                ("watched_namespace", hold.namespace.as_str()),
                ("resource", &hold.resource()),
                ("cause", hold.cause.as_str()),
            ];
            family.encode_family(&labels)?.encode_gauge(&1u64)?;
        }
        let failed = ConstCounter::new(self.store.get().map_or(0, Store::failed_writes));
        let help = "Writes to the API server or state folder that were refused or got no answer";
        failed.encode(encoder.encode_descriptor(
            "failed_writes",
            help,
            None,
            MetricType::Counter,
        )?)
    }
}

/// Each part of a daemon owns its metrics, and registers them here.
pub(crate) struct Monitor {
    registry: RwLock<Registry>,
    health: Arc<Health>,
    pub(crate) connections: ConnectionBudget,
}

impl Monitor {
    pub(crate) fn new(file_limit: usize) -> Self {
        let mut registry = Registry::with_prefix("kindling");
        let health = Arc::<Health>::default();
        registry.register(
            "build",
            "The release",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        registry.register_collector(Box::new(health.clone()));
        Self {
            connections: ConnectionBudget::new(file_limit, &mut registry),
            registry: RwLock::new(registry),
            health,
        }
    }

    /// Registers the controller's metrics and readiness.
    ///
    /// A controller is ready once it could lead, whether or not it does, and its webhook could answer.
    pub(crate) fn follow_controller(
        &self,
        store: &Store,
        options: &Options,
        webhook: Option<Readiness>,
    ) -> Metrics {
        let metrics = Metrics::default();
        let store = self.health.store.get_or_init(|| store.clone()).clone();
        metrics.register(&mut self.registry.write(), store.clone(), options.clone());
        self.health.controller.get_or_init(|| match webhook {
            Some(readiness) => Box::new(move || readiness.check()),
            None => Box::new(move || store.synced_world().map(drop)),
        });
        metrics
    }

    /// Runs the server. Its readiness counts from this call, and not only once the result is awaited.
    pub(crate) fn run_server(
        &self,
        server: Server,
        store: Store,
        stop: CancellationToken,
    ) -> impl Future<Output = Outcome> {
        server.register_metrics(&mut self.registry.write());
        let readiness = server.readiness(self.health.store.get_or_init(|| store.clone()), &stop);
        self.health
            .server
            .get_or_init(|| Box::new(move || readiness.check()));
        async { Ok(server.run(store, stop).await?) }
    }

    /// Serves the three paths. It never returns, so that probes are answered while the daemon stops.
    pub(crate) async fn listen(self: Arc<Self>, listener: TcpListener) {
        let limiter = self.connections.for_side("metrics");
        let not_found = async || (StatusCode::NOT_FOUND, "GET /metrics, /healthz or /readyz\n");
        let router = Router::new()
            .route("/healthz", any(not_found).get(async || "ok\n"))
            .route("/readyz", any(not_found).get(readyz))
            .route("/metrics", any(not_found).get(metrics))
            .fallback(not_found)
            .with_state(self);
        serve_router(&limiter, listener, None, router, &CancellationToken::new()).await;
    }
}

async fn readyz(State(monitor): State<Arc<Monitor>>) -> Response {
    if !monitor.health.is_ready() {
        // The cause names objects and files, and this port asks for no credentials.
        return (
            StatusCode::SERVICE_UNAVAILABLE,
            "not ready; the log says why\n",
        )
            .into_response();
    }
    let held = monitor.health.store.get().map(Store::held_lines);
    format!("ok{}\n", held.unwrap_or_default()).into_response()
}

async fn metrics(State(monitor): State<Arc<Monitor>>) -> Response {
    let mut body = String::new();
    match encode(&mut body, &monitor.registry.read()) {
        Ok(()) => ([(CONTENT_TYPE, OPEN_METRICS)], body).into_response(),
        Err(_) => (
            StatusCode::INTERNAL_SERVER_ERROR,
            "cannot encode the metrics\n",
        )
            .into_response(),
    }
}
