//! What one tenant's objects may cost the daemons that all tenants share.

use kindling_tests::kind::{CONFIG_MAP, Kind, SECRET};
use kindling_tests::manifests::{boot_config, labelled, object};
use kindling_tests::{Pointer, Process, Site, eventually_ok};
use serde_json::{Value, json};

use crate::sources::source;

/// YAML of under 100 KB whose aliases stand for 800,000 values.
fn aliased() -> String {
    let list = |item: &str, count| vec![item; count].join(",");
    format!(
        "ignition: {{version: 3.4.0}}\nx: &x [{}]\ny: [{}]\n",
        list("0", 40),
        list("*x", 20_000)
    )
}

fn peak_mib(process: &Process) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
}

/// Waits for a 503 for a limit, which names this object and field.
#[track_caller]
fn assert_refused(pointer: &Pointer, place: &str) {
    eventually_ok("503 for a limit", || {
        let body = pointer.request().expecting(503)?.text();
        let is_it = body.starts_with("LimitExceeded") && body.contains(place);
        is_it.then_some(()).ok_or(body)
    });
}

#[test]
fn aliases_are_refused_by_name_in_little_memory_and_long_lists_are_served() {
    let site = Site::shared();
    site.apply(&source(CONFIG_MAP, "aliased", aliased()));
    let reference = json!({"configMapKeyRef": {"name": "aliased", "key": "config"}});
    site.apply(&boot_config(
        "sources",
        json!({"ignitionFrom": vec![reference; 16]}),
    ));

    let secret = object(
        SECRET,
        "network",
        json!({"stringData": {"nmstate": aliased()}}),
    );
    site.apply(&labelled(secret, "kindling.dev/source", "true"));
    let consumer = json!({"kind": "Machine", "name": "hosted"});
    let spec = json!({"online": true, "consumerRef": consumer, "preprovisioningNetworkDataName": "network"});
    site.apply(&object(
        Kind("metal3.io/v1alpha1", "BareMetalHost"),
        "host",
        json!({"spec": spec}),
    ));
    let mut hosted = boot_config("hosted", json!({}));
    hosted["metadata"]["annotations"] = json!({"kindling.dev/host-for": "Machine/hosted"});
    site.apply(&hosted);

    let words: Vec<_> = (0..40_000).map(|n| format!("w{n}")).collect();
    // The CRD limits the number of items, but an item may hold many words.
    let arguments: Value = words.chunks(500).map(|chunk| chunk.join(" ")).collect();
    let proxy = json!({"httpProxy": "http://127.0.0.1:9", "noProxy": words});
    site.apply(&boot_config(
        "lists",
        json!({"kernelArguments": arguments, "proxy": proxy}),
    ));
    site.apply(&boot_config("neighbour", json!({"hostname": "neighbour"})));
    let daemons = site.start();

    let namespace = &site.namespace;
    for (name, place) in [
        (
            "sources",
            format!("ConfigMap {namespace}/aliased: data.config"),
        ),
        (
            "hosted",
            format!("BareMetalHost {namespace}/host: spec.preprovisioningNetworkDataName"),
        ),
    ] {
        let condition = site.wait_for_condition(name, "ConfigValid", "False");
        assert_eq!(condition["reason"], "LimitExceeded", "{condition}");
        assert_refused(&site.pointer(name), &place);
    }
    let request = site.pointer("lists").request();
    let accept = "application/vnd.coreos.ignition+json;version=3.4.0";
    let served = request
        .without_header("Accept")
        .header("Accept", accept)
        .until_status(200)
        .json();
    assert!(served["kernelArguments"]["shouldExist"] == json!(words));
    assert_eq!(
        site.pointer("neighbour").boot().read("/etc/hostname"),
        "neighbour\n"
    );
    for daemon in &daemons {
        assert!(peak_mib(daemon) < 250, "{} MiB", peak_mib(daemon));
    }
}
