//! `kindling inspect` follows machines, and tells what has changed since a fetch, a refusal or a deletion.

use std::fs;
use std::process::Command;

use kindling_tests::kind::{BOOT_CONFIG, Kind, MACHINE};
use kindling_tests::manifests::{
    boot_config, boot_profile, ignition_file, labelled, machine, machine_config, object,
};
use kindling_tests::{
    Folder, Run, Site, eventually, eventually_eq, kindling, repository, write_file,
};
use serde_json::{Value, json};

use crate::cluster::add_pool;
use crate::inspect::{inspect, json_of};

fn in_folder(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = kindling();
    command
        .arg("inspect")
        .args(arguments)
        .env("KINDLING_STATE", &folder.state);
    command
}

fn reasons(report: &Value) -> Value {
    let findings = report["findings"].as_array().unwrap();
    findings.iter().map(|it| it["reason"].clone()).collect()
}

#[test]
fn wait_follows_machines_until_they_have_joined_and_fails_for_one_that_is_stuck() {
    let site = Site::shared();
    site.apply(&labelled(
        machine("node", &add_pool(&site, "worker")),
        "wave",
        "1",
    ));
    site.apply(&boot_config("spare", json!({})));
    site.apply(&boot_config("lost", json!({"pool": "no-such-pool"})));
    let _daemons = site.start();
    let pointer = site.provider_pointer("node");
    let mut stuck = inspect(&site, &["--wait", "--all"]).start();
    let mut late = inspect(&site, &["--wait", "--timeout=1s", "spare"]).start();
    let mut wave = inspect(&site, &["--wait", "machines", "-l", "wave=1"]).start();

    wave.wait_for_log("[0 of 1] Machine");
    site.mark_launched("node");
    pointer.boot();
    wave.wait_for_log("Fetched; no Node has joined");
    site.mark_joined("node");
    let joined = wave.wait();
    assert!(joined.stderr.contains("[1 of 1]"), "{joined:?}");
    assert!(joined.success().starts_with("1 machine and"));

    for (outcome, text) in [(stuck.wait(), "/lost is stuck"), (late.wait(), "Timed out")] {
        assert!(
            outcome.code == Some(1) && outcome.stderr.contains(text),
            "{outcome:?}"
        );
    }
}

#[test]
fn it_drops_a_refusal_that_is_over_and_tells_of_a_change_after_the_fetch() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    site.apply(&boot_config(
        "node",
        json!({"pool": "no-such-pool", "reportBoot": true}),
    ));
    let _daemons = site.start();
    let pointer = site.pointer("node");
    let found = || reasons(&json_of(&mut inspect(&site, &["node"])));
    eventually("the refusal", || {
        pointer.request().until_status(503);
        (site.status_of("node")["lastRefusal"]["reason"] == "PoolNotFound").then_some(())
    });
    site.wait_for_condition("node", "Refused", "True");
    site.patch(BOOT_CONFIG, "node", &json!({"spec": {"pool": pool}}));
    eventually_eq("the findings", json!(["NeverFetched"]), found);
    let summary = json_of(&mut inspect(&site, &["bootconfigs"]));
    assert!(
        !summary["troubled"].to_string().contains("/node"),
        "{summary:#}"
    );

    // The served bytes hold the credential of the report, which `inspect` does not know.
    pointer.boot();
    site.wait_for_phase("node", "Fetched");
    site.patch(
        BOOT_CONFIG,
        "node",
        &json!({"metadata": {"labels": {"no": "effect"}}}),
    );
    assert_eq!(found(), json!(["NeverBooted"]));
    site.patch(BOOT_CONFIG, "node", &json!({"spec": {"hostname": "other"}}));
    assert_eq!(found(), json!(["ConfigChanged", "NeverBooted"]));
    site.patch(BOOT_CONFIG, "node", &json!({"spec": {"hostname": null}}));
    assert_eq!(found(), json!(["NeverBooted"]));
    site.apply(&machine_config(
        "50",
        &pool,
        ignition_file("3.2.0", "/etc/new", "new\n"),
    ));
    let text = inspect(&site, &["node"]).run().success();
    assert!(text.contains("its pool's config was"), "{text}");
}

