//! Reads what `ignitionFrom` names, and keeps a Secret's content out of diagnostics.

use std::cell::LazyCell;
use std::sync::Arc;

use itertools::Itertools;
use kindling_schemas::butane::is_butane;
use kindling_schemas::ignition::{self, Config};
use kindling_schemas::kinds::Kind;
use kindling_schemas::manifest::{Locator, Position};
use kindling_schemas::pointer::{Pointer, SECRET_KEYS};
use kindling_schemas::template::Expander;
use kindling_schemas::world::Source;
use kindling_schemas::{Diagnostic, FieldPath, Reason, limits, manifest};
use serde_json::Value;

use crate::budget::Budget;
use crate::document::{Document, Keys};
use crate::origin::{Origins, Provenance, Spot};
use crate::{butane, butane_keys, layering, pool};

const TEMPLATE_SYNTAX_HINT: &str = "correct the YAML; it is parsed before templates are expanded, \
    so each of them must be in quotes or in a | block";

/// Records the source as the origin of the entries of one of its documents.
pub(crate) fn record(document: &Document, source: &Source, origins: &mut Origins) {
    let object: Arc<str> = source.object().into();
    let top = match source.file() {
        Some(_) => FieldPath::default(),
        None => source.field(),
    };
    let earlier = origins.entries.len();
    origins.record(
        &document.config,
        &source.object_ref(),
        &source.field(),
        Provenance::Translated,
    );
    for origin in &mut origins.entries[earlier..] {
        let key = document.keys.find(&top, &origin.entry.path);
        origin.in_source = key.map(|field| Spot {
            object: object.clone(),
            field,
            is_literal: false,
        });
    }
}

/// Returns a source's documents. With an expander, their strings are templates. `warn` gives the warnings that
/// a document has because of the layer or the machine that it is read for.
pub(crate) fn read(
    source: &Source,
    mut expander: Option<&mut Expander>,
    warn: impl Fn(&Value) -> Vec<Diagnostic>,
    budget: &mut Budget,
    problems: &mut Vec<Diagnostic>,
) -> Vec<Document> {
    let mut configs = Vec::new();
    let mut found = Vec::new();
    match manifest::documents_within(source.bytes(), &mut budget.text) {
        Err(mut fault) => {
            if expander.is_some() && fault.diagnostic.reason == Reason::InvalidSyntax {
                fault.diagnostic.mend = TEMPLATE_SYNTAX_HINT.into();
            }
            found.push(*fault.diagnostic);
        }
        Ok(documents) if documents.is_empty() => {
            let hint = "put an Ignition config, a Butane config or a MachineConfig there";
            found.push(Diagnostic::error(Reason::SourceEmpty, "", "is empty", hint));
        }
        Ok(mut documents) => {
            budget.documents += documents.len();
            let locator = LazyCell::new(|| Locator::new(source.bytes()));
            for (index, value) in documents.iter_mut().enumerate() {
                let errors = expander.as_mut().map(|it| it.expand(value));
                let mut own = errors.unwrap_or_default();
                if own.is_empty() && budget.exceeded().is_none() {
                    let mut read = document(value, source, expander.is_some(), budget, &mut own);
                    // A field does not say which document it is in, and a Secret's fields are its own.
                    if let Some(read) = read.as_mut().filter(|_| index > 0 || source.is_secret()) {
                        read.keys = Keys::Unknown;
                    }
                    configs.extend(read);
                    own.extend(warn(value));
                }
                // A file's own name leads to the lines of its first document.
                if is_butane(value) && (source.file().is_none() || index > 0) {
                    for problem in &mut own {
                        add_position(problem, &locator, index);
                    }
                }
                found.extend(own);
            }
        }
    }
    // These two errors quote nothing, so they need not be hidden for a Secret.
    let mut refuse = |error: Diagnostic| {
        problems.push(error.under(source.field().as_str()).of(source.object_ref()))
    };
    if let Some(error) = budget.exceeded() {
        refuse(error);
        return Vec::new();
    }
    if configs.iter().any(|it| is_pointer(&it.config, source)) {
        refuse(pointer_error());
        configs.clear();
    }
    limits::truncate(&mut found);
    problems.extend(
        found
            .into_iter()
            .map(|problem| place(problem, source))
            .dedup(),
    );
    configs
}

