//! The network as kernel arguments for Flatcar, whose initramfs has a parser of its own.
//!
//! That is `parse-ip-for-networkd.sh` in flatcar/bootengine. It reads only `ip=`, and halts the boot on one that has
//! neither an address nor DHCP. Each becomes a file that matches a NIC by name, and networkd uses one file for a NIC.

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;
use kindling_schemas::Reason;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::{NmState, StateEntry, is_blank};

use super::kargs::{Route, bracketed, by_preference, mtu, static_ip, take_gateway};
use super::routing::is_dynamic;

const OTHER_WAY: &str = "if the fetch needs it, put the config on the disk with flatcar-install -i";

/// A way for a NIC to get an address.
#[derive(Clone, Copy)]
enum Method {
    Static(IpNet),
    /// Flatcar turns on both versions of DHCP, and IPv6 autoconfiguration, whichever is asked for.
    Dynamic {
        is_ipv6: bool,
    },
}

/// Returns one argument for each NIC that has an address.
pub(super) fn arguments(network: &NmState, hostname: &str, report: &mut Report) -> Vec<String> {
    let mut gateways = gateways(network, report);
    let (nics, others): (Vec<_>, Vec<_>) = network
        .interfaces
        .iter()
        .filter(|entry| entry.is_up() && !methods(entry).is_empty())
        .partition(|entry| entry.kind() == "ethernet");
    for entry in others {
        let message = format!("Flatcar's initramfs cannot make a {}", entry.kind());
        let has_gateway = gateways
            .extract_if(.., |it| it.link == entry.name())
            .count()
            > 0;
        if nics.is_empty() || has_gateway {
            let hint =
                "fetch over a plain NIC, or put the config on the disk with flatcar-install -i";
            report.add(
                entry
                    .origin("/type")
                    .error(Reason::UnsupportedOnFlatcar, message, hint),
            );
        } else {
            entry.warn(
                report,
                "/type",
                message + ", so the fetch goes without it",
                OTHER_WAY,
            );
        }
    }
    let mut servers = servers(network, report);
    let words: Vec<_> = nics
        .into_iter()
        .filter_map(|nic| argument(nic, hostname, &mut gateways, &mut servers, report))
        .collect();
    for gateway in gateways {
        leave_out(gateway.entry, "", report);
    }
    if let Some(dns) = network.dns.as_ref().filter(|_| !words.is_empty()) {
        for server in servers.iter().filter(|server| !server.is_used) {
            leave_out(dns, &server.at, report);
        }
    }
    words
}

fn leave_out(entry: &StateEntry, at: &str, report: &mut Report) {
    let message =
        "Flatcar's kernel arguments cannot express this, so it is not in effect during the fetch";
    entry.warn(report, at, message, OTHER_WAY);
}

/// Returns the preferred default route of each IP version. It warns of every other route.
fn gateways<'a>(network: &'a NmState, report: &mut Report) -> Vec<Route<'a>> {
    let (mut gateways, mut versions) = (Vec::new(), HashSet::new());
    for entry in by_preference(network) {
        let is_first_default = |route: &Route<'_>| {
            route
                .default_gateway()
                .is_some_and(|ip| versions.insert(ip.is_ipv6()))
        };
        match Route::of(entry).filter(is_first_default) {
            Some(route) => gateways.push(route),
            None => leave_out(entry, "", report),
        }
    }
    for rule in &network.rules {
        leave_out(rule, "", report);
    }
    gateways
}

struct Server {
    at: String,
    ip: IpAddr,
    is_used: bool,
}

fn servers(network: &NmState, report: &mut Report) -> Vec<Server> {
    let Some(dns) = &network.dns else {
        return Vec::new();
    };
    for at in ["/search", "/options"] {
        if !dns.get(at).is_none_or(is_blank) {
            leave_out(dns, at, report);
        }
    }
    let mut servers = Vec::new();
    for at in dns.items("/server") {
        match dns.ip(&at) {
            Some(ip) => servers.push(Server {
                at,
                ip,
                is_used: false,
            }),
            None => leave_out(dns, &at, report),
        }
    }
    servers
}

