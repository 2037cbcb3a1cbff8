//! `/boot/<namespace>/<name>`: one machine's config, for the holder of its token.

use std::net::IpAddr;

use http::header::{ACCEPT, AUTHORIZATION, USER_AGENT, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use kindling_schemas::Key;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::kinds::{BootConfig, Fetch};
use kindling_schemas::world::{Approval, MachineInputs};
use tracing::debug;

use crate::accept::{Wanted, negotiate};
use crate::metrics::Answer;
use crate::reply::{self, Reply, Unavailable};
use crate::reports::Delivery;
use crate::routes::{Routes, header, not_ready};

enum Refused {
    /// The caller has not shown the machine's token, and learns nothing. The reason is for the operator.
    Stranger(Answer, Option<Unavailable>),
    NotYet(Answer, Unavailable),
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
    let outcome = match admit(routes, &key, token) {
        Ok((inputs, current)) => serve(routes, inputs, current, request, peer).await,
        Err(refused) => Err(refused),
    };
    let (answer, reply, cause) = match outcome {
        Ok(served) => return served,
        Err(Refused::NotYet(answer, cause)) => (answer, cause.reply(), Some(cause)),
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

/// Also tells whether the token is the present one, rather than one in its grace period.
fn admit(routes: &Routes, key: &Key, token: &str) -> Result<(MachineInputs, bool), Refused> {
    let now = Timestamp::now();
    let inputs = {
        let world = routes.store.whole_world().map_err(|why| {
            let config = routes.store.world().get::<BootConfig>(key);
            let known = config.is_some_and(|config| {
                config
                    .body
                    .token
                    .as_ref()
                    .is_some_and(|state| state.matches(token))
            });
            let cause = if known {
                Unavailable::new("NotReady", why)
            } else {
                not_ready(&why)
            };
            Refused::NotYet(Answer::NotReady, cause)
        })?;
        let config = world
            .get::<BootConfig>(key)
            .filter(|config| !config.meta.deleting);
        world.inputs(config.ok_or(Refused::Stranger(Answer::Unknown, None))?)
    };
    let stranger = |answer, reason, message: &str| {
        Refused::Stranger(answer, Some(Unavailable::new(reason, message)))
    };
    let state = inputs
        .config
        .body
        .token
        .as_ref()
        .filter(|state| state.matches(token) || state.is_in_grace(token, now));
    let wrong = "the token is not this machine's, or has been replaced; launch the machine with the Secret as it is now";
    let state = state.ok_or_else(|| stranger(Answer::Unknown, "WrongToken", wrong))?;
    let current = state.matches(token);
    let first_fetch = inputs
        .first_fetch()
        .or_else(|| routes.reports.first_fetch(key, &state.round_id()));
    if current
        && (state.ended.is_some()
            || inputs
                .token_deadline(first_fetch)
                .is_some_and(|end| end <= now))
    {
        let message = format!(
            "the token has ended. If that was the machine, run `kindling rearm {key}`; if not, it has leaked"
        );
        return Err(stranger(Answer::TokenEnded, "TokenEnded", &message));
    }
    if inputs.approval() == Approval::Waiting {
        let message = format!("the machine waits for approval; run `kindling approve {key}`");
        return Err(Refused::NotYet(
            Answer::NotApproved,
            Unavailable::new("NotApproved", message),
        ));
    }
    Ok((inputs, current))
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
