//! Finds the paths that an object or a config names.

use serde_json::Value;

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
    files.map(|path| Wanted::File(path.into())).collect()
}

/// Returns the paths that a file of `ignitionFrom` names. Ignition and MachineConfigs name none.
pub(super) fn named_by_source(_text: &[u8]) -> Vec<Wanted> {
    Vec::new()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
