//! `/boot/<namespace>/<name>`: one machine's config, for the holder of its token.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::Response;
use http::Method;
use http::header::{ACCEPT, AUTHORIZATION, USER_AGENT};
use http::request::Parts;
use jiff::Timestamp;
use kindling_schemas::diagnostic::summary;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::kinds::{BootConfig, Fetch, Kind, Object};
use kindling_schemas::pointer::BOOT_PATH;
use kindling_schemas::report::ReportTarget;
use kindling_schemas::world::{Approval, MachineInputs};
use kindling_schemas::{Key, Reason, Token, World};
use kindling_store::{Hold, HoldCause, Store};
use tracing::{Span, debug, field};

use crate::accept::{RequestedSpec, header, negotiate};
use crate::connection::OnDelivered;
use crate::metrics::FetchResult;
use crate::refusal::{BootRefusal, Unavailable};
use crate::response;
use crate::state::ServerState;

/// Returns the pauses in which the cache may catch up. They add up to about three seconds,
/// well within the ten that Ignition waits for an answer.
pub(crate) fn recheck_delays() -> impl Iterator<Item = Duration> {
    [5, 10, 25, 50, 100, 200, 400, 600, 800, 800]
        .into_iter()
        .map(Duration::from_millis)
}

/// Answers a request for a machine's config, counts it, and reports a refusal.
pub(crate) async fn handle(state: Arc<ServerState>, request: Parts, peer: IpAddr) -> Response {
    let start = Instant::now();
    // Valid names need no escapes, so the path is not decoded.
    let path = request
        .uri
        .path()
        .strip_prefix(BOOT_PATH)
        .unwrap_or_default();
    let (namespace, name) = path.split_once('/').unwrap_or_default();
    let key = Key::new(namespace, name);
    let (result, response) = match serve(&state, &key, &request, peer).await {
        Ok((spec, response)) => (FetchResult::Served(spec), response),
        Err(refusal) => refuse(&state, &key, peer, refusal),
    };
    state.metrics.count_fetch(result, start.elapsed());
    response
}

/// Reports a refusal, and returns what to count and to answer.
pub(crate) fn refuse(
    state: &ServerState,
    key: &Key,
    peer: IpAddr,
    refusal: BootRefusal,
) -> (FetchResult, Response) {
    let (result, cause) = refusal.describe(key);
    let response = BootRefusal::response(result, cause.as_ref());
    debug!(%peer, status = response.status().as_u16(), "refused");
    if let Some(cause) = cause {
        state.reports.refused(key, peer, cause);
    }
    (result, response)
}

