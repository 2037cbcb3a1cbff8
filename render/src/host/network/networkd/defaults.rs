//! The fields that need no line in a networkd file, since they ask for what happens anyway, or only report.
//! `nmstatectl show` prints most of them for every interface.

use super::fields::Fields;

/// The places of an interface whose value changes nothing on the machine.
const REPORTS: [&str; 8] = [
    "/description",
    "/profile-name",
    "/pci-address",
    "/lldp/neighbors",
    "/ethernet/sr-iov/max-vfs",
    "/bridge/options/gc-timer",
    "/bridge/options/hello-timer",
    "/bridge/allow-extra-ports",
];

/// The switches of an interface, each with its default.
const FLAGS: [(&str, bool); 13] = [
    ("/accept-all-mac-addresses", false),
    ("/ethernet/auto-negotiation", true),
    ("/ethernet/sr-iov/drivers-autoprobe", true),
    ("/ethtool/pause/autoneg", true),
    ("/ipv4/forwarding", false),
    ("/ipv4/allow-extra-address", true),
    ("/ipv6/allow-extra-address", true),
    ("/ipv6/dhcp-send-hostname", true),
    ("/link-aggregation/options/use_carrier", true),
    ("/link-aggregation/options/lacp_active", true),
    ("/link-aggregation/options/balance-slb", false),
    ("/bridge/options/multicast-querier", false),
    ("/bridge/options/multicast-query-use-ifaddr", false),
];

/// The other places of an interface, each with the spellings of its default.
const VALUES: [(&str, &[&str]); 7] = [
    ("/wait-ip", &["any"]),
    ("/ethernet/sr-iov/total-vfs", &["0"]),
    ("/ipv4/prefix-route-metric", &["-1"]),
    ("/ipv6/token", &["::"]),
    (
        "/link-aggregation/options/ad_actor_system",
        &["00:00:00:00:00:00"],
    ),
    ("/link-aggregation/options/arp_missed_max", &["2"]),
    ("/vlan/registration-protocol", &["none"]),
];

/// The same for a bridge's options. The kernel rounds some intervals, and its default for `hash-max` has changed.
const BRIDGE_OPTIONS: [(&str, &[&str]); 15] = [
    ("group-addr", &["01:80:C2:00:00:00"]),
    ("group-forward-mask", &["0"]),
    ("group-fwd-mask", &["0"]),
    ("hash-max", &["512", "4096"]),
    ("multicast-last-member-count", &["2"]),
    ("multicast-last-member-interval", &["100"]),
    ("multicast-membership-interval", &["26000"]),
    ("multicast-querier-interval", &["25500"]),
    ("multicast-query-interval", &["12500"]),
    ("multicast-query-response-interval", &["1000"]),
    ("multicast-router", &["auto", "1"]),
    ("multicast-startup-query-count", &["2"]),
    ("multicast-startup-query-interval", &["3124", "3125"]),
    ("vlan-protocol", &["802.1q"]),
    ("vlan-default-pvid", &["1"]),
];

/// Counts each of these fields of an interface as read.
pub(super) fn accept(fields: &Fields<'_>) {
    let entry = fields.entry;
    for at in REPORTS {
        fields.accept(at);
    }
    for (at, default) in FLAGS {
        fields.default_flag(at, default);
    }
    for (at, spellings) in VALUES {
        fields.default_value(at, spellings);
    }
    for (option, spellings) in BRIDGE_OPTIONS {
        fields.default_value(&format!("/bridge/options/{option}"), spellings);
    }
    // Beside negotiation, these report its outcome.
    for (switch, outcomes) in [
        (
            "/ethernet/auto-negotiation",
            ["/ethernet/speed", "/ethernet/duplex"],
        ),
        (
            "/ethtool/pause/autoneg",
            ["/ethtool/pause/rx", "/ethtool/pause/tx"],
        ),
    ] {
        if entry.is_on(switch) {
            outcomes.into_iter().for_each(|at| fields.accept(at));
        }
    }
    // `nmstatectl show` prints this for a NIC that cannot negotiate, such as a virtual one.
    if entry
        .number("/ethernet/speed")
        .is_none_or(|speed| speed == 0)
    {
        fields.accept("/ethernet/auto-negotiation");
        fields.default_value("/ethernet/speed", &["0"]);
        fields.default_value("/ethernet/duplex", &["full"]);
    }
    for port in entry.items("/link-aggregation/ports-config") {
        fields.accept(&format!("{port}/name"));
        fields.default_value(&format!("{port}/priority"), &["0"]);
        fields.default_value(&format!("{port}/queue-id"), &["0"]);
    }
    for port in entry.items("/bridge/port") {
        fields.default_flag(&format!("{port}/vlan/enable-native"), false);
    }
}
