//! The life of a token: what starts its clock, what ends it, and what brings it back.

use base64::prelude::{BASE64_STANDARD, Engine};
use kindling_tests::kind::{BOOT_CONFIG, MACHINE, MACHINE_CONFIG, SECRET};
use kindling_tests::manifests::{boot_config, ignition_file, machine, static_network};
use kindling_tests::{Boot, Pointer, Request, Run, Site, eventually, eventually_eq, nmcli_read};
use serde_json::json;

use crate::cluster::add_pool;
use crate::scenario::broken_machine_config;

fn replaced(site: &Site, name: &str, old: &Pointer) -> Pointer {
    eventually("a new token", || {
        Some(site.pointer(name)).filter(|new| new.token != old.token)
    })
}

/// The Secret of a launched Machine is deleted, and its token is later replaced by command.
#[test]
fn a_deleted_secret_is_not_made_again_until_the_operator_asks() {
    let site = Site::shared();
    site.apply(&machine("node", &add_pool(&site, "worker")));
    let _daemons = site.start();
    let old = site.provider_pointer("node");
    site.mark_launched("node");

    site.delete(SECRET, "node-user-data");
    let ready = site.wait_for_condition("node", "Ready", "False");
    assert_eq!(ready["reason"], "SecretMissing");
    assert!(
        ready["message"]
            .as_str()
            .unwrap()
            .contains("kindling replace-token"),
        "{ready}"
    );
    site.wait_for_event_on(MACHINE, "node", "SecretMissing");
    assert_eq!(old.boot().read("/etc/motd"), "hello\n");
    assert_eq!(site.get(SECRET, "node-user-data"), None);

    site.operate(&["replace-token"], "node");
    assert_eq!(
        replaced(&site, "node", &old).boot().read("/etc/motd"),
        "hello\n"
    );
    old.request().until_status(511);
    site.wait_for_condition("node", "Ready", "True");
}

/// curl, HEAD and a cut transfer come with the right token. A token that Ignition fetches later expires first.
#[test]
fn only_a_whole_download_by_ignition_starts_the_clock() {
    let site = Site::shared();
    let mut spec = json!({"token": {"expiresAfterFetch": "1s"}});
    site.apply(&boot_config("fetched", spec.clone()));
    spec["ignition"] = ignition_file("3.2.0", "/etc/large", &"x".repeat(60_000));
    site.apply(&boot_config("probed", spec));
    let _daemons = site.start();
    let probed = site.pointer("probed");

    probed
        .request()
        .header("User-Agent", "curl/8.5.0")
        .until_status(200);
    let as_ignition = probed.request().header("User-Agent", "Ignition/2.14.0");
    assert_eq!(as_ignition.clone().method("HEAD").send().status, 200);
    drop(as_ignition.begin().unwrap());
    site.pointer("fetched").boot();
    site.wait_for_phase("fetched", "Expired");

    let status = site.status_of("probed");
    assert!(
        status["phase"] == "Issued" && status["firstFetch"].is_null(),
        "{status}"
    );
    assert_eq!(probed.boot().read("/etc/large").len(), 60_000);
    probed.request().until_status(511);
}

/// Ignition waits on a broken pool, the token expires, the pool is fixed, and the token is rearmed.
#[test]
fn rearm_lets_the_ignition_that_is_still_retrying_complete() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let broken = site.apply(&broken_machine_config(&pool));
    site.apply(&machine("node", &pool));
    let _daemons = site.start();
    let pointer = site.provider_pointer("node");
    let mut boot = Boot::start(&pointer.text);
    boot.fetch.wait_for_log("Service Unavailable");

    site.patch(
        BOOT_CONFIG,
        "node",
        &json!({"spec": {"token": {"expiresAfterIssue": "1s"}}}),
    );
    assert_eq!(
        site.wait_for_condition("node", "TokenEnded", "True")["reason"],
        "Expired"
    );
    site.patch(BOOT_CONFIG, "node", &json!({"spec": {"token": null}}));
    site.delete(MACHINE_CONFIG, broken["metadata"]["name"].as_str().unwrap());
    site.wait_for_condition("node", "ConfigValid", "True");
    boot.fetch.wait_for_log("Network Authentication Required");
    assert_eq!(pointer.request().send().status, 511);

    site.operate(&["rearm"], "node");
    assert_eq!(boot.finish().read("/etc/motd"), "hello\n");
    assert_eq!(site.pointer("node"), pointer);
    site.wait_for_phase("node", "Fetched");
}

/// A Node joins, and remediation later takes it from its Machine.
#[test]
fn a_token_stays_ended_when_the_machine_loses_its_node() {
    let site = Site::shared();
    site.apply(&machine("node", &add_pool(&site, "worker")));
    let _daemons = site.start();
    let pointer = site.provider_pointer("node");
    pointer.boot();
    site.mark_joined("node");
    pointer.request().until_status(511);

    site.api()
        .patch_status(MACHINE, &site.namespace, "node", &json!({"nodeRef": null}));
    site.pointer(&site.let_controller_catch_up())
        .request()
        .until_status(200);
    assert_eq!(pointer.request().send().status, 511);
    assert_eq!(
        site.wait_for_condition("node", "TokenEnded", "True")["reason"],
        "Joined"
    );
}

