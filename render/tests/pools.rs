//! Pools, rendered from their selector or served from the config that the operator rendered.

#[path = "../../schemas/tests/support/vectors.rs"]
mod vectors;

use std::collections::BTreeSet;

use kindling_render::{Rendered, Renderer};
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::Kind;
use kindling_schemas::world::{Affected, Change, Join, PoolAccess};
use kindling_schemas::{Key, World, manifest};
use serde_json::{Value, json};

const ROLE: &str = "machineconfiguration.openshift.io/role";
const ENCAPSULATED: &str = "/etc/ignition-machine-config-encapsulated.json";

fn world() -> World {
    World::new(PoolAccess {
        namespaces: BTreeSet::new(),
        everywhere: true,
    })
}

fn put(world: &mut World, kind: Kind, name: &str, mut object: Value) -> Affected {
    object["metadata"]["name"] = name.into();
    object["metadata"]["namespace"] = if kind.is_namespaced() { "lab" } else { "" }.into();
    world.apply([Change::Put(kind.decode(&object))])
}

fn with_file(path: &str, text: &str) -> Value {
    let file = json!({"path": path, "contents": {"source": format!("data:,{text}")}});
    json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}})
}

/// Pool `p`, which selects these MachineConfigs, each a name, a role and a spec.
fn selecting(sources: &[(&str, &str, Value)]) -> World {
    let mut world = world();
    let selector = json!({"matchExpressions": [{"key": ROLE, "operator": "Exists"}]});
    put(
        &mut world,
        Kind::Pool,
        "p",
        json!({"spec": {"machineConfigSelector": selector}}),
    );
    for (name, role, spec) in sources {
        put(
            &mut world,
            Kind::MachineConfig,
            name,
            json!({"metadata": {"labels": {ROLE: role}}, "spec": spec}),
        );
    }
    world
}

fn set_updated(world: &mut World, count: u32) -> Affected {
    let status = json!({"configuration": {"name": "rendered-a"}, "updatedMachineCount": count});
    put(
        world,
        Kind::Pool,
        "p",
        json!({"spec": {"configuration": {"name": "rendered-b"}}, "status": status}),
    )
}

/// Pool `p` on its way from `rendered-a` to `rendered-b`.
fn updating() -> World {
    let mut world = world();
    set_updated(&mut world, 0);
    for name in ["rendered-a", "rendered-b"] {
        let mut config = with_file("/etc/motd", name);
        config["systemd"] = json!({"units": [{"name": "a.service", "contents": "[Unit]\n"}]});
        put(
            &mut world,
            Kind::MachineConfig,
            name,
            json!({"spec": {"config": config}}),
        );
    }
    let spec = json!({"dns": {"spec": {"baseDomain": "c.example.com"}}});
    put(
        &mut world,
        Kind::ControllerConfig,
        "machine-config-controller",
        json!({"spec": spec}),
    );
    world
}

fn machine(world: &mut World, mut spec: Value) -> Rendered {
    spec["pool"] = "p".into();
    put(world, Kind::BootConfig, "m", json!({"spec": spec}));
    Renderer::default().machine(&world.inputs(world.get(&Key::new("lab", "m")).unwrap()))
}

fn served(rendered: &Rendered, spec: Spec) -> Result<Value, String> {
    let body = rendered
        .body(spec)
        .map_err(|errors| format!("{errors:?}"))?;
    Ok(serde_json::from_slice(&body.to_vec()).unwrap())
}

fn text(rendered: &Rendered, path: &str) -> String {
    let config = ignition::parse(&served(rendered, Spec::V3_4).unwrap())
        .config
        .unwrap();
    let file = config
        .storage
        .unwrap()
        .files
        .unwrap()
        .into_iter()
        .find(|file| file.path == path)
        .unwrap();
    String::from_utf8(ignition::decode(&file.contents.unwrap()).unwrap().unwrap()).unwrap()
}

