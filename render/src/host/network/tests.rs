use kindling_schemas::resolve::Report;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::host::testing::{Host, rendered, resolved};

fn layer(state: Value) -> Value {
    json!({"network": {"nmstate": state}})
}

fn interface(fields: Value) -> Value {
    layer(json!({"interfaces": [fields]}))
}

fn address(ip: &str, length: u8) -> Value {
    json!({"address": [{"ip": ip, "prefix-length": length}]})
}

fn route(destination: &str, gateway: &str, interface: &str) -> Value {
    json!({"destination": destination, "next-hop-address": gateway, "next-hop-interface": interface})
}

#[track_caller]
fn assert_lines(host: &Host, name: &str, lines: &[&str]) {
    assert_eq!(host.errors(), [""; 0], "{:#?}", host.problems);
    let (mode, text) =
        &host.files[&format!("/etc/NetworkManager/system-connections/{name}.nmconnection")];
    assert_eq!(*mode, 0o600);
    for line in lines {
        assert!(
            text.lines().any(|found| found == *line),
            "no {line} in\n{text}"
        );
    }
}

/// A bond of ports matched by MAC, a VLAN, a bridge, both IP versions, DNS, routes and rules.
fn rack() -> Value {
    let rules: Vec<_> = (1..5)
        .map(|n| json!({"ip-from": format!("10.{n}.0.0/16"), "route-table": 254}))
        .collect();
    json!({"network": {
        "interfaces": [
            {"name": "eno1", "macAddress": "52:54:00:aa:bb:01"},
            {"name": "eno2", "macAddress": "52-54-00-AA-BB-02"},
        ],
        "nmstate": {
            "interfaces": [
                {"name": "bond0", "type": "bond", "mtu": 9000, "description": " C:\\new", "profile-name": "a/b",
                 "link-aggregation": {"mode": "802.3ad", "options": {"miimon": "100"}, "slaves": ["eno1", "eno2"]},
                 "ipv4": address("192.0.2.10", 24), "ipv6": address("2001:db8::10", 64)},
                {"name": "bond0.7", "type": "vlan", "vlan": {"id": 7, "base-iface": "bond0"},
                 "ipv4": address("198.51.100.10", 24)},
                {"name": "br0", "type": "linux-bridge", "ipv4": {"dhcp": true, "dhcp-client-id": "ll"},
                 "bridge": {"port": [{"name": "eno3", "vlan": {"mode": "trunk",
                     "trunk-tags": [{"id-range": {"min": 10, "max": 20}}]}}]}},
                {"name": "eno4", "state": "down"},
            ],
            "dns-resolver": {"config": {"server": ["192.0.2.1", "2001:db8::1"], "search": ["example.com"]}},
            "routes": {"config": [
                route("0.0.0.0/0", "192.0.2.1", "bond0"),
                route("::/0", "2001:db8::1", "bond0"),
                route("10.0.0.0/8", "198.51.100.1", "bond0.7"),
                {"destination": "203.0.113.0/24", "next-hop-interface": "bond0.7", "metric": 50},
            ]},
            "route-rules": {"config": rules},
        },
    }})
}

#[test]
fn a_bond_of_matched_ports_with_a_vlan_gets_a_keyfile_for_each_interface() {
    let host = rendered([rack()]);
    assert_eq!(host.problems, []);
    assert_eq!(host.files.len(), 7);
    assert_lines(&host, "eno2", &["mac-address=52:54:00:AA:BB:02"]);
    assert_lines(
        &host,
        "bond0",
        &[
            "id=a/b",
            "mode=802.3ad",
            "address0=192.0.2.10/24",
            "dns=192.0.2.1",
        ],
    );
    assert_lines(
        &host,
        "bond0",
        &[
            "route1=::/0,2001:db8::1,1024",
            r"nmstate.interface.description=\sC:\\new",
        ],
    );
    assert_lines(
        &host,
        "bond0.7",
        &["id=7", "parent=bond0", "route1=10.0.0.0/8,198.51.100.1,0"],
    );
    assert_lines(&host, "eno4", &["autoconnect=false"]);
}

