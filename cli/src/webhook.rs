//! The flags and the listener of the admission webhook.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use kindling_mcs::Acceptor;
use kindling_mcs::door::{self, Door, one_request};
use kindling_schemas::{Key, names};
use kindling_secretgen::{Webhook, review};
use rustls::pki_types::ServerName;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::commands::secretgen::san;
use crate::monitor::{TEXT, reply};

const PATH: &str = "/machines";
/// A Machine has a few kilobytes, and its annotations at most 256.
const MAX_BODY: usize = 1 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Webhook")]
pub(crate) struct WebhookArgs {
    /// Where to serve the webhook for Machines labelled kindling.dev/per-machine. Default: nowhere
    #[arg(long, env = "KINDLING_WEBHOOK_LISTEN", value_name = "ADDR:PORT", requires_all = ["webhook_host", "webhook_config"])]
    webhook_listen: Option<SocketAddr>,
    /// The name by which the API server calls it, such as kindling-webhook.kindling-system.svc
    #[arg(long, env = "KINDLING_WEBHOOK_HOST", value_name = "NAME", requires = "webhook_listen", value_parser = host)]
    webhook_host: Option<String>,
    /// The MutatingWebhookConfiguration whose caBundle is kept
    #[arg(long, env = "KINDLING_WEBHOOK_CONFIG", value_name = "NAME", requires = "webhook_listen", value_parser = object_name)]
    webhook_config: Option<Key>,
}

fn host(text: &str) -> Result<String, &'static str> {
    let name = san(text)?;
    // No certificate would verify for it, so the controller would issue for ever.
    ServerName::try_from(name.as_str())
        .map_err(|_| "give one DNS name or IP address, with no wildcard")?;
    Ok(name)
}

fn object_name(text: &str) -> Result<Key, &'static str> {
    let key = names::is_object_name(text).then(|| Key::cluster(text));
    key.ok_or("use lower-case letters, digits, dots and dashes")
}

impl WebhookArgs {
    pub(crate) fn options(&self) -> Option<Webhook> {
        Some(Webhook {
            host: self.webhook_host.clone()?,
            config: self.webhook_config.clone()?,
        })
    }

    pub(crate) fn bind(&self) -> anyhow::Result<Option<TcpListener>> {
        let Some(address) = self.webhook_listen else {
            return Ok(None);
        };
        door::listen(address).map(Some).with_context(|| {
            format!(
                "cannot listen on {address}; stop what uses it, or give another --webhook-listen"
            )
        })
    }
}

/// Never ends, so that calls are answered while the daemon winds up.
pub(crate) async fn serve(
    door: Door,
    listener: TcpListener,
    tls: Acceptor,
    namespaces: BTreeSet<String>,
) {
    let (namespaces, never) = (Arc::new(namespaces), CancellationToken::new());
    door.serve(listener, &never, |stream, peer, visit| {
        let (tls, namespaces) = (tls.clone(), namespaces.clone());
        async move {
            if let Err(error) = converse(stream, &tls, &namespaces, &visit).await {
                debug!(%peer, "a call of the webhook ended early: {error}");
            }
        }
    })
    .await;
}

async fn converse(
    stream: TcpStream,
    tls: &Acceptor,
    namespaces: &BTreeSet<String>,
    visit: &door::Visit,
) -> anyhow::Result<()> {
    let stream = TokioIo::new(tls.accept(stream).await?);
    let service = service_fn(|request| async move {
        // A call that is shed would refuse its Machine. The API server waits no longer than this.
        visit.keep_for(std::time::Duration::from_secs(10)).await;
        reply(match answer(request, namespaces).await {
            Ok(review) => (StatusCode::OK, "application/json", review),
            Err((status, why)) => (status, TEXT, format!("{why}\n")),
        })
    });
    Ok(one_request().serve_connection(stream, service).await?)
}

async fn answer(
    request: Request<Incoming>,
    namespaces: &BTreeSet<String>,
) -> Result<String, (StatusCode, String)> {
    if request.method() != Method::POST || request.uri().path() != PATH {
        return Err((
            StatusCode::NOT_FOUND,
            format!("POST an AdmissionReview to {PATH}"),
        ));
    }
    let too_large = || {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a request may have at most {MAX_BODY} bytes"),
        )
    };
    if request.body().size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    let body = match Limited::new(request.into_body(), MAX_BODY).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
        Err(error) => return Err((StatusCode::BAD_REQUEST, error.to_string())),
    };
    let reviewed =
        review(&body, namespaces).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    Ok(reviewed.to_string())
}
