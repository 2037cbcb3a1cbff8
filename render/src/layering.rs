//! Merging one layer over another, with the two corrections that a first boot needs.

use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::types::{File, Unit};
use kindling_schemas::ignition::{self, Config, Spec};
use serde_json::Value;

use crate::origin::Origins;

pub(crate) fn files(config: &Config) -> &[File] {
    config.storage.as_ref().and_then(|storage| storage.files.as_deref()).unwrap_or_default()
}

pub(crate) fn units(config: &Config) -> &[Unit] {
    config.systemd.as_ref().and_then(|systemd| systemd.units.as_deref()).unwrap_or_default()
}

pub(crate) fn files_mut(config: &mut Config) -> &mut Vec<File> {
    config.storage.get_or_insert_default().files.get_or_insert_default()
}

pub(crate) fn units_mut(config: &mut Config) -> &mut Vec<Unit> {
    config.systemd.get_or_insert_default().units.get_or_insert_default()
}

/// Parses the Ignition config that `object` holds at `field`, and records it as the origin of its entries.
pub(crate) fn read(
    value: &Value,
    object: &str,
    field: &str,
    origins: &mut Origins,
    problems: &mut Vec<Diagnostic>,
) -> Option<Config> {
    let parsed = ignition::parse(value);
    problems.extend(parsed.diagnostics.into_iter().map(|problem| problem.under(field).of(object)));
    let config = parsed.config?;
    // Lifting spec 2 moves entries about.
    origins.record(&config, object, field, parsed.spec != Some(Spec::V2_2));
    Some(config)
}

/// Ignition's merge, except that plain contents do not inherit `gzip` from the contents that they replace.
pub(crate) fn overlay(parent: Config, mut child: Config) -> Config {
    for contents in files_mut(&mut child).iter_mut().filter_map(|file| file.contents.as_mut()) {
        if contents.source.is_some() {
            contents.compression.get_or_insert_default();
        }
    }
    let mut merged = ignition::merge(parent, child);
    for contents in files_mut(&mut merged).iter_mut().filter_map(|file| file.contents.as_mut()) {
        contents.compression.take_if(|compression| compression.is_empty());
    }
    merged
}

/// Without `overwrite`, Ignition ends the boot at the first file that the image already has.
pub(crate) fn overwrite_by_default(config: &mut Config) {
    for file in files_mut(config) {
        if file.contents.as_ref().is_some_and(|contents| contents.source.is_some()) {
            file.overwrite.get_or_insert(true);
        }
    }
}