/// Returns each way in which the interface gets an address, with its place.
fn methods(entry: &StateEntry) -> Vec<(String, Method)> {
    let addresses = entry.static_addresses().into_iter();
    let mut methods = Vec::from_iter(addresses.map(|(at, address)| (at, Method::Static(address))));
    for (family, is_ipv6) in [("ipv4", false), ("ipv6", true)] {
        let autoconf = is_ipv6 && entry.is_on("/ipv6/autoconf");
        if entry.is_enabled(family) && (is_dynamic(entry, family) || autoconf) {
            methods.push((format!("/{family}"), Method::Dynamic { is_ipv6 }));
        }
    }
    methods
}

impl Method {
    fn is_ipv6(self) -> bool {
        match self {
            Self::Static(address) => address.addr().is_ipv6(),
            Self::Dynamic { is_ipv6 } => is_ipv6,
        }
    }

    /// Orders the methods by how likely each is to reach the server. The least is the best.
    fn rank(self, gateways: &[IpAddr]) -> (u8, bool) {
        let rank = match self {
            Self::Static(address) if gateways.iter().any(|ip| address.contains(ip)) => 0,
            Self::Static(_) if gateways.iter().any(|ip| ip.is_ipv6() == self.is_ipv6()) => 1,
            Self::Dynamic { is_ipv6: false } => 2,
            Self::Static(_) => 3,
            Self::Dynamic { is_ipv6: true } => 4,
        };
        (rank, self.is_ipv6())
    }
}

/// Writes a NIC's argument. It takes its gateway out of `gateways`, and marks the servers that it names.
fn argument(
    nic: &StateEntry,
    hostname: &str,
    gateways: &mut Vec<Route<'_>>,
    servers: &mut [Server],
    report: &mut Report,
) -> Option<String> {
    check_name(nic, report);
    let name = nic.name();
    let own: Vec<_> = gateways
        .iter()
        .filter(|it| it.link == name)
        .filter_map(Route::default_gateway)
        .collect();
    let mut methods = methods(nic);
    methods.sort_by_key(|(_, method)| method.rank(&own));
    let ((_, method), rest) = methods.split_first()?;
    for (at, other) in rest {
        if !matches!(
            (method, other),
            (Method::Dynamic { .. }, Method::Dynamic { .. })
        ) {
            let message = "Flatcar takes one ip= for each interface, so this is not in effect during the fetch";
            nic.warn(report, at, message, OTHER_WAY);
        }
    }
    let gateway = take_gateway(gateways, name, method.is_ipv6());
    let start = match *method {
        Method::Static(address) => static_ip(address, gateway, hostname, name),
        Method::Dynamic { is_ipv6 } => {
            let dhcp = if is_ipv6 { "dhcp6" } else { "dhcp" };
            format!("ip=::{}::{hostname}:{name}:{dhcp}", bracketed(gateway))
        }
    };
    let dns = dns_fields(*method, servers);
    if dns.is_empty() {
        return Some(start + &mtu(nic));
    }
    // The same fields hold either the servers or the MTU.
    if nic
        .number("/mtu")
        .is_some_and(|mtu| !matches!(mtu, 0 | 1500))
    {
        leave_out(nic, "/mtu", report);
    }
    Some(start + &dns)
}

/// Returns the last fields of `ip=`, which hold up to two servers.
fn dns_fields(method: Method, servers: &mut [Server]) -> String {
    let reachable = servers
        .iter_mut()
        .filter(|it| it.ip.is_ipv6() == method.is_ipv6());
    let mut fields = String::new();
    for server in reachable.take(2) {
        server.is_used = true;
        fields += &format!(":{}", bracketed(Some(server.ip)));
        // Older parsers know a server by its first digit, and would take the field after fd00::53 for a MAC address.
        if !server
            .ip
            .to_string()
            .starts_with(|c: char| c.is_ascii_digit())
        {
            break;
        }
    }
    fields
}

/// The parser has no `ifname=`, so only the kernel's name selects a NIC.
fn check_name(nic: &StateEntry, report: &mut Report) {
    if !nic.is_matched_by_mac() {
        if nic.has("/mac-address") {
            leave_out(nic, "/mac-address", report);
        }
        return;
    }
    let message =
        "Flatcar's initramfs selects an interface by the kernel's name, and not by MAC address";
    if nic.name().len() <= 15
        && ["en", "eth"]
            .iter()
            .any(|start| nic.name().starts_with(start))
    {
        nic.warn(
            report,
            "/name",
            message,
            "check that the kernel gives it this name",
        );
    } else {
        let hint = "give it the kernel's name, such as eno1";
        report.add(
            nic.origin("/name")
                .error(Reason::UnsupportedOnFlatcar, message, hint),
        );
    }
}

