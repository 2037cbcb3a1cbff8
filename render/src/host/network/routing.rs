//! Checks routes, route rules and DNS against the interfaces that must carry them.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv6Addr};

use ipnet::IpNet;
use kindling_schemas::diagnostic::quoted;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::{Interfaces, NmState, StateEntry, family_of};

use super::checker::Checker;
use super::unsafe_text::refuse_unsafe_text;
use crate::host::syntax::{is_alphanumeric_or, is_dns_name};

pub(super) const VIA: &str = "/next-hop-interface";
pub(super) const GATEWAY: &str = "/next-hop-address";

pub(super) fn check(network: &mut NmState, report: &mut Report) {
    let NmState {
        interfaces,
        routes,
        rules,
        dns,
        ..
    } = network;
    for entry in routes.iter_mut() {
        check_route(&mut Checker { entry, report }, interfaces);
    }
    let subnets = subnets(interfaces, routes);
    for route in routes.iter().filter(|route| !route.has_errors()) {
        check_gateway(route, &subnets, interfaces, report);
    }
    check_defaults(routes, report);
    // An interface with an error may have been meant to carry either IP version.
    let has_errors = interfaces.iter().any(StateEntry::has_errors);
    let mut carried = vec!["ipv4", "ipv6"];
    carried.retain(|family| has_errors || interfaces.iter().any(|entry| carries(entry, family)));
    for entry in rules {
        let rule = &mut Checker { entry, report };
        let family = check_rule(rule);
        if let Some(family) = family.filter(|_| !has_errors) {
            check_rule_holder(rule, &family, interfaces, &carried);
        }
    }
    if let Some(entry) = dns {
        check_dns(&mut Checker { entry, report }, interfaces, &carried);
    }
}

/// Returns a route's metric. A negative one asks for the default, and counts as none.
pub(super) fn metric(route: &StateEntry) -> Option<i64> {
    route.number("/metric").filter(|metric| *metric >= 0)
}

pub(super) fn destination(route: &StateEntry) -> Option<IpNet> {
    parse_network(route.text("/destination")?)
}

/// Warns of two default routes that tie. Routes add up, so a machine's own gateway does not replace its profile's.
/// Routes with weights are meant to tie.
fn check_defaults(routes: &[StateEntry], report: &mut Report) {
    let mut seen = HashSet::new();
    for route in routes
        .iter()
        .filter(|route| !route.has_errors() && !route.has("/weight"))
    {
        let table = route
            .number("/table-id")
            .filter(|table| *table != 0)
            .unwrap_or(254);
        if let Some(default) = destination(route).filter(|network| network.prefix_len() == 0)
            && !seen.insert((default, table, metric(route)))
        {
            let message = "an earlier default route has the same metric, so either may be used";
            let hint = "remove an earlier layer's route with \"state: absent\", or give them different metrics";
            route.warn(report, "", message, hint);
        }
    }
}

pub(super) fn is_dynamic(interface: &StateEntry, family: &str) -> bool {
    interface.is_on(&format!("/{family}/dhcp"))
}

/// Returns whether the interface has an address of this IP version. With IPv6 it always has a link-local one.
fn carries(interface: &StateEntry, family: &str) -> bool {
    !interface.is_unmanaged()
        && interface.is_enabled(family)
        && (family == "ipv6" || is_dynamic(interface, family) || interface.has("/ipv4/address/0"))
}