fn reasons(rendered: &Rendered) -> Vec<&str> {
    rendered
        .diagnostics()
        .map(|problem| problem.reason)
        .collect()
}

fn same(got: &Value, wanted: &Value) -> Result<(), String> {
    if got == wanted {
        Ok(())
    } else {
        Err(format!("got {got:.1500}\nwanted {wanted:.1500}"))
    }
}

#[test]
fn pools_render_as_the_operator_renders_them() {
    vectors::check_all(&vectors::load("render.jsonl"), |case| {
        let mut world = world();
        let sources = case["machineConfigs"].as_array().unwrap();
        world.apply(
            sources
                .iter()
                .map(|source| Change::Put(Kind::MachineConfig.decode(source))),
        );
        put(&mut world, Kind::Pool, "p", case["pool"].clone());
        let rendered = machine(&mut world, json!({}));
        if case["error"] == true {
            return served(&rendered, Spec::V3_5).map_or(Ok(()), |_| Err("was rendered".into()));
        }
        let (mut got, mut wanted) = (served(&rendered, Spec::V3_5)?, case["config"].clone());
        let moved = case["kernelArguments"].as_array().unwrap();
        if !moved.is_empty() {
            let words = |lists: &[&Value]| -> Vec<String> {
                let items = lists
                    .iter()
                    .flat_map(|list| list.as_array().into_iter().flatten());
                let mut seen = BTreeSet::new();
                let words = items.flat_map(|item| item.as_str().unwrap().split_whitespace());
                words
                    .filter(|word| seen.insert(*word))
                    .map(String::from)
                    .collect()
            };
            let [got, wanted] =
                [&mut got, &mut wanted].map(|config| &mut config["kernelArguments"]["shouldExist"]);
            *wanted = words(&[wanted, &case["kernelArguments"]]).into();
            *got = words(&[got]).into();
        }
        let warned = |field| {
            rendered
                .diagnostics()
                .any(|p| p.reason == "NeedsOperator" && p.field == field)
        };
        let set = [
            case["fips"] == true,
            case["extensions"] != json!([]),
            case["kernelType"] != "default",
        ];
        same(
            &json!(["spec.fips", "spec.extensions", "spec.kernelType"].map(warned)),
            &json!(set),
        )?;
        same(&got, &wanted)
    });
}

#[test]
fn the_added_files_are_those_of_the_operators_server() {
    let mut cases = vectors::load("mcs.jsonl");
    cases.retain(|case| case["body"]["ignition"]["version"].is_string());
    vectors::check_all(&cases, |case| {
        let version = case["body"]["ignition"]["version"].as_str().unwrap();
        let mut world = world();
        for text in case["files"].as_object().unwrap().values() {
            let found = manifest::read(text.as_str().unwrap().as_bytes()).manifests;
            world.apply(
                found
                    .iter()
                    .map(|found| Change::Put(found.kind.decode(&found.value))),
            );
        }
        let kubeconfig = case["kubeconfig"].as_str().unwrap().into();
        world.apply([Change::Join(Join::Bootstrap {
            kubeconfig,
            registry_cas: Vec::new(),
        })]);
        let name = if case["path"].as_str().unwrap().contains("arbiter") {
            "arbiter"
        } else {
            "master"
        };
        let rendered = Renderer::default().pool(&world.pool(name).unwrap());
        same(&served(&rendered, version.parse().unwrap())?, &case["body"])
    });
}

#[test]
fn a_custom_pool_beats_the_worker_in_any_order() {
    let spec = |text| json!({"config": with_file("/etc/x", text)});
    let mut sources = [
        ("99-worker-x", "worker", spec("worker")),
        ("10-infra-x", "infra", spec("infra")),
    ];
    for _ in 0..2 {
        assert_eq!(
            text(&machine(&mut selecting(&sources), json!({})), "/etc/x"),
            "infra"
        );
        sources.reverse();
    }
}

