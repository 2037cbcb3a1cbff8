use serde_json::{Value, json};

use crate::host::testing::{Host, rendered};

fn host(interfaces: Value) -> Host {
    rendered([json!({"network": {"nmstate": {"interfaces": interfaces}}})])
}

fn bond(mode: &str, options: Value) -> Value {
    json!({"name": "b", "type": "bond", "link-aggregation": {"mode": mode, "port": ["e1"], "options": options}})
}

fn bridge(bridge: Value) -> Value {
    json!({"name": "br0", "type": "linux-bridge", "bridge": bridge})
}

fn eap(fields: Value) -> Value {
    json!({"name": "e1", "802.1x": fields})
}

fn text<'a>(host: &'a Host, name: &str) -> &'a str {
    &host.files[&format!("/etc/NetworkManager/system-connections/{name}.nmconnection")].1
}

#[test]
fn what_network_manager_or_nmstate_refuses_is_an_error_on_its_field() {
    let option = |name| format!("link-aggregation.options.{name}");
    for (interface, field) in [
        (bond("lacp", json!({"primary": "e1"})), option("primary")),
        (
            bond("1", json!({"arp_interval": 100})),
            option("arp_interval"),
        ),
        (
            bond("1", json!({"arp_ip_target": "192.0.2.1"})),
            option("arp_ip_target"),
        ),
        (
            bond("1", json!({"arp_interval": 1, "arp_ip_target": "gw"})),
            option("arp_ip_target"),
        ),
        (
            bond("1", json!({"miimon": 0, "updelay": 200})),
            option("updelay"),
        ),
        (
            bond("1", json!({"resend_igmp": 256})),
            option("resend_igmp"),
        ),
        // The nmstate crate finds these two, and names no field.
        (
            bond("1", json!({"miimon": 100, "lacp_rate": "fast"})),
            option("lacp_rate"),
        ),
        (
            bridge(json!({"options": {"stp": {"enabled": true, "hello-time": 11}}})),
            "bridge.options.stp.hello-time".into(),
        ),
        (
            bridge(json!({"options": {"hash-max": 1000}})),
            "bridge.options.hash-max".into(),
        ),
        (
            eap(json!({"eap-methods": ["tls"], "private-key": "/k"})),
            "802.1x.client-cert".into(),
        ),
        (
            eap(json!({"eap-methods": ["peap"], "identity": "me"})),
            "802.1x.phase2-auth".into(),
        ),
        (
            json!({"name": "in0", "type": "ovs-interface"}),
            "name".into(),
        ),
    ] {
        let expected = format!("0 spec.network.nmstate.interfaces[0].{field}");
        assert_eq!(host(json!([interface])).errors(), [expected]);
    }
}

#[test]
fn an_option_of_another_mode_is_a_warning_unless_it_has_its_default() {
    let options = json!({"packets_per_slave": 2, "arp_validate": "none", "arp_ip_target": ""});
    let host = host(json!([bond("802.3ad", options)]));
    let field = "0 spec.network.nmstate.interfaces[0].link-aggregation.options.packets_per_slave";
    assert_eq!(
        (host.errors(), host.warnings()),
        (vec![], vec![field.to_owned()])
    );
}

#[test]
fn a_port_that_is_matched_by_mac_address_keeps_its_settings() {
    let port = json!({"name": "e1", "stp-priority": 5, "vlan": {"mode": "access", "tag": 7}});
    let nic = |name, mac| json!({"name": name, "identifier": "mac-address", "mac-address": mac});
    let host = host(json!([
        nic("e1", "52:54:00:00:00:01"),
        nic("e2", "52:54:00:00:00:02"),
        bridge(json!({"port": [port]})),
        {"name": "b", "type": "bond", "bond": {"mode": 1, "ports-config": [{"name": "e2", "queue-id": 3}]}},
    ]));
    assert_eq!(host.problems, []);
    assert!(text(&host, "e1").contains("[bridge-port]\npriority=5\nvlans=7 pvid untagged\n"));
    assert!(text(&host, "e2").contains("[bond-port]\nqueue-id=3\n"));
    assert!(!text(&host, "e1").contains("interface-name"));
}
