//! IPv6 settings, routes, route rules and the resolver's options.

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;
use kindling_schemas::resolve::network::StateEntry;

use crate::host::network::checker::Checker;
use crate::host::network::routing::{destination, is_dynamic, parse_network};
use crate::host::syntax::is_hex;

const DUID_KINDS: [&str; 6] = [
    "ll",
    "llt",
    "lease",
    "stable-ll",
    "stable-llt",
    "stable-uuid",
];

pub(super) fn check_ipv6(entry: &mut Checker<'_>) {
    if !entry.is_enabled("ipv6") {
        return;
    }
    if is_dynamic(entry, "ipv6") {
        let hint = format!(
            "give 3 to 130 bytes such as 00:01:02, or one of {}",
            DUID_KINDS.join(", ")
        );
        entry.check_text("/ipv6/dhcp-duid", is_duid, "a DUID", &hint);
    }
    drop_link_local_only(entry);
    let at = "/ipv6/addr-gen-mode";
    let has_token = entry
        .text("/ipv6/token")
        .is_some_and(|it| !matches!(it, "" | "::"));
    match entry.text(at) {
        None | Some("eui64" | "EUI64") => {}
        Some(_) if has_token => {
            let hint = "remove it, or set addr-gen-mode to eui64";
            entry.refuse("/ipv6/token", "a token works only with eui64", hint);
        }
        Some("stable-privacy" | "STABLE-PRIVACY") => {}
        Some(_) => {
            let hint = "write eui64 or stable-privacy";
            entry.warn(at, "NMState does not know this mode", hint);
        }
    }
}

/// The nmstate crate writes no link-local address, yet takes one for a static address beside which DNS may go.
fn drop_link_local_only(entry: &mut StateEntry) {
    let is_link_local = |at: &String| {
        let ip = entry.address(at).map(|address| address.addr());
        matches!(ip, Some(IpAddr::V6(ip)) if ip.is_unicast_link_local())
    };
    let addresses = entry.items("/ipv6/address");
    if !is_dynamic(entry, "ipv6") && !addresses.is_empty() && addresses.iter().all(is_link_local) {
        entry.remove("/ipv6/address");
    }
}

fn is_duid(text: &str) -> bool {
    let is_byte = |digits: &str| (1..=2).contains(&digits.len()) && is_hex(digits);
    let bytes = if text.split(':').all(is_byte) {
        text.split(':').count()
    } else if is_hex(text) && text.len().is_multiple_of(2) {
        text.len() / 2
    } else {
        0
    };
    matches!(text, "" | "LL" | "LLT") || DUID_KINDS.contains(&text) || (3..=130).contains(&bytes)
}

pub(super) fn check_route(route: &mut Checker<'_>) {
    if route.has("/route-type") && route.has("/weight") {
        route.refuse(
            "/weight",
            "a route that leads nowhere cannot have a weight",
            "remove it",
        );
    }
    let is_reserved = |it: IpNet| matches!(it, IpNet::V4(it) if it.prefix_len() >= 8 && it.addr().octets()[0] == 0);
    if !route.has("/route-type") && destination(route).is_some_and(is_reserved) {
        route.refuse(
            "/destination",
            "no route can lead to 0.0.0.0/8",
            "write 0.0.0.0/0 for the default route",
        );
    }
}

pub(super) fn check_rule(rule: &mut Checker<'_>) {
    let mut networks = ["/ip-from", "/ip-to"]
        .into_iter()
        .filter_map(|at| parse_network(rule.text(at)?));
    let is_v6 = networks.any(|it| it.addr().is_ipv6()) || rule.text("/family") == Some("ipv6");
    for at in ["/suppress-prefix-length", "/suppress_prefixlength"] {
        rule.limit(at, 0..=if is_v6 { 128 } else { 32 });
        if rule.has(at) && rule.has("/action") {
            rule.refuse(
                at,
                "this works only in a rule that looks up a table",
                "remove it, or remove action",
            );
        }
    }
}

pub(super) fn check_dns_options(dns: &mut Checker<'_>) {
    let mut seen = HashSet::new();
    for at in dns.items("/options") {
        let is_sound = |text: &str| {
            text.split_once(':')
                .is_none_or(|(_, n)| n.parse::<u16>().is_ok())
        };
        dns.check_text(
            &at,
            is_sound,
            "an option",
            "give a number after the colon, as in ndots:2",
        );
        let name = dns.text(&at).and_then(|text| text.split(':').next());
        if name.is_some_and(|name| !seen.insert(name.to_owned())) {
            dns.warn(
                &at,
                "only the first of this option has an effect",
                "keep one",
            );
        }
    }
}
