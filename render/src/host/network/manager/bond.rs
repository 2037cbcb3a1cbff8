//! A bond's options, and which of them go together.

use std::net::Ipv4Addr;

use kindling_schemas::resolve::network::{MAC_HINT, is_mac};

use crate::host::network::bond_mode::BondMode::{self, *};
use crate::host::network::checker::Checker;

const INT: i64 = i32::MAX as i64;

/// Each row has an option, and its least and greatest value.
const RANGES: [(&str, i64, i64); 11] = [
    ("ad_actor_sys_prio", 1, 65535),
    ("ad_user_port_key", 0, 1023),
    ("arp_interval", 0, INT),
    ("arp_missed_max", 0, 255),
    ("downdelay", 0, INT),
    ("lp_interval", 1, INT),
    ("miimon", 0, INT),
    ("min_links", 0, INT),
    ("packets_per_slave", 0, 65535),
    ("resend_igmp", 0, 255),
    ("updelay", 0, INT),
];

const WITH_ARP: &[BondMode] = &[RoundRobin, ActiveBackup, Xor, Broadcast];

/// Each row has an option, the modes outside which NetworkManager ignores it, and the spellings of its default.
const BY_MODE: [(&str, &[BondMode], &[&str]); 6] = [
    ("ad_actor_sys_prio", &[Lacp], &["65535"]),
    ("ad_actor_system", &[Lacp], &["00:00:00:00:00:00"]),
    ("ad_user_port_key", &[Lacp], &["0"]),
    ("arp_validate", WITH_ARP, &["none", "0"]),
    ("packets_per_slave", &[RoundRobin], &["1"]),
    ("tlb_dynamic_lb", &[Tlb, Alb], &["true", "1"]),
];

fn at(option: &str) -> String {
    format!("/link-aggregation/options/{option}")
}

pub(super) fn check(entry: &mut Checker<'_>) {
    for option in ["ad_actor_system", "arp_ip_target", "primary"] {
        entry.remove_if_empty(&at(option));
    }
    check_values(entry);
    if entry.text("/link-aggregation/mode") == Some("unknown") {
        entry.refuse(
            "/link-aggregation/mode",
            "this is no mode",
            "give one, such as active-backup or 802.3ad",
        );
    }
    if let Some(mode) = BondMode::of(entry) {
        check_mode(entry, mode);
    }
    check_pairs(entry);
}

fn check_values(entry: &mut Checker<'_>) {
    for (option, least, greatest) in RANGES {
        entry.limit(&at(option), least..=greatest);
    }
    let is_mac = |text: &str| is_mac(text, 6);
    let system = at("ad_actor_system");
    entry.check_text(&system, is_mac, "a MAC address", MAC_HINT);
    let is_list = |text: &str| {
        let mut items = text.trim_end_matches(',').split(',');
        items.all(|item| item.trim().parse::<Ipv4Addr>().is_ok())
    };
    entry.check_text(
        &at("arp_ip_target"),
        is_list,
        "a list of IPv4 addresses",
        "write it like 192.0.2.1,192.0.2.2",
    );
    entry.check_name(&at("primary"));
}

fn check_mode(entry: &mut Checker<'_>, mode: BondMode) {
    if entry.has(&at("primary")) && !matches!(mode, ActiveBackup | Tlb | Alb) {
        entry.refuse(
            &at("primary"),
            format!("a bond in the mode {mode} has no primary port"),
            "remove it, or set the mode to active-backup",
        );
    }
    for (option, modes, defaults) in BY_MODE {
        let at = at(option);
        let Some(value) = entry.spelling(&at).filter(|_| !modes.contains(&mode)) else {
            continue;
        };
        if defaults.contains(&value.as_str()) {
            entry.remove(&at);
        } else {
            let message = format!("this has no effect in the mode {mode}");
            entry.warn(&at, message, "remove it, or change the mode");
        }
    }
}

/// Checks the options that need, or must agree with, another one.
fn check_pairs(entry: &mut Checker<'_>) {
    let has_interval = entry.is_positive(&at("arp_interval"));
    match (has_interval, entry.has(&at("arp_ip_target"))) {
        (true, false) => entry.refuse(
            &at("arp_interval"),
            "ARP monitoring has no address to ask for",
            "add arp_ip_target, or use miimon in its place",
        ),
        (false, true) => entry.refuse(
            &at("arp_ip_target"),
            "ARP monitoring is off",
            "add an arp_interval above 0, or remove this",
        ),
        _ => {}
    }
    for delay in ["updelay", "downdelay"].map(at) {
        if entry.number(&at("miimon")) == Some(0) && entry.is_positive(&delay) {
            entry.refuse(
                &delay,
                "a delay needs miimon, which is 0",
                "set miimon above 0, or remove this",
            );
        }
    }
    let [arp, na] = ["num_grat_arp", "num_unsol_na"].map(|option| entry.number(&at(option)));
    if arp.zip(na).is_some_and(|(arp, na)| arp != na) {
        entry.refuse(
            &at("num_unsol_na"),
            "this is another name for num_grat_arp, which has another value",
            "keep one",
        );
    }
}
