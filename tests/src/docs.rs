//! What the manual's pages show, so that tests can run it.

use serde_json::Value;

use crate::{manifests, repository};

/// Returns the fenced blocks of one language. `page` is relative to the repository.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository().join(page))
        .unwrap_or_else(|error| panic!("{page}: {error}"));
    let opening = format!("```{language}\n");
    text.split(&opening)
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap_or_default().into())
        .collect()
}

/// Returns every whole object in the page's YAML blocks.
pub fn manifests(page: &str) -> Vec<Value> {
    let documents = blocks(page, "yaml")
        .into_iter()
        .flat_map(|block| manifests::parse(&block));
    let objects: Vec<_> = documents
        .filter(|document| document["kind"].is_string())
        .collect();
    assert!(!objects.is_empty(), "{page} has no manifest");
    objects
}

/// Returns the README's commands that start with these words.
pub fn readme_commands(start: &str) -> Vec<String> {
    blocks("README.md", "sh")
        .concat()
        .lines()
        .filter(|line| line.starts_with(start))
        .map(String::from)
        .collect()
}

/// Returns the paths of the README and of every page under `docs`.
pub fn pages() -> Vec<String> {
    let (mut pages, mut folders) = (vec!["README.md".to_owned()], vec!["docs".to_owned()]);
    while let Some(folder) = folders.pop() {
        let entries = std::fs::read_dir(repository().join(&folder)).expect("a folder of pages");
        for entry in entries.flatten() {
            let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
            if entry.path().is_dir() {
                folders.push(path);
            } else if path.ends_with(".md") {
                pages.push(path);
            }
        }
    }
    pages
}
