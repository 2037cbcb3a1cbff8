//! Merges the `files` of all layers, by path and field by field.

use std::collections::HashMap;

use super::machine::ResolvedMachine;
use super::origin::{Given, Origin};
use crate::Digest;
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
    /// A digest of the item with its mode and owner, if it has no template, so that other machines may have it too.
    pub fixed: Option<Digest>,
}

impl ResolvedMachine {
    /// Returns the items of `files` in the order of merging, so that the last one of a path holds.
    pub fn files(&self) -> Vec<ResolvedFile<'_>> {
        let (mut files, mut last) = (Vec::<ResolvedFile>::new(), HashMap::new());
        for (layer, written) in self.layers().iter().zip(self.written_layers()) {
            let templates = written.settings().templates.as_ref();
            for (index, item) in layer.settings().files.iter().flatten().enumerate() {
                let origin = layer.origin.at("files").index(index);
                let earlier = last
                    .insert(&item.path, files.len())
                    .and_then(|position| files.get(position));
                let mode = item.mode.as_ref().map(|it| origin.join("mode").gives(it));
                let owner = (item.owner.as_deref()).map(|it| origin.join("owner").gives(it));
                let mode = mode.or_else(|| earlier?.mode.clone());
                let owner = owner.or_else(|| earlier?.owner.clone());
                let digest = || {
                    let mode = mode.as_ref().map(|it| it.value);
                    Digest::of_fields(&(item, mode, owner.as_ref().map(|it| it.value)))
                };
                let is_fixed = templates.is_none_or(|it| it.fixed.has_file(index));
                files.push(ResolvedFile {
                    fixed: is_fixed.then(digest),
                    index,
                    path: &item.path,
                    content: item.content.as_ref().map(|text| text.as_str()),
                    has_content_from: item.content_from.is_some(),
                    mode,
                    owner,
                    earlier_layer: earlier.map(|earlier| earlier.origin.layer),
                    origin,
                });
            }
        }
        files
    }
}
