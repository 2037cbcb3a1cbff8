//! Tests of the rules that decide which objects make up a machine.

use serde_json::{Value, json};

use super::{Change, MachineInputs, PoolAccess, World};
use crate::kinds::Kind::{self, *};
use crate::{Key, names};

/// Holds the objects under the names given, and in namespace `lab` unless they name another.
fn world(objects: impl IntoIterator<Item = (Kind, impl ToString, Value)>) -> World {
    let mut world = World::new(PoolAccess {
        namespaces: Default::default(),
        everywhere: true,
    });
    world.apply(objects.into_iter().map(|(kind, name, mut object)| {
        object["metadata"]["name"] = name.to_string().into();
        if kind.is_namespaced() && object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = "lab".into();
        }
        Change::Put(kind.decode(&object))
    }));
    world
}

fn inputs(world: &World, name: &str) -> MachineInputs {
    world.inputs(world.get(&Key::new("lab", name)).unwrap())
}

fn with_host(consumer: &str) -> Value {
    json!({"metadata": {"annotations": {names::HOST_FOR: consumer}}})
}

#[test]
fn a_machine_depends_on_the_kinds_that_it_searches_whether_it_finds_an_object_or_not() {
    let from = |reference: &str| json!([{reference: {"name": "absent", "key": "k"}}]);
    let nic = json!({"name": "e", "macAddress": "52:54:00:00:00:01"});
    let consumer = json!({"kind": "Machine", "name": "found"});
    let host = json!({"consumerRef": consumer, "preprovisioningNetworkDataName": "absent"});
    let owner = json!({
        "v1alpha1.tinkerbell.org/ownerNamespace": "lab",
        "v1alpha1.tinkerbell.org/ownerName": "found",
    });
    let selector = json!({"matchLabels": {"profile": "yes"}});
    let profile = json!({"selector": selector, "ignitionFrom": from("secretKeyRef")});
    let others = [
        (BareMetalHost, "h", json!({"spec": host})),
        (
            Hardware,
            "h",
            json!({"metadata": {"namespace": "racks", "labels": owner}}),
        ),
        (BootProfile, "p", json!({"spec": profile})),
        (
            Pool,
            "managed",
            json!({"spec": {"configuration": {"name": "r"}}}),
        ),
    ];
    let operator = "openshift-machine-config-operator";
    let pool = [(Pool, ""), (MachineConfig, "")];
    let managed = [
        (ControllerConfig, ""),
        (OsConfig, ""),
        (OsBuild, ""),
        (Secret, operator),
        (ConfigMap, operator),
    ];
    let state = (NmStateConfig, "lab");
    for (config, more) in [
        (json!({}), vec![]),
        (json!({"spec": {"pool": "absent"}}), pool.to_vec()),
        (
            json!({"spec": {"pool": "managed"}}),
            [&pool[..], &managed].concat(),
        ),
        (
            json!({"spec": {"ignitionFrom": from("configMapKeyRef")}}),
            vec![(ConfigMap, "lab")],
        ),
        (
            json!({"metadata": {"labels": {"profile": "yes"}}}),
            vec![(Secret, "lab")],
        ),
        (
            json!({"spec": {"network": {"interfaces": [nic]}}}),
            vec![state],
        ),
        (
            with_host("Machine/found"),
            vec![state, (BareMetalHost, "lab"), (Secret, "lab")],
        ),
        (
            with_host("TinkerbellMachine/found"),
            vec![state, (Hardware, "racks")],
        ),
    ] {
        let world = world(
            others
                .clone()
                .into_iter()
                .chain([(BootConfig, "a", config.clone())]),
        );
        let all = more
            .into_iter()
            .chain([(BootConfig, "lab"), (BootProfile, "lab")]);
        let expected = all
            .map(|(kind, namespace)| (kind, namespace.into()))
            .collect();
        assert_eq!(inputs(&world, "a").dependencies(), expected, "{config}");
    }
}

