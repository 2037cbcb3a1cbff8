//! Checks the `files` setting, and turns it into Ignition's files.

use std::collections::HashSet;

use kindling_schemas::diagnostic::{has_errors, quoted};
use kindling_schemas::ignition::{self, Config, Spec};
use kindling_schemas::kinds::{BootProfile, Mode};
use kindling_schemas::resolve::{Given, Origin, ResolvedFile, ResolvedMachine};
use kindling_schemas::world::{self, MachineInputs, Source};
use kindling_schemas::{Diagnostic, Reason, Severity, limits};
use serde_json::{Value, json};

use crate::entries::{files, files_mut};
use crate::origin::{Origins, Provenance};
use crate::source;

const DEFAULT_MODE: i64 = 0o644;
const SECRET_MODE: i64 = 0o600;
const LARGEST_MODE: i64 = 0o7777;

/// Returns the configs that the `files` of one layer become, in the order of merging.
pub(crate) fn render(
    items: &[&ResolvedFile],
    inputs: &MachineInputs,
    origins: &mut Origins,
    problems: &mut Vec<Diagnostic>,
) -> Vec<(Config, Provenance)> {
    // A file with content stands alone, while an item without it merges into what is there.
    let mut configs = [Provenance::PassedThrough, Provenance::Attributes]
        .map(|provenance| (ignition::empty(), provenance));
    for item in items {
        let source = inputs.content_of(item);
        let config = read(item, source, problems);
        limits::truncate(problems);
        let Some(mut config) = config else { continue };
        let [whole, changes] = &mut configs;
        let (all, provenance) = if has_content(item) { whole } else { changes };
        // What a Secret gave is recorded under that Secret, by which `diff` knows to mask it.
        let (object, field) = match source.filter(|source| source.is_secret()) {
            Some(secret) => (secret.object_ref(), secret.field()),
            None => (item.origin.object.clone(), item.origin.field()),
        };
        origins.record(&config, &object, &field, *provenance);
        files_mut(all).append(files_mut(&mut config));
    }
    configs
        .into_iter()
        .filter(|(it, _)| it.storage.is_some())
        .collect()
}

/// Returns whether the item gives the same whole file to every machine that has it.
pub(crate) fn is_fixed(item: &ResolvedFile) -> bool {
    item.fixed.is_some() && has_content(item) && item.earlier_layer != Some(item.origin.layer)
}

/// Checks the `files` of a profile that selects no machine, as far as that needs no other layer or object.
pub(crate) fn check_alone(profile: &BootProfile, alone: &ResolvedMachine) -> Vec<Diagnostic> {
    let layers = alone.layers().iter();
    let mut problems = Vec::from_iter(layers.flat_map(|it| world::file_problems(profile, it)));
    for item in alone.files().iter().filter(|item| has_content(item)) {
        read(item, None, &mut problems);
        limits::truncate(&mut problems);
    }
    problems
}

/// Ignition would merge two owners field by field, and refuses one that has both a name and a number.
pub(crate) fn drop_replaced_owners(below: &mut Config, changes: &Config) {
    let owned = files(changes).iter().filter(|file| file.user.is_some());
    let paths: HashSet<_> = owned.map(|file| &file.path).collect();
    for file in files_mut(below) {
        if paths.contains(&file.path) {
            (file.user, file.group) = (None, None);
        }
    }
}

fn has_content(item: &ResolvedFile) -> bool {
    item.content.is_some() || item.has_content_from
}

/// Returns a config with the item's one file, unless it has an error.
fn read(
    item: &ResolvedFile,
    source: Option<&Source>,
    problems: &mut Vec<Diagnostic>,
) -> Option<Config> {
    let file = entry(item, source)
        .map_err(|problem| problems.push(problem))
        .ok()?;
    let parsed = ignition::parse_and_lint(&json!({
        "ignition": {"version": Spec::LATEST},
        "storage": {"files": [file]},
    }));
    let found: Vec<_> = parsed
        .diagnostics
        .into_iter()
        .filter_map(|it| place(it, item))
        .collect();
    let is_valid = !has_errors(&found);
    problems.extend(found);
    let mut config = parsed.config.filter(|_| is_valid)?;
    // The content is added after the checks, so that no message can quote it.
    let bytes = item
        .content
        .map(str::as_bytes)
        .or(source.map(Source::bytes));
    let contents = files_mut(&mut config).first_mut()?.contents.as_mut();
    if let Some(contents) = contents {
        // A `contentFrom` that was not found has its error among the inputs' problems.
        contents.source = Some(data_url(bytes?));
    }
    Some(config)
}