/// The controller stops, and then each kind of deadline passes. A server that starts later agrees.
#[test]
fn the_server_keeps_to_deadlines_while_the_controller_is_down() {
    let site = Site::shared();
    site.apply(&boot_config(
        "fetched",
        json!({"token": {"expiresAfterFetch": "1s"}}),
    ));
    site.apply(&boot_config("issued", json!({})));
    site.apply(&boot_config("live", json!({})));
    let [mut controller, mut server] = site.start();
    let [fetched, issued, live] = ["fetched", "issued", "live"].map(|name| {
        site.wait_for_condition(name, "Ready", "True");
        site.pointer(name)
    });
    controller.kill();

    site.patch(
        BOOT_CONFIG,
        "issued",
        &json!({"spec": {"token": {"expiresAfterIssue": "2s"}}}),
    );
    fetched.boot();
    fetched.request().until_status(511);
    issued.request().until_status(511);

    server.terminate();
    let _server = site.mcs().start();
    live.request().until_status(200);
    assert_eq!(
        [fetched, issued].map(|pointer| pointer.request().send().status),
        [511, 511]
    );
}

/// Another controller labels the Secret, and someone overwrites its `userData`.
#[test]
fn an_edited_pointer_is_put_back_and_foreign_labels_stay() {
    let site = Site::shared();
    site.apply(&boot_config("node", json!({})));
    let _daemons = site.start();
    site.wait_for_condition("node", "Ready", "True");
    let data = || site.get(SECRET, "node-user-data").unwrap()["data"].take();
    let before = data();

    let foreign = json!({"example.com/backup": "daily"});
    site.patch(
        SECRET,
        "node-user-data",
        &json!({"metadata": {"labels": foreign, "annotations": foreign}}),
    );
    site.patch(
        SECRET,
        "node-user-data",
        &json!({"data": {"userData": BASE64_STANDARD.encode("{}")}}),
    );
    eventually_eq("the pointer to be put back", before, data);
    let metadata = site.get(SECRET, "node-user-data").unwrap()["metadata"].take();
    assert_eq!(metadata["labels"]["example.com/backup"], "daily");
    assert_eq!(metadata["annotations"]["example.com/backup"], "daily");
    site.pointer("node").request().until_status(200);
}

/// A pool's token is replaced with the usual grace, and then again with a short one.
#[test]
fn a_replaced_shared_token_works_until_its_grace_ends() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let _daemons = site.start();
    let first = site.pointer(&pool);
    first.request().until_status(200);

    site.operate(&["replace-token"], &pool);
    let second = replaced(&site, &pool, &first);
    second.request().until_status(200);
    assert_eq!(first.boot().read("/etc/motd"), "hello\n");

    site.operate(&["replace-token", "--grace", "2s"], &pool);
    let third = replaced(&site, &pool, &second);
    second.request().until_status(511);
    first.request().until_status(511);
    assert_eq!(third.boot().read("/etc/motd"), "hello\n");
}

/// Someone asks with no token, and then with the token of a Machine whose Node has joined.
#[test]
fn no_config_goes_to_a_wrong_token_or_to_a_token_whose_node_has_joined() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    site.apply(&machine("node", &pool));
    let _daemons = site.start();
    let pointer = site.provider_pointer("node");
    assert!(
        pointer
            .request()
            .until_status(200)
            .text()
            .contains("/etc/motd")
    );
    let assert_refused = |request: Request, status| {
        let body = request.until_status(status).text();
        assert!(!body.contains("motd") && !body.contains('{'), "{body}");
    };
    assert_refused(pointer.request().without_header("Authorization"), 401);
    assert_refused(
        site.endpoint
            .request(&format!("/config/{pool}"), &pointer.ca),
        404,
    );

    site.mark_joined("node");
    assert_refused(pointer.request(), 511);
    let event = site.wait_for_event_on(MACHINE, "node", "EndedTokenUsed");
    assert_eq!(event["type"], "Warning");
    assert!(
        event["message"].as_str().unwrap().contains("127.0.0.1"),
        "{event}"
    );
}

/// Two workers of one pool have static addresses, and each tries its token on the other's URL.
#[test]
fn each_token_opens_only_its_own_machines_keyfile() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let hosts = [("node-0", "192.0.2.10"), ("node-1", "192.0.2.11")];
    for (name, address) in hosts {
        site.apply(&boot_config(
            name,
            json!({"pool": pool, "network": static_network("eno1", address)}),
        ));
        site.apply(&machine(name, &pool));
    }
    let _daemons = site.start();
    let pointers = hosts.map(|(name, _)| site.provider_pointer(name));
    for (own, other) in [(0, 1), (1, 0)] {
        let folder = pointers[own].boot();
        let keyfiles =
            std::fs::read_dir(folder.path("/etc/NetworkManager/system-connections")).unwrap();
        let addresses = keyfiles.map(|file| {
            nmcli_read(&std::fs::read_to_string(file.unwrap().path()).unwrap())["ipv4.address1"]
                .clone()
        });
        assert_eq!(Vec::from_iter(addresses), [format!("{}/24", hosts[own].1)]);
        assert_eq!(
            pointers[own]
                .request()
                .bearer(&pointers[other].token)
                .send()
                .status,
            511
        );
    }
}
