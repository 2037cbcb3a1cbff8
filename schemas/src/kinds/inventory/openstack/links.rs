//! The section `links`: NICs, bonds and VLANs.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Item, Translation};
use crate::ignition::json::keys;
use crate::kinds::settings::InterfaceMatch;
use crate::names::normal_mac;
use crate::nmstate::is_plain_name;

const COMMON: [&str; 7] = [
    "id",
    "name",
    "type",
    "mtu",
    "ethernet_mac_address",
    "vif_id",
    "neutron_port_id",
];
/// The types that say how a cloud plugs a NIC in. To the machine each is Ethernet.
const NIC_TYPES: [&str; 13] = [
    "phy",
    "ethernet",
    "physical",
    "bridge",
    "cascading",
    "dvs",
    "hw_veb",
    "hyperv",
    "other",
    "ovs",
    "tap",
    "vhostuser",
    "vif",
];

/// Returns a link's id as text, since YAML may have read it as a number.
pub(super) fn id(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}

impl<'a> Translation<'a> {
    pub(super) fn add_links(&mut self, document: &Item<'a>) {
        let links = self.list(document, "links");
        // A bond or VLAN may come before the links that it names.
        let mut taken = HashSet::new();
        for (index, link) in links.iter().enumerate() {
            if let Some(given) = self.require(link, "id")
                && self.positions.insert(id(given.value), index).is_some()
            {
                self.refuse(given.path, "another link has this id", "give each its own");
            }
            let mut names = ["name", "id"].into_iter().filter_map(|key| link.text(key));
            let name = names.find(|name| is_plain_name(name, 15) && taken.insert(*name));
            let name = name.map_or_else(|| format!("link{index}"), String::from);
            self.interfaces.push(json!({"name": name}));
            self.note(&format!("interfaces[{index}]"), &link.path);
        }
        for (index, link) in links.iter().enumerate() {
            self.add_link(index, link);
        }
    }

    fn add_link(&mut self, index: usize, link: &Item<'a>) {
        self.copy(
            index,
            &["mtu"],
            link.get("mtu").filter(|mtu| *mtu.value != 0),
        );
        let prefix = match link.text("type") {
            Some("bond") => {
                self.add_bond(index, link);
                Some("bond_")
            }
            Some("vlan") => {
                self.add_vlan(index, link);
                Some("vlan_")
            }
            Some(kind) if NIC_TYPES.contains(&kind) => {
                self.add_nic(index, link);
                None
            }
            _ => {
                return self.refuse(
                    link.path.join("type"),
                    "this is no type of link",
                    "write phy, bond or vlan",
                );
            }
        };
        self.warn_of_others(link, |key| {
            COMMON.contains(&key) || prefix.is_some_and(|it| key.starts_with(it))
        });
    }

    /// Sets the field of an interface that these keys lead to.
    pub(super) fn set(&mut self, index: usize, keys: &[&str], value: Value) {
        if let Some(interface) = self.interfaces.get_mut(index) {
            *keys.iter().fold(interface, |parent, key| &mut parent[key]) = value;
        }
    }

    fn copy(&mut self, index: usize, keys: &[&str], item: Option<Item<'_>>) {
        if let Some(item) = item {
            self.set(index, keys, item.value.clone());
            self.note(
                &format!("interfaces[{index}].{}", keys.join(".")),
                &item.path,
            );
        }
    }

    /// Gives a bond or VLAN the address that the link has under this key.
    fn copy_mac(&mut self, index: usize, link: &Item<'_>, key: &str) {
        self.copy(index, &["mac-address"], link.get(key));
        if let Some(mac) = link.text(key) {
            self.set(index, &["mac-address"], normal_mac(mac).into());
        }
    }

    fn add_nic(&mut self, index: usize, link: &Item<'a>) {
        self.set(index, &["type"], "ethernet".into());
        // An id is only a label, so without an address nothing but a name can select the NIC.
        if link.get("ethernet_mac_address").is_none() && link.get("name").is_some() {
            return;
        }
        let Some(mac) = self.require(link, "ethernet_mac_address") else {
            return;
        };
        let setting = format!("network.interfaces[{}]", self.matches.len());
        self.fields.derived(setting, self.root.join(&mac.path));
        self.matches
            .extend(self.interfaces.get(index).map(|interface| InterfaceMatch {
                name: id(&interface["name"]),
                mac_address: id(mac.value),
            }));
    }

    fn add_bond(&mut self, index: usize, link: &Item<'a>) {
        const BOND: &str = "link-aggregation";
        self.set(index, &["type"], "bond".into());
        self.copy_mac(index, link, "ethernet_mac_address");
        let mode = self.require(link, "bond_mode");
        self.copy(index, &[BOND, "mode"], mode);
        let ports = self
            .list(link, "bond_links")
            .iter()
            .filter_map(|id| self.link(id))
            .map(|(_, name)| name)
            .collect();
        self.set(index, &[BOND, "port"], ports);
        self.note(
            &format!("interfaces[{index}].{BOND}.port"),
            &link.path.join("bond_links"),
        );
        for key in keys(link.value) {
            let option = match key.strip_prefix("bond_") {
                None | Some("mode" | "links") => continue,
                Some("hash_policy") => "xmit_hash_policy".into(),
                Some(option) => option.replace('-', "_"),
            };
            self.copy(index, &[BOND, "options", &option], link.get(key));
        }
    }

    fn add_vlan(&mut self, index: usize, link: &Item<'a>) {
        self.set(index, &["type"], "vlan".into());
        self.copy_mac(index, link, "ethernet_mac_address");
        self.copy_mac(index, link, "vlan_mac_address");
        let number = self.require(link, "vlan_id");
        self.copy(index, &["vlan", "id"], number);
        if let Some(base) = self.require(link, "vlan_link")
            && let Some((_, name)) = self.link(&base)
        {
            self.set(index, &["vlan", "base-iface"], name);
            self.note(&format!("interfaces[{index}].vlan.base-iface"), &base.path);
        }
        let known = ["vlan_id", "vlan_link", "vlan_mac_address"];
        self.warn_of_others(link, |key| {
            !key.starts_with("vlan_") || known.contains(&key)
        });
    }
}
