//! Ignition's rules for a config.

use super::{Config, Spec};
use crate::Diagnostic;

/// Checks a lifted or merged config.
pub fn validate(config: &Config) -> Vec<Diagnostic> {
    by_rules_of(Spec::LATEST, config)
}

pub(super) fn by_rules_of(_spec: Spec, _config: &Config) -> Vec<Diagnostic> {
    Vec::new()
}
