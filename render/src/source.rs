//! Reads what `ignitionFrom` names, and keeps a Secret's content out of diagnostics.

use kindling_schemas::diagnostic::child;
use kindling_schemas::ignition::{self, Config, GzipBudget};
use kindling_schemas::kinds::{Kind, MachineConfig, Object};
use kindling_schemas::pointer::{Pointer, SECRET_KEYS};
use kindling_schemas::world::Source;
use kindling_schemas::{Diagnostic, limits, manifest};
use serde_json::Value;

use crate::budget::Budget;
use crate::machine::{discarding, replaces};
use crate::origin::Origins;
use crate::{layering, pool};

/// The configs of the source's documents. `discards` gets the errors that hold only beside other layers.
pub(crate) fn read(
    source: &Source,
    budget: &mut Budget,
    origins: &mut Origins,
    problems: &mut Vec<Diagnostic>,
    discards: &mut Vec<Diagnostic>,
) -> Vec<Config> {
    let (object, field, mut found) = (source.object(), field(source), Vec::new());
    let documents = manifest::documents_within(source.bytes(), &mut budget.text)
        .map_err(|fault| found.push(*fault.diagnostic));
    if documents.as_ref().is_ok_and(Vec::is_empty) {
        found.push(Diagnostic::error(
            "SourceEmpty",
            "",
            "is empty",
            "put an Ignition config or a MachineConfig there",
        ));
    }
    let documents = documents.unwrap_or_default();
    budget.documents += documents.len();
    let mut configs = Vec::new();
    for value in &documents {
        if budget.exceeded().is_none() {
            configs.extend(document(value, &mut budget.gzip, &mut found));
        }
    }
    if let Some(error) = budget.exceeded() {
        problems.push(error.under(&field).of(&object));
        return Vec::new();
    }
    if source.is_secret() && configs.iter().any(|config| is_pointer(config, &source.key)) {
        let message = "is a pointer, which would give this machine the config of another";
        problems.push(
            Diagnostic::error("SourceIsPointer", &field, message, "name another Secret")
                .of(&object),
        );
        configs.clear();
    }
    for config in &configs {
        origins.record_source(config, &object, &field);
        discards.extend(replaces(config).then(|| placed(discarding(), source)));
    }
    let mut found: Vec<_> = found
        .into_iter()
        .map(|problem| placed(problem, source))
        .collect();
    found.dedup();
    limits::truncate(&mut found);
    problems.extend(found);
    configs
}

fn field(source: &Source) -> String {
    child("data", &source.key)
}

fn document(
    value: &Value,
    gzip: &mut GzipBudget,
    problems: &mut Vec<Diagnostic>,
) -> Option<Config> {
    let mut read =
        |value, field| layering::read(value, "", field, gzip, &mut Origins::default(), problems);
    if value.get("kind").is_none() {
        return read(value, "");
    }
    if value["kind"] != Kind::MachineConfig.name() {
        let message = "is neither an Ignition config nor a MachineConfig";
        problems.push(Diagnostic::error(
            "InvalidValue",
            "kind",
            message,
            "put one of them there",
        ));
        return None;
    }
    let inner = &value["spec"]["config"];
    let mut config = if inner.is_object() {
        read(inner, "spec.config")?
    } else {
        ignition::empty()
    };
    pool::apply_outside_pool(
        &Object::<MachineConfig>::decode(value),
        &mut config,
        problems,
    );
    Some(config)
}

/// User data that leads elsewhere, or a config that leads to Kindling or to OpenShift's server.
fn is_pointer(config: &Config, key: &str) -> bool {
    let pointer = Pointer::from_config(config);
    pointer.fetches_from_config_server()
        || SECRET_KEYS.contains(&key) && pointer.has_remote_config()
}

/// Moves a problem of the content to the object and key that hold it.
fn placed(problem: Diagnostic, source: &Source) -> Diagnostic {
    if !source.is_secret() {
        return Diagnostic {
            object: source.object(),
            ..problem.under(&field(source))
        };
    }
    Diagnostic {
        object: source.object(),
        field: field(source),
        message: format!("{}, whose details could quote the Secret", problem.reason),
        mend: "run `kindling check` on its content".into(),
        ..problem
    }
}

/// The Secrets and keys that are merged into a config.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn among(sources: &[Source]) -> Self {
        let secrets = sources.iter().filter(|source| source.is_secret());
        Self(
            secrets
                .map(|source| format!("{} ({})", source.object(), field(source)))
                .collect(),
        )
    }

    /// A problem of the merged config may quote any layer, whichever is blamed for it.
    pub(crate) fn withhold(&self, problem: Diagnostic) -> Diagnostic {
        if self.0.is_empty() {
            return problem;
        }
        Diagnostic {
            field: String::new(),
            message: format!(
                "{} after merging, whose details could quote {}",
                problem.reason,
                self.0.join(" or ")
            ),
            mend: "run `kindling check` on its content, given as `ignition` in the Secret's place"
                .into(),
            ..problem
        }
    }
}
