//! Linux bridges and those of Open vSwitch: their options, and their ports' VLANs.

use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::{StateEntry, is_mac};
use serde_json::Value;

use crate::host::network::interface::{check_name, remove_if_empty};

fn at(option: &str) -> String {
    format!("/bridge/options/{option}")
}

pub(super) fn check_linux(entry: &mut StateEntry, report: &mut Report) {
    entry.limit(report, &at("mac-ageing-time"), 0..=1_000_000);
    entry.limit(report, &at("vlan-default-pvid"), 0..=4094);
    check_group(entry, report);
    check_hash_size(entry, report);
    for port in entry.items("/bridge/port") {
        entry.limit(report, &format!("{port}/stp-priority"), 0..=63);
        entry.limit(report, &format!("{port}/stp-path-cost"), 0..=65535);
        let vlan = format!("{port}/vlan");
        check_port_vlans(entry, &vlan, report);
        check_linux_port_vlans(entry, &vlan, report);
    }
}

fn check_group(entry: &mut StateEntry, report: &mut Report) {
    remove_if_empty(entry, &at("group-addr"));
    let is_group = |text: &str| {
        let upper = text.to_ascii_uppercase();
        let last = upper.strip_prefix("01:80:C2:00:00:0");
        is_mac(text, 6) && last.is_some_and(|last| !matches!(last, "1" | "2" | "3"))
    };
    entry.check_text(
        report,
        &at("group-addr"),
        is_group,
        "a group address for the spanning tree",
        "give 01:80:C2:00:00:00, or one that ends in 04 to 0F",
    );
    for mask in ["group-forward-mask", "group-fwd-mask"].map(at) {
        if entry.number(&mask).is_some_and(|mask| mask & 0b111 != 0) {
            let message = "a bridge cannot forward STP, pause or LACP frames";
            entry.refuse(report, &mask, message, "clear the three lowest bits");
        }
    }
}

fn check_hash_size(entry: &mut StateEntry, report: &mut Report) {
    let size = entry.number(&at("hash-max"));
    if size.is_some_and(|size| size.count_ones() != 1) {
        let message = "the size is not a power of two";
        entry.refuse(report, &at("hash-max"), message, "give one, such as 4096");
    }
}

/// Returns the first and last VLAN of an item of `trunk-tags`.
fn trunk_range(entry: &StateEntry, item: &str) -> Option<(i64, i64)> {
    let number = |key| entry.number(&format!("{item}/{key}"));
    let single = number("id").map(|id| (id, id));
    single.or(number("id-range/min").zip(number("id-range/max")))
}

fn check_port_vlans(entry: &mut StateEntry, vlan: &str, report: &mut Report) {
    let items = entry.items(&format!("{vlan}/trunk-tags"));
    for item in &items {
        if trunk_range(entry, item).is_some_and(|(min, max)| min > max) {
            let at = format!("{item}/id-range");
            entry.refuse(report, &at, "min is above max", "swap them");
        }
    }
    let has_tag = entry
        .number(&format!("{vlan}/tag"))
        .is_some_and(|id| id > 0);
    if entry.get(&format!("{vlan}/mode")).is_none() && (has_tag || !items.is_empty()) {
        let message = "these VLANs have no effect without a mode";
        entry.warn(report, vlan, message, "set mode to access or trunk");
    }
}

fn check_linux_port_vlans(entry: &mut StateEntry, vlan: &str, report: &mut Report) {
    let tag = format!("{vlan}/tag");
    // This stands for no VLAN, and the nmstate crate would write it as one.
    if entry.number(&tag) == Some(0) {
        entry.remove_at(&tag);
    }
    for item in entry.items(&format!("{vlan}/trunk-tags")) {
        let Some((min, max)) = trunk_range(entry, &item) else {
            continue;
        };
        if min == 0 {
            let hint = "give VLANs from 1 to 4094";
            entry.refuse(report, &item, "a Linux bridge has no VLAN 0", hint);
        } else if entry
            .number(&tag)
            .is_some_and(|id| (min..=max).contains(&id))
        {
            let message = "this VLAN is among trunk-tags too";
            entry.refuse(report, &tag, message, "take it out of trunk-tags");
        }
    }
}

pub(super) fn check_ovs(entry: &mut StateEntry, report: &mut Report) {
    for (option, words) in [
        ("fail-mode", ["secure", "standalone"]),
        ("datapath", ["system", "netdev"]),
    ] {
        if entry.text(&at(option)) != Some("") {
            entry.check_word(report, &at(option), &words);
        }
    }
    for port in entry.items("/bridge/port") {
        check_port_vlans(entry, &format!("{port}/vlan"), report);
        for bond in ["link-aggregation", "bond"] {
            check_ovs_keys(entry, &format!("{port}/{bond}/ovs-db"), report);
        }
    }
    for at in ovs_interfaces(entry) {
        check_name(entry, &at, report);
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
pub(super) fn check_ovs_keys(entry: &mut StateEntry, database: &str, report: &mut Report) {
    for table in ["external_ids", "other_config"] {
        let at = format!("{database}/{table}");
        let is_refused =
            |key: &String| key.starts_with("NM.") || key.contains(':') || key.len() > 255;
        let map = entry.get(&at).and_then(Value::as_object);
        if map.is_some_and(|map| map.keys().any(is_refused)) {
            let message = "NetworkManager refuses a key of this map";
            let hint = "use at most 255 characters, with no colon and no NM. at the start";
            entry.refuse(report, &at, message, hint);
        }
    }
}
