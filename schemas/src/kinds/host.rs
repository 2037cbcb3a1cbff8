//! What every kind of host inventory is reduced to, and Metal3's and assisted-service's kinds.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::decode::{self, Reference, non_empty};
use super::object::Body;
use super::settings::{InterfaceMatch, Network, Settings};
use crate::kind::{Kind, group_of};
use crate::names::normal_mac;
use crate::{Diagnostic, Key, Meta, Reason};

/// The provider's object that a host was given to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Consumer {
    pub(crate) kind: String,
    pub(crate) key: Key,
}

/// What an inventory object knows of one host.
#[derive(Debug, Default, Hash)]
pub(crate) struct Host {
    pub(crate) consumer: Option<Consumer>,
    pub(crate) provider_id: Option<String>,
    pub(crate) macs: Vec<String>,
    pub(crate) settings: Settings,
    /// A Secret of the host's namespace that holds its NMState.
    pub(crate) network_secret: Option<String>,
}

/// Returns the network setting of an inventory object.
pub(super) fn network(nmstate: &Value, interfaces: Vec<InterfaceMatch>) -> Option<Network> {
    Some(Network {
        nmstate: Some(nmstate.into()),
        interfaces: Some(interfaces),
        interfaces_add_up: true,
        keyfiles: None,
    })
}

#[derive(Debug, Hash)]
pub(crate) struct BareMetalHost(pub(crate) Host);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct BareMetalHostSpec {
    consumer_ref: Reference,
    #[serde(rename = "bootMACAddress")]
    boot_mac_address: String,
    preprovisioning_network_data_name: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct BareMetalHostStatus {
    hardware: InspectedHardware,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct InspectedHardware {
    nics: Vec<InspectedNic>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct InspectedNic {
    mac: String,
}

impl Body for BareMetalHost {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: BareMetalHostSpec = decode::foreign(object, "spec", problems);
        let status: BareMetalHostStatus = decode::foreign(object, "status", problems);
        let consumer = consumer(spec.consumer_ref, &meta.key);
        let provider_id = consumer
            .as_ref()
            .filter(|consumer| consumer.kind == "Metal3Machine")
            .map(|consumer| format!("metal3://{}/{}", meta.key, consumer.key.name));
        let inspected = status.hardware.nics.iter().map(|nic| &nic.mac);
        Self(Host {
            consumer,
            provider_id,
            macs: normal_macs(inspected.chain([&spec.boot_mac_address])),
            network_secret: non_empty(spec.preprovisioning_network_data_name),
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

/// Returns the MAC addresses in their normal form, without the empty ones.
pub(super) fn normal_macs<'a>(macs: impl Iterator<Item = &'a String>) -> Vec<String> {
    macs.filter(|mac| !mac.is_empty())
        .map(|mac| normal_mac(mac))
        .collect()
}

#[derive(Debug, Hash)]
pub(crate) struct NmStateConfig(pub(crate) Host);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct NmStateConfigSpec {
    config: Value,
    interfaces: Vec<ListedInterface>,
}

/// Its fields are optional, because an entry without a name must still hold the machine that has its address.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ListedInterface {
    name: Option<String>,
    mac_address: Option<String>,
}

impl Body for NmStateConfig {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: NmStateConfigSpec = decode::foreign(object, "spec", problems);
        let macs = normal_macs(spec.interfaces.iter().flat_map(|nic| &nic.mac_address));
        let whole = |nic: ListedInterface| {
            Some(InterfaceMatch {
                name: nic.name?,
                mac_address: nic.mac_address?,
            })
        };
        let interfaces: Option<Vec<_>> = spec.interfaces.into_iter().map(whole).collect();
        let interfaces = interfaces.unwrap_or_default();
        if interfaces.is_empty() && !decode::is_reported(problems, "spec.interfaces") {
            let hint = "list each interface with its name and macAddress";
            problems.push(Diagnostic::error(
                Reason::InvalidValue,
                "spec.interfaces",
                "cannot be read",
                hint,
            ));
        }
        if !spec.config.is_object() {
            let hint = "write the NMState there";
            problems.push(Diagnostic::error(
                Reason::InvalidValue,
                "spec.config",
                "is not a map",
                hint,
            ));
        }
        let settings = Settings {
            network: network(&spec.config, interfaces),
            ..Settings::default()
        };
        Self(Host {
            macs,
            settings,
            ..Host::default()
        })
    }
}
