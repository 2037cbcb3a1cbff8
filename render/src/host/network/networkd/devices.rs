//! Bonds, VLANs and bridges: their `.netdev` files, and the lines that tie other interfaces to them.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use kindling_schemas::resolve::Report;

use super::fields::{Fields, U32};
use super::ini::Ini;
use super::link::Link;
use crate::host::network::bond_mode::BondMode;

/// Each list of words is in the order of the kernel's numbers.
const BOND_CHOICES: [(&str, &str, &[&str]); 7] = [
    ("ad_select", "AdSelect", &["stable", "bandwidth", "count"]),
    ("arp_all_targets", "ARPAllTargets", &["any", "all"]),
    (
        "arp_validate",
        "ARPValidate",
        &["none", "active", "backup", "all"],
    ),
    (
        "fail_over_mac",
        "FailOverMACPolicy",
        &["none", "active", "follow"],
    ),
    ("lacp_rate", "LACPTransmitRate", &["slow", "fast"]),
    (
        "primary_reselect",
        "PrimaryReselectPolicy",
        &["always", "better", "failure"],
    ),
    (
        "xmit_hash_policy",
        "TransmitHashPolicy",
        &["layer2", "layer3+4", "layer2+3", "encap2+3", "encap3+4"],
    ),
];
/// Each row has NMState's option, networkd's key, the least and greatest value, and unit.
const BOND_NUMBERS: [(&str, &str, i64, i64, &str); 11] = [
    ("ad_actor_sys_prio", "AdActorSystemPriority", 1, 65535, ""),
    ("ad_user_port_key", "AdUserPortKey", 0, 1023, ""),
    ("arp_interval", "ARPIntervalSec", 0, INT, "ms"),
    ("downdelay", "DownDelaySec", 0, INT, "ms"),
    ("lp_interval", "LearnPacketIntervalSec", 1, INT, "s"),
    ("miimon", "MIIMonitorSec", 0, INT, "ms"),
    ("min_links", "MinLinks", 0, INT, ""),
    ("num_grat_arp", "GratuitousARP", 0, 255, ""),
    ("packets_per_slave", "PacketsPerSlave", 0, 65535, ""),
    ("resend_igmp", "ResendIGMP", 0, 255, ""),
    ("updelay", "UpDelaySec", 0, INT, "ms"),
];
const INT: i64 = i32::MAX as i64;

