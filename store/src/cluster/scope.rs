//! The objects that one watch covers.

use std::fmt;

use kindling_schemas::Key;
use kindling_schemas::kinds::{Kind, Stored};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub(super) kind: Kind,
    /// Empty for a cluster-scoped kind.
    pub(super) namespace: String,
    pub(super) name: Option<String>,
}

impl Scope {
    pub fn all(kind: Kind, namespace: &str) -> Self {
        Self {
            kind,
            namespace: if kind.is_namespaced() { namespace.into() } else { String::new() },
            name: None,
        }
    }

    /// One object, which a Role can grant by name.
    pub fn one(kind: Kind, key: &Key) -> Self {
        Self { name: Some(key.name.to_string()), ..Self::all(kind, &key.namespace) }
    }

    /// Other projects' kinds may be missing, and are picked up when they appear.
    pub(super) fn is_optional(&self) -> bool {
        !matches!(self.kind, Kind::BootConfig | Kind::BootProfile | Kind::Secret | Kind::ConfigMap)
    }

    pub(super) fn contains(&self, object: &dyn Stored) -> bool {
        let key = &object.meta().key;
        object.kind() == self.kind
            && *key.namespace == *self.namespace
            && self.name.as_ref().is_none_or(|name| *key.name == **name)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind.plural())?;
        if let Some((group, _)) = self.kind.api_version().split_once('/') {
            write!(f, ".{group}")?;
        }
        if let Some(name) = &self.name {
            write!(f, "/{name}")?;
        }
        if !self.namespace.is_empty() {
            write!(f, " in namespace {}", self.namespace)?;
        }
        Ok(())
    }
}
