//! The plain files of a folder that an object names, as they were read together with it.
//!
//! ```text
//! manifest ──► wanted paths ──► Reader (the store) ──► LocalFiles ──► the decoded object, and its digest
//! ```
//!
//! So an edit to a file is a change of each object that names it, and rendering does no I/O.

mod butane;
mod found;
mod gather;
mod path;
#[cfg(test)]
mod tests;
mod wanted;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use self::found::Found;
pub use self::gather::{Lookup, Reader};
pub use self::path::Pattern;
pub use crate::butane::local_paths as named_by_butane;
use crate::diagnostic::quoted;
pub use crate::file_tree::{LocalFile, Node, TreeEntry, Wanted};
use crate::{Diagnostic, Digest, Reason};

/// The files that one object may use. The default is that of an object in a cluster, which has none.
#[derive(Clone, Default, derive_more::Debug)]
// No content is shown, because a file may hold credentials.
#[debug("LocalFiles({:?})", self.origin())]
pub struct LocalFiles(Option<Scope>);

#[derive(Clone)]
struct Scope {
    /// The file that paths are relative to, from the top of the served folder.
    origin: Arc<str>,
    table: Arc<Table>,
}

/// What was read for one object, by paths from the top of the served folder.
struct Table {
    found: BTreeMap<Wanted, Lookup>,
    /// The paths that are the object's data, and so are no manifests.
    claimed: Vec<Wanted>,
    digest: Digest,
}

impl LocalFiles {
    /// Returns the file at a path. The error names neither object nor field.
    pub fn file(&self, path: &str) -> Result<&LocalFile, Diagnostic> {
        let found = self.find(path, Wanted::File)?;
        found.as_file().ok_or_else(|| not_read(path))
    }

    /// Returns a folder and all that is below it: depth first, and each folder's names in byte order.
    pub fn tree(&self, path: &str) -> Result<&[TreeEntry], Diagnostic> {
        Ok(&self.find(path, Wanted::Tree)?.entries)
    }

    /// Returns the paths, from the top of the served folder, that hold data and so are no manifests.
    pub fn claimed(&self) -> &[Wanted] {
        self.0.as_ref().map_or(&[], |scope| &scope.table.claimed)
    }

    /// Returns all that was looked for, by paths from the top of the served folder.
    pub fn looked_up(&self) -> impl Iterator<Item = (&Wanted, &Lookup)> {
        self.0.iter().flat_map(|scope| &scope.table.found)
    }

    /// Returns the file that paths are relative to, from the top of the served folder.
    pub fn origin(&self) -> Option<&str> {
        self.0.as_ref().map(|scope| &*scope.origin)
    }

    /// Returns the same files as the one at `path` names them.
    pub(crate) fn beside(&self, path: &str) -> Self {
        Self(self.0.as_ref().and_then(|scope| {
            Some(Scope {
                origin: path::resolve(&scope.origin, path).ok()?.into(),
                table: scope.table.clone(),
            })
        }))
    }

    fn find(&self, path: &str, wanted: fn(String) -> Wanted) -> Result<&Found, Diagnostic> {
        let Some(scope) = &self.0 else {
            let message = format!(
                "{} is a local file, which only a manifest or a file in a folder can name",
                quoted(path)
            );
            let hint = "give the content inline, or from a ConfigMap or a Secret";
            return Err(Diagnostic::error(Reason::NeedsFolder, "", message, hint));
        };
        let resolved = path::resolve(&scope.origin, path)?;
        match scope.table.found.get(&wanted(resolved.clone())) {
            Some(Ok(found)) => Ok(found),
            Some(Err(problem)) => Err(Diagnostic {
                message: format!("{} {}", quoted(&resolved), problem.message),
                ..problem.clone()
            }),
            None => Err(not_read(&resolved)),
        }
    }

    pub(crate) fn digest(&self) -> Option<Digest> {
        self.0.as_ref().map(|scope| scope.table.digest)
    }
}

/// Only a path that a template made can be missing from the table.
fn not_read(path: &str) -> Diagnostic {
    let message = format!(
        "{} is not among the files that match the template",
        quoted(path)
    );
    let hint = "create the file; a template cannot name a tree or a hidden file";
    Diagnostic::error(Reason::SourceNotFound, "", message, hint)
}

impl PartialEq for LocalFiles {
    fn eq(&self, other: &Self) -> bool {
        (self.origin(), self.digest()) == (other.origin(), other.digest())
    }
}

impl Hash for LocalFiles {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.origin(), self.digest()).hash(state);
    }
}
