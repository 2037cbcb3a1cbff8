//! `/config/<pool>`: a pool's config for anyone, as OpenShift's machine-config-server gives it.

use std::sync::Arc;

use http::StatusCode;
use http::header::ACCEPT;
use http::request::Parts;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::Kind;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::PoolInputs;
use kindling_store::Store;
use kindling_store::bootstrap::{BootstrapError, BootstrapFolder};
use tracing::{info, warn};

use crate::accept::{Wanted, negotiate};
use crate::metrics::Answer;
use crate::reply::{self, Reply, Unavailable};
use crate::routes::{Routes, header, not_ready};

/// Where `/config/<pool>` comes from.
#[derive(Clone, Debug)]
pub enum AnonymousPools {
    Off,
    FromStore,
    Bootstrap(BootstrapFolder),
}

pub(crate) async fn answer(routes: &Routes, request: &Parts) -> (Answer, Reply) {
    let spec = match (&routes.pools, negotiate(header(request, ACCEPT))) {
        (AnonymousPools::Off, _) => return (Answer::Unknown, reply::empty(StatusCode::NOT_FOUND)),
        (_, Wanted::Unknown) => {
            return (Answer::UnknownSpec, reply::empty(StatusCode::BAD_REQUEST));
        }
        (_, Wanted::Anything) => Spec::V2_2,
        (_, Wanted::Spec(spec)) => spec,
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
    let inputs = if let AnonymousPools::Bootstrap(folder) = &routes.pools {
        let (folder, name) = (folder.clone(), name.clone());
        match tokio::task::spawn_blocking(move || folder.pool(&name)).await {
            Ok(Ok(inputs)) => Ok(inputs),
            Ok(Err(error @ BootstrapError::NotFound(_))) => {
                warn!("{error}");
                return (Answer::Unknown, reply::empty(StatusCode::NOT_FOUND));
            }
            Ok(Err(error)) => Err(Unavailable::new("NotReady", error)),
            Err(error) => Err(Unavailable::new("InternalError", error)),
        }
    } else {
        cached_pool(&routes.store, &name)
    };
    match async { routes.configs.pool(inputs?, spec).await }.await {
        Ok(body) => {
            info!(pool = name, %spec, config = body.hash(), "served a pool");
            (
                Answer::Served(spec),
                reply::config(&body, Compression::None),
            )
        }
        Err(cause) => {
            warn!(reason = cause.reason, "refused a pool: {}", cause.message);
            let answer = match cause.reason {
                "NotReady" => Answer::NotReady,
                // Anyone can ask for any name, which is no fault of a config.
                "PoolNotFound" => Answer::Unknown,
                _ => Answer::RenderError(spec),
            };
            (answer, cause.reply())
        }
    }
}

fn cached_pool(store: &Store, name: &str) -> Result<Arc<PoolInputs>, Unavailable> {
    let world = store.whole_world().map_err(|why| not_ready(&why))?;
    let pool = world.pool(name);
    // A pool that seems to be missing may only be unread.
    let dependencies = match &pool {
        Ok(pool) => pool.dependencies(),
        Err(_) => [(Kind::Pool, Arc::default())].into(),
    };
    store
        .verify(None, &dependencies)
        .map_err(|hold| not_ready(&hold.explanation()))?;
    pool.map_err(|error| Unavailable::new(error.reason, &error))
}
