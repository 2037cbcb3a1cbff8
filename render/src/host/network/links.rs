//! Checks how interfaces refer to hardware and to each other: MAC matches, ports and base interfaces.

use std::collections::HashMap;

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::{BASE_INTERFACES, NmState, StateEntry};

use super::checker::Checker;

pub(super) fn check(network: &mut NmState, flatcar: bool, report: &mut Report) {
    let mut refusals = Vec::new();
    let mut bad_names = Vec::new();
    let (mut macs, mut profiles, mut controllers) =
        (HashMap::new(), HashMap::new(), HashMap::new());
    for (index, entry) in network
        .interfaces
        .iter()
        .enumerate()
        .filter(|(_, entry)| !entry.is_unmanaged())
    {
        let mut refuse =
            |at: &str, message, hint| refusals.push((index, at.to_owned(), message, hint));
        if let Some(mac) = entry
            .text("/mac-address")
            .filter(|_| entry.is_matched_by_mac())
            && let Some(other) = macs.insert(mac.to_ascii_uppercase(), entry.name())
        {
            refuse(
                "/mac-address",
                format!("{} is matched by this address too", quoted(other)),
                "give each its own",
            );
        }
        if !entry.kind().starts_with("ovs-")
            && let Some(other) = profiles.insert(
                entry.text("/profile-name").unwrap_or(entry.name()),
                entry.name(),
            )
        {
            refuse(
                "/profile-name",
                format!("{} has this profile name too", quoted(other)),
                "give each its own",
            );
        }
        for at in entry.ports() {
            if let Some(name) = entry.text(&at)
                && let Some(other) = controllers.insert(name, entry.name())
            {
                refuse(
                    &at,
                    format!("{} is already a port of {}", quoted(name), quoted(other)),
                    "list it once",
                );
            }
        }
        for at in entry
            .ports()
            .into_iter()
            .chain(BASE_INTERFACES.map(String::from))
        {
            let Some(name) = entry
                .text(&at)
                .filter(|name| !name.is_empty() || !at.starts_with("/vxlan"))
            else {
                continue;
            };
            match network.interface(name) {
                None => bad_names.push((index, at)),
                Some(_) if name == entry.name() => {
                    refuse(&at, "the interface names itself".into(), "name another")
                }
                Some(other) if other.text("/state") == Some("absent") => {
                    refuse(
                        &at,
                        format!("{} is absent", quoted(name)),
                        "name another, or set its state to up",
                    );
                }
                Some(_) => {}
            }
        }
        check_lower(network, entry, report);
        let primary = "/link-aggregation/options/primary";
        if !flatcar
            && entry
                .text(primary)
                .and_then(|name| network.interface(name))
                .is_some_and(StateEntry::is_matched_by_mac)
        {
            let message = "this port is matched by MAC address, but primary works only with the kernel's name";
            entry.warn(
                report,
                primary,
                message,
                "use the kernel's name for it, or priority in ports-config",
            );
        }
    }
    for (index, at, message, hint) in refusals {
        if let Some(entry) = network.interfaces.get_mut(index) {
            Checker { entry, report }.refuse(&at, message, hint);
        }
    }
    for (index, at) in bad_names {
        if let Some(entry) = network.interfaces.get_mut(index) {
            Checker { entry, report }.check_name(&at);
        }
    }
    check_ports_have_no_ip(network, report);
}

/// Warns of a bond or VLAN whose ports or base interface cannot carry its traffic.
fn check_lower(network: &NmState, entry: &StateEntry, report: &mut Report) {
    if entry.is_down() {
        return;
    }
    if entry.kind() == "bond" && entry.ports().is_empty() {
        entry.warn(
            report,
            "/link-aggregation/port",
            "a bond with no port carries no traffic",
            "add a port",
        );
    }
    let at = "/vlan/base-iface";
    let Some(base) = entry.text(at).and_then(|name| network.interface(name)) else {
        return;
    };
    let name = quoted(base.name());
    if base.is_down() {
        entry.warn(
            report,
            at,
            format!("{name} is down, so the VLAN carries no traffic"),
            "set its state to up",
        );
    }
    if let Some((own, limit)) = entry.number("/mtu").zip(base.number("/mtu"))
        && (1..own).contains(&limit)
    {
        let message = format!("a VLAN's MTU cannot exceed its base's, and {name} has {limit}");
        entry.warn(
            report,
            "/mtu",
            message,
            format!("lower it, or raise that of {name}"),
        );
    }
}

/// NetworkManager ignores the addresses of a bond's or bridge's port.
fn check_ports_have_no_ip(network: &mut NmState, report: &mut Report) {
    let mut controllers = HashMap::new();
    for entry in network
        .interfaces
        .iter()
        .filter(|entry| entry.kind() != "vrf")
    {
        for name in entry.port_names() {
            controllers.insert(name.to_owned(), quoted(entry.name()));
        }
    }
    for entry in network.interfaces.iter_mut() {
        let Some(controller) = controllers.get(entry.name()) else {
            continue;
        };
        for family in ["ipv4", "ipv6"] {
            if entry.is_enabled(family) {
                let message = format!("a port of {controller} cannot have IP settings");
                Checker { entry, report }.refuse(
                    &format!("/{family}"),
                    message,
                    format!("move them to {controller}, or set enabled to false"),
                );
            }
        }
    }
}
