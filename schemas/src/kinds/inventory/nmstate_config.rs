//! assisted-service's NMStateConfig, which holds the network of the machine that has its MAC addresses.

use serde_json::Value;

use super::host::{Attachment, Host, HostLayer, Inventory, network, normal_macs};
use crate::kinds::decode::{self, foreign_structs};
use crate::kinds::object::Body;
use crate::kinds::settings::{InterfaceMatch, Settings};
use crate::{Diagnostic, FieldMap, Meta, Reason};

#[derive(Debug, Hash, derive_more::AsRef)]
pub(crate) struct NmStateConfig(pub(crate) Host);

foreign_structs! {
    struct NmStateConfigSpec {
        config: Value,
        interfaces: Vec<ListedInterface>,
    }

    /// Its fields are optional, because an entry without a name must still hold the machine that has its address.
    struct ListedInterface {
        name: Option<String>,
        mac_address: Option<String>,
    }
}

impl Inventory for NmStateConfig {
    const ATTACHMENT: Attachment = Attachment::MacAddress;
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
            problems.push(Diagnostic::error(
                Reason::InvalidValue,
                "spec.config",
                "is not a map",
                "write the NMState there",
            ));
        }
        let settings = Settings {
            network: network(&spec.config, interfaces),
            ..Settings::default()
        };
        let mut fields = FieldMap::default();
        fields.derived("", "spec");
        fields.copied("network.nmstate", "spec.config");
        fields.copied("network.interfaces", "spec.interfaces");
        Self(Host {
            macs,
            layer: HostLayer::new(settings, fields),
            ..Host::default()
        })
    }
}
