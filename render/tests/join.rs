//! What the setting `join` writes, for a server and for a command.

use kindling_render::{Renderer, check};
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::{BootConfig, Fetch, Kind};
use kindling_schemas::world::{Change, Join, PoolAccess};
use kindling_schemas::{Key, World, manifest, names};
use serde_json::{Value, json};

const TOKEN: &str = "abcdef.0123456789abcdef";

fn put(world: &mut World, kind: Kind, name: &str, mut object: Value) {
    object["metadata"]["name"] = name.into();
    object["metadata"]["namespace"] = "lab".into();
    world.apply([Change::Put(kind.decode(&object))]);
}

/// Has the BootConfig `a`, under a profile, as a folder has it.
fn manifests(profile: Value, spec: Value) -> World {
    let mut world = World::new(PoolAccess {
        everywhere: true,
        ..PoolAccess::default()
    });
    let profile = json!({"spec": {"selector": {}, "join": profile}});
    put(&mut world, Kind::BootProfile, "p", profile);
    put(&mut world, Kind::BootConfig, "a", json!({"spec": spec}));
    world
}

/// Has the BootConfig `a` of a Cluster API Machine, with the token that the controller made for this version.
fn issued(minor: u32, registration: Value) -> World {
    let mut world = manifests(registering(registration), json!({}));
    let boot_token = json!({"for": "lab/a", "sha256": "ab"}).to_string();
    let annotations = json!({names::TOKEN_STATE: boot_token, names::MACHINE_ENV: "m"});
    put(
        &mut world,
        Kind::BootConfig,
        "a",
        json!({"metadata": {"annotations": annotations}}),
    );
    let facts = json!({"endpoint": "api:6443", "caHashes": ["sha256:ab"], "minorVersion": minor});
    let state = json!({"bootToken": "ab", "target": {"cluster": "c"}, "kubeadm": facts});
    let annotations = json!({names::BOOT_CONFIG: "a", names::JOIN_STATE: state.to_string()});
    let secret = json!({"metadata": {"annotations": annotations}, "stringData": {"token": TOKEN}});
    put(&mut world, Kind::Secret, "a-join-token", secret);
    world
}

fn registering(registration: Value) -> Value {
    json!({"kubeadm": {"nodeRegistration": registration}})
}

fn join_configuration(world: &World) -> Value {
    let inputs = world.inputs(world.get::<BootConfig>(&Key::new("lab", "a")).unwrap());
    let body = Renderer::default()
        .machine(&inputs)
        .body(Spec::V3_2)
        .unwrap();
    let config = ignition::parse(&serde_json::from_slice(&body.to_vec()).unwrap());
    let files = config.config.unwrap().storage.unwrap().files.unwrap();
    let file = files
        .iter()
        .find(|it| it.path == "/etc/kubernetes/join.yaml");
    let bytes = ignition::decode(file.unwrap().contents.as_ref().unwrap());
    manifest::documents(&bytes.unwrap().unwrap())
        .unwrap()
        .remove(0)
}

fn errors(world: &World) -> Vec<String> {
    let errors = check(world, None).into_iter().filter(|it| it.is_error());
    errors
        .map(|it| format!("{} {}", it.reason, it.field))
        .collect()
}

#[test]
fn only_a_server_is_given_the_token() {
    let mut world = issued(34, json!({}));
    let discovery = |token| json!({"apiServerEndpoint": "api:6443", "token": token, "caCertHashes": ["sha256:ab"]});
    let written = |world: &World| join_configuration(world)["discovery"]["bootstrapToken"].take();
    assert_eq!(written(&world), discovery("masked.0000000000000000"));
    world.apply([Change::Join(Join::Cluster {
        api_server_url: None,
        mounted: None,
    })]);
    assert_eq!(written(&world), discovery(TOKEN));
}

