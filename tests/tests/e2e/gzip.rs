//! Pointers that ask for a compressed config.

use kindling_tests::kind::BOOT_CONFIG;
use kindling_tests::manifests::{boot_config, boot_profile, ignition_file};
use kindling_tests::{Folder, Pointer, Run, Site, eventually, ignition_validate, kindling};
use serde_json::{Value, json};

use crate::check::problems;
use crate::inspect::{inspect, json_of};
use crate::scenario::{HOSTS, objects};

pub fn gzip_profile() -> Value {
    boot_profile(
        "gzip",
        json!({"selector": {}, "pointer": {"compression": "gzip"}}),
    )
}

/// Waits for the pointer to ask for gzip, or to stop asking.
#[track_caller]
pub fn pointer_that(asks: bool, current: impl Fn() -> Pointer) -> Pointer {
    eventually("the pointer to follow the setting", || {
        let says = |it: &Pointer| {
            ["?compression=gzip\"", r#""compression":"gzip""#].map(|s| it.text.contains(s))
        };
        Some(current()).filter(|pointer| says(pointer) == [asks; 2])
    })
}

#[test]
fn a_pointer_boots_whatever_the_setting_has_become_since() {
    let site = Site::shared();
    for object in objects(&site.unique("worker")) {
        site.apply(&object);
    }
    let _daemons = site.start();
    let host = &HOSTS[0];
    let plain = site.provider_pointer(host.name);
    site.apply(&gzip_profile());
    let gzip = pointer_that(true, || site.pointer(host.name));
    ignition_validate(gzip.text.as_bytes()).unwrap();
    host.assert_booted(&gzip.boot());
    host.assert_booted(&plain.boot());
    let report = json_of(&mut inspect(&site, &[host.name]));
    assert_eq!(report["server"]["trust"], "Verified", "{report:#}");

    site.patch(
        BOOT_CONFIG,
        host.name,
        &json!({"spec": {"pointer": {"compression": "none"}}}),
    );
    assert_eq!(pointer_that(false, || site.pointer(host.name)), plain);
    host.assert_booted(&gzip.boot());
}

#[test]
fn a_fetch_is_reported_with_the_same_hash_either_way() {
    let site = Site::shared();
    let ignition = ignition_file("3.2.0", "/etc/motd", "hello\n");
    for (name, compression) in [("plain", "none"), ("packed", "gzip")] {
        site.apply(&boot_config(
            name,
            json!({"ignition": ignition, "pointer": {"compression": compression}}),
        ));
    }
    let _daemons = site.start();
    let [plain, packed] = [("plain", false), ("packed", true)].map(|(name, asks)| {
        assert_eq!(
            pointer_that(asks, || site.pointer(name))
                .boot()
                .read("/etc/motd"),
            "hello\n"
        );
        eventually("a report", || {
            site.status_of(name)["lastFetch"]["configHash"]
                .as_str()
                .map(String::from)
        })
    });
    assert_eq!(plain, packed);
}

#[test]
fn a_folder_serves_gzip_only_to_a_request_that_asks_in_its_url() {
    let folder = Folder::empty();
    for object in objects("worker").into_iter().chain([gzip_profile()]) {
        folder.apply(&object);
    }
    let _server = folder.start();
    for host in &HOSTS {
        let pointer = pointer_that(true, || folder.pointer("default", host.name));
        host.assert_booted(&pointer.boot());
        let mut print = kindling();
        print
            .args(["pointer", host.name, "--state"])
            .arg(&folder.state);
        assert_eq!(print.run().success().trim_end(), pointer.text.trim_end());

        let plain = pointer
            .request()
            .header("Accept-Encoding", "gzip")
            .until_status(200);
        assert_eq!(plain.json()["ignition"]["version"], "3.3.0");
        let url = format!("{}?compression=gzip", pointer.url);
        let packed = Pointer { url, ..pointer }.request().until_status(200);
        assert_eq!(packed.header("content-type"), Some("application/gzip"));
        assert_eq!(packed.header("content-encoding"), None);
    }
}

#[test]
fn a_spec_below_3_1_is_an_error_that_strands_no_machine() {
    let old = boot_config(
        "old",
        json!({"hostname": "old", "pointer": {"ignitionVersion": "3.0.0"}}),
    );
    let folder = Folder::empty();
    folder.apply(&old);
    folder.apply(&gzip_profile());
    let found = problems(&folder.manifests, &[]);
    assert_eq!(
        [&found[0]["reason"], &found[0]["field"]],
        ["CompressionUnsupported", "spec.pointer.compression"]
    );

    let site = Site::shared();
    site.apply(&old);
    let _daemons = site.start();
    let launched = site.pointer("old");
    site.wait_for_condition("old", "Ready", "True");
    site.apply(&gzip_profile());
    let message = site.wait_for_condition("old", "Ready", "False")["message"].to_string();
    assert!(
        message.contains("BootProfile") && message.contains("raise pointer.ignitionVersion"),
        "{message}"
    );
    assert_eq!(launched.boot().read("/etc/hostname"), "old\n");

    site.patch(
        BOOT_CONFIG,
        "old",
        &json!({"spec": {"pointer": {"ignitionVersion": "3.1.0"}}}),
    );
    assert_eq!(
        pointer_that(true, || site.pointer("old"))
            .boot()
            .read("/etc/hostname"),
        "old\n"
    );
}