#[cfg(test)]
mod tests {
    use kindling_schemas::resolve::Report;
    use serde_json::{Value, json};

    use crate::host::testing::resolved;

    /// Returns the arguments, and each problem's severity and field.
    fn kargs(state: Value) -> (String, Vec<String>) {
        let machine = resolved([json!({"os": "Flatcar", "network": {"nmstate": state}})]);
        let mut report = Report::default();
        let words = super::super::kernel_arguments(&machine, "w", &mut report);
        let problems = report.finish().into_iter().map(|it| {
            format!(
                "{:?} {}",
                it.severity,
                it.field.trim_start_matches("spec.network.nmstate.")
            )
        });
        (words.join(" "), problems.collect())
    }

    fn address(ip: &str, length: u8) -> Value {
        json!({"address": [{"ip": ip, "prefix-length": length}]})
    }

    fn default_route(gateway: &str, via: &str) -> Value {
        let destination = if gateway.contains(':') {
            "::/0"
        } else {
            "0.0.0.0/0"
        };
        json!({"config": [{"destination": destination, "next-hop-address": gateway, "next-hop-interface": via}]})
    }

    #[test]
    fn a_nic_gets_the_address_that_reaches_its_gateway_and_two_servers_of_that_version() {
        let (line, problems) = kargs(json!({
            "interfaces": [{"name": "e1", "mtu": 9000, "ipv4": address("192.0.2.10", 24),
                            "ipv6": address("2001:db8::10", 64)}],
            "routes": default_route("2001:db8::1", "e1"),
            "dns-resolver": {"config": {"server": ["192.0.2.53", "2001:db8::53", "2001:db8::54", "2001:db8::55"]}},
        }));
        let expected =
            "ip=[2001:db8::10]::[2001:db8::1]:64:w:e1:none:[2001:db8::53]:[2001:db8::54]";
        assert_eq!(line, expected);
        let fields = [
            "interfaces[0].ipv4.address[0]",
            "interfaces[0].mtu",
            "dns-resolver.config.server[0]",
            "dns-resolver.config.server[3]",
        ];
        assert_eq!(problems, fields.map(|field| format!("Warning {field}")));
    }

    #[test]
    fn dhcp_is_one_word_for_both_versions() {
        let nic =
            json!({"name": "e1", "mtu": 9000, "ipv4": {"dhcp": true}, "ipv6": {"autoconf": true}});
        let state = json!({"interfaces": [{"name": "idle"}, nic, {"name": "e2", "ipv6": {"autoconf": true}}]});
        assert_eq!(
            kargs(state),
            ("ip=::::w:e1:dhcp:9000 ip=::::w:e2:dhcp6".into(), vec![])
        );
    }

    #[test]
    fn a_bond_is_an_error_unless_the_fetch_can_do_without_it() {
        for (via, gateway, severity) in [
            ("e1", "192.0.2.1", "Warning"),
            ("b", "198.51.100.1", "Error"),
        ] {
            let (_, problems) = kargs(json!({
                "interfaces": [
                    {"name": "b", "type": "bond", "bond": {"mode": 1, "port": ["e2"]},
                     "ipv4": address("198.51.100.10", 24)},
                    {"name": "e1", "ipv4": address("192.0.2.10", 24)},
                ],
                "routes": default_route(gateway, via),
            }));
            assert_eq!(problems, [format!("{severity} interfaces[0].type")]);
        }
    }

    #[test]
    fn a_match_by_mac_address_needs_a_name_that_the_kernel_could_give() {
        for (name, severity) in [("eno1", "Warning"), ("uplink", "Error")] {
            let nic = json!({"name": name, "identifier": "mac-address", "mac-address": "52:54:00:00:00:01",
                "ipv4": {"dhcp": true}});
            let (line, problems) = kargs(json!({"interfaces": [nic]}));
            assert_eq!(problems, [format!("{severity} interfaces[0].name")]);
            assert!(!line.contains("ifname"));
        }
    }
}
