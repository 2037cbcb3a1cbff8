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
    BootConfigStatus, Condition, Fetch, FirstFetch, Initialization, Phase, Refusal,
};
pub use self::webhook::WebhookConfig;
use crate::{Diagnostic, Digest, Meta, Owner};

/// Declares [`Kind`] from one row per kind: the type of its body, API version, name, plural and scope.
macro_rules! kinds {
    ($($body:ident: $api_version:literal, $name:literal, $plural:literal, $namespaced:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind { $($body),* }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$body),*];

            pub fn api_version(self) -> &'static str {
                match self { $(Kind::$body => $api_version),* }
            }

            pub fn name(self) -> &'static str {
                match self { $(Kind::$body => $name),* }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Kind::$body => $plural),* }
            }

            pub fn is_namespaced(self) -> bool {
                match self { $(Kind::$body => $namespaced),* }
            }

            pub fn decode(self, object: &Value) -> AnyObject {
                match self { $(Kind::$body => Arc::new(Object::<$body>::decode(object))),* }
            }
        }

        $(impl HasKind for $body { const KIND: Kind = Kind::$body; })*
    };
}

kinds! {
    BootConfig: "kindling.dev/v1alpha1", "BootConfig", "bootconfigs", true;
    BootProfile: "kindling.dev/v1alpha1", "BootProfile", "bootprofiles", true;
    Secret: "v1", "Secret", "secrets", true;
    ConfigMap: "v1", "ConfigMap", "configmaps", true;
    WebhookConfig: "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", false;
    Pool: "machineconfiguration.openshift.io/v1", "MachineConfigPool", "machineconfigpools", false;
    MachineConfig: "machineconfiguration.openshift.io/v1", "MachineConfig", "machineconfigs", false;
    ControllerConfig: "machineconfiguration.openshift.io/v1", "ControllerConfig", "controllerconfigs", false;
    OsConfig: "machineconfiguration.openshift.io/v1", "MachineOSConfig", "machineosconfigs", false;
    OsBuild: "machineconfiguration.openshift.io/v1", "MachineOSBuild", "machineosbuilds", false;
    Machine: "machine.openshift.io/v1beta1", "Machine", "machines", true;
    CapiMachine: "cluster.x-k8s.io/v1beta2", "Machine", "machines", true;
    CapiCluster: "cluster.x-k8s.io/v1beta2", "Cluster", "clusters", true;
    BareMetalHost: "metal3.io/v1alpha1", "BareMetalHost", "baremetalhosts", true;
    Hardware: "tinkerbell.org/v1alpha1", "Hardware", "hardware", true;
    NmStateConfig: "agent-install.openshift.io/v1beta1", "NMStateConfig", "nmstateconfigs", true;
}

impl Kind {
    pub fn find(api_version: &str, name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|kind| kind.name() == name && kind.api_version() == api_version)
    }

    /// The version to read where a cluster does not serve the usual one.
    pub fn older_api_version(self) -> Option<&'static str> {
        matches!(self, Self::CapiMachine | Self::CapiCluster).then_some("cluster.x-k8s.io/v1beta1")
    }

    /// Whether an owner reference names this kind, at any version.
    pub fn is(self, owner: &Owner) -> bool {
        let group = |api_version: &'_ str| {
            api_version
                .rsplit_once('/')
                .map(|(group, _)| group.to_owned())
        };
        owner.kind == self.name() && group(&owner.api_version) == group(self.api_version())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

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