#[test]
fn a_config_has_changed_only_if_more_than_its_credentials_have() {
    let render = |world: &World| {
        let config = world.get::<BootConfig>(&Key::new("lab", "a")).unwrap();
        Renderer::default().machine(&world.inputs(config))
    };
    let mut world = issued(30, json!({}));
    world.apply([Change::Join(Join::Cluster {
        api_server_url: None,
        mounted: None,
    })]);
    let change = |world: &World, fetch: &Fetch| {
        let inputs = world.inputs(world.get(&Key::new("lab", "a")).unwrap());
        Renderer::default().change_since(&inputs, fetch)
    };
    let served = render(&world).body(Spec::V3_2).unwrap();
    let fetch = Fetch {
        ignition_version: "3.2.0".into(),
        config_hash: served.hash(),
        settings_hash: Some(served.settings_hash()),
        ..Fetch::default()
    };

    // The join token's Secret goes when the Node has joined.
    let secret = Change::Remove(Kind::Secret, Key::new("lab", "a-join-token"));
    world.apply([Change::Join(Join::Placeholder), secret]);
    assert_ne!(
        render(&world).body(Spec::V3_2).unwrap().hash(),
        served.hash()
    );
    assert_eq!(change(&world, &fetch), None);

    let profile = json!({"spec": {"selector": {}, "time": {"servers": ["192.0.2.1"]}}});
    put(&mut world, Kind::BootProfile, "time", profile);
    assert_eq!(
        change(&world, &fetch),
        Some(kindling_render::Change::Settings)
    );

    // An older server records no such hash, and leaves that of an earlier fetch in place.
    for settings_hash in [None, fetch.settings_hash.clone()] {
        let by_older_server = Fetch {
            config_hash: "0123456789abcdef".into(),
            settings_hash,
            ..fetch.clone()
        };
        assert_eq!(change(&world, &by_older_server), None);
    }
}

#[test]
fn the_format_follows_the_version_whichever_way_the_flags_were_given() {
    let list = |name, value| json!({"name": name, "value": value});
    for args in [json!({"v": "2"}), json!([list("v", "2")])] {
        for (minor, version, expected) in [
            (
                30,
                "v1beta3",
                json!({"v": "2", "cloud-provider": "external"}),
            ),
            (
                31,
                "v1beta4",
                json!([list("v", "2"), list("cloud-provider", "external")]),
            ),
        ] {
            let config = join_configuration(&issued(minor, json!({"kubeletExtraArgs": args})));
            assert_eq!(config["apiVersion"], format!("kubeadm.k8s.io/{version}"));
            assert_eq!(config["nodeRegistration"]["kubeletExtraArgs"], expected);
        }
    }
    for only_new in [
        json!({"imagePullSerial": false}),
        json!({"kubeletExtraArgs": [list("v", "2"), list("v", "3")]}),
    ] {
        assert_eq!(errors(&issued(30, only_new.clone())).len(), 1);
        assert_eq!(errors(&issued(31, only_new)).len(), 0);
    }
}

#[test]
fn a_providerid_or_an_empty_value_takes_the_cloud_providers_place() {
    for (given, expected) in [
        (
            json!({"provider-id": "own://a"}),
            json!({"provider-id": "own://a"}),
        ),
        (json!({"cloud-provider": ""}), json!({})),
    ] {
        let config = join_configuration(&issued(30, json!({"kubeletExtraArgs": given})));
        assert_eq!(config["nodeRegistration"]["kubeletExtraArgs"], expected);
    }
}

#[test]
fn a_host_gives_its_providerid_and_templates_give_the_rest() {
    let registration = json!({"name": "{{ machine.name }}-{{ values.rack }}"});
    let spec =
        json!({"templated": true, "values": {"rack": "r1"}, "join": registering(registration)});
    let annotations = json!({names::MACHINE_ENV: "m", names::HOST_FOR: "TinkerbellMachine/m"});
    let mut world = manifests(json!({"kubeadm": {}}), json!({}));
    put(
        &mut world,
        Kind::BootConfig,
        "a",
        json!({"metadata": {"annotations": annotations}, "spec": spec}),
    );
    let labels = json!({"v1alpha1.tinkerbell.org/ownerName": "m", "v1alpha1.tinkerbell.org/ownerNamespace": "lab"});
    put(
        &mut world,
        Kind::Hardware,
        "h",
        json!({"metadata": {"labels": labels}}),
    );
    let registration = &join_configuration(&world)["nodeRegistration"];
    assert_eq!(registration["name"], "m-r1");
    assert_eq!(
        registration["kubeletExtraArgs"],
        json!([{"name": "provider-id", "value": "tinkerbell://lab/h"}])
    );
}

