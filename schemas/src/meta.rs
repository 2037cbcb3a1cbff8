//! The part of an object's metadata that Kindling reads, in a form small enough to keep for a whole fleet.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::diagnostic::nearest;
use crate::ignition::json::{items, keys, text};
use crate::{Diagnostic, Digest, Key, Owner, Reason, names, shape};

/// Drops the fraction of a second, because Kubernetes keeps times to the second.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Returns the present time as Kubernetes would keep it.
pub fn this_second() -> Timestamp {
    whole_seconds(Timestamp::now())
}

/// Labels or annotations. They are a sorted slice, since a `BTreeMap` takes half a kilobyte for its first entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pairs(Box<[(Box<str>, Box<str>)]>);

impl Pairs {
    /// Returns the value of a key.
    pub fn get(&self, key: &str) -> Option<&str> {
        let index = self.0.binary_search_by(|(k, _)| (**k).cmp(key)).ok()?;
        self.0.get(index).map(|(_, value)| &**value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    /// Returns whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(K, V)> for Pairs {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let sorted: BTreeMap<_, _> = pairs
            .into_iter()
            .map(|(k, v)| (k.into(), v.into()))
            .collect();
        Self(sorted.into_iter().collect())
    }
}

impl Serialize for Pairs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// An object's metadata.
#[derive(Clone, Debug, Default)]
pub struct Meta {
    /// Its namespace and name.
    pub key: Key,
    /// Its UID, which a restore changes.
    pub uid: String,
    /// The version that guards a write to it.
    pub resource_version: String,
    /// Counts the changes to its spec.
    pub generation: i64,
    /// When it was created.
    pub created: Option<Timestamp>,
    /// Whether it has a `deletionTimestamp`.
    pub deleting: bool,
    /// Its labels.
    pub labels: Pairs,
    /// Its annotations, without kubectl's copy of the object.
    pub annotations: Pairs,
    /// Its owner references.
    pub owners: Vec<Owner>,
}

/// This annotation is dropped, because it is a second copy of the whole object, and of a Secret's data.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Returns whether someone applies the object from a manifest, on the server's side or on the client's.
pub(crate) fn is_applied(meta: &Value) -> bool {
    let mut managers = items(&meta["managedFields"]).iter();
    managers.any(|manager| manager["operation"] == "Apply")
        || meta["annotations"][LAST_APPLIED].is_string()
}

impl Meta {
    pub(crate) fn decode(meta: &Value, namespaced: bool, problems: &mut Vec<Diagnostic>) -> Self {
        check_spelling(meta, problems);
        Self {
            key: Key::new(
                if namespaced {
                    text(meta, "namespace")
                } else {
                    ""
                },
                text(meta, "name"),
            ),
            uid: text(meta, "uid").into(),
            resource_version: text(meta, "resourceVersion").into(),
            generation: meta["generation"].as_i64().unwrap_or_default(),
            created: text(meta, "creationTimestamp").parse().ok(),
            deleting: meta["deletionTimestamp"].is_string(),
            labels: pairs(meta, "labels", problems),
            annotations: pairs(meta, "annotations", problems),
            owners: Vec::deserialize(&meta["ownerReferences"]).unwrap_or_default(),
        }
    }

    /// Hashes what a config could be rendered from. An annotation counts unless it is known not to matter.
    pub(crate) fn digest(&self) -> Digest {
        let rendered = self
            .annotations
            .iter()
            .filter(|(key, _)| !names::BOOKKEEPING.contains(key));
        Digest::of_fields(&(&self.key, &self.labels, Vec::from_iter(rendered)))
    }

    /// Returns the value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key)
    }

    /// Returns whether it has this label with the value `true`.
    pub fn is_labelled(&self, key: &str) -> bool {
        self.label(key) == Some("true")
    }

    /// Returns whether it has the label of what Kindling makes.
    pub fn is_managed(&self) -> bool {
        self.label(names::MANAGED_BY) == Some(names::KINDLING)
    }

    /// Returns whether it has this annotation, with any value.
    pub fn has_annotation(&self, key: &str) -> bool {
        self.annotation(key).is_some()
    }

    /// Returns the value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key)
    }
}

/// Reports a slip such as `lables`, which would change which layers apply. A field that resembles no known one
/// is allowed, since it may be a newer one.
fn check_spelling(meta: &Value, problems: &mut Vec<Diagnostic>) {
    const FIELDS: [&str; 4] = ["name", "namespace", "labels", "annotations"];
    // These are skipped because every object of a cluster has them, and comparing words is slow.
    const SERVER_FIELDS: [&str; 6] = [
        "managedFields",
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "ownerReferences",
    ];
    for name in keys(meta).filter(|name| !SERVER_FIELDS.contains(name)) {
        let misplaced = name == "spec" || name.contains('/');
        if misplaced || !FIELDS.contains(&name) && nearest(name, FIELDS).is_some() {
            problems.push(shape::unknown_field(
                &format!("metadata.{name}"),
                name,
                FIELDS.into_iter(),
            ));
        }
    }
}

fn pairs(meta: &Value, field: &str, problems: &mut Vec<Diagnostic>) -> Pairs {
    let mut wrong = |path: String, message: &str, hint: &str| {
        problems.push(Diagnostic::error(Reason::WrongType, path, message, hint));
    };
    let map = match &meta[field] {
        Value::Object(map) => map,
        Value::Null => return Pairs::default(),
        _ => {
            wrong(
                format!("metadata.{field}"),
                "is not a map",
                "write it as `key: value` lines",
            );
            return Pairs::default();
        }
    };
    let text = |(key, value): (&String, &Value)| match value {
        Value::String(text) => (key.clone(), text.clone()),
        Value::Null => (key.clone(), String::new()),
        other => {
            wrong(
                format!("metadata.{field}.{key}"),
                "is not a string",
                "put the value in quotes",
            );
            (key.clone(), other.to_string())
        }
    };
    map.iter()
        .filter(|(key, _)| *key != LAST_APPLIED)
        .map(text)
        .collect()
}
