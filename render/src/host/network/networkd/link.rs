//! One interface, and its `.network` file.

use kindling_schemas::resolve::Report;

use super::fields::Fields;
use super::ini::Ini;

/// An interface while its file is being written.
pub(super) struct Link<'a> {
    pub(super) fields: &'a Fields<'a>,
    pub(super) network: Ini,
    pub(super) is_bond_port: bool,
}

impl<'a> Link<'a> {
    pub(super) fn name(&self) -> &'a str {
        self.fields.entry.name()
    }

    /// Returns whether it comes up with this IP version, `ipv4` or `ipv6`.
    pub(super) fn carries(&self, family: &str) -> bool {
        self.fields.entry.is_up() && self.fields.entry.is_enabled(family)
    }

    /// Writes what does not depend on other interfaces.
    pub(super) fn configure(&mut self, report: &mut Report) {
        let (fields, network) = (self.fields, &mut self.network);
        fields.text("/name");
        fields.word("/identifier", &["name", "mac-address"]);
        if fields
            .word("/type", &["ethernet", "bond", "vlan", "linux-bridge"])
            .is_none()
        {
            fields.refuse(
                report,
                "/type",
                "this type has no translation for Flatcar's networkd",
                "use ethernet, bond, vlan or linux-bridge",
            );
            fields.accept("");
        }
        if fields.word("/state", &["up", "down"]) == Some("down") {
            network.set("Link", "ActivationPolicy", "down");
        }
        if fields.flag("/lldp/enabled") == Some(true) {
            network.set("Network", "LLDP", true);
        }
        fields.number("/mtu", 0..=0);
        network.set_some("Link", "MTUBytes", fields.number("/mtu", 68..=65536));
        if fields.entry.kind() == "ethernet" && !fields.entry.is_matched_by_mac() {
            network.set_some("Link", "MACAddress", fields.text("/mac-address"));
        }
    }

    /// Writes the `[Match]` section, which depends on whether the interface is a port of a bond.
    pub(super) fn select(&mut self) {
        if !self.fields.entry.is_matched_by_mac() {
            return self.network.set("Match", "Name", self.name());
        }
        // A bond overwrites the address of its ports. Other interfaces keep theirs, and may have no permanent one.
        let key = if self.is_bond_port {
            "PermanentMACAddress"
        } else {
            "MACAddress"
        };
        self.network
            .set_some("Match", key, self.fields.text("/mac-address"));
        // A bond, VLAN or bridge on top has the same address, but a type of its own. The type needs udev, and
        // the kind needs systemd 251, so both are given.
        self.network.set("Match", "Type", "ether");
        self.network.set("Match", "Kind", "!bond bridge vlan");
    }
}
