//! Writes the checked state as systemd-networkd files, for Flatcar.
//!
//! The code that translates a field is its allow-list: [`Fields`] refuses whatever nothing has read.

mod devices;
mod fields;
mod ini;
mod ip;
mod routing;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use kindling_schemas::ignition;
use kindling_schemas::world::Layer;

use self::fields::Fields;
use self::ini::Ini;
use super::interface::{is_matched_by_mac, is_unmanaged};
use crate::host::{Part, Report, config_of, time};

/// One interface, and its `.network` file.
struct Link<'a> {
    fields: Fields<'a>,
    network: Ini,
    is_bond_port: bool,
}

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let (network, _) = super::describe(layers, report)?;
    let managed = network
        .interfaces
        .iter()
        .filter(|entry| !is_unmanaged(entry));
    let mut links: Vec<_> = managed
        .map(|entry| Link {
            fields: Fields::of(entry),
            network: Ini::default(),
            is_bond_port: false,
        })
        .collect();
    for link in &mut links {
        link.network.begin("Match");
        link.configure(report);
        ip::configure(&link.fields, time::uses_dhcp(layers), &mut link.network);
    }
    let positions: HashMap<_, _> = links
        .iter()
        .map(Link::name)
        .enumerate()
        .rev()
        .map(|(index, name)| (name, index))
        .collect();
    devices::attach(&mut links, &positions, report);
    routing::configure(&network, &mut links, &positions, report);

    let mut files = Vec::new();
    for link in &mut links {
        link.select();
        let devices = devices::files(&link.fields);
        link.fields.refuse_unread(report);
        for (extension, ini) in devices
            .iter()
            .map(|(name, ini)| (*name, ini))
            .chain([("network", &link.network)])
        {
            // networkd takes the first file that matches, and Flatcar's own start with yy and zz.
            let path = format!(
                "/etc/systemd/network/10-kindling-{}.{extension}",
                link.name()
            );
            files.push(ignition::file(&path, 0o644, ini.to_string().as_bytes()));
        }
    }
    (!files.is_empty()).then(|| Part::new(layers, network.layer, "network", config_of(files)))
}

impl<'a> Link<'a> {
    fn name(&self) -> &'a str {
        self.fields.entry.name()
    }

    /// Whether it comes up with this IP version, `ipv4` or `ipv6`.
    fn carries(&self, family: &str) -> bool {
        let entry = self.fields.entry;
        entry.text("/state") != Some("down")
            && entry.flag(&format!("/{family}/enabled")) == Some(true)
    }

    fn configure(&mut self, report: &mut Report<'_>) {
        let Self {
            fields, network, ..
        } = self;
        fields.text("/name");
        // A label for people, which changes nothing on the machine.
        fields.accept("/description");
        fields.word("/identifier", &["name", "mac-address"]);
        if fields
            .word("/type", &["ethernet", "bond", "vlan", "linux-bridge"])
            .is_none()
        {
            let message = "this type has no translation for Flatcar's networkd";
            fields.refuse(
                report,
                "/type",
                message,
                "use ethernet, bond, vlan or linux-bridge",
            );
            fields.accept("");
        }
        if fields.word("/state", &["up", "down"]) == Some("down") {
            network.set("Link", "ActivationPolicy", "down");
        }
        fields.number("/mtu", 0..=0);
        network.set_some("Link", "MTUBytes", fields.number("/mtu", 68..=65536));
        if fields.entry.kind() == "ethernet" && !is_matched_by_mac(fields.entry) {
            network.set_some("Link", "MACAddress", fields.text("/mac-address"));
        }
    }

    fn select(&mut self) {
        if !is_matched_by_mac(self.fields.entry) {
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
