//! Whom a change to the inventory concerns.

use kindling_schemas::kinds::Kind;
use kindling_schemas::world::{Change, PoolAccess};
use kindling_schemas::{Key, World, names};
use serde_json::{Value, json};

#[test]
fn an_event_about_a_host_concerns_its_machine_alone_and_changes_its_digest() {
    let mut world = World::new(PoolAccess {
        namespaces: Default::default(),
        everywhere: true,
    });
    let mut put = |kind: Kind, name: &str, mut object: Value| {
        object["metadata"]["name"] = name.into();
        object["metadata"]["namespace"] = object["metadata"]["namespace"]
            .as_str()
            .unwrap_or("lab")
            .into();
        let digest =
            |world: &World, key: &Key| world.get(key).map(|config| world.inputs(config).digest());
        let keys = ["a", "b", "c"].map(|name| Key::new("lab", name));
        let before = keys.each_ref().map(|key| digest(&world, key));
        let affected = world
            .apply([Change::Put(kind.decode(&object))])
            .boot_configs;
        for (key, before) in keys.iter().zip(before) {
            assert_eq!(
                digest(&world, key) != before,
                affected.contains(key),
                "{key} after {object}"
            );
        }
        affected.iter().map(|key| &*key.name).collect::<String>()
    };
    for name in ["a", "b", "c"] {
        let annotations = json!({names::HOST_FOR: format!("Machine/{name}")});
        put(
            Kind::BootConfig,
            name,
            json!({"metadata": {"annotations": annotations}}),
        );
    }
    let mac = "52:54:00:00:00:01";
    let host = |machine| {
        let consumer = json!({"kind": "Machine", "name": machine});
        json!({"spec": {"consumerRef": consumer, "bootMACAddress": mac, "preprovisioningNetworkDataName": "net"}})
    };
    let claim = json!({"consumerRef": {"kind": "Machine", "name": "a", "namespace": "lab"}});
    let foreign = json!({"metadata": {"namespace": "tenant"}, "spec": claim});
    assert_eq!(put(Kind::BareMetalHost, "foreign", foreign), "");
    assert_eq!(put(Kind::BareMetalHost, "h", host("a")), "a");
    assert_eq!(put(Kind::BareMetalHost, "h", host("a")), "");
    assert_eq!(put(Kind::BareMetalHost, "h", host("b")), "ab");
    assert_eq!(
        put(
            Kind::Secret,
            "net",
            json!({"stringData": {"nmstate": "{}"}})
        ),
        "b"
    );
    assert_eq!(
        put(
            Kind::Secret,
            "net",
            json!({"stringData": {"nmstate": "interfaces: []"}})
        ),
        "b"
    );
    let state = json!({"spec": {"config": {}, "interfaces": [{"name": "e", "macAddress": mac}]}});
    assert_eq!(put(Kind::NmStateConfig, "s", state), "b");
    assert_eq!(
        put(
            Kind::BootProfile,
            "p",
            json!({"spec": {"hostSelector": {}}})
        ),
        "b"
    );
}
