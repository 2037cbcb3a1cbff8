//! The objects that one watch covers.

use std::fmt;
use std::sync::Arc;

use kindling_schemas::kinds::{AnyObject, BootProfile, Kind, Object, Stored};
use kindling_schemas::{Diagnostic, Digest, Key, Meta};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub(super) kind: Kind,
    /// Empty for a cluster-scoped kind, and for all namespaces.
    pub(super) namespace: String,
    pub(super) name: Option<String>,
    pub(super) may_be_denied: bool,
}

impl Scope {
    pub fn all(kind: Kind, namespace: &str) -> Self {
        Self {
            kind,
            namespace: if kind.is_namespaced() { namespace.into() } else { String::new() },
            name: None,
            may_be_denied: false,
        }
    }

    /// One object, which a Role can grant by name.
    pub fn one(kind: Kind, key: &Key) -> Self {
        Self { name: Some(key.name.to_string()), ..Self::all(kind, &key.namespace) }
    }

    /// The store does without this scope for as long as it has never been allowed to read it.
    #[must_use]
    pub fn if_allowed(self) -> Self {
        Self { may_be_denied: true, ..self }
    }

    /// What stands for the objects of a scope that cannot be read. An unseen profile may be a layer of any
    /// machine of its namespace, so a broken one holds them all.
    pub(super) fn stand_ins(&self, why: &str) -> Vec<AnyObject> {
        if self.kind != Kind::BootProfile {
            return Vec::new();
        }
        let problem =
            Diagnostic::error("ProfilesUnreadable", "", why, format!("let Kindling list and watch {self}"));
        let meta = Meta { key: Key::new(&self.namespace, "*"), ..Meta::default() };
        let (body, digest) = (BootProfile::default(), Digest::of(&problem));
        vec![Arc::new(Object { kind: self.kind, meta, body, problems: vec![problem], digest })]
    }

    /// Other projects' kinds may be missing, and are picked up when they appear.
    pub(super) fn is_optional(&self) -> bool {
        self.may_be_denied
            || !matches!(self.kind, Kind::BootConfig | Kind::BootProfile | Kind::Secret | Kind::ConfigMap)
    }

    pub(super) fn contains(&self, object: &dyn Stored) -> bool {
        let key = &object.meta().key;
        object.kind() == self.kind
            && (self.namespace.is_empty() || *key.namespace == *self.namespace)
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
