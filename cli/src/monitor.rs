//! What a daemon shows on `--metrics-listen`: `/metrics`, `/healthz` and `/readyz`, over plain HTTP.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use kindling_mcs::{Readiness, Server};
use kindling_store::Store;
use parking_lot::RwLock;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Check = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

/// Each part of a daemon owns its metrics, and registers them here.
pub(crate) struct Monitor {
    registry: RwLock<Registry>,
    ready: OnceLock<Check>,
}

impl Monitor {
    pub(crate) fn new() -> Self {
        Self { registry: RwLock::new(Registry::with_prefix("kindling")), ready: OnceLock::new() }
    }

    /// A controller is ready once it could lead, whether or not it does.
    pub(crate) fn follow_controller(&self, store: Store) {
        self.ready.get_or_init(|| Box::new(move || store.whole_world().map(drop)));
    }

    /// Ready once a listener is. The first check to be given is the one that counts.
    pub(crate) fn require(&self, readiness: Readiness) {
        self.ready.get_or_init(|| Box::new(move || readiness.check()));
    }

    pub(crate) async fn run_server(
        &self,
        server: Server,
        store: Store,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        server.register_metrics(&mut self.registry.write());
        self.require(server.readiness(&store, &stop));
        Ok(server.run(store, stop).await?)
    }

    /// Never ends, so that probes are answered while the daemon winds up.
    pub(crate) async fn listen(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let monitor = self.clone();
            let service = service_fn(move |request: http::Request<_>| {
                let (status, content_type, body) = monitor.answer(request.method(), request.uri().path());
                let mut reply = Response::new(body);
                *reply.status_mut() = status;
                reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
                std::future::ready(Ok::<_, Infallible>(reply))
            });
            let mut http = http1::Builder::new();
            http.keep_alive(false).half_close(true).timer(TokioTimer::new()).max_buf_size(16 * 1024);
            tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
        }
    }

    fn answer(&self, method: &Method, path: &str) -> (StatusCode, &'static str, String) {
        let text = |status, text: &str| (status, TEXT, format!("{text}\n"));
        match (method, path) {
            (&Method::GET | &Method::HEAD, "/healthz") => text(StatusCode::OK, "ok"),
            (&Method::GET | &Method::HEAD, "/readyz") => match self.ready.get().map(|check| check()) {
                Some(Ok(())) => text(StatusCode::OK, "ok"),
                // The cause names objects and files, and this port asks for no credentials.
                _ => text(StatusCode::SERVICE_UNAVAILABLE, "not ready; the log says why"),
            },
            (&Method::GET | &Method::HEAD, "/metrics") => {
                let mut body = String::new();
                match encode(&mut body, &self.registry.read()) {
                    Ok(()) => (StatusCode::OK, OPEN_METRICS, body),
                    Err(_) => text(StatusCode::INTERNAL_SERVER_ERROR, "cannot encode the metrics"),
                }
            }
            _ => text(StatusCode::NOT_FOUND, "GET /metrics, /healthz or /readyz"),
        }
    }
}
