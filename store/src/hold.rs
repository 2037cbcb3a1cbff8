//! Why the machines that depend on one kind in one namespace must wait.

use std::fmt;
use std::sync::Arc;

use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::kinds::Kind;

/// A kind in a namespace. The namespace is empty for a cluster-scoped kind, and for all namespaces.
pub type Dependency = (Kind, Arc<str>);

/// A part of the cache that cannot be trusted to be whole and recent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Hold {
    /// The namespace, which is empty for a cluster-scoped kind.
    pub namespace: String,
    /// The kind whose objects may be missing.
    pub kind: Kind,
    /// What is wrong, in a word that anyone may be told.
    pub cause: HoldCause,
    /// The API server's answer. It may name users and objects, so it is for the operator only.
    pub detail: String,
}

/// What keeps a part of the cache from being trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum HoldCause {
    /// The API server forbids the list or the watch.
    Denied,
    /// The list or the watch fails, and the last consistent read is too old.
    Failing,
    /// Nothing has failed, but the consistent read that is needed has not finished.
    Unverified,
}

impl HoldCause {
    /// Returns the word that stands for the cause in `/readyz` and in metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Failing => "failing",
            Self::Unverified => "unverified",
        }
    }
}

impl Hold {
    /// Returns the kind as RBAC names it, such as `bootprofiles.kindling.dev`.
    pub fn resource(&self) -> String {
        resource_name(self.kind)
    }

    /// Says what is held and why, with the API server's answer and the fix.
    pub fn explanation(&self) -> String {
        let detail = OneLine(&self.detail);
        match self.cause {
            HoldCause::Denied => format!("{self}: {detail}; let Kindling list and watch them"),
            HoldCause::Failing => format!("{self}: {detail}"),
            HoldCause::Unverified => format!("{self}: the API server is slow to list them"),
        }
    }
}

/// This leaves out the detail, so that it can be shown to a caller who has no credentials.
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.resource())?;
        if !self.namespace.is_empty() {
            write!(f, " in namespace {}", self.namespace)?;
        }
        write!(f, ": {}", self.cause.as_str())
    }
}

pub(crate) fn resource_name(kind: Kind) -> String {
    match kind.group() {
        "" => kind.plural().into(),
        group => format!("{}.{group}", kind.plural()),
    }
}
