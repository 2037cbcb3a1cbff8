//! Objects as the API server sends them.
//!
//! Most are known already, as the answer to a write or from the watch. So the metadata is skimmed first, and
//! the rest is decoded only if it is newer than what the cache has.

use std::fmt;
use std::sync::Arc;

use kindling_schemas::Key;
use kindling_schemas::kinds::{AnyObject, BootConfig, BootConfigStatus, Kind, downcast};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

/// Resource versions of one kind are numbers that rise with each write.
pub(super) fn version_number(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or_default()
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Metadata {
    namespace: String,
    name: String,
    pub(super) uid: String,
    pub(super) resource_version: String,
    #[serde(rename = "continue")]
    pub(super) next_page: String,
}

impl Metadata {
    pub(super) fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub(super) fn version(&self) -> u64 {
        version_number(&self.resource_version)
    }
}

#[derive(Deserialize)]
pub(super) struct Head {
    #[serde(default)]
    pub(super) metadata: Metadata,
}

#[derive(Deserialize)]
pub(super) struct Page<'a> {
    pub(super) metadata: Metadata,
    #[serde(borrow)]
    pub(super) items: Option<Vec<&'a RawValue>>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

#[derive(Deserialize)]
pub(super) struct WatchEvent<'a> {
    #[serde(rename = "type")]
    pub(super) kind: EventType,
    #[serde(borrow)]
    pub(super) object: &'a RawValue,
}

pub(super) fn decode(kind: Kind, object: &str) -> AnyObject {
    kind.decode(
        &serde_json::from_str(object)
            .map_or_else(|_| too_deep(object), |WithoutManagedFields(value)| value),
    )
}

/// Gives the same as [`decode`], and is quicker for a BootConfig whose spec is as in the version that is `known`.
pub(super) fn decode_next(kind: Kind, object: &str, known: Option<AnyObject>) -> AnyObject {
    #[derive(Deserialize)]
    struct Parts<'a> {
        metadata: WithoutManagedFields,
        #[serde(borrow)]
        spec: &'a RawValue,
        status: BootConfigStatus,
    }
    let revised = known
        .as_ref()
        .and_then(downcast::<BootConfig>)
        .and_then(|known| {
            let Parts {
                metadata,
                spec,
                status,
            } = serde_json::from_str(object).ok()?;
            known.revised(&metadata.0, spec, status)
        });
    revised.map_or_else(|| decode(kind, object), |config| Arc::new(config))
}

/// An object nested past the parser's limit keeps its metadata and gets a spec that no kind accepts. Its
/// users are then refused, and the watch goes on.
fn too_deep(object: &str) -> Value {
    #[derive(Deserialize)]
    struct OnlyMetadata {
        metadata: WithoutManagedFields,
    }
    let metadata = serde_json::from_str::<OnlyMetadata>(object)
        .map(|object| object.metadata.0)
        .unwrap_or_default();
    json!({"metadata": metadata, "spec": "nested more than 128 levels deep"})
}

/// An object whose `metadata.managedFields`, which is half of a BootConfig, is cut down to each [`Manager`].
struct WithoutManagedFields(Value);

/// All that is read of an item of `metadata.managedFields`.
#[derive(Deserialize, Serialize)]
struct Manager {
    operation: Option<String>,
}

impl<'de> Deserialize<'de> for WithoutManagedFields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(SkipManagedFields)
    }
}

struct SkipManagedFields;

impl<'de> Visitor<'de> for SkipManagedFields {
    type Value = WithoutManagedFields;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<WithoutManagedFields, A::Error> {
        let mut kept = Map::with_capacity(12);
        while let Some(name) = fields.next_key::<String>()? {
            let value = match name.as_str() {
                "managedFields" => json!(fields.next_value::<Option<Vec<Manager>>>()?),
                "metadata" => fields.next_value::<WithoutManagedFields>()?.0,
                _ => fields.next_value()?,
            };
            kept.insert(name, value);
        }
        Ok(WithoutManagedFields(kept.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_nested_too_deeply_keeps_its_name_and_gets_an_error() {
        let deep = format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200));
        let with_spec = |spec: &str| {
            let metadata =
                format!(r#"{{"name": "n", "namespace": "lab", "managedFields": [{deep}]}}"#);
            let object = decode(
                Kind::BootConfig,
                &format!(r#"{{"metadata": {metadata}, "spec": {spec}}}"#),
            );
            (object.meta().key.to_string(), object.problems().len())
        };
        assert_eq!(with_spec("{}"), ("lab/n".into(), 0));
        assert_eq!(with_spec(&deep), ("lab/n".into(), 1));
    }

    #[test]
    fn what_is_known_of_an_object_never_shows_in_its_next_version() {
        let first =
            json!({"metadata": {"name": "n", "uid": "1"}, "spec": {"hostname": "a"}, "status": {}});
        let versions = [
            ("/status", json!({"phase": "Fetched"})),
            ("/status", json!({"phase": 1})),
            ("/spec", json!({"hostname": "b"})),
            ("/spec", json!({"hostnme": "a"})),
            (
                "/metadata",
                json!({"name": "n", "uid": "2", "annotations": {"a": "b"}}),
            ),
            ("/metadata", json!({"name": "n", "labels": {"a": "b"}})),
            ("/metadata", json!({"name": "n", "labels": 1})),
        ];
        let texts = versions.map(|(part, value)| {
            let mut version = first.clone();
            *version.pointer_mut(part).unwrap() = value;
            version.to_string()
        });
        let all_of = |object: AnyObject| {
            let config = downcast::<BootConfig>(&object).unwrap();
            format!(
                "{:?}",
                (&config.meta, &config.body, &config.problems, config.digest)
            )
        };
        for (before, after) in texts
            .iter()
            .flat_map(|before| texts.iter().map(move |after| (before, after)))
        {
            let next = decode_next(
                Kind::BootConfig,
                after,
                Some(decode(Kind::BootConfig, before)),
            );
            assert_eq!(all_of(next), all_of(decode(Kind::BootConfig, after)));
        }
    }
}
