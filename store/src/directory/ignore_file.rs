//! `.kindlingignore`, which keeps files from being read as manifests.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use kindling_schemas::Reason;
use kindling_schemas::manifest::{self, Fault, Position};

pub(super) const NAME: &str = ".kindlingignore";

/// The rules that a walk has met, by the folder that each set is for.
#[derive(Default)]
pub(super) struct IgnoreRules(Vec<(PathBuf, Gitignore)>);

impl IgnoreRules {
    /// Adds the rules of a folder that the walk has just entered.
    pub(super) fn add(&mut self, folder: &Path, bytes: &[u8]) -> Result<(), Fault> {
        let invalid = |line, error: ignore::Error| {
            let position = Some(Position { line, column: 1 });
            let hint = "write each pattern as in a .gitignore";
            Fault::new(Reason::InvalidSyntax, position, &error.to_string(), hint)
        };
        let mut builder = GitignoreBuilder::new(".");
        for (number, line) in (1..).zip(manifest::decode_text(bytes)?.lines()) {
            (builder.add_line(None, line)).map_err(|error| invalid(number, error))?;
        }
        let rules = builder.build().map_err(|error| invalid(1, error))?;
        self.0.retain(|(above, _)| folder.starts_with(above));
        self.0.push((folder.into(), rules));
        Ok(())
    }

    /// The rules of the nearest folder win, as in Git.
    pub(super) fn exclude(&self, path: &Path, is_folder: bool) -> bool {
        let verdicts = self.0.iter().rev().filter_map(|(folder, rules)| {
            Some(rules.matched(path.strip_prefix(folder).ok()?, is_folder))
        });
        let mut verdicts = verdicts.filter(|verdict| !verdict.is_none());
        verdicts.next().is_some_and(|verdict| verdict.is_ignore())
    }
}
