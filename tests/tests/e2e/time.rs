//! The time settings, as Ignition writes them and as chronyd and systemd read them.

use std::process::Command;

use kindling_tests::manifests::{boot_config, parse};
use kindling_tests::{Folder, Root, Run, chronyd_parse, program, repository, scratch, write_file};
use serde_json::{Value, json};

use crate::check::problems;

/// The files of a machine that has booted with these settings.
pub(crate) fn booted(spec: Value) -> Root {
    let folder = Folder::empty();
    folder.apply(&boot_config("node", spec));
    let _server = folder.start();
    folder.pointer("default", "node").boot()
}

/// The settings of the first example on a how-to page.
pub(crate) fn example(page: &str) -> Value {
    let text = std::fs::read_to_string(repository().join("docs/how-to").join(page)).unwrap();
    let yaml = text
        .split("```")
        .find_map(|block| block.strip_prefix("yaml\n"))
        .unwrap();
    parse(yaml)[0]["spec"].clone()
}

fn directives(root: &Root, names: &[&str]) -> Vec<String> {
    let mut read = chronyd_parse(&root.read("/etc/chrony.conf")).unwrap();
    read.retain(|line| names.iter().any(|name| line.starts_with(name)));
    read
}

#[test]
fn two_servers_are_asked_at_once_and_may_step_the_clock() {
    let root = booted(json!({"time": {"servers": ["ntp.example.com", "2001:db8::1"]}}));
    assert_eq!(
        directives(&root, &["server", "pool", "makestep"]),
        [
            "server ntp.example.com iburst",
            "server 2001:db8::1 iburst",
            "makestep 1.0 3"
        ]
    );
}

#[test]
fn a_name_that_holds_a_newline_is_refused() {
    let folder = scratch();
    let object = boot_config(
        "node",
        json!({"time": {"servers": ["ntp.example.com\nallow all"]}}),
    );
    let found = problems(
        &write_file(folder.path().join("node.json"), object.to_string()),
        &[],
    );
    assert!(
        found
            .iter()
            .any(|problem| problem["field"] == "spec.time.servers[0]"),
        "{found:?}"
    );
}

#[test]
fn dhcp_servers_stay_unless_they_are_turned_off() {
    let sources = |time| {
        directives(
            &booted(json!({"time": time})),
            &["server", "pool", "sourcedir"],
        )
    };
    assert_eq!(
        sources(json!({"useDHCP": true})),
        ["sourcedir /run/chrony-dhcp"]
    );
    assert_eq!(
        sources(json!({"useDHCP": false, "servers": ["192.0.2.1"]})),
        ["server 192.0.2.1 iburst"]
    );
    assert!(
        !booted(json!({"hostname": "node"}))
            .path("/etc/chrony.conf")
            .exists()
    );
}

#[test]
fn the_example_authenticates_its_servers_even_with_a_wrong_clock() {
    assert_eq!(
        directives(
            &booted(example("time.md")),
            &["server", "auth", "nocert", "nts"]
        ),
        [
            "server ntp1.example.com iburst nts",
            "server ntp2.example.com iburst nts",
            "authselectmode mix",
            "nocerttimecheck 1",
            "ntsdumpdir /var/lib/chrony"
        ]
    );
}

#[test]
fn the_wait_comes_before_the_kubelet_and_leaves_its_unit_alone() {
    for os in ["CoreOS", "Flatcar"] {
        let root = booted(json!({"os": os, "time": {"waitForSync": "1m30s"}}));
        let unit = root.read("/etc/systemd/system/kindling-wait-for-sync.service");
        assert!(unit.contains("\nBefore=kubelet.service\n"), "{unit}");
        assert!(unit.contains("\nExecStart=-/usr/bin/timeout 90 "), "{unit}");
        let preset = root.read("/etc/systemd/system-preset/20-ignition.preset");
        assert_eq!(preset.trim(), "enable kindling-wait-for-sync.service");
        for name in ["kubelet.service", "kubelet.service.d"] {
            assert!(!root.path(&format!("/etc/systemd/system/{name}")).exists());
        }
    }
}

#[test]
fn the_wait_on_flatcar_ends_with_synchronisation_or_at_its_limit() {
    for (span, prepare, code) in [
        ("1s", "true", 124),
        ("1h", "touch /run/systemd/timesync/synchronized", 0),
    ] {
        let root = booted(json!({"os": "Flatcar", "time": {"waitForSync": span}}));
        let unit = root.read("/etc/systemd/system/kindling-wait-for-sync.service");
        let wait = unit
            .lines()
            .find_map(|line| line.strip_prefix("ExecStart=-"))
            .unwrap();
        let script = format!(
            "mount -t tmpfs none /run; mkdir -p /run/systemd/timesync; {prepare}; exec {wait}"
        );
        let outcome = Command::new(program("unshare"))
            .args(["--map-root-user", "--mount", "sh", "-ec", &script])
            .run();
        assert_eq!(outcome.code, Some(code), "{outcome:?}");
    }
}