/// Starts the message with the field's place in the source's text, as that of a syntax error starts.
fn add_position(problem: &mut Diagnostic, locator: &Locator, document: usize) {
    if let Some(Position { line, column }) = locator.find_in_document(document, &problem.field) {
        problem.message = format!("line {line}, column {column}: {}", problem.message);
    }
}

/// Turns one document into a config, whichever format it has.
pub(crate) fn document(
    value: &mut Value,
    source: &Source,
    is_templated: bool,
    budget: &mut Budget,
    problems: &mut Vec<Diagnostic>,
) -> Option<Document> {
    if is_butane(value) {
        return butane::read(value, is_templated, &source.local_files(), budget, problems);
    }
    let gzip = &mut budget.gzip;
    if value.get("kind").is_none() {
        let earlier = problems.len();
        let parsed = layering::parse(value, "", gzip, problems);
        butane_keys::refuse_in_source(&mut problems[earlier..]);
        return parsed;
    }
    if value["kind"] != Kind::MachineConfig.name() {
        let message = "is neither an Ignition config nor a MachineConfig";
        problems.push(Diagnostic::error(
            Reason::InvalidValue,
            "kind",
            message,
            "put one of them there",
        ));
        return None;
    }
    let mut config = match &value["spec"]["config"] {
        inner @ Value::Object(_) => layering::parse(inner, "spec.config", gzip, problems)?.config,
        _ => ignition::empty(),
    };
    pool::apply_outside_pool(value, &mut config, problems);
    let keys = Keys::Unknown;
    Some(Document { config, keys })
}

/// Returns whether this is a Secret's user data that leads elsewhere, or its config that leads to Kindling or to
/// OpenShift's server.
pub(crate) fn is_pointer(config: &Config, source: &Source) -> bool {
    let leads_elsewhere = |pointer: Pointer| {
        pointer.fetches_from_config_server()
            || SECRET_KEYS.contains(&&*source.key) && pointer.has_remote_config()
    };
    source.is_secret() && leads_elsewhere(Pointer::from_config(config))
}

/// Returns an error if a file's content is a Secret's pointer.
pub(crate) fn refuse_pointer(content: &Source) -> Option<Diagnostic> {
    if !content.is_secret() {
        return None;
    }
    let config = ignition::parse(&serde_json::from_slice(content.bytes()).ok()?).config?;
    is_pointer(&config, content).then(pointer_error)
}

fn pointer_error() -> Diagnostic {
    let message = "is a pointer, which would give this machine the config of another";
    Diagnostic::error(Reason::SourceIsPointer, "", message, "name another Secret")
}

/// Moves a problem of the content to the object and key that hold it, and hides its details for a Secret.
pub(crate) fn place(problem: Diagnostic, source: &Source) -> Diagnostic {
    if let Some(file) = source.file() {
        let object = file.into();
        return Diagnostic { object, ..problem };
    }
    if !source.is_secret() {
        return Diagnostic {
            object: source.object(),
            ..problem.under(source.field().as_str())
        };
    }
    Diagnostic {
        object: source.object(),
        field: source.field().into(),
        message: format!("{}, whose details could quote the Secret", problem.reason),
        mend: "run `kindling check` on its content".into(),
        ..problem
    }
}

/// The Secrets and keys that are merged into a config.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn among<'a>(sources: impl Iterator<Item = &'a Source>) -> Self {
        let secrets = sources.filter(|source| source.is_secret());
        Self(
            secrets
                .map(|source| format!("{} ({})", source.object(), source.field()))
                .collect(),
        )
    }

    /// Hides the details of a problem of the merged config, which may quote any layer, whichever is blamed for it.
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
