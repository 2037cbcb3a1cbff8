//! The network as dracut's kernel arguments, for a machine that needs it in order to fetch its config.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use ipnet::IpNet;
use itertools::Itertools;
use kindling_schemas::diagnostic::quoted;
use kindling_schemas::resolve::network::{NmState, StateEntry, is_blank};
use kindling_schemas::resolve::{Report, keyfile};
use serde_json::Value;

use super::routing::{GATEWAY, VIA, destination, is_dynamic, metric};
use crate::host::syntax::is_alphanumeric_or;

/// The types that dracut knows. They are in the order of their arguments, since a port must be declared before
/// its bond or bridge.
const KINDS: [&str; 4] = ["ethernet", "bond", "vlan", "linux-bridge"];

/// The fields of an interface that the arguments carry, or that change nothing. Any other gets a warning.
const CARRIED: [(&str, &str); 5] = [
    (
        "",
        "name type state identifier description profile-name mtu ipv4 ipv6 link-aggregation vlan bridge",
    ),
    ("/ipv4", "enabled dhcp address"),
    ("/ipv6", "enabled dhcp autoconf address"),
    ("/link-aggregation", "mode options port"),
    ("/vlan", "id base-iface"),
];

/// Returns the arguments, or none if no interface has an address. `keyfiles` are those generated from the network.
pub(super) fn arguments(
    network: &NmState,
    keyfiles: &BTreeMap<String, String>,
    hostname: &str,
    report: &mut Report,
) -> Vec<String> {
    let mut line = Line {
        network,
        hostname,
        report,
        links: vec![],
        names: HashMap::new(),
        words: vec![],
    };
    line.choose_links();
    for link in line.links.clone() {
        line.name_link(link);
    }
    for link in line.links.clone() {
        line.declare(link, keyfiles.get(link.name()).map_or("", String::as_str));
    }
    let mut routes = line.routes();
    let mut has_address = false;
    for link in line.links.clone() {
        has_address |= line.configure(link, &mut routes);
    }
    for Route {
        destination,
        gateway,
        link,
        ..
    } in routes
    {
        let destination = if destination.addr().is_ipv6() {
            format!("[{destination}]")
        } else {
            destination.to_string()
        };
        line.words.push(format!(
            "rd.route={destination}:{}:{}",
            bracketed(gateway),
            line.name(link)
        ));
    }
    line.dns();
    for bridge in network
        .interfaces
        .iter()
        .filter(|entry| is_empty_bridge(network, entry))
    {
        let message =
            "the arguments leave out a bridge with no port, since dracut would choose one for it";
        let hint = "if the fetch needs it, add a port, or give the installer the keyfiles";
        if has_address {
            bridge.warn(line.report, "", message, hint);
        } else {
            bridge.report_error(
                line.report,
                "",
                format!("{message}, and nothing else has an address"),
                hint,
            );
        }
    }
    if has_address { line.words } else { Vec::new() }
}

fn is_empty_bridge(network: &NmState, entry: &StateEntry) -> bool {
    entry.kind() == "linux-bridge"
        && entry.is_up()
        && !entry
            .port_names()
            .filter_map(|name| network.interface(name))
            .any(StateEntry::is_up)
}

/// The kernel's command line, as it is being written.
struct Line<'a> {
    network: &'a NmState,
    hostname: &'a str,
    report: &'a mut Report,
    links: Vec<&'a StateEntry>,
    /// The interfaces that need another name in the initramfs.
    names: HashMap<&'a str, String>,
    words: Vec<String>,
}

/// A route of the main table that leaves by an interface.
pub(super) struct Route<'a> {
    pub(super) entry: &'a StateEntry,
    destination: IpNet,
    gateway: Option<IpAddr>,
    pub(super) link: &'a str,
}

