//! The controller and the server on a real API server.

use kindling_tests::kind::{BOOT_CONFIG, MACHINE, MACHINE_CONFIG, SECRET};
use kindling_tests::manifests::{boot_config, machine, tls_secret};
use kindling_tests::{Boot, Ca, Cluster, Crds, Run, Site, eventually_eq, secret_text};
use serde_json::json;

use crate::scenario::{self, HOSTS, broken_machine_config, rewritten, small_pool};

/// Applies a small pool, and returns its name.
pub fn add_pool(site: &Site, name: &str) -> String {
    let pool = site.unique(name);
    for object in small_pool(&pool) {
        site.apply(&object);
    }
    pool
}

#[test]
fn machines_boot_with_their_own_files_before_and_after_a_change_of_ca() {
    let site = Site::shared();
    let pool = site.unique("worker");
    for object in scenario::objects(&pool) {
        site.apply(&object);
    }
    let mut daemons = site.start();

    let pointers = HOSTS.map(|host| site.provider_pointer(host.name));
    assert_ne!(pointers[0].token, pointers[1].token);
    for (host, pointer) in HOSTS.iter().zip(&pointers) {
        assert_eq!(
            pointer.url,
            format!(
                "{}/boot/{}/{}",
                site.endpoint.url, site.namespace, host.name
            )
        );
        host.assert_booted(&pointer.boot());
        site.wait_for_condition(host.name, "Ready", "True");
    }
    let shared = site.pointer(&pool);

    let ca = Ca::generate();
    let new_keys = json!({"data": tls_secret("kindling-ca", &ca.pem)["data"]});
    site.api()
        .patch(SECRET, &site.system_namespace, "kindling-ca", &new_keys);
    for (host, old) in HOSTS.iter().zip(&pointers) {
        host.assert_booted(&rewritten(old, &ca, || site.provider_pointer(host.name)).boot());
    }
    assert_eq!(
        rewritten(&shared, &ca, || site.pointer(&pool))
            .boot()
            .read("/etc/motd"),
        "hello\n"
    );
    assert!(daemons.iter_mut().all(|daemon| daemon.is_running()));
}

#[test]
fn a_machines_secret_is_labelled_and_owned_and_a_pools_has_no_owner() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let _daemons = site.start();
    site.apply(&machine("node", &pool));
    let pointer = site.provider_pointer("node");

    let secret = site.get(SECRET, "node-user-data").unwrap();
    let metadata = &secret["metadata"];
    assert_eq!(secret_text(&secret, "disableTemplating").trim(), "true");
    assert_eq!(
        metadata["labels"]["app.kubernetes.io/managed-by"],
        "kindling"
    );
    assert_eq!(metadata["labels"]["kindling.dev/pool"], pool);
    for annotation in [
        "kindling.dev/ca-sha256",
        "kindling.dev/ca-not-after",
        "kindling.dev/url",
    ] {
        assert!(
            metadata["annotations"][annotation].is_string(),
            "no {annotation} in {metadata}"
        );
    }
    assert_eq!(
        metadata["ownerReferences"][0]["uid"],
        site.get(BOOT_CONFIG, "node").unwrap()["metadata"]["uid"]
    );
    assert!(pointer.trusts(&site.ca().unwrap()));
    assert_eq!(site.get(SECRET, "kindling-per-machine"), None);

    let shared = site
        .api()
        .wait_for(SECRET, &site.namespace, &format!("{pool}-user-data"));
    assert_eq!(shared["metadata"].get("ownerReferences"), None);
}

#[test]
fn a_machine_that_names_another_secret_is_left_alone() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let mut other = machine("a-other", &pool);
    other["spec"]["providerSpec"]["value"]["userDataSecret"]["name"] = "someone-elses".into();
    let before = site.apply(&other);
    let _daemons = site.start();

    // Once a later Machine has been dealt with, the controller has seen the earlier one.
    site.apply(&machine("b-asks", &pool));
    site.provider_pointer("b-asks");
    assert_eq!(site.get(MACHINE, "a-other"), Some(before));
    assert_eq!(site.get(BOOT_CONFIG, "a-other"), None);
}

