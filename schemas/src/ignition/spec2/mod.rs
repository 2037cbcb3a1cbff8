//! Upgrades specs 2.0 to 2.2 as OpenShift's machine-config-operator does.

mod repeats;
mod schema;

use ignition_config::v3_6::Config;
use serde_json::{Value, json};

use super::json::{drop_unset, entries, set, take};
use super::shape;
use super::spec::Spec;
use super::validate;
use crate::Reason;
use crate::diagnostic::{Diagnostic, has_errors, quoted};

pub(super) fn read(value: &Value, version: &str) -> (Option<Config>, Vec<Diagnostic>) {
    let (mut value, mut diagnostics) = shape::read(value, schema::CONFIG, Spec::V2_2);
    let refused = refusals(&mut value);
    // The keys inside a refused object are unknown only because nothing lists them.
    let inside = [".create.", ".mount.", "].partitions[", "networkd.units["];
    diagnostics.retain(|problem| {
        problem.is_error() || !inside.iter().any(|part| problem.field.contains(part))
    });
    diagnostics.extend(refused);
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
    problem
}

/// Reports what spec 3 cannot express, or what OpenShift does not convert.
fn refusals(config: &mut Value) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let mut scan =
        |list: &str, field: &str, hint: &str, fault: fn(&Value) -> Option<String>| {
            for (i, entry) in entries(config, &format!("/{}", list.replace('.', "/"))).enumerate() {
                let field = || format!("{list}[{i}]{field}");
                found.extend(fault(entry).map(|message| {
                    Diagnostic::error(Reason::NotConvertible, field(), message, hint)
                }));
            }
        };
    let in_spec3 = "write this config in spec 3";
    scan(
        "networkd.units",
        "",
        "write it as a file under /etc/systemd/network",
        |_| Some("spec 3 has no networkd section".to_owned()),
    );
    scan("passwd.users", ".name", in_spec3, |user| {
        let name = text(user, "name");
        (name != "core").then(|| {
            format!(
                "a spec 2 config may have only the user core, not {}",
                quoted(name)
            )
        })
    });
    scan(
        "passwd.users",
        ".create",
        "move its fields up into the user",
        |user| {
            user.get("create")
                .map(|_| "spec 3 has no create".to_owned())
        },
    );
    scan("storage.disks", ".partitions", in_spec3, |disk| {
        disk.pointer("/partitions/0")
            .map(|_| "spec 2 measures partitions in sectors of unknown size".to_owned())
    });
    scan("storage.filesystems", "", in_spec3, |filesystem| {
        let name = text(filesystem, "name");
        (name != "root" || filesystem.get("mount").is_some()).then(|| {
            format!(
                "spec 2 does not say where the filesystem {} is mounted",
                quoted(name)
            )
        })
    });
    for list in ["storage.directories", "storage.files", "storage.links"] {
        scan(
            list,
            ".filesystem",
            "set it to root, or write this config in spec 3",
            |node| {
                let path = text(node, "path");
                (text(node, "filesystem") != "root")
                    .then(|| format!("{} is not on the root filesystem", quoted(path)))
            },
        );
    }
    found
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// Rewrites the config to the layout of spec 3, entry for entry. Keys that spec 3 lacks are ignored when it is typed.
fn rewrite(config: &mut Value, version: &str) {
    drop_unset(config, "", |parent, key| match key {
        "name" => !matches!(parent, "user" | "group"),
        "passwordHash" => parent == "users",
        _ => matches!(
            key,
            "overwrite" | "enabled" | "path" | "device" | "source" | "hash"
        ),
    });
    if let Some(references) = config.pointer_mut("/ignition/config") {
        let append = take(references, "append");
        set(references, "merge", append);
    }
    if let Some(storage) = config.get_mut("storage") {
        take(storage, "filesystems");
    }
    entries(config, "/storage/disks").for_each(|disk| _ = take(disk, "partitions"));
    for list in ["/storage/directories", "/storage/files", "/storage/links"] {
        for node in entries(config, list) {
            if text(node, "path").starts_with('/') {
                set(node, "path", validate::clean(text(node, "path")).into());
            }
            // Before 2.2, a mode that is left out is mode 0.
            if version != Spec::V2_2.as_str() {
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
