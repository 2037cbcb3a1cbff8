use serde_json::{Value, json};

use super::*;
use crate::FieldPath;

/// An object of each kind, with every field that Kindling reads. Those of MachineConfig are read by the renderer.
fn examples() -> Vec<(Kind, Value)> {
    let name = json!({"name": "n"});
    let mac = "52:54:00:aa:bb:cc";
    let settings = json!({
        "hostname": "a",
        "time": {"servers": ["a"], "useDHCP": true},
        "network": {"nmstate": {"a": "b"}, "interfaces": [{"name": "a", "macAddress": mac}], "keyfiles": {"a": "b"}},
        "ignition": {"a": "b"},
        "ignitionFrom": [{"secretKeyRef": {"name": "a", "key": "b"}}],
        "token": {"expiresAfterFetch": "1h"},
    });
    let mut profile = settings.clone();
    profile["selector"] = json!({"matchLabels": {"a": "b"}});
    let dhcp = json!({
        "mac": mac, "hostname": "a", "domain_name": "a", "iface_name": "a", "vlan_id": "7",
        "name_servers": ["192.0.2.2"], "time_servers": ["a"],
        "classless_static_routes": [{"destination_descriptor": "10.0.0.0/8", "router": "192.0.2.3"}],
        "ip": {"address": "192.0.2.9", "netmask": "255.255.255.0", "gateway": "192.0.2.1"},
    });
    vec![
        (Kind::BootConfig, json!({"spec": settings})),
        (Kind::BootProfile, json!({"spec": profile})),
        (
            Kind::Secret,
            json!({"data": {"a": "YWFh"}, "stringData": {"b": "b"}}),
        ),
        (
            Kind::ConfigMap,
            json!({"binaryData": {"a": "YWFh"}, "data": {"b": "b"}}),
        ),
        (
            Kind::Pool,
            json!({
                "spec": {"machineConfigSelector": {"matchLabels": {"a": "b"}}, "configuration": name},
                "status": {"configuration": name, "updatedMachineCount": 1},
            }),
        ),
        (
            Kind::MachineConfig,
            json!({"spec": {"kernelArguments": ["a"], "fips": true}}),
        ),
        (
            Kind::ControllerConfig,
            json!({"spec": {
                "kubeAPIServerServingCAData": "YWFh", "cloudProviderCAData": "YWFh",
                "infra": {"status": {"apiServerInternalURI": "https://a"}}, "dns": {"spec": {"baseDomain": "a"}},
            }}),
        ),
        (
            Kind::OsConfig,
            json!({"spec": {"machineConfigPool": name}, "status": {"currentImagePullSpec": "a"}}),
        ),
        (
            Kind::OsBuild,
            json!({
                "spec": {"machineOSConfig": name, "machineConfig": name},
                "status": {"conditions": [{"type": "Succeeded", "status": "True"}]},
            }),
        ),
        (
            Kind::Machine,
            json!({"spec": {"providerID": "a", "providerSpec": {"value": {
                "kind": "GCPMachineProviderSpec", "userDataSecret": {"name": "a", "namespace": "b"}, "userData": name,
                "gcpMetadata": [{"key": "user-data"}],
            }}}}),
        ),
        (
            Kind::Machine,
            json!({"status": {"nodeRef": name, "addresses": [{"address": "a"}]}}),
        ),
        (
            Kind::CapiMachine,
            json!({"spec": {
                "clusterName": "a", "providerID": "a", "infrastructureRef": {"kind": "A", "name": "a"},
                "bootstrap": {"configRef": {"apiGroup": "kindling.dev", "kind": "BootConfig", "name": "a"}},
            }}),
        ),
        (
            Kind::CapiMachine,
            json!({
                "spec": {"bootstrap": {"configRef": {"apiVersion": "kindling.dev/v1alpha1", "kind": "BootConfig", "name": "a"}}},
                "status": {"nodeRef": name},
            }),
        ),
        (
            Kind::IpAddressClaim,
            json!({
                "spec": {"poolRef": {"apiGroup": "a", "kind": "A", "name": "a"}},
                "status": {"addressRef": name, "conditions": [{"type": "Ready", "status": "False", "reason": "A", "message": "a"}]},
            }),
        ),
        (
            Kind::IpAddress,
            json!({"spec": {"claimRef": name, "address": "192.0.2.9", "prefix": 24, "gateway": "192.0.2.1"}}),
        ),
        (Kind::CapiCluster, json!({"spec": {"paused": true}})),
        (
            Kind::BareMetalHost,
            json!({
                "spec": {"consumerRef": {"kind": "Machine", "name": "a"}, "bootMACAddress": mac, "preprovisioningNetworkDataName": "a"},
                "status": {"hardware": {"nics": [{"mac": mac}]}},
            }),
        ),
        (
            Kind::Hardware,
            json!({"spec": {"interfaces": [{"dhcp": dhcp}]}}),
        ),
        (
            Kind::NmStateConfig,
            json!({"spec": {"config": {"a": "b"}, "interfaces": [{"name": "a", "macAddress": mac}]}}),
        ),
    ]
}

