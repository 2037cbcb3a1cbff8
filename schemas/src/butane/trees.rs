//! `storage.trees`: a local folder as files, links and directories.

use std::collections::HashMap;

use serde_json::json;

use super::context::Context;
use super::node::Node;
use super::payload::set_source;
use crate::Reason;
use crate::diagnostic::quoted;
use crate::file_tree::{LocalFile, Node as TreeNode, TreeEntry};
use crate::ignition::clean;

const DIRECTORIES: &str = "storage.directories";
const FILES: &str = "storage.files";
const LINKS: &str = "storage.links";

pub(super) fn expand(root: &mut Node, context: &mut Context) {
    let Some(trees) = root.take("storage.trees") else {
        return;
    };
    let mut taken = HashMap::new();
    for list in [DIRECTORIES, LINKS, FILES] {
        for (index, node) in root.items(list).iter().enumerate() {
            taken.insert(node.text("path").to_owned(), (list, index));
        }
    }
    let mut storage = Storage { root, taken };
    for tree in trees.items("") {
        add_tree(tree, &mut storage, context);
    }
}

fn add_tree(tree: &Node, storage: &mut Storage, context: &mut Context) -> Option<()> {
    let base = tree.text("path");
    let Some(local) = tree.get("local").filter(|name| !name.text("").is_empty()) else {
        let hint = "name a folder in `local`";
        context.report(tree.error(Reason::MissingField, "", "the tree has no folder", hint));
        return None;
    };
    if !base.is_empty() && !base.starts_with('/') {
        let message = format!("{} is not absolute", quoted(base));
        context.report(tree.error(Reason::InvalidPath, "path", message, "start it with /"));
        return None;
    }
    let mut entries = context.tree(local)?;
    entries.push(TreeEntry {
        path: String::new(),
        node: TreeNode::Folder,
    });
    entries.sort_by(|a, b| a.path.split('/').cmp(b.path.split('/')));
    let repeated = base.len() + tree.text("user.name").len() + tree.text("group.name").len();
    for entry in entries {
        let size = match &entry.node {
            TreeNode::File(file) => file.bytes.len(),
            TreeNode::Link(target) => target.len(),
            TreeNode::Folder => 0,
        };
        context.spend(tree, size + repeated + entry.path.len(), 1)?;
        let path = clean(&format!("{base}/{}", entry.path));
        if add_entry(tree, &path, entry.node, storage, context).is_none() {
            let message = format!("the config already has something at {}", quoted(&path));
            let hint = "remove one of the two; an entry that only sets a mode or an owner may stay";
            context.report(tree.error(Reason::PathConflict, "", message, hint));
        }
    }
    Some(())
}

/// Returns `None` if something else is at the path.
fn add_entry(
    tree: &Node,
    path: &str,
    node: TreeNode,
    storage: &mut Storage,
    context: &Context,
) -> Option<()> {
    let mode = |key, default: i64| {
        let given = tree.get(key).cloned();
        given.unwrap_or_else(|| tree.generate(default))
    };
    match node {
        TreeNode::Folder => {
            if ["user", "group", "dir_mode"]
                .iter()
                .any(|key| tree.has(key))
            {
                let directory = storage.add(DIRECTORIES, path, tree)?;
                directory.set("mode", mode("dir_mode", 0o755));
            }
        }
        TreeNode::File(LocalFile { bytes, executable }) => {
            let file = storage.lacking("contents.source", FILES, path, tree)?;
            let mut contents = file.take("contents").unwrap_or_else(|| tree.empty_object());
            set_source(&mut contents, &bytes, tree, context);
            file.set("contents", contents);
            if !file.has("mode") {
                let default = if executable { 0o755 } else { 0o644 };
                file.set("mode", mode("file_mode", default));
            }
        }
        TreeNode::Link(target) => {
            let link = storage.lacking("target", LINKS, path, tree)?;
            link.set("target", tree.generate(target));
        }
    }
    Some(())
}

/// A config, with the list and index of what it has at each path.
struct Storage<'a> {
    root: &'a mut Node,
    taken: HashMap<String, (&'static str, usize)>,
}

impl Storage<'_> {
    /// Adds an entry with the tree's owner, unless the path is taken.
    fn add(&mut self, list: &'static str, path: &str, tree: &Node) -> Option<&mut Node> {
        if self.taken.contains_key(path) {
            return None;
        }
        let mut node = tree.generate(json!({"path": path}));
        node.copy("user", tree.get("user"));
        node.copy("group", tree.get("group"));
        let index = self.root.items(list).len();
        self.taken.insert(path.into(), (list, index));
        self.root.push(list, node);
        self.root.items_mut(list).last_mut()
    }

    /// Returns the list's entry at this path if it lacks the field, or a new one if the path is free.
    fn lacking(
        &mut self,
        field: &str,
        list: &'static str,
        path: &str,
        tree: &Node,
    ) -> Option<&mut Node> {
        let Some(&(holder, index)) = self.taken.get(path) else {
            return self.add(list, path, tree);
        };
        let node = self.root.items_mut(holder).get_mut(index)?;
        (holder == list && node.text(field).is_empty()).then_some(node)
    }
}
