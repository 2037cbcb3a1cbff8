use kindling_schemas::ignition::{Spec, data_url};
use kindling_schemas::kinds::Kind;
use kindling_schemas::limits::MAX_PROBLEMS;
use kindling_schemas::world::{Change, PoolAccess};
use kindling_schemas::{Key, World};
use serde_json::{Value, json};

use crate::{Rendered, Renderer};

const NO_INSTALL: &str = "[Service]\nExecStart=/bin/true\n";

fn versioned(mut config: Value) -> Value {
    config["ignition"]["version"] = "3.4.0".into();
    config
}

fn files(paths: &[&str]) -> Value {
    let file = |path| json!({"path": path, "contents": {"source": "data:,x"}});
    json!({"storage": {"files": Vec::from_iter(paths.iter().map(file))}})
}

fn units(units: Value) -> Value {
    json!({"systemd": {"units": units}})
}

fn mount(path: &str) -> Value {
    json!({"storage": {"filesystems": [{"device": "/dev/vdb", "format": "xfs", "path": path}]}})
}

/// Makes a world with the BootConfig `lab/m` in a pool whose one MachineConfig, `mc`, has this config.
fn world(pool_spec: Value, config: Value, mut spec: Value) -> World {
    spec["pool"] = "p".into();
    let objects = [
        (Kind::Pool, "p", pool_spec),
        (Kind::MachineConfig, "mc", json!({"config": config})),
        (
            Kind::ControllerConfig,
            "machine-config-controller",
            json!({}),
        ),
        (Kind::BootConfig, "m", spec),
    ];
    let mut world = World::new(PoolAccess {
        namespaces: Default::default(),
        everywhere: true,
    });
    world.apply(objects.map(|(kind, name, spec)| {
        let namespace = if kind.is_namespaced() { "lab" } else { "" };
        let status = (kind == Kind::Pool).then(|| json!({"updatedMachineCount": 1}));
        let metadata = json!({"name": name, "namespace": namespace, "labels": {"a": "b"}});
        Change::Put(kind.decode(&json!({"metadata": metadata, "spec": spec, "status": status})))
    }));
    world
}

fn selecting(config: Value, spec: Value) -> World {
    let pool = json!({"machineConfigSelector": {"matchLabels": {"a": "b"}}});
    world(pool, versioned(config), spec)
}

fn render(world: &World) -> Rendered {
    Renderer::default().machine(&world.inputs(world.get(&Key::new("lab", "m")).unwrap()))
}

/// Returns the severity, reason and object of each problem.
fn summary(world: &World) -> String {
    let rendered = render(world);
    let lines = rendered.diagnostics().map(|it| {
        let object = it.object_ref().unwrap().key.name;
        format!("{:?} {} {object}", it.severity, it.reason)
    });
    Vec::from_iter(lines).join(", ")
}

fn found(pool: Value, own: Value) -> String {
    summary(&selecting(pool, json!({"ignition": versioned(own)})))
}

fn found_on(os: &str, own: Value) -> String {
    let spec = json!({"os": os, "ignition": versioned(own)});
    summary(&selecting(json!({}), spec))
}

#[test]
fn a_node_below_a_file_is_an_error_whichever_layers_give_the_two() {
    let (above, below) = (files(&["/etc/a"]), files(&["/etc/a/b/c"]));
    let both = files(&["/etc/a/b/c", "/etc/a-b", "/etc/a"]);
    let directory = json!({"storage": {"directories": [{"path": "/etc/a"}]}});
    let dropin = units(
        json!([{"name": "a.service", "dropins": [{"name": "a.conf", "contents": NO_INSTALL}]}]),
    );
    let in_its_way = files(&["/etc/systemd/system/a.service.d"]);
    for (pool, own, expected) in [
        (&above, &below, "Error PathConflict m"),
        (&below, &above, "Error PathConflict m"),
        (&json!({}), &both, "Error PathConflict m"),
        (&both, &json!({}), "Error PathConflict mc"),
        (&dropin, &in_its_way, "Error PathConflict m"),
        (&in_its_way, &dropin, "Error PathConflict m"),
        (&both, &directory, ""),
        (&above, &files(&["/etc/a.d/b", "/etc/ab"]), ""),
    ] {
        assert_eq!(found(pool.clone(), own.clone()), expected, "{pool} {own}");
    }
}

