//! Reads manifests as people save them, and writes YAML that kubectl reads back.
//!
//! Nothing that may be a layer of a machine is skipped in silence, and no message quotes the input.

mod budget;
mod classify;
mod emit;
mod scalar;
#[cfg(test)]
mod tests;
mod text;
mod tree;

use serde_json::Value;

pub use self::budget::Budget;
pub use self::emit::to_yaml;
use self::tree::Node;
use crate::kinds::Kind;
use crate::{Diagnostic, Key};

/// The largest file that is read.
pub const MAX_BYTES: usize = 64 << 20;
/// Keys and values in one file, with its aliases expanded.
const MAX_NODES: usize = 4_000_000;
/// Keys and values that the aliases of one file stand for.
const MAX_ALIASED_NODES: usize = 1_000_000;
const MAX_DEPTH: usize = 64;

/// The namespace of an object that names none.
pub const DEFAULT_NAMESPACE: &str = "default";

/// Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };
}

/// Where in its file an object is: which document, and which item of the lists in that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    document: usize,
    path: String,
}

/// An object of a kind that Kindling reads. It has no `Debug`, because it may be a Secret.
pub struct Manifest {
    pub kind: Kind,
    pub key: Key,
    /// Has its `apiVersion`, `kind` and namespace, even where the file leaves them to be understood.
    pub value: Value,
    pub place: Place,
}

/// Something that cannot be read as objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub position: Option<Position>,
    /// Names no object: that is the file, which the caller knows.
    pub diagnostic: Box<Diagnostic>,
}

impl Fault {
    pub fn new(
        reason: impl Into<&'static str>,
        position: Option<Position>,
        message: &str,
        mend: &str,
    ) -> Self {
        let message = match position {
            Some(Position { line, column }) => format!("line {line}, column {column}: {message}"),
            None => message.into(),
        };
        Self {
            position,
            diagnostic: Diagnostic::error(reason, "", message, mend).into(),
        }
    }

    pub fn too_large() -> Self {
        let message = format!("is larger than the limit of {} MiB", MAX_BYTES >> 20);
        Self::new(
            "LimitExceeded",
            None,
            &message,
            "split it, or move it out of the folder",
        )
    }
}

/// All that one file holds for Kindling.
#[derive(Default)]
pub struct Contents {
    pub manifests: Vec<Manifest>,
    /// Plain Ignition configs.
    pub ignition: Vec<(Place, Value)>,
    pub faults: Vec<Fault>,
    /// The file has nothing but white space.
    pub blank: bool,
}

impl From<Fault> for Contents {
    fn from(fault: Fault) -> Self {
        Self {
            faults: vec![fault],
            ..Self::default()
        }
    }
}

/// Reads YAML or JSON. Documents that have nothing to do with Kindling are left out.
pub fn read(bytes: &[u8]) -> Contents {
    read_as(bytes, false)
}

/// Reads a file whose name says that it is an Ignition config, however little it looks like one.
pub fn read_ignition(bytes: &[u8]) -> Contents {
    let contents = read_as(bytes, true);
    if contents.ignition.is_empty() && contents.manifests.is_empty() && contents.faults.is_empty() {
        return Fault::new(
            "InvalidManifest",
            None,
            "is empty",
            "write the config again",
        )
        .into();
    }
    contents
}

fn file_budget() -> Budget {
    Budget::new(MAX_BYTES, MAX_NODES)
}

fn read_as(bytes: &[u8], ignition: bool) -> Contents {
    let read = || {
        let text = text::decode(bytes)?;
        let mut contents = Contents {
            blank: text.trim().is_empty(),
            ..Contents::default()
        };
        tree::parse(&text, &mut file_budget(), &mut |document, root| {
            classify::document(document, &root, ignition, &mut contents)
        })
        .map_err(|fault| text::with_likely_cause(fault, &text))?;
        Ok(contents)
    };
    read().unwrap_or_else(|fault: Fault| fault.into())
}

/// Every document of a file that is not empty, whatever it holds.
pub fn documents(bytes: &[u8]) -> Result<Vec<Value>, Fault> {
    documents_within(bytes, &mut file_budget())
}

/// Reads as [`documents`] does, within the caller's limits. Texts that share a budget are limited in their sum.
pub fn documents_within(bytes: &[u8], budget: &mut Budget) -> Result<Vec<Value>, Fault> {
    let mut values = Vec::new();
    tree::parse(&text::decode(bytes)?, budget, &mut |_, root| {
        values.push(root.to_value())
    })?;
    values.retain(|value| !value.is_null());
    Ok(values)
}

/// Finds fields in a file. It parses the file anew, so that a run with nothing to report keeps no positions.
pub struct Locator(Vec<std::sync::Arc<Node>>);

impl Locator {
    pub fn new(bytes: &[u8]) -> Self {
        let mut roots = Vec::new();
        // The documents before a fault can still be searched.
        let _ = text::decode(bytes).and_then(|text| {
            tree::parse(&text, &mut file_budget(), &mut |_, root| roots.push(root))
        });
        Self(roots)
    }

    /// The position of a field such as `spec.files[0].path`, or else of the nearest one that encloses it.
    pub fn find(&self, place: &Place, field: &str) -> Option<Position> {
        Some(
            self.0
                .get(place.document)?
                .find(&crate::diagnostic::child(&place.path, field)),
        )
    }
}
