//! What a machine has that no other machine may have: its hostname, IP addresses and MAC addresses.

use std::collections::HashSet;
use std::net::IpAddr;

use itertools::Itertools;
use serde::Serialize;

use super::host::HostSettings;
use super::keyfile;
use super::network::{StateEntry, is_mac};
use super::origin::Given;
use crate::names::normal_mac;

/// Something that only one machine can have, in its normal form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, derive_more::Display)]
pub enum Claimed {
    /// A hostname, in lower case and without a final dot.
    #[display("hostname {_0:?}")]
    Hostname(String),
    /// A static IP address.
    #[display("address {_0}")]
    Address(IpAddr),
    /// A MAC address, in lower case and with colons.
    #[display("MAC address {_0}")]
    Mac(String),
}

impl HostSettings {
    /// Returns each thing that the machine claims, once. Malformed values are left for the renderer to report.
    pub fn claims(&self) -> Vec<Given<Claimed>> {
        let network = &self.network;
        let mut claims = Vec::from_iter(
            self.hostname
                .iter()
                .filter_map(|name| claim(name, hostname)),
        );
        claims.extend(
            network
                .matched_macs
                .iter()
                .filter_map(|given| claim(given, mac)),
        );
        let assigned = self.assigned.provider_addresses();
        for Given { value, origin } in assigned.chain(self.assigned.bound.iter().cloned()) {
            claims.push(origin.gives(Claimed::Address(value.addr())));
        }
        let controllers: HashSet<_> = (network.keyfiles.values())
            .filter_map(|file| keyfile::connection(&file.value, &["controller", "master"]))
            .collect();
        for interface in network.interfaces().iter().sorted_by_key(|it| it.name()) {
            claim_interface(interface, &controllers, &mut claims);
        }
        claims.extend(network.keyfiles.values().flat_map(keyfile_claims));
        let netboot_mac = self.netboot.as_ref().and_then(|it| it.mac_address.as_ref());
        claims.extend(netboot_mac.and_then(|given| claim(given, mac)));
        // Example addresses count as seen, so that they are left out.
        let examples = self.assigned.examples.iter().copied();
        let mut seen: HashSet<_> = examples.map(Claimed::Address).collect();
        claims.retain(|claim| seen.insert(claim.value.clone()));
        claims
    }

    /// Returns the static addresses among the [claims](Self::claims).
    pub fn claimed_addresses(&self) -> Vec<Given<IpAddr>> {
        let mut addresses = Vec::new();
        for claim in self.claims() {
            if let Claimed::Address(address) = claim.value {
                addresses.push(claim.origin.gives(address));
            }
        }
        addresses
    }
}

type Parse = fn(&str) -> Option<Claimed>;

fn claim(given: &Given<String>, parse: Parse) -> Option<Given<Claimed>> {
    Some(given.origin.clone().gives(parse(&given.value)?))
}

/// `controllers` are the interfaces that the user's own keyfiles give a port to.
fn claim_interface(
    interface: &StateEntry,
    controllers: &HashSet<&str>,
    claims: &mut Vec<Given<Claimed>>,
) {
    // Many machines rightly have one anycast address on a local device.
    let is_local = is_local_type(interface.kind()) || interface.name() == "lo";
    if is_local || !interface.is_up() {
        return;
    }
    let mut add = |at: &str, parse: Parse| {
        claims.extend(
            interface
                .text(at)
                .and_then(parse)
                .map(|what| interface.origin(at).gives(what)),
        );
    };
    // A bridge with no port reaches no other machine.
    let is_isolated = interface.kind() == "linux-bridge"
        && interface.ports().is_empty()
        && !controllers.contains(interface.name());
    for family in ["ipv4", "ipv6"] {
        if is_isolated || interface.is_turned_off(family) {
            continue;
        }
        for at in interface.items(&format!("/{family}/address")) {
            if interface.lease(&at).is_none() {
                add(&format!("{at}/ip"), address);
            }
        }
    }
    add("/mac-address", mac);
}

fn keyfile_claims(file: &Given<String>) -> impl Iterator<Item = Given<Claimed>> {
    let is_local = keyfile::connection(&file.value, &["type"]).is_some_and(is_local_type);
    keyfile::settings(&file.value).filter_map(move |setting| {
        let what = match setting.key.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "address" | "addresses" if !is_local => address(setting.value)?,
            "mac-address" | "cloned-mac-address" => mac(setting.value)?,
            _ => return None,
        };
        Some(file.origin.clone().gives(what))
    })
}

fn is_local_type(kind: &str) -> bool {
    matches!(kind, "loopback" | "dummy")
}

fn hostname(text: &str) -> Option<Claimed> {
    let name = text.trim().trim_end_matches('.').to_ascii_lowercase();
    (!name.is_empty() && name.split('.').next() != Some("localhost"))
        .then_some(Claimed::Hostname(name))
}

fn address(text: &str) -> Option<Claimed> {
    let address = keyfile::address(text)?;
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    (!link_local && !address.is_loopback()).then_some(Claimed::Address(address))
}

fn mac(text: &str) -> Option<Claimed> {
    let mac = normal_mac(text);
    // InfiniBand's addresses have 20 bytes.
    let is_valid = is_mac(&mac, 6) || is_mac(&mac, 20);
    (is_valid && mac != "00:00:00:00:00:00").then_some(Claimed::Mac(mac))
}
