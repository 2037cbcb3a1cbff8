//! The local files that a config names, and how the translator gets them.

use std::sync::Arc;

use serde_json::Value;

use super::node::Node;
use super::read;
use super::version::Version;
use crate::Diagnostic;
use crate::file_tree::{TreeEntry, Wanted};

/// Gives the translator the files folder. A path is relative to it, and an error names no field.
pub trait LocalFiles {
    /// Returns the bytes of a file.
    fn file(&self, path: &str) -> Result<Arc<[u8]>, Diagnostic>;

    /// Returns all that is below a folder, in any order.
    fn tree(&self, path: &str) -> Result<Vec<TreeEntry>, Diagnostic>;
}

/// Lists the files and trees that a config names. There are none if it is not Butane of a known version.
pub fn local_paths(config: &Value) -> Vec<Wanted> {
    let Ok(version) = Version::of(config) else {
        return Vec::new();
    };
    let mut root = read::config(config, version, &mut Vec::new());
    let mut paths = Vec::new();
    let mut add = |name: Option<&Node>, wanted: fn(String) -> Wanted| {
        let name = name.filter(|name| !name.text("").is_empty());
        paths.extend(name.map(|name| wanted(relative(name).into())));
    };
    for_each_resource(&mut root, |resource, _| {
        add(resource.get("local"), Wanted::File)
    });
    for_each_unit(&mut root, |unit| {
        add(unit.get("contents_local"), Wanted::File)
    });
    for user in root.items("passwd.users") {
        for name in user.items("ssh_authorized_keys_local") {
            add(Some(name), Wanted::File);
        }
    }
    for tree in root.items("storage.trees") {
        add(tree.get("local"), Wanted::Tree);
    }
    paths
}

/// Butane joins a path to the files folder, so even one that starts with a slash is inside.
pub(super) fn relative(name: &Node) -> &str {
    match name.text("").trim_start_matches('/') {
        "" => ".",
        path => path,
    }
}

/// What Ignition uses a resource as.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Config,
    Data,
}

/// Visits each object that may have `source`, `inline` or `local`.
pub(super) fn for_each_resource(root: &mut Node, mut visit: impl FnMut(&mut Node, Role)) {
    for config in root.items_mut("ignition.config.merge") {
        visit(config, Role::Config);
    }
    if let Some(config) = root.get_mut("ignition.config.replace") {
        visit(config, Role::Config);
    }
    for authority in root.items_mut("ignition.security.tls.certificateAuthorities") {
        visit(authority, Role::Data);
    }
    for file in root.items_mut("storage.files") {
        if let Some(contents) = file.get_mut("contents") {
            visit(contents, Role::Data);
        }
        for appended in file.items_mut("append") {
            visit(appended, Role::Data);
        }
    }
    for volume in root.items_mut("storage.luks") {
        if let Some(key) = volume.get_mut("keyFile") {
            visit(key, Role::Data);
        }
    }
}

/// Visits each unit and drop-in.
pub(super) fn for_each_unit(root: &mut Node, mut visit: impl FnMut(&mut Node)) {
    for unit in root.items_mut("systemd.units") {
        visit(unit);
        unit.items_mut("dropins").iter_mut().for_each(&mut visit);
    }
}
