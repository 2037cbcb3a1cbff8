//! Checks routes, route rules and DNS against the interfaces that must carry them.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;

use super::entry::Entry;
use super::interface::{is_down, is_unmanaged};
use super::merge::Network;
use crate::host::{Report, is_dns_name, quoted};

const VIA: &str = "/next-hop-interface";
const GATEWAY: &str = "/next-hop-address";

pub(super) fn check(network: &mut Network, report: &mut Report<'_>) {
    let Network {
        interfaces,
        routes,
        rules,
        dns,
        ..
    } = network;
    for route in routes.iter_mut() {
        check_route(route, interfaces, report);
    }
    for route in routes.iter().filter(|route| !route.has_errors()) {
        check_gateway(route, routes, interfaces, report);
    }
    check_defaults(routes, report);
    for rule in rules {
        check_rule(rule, interfaces, report);
    }
    check_dns(dns, interfaces, report);
}

/// A negative one asks for the default.
pub(super) fn metric(route: &Entry) -> Option<i64> {
    route.number("/metric").filter(|metric| *metric >= 0)
}

/// Routes add up, so a machine's own gateway does not replace its profile's. Weights ask for several.
fn check_defaults(routes: &[Entry], report: &mut Report<'_>) {
    let mut seen = HashSet::new();
    for route in routes
        .iter()
        .filter(|route| !route.has_errors() && route.get("/weight").is_none())
    {
        let destination = route.text("/destination").and_then(parse_network);
        let table = route
            .number("/table-id")
            .filter(|table| *table != 0)
            .unwrap_or(254);
        if let Some(default) = destination.filter(|network| network.prefix_len() == 0)
            && !seen.insert((default, table, metric(route)))
        {
            let message = "an earlier default route has the same metric, so either may be used";
            let mend = "remove an earlier layer's route with \"state: absent\", or give them different metrics";
            route.warn(report, "", message, mend);
        }
    }
}

fn family(ip: IpAddr) -> &'static str {
    if ip.is_ipv6() { "ipv6" } else { "ipv4" }
}

fn find<'a>(interfaces: &'a [Entry], name: &str) -> Option<&'a Entry> {
    interfaces
        .iter()
        .find(|entry| entry.name() == name && entry.kind() != "ovs-bridge" && !is_unmanaged(entry))
}

pub(super) fn is_dynamic(interface: &Entry, family: &str) -> bool {
    interface.flag(&format!("/{family}/dhcp")) == Some(true)
}

/// IPv6 always has a link-local address.
fn carries(interface: &Entry, family: &str) -> bool {
    !is_unmanaged(interface)
        && interface.flag(&format!("/{family}/enabled")) == Some(true)
        && (family == "ipv6"
            || is_dynamic(interface, family)
            || interface.get("/ipv4/address/0").is_some())
}

