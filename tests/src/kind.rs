//! Kinds of Kubernetes object. For one that is not here, write `Kind("apps/v1", "Deployment")`.

/// An API version and a kind.
#[derive(Clone, Copy, Debug)]
pub struct Kind<'a>(pub &'a str, pub &'a str);

pub const BOOT_CONFIG: Kind = Kind("kindling.dev/v1alpha1", "BootConfig");
pub const BOOT_PROFILE: Kind = Kind("kindling.dev/v1alpha1", "BootProfile");
pub const CONFIG_MAP: Kind = Kind("v1", "ConfigMap");
pub const CRD: Kind = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition");
pub const LEASE: Kind = Kind("coordination.k8s.io/v1", "Lease");
pub const MACHINE: Kind = Kind("machine.openshift.io/v1beta1", "Machine");
pub const MACHINE_CONFIG: Kind = Kind("machineconfiguration.openshift.io/v1", "MachineConfig");
pub const POOL: Kind = Kind("machineconfiguration.openshift.io/v1", "MachineConfigPool");
pub const SECRET: Kind = Kind("v1", "Secret");

impl<'a> Kind<'a> {
    pub fn of(object: &'a serde_json::Value) -> Self {
        let field = |name| {
            object[name]
                .as_str()
                .unwrap_or_else(|| panic!("no {name} in {object}"))
        };
        Self(field("apiVersion"), field("kind"))
    }
}
