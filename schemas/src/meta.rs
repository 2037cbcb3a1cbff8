//! The part of an object's metadata that Kindling reads, in a form small enough to keep for a whole fleet.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::diagnostic::nearest;
use crate::{Diagnostic, Key, Owner, shape};

/// Kubernetes keeps times to the second.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Labels or annotations. A sorted slice, since a `BTreeMap` takes half a kilobyte for its first entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pairs(Box<[(Box<str>, Box<str>)]>);

impl Pairs {
    pub fn get(&self, key: &str) -> Option<&str> {
        let index = self.0.binary_search_by(|(k, _)| (**k).cmp(key)).ok()?;
        self.0.get(index).map(|(_, value)| &**value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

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

#[derive(Clone, Debug, Default)]
pub struct Meta {
    pub key: Key,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub created: Option<Timestamp>,
    pub deleting: bool,
    pub labels: Pairs,
    pub annotations: Pairs,
    pub owners: Vec<Owner>,
}

/// A second copy of the whole object, and for a Secret of its data.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

impl Meta {
    pub(crate) fn decode(meta: &Value, namespaced: bool, problems: &mut Vec<Diagnostic>) -> Self {
        check_spelling(meta, problems);
        let text = |field: &str| meta[field].as_str().unwrap_or_default();
        Self {
            key: Key::new(
                if namespaced { text("namespace") } else { "" },
                text("name"),
            ),
            uid: text("uid").into(),
            resource_version: text("resourceVersion").into(),
            generation: meta["generation"].as_i64().unwrap_or_default(),
            created: text("creationTimestamp").parse().ok(),
            deleting: meta["deletionTimestamp"].is_string(),
            labels: pairs(meta, "labels", problems),
            annotations: pairs(meta, "annotations", problems),
            owners: Vec::deserialize(&meta["ownerReferences"]).unwrap_or_default(),
        }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key)
    }
}

/// A slip such as `lables` would change which layers apply. A field like none of these may be a newer one.
fn check_spelling(meta: &Value, problems: &mut Vec<Diagnostic>) {
    const FIELDS: [&str; 4] = ["name", "namespace", "labels", "annotations"];
    // Every object of a cluster has these, and comparing words is slow.
    const USUAL: [&str; 5] = [
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "ownerReferences",
    ];
    let names = meta
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    for name in names.filter(|name| !USUAL.contains(&name.as_str())) {
        let misplaced = name == "spec" || name.contains('/');
        if misplaced || !FIELDS.contains(&name.as_str()) && nearest(name, FIELDS).is_some() {
            problems.push(shape::unknown_field(
                &format!("metadata.{name}"),
                name,
                FIELDS.into_iter(),
            ));
        }
    }
}

fn pairs(meta: &Value, field: &str, problems: &mut Vec<Diagnostic>) -> Pairs {
    let mut wrong = |path: String, message: &str, mend: &str| {
        problems.push(Diagnostic::error("WrongType", path, message, mend));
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