#[test]
fn entries_that_meet_through_a_link_of_the_image_get_one_warning() {
    let directory = |path| json!({"storage": {"directories": [{"path": path}]}});
    let warning = "Warning LinkedPath m";
    for (first, second) in [
        ("/home/core/.bashrc", "/var/home/core/.bashrc"),
        ("/opt/a", "/var/opt/a/b"),
        ("/root/a/b", "/var/roothome/a"),
    ] {
        assert_eq!(found(files(&[first]), files(&[second])), warning);
        assert_eq!(found(files(&[second]), files(&[first])), warning);
        assert_eq!(found_on("CoreOS", files(&[first, second])), warning);
    }
    assert_eq!(found_on("Flatcar", files(&["/opt/a", "/var/opt/a"])), "");
    assert_eq!(found(directory("/opt/a"), directory("/var/opt/a")), "");
    assert_eq!(found(directory("/opt/a"), files(&["/var/opt/a/b"])), "");
    assert_eq!(found(files(&["/opt/a"]), files(&["/var/opt/ab"])), "");
}

fn with_child(text: &str) -> Value {
    json!({"ignition": {"config": {"merge": [{"source": data_url(text.as_bytes())}]}}})
}

#[test]
fn an_inline_child_is_checked_as_ignition_reads_it() {
    let invalid = versioned(files(&["relative"])).to_string();
    for (child, expected) in [
        (versioned(files(&["/etc/a"])).to_string(), ""),
        (
            versioned(with_child(&invalid)).to_string(),
            "Error InvalidChild m",
        ),
        (invalid, "Error InvalidChild m"),
        (String::new(), "Error ChildNotAConfig m"),
        (
            "ignition: {version: 3.4.0}".into(),
            "Error ChildNotAConfig m",
        ),
        (
            r#"{"ignition":{"version":"2.2.0"}}"#.into(),
            "Warning InvalidChild m",
        ),
    ] {
        assert_eq!(found(json!({}), with_child(&child)), expected, "{child}");
    }
}

#[test]
fn a_managed_pools_own_content_gets_no_error() {
    let managed = |config, spec| {
        world(
            json!({"configuration": {"name": "mc"}}),
            versioned(config),
            spec,
        )
    };
    for (config, expected) in [
        (files(&["/etc/a", "/etc/a/b"]), "Warning PathConflict mc"),
        (with_child("text"), "Warning ChildNotAConfig mc"),
    ] {
        let world = managed(config, json!({}));
        assert_eq!(summary(&world), expected);
        assert!(render(&world).body(Spec::V3_4).is_ok());
    }
    let own = json!({"ignition": versioned(files(&["/etc/a/b"]))});
    assert_eq!(
        summary(&managed(files(&["/etc/a"]), own)),
        "Error PathConflict m"
    );
}

#[test]
fn paths_are_judged_by_the_image() {
    let (read_only, linked) = ("Warning ReadOnlyPath m", "Warning LinkedPath m");
    let link = |overwrite| json!({"storage": {"links": [{"path": "/etc/localtime", "target": "/a", "overwrite": overwrite}]}});
    let directory = |path| json!({"storage": {"directories": [{"path": path}]}});
    for (config, on_coreos, on_flatcar) in [
        (files(&["/usr/bin/a"]), read_only, read_only),
        (files(&["/lib/systemd/a"]), read_only, read_only),
        (files(&["/usr/local/bin/a"]), "", read_only),
        (files(&["/usr/share/oem/grub.cfg"]), read_only, ""),
        (files(&["/data/a"]), read_only, ""),
        (files(&["/etcd/a"]), read_only, ""),
        (
            files(&["/etc/hosts", "/opt/a", "/var/a", "/root/a"]),
            "",
            "",
        ),
        (mount("/data"), read_only, ""),
        (mount("/mnt/data"), linked, ""),
        (mount("/home"), linked, ""),
        (mount("/var/mnt/data"), "", ""),
        (directory("/opt"), linked, ""),
        (directory("/opt/a"), "", ""),
        (link(false), "", "Warning PathExists m"),
        (link(true), "", ""),
    ] {
        assert_eq!(found_on("CoreOS", config.clone()), on_coreos, "{config}");
        assert_eq!(found_on("Flatcar", config.clone()), on_flatcar, "{config}");
    }
}

#[test]
fn a_pool_is_judged_on_the_images_of_its_machines() {
    for (os, expected) in [("CoreOS", 1), ("Flatcar", 0)] {
        let world = selecting(files(&["/data/a"]), json!({"os": os}));
        assert_eq!(crate::check(&world, None).len(), expected);
        assert_eq!(render(&world).diagnostics().count(), expected);
        // Otherwise an edit of the pool would change the status of each machine.
        assert_eq!(render(&world).own_diagnostics(), []);
    }
}