#[test]
fn every_run_gives_the_same_bytes() {
    let first = rendered([rack()]);
    for _ in 0..30 {
        assert_eq!(rendered([rack()]), first);
    }
}

#[test]
fn interfaces_merge_by_name_and_routes_add_up() {
    let default = route("0.0.0.0/0", "192.0.2.1", "eno1");
    let host = rendered([
        layer(json!({
            "interfaces": [{"name": "eno1", "mtu": 9000, "ipv4": address("192.0.2.9", 24)}, {"name": "eno2"}],
            "routes": {"config": [default, route("172.16.0.0/12", "192.0.2.3", "eno1")]},
        })),
        layer(json!({
            "interfaces": [{"name": "eno2", "state": "absent"}, {"name": "eno1", "ipv4": address("192.0.2.10", 24)}],
            "routes": {"config": [
                default,
                route("10.0.0.0/8", "192.0.2.2", "eno1"),
                {"destination": "172.16.0.0/12", "state": "absent"},
            ]},
        })),
    ]);
    assert_lines(
        &host,
        "eno1",
        &["mtu=9000", "method=manual", "address0=192.0.2.10/24"],
    );
    assert_lines(
        &host,
        "eno1",
        &[
            "route1=0.0.0.0/0,192.0.2.1,0",
            "route2=10.0.0.0/8,192.0.2.2,0",
        ],
    );
    assert!(
        host.files
            .values()
            .all(|(_, text)| !text.contains("route3") && !text.contains("192.0.2.9"))
    );
    assert_eq!(
        (host.files.len(), host.parts),
        (1, vec![(1, "spec.network".into())])
    );
}

#[test]
fn the_output_of_nmstatectl_show_works() {
    let default = json!({"destination": "0.0.0.0/0", "next-hop-address": "192.0.2.1",
        "next-hop-interface": "eno1", "metric": 100, "table-id": 254});
    let host = rendered([layer(json!({
        "hostname": {"running": "w-0", "config": ""},
        "dns-resolver": {"running": {"server": ["192.0.2.1"]}, "config": {}},
        "route-rules": {"config": []},
        "routes": {"running": [default], "config": [default]},
        "interfaces": [
            {"name": "eno1", "profile-name": "Wired connection 1", "type": "ethernet", "driver": "e1000e",
             "state": "up", "identifier": "name", "mac-address": "52:54:00:AA:BB:01",
             "permanent-mac-address": "52:54:00:AA:BB:01", "mtu": 1500, "min-mtu": 68, "max-mtu": 9000,
             "wait-ip": "any", "mptcp": {"address-flags": []}, "accept-all-mac-addresses": false,
             "ipv4": {"enabled": true, "dhcp": false, "address": [{"ip": "192.0.2.10", "prefix-length": 24}]},
             "ipv6": {"enabled": true, "dhcp": true, "autoconf": true, "addr-gen-mode": "eui64",
                      "address": [{"ip": "fe80::1", "prefix-length": 64}]},
             "lldp": {"enabled": false}, "ethtool": {"feature": {"rx-gro": true, "tx-nocache-copy": false}},
             "ethernet": {"auto-negotiation": true, "speed": 1000, "duplex": "full"}},
            {"name": "lo", "type": "loopback", "state": "up", "mtu": 65536, "ipv4": address("127.0.0.1", 8)},
        ],
        "ovs-db": {"external_ids": {}, "other_config": {}},
        "ovn": {},
    }))]);
    assert_eq!((host.files.len(), &host.problems), (1, &vec![]));
    assert_lines(
        &host,
        "eno1",
        &["address0=192.0.2.10/24", "route1=0.0.0.0/0,192.0.2.1,100"],
    );
}

