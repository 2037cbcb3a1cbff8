//! Linux bridges and those of Open vSwitch: their options, and their ports' VLANs.

use kindling_schemas::resolve::network::{StateEntry, is_mac};
use serde_json::Value;

use crate::host::network::checker::Checker;

fn at(option: &str) -> String {
    format!("/bridge/options/{option}")
}

pub(super) fn check_linux(entry: &mut Checker<'_>) {
    entry.limit(&at("mac-ageing-time"), 0..=1_000_000);
    entry.limit(&at("vlan-default-pvid"), 0..=4094);
    check_group(entry);
    let size = entry.number(&at("hash-max"));
    if size.is_some_and(|size| size.count_ones() != 1) {
        entry.refuse(
            &at("hash-max"),
            "the size is not a power of two",
            "give one, such as 4096",
        );
    }
    for port in entry.items("/bridge/port") {
        entry.limit(&format!("{port}/stp-priority"), 0..=63);
        entry.limit(&format!("{port}/stp-path-cost"), 0..=65535);
        let vlan = format!("{port}/vlan");
        check_port_vlans(entry, &vlan);
        check_linux_port_vlans(entry, &vlan);
    }
}

fn check_group(entry: &mut Checker<'_>) {
    entry.remove_if_empty(&at("group-addr"));
    let is_group = |text: &str| {
        let upper = text.to_ascii_uppercase();
        let last = upper.strip_prefix("01:80:C2:00:00:0");
        is_mac(text, 6) && last.is_some_and(|last| !matches!(last, "1" | "2" | "3"))
    };
    entry.check_text(
        &at("group-addr"),
        is_group,
        "a group address for the spanning tree",
        "give 01:80:C2:00:00:00, or one that ends in 04 to 0F",
    );
    for mask in ["group-forward-mask", "group-fwd-mask"].map(at) {
        if entry.number(&mask).is_some_and(|mask| mask & 0b111 != 0) {
            let message = "a bridge cannot forward STP, pause or LACP frames";
            entry.refuse(&mask, message, "clear the three lowest bits");
        }
    }
}

/// Returns the first and last VLAN of an item of `trunk-tags`.
fn trunk_range(entry: &StateEntry, item: &str) -> Option<(i64, i64)> {
    let number = |key| entry.number(&format!("{item}/{key}"));
    let single = number("id").map(|id| (id, id));
    single.or(number("id-range/min").zip(number("id-range/max")))
}

fn check_port_vlans(entry: &mut Checker<'_>, vlan: &str) {
    let items = entry.items(&format!("{vlan}/trunk-tags"));
    for item in &items {
        if trunk_range(entry, item).is_some_and(|(min, max)| min > max) {
            let at = format!("{item}/id-range");
            entry.refuse(&at, "min is above max", "swap them");
        }
    }
    let has_tag = entry.is_positive(&format!("{vlan}/tag"));
    if !entry.has(&format!("{vlan}/mode")) && (has_tag || !items.is_empty()) {
        entry.warn(
            vlan,
            "these VLANs have no effect without a mode",
            "set mode to access or trunk",
        );
    }
}

fn check_linux_port_vlans(entry: &mut Checker<'_>, vlan: &str) {
    let tag = format!("{vlan}/tag");
    // This stands for no VLAN, and the nmstate crate would write it as one.
    if entry.number(&tag) == Some(0) {
        entry.remove(&tag);
    }
    for item in entry.items(&format!("{vlan}/trunk-tags")) {
        let Some((min, max)) = trunk_range(entry, &item) else {
            continue;
        };
        if min == 0 {
            entry.refuse(
                &item,
                "a Linux bridge has no VLAN 0",
                "give VLANs from 1 to 4094",
            );
        } else if entry
            .number(&tag)
            .is_some_and(|id| (min..=max).contains(&id))
        {
            entry.refuse(
                &tag,
                "this VLAN is among trunk-tags too",
                "take it out of trunk-tags",
            );
        }
    }
}

pub(super) fn check_ovs(entry: &mut Checker<'_>) {
    for (option, words) in [
        ("fail-mode", ["secure", "standalone"]),
        ("datapath", ["system", "netdev"]),
    ] {
        if entry.text(&at(option)) != Some("") {
            entry.check_word(&at(option), &words);
        }
    }
    for port in entry.items("/bridge/port") {
        check_port_vlans(entry, &format!("{port}/vlan"));
        for bond in ["link-aggregation", "bond"] {
            check_ovs_keys(entry, &format!("{port}/{bond}/ovs-db"));
        }
    }
    for at in ovs_interfaces(entry) {
        entry.check_name(&at);
    }
}

/// Returns the places where an Open vSwitch bridge names interfaces: its ports, or the members of those that are
/// bonds.
pub(super) fn ovs_interfaces(bridge: &StateEntry) -> Vec<String> {
    let mut places = Vec::new();
    for port in bridge.items("/bridge/port") {
        let lists = [
            "link-aggregation/port",
            "link-aggregation/ports",
            "bond/port",
            "bond/ports",
        ];
        let members = lists
            .map(|list| bridge.items(&format!("{port}/{list}")))
            .concat();
        if members.is_empty() {
            places.push(port);
        } else {
            places.extend(members);
        }
    }
    places.into_iter().map(|item| item + "/name").collect()
}

/// Checks the keys of the `ovs-db` at a place.
pub(super) fn check_ovs_keys(entry: &mut Checker<'_>, database: &str) {
    for table in ["external_ids", "other_config"] {
        let at = format!("{database}/{table}");
        let is_refused =
            |key: &String| key.starts_with("NM.") || key.contains(':') || key.len() > 255;
        let map = entry.get(&at).and_then(Value::as_object);
        if map.is_some_and(|map| map.keys().any(is_refused)) {
            let message = "NetworkManager refuses a key of this map";
            let hint = "use at most 255 characters, with no colon and no NM. at the start";
            entry.refuse(&at, message, hint);
        }
    }
}
