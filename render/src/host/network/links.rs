//! How interfaces refer to hardware and to each other: MAC matches, ports and base interfaces.

use std::collections::{HashMap, HashSet};

use kindling_schemas::Diagnostic;
use kindling_schemas::kinds::settings::InterfaceMatch;
use kindling_schemas::world::Layer;
use serde_json::{Value, json};

use super::REASON;
use super::entry::Entry;
use super::interface::{
    MAC_MEND, check_name, is_down, is_mac, is_matched_by_mac, is_plain_name, is_unmanaged,
};
use super::merge::Network;
use crate::host::{Report, flatcar, quoted};

const BASES: [&str; 5] = [
    "/vlan/base-iface",
    "/vxlan/base-iface",
    "/mac-vlan/base-iface",
    "/mac-vtap/base-iface",
    "/macsec/base-iface",
];

/// The places where an interface names its ports. Those of Open vSwitch need not be interfaces.
pub(super) fn ports(entry: &Entry) -> Vec<String> {
    let named = |list| {
        entry
            .items(list)
            .into_iter()
            .map(|item| item + "/name")
            .collect()
    };
    match entry.kind() {
        _ if is_unmanaged(entry) => Vec::new(),
        "bond" if entry.get("/link-aggregation/port").is_some() => {
            entry.items("/link-aggregation/port")
        }
        "bond" => named("/link-aggregation/ports-config"),
        "linux-bridge" => named("/bridge/port"),
        "vrf" => entry.items("/vrf/port"),
        _ => Vec::new(),
    }
}

/// Moves each `controller` into that interface's list of ports, which is what the outputs read.
fn fold_controllers(network: &mut Network) {
    let wish = |entry: &Entry| {
        Some((
            entry.name().to_owned(),
            entry.text("/controller")?.to_owned(),
        ))
    };
    let wishes: Vec<_> = network
        .interfaces
        .iter()
        .filter(|entry| !is_unmanaged(entry))
        .filter_map(wish)
        .collect();
    let mut listed = HashMap::new();
    for (port, name) in wishes {
        let Some(controller) = network
            .interfaces
            .find_mut(&name, |entry| !is_unmanaged(entry))
        else {
            continue;
        };
        let listed = listed.entry(name).or_insert_with(|| port_names(controller));
        if listed.contains(&port) || add_port(controller, &port) {
            let has_controller = |entry: &Entry| entry.get("/controller").is_some();
            while let Some(entry) = network.interfaces.find_mut(&port, has_controller) {
                entry.remove("controller");
            }
            listed.insert(port);
        }
    }
}

fn port_names(entry: &Entry) -> HashSet<String> {
    let places = ports(entry).into_iter();
    places
        .filter_map(|at| entry.text(&at))
        .map(String::from)
        .collect()
}

/// Tells whether the controller now lists the port.
fn add_port(controller: &mut Entry, port: &str) -> bool {
    let (section, key, item) = match controller.kind() {
        "bond"
            if controller.get("/link-aggregation/port").is_none()
                && controller.get("/link-aggregation/ports-config").is_some() =>
        {
            ("link-aggregation", "ports-config", json!({"name": port}))
        }
        "bond" => ("link-aggregation", "port", json!(port)),
        "linux-bridge" => ("bridge", "port", json!({"name": port})),
        "vrf" => ("vrf", "port", json!(port)),
        _ => return false,
    };
    let parent = format!("/{section}");
    if controller.get(&parent).is_none() {
        controller.set("", section, json!({}));
    }
    let at = format!("{parent}/{key}");
    if controller.get(&at).is_none() {
        controller.set(&parent, key, json!([]));
    }
    let list = controller
        .value
        .pointer_mut(&at)
        .and_then(Value::as_array_mut);
    list.map(|list| list.push(item)).is_some()
}

/// Adds the Ethernet interfaces that are only mentioned, and applies `network.interfaces`.
pub(super) fn complete(network: &mut Network, layers: &[Layer<'_>], report: &mut Report<'_>) {
    fold_controllers(network);
    let mut mentioned = Vec::new();
    for entry in network.interfaces.iter() {
        for at in ports(entry) {
            // A bad name is reported where it is mentioned.
            if let Some(name) = entry.text(&at).filter(|name| is_plain_name(name, 15))
                && network.interface(name).is_none()
            {
                mentioned.push((entry.origin(&at), name.to_owned()));
            }
        }
    }
    for ((layer, field), name) in mentioned {
        if network.interface(&name).is_none() {
            network
                .interfaces
                .push(Entry::of(layer, field, json!({"name": name})));
        }
    }

    let lists = layers.iter().enumerate().filter_map(|(index, layer)| {
        let given = layer.settings.network.as_ref()?;
        Some((index, given.interfaces_add_up, given.interfaces.as_ref()?))
    });
    let last = lists
        .clone()
        .rfind(|(_, adds_up, _)| !adds_up)
        .map(|(layer, ..)| layer);
    let mut matched = HashMap::new();
    for (layer, _, matches) in lists.filter(|(layer, adds_up, _)| *adds_up || Some(*layer) == last)
    {
        apply_matches(network, layer, matches, &mut matched, report);
    }
}

/// `matched` holds the address that an earlier list gave each name.
fn apply_matches<'a>(
    network: &mut Network,
    layer: usize,
    matches: &'a [InterfaceMatch],
    matched: &mut HashMap<&'a str, String>,
    report: &mut Report<'_>,
) {
    let mut mentioned = HashSet::new();
    for entry in network.interfaces.iter() {
        mentioned.extend(port_names(entry));
        mentioned.extend(
            BASES
                .iter()
                .filter_map(|at| entry.text(at))
                .map(String::from),
        );
    }
    let mut seen = HashSet::new();
    for (index, given) in matches.iter().enumerate() {
        let field = format!("network.interfaces[{index}]");
        let mac = given.mac_address.to_ascii_uppercase().replace('-', ":");
        let problem = if !is_mac(&mac, 6) {
            let message = format!("{} is not a MAC address", quoted(&given.mac_address));
            Some(Diagnostic::error(REASON, "macAddress", message, MAC_MEND))
        } else if !seen.insert(&given.name) {
            Some(Diagnostic::error(
                REASON,
                "name",
                format!("{} is listed twice", quoted(&given.name)),
                "keep one",
            ))
        } else if let Some(other) = matched
            .insert(&given.name, mac.clone())
            .filter(|other| *other != mac)
        {
            let message = format!(
                "an earlier layer matches {} to {other}",
                quoted(&given.name)
            );
            Some(Diagnostic::error(
                REASON,
                "macAddress",
                message,
                "make them equal, or use another name",
            ))
        } else {
            if network.interface(&given.name).is_none() && mentioned.contains(&given.name) {
                network.interfaces.push(Entry::of(
                    layer,
                    field.clone(),
                    json!({"name": given.name}),
                ));
            }
            match_by_mac(network, &given.name, mac, layer, &field)
        };
        if let Some(problem) = problem {
            report.add(layer, problem.under(&field));
        }
    }
}

