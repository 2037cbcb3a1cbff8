//! Translates Butane text with a files folder in memory, and validates the result.

use std::collections::BTreeMap;
use std::sync::Arc;

use kindling_schemas::butane::{self, Compression, LocalFiles, Translation};
use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::local::{LocalFile, Node, TreeEntry};
use kindling_schemas::{Diagnostic, Reason, ignition, manifest};
use serde_json::Value;

/// The files of a vector. A path maps to `text` or `base64` with a `mode`, or to a `link`.
pub(crate) struct Folder<'a>(pub(crate) &'a Value);

impl LocalFiles for Folder<'_> {
    fn file(&self, path: &str) -> Result<Arc<[u8]>, Diagnostic> {
        let mut resolved = Vec::new();
        for name in clean(path)? {
            resolved.push(name);
            if let Some(target) = self.0[resolved.join("/")]["link"].as_str() {
                resolved.pop();
                resolved.push(target);
            }
        }
        self.0
            .get(resolved.join("/"))
            .map(bytes)
            .ok_or_else(missing)
    }

    fn tree(&self, path: &str) -> Result<Vec<TreeEntry>, Diagnostic> {
        let prefix = String::from_iter(clean(path)?.iter().map(|name| format!("{name}/")));
        let mut nodes = BTreeMap::new();
        for (path, file) in self.0.as_object().into_iter().flatten() {
            let Some(path) = path.strip_prefix(&prefix) else {
                continue;
            };
            for (end, _) in path.match_indices('/') {
                nodes.insert(&path[..end], Node::Folder);
            }
            let node = match file["link"].as_str() {
                Some(target) => Node::Link(target.into()),
                None => Node::File(LocalFile {
                    bytes: bytes(file),
                    executable: file["mode"].as_u64().unwrap_or(0) & 0o111 != 0,
                }),
            };
            nodes.insert(path, node);
        }
        if nodes.is_empty() {
            return Err(missing());
        }
        let entries = nodes.into_iter().rev().map(|(path, node)| TreeEntry {
            path: path.into(),
            node,
        });
        Ok(entries.collect())
    }
}

fn clean(path: &str) -> Result<Vec<&str>, Diagnostic> {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop().ok_or_else(missing)?,
            _ => names.push(name),
        }
    }
    Ok(names)
}

fn bytes(file: &Value) -> Arc<[u8]> {
    match file["text"].as_str() {
        Some(text) => text.as_bytes().into(),
        None => {
            let source = format!("data:;base64,{}", file["base64"].as_str().unwrap());
            decode(&serde_json::json!({"source": source})).into()
        }
    }
}

fn missing() -> Diagnostic {
    Diagnostic::error(Reason::SourceNotFound, "", "is missing", "create it")
}

/// Returns the decompressed bytes of a resource with a `data:` source.
pub(crate) fn decode(resource: &Value) -> Vec<u8> {
    let resource = serde_json::from_value(resource.clone()).unwrap();
    ignition::decode(&resource).unwrap().unwrap()
}

/// Returns the translation of the first document, unless a problem is an error.
pub(crate) fn translate(text: &str, files: &Value) -> (Option<Translation>, Vec<Diagnostic>) {
    let config = match manifest::documents(text.as_bytes()) {
        Ok(mut documents) => documents.swap_remove(0),
        Err(fault) => return (None, vec![*fault.diagnostic]),
    };
    let (folder, mut problems) = (Folder(files), Vec::new());
    let translation = butane::translate(&config, &folder, Compression::WhereShorter, &mut problems);
    if let Some(translation) = &translation {
        let (_, found) = ignition::translate(&translation.ignition(), translation.spec());
        problems.extend(found.into_iter().map(|problem| translation.place(problem)));
    }
    (translation.filter(|_| !has_errors(&problems)), problems)
}