#[test]
fn a_bad_value_is_blamed_on_the_layer_that_gave_it() {
    let host = rendered([
        layer(
            json!({"interfaces": [{"name": "a"}, {"name": "b", "ipv4": address("192.0.2.300", 24), "mut": 1}]}),
        ),
        interface(json!({"name": "b", "mtu": 70000, "ipv4": {"dhpc": true}})),
    ]);
    let mut errors = host.errors();
    errors.sort();
    let expected = [
        "0 spec.network.nmstate.interfaces[1].ipv4.address[0].ip",
        "0 spec.network.nmstate.interfaces[1].mut",
        "1 spec.network.nmstate.interfaces[0].ipv4.dhpc",
        "1 spec.network.nmstate.interfaces[0].mtu",
    ];
    assert_eq!(errors, expected);
    assert!(
        host.problems
            .iter()
            .any(|problem| problem.hint() == "write dhcp")
    );
}

#[test]
fn what_would_boot_wrongly_is_refused_at_its_field() {
    // A place in the rack's NMState, a value for it, and the field that the one error names.
    let cases = [
        (
            "/interfaces/3/name",
            json!("sixteen-letters-"),
            "interfaces[3].name",
        ),
        ("/interfaces/3/name", json!("../x"), "interfaces[3].name"),
        ("/interfaces/3/name", json!("br0"), "interfaces[3].name"),
        ("/interfaces/3/state", json!("upp"), "interfaces[3].state"),
        (
            "/interfaces/3",
            json!({"name": "x", "mac-address": "zz"}),
            "interfaces[3].mac-address",
        ),
        (
            "/interfaces/3",
            json!({"name": "x", "identifier": "mac-address"}),
            "interfaces[3].mac-address",
        ),
        (
            "/interfaces/3",
            json!({"name": "x", "type": "hsr"}),
            "interfaces[3].type",
        ),
        (
            "/interfaces/3",
            json!({"name": "eno1", "ipv4": {"dhcp": true}}),
            "interfaces[3].ipv4",
        ),
        (
            "/interfaces/0/description",
            json!("a\nb=c"),
            "interfaces[0].description",
        ),
        (
            "/interfaces/0/link-aggregation/mode",
            json!("lacpp"),
            "interfaces[0].link-aggregation.mode",
        ),
        (
            "/interfaces/0/link-aggregation/slaves",
            json!(["eno1", "eno2", "a/b"]),
            "interfaces[0].link-aggregation.slaves[2]",
        ),
        (
            "/interfaces/0/ipv4/address/0/prefix-length",
            json!(33),
            "interfaces[0].ipv4.address[0].prefix-length",
        ),
        (
            "/interfaces/0/ipv4/address/0",
            json!({"ip": "192.0.2.9"}),
            "interfaces[0].ipv4.address[0].prefix-length",
        ),
        (
            "/interfaces/1/vlan/id",
            json!(5000),
            "interfaces[1].vlan.id",
        ),
        (
            "/interfaces/2/bridge/port/0/vlan/trunk-tags/0/id-range/max",
            json!(65535),
            "interfaces[2].bridge.port[0].vlan.trunk-tags[0].id-range.max",
        ),
        (
            "/routes/config/0/next-hop-interface",
            json!("bond1"),
            "routes.config[0].next-hop-interface",
        ),
        (
            "/routes/config/0/next-hop-address",
            json!("2001:db8::1"),
            "routes.config[0].next-hop-address",
        ),
        (
            "/routes/config/0/destination",
            json!("default"),
            "routes.config[0].destination",
        ),
        (
            "/route-rules/config/0",
            json!({"family": "ipv4", "priority": i64::MAX}),
            "route-rules.config[0].priority",
        ),
        (
            "/dns-resolver/config/search/0",
            json!("a;b"),
            "dns-resolver.config.search[0]",
        ),
    ];
    for (at, value, field) in cases {
        let mut settings = rack();
        *settings["network"]["nmstate"].pointer_mut(at).unwrap() = value;
        let host = rendered([settings]);
        assert_eq!(
            host.errors(),
            [format!("0 spec.network.nmstate.{field}")],
            "{:#?}",
            host.problems
        );
        assert!(host.files.is_empty());
    }
}

