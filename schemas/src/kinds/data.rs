//! Secrets and ConfigMaps.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::decode;
use super::object::Body;
use crate::{Diagnostic, Meta, Reason, shape};

/// The keys and values of a Secret or ConfigMap. It has no `Debug`, so that it cannot reach a log.
#[derive(Default, Hash)]
pub struct Data(Box<[(String, Vec<u8>)]>);

impl Data {
    /// Returns the value of a key.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        let index = self.0.binary_search_by(|(name, _)| name.as_str().cmp(key));
        self.0.get(index.ok()?).map(|(_, bytes)| bytes.as_slice())
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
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
            if !object[field].is_null() {
                problems.extend(shape::wrong_type(&object[field], "object", field));
            }
            for (key, value) in object[field].as_object().into_iter().flatten() {
                let wrong = |message, hint: &str| {
                    Diagnostic::error(Reason::WrongType, format!("{field}.{key}"), message, hint)
                };
                let bytes = match value {
                    Value::Null => Ok(Vec::new()),
                    Value::String(text) if field == plain => Ok(text.clone().into()),
                    Value::String(text) => decode::base64(text).ok_or_else(|| {
                        wrong(
                            "is not base64",
                            &format!("encode it, or move it to `{plain}`"),
                        )
                    }),
                    _ => Err(wrong("is not a string", "start its value with `|`")),
                };
                match bytes {
                    Ok(bytes) => drop(entries.insert(key.clone(), bytes)),
                    Err(problem) => problems.push(problem),
                }
            }
        }
        Self(entries.into_iter().collect())
    }
}

/// A Secret.
#[derive(Hash)]
pub struct Secret {
    /// Its `data` and `stringData`.
    pub data: Data,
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
