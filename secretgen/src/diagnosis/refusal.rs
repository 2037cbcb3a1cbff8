//! Whether the cause of a machine's last refusal is gone. The condition `Refused` itself stays until the next fetch.

use kindling_schemas::kinds::{BootConfig, Condition};
use kindling_schemas::{ConditionType, Reason};

use super::observations::Answer;

/// Returns whether the conditions, or the server's answer, show that the request would not be refused for it again.
pub(super) fn has_lost_its_cause(
    config: &BootConfig,
    conditions: &[Condition],
    answer: Option<&Answer>,
) -> bool {
    let Some(refusal) = &config.status.last_refusal else {
        return false;
    };
    let condition = |kind: ConditionType| conditions.iter().find(|it| it.kind == kind);
    match Reason::parse(&refusal.reason) {
        Some(Reason::NotApproved) => {
            condition(ConditionType::Approved).is_none_or(Condition::is_true)
        }
        Some(Reason::NotReady) => answer.is_some_and(|it| it.status == 200 && it.held.is_empty()),
        // These lie in the request, or show only to a server, so `ConfigValid` says nothing about them.
        None
        | Some(
            Reason::AssetUnusable
            | Reason::DuplicateMAC
            | Reason::InternalError
            | Reason::InvalidJoin
            | Reason::JoinCredentialsMissing
            | Reason::JoinTokenFailed
            | Reason::JoinTokenPending
            | Reason::Joined
            | Reason::NotExpressible
            | Reason::SecretConflict
            | Reason::TokenEnded
            | Reason::UnknownSpec
            | Reason::WaitingForControlPlane
            | Reason::WrongToken,
        ) => false,
        Some(_) => condition(ConditionType::ConfigValid).is_some_and(|valid| {
            if valid.is_true() {
                valid.last_transition_time >= refusal.time
            } else {
                valid.reason != refusal.reason
            }
        }),
    }
}
