//! All that is known under one kind and name, and the object that readers see of it. This module does no I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::kinds::{Data, Kind};
use kindling_schemas::local::LocalFiles;
use kindling_schemas::{ObjectRef, sha256_hex};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manifests::remove;

/// In these maps, the user's edit of a key wins over an earlier patch of that key.
const SECTIONS: [&str; 4] = [
    "/spec",
    "/data",
    "/metadata/labels",
    "/metadata/annotations",
];

pub(super) type Entries = BTreeMap<ObjectRef, Entry>;

/// An object is either a manifest with an overlay of patches, or was created by a write.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Entry {
    /// The object as the user's folder has it. It hides a created object of the same name.
    pub(super) manifest: Option<Arc<Value>>,
    /// The manifest has left the folder, and its removal does not count yet. This is not saved.
    pub(super) missing: bool,
    /// The plain files that the manifest names. They are not saved.
    pub(super) local_files: LocalFiles,
    pub(super) history: Option<ManifestHistory>,
    pub(super) overlay: Option<Arc<Overlay>>,
    /// The object that a write created.
    pub(super) created: Option<Arc<Value>>,
    pub(super) tombstone: Option<Tombstone>,
}

/// The history of a manifest, which the manifest itself cannot hold.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ManifestHistory {
    created: Timestamp,
    generation: i64,
    spec_sha256: String,
    /// The file that holds the manifest, relative to the user's folder.
    pub(super) file: String,
    /// When the removal of the manifest counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) left: Option<Timestamp>,
}

/// What writes have changed in a manifest.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Overlay {
    /// A JSON merge patch.
    patch: Value,
    /// For each patched key of [`SECTIONS`], the hash of the manifest's value. Another hash means an edit by the user.
    covers: BTreeMap<String, BTreeMap<String, String>>,
    /// How often writes have changed the spec.
    generations: i64,
}

/// What garbage collection has removed. It comes back if its manifest or owner does.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tombstone {
    pub(super) since: Timestamp,
    pub(super) overlay: Option<Arc<Overlay>>,
    pub(super) created: Option<Arc<Value>>,
}

impl Entry {
    /// Returns the object that readers see, without its resourceVersion.
    pub(super) fn object(&self, kind: Kind) -> Option<Value> {
        let Some(mut object) = self.base(kind) else {
            return self.created.as_deref().cloned();
        };
        if let Some(overlay) = &self.overlay {
            json_patch::merge(&mut object, &overlay.patch);
        }
        if let Some(history) = &self.history {
            let generation = history
                .generation
                .saturating_add(self.patched_generations());
            set_metadata(
                &mut object,
                json!({"creationTimestamp": history.created, "generation": generation}),
            );
        }
        Some(object)
    }

    /// The file that the manifest is missing from, if it is missing.
    pub(super) fn missing_from(&self) -> Option<&str> {
        self.history
            .as_ref()
            .filter(|_| self.missing)
            .map(|history| &*history.file)
    }

    /// Whether the folder had the manifest when it was last applied, in this run or an earlier one.
    pub(super) fn is_in_folder(&self) -> bool {
        self.history
            .as_ref()
            .is_some_and(|history| history.left.is_none())
    }

    /// Whether the manifest was in this file when the folder was last applied.
    pub(super) fn is_defined_in(&self, file: &str) -> bool {
        !self.missing && self.history.as_ref().is_some_and(|it| it.file == file)
    }

    fn patched_generations(&self) -> i64 {
        self.overlay
            .as_ref()
            .map_or(0, |overlay| overlay.generations)
    }

    fn base(&self, kind: Kind) -> Option<Value> {
        self.manifest
            .as_deref()
            .map(|manifest| normalised(kind, manifest.clone()))
    }

    /// Takes in the manifest as the folder now has it.
    pub(super) fn edit(&mut self, kind: Kind, manifest: &Arc<Value>, file: &str, now: Timestamp) {
        self.missing = false;
        let known = self
            .manifest
            .replace(manifest.clone())
            .is_some_and(|old| old == *manifest);
        if known && self.is_defined_in(file) {
            return;
        }
        let spec_sha256 = hash(&manifest["spec"]);
        let (created, generation) = self.history.as_ref().map_or((now, 1), |history| {
            (
                history.created,
                history
                    .generation
                    .saturating_add((history.spec_sha256 != spec_sha256).into()),
            )
        });
        self.history = Some(ManifestHistory {
            created,
            generation,
            spec_sha256,
            file: file.into(),
            left: None,
        });
        let tombstone = self
            .tombstone
            .as_mut()
            .and_then(|tombstone| tombstone.overlay.take());
        let overlay = self.overlay.take().or(tombstone);
        self.overlay = overlay
            .zip(self.base(kind))
            .map(|(overlay, base)| Arc::new(overlay.without_edited_keys(&base)));
    }

