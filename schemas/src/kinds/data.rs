//! Secrets and ConfigMaps.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Body;
use crate::{Diagnostic, Digest, Meta};

/// The keys of a Secret or ConfigMap. It has no `Debug`, so that it cannot reach a log.
#[derive(Default)]
pub struct Data(Box<[(String, Vec<u8>)]>);

impl Data {
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        let index = self.0.binary_search_by(|(name, _)| name.as_str().cmp(key));
        self.0.get(index.ok()?).map(|(_, bytes)| bytes.as_slice())
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.get(key)?).ok()
    }

    /// A value as it is written under a Secret's `data`.
    pub fn encode(bytes: impl AsRef<[u8]>) -> Value {
        STANDARD.encode(bytes).into()
    }

    pub fn decode_value(value: &Value) -> Option<Vec<u8>> {
        STANDARD.decode(value.as_str()?).ok()
    }

    fn decode(object: &Value, encoded: &str, plain: &str, problems: &mut Vec<Diagnostic>) -> Self {
        let mut entries = BTreeMap::new();
        for field in [encoded, plain] {
            for (key, value) in object[field].as_object().into_iter().flatten() {
                let bytes = match value.as_str() {
                    Some(text) if field == plain => Ok(text.into()),
                    Some(text) => STANDARD
                        .decode(text.replace(['\r', '\n'], ""))
                        .map_err(|_| {
                            (
                                "is not base64",
                                format!("encode it, or move it to `{plain}`"),
                            )
                        }),
                    None if value.is_null() => Ok(Vec::new()),
                    None => Err(("is not a string", "start its value with `|`".into())),
                };
                match bytes {
                    Ok(bytes) => drop(entries.insert(key.clone(), bytes)),
                    Err((message, mend)) => {
                        problems.push(Diagnostic::error(
                            "WrongType",
                            format!("{field}.{key}"),
                            message,
                            mend,
                        ));
                    }
                }
            }
        }
        Self(entries.into_iter().collect())
    }
}

fn digest(object: &Value, meta: &Meta) -> Digest {
    Digest::of(&(
        &meta.labels,
        ["data", "stringData", "binaryData"].map(|field| &object[field]),
    ))
}

pub struct Secret {
    pub data: Data,
}

impl Body for Secret {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        Self {
            data: Data::decode(object, "data", "stringData", problems),
        }
    }

    fn digest(object: &Value, meta: &Meta) -> Digest {
        digest(object, meta)
    }
}

pub struct ConfigMap {
    pub data: Data,
}

impl Body for ConfigMap {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        Self {
            data: Data::decode(object, "binaryData", "data", problems),
        }
    }

    fn digest(object: &Value, meta: &Meta) -> Digest {
        digest(object, meta)
    }
}
