//! The types of interface that have only a rule or two.

use std::collections::HashSet;

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::NmState;

use super::bridge::ovs_interfaces;
use crate::host::network::checker::Checker;
use crate::host::syntax::is_hex;

/// The key that stands for the InfiniBand device itself, and no partition of it.
const NO_PARTITION: i64 = 0xffff;
const MACVLAN_MODES: [&str; 5] = ["vepa", "bridge", "private", "passthru", "source"];

pub(super) fn check(entry: &mut Checker<'_>) {
    match entry.kind() {
        "infiniband" => infiniband(entry),
        "loopback" => loopback(entry),
        "mac-vlan" => entry.check_word("/mac-vlan/mode", &MACVLAN_MODES),
        "mac-vtap" => entry.check_word("/mac-vtap/mode", &MACVLAN_MODES),
        "macsec" => macsec(entry),
        "ovs-interface" => entry.check_name("/patch/peer"),
        "vlan" => vlan(entry),
        "vxlan" => vxlan(entry),
        _ => {}
    }
}

/// A device that NetworkManager creates needs its name, which a match by PCI address leaves out.
pub(super) fn check_identifier(entry: &mut Checker<'_>) {
    let is_hardware = match entry.kind() {
        "ethernet" => !entry.has("/veth"),
        "infiniband" => entry.number("/infiniband/pkey") == Some(NO_PARTITION),
        _ => false,
    };
    if entry.text("/identifier") == Some("pci-address") && !is_hardware {
        let message = "only a physical interface can be matched by PCI address";
        let hint = "match its ports or its base interface";
        entry.refuse("/identifier", message, hint);
    }
}

fn infiniband(entry: &mut Checker<'_>) {
    let (key, base) = ("/infiniband/pkey", "/infiniband/base-iface");
    entry.limit("/mtu", 0..=65520);
    if !entry.has(key) {
        // The nmstate crate insists on the field.
        entry.set("/infiniband", "pkey", NO_PARTITION);
    }
    entry.remove_if_empty(base);
    entry.check_name(base);
    match (entry.number(key), entry.text(base)) {
        (None | Some(NO_PARTITION), _) => {}
        (Some(0 | 0x8000), _) => {
            entry.refuse(
                key,
                "this is no partition's key",
                "give one such as 0x8001, or remove it and base-iface",
            );
        }
        (Some(_), None) => entry.require(base, "add it, since every partition needs one"),
        (Some(number), Some(parent)) => {
            let wanted = format!("{parent}.{number:04x}");
            if entry.name() != wanted && !entry.is_refused(base) {
                let message = "a partition is named for its base interface and key";
                entry.refuse("/name", message, format!("write {wanted}"));
            }
        }
    }
}

fn loopback(entry: &mut Checker<'_>) {
    if entry.name() != "lo" {
        entry.refuse(
            "/name",
            "there is only one loopback interface",
            "write lo, or use the type dummy",
        );
    }
    for family in ["ipv4", "ipv6"] {
        let at = format!("/{family}");
        let has_address = entry.has(&format!("{at}/address/0"));
        if entry.is_enabled(family) && !has_address {
            entry.refuse(
                &at,
                "the loopback interface needs a static address of this IP version",
                "give it one, or remove this field",
            );
        }
    }
}

fn macsec(entry: &mut Checker<'_>) {
    entry.limit("/macsec/port", 0..=65534);
    for at in ["/macsec/mka-cak", "/macsec/mka-ckn"] {
        // The value is a secret, so it is not quoted.
        if !entry.text(at).is_none_or(is_hex) {
            entry.refuse(at, "the key is not hexadecimal", "use 0 to 9 and a to f");
        }
    }
}

fn vlan(entry: &mut Checker<'_>) {
    for map in ["/vlan/ingress-qos-map", "/vlan/egress-qos-map"] {
        let mut seen = HashSet::new();
        for at in entry.items(map).into_iter().map(|item| item + "/from") {
            if entry.number(&at).is_some_and(|from| !seen.insert(from)) {
                entry.warn(&at, "this priority is mapped twice", "keep one");
            }
        }
    }
}

fn vxlan(entry: &mut Checker<'_>) {
    if let Some((local, remote)) = entry.ip("/vxlan/local").zip(entry.ip("/vxlan/remote"))
        && local.is_ipv6() != remote.is_ipv6()
    {
        entry.refuse(
            "/vxlan/local",
            "remote is of another IP version",
            "use one version for both",
        );
    }
}

/// Checks the types that must be a port, or cannot be one.
pub(super) fn check_ports(network: &mut NmState, report: &mut Report) {
    let (mut ports, mut ovs_ports) = (HashSet::new(), HashSet::new());
    for entry in network.interfaces.iter() {
        ports.extend(entry.port_names().map(String::from));
        if entry.kind() == "ovs-bridge" && !entry.is_unmanaged() {
            let places = ovs_interfaces(entry);
            ovs_ports.extend(
                places
                    .iter()
                    .filter_map(|at| entry.text(at))
                    .map(String::from),
            );
            // A bridge with no port gets the internal interface of its own name.
            ovs_ports.extend(places.is_empty().then(|| entry.name().to_owned()));
        }
    }
    for entry in network.interfaces.iter_mut() {
        let name = entry.name();
        let names_one = entry.text("/controller").is_some_and(|it| !it.is_empty());
        let is_ovs_port = names_one || ovs_ports.contains(name);
        let (message, hint) = match entry.kind() {
            _ if entry.is_unmanaged() => continue,
            "ovs-interface" if !is_ovs_port => (
                format!("no ovs-bridge has the port {}", quoted(name)),
                "list it among a bridge's ports",
            ),
            "loopback" if is_ovs_port || ports.contains(name) => (
                "the loopback interface cannot be a port".into(),
                "use an interface of the type dummy",
            ),
            _ => continue,
        };
        Checker { entry, report }.refuse("/name", message, hint);
    }
}
