//! Reads the Ignition config of a pool's MachineConfig, in which the operator takes only a part of spec 2.

use std::collections::HashMap;
use std::sync::Arc;

use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::{self, Config, Dialect, GzipBudget};
use kindling_schemas::kinds::{MachineConfig, Object};

use crate::document::Document;
use crate::layering;
use crate::origin::{Origins, Provenance};

pub(crate) const CONFIG_FIELD: &str = "spec.config";

/// Parses the config.
pub(crate) fn parse_machine_config(
    source: &Object<MachineConfig>,
    problems: &mut Vec<Diagnostic>,
) -> Option<Document> {
    let mut gzip = GzipBudget::default();
    let mut found = Vec::new();
    let parsed = ignition::parse_in(source.body.config(), Dialect::OpenShift, Some(&mut gzip));
    let accepted = layering::accept(parsed, CONFIG_FIELD, &mut gzip, &mut found);
    problems.extend(found.into_iter().map(|problem| problem.of(source)));
    accepted
}

/// Parses the config, and records the MachineConfig as the origin of its entries.
pub(super) fn read(
    source: &Object<MachineConfig>,
    origins: &mut Origins,
    problems: &mut Vec<Diagnostic>,
) -> Option<Config> {
    let document = parse_machine_config(source, problems)?;
    let object = source.object_ref();
    match &source.body.butane {
        Some(butane) => {
            let key = |path: &str| butane.origin(path).as_str().into();
            origins.record_each(&document.config, &object, Provenance::Translated, key);
        }
        None => origins.record_document(&document, &object, &CONFIG_FIELD.into()),
    }
    Some(document.config)
}

/// Moves the problems of those MachineConfigs that were written as Butane to the keys of that.
pub(super) fn place(sources: &[Arc<Object<MachineConfig>>], problems: &mut [Diagnostic]) {
    let by_name: HashMap<_, _> = sources
        .iter()
        .filter(|source| source.body.butane.is_some())
        .map(|source| (source.to_string(), &source.body))
        .collect();
    for problem in problems {
        if let Some(source) = by_name.get(&problem.object) {
            *problem = source.place(problem.clone());
        }
    }
}
