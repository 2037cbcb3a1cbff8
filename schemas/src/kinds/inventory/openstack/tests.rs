use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// What Cluster API's Metal3 provider renders: bonds first, and an empty string for what is not set.
fn document() -> Value {
    json!({
        "links": [
            {"id": "bond0", "type": "bond", "mtu": 9000, "ethernet_mac_address": "52-54-00-00-00-01",
             "bond_mode": "802.3ad", "bond_xmit_hash_policy": "", "bond_miimon": 100,
             "bond_links": ["p0", "port-5b1d4c3e-8a9f"]},
            {"id": "p0", "type": "phy", "mtu": 0, "ethernet_mac_address": "52:54:00:00:00:01"},
            {"id": "port-5b1d4c3e-8a9f", "type": "ovs", "ethernet_mac_address": "52:54:00:00:00:02"},
            {"id": "vlan1", "type": "vlan", "vlan_id": 222, "vlan_link": "bond0"},
        ],
        "networks": [
            {"id": "a", "link": "vlan1", "type": "ipv4", "ip_address": "192.0.2.10", "netmask": "255.255.255.0",
             "routes": [{"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": "192.0.2.1",
                "services": [{"type": "dns", "address": "192.0.2.53"}]}]},
            {"id": "b", "link": "vlan1", "type": "ipv6", "ip_address": "2001:db8::10/64"},
            {"id": "c", "link": "bond0", "type": "ipv4_dhcp", "routes": []},
        ],
        "services": [{"type": "dns", "address": "2001:db8::53"}, {"type": "dns", "address": "192.0.2.54"}],
    })
}

fn translate(document: &Value) -> (Arc<HostLayer>, Vec<Diagnostic>) {
    let mut problems = Vec::new();
    (layer(document, &"data.k".into(), &mut problems), problems)
}

#[test]
fn links_networks_and_services_become_nmstate() {
    let (layer, problems) = translate(&document());
    assert_eq!(problems, []);
    let network = layer.settings.network.clone().unwrap();
    let expected = json!({
        "interfaces": [
            {"name": "bond0", "type": "bond", "mtu": 9000, "mac-address": "52:54:00:00:00:01",
             "link-aggregation": {"mode": "802.3ad", "port": ["p0", "link2"], "options": {"miimon": 100}},
             "ipv4": {"enabled": true, "dhcp": true}},
            {"name": "p0", "type": "ethernet"},
            {"name": "link2", "type": "ethernet"},
            {"name": "vlan1", "type": "vlan", "vlan": {"id": 222, "base-iface": "bond0"},
             "ipv4": {"enabled": true, "address": [{"ip": "192.0.2.10", "prefix-length": 24}]},
             "ipv6": {"enabled": true, "address": [{"ip": "2001:db8::10", "prefix-length": 64}]}},
        ],
        "routes": {"config": [
            {"destination": "0.0.0.0/0", "next-hop-address": "192.0.2.1", "next-hop-interface": "vlan1"},
        ]},
        "dns-resolver": {"config": {"server": ["192.0.2.53", "192.0.2.54", "2001:db8::53"]}},
    });
    assert_eq!(network.nmstate.unwrap().to_value(), expected);
    assert_eq!(network.interfaces.unwrap()[1].name, "link2");
    for (setting, field) in [
        (
            "nmstate.interfaces[0].link-aggregation.options.miimon",
            "links[0].bond_miimon",
        ),
        (
            "nmstate.interfaces[3].ipv4.address[0].ip",
            "networks[0].ip_address",
        ),
        (
            "nmstate.routes.config[0].next-hop-address",
            "networks[0].routes[0].gateway",
        ),
        (
            "nmstate.dns-resolver.config.server[2]",
            "services[0].address",
        ),
        ("interfaces[1].macAddress", "links[2].ethernet_mac_address"),
    ] {
        let found = layer
            .fields
            .field(&FieldPath::from("network").join(setting));
        assert_eq!(found.unwrap().as_str(), format!("data.k.{field}"));
    }
}

#[test]
fn what_cannot_be_translated_is_named() {
    for (parent, key, value, field, is_error) in [
        ("/links/1", "type", json!("wifi"), "links[1].type", true),
        (
            "/links/1",
            "ethernet_mac_address",
            json!(""),
            "links[1].ethernet_mac_address",
            true,
        ),
        (
            "/links/3",
            "vlan_link",
            json!("bond1"),
            "links[3].vlan_link",
            true,
        ),
        (
            "/networks/0",
            "netmask",
            json!("255.0.255.0"),
            "networks[0].netmask",
            true,
        ),
        (
            "/networks/0",
            "routes",
            json!({}),
            "networks[0].routes",
            true,
        ),
        (
            "/networks/0",
            "gatway",
            json!("192.0.2.1"),
            "networks[0].gatway",
            false,
        ),
        ("/services/0", "type", json!("ntp"), "services[0]", false),
        (
            "/networks/1",
            "type",
            json!("ipv4_dhcp"),
            "services[0].address",
            false,
        ),
    ] {
        let mut document = document();
        document.pointer_mut(parent).unwrap()[key] = value;
        let (_, problems) = translate(&document);
        let found = Vec::from_iter(problems.iter().map(|it| (&*it.field, it.is_error())));
        assert_eq!(found, [(field, is_error)]);
    }
}

fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(map) => map.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_value_anywhere_is_refused_or_keeps_every_link(
        which: prop::sample::Index,
        value in prop::sample::select(vec![json!(null), json!(-1), json!("x"), json!([[]]), json!({"a": 1})]),
    ) {
        let mut document = document();
        **which.get_mut(&mut leaves(&mut document)) = value;
        let (layer, problems) = translate(&document);
        let state = layer.settings.network.clone().unwrap().nmstate.unwrap().to_value();
        let typed = state["interfaces"].as_array().unwrap().iter().filter(|it| it["type"].is_string());
        prop_assert!(typed.count() == 4 || problems.iter().any(Diagnostic::is_error));
    }
}
