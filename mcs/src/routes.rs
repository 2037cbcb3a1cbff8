//! The server's routes.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use axum::routing::{MethodRouter, get};
use axum::{Extension, Router};
use http::StatusCode;
use http::request::Parts;
use kindling_schemas::pointer::{BOOT_PATH, POOL_PATH};

use crate::media::iso;
use crate::refusal::Unavailable;
use crate::state::ServerState;
use crate::{boot, machine_reports, pools, response};

type Routes = Router<Arc<ServerState>>;

/// Returns the router of the TLS listener.
pub(crate) fn over_tls(state: &Arc<ServerState>) -> Router {
    let machines = get(config_or_iso).post(machine_reports::handle);
    with_open_routes(below(BOOT_PATH, machines), state)
}

/// Returns the router of the plain listener. It has no `/boot`, so that no token is sent in the clear.
pub(crate) fn plain(state: &Arc<ServerState>) -> Router {
    with_open_routes(Router::new(), state)
}

/// Adds the routes that need no token.
fn with_open_routes(routes: Routes, state: &Arc<ServerState>) -> Router {
    let method_not_allowed = async || response::method_not_allowed();
    let not_found = get(async || response::empty(StatusCode::NOT_FOUND));
    routes
        .merge(below(POOL_PATH, get(pools::handle)))
        .route("/healthz", get(async || response::empty(StatusCode::OK)))
        .route("/readyz", get(readyz))
        .method_not_allowed_fallback(method_not_allowed)
        .fallback_service(not_found.fallback(method_not_allowed))
        .with_state(state.clone())
}

/// Routes every path that starts with `prefix`. A malformed one must reach the handler too, because a 404 would
/// end a boot.
fn below(prefix: &str, methods: MethodRouter<Arc<ServerState>>) -> Routes {
    Router::new()
        .route(prefix, methods.clone())
        .route(&format!("{prefix}{{*rest}}"), methods)
}

async fn config_or_iso(
    State(state): State<Arc<ServerState>>,
    Extension(peer): Extension<IpAddr>,
    request: Parts,
) -> Response {
    match iso::route(request.uri.path()) {
        Some(key) => iso::handle(&state, &key, &request, peer).await,
        None => boot::handle(state, request, peer).await,
    }
}

async fn readyz(State(state): State<Arc<ServerState>>) -> Response {
    match state.readiness.check() {
        Ok(()) => response::text(StatusCode::OK, format!("ok{}", state.store.held_lines())),
        Err(why) => Unavailable::not_ready(&why).response(),
    }
}