pub(super) fn parse_network(text: &str) -> Option<IpNet> {
    text.parse()
        .ok()
        .or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

/// Checks and returns the network at a place. An empty string stands for none.
fn network_at(entry: &mut Checker<'_>, at: &str) -> Option<IpNet> {
    let is_valid = |text: &str| text.is_empty() || parse_network(text).is_some();
    entry.check_text(
        at,
        is_valid,
        "a network",
        "write it like 192.0.2.0/24, or 0.0.0.0/0 or ::/0 for all addresses",
    );
    parse_network(entry.text(at)?)
}

fn check_route(route: &mut Checker<'_>, interfaces: &Interfaces) {
    refuse_unsafe_text(route);
    for at in ["/destination", GATEWAY, VIA, "/source"] {
        route.remove_if_empty(at);
    }
    route.require(
        "/destination",
        "add it, such as 0.0.0.0/0 for the default route",
    );
    route.limit("/metric", -1..=u32::MAX.into());
    let wanted = network_at(route, "/destination").map(|network| family_of(network.addr()));
    for at in [GATEWAY, "/source"] {
        let fits = |ip| wanted.is_none_or(|wanted| wanted == family_of(ip));
        let what = "an address of the destination's IP version";
        route.check_text(
            at,
            |text| text.parse().is_ok_and(fits),
            what,
            "give one address, with no prefix length",
        );
    }
    // Routes such as blackholes lead to no interface.
    if route.has("/route-type") {
        return;
    }
    route.require(VIA, "name the interface that the route leaves by");
    let Some(name) = route.text(VIA) else { return };
    let (message, hint) = match (interfaces.find(name, StateEntry::can_have_ip), wanted) {
        (None, _) => (
            format!("there is no interface {}", quoted(name)),
            "use a name from interfaces, or add the interface there",
        ),
        (Some(interface), _) if interface.is_down() => (
            format!("{} is down", quoted(name)),
            "set its state to up, or remove the route with \"state: absent\"",
        ),
        (Some(interface), Some(family))
            if !carries(interface, family) && !interface.has_errors() =>
        {
            (
                format!("{} has no {family} address", quoted(name)),
                "give it an address or DHCP, or name another interface",
            )
        }
        _ => return,
    };
    route.refuse(VIA, message, hint);
}

/// The networks that each interface reaches with no gateway, by its name.
type Subnets<'a> = HashMap<&'a str, HashSet<IpNet>>;

fn subnets<'a>(interfaces: &'a Interfaces, routes: &'a [StateEntry]) -> Subnets<'a> {
    let mut subnets = Subnets::new();
    for interface in interfaces.iter() {
        subnets
            .entry(interface.name())
            .or_default()
            .extend(interface.addresses().map(|address| address.trunc()));
    }
    for route in routes.iter().filter(|route| !route.has(GATEWAY)) {
        if let Some((name, destination)) = route.text(VIA).zip(destination(route)) {
            subnets.entry(name).or_default().insert(destination.trunc());
        }
    }
    subnets
}

fn check_gateway(
    route: &StateEntry,
    subnets: &Subnets<'_>,
    interfaces: &Interfaces,
    report: &mut Report,
) -> Option<()> {
    let gateway = route.ip(GATEWAY)?;
    let interface = interfaces
        .find(route.text(VIA)?, StateEntry::can_have_ip)
        .filter(|interface| !interface.has_errors())?;
    let subnets = subnets.get(interface.name())?;
    let mut enclosing = std::iter::successors(Some(IpNet::from(gateway)), IpNet::supernet);
    let reachable = gateway.is_unspecified()
        || matches!(gateway, IpAddr::V6(ip) if ip.is_unicast_link_local())
        || is_dynamic(interface, family_of(gateway))
        || enclosing.any(|network| subnets.contains(&network));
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

/// Returns the rule's IP version, if it has one.
fn check_rule(rule: &mut Checker<'_>) -> Option<String> {
    refuse_unsafe_text(rule);
    // The nmstate crate counts up from the highest priority, for rules that have none.
    rule.limit("/priority", -1..=i32::MAX.into());
    let from = network_at(rule, "/ip-from");
    let to = network_at(rule, "/ip-to");
    let wanted = from.or(to).map(|network| family_of(network.addr()));
    if to.is_some_and(|to| Some(family_of(to.addr())) != wanted) {
        rule.refuse(
            "/ip-to",
            "ip-from is of another IP version",
            "write one rule for each version",
        );
    }
    if wanted.is_none() && !rule.has_errors() {
        rule.require("/family", "write ipv4 or ipv6, or add ip-from or ip-to");
    }
    wanted.or(rule.text("/family")).map(String::from)
}

/// NetworkManager keeps a rule in an interface's profile. `carried` has the IP versions that some interface has.
fn check_rule_holder(
    rule: &mut Checker<'_>,
    family: &str,
    interfaces: &Interfaces,
    carried: &[&str],
) {
    let name = rule.text("/iif");
    let has_holder = match name {
        Some(name) => interfaces
            .find(name, |entry| carries(entry, family))
            .is_some(),
        None => carried.contains(&family),
    };
    if !has_holder {
        let at = if name.is_some() { "/iif" } else { "" };
        let message = "no interface with an address of this IP version can hold the rule";
        rule.refuse(
            at,
            message,
            "give the interface an address or DHCP, or remove the rule",
        );
    }
}

fn check_dns(dns: &mut Checker<'_>, interfaces: &Interfaces, carried: &[&str]) {
    refuse_unsafe_text(dns);
    for at in dns.items("/server") {
        let Some(text) = dns.text(&at) else { continue };
        let ip = match text.split_once('%') {
            Some((ip, zone)) => interfaces
                .find(zone, StateEntry::can_have_ip)
                .and(ip.parse::<Ipv6Addr>().ok())
                .map(IpAddr::V6),
            None => text.parse().ok(),
        };
        match ip.map(family_of) {
            None => dns.refuse(
                &at,
                format!("{} is not an IP address", quoted(text)),
                "give one in each item",
            ),
            Some(family) if !carried.contains(&family) => {
                let message =
                    format!("no interface has an {family} address to reach this server from");
                dns.refuse(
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
        dns.check_text(&at, is_domain, "a domain", "give one in each item");
    }
    for at in dns.items("/options") {
        let is_plain = |text: &str| is_alphanumeric_or(text, "-_:");
        dns.check_text(
            &at,
            is_plain,
            "an option",
            "give one in each item, as in ndots:2",
        );
    }
}
