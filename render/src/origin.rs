//! Which object gave each entry of a merged config.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use kindling_schemas::ignition::Config;
use kindling_schemas::{Diagnostic, FieldPath, ObjectRef};

use crate::document::{Document, Keys};
use crate::entries::{ConfigEntry, EntrySpace, entries};

/// How a config came from the field that it is recorded under.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provenance {
    /// The field holds the config as it is, so a path inside the config is valid inside the field too.
    Literal,
    /// The field holds it in another form: as text, as Butane, or in spec 2.
    Translated,
    /// Kindling wrote it from settings.
    Generated,
    /// Kindling wrote its entries from settings, but their contents are the user's, and may hold any secret.
    PassedThrough,
    /// Kindling wrote it from items of `files` that change only the mode or the owner of a file.
    Attributes,
}

impl Provenance {
    /// Returns whether the config's files stand alone. Such a file must not inherit a hash, an owner or appended
    /// text from an earlier layer.
    pub(crate) fn is_from_settings(self) -> bool {
        matches!(self, Self::Generated | Self::PassedThrough)
    }
}

/// An entry as one object gave it.
pub(crate) struct EntryOrigin {
    pub(crate) entry: ConfigEntry,
    pub(crate) object: ObjectRef,
    /// The entry's own field if that is known, or else that of its whole config.
    pub(crate) field: FieldPath,
    pub(crate) provenance: Provenance,
    /// Where the entry is in the text of a source, if that is known and may be told.
    pub(crate) in_source: Option<Spot>,
}

/// A field of an object or of a file, as a diagnostic names them.
#[derive(Clone)]
pub(crate) struct Spot {
    pub(crate) object: Arc<str>,
    pub(crate) field: FieldPath,
    /// Whether the field holds the entry as it is, so that a path inside the entry is valid inside the field too.
    pub(crate) is_literal: bool,
}

impl Spot {
    /// Moves a problem here. Its field is relative to the entry.
    pub(crate) fn place(&self, mut problem: Diagnostic) -> Diagnostic {
        if !self.is_literal {
            problem.field.clear();
        }
        problem.under(self.field.as_str()).of(&self.object)
    }
}

impl EntryOrigin {
    /// Returns where a problem of the entry is reported.
    pub(crate) fn spot(&self) -> Spot {
        self.in_source.clone().unwrap_or_else(|| Spot {
            object: self.object.to_string().into(),
            field: self.field.clone(),
            is_literal: self.provenance == Provenance::Literal,
        })
    }
}

/// The origins of a merged config.
#[derive(Default)]
pub(crate) struct Origins {
    /// The entries in the order of merging, so that the last origin of an entry is the one that won.
    pub(crate) entries: Vec<EntryOrigin>,
    /// Every object that was merged, even one with no entries.
    pub(crate) objects: Vec<ObjectRef>,
}

impl Origins {
    /// Records that `config` came from `field` of `object`.
    pub(crate) fn record(
        &mut self,
        config: &Config,
        object: &ObjectRef,
        field: &FieldPath,
        provenance: Provenance,
    ) {
        self.record_each(config, object, provenance, |_| field.clone());
    }

    /// Records that each entry came from its key in the document at `field` of `object`.
    pub(crate) fn record_document(
        &mut self,
        document: &Document,
        object: &ObjectRef,
        field: &FieldPath,
    ) {
        let provenance = match document.keys {
            Keys::Same => Provenance::Literal,
            _ => Provenance::Translated,
        };
        self.record_each(&document.config, object, provenance, |path| {
            let key = document.keys.find(field, path);
            key.unwrap_or_else(|| field.clone())
        });
    }

    /// Records that `config` came from `object`. `field_of` finds the field of the entry at a path.
    pub(crate) fn record_each(
        &mut self,
        config: &Config,
        object: &ObjectRef,
        provenance: Provenance,
        field_of: impl Fn(&str) -> FieldPath,
    ) {
        if self.objects.last() != Some(object) {
            self.objects.push(object.clone());
        }
        for entry in entries(config) {
            let field = field_of(&entry.path);
            self.entries.push(EntryOrigin {
                entry,
                object: object.clone(),
                field,
                provenance,
                in_source: None,
            });
        }
    }

    /// Returns the last origin of an entry.
    pub(crate) fn last(&self, space: EntrySpace, key: &str) -> Option<&EntryOrigin> {
        self.entries
            .iter()
            .rfind(|origin| origin.entry.id.space == space && origin.entry.id.key == key)
    }
}

/// Moves each problem of the merged `config` to the object that last touched its entry, or else to `fallback`.
pub(crate) fn blame<'a>(
    problems: Vec<Diagnostic>,
    config: &Config,
    origins: impl Iterator<Item = &'a EntryOrigin>,
    fallback: &ObjectRef,
) -> Vec<Diagnostic> {
    if problems.is_empty() {
        return problems;
    }
    let last: BTreeMap<_, _> = origins.map(|origin| (&origin.entry.id, origin)).collect();
    let by_path: HashMap<_, _> = entries(config)
        .into_iter()
        .filter_map(|entry| Some((entry.path, *last.get(&entry.id)?)))
        .collect();
    let blame = |mut problem: Diagnostic| {
        // The path of an entry ends with its index.
        let end = problem.field.find(']').map_or(0, |at| at + 1);
        let (path, inside) = problem.field.split_at(end);
        let Some(origin) = by_path.get(path) else {
            return problem.of(fallback);
        };
        problem.field = inside.trim_start_matches('.').into();
        origin.spot().place(problem)
    };
    problems.into_iter().map(blame).collect()
}
