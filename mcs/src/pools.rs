//! `/config/<pool>`: a pool's config for anyone, as OpenShift's machine-config-server gives it.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::State;
use axum::response::Response;
use http::StatusCode;
use http::header::ACCEPT;
use http::request::Parts;
use kindling_schemas::Reason;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::Kind;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::PoolInputs;
use kindling_store::Store;
use kindling_store::bootstrap::BootstrapError;
use tracing::{info, warn};

use crate::accept::{RequestedSpec, header, negotiate};
use crate::metrics::FetchResult;
use crate::refusal::Unavailable;
use crate::response;
use crate::state::{AnonymousPools, ServerState};

/// Answers a request for a pool, and counts it.
pub(crate) async fn handle(State(state): State<Arc<ServerState>>, request: Parts) -> Response {
    let start = Instant::now();
    let (result, response) = answer(&state, &request).await;
    state.metrics.count_fetch(result, start.elapsed());
    response
}

async fn answer(state: &ServerState, request: &Parts) -> (FetchResult, Response) {
    if let AnonymousPools::Off = state.pools {
        return (FetchResult::Unknown, response::empty(StatusCode::NOT_FOUND));
    }
    let spec = match negotiate(header(&request.headers, ACCEPT)) {
        RequestedSpec::Unknown => {
            return (
                FetchResult::UnknownSpec,
                response::empty(StatusCode::BAD_REQUEST),
            );
        }
        RequestedSpec::Anything => Spec::V2_2,
        RequestedSpec::Spec(spec) => spec,
    };
    let last = request
        .uri
        .path()
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default();
    let name = percent_encoding::percent_decode_str(last)
        .decode_utf8_lossy()
        .into_owned();
    let inputs = if let AnonymousPools::Bootstrap(folder) = &state.pools {
        let folder = folder.clone();
        let name = name.clone();
        match tokio::task::spawn_blocking(move || folder.pool(&name)).await {
            Ok(Ok(inputs)) => Ok(inputs),
            Ok(Err(error @ BootstrapError::NotFound(_))) => {
                warn!("{error}");
                return (FetchResult::Unknown, response::empty(StatusCode::NOT_FOUND));
            }
            Ok(Err(error)) => Err(Unavailable::new(Reason::NotReady, error)),
            Err(error) => Err(Unavailable::new(Reason::InternalError, error)),
        }
    } else {
        cached_pool(&state.store, &name)
    };
    let body = match inputs {
        Ok(inputs) => state.configs.pool(inputs, spec).await,
        Err(cause) => Err(cause),
    };
    match body {
        Ok(body) => {
            info!(pool = name, %spec, config = body.hash(), "served a pool");
            (
                FetchResult::Served(spec),
                response::config(&body, Compression::None),
            )
        }
        Err(cause) => {
            warn!(reason = cause.reason, "refused a pool: {}", cause.message);
            let result = match Reason::parse(cause.reason) {
                Some(Reason::NotReady) => FetchResult::NotReady,
                // Anyone can ask for any name, which is no fault of a config.
                Some(Reason::PoolNotFound) => FetchResult::Unknown,
                _ => FetchResult::RenderError(spec),
            };
            (result, cause.response())
        }
    }
}

fn cached_pool(store: &Store, name: &str) -> Result<Arc<PoolInputs>, Unavailable> {
    let world = store
        .synced_world()
        .map_err(|why| Unavailable::not_ready(&why))?;
    let pool = world.pool(name);
    // A pool that seems to be missing may only be unread.
    let dependencies = match &pool {
        Ok(pool) => pool.dependencies(),
        Err(_) => [(Kind::Pool, Arc::default())].into(),
    };
    store
        .verify(None, &dependencies)
        .map_err(|hold| Unavailable::not_ready(&hold.explanation()))?;
    pool.map_err(|error| Unavailable::new(error.reason, &error))
}
