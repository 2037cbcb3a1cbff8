//! Ignition configs of every spec: reading, linting, merging and downgrading.

use kindling_schemas::Reason;
use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::ignition::{self, Config, Spec};
use serde_json::Value;

/// The input is a JSON list of configs.
pub(crate) fn layers(input: &[u8]) -> bool {
    let layers: Vec<Value> = serde_json::from_slice(input).unwrap_or_default();
    let Some(merged) = layers.iter().filter_map(one).reduce(ignition::merge) else {
        return false;
    };
    if !has_errors(&ignition::validate(&merged)) {
        for spec in Spec::ALL {
            ignition::downgrade(&merged, spec)
                .iter()
                .for_each(|lowered| assert_valid(lowered, spec));
        }
    }
    true
}

pub(crate) fn one(value: &Value) -> Option<Config> {
    let parsed = ignition::parse(value);
    assert_eq!(parsed.config.is_none(), has_errors(&parsed.diagnostics));
    let spec = parsed.spec?;
    ignition::translate(value, spec)
        .0
        .iter()
        .for_each(|translated| assert_valid(translated, spec));
    parsed.config
}

pub(crate) fn assert_valid(config: &Value, spec: Spec) {
    let parsed = ignition::parse(config);
    // Kindling writes more of spec 2 than it reads, such as filesystems.
    let mut errors = parsed
        .diagnostics
        .iter()
        .filter(|it| it.is_error() && it.reason != Reason::NotConvertible);
    assert_eq!(errors.next(), None, "at {spec} in {config}");
    assert_eq!(parsed.spec, Some(spec));
}
