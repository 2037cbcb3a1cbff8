//! `reportBoot`: the script that real Ignition wrote reports with real curl. The VM test runs the unit itself.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use kindling_tests::manifests::{boot_config, boot_profile, machine, machine_config, pool};
use kindling_tests::{
    Boot, Folder, Pointer, Request, Root, Run, Site, eventually_eq, kind, kindling, manifests,
    scratch, write_file,
};
use serde_json::{Value, json};

const FOLDER: &str = "/etc/kindling/report";

/// Runs the script beside a `systemctl` that lists these units as failed, since no systemd runs here.
pub fn send(root: &Root, failed: &str) {
    let bin = scratch();
    let systemctl = write_file(
        bin.path().join("systemctl"),
        format!("#!/bin/sh\nprintf '{failed}'\n"),
    );
    fs::set_permissions(systemctl, Permissions::from_mode(0o755)).unwrap();
    let path = format!(
        "{}:{}",
        bin.path().display(),
        std::env::var("PATH").unwrap()
    );
    let mut script = Command::new("sh");
    script.arg(root.path(&format!("{FOLDER}/send")));
    script
        .env("PATH", path)
        .env("no_proxy", "*")
        .run()
        .success();
    assert!(!root.path(&format!("{FOLDER}/curlrc")).exists());
}

fn credential(root: &Root) -> String {
    let curlrc = root.read(&format!("{FOLDER}/curlrc"));
    let (_, rest) = curlrc.split_once("Bearer ").unwrap();
    rest.trim_end_matches(['"', '\n']).into()
}

fn post(pointer: &Pointer, credential: &str, body: &str) -> u16 {
    let request = Request::get(format!("{}/report", pointer.url)).method("POST");
    let request = request.trusting(&pointer.ca).bearer(credential);
    request.body("text/plain", body).send().status
}

fn findings(inspect: &mut Command) -> Value {
    let report = inspect.args(["--no-probe", "-o", "json"]).run().success();
    let report: Value = serde_json::from_str(&report).unwrap();
    let reasons = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["reason"]);
    json!([report["verdict"], Vec::from_iter(reasons)])
}

#[test]
fn a_report_is_taken_once_and_its_credential_does_nothing_else() {
    let folder = Folder::empty();
    for name in ["a", "b"] {
        folder.apply(&boot_config(name, json!({"reportBoot": true})));
    }
    let server = folder.start();
    let [pointer, other] = ["a", "b"].map(|name| folder.pointer("default", name));
    let inspect = || {
        findings(
            kindling()
                .args(["inspect", "a", "--state"])
                .arg(&folder.state),
        )
    };
    let root = pointer.boot();
    eventually_eq("the findings", json!(["Waiting", ["NeverBooted"]]), inspect);

    let credential = credential(&root);
    assert_eq!(root.mode(&format!("{FOLDER}/curlrc")), 0o600);
    let mut search = Command::new("grep");
    assert_eq!(
        search
            .args(["-r", &pointer.token])
            .arg(root.path("/"))
            .run()
            .code,
        Some(1)
    );
    let fetch = Request::get(&pointer.url)
        .trusting(&pointer.ca)
        .bearer(&credential);
    assert_eq!(fetch.send().status, 511);
    assert_eq!(post(&other, &credential, ""), 403);
    assert_eq!(post(&pointer, &pointer.token, ""), 403);
    assert_eq!(post(&pointer, &credential, "\x1b[2J"), 400);
    assert_eq!(post(&pointer, &credential, &"a".repeat(8193)), 413);

    send(&root, "app.service loaded failed failed The app\\n");
    assert_eq!(post(&pointer, &credential, "other.service"), 409);
    pointer.request().until_status(511);
    let expected = json!(["Stuck", ["TokenEnded", "UnitsFailed"]]);
    eventually_eq(
        "the findings after a use of the ended token",
        expected,
        inspect,
    );
    assert!(!server.log().contains(&credential));
}

#[test]
fn a_failed_files_stage_and_a_failed_join_get_different_findings() {
    let site = Site::shared();
    let worker = site.unique("worker");
    site.apply(&pool(&worker));
    site.apply(&machine_config(
        "00",
        &worker,
        manifests::ignition_file("3.2.0", "/etc/motd", ""),
    ));
    site.apply(&boot_profile(
        "all",
        json!({"selector": {}, "reportBoot": true}),
    ));
    let unknown_owner = json!({"path": "/etc/x", "user": {"name": "no-such-user"}});
    let ignition = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [unknown_owner]}});
    site.apply(&boot_config(
        "broken",
        json!({"pool": worker, "ignition": ignition}),
    ));
    for name in ["broken", "unjoined"] {
        site.apply(&machine(name, &worker));
    }
    let _controller = site.secretgen().args(["--stall-after", "1s"]).start();
    let _server = site.mcs().start();

    assert!(
        Boot::start(&site.provider_pointer("broken").text)
            .try_finish()
            .is_err()
    );
    send(&site.provider_pointer("unjoined").boot(), "");
    for (name, reason) in [("broken", "NeverBooted"), ("unjoined", "NeverJoined")] {
        site.mark_launched(name);
        eventually_eq(name, json!(["Stuck", [reason]]), || {
            let mut inspect = kindling();
            inspect.args(["inspect", name, "-n", &site.namespace, "--kubeconfig"]);
            findings(inspect.arg(&site.cluster.kubeconfig))
        });
    }
    assert_eq!(
        site.wait_for_condition("unjoined", "Booted", "True")["reason"],
        "Booted"
    );
    site.wait_for_event_on(kind::MACHINE, "unjoined", "Booted");
}
