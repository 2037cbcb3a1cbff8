//! Owner references.

use serde::{Deserialize, Serialize};

/// An entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Owner {
    /// The owner's API group and version.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's name, in the namespace of what it owns.
    pub name: String,
    /// The owner's UID, which a restore changes.
    pub uid: String,
    /// Whether this owner is the one that manages the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) block_owner_deletion: Option<bool>,
}

impl Owner {
    /// Makes a deletion of the owner in the foreground wait for what it owns.
    #[must_use]
    pub fn blocking_deletion(self) -> Self {
        Self {
            block_owner_deletion: Some(true),
            ..self
        }
    }
}
