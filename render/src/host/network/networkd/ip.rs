//! An interface's addresses, DHCP and router advertisements.

use super::fields::{Fields, NONZERO_U32, U32};
use super::ini::Ini;

pub(super) fn configure(fields: &Fields<'_>, use_ntp: bool, network: &mut Ini) {
    let [v4, v6] = ["/ipv4", "/ipv6"].map(|family| addresses(fields, family, network));
    let dhcp4 = v4 && fields.flag("/ipv4/dhcp") == Some(true);
    let dhcp6 = v6 && fields.flag("/ipv6/dhcp") == Some(true);
    let autoconf = v6 && fields.flag("/ipv6/autoconf") == Some(true);
    let dhcp = match (dhcp4, dhcp6) {
        (true, true) => "yes",
        (true, false) => "ipv4",
        (false, true) => "ipv6",
        (false, false) => "no",
    };
    network.set("Network", "DHCP", dhcp);
    network.set(
        "Network",
        "LinkLocalAddressing",
        if v6 { "ipv6" } else { "no" },
    );
    network.set("Network", "IPv6AcceptRA", autoconf);
    // This is networkd's default.
    fields.default_value("/ipv6/addr-gen-mode", &["eui64"]);
    if !dhcp4 {
        // These say how to ask for a lease, so without DHCP they change nothing.
        for key in [
            "dhcp-client-id",
            "dhcp-send-hostname",
            "dhcp-custom-hostname",
        ] {
            fields.accept(&format!("/ipv4/{key}"));
        }
    }

    let [learned4, learned6] = ["/ipv4", "/ipv6"].map(|family| Learned::read(fields, family));
    if dhcp4 {
        learned4.write_client("DHCPv4", use_ntp, network);
        learned4.write_routes("DHCPv4", "UseRoutes", network);
        network.set(
            "DHCPv4",
            "UseMTU",
            fields.entry.number("/mtu").is_none_or(|mtu| mtu == 0),
        );
        // Reservations usually name the MAC address, and networkd would send a DUID.
        let id = fields.word(
            "/ipv4/dhcp-client-id",
            &["ll", "LL", "iaid+duid", "IAID+DUID"],
        );
        let is_duid = id.is_some_and(|id| id.eq_ignore_ascii_case("iaid+duid"));
        network.set(
            "DHCPv4",
            "ClientIdentifier",
            if is_duid { "duid" } else { "mac" },
        );
        network.set_some(
            "DHCPv4",
            "SendHostname",
            fields.flag("/ipv4/dhcp-send-hostname"),
        );
        network.set_some(
            "DHCPv4",
            "Hostname",
            fields.text("/ipv4/dhcp-custom-hostname"),
        );
    }
    if dhcp6 {
        learned6.write_client("DHCPv6", use_ntp, network);
        let duid = fields.word("/ipv6/dhcp-duid", &["ll", "LL"]);
        network.set_some("DHCPv6", "DUIDType", duid.map(|_| "link-layer"));
        network.set_some("DHCPv6", "WithoutRA", (!autoconf).then_some("solicit"));
    }
    if autoconf {
        learned6.write_dns("IPv6AcceptRA", network);
        learned6.write_routes("IPv6AcceptRA", "UseRoutePrefix", network);
    }
    if !v4 && !v6 && fields.entry.is_up() {
        // Otherwise network-online.target would wait for an address that never comes.
        network.set("Link", "RequiredForOnline", "no");
    }
}

/// Writes the static addresses, and returns whether this IP version is on.
fn addresses(fields: &Fields<'_>, family: &str, network: &mut Ini) -> bool {
    let enabled = fields.flag(&format!("{family}/enabled"));
    if enabled == Some(false) {
        fields.accept(family);
    }
    if enabled != Some(true) {
        // With nothing that turns it on, these can only be false.
        fields.flag(&format!("{family}/dhcp"));
        fields.flag(&format!("{family}/autoconf"));
        return false;
    }
    for at in fields.entry.items(&format!("{family}/address")) {
        if fields.entry.lease(&at).is_some() {
            fields.accept(&at);
            continue;
        }
        for ending in ["life-time", "left", "lft"] {
            fields.word(&format!("{at}/valid-{ending}"), &["forever"]);
            fields.word(&format!("{at}/preferred-{ending}"), &["forever"]);
        }
        let ip = fields.text(&format!("{at}/ip"));
        let length = fields.number(&format!("{at}/prefix-length"), 1..=128);
        network.set_some(
            "Network",
            "Address",
            ip.zip(length).map(|(ip, length)| format!("{ip}/{length}")),
        );
    }
    true
}

/// What to take from DHCP servers and routers.
struct Learned {
    dns: bool,
    routes: bool,
    gateway: bool,
    metric: Option<i64>,
    table: Option<i64>,
}

impl Learned {
    fn read(fields: &Fields<'_>, family: &str) -> Self {
        let is_on = |key| fields.flag(&format!("{family}/{key}")) != Some(false);
        Self {
            dns: is_on("auto-dns"),
            routes: is_on("auto-routes"),
            gateway: is_on("auto-gateway"),
            metric: fields.number_or_default(&format!("{family}/auto-route-metric"), U32),
            table: fields.number_or_default(&format!("{family}/auto-route-table-id"), NONZERO_U32),
        }
    }

    fn write_dns(&self, section: &'static str, network: &mut Ini) {
        network.set(section, "UseDNS", self.dns);
        network.set(section, "UseDomains", self.dns);
    }

    fn write_client(&self, section: &'static str, use_ntp: bool, network: &mut Ini) {
        self.write_dns(section, network);
        network.set(section, "UseNTP", use_ntp);
    }

    fn write_routes(&self, section: &'static str, switch: &str, network: &mut Ini) {
        network.set(section, switch, self.routes);
        network.set(section, "UseGateway", self.routes && self.gateway);
        network.set_some(section, "RouteMetric", self.metric);
        network.set_some(section, "RouteTable", self.table);
    }
}
