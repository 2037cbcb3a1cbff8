//! `/boot/<namespace>/<name>`: one machine's config, for the holder of its token.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, USER_AGENT, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use kindling_schemas::diagnostic::summary;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::kinds::{BootConfig, Fetch, Kind, Object};
use kindling_schemas::world::{Approval, MachineInputs};
use kindling_schemas::{Key, World};
use kindling_store::{Hold, HoldCause, Store};
use tracing::debug;

use crate::accept::{Wanted, negotiate};
use crate::metrics::Answer;
use crate::reply::{self, Reply, Unavailable};
use crate::reports::Delivery;
use crate::routes::{Routes, header, not_ready};

/// These add up to about three seconds, well within the ten that Ignition waits for an answer.
const RECHECK_DELAYS_MS: [u64; 10] = [5, 10, 25, 50, 100, 200, 400, 600, 800, 800];

enum Refused {
    /// The caller has not shown the machine's token, and learns nothing. The reason is for the operator.
    Stranger(Answer, Option<Unavailable>),
    NotYet(Answer, Unavailable),
    /// The cause normally ends within moments.
    Pending(Unavailable),
}

pub(crate) async fn answer(
    routes: &Routes,
    path: &str,
    request: &Parts,
    peer: IpAddr,
) -> (Answer, Reply, Option<Delivery>) {
    let Some(token) = token(request) else {
        let mut reply = reply::text(
            StatusCode::UNAUTHORIZED,
            "send the token of the machine's pointer",
        );
        reply
            .headers_mut()
            .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        return (Answer::NoToken, reply, None);
    };
    let (namespace, name) = path.split_once('/').unwrap_or_default();
    let key = Key::new(namespace, name);
    let outcome = match admit(routes, &key, token).await {
        Ok((inputs, current)) => serve(routes, inputs, current, request, peer).await,
        Err(refused) => Err(refused),
    };
    let (answer, reply, cause) = match outcome {
        Ok(served) => return served,
        Err(Refused::NotYet(answer, cause)) => (answer, cause.reply(), Some(cause)),
        Err(Refused::Pending(cause)) => (Answer::NotReady, cause.reply(), Some(cause)),
        // A 5xx keeps Ignition trying, so that the boot goes on once the operator has mended the cause.
        Err(Refused::Stranger(answer, cause)) => (
            answer,
            reply::text(
                StatusCode::NETWORK_AUTHENTICATION_REQUIRED,
                "no machine has this name and token",
            ),
            cause,
        ),
    };
    debug!(%peer, status = reply.status().as_u16(), "refused");
    if let Some(cause) = cause {
        routes.reports.refused(&key, peer, cause);
    }
    (answer, reply, None)
}

/// Pointers older than spec 3.1 cannot send a header.
pub(crate) fn token(request: &Parts) -> Option<&str> {
    let bearer = header(request, AUTHORIZATION)
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let query = || {
        request
            .uri
            .query()?
            .split('&')
            .find_map(|pair| pair.strip_prefix("token="))
    };
    bearer
        .map(|(_, token)| token.trim())
        .or_else(query)
        .filter(|token| !token.is_empty())
}

/// User data is frozen at launch, so only the request can tell what the machine's pointer declares.
fn compression(request: &Parts) -> Compression {
    let mut pairs = request.uri.query().unwrap_or_default().split('&');
    if pairs.any(|pair| pair == Compression::GZIP_QUERY) {
        Compression::Gzip
    } else {
        Compression::None
    }
}

/// A request that has shown a machine's token.
struct Authenticated {
    config: Arc<Object<BootConfig>>,
    /// The token is the present one, rather than one in its grace period.
    is_current: bool,
}

/// This comes before any other work, so that a wrong token costs only a lookup and a hash.
fn authenticate(
    store: &Store,
    world: &World,
    key: &Key,
    token: &str,
) -> Result<Authenticated, Refused> {
    let config = world
        .get::<BootConfig>(key)
        .filter(|config| !config.meta.deleting);
    let exists = config.is_some();
    if let Some(config) = config
        && let Some(state) = &config.body.token
    {
        let is_current = state.matches(token);
        if is_current || state.is_in_grace(token, Timestamp::now()) {
            return Ok(Authenticated { config, is_current });
        }
    }
    // The token may be right, and the cache behind.
    let boot_configs = (Kind::BootConfig, key.namespace.clone());
    store.refresh(&boot_configs);
    match store.verify(None, &[boot_configs].into()) {
        Err(hold) if hold.cause != HoldCause::Unverified => Err(Refused::NotYet(
            Answer::NotReady,
            not_ready(&hold.explanation()),
        )),
        _ => {
            let wrong = "the token is not this machine's, or has been replaced; launch the machine with the Secret as it is now";
            let cause = exists.then(|| Unavailable::new("WrongToken", wrong));
            Err(Refused::Stranger(Answer::Unknown, cause))
        }
    }
}