/// Returns the JSON pointer and the diagnostic's path of every value inside this one.
fn places(value: &Value, pointer: &str, path: &FieldPath) -> Vec<(String, FieldPath)> {
    let children: Vec<_> = match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| (key.clone(), path.join(key), value))
            .collect(),
        Value::Array(items) => (0..items.len())
            .map(|i| (i.to_string(), path.index(i), &items[i]))
            .collect(),
        _ => Vec::new(),
    };
    let mut found = Vec::new();
    for (step, path, value) in children {
        let pointer = format!("{pointer}/{step}");
        found.extend(places(value, &pointer, &path));
        found.push((pointer, path));
    }
    found
}

fn with(object: &Value, pointer: &str, value: Value) -> Value {
    let mut changed = object.clone();
    *changed.pointer_mut(pointer).unwrap() = value;
    changed
}

#[test]
fn every_field_that_is_read_counts_in_the_digest() {
    for (kind, object) in examples() {
        let decoded = kind.decode(&object);
        assert_eq!(decoded.problems(), [], "{kind}");
        assert_eq!(decoded.digest(), kind.decode(&object).digest());
        for (pointer, _) in places(&object, "", &FieldPath::default()) {
            let changed = kind.decode(&with(&object, &pointer, Value::Null));
            assert_ne!(changed.digest(), decoded.digest(), "{kind} {pointer}");
        }
    }
}

#[test]
fn a_value_of_the_wrong_type_is_an_error_on_its_field() {
    for (kind, object) in examples() {
        for (pointer, path) in places(&object, "", &FieldPath::default()) {
            let is_free_form = ["nmstate", "ignition", "config"]
                .iter()
                .any(|key| path.contains(key));
            if is_free_form {
                continue;
            }
            let wrong = match object.pointer(&pointer).unwrap() {
                Value::Array(_) => json!({}),
                right => json!([right]),
            };
            let decoded = kind.decode(&with(&object, &pointer, wrong));
            let is_it = |problem: &Diagnostic| problem.is_error() && problem.field_path() == path;
            assert!(
                decoded.problems().iter().any(is_it),
                "{kind} {path}: {:?}",
                decoded.problems()
            );
        }
    }
}

#[test]
fn a_field_of_a_hardware_interface_with_no_value_is_an_error() {
    let nic = json!({"dhcp": {"mac": "52:54:00:aa:bb:cc", "hostname": "a", "time_servers": [], "ip": {"address": "", "gateway": ""}}});
    let object = json!({"metadata": {"name": "a"}, "spec": {"interfaces": [nic]}});
    assert_eq!(Kind::Hardware.decode(&object).problems(), []);
    for field in [
        "dhcp",
        "dhcp.hostname",
        "dhcp.time_servers",
        "dhcp.ip",
        "dhcp.ip.address",
        "dhcp.ip.gateway",
    ] {
        let pointer = format!("/spec/interfaces/0/{}", field.replace('.', "/"));
        let decoded = Kind::Hardware.decode(&with(&object, &pointer, Value::Null));
        let fields = Vec::from_iter(decoded.problems().iter().map(|it| it.field.clone()));
        assert_eq!(fields, [format!("spec.interfaces[0].{field}")]);
    }
}

#[test]
fn a_malformed_object_keeps_its_sound_fields() {
    let mut interfaces = vec![json!(1); 50];
    interfaces.push(json!({"name": 1, "macAddress": "52-54-00-AA-BB-CC"}));
    let state =
        Object::<NmStateConfig>::decode(&json!({"spec": {"config": {}, "interfaces": interfaces}}));
    assert_eq!(state.problems.len(), 51);
    assert_eq!(state.body.0.macs, ["52:54:00:aa:bb:cc"]);

    let pool = Object::<Pool>::decode(&json!({
        "spec": {"configuration": {"name": "new"}, "addedLater": 1},
        "status": {"configuration": "old", "updatedMachineCount": 1},
    }));
    assert_eq!(pool.problems.len(), 1);
    assert_eq!(
        (pool.body.newest.as_deref(), pool.body.has_updated_node),
        (Some("new"), true)
    );
}

#[test]
fn the_course_of_a_boot_leaves_a_digest_alone_and_other_metadata_does_not() {
    let first = json!({
        "metadata": {"name": "a", "namespace": "lab", "resourceVersion": "1", "labels": {}, "annotations": {}},
        "spec": {"hostname": "a"},
        "status": {},
    });
    let known = Object::<BootConfig>::decode(&first);
    for (pointer, value, is_same) in [
        ("/status", json!({"phase": "Fetched"}), true),
        ("/metadata/resourceVersion", json!("2"), true),
        (
            "/metadata/annotations",
            json!({crate::names::TOKEN_STATE: "{}"}),
            true,
        ),
        (
            "/metadata/annotations",
            json!({crate::names::HOST_FOR: "Machine/a"}),
            false,
        ),
        (
            "/metadata/annotations",
            json!({"example.com/new": "a"}),
            false,
        ),
        ("/metadata/labels", json!({"a": "b"}), false),
        ("/metadata/namespace", json!("other"), false),
        ("/spec/hostname", json!("b"), false),
    ] {
        let next = with(&first, pointer, value);
        assert_eq!(
            Object::<BootConfig>::decode(&next).digest == known.digest,
            is_same,
            "{next}"
        );
        let spec = serde_json::value::to_raw_value(&next["spec"]).unwrap();
        let revised = known.revised(&next["metadata"], &spec, BootConfigStatus::default());
        assert_eq!(revised.is_some(), is_same, "{next}");
    }
}
