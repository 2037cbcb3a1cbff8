//! What a daemon shows on `--metrics-listen`: `/metrics`, `/healthz` and `/readyz`, over plain HTTP.

use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, OnceLock};

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Response, StatusCode};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kindling_mcs::door::{Doors, one_request};
use kindling_mcs::{Readiness, Server};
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

pub(crate) const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Check = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

/// What any daemon can say of itself. `serve` has both roles, and one store.
#[derive(Default)]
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
        self.roles().map(|(_, ready)| ready).min().unwrap_or(false)
    }
}

impl fmt::Debug for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.roles()).finish()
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
    pub(crate) doors: Doors,
}

impl Monitor {
    pub(crate) fn new(file_limit: usize) -> Self {
        let (mut registry, health) = (Registry::with_prefix("kindling"), Arc::<Health>::default());
        registry.register(
            "build",
            "The release",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        registry.register_collector(Box::new(health.clone()));
        Self {
            doors: Doors::new(file_limit, &mut registry),
            registry: RwLock::new(registry),
            health,
        }
    }

    /// A controller is ready once it could lead, whether or not it does, and its webhook could answer.
    pub(crate) fn follow_controller(
        &self,
        store: &Store,
        options: &Options,
        webhook: Option<Readiness>,
    ) -> Metrics {
        let (metrics, store) = (
            Metrics::default(),
            self.health.store.get_or_init(|| store.clone()).clone(),
        );
        metrics.register(&mut self.registry.write(), store.clone(), options.clone());
        self.health.controller.get_or_init(|| match webhook {
            Some(readiness) => Box::new(move || readiness.check()),
            None => Box::new(move || store.whole_world().map(drop)),
        });
        metrics
    }

    /// The server's readiness counts from this call, and not only once the result is awaited.
    pub(crate) fn run_server(
        &self,
        server: Server,
        store: Store,
        stop: CancellationToken,
    ) -> impl Future<Output = anyhow::Result<()>> {
        server.register_metrics(&mut self.registry.write());
        let readiness = server.readiness(self.health.store.get_or_init(|| store.clone()), &stop);
        self.health
            .server
            .get_or_init(|| Box::new(move || readiness.check()));
        async { Ok(server.run(store, stop).await?) }
    }

    /// Never ends, so that probes are answered while the daemon winds up.
    pub(crate) async fn listen(self: Arc<Self>, listener: TcpListener) {
        let (door, never) = (self.doors.for_side("metrics"), CancellationToken::new());
        door.serve(listener, &never, |stream, _, visit| {
            let monitor = self.clone();
            let service = service_fn(move |request: http::Request<_>| {
                std::future::ready(reply(
                    monitor.answer(request.method(), request.uri().path()),
                ))
            });
            async move {
                let _ = one_request()
                    .serve_connection(TokioIo::new(stream), service)
                    .await;
                drop(visit);
            }
        })
        .await;
    }

    fn answer(&self, method: &Method, path: &str) -> (StatusCode, &'static str, String) {
        let text = |status, text: &str| (status, TEXT, format!("{text}\n"));
        match (method, path) {
            (&Method::GET | &Method::HEAD, "/healthz") => text(StatusCode::OK, "ok"),
            (&Method::GET | &Method::HEAD, "/readyz") if self.health.is_ready() => {
                let held = self.health.store.get().map(Store::held_lines);
                text(StatusCode::OK, &format!("ok{}", held.unwrap_or_default()))
            }
            // The cause names objects and files, and this port asks for no credentials.
            (&Method::GET | &Method::HEAD, "/readyz") => text(
                StatusCode::SERVICE_UNAVAILABLE,
                "not ready; the log says why",
            ),
            (&Method::GET | &Method::HEAD, "/metrics") => {
                let mut body = String::new();
                match encode(&mut body, &self.registry.read()) {
                    Ok(()) => (StatusCode::OK, OPEN_METRICS, body),
                    Err(_) => text(
                        StatusCode::INTERNAL_SERVER_ERROR,
                        "cannot encode the metrics",
                    ),
                }
            }
            _ => text(StatusCode::NOT_FOUND, "GET /metrics, /healthz or /readyz"),
        }
    }
}

pub(crate) fn reply(
    (status, content_type, body): (StatusCode, &'static str, String),
) -> Result<Response<String>, Infallible> {
    let mut reply = Response::new(body);
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    Ok(reply)
}
