//! The Kubernetes kinds that Kindling reads, each reduced to what it needs.
//!
//! Decoding never fails. A malformed object keeps its place with a list of problems, so that the machines
//! that use it wait, rather than boot without it.
//!
//! An object's digest is the hash of its decoded body, so it covers a field as soon as the body keeps it.

mod boot_config;
mod boot_profile;
mod butane_manifest;
mod cluster_api;
mod data;
mod decode;
mod file_setting;
pub(crate) mod inventory;
mod ipam;
pub mod join;
mod machine;
mod netboot;
mod object;
mod operator;
mod patterns;
mod pool;
mod raw_json;
mod selector;
pub mod settings;
mod status;
pub(crate) mod templates;
#[cfg(test)]
mod tests;
mod text;
mod webhook;

use std::sync::Arc;

use serde_json::Value;

pub use self::boot_config::{BootConfig, BootConfigSpec};
pub use self::boot_profile::BootProfile;
pub use self::cluster_api::{CapiCluster, CapiMachine};
pub use self::data::{ConfigMap, Data, Secret};
pub use self::file_setting::Mode;
use self::inventory::*;
pub use self::inventory::{found_by_mac, inventory_kinds, is_given_a_host};
pub use self::ipam::{
    AddressFromPool, BoundAddress, IPAM_KINDS, IpAddress, IpAddressClaim, PoolReference,
};
pub(crate) use self::machine::NetworkDevice;
pub use self::machine::{Machine, SecretReference};
pub use self::object::{AnyObject, Body, HasKind, Object, Stored, downcast};
pub use self::operator::ControllerConfig;
pub(crate) use self::operator::{OsBuild, OsConfig};
pub(crate) use self::patterns::{BootConfigTemplate, MachineSet};
pub use self::pool::{MachineConfig, MachineConfigSpec, Pool};
pub use self::raw_json::RawJson;
pub use self::selector::Selector;
pub use self::settings::Settings;
pub use self::status::{
    BootConfigStatus, BootProfileStatus, Condition, ConditionType, Fetch, FirstFetch,
    Initialization, MachineReport, MediumRequest, NetbootStatus, Phase, Refusal, Reporting,
};
pub use self::webhook::WebhookConfig;
use crate::butane::MANIFEST_KEY;
pub use crate::kind::Kind;
use crate::local::LocalFiles;
use crate::{Diagnostic, Digest, Reason};

impl Kind {
    /// Decodes an object of a folder, with the plain files that it names.
    pub fn decode_with_files(self, object: &Value, files: &LocalFiles) -> AnyObject {
        fn with<T: Body>(
            object: &Value,
            files: &LocalFiles,
            field: fn(&mut T) -> &mut LocalFiles,
        ) -> AnyObject {
            let mut object = Object::<T>::decode(object);
            field(&mut object.body).clone_from(files);
            object.digest = Digest::of_fields(&(object.digest, files));
            Arc::new(object)
        }
        match self {
            Self::BootConfig => with::<BootConfig>(object, files, |it| &mut it.spec.local_files),
            Self::BootProfile => with::<BootProfile>(object, files, |it| &mut it.local_files),
            Self::MachineConfig if let Some(config) = object.get(MANIFEST_KEY) => {
                Arc::new(butane_manifest::decode(&object["metadata"], config, files))
            }
            _ => self.decode(object),
        }
    }
}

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

        $(impl HasKind for $body {
            const KIND: Kind = Kind::$body;

            fn decoded_digest(&self) -> Option<Digest> {
                Some(Digest::of_fields(self))
            }
        })*
    };
}

bodies! { BootConfig, BootProfile, BootConfigTemplate, MachineSet, Secret, ConfigMap, WebhookConfig, Pool, MachineConfig, ControllerConfig, OsConfig, OsBuild, Machine, CapiMachine, CapiCluster, IpAddressClaim, IpAddress, BareMetalHost, Hardware, NmStateConfig }
