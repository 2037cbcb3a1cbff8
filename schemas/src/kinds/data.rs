//! Secrets and ConfigMaps.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::decode;
use super::object::Body;
use crate::ignition::json::members;
use crate::{Diagnostic, FieldPath, Meta, Reason, shape};

/// The keys and values of a Secret or ConfigMap. It has no `Debug`, so that it cannot reach a log.
#[derive(Default, Hash)]
pub struct Data(Box<[Entry]>);

#[derive(Hash)]
struct Entry {
    key: String,
    bytes: Vec<u8>,
    /// Whether it was given as text, and not as base64.
    is_plain: bool,
}

impl Data {
    /// Returns the value of a key.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.entry(key).map(|entry| entry.bytes.as_slice())
    }

    fn entry(&self, key: &str) -> Option<&Entry> {
        let index = self.0.binary_search_by(|entry| entry.key.as_str().cmp(key));
        self.0.get(index.ok()?)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|entry| entry.key.as_str())
    }

    /// Returns the value of a key, if it is UTF-8.
    pub fn text(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.get(key)?).ok()
    }

    /// Encodes a value as it is written under a Secret's `data`.
    pub fn encode(bytes: impl AsRef<[u8]>) -> Value {
        STANDARD.encode(bytes).into()
    }

    /// Decodes a value as it is written under a Secret's `data`.
    pub fn decode_value(value: &Value) -> Option<Vec<u8>> {
        STANDARD.decode(value.as_str()?).ok()
    }

    /// Reads the field with base64 values and then the one with plain values, which wins.
    fn decode(object: &Value, encoded: &str, plain: &str, problems: &mut Vec<Diagnostic>) -> Self {
        let mut entries = BTreeMap::new();
        for field in [encoded, plain] {
            let is_plain = field == plain;
            if !object[field].is_null() {
                problems.extend(shape::wrong_type(&object[field], "object", field));
            }
            for (key, value) in members(&object[field]) {
                let wrong = |message, hint: &str| {
                    Diagnostic::error(Reason::WrongType, format!("{field}.{key}"), message, hint)
                };
                let bytes = match value {
                    Value::Null => Ok(Vec::new()),
                    Value::String(text) if is_plain => Ok(text.clone().into()),
                    Value::String(text) => decode::base64(text).ok_or_else(|| {
                        wrong(
                            "is not base64",
                            &format!("encode it, or move it to `{plain}`"),
                        )
                    }),
                    _ => Err(wrong("is not a string", "start its value with `|`")),
                };
                match bytes {
                    Ok(bytes) => {
                        let entry = Entry {
                            key: key.clone(),
                            bytes,
                            is_plain,
                        };
                        entries.insert(key, entry);
                    }
                    Err(problem) => problems.push(problem),
                }
            }
        }
        Self(entries.into_values().collect())
    }
}

/// A Secret.
#[derive(Hash)]
pub struct Secret {
    /// Its `data` and `stringData`.
    pub data: Data,
}

impl Secret {
    /// Returns the field that gives a key, as the manifest has it.
    pub fn field_of(&self, key: &str) -> FieldPath {
        let is_plain = self.data.entry(key).is_some_and(|entry| entry.is_plain);
        FieldPath::from(if is_plain { "stringData" } else { "data" }).join(key)
    }
}

impl Body for Secret {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let data = Data::decode(object, "data", "stringData", problems);
        Self { data }
    }
}

/// A ConfigMap.
#[derive(Hash)]
pub struct ConfigMap {
    /// Its `binaryData` and `data`.
    pub data: Data,
}

impl Body for ConfigMap {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let data = Data::decode(object, "binaryData", "data", problems);
        Self { data }
    }
}
