//! Checks the configs that `ignition.config` holds in `data:` URLs, which Ignition reads only on the machine.

use kindling_schemas::ignition::json::keys;
use kindling_schemas::ignition::types::Resource;
use kindling_schemas::ignition::{self, Config, GzipBudget, Spec};
use kindling_schemas::limits::{MACHINE_SIZE, MAX_PROBLEMS};
use kindling_schemas::{Diagnostic, Reason};
use serde_json::Value;

/// Children that are nested deeper are not looked at.
const MAX_DEPTH: usize = 4;

/// Returns the first problem of each inline child. The fields are relative to the config.
pub(crate) fn check_children(config: &Config, gzip: &mut GzipBudget) -> Vec<Diagnostic> {
    let mut checker = Checker {
        gzip,
        values_left: MACHINE_SIZE.nodes,
    };
    checker.children(config, 0)
}

struct Checker<'a> {
    gzip: &'a mut GzipBudget,
    /// A few compressed bytes can hold millions of JSON values. Children past this number are not looked at.
    values_left: usize,
}

impl Checker<'_> {
    fn children(&mut self, config: &Config, depth: usize) -> Vec<Diagnostic> {
        let references = config.ignition.config.as_ref();
        let Some(references) = references.filter(|_| depth < MAX_DEPTH) else {
            return Vec::new();
        };
        let merged = references.merge.iter().flatten().enumerate();
        merged
            .map(|(index, child)| (format!("ignition.config.merge[{index}]"), child))
            .chain(
                references
                    .replace
                    .iter()
                    .map(|it| ("ignition.config.replace".into(), it)),
            )
            .filter_map(|(field, child)| Some(self.child(child, depth)?.under(&field)))
            .take(MAX_PROBLEMS + 1)
            .collect()
    }

    fn child(&mut self, child: &Resource, depth: usize) -> Option<Diagnostic> {
        // The payload has been linted, which reports what cannot be decoded and charges the budget.
        let bytes = ignition::decode(child).ok()??;
        let values = bytes.iter().filter(|byte| b",[{".contains(byte)).count();
        self.values_left = self.values_left.checked_sub(values)?;
        let value: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if !keys(&value).any(|key| key.eq_ignore_ascii_case("ignition")) {
            let message =
                "does not hold an Ignition config in JSON, so Ignition would apply nothing";
            let hint = "put a whole config in the data: URL, or remove the item";
            return Some(Diagnostic::error(
                Reason::ChildNotAConfig,
                "",
                message,
                hint,
            ));
        }
        let parsed = ignition::parse_and_lint_within(&value, self.gzip);
        if parsed.spec == Some(Spec::V2_2) {
            let message = "holds a config of spec 2, which Ignition on CoreOS does not read";
            let hint = "name it in `ignitionFrom`, where it is translated, or write it in spec 3";
            return Some(Diagnostic::warning(Reason::InvalidChild, "", message, hint));
        }
        let problems = match &parsed.config {
            Some(config) => self.children(config, depth + 1),
            None => parsed.diagnostics,
        };
        let first = problems.into_iter().find(Diagnostic::is_error)?;
        let message = format!(
            "holds an invalid config, so Ignition would end the boot: {}: {}",
            first.field, first.message
        );
        Some(Diagnostic::error(
            Reason::InvalidChild,
            "",
            message,
            first.mend,
        ))
    }
}
