//! Paths inside the served folder. They are cleaned as text, so `..` never follows a link back out.

use crate::diagnostic::quoted;
use crate::{Diagnostic, Reason};

/// The path of the served folder itself.
pub(super) const TOP: &str = ".";

/// Returns the path from the top of the served folder, given the file that names it.
pub(super) fn resolve(origin: &str, path: &str) -> Result<String, Diagnostic> {
    let refuse = |problem: &str, hint: &str| {
        let message = format!("{} {problem}", quoted(path));
        Err(Diagnostic::error(Reason::InvalidPath, "", message, hint))
    };
    if path.starts_with('/') {
        return refuse(
            "is an absolute path",
            "write it relative to the file that names it",
        );
    }
    let mut names: Vec<_> = origin.split('/').collect();
    names.pop();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.is_empty() => {
                return refuse(
                    "leaves the folder that Kindling was given",
                    "move the file into it, or give Kindling a folder that holds both",
                );
            }
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    Ok(if names.is_empty() {
        TOP.into()
    } else {
        names.join("/")
    })
}

/// Returns whether `path` is below the folder `tree`.
pub(super) fn is_below(path: &str, tree: &str) -> bool {
    tree == TOP
        || path
            .strip_prefix(tree)
            .is_some_and(|rest| rest.starts_with('/'))
}

/// The files that a templated path may come to name, whatever the machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    /// The folder that holds them, from the top of the served folder.
    pub folder: String,
    start: String,
    end: String,
}

impl Pattern {
    /// Returns `None` for a path that holds no template, or whose fixed part leaves the folder.
    pub(super) fn of(origin: &str, path: &str) -> Option<Self> {
        let first = ["{{", "{%", "{#"].iter().filter_map(|it| path.find(it));
        let (fixed, template) = path.split_at(first.min()?);
        let (folder, start) = fixed.rsplit_once('/').unwrap_or(("", fixed));
        let (_, end) = template.rsplit_once('}')?;
        Some(Self {
            folder: resolve(origin, folder).ok()?,
            start: start.into(),
            end: end.into(),
        })
    }

    /// Returns whether a path below [`Self::folder`] matches.
    pub fn matches(&self, below: &str) -> bool {
        below
            .strip_prefix(&self.start)
            .is_some_and(|rest| rest.ends_with(&self.end))
    }

    /// Returns a path below [`Self::folder`] as one from the top.
    pub(super) fn join(&self, below: &str) -> String {
        if self.folder == TOP {
            below.into()
        } else {
            format!("{}/{below}", self.folder)
        }
    }
}
