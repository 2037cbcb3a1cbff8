//! Merging one layer over another, with the two corrections that a first boot needs.

use std::collections::HashMap;

use kindling_schemas::ignition::types::{File, Resource, Unit};
use kindling_schemas::ignition::{self, Config, GzipBudget, Spec};
use kindling_schemas::{Diagnostic, limits};
use serde_json::Value;

use crate::origin::Origins;

pub(crate) fn files(config: &Config) -> &[File] {
    config
        .storage
        .as_ref()
        .and_then(|storage| storage.files.as_deref())
        .unwrap_or_default()
}

pub(crate) fn units(config: &Config) -> &[Unit] {
    config
        .systemd
        .as_ref()
        .and_then(|systemd| systemd.units.as_deref())
        .unwrap_or_default()
}

pub(crate) fn files_mut(config: &mut Config) -> &mut Vec<File> {
    config
        .storage
        .get_or_insert_default()
        .files
        .get_or_insert_default()
}

pub(crate) fn units_mut(config: &mut Config) -> &mut Vec<Unit> {
    config
        .systemd
        .get_or_insert_default()
        .units
        .get_or_insert_default()
}

/// Parses the Ignition config that `object` holds at `field`, and records it as the origin of its entries.
pub(crate) fn read(
    value: &Value,
    object: &str,
    field: &str,
    gzip: &mut GzipBudget,
    origins: &mut Origins,
    problems: &mut Vec<Diagnostic>,
) -> Option<Config> {
    let mut parsed = ignition::parse_and_lint_within(value, gzip);
    limits::truncate(&mut parsed.diagnostics);
    problems.extend(
        parsed
            .diagnostics
            .into_iter()
            .map(|problem| problem.under(field).of(object)),
    );
    let config = parsed.config?;
    // Lifting spec 2 moves entries about.
    origins.record(&config, object, field, parsed.spec != Some(Spec::V2_2));
    Some(config)
}

/// Ignition's merge, except that new contents do not inherit what describes the contents that they replace.
pub(crate) fn overlay(mut parent: Config, mut child: Config) -> Config {
    let mut replacements: HashMap<_, _> = payloads(&mut child).collect();
    for (key, old) in payloads(&mut parent) {
        if let Some(new) = replacements.get_mut(&key) {
            disinherit(old, new);
        }
    }
    let mut merged = ignition::merge(parent, child);
    for (_, contents) in payloads(&mut merged) {
        contents
            .compression
            .take_if(|compression| compression.is_empty());
    }
    merged
}

/// The contents of files and the keys of LUKS volumes, by what they are merged on.
fn payloads(config: &mut Config) -> impl Iterator<Item = ((&'static str, &str), &mut Resource)> {
    config.storage.iter_mut().flat_map(|storage| {
        let (files, volumes) = (
            storage.files.iter_mut().flatten(),
            storage.luks.iter_mut().flatten(),
        );
        let contents =
            files.filter_map(|file| Some((("file", &*file.path), file.contents.as_mut()?)));
        contents.chain(
            volumes.filter_map(|luks| Some((("luks", &*luks.name), luks.key_file.as_mut()?))),
        )
    })
}

fn disinherit(old: &mut Resource, new: &mut Resource) {
    let inline = |resource: &Resource| {
        resource
            .source
            .as_deref()
            .is_some_and(|url| url.starts_with("data:"))
    };
    if new.source.is_none() {
        // The old bytes stay, and their own layer was checked for how they are packed.
        if inline(old) {
            new.compression = None;
        }
        return;
    }
    old.compression = None;
    // One URL in place of another may be a mirror, which must not go unverified.
    if (inline(old) || inline(new))
        && let Some(verification) = &mut old.verification
    {
        verification
            .hash
            .take_if(|hash| !ignition::matches_hash(new, hash));
    }
}

/// Without `overwrite`, Ignition ends the boot at the first file that the image already has.
pub(crate) fn overwrite_by_default(config: &mut Config) {
    for file in files_mut(config) {
        if file
            .contents
            .as_ref()
            .is_some_and(|contents| contents.source.is_some())
        {
            file.overwrite.get_or_insert(true);
        }
    }
}