#[test]
fn a_deleted_machine_loses_its_secret_and_its_token_is_refused() {
    let site = Site::shared();
    site.cluster.collect_garbage();
    let pool = add_pool(&site, "worker");
    let _daemons = site.start();
    let [deleted, kept] = ["deleted", "kept"].map(|name| {
        site.apply(&machine(name, &pool));
        site.provider_pointer(name)
    });
    deleted.request().until_status(200);

    site.delete(MACHINE, "deleted");
    eventually_eq("the BootConfig to go", None, || {
        site.get(BOOT_CONFIG, "deleted")
    });
    eventually_eq("the Secret to go", None, || {
        site.get(SECRET, "deleted-user-data")
    });
    deleted.request().until_status(511);
    kept.request().until_status(200);
}

#[test]
fn a_broken_machine_config_holds_only_its_own_pool_until_it_is_fixed() {
    let site = Site::shared();
    let [pool, other_pool] = ["worker", "infra"].map(|name| add_pool(&site, name));
    site.apply(&machine("held", &pool));
    site.apply(&machine("served", &other_pool));
    let _daemons = site.start();
    let held = site.provider_pointer("held");
    held.request().until_status(200);

    let broken = site.apply(&broken_machine_config(&pool));
    let name = broken["metadata"]["name"].as_str().unwrap();
    let body = held.request().until_status(503).text();
    assert!(body.contains(name), "{body}");
    let condition = site.wait_for_condition("held", "ConfigValid", "False");
    let message = condition["message"].as_str().unwrap();
    assert!(
        message.contains(name) && message.contains("storage.files[0].path"),
        "{message}"
    );
    assert_eq!(
        site.provider_pointer("served").boot().read("/etc/motd"),
        "hello\n"
    );
    site.wait_for_condition("served", "ConfigValid", "True");

    let mut boot = Boot::start(&held.text);
    boot.fetch.wait_for_log("Service Unavailable");
    site.delete(MACHINE_CONFIG, name);
    assert_eq!(boot.finish().read("/etc/motd"), "hello\n");
    site.wait_for_condition("held", "ConfigValid", "True");
}

#[test]
fn works_without_the_machine_api_and_picks_it_up_when_it_appears() {
    let site = Site::on(Cluster::private(&[Crds::Kindling, Crds::MachineConfig]));
    let pool = add_pool(&site, "worker");
    let _daemons = site.start();
    site.apply(&boot_config(
        "by-hand",
        json!({"pool": pool, "hostname": "by-hand"}),
    ));
    assert_eq!(
        site.pointer("by-hand")
            .boot()
            .read("/etc/hostname")
            .trim_end(),
        "by-hand"
    );

    site.cluster.install(&[Crds::MachineApi]);
    site.apply(&machine("node", &pool));
    assert_eq!(
        site.provider_pointer("node").boot().read("/etc/motd"),
        "hello\n"
    );
}

#[test]
fn a_write_that_the_api_server_refuses_shows_in_a_condition() {
    let site = Site::shared();
    let _daemons = site.start();
    site.apply(&boot_config("a", json!({})));
    site.wait_for_condition("a", "Ready", "True");
    site.patch(SECRET, "a-user-data", &json!({"immutable": true}));
    site.patch(
        BOOT_CONFIG,
        "a",
        &json!({"spec": {"pointer": {"ignitionVersion": "3.0.0"}}}),
    );
    let condition = site.wait_for_condition("a", "Ready", "False");
    assert_eq!(condition["reason"], "WriteRefused");
    assert!(
        condition["message"].as_str().unwrap().contains("immutable"),
        "{condition}"
    );
}

#[test]
fn a_shared_token_never_opens_one_machines_config() {
    let site = Site::shared();
    let _daemons = site.start();
    site.apply(&boot_config("a", json!({"shared": true})));
    let shared = site.pointer("a");
    shared.request().until_status(200);
    site.delete(BOOT_CONFIG, "a");
    site.apply(&boot_config("a", json!({"hostname": "private"})));
    assert_eq!(
        site.wait_for_condition("a", "Ready", "False")["reason"],
        "SecretConflict"
    );
    shared.request().until_status(511);
}

#[test]
fn a_token_ends_with_its_machine_even_with_no_owner_reference() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let [mut controller, _server] = site.start();
    site.apply(&machine("node", &pool));
    let pointer = site.provider_pointer("node");
    controller.terminate();
    site.patch(
        BOOT_CONFIG,
        "node",
        &json!({"metadata": {"ownerReferences": null}}),
    );
    site.delete(MACHINE, "node");
    pointer.request().until_status(200);
    let _controller = site.secretgen().start();
    pointer.request().until_status(511);
}