/// Waits a moment for what is on its way, since Ignition would take up to five seconds to ask again.
async fn admit(routes: &Routes, key: &Key, token: &str) -> Result<(MachineInputs, bool), Refused> {
    let mut delays = RECHECK_DELAYS_MS.into_iter().map(Duration::from_millis);
    loop {
        match (admit_now(routes, key, token), delays.next()) {
            (Err(Refused::Pending(_)), Some(delay)) => tokio::time::sleep(delay).await,
            (outcome, _) => return outcome,
        }
    }
}

/// Also tells whether the token is the present one, rather than one in its grace period.
fn admit_now(routes: &Routes, key: &Key, token: &str) -> Result<(MachineInputs, bool), Refused> {
    let store = &routes.store;
    let world = store.whole_world().map_err(|why| {
        let cause = match authenticate(store, &store.world(), key, token) {
            Ok(_) => Unavailable::new("NotReady", why),
            Err(_) => not_ready(&why),
        };
        Refused::NotYet(Answer::NotReady, cause)
    })?;
    let Authenticated { config, is_current } = authenticate(store, &world, key, token)?;
    let state = config.body.token.as_ref().filter(|_| is_current);
    let ended = || {
        let message = format!(
            "the token has ended. If that was the machine, run `kindling rearm {key}`; if not, it has leaked"
        );
        Refused::Stranger(
            Answer::TokenEnded,
            Some(Unavailable::new("TokenEnded", message)),
        )
    };
    if state.is_some_and(|state| state.ended.is_some()) {
        return Err(ended());
    }
    if config.body.status.phase.is_none() {
        let message = "the controller has not seen this BootConfig since it was restored or moved, so layers \
                       may be missing; finish that, and start the controller or unpause the Cluster";
        return Err(Refused::Pending(Unavailable::new("NotReady", message)));
    }
    let inputs = world.inputs(config.clone());
    store
        .verify(Some(key), &inputs.dependencies())
        .map_err(|hold| held(&inputs, &hold))?;
    drop(world);

    if let Some(state) = state {
        let unwritten = || routes.reports.first_fetch(key, &state.round_id());
        let deadline = inputs.token_deadline(inputs.first_fetch().or_else(unwritten));
        if deadline.is_some_and(|end| end <= Timestamp::now()) {
            return Err(ended());
        }
    }
    if inputs.approval() == Approval::Waiting {
        let message = format!("the machine waits for approval; run `kindling approve {key}`");
        return Err(Refused::NotYet(
            Answer::NotApproved,
            Unavailable::new("NotApproved", message),
        ));
    }
    Ok((inputs, is_current))
}

/// An object that the machine names and that cannot be seen keeps its own reason, beside the hold.
fn held(inputs: &MachineInputs, hold: &Hold) -> Refused {
    let why = format!("a layer may be missing; held: {}", hold.explanation());
    if hold.cause == HoldCause::Unverified {
        return Refused::Pending(Unavailable::new("NotReady", why));
    }
    let cause = match inputs.problems.iter().find(|problem| problem.is_error()) {
        Some(error) => Unavailable::new(error.reason, format!("{} | {why}", summary([error]))),
        None => Unavailable::new("NotReady", why),
    };
    Refused::NotYet(Answer::NotReady, cause)
}

async fn serve(
    routes: &Routes,
    inputs: MachineInputs,
    current_token: bool,
    request: &Parts,
    peer: IpAddr,
) -> Result<(Answer, Reply, Option<Delivery>), Refused> {
    let spec = match negotiate(header(request, ACCEPT)) {
        Wanted::Spec(spec) => spec,
        // Whoever could read the pointer can read its spec.
        Wanted::Anything => inputs.pointer_spec(),
        Wanted::Unknown => {
            let message =
                "the client asks for a spec other than 2.2 or 3.x; use another boot image";
            return Err(Refused::NotYet(
                Answer::UnknownSpec,
                Unavailable::new("UnknownSpec", message),
            ));
        }
    };
    let config = inputs.config.clone();
    let starts_clock = current_token && inputs.first_fetch().is_none();
    let compression = compression(request);
    let body = routes.configs.machine(inputs, spec, compression).await;
    let body = body.map_err(|cause| Refused::NotYet(Answer::RenderError(spec), cause))?;
    let client = header(request, USER_AGENT);
    let delivery =
        (request.method == Method::GET && client.starts_with("Ignition/")).then(|| Delivery {
            config,
            starts_clock,
            fetch: Fetch {
                time: Timestamp::now(),
                address: peer.to_string(),
                client: client
                    .chars()
                    .filter(|c| !c.is_control())
                    .take(64)
                    .collect(),
                ignition_version: spec.to_string(),
                config_hash: body.hash(),
                pool_config: body.pool_revision.as_deref().unwrap_or_default().into(),
            },
        });
    Ok((
        Answer::Served(spec),
        reply::config(&body, compression),
        delivery,
    ))
}
