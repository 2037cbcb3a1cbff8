//! A change to one object, as planners describe it and stores carry it out.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::kinds::{Kind, Object, Stored};
use crate::{Key, Meta};

/// A change to one object. It has no `Debug`, because it may hold a token or a key.
#[derive(Clone)]
pub struct Write {
    /// The object's kind.
    pub kind: Kind,
    /// The object's namespace and name.
    pub key: Key,
    /// What is done to it.
    pub op: Op,
}

/// What a [`Write`] does.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Op {
    /// Creates the object. It fails if the object exists.
    Create(Value),
    /// Applies a JSON merge patch. It fails if the patch names another `metadata.resourceVersion` than the object's.
    Patch(Value),
    /// Applies such a patch to the status.
    PatchStatus(Value),
    /// Deletes the object.
    Delete {
        /// The write fails if the object has another UID.
        uid: String,
    },
    /// Changes nothing, and fails if the object exists. It guards a later write against a cache that lags.
    ConfirmAbsent,
    /// Records an Event about the object.
    Event {
        /// The object's UID.
        uid: String,
        /// Whether its type is `Warning`.
        warning: bool,
        /// The text of its [`Reason`](crate::Reason).
        reason: String,
        /// What happened.
        message: String,
    },
}

impl Write {
    /// Creates an object. `object` needs no `apiVersion`, `kind`, name or namespace.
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

    /// Patches this very version of the object, so that a plan made from a stale cache does no harm.
    pub fn patch<T>(object: &Object<T>, patch: Value) -> Self {
        Self::to(object, Op::Patch(guarded(&object.meta, patch)))
    }

    /// Patches the status of this very version of the object.
    pub fn patch_status<T>(object: &Object<T>, status: Value) -> Self {
        Self::to(
            object,
            Op::PatchStatus(guarded(&object.meta, json!({"status": status}))),
        )
    }

    /// Deletes this object, and never a later one of the same name.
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

    /// Changes nothing, and fails if the object exists.
    pub fn confirm_absent(kind: Kind, key: &Key) -> Self {
        Self {
            kind,
            key: key.clone(),
            op: Op::ConfirmAbsent,
        }
    }

    /// Records an Event about the object.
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
