//! Users' own keyfiles. They may hold secrets, so a diagnostic gives a line's number and never its text.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use kindling_schemas::Reason;
use kindling_schemas::names::normal_mac;
use kindling_schemas::resolve::keyfile::{self, KeyfileLine, KeyfileSetting};
use kindling_schemas::resolve::network::{MAC_HINT, is_mac, keyfiles_of};
use kindling_schemas::resolve::{Given, Report, ResolvedMachine};

pub(super) const NO_KEYFILES: &str = "Flatcar has no NetworkManager to read keyfiles";

/// The most errors that are reported for one keyfile.
const MAX_ERRORS: usize = 8;
const TYPES: &str = "ethernet 802-3-ethernet wifi 802-11-wireless 6lowpan 802-11-olpc-mesh adsl bluetooth bond \
    bridge cdma dummy generic gsm hsr infiniband ip-tunnel ipvlan loopback macsec macvlan ovs-bridge ovs-dpdk \
    ovs-interface ovs-patch ovs-port pppoe team tun veth vlan vpn vrf vxlan wifi-p2p wimax wireguard wpan";

/// Checks the names that every layer gives, and the texts that are in effect. It returns the latter.
pub(super) fn checked<'a>(
    machine: &'a ResolvedMachine,
    report: &mut Report,
) -> &'a BTreeMap<String, Given<String>> {
    let mut seen = BTreeSet::new();
    for (name, file) in machine.layers().iter().flat_map(keyfiles_of) {
        let is_safe = (1..=128).contains(&name.len())
            && !name.starts_with('.')
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "-_. ".contains(c));
        let (message, hint) = if !is_safe {
            (
                "this cannot name a keyfile",
                "use at most 128 letters, digits, spaces and - _ . with no dot at the start",
            )
        } else if !seen.insert((file.origin.layer, name)) {
            ("this name is also given without .nmconnection", "keep one")
        } else {
            continue;
        };
        report.add(file.origin.error(Reason::InvalidNetwork, message, hint));
    }
    let files = &machine.host().network.keyfiles;
    for file in files.values() {
        for (message, hint) in errors(&file.value) {
            report.add(file.origin.error(Reason::InvalidNetwork, message, hint));
        }
    }
    if machine.host().is_flatcar() {
        for file in files.values() {
            let hint = "describe the interface in network.nmstate";
            report.add(file.origin.error(Reason::InvalidNetwork, NO_KEYFILES, hint));
        }
    }
    files
}

/// Returns the message and the hint for the first things in a keyfile that NetworkManager would drop or refuse.
fn errors(text: &str) -> Vec<(String, &'static str)> {
    let (mut found, mut values) = (Vec::new(), BTreeMap::new());
    for (index, (raw, line)) in text.lines().zip(keyfile::lines(text)).enumerate() {
        let hint = match line {
            _ if raw
                .trim_ascii_start()
                .contains(|c: char| c.is_control() && c != '\t') =>
            {
                Some("remove the control character")
            }
            KeyfileLine::Blank | KeyfileLine::Section(_) => None,
            KeyfileLine::Setting(KeyfileSetting {
                section,
                key,
                value,
            }) => {
                values.insert((section, key), value.trim_ascii_start());
                check_value(section, key, value.trim_ascii_start())
            }
            KeyfileLine::Malformed => {
                Some("write [section], key=value below a section, or a comment that starts with #")
            }
        };
        if let Some(hint) = hint.filter(|_| found.len() < MAX_ERRORS) {
            found.push((
                format!("NetworkManager cannot read line {}", index + 1),
                hint,
            ));
        }
    }
    let get = |section, key| {
        values
            .get(&(section, key))
            .copied()
            .filter(|value| !value.is_empty())
    };
    // NetworkManager takes a missing id from the file's name, and a missing type from a section of that name.
    let names_type =
        |line| matches!(line, KeyfileLine::Section(name) if TYPES.split(' ').any(|it| it == name));
    let mut require = |section, key| {
        if get(section, key).is_none() {
            found.push((format!("the keyfile has no {key} in [{section}]"), "add it"));
        }
    };
    if !keyfile::lines(text).any(names_type) {
        require("connection", "type");
    }
    if get("connection", "type") == Some("vlan") {
        require("vlan", "id");
    }
    for family in ["ipv4", "ipv6"] {
        let has_address = values
            .keys()
            .any(|(section, key)| *section == family && key.starts_with("address"));
        match (get(family, "method"), has_address) {
            (Some("manual"), false) => {
                found.push((
                    format!("[{family}] is manual, and has no address"),
                    "add address1",
                ));
            }
            (Some("disabled" | "ignore" | "link-local"), true) => {
                found.push((
                    format!("the method of [{family}] allows no address"),
                    "write method=manual",
                ));
            }
            _ => {}
        }
    }
    found.truncate(MAX_ERRORS);
    found
}

