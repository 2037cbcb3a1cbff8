//! Completes the merged state with what the layers say about interfaces elsewhere than in their own entries.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::entry::StateEntry;
use super::state::NmState;
use crate::diagnostic::quoted;
use crate::kinds::settings::InterfaceMatch;
use crate::nmstate::{BASE_INTERFACES, MAC_HINT, is_mac, is_plain_name};
use crate::resolve::layer::SettingsLayer;
use crate::resolve::{Given, Origin, Report};
use crate::{Diagnostic, Reason};

/// One layer's `network.interfaces`.
pub(super) type MatchList<'a> = Vec<Given<&'a InterfaceMatch>>;

/// Returns the lists that are in effect: those of host inventory, and the last of the others.
pub(super) fn match_lists(layers: &[SettingsLayer]) -> Vec<MatchList<'_>> {
    let (mut lists, mut is_replaced) = (Vec::new(), false);
    for layer in layers.iter().rev() {
        if let Some(network) = &layer.settings().network
            && let Some(list) = network.interfaces.as_deref()
            && (network.interfaces_add_up || !is_replaced)
        {
            is_replaced |= !network.interfaces_add_up;
            let origin = layer.origin.at("network.interfaces");
            lists.push(origin.gives_each(list).collect());
        }
    }
    lists.reverse();
    lists
}

/// Folds each `controller` into its list of ports, adds the ports that have no entry, and applies the lists.
pub(super) fn complete(state: &mut NmState, lists: &[MatchList<'_>], report: &mut Report) {
    fold_controllers(state);
    add_named(state, StateEntry::ports);
    let mut mentioned = HashSet::new();
    for entry in state.interfaces.iter() {
        let bases = BASE_INTERFACES.iter().filter_map(|at| entry.text(at));
        mentioned.extend(bases.chain(entry.port_names()).map(String::from));
    }
    let mut matched = HashMap::new();
    for list in lists {
        let mut listed = HashSet::new();
        for given in list {
            let (nic, item) = (given.value, &given.origin);
            let mac = nic.mac_address.to_ascii_uppercase().replace('-', ":");
            let error = |field, message, hint| {
                Err(item
                    .join(field)
                    .error(Reason::InvalidNetwork, message, hint))
            };
            let outcome = if !is_mac(&mac, 6) {
                error(
                    "macAddress",
                    format!("{} is not a MAC address", quoted(&nic.mac_address)),
                    MAC_HINT,
                )
            } else if !listed.insert(&nic.name) {
                error(
                    "name",
                    format!("{} is listed twice", quoted(&nic.name)),
                    "keep one",
                )
            } else if let Some(other) = matched
                .insert(&nic.name, mac.clone())
                .filter(|other| *other != mac)
            {
                let message = format!("an earlier layer matches {} to {other}", quoted(&nic.name));
                error(
                    "macAddress",
                    message,
                    "make them equal, or use another name",
                )
            } else {
                if mentioned.contains(&nic.name) {
                    state.add_ethernet(&nic.name, item.clone());
                }
                match_by_mac(state, &nic.name, mac, item)
            };
            if let Err(problem) = outcome {
                report.add(problem);
            }
        }
    }
}

impl NmState {
    /// Adds each VLAN's base that has no entry, for an output in which the base must name its VLANs.
    pub fn add_vlan_bases(&mut self) {
        add_named(self, |_| vec!["/vlan/base-iface".into()]);
    }
}

/// Adds an Ethernet interface for each name that a managed one has at its `places`, unless that has an entry.
fn add_named(state: &mut NmState, places: fn(&StateEntry) -> Vec<String>) {
    let mut missing = Vec::new();
    for entry in state.interfaces.managed() {
        for at in places(entry) {
            // A bad name is reported where it is mentioned.
            if let Some(name) = entry.text(&at)
                && is_plain_name(name, 15)
                && state.interface(name).is_none()
            {
                missing.push((name.to_owned(), entry.origin(&at)));
            }
        }
    }
    for (name, origin) in missing {
        state.add_ethernet(&name, origin);
    }
}

/// Moves each `controller` into that interface's list of ports, which is what the outputs read.
fn fold_controllers(state: &mut NmState) {
    let pairs: Vec<_> = state
        .interfaces
        .managed()
        .filter_map(|entry| {
            Some((
                entry.name().to_owned(),
                entry.text("/controller")?.to_owned(),
            ))
        })
        .collect();
    let mut listed = HashMap::<_, HashSet<_>>::new();
    for (port, name) in pairs {
        let Some(controller) = state
            .interfaces
            .find_mut(&name, |entry| !entry.is_unmanaged())
        else {
            continue;
        };
        let listed = listed
            .entry(name)
            .or_insert_with(|| controller.port_names().map(String::from).collect());
        if listed.contains(&port) || add_port(controller, &port) {
            let has_controller = |entry: &StateEntry| entry.has("/controller");
            while let Some(entry) = state.interfaces.find_mut(&port, has_controller) {
                entry.remove("/controller");
            }
            listed.insert(port);
        }
    }
}

/// Adds a port to a controller's list, and returns whether it has such a list.
fn add_port(controller: &mut StateEntry, port: &str) -> bool {
    let (section, key, item) = match controller.kind() {
        "bond"
            if !controller.has("/link-aggregation/port")
                && controller.has("/link-aggregation/ports-config") =>
        {
            ("link-aggregation", "ports-config", json!({"name": port}))
        }
        "bond" => ("link-aggregation", "port", json!(port)),
        "linux-bridge" => ("bridge", "port", json!({"name": port})),
        "vrf" => ("vrf", "port", json!(port)),
        _ => return false,
    };
    controller
        .list_in(section, key)
        .map(|list| list.push(item))
        .is_some()
}

/// Applies one `item` of a list. The problem is a warning if the item merely has no effect.
fn match_by_mac(
    state: &mut NmState,
    name: &str,
    mac: String,
    item: &Origin,
) -> Result<(), Diagnostic> {
    let Some(entry) = state.interfaces.find_mut(name, |_| true) else {
        let message = format!(
            "nmstate has no interface {}, so this has no effect",
            quoted(name)
        );
        return Err(item.join("name").warning(
            Reason::DoubtfulNetwork,
            message,
            "use the name that nmstate uses",
        ));
    };
    if entry.kind() != "ethernet" {
        let message = format!("{} is not an Ethernet interface", quoted(name));
        return Err(item.join("name").error(
            Reason::InvalidNetwork,
            message,
            "match its ports or its base interface",
        ));
    }
    let origin = item.join("macAddress");
    let is_this = |at| entry.text(at).map(|known| known.eq_ignore_ascii_case(&mac));
    // `nmstatectl show` gives a bond's ports the bond's address, and their own as the permanent one.
    if is_this("/mac-address") == Some(false)
        && is_this("/permanent-mac-address") != Some(true)
        && entry.origin("/mac-address").layer >= item.layer
    {
        let message = format!("nmstate gives {} another mac-address", quoted(name));
        return Err(origin.error(
            Reason::InvalidNetwork,
            message,
            "make them equal, or remove one",
        ));
    }
    entry.match_by_mac(origin.gives(mac));
    Ok(())
}
