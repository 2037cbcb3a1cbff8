//! What every kind of host inventory is reduced to.

use std::sync::Arc;

use serde_json::Value;

use crate::kinds::object::Body;
use crate::kinds::settings::{InterfaceMatch, Network, Settings};
use crate::names::normal_mac;
use crate::{FieldMap, Key};

/// A kind whose objects describe hosts. Its [`Body::decode`] reduces an object to a [`Host`].
pub(crate) trait Inventory: Body + AsRef<Host> {
    /// How a machine finds its object of this kind.
    const ATTACHMENT: Attachment;
}

/// How a machine finds an inventory object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attachment {
    /// The object is the machine's host. It names the [`Consumer`] that the BootConfig's `host-for` names too.
    Consumer {
        /// The kind of Cluster API infrastructure machine that is given such hosts.
        infrastructure_kind: &'static str,
        /// Where the object names its consumer, for the error that says that none does.
        field: &'static str,
    },
    /// The object lists a MAC address of the BootConfig, or of its host.
    MacAddress,
}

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
    /// The MAC addresses, in their normal form.
    pub(crate) macs: Vec<String>,
    pub(crate) layer: Arc<HostLayer>,
    pub(crate) network_secret: Option<NetworkSecret>,
}

/// The settings that an inventory object or a host's Secret gives, and the fields that they were made from.
#[derive(Debug, Default, Hash)]
pub(crate) struct HostLayer {
    pub(crate) settings: Settings,
    pub(crate) fields: Arc<FieldMap>,
}

impl HostLayer {
    pub(super) fn new(settings: Settings, fields: FieldMap) -> Arc<Self> {
        let fields = Arc::new(fields);
        Arc::new(Self { settings, fields })
    }
}

/// A Secret of the host's namespace that holds its network.
#[derive(Debug, Hash)]
pub(crate) struct NetworkSecret {
    pub(crate) name: String,
    /// The field of the host that names it.
    pub(crate) field: &'static str,
}

impl Host {
    /// Returns the settings, unless there are none. A host that gives no setting is no layer of its machine.
    pub(crate) fn layer(&self) -> Option<&Arc<HostLayer>> {
        (self.layer.settings != Settings::default()).then_some(&self.layer)
    }
}

/// Returns the network setting of an inventory object.
pub(super) fn network(nmstate: &Value, interfaces: Vec<InterfaceMatch>) -> Option<Network> {
    Some(Network {
        nmstate: Some(nmstate.into()),
        interfaces: Some(interfaces),
        interfaces_add_up: true,
        ..Network::default()
    })
}

/// Returns the MAC addresses in their normal form, without the empty ones.
pub(super) fn normal_macs<'a>(macs: impl Iterator<Item = &'a String>) -> Vec<String> {
    macs.filter(|mac| !mac.is_empty())
        .map(|mac| normal_mac(mac))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_a_layer_whichever_setting_it_gives() {
        let settings = Settings {
            kernel_arguments: Some(vec!["nosmt".into()]),
            ..Settings::default()
        };
        assert!(
            Host {
                layer: HostLayer::new(settings, FieldMap::default()),
                ..Host::default()
            }
            .layer()
            .is_some()
        );
        assert!(Host::default().layer().is_none());
    }
}
