//! Checks one interface, and fills in what NMState would silently take as "off".

use std::net::IpAddr;

use kindling_schemas::diagnostic::{nearest, quoted};
use kindling_schemas::resolve::network::{MAC_HINT, StateEntry, is_blank, is_mac};

use super::checker::Checker;
use super::unsafe_text::refuse_unsafe_text;
use crate::host::syntax::is_dns_name;

/// The types that the nmstate crate writes in full, each with the fields that NetworkManager needs.
const KINDS: [(&str, &[&str]); 15] = [
    ("ethernet", &[]),
    ("bond", &["/link-aggregation/mode"]),
    ("vlan", &["/vlan/id", "/vlan/base-iface"]),
    ("linux-bridge", &[]),
    ("vrf", &["/vrf/route-table-id"]),
    ("vxlan", &["/vxlan/id"]),
    ("dummy", &[]),
    ("loopback", &[]),
    ("veth", &["/veth/peer"]),
    ("infiniband", &["/infiniband/mode"]),
    ("mac-vlan", &["/mac-vlan/base-iface"]),
    ("mac-vtap", &["/mac-vtap/base-iface"]),
    ("macsec", &["/macsec/base-iface"]),
    ("ovs-bridge", &[]),
    ("ovs-interface", &[]),
];

/// The fields that `nmstatectl show` reports, and that nobody can set.
const REPORTED: [&str; 4] = ["/driver", "/min-mtu", "/max-mtu", "/permanent-mac-address"];

pub(super) fn check(entry: &mut Checker<'_>, flatcar: bool) {
    if entry.is_unmanaged() {
        return;
    }
    drop_unwritable(entry);
    refuse_unsafe_text(entry);
    entry.check_name("/name");
    check_kind(entry);
    check_mac(entry);
    check_numbers(entry);
    check_ip(entry, "/ipv4", flatcar);
    check_ip(entry, "/ipv6", flatcar);
}

/// Removes the fields that a keyfile cannot hold, with a problem for each that was meant to have an effect.
fn drop_unwritable(entry: &mut Checker<'_>) {
    for at in REPORTED {
        entry.remove(at);
    }
    let is_set = |entry: &StateEntry, at| entry.get(at).is_some_and(|value| !is_blank(value));
    let later = "remove it, and apply it once the machine runs";
    if is_set(entry, "/alt-names") {
        entry.warn(
            "/alt-names",
            "this has no effect, since a keyfile cannot hold it",
            later,
        );
    }
    entry.remove("/alt-names");
    // For mptcp, the nmstate crate would consult the kernel that it runs on.
    for at in ["/mptcp", "/dispatch", "/copy-mac-from"] {
        if is_set(entry, at) {
            entry.refuse(at, "this cannot be set before the machine runs", later);
        }
        entry.remove(at);
    }
    entry.remove_if_empty("/profile-name");
}

fn check_kind(entry: &mut Checker<'_>) {
    if !entry.has("/type") {
        let kind = if entry.name() == "lo" {
            "loopback"
        } else {
            "ethernet"
        };
        entry.set("", "type", kind);
    }
    let kind = entry.text("/type").unwrap_or_default();
    let Some((kind, required)) = KINDS.iter().find(|(known, _)| *known == kind) else {
        let known = KINDS.map(|(known, _)| known);
        let message = format!("no keyfile can be written for the type {}", quoted(kind));
        let hint = match nearest(kind, known).filter(|_| kind != "ipvlan") {
            Some(known) => format!("write {known}"),
            None => format!("remove the interface, or use one of {}", known.join(", ")),
        };
        return entry.refuse("/type", message, hint);
    };
    for at in *required {
        entry.require(at, &format!("add it, since every {kind} needs one"));
    }
    entry.check_name("/veth/peer");
    if entry.text("/state") == Some("unknown") {
        entry.refuse(
            "/state",
            "the state is unknown",
            "write up, down, absent or ignore",
        );
    }
}

fn check_mac(entry: &mut Checker<'_>) {
    let at = "/mac-address";
    if entry.is_matched_by_mac() {
        entry.require(at, "add it, or the profile would match any interface");
        if entry.kind() != "ethernet" {
            let message = "only an Ethernet interface can be matched by MAC address";
            entry.refuse(
                "/identifier",
                message,
                "match its ports or its base interface",
            );
        }
    } else if entry.text("/identifier") == Some("pci-address") {
        entry.require(
            "/pci-address",
            "add it, or the profile would match any interface",
        );
    }
    let Some(mac) = entry.text(at) else { return };
    if !is_mac(mac, if entry.kind() == "infiniband" { 20 } else { 6 }) {
        entry.refuse(
            at,
            format!("{} is not a MAC address", quoted(mac)),
            MAC_HINT,
        );
    } else if entry.kind() == "ethernet" && !entry.has("/identifier") {
        entry.warn(
            at,
            "this sets the interface's MAC address, and does not select the interface",
            "add \"identifier: mac-address\" to select it, or \"identifier: name\"",
        );
    }
}