impl<'a> Route<'a> {
    pub(super) fn of(entry: &'a StateEntry) -> Option<Self> {
        entry.is_in_main_table().then_some(Self {
            entry,
            destination: destination(entry)?,
            gateway: entry.ip(GATEWAY).filter(|ip| !ip.is_unspecified()),
            link: entry.text(VIA)?,
        })
    }

    /// Returns the gateway, if this is a default route.
    pub(super) fn default_gateway(&self) -> Option<IpAddr> {
        self.gateway.filter(|_| self.destination.prefix_len() == 0)
    }
}

/// Takes an interface's default route of one IP version out of `routes`, and returns its gateway.
pub(super) fn take_gateway(
    routes: &mut Vec<Route<'_>>,
    link: &str,
    is_ipv6: bool,
) -> Option<IpAddr> {
    let is_its = |route: &mut Route<'_>| {
        route.link == link
            && route
                .default_gateway()
                .is_some_and(|ip| ip.is_ipv6() == is_ipv6)
    };
    routes.extract_if(.., is_its).next()?.gateway
}

/// Returns the routes with the preferred ones first: by metric, and then the later layer's.
pub(super) fn by_preference(network: &NmState) -> Vec<&StateEntry> {
    let mut routes = Vec::from_iter(&network.routes);
    routes.sort_by_key(|route| (metric(route).unwrap_or(100), Reverse(route.last_layer())));
    routes
}

impl<'a> Line<'a> {
    fn leave_out(&mut self, entry: &StateEntry, at: &str) {
        entry.warn(
            self.report,
            at,
            "kernel arguments cannot express this, so it is not in effect during the fetch",
            "if the fetch needs it, give the installer the keyfiles",
        );
    }

    fn leave_out_others(&mut self, entry: &StateEntry, at: &str, carried: &str) {
        for (key, value) in entry
            .get(at)
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
        {
            if !is_blank(value) && !carried.split(' ').any(|known| known == key) {
                self.leave_out(entry, &format!("{at}/{key}"));
            }
        }
    }

