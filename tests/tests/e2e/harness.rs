//! The programs that validate Kindling's output can reject it, and the harness works without Kindling.

use kindling_tests::kind::{MACHINE, SECRET};
use kindling_tests::manifests::{ignition_file, machine, object};
use kindling_tests::{
    Boot, Cluster, Crds, Site, chronyd_parse, eventually_eq, ignition_validate, nmcli_read,
};
use serde_json::json;

#[test]
fn ignition_writes_files_and_ssh_keys_into_a_scratch_root() {
    let mut config = ignition_file("3.2.0", "/etc/motd", "hello\n");
    config["passwd"] =
        json!({"users": [{"name": "core", "sshAuthorizedKeys": ["ssh-ed25519 AAAA test"]}]});
    config["systemd"] = json!({"units": [
        {"name": "a.service", "enabled": true, "contents": "[Install]\nWantedBy=multi-user.target\n"},
    ]});
    let root = Boot::start(&config.to_string()).finish();
    assert_eq!(
        (root.read("/etc/motd").as_str(), root.mode("/etc/motd")),
        ("hello\n", 0o644)
    );
    assert_eq!(root.ssh_keys(), ["ssh-ed25519 AAAA test"]);
    assert!(root.path("/etc/systemd/system/a.service").exists());
}

#[test]
fn the_validators_accept_good_files_and_reject_bad_ones() {
    ignition_validate(ignition_file("3.2.0", "/etc/motd", "").to_string()).unwrap();
    let relative = ignition_file("3.2.0", "etc/motd", "").to_string();
    assert!(
        ignition_validate(&relative)
            .unwrap_err()
            .contains("path not absolute")
    );
    assert!(Boot::start(&relative).try_finish().is_err());

    assert_eq!(
        chronyd_parse("# time\nserver 192.0.2.1 iburst\n").unwrap(),
        ["server 192.0.2.1 iburst"]
    );
    assert!(
        chronyd_parse("sever 192.0.2.1\n")
            .unwrap_err()
            .contains("Invalid directive")
    );

    let keyfile =
        "[connection]\nid=a\ntype=ethernet\n[ipv4]\nmethod=manual\naddress1=192.0.2.1/24\ndns=x;\n";
    let read = nmcli_read(keyfile);
    assert_eq!(read["ipv4.address1"], "192.0.2.1/24");
    assert_eq!(read.get("ipv4.dns"), None);
}

#[test]
fn a_cluster_keeps_its_data_through_a_restart_and_collects_garbage() {
    let site = Site::on(Cluster::private(&[Crds::MachineApi]));
    let uid = site.apply(&machine("a", "worker"))["metadata"]["uid"].take();
    let mut secret = object(SECRET, "owned", json!({}));
    secret["metadata"]["ownerReferences"] =
        json!([{"apiVersion": MACHINE.0, "kind": MACHINE.1, "name": "a", "uid": uid}]);
    site.apply(&secret);
    site.api()
        .patch_status(MACHINE, &site.namespace, "a", &json!({"phase": "Running"}));

    site.cluster.stop_api_server();
    assert!(site.api().request("/readyz").try_send().is_err());
    site.cluster.start_api_server();
    assert_eq!(
        site.api().list(MACHINE, &site.namespace)[0]["status"]["phase"],
        "Running"
    );

    site.cluster.collect_garbage();
    site.delete(MACHINE, "a");
    eventually_eq("the owned Secret to go", None, || site.get(SECRET, "owned"));
}
