//! Metal3's BareMetalHost, which gives no settings itself but may name a Secret with its network.

use serde_json::Value;

use super::host::{Attachment, Consumer, Host, Inventory, NetworkSecret, normal_macs};
use crate::kind::{Kind, group_of};
use crate::kinds::decode::{self, Reference, foreign_structs, non_empty};
use crate::kinds::object::Body;
use crate::{Diagnostic, Key, Meta, Reason};

pub(super) const CONSUMER_FIELD: &str = "spec.consumerRef";
const METAL3_MACHINE: &str = "Metal3Machine";

#[derive(Debug, Hash, derive_more::AsRef)]
pub(crate) struct BareMetalHost(Host);

foreign_structs! {
    struct BareMetalHostSpec {
        consumer_ref: Reference,
        #[serde(rename = "bootMACAddress")]
        boot_mac_address: String,
        preprovisioning_network_data_name: String,
        network_data: Reference,
    }

    struct BareMetalHostStatus {
        hardware: InspectedHardware,
    }

    struct InspectedHardware {
        nics: Vec<InspectedNic>,
    }

    struct InspectedNic {
        mac: String,
    }
}

impl Inventory for BareMetalHost {
    const ATTACHMENT: Attachment = Attachment::Consumer {
        infrastructure_kind: METAL3_MACHINE,
        field: CONSUMER_FIELD,
    };
}

impl Body for BareMetalHost {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: BareMetalHostSpec = decode::foreign(object, "spec", problems);
        let status: BareMetalHostStatus = decode::foreign(object, "status", problems);
        let consumer = consumer(spec.consumer_ref, &meta.key);
        let provider_id = consumer
            .as_ref()
            .filter(|consumer| consumer.kind == METAL3_MACHINE)
            .map(|consumer| format!("metal3://{}/{}", meta.key, consumer.key.name));
        let inspected = status.hardware.nics.iter().map(|nic| &nic.mac);
        Self(Host {
            consumer,
            provider_id,
            macs: normal_macs(inspected.chain([&spec.boot_mac_address])),
            network_secret: network_secret(
                spec.preprovisioning_network_data_name,
                spec.network_data,
                &meta.key,
                problems,
            ),
            ..Host::default()
        })
    }
}

/// Returns the preprovisioning Secret, whose network OpenShift keeps on the installed host, or else `networkData`.
fn network_secret(
    preprovisioning: String,
    data: Reference,
    host: &Key,
    problems: &mut Vec<Diagnostic>,
) -> Option<NetworkSecret> {
    const FIELD: &str = "spec.networkData";
    let is_local = data.namespace.is_empty() || *data.namespace == *host.namespace;
    if let Some(name) = non_empty(preprovisioning) {
        if !data.name.is_empty() && (data.name != name || !is_local) {
            let message =
                "this Secret is not read, since preprovisioningNetworkDataName names another";
            let hint = "name one Secret in both fields, or give the installed host's network in a BootProfile";
            problems.push(Diagnostic::warning(
                Reason::DoubtfulNetwork,
                FIELD,
                message,
                hint,
            ));
        }
        let field = "spec.preprovisioningNetworkDataName";
        return Some(NetworkSecret { name, field });
    }
    let name = non_empty(data.name)?;
    if !is_local {
        problems.push(Diagnostic::error(
            Reason::InvalidValue,
            "spec.networkData.namespace",
            "the Secret must be in the host's namespace",
            "move it there",
        ));
        return None;
    }
    Some(NetworkSecret { name, field: FIELD })
}

fn consumer(reference: Reference, host: &Key) -> Option<Consumer> {
    // The Machine that a BootConfig waits with is the Machine API's, never Cluster API's of the same name.
    if group_of(&reference.api_version) == Kind::CapiMachine.group() {
        return None;
    }
    // Metal3 never crosses namespaces, so such a claim could only come from another tenant.
    if !reference.namespace.is_empty() && *reference.namespace != *host.namespace {
        return None;
    }
    Some(Consumer {
        kind: non_empty(reference.kind)?,
        key: host.sibling(&non_empty(reference.name)?),
    })
}
