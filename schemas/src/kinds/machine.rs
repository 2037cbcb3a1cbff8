//! A Machine of OpenShift's Machine API, and how each provider finds its user data.

use serde_json::Value;

use super::Body;
use super::decode::text;
use crate::{Diagnostic, Meta};

const USUAL: &str = "userDataSecret";
const BARE_METAL: &str = "userData";

#[derive(Debug)]
pub struct Provider {
    pub name: &'static str,
    /// The `kind` of its providerSpec.
    kind: &'static str,
    /// The field of its providerSpec that names the Secret.
    field: &'static str,
    /// Whether it heeds the reference's namespace. The others always look in the Machine's.
    pub follows_namespace: bool,
    /// The most bytes of user data, before any base64, that the platform is known to take.
    pub limit: Option<usize>,
}

const fn before_base64(encoded: usize) -> Option<usize> {
    Some(encoded / 4 * 3)
}

const fn cloud(name: &'static str, kind: &'static str, limit: Option<usize>) -> Provider {
    Provider {
        name,
        kind,
        field: USUAL,
        follows_namespace: false,
        limit,
    }
}

const PROVIDERS: &[Provider] = &[
    cloud("AWS", "AWSMachineProviderConfig", Some(16_384)),
    cloud("Azure", "AzureMachineProviderSpec", Some(65_535)),
    cloud("GCP", "GCPMachineProviderSpec", Some(262_144)),
    // Some versions and settings take only 64 KB, but the Machine does not say which it will meet.
    cloud(
        "vSphere",
        "VSphereMachineProviderSpec",
        before_base64(1 << 20),
    ),
    cloud("Nutanix", "NutanixMachineProviderConfig", None),
    cloud("PowerVS", "PowerVSMachineProviderConfig", None),
    Provider {
        follows_namespace: true,
        ..cloud("OpenStack", "OpenstackProviderSpec", before_base64(65_535))
    },
    Provider {
        name: "bare metal",
        kind: "BareMetalMachineProviderSpec",
        field: BARE_METAL,
        follows_namespace: true,
        limit: None,
    },
];

#[derive(Debug)]
pub struct Machine {
    /// `None` for a providerSpec of an unknown kind.
    pub provider: Option<&'static Provider>,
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
}

/// The Secret that the provider takes user data from.
#[derive(Debug)]
pub struct SecretReference {
    /// The field under `spec.providerSpec.value`.
    pub field: &'static str,
    pub name: String,
    pub namespace: Option<String>,
}

impl Machine {
    /// Whether the provider picks a BareMetalHost for it.
    pub fn gets_host(&self) -> bool {
        self.provider
            .is_some_and(|provider| provider.field == BARE_METAL)
    }

    /// Where the reference is, or belongs.
    pub fn reference_field(&self) -> &'static str {
        let present = self.user_data.as_ref().map(|reference| reference.field);
        self.provider
            .map(|provider| provider.field)
            .or(present)
            .unwrap_or(USUAL)
    }
}

impl Body for Machine {
    fn decode(object: &Value, _: &Meta, _: &mut Vec<Diagnostic>) -> Self {
        let spec = &object["spec"]["providerSpec"]["value"];
        // Bare metal's providerSpec may come without a kind.
        let bare = |field| field == BARE_METAL && spec["kind"].is_null() && spec[field].is_object();
        let provider = PROVIDERS
            .iter()
            .find(|provider| spec["kind"] == provider.kind || bare(provider.field));
        let reference = |field: &'static str| {
            let name = text(&spec[field], "/name")?;
            Some(SecretReference {
                field,
                name,
                namespace: text(&spec[field], "/namespace"),
            })
        };
        let references = || [USUAL, BARE_METAL].into_iter().filter_map(reference);
        let is_read =
            |found: &SecretReference| provider.is_none_or(|provider| provider.field == found.field);
        Self {
            provider,
            user_data: references().find(is_read),
            misplaced: references().find(|found| !is_read(found)),
            user_data_overridden: (spec["gcpMetadata"].as_array().into_iter().flatten())
                .any(|item| item["key"] == "user-data"),
            addresses: (object["status"]["addresses"]
                .as_array()
                .into_iter()
                .flatten())
            .filter_map(|entry| text(entry, "/address"))
            .collect(),
            node: text(object, "/status/nodeRef/name"),
            launched: text(object, "/spec/providerID")
                .or(text(object, "/status/nodeRef/name"))
                .is_some(),
        }
    }
}
