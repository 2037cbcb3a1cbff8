//! Metal3's BareMetalHost, which gives no settings itself but may name a Secret with NMState.

use serde_json::Value;

use super::host::{Attachment, Consumer, Host, Inventory, NetworkSecret, normal_macs};
use crate::kind::{Kind, group_of};
use crate::kinds::decode::{self, Reference, foreign_structs, non_empty};
use crate::kinds::object::Body;
use crate::{Diagnostic, Key, Meta};

pub(super) const CONSUMER_FIELD: &str = "spec.consumerRef";
const METAL3_MACHINE: &str = "Metal3Machine";

#[derive(Debug, Hash)]
pub(crate) struct BareMetalHost(pub(crate) Host);

foreign_structs! {
    struct BareMetalHostSpec {
        consumer_ref: Reference,
        #[serde(rename = "bootMACAddress")]
        boot_mac_address: String,
        preprovisioning_network_data_name: String,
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

    fn host(&self) -> &Host {
        &self.0
    }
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
            network_secret: non_empty(spec.preprovisioning_network_data_name).map(|name| {
                NetworkSecret {
                    name,
                    field: "spec.preprovisioningNetworkDataName",
                }
            }),
            ..Host::default()
        })
    }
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