#[test]
fn only_a_later_layer_may_turn_addresses_off() {
    let on = interface(json!({"name": "eno1", "ipv4": address("192.0.2.10", 24)}));
    let off = interface(json!({"name": "eno1", "ipv4": {"enabled": false}}));
    assert_eq!(rendered([on.clone(), off.clone()]).problems, []);
    assert_eq!(
        rendered([off, on]).errors(),
        ["1 spec.network.nmstate.interfaces[0].ipv4.address"]
    );
}

#[test]
fn one_mac_cannot_match_two_interfaces() {
    let mut settings = rack();
    settings["network"]["interfaces"][1]["macAddress"] = json!("52:54:00:AA:BB:01");
    assert_eq!(
        rendered([settings]).errors(),
        ["0 spec.network.interfaces[1].macAddress"]
    );
}

#[test]
fn likely_mistakes_are_served_with_a_warning() {
    let more = layer(json!({
        "hostname": {"config": "w-0"},
        "interfaces": [
            {"name": "eno4", "mac-address": "52:54:00:aa:bb:04"},
            {"name": "bond0", "bond": {"mode": "active-backup", "options": {"primary": "eno1"}}},
        ],
        "routes": {"config": [route("172.16.0.0/12", "192.0.3.1", "bond0")]},
    }));
    let host = rendered([rack(), more]);
    let fields = [
        "hostname",
        "interfaces[0].mac-address",
        "interfaces[1].bond.options.primary",
        "routes.config[0].next-hop-address",
    ];
    assert_eq!(
        host.warnings(),
        fields.map(|field| format!("1 spec.network.nmstate.{field}"))
    );
    assert_lines(&host, "bond0", &["mode=active-backup", "miimon=100"]);
}

/// The kernel arguments of one state for each layer, and the number of errors.
fn kargs(layers: &[Value]) -> (String, usize) {
    let mut report = Report::default();
    let words = super::kernel_arguments(&resolved(layers.to_vec()), "", &mut report);
    (
        words.join(" "),
        report
            .finish()
            .iter()
            .filter(|problem| problem.is_error())
            .count(),
    )
}

fn on_flatcar(layer: Value) -> Host {
    rendered([json!({"os": "Flatcar"}), layer])
}

#[test]
fn an_address_with_a_lifetime_is_a_lease() {
    let with = |time, dhcp| {
        let address = json!({"ip": "192.0.2.10", "prefix-length": 24, "valid-life-time": time, "preferred-life-time": time});
        interface(json!({"name": "e1", "ipv4": {"dhcp": dhcp, "address": [address]}}))
    };
    let field = "0 spec.network.nmstate.interfaces[0].ipv4.address[0].valid-life-time";
    assert_eq!(rendered([with("300sec", false)]).errors(), [field]);
    assert_eq!(
        kargs(&[with("300sec", true)]),
        ("ip=:::::e1:dhcp".into(), 0)
    );
    assert_eq!(on_flatcar(with("forever", false)).problems, []);
}

#[test]
fn of_two_equal_default_routes_the_arguments_take_the_later() {
    let via = |gateway| layer(json!({"routes": {"config": [route("0.0.0.0/0", gateway, "e1")]}}));
    let layers = [
        interface(json!({"name": "e1", "ipv4": address("192.0.2.10", 24)})),
        via("192.0.2.1"),
        via("192.0.2.2"),
    ];
    assert_eq!(
        kargs(&layers).0,
        "ip=192.0.2.10::192.0.2.2:255.255.255.0::e1:none"
    );
    assert_eq!(
        rendered(layers).warnings(),
        ["2 spec.network.nmstate.routes.config[0]"]
    );
}

