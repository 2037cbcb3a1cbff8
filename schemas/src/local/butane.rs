//! Gives Butane's translator the files that were read for a config.

use std::sync::Arc;

use super::{LocalFiles, Node};
use crate::Diagnostic;
use crate::butane::{self, TreeEntry, TreeNode};

impl butane::LocalFiles for LocalFiles {
    fn file(&self, path: &str) -> Result<Arc<[u8]>, Diagnostic> {
        Ok(LocalFiles::file(self, path)?.bytes.clone())
    }

    fn tree(&self, path: &str) -> Result<Vec<TreeEntry>, Diagnostic> {
        let all = LocalFiles::tree(self, path)?.iter();
        let below = all.filter(|entry| !entry.path.is_empty());
        let entries = below.map(|entry| TreeEntry {
            path: entry.path.clone(),
            node: match &entry.node {
                Node::Folder => TreeNode::Directory,
                Node::File(file) => TreeNode::File {
                    bytes: file.bytes.clone(),
                    executable: file.executable,
                },
                Node::Link(target) => TreeNode::Link {
                    target: target.clone(),
                },
            },
        });
        Ok(entries.collect())
    }
}
