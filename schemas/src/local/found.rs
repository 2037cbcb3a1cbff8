//! What a path held when it was read. Nothing here has `Debug`, because a file may hold credentials.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use super::wanted;
use crate::Digest;
use crate::file_tree::{LocalFile, Node, TreeEntry, Wanted};

/// A file or a tree. All objects that name it share one.
pub struct Found {
    pub(super) entries: Vec<TreeEntry>,
    digest: Digest,
    wanted: OnceLock<Vec<Wanted>>,
}

impl Found {
    /// Takes a tree's entries. A file is a tree of one entry, whose path is empty.
    pub fn new(entries: Vec<TreeEntry>) -> Self {
        Self {
            digest: Digest::of_fields(&entries),
            entries,
            wanted: OnceLock::new(),
        }
    }

    /// Returns the file, unless this is a folder.
    pub fn as_file(&self) -> Option<&LocalFile> {
        match &self.entries.first()?.node {
            Node::File(file) => Some(file),
            _ => None,
        }
    }

    /// Returns the path of an entry that `earlier` had and that is now gone or empty, as after half a save.
    pub fn lost_since<'a>(&self, earlier: &'a Self) -> Option<&'a str> {
        let is_empty = |node: &Node| matches!(node, Node::File(file) if file.bytes.is_empty());
        let now: HashMap<_, _> = self
            .entries
            .iter()
            .map(|entry| (&entry.path, &entry.node))
            .collect();
        let lost = earlier.entries.iter().find(|old| {
            now.get(&old.path)
                .is_none_or(|new| is_empty(new) && !is_empty(&old.node))
        });
        lost.map(|entry| &*entry.path)
    }

    /// Returns the paths that the file names as a config. It is parsed once, however many objects name it.
    pub(super) fn wanted(&self) -> &[Wanted] {
        self.wanted.get_or_init(|| {
            self.as_file()
                .map(|file| wanted::named_by_source(&file.bytes))
                .unwrap_or_default()
        })
    }
}

impl Hash for Found {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}
