//! A pool that the Machine Config Operator manages, on a real API server.

use kindling_tests::kind::{BOOT_CONFIG, MACHINE, MACHINE_CONFIG, POOL};
use kindling_tests::manifests::{boot_config, ignition_file, machine, object, parse, pool};
use kindling_tests::openshift::{API_URL, add_controller_config, add_join_credentials, base64};
use kindling_tests::{
    Cluster, Crds, Request, Root, Run, Site, condition, eventually_eq, eventually_ok,
};
use serde_json::{Value, json};

use crate::gzip::pointer_that;

const MCO: &str = "machineconfiguration.openshift.io";
const ENCAPSULATED: &str = "/etc/ignition-machine-config-encapsulated.json";

/// Pool `worker` on its way from `rendered-a` to `rendered-b`, with no node updated yet.
pub fn begin_update(site: &Site) {
    add_controller_config(site);
    for name in ["rendered-a", "rendered-b"] {
        let spec = json!({"config": ignition_file("3.5.0", "/etc/motd", name), "kernelArguments": ["nosmt"]});
        site.apply(&object(MACHINE_CONFIG, name, json!({"spec": spec})));
    }
    let mut worker = pool("worker");
    worker["spec"]["configuration"] = json!({"name": "rendered-b"});
    site.apply(&worker);
    set_pool_status(
        site,
        json!({"configuration": {"name": "rendered-a"}, "updatedMachineCount": 0}),
    );
}

fn set_pool_status(site: &Site, status: Value) {
    site.api().patch_status(POOL, "", "worker", &status);
}

#[track_caller]
pub fn assert_can_join(root: &Root, rendered: &str) {
    let read = |path| {
        assert_eq!(root.mode(path), 0o644, "{path}");
        root.read(path)
    };
    let read_json = |path| serde_json::from_str::<Value>(&read(path)).unwrap();
    assert_eq!(read("/etc/motd"), rendered);
    assert_eq!(read("/etc/kubernetes/kubelet-ca.crt"), "kubelet CA");
    assert_eq!(
        read("/etc/kubernetes/static-pod-resources/configmaps/cloud-config/ca-bundle.pem"),
        "cloud CA"
    );
    let annotations = read_json("/etc/machine-config-daemon/node-annotations.json");
    for key in ["currentConfig", "desiredConfig", "firstPivotConfig"] {
        assert_eq!(annotations[format!("{MCO}/{key}")], rendered);
    }
    assert_eq!(annotations[format!("{MCO}/state")], "Done");
    let kubeconfig = &parse(&read("/etc/kubernetes/kubeconfig"))[0];
    let cluster = json!({"server": API_URL, "certificate-authority-data": base64("API CA")});
    assert_eq!(
        kubeconfig["clusters"],
        json!([{"name": "local", "cluster": cluster}])
    );
    assert_eq!(
        kubeconfig["users"],
        json!([{"name": "kubelet", "user": {"token": "join"}}])
    );
    let content = read_json("/etc/mcs-machine-config-content.json");
    assert_eq!(
        content["spec"]["config"],
        ignition_file("3.5.0", "/etc/motd", rendered)
    );
    let encapsulated = read_json(ENCAPSULATED);
    assert_eq!(encapsulated["metadata"]["name"], rendered);
    assert_eq!(encapsulated["spec"]["kernelArguments"], json!(["nosmt"]));
    assert_eq!(encapsulated["spec"]["config"].as_object().unwrap().len(), 1);
}

#[test]
fn a_node_of_a_pool_in_mid_update_gets_all_that_it_needs_to_join() {
    // The ControllerConfig and the token have fixed names, so no other test may see them.
    let site = Site::on(Cluster::private(&[
        Crds::Kindling,
        Crds::MachineConfig,
        Crds::MachineApi,
    ]));
    begin_update(&site);
    site.apply(&boot_config(
        "node",
        json!({"pool": "worker", "hostname": "node"}),
    ));
    site.apply(&boot_config(
        "eager",
        json!({"pool": "worker", "renderedConfig": "Newest"}),
    ));
    site.apply(&machine("node", "worker"));
    let _secretgen = site.secretgen().start();
    let mut mcs = site.mcs().arg("--anonymous-pools").start();
    let node = site.provider_pointer("node");
    site.endpoint.wait_ready(&mut mcs, || site.ca());
    eventually_ok("a 503 that names the token's Secret", || {
        let reason = node.request().expecting(503)?.text();
        if reason.contains("node-bootstrapper-token") {
            Ok(())
        } else {
            Err(reason)
        }
    });

    add_join_credentials(&site);
    let root = node.boot();
    assert_can_join(&root, "rendered-a");
    assert_eq!(root.read("/etc/hostname"), "node\n");
    assert_can_join(&site.pointer("eager").boot(), "rendered-b");

    site.apply(&boot_config(
        "packed",
        json!({"pool": "worker", "pointer": {"compression": "gzip"}}),
    ));
    assert_can_join(
        &pointer_that(true, || site.pointer("packed")).boot(),
        "rendered-a",
    );

    set_pool_status(&site, json!({"updatedMachineCount": 1}));
    let anonymous = Request::get(format!("{}/config/worker", site.endpoint.url))
        .trusting(&site.ca().unwrap())
        .header(
            "Accept",
            "application/vnd.coreos.ignition+json;version=3.2.0",
        );
    eventually_eq("the new config", true, || {
        anonymous.send().text().contains("rendered-b")
    });
    assert_can_join(&node.boot(), "rendered-b");
    assert_can_join(
        &kindling_tests::Boot::start(&anonymous.send().text()).finish(),
        "rendered-b",
    );

    let status = json!({"addresses": [{"type": "InternalDNS", "address": "other"}]});
    site.api()
        .patch_status(MACHINE, &site.namespace, "node", &status);
    eventually_eq("a warning about the hostname", true, || {
        let valid = condition(&site.get(BOOT_CONFIG, "node").unwrap(), "ConfigValid").clone();
        valid["status"] == "True" && valid["message"].to_string().contains("status.addresses")
    });
}