/// Returns the hint for a value that NetworkManager would drop or refuse.
fn check_value(section: &str, key: &str, value: &str) -> Option<&'static str> {
    let one_of = |words: &str| words.split(' ').any(|word| word == value);
    let at_most = |limit: u32| {
        value
            .trim_end()
            .parse()
            .is_ok_and(|number: u32| number <= limit)
    };
    let is_ip = |text: &str| {
        text.trim()
            .parse()
            .is_ok_and(|ip: IpAddr| ip.is_ipv6() == (section == "ipv6"))
    };
    let is_network = |text: &str| {
        let (ip, length) = text.split_once('/').unwrap_or((text, "0"));
        is_ip(ip)
            && length
                .trim()
                .parse()
                .is_ok_and(|n: u8| n <= if section == "ipv6" { 128 } else { 32 })
    };
    let mut items = value
        .split([',', ';'])
        .filter(|item| !item.trim().is_empty());
    let is_mac = || is_mac(&normal_mac(value), 6);
    let (is_good, hint) = match (section, key.trim_end_matches(|c: char| c.is_ascii_digit())) {
        _ if value.is_empty() => return None,
        ("connection", "type") => (
            one_of(TYPES),
            "give a type of connection, such as ethernet or bond",
        ),
        ("connection", "interface-name") => (
            value.len() <= 15 && !value.contains([' ', '\t', '/', ':']),
            "give an interface's name of at most 15 characters, with no space, slash or colon",
        ),
        ("connection", "uuid") => (
            value.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-')
                && matches!(value.len(), 36 | 40),
            "give a UUID, or remove the line",
        ),
        ("connection", "autoconnect") | ("ipv4" | "ipv6", "may-fail" | "never-default") => (
            ["true", "false", "1", "0"].contains(&value.trim_end()),
            "write true or false",
        ),
        ("ethernet" | "802-3-ethernet" | "wifi" | "802-11-wireless" | "bridge", key) => match key {
            "mac-address" => (is_mac(), MAC_HINT),
            "cloned-mac-address" => (
                is_mac() || one_of("preserve permanent random stable stable-ssid"),
                MAC_HINT,
            ),
            "mtu" => (at_most(65536), "give an MTU from 0 to 65536"),
            _ => return None,
        },
        ("vlan", "id") => (at_most(4094), "give a VLAN id from 0 to 4094"),
        ("ipv4" | "ipv6", key) => match key {
            "method" => (
                one_of("auto manual disabled link-local shared")
                    || section == "ipv6" && one_of("ignore dhcp"),
                "give a method, such as auto, manual or disabled",
            ),
            "address" | "addresses" => (
                items.next().is_some_and(is_network)
                    && items.next().is_none_or(is_ip)
                    && items.next().is_none(),
                "write one ADDRESS/LENGTH or ADDRESS/LENGTH,GATEWAY, of the section's IP version",
            ),
            "route" | "routes" => (
                items.next().is_some_and(is_network)
                    && items.all(|i| is_ip(i) || i.parse::<u32>().is_ok()),
                "write NETWORK/LENGTH,GATEWAY,METRIC, of the section's IP version",
            ),
            "gateway" => (is_ip(value), "give one address of the section's IP version"),
            // A server may have a name, a zone or, in newer releases, the form of a URL.
            "dns" => (
                items.all(|item| {
                    item.contains("://") || item.split(['#', '%']).next().is_some_and(is_ip)
                }),
                "give addresses of the section's IP version, with ; between them",
            ),
            _ => return None,
        },
        _ => return None,
    };
    (!is_good).then_some(hint)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::host::testing::rendered;

    const GOOD: &str = "# Ours\r\n[connection]\r\nid = a\r\ntype=ethernet\r\n";

    fn own(files: Value) -> Value {
        json!({"network": {"keyfiles": files}})
    }

    #[test]
    fn layers_add_replace_and_remove_by_name() {
        let host = rendered([
            own(json!({"a": "bad", "b": GOOD})),
            own(json!({"a.nmconnection": GOOD, "b": ""})),
        ]);
        let path = "/etc/NetworkManager/system-connections/a.nmconnection";
        assert_eq!(host.files, [(path.into(), (0o600, GOOD.into()))].into());
    }

    #[test]
    fn the_id_may_be_left_out_and_so_may_a_type_that_a_section_gives() {
        for (text, errors) in [
            ("[connection]\ntype=ethernet\n", 0),
            ("[connection]\nid=a\n[ethernet]\n", 0),
            ("[connection]\nid=a\n", 1),
        ] {
            assert_eq!(rendered([own(json!({"a": text}))]).problems.len(), errors);
        }
    }

    #[test]
    fn what_network_manager_would_drop_is_refused_and_not_quoted() {
        for bad in [
            "LEAK",
            "type=LEAK",
            "type=vlan",
            "interface-name=LEAK-is-far-too-long",
            "[ethernet]\nmac-address=LEAK",
            "[vlan]\nid=5000",
            "[ipv4]\naddress1=192.0.2.1/33",
            "[ipv4]\ndns=LEAK;",
            "[ipv4]\nmethod=manual",
            "[ipv6]\nroute1=::/0,192.0.2.1",
        ] {
            let host = rendered([own(json!({"a": format!("{GOOD}{bad}")}))]);
            assert_eq!(host.errors(), ["0 spec.network.keyfiles.a"], "{bad}");
            assert!(!format!("{host:?}").contains("LEAK"));
        }
    }

    #[test]
    fn unsafe_names_clashes_and_flatcar_are_refused() {
        let names =
            ["", "../a", "a/b", ".a", "a~", "a\nb"].map(|name| vec![own(json!({name: GOOD}))]);
        let beside = [
            json!({"network": {"nmstate": {"interfaces": [{"name": "a"}]}}}),
            json!({"os": "Flatcar"}),
        ];
        for layers in names
            .into_iter()
            .chain(beside.map(|other| vec![own(json!({"a": GOOD})), other]))
        {
            let errors = rendered(layers.clone()).errors();
            assert!(
                matches!(&errors[..], [one] if one.starts_with("0 spec.network.keyfiles")),
                "{layers:?}"
            );
        }
    }
}