    /// Applies a merge patch to the status alone, or to all but the status. It returns `None` if there is no object.
    pub(super) fn patched(&self, kind: Kind, patch: &Value, status: bool) -> Option<Self> {
        let old = self.object(kind)?;
        let mut patch = patch.as_object().cloned().unwrap_or_default();
        patch.retain(|key, value| match key.as_str() {
            "apiVersion" | "kind" => false,
            "metadata" => !status && value.is_object(),
            key => status == (key == "status"),
        });
        let mut patch = Value::Object(patch);
        let fixed = [
            "name",
            "namespace",
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
        ];
        remove(&mut patch, "/metadata", &fixed);
        let mut new = old.clone();
        json_patch::merge(&mut new, &patch);
        let mut new = normalised(kind, new);
        let step = i64::from(new.get("spec") != old.get("spec"));
        let mut entry = self.clone();
        if new == old {
            return Some(entry);
        }
        if let Some(base) = self.base(kind) {
            remove(&mut new, "/metadata", &["generation", "creationTimestamp"]);
            let generations = self.patched_generations().saturating_add(step);
            entry.overlay = Some(Arc::new(Overlay::between(&base, &new, generations)));
        } else {
            if let Some(generation) = old["metadata"]["generation"].as_i64() {
                set_metadata(
                    &mut new,
                    json!({"generation": generation.saturating_add(step)}),
                );
            }
            entry.created = Some(Arc::new(new));
        }
        Some(entry)
    }
}

impl Overlay {
    fn between(base: &Value, object: &Value, generations: i64) -> Self {
        let patch = difference(base, object);
        let covers = SECTIONS.into_iter().filter_map(|section| {
            let keys = patch.pointer(section)?.as_object()?.keys();
            Some((
                section.into(),
                keys.map(|key| (key.clone(), covered(base, section, key)))
                    .collect(),
            ))
        });
        Self {
            covers: covers.collect(),
            patch,
            generations,
        }
    }

    /// Returns the overlay without the keys that the user has edited since they were patched.
    fn without_edited_keys(&self, base: &Value) -> Self {
        let mut overlay = self.clone();
        for (section, keys) in &mut overlay.covers {
            for (key, _) in keys.extract_if(.., |key, hash| *hash != covered(base, section, key)) {
                remove(&mut overlay.patch, section, &[&key]);
            }
        }
        overlay
    }
}

fn covered(base: &Value, section: &str, key: &str) -> String {
    hash(&base.pointer(section).unwrap_or_default()[key])
}

/// Hashes a value, whatever the order of its keys.
fn hash(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    sha256_hex(value.to_string().as_bytes())
}

/// Returns the merge patch that turns `from` into `to`.
fn difference(from: &Value, to: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (from, to) else {
        return to.clone();
    };
    let gone = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key, Value::Null));
    let changed = new
        .iter()
        .filter(|(key, value)| old.get(*key) != Some(value))
        .map(|(key, value)| (key, difference(&from[key], value)));
    gone.chain(changed).collect()
}

/// Merges the fields into the object's metadata. A null removes a field.
pub(super) fn set_metadata(object: &mut Value, fields: Value) {
    json_patch::merge(object, &json!({"metadata": fields}));
}

/// Moves a Secret's `stringData` into `data`, as an API server does, so that it cannot hide a later patch.
pub(super) fn normalised(kind: Kind, mut object: Value) -> Value {
    let encode =
        |(key, value): (&String, &Value)| Some((key.clone(), Data::encode(value.as_str()?)));
    if kind == Kind::Secret
        && let Value::Object(plain) = &object["stringData"]
        && let Some(data) = plain.iter().map(encode).collect::<Option<Value>>()
    {
        json_patch::merge(&mut object, &json!({"data": data, "stringData": null}));
    }
    object
}
