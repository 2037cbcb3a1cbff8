//! Merges the `files` of all layers, by path and field by field.

use std::collections::HashMap;

use super::machine::ResolvedMachine;
use super::origin::{Given, Origin};
use crate::kinds::Mode;

/// One item of a layer's `files`, with what it keeps of the earlier items of its path.
pub struct ResolvedFile<'a> {
    /// The item.
    pub origin: Origin,
    /// The item's position in its list.
    pub index: usize,
    /// The path on the machine.
    pub path: &'a str,
    /// The item's own `content`.
    pub content: Option<&'a str>,
    /// Whether the item has `contentFrom`.
    pub has_content_from: bool,
    /// The last mode that was given for the path.
    pub mode: Option<Given<&'a Mode>>,
    /// The last owner that was given for the path.
    pub owner: Option<Given<&'a str>>,
    /// The layer of the last item before this one that has the same path.
    pub earlier_layer: Option<usize>,
}

impl ResolvedMachine {
    /// Returns the items of `files` in the order of merging, so that the last one of a path holds.
    pub fn files(&self) -> Vec<ResolvedFile<'_>> {
        let (mut files, mut last) = (Vec::<ResolvedFile>::new(), HashMap::new());
        for layer in self.layers() {
            for (index, item) in layer.settings().files.iter().flatten().enumerate() {
                let origin = layer.origin.at("files").index(index);
                let earlier = last.insert(&item.path, files.len());
                let earlier = earlier.and_then(|position| files.get(position));
                let mode = item.mode.as_ref().map(|it| origin.join("mode").gives(it));
                let owner = (item.owner.as_deref()).map(|it| origin.join("owner").gives(it));
                let file = ResolvedFile {
                    index,
                    path: &item.path,
                    content: item.content.as_deref(),
                    has_content_from: item.content_from.is_some(),
                    mode: mode.or_else(|| earlier?.mode.clone()),
                    owner: owner.or_else(|| earlier?.owner.clone()),
                    earlier_layer: earlier.map(|earlier| earlier.origin.layer),
                    origin,
                };
                files.push(file);
            }
        }
        files
    }
}