#[test]
fn a_machine_looks_again_at_only_so_many_of_a_pools_faults() {
    let paths = Vec::from_iter((0..5000).map(|n| format!("/usr/{n}")));
    let pool = files(&Vec::from_iter(paths.iter().map(String::as_str)));
    let rendered = render(&selecting(pool, json!({})));
    assert_eq!(rendered.inherited.len(), MAX_PROBLEMS + 1);
    assert_eq!(rendered.inherited[MAX_PROBLEMS].reason, "TooManyProblems");
    assert!(rendered.taken.files.is_empty());
}

#[test]
fn the_directories_of_a_home_need_an_owner_in_some_layer() {
    let file = files(&["/home/core/.config/a", "/home/core/.config/b"]);
    let directory =
        |path, user| json!({"storage": {"directories": [{"path": path, "user": user}]}});
    let owned = directory("/var/home/core/.config", json!({"name": "core"}));
    let unowned = directory("/home/core/.config", json!({}));
    let keys = json!({"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["k"]}]}});
    let warning = "Warning RootOwnedParent m";
    for (pool, own, expected) in [
        (&json!({}), &file, warning),
        (&unowned, &file, warning),
        (&owned, &file, ""),
        (&file, &owned, ""),
        (&json!({}), &files(&["/home/core/.bashrc"]), ""),
        (&json!({}), &files(&["/home/core/.ssh/config"]), warning),
        (&keys, &files(&["/home/core/.ssh/config"]), ""),
    ] {
        assert_eq!(found(pool.clone(), own.clone()), expected, "{pool} {own}");
    }
}

#[test]
fn a_unit_that_is_enabled_in_vain_is_reported_once() {
    let given = |name, contents| units(json!([{"name": name, "contents": contents}]));
    let enabled = |name| units(json!([{"name": name, "enabled": true}]));
    let both = units(json!([{"name": "a.service", "enabled": true, "contents": NO_INSTALL}]));
    let installable = "[Install]\nWantedBy=multi-user.target\n";
    let warning = "Warning NoInstallSection m";
    for (pool, own, expected) in [
        (
            given("a.service", NO_INSTALL),
            enabled("a.service"),
            warning,
        ),
        (
            enabled("a.service"),
            given("a.service", NO_INSTALL),
            warning,
        ),
        (given("a@.timer", NO_INSTALL), enabled("a@b.timer"), warning),
        (json!({}), both.clone(), warning),
        (both, enabled("a.service"), "Warning NoInstallSection mc"),
        (given("a.service", installable), enabled("a.service"), ""),
        (json!({}), enabled("sshd.service"), ""),
    ] {
        assert_eq!(found(pool.clone(), own.clone()), expected, "{pool} {own}");
    }
}

#[test]
fn tang_needs_a_lasting_address_only_for_the_root_filesystem() {
    let pool = |label| {
        let clevis = json!({"tang": [{"url": "http://192.0.2.7", "thumbprint": "a"}]});
        json!({"storage": {
            "luks": [{"name": "v", "device": "/dev/vdb", "clevis": clevis}],
            "filesystems": [{"device": "/dev/mapper/v", "format": "xfs", "label": label}],
        }})
    };
    let ipv4 = json!({"enabled": true, "address": [{"ip": "192.0.2.10", "prefix-length": 24}]});
    let network = json!({"nmstate": {"interfaces": [{"name": "eno1", "ipv4": ipv4}]}});
    let lasting = json!({"network": network, "kernelArguments": ["ip=192.0.2.10:::24::eno1:none"]});
    for (label, spec, expected) in [
        (
            "root",
            json!({"network": network}),
            "Warning TangUnreachable mc",
        ),
        ("data", json!({"network": network}), ""),
        ("root", json!({}), ""),
        ("root", lasting, ""),
    ] {
        assert_eq!(summary(&selecting(pool(label), spec)), expected, "{label}");
    }
}

#[test]
fn a_live_system_must_start_with_the_arguments_that_its_config_wants() {
    let with = |more: Value| {
        let own = versioned(json!({"kernelArguments": {"shouldExist": ["nosmt"]}}));
        let mut spec = json!({"netboot": more, "ignition": own});
        spec["netboot"]["iso"] = "live.iso".into();
        summary(&selecting(json!({}), spec))
    };
    assert_eq!(with(json!({})), "Warning InvalidNetboot m");
    assert_eq!(with(json!({"args": ["nosmt"]})), "");
    assert_eq!(with(json!({"installDevice": "/dev/sda"})), "");
}
