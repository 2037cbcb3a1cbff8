//! The flags and the listener of the admission webhook.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::any;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kindling_mcs::{Acceptor, ConnectionLimiter, serve_router};
use kindling_schemas::{Key, names};
use kindling_secretgen::{Webhook, review};
use rustls::pki_types::ServerName;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::daemon::san;

const PATH: &str = "/machines";
/// A Machine has a few kilobytes, and its annotations at most 256.
const MAX_BODY: usize = 1 << 20;

// These flags are given all together, or not at all.
#[derive(clap::Args)]
#[command(next_help_heading = "Webhook")]
pub(crate) struct WebhookArgs {
    /// Where to serve the webhook for Machines labelled kindling.dev/per-machine. Default: nowhere
    #[arg(long, env = "KINDLING_WEBHOOK_LISTEN", value_name = "ADDR:PORT", required = false, requires_all = ["webhook_host", "webhook_config"])]
    pub(crate) webhook_listen: SocketAddr,
    /// The name by which the API server calls it, such as kindling-webhook.kindling-system.svc
    #[arg(long, env = "KINDLING_WEBHOOK_HOST", value_name = "NAME", required = false, requires = "webhook_listen", value_parser = host)]
    webhook_host: String,
    /// The MutatingWebhookConfiguration whose caBundle is kept
    #[arg(long, env = "KINDLING_WEBHOOK_CONFIG", value_name = "NAME", required = false, requires = "webhook_listen", value_parser = object_name)]
    webhook_config: Key,
}

fn host(text: &str) -> Result<String, &'static str> {
    let name = san(text)?;
    // No certificate would verify for it, so the controller would issue for ever.
    ServerName::try_from(name.as_str())
        .map_err(|_| "give one DNS name or IP address, with no wildcard")?;
    Ok(name)
}

fn object_name(text: &str) -> Result<Key, &'static str> {
    names::is_object_name(text)
        .then(|| Key::cluster(text))
        .ok_or("use lower-case letters, digits, dots and dashes")
}

impl WebhookArgs {
    pub(crate) fn options(&self) -> Webhook {
        Webhook {
            host: self.webhook_host.clone(),
            config: self.webhook_config.clone(),
        }
    }
}

/// Answers admission reviews for the Machines of `namespaces`. It never returns, so that calls are answered while
/// the daemon stops.
pub(crate) async fn serve(
    limiter: ConnectionLimiter,
    listener: TcpListener,
    tls: Acceptor,
    namespaces: BTreeSet<String>,
) {
    let not_found = async || {
        (
            StatusCode::NOT_FOUND,
            format!("POST an AdmissionReview to {PATH}\n"),
        )
    };
    let router = Router::new()
        .route(PATH, any(not_found).post(admit))
        .fallback(not_found)
        .with_state(Arc::new(namespaces));
    serve_router(
        &limiter,
        listener,
        Some(tls),
        router,
        &CancellationToken::new(),
    )
    .await;
}

async fn admit(
    State(namespaces): State<Arc<BTreeSet<String>>>,
    body: Body,
) -> Result<impl IntoResponse, (StatusCode, String)> {
    let too_large = (
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("a request may have at most {MAX_BODY} bytes\n"),
    );
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large);
    }
    let body = match Limited::new(body, MAX_BODY).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large),
        Err(error) => return Err((StatusCode::BAD_REQUEST, format!("{error}\n"))),
    };
    let reviewed = review(&body, &namespaces)
        .map_err(|error| (StatusCode::BAD_REQUEST, format!("{error}\n")))?;
    Ok(([(CONTENT_TYPE, "application/json")], reviewed.to_string()))
}
