//! A Secret of type `kubernetes.io/tls` that the controller reads or keeps.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1;
use kindling_schemas::kinds::{Kind, Object, Secret};
use kindling_schemas::{Key, World, Write};
use serde_json::json;

use super::certificate::Bundle;
use crate::metadata::managed;

pub(super) const TLS_CERT: &str = "tls.crt";
pub(super) const TLS_KEY: &str = "tls.key";

/// The keys of a Secret, each with its PEM text.
pub(super) type PemData = Vec<(&'static str, String)>;

pub(crate) struct TlsSecret {
    pub(super) key: Key,
    /// This is `None` while the Secret does not exist.
    pub(super) stored: Option<Arc<Object<Secret>>>,
}

impl TlsSecret {
    pub(super) fn read(world: &World, key: Key) -> Self {
        Self {
            stored: world.get(&key),
            key,
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&[u8]> {
        self.stored.as_ref()?.body.data.get(key)
    }

    pub(super) fn certificates(&self, key: &str) -> Option<Bundle> {
        Bundle::parse(self.get(key)?)
    }

    pub(super) fn annotation(&self, name: &str) -> Option<&str> {
        self.stored.as_ref()?.meta.annotation(name)
    }

    /// Returns whether the Secret exists and someone else made it.
    pub(super) fn is_foreign(&self) -> bool {
        self.stored
            .as_ref()
            .is_some_and(|secret| !secret.meta.is_managed())
    }

    /// Creates the Secret, or sets these keys and this annotation and leaves the rest.
    pub(super) fn put(&self, data: PemData, annotation: Option<(&str, String)>) -> Write {
        let data: BTreeMap<String, _> = data
            .into_iter()
            .map(|(key, pem)| (key.into(), ByteString(pem.into())))
            .collect();
        let Some(stored) = &self.stored else {
            let secret = v1::Secret {
                metadata: managed(annotation),
                type_: Some("kubernetes.io/tls".into()),
                data: Some(data),
                ..v1::Secret::default()
            };
            return Write::create(Kind::Secret, &self.key, json!(secret));
        };
        let mut patch = json!({"data": data});
        if let Some((name, value)) = annotation {
            patch["metadata"]["annotations"][name] = value.into();
        }
        Write::patch(stored, patch)
    }
}
