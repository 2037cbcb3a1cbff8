//! A Machine of OpenShift's Machine API, and how each provider finds its user data.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::decode::{self, Reference, foreign_structs, non_empty};
use super::object::Body;
use crate::{Diagnostic, Meta};

const USER_DATA_SECRET: &str = "userDataSecret";
const USER_DATA: &str = "userData";
const VSPHERE: &str = "VSphereMachineProviderSpec";

/// How one of the Machine API's providers finds its user data.
#[derive(Debug, Hash)]
pub struct Platform {
    /// The name by which messages call it.
    pub name: &'static str,
    /// The `kind` of its providerSpec.
    kind: &'static str,
    /// The field of its providerSpec that names the Secret.
    field: &'static str,
    /// Whether it heeds the reference's namespace. The others always look in the Machine's.
    pub follows_namespace: bool,
    /// The most bytes of user data, before any base64, that the platform is known to take.
    pub limit: Option<usize>,
    /// Whether it fails a Machine for good whose Secret is missing. The others try again.
    pub fails_without_secret: bool,
}

const fn before_base64(encoded: usize) -> Option<usize> {
    Some(encoded / 4 * 3)
}

const fn cloud(name: &'static str, kind: &'static str, limit: Option<usize>) -> Platform {
    Platform {
        name,
        kind,
        field: USER_DATA_SECRET,
        follows_namespace: false,
        limit,
        fails_without_secret: false,
    }
}

const PLATFORMS: &[Platform] = &[
    cloud("AWS", "AWSMachineProviderConfig", Some(16_384)),
    cloud("Azure", "AzureMachineProviderSpec", Some(65_535)),
    cloud("GCP", "GCPMachineProviderSpec", Some(262_144)),
    // Some versions and settings take only 64 KB, but the Machine does not say which it will meet.
    cloud("vSphere", VSPHERE, before_base64(1 << 20)),
    cloud("Nutanix", "NutanixMachineProviderConfig", None),
    cloud("PowerVS", "PowerVSMachineProviderConfig", None),
    Platform {
        fails_without_secret: true,
        ..cloud("IBM Cloud", "IBMCloudMachineProviderSpec", None)
    },
    Platform {
        follows_namespace: true,
        ..cloud("OpenStack", "OpenstackProviderSpec", before_base64(65_535))
    },
    Platform {
        name: "bare metal",
        kind: "BareMetalMachineProviderSpec",
        field: USER_DATA,
        follows_namespace: true,
        limit: None,
        fails_without_secret: false,
    },
];

/// A Machine of OpenShift's Machine API.
#[derive(Debug, Hash)]
pub struct Machine {
    /// Its platform, which is `None` for a providerSpec of an unknown kind.
    pub provider: Option<&'static Platform>,
    /// The Secret that the provider takes user data from.
    pub user_data: Option<SecretReference>,
    /// A reference in a field that this provider does not read.
    pub misplaced: Option<SecretReference>,
    /// Whether GCP's metadata has an item that takes the Secret's place.
    pub user_data_overridden: bool,
    /// Whether the provider has made an instance, whose user data can no longer change.
    pub launched: bool,
    /// The name of its Node, once that has joined.
    pub node: Option<String>,
    /// The names and addresses that the provider reports, which a node's certificate must keep to.
    pub(crate) addresses: Vec<String>,
    /// The NICs of a vSphere machine, in their order.
    devices: Vec<NetworkDevice>,
}

/// One NIC of a vSphere machine, as the annotation [`crate::names::PROVIDER_NETWORK`] lists it.
#[derive(Debug, Default, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(crate) struct NetworkDevice {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) ip_addrs: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) gateway: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) nameservers: Vec<String>,
    /// How many pools the provider claims an address from.
    pub(crate) pools: usize,
}

impl NetworkDevice {
    fn is_static(&self) -> bool {
        self.pools > 0 || !self.ip_addrs.is_empty()
    }
}

/// A providerSpec's reference to a Secret.
#[derive(Debug, Hash)]
pub struct SecretReference {
    /// The field under `spec.providerSpec.value`.
    pub field: &'static str,
    /// The Secret's name.
    pub name: String,
    /// The Secret's namespace, if the reference gives one.
    pub namespace: Option<String>,
}

