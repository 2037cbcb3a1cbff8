//! The commands that need no cluster, on the example lab.

use std::fs;
use std::path::PathBuf;

use kindling_tests::{
    Folder, Run, chronyd_parse, ignition_validate, kindling, manifests, nmcli_read, repository,
};
use serde_json::Value;

use crate::scenario::{broken_machine_config, small_pool};

fn lab() -> PathBuf {
    repository().join("deploy/examples/lab")
}

/// The lab's manifests of one kind, as namespace and name.
fn in_lab(kind: &str) -> Vec<(String, String)> {
    let entries = [lab(), lab().join("hosts")]
        .into_iter()
        .flat_map(|dir| fs::read_dir(dir).unwrap());
    let files = entries.map(|entry| entry.unwrap().path());
    let found: Vec<_> = files
        .filter(|file| {
            file.extension()
                .is_some_and(|extension| extension == "yaml")
        })
        .flat_map(|file| manifests::parse(&fs::read_to_string(file).unwrap()))
        .filter(|object| object["kind"] == kind)
        .map(|object| {
            let field = |name: &str| object["metadata"][name].as_str().map(String::from);
            (
                field("namespace").unwrap_or("default".into()),
                field("name").unwrap(),
            )
        })
        .collect();
    assert!(!found.is_empty(), "the lab has no {kind}");
    found
}

fn render(selector: &str, name: &str) -> String {
    kindling()
        .arg("render")
        .arg(lab())
        .args([selector, name, "--spec", "3.3.0"])
        .run()
        .success()
}

#[test]
fn every_host_of_the_lab_boots_with_what_render_prints() {
    let mut folder = Folder::empty();
    folder.manifests = lab();
    let _server = folder.start();
    let mut keyfiles = 0;
    for (namespace, name) in in_lab("BootConfig") {
        let pointer = folder.pointer(&namespace, &name);
        let rendered: Value =
            serde_json::from_str(&render("--machine", &format!("{namespace}/{name}"))).unwrap();
        assert_eq!(pointer.request().until_status(200).json(), rendered);

        let root = pointer.boot();
        assert!(
            !chronyd_parse(&root.read("/etc/chrony.conf"))
                .unwrap()
                .is_empty()
        );
        for keyfile in fs::read_dir(root.path("/etc/NetworkManager/system-connections"))
            .into_iter()
            .flatten()
        {
            let connection = nmcli_read(&fs::read_to_string(keyfile.unwrap().path()).unwrap());
            assert!(connection.contains_key("connection.type"), "{connection:?}");
            keyfiles += 1;
        }
    }
    assert!(keyfiles > 0, "no host of the lab has a keyfile");
}

#[test]
fn render_prints_a_valid_config_for_each_pool() {
    for (_, pool) in in_lab("MachineConfigPool") {
        ignition_validate(render("--pool", &pool)).unwrap();
    }
}

#[test]
fn render_of_an_unknown_machine_fails_and_prints_no_config() {
    let outcome = kindling()
        .arg("render")
        .arg(lab())
        .args(["--machine", "no-such-host"])
        .run();
    assert_eq!((outcome.code, &*outcome.stdout), (Some(1), ""));
    assert!(
        outcome.stderr.contains("no-such-host"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn check_accepts_the_lab() {
    kindling().arg("check").arg(lab()).run().success();
}

#[test]
fn check_names_the_file_and_field_of_an_error() {
    let folder = Folder::empty();
    for object in small_pool("worker") {
        folder.apply(&object);
    }
    let broken = folder.apply(&broken_machine_config("worker"));
    let outcome = kindling().arg("check").arg(&folder.manifests).run();
    assert_eq!(outcome.code, Some(1));
    let said = outcome.stdout + &outcome.stderr;
    assert!(
        said.contains(&*broken.file_name().unwrap().to_string_lossy()),
        "{said}"
    );
    assert!(said.contains("storage.files[0].path"), "{said}");
}

#[test]
fn crds_prints_only_kindlings_own_kinds() {
    let crds = manifests::parse(&kindling().arg("crds").run().success());
    assert!(
        crds.iter()
            .all(|crd| crd["spec"]["group"] == "kindling.dev")
    );
    for kind in ["BootConfig", "BootProfile"] {
        assert!(
            crds.iter().any(|crd| crd["spec"]["names"]["kind"] == kind),
            "no {kind}"
        );
    }
}

#[test]
fn a_usage_error_exits_2() {
    let outcome = kindling().arg("render").run();
    assert_eq!((outcome.code, &*outcome.stdout), (Some(2), ""));
}

#[test]
fn slips_that_would_drop_a_layer_are_errors() {
    let replace = "pool: worker\n  ignition: {ignition: {version: 3.2.0, config: {replace: {source: 'https://a/b'}}}}";
    for (file, good, bad, field) in [
        (
            "hosts/worker-0.yaml",
            "labels:",
            "lables:",
            "metadata.lables",
        ),
        ("pool.yaml", "labels:", "lables:", "metadata.lables"),
        (
            "hosts/worker-0.yaml",
            "pool: worker",
            "pool: ''",
            "spec.pool",
        ),
        (
            "hosts/worker-0.yaml",
            "pool: worker",
            replace,
            "spec.ignition.ignition.config.replace",
        ),
    ] {
        let folder = Folder::empty();
        for name in ["pool.yaml", "profile.yaml", "hosts/worker-0.yaml"] {
            let text = fs::read_to_string(lab().join(name)).unwrap();
            let text = if name == file {
                text.replacen(good, bad, 1)
            } else {
                text
            };
            fs::write(folder.manifests.join(name.replace('/', "-")), text).unwrap();
        }
        let outcome = kindling()
            .arg("render")
            .arg(&folder.manifests)
            .args(["--machine", "worker-0"])
            .run();
        assert_eq!(
            (outcome.code, outcome.stdout.as_str()),
            (Some(1), ""),
            "{bad}"
        );
        assert!(outcome.stderr.contains(field), "{}", outcome.stderr);
    }
}

#[test]
fn a_pool_that_replaces_the_config_cannot_carry_a_machines_own_settings() {
    let folder = Folder::empty();
    let config = serde_json::json!({"ignition": {"version": "3.2.0", "config": {"replace": {"source": "https://a/b"}}}});
    folder.apply(&manifests::pool("worker"));
    folder.apply(&manifests::machine_config("00", "worker", config));
    folder.apply(&manifests::boot_config(
        "a",
        serde_json::json!({"pool": "worker", "hostname": "a"}),
    ));
    let outcome = kindling().arg("check").arg(&folder.manifests).run();
    assert_eq!(outcome.code, Some(1));
    assert!(
        outcome.stdout.contains("discard the other layers"),
        "{}",
        outcome.stdout
    );
}

#[test]
fn an_error_is_printed_with_its_cause() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let folder = Folder::empty();
    let outcome = folder.serve().args(["--metrics-listen", &address]).run();
    let last = outcome.stderr.lines().last().unwrap();
    assert_eq!(outcome.code, Some(1));
    assert!(
        last.contains("--metrics-listen") && last.contains("Address already in use"),
        "{last}"
    );
}
