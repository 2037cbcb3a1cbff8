//! From a BootConfig to its Secret and its status.
//!
//! Each reconcile makes the first write that is due, in this order: the provider's preparation, approval, the
//! token's life, the Secret, and last the status and its Events.

mod approval;
mod context;
mod desired_secret;
mod health;
mod history;
mod lifecycle;
mod reporting;
mod secret;
mod status;

use kindling_schemas::kinds::Kind;
use kindling_schemas::{ConditionType, Reason, Token};

pub use self::approval::approve;
pub(crate) use self::approval::take_back;
pub(crate) use self::context::ReconcileContext;
use self::secret::SecretAction;
pub(crate) use self::status::plan_blocked;
use crate::condition::ConditionState;
use crate::plan::Plan;

/// Plans a BootConfig whose gate is open.
///
/// - `new_token` is used only if one must be issued. It is `None` if the system has no randomness to give.
/// - `refusal` says why the last write was refused. The status shows that before the write is tried again.
/// - `validate` gives ConfigValid. It is called only for the status, so that no Secret waits for a render.
pub(crate) fn plan(
    context: &ReconcileContext,
    new_token: Option<&Token>,
    mut refusal: Option<ConditionState>,
    validate: impl FnOnce() -> ConditionState,
) -> Plan {
    let config = context.config();
    let refused_patch = refusal.take_if(|it| it.reason == Reason::PatchRefused);
    let first_writes = context
        .preparation
        .clone()
        .or_else(|| approval::next_write(config))
        .map(|write| vec![write])
        .or_else(|| lifecycle::next_writes(context));
    // The Secret does not wait for a valid config. A machine launched with it retries until that is fixed.
    let action = match first_writes {
        Some(writes) => Ok(SecretAction::Write(writes)),
        None => secret::plan(context, new_token),
    };
    let (ready, retry) = match (action, refusal) {
        (Ok(SecretAction::Write(writes)), None) => {
            let is_first =
                context.secret.is_none() && config.body.token.is_none() && !config.body.is_shared();
            let makes_secret = writes.iter().any(|write| write.kind == Kind::Secret);
            return Plan {
                waiting_since: context
                    .event_target
                    .meta()
                    .created
                    .filter(|_| is_first && makes_secret),
                ..Plan::writing(writes)
            };
        }
        (Ok(SecretAction::Write(writes)), Some(refusal)) => (refusal, writes),
        (Ok(SecretAction::Wait), _) => return Plan::default(),
        (Ok(SecretAction::Keep), _) => (issued(context, refused_patch), Vec::new()),
        (Err(failure), _) => (failure, Vec::new()),
    };
    let writes = status::update(context, ready, validate());
    let deadlines = lifecycle::deadlines(context).chain(history::stalls_at(context));
    let requeue_at = deadlines.filter(|at| *at > context.now).min();
    Plan::writing(if writes.is_empty() { retry } else { writes }).requeued_at(requeue_at)
}

/// Returns Ready for a Secret that is in place. A refused patch of the machine stays there until one succeeds.
fn issued(context: &ReconcileContext, refused_patch: Option<ConditionState>) -> ConditionState {
    let stored = context
        .config()
        .body
        .status
        .condition(ConditionType::Ready)
        .filter(|it| it.reason == Reason::PatchRefused)
        .map(|it| ConditionState::failed(Reason::PatchRefused, &it.message));
    let is_waiting = context.machine.as_ref().is_some_and(|it| it.awaits_secret);
    let refused = refused_patch.or(stored).filter(|_| is_waiting);
    refused.unwrap_or_else(|| ConditionState::ok(Reason::Issued, ""))
}
