//! Finds mistakes that pass Ignition's validation, and then fail or spoil a boot.

mod keyfiles;
mod modes;
mod payloads;

use std::collections::HashSet;

use ignition_config::v3_6::Config;

use self::payloads::Role;
use super::at::At;
use super::spec::Spec;
use crate::diagnostic::quoted;
use crate::{Diagnostic, Reason};

pub(super) use self::payloads::PLACEHOLDERS;
pub use self::payloads::{GzipBudget, is_whole_der, matches_hash};

/// Adds to what validation found, but does not report a field twice for one mistake.
pub(super) fn lint(
    config: &Config,
    spec: Spec,
    payloads: &mut GzipBudget,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut found = problems(config, payloads);
    let fields_of = |wanted: fn(&Diagnostic) -> bool| -> HashSet<_> {
        diagnostics
            .iter()
            .filter(|problem| wanted(problem))
            .map(|problem| &problem.field)
            .collect()
    };
    let refused = fields_of(Diagnostic::is_error);
    let special = fields_of(|problem| problem.reason == Reason::SpecialModeIgnored);
    found.retain(|problem| !refused.contains(&problem.field));
    found.retain(|problem| {
        problem.reason != Reason::ModeMeantAsOctal || !special.contains(&problem.field)
    });
    if spec == Spec::V2_2 {
        // The upgrade has reordered the entries, so only their list can be named.
        for problem in &mut found {
            let list = problem.field.split('[').next().unwrap_or_default();
            problem.field = list.replace("config.merge", "config.append");
        }
    }
    diagnostics.extend(found);
}

fn problems(config: &Config, payloads: &mut GzipBudget) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let mut payload = |resource, role, at: &At, name: &str| {
        let mut problem = payloads.check(resource, role).err()?.under(&at.to_string());
        if !name.is_empty() {
            problem.message = format!("{} (in {})", problem.message, quoted(name));
        }
        Some(problem)
    };
    if let Some(references) = &config.ignition.config {
        let at = At::Root.key("ignition.config");
        for (at, reference) in at.key("merge").entries(&references.merge) {
            found.extend(payload(reference, Role::Bytes, &at, ""));
        }
        if let Some(reference) = &references.replace {
            found.extend(payload(reference, Role::Bytes, &at.key("replace"), ""));
        }
    }
    if let Some(security) = &config.ignition.security
        && let Some(tls) = &security.tls
    {
        let list = At::Root.key("ignition.security.tls.certificateAuthorities");
        for (at, ca) in list.entries(&tls.certificate_authorities) {
            found.extend(payload(ca, Role::Authority, &at, ""));
        }
    }
    let Some(storage) = &config.storage else {
        return found;
    };
    let at = At::Root.key("storage");
    for (at, file) in at.key("files").entries(&storage.files) {
        if let Some(contents) = &file.contents {
            found.extend(payload(
                contents,
                Role::Bytes,
                &at.key("contents"),
                &file.path,
            ));
        }
        for (at, contents) in at.key("append").entries(&file.append) {
            found.extend(payload(contents, Role::Bytes, &at, &file.path));
        }
        found.extend(modes::meant_as_octal(file.mode, &file.path, &at));
        found.extend(keyfiles::skipped(file, &at));
    }
    for (at, directory) in at.key("directories").entries(&storage.directories) {
        found.extend(modes::meant_as_octal(directory.mode, &directory.path, &at));
    }
    for (at, volume) in at.key("luks").entries(&storage.luks) {
        if let Some(key) = &volume.key_file {
            found.extend(payload(key, Role::Bytes, &at.key("keyFile"), &volume.name));
        }
    }
    found
}
