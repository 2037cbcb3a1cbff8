//! A change to one object, as planners describe it and stores carry it out.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::kinds::{Kind, Object, Stored};
use crate::{Key, Meta};

/// Has no `Debug`, because it may hold a token or a key.
#[derive(Clone)]
pub struct Write {
    pub kind: Kind,
    pub key: Key,
    pub op: Op,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Op {
    /// Fails if the object exists.
    Create(Value),
    /// A JSON merge patch. It fails if it names another `metadata.resourceVersion` than the object's.
    Patch(Value),
    /// The same, for the status.
    PatchStatus(Value),
    /// Fails if the object has another UID.
    Delete { uid: String },
    /// Changes nothing, and fails if the object exists. It guards a later write against a cache that lags.
    ConfirmAbsent,
    /// An Event about the object.
    Event {
        uid: String,
        warning: bool,
        reason: String,
        message: String,
    },
}

impl Write {
    /// `object` needs no `apiVersion`, `kind`, name or namespace.
    pub fn create(kind: Kind, key: &Key, mut object: Value) -> Self {
        object["apiVersion"] = kind.api_version().into();
        object["kind"] = kind.name().into();
        object["metadata"]["name"] = json!(key.name);
        object["metadata"]["namespace"] = json!(key.namespace);
        Self {
            kind,
            key: key.clone(),
            op: Op::Create(object),
        }
    }

    /// Applies only to this very version of the object, so that a plan made from a stale cache does no harm.
    pub fn patch<T>(object: &Object<T>, patch: Value) -> Self {
        Self::to(object, Op::Patch(guarded(&object.meta, patch)))
    }

    pub fn patch_status<T>(object: &Object<T>, status: Value) -> Self {
        Self::to(
            object,
            Op::PatchStatus(guarded(&object.meta, json!({"status": status}))),
        )
    }

    pub fn delete<T>(object: &Object<T>) -> Self {
        Self::to(
            object,
            Op::Delete {
                uid: object.meta.uid.clone(),
            },
        )
    }

    /// Changes nothing, and fails unless this is the latest version of the object.
    pub fn confirm<T>(object: &Object<T>) -> Self {
        Self::patch(object, json!({}))
    }

    pub fn confirm_absent(kind: Kind, key: &Key) -> Self {
        Self {
            kind,
            key: key.clone(),
            op: Op::ConfirmAbsent,
        }
    }

    pub fn event(object: &dyn Stored, warning: bool, reason: &str, message: &str) -> Self {
        let op = Op::Event {
            uid: object.meta().uid.clone(),
            warning,
            reason: reason.into(),
            message: message.into(),
        };
        Self {
            kind: object.kind(),
            key: object.meta().key.clone(),
            op,
        }
    }

    fn to<T>(object: &Object<T>, op: Op) -> Self {
        Self {
            kind: object.kind,
            key: object.meta.key.clone(),
            op,
        }
    }
}

fn guarded(meta: &Meta, mut patch: Value) -> Value {
    patch["metadata"]["resourceVersion"] = json!(meta.resource_version);
    patch
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.op {
            Op::Create(_) => "create",
            Op::Patch(_) => "patch",
            Op::PatchStatus(_) => "update the status of",
            Op::Delete { .. } => "delete",
            Op::ConfirmAbsent => "look for",
            Op::Event { .. } => "record an Event on",
        };
        write!(f, "{verb} {} {}", self.kind, self.key)
    }
}
