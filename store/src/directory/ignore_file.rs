//! `.kindlingignore`, which keeps files from being read as manifests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use kindling_schemas::manifest::{self, Fault, Position};
use kindling_schemas::{Diagnostic, Reason};

use super::manifests::{REMOVAL_DELAY, just_emptied};

pub(super) const NAME: &str = ".kindlingignore";

/// The rules that a walk has met, by the folder that each set is for.
#[derive(Default)]
pub(super) struct IgnoreRules(Vec<(PathBuf, Gitignore)>);

impl IgnoreRules {
    /// Adds the rules of a folder that the walk has just entered.
    pub(super) fn add(&mut self, folder: &Path, bytes: &[u8]) -> Result<(), Fault> {
        let rules = parse(bytes)?;
        self.0.retain(|(above, _)| folder.starts_with(above));
        self.0.push((folder.into(), rules));
        Ok(())
    }

    /// The rules of the nearest folder win, as in Git.
    pub(super) fn exclude(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().filter_map(|(folder, rules)| {
            Some(rules.matched(path.strip_prefix(folder).ok()?, is_folder))
        });
        let nearest = verdicts.find(|verdict| !verdict.is_none());
        nearest.is_some_and(|verdict| verdict.is_ignore())
    }
}

fn parse(bytes: &[u8]) -> Result<Gitignore, Fault> {
    let invalid = |line, error: ignore::Error| {
        let position = Some(Position { line, column: 1 });
        let hint = "write each pattern as in a .gitignore";
        Fault::new(Reason::InvalidSyntax, position, &error.to_string(), hint)
    };
    let mut builder = GitignoreBuilder::new(".");
    for (number, line) in (1..).zip(manifest::decode_text(bytes)?.lines()) {
        builder
            .add_line(None, line)
            .map_err(|error| invalid(number, error))?;
    }
    builder.build().map_err(|error| invalid(1, error))
}

/// The rules that each ignore file last had. A file that is gone or empty may be half a save, so they are kept
/// for a while after that.
#[derive(Default)]
pub(super) struct LastRules(BTreeMap<PathBuf, Remembered>);

struct Remembered {
    rules: Gitignore,
    /// When the loss of the rules counts, if the file has lost them.
    due: Option<Instant>,
}

impl LastRules {
    /// Takes in an ignore file that has settled. One without bytes was removed.
    pub(super) fn note(&mut self, file: &Path, bytes: Option<&[u8]>, now: Instant) {
        if let Some(Ok(rules)) = bytes.map(parse)
            && !rules.is_empty()
        {
            self.0.insert(file.into(), Remembered { rules, due: None });
        } else if let Some(last) = self.0.get_mut(file) {
            last.due = Some(now + REMOVAL_DELAY);
        }
    }

    /// Whether any rules are lost, and that does not count yet.
    pub(super) fn is_waiting(&self) -> bool {
        self.0.values().any(|last| last.due.is_some())
    }

    /// Forgets the rules whose loss counts by now, and returns whether there were any.
    pub(super) fn expire(&mut self, now: Instant) -> bool {
        let before = self.0.len();
        self.0
            .retain(|_, last| last.due.is_none_or(|due| now < due));
        self.0.len() < before
    }

    /// Returns a fault for each ignore file that has just lost a rule for one of these manifests.
    pub(super) fn faults<'a>(
        &self,
        manifests: impl Iterator<Item = &'a PathBuf> + Clone,
    ) -> Vec<Diagnostic> {
        let fault = |(file, last): (&PathBuf, &Remembered)| {
            let folder = file.parent().filter(|_| last.due.is_some())?;
            let mut below = manifests
                .clone()
                .filter_map(|path| path.strip_prefix(folder).ok());
            let excluded = below.find(|path| {
                last.rules
                    .matched_path_or_any_parents(path, false)
                    .is_ignore()
            })?;
            let message = format!(
                "excluded {}, and has just been emptied or removed",
                excluded.display()
            );
            Some(just_emptied(message).of(file.display()))
        };
        self.0.iter().filter_map(fault).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lost_rules_are_a_fault_only_for_what_they_excluded_and_only_for_a_while() {
        let (file, now) = (Path::new("lab/sub/.kindlingignore"), Instant::now());
        let faults = |last: &LastRules, path: &str| last.faults([path.into()].iter()).len();
        let mut last = LastRules::default();
        for lost in [None, Some(&b"\n"[..])] {
            last.note(file, Some(&b"old/"[..]), now);
            assert_eq!(faults(&last, "lab/sub/old/a.yaml"), 0);
            last.note(file, lost, now);
            assert!(!last.expire(now) && last.is_waiting());
            assert_eq!(faults(&last, "lab/sub/old/a.yaml"), 1);
            assert_eq!(faults(&last, "lab/sub/a.yaml"), 0);
            assert_eq!(faults(&last, "lab/old/a.yaml"), 0);
        }
        assert!(last.expire(now + REMOVAL_DELAY) && !last.is_waiting());
        assert_eq!(faults(&last, "lab/sub/old/a.yaml"), 0);
    }
}