#[test]
fn links_that_carry_nothing_get_a_warning() {
    let host = rendered([layer(json!({"interfaces": [
        {"name": "e1", "state": "down", "mtu": 1500},
        {"name": "e2", "ipv4": {"enabled": true}},
        {"name": "b", "type": "bond", "bond": {"mode": "active-backup"}},
        {"name": "v", "type": "vlan", "mtu": 9000, "vlan": {"id": 7, "base-iface": "e1"}},
    ]}))]);
    let fields = [
        "[1].ipv4.enabled",
        "[2].bond.port",
        "[3].vlan.base-iface",
        "[3].mtu",
    ];
    assert_eq!(
        host.warnings(),
        fields.map(|field| format!("0 spec.network.nmstate.interfaces{field}"))
    );
}

#[test]
fn a_port_may_name_its_controller() {
    let state = layer(json!({"interfaces": [{"name": "e1", "controller": "b"},
        {"name": "b", "type": "bond", "bond": {"mode": "active-backup"}, "ipv4": {"dhcp": true}}]}));
    assert_eq!(on_flatcar(state.clone()).problems, []);
    assert_eq!(
        kargs(&[state]),
        ("bond=b:e1:mode=active-backup ip=:::::b:dhcp".into(), 0)
    );
}

#[test]
fn the_arguments_leave_out_a_bridge_with_no_port() {
    let bridge =
        interface(json!({"name": "br0", "type": "linux-bridge", "ipv4": address("192.0.2.1", 24)}));
    let uplink = interface(json!({"name": "e1", "ipv4": {"dhcp": true}}));
    assert_eq!(
        kargs(&[bridge.clone(), uplink]),
        ("ip=:::::e1:dhcp".into(), 0)
    );
    assert_eq!(kargs(&[bridge]), (String::new(), 1));
}

#[test]
fn flatcar_is_free_of_networkmanagers_limits() {
    let state = layer(json!({"interfaces": [
        {"name": "a", "identifier": "mac-address", "mac-address": "52:54:00:00:00:01"},
        {"name": "b", "type": "bond", "ipv6": {"autoconf": true},
         "bond": {"mode": "active-backup", "port": ["a"], "options": {"primary": "a"}}},
    ]}));
    assert_eq!(on_flatcar(state).problems, []);
}

#[test]
fn a_route_through_a_down_interface_says_so() {
    let host = rendered([
        rack(),
        layer(json!({"routes": {"config": [route("10.9.0.0/16", "192.0.2.1", "eno4")]}})),
    ]);
    assert!(
        host.problems
            .iter()
            .any(|problem| problem.is_error() && problem.message == "\"eno4\" is down")
    );
}

fn places(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item))
            .collect(),
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| (key.clone(), value))
            .collect(),
        _ => Vec::new(),
    };
    children
        .into_iter()
        .flat_map(|(step, child)| places(child, &format!("{at}/{step}")))
        .chain([at.into()])
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_value_anywhere_is_refused_or_adds_no_line_or_path(
        at in prop::sample::select(places(&rack()["network"]["nmstate"], "")),
        value in prop_oneof![
            "[a/%\"\\\\ü;= .\\[]{0,3}[\n\r]?added".prop_map(Value::from),
            prop::sample::select(vec![json!(""), json!([]), json!({}), json!(true), json!(-1), json!(0)]),
            prop::sample::select(vec![json!(65535), json!(u32::MAX), json!(i64::MAX), json!(u64::MAX)]),
        ],
    ) {
        let mut settings = rack();
        *settings["network"]["nmstate"].pointer_mut(&at).unwrap() = value;
        prop_assume!(settings["network"]["nmstate"].is_object());
        let host = rendered([settings]);
        prop_assert!(host.errors().is_empty() || host.files.is_empty());
        prop_assert!(host.problems.iter().all(|problem| !problem.message.contains("library failed")));
        for (path, (_, text)) in &host.files {
            prop_assert_eq!(path.matches('/').count(), 4);
            prop_assert!(!text.contains("\nadded") && !text.contains('\r'), "{}", text);
        }
    }
}