#[test]
fn a_pool_too_large_for_etcd_is_served_whole() {
    let large = "x".repeat(700_000);
    let sources = ["a", "b", "c"].map(|name| {
        (
            name,
            "worker",
            json!({"config": with_file(&format!("/{name}"), &large)}),
        )
    });
    let rendered = machine(&mut selecting(&sources), json!({}));
    assert!(
        ["/a", "/b", "/c"]
            .iter()
            .all(|path| text(&rendered, path) == large)
    );
}

#[test]
fn files_overwrite_unless_they_say_not_and_may_have_no_special_mode() {
    let with = |field: &str, value: Value| {
        let mut config = with_file("/etc/chrony.conf", "x");
        config["storage"]["files"][0][field] = value;
        served(
            &machine(
                &mut selecting(&[("a", "worker", json!({"config": config}))]),
                json!({}),
            ),
            Spec::V3_2,
        )
    };
    assert_eq!(
        with("mode", json!(420)).unwrap()["storage"]["files"][0]["overwrite"],
        true
    );
    assert_eq!(
        with("overwrite", json!(false)).unwrap()["storage"]["files"][0]["overwrite"],
        false
    );
    assert!(with("mode", json!(644)).unwrap_err().contains("420"));
}

#[test]
fn kernel_arguments_are_split_outside_quotes_and_not_repeated() {
    let spec = json!({"kernelArguments": ["quiet  a=\"b c\"", "quiet"]});
    let config = served(
        &machine(&mut selecting(&[("a", "worker", spec)]), json!({})),
        Spec::V3_3,
    )
    .unwrap();
    assert_eq!(
        config["kernelArguments"]["shouldExist"],
        json!(["quiet", "a=\"b c\""])
    );
}

#[test]
fn the_new_config_is_served_once_a_node_has_it_or_on_request() {
    let mut world = updating();
    assert_eq!(
        text(&machine(&mut world, json!({})), "/etc/motd"),
        "rendered-a"
    );
    assert_eq!(
        text(
            &machine(&mut world, json!({"renderedConfig": "Newest"})),
            "/etc/motd"
        ),
        "rendered-b"
    );
    assert_eq!(set_updated(&mut world, 1).boot_configs.len(), 1);
    let body = machine(&mut world, json!({})).body(Spec::V3_2).unwrap();
    assert_eq!(body.pool_revision.as_deref(), Some("rendered-b"));
    assert!(set_updated(&mut world, 2).boot_configs.is_empty());
}

#[test]
fn a_server_never_serves_the_placeholder() {
    let mut world = updating();
    assert!(
        text(
            &machine(&mut world, json!({})),
            "/etc/kubernetes/kubeconfig"
        )
        .contains("PLACEHOLDER")
    );
    world.apply([Change::Join(Join::Cluster {
        api_server_url: Some("https://api".into()),
        mounted: None,
    })]);
    assert!(
        served(&machine(&mut world, json!({})), Spec::V3_2)
            .unwrap_err()
            .contains("node-bootstrapper-token")
    );
}

#[test]
fn a_later_layer_may_add_to_a_rendered_config_but_not_change_it() {
    let mut world = updating();
    let error = served(
        &machine(&mut world, json!({"ignition": with_file("/etc/motd", "x")})),
        Spec::V3_2,
    )
    .unwrap_err();
    assert!(
        error.contains("BootConfig lab/m") && error.contains("MachineConfig rendered-a"),
        "{error}"
    );
    let v = json!({"version": "3.2.0"});
    let mut layer = |section: &str, value| {
        machine(
            &mut world,
            json!({"ignition": {"ignition": v, section: value}}),
        )
    };
    let appended = json!({"files": [{"path": "/etc/motd", "append": [{"source": "data:,x"}]}]});
    assert_eq!(reasons(&layer("storage", appended)), ["ConfigDrift"]);
    assert_eq!(
        reasons(&layer(
            "systemd",
            json!({"units": [{"name": "a.service", "mask": true}]})
        )),
        ["ConfigDrift"]
    );
    let drop_in = json!({"units": [{"name": "a.service", "dropins": [{"name": "x.conf", "contents": "[Unit]\n"}]}]});
    assert!(reasons(&layer("systemd", drop_in)).is_empty());
    let keys = json!({"users": [{"name": "core", "sshAuthorizedKeys": ["k"]}]});
    assert_eq!(reasons(&layer("passwd", keys)), ["SSHKeysManaged"]);
    let disk = layer(
        "storage",
        json!({"filesystems": [{"device": "/dev/sdb", "format": "xfs", "path": "/var"}]}),
    );
    assert!(text(&disk, ENCAPSULATED).contains("3.4.0"));
}

