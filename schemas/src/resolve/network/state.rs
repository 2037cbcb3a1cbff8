//! The merged NMState.

use serde_json::json;

use super::entry::StateEntry;
use super::interfaces::Interfaces;
use crate::resolve::Origin;
use crate::{Diagnostic, Reason};

/// The most items in a list or map, since the nmstate crate compares entries in pairs.
pub(super) const MAX_ITEMS: usize = 1024;
/// The most DNS servers or search domains. On Flatcar each is written for every interface.
const MAX_DNS_ITEMS: usize = 32;

/// The NMState of all layers, merged but not yet checked.
#[derive(Clone)]
pub struct NmState {
    /// The `network` of the last layer that gives NMState or MAC addresses.
    pub origin: Origin,
    /// The interfaces, merged by name.
    pub interfaces: Interfaces,
    /// The routes of all layers, less those that a later layer removes.
    pub routes: Vec<StateEntry>,
    /// The route rules of the last layer that gives any.
    pub rules: Vec<StateEntry>,
    /// The DNS settings, merged field by field.
    pub dns: Option<StateEntry>,
}

impl NmState {
    /// Returns the interface of this name, and not the Open vSwitch bridge that may share it.
    pub fn interface(&self, name: &str) -> Option<&StateEntry> {
        self.interfaces
            .find(name, |entry| entry.kind() != "ovs-bridge")
    }

    /// Adds an Ethernet interface, unless there is one of this name.
    pub(super) fn add_ethernet(&mut self, name: &str, origin: Origin) {
        if self.interface(name).is_none() {
            let entry = origin.gives(json!({"name": name}));
            self.interfaces.push(StateEntry::new(entry));
        }
    }

    /// Refuses a merged list that is too long, and blames this layer for it.
    pub(super) fn check_length(&self, layer: &Origin) -> Result<(), Diagnostic> {
        let dns = |at| self.dns.as_ref().map_or(0, |dns| dns.items(at).len());
        for (field, length, limit) in [
            ("interfaces", self.interfaces.len(), MAX_ITEMS),
            ("routes.config", self.routes.len(), MAX_ITEMS),
            ("dns-resolver.config.server", dns("/server"), MAX_DNS_ITEMS),
            ("dns-resolver.config.search", dns("/search"), MAX_DNS_ITEMS),
        ] {
            if length > limit {
                let hint = format!("give at most {limit} items in all layers together");
                let list = layer.at("network.nmstate").join(field);
                return Err(list.error(Reason::InvalidNetwork, "the list is too long", hint));
            }
        }
        Ok(())
    }
}
