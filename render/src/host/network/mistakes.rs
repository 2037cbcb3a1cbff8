//! Warns of addresses that are valid, but that hardly anybody means.

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::{NmState, StateEntry};

use super::routing::{GATEWAY, VIA, destination};

pub(super) fn check(network: &NmState, report: &mut Report) {
    let routes = || network.routes.iter().filter(|route| !route.has_errors());
    let gateways: HashSet<_> = routes()
        .filter_map(|route| route.text(VIA).zip(route.ip(GATEWAY)))
        .collect();
    // The addresses at the ends of each interface's subnets.
    let mut reserved = HashSet::new();
    for entry in network.interfaces.managed() {
        if entry.has_errors() || entry.kind() == "loopback" {
            continue;
        }
        check_mac(entry, report);
        check_vlan_name(entry, report);
        for (at, address) in entry.static_addresses() {
            let (at, ip) = (at + "/ip", address.addr());
            let message = if gateways.contains(&(entry.name(), ip)) {
                format!("{ip} is this interface's gateway too")
            } else if ends(address).any(|end| end == ip) {
                format!(
                    "{ip} is the first or last address of {}, which no host may have",
                    address.trunc()
                )
            } else if ip.is_loopback() || ip == IpAddr::from([255; 4]) {
                format!("no other host can reach {ip}")
            } else {
                reserved.extend(ends(address).map(|end| (entry.name(), end)));
                continue;
            };
            entry.warn(
                report,
                &at,
                message,
                "give the machine's own address, and check prefix-length",
            );
        }
    }
    for route in routes().filter(|route| !route.has("/route-type")) {
        check_gateway(route, &reserved, report);
    }
}

/// Returns the addresses that a subnet keeps for itself. One of two addresses or fewer keeps none.
fn ends(subnet: IpNet) -> impl Iterator<Item = IpAddr> {
    let has_room = subnet.prefix_len() + 1 < subnet.max_prefix_len();
    let broadcast = subnet.addr().is_ipv4().then(|| subnet.broadcast());
    [subnet.network()]
        .into_iter()
        .chain(broadcast)
        .filter(move |_| has_room)
}

fn check_gateway(route: &StateEntry, reserved: &HashSet<(&str, IpAddr)>, report: &mut Report) {
    let via = route.text(VIA).unwrap_or_default();
    match route.ip(GATEWAY) {
        None if destination(route).is_some_and(|network| network.prefix_len() == 0) => {
            route.warn(
                report,
                GATEWAY,
                "the default route has no gateway",
                "give the router's address, or 0.0.0.0 or :: if the link needs none",
            );
        }
        // The first address of an IPv6 subnet stands for any of its routers.
        Some(ip) if ip.is_multicast() || ip.is_ipv4() && reserved.contains(&(via, ip)) => {
            let message = format!("{ip} cannot be a router's address");
            route.warn(
                report,
                GATEWAY,
                message,
                "check it against the interface's subnet",
            );
        }
        _ => {}
    }
}

fn check_mac(entry: &StateEntry, report: &mut Report) {
    let at = "/mac-address";
    let Some(mac) = entry.text(at).filter(|_| entry.kind() != "infiniband") else {
        return;
    };
    let first = mac
        .get(..2)
        .and_then(|pair| u8::from_str_radix(pair, 16).ok());
    let message = if mac == "00:00:00:00:00:00" {
        "no interface has a MAC address of zeros"
    } else if first.is_some_and(|byte| byte & 1 == 1) {
        "this is a multicast MAC address, which no interface has"
    } else {
        return;
    };
    entry.warn(
        report,
        at,
        message,
        "copy the address from the NIC's label or the BMC",
    );
}

/// A cluster hands over the number that YAML has read, so only the name can show that 0100 became 64.
fn check_vlan_name(entry: &StateEntry, report: &mut Report) {
    let name = entry.name();
    let after_dot = name.rsplit_once('.').map(|(_, digits)| digits);
    let Some(digits) = after_dot.or(name.strip_prefix("vlan")) else {
        return;
    };
    let Some((named, id)) = digits
        .parse::<i64>()
        .ok()
        .zip(entry.number("/vlan/id"))
        .filter(|(named, id)| named != id)
    else {
        return;
    };
    let hint = if i64::from_str_radix(digits, 8) == Ok(id) {
        format!("write {named} with no zero before it, since YAML reads that as octal")
    } else if after_dot.is_some() {
        "make the two agree".into()
    } else {
        // Names such as vlan0 and vlan1 often only count the VLANs.
        return;
    };
    entry.warn(
        report,
        "/vlan/id",
        format!("the id is {id}, but the name says {named}"),
        hint,
    );
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::host::testing::rendered;

    #[test]
    fn only_addresses_that_cannot_work_get_a_warning() {
        let (address, gateway) = (Some("interfaces[0]"), Some("routes.config[0]"));
        for (ip, length, via, place) in [
            ("192.0.2.10", 24, "192.0.2.1", None),
            ("192.0.2.0", 31, "192.0.2.1", None),
            ("192.0.2.255", 23, "192.0.2.1", None),
            ("192.0.2.10", 24, "0.0.0.0", None),
            ("2001:db8::ff", 120, "2001:db8::", None),
            ("192.0.2.1", 24, "192.0.2.1", address),
            ("192.0.2.127", 25, "192.0.2.1", address),
            ("2001:db8::", 64, "2001:db8::1", address),
            ("2001:db8::1", 64, "2001:DB8:0::1", address),
            ("192.0.2.10", 24, "192.0.2.255", gateway),
            ("192.0.2.10", 24, "", gateway),
            ("2001:db8::10", 64, "", gateway),
        ] {
            let (family, default) = if ip.contains(':') {
                ("ipv6", "::/0")
            } else {
                ("ipv4", "0.0.0.0/0")
            };
            let host = rendered([json!({"network": {"nmstate": {
                "interfaces": [{"name": "e", family: {"address": [{"ip": ip, "prefix-length": length}]}}],
                "routes": {"config": [{"destination": default, "next-hop-address": via, "next-hop-interface": "e"}]},
            }}})]);
            assert_eq!(host.problems.len(), place.iter().count(), "{ip} {via}");
            let is_there = |field: &String| place.is_some_and(|place| field.contains(place));
            assert!(
                host.errors().is_empty() && host.warnings().iter().all(is_there),
                "{ip} {via}"
            );
        }
    }

    #[test]
    fn a_vlans_name_is_held_against_its_id() {
        for (name, id, warnings) in [
            ("e.100", 100, 0),
            ("vlan1", 222, 0),
            ("vlan100", 64, 1),
            ("e.100", 101, 1),
        ] {
            let vlan = json!({"name": name, "type": "vlan", "vlan": {"id": id, "base-iface": "e"}});
            let host = rendered([json!({"network": {"nmstate": {"interfaces": [vlan]}}})]);
            assert_eq!(host.warnings().len(), warnings, "{name}");
        }
    }
}
