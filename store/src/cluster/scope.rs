//! The objects that one watch covers.

use std::fmt;

use kindling_schemas::kinds::{AnyObject, Kind, Stored};
use kindling_schemas::{Key, World, names};

use crate::hold::resource_name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub(super) kind: Kind,
    pub(super) api_version: &'static str,
    /// Empty for a cluster-scoped kind, and for all namespaces.
    pub(super) namespace: String,
    pub(super) name: Option<String>,
    /// If set, only objects that are labelled as sources, and have none of these names.
    sources_except: Option<Vec<String>>,
    /// With `sources_except`: the Secrets that hosts use in place of the sources, and none that is both.
    of_hosts: bool,
    pub(super) may_be_denied: bool,
}

impl Scope {
    pub fn all(kind: Kind, namespace: &str) -> Self {
        Self {
            kind,
            api_version: kind.api_version(),
            namespace: if kind.is_namespaced() {
                namespace.into()
            } else {
                String::new()
            },
            name: None,
            sources_except: None,
            of_hosts: false,
            may_be_denied: false,
        }
    }

    /// One object, which a Role can grant by name.
    pub fn one(kind: Kind, key: &Key) -> Self {
        Self {
            name: Some(key.name.to_string()),
            ..Self::all(kind, &key.namespace)
        }
    }

    /// What `ignitionFrom` may name. It leaves out the single objects among `others`, since a watch reports an
    /// object that loses the label as deleted.
    pub fn sources<'a>(
        kind: Kind,
        namespace: &str,
        others: impl IntoIterator<Item = &'a Self>,
    ) -> Self {
        let beside = others
            .into_iter()
            .filter(|other| other.kind == kind && other.namespace == namespace);
        let names = beside.filter_map(|other| other.name.clone()).collect();
        Self {
            sources_except: Some(names),
            ..Self::all(kind, namespace)
        }
    }

    /// The Secrets that may hold a host's network, less those that [`Scope::sources`] has.
    pub fn host_secrets<'a>(namespace: &str, others: impl IntoIterator<Item = &'a Self>) -> Self {
        Self {
            of_hosts: true,
            ..Self::sources(Kind::Secret, namespace, others)
        }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The same objects at the version before, if Kindling reads that too.
    pub(super) fn older(&self) -> Option<Self> {
        Some(Self {
            api_version: self.kind.older_api_version()?,
            ..self.clone()
        })
    }

    pub(super) fn field_selector(&self) -> Option<String> {
        let others = self
            .sources_except
            .iter()
            .flatten()
            .map(|name| format!("metadata.name!={name}"));
        let terms: Vec<_> = self
            .name
            .iter()
            .map(|name| format!("metadata.name={name}"))
            .chain(others)
            .collect();
        (!terms.is_empty()).then(|| terms.join(","))
    }

    /// The server is never sent a Secret that holds a token, however it is labelled.
    pub(super) fn label_selector(&self) -> Option<String> {
        self.sources_except.as_ref().map(|_| match self.kind {
            Kind::Secret if self.of_hosts => {
                let (label, value) = names::HOST_SECRET;
                format!(
                    "{label}={value},{}!=true,{}!={}",
                    names::SOURCE,
                    names::MANAGED_BY,
                    names::KINDLING
                )
            }
            Kind::Secret => format!(
                "{}=true,{}!={}",
                names::SOURCE,
                names::MANAGED_BY,
                names::KINDLING
            ),
            _ => format!("{}=true", names::SOURCE),
        })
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

    /// Whether it belongs to the installation rather than to one namespace of machines.
    pub(super) fn is_shared(&self) -> bool {
        self.namespace.is_empty() || self.name.is_some()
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

    /// Other projects' kinds may be missing, and are picked up when they appear.
    pub(super) fn is_optional(&self) -> bool {
        self.may_be_denied
            || !matches!(
                self.kind,
                Kind::BootConfig | Kind::BootProfile | Kind::Secret | Kind::ConfigMap
            )
    }

    pub(super) fn contains(&self, object: &dyn Stored) -> bool {
        let (meta, key) = (object.meta(), &object.meta().key);
        let is_source = |except: &Vec<String>| {
            (meta.label(names::SOURCE) == Some("true")) != self.of_hosts
                && (!self.of_hosts
                    || meta.label(names::HOST_SECRET.0) == Some(names::HOST_SECRET.1))
                && (self.kind != Kind::Secret
                    || meta.label(names::MANAGED_BY) != Some(names::KINDLING))
                && except.iter().all(|name| *key.name != **name)
        };
        object.kind() == self.kind
            && (self.namespace.is_empty() || *key.namespace == *self.namespace)
            && self.name.as_ref().is_none_or(|name| *key.name == **name)
            && self.sources_except.as_ref().is_none_or(is_source)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&resource_name(self.kind))?;
        if let Some(name) = &self.name {
            write!(f, "/{name}")?;
        }
        if self.sources_except.is_some() {
            write!(
                f,
                " labelled {}",
                if self.of_hosts {
                    names::HOST_SECRET.0
                } else {
                    names::SOURCE
                }
            )?;
        }
        if !self.namespace.is_empty() {
            write!(f, " in namespace {}", self.namespace)?;
        }
        Ok(())
    }
}
