//! The table of the Kubernetes kinds that Kindling reads.

use crate::Owner;

/// Declares [`Kind`] from one row for each kind: its API version, name, plural, and whether it is namespaced.
macro_rules! kinds {
    ($($kind:ident: $api_version:literal, $name:literal, $plural:literal, $namespaced:literal;)*) => {
        /// A Kubernetes kind, at the version that Kindling reads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
        pub enum Kind {
            $(#[doc = concat!("`", $name, "` of `", $api_version, "`.")] #[strum(to_string = $name)] $kind),*
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Kind] = &[$(Kind::$kind),*];

            /// Returns the `apiVersion` of its objects.
            pub fn api_version(self) -> &'static str {
                match self { $(Kind::$kind => $api_version),* }
            }

            /// Returns the `kind` of its objects.
            pub fn name(self) -> &'static str {
                match self { $(Kind::$kind => $name),* }
            }

            /// Returns the name of its resource in URLs and RBAC rules.
            pub fn plural(self) -> &'static str {
                match self { $(Kind::$kind => $plural),* }
            }

            /// Returns whether its objects have a namespace.
            pub fn is_namespaced(self) -> bool {
                match self { $(Kind::$kind => $namespaced),* }
            }
        }
    };
}

// A new kind goes last, because programs can compare kinds and cast them to numbers.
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
    BootConfigTemplate: "kindling.dev/v1alpha1", "BootConfigTemplate", "bootconfigtemplates", true;
    MachineSet: "machine.openshift.io/v1beta1", "MachineSet", "machinesets", true;
    IpAddressClaim: "ipam.cluster.x-k8s.io/v1beta2", "IPAddressClaim", "ipaddressclaims", true;
    IpAddress: "ipam.cluster.x-k8s.io/v1beta2", "IPAddress", "ipaddresses", true;
}

impl Kind {
    /// Finds the kind of an object by its `apiVersion` and `kind`.
    pub fn find(api_version: &str, name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|kind| kind.name() == name && kind.api_version() == api_version)
    }

    /// Returns whether machines are made from its objects by another controller. No daemon needs those objects.
    pub fn is_pattern(self) -> bool {
        matches!(self, Self::MachineSet | Self::BootConfigTemplate)
    }

    /// Returns its API group, which is empty for the core group.
    pub fn group(self) -> &'static str {
        group_of(self.api_version())
    }

    /// Returns the version to read where a cluster does not serve the usual one.
    pub fn older_api_version(self) -> Option<&'static str> {
        self.older_api_versions().first().copied()
    }

    /// Returns all the versions to try where a cluster does not serve the usual one, from the newest to the oldest.
    pub fn older_api_versions(self) -> &'static [&'static str] {
        match self {
            Self::CapiMachine | Self::CapiCluster => &["cluster.x-k8s.io/v1beta1"],
            Self::IpAddressClaim | Self::IpAddress => &[
                "ipam.cluster.x-k8s.io/v1beta1",
                "ipam.cluster.x-k8s.io/v1alpha1",
            ],
            _ => &[],
        }
    }

    /// Returns whether an owner reference names this kind, at any version.
    pub fn is(self, owner: &Owner) -> bool {
        owner.kind == self.name() && group_of(&owner.api_version) == self.group()
    }
}

/// Returns the API group of an `apiVersion`, which is empty for the core group.
pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
