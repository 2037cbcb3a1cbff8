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
        let network = inputs.layers()[0].settings.network.clone();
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
    assert!(inputs.unreadable(&["spec.token"]).is_some());
}
