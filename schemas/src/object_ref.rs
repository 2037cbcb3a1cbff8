//! The identity of an object of any kind.

use derive_more::Display;

use crate::Key;
use crate::kind::Kind;

/// Names one object. It displays as diagnostics name it, such as `BootProfile lab/ntp`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[display("{kind} {key}")]
pub struct ObjectRef {
    /// The object's kind.
    pub kind: Kind,
    /// The object's namespace and name.
    pub key: Key,
}

impl ObjectRef {
    /// Names the object of this kind and key.
    pub fn new(kind: Kind, key: Key) -> Self {
        Self { kind, key }
    }

    /// Reads what `Display` writes.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (kind, key) = text.split_once(' ')?;
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        Self::from_names(kind, namespace, name)
    }

    /// Names an object whose kind is given as text. Of the two kinds named `Machine`, it takes the Machine API's.
    pub fn from_names(kind: &str, namespace: &str, name: &str) -> Option<Self> {
        let kind = Kind::ALL.iter().find(|known| known.name() == kind)?;
        Some(Self::new(*kind, Key::new(namespace, name)))
    }
}