fn match_by_mac(
    network: &mut Network,
    name: &str,
    mac: String,
    layer: usize,
    field: &str,
) -> Option<Diagnostic> {
    let Some(entry) = network.interfaces.find_mut(name, |_| true) else {
        let message = format!(
            "nmstate has no interface {}, so this has no effect",
            quoted(name)
        );
        return Some(Diagnostic::warning(
            "DoubtfulNetwork",
            "name",
            message,
            "use the name that nmstate uses",
        ));
    };
    if entry.kind() != "ethernet" {
        let message = format!("{} is not an Ethernet interface", quoted(name));
        return Some(Diagnostic::error(
            REASON,
            "name",
            message,
            "match its ports or its base interface",
        ));
    }
    let is_this = |at| entry.text(at).map(|known| known.eq_ignore_ascii_case(&mac));
    // `nmstatectl show` gives a bond's ports the bond's address, and their own as the permanent one.
    if is_this("/mac-address") == Some(false)
        && is_this("/permanent-mac-address") != Some(true)
        && entry.origin("/mac-address").0 >= layer
    {
        let message = format!("nmstate gives {} another mac-address", quoted(name));
        return Some(Diagnostic::error(
            REASON,
            "macAddress",
            message,
            "make them equal, or remove one",
        ));
    }
    entry.set("", "identifier", "mac-address");
    entry.overlay_one(layer, format!("{field}.macAddress"), "mac-address", mac);
    None
}

pub(super) fn check(network: &mut Network, report: &mut Report<'_>) {
    let mut refusals = Vec::new();
    let mut bad_names = Vec::new();
    let (mut macs, mut profiles, mut controllers) =
        (HashMap::new(), HashMap::new(), HashMap::new());
    for (index, entry) in network
        .interfaces
        .iter()
        .enumerate()
        .filter(|(_, entry)| !is_unmanaged(entry))
    {
        let mut refuse =
            |at: &str, message, mend| refusals.push((index, at.to_owned(), message, mend));
        if let Some(mac) = entry
            .text("/mac-address")
            .filter(|_| is_matched_by_mac(entry))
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
        for at in ports(entry) {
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
        for at in ports(entry).into_iter().chain(BASES.map(String::from)) {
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
        if flatcar(report.layers).is_none()
            && entry
                .text(primary)
                .and_then(|name| network.interface(name))
                .is_some_and(is_matched_by_mac)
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
    for (index, at, message, mend) in refusals {
        if let Some(entry) = network.interfaces.get_mut(index) {
            entry.refuse(report, &at, message, mend);
        }
    }
    for (index, at) in bad_names {
        if let Some(entry) = network.interfaces.get_mut(index) {
            check_name(entry, &at, report);
        }
    }
    check_ports_have_no_ip(network, report);
}

/// Warns of an interface that what lies under it cannot carry.
fn check_lower(network: &Network, entry: &Entry, report: &mut Report<'_>) {
    if is_down(entry) {
        return;
    }
    if entry.kind() == "bond" && ports(entry).is_empty() {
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
    if is_down(base) {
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
fn check_ports_have_no_ip(network: &mut Network, report: &mut Report<'_>) {
    let mut controllers = HashMap::new();
    for entry in network
        .interfaces
        .iter()
        .filter(|entry| entry.kind() != "vrf")
    {
        let names = ports(entry).into_iter().filter_map(|at| entry.text(&at));
        controllers.extend(names.map(|name| (name.to_owned(), quoted(entry.name()))));
    }
    for entry in network.interfaces.iter_mut() {
        let Some(controller) = controllers.get(entry.name()) else {
            continue;
        };
        for family in ["/ipv4", "/ipv6"] {
            if entry.flag(&format!("{family}/enabled")) == Some(true) {
                let message = format!("a port of {controller} cannot have IP settings");
                entry.refuse(
                    report,
                    family,
                    message,
                    format!("move them to {controller}, or set enabled to false"),
                );
            }
        }
    }
}
