//! The controller's part of a BootConfig's status.

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Condition, Object, Phase};
use kindling_schemas::{Write, names};
use serde_json::json;

use crate::plan::Verdict;

/// A verdict of `None` is not known yet, and leaves its condition as it is.
pub(super) fn update(
    config: &Object<BootConfig>,
    verdicts: impl IntoIterator<Item = (&'static str, Option<Verdict>)>,
    now: Timestamp,
) -> Option<Write> {
    let old = &config.body.status;
    let condition = |(kind, verdict): (&str, Option<Verdict>)| {
        let before = old.condition(kind);
        let Some(verdict) = verdict else { return before.cloned() };
        let unchanged = before.filter(|before| before.is_true() == verdict.holds);
        Some(Condition {
            kind: kind.into(),
            status: if verdict.holds { "True" } else { "False" }.into(),
            reason: verdict.reason.into(),
            message: verdict.message,
            last_transition_time: unchanged.map_or(now, |before| before.last_transition_time),
            observed_generation: config.meta.generation,
        })
    };
    let conditions: Vec<_> = verdicts.into_iter().filter_map(condition).collect();
    let phase = match (&config.body.token, &old.last_fetch) {
        (None, _) => Phase::Pending,
        (Some(token), Some(fetch)) if fetch.time >= token.issued => Phase::Fetched,
        (Some(_), _) => Phase::Issued,
    };
    let secret = config.body.token.as_ref().map(|_| names::secret_name(&config.meta.key.name));
    let changed = old.phase != Some(phase) || old.data_secret_name != secret || old.conditions != conditions;
    changed.then(|| {
        Write::patch_status(
            config,
            json!({"phase": phase, "dataSecretName": secret, "conditions": conditions}),
        )
    })
}
