//! Merging one layer over another, with the corrections that a first boot needs.

use std::collections::HashMap;

use kindling_schemas::ignition::types::Resource;
use kindling_schemas::ignition::{self, Config, GzipBudget, Parsed, Spec, has_source};
use kindling_schemas::{Diagnostic, Reason};
use serde_json::Value;

use crate::document::{Document, Keys};
use crate::entries::{EntrySpace, files_mut};
use crate::{kernel_arguments, rules};

/// Parses the Ignition config at `field` of an object that the problems do not yet name.
pub(crate) fn parse(
    value: &Value,
    field: &str,
    gzip: &mut GzipBudget,
    problems: &mut Vec<Diagnostic>,
) -> Option<Document> {
    let parsed = ignition::parse_and_lint_within(value, gzip);
    accept(parsed, field, gzip, problems)
}

/// Takes a config that has been parsed at `field`, and checks its inline children.
pub(crate) fn accept(
    mut parsed: Parsed,
    field: &str,
    gzip: &mut GzipBudget,
    problems: &mut Vec<Diagnostic>,
) -> Option<Document> {
    if let Some(config) = parsed.config.as_ref().filter(|_| gzip.exceeded().is_none()) {
        for mut problem in rules::check_children(config, gzip) {
            if parsed.spec == Some(Spec::V2_2) {
                problem.field = problem.field.replace("config.merge", "config.append");
            }
            parsed.diagnostics.push(problem);
        }
    }
    problems.extend(
        parsed
            .diagnostics
            .into_iter()
            .map(|problem| problem.under(field)),
    );
    // Upgrading spec 2 moves entries about.
    let keys = match parsed.spec {
        Some(Spec::V2_2) => Keys::Unknown,
        _ => Keys::Same,
    };
    let config = parsed.config?;
    Some(Document { config, keys })
}

/// Returns the error that a config has beside other layers, if it tells Ignition to fetch another in its place.
pub(crate) fn discards_others(config: &Config) -> Option<Diagnostic> {
    config
        .ignition
        .config
        .as_ref()?
        .replace
        .as_ref()?
        .source
        .as_ref()?;
    let message = "would make Ignition discard the other layers";
    Some(Diagnostic::error(
        Reason::LayersDiscarded,
        "ignition.config.replace",
        message,
        "use `merge`",
    ))
}

/// Merges as Ignition does, except that new contents do not inherit what describes those that they replace, and
/// that a repeated kernel argument still overrides those before it.
pub(crate) fn overlay(mut parent: Config, mut child: Config) -> Config {
    let mut replacements: HashMap<_, _> = payloads(&mut child).collect();
    for (key, old) in payloads(&mut parent) {
        if let Some(new) = replacements.get_mut(&key) {
            reset_inherited(old, new);
        }
    }
    kernel_arguments::merge(&mut parent.kernel_arguments, child.kernel_arguments.take());
    let mut merged = ignition::merge(parent, child);
    for (_, contents) in payloads(&mut merged) {
        contents
            .compression
            .take_if(|compression| compression.is_empty());
    }
    merged
}

/// Returns the contents of files and the keys of LUKS volumes, each with the key that it is merged on.
fn payloads(config: &mut Config) -> impl Iterator<Item = ((EntrySpace, &str), &mut Resource)> {
    config.storage.iter_mut().flat_map(|storage| {
        let contents =
            storage.files.iter_mut().flatten().filter_map(|file| {
                Some(((EntrySpace::Path, &*file.path), file.contents.as_mut()?))
            });
        let keys =
            storage.luks.iter_mut().flatten().filter_map(|luks| {
                Some(((EntrySpace::Luks, &*luks.name), luks.key_file.as_mut()?))
            });
        contents.chain(keys)
    })
}

/// Clears the compression and hash that a merge would wrongly carry from one of these to the other.
fn reset_inherited(old: &mut Resource, new: &mut Resource) {
    let inline = |resource: &Resource| {
        resource
            .source
            .as_deref()
            .is_some_and(|url| url.starts_with("data:"))
    };
    if new.source.is_none() {
        // The old bytes stay, so the compression that was checked with them must stay too.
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
        if has_source(file) {
            file.overwrite.get_or_insert(true);
        }
    }
}
