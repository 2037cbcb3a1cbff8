//! From a request to its reply.

use std::net::IpAddr;
use std::time::Instant;

use http::header::ALLOW;
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use kindling_store::Store;

use crate::configs::Configs;
use crate::metrics::Fetches;
use crate::pools::{self, AnonymousPools};
use crate::reply::{self, Reply, Unavailable};
use crate::reports::{Delivery, Reports};
use crate::{Readiness, boot};

pub(crate) struct Routes {
    pub(crate) store: Store,
    pub(crate) configs: Configs,
    pub(crate) reports: Reports,
    pub(crate) pools: AnonymousPools,
    readiness: Readiness,
    fetches: Fetches,
}

pub(crate) fn header(request: &Parts, name: http::HeaderName) -> &str {
    request
        .headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

impl Routes {
    pub(crate) fn new(
        store: Store,
        pools: AnonymousPools,
        readiness: Readiness,
        fetches: Fetches,
    ) -> Self {
        let reports = Reports::new(store.clone());
        Self {
            configs: Configs::default(),
            reports,
            store,
            pools,
            readiness,
            fetches,
        }
    }

    /// The delivery, if any, is to be reported once the client has the whole body.
    pub(crate) async fn answer(
        &self,
        request: &Parts,
        peer: IpAddr,
        tls: bool,
    ) -> (Reply, Option<Delivery>) {
        if !matches!(request.method, Method::GET | Method::HEAD) {
            let mut reply = reply::empty(StatusCode::METHOD_NOT_ALLOWED);
            reply
                .headers_mut()
                .insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
            return (reply, None);
        }
        let (path, start) = (request.uri.path(), Instant::now());
        if let Some(machine) = path.strip_prefix("/boot/").filter(|_| tls) {
            let (answer, reply, delivery) = boot::answer(self, machine, request, peer).await;
            self.fetches.count(answer, start.elapsed());
            return (reply, delivery);
        }
        let reply = match path {
            "/healthz" => reply::empty(StatusCode::OK),
            "/readyz" => match self.readiness.check() {
                Ok(()) => reply::text(StatusCode::OK, &format!("ok{}", self.store.held_lines())),
                Err(why) => not_ready(&why).reply(),
            },
            _ if path.starts_with("/config/") => {
                let (answer, reply) = pools::answer(self, request).await;
                self.fetches.count(answer, start.elapsed());
                reply
            }
            _ => reply::empty(StatusCode::NOT_FOUND),
        };
        (reply, None)
    }

    /// The work that is done off the request path. It never ends.
    pub(crate) async fn keep_up(&self) {
        tokio::join!(
            self.configs.follow(&self.store),
            self.reports.keep_writing(),
            self.store.keep_verified()
        );
    }
}

/// The cause names objects and files, so a caller who has shown no token does not get it.
pub(crate) fn not_ready(why: &str) -> Unavailable {
    tracing::debug!("not ready: {why}");
    Unavailable::new(
        "NotReady",
        "the server's inputs are incomplete or out of date; its log says why",
    )
}
