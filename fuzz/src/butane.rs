//! Butane configs of every variant, as YAML or JSON, with a small files folder.

use std::cell::RefCell;
use std::sync::Arc;

use kindling_schemas::butane::{self, Compression, LocalFiles};
use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::local::{LocalFile, Node, TreeEntry, Wanted};
use kindling_schemas::{Diagnostic, Reason, ignition, manifest};

/// A folder in which every file and every tree exists. It notes what it is asked for.
#[derive(Default)]
struct Folder(RefCell<Vec<Wanted>>);

impl LocalFiles for Folder {
    fn file(&self, path: &str) -> Result<Arc<[u8]>, Diagnostic> {
        self.0.borrow_mut().push(Wanted::File(path.into()));
        Ok(path.as_bytes().into())
    }

    fn tree(&self, path: &str) -> Result<Vec<TreeEntry>, Diagnostic> {
        self.0.borrow_mut().push(Wanted::Tree(path.into()));
        let file = Node::File(LocalFile {
            bytes: path.as_bytes().into(),
            executable: true,
        });
        let link = Node::Link(path.into());
        let nodes = [("a", Node::Folder), ("a/b", file), ("c", link)];
        Ok(Vec::from(nodes.map(|(path, node)| TreeEntry {
            path: path.into(),
            node,
        })))
    }
}

pub(crate) fn config(input: &[u8]) -> bool {
    let documents = manifest::documents(input).unwrap_or_default();
    let Some(config) = documents.first() else {
        return false;
    };
    let (folder, mut problems) = (Folder::default(), Vec::new());
    let translation = butane::translate(config, &folder, Compression::WhereShorter, &mut problems);
    assert_eq!(translation.is_none(), has_errors(&problems));
    let Some(translation) = translation else {
        return false;
    };
    let listed = butane::local_paths(config);
    for asked in folder.0.take() {
        assert!(listed.contains(&asked), "{asked:?} is not listed");
    }
    let parsed = ignition::parse(&translation.ignition());
    assert_eq!(parsed.spec, Some(translation.spec()));
    for problem in parsed.diagnostics {
        let is_malformed = [Reason::UnknownField, Reason::WrongType, Reason::NullObject]
            .iter()
            .any(|reason| problem.reason == *reason);
        assert!(!is_malformed, "{problem}");
        let field = translation.place(problem).field;
        let section = field.split('.').next().unwrap_or_default();
        assert!(config.get(section).is_some(), "the config has no {field}");
    }
    true
}