/// Returns the item as an entry of `storage.files`, whose content is empty as yet.
fn entry(item: &ResolvedFile, source: Option<&Source>) -> Result<Value, Diagnostic> {
    check_content(item)?;
    if let Some(pointer) = source.and_then(source::refuse_pointer) {
        return Err(item.origin.join("contentFrom").place(pointer));
    }
    let mut file = json!({"path": item.path});
    if has_content(item) {
        let is_secret = source.is_some_and(Source::is_secret);
        file["contents"] = json!({"source": "data:,"});
        file["mode"] = if is_secret { SECRET_MODE } else { DEFAULT_MODE }.into();
    }
    // An item without content merges into a file that already has what earlier items gave.
    let applies = |origin: &Origin| has_content(item) || origin.layer == item.origin.layer;
    if let Some(given) = item.mode.as_ref().filter(|it| applies(&it.origin)) {
        file["mode"] = mode(given, item)?.into();
    }
    if let Some(given) = item.owner.as_ref().filter(|it| applies(&it.origin)) {
        let parts = ["user", "group"].iter().zip(given.value.splitn(2, ':'));
        for (field, name) in parts {
            file[field] = account(name, given)?;
        }
    }
    Ok(file)
}

fn check_content(item: &ResolvedFile) -> Result<(), Diagnostic> {
    let origin = &item.origin;
    let path = quoted(item.path);
    if item.content.is_some() && item.has_content_from {
        let hint = "give either content or contentFrom";
        Err(origin.error(Reason::ConflictingFields, "has two contents", hint))
    } else if item.earlier_layer == Some(origin.layer) {
        let message = format!("{path} is listed twice");
        Err(origin.error(Reason::Duplicate, message, "keep one of them"))
    } else if !has_content(item) && item.earlier_layer.is_none() {
        let message = format!("{path} has no content here, nor in an earlier layer's files");
        let hint = "give content or contentFrom; `content: \"\"` makes an empty file";
        Err(origin.error(Reason::MissingField, message, hint))
    } else {
        Ok(())
    }
}

fn mode(given: &Given<&Mode>, item: &ResolvedFile) -> Result<i64, Diagnostic> {
    let may_be_output = item.fixed.is_none() && given.origin.layer == item.origin.layer;
    let mode = match given.value {
        Mode::Number(number) => Some(*number),
        // A template prints the number 0644 as "420", so only a leading 0 shows that its output is octal.
        Mode::Text(text) if may_be_output && !text.starts_with('0') => None,
        Mode::Text(text) => i64::from_str_radix(text.strip_prefix("0o").unwrap_or(text), 8).ok(),
    };
    mode.filter(|mode| (0..=LARGEST_MODE).contains(mode))
        .ok_or_else(|| {
            let hint = "write up to four octal digits after a 0, as in 0644; among values, put it in quotes";
            given.origin.error(Reason::InvalidMode, "is not a file's mode", hint)
        })
}

/// Returns a user or a group, by its number or else by its name.
fn account(name: &str, owner: &Given<&str>) -> Result<Value, Diagnostic> {
    let is_allowed = |c: char| c.is_alphanumeric() || "._-@$".contains(c);
    if name.is_empty() || name.starts_with('-') || !name.chars().all(is_allowed) {
        let message = format!("{} is not an owner", quoted(owner.value));
        let hint = "write USER or USER:GROUP, as in core:core or 1000:1000";
        return Err(owner.origin.error(Reason::InvalidValue, message, hint));
    }
    Ok(match name.parse::<u32>() {
        Ok(id) => json!({"id": id}),
        Err(_) => json!({"name": name}),
    })
}

/// Moves a problem of the Ignition entry to the item's own field.
fn place(mut problem: Diagnostic, item: &ResolvedFile) -> Option<Diagnostic> {
    let field = std::mem::take(&mut problem.field);
    let inside = field.strip_prefix("storage.files[0].").unwrap_or_default();
    match (inside.split('.').next(), &item.mode, &item.owner) {
        (Some("mode"), Some(mode), _) if problem.reason == Reason::ModeMeantAsOctal => {
            // Text is octal for certain, but a number such as 644 has surely lost its leading 0.
            let Mode::Number(number) = mode.value else {
                return None;
            };
            problem.severity = Severity::Error;
            problem.mend = format!("write \"0{number}\", or \"0{number:o}\" if that is meant");
            Some(mode.origin.place(problem))
        }
        (Some("mode"), Some(mode), _) => Some(mode.origin.place(problem)),
        (Some("user" | "group"), _, Some(owner)) => Some(owner.origin.place(problem)),
        (Some("path"), ..) => Some(item.origin.join("path").place(problem)),
        _ => Some(item.origin.place(problem)),
    }
}

/// Percent-encoding keeps text readable, but would triple the size of other content.
fn data_url(bytes: &[u8]) -> String {
    if str::from_utf8(bytes).is_ok_and(|text| !text.contains('\0')) {
        ignition::data_url(bytes)
    } else {
        ignition::base64_url(bytes)
    }
}