#[test]
fn no_kind_of_machine_is_said_to_have_changed_until_it_has() {
    let folder = Folder::empty();
    let input = repository().join("tests/release/input/manifests/.");
    Command::new("cp")
        .arg("-r")
        .arg(input)
        .arg(&folder.manifests)
        .run()
        .success();
    let _server = folder.start();
    let names = [
        "default/worker-0",
        "fleet/layered",
        "fleet/flatcar",
        "fleet/current",
        "fleet/newest",
        "fleet/metal3",
    ];
    for name in names {
        let (namespace, name) = name.split_once('/').unwrap();
        let request = folder.pointer(namespace, name).request();
        request
            .header("User-Agent", "Ignition/2.20.0")
            .until_status(200);
    }
    let changed = || {
        let reports = json_of(in_folder(&folder, &["bootconfig"]).args(names));
        let reports = reports["items"].as_array().unwrap().iter();
        let fetched = reports.filter(|it| it["bootConfig"]["phase"] == "Fetched");
        json!(Vec::from_iter(
            fetched.map(|it| reasons(it).to_string().contains("ConfigChanged"))
        ))
    };
    eventually_eq("the changes", json!(names.map(|_| false)), changed);

    let file = json!({"path": "/etc/later", "content": "later"});
    let mut profile = boot_profile("later", json!({"selector": {}, "files": [file]}));
    profile["metadata"]["namespace"] = "fleet".into();
    folder.apply(&profile);
    eventually_eq(
        "the changes",
        json!(names.map(|it| it.starts_with("fleet"))),
        changed,
    );
}

#[test]
fn the_summary_shows_a_file_that_cannot_be_read_and_the_machines_that_it_holds() {
    let folder = Folder::empty();
    folder.apply(&boot_config("node", json!({})));
    let _server = folder.start();
    let pointer = folder.pointer("default", "node");
    let broken = write_file(folder.manifests.join("broken.yaml"), "kind: [\n");
    let summary = eventually("the fault", || {
        let summary = json_of(&mut in_folder(&folder, &[]));
        summary["findings"]
            .to_string()
            .contains("broken.yaml")
            .then_some(summary)
    });
    assert!(
        summary["troubled"].to_string().contains("default/node"),
        "{summary:#}"
    );
    assert!(
        in_folder(&folder, &[])
            .run()
            .success()
            .contains("broken.yaml")
    );

    fs::remove_file(broken).unwrap();
    pointer.boot();
    let report = json_of(&mut in_folder(&folder, &["node", "--wait"]));
    assert_eq!(report["verdict"], "Healthy");
}

#[test]
fn events_tell_what_became_of_a_deleted_machine() {
    let site = Site::shared();
    let stored = site.apply(&machine("node", &add_pool(&site, "worker")));
    let mut daemons = site.start();
    site.provider_pointer("node").boot();
    site.wait_for_event_on(MACHINE, "node", "Fetched");
    assert_eq!(json_of(&mut inspect(&site, &[]))["deleted"], json!([]));

    // A MachineHealthCheck deletes the Machine, and the garbage collector its BootConfig.
    let about = json!({"kind": "Machine", "namespace": site.namespace, "name": "node", "uid": stored["metadata"]["uid"]});
    let event = json!({"involvedObject": about, "reason": "MachineDeleted", "message": "remediated by the check"});
    site.apply(&object(Kind("v1", "Event"), "remediation", event));
    daemons[0].kill();
    site.delete(MACHINE, "node");
    site.cluster.collect_garbage();
    eventually_eq("the BootConfig", None::<Value>, || {
        site.get(BOOT_CONFIG, "node")
    });

    let gone = inspect(&site, &["node"]).run();
    assert_eq!(gone.code, Some(1));
    for text in [
        "node: Deleted",
        "after it had fetched its config",
        "remediated by the check",
    ] {
        assert!(gone.stdout.contains(text), "{gone:?}");
    }
    let deleted = json_of(&mut inspect(&site, &[]))["deleted"].take();
    assert_eq!(deleted[0]["lastStep"], "Fetched", "{deleted}");
    assert_eq!(inspect(&site, &["never-was"]).run().stdout, "");
}
