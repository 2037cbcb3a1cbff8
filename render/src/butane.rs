//! Reads a Butane config as a layer.

use kindling_schemas::butane::{self, Compression, LocalFiles};
use kindling_schemas::{Diagnostic, Reason};
use serde_json::Value;

use crate::budget::Budget;
use crate::document::{Document, Keys};
use crate::{layering, pool};

/// Translates and checks a config. The problems name its own keys, and no object.
pub(crate) fn read(
    value: &mut Value,
    is_templated: bool,
    files: &dyn LocalFiles,
    budget: &mut Budget,
    problems: &mut Vec<Diagnostic>,
) -> Option<Document> {
    if is_templated {
        butane::read_template_output(value);
    }
    let translation = butane::translate(value, files, Compression::Never, problems)?;
    let local = translation.local_size();
    // The caller reports a budget that is exceeded.
    budget.text.spend(local.bytes, local.nodes).ok()?;
    let mut found = Vec::new();
    let parsed = layering::parse(&translation.ignition(), "", &mut budget.gzip, &mut found);
    let mut config = parsed.map(|document| document.config);
    if let Some((config, object)) = config.as_mut().zip(translation.machine_config()) {
        pool::apply_outside_pool(&object, config, &mut found);
    }
    problems.extend(found.into_iter().map(|problem| translation.place(problem)));
    Some(Document {
        config: config?,
        keys: Keys::Butane(translation.into()),
    })
}

/// Returns the warning that a config has on a machine with no `os`, which would get network files that Flatcar
/// does not read.
pub(crate) fn without_os(value: &Value) -> Option<Diagnostic> {
    (value["variant"] == "flatcar").then(|| {
        Diagnostic::warning(
            Reason::ButaneWithoutOs,
            "variant",
            "is flatcar, but no layer gives `os`, so the machine's settings are written for CoreOS",
            "add os: Flatcar",
        )
    })
}
