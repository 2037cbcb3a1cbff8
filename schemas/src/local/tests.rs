use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::kinds::Kind;

/// A folder in which each of these files holds its own path.
struct Files(&'static [&'static str]);

impl Reader for Files {
    fn read(&mut self, wanted: &Wanted) -> Lookup {
        if !self.0.contains(&wanted.path()) {
            return Err(Diagnostic::error(Reason::SourceNotFound, "", "is gone", ""));
        }
        let node = Node::File(LocalFile {
            bytes: wanted.path().as_bytes().into(),
            executable: false,
        });
        let path = String::new();
        Ok(Arc::new(Found::new(vec![TreeEntry { path, node }])))
    }

    fn matching(&mut self, pattern: &Pattern) -> Vec<String> {
        let folder = pattern.join("");
        let below = self.0.iter().filter_map(|path| path.strip_prefix(&folder));
        let matches = below.filter(|below| pattern.matches(below));
        matches.map(String::from).collect()
    }
}

fn gathered(mut spec: Value, path: &str) -> LocalFiles {
    spec["files"] = json!([{"contentFrom": {"file": path}}]);
    let mut folder = Files(&["top", "a/p.yaml", "a/x", "a/keys/h1.key", "a/keys/h1.pub"]);
    let object = json!({"spec": spec});
    LocalFiles::of_object(Kind::BootProfile, &object, "a/p.yaml", &mut folder)
}

fn outcome(files: &LocalFiles, path: &str) -> String {
    match files.file(path) {
        Ok(file) => String::from_utf8_lossy(&file.bytes).into(),
        Err(problem) => problem.reason.into(),
    }
}

#[test]
fn a_path_is_relative_to_its_manifest_and_stays_in_the_folder() {
    for (path, expected) in [
        ("x", "a/x"),
        ("./keys/..//x", "a/x"),
        ("../top", "top"),
        ("top", "SourceNotFound"),
        ("../../a/x", "InvalidPath"),
        ("keys/../../../top", "InvalidPath"),
        ("/top", "InvalidPath"),
    ] {
        assert_eq!(outcome(&gathered(json!({}), path), path), expected);
    }
    assert_eq!(outcome(&LocalFiles::default(), "x"), "NeedsFolder");
}

#[test]
fn a_template_brings_the_files_that_it_may_name() {
    let path = "keys/{{ machine.name }}.key";
    let files = gathered(json!({"templated": true}), path);
    assert_eq!(outcome(&files, "keys/h1.key"), "a/keys/h1.key");
    assert_eq!(outcome(&files, "keys/h1.pub"), "SourceNotFound");
    assert_eq!(files.claimed(), [Wanted::File("a/keys/h1.key".into())]);
    let plain = gathered(json!({}), path);
    assert_eq!(outcome(&plain, "keys/h1.key"), "SourceNotFound");
}

#[test]
fn a_path_that_covers_its_own_manifest_claims_nothing() {
    let files = gathered(json!({"templated": true}), "{{ values.file }}");
    assert_eq!(outcome(&files, "x"), "a/x");
    assert!(files.claimed().is_empty());
    for (tree, claimed) in [(".", 0), ("..", 0), ("keys", 1)] {
        let wanted = [Wanted::Tree(tree.into())];
        let files = LocalFiles::of_paths(&wanted, "a/p.yaml", &mut Files(&[]));
        assert_eq!(files.claimed().len(), claimed, "{tree}");
    }
}