/// NetworkManager drops most of these numbers when they are too large, and the nmstate crate overflows on the rest.
fn check_numbers(entry: &mut Checker<'_>) {
    entry.limit("/mtu", 0..=65536);
    entry.limit("/vlan/id", 0..=4094);
    entry.limit("/vxlan/id", 0..=0xff_ffff);
    for vf in entry.items("/ethernet/sr-iov/vfs") {
        entry.limit(&format!("{vf}/id"), 0..=65535);
        entry.limit(&format!("{vf}/vlan-id"), 0..=4094);
        let at = format!("{vf}/mac-address");
        if entry.text(&at).is_some_and(|mac| !is_mac(mac, 6)) {
            entry.refuse(&at, "this is not a MAC address", MAC_HINT);
        }
    }
    for owner in entry
        .items("/bridge/port")
        .into_iter()
        .chain(["/bridge".into()])
    {
        entry.limit(&format!("{owner}/vlan/tag"), 0..=4094);
        for tag in entry.items(&format!("{owner}/vlan/trunk-tags")) {
            for number in ["id", "id-range/min", "id-range/max"] {
                entry.limit(&format!("{tag}/{number}"), 0..=4094);
            }
        }
    }
}

fn check_ip(entry: &mut Checker<'_>, family: &str, flatcar: bool) {
    if !entry.has(family) {
        return;
    }
    let at = |key: &str| format!("{family}/{key}");
    let is_v6 = family == "/ipv6";
    let (bits, example, what, hint) = if is_v6 {
        (
            128,
            "add it, such as 64",
            "a host's IPv6 address",
            "write it like 2001:db8::10, with the length in prefix-length",
        )
    } else {
        (
            32,
            "add it, such as 24 for the netmask 255.255.255.0",
            "a host's IPv4 address",
            "write it like 192.0.2.10, with the length in prefix-length",
        )
    };
    let is_usable =
        |ip: IpAddr| ip.is_ipv6() == is_v6 && !ip.is_unspecified() && !ip.is_multicast();
    let addresses = entry.items(&at("address"));
    for address in &addresses {
        let (ip, length) = (format!("{address}/ip"), format!("{address}/prefix-length"));
        entry.require(&ip, "add it");
        entry.require(&length, example);
        entry.limit(&length, 1..=bits);
        entry.check_text(&ip, |text| text.parse().is_ok_and(is_usable), what, hint);
    }
    let dhcp = entry.is_on(&at("dhcp"));
    let autoconf = entry.is_on(&at("autoconf"));
    if !entry.has(&at("enabled")) {
        if !addresses.is_empty() || dhcp || autoconf {
            entry.set(family, "enabled", true);
        }
    } else if entry.flag(&at("enabled")) == Some(false)
        && !addresses.is_empty()
        // A later layer may turn off what an earlier one set up.
        && entry.origin(&at("enabled")).layer <= entry.origin(&at("address")).layer
    {
        let message = "these addresses would be dropped, because enabled is false";
        entry.refuse(
            &at("address"),
            message,
            "set enabled to true beside them, or remove them",
        );
    }
    let is_on = entry.is_on(&at("enabled"));
    if is_on && !dhcp && !autoconf {
        for address in &addresses {
            if let Some(at) = entry.lease(address) {
                let message =
                    "an address with a finite lifetime counts as a lease, and would be dropped";
                entry.refuse(&at, message, "remove the lifetimes, or set dhcp to true");
            }
        }
        if !is_v6 && addresses.is_empty() {
            let message = "IPv4 is enabled, but has neither an address nor DHCP";
            entry.warn(
                &at("enabled"),
                message,
                "add an address, or set dhcp to true",
            );
        }
    }
    if is_v6 && is_on && autoconf && !dhcp && !flatcar {
        entry.refuse(
            &at("autoconf"),
            "NetworkManager cannot use autoconf without DHCPv6",
            "set dhcp to true beside it",
        );
    }
    let is_hostname = |name: &str| name.is_empty() || is_dns_name(name);
    entry.check_text(
        &at("dhcp-custom-hostname"),
        is_hostname,
        "a hostname",
        "use letters, digits, hyphens and dots",
    );
    for metric in ["auto-route-metric", "prefix-route-metric"] {
        entry.limit(&at(metric), -1..=u32::MAX.into());
    }
}
