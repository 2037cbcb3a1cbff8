//! Routes, route rules and DNS, each of which networkd keeps in some interface's file.

use std::collections::HashMap;
use std::net::IpAddr;

use ipnet::IpNet;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::{NmState, family_of};

use super::fields::{Fields, NONZERO_U32, U32};
use super::link::Link;
use crate::host::network::routing::parse_network;

const REJECTIONS: [&str; 3] = ["blackhole", "unreachable", "prohibit"];
/// As in NMState, rules with no priority count up from here, or from the highest that is given.
const FIRST_PRIORITY: i64 = 30000;

/// Says which link's file is to hold a route or a rule, by its position among the links.
struct Holders<'a> {
    by_name: &'a HashMap<&'a str, usize>,
    /// The first link that carries each IP version.
    by_family: HashMap<&'static str, usize>,
    /// For each table and IP version, the link of the first route in that table that carries it.
    by_table: HashMap<(i64, &'static str), usize>,
}

impl<'a> Holders<'a> {
    fn new(network: &NmState, links: &[Link<'_>], by_name: &'a HashMap<&'a str, usize>) -> Self {
        let mut holders = Self {
            by_name,
            by_family: HashMap::new(),
            by_table: HashMap::new(),
        };
        for family in ["ipv4", "ipv6"] {
            let first = links.iter().position(|link| link.carries(family));
            holders.by_family.extend(first.map(|index| (family, index)));
            for route in &network.routes {
                let link = holders.carrying(links, route.text("/next-hop-interface"), family);
                if let Some((table, index)) = route.number("/table-id").zip(link) {
                    holders.by_table.entry((table, family)).or_insert(index);
                }
            }
        }
        holders
    }

    /// Returns the link of this name, if it carries this IP version.
    fn carrying(&self, links: &[Link<'_>], name: Option<&str>, family: &str) -> Option<usize> {
        let index = *self.by_name.get(name?)?;
        links.get(index)?.carries(family).then_some(index)
    }
}

pub(super) fn configure(
    network: &NmState,
    links: &mut [Link<'_>],
    positions: &HashMap<&str, usize>,
    report: &mut Report,
) {
    let holders = Holders::new(network, links, positions);
    let mut finish = |fields: Fields<'_>, placed: Option<()>| match placed {
        Some(()) => fields.refuse_unread(report),
        None => {
            fields.refuse(
                report,
                "",
                "no interface that is up can hold this",
                "give one an address of this IP version, or remove this",
            );
        }
    };
    for fields in network.routes.iter().map(Fields::of) {
        let placed = route(&fields, &holders, links);
        finish(fields, placed);
    }
    let given = network
        .rules
        .iter()
        .filter_map(|rule| rule.number("/priority"));
    let mut priority = given.fold(FIRST_PRIORITY - 1, i64::max);
    for fields in network.rules.iter().map(Fields::of) {
        let priority = fields
            .number_or_default("/priority", U32)
            .unwrap_or_else(|| {
                priority += 1;
                priority
            });
        let placed = rule(&fields, priority, network, &holders, links);
        finish(fields, placed);
    }
    for fields in network.dns.iter().map(Fields::of) {
        let placed = dns(&fields, links);
        finish(fields, placed);
    }
}

fn prefix(fields: &Fields<'_>, at: &str) -> Option<IpNet> {
    fields.parsed(at, parse_network).as_ref().map(IpNet::trunc)
}

fn address(fields: &Fields<'_>, at: &str) -> Option<IpAddr> {
    fields
        .parsed(at, |text| text.parse::<IpAddr>().ok())
        .filter(|ip| !ip.is_unspecified())
}

fn route(fields: &Fields<'_>, holders: &Holders<'_>, links: &mut [Link<'_>]) -> Option<()> {
    let destination = prefix(fields, "/destination")?;
    fields.default_flag("/lock-mtu", false);
    fields.default_flag("/quickack", false);
    let rejection = fields.word("/route-type", &REJECTIONS);
    // `nmstatectl show` says that a route to nowhere leaves by the loopback.
    let via = fields
        .text("/next-hop-interface")
        .filter(|_| rejection.is_none());
    let holder = match via {
        Some(name) => holders.by_name.get(name),
        None => holders.by_family.get(family_of(destination.addr())),
    };
    let network = &mut links.get_mut(*holder?)?.network;
    network.begin("Route");
    network.set("Route", "Destination", destination);
    network.set_some("Route", "Type", rejection);
    network.set_some("Route", "Gateway", address(fields, "/next-hop-address"));
    network.set_some("Route", "PreferredSource", address(fields, "/source"));
    network.set_some("Route", "Metric", fields.number_or_default("/metric", U32));
    network.set_some(
        "Route",
        "Table",
        fields.number_or_default("/table-id", NONZERO_U32),
    );
    Some(())
}

fn rule(
    fields: &Fields<'_>,
    priority: i64,
    all: &NmState,
    holders: &Holders<'_>,
    links: &mut [Link<'_>],
) -> Option<()> {
    const RULE: &str = "RoutingPolicyRule";
    let (from, to) = (prefix(fields, "/ip-from"), prefix(fields, "/ip-to"));
    let version = match from.or(to).map(|prefix| family_of(prefix.addr())) {
        Some(version) => fields.word("/family", &[version]).unwrap_or(version),
        None => fields.word("/family", &["ipv4", "ipv6"])?,
    };
    let table = fields.number_or_default("/route-table", NONZERO_U32);
    // The kernel knows an interface that is matched by MAC address by another name.
    let by_name = |name| {
        all.interface(name)
            .filter(|entry| !entry.is_matched_by_mac())
            .map(|_| name)
    };
    let incoming = fields.parsed("/iif", by_name);

    // A rule lasts while its interface is up, so it goes with the routes that it leads to.
    let in_table = table.and_then(|table| holders.by_table.get(&(table, version)));
    let otherwise = in_table.or(holders.by_family.get(version)).copied();
    let holder = holders.carrying(links, incoming, version).or(otherwise)?;
    let network = &mut links.get_mut(holder)?.network;
    network.begin(RULE);
    network.set(RULE, "Family", version);
    network.set(RULE, "Priority", priority);
    network.set_some(RULE, "From", from);
    network.set_some(RULE, "To", to);
    network.set_some(RULE, "Table", table);
    network.set_some(RULE, "IncomingInterface", incoming);
    network.set_some(RULE, "Type", fields.word("/action", &REJECTIONS));
    network.set_some(
        RULE,
        "SuppressPrefixLength",
        fields
            .number("/suppress-prefix-length", 0..=128)
            .or_else(|| fields.number("/suppress_prefixlength", 0..=128)),
    );
    fields.default_value("/fwmark", &["0", "0x0"]);
    if let Some(mark) = fields.number("/fwmark", NONZERO_U32) {
        let mask = fields.number("/fwmask", NONZERO_U32).unwrap_or(*U32.end());
        network.set(RULE, "FirewallMark", format_args!("{mark}/{mask}"));
    }
    Some(())
}

/// Every interface that could reach a server gets it, since systemd-resolved asks through each.
fn dns(fields: &Fields<'_>, links: &mut [Link<'_>]) -> Option<()> {
    let mut add = |key, value: &str, holds: &dyn Fn(&Link<'_>) -> bool| {
        let holders = links.iter_mut().filter(|link| holds(link));
        holders
            .map(|link| link.network.set("Network", key, value))
            .reduce(|(), ()| ())
    };
    for at in fields.entry.items("/server") {
        let text = fields.parsed(&at, Some)?;
        let (ip, zone) = text
            .split_once('%')
            .map_or((text, None), |(ip, zone)| (ip, Some(zone)));
        let ip: IpAddr = ip.parse().ok()?;
        let holds = |link: &Link<'_>| {
            link.carries(family_of(ip)) && zone.is_none_or(|zone| zone == link.name())
        };
        add("DNS", &ip.to_string(), &holds)?;
    }
    for at in fields.entry.items("/search") {
        // It has been checked to be a domain.
        add("Domains", fields.parsed(&at, Some)?, &|link| {
            link.carries("ipv4") || link.carries("ipv6")
        })?;
    }
    Some(())
}