/// Returns the files that create the interface, by extension.
pub(super) fn files(fields: &Fields<'_>) -> Vec<(&'static str, Ini)> {
    let (kind, options): (_, fn(&Fields<'_>, &mut Ini)) = match fields.entry.kind() {
        "bond" => ("bond", bond),
        "vlan" => ("vlan", vlan),
        "linux-bridge" => ("bridge", bridge),
        _ => return Vec::new(),
    };
    let mut netdev = Ini::default();
    netdev.set("NetDev", "Name", fields.entry.name());
    netdev.set("NetDev", "Kind", kind);
    let mac = fields.text("/mac-address");
    // networkd and udev would each make up an address, where DHCP servers and switches expect a port's.
    let inherits = mac.is_none() && kind != "vlan";
    netdev.set_some("NetDev", "MACAddress", mac.or(inherits.then_some("none")));
    options(fields, &mut netdev);
    let mut files = vec![("netdev", netdev)];
    if inherits {
        let mut link = Ini::default();
        link.set("Match", "OriginalName", fields.entry.name());
        link.set("Link", "MACAddressPolicy", "none");
        files.push(("link", link));
    }
    files
}

fn bond(fields: &Fields<'_>, netdev: &mut Ini) {
    let at = |option: &str| format!("/link-aggregation/options/{option}");
    if let Some(mode) = BondMode::of(fields.entry) {
        fields.accept("/link-aggregation/mode");
        netdev.set("Bond", "Mode", mode);
    }
    for (option, key, words) in BOND_CHOICES {
        netdev.set_some("Bond", key, fields.choice(&at(option), words));
    }
    for (option, key, least, greatest, unit) in BOND_NUMBERS {
        netdev.set_some(
            "Bond",
            key,
            fields
                .number(&at(option), least..=greatest)
                .map(|n| format!("{n}{unit}")),
        );
    }
    // The kernel has two names for this one number.
    match fields.entry.number(&at("num_grat_arp")) {
        Some(count) => fields.default_value(&at("num_unsol_na"), &[&count.to_string()]),
        None => netdev.set_some(
            "Bond",
            "GratuitousARP",
            fields.number(&at("num_unsol_na"), 0..=255),
        ),
    }
    if !fields.entry.has(&at("miimon"))
        && fields.entry.number(&at("arp_interval")).unwrap_or(0) == 0
    {
        // This is NetworkManager's default. With networkd's, the bond would never notice a dead port.
        netdev.set("Bond", "MIIMonitorSec", "100ms");
    }
    let targets = fields.parsed(&at("arp_ip_target"), |list| {
        list.split(',')
            .map(|ip| ip.trim().parse().ok())
            .collect::<Option<Vec<Ipv4Addr>>>()
    });
    for target in targets.into_iter().flatten() {
        netdev.set("Bond", "ARPIPTargets", target);
    }
    let duplicates = fields.choice(&at("all_slaves_active"), &["dropped", "delivered"]);
    netdev.set_some(
        "Bond",
        "AllSlavesActive",
        duplicates.map(|word| word == "delivered"),
    );
    netdev.set_some(
        "Bond",
        "DynamicTransmitLoadBalancing",
        fields.flag(&at("tlb_dynamic_lb")),
    );
}

fn vlan(fields: &Fields<'_>, netdev: &mut Ini) {
    netdev.set_some("VLAN", "Id", fields.number("/vlan/id", 0..=4094));
    netdev.set_some(
        "VLAN",
        "Protocol",
        fields.word("/vlan/protocol", &["802.1q", "802.1ad"]),
    );
    netdev.set_some(
        "VLAN",
        "ReorderHeader",
        fields.flag("/vlan/reorder-headers"),
    );
    netdev.set_some("VLAN", "LooseBinding", fields.flag("/vlan/loose-binding"));
}

fn bridge(fields: &Fields<'_>, netdev: &mut Ini) {
    // STP is on by default, as in NetworkManager.
    netdev.set(
        "Bridge",
        "STP",
        fields.flag("/bridge/options/stp/enabled") != Some(false),
    );
    for (option, key, range) in [
        ("stp/forward-delay", "ForwardDelaySec", 2..=30),
        ("stp/hello-time", "HelloTimeSec", 1..=10),
        ("stp/max-age", "MaxAgeSec", 6..=40),
        // networkd takes 0 as not set.
        ("stp/priority", "Priority", 1..=65535),
        ("mac-ageing-time", "AgeingTimeSec", U32),
    ] {
        netdev.set_some(
            "Bridge",
            key,
            fields.number(&format!("/bridge/options/{option}"), range),
        );
    }
    netdev.set_some(
        "Bridge",
        "MulticastSnooping",
        fields.flag("/bridge/options/multicast-snooping"),
    );
}

/// In networkd it is the port that names its bond or bridge, and the base that names its VLANs.
pub(super) fn attach(
    fields: &Fields<'_>,
    links: &mut [Link<'_>],
    positions: &HashMap<&str, usize>,
    report: &mut Report,
) {
    let entry = fields.entry;
    let (key, places) = match entry.kind() {
        "bond" => ("Bond", entry.ports()),
        "vlan" => ("VLAN", vec!["/vlan/base-iface".into()]),
        "linux-bridge" => ("Bridge", entry.ports()),
        _ => return,
    };
    for at in places {
        let name = fields.text(&at);
        let Some(lower) = name.and_then(|name| links.get_mut(*positions.get(name)?)) else {
            fields.refuse(
                report,
                &at,
                "networkd needs a file for this interface, and it would have none",
                "list it under interfaces, with the state up",
            );
            continue;
        };
        lower.is_bond_port |= key == "Bond";
        let network = &mut lower.network;
        network.set("Network", key, entry.name());
        let primary = "/link-aggregation/options/primary";
        if entry.text(primary) == name {
            fields.accept(primary);
            network.set("Network", "PrimarySlave", true);
        }
        if let Some(port) = at.strip_suffix("/name").filter(|_| key == "Bridge") {
            let at = |key| format!("{port}/{key}");
            network.set_some(
                "Bridge",
                "Priority",
                fields.number(&at("stp-priority"), 0..=63),
            );
            network.set_some(
                "Bridge",
                "Cost",
                fields.number(&at("stp-path-cost"), 1..=65535),
            );
            network.set_some("Bridge", "HairPin", fields.flag(&at("stp-hairpin-mode")));
        }
    }
}
