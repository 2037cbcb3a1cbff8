//! Turns the internal form into the JSON of one spec.

mod fields;
mod spec2;

use ignition_config::v3_6::Config;
use serde_json::Value;

use self::fields::Downgrade;
use super::at::At;
use super::json::prune;
use super::schema;
use super::spec::Spec;
use crate::{Diagnostic, Reason};

/// Writes `config` for `spec`, without nulls, empty objects or empty lists. It does not validate.
///
/// What a file or unit becomes depends only on itself and on the config's filesystems, and order is
/// kept, so entries may be downgraded one at a time. In spec 2.2 a file with appends becomes several.
pub fn downgrade(config: &Config, spec: Spec) -> Result<Value, Vec<Diagnostic>> {
    downgrade_with(config, spec, Spec::V3_6)
}

/// `special_modes` is the oldest spec into which setuid, setgid and sticky bits may be written.
pub(super) fn downgrade_with(
    config: &Config,
    spec: Spec,
    special_modes: Spec,
) -> Result<Value, Vec<Diagnostic>> {
    let mut value = serde_json::to_value(config).map_err(|error| {
        vec![Diagnostic::error(
            Reason::NotExpressible,
            "",
            error.to_string(),
            "report this as a bug",
        )]
    })?;
    let mut downgrade = Downgrade {
        spec,
        special_modes,
        diagnostics: Vec::new(),
    };
    if let Some(version) = value.pointer_mut("/ignition/version") {
        *version = spec.as_str().into();
    }
    downgrade.value(&mut value, schema::CONFIG, &At::Root, "");
    if spec == Spec::V2_2 {
        spec2::check(config, &mut downgrade);
        spec2::rewrite(&mut value);
    }
    prune(&mut value);
    if downgrade.diagnostics.is_empty() {
        Ok(value)
    } else {
        Err(downgrade.diagnostics)
    }
}
