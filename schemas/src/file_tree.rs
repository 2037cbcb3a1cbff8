//! What a config asks a folder for, and what is found there. A file may hold credentials, so it has no `Debug`.

use std::sync::Arc;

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

/// A regular file.
#[derive(Clone, Hash)]
pub struct LocalFile {
    /// Its content.
    pub bytes: Arc<[u8]>,
    /// Whether any execute bit is set.
    pub executable: bool,
}

/// One thing in a tree.
#[derive(Clone, Hash)]
pub enum Node {
    /// A folder.
    Folder,
    /// A regular file.
    File(LocalFile),
    /// A symbolic link, with its target as it is written.
    Link(String),
}

/// A node and its place.
#[derive(Clone, Hash)]
pub struct TreeEntry {
    /// The path from the top of the tree, which is empty for the top itself.
    pub path: String,
    /// What is there.
    pub node: Node,
}
