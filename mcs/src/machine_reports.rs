//! `POST /boot/<namespace>/<name>/report` and `/installed`: a machine says how far it has come.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::response::Response;
use http::StatusCode;
use http::request::Parts;
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::kinds::{BootConfig, MachineReport, Object};
use kindling_schemas::pointer::BOOT_PATH;
use kindling_schemas::report::{self, InvalidReport, Stage};
use kindling_schemas::{Key, Token, Write, this_second};
use kindling_store::{Store, WriteError};
use serde_json::json;
use tracing::{info, warn};

use crate::metrics::ReportResult;
use crate::state::ServerState;
use crate::{boot, response};

pub(crate) async fn handle(
    State(state): State<Arc<ServerState>>,
    Extension(peer): Extension<IpAddr>,
    request: Request,
) -> Response {
    let (request, body) = request.into_parts();
    let path = request.uri.path().strip_prefix(BOOT_PATH);
    let Some((key, stage)) = path.and_then(Stage::route) else {
        return response::method_not_allowed();
    };
    let outcome = accept(&state.store, &key, stage, &request, body, peer).await;
    let result = outcome.err().unwrap_or(ReportResult::Accepted);
    state.metrics.count_report(result);
    match result {
        ReportResult::Accepted => response::text(StatusCode::OK, "recorded"),
        ReportResult::Unknown => response::text(
            StatusCode::FORBIDDEN,
            "no machine has this name and credential",
        ),
        ReportResult::Repeated => response::text(
            StatusCode::CONFLICT,
            "the machine has reported this already",
        ),
        ReportResult::TooLarge => response::text(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("send at most {} bytes", report::MAX_BYTES),
        ),
        ReportResult::Invalid => response::text(StatusCode::BAD_REQUEST, InvalidReport),
        ReportResult::NotWritten => response::text(
            StatusCode::SERVICE_UNAVAILABLE,
            "the report cannot be recorded yet; send it again",
        ),
    }
}

/// Succeeds only once the report is stored, since the machine then stops trying, and an installer reboots.
async fn accept(
    store: &Store,
    key: &Key,
    stage: Stage,
    request: &Parts,
    body: Body,
    peer: IpAddr,
) -> Result<(), ReportResult> {
    let credential = Token::new(boot::token(request).ok_or(ReportResult::Unknown)?);
    admit(store, key, stage, &credential)?;
    let body = to_bytes(body, report::MAX_BYTES).await;
    let failed_units = report::failed_units(&body.map_err(|_| ReportResult::TooLarge)?)
        .map_err(|_| ReportResult::Invalid)?;
    let field = match stage {
        Stage::Installed => "installReport",
        Stage::Booted => "bootReport",
    };
    for delay in boot::recheck_delays() {
        let config = admit(store, key, stage, &credential)?;
        let report = MachineReport {
            time: this_second(),
            address: peer.to_string(),
            token: config.body.round_id(),
            failed_units: failed_units.clone(),
        };
        // The write names the version that was checked, so of two servers only one takes a report.
        match store
            .write(&Write::patch_status(&config, json!({field: report})))
            .await
        {
            Ok(()) => {
                info!(machine = %key, %peer, ?stage, failed_units = failed_units.len(), "reported");
                return Ok(());
            }
            Err(WriteError::Conflict) => tokio::time::sleep(delay).await,
            Err(error) => {
                warn!(machine = %key, "cannot record a report yet: {}", OneLine(&error.to_string()));
                break;
            }
        }
    }
    Err(ReportResult::NotWritten)
}

/// Returns the BootConfig, if the credential is its own and the stage has yet to be reported.
fn admit(
    store: &Store,
    key: &Key,
    stage: Stage,
    credential: &Token,
) -> Result<Arc<Object<BootConfig>>, ReportResult> {
    let config = store
        .world()
        .get::<BootConfig>(key)
        .filter(|config| config.body.takes_report_from(credential))
        .ok_or(ReportResult::Unknown)?;
    match config.body.reached(stage) {
        Some(_) => Err(ReportResult::Repeated),
        None => Ok(config),
    }
}