fn host_with_state(state: &str) -> World {
    let consumer = json!({"kind": "Machine", "name": "a"});
    let host = json!({"consumerRef": consumer, "preprovisioningNetworkDataName": "net"});
    world([
        (BootConfig, "a", with_host("Machine/a")),
        (BareMetalHost, "h", json!({"spec": host})),
        (Secret, "net", json!({"stringData": {"nmstate": state}})),
    ])
}

#[test]
fn the_state_in_a_hosts_secret_is_parsed_once_and_shared() {
    let world = host_with_state("interfaces: [{name: e}]");
    let [first, second] = [(); 2].map(|()| {
        let inputs = inputs(&world, "a");
        let network = inputs.resolved().layers()[0].settings().network.clone();
        network.unwrap().nmstate.unwrap()
    });
    assert!(first.shares_text_with(&second));
}

#[test]
fn the_state_in_a_hosts_secret_is_limited_with_its_aliases_expanded() {
    let list = |item: &str| vec![item; 200].join(",");
    let world = host_with_state(&format!("a: &a [{}]\nb: [{}]", list("0"), list("*a")));
    let problems = inputs(&world, "a").problems;
    let places: Vec<_> = problems
        .iter()
        .map(|it| (it.reason, &*it.object, &*it.field))
        .collect();
    let field = "spec.preprovisioningNetworkDataName";
    assert_eq!(places, [("LimitExceeded", "BareMetalHost lab/h", field)]);
}

#[test]
fn a_setting_counts_as_unreadable_when_its_problem_is_one_of_too_many() {
    let spec = json!({"sshAuthorizedKeys": vec![1; 500], "token": 1});
    let inputs = inputs(&world([(BootConfig, "a", json!({"spec": spec}))]), "a");
    assert!(inputs.token_problem().is_some());
}

#[test]
fn a_problem_stops_only_what_needs_its_field() {
    // Each row says whether the pointer, the token and the early network are unknown.
    for (spec, expected) in [
        (json!({"hostname": 1}), [false, false, true]),
        (json!({"pointer": 1}), [true, false, true]),
        (json!({"proxy": {"noProxy": [1]}}), [true, false, true]),
        (json!({"tokens": {}}), [false, true, true]),
        (json!({"shared": 1}), [true, true, true]),
        (json!({"pool": "absent"}), [false, false, false]),
        (json!({"ignitionFrom": [{}]}), [false, false, false]),
    ] {
        let inputs = inputs(&world([(BootConfig, "a", json!({"spec": spec}))]), "a");
        assert!(!inputs.problems.is_empty(), "{spec}");
        let found = [
            inputs.pointer_problem(),
            inputs.token_problem(),
            inputs.setting_problems().next(),
        ];
        assert_eq!(found.map(|problem| problem.is_some()), expected, "{spec}");
    }
}

#[test]
fn every_field_with_a_concern_is_a_field_of_a_spec() {
    for (key, _) in super::concern::FIELDS {
        let knows = |kind: Kind| {
            let object = kind.decode(&json!({"spec": {key: null}}));
            object
                .problems()
                .iter()
                .all(|problem| problem.reason != "UnknownField")
        };
        assert!(knows(BootConfig) || knows(BootProfile), "{key}");
    }
}

/// Returns the reasons of the problems of machine `b`, where `a` and `b` have this interface over one from each
/// profile.
fn duplicates(profiles: &[Value], own: Value) -> Vec<&'static str> {
    let spec = |interface: &Value| {
        let mut interface = interface.clone();
        interface["name"] = "eno1".into();
        json!({"network": {"nmstate": {"interfaces": [interface]}}})
    };
    let profiles = profiles.iter().enumerate().map(|(index, interface)| {
        let mut spec = spec(interface);
        spec["selector"] = json!({});
        (BootProfile, index.to_string(), json!({"spec": spec}))
    });
    let configs =
        ["a", "b"].map(|name| (BootConfig, name.to_string(), json!({"spec": spec(&own)})));
    let problems = inputs(&world(profiles.chain(configs)), "b").problems;
    problems.iter().map(|problem| problem.reason).collect()
}

