//! Upgrades specs 2.0 to 2.3. What OpenShift's machine-config-operator converts too comes out as it does there.

mod networkd;
mod refusals;
mod repeats;
mod schema;

use ignition_config::v3_6::Config;
use serde_json::{Value, json};

use super::json::{drop_unset, entries, set, take, text};
use super::shape;
use super::spec::{Dialect, Spec};
use super::validate;
use crate::Reason;
use crate::diagnostic::{Diagnostic, has_errors};

pub(super) fn read(
    value: &Value,
    version: &str,
    dialect: Dialect,
) -> (Option<Config>, Vec<Diagnostic>) {
    let (mut value, mut diagnostics) = shape::read(value, schema::CONFIG, Spec::V2_2);
    // The keys inside a refused object are unknown only because nothing lists them.
    diagnostics.retain(|problem| problem.is_error() || !problem.field.contains(".create."));
    diagnostics.extend(refusals::find(&mut value, dialect));
    let mut network_files = Vec::new();
    match dialect {
        Dialect::Whole => network_files = networkd::files(&value, &mut diagnostics),
        // These have been refused, and need no second error.
        Dialect::OpenShift => {
            entries(&mut value, "/storage/filesystems").for_each(|it| _ = take(it, "mount"));
            entries(&mut value, "/storage/disks").for_each(|it| _ = take(it, "partitions"));
        }
    }
    rewrite(&mut value, version);
    let Some(mut config) = shape::typed(value, &mut diagnostics) else {
        return (None, diagnostics);
    };

    // The rules run while entries are still where the user wrote them, and again for the repeats
    // that folding does not settle.
    let problems = validate::by_rules_of(Spec::V2_2, &config);
    diagnostics.extend(
        problems
            .into_iter()
            .filter(|problem| !is_folded(problem))
            .map(in_spec2_terms),
    );
    if !network_files.is_empty() {
        let storage = config.storage.get_or_insert_default();
        storage.files.get_or_insert_default().extend(network_files);
    }
    repeats::fold(&mut config);
    if !has_errors(&diagnostics) {
        let problems = validate::by_rules_of(Spec::V2_2, &config);
        diagnostics.extend(problems.into_iter().filter(Diagnostic::is_error));
    }
    (Some(config), diagnostics)
}

fn is_folded(problem: &Diagnostic) -> bool {
    let lists = ["storage.files[", "systemd.units[", "passwd.users["];
    problem.reason == Reason::Duplicate
        && !problem.field.contains(".dropins[")
        && lists.iter().any(|list| problem.field.starts_with(list))
}

fn in_spec2_terms(mut problem: Diagnostic) -> Diagnostic {
    problem.field = problem
        .field
        .replace("].append[0]", "].contents")
        .replace("config.merge[", "config.append[");
    if problem.field.starts_with("storage.filesystems[") {
        problem.field = problem.field.replacen(']', "].mount", 1);
    }
    problem
}

/// Rewrites the config to the layout of spec 3, entry for entry. Keys that spec 3 lacks are ignored when it is typed.
fn rewrite(config: &mut Value, version: &str) {
    drop_unset(config, "", |parent, key| match key {
        "name" => !matches!(parent, "user" | "group"),
        "passwordHash" => parent == "users",
        _ => matches!(
            key,
            "overwrite" | "enabled" | "shouldExist" | "path" | "device" | "source" | "hash"
        ),
    });
    if let Some(references) = config.pointer_mut("/ignition/config") {
        let append = take(references, "append");
        set(references, "merge", append);
    }
    // A filesystem is made, and not mounted, since no node may be on any but the root filesystem.
    let mounts = entries(config, "/storage/filesystems").map(|it| take(it, "mount"));
    let mounts = Vec::from_iter(mounts.filter(Value::is_object));
    if let Some(storage) = config.get_mut("storage") {
        take(storage, "filesystems");
        if !mounts.is_empty() {
            set(storage, "filesystems", mounts.into());
        }
    }
    for list in ["/storage/directories", "/storage/files", "/storage/links"] {
        for node in entries(config, list) {
            if text(node, "path").starts_with('/') {
                set(node, "path", validate::clean(text(node, "path")).into());
            }
            // Before 2.2, a mode that is left out is mode 0.
            if matches!(version, "2.0.0" | "2.1.0") {
                set_default(node, "mode", 0.into());
            }
        }
    }
    entries(config, "/storage/files").for_each(|file| rewrite_file(file, version));
    for unit in entries(config, "/systemd/units") {
        if take(unit, "enable") == true {
            set_default(unit, "enabled", true.into());
        }
    }
}

fn rewrite_file(file: &mut Value, version: &str) {
    set_default(file, "contents", json!({}));
    let mut contents = take(file, "contents");
    set_default(&mut contents, "source", "".into());
    if take(file, "append") == true {
        set(file, "append", Value::Array(vec![contents]));
        set(file, "overwrite", false.into());
    } else {
        set(file, "contents", contents);
        set_default(file, "overwrite", true.into());
    }
    if version == "2.0.0" {
        set_default(file, "user", json!({ "id": 0 }));
        set_default(file, "group", json!({ "id": 0 }));
    }
}

fn set_default(object: &mut Value, key: &str, value: Value) {
    if object.get(key).is_none() {
        set(object, key, value);
    }
}
