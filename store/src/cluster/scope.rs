//! The objects that one watch covers.

use std::{fmt, iter};

use kindling_schemas::kinds::{AnyObject, IPAM_KINDS, Kind, Stored};
use kindling_schemas::names::{BOOT_MEDIA, HOST_SECRET, KINDLING, MANAGED_BY, SOURCE};
use kindling_schemas::{Key, World};

use crate::hold::resource_name;

/// Some objects of one kind, which one list request can ask for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub(super) kind: Kind,
    pub(super) api_version: &'static str,
    /// This is empty for a cluster-scoped kind, and for all namespaces.
    pub(super) namespace: String,
    /// With a name, the scope has only that object.
    pub(super) name: Option<Box<str>>,
    labels: &'static [LabelRequirement],
    /// These objects have scopes of their own.
    excluded: Box<[Key]>,
    pub(super) may_be_denied: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum LabelRequirement {
    Is(&'static str, &'static str),
    IsNot(&'static str, &'static str),
}

use LabelRequirement::{Is, IsNot};

const IS_A_SOURCE: LabelRequirement = Is(SOURCE, "true");
const NOT_A_SOURCE: LabelRequirement = IsNot(SOURCE, "true");
const IS_OF_A_HOST: LabelRequirement = Is(HOST_SECRET.0, HOST_SECRET.1);
/// No label gets a Secret that holds a token into a config.
const NOT_A_POINTER: LabelRequirement = IsNot(MANAGED_BY, KINDLING);

impl Scope {
    /// Covers every object of the kind in a namespace, or in all if that is empty.
    pub fn all(kind: Kind, namespace: &str) -> Self {
        Self {
            kind,
            api_version: kind.api_version(),
            namespace: if kind.is_namespaced() { namespace } else { "" }.into(),
            name: None,
            labels: &[],
            excluded: Box::default(),
            may_be_denied: false,
        }
    }

    /// Covers one object, which a Role can grant by name.
    pub fn one(kind: Kind, key: &Key) -> Self {
        Self {
            name: Some(Box::from(&*key.name)),
            ..Self::all(kind, &key.namespace)
        }
    }

    /// Covers what `ignitionFrom` may name. It leaves out the single objects among `others`, since a watch
    /// reports an object that loses the label as deleted.
    pub fn sources<'a>(
        kind: Kind,
        namespace: &str,
        others: impl IntoIterator<Item = &'a Self>,
    ) -> Self {
        let labels: &[_] = match kind {
            Kind::Secret => &[IS_A_SOURCE, NOT_A_POINTER],
            _ => &[IS_A_SOURCE],
        };
        let beside = others.into_iter().filter(|other| {
            other.kind == kind && (namespace.is_empty() || other.namespace == namespace)
        });
        let key = |other: &Self| Some(Key::new(&other.namespace, other.name.as_ref()?));
        Self {
            labels,
            excluded: beside.filter_map(key).collect(),
            ..Self::all(kind, namespace)
        }
    }

    /// Covers the Secrets that may hold a host's network, less those that [`Scope::sources`] has.
    pub fn host_secrets<'a>(namespace: &str, others: impl IntoIterator<Item = &'a Self>) -> Self {
        Self {
            labels: &[IS_OF_A_HOST, NOT_A_SOURCE, NOT_A_POINTER],
            ..Self::sources(Kind::Secret, namespace, others)
        }
    }

    /// Covers the user-data Secrets of the machines that use boot media.
    pub fn boot_media_secrets(namespace: &str) -> Self {
        Self {
            labels: &[Is(BOOT_MEDIA, "true"), Is(MANAGED_BY, KINDLING)],
            ..Self::all(Kind::Secret, namespace)
        }
    }

    /// Marks a scope that an installation need not grant. A denial then holds only the machines that would
    /// get a layer from it, and does not stop the controller.
    #[must_use]
    pub fn if_allowed(self) -> Self {
        Self {
            may_be_denied: true,
            ..self
        }
    }

    /// Returns the kind of its objects.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Returns the same objects at each API version that Kindling reads, from the newest to the oldest.
    pub(super) fn at_each_version(&self) -> impl Iterator<Item = Self> {
        let versions = iter::once(&self.api_version).chain(self.kind.older_api_versions());
        versions.map(|&api_version| Self {
            api_version,
            ..self.clone()
        })
    }

    /// Whether an object has a scope of its own. Across namespaces, no field selector can leave just that one out.
    pub(super) fn excludes(&self, key: &Key) -> bool {
        self.excluded.contains(key)
    }

    pub(super) fn field_selector(&self) -> Option<String> {
        let own = self.name.iter().map(|name| format!("metadata.name={name}"));
        let excluded = self.excluded.iter().filter(|_| !self.namespace.is_empty());
        selector(own.chain(excluded.map(|key| format!("metadata.name!={}", key.name))))
    }

    pub(super) fn label_selector(&self) -> Option<String> {
        selector(self.labels.iter().map(|requirement| match requirement {
            Is(label, value) => format!("{label}={value}"),
            IsNot(label, value) => format!("{label}!={value}"),
        }))
    }

    /// Whether it belongs to the installation rather than to the namespaces of machines.
    pub(super) fn is_shared(&self) -> bool {
        !self.kind.is_namespaced() || self.name.is_some()
    }

    /// Whether its watch starts only once some object asks for the kind, so that others need no right to it.
    pub(super) fn is_on_demand(&self) -> bool {
        IPAM_KINDS.contains(&self.kind)
    }

    /// Other projects' kinds may be missing, and are picked up when they appear.
    pub(super) fn is_optional(&self) -> bool {
        self.may_be_denied
            || !matches!(
                self.kind,
                Kind::BootConfig | Kind::BootProfile | Kind::Secret | Kind::ConfigMap
            )
    }

    /// Returns the objects of the world that are in this scope.
    pub(super) fn objects_in<'a>(
        &'a self,
        world: &'a World,
    ) -> impl Iterator<Item = &'a AnyObject> {
        let candidates: Box<dyn Iterator<Item = _>> = match &*self.namespace {
            "" => Box::new(world.all_any(self.kind)),
            namespace => Box::new(world.in_namespace_any(self.kind, namespace)),
        };
        candidates.filter(|object| self.contains(&***object))
    }

    pub(super) fn contains(&self, object: &dyn Stored) -> bool {
        let meta = object.meta();
        let key = &meta.key;
        let is_met = |requirement: &LabelRequirement| match *requirement {
            Is(label, value) => meta.label(label) == Some(value),
            IsNot(label, value) => meta.label(label) != Some(value),
        };
        object.kind() == self.kind
            && (self.namespace.is_empty() || *key.namespace == *self.namespace)
            && self.name.iter().all(|name| *key.name == **name)
            && !self.excludes(key)
            && self.labels.iter().all(is_met)
    }
}

fn selector(terms: impl Iterator<Item = String>) -> Option<String> {
    terms.reduce(|all, term| format!("{all},{term}"))
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&resource_name(self.kind))?;
        if let Some(name) = &self.name {
            write!(f, "/{name}")?;
        }
        if let Some(Is(label, _)) = self.labels.first() {
            write!(f, " labelled {label}")?;
        }
        if !self.namespace.is_empty() {
            write!(f, " in namespace {}", self.namespace)?;
        }
        Ok(())
    }
}