impl Machine {
    /// Returns whether the provider picks a BareMetalHost for it.
    pub fn gets_host(&self) -> bool {
        self.provider
            .is_some_and(|provider| provider.field == USER_DATA)
    }

    /// Returns the value of [`crate::names::PROVIDER_NETWORK`], if the provider gives it a static address.
    pub fn provider_network(&self) -> Option<String> {
        let is_static = self.devices.iter().any(NetworkDevice::is_static);
        is_static.then(|| json!(self.devices).to_string())
    }

    /// Returns the field of the providerSpec where the reference is, or belongs.
    pub fn reference_field(&self) -> &'static str {
        let present = self.user_data.as_ref().map(|reference| reference.field);
        self.provider
            .map(|provider| provider.field)
            .or(present)
            .unwrap_or(USER_DATA_SECRET)
    }
}

foreign_structs! {
    struct MachineSpec {
        #[serde(rename = "providerID")]
        provider_id: String,
        provider_spec: ProviderSpec,
    }

    struct ProviderSpec {
        value: ProviderSpecValue,
    }

    struct ProviderSpecValue {
        kind: Option<String>,
        user_data_secret: Option<Reference>,
        user_data: Option<Reference>,
        gcp_metadata: Vec<GcpMetadataItem>,
    }

    struct GcpMetadataItem {
        key: String,
    }

    struct MachineStatus {
        node_ref: Reference,
        addresses: Vec<MachineAddress>,
    }

    struct MachineAddress {
        address: String,
    }

    struct VSphereNetwork {
        devices: Vec<VSphereDevice>,
    }

    struct VSphereDevice {
        ip_addrs: Vec<String>,
        gateway: String,
        nameservers: Vec<String>,
        addresses_from_pools: Vec<Reference>,
    }
}

/// Reads vSphere's `network`. Other platforms have a field of that name with another form.
fn vsphere_devices(object: &Value, problems: &mut Vec<Diagnostic>) -> Vec<NetworkDevice> {
    let value = &object["spec"]["providerSpec"]["value"];
    let mut found = Vec::new();
    if value["kind"] != VSPHERE {
        return Vec::new();
    }
    let network: VSphereNetwork = decode::foreign(value, "network", &mut found);
    problems.extend(
        found
            .into_iter()
            .map(|problem| problem.under("spec.providerSpec.value")),
    );
    let device = |device: VSphereDevice| NetworkDevice {
        ip_addrs: device.ip_addrs,
        gateway: device.gateway,
        nameservers: device.nameservers,
        pools: device.addresses_from_pools.len(),
    };
    network.devices.into_iter().map(device).collect()
}

impl SecretReference {
    fn new(field: &'static str, reference: Option<Reference>) -> Option<Self> {
        let reference = reference?;
        Some(Self {
            field,
            name: non_empty(reference.name)?,
            namespace: non_empty(reference.namespace),
        })
    }
}

impl Body for Machine {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: MachineSpec = decode::foreign(object, "spec", problems);
        let status: MachineStatus = decode::foreign(object, "status", problems);
        let value = spec.provider_spec.value;
        let provider = PLATFORMS.iter().find(|platform| match &value.kind {
            Some(kind) => kind == platform.kind,
            // Bare metal's providerSpec may come without a kind.
            None => platform.field == USER_DATA && value.user_data.is_some(),
        });
        let usual = SecretReference::new(USER_DATA_SECRET, value.user_data_secret);
        let bare_metal = SecretReference::new(USER_DATA, value.user_data);
        let (user_data, misplaced) = match provider {
            None => (usual.or(bare_metal), None),
            Some(platform) if platform.field == USER_DATA => (bare_metal, usual),
            Some(_) => (usual, bare_metal),
        };

        let node = non_empty(status.node_ref.name);
        Self {
            provider,
            user_data,
            misplaced,
            user_data_overridden: value
                .gcp_metadata
                .iter()
                .any(|item| item.key == "user-data"),
            addresses: status
                .addresses
                .into_iter()
                .filter_map(|entry| non_empty(entry.address))
                .collect(),
            devices: vsphere_devices(object, problems),
            launched: node.is_some() || !spec.provider_id.is_empty(),
            node,
        }
    }
}