    fn link(&self, name: &str) -> Option<&'a StateEntry> {
        self.links.iter().copied().find(|link| link.name() == name)
    }

    fn name(&self, name: &str) -> String {
        self.names.get(name).map_or(name, String::as_str).to_owned()
    }

    fn choose_links(&mut self) {
        let network = self.network;
        for entry in network
            .interfaces
            .iter()
            .filter(|entry| entry.is_up() && !is_empty_bridge(network, entry))
        {
            let base = entry
                .text("/vlan/base-iface")
                .and_then(|name| network.interface(name));
            if base.is_some_and(|base| is_empty_bridge(network, base)) {
                self.leave_out(entry, "/vlan/base-iface");
                continue;
            }
            if !KINDS.contains(&entry.kind()) {
                self.leave_out(entry, "/type");
                continue;
            }
            self.links.push(entry);
            for (at, carried) in CARRIED {
                let mac = if entry.is_matched_by_mac() {
                    " mac-address"
                } else {
                    ""
                };
                self.leave_out_others(entry, at, &format!("{carried}{mac}"));
            }
            self.leave_out_others(entry, "/bridge", "port");
            for port in entry.items("/bridge/port") {
                self.leave_out_others(entry, &port, "name");
            }
        }
        self.links
            .sort_by_key(|link| KINDS.iter().position(|kind| *kind == link.kind()));
    }

    fn name_link(&mut self, link: &'a StateEntry) {
        let name = link.name();
        let number = |text: &str| text.parse::<i64>().ok();
        let (candidates, why) = if let Some(id) = link.number("/vlan/id") {
            let digits = name
                .strip_prefix("vlan")
                .or(name.split_once('.').map(|(_, digits)| digits));
            if digits.and_then(number) == Some(id) {
                return;
            }
            let base = self
                .links
                .iter()
                .position(|base| Some(base.name()) == link.text("/vlan/base-iface"));
            let names = [
                format!("vlan{id}"),
                format!("link{}.{id}", base.unwrap_or(self.links.len())),
            ];
            (names, "dracut takes a VLAN's id from its name")
        } else if link.is_matched_by_mac()
            && (name.len() > 15 || name.strip_prefix("eth").and_then(number).is_some())
        {
            let index = self.names.len();
            let names = [format!("nic{index}"), format!("bootnic{index}")];
            (
                names,
                "ifname= needs a name of at most 15 characters that the kernel never gives itself",
            )
        } else {
            return;
        };
        let is_free = |new: &String| {
            self.network.interface(new).is_none() && self.names.values().all(|taken| taken != new)
        };
        match candidates.into_iter().find(is_free) {
            Some(new) => {
                let message = format!("the arguments call this interface {new}, since {why}");
                link.warn(
                    self.report,
                    "/name",
                    message,
                    format!("to have one name, call it {new}"),
                );
                self.names.insert(name, new);
            }
            None => link.report_error(self.report, "/name", why, "rename the interface"),
        }
    }

    /// Returns the name of the port or base interface at this place.
    fn lower(&mut self, link: &StateEntry, at: &str) -> Option<String> {
        let name = link.text(at)?;
        let Some(lower) = self.network.interface(name) else {
            return Some(name.into());
        };
        if !KINDS.contains(&lower.kind()) || link.kind() == "bond" && lower.kind() != "ethernet" {
            let message = format!(
                "kernel arguments cannot put a {} on {}",
                link.kind(),
                quoted(name)
            );
            link.report_error(self.report, at, message, "give the installer the keyfiles");
        }
        (link.kind() == "vlan" || self.link(name).is_some()).then(|| self.name(name))
    }

    fn declare(&mut self, link: &StateEntry, keyfile: &str) {
        let name = self.name(link.name());
        let ports = link
            .ports()
            .iter()
            .filter_map(|at| self.lower(link, at))
            .join(",");
        match link.kind() {
            "ethernet" => {
                let mac = link
                    .text("/mac-address")
                    .filter(|_| link.is_matched_by_mac());
                // udev compares the address as text, and the kernel's is in lower case.
                self.words
                    .extend(mac.map(|mac| format!("ifname={name}:{}", mac.to_ascii_lowercase())));
            }
            "vlan" => {
                let Some(base) = self.lower(link, "/vlan/base-iface") else {
                    return;
                };
                self.words.push(format!("vlan={name}:{base}"));
                let idle = format!("ip=:::::{base}:off");
                if link
                    .text("/vlan/base-iface")
                    .and_then(|base| self.link(base))
                    .is_none()
                    && !self.words.contains(&idle)
                {
                    self.words.push(idle);
                }
            }
            _ if ports.is_empty() => {
                link.report_error(
                    self.report,
                    "",
                    "dracut would give a bond with no port one of its own choice",
                    "add a port, or give the installer the keyfiles",
                );
            }
            "bond" => {
                let options = self.bond_options(link, keyfile);
                self.words
                    .push(format!("bond={name}:{ports}:{options}{}", mtu(link)));
            }
            _ => self.words.push(format!("bridge={name}:{ports}")),
        }
    }

    /// Returns a bond's options from its keyfile, which spells them as the kernel does.
    fn bond_options(&mut self, link: &StateEntry, keyfile: &str) -> String {
        let mut options = Vec::new();
        for option in keyfile::settings(keyfile).filter(|setting| setting.section == "bond") {
            let key = option.key;
            let value = if key == "primary" {
                self.name(option.value)
            } else {
                option.value.to_owned()
            };
            if is_alphanumeric_or(&value, "-_.+") {
                options.push(format!("{key}={value}"));
            } else {
                self.leave_out(link, &format!("/link-aggregation/options/{key}"));
            }
        }
        // The mode decides which other options are allowed.
        options.sort_by_key(|option| !option.starts_with("mode="));
        options.join(",")
    }

    /// Returns the routes that the arguments can express, the preferred ones first.
    fn routes(&mut self) -> Vec<Route<'a>> {
        let mut routes: Vec<Route<'a>> = Vec::new();
        for entry in by_preference(self.network) {
            match Route::of(entry) {
                // With no metrics, a fallback could win over the route that it stands in for.
                Some(route)
                    if self.link(route.link).is_some()
                        && !entry.has("/route-type")
                        && routes
                            .iter()
                            .all(|known| known.destination != route.destination) =>
                {
                    let carried = "destination next-hop-address next-hop-interface table-id state";
                    self.leave_out_others(entry, "", carried);
                    routes.push(route);
                }
                _ => self.leave_out(entry, ""),
            }
        }
        for rule in &self.network.rules {
            self.leave_out(rule, "");
        }
        routes
    }

    /// Writes the `ip=` arguments, takes their gateways out of `routes`, and returns whether there is an address.
    fn configure(&mut self, link: &StateEntry, routes: &mut Vec<Route<'a>>) -> bool {
        let name = self.name(link.name());
        let hostname = self.hostname;
        let mtu = mtu(link);
        let addresses = link.static_addresses();
        for (_, address) in &addresses {
            let gateway = take_gateway(routes, link.name(), address.addr().is_ipv6());
            self.words
                .push(static_ip(*address, gateway, hostname, &name) + &mtu);
        }
        let mut dynamic = Vec::new();
        for (family, method) in [("ipv4", "dhcp"), ("ipv6", "dhcp6")] {
            if !link.is_enabled(family) {
                continue;
            }
            if is_dynamic(link, family) {
                dynamic.push(method);
            } else if family == "ipv6"
                && (link.items("/ipv6/address").is_empty() || link.is_on("/ipv6/autoconf"))
            {
                // dracut can ask neither for a link-local address alone, nor for autoconf without DHCPv6.
                self.leave_out(link, "/ipv6");
            }
        }
        // This comes last, because `none` turns off each IP version that has no address yet.
        if !dynamic.is_empty() {
            self.words.push(format!(
                "ip=::::{hostname}:{name}:{}{mtu}",
                dynamic.join(",")
            ));
        }
        if !addresses.is_empty() || !dynamic.is_empty() {
            return true;
        }
        let has_it = |other: &&StateEntry| other.port_names().any(|port| port == link.name());
        // Anything but a port would wait for DHCP. A bond sets its ports' MTU.
        let controller = self.links.iter().copied().find(has_it);
        if controller.is_none_or(|controller| controller.kind() != "bond" && !mtu.is_empty()) {
            self.words.push(format!("ip=:::::{name}:off{mtu}"));
        }
        false
    }

    fn dns(&mut self) {
        let Some(dns) = &self.network.dns else { return };
        self.leave_out_others(dns, "", "server");
        for at in dns.items("/server") {
            match dns.ip(&at) {
                None => self.leave_out(dns, &at),
                server => self.words.push(format!("nameserver={}", bracketed(server))),
            }
        }
    }
}

/// Returns the optional last field of `ip=` and `bond=`.
pub(super) fn mtu(link: &StateEntry) -> String {
    link.number("/mtu")
        .filter(|mtu| *mtu > 0)
        .map(|mtu| format!(":{mtu}"))
        .unwrap_or_default()
}

/// Returns the `ip=` of a static address, without its optional last fields.
pub(super) fn static_ip(
    address: IpNet,
    gateway: Option<IpAddr>,
    hostname: &str,
    name: &str,
) -> String {
    let (ip, gateway) = (bracketed(Some(address.addr())), bracketed(gateway));
    let mask = match address {
        IpNet::V4(address) => address.netmask().to_string(),
        IpNet::V6(address) => address.prefix_len().to_string(),
    };
    format!("ip={ip}::{gateway}:{mask}:{hostname}:{name}:none")
}

pub(super) fn bracketed(ip: Option<IpAddr>) -> String {
    match ip {
        Some(IpAddr::V6(ip)) => format!("[{ip}]"),
        Some(ip) => ip.to_string(),
        None => String::new(),
    }
}
