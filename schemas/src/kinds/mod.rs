//! The Kubernetes kinds that Kindling reads, each reduced to what it needs.
//!
//! Decoding never fails. A malformed object keeps its place with a list of problems, so that the machines
//! that use it wait, rather than boot without it.

mod boot_config;
mod boot_profile;
mod cluster_api;
mod data;
mod decode;
mod hardware;
mod host;
mod machine;
mod operator;
mod pool;
mod raw_json;
mod selector;
pub mod settings;
mod status;
mod webhook;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::boot_config::{BootConfig, BootConfigSpec};
pub use self::boot_profile::BootProfile;
pub use self::cluster_api::{CapiCluster, CapiMachine};
pub use self::data::{ConfigMap, Data, Secret};
pub(crate) use self::hardware::Hardware;
pub(crate) use self::host::{BareMetalHost, Consumer, Host, NmStateConfig, normal_mac};
pub use self::machine::{Machine, SecretReference};
pub use self::operator::ControllerConfig;
pub(crate) use self::operator::{OsBuild, OsConfig};
pub use self::pool::{MachineConfig, Pool};
pub use self::raw_json::RawJson;
pub use self::selector::Selector;
pub use self::settings::Settings;
pub use self::status::{
    BootConfigStatus, Condition, ConditionType, Fetch, FirstFetch, Initialization, Phase, Refusal,
};
pub use self::webhook::WebhookConfig;
pub use crate::kind::Kind;
use crate::{Diagnostic, Digest, Meta, ObjectRef, Owner, Reason};

/// Pairs each [`Kind`] with the [`Body`] of the same name. It does not compile if a kind is left out.
macro_rules! bodies {
    ($($body:ident),*) => {
        impl Kind {
            /// Decodes an object of this kind.
            pub fn decode(self, object: &Value) -> AnyObject {
                match self { $(Kind::$body => Arc::new(Object::<$body>::decode(object))),* }
            }

            /// Decodes an object whose manifest has just vanished. It keeps its place with an error, so that
            /// its machines wait until it is back or its removal counts.
            pub fn decode_missing(self, object: &Value, message: String, hint: String) -> AnyObject {
                let problem = Diagnostic::error(Reason::ManifestMissing, "", message, hint);
                match self { $(Kind::$body => Arc::new(Object::<$body>::decode(object).with_problem(problem))),* }
            }
        }

        $(impl HasKind for $body { const KIND: Kind = Kind::$body; })*
    };
}

bodies! { BootConfig, BootProfile, Secret, ConfigMap, WebhookConfig, Pool, MachineConfig, ControllerConfig, OsConfig, OsBuild, Machine, CapiMachine, CapiCluster, BareMetalHost, Hardware, NmStateConfig }

pub trait HasKind {
    const KIND: Kind;
}

/// What Kindling keeps of one kind, apart from its metadata.
pub trait Body: HasKind + Send + Sync + Sized + 'static {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self;

    /// Covers all that can change a rendered config.
    fn digest(object: &Value, meta: &Meta) -> Digest {
        Digest::of(&(&meta.key.name, &meta.labels, &object["spec"]))
    }
}

pub struct Object<T> {
    pub kind: Kind,
    pub meta: Meta,
    /// Where there are errors, it holds only the fields that could be read.
    pub body: T,
    pub problems: Vec<Diagnostic>,
    pub digest: Digest,
}

impl<T: Body> Object<T> {
    pub fn decode(object: &Value) -> Self {
        let mut problems = Vec::new();
        let meta = Meta::decode(&object["metadata"], T::KIND.is_namespaced(), &mut problems);
        let body = T::decode(object, &meta, &mut problems);
        crate::limits::truncate(&mut problems);
        let name = format_args!("{} {}", T::KIND, meta.key);
        let problems: Vec<_> = problems
            .into_iter()
            .map(|problem| problem.of(name))
            .collect();
        let digest = Digest::of(&(T::digest(object, &meta), &problems));
        Self {
            kind: T::KIND,
            meta,
            body,
            problems,
            digest,
        }
    }
}

impl<T> Object<T> {
    fn with_problem(mut self, problem: Diagnostic) -> Self {
        let problem = problem.of(&self);
        self.digest = Digest::of(&(self.digest, &problem));
        self.problems.insert(0, problem);
        self
    }

    /// Returns the object's kind and key.
    pub fn object_ref(&self) -> ObjectRef {
        ObjectRef::new(self.kind, self.meta.key.clone())
    }

    /// A reference that makes this object the controlling owner of another.
    pub fn as_owner(&self) -> Owner {
        Owner {
            api_version: self.kind.api_version().into(),
            kind: self.kind.name().into(),
            name: self.meta.key.name.to_string(),
            uid: self.meta.uid.clone(),
            controller: Some(true),
            block_owner_deletion: None,
        }
    }
}

/// The object's name in a diagnostic, such as `BootProfile lab/ntp`.
impl<T> fmt::Display for Object<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.meta.key)
    }
}

/// An [`Object`] of any kind.
pub type AnyObject = Arc<dyn Stored>;

pub trait Stored: Any + Send + Sync {
    fn kind(&self) -> Kind;
    fn meta(&self) -> &Meta;
    fn problems(&self) -> &[Diagnostic];
    fn digest(&self) -> Digest;

    /// The error that [`Kind::decode_missing`] gave it, if any.
    fn missing(&self) -> Option<&Diagnostic> {
        self.problems()
            .first()
            .filter(|problem| problem.reason == Reason::ManifestMissing)
    }

    /// Returns the object's kind and key.
    fn object_ref(&self) -> ObjectRef {
        ObjectRef::new(self.kind(), self.meta().key.clone())
    }
}

impl<T: Body> Stored for Object<T> {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn problems(&self) -> &[Diagnostic] {
        &self.problems
    }

    fn digest(&self) -> Digest {
        self.digest
    }
}

pub fn downcast<T: Body>(object: &AnyObject) -> Option<Arc<Object<T>>> {
    let any: Arc<dyn Any + Send + Sync> = object.clone();
    any.downcast().ok()
}
