//! `status.reporting`, through which servers learn what only the controller knows: the URL, the CA, and the hash of
//! a credential that follows from the token.

use kindling_schemas::kinds::Reporting;
use kindling_schemas::report;

use super::context::ReconcileContext;
use super::secret::token_in;

/// Returns what the field should hold.
pub(super) fn desired(context: &ReconcileContext) -> Option<Reporting> {
    let config = context.config();
    let state = context.token()?;
    let will_be_told = state.is_live() && context.inputs.sends_reports();
    if !will_be_told && !config.body.was_told_to_report() {
        return None;
    }
    let secret = context.secret.as_ref();
    let token = secret.and_then(|secret| token_in(context, secret, state));
    let (Some(token), Some(bundle)) = (token, &context.certificates.bundle) else {
        // A machine that holds the token still boots when its Secret is lost.
        return config.body.status.reporting.clone();
    };
    Some(Reporting {
        token: state.round_id(),
        credential_sha256: report::credential(&token, state.round).sha256(),
        url: will_be_told.then(|| context.options.url.of(&config.meta.key)),
        ca_bundle: will_be_told.then(|| bundle.to_pem()),
    })
}
