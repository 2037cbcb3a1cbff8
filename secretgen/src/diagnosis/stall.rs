//! The diagnosis in the one sentence that the condition `Stalled` has room for.

use jiff::Timestamp;
use kindling_schemas::{ConditionType, Reason};

use super::machine::{NO_BOOT_CHECKLIST, diagnose, no_node_checklist, with_platform_setup};
use super::observations::Observations;
use crate::options::ServerUrl;

/// Returns the message for a machine whose next step is overdue. Its observed conditions include `Stalled`.
pub(crate) fn explain_stall(
    seen: &Observations,
    url: &ServerUrl,
    now: Timestamp,
) -> Option<String> {
    if seen.owes_boot_report() {
        return Some(format!(
            "the machine fetched its config, but has not reported its boot. Look at {NO_BOOT_CHECKLIST}"
        ));
    }
    if seen.has_fetched() {
        return Some(format!(
            "the machine fetched its config, but no Node has joined. Look at {}",
            no_node_checklist(seen)
        ));
    }
    let config = &seen.own_inputs()?.config;
    let (_, findings) = diagnose(seen, now);
    let first = findings.first()?;
    let refusal = config.body.status.last_refusal.as_ref();
    let is_refused = seen
        .conditions
        .iter()
        .any(|it| it.kind == ConditionType::Refused);
    let cause = match Reason::parse(&first.reason) {
        _ if let Some(refusal) = refusal.filter(|it| is_refused && it.reason == first.reason) => {
            format!("{}: {}", refusal.reason, refusal.message)
        }
        Some(Reason::TokenEnded) => format!("its token expired first; {}", first.hint),
        Some(Reason::StaleCA) => {
            "StaleCA: it was issued a CA that no longer verifies the server; launch it again".into()
        }
        Some(Reason::NeverFetched) if seen.launched() == Some(false) => {
            let cause = "the provider has not launched it; see the Machine's status and Events";
            with_platform_setup(seen, cause)
        }
        Some(Reason::NeverFetched) => {
            let cause = format!(
                "it is off, cannot reach {url}, or has a wrong clock; the server logs failed TLS handshakes"
            );
            with_platform_setup(seen, &cause)
        }
        _ => format!("{}: {}", first.reason, first.cause),
    };
    Some(format!(
        "the machine has not fetched its config. Likely cause: {cause}"
    ))
}