fn with_address() -> Value {
    json!({"ipv4": {"address": [{"ip": "192.0.2.10", "prefix-length": 24}]}})
}

#[test]
fn an_address_that_one_layer_disables_and_a_later_one_enables_is_a_duplicate() {
    let enabled = |value: bool| json!({"ipv4": {"enabled": value}});
    assert_eq!(
        duplicates(&[with_address(), enabled(false)], enabled(true)),
        ["DuplicateAddress"]
    );
}

#[test]
fn an_address_that_is_disabled_in_any_spelling_is_no_duplicate() {
    for off in [json!(false), json!("false"), json!("no"), json!(0)] {
        assert_eq!(
            duplicates(&[with_address()], json!({"ipv4": {"enabled": off}})),
            [""; 0],
            "{off}"
        );
    }
}

#[test]
fn leases_and_host_local_addresses_claim_nothing() {
    let count = |network: Value| {
        let world = world([(BootConfig, "a", json!({"spec": {"network": network}}))]);
        inputs(&world, "a").resolved().host().claims().len()
    };
    let bridge = |ports: Value, time, controller| {
        let address = json!({"ip": "192.0.2.1", "prefix-length": 24, "valid-life-time": time});
        let bridge = json!({"name": "br0", "type": "linux-bridge", "bridge": {"port": ports}, "ipv4": {"address": [address]}});
        json!({"nmstate": {"interfaces": [{"name": "e", "controller": controller}, bridge]}})
    };
    assert_eq!(count(bridge(json!([]), "forever", "")), 0);
    assert_eq!(count(bridge(json!([]), "forever", "br0")), 1);
    assert_eq!(count(bridge(json!([{"name": "e"}]), "forever", "")), 1);
    assert_eq!(count(bridge(json!([{"name": "e"}]), "30sec", "")), 0);
    let mut with_keyfile_port = bridge(json!([]), "forever", "");
    with_keyfile_port["keyfiles"] = json!({"port": "[connection]\nmaster = br0\n"});
    assert_eq!(count(with_keyfile_port), 1);
    for (kind, claimed) in [("dummy", 0), ("loopback", 0), ("ethernet", 1)] {
        let text = format!("[connection]\ntype={kind}\n[ipv4]\naddress1=192.0.2.1/24\n");
        assert_eq!(count(json!({"keyfiles": {"a": text}})), claimed);
    }
}

#[test]
fn a_host_without_a_preprovisioning_secret_takes_its_network_data() {
    let data = |namespace| json!({"name": "late", "namespace": namespace});
    for (early, late, layer, problem) in [
        ("", data(""), Some("late"), None),
        ("late", data("lab"), Some("late"), None),
        (
            "early",
            data("lab"),
            Some("early"),
            Some(("spec.networkData", false)),
        ),
        (
            "",
            data("other"),
            None,
            Some(("spec.networkData.namespace", true)),
        ),
    ] {
        let host = json!({"consumerRef": {"kind": "Machine", "name": "a"},
            "preprovisioningNetworkDataName": early, "networkData": late});
        let world = world([
            (BootConfig, "a", with_host("Machine/a")),
            (BareMetalHost, "h", json!({"spec": host})),
            (
                Secret,
                "early",
                json!({"stringData": {"networkData": "{}"}}),
            ),
            (
                Secret,
                "late",
                json!({"stringData": {"value": "links: []"}}),
            ),
        ]);
        let inputs = inputs(&world, "a");
        let first = &inputs.resolved().layers()[0].origin.object;
        assert_eq!((first.kind == Secret).then_some(&*first.key.name), layer);
        let problems = inputs.problems.iter().map(|it| (&*it.field, it.is_error()));
        assert_eq!(Vec::from_iter(problems), Vec::from_iter(problem));
    }
}