#[test]
fn manifests_alone_are_checked_and_rendered_with_their_layers_merged() {
    let taint = json!({"key": "gpu", "effect": "NoExecute"});
    let profile =
        json!({"name": "old", "taints": [taint], "kubeletExtraArgs": {"v": "1", "max-pods": "50"}});
    let mut own = registering(json!({"name": "new", "kubeletExtraArgs": {"v": "2"}}));
    let world = manifests(registering(profile.clone()), json!({"join": own}));
    assert_eq!(errors(&world), [""; 0]);
    let uninitialized =
        json!({"key": "node.cluster.x-k8s.io/uninitialized", "effect": "NoSchedule"});
    let config = join_configuration(&world);
    assert_eq!(
        config["nodeRegistration"]["taints"],
        json!([taint, uninitialized])
    );

    own["kubeadm"]["kubeconfigSecretRef"] = json!({"name": "absent"});
    let world = manifests(registering(profile), json!({"join": own}));
    assert_eq!(errors(&world), [""; 0]);
    let args = json!([{"name": "max-pods", "value": "50"}, {"name": "v", "value": "2"}]);
    assert_eq!(
        join_configuration(&world)["nodeRegistration"],
        json!({"name": "new", "taints": [taint], "kubeletExtraArgs": args})
    );
}

#[test]
fn a_join_that_cannot_work_is_an_error_of_its_field() {
    for (registration, field) in [
        (json!({"name": "{{ ds.meta_data.hostname }}"}), "name"),
        (json!({"criSocket": "tcp://a"}), "criSocket"),
        (
            json!({"taints": [{"key": "a=b", "effect": "NoSchedule"}]}),
            "taints[0].key",
        ),
        (
            json!({"kubeletExtraArgs": [{"name": "--v", "value": "2"}]}),
            "kubeletExtraArgs[0]",
        ),
        (
            json!({"kubeletExtraArgs": {"v": "2\"\nA=\"b"}}),
            "kubeletExtraArgs.v",
        ),
    ] {
        let found = errors(&manifests(registering(registration), json!({})));
        assert_eq!(
            found,
            [format!(
                "InvalidJoin spec.join.kubeadm.nodeRegistration.{field}"
            )]
        );
    }
    for (join, spec, field) in [
        (json!({}), json!({}), "join"),
        (json!({"kubeadm": {}, "openshift": {}}), json!({}), "join"),
        (
            json!({"kubeadm": {}}),
            json!({"shared": true}),
            "join.kubeadm",
        ),
        (json!({"openshift": {}}), json!({}), "join.openshift"),
        (
            json!({"kubeadm": {"kubeconfigSecretRef": {"name": "other/a"}}}),
            json!({}),
            "join.kubeadm.kubeconfigSecretRef",
        ),
    ] {
        assert_eq!(
            errors(&manifests(join, spec)),
            [format!("InvalidJoin spec.{field}")]
        );
    }
    let mut unused = manifests(json!({}), json!({}));
    unused.apply([Change::Remove(Kind::BootConfig, Key::new("lab", "a"))]);
    assert_eq!(errors(&unused), ["InvalidJoin spec.join"]);
    let mut world = manifests(json!({"kubeadm": {}}), json!({}));
    world.apply([Change::RefuseSecretSources]);
    assert_eq!(errors(&world), ["SecretSourcesOff spec.join.kubeadm"]);
}
