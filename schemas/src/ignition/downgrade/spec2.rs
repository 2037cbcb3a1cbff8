//! Rewrites what spec 3.0 shares with spec 2.2 into the layout of 2.2.

use std::collections::HashSet;

use ignition_config::v3_6::Config;
use serde_json::{Value, json};

use super::fields::Downgrade;
use crate::ignition::at::At;
use crate::ignition::json::{drop_unset, entries, prune, set, take, text};
use crate::ignition::spec::Spec;

/// Reports what spec 2.2 has fields for and still cannot say.
pub(super) fn check(config: &Config, downgrade: &mut Downgrade) {
    let Some(storage) = &config.storage else {
        return;
    };
    let at = At::Root.key("storage");
    let mut refuse = |at: &At, entry: &str, what| downgrade.require(Spec::V3_0, at, entry, what);
    let mut mounts = HashSet::new();
    for (at, filesystem) in at.key("filesystems").entries(&storage.filesystems) {
        if filesystem.format.as_deref().is_none_or(str::is_empty) {
            refuse(
                &at.key("format"),
                &filesystem.device,
                "a filesystem without a format",
            );
        }
        mounts.extend(filesystem.path.as_deref());
    }
    for (at, file) in at.key("files").entries(&storage.files) {
        let mut parts = file.contents.iter().chain(file.append.iter().flatten());
        if parts.all(|part| part.source.is_none()) {
            refuse(&at.key("contents"), &file.path, "a file without a source");
        }
    }
    let mut check_path = |at: &At, path: &str| {
        let what = match mount_of(path, mounts.iter().copied()) {
            Some((_, "")) => "an entry for a mount point itself",
            None if mounts.contains("/") => "an entry on a filesystem listed at /",
            _ => return,
        };
        refuse(&at.key("path"), path, what);
    };
    for (at, file) in at.key("files").entries(&storage.files) {
        check_path(&at, &file.path);
    }
    for (at, directory) in at.key("directories").entries(&storage.directories) {
        check_path(&at, &directory.path);
    }
    for (at, link) in at.key("links").entries(&storage.links) {
        check_path(&at, &link.path);
    }
}

/// Returns the deepest mount point that holds `path`, and the path inside it.
fn mount_of<'a>(
    path: &'a str,
    mounts: impl Iterator<Item = &'a str>,
) -> Option<(&'a str, &'a str)> {
    mounts
        .filter_map(|mount| Some((mount, path.strip_prefix(mount)?)))
        .filter(|(mount, rest)| !mount.is_empty() && (rest.is_empty() || rest.starts_with('/')))
        .max_by_key(|(mount, _)| mount.len())
}

/// Changes the layout of a config that [`check`] has passed.
pub(super) fn rewrite(config: &mut Value) {
    prune(config);
    if let Some(references) = config.pointer_mut("/ignition/config") {
        let merge = take(references, "merge");
        set(references, "append", merge);
    }
    let mounts = name_filesystems(config);
    for list in ["/storage/files", "/storage/directories", "/storage/links"] {
        entries(config, list).for_each(|node| place(node, &mounts));
    }
    if let Some(Value::Array(files)) = config.pointer_mut("/storage/files") {
        *files = std::mem::take(files)
            .into_iter()
            .flat_map(split_appends)
            .collect();
    }
    // Spec 2.2 leaves out false and "", except where they differ from saying nothing.
    drop_unset(config, "", |parent, key| {
        matches!(
            (parent, key),
            (_, "overwrite" | "enabled") | ("users", "passwordHash") | ("mount", "label" | "uuid")
        )
    });
}

/// Spec 2.2 refers to a filesystem by name: here its mount point, or else a number.
fn name_filesystems(config: &mut Value) -> Vec<String> {
    let mut mounts = Vec::new();
    let mut unmounted = 0_usize;
    for filesystem in entries(config, "/storage/filesystems") {
        let name = match take(filesystem, "path") {
            Value::String(path) if !path.is_empty() => {
                mounts.push(path.clone());
                path
            }
            _ => {
                unmounted += 1;
                unmounted.to_string()
            }
        };
        *filesystem = json!({ "mount": filesystem.take(), "name": name });
    }
    mounts
}

/// Gives a node the name of its filesystem, and its path inside that.
fn place(node: &mut Value, mounts: &[String]) {
    let path = text(node, "path").to_owned();
    let (filesystem, path) =
        mount_of(&path, mounts.iter().map(String::as_str)).unwrap_or(("root", &path));
    set(node, "filesystem", filesystem.into());
    set(node, "path", path.into());
}

/// In spec 2.2 each append is an entry of its own, and a file is overwritten unless it says not.
fn split_appends(mut file: Value) -> Vec<Value> {
    let (contents, appends) = (take(&mut file, "contents"), take(&mut file, "append"));
    let overwrite = take(&mut file, "overwrite") == true;
    let mut parts = Vec::new();
    let mut add = |contents, append: bool| {
        let mut entry = file.clone();
        set(&mut entry, "overwrite", (overwrite && !append).into());
        set(&mut entry, "append", append.into());
        set(&mut entry, "contents", contents);
        parts.push(entry);
    };
    if contents.get("source").is_some() {
        add(contents, false);
    }
    if let Value::Array(appends) = appends {
        for contents in appends {
            add(contents, true);
        }
    }
    parts
}