pub(super) fn parse_network(text: &str) -> Option<IpNet> {
    text.parse()
        .ok()
        .or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

/// `nmstatectl show` prints an empty string for a value that is not set.
fn network_at(entry: &mut Entry, at: &str, report: &mut Report<'_>) -> Option<IpNet> {
    let text = entry.text(at).filter(|text| !text.is_empty())?;
    let network = parse_network(text);
    if network.is_none() {
        let message = format!("{} is not a network", quoted(text));
        entry.refuse(
            report,
            at,
            message,
            "write it like 192.0.2.0/24, or 0.0.0.0/0 or ::/0 for all addresses",
        );
    }
    network
}

fn check_route(route: &mut Entry, interfaces: &[Entry], report: &mut Report<'_>) {
    route.refuse_unsafe_text(report);
    for key in [
        "destination",
        "next-hop-address",
        "next-hop-interface",
        "source",
    ] {
        if route.value.get(key).is_some_and(|value| value == "") {
            route.remove(key);
        }
    }
    route.require(
        report,
        "/destination",
        "add it, such as 0.0.0.0/0 for the default route",
    );
    route.limit(report, "/metric", -1..=u32::MAX.into());
    let wanted = network_at(route, "/destination", report).map(|network| family(network.addr()));
    for at in [GATEWAY, "/source"] {
        let fits = |ip| wanted.is_none_or(|wanted| wanted == family(ip));
        if let Some(text) = route.text(at).filter(|text| !text.parse().is_ok_and(fits)) {
            let message = format!(
                "{} is not an address of the destination's IP version",
                quoted(text)
            );
            route.refuse(
                report,
                at,
                message,
                "give one address, with no prefix length",
            );
        }
    }
    // Routes such as blackholes lead to no interface.
    if route.get("/route-type").is_some() {
        return;
    }
    route.require(report, VIA, "name the interface that the route leaves by");
    let Some(name) = route.text(VIA) else { return };
    match (find(interfaces, name), wanted) {
        (None, _) => {
            let message = format!("there is no interface {}", quoted(name));
            route.refuse(
                report,
                VIA,
                message,
                "use a name from interfaces, or add the interface there",
            );
        }
        (Some(interface), _) if is_down(interface) => {
            let message = format!("{} is down", quoted(name));
            let mend = "set its state to up, or remove the route with \"state: absent\"";
            route.refuse(report, VIA, message, mend);
        }
        (Some(interface), Some(family))
            if !carries(interface, family) && !interface.has_errors() =>
        {
            let message = format!("{} has no {family} address", quoted(name));
            route.refuse(
                report,
                VIA,
                message,
                "give it an address or DHCP, or name another interface",
            );
        }
        _ => {}
    }
}

fn check_gateway(
    route: &Entry,
    routes: &[Entry],
    interfaces: &[Entry],
    report: &mut Report<'_>,
) -> Option<()> {
    let gateway: IpAddr = route.text(GATEWAY)?.parse().ok()?;
    let interface =
        find(interfaces, route.text(VIA)?).filter(|interface| !interface.has_errors())?;
    let subnets = interface
        .items(&format!("/{}/address", family(gateway)))
        .into_iter()
        .filter_map(|at| {
            let length = interface
                .number(&format!("{at}/prefix-length"))?
                .try_into()
                .ok()?;
            IpNet::new(interface.text(&format!("{at}/ip"))?.parse().ok()?, length).ok()
        });
    let on_link = routes
        .iter()
        .filter(|other| other.get(GATEWAY).is_none() && other.get(VIA) == route.get(VIA))
        .filter_map(|other| parse_network(other.text("/destination")?));
    let reachable = gateway.is_unspecified()
        || matches!(gateway, IpAddr::V6(ip) if ip.is_unicast_link_local())
        || is_dynamic(interface, family(gateway))
        || subnets
            .chain(on_link)
            .any(|network| network.contains(&gateway));
    (!reachable).then(|| {
        let message = format!("{gateway} is in no subnet of {}", quoted(interface.name()));
        route.warn(
            report,
            GATEWAY,
            message,
            "check it against the interface's address and prefix-length",
        );
    })
}

fn check_rule(rule: &mut Entry, interfaces: &[Entry], report: &mut Report<'_>) {
    rule.refuse_unsafe_text(report);
    // The nmstate crate counts up from the highest priority, for rules that have none.
    rule.limit(report, "/priority", -1..=i32::MAX.into());
    let (from, to) = (
        network_at(rule, "/ip-from", report),
        network_at(rule, "/ip-to", report),
    );
    let wanted = from.or(to).map(|network| family(network.addr()));
    if wanted.is_some() && to.is_some_and(|to| Some(family(to.addr())) != wanted) {
        rule.refuse(
            report,
            "/ip-to",
            "ip-from is of another IP version",
            "write one rule for each version",
        );
    }
    if wanted.is_none() && !rule.has_errors() {
        rule.require(
            report,
            "/family",
            "write ipv4 or ipv6, or add ip-from or ip-to",
        );
    }
    let Some(family) = wanted
        .or(rule.text("/family"))
        .filter(|_| !interfaces.iter().any(Entry::has_errors))
    else {
        return;
    };
    // NetworkManager keeps a rule in an interface's profile.
    let name = rule.text("/iif");
    if !interfaces
        .iter()
        .any(|entry| name.is_none_or(|name| name == entry.name()) && carries(entry, family))
    {
        let at = if name.is_some() { "/iif" } else { "" };
        let message = "no interface with an address of this IP version can hold the rule";
        rule.refuse(
            report,
            at,
            message,
            "give the interface an address or DHCP, or remove the rule",
        );
    }
}

fn check_dns(dns: &mut Entry, interfaces: &[Entry], report: &mut Report<'_>) {
    dns.refuse_unsafe_text(report);
    for at in dns.items("/server") {
        let Some(text) = dns.text(&at) else { continue };
        let ip = match text.split_once('%') {
            Some((ip, zone)) => find(interfaces, zone)
                .and(ip.parse::<Ipv6Addr>().ok())
                .map(IpAddr::V6),
            None => text.parse().ok(),
        };
        match ip.map(family) {
            None => dns.refuse(
                report,
                &at,
                format!("{} is not an IP address", quoted(text)),
                "give one in each item",
            ),
            Some(family)
                if !interfaces
                    .iter()
                    .any(|entry| carries(entry, family) || entry.has_errors()) =>
            {
                let message =
                    format!("no interface has an {family} address to reach this server from");
                dns.refuse(
                    report,
                    &at,
                    message,
                    "list an interface with an address or DHCP, or remove the server",
                );
            }
            Some(_) => {}
        }
    }
    for at in dns.items("/search") {
        let is_domain = |text: &str| {
            matches!(text, "." | "~.") || is_dns_name(text.strip_prefix('~').unwrap_or(text))
        };
        if let Some(text) = dns.text(&at).filter(|text| !is_domain(text)) {
            dns.refuse(
                report,
                &at,
                format!("{} is not a domain", quoted(text)),
                "give one in each item",
            );
        }
    }
    for at in dns.items("/options") {
        let is_plain = |text: &str| {
            text.bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"-_:".contains(&b))
        };
        if let Some(text) = dns.text(&at).filter(|text| !is_plain(text)) {
            dns.refuse(
                report,
                &at,
                format!("{} is not an option", quoted(text)),
                "give one in each item, as in ndots:2",
            );
        }
    }
}