#[test]
fn a_removed_kernel_argument_is_blamed_on_the_layer_that_removes_it() {
    let mut world = updating();
    let config = |list: &str| json!({"ignition": {"version": "3.3.0"}, "kernelArguments": {list: ["nosmt"]}});
    put(
        &mut world,
        Kind::MachineConfig,
        "rendered-a",
        json!({"spec": {"config": config("shouldExist")}}),
    );
    let rendered = machine(&mut world, json!({"ignition": config("shouldNotExist")}));
    let errors: Vec<_> = rendered
        .errors()
        .map(|error| (error.reason, &*error.object, &*error.field))
        .collect();
    let field = "spec.ignition.kernelArguments.shouldNotExist[0]";
    assert_eq!(errors, [("ConfigDrift", "BootConfig lab/m", field)]);
}

#[test]
fn a_layered_image_is_used_once_a_node_has_it_unless_the_cluster_hosts_it() {
    let mut world = updating();
    let spec = json!({"machineOSConfig": {"name": "os"}, "machineConfig": {"name": "rendered-b"}});
    let status = json!({"conditions": [{"type": "Succeeded", "status": "True"}]});
    put(
        &mut world,
        Kind::OsBuild,
        "build",
        json!({"spec": spec, "status": status}),
    );
    for (updated, image, used) in [
        (0, "registry.example.com/os", false),
        (1, "registry.example.com/os", true),
        (1, "registry.images.svc:5000/os", false),
        (1, "registry.apps.c.example.com/os", false),
    ] {
        set_updated(&mut world, updated);
        let config = json!({"spec": {"machineConfigPool": {"name": "p"}}, "status": {"currentImagePullSpec": image}});
        put(&mut world, Kind::OsConfig, "os", config);
        let rendered = machine(&mut world, json!({"renderedConfig": "Newest"}));
        for path in [
            ENCAPSULATED,
            "/etc/machine-config-daemon/node-annotations.json",
        ] {
            assert_eq!(
                text(&rendered, path).contains(image),
                used,
                "{updated} {image} {path}"
            );
        }
    }
}

#[test]
fn a_name_or_address_that_the_machine_does_not_have_is_a_warning() {
    let mut world = updating();
    let ipv4 = json!({"enabled": true, "address": [{"ip": "192.0.2.10", "prefix-length": 24}]});
    let interface = json!({"name": "eno1", "type": "ethernet", "state": "up", "ipv4": ipv4});
    let spec = json!({"hostname": "m", "network": {"nmstate": {"interfaces": [interface]}}});
    machine(&mut world, spec.clone());
    for (addresses, warnings) in [
        (["m", "192.0.2.10"], 0),
        (["m", "192.0.2.9"], 1),
        (["n", "192.0.2.9"], 2),
    ] {
        let object =
            json!({"status": {"addresses": addresses.map(|address| json!({"address": address}))}});
        assert_eq!(
            put(&mut world, Kind::Machine, "m", object.clone())
                .boot_configs
                .len(),
            1
        );
        assert!(
            put(&mut world, Kind::Machine, "m", object)
                .boot_configs
                .is_empty()
        );
        let rendered = machine(&mut world, spec.clone());
        assert_eq!(
            reasons(&rendered)
                .iter()
                .filter(|reason| **reason == "AddressMismatch")
                .count(),
            warnings
        );
        assert_eq!(rendered.errors().count(), 0);
    }
}
