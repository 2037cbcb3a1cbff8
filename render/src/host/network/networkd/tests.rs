use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::host::testing::{Host, rendered};

fn flatcar(nmstate: &Value) -> Host {
    rendered([
        json!({"os": "Flatcar"}),
        json!({"network": {"nmstate": nmstate}}),
    ])
}

fn state() -> Value {
    json!({
        "interfaces": [
            {"name": "a", "identifier": "mac-address", "mac-address": "52:54:00:00:00:01"},
            {"name": "bond0", "type": "bond", "ipv4": {"dhcp": true, "dhcp-custom-hostname": "node"},
             "link-aggregation": {"mode": "active-backup", "port": ["a", "b"],
                "options": {"primary": "b", "arp_interval": 200, "arp_ip_target": "192.0.2.1,192.0.2.2"}}},
            {"name": "v", "type": "vlan", "vlan": {"id": 7, "base-iface": "bond0"}},
        ],
        "routes": {"config": [{"destination": "10.0.0.0/8", "next-hop-interface": "bond0"}]},
        "route-rules": {"config": [{"ip-from": "10.0.0.0/8", "iif": "bond0", "route-table": 7}]},
        "dns-resolver": {"config": {"server": ["192.0.2.53"], "search": ["example.com"]}},
    })
}

#[test]
fn ports_name_their_bond_and_a_base_its_vlan() {
    let host = flatcar(&state());
    assert_eq!(host, flatcar(&state()));
    for (file, lines) in [
        (
            "a.network",
            "[Match]\nPermanentMACAddress=52:54:00:00:00:01\nType=ether\n",
        ),
        ("a.network", "\nBond=bond0\n"),
        ("b.network", "\nBond=bond0\nPrimarySlave=true\n"),
        (
            "bond0.netdev",
            "Mode=active-backup\nARPIntervalSec=200ms\nARPIPTargets=192.0.2.1\nARPIPTargets=192.0.2.2\n",
        ),
        ("bond0.link", "MACAddressPolicy=none\n"),
        (
            "bond0.network",
            "\nVLAN=v\nDNS=192.0.2.53\nDomains=example.com\n",
        ),
        ("v.netdev", "[VLAN]\nId=7\n"),
    ] {
        let (_, text) = &host.files[&format!("/etc/systemd/network/10-kindling-{file}")];
        assert!(text.contains(lines), "{file}: {text}");
    }
}

#[test]
fn what_is_not_translated_is_an_error_that_names_it() {
    for (parent, key, value, field) in [
        (
            "/interfaces/0",
            "accept-all-mac-addresses",
            json!(true),
            "interfaces[0].accept-all-mac-addresses",
        ),
        (
            "/interfaces/1/link-aggregation/options",
            "use_carrier",
            json!(false),
            "interfaces[1].link-aggregation.options.use_carrier",
        ),
        (
            "/interfaces/1/ipv4",
            "dhcp-client-id",
            json!("mine"),
            "interfaces[1].ipv4.dhcp-client-id",
        ),
        (
            "/interfaces/2/vlan",
            "registration-protocol",
            json!("gvrp"),
            "interfaces[2].vlan.registration-protocol",
        ),
        (
            "/routes/config/0",
            "cwnd",
            json!(10),
            "routes.config[0].cwnd",
        ),
        (
            "/dns-resolver/config",
            "options",
            json!(["rotate"]),
            "dns-resolver.config.options[0]",
        ),
    ] {
        let mut state = state();
        state.pointer_mut(parent).unwrap()[key] = value;
        let host = flatcar(&state);
        assert_eq!(host.errors(), [format!("1 spec.network.nmstate.{field}")]);
        assert_eq!(host.parts, []);
    }
    let dummy = flatcar(&json!({"interfaces": [{"name": "d", "type": "dummy", "mtu": 1400}]}));
    assert_eq!(
        dummy.errors(),
        ["1 spec.network.nmstate.interfaces[0].type"]
    );
    let keyfiles =
        rendered([json!({"os": "Flatcar", "network": {"keyfiles": {"a": "[connection]"}}})]);
    assert!(
        keyfiles
            .problems
            .iter()
            .any(|problem| problem.message.contains("Flatcar"))
    );
}

#[test]
fn other_spellings_and_default_values_give_the_same_files() {
    let address = json!({"ip": "192.0.2.10", "prefix-length": 24});
    let plain = flatcar(&json!({"interfaces": [
        {"name": "e1"},
        {"name": "b", "type": "bond", "ipv4": {"dhcp": true, "dhcp-client-id": "iaid+duid"},
         "link-aggregation": {"mode": "802.3ad", "port": ["e1"], "options": {"num_grat_arp": 2}}},
        {"name": "br0", "type": "linux-bridge", "bridge": {"port": [{"name": "b.7"}]}, "ipv4": {"address": [address]}},
        {"name": "b.7", "type": "vlan", "vlan": {"id": 7, "base-iface": "b"}},
    ]}));
    let shown = flatcar(&json!({"interfaces": [
        {"name": "e1", "profile-name": "Wired 1", "wait-ip": "any", "accept-all-mac-addresses": "no",
         "lldp": {"enabled": false}, "controller": "b", "pci-address": "0000:00:1f.6",
         "ethernet": {"auto-negotiation": true, "speed": 1000, "duplex": "full", "sr-iov": {"total-vfs": 0, "vfs": []}}},
        {"name": "b", "type": "bond", "ipv4": {"dhcp": true, "dhcp-client-id": "IAID+DUID", "forwarding": false},
         "bond": {"mode": "lacp", "ports-config": [{"name": "e1", "priority": 0, "queue-id": 0}],
            "options": {"num_unsol_na": 2, "use_carrier": true, "lacp_active": true, "arp_missed_max": 2,
                "ad_actor_system": "00:00:00:00:00:00"}}},
        {"name": "br0", "type": "linux-bridge",
         "bridge": {"ports": [{"name": "b.7", "vlan": {}}], "options": {"group-addr": "01:80:c2:00:00:00",
            "gc-timer": 29594, "hash-max": 4096, "multicast-router": "auto", "vlan-default-pvid": 1}},
         "ipv4": {"dhcp-send-hostname": true, "address": [{"ip": "192.0.2.10", "prefix-length": 24, "valid-left": "forever"}]}},
        {"name": "b.7", "type": "vlan", "vlan": {"id": "0x7", "base-iface": "b", "registration-protocol": "none"}},
    ]}));
    assert_eq!((&shown.problems, plain.files.len()), (&vec![], 9));
    assert_eq!(shown, plain);
}

fn texts(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(texts).collect(),
        Value::Object(map) => map.values_mut().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn text_adds_no_line_specifier_or_glob(which: prop::sample::Index, tail in "[\n\r%*?!\\[\\\\\"' /é]Z{0,2}") {
        let mut state = state();
        which.get_mut(&mut texts(&mut state)).push_str(&format!("{tail}Q"));
        let host = flatcar(&state);
        prop_assert!(!host.errors().is_empty() && host.files.is_empty(), "{state}");
    }
}
