//! Reads manifests as people save them, and writes YAML that kubectl reads back.
//!
//! Nothing that may be a layer of a machine is skipped in silence, and no message quotes the input.

mod budget;
mod butane;
mod classify;
mod contents;
mod emit;
mod fault;
mod octal;
mod scalar;
#[cfg(test)]
mod tests;
mod text;
mod tree;
mod unapplied;

use std::sync::Arc;

use serde_json::Value;

pub use self::budget::{Budget, MAX_BYTES};
pub use self::contents::{Contents, DEFAULT_NAMESPACE, Manifest, Place};
pub use self::emit::to_yaml;
pub use self::fault::{Fault, Position};
pub use self::text::decode as decode_text;
use self::tree::Node;
pub use self::unapplied::kustomization;
use crate::{Diagnostic, ObjectRef, Reason};

/// Reads YAML or JSON. Documents that have nothing to do with Kindling are left out.
pub fn read(bytes: &[u8]) -> Contents {
    read_objects(bytes, false)
}

/// Reads a file whose name says that it is an Ignition config, however little it looks like one.
pub fn read_ignition(bytes: &[u8]) -> Contents {
    let contents = read_objects(bytes, true);
    if contents.ignition.is_empty() && contents.manifests.is_empty() && contents.faults.is_empty() {
        return empty();
    }
    contents
}

/// Reads a file as Butane reads it: its first document is the config, however little it looks like one.
pub fn read_butane(bytes: &[u8]) -> Contents {
    let contents = read_each(bytes, |root, place, contents| {
        if root.is_null() || !contents.warnings.is_empty() {
            return;
        }
        if contents.butane.is_none() {
            contents.butane = Some((place, butane::config(root)));
        } else {
            contents.warnings.push(unapplied::warning(
                Reason::IgnoredField,
                root.position,
                "Butane reads only the first document of a file, so the rest is ignored",
                "remove the `---`, or put the rest in a file of its own",
            ));
        }
    });
    if contents.butane.is_none() && contents.faults.is_empty() {
        return empty();
    }
    contents
}

fn empty() -> Contents {
    Fault::new(
        Reason::InvalidManifest,
        None,
        "is empty",
        "write the config again",
    )
    .into()
}

fn read_objects(bytes: &[u8], is_ignition: bool) -> Contents {
    read_each(bytes, |root, place, contents| {
        let known = contents.manifests.len();
        if let Err(fault) = classify::document(root, place, is_ignition, contents) {
            contents.faults.push(fault);
        }
        for manifest in contents.manifests.iter().skip(known) {
            let object = ObjectRef::new(manifest.kind, manifest.key.clone());
            let (node, ..) = root.nearest(manifest.place.path.as_str());
            for warning in octal::warnings(node) {
                contents.warnings.push(Fault {
                    position: Some(node.find(&warning.field)),
                    diagnostic: warning.of(&object).into(),
                });
            }
        }
    })
}

/// Lets `add` take in each document. A file that cannot be parsed to its end yields only that fault.
fn read_each(bytes: &[u8], add: impl Fn(&Node, Place, &mut Contents)) -> Contents {
    let text = match text::decode(bytes) {
        Ok(text) => text,
        Err(fault) => return fault.into(),
    };
    let mut contents = Contents {
        blank: text.trim().is_empty(),
        ..Contents::default()
    };
    let mut place = Place::default();
    let parsed = tree::parse(&text, &mut Budget::for_file(), |root| {
        add(&root, place.clone(), &mut contents);
        place.document += 1;
    });
    match parsed {
        Ok(()) => contents,
        Err(fault) => text::with_likely_cause(fault, &text).into(),
    }
}

/// Returns every document of a file that is not empty, whatever it holds.
pub fn documents(bytes: &[u8]) -> Result<Vec<Value>, Fault> {
    documents_within(bytes, &mut Budget::for_file())
}

/// Reads as [`documents`] does, within the caller's limits. Texts that share a budget are limited in their sum.
pub fn documents_within(bytes: &[u8], budget: &mut Budget) -> Result<Vec<Value>, Fault> {
    documents_and_warnings(bytes, budget).map(|(values, _)| values)
}

/// Reads as [`documents_within`] does, and warns of numbers that YAML reads as octal.
pub(crate) fn documents_and_warnings(
    bytes: &[u8],
    budget: &mut Budget,
) -> Result<(Vec<Value>, Vec<Diagnostic>), Fault> {
    let (mut values, mut warnings) = (Vec::new(), Vec::new());
    tree::parse(&text::decode(bytes)?, budget, |root| {
        values.push(butane::document(&root));
        if warnings.is_empty() {
            warnings = octal::warnings(&root);
        }
    })?;
    values.retain(|value| !value.is_null());
    Ok((values, warnings))
}

/// Finds fields in a file. It parses the file anew, so that a run with nothing to report keeps no positions.
pub struct Locator(Vec<Arc<Node>>);

impl Locator {
    /// Parses a file.
    pub fn new(bytes: &[u8]) -> Self {
        let mut roots = Vec::new();
        // The documents before a fault can still be searched.
        let _ = text::decode(bytes)
            .and_then(|text| tree::parse(&text, &mut Budget::for_file(), |root| roots.push(root)));
        Self(roots)
    }

    /// Returns the position of a field such as `spec.files[0].path`, or else of the nearest one that encloses it.
    pub fn find(&self, place: &Place, field: &str) -> Option<Position> {
        let root = self.0.get(place.document)?;
        Some(root.find(place.path.join(field).as_str()))
    }

    /// Does as [`Self::find`] in the document that has this index among those of [`documents`].
    pub fn find_in_document(&self, index: usize, field: &str) -> Option<Position> {
        let mut roots = self.0.iter().filter(|root| !root.is_null());
        Some(roots.nth(index)?.find(field))
    }
}
