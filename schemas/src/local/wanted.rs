//! Finds the paths that an object or a config names.

use serde_json::Value;

use crate::butane::local_paths;
use crate::file_tree::Wanted;
use crate::ignition::json::items;
use crate::manifest;

/// Returns the files that a spec's `ignitionFrom` names. Each may name further ones.
pub(super) fn sources_of(spec: &Value) -> impl Iterator<Item = &str> {
    items(&spec["ignitionFrom"])
        .iter()
        .filter_map(|item| item["file"].as_str())
}

/// Returns the other paths that a spec names.
pub(super) fn contents_of(spec: &Value) -> Vec<Wanted> {
    items(&spec["files"])
        .iter()
        .filter_map(|item| item["contentFrom"]["file"].as_str())
        .map(|path| Wanted::File(path.into()))
        .chain(local_paths(&spec["butane"]))
        .collect()
}

/// Returns the paths that a file of `ignitionFrom` names. Ignition and MachineConfigs name none.
pub(super) fn named_by_source(text: &[u8]) -> Vec<Wanted> {
    let documents = manifest::documents(text).unwrap_or_default();
    documents.iter().flat_map(local_paths).collect()
}
