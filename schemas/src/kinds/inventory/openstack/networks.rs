//! The sections `networks` and `services`: addresses, routes and DNS.

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Item, Translation};
use crate::nmstate::default_route;

const NETWORK_KEYS: [&str; 11] = [
    "id",
    "network_id",
    "type",
    "link",
    "ip_address",
    "netmask",
    "gateway",
    "routes",
    "services",
    "dns_nameservers",
    "dns_search",
];
const ROUTE_KEYS: [&str; 5] = ["network", "netmask", "gateway", "metric", "services"];

impl<'a> Translation<'a> {
    pub(super) fn add_network(&mut self, network: &Item<'a>) {
        self.warn_of_others(network, |key| NETWORK_KEYS.contains(&key));
        let link = self.require(network, "link");
        let Some((index, name)) = link.and_then(|link| self.link(&link)) else {
            return;
        };
        let (family, is_static) = match network.text("type") {
            Some("ipv4") => ("ipv4", true),
            Some("ipv6") => ("ipv6", true),
            Some("ipv4_dhcp") => ("ipv4", false),
            Some("ipv6_dhcp" | "ipv6_slaac" | "ipv6_dhcpv6-stateful" | "ipv6_dhcpv6-stateless") => {
                ("ipv6", false)
            }
            _ => {
                return self.refuse(
                    network.path.join("type"),
                    "this is no type of network",
                    "write ipv4, ipv6, ipv4_dhcp, ipv6_dhcp or ipv6_slaac",
                );
            }
        };
        self.set(index, &[family, "enabled"], true.into());
        self.note(&format!("interfaces[{index}].{family}"), &network.path);
        if is_static {
            self.add_address(index, family, network);
        } else {
            self.set(index, &[family, "dhcp"], true.into());
            // The router's advertisement decides between the ways of IPv6, and gives the route in each.
            if family == "ipv6" {
                self.set(index, &[family, "autoconf"], true.into());
            }
        }
        if let Some(gateway) = network.get("gateway") {
            self.note(
                &format!("routes.config[{}]", self.routes.len()),
                &gateway.path,
            );
            self.routes
                .push(default_route(family, gateway.value, &name));
        }
        for route in self.list(network, "routes") {
            self.add_route(&route, &name);
        }
        self.add_services(network);
        let servers = self.list(network, "dns_nameservers");
        self.servers.extend(servers);
        let domains = self.list(network, "dns_search");
        self.domains.extend(domains);
    }

    fn add_address(&mut self, index: usize, family: &str, network: &Item<'a>) {
        let Some(address) = self.prefix(network, "ip_address") else {
            return;
        };
        let known = self
            .interfaces
            .get_mut(index)
            .map(|it| it[family]["address"].take());
        let mut list = match known {
            Some(Value::Array(list)) => list,
            _ => Vec::new(),
        };
        let at = format!("interfaces[{index}].{family}.address[{}]", list.len());
        self.note(&at, &network.path.join("ip_address"));
        self.note(
            &format!("{at}.prefix-length"),
            &network.path.join("netmask"),
        );
        list.push(json!({"ip": address.addr(), "prefix-length": address.prefix_len()}));
        self.set(index, &[family, "address"], list.into());
    }

    fn add_route(&mut self, route: &Item<'a>, interface: &Value) {
        self.warn_of_others(route, |key| ROUTE_KEYS.contains(&key));
        self.add_services(route);
        let Some(destination) = self.prefix(route, "network") else {
            return;
        };
        let at = format!("routes.config[{}]", self.routes.len());
        self.note(&at, &route.path);
        let mut entry =
            json!({"destination": destination.to_string(), "next-hop-interface": interface});
        for (key, field) in [("next-hop-address", "gateway"), ("metric", "metric")] {
            self.note(&format!("{at}.{key}"), &route.path.join(field));
            if let Some(given) = route.get(field) {
                entry[key] = given.value.clone();
            }
        }
        self.routes.push(entry);
    }

    /// Reads an address whose length follows it after a slash, or is given by `netmask` as a mask or a number.
    fn prefix(&mut self, item: &Item<'a>, key: &str) -> Option<IpNet> {
        let given = self.require(item, key)?;
        let text = given.value.as_str().unwrap_or_default();
        if let Ok(whole) = text.parse() {
            return Some(whole);
        }
        let Ok(ip) = text.parse::<IpAddr>() else {
            self.refuse(
                given.path,
                "this is not an IP address",
                "write it like 192.0.2.10 or 2001:db8::10",
            );
            return None;
        };
        let mask = self.require(item, "netmask")?;
        let text = super::links::id(mask.value);
        let length = match text.parse::<IpAddr>() {
            Ok(mask) if mask.is_ipv6() == ip.is_ipv6() => ipnet::ip_mask_to_prefix(mask).ok(),
            _ => text.parse().ok(),
        };
        let prefix = length.and_then(|length| IpNet::new(ip, length).ok());
        if prefix.is_none() {
            let hint = "write it like 255.255.255.0 or ffff:ffff:ffff:ffff::";
            self.refuse(mask.path, "this is no mask for the address", hint);
        }
        prefix
    }

    pub(super) fn add_services(&mut self, parent: &Item<'a>) {
        for service in self.list(parent, "services") {
            if service.text("type") == Some("dns") {
                let address = self.require(&service, "address");
                self.servers.extend(address);
            } else {
                self.warn(
                    service.path,
                    "Kindling reads only services of the type dns",
                    "remove it, or give the setting in a BootProfile",
                );
            }
        }
    }

    /// Returns the lists of the resolver that have items, without repeats.
    pub(super) fn dns(&mut self) -> Vec<(&'static str, Vec<Value>)> {
        let is_ipv6 = |server: &Item<'_>| server.value.as_str().is_some_and(|it| it.contains(':'));
        let has = |family| self.interfaces.iter().any(|it| it.get(family).is_some());
        let (has_ipv4, has_ipv6) = (has("ipv4"), has("ipv6"));
        // One list of servers often serves hosts of either IP version.
        let (mut servers, unreachable): (Vec<_>, Vec<_>) = (std::mem::take(&mut self.servers)
            .into_iter())
        .partition(|it| has_ipv4 == has_ipv6 || is_ipv6(it) == has_ipv6);
        for server in unreachable {
            self.warn(
                server.path,
                "no network is of this server's IP version, so it is left out",
                "remove it",
            );
        }
        // NetworkManager keeps the servers of each version together.
        let first = servers.first().map(is_ipv6);
        servers.sort_by_key(|server| Some(is_ipv6(server)) != first);
        let mut lists = Vec::new();
        for (key, mut items) in [
            ("server", servers),
            ("search", std::mem::take(&mut self.domains)),
        ] {
            let mut seen = HashSet::new();
            items.retain(|item| seen.insert(item.value));
            for (index, item) in items.iter().enumerate() {
                self.note(&format!("dns-resolver.config.{key}[{index}]"), &item.path);
            }
            if !items.is_empty() {
                lists.push((key, items.iter().map(|item| item.value.clone()).collect()));
            }
        }
        lists
    }
}