/// Returns the token of the `Authorization` header, or else of the query, since a pointer older than spec 3.1
/// cannot send a header.
pub(crate) fn token(request: &Parts) -> Option<&str> {
    let bearer = header(&request.headers, AUTHORIZATION)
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

/// Checks the token. This comes before any other work, so that a wrong token costs only a lookup and a hash.
fn authenticate(
    store: &Store,
    world: &World,
    key: &Key,
    token: &Token,
) -> Result<Authenticated, BootRefusal> {
    let config = world.get_undeleted::<BootConfig>(key);
    let exists = config.is_some();
    // Any other path is text from the client, and may hold a token.
    if exists {
        Span::current().record("machine", field::display(key));
    }
    if let Some(config) = config
        && let Some(state) = &config.body.token
    {
        let is_current = state.matches(token.expose());
        if is_current || state.is_in_grace(token.expose(), Timestamp::now()) {
            return Ok(Authenticated { config, is_current });
        }
    }
    // The token may be right, and the cache behind.
    let boot_configs = (Kind::BootConfig, key.namespace.clone());
    store.refresh(&boot_configs);
    match store.verify(None, &[boot_configs].into()) {
        Err(hold) if hold.cause != HoldCause::Unverified => Err(BootRefusal::NotReady(
            Unavailable::not_ready(&hold.explanation()),
        )),
        _ if exists => Err(BootRefusal::WrongToken),
        _ => Err(BootRefusal::UnknownMachine),
    }
}

/// Calls [`admit_now`] again for a few seconds while the refusal is `Pending`, since Ignition would take up to
/// five seconds to ask again.
pub(crate) async fn admit(
    server: &ServerState,
    key: &Key,
    token: &Token,
) -> Result<(MachineInputs, bool), BootRefusal> {
    let mut delays = recheck_delays();
    loop {
        match (admit_now(server, key, token), delays.next()) {
            (Err(BootRefusal::Pending(_)), Some(delay)) => tokio::time::sleep(delay).await,
            (outcome, _) => return outcome,
        }
    }
}

/// Returns the machine's inputs if it may be served now. It also returns whether the token is the present one,
/// rather than one in its grace period.
fn admit_now(
    server: &ServerState,
    key: &Key,
    token: &Token,
) -> Result<(MachineInputs, bool), BootRefusal> {
    let store = &server.store;
    let world = store.synced_world().map_err(|why| {
        let cause = match authenticate(store, &store.world(), key, token) {
            Ok(_) => Unavailable::new(Reason::NotReady, why),
            Err(_) => Unavailable::not_ready(&why),
        };
        BootRefusal::NotReady(cause)
    })?;
    let Authenticated { config, is_current } = authenticate(store, &world, key, token)?;
    let state = config.token_state().filter(|_| is_current);
    if state.is_some_and(|state| state.ended.is_some()) {
        return Err(BootRefusal::TokenEnded);
    }
    if config.body.status.phase.is_none() {
        let message = "the controller has not seen this BootConfig since it was restored or moved, so layers \
                       may be missing; finish that, and start the controller or unpause the Cluster";
        return Err(BootRefusal::Pending(Unavailable::new(
            Reason::NotReady,
            message,
        )));
    }
    let mut inputs = world.inputs(config.clone());
    store
        .verify(Some(key), &inputs.dependencies())
        .map_err(|hold| held(&inputs, &hold))?;
    drop(world);

    if let Some(state) = state {
        let unwritten = || server.reports.first_fetch(key, &state.round_id());
        let deadline = inputs.token_deadline(inputs.first_fetch().or_else(unwritten));
        if deadline.is_some_and(|end| end <= Timestamp::now()) {
            return Err(BootRefusal::TokenEnded);
        }
    }
    if inputs.approval() == Approval::Waiting {
        return Err(BootRefusal::NotApproved);
    }
    if inputs.reports_boot() {
        inputs.boot_report_target = Some(report_target(&inputs, token)?);
    }
    if let Some(problem) = inputs.join_problem(Timestamp::now()) {
        let cause = Unavailable::new(problem.reason, summary([&problem]));
        return Err(if problem.reason == Reason::JoinTokenPending {
            BootRefusal::Pending(cause)
        } else {
            BootRefusal::NotReady(cause)
        });
    }
    Ok((inputs, is_current))
}

/// Returns the inputs of a machine as the cache has them, with none of the checks of a fetch.
pub(crate) fn cached_inputs(store: &Store, key: &Key) -> Option<MachineInputs> {
    let world = store.world();
    Some(world.inputs(world.get(key)?))
}

/// Returns where the machine sends its reports.
pub(crate) fn report_target(
    inputs: &MachineInputs,
    token: &Token,
) -> Result<ReportTarget, BootRefusal> {
    let message = "the controller has not written status.reporting yet; check that it runs, that the \
                   BootConfig's Secret exists, and that the CRDs are up to date";
    let pending = || BootRefusal::Pending(Unavailable::new(Reason::NotReady, message));
    inputs.report_target(token).ok_or_else(pending)
}

/// An object that the machine names and that cannot be seen keeps its own reason, beside the hold.
fn held(inputs: &MachineInputs, hold: &Hold) -> BootRefusal {
    let why = format!("a layer may be missing; held: {}", hold.explanation());
    if hold.cause == HoldCause::Unverified {
        return BootRefusal::Pending(Unavailable::new(Reason::NotReady, why));
    }
    let cause = match inputs.problems.iter().find(|problem| problem.is_error()) {
        Some(error) => Unavailable::new(error.reason, format!("{} | {why}", summary([error]))),
        None => Unavailable::new(Reason::NotReady, why),
    };
    BootRefusal::NotReady(cause)
}

/// Returns the config and its spec. If the client is Ignition, the fetch is reported once it has read the body.
async fn serve(
    state: &Arc<ServerState>,
    key: &Key,
    request: &Parts,
    peer: IpAddr,
) -> Result<(Spec, Response), BootRefusal> {
    let token = Token::new(token(request).ok_or(BootRefusal::NoToken)?);
    let (inputs, is_current) = admit(state, key, &token).await?;
    let spec = match negotiate(header(&request.headers, ACCEPT)) {
        RequestedSpec::Spec(spec) => spec,
        // Whoever could read the pointer can read its spec.
        RequestedSpec::Anything => inputs.pointer_spec(),
        RequestedSpec::Unknown => return Err(BootRefusal::UnknownSpec),
    };
    let config = inputs.config.clone();
    let starts_clock = is_current && inputs.first_fetch().is_none();
    let reports_boot = inputs.reports_boot();
    let compression = compression(request);
    let body = state.configs.machine(inputs, spec, compression).await;
    let body = body.map_err(|cause| BootRefusal::RenderError(spec, cause))?;
    let mut response = response::config(&body, compression);
    let client = header(&request.headers, USER_AGENT);
    if request.method == Method::GET && client.starts_with("Ignition/") {
        let fetch = Fetch {
            time: Timestamp::now(),
            address: peer.to_string(),
            client: client
                .chars()
                .filter(|c| !c.is_control())
                .take(64)
                .collect(),
            ignition_version: spec.to_string(),
            config_hash: body.hash(),
            settings_hash: Some(body.settings_hash()),
            pool_config: body.pool_revision.as_deref().unwrap_or_default().into(),
        };
        let state = state.clone();
        let report = move || {
            state
                .reports
                .delivered(&config, fetch.clone(), starts_clock, reports_boot)
        };
        response
            .extensions_mut()
            .insert(OnDelivered(Arc::new(report)));
    }
    Ok((spec, response))
}
