//! Users' own keyfiles. They may hold secrets, so a diagnostic gives a line's number and never its text.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use kindling_schemas::Diagnostic;
use kindling_schemas::diagnostic::child;
use kindling_schemas::world::Layer;

use super::REASON;
use super::interface::{MAC_MEND, is_mac};
use crate::host::Report;

const TYPES: &str = "ethernet 802-3-ethernet wifi 802-11-wireless 6lowpan 802-11-olpc-mesh adsl bluetooth bond \
    bridge cdma dummy generic gsm hsr infiniband ip-tunnel ipvlan loopback macsec macvlan ovs-bridge ovs-dpdk \
    ovs-interface ovs-patch ovs-port pppoe team tun veth vlan vpn vrf vxlan wifi-p2p wimax wireguard wpan";

pub(super) struct Keyfile<'a> {
    pub(super) layer: usize,
    pub(super) field: String,
    pub(super) text: &'a str,
}

/// By name without the extension. A later layer's text replaces an earlier one's, and an empty one removes it.
pub(super) fn merge<'a>(layers: &[Layer<'a>]) -> BTreeMap<&'a str, Keyfile<'a>> {
    let mut files = BTreeMap::from_iter(given(layers));
    files.retain(|_, file| !file.text.is_empty());
    files
}

fn given<'a>(layers: &[Layer<'a>]) -> impl Iterator<Item = (&'a str, Keyfile<'a>)> {
    layers.iter().enumerate().flat_map(|(layer, given)| {
        let files = given
            .settings
            .network
            .iter()
            .flat_map(|network| network.keyfiles.iter().flatten());
        files.map(move |(key, text)| {
            let name = key.strip_suffix(".nmconnection").unwrap_or(key);
            (
                name,
                Keyfile {
                    layer,
                    field: child("network.keyfiles", key),
                    text,
                },
            )
        })
    })
}

pub(super) fn checked<'a>(
    layers: &[Layer<'a>],
    report: &mut Report<'_>,
) -> BTreeMap<&'a str, Keyfile<'a>> {
    let mut seen = BTreeSet::new();
    for (name, file) in given(layers) {
        let is_safe = (1..=128).contains(&name.len())
            && !name.starts_with('.')
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "-_. ".contains(c));
        if !is_safe {
            let mend = "use at most 128 letters, digits, spaces and - _ . with no dot at the start";
            file.refuse(report, "this cannot name a keyfile", mend);
        } else if !seen.insert((file.layer, name)) {
            file.refuse(
                report,
                "this name is also given without .nmconnection",
                "keep one",
            );
        }
    }
    let files = merge(layers);
    for file in files.values() {
        for (message, mend) in faults(file.text).into_iter().take(8) {
            file.refuse(report, message, mend);
        }
    }
    files
}

impl Keyfile<'_> {
    pub(super) fn refuse(&self, report: &mut Report<'_>, message: impl Into<String>, mend: &str) {
        report.add(
            self.layer,
            Diagnostic::error(REASON, &self.field, message, mend),
        );
    }
}

fn faults(text: &str) -> Vec<(String, &'static str)> {
    let (mut faults, mut values, mut section) = (Vec::new(), BTreeMap::new(), None);
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.trim_ascii_start();
        let header = line
            .trim_ascii_end()
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'));
        let setting = line
            .split_once('=')
            .filter(|(key, _)| !key.is_empty() && !key.starts_with('['));
        let mend = if line.contains(|c: char| c.is_control() && c != '\t') {
            Some("remove the control character")
        } else if line.is_empty() || line.starts_with('#') {
            None
        } else if let Some(name) =
            header.filter(|name| !name.is_empty() && !name.contains(['[', ']']))
        {
            section = Some(name);
            None
        } else if let (Some(section), Some((key, value))) = (section, setting) {
            let (key, value) = (key.trim_ascii_end(), value.trim_ascii_start());
            values.insert((section, key), value);
            check_value(section, key, value)
        } else {
            Some("write [section], key=value below a section, or a comment that starts with #")
        };
        faults.extend(mend.map(|mend| (format!("NetworkManager cannot read line {number}"), mend)));
    }
    let get = |section, key| {
        values
            .get(&(section, key))
            .copied()
            .filter(|value| !value.is_empty())
    };
    let mut required = vec![("connection", "id"), ("connection", "type")];
    if get("connection", "type") == Some("vlan") {
        required.push(("vlan", "id"));
    }
    for (section, key) in required
        .into_iter()
        .filter(|(section, key)| get(section, key).is_none())
    {
        faults.push((format!("the keyfile has no {key} in [{section}]"), "add it"));
    }
    for family in ["ipv4", "ipv6"] {
        let has_address = values
            .keys()
            .any(|(section, key)| *section == family && key.starts_with("address"));
        match (get(family, "method"), has_address) {
            (Some("manual"), false) => {
                faults.push((
                    format!("[{family}] is manual, and has no address"),
                    "add address1",
                ));
            }
            (Some("disabled" | "ignore" | "link-local"), true) => {
                faults.push((
                    format!("the method of [{family}] allows no address"),
                    "write method=manual",
                ));
            }
            _ => {}
        }
    }
    faults
}

/// The mend for a value that NetworkManager would drop or refuse.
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
    let is_mac = || is_mac(&value.trim_end().replace('-', ":"), 6);
    let (is_good, mend) = match (section, key.trim_end_matches(|c: char| c.is_ascii_digit())) {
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
            "mac-address" => (is_mac(), MAC_MEND),
            "cloned-mac-address" => (
                is_mac() || one_of("preserve permanent random stable stable-ssid"),
                MAC_MEND,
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
    (!is_good).then_some(mend)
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
