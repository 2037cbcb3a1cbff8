//! Finds the paths that an object or a config names.

use serde_json::Value;

use crate::butane::{self, LocalPath};
use crate::manifest;

/// A path, and what is expected there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Wanted {
    /// A regular file, or a link to one.
    File(String),
    /// A folder, with all that is below it.
    Tree(String),
}

impl Wanted {
    /// Returns the path.
    pub fn path(&self) -> &str {
        let (Self::File(path) | Self::Tree(path)) = self;
        path
    }
}

/// Returns the files that a spec's `ignitionFrom` names. Each may name further ones.
pub(super) fn sources_of(spec: &Value) -> impl Iterator<Item = &str> {
    items(&spec["ignitionFrom"]).filter_map(|item| item["file"].as_str())
}

/// Returns the other paths that a spec names.
pub(super) fn contents_of(spec: &Value) -> Vec<Wanted> {
    let files = items(&spec["files"]).filter_map(|item| item["contentFrom"]["file"].as_str());
    let files = files.map(|path| Wanted::File(path.into()));
    files.chain(named_by_butane(&spec["butane"])).collect()
}

/// Returns the paths that a file of `ignitionFrom` names. Ignition and MachineConfigs name none.
pub(super) fn named_by_source(text: &[u8]) -> Vec<Wanted> {
    let documents = manifest::documents(text).unwrap_or_default();
    documents.iter().flat_map(named_by_butane).collect()
}

/// Returns the paths that a Butane config names.
pub fn named_by_butane(config: &Value) -> Vec<Wanted> {
    let wanted = |LocalPath { path, is_tree }| {
        if is_tree {
            Wanted::Tree(path)
        } else {
            Wanted::File(path)
        }
    };
    butane::local_paths(config)
        .into_iter()
        .map(wanted)
        .collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
