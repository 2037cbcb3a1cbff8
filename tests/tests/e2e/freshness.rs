//! A cache that may lack a layer gives no 200.

use kindling_tests::kind::{BOOT_CONFIG, BOOT_PROFILE, Kind};
use kindling_tests::manifests::{boot_config, boot_profile, ignition_file, object, static_network};
use kindling_tests::{
    Cluster, Crds, Fault, Interceptor, Pointer, Process, Run, Site, Watched, eventually,
    eventually_ok,
};
use serde_json::{Value, json};

/// Waits for a 503 that has these words. A 200 on the way fails the test.
#[track_caller]
pub fn refused_with(pointer: &Pointer, words: &str) -> String {
    eventually_ok(&format!("503 with {words:?}"), || {
        let response = pointer.request().try_send().map_err(|it| it.to_string())?;
        assert_ne!(response.status, 200, "it was served: {}", response.text());
        match response.text() {
            text if response.status == 503 && text.contains(words) => Ok(text),
            text => Err(text),
        }
    })
}

pub fn server_behind(site: &Site, api: &Interceptor) -> Process {
    let mut server = site.mcs().arg("--kubeconfig").arg(&api.kubeconfig).start();
    site.endpoint.wait_ready(&mut server, || site.ca());
    server
}

fn gate() -> Value {
    let motd = ignition_file("3.2.0", "/etc/motd", "from the profile\n");
    boot_profile(
        "gate",
        json!({"selector": {}, "requireApproval": true, "ignition": motd}),
    )
}

#[test]
fn a_profile_that_a_silent_watch_has_missed_is_found_before_the_first_boot() {
    let site = Site::shared();
    let (_controller, api) = (site.secretgen().start(), Interceptor::start(&site.cluster));
    let mut server = server_behind(&site, &api);
    api.disturb(Fault::Silence, |it| {
        it.is_watch() && it.is_for("bootprofiles")
    });

    site.apply(&gate());
    site.apply(&boot_config("node", json!({})));
    let pointer = site.pointer("node");
    refused_with(&pointer, "NotApproved");
    server.wait_for_log("has missed changes");
    site.operate(&["approve"], "node");
    assert_eq!(pointer.boot().read("/etc/motd"), "from the profile\n");
}

#[test]
fn a_fleet_shares_its_consistent_reads() {
    const MACHINES: usize = 40;
    let site = Site::shared();
    let (mut controller, api) = (site.secretgen().start(), Interceptor::start(&site.cluster));
    let _server = server_behind(&site, &api);
    controller.terminate();
    let names = Vec::from_iter((0..MACHINES).map(|n| format!("node-{n}")));
    for name in &names {
        site.apply(&boot_config(name, json!({})));
    }
    let _controller = site.secretgen().start();
    names
        .iter()
        .for_each(|name| site.wait_for_phase(name, "Issued"));
    for name in &names {
        site.pointer(name).request().until_status(200);
    }
    let reads = api.requests(|it| it.is_list() && it.is_for("bootprofiles"));
    assert!((2..MACHINES / 2).contains(&reads.len()), "{reads:#?}");
}

#[test]
fn a_denied_kind_holds_the_machines_that_could_have_a_layer_from_it() {
    let site = Site::shared();
    let (_controller, kubeconfig) = (site.secretgen().start(), site.account());
    site.grant(&site.namespace, &["", "kindling.dev", "metal3.io"]);
    let mac = "52:54:00:00:00:01";
    let consumer = json!({"kind": "Machine", "namespace": site.namespace, "name": "on-host"});
    let host = json!({"spec": {"online": true, "bootMACAddress": mac, "consumerRef": consumer}});
    site.apply(&object(
        Kind("metal3.io/v1alpha1", "BareMetalHost"),
        "host",
        host,
    ));
    let state = json!({"spec": {
        "interfaces": [{"name": "eno1", "macAddress": mac}],
        "config": static_network("eno1", "192.0.2.11")["nmstate"],
    }});
    site.apply(&object(
        Kind("agent-install.openshift.io/v1beta1", "NMStateConfig"),
        "host",
        state,
    ));
    let mut on_host = boot_config("on-host", json!({}));
    on_host["metadata"]["annotations"] = json!({"kindling.dev/host-for": "Machine/on-host"});
    site.apply(&on_host);
    site.apply(&boot_config("virtual", json!({})));
    let mut server = site.mcs().arg("--kubeconfig").arg(kubeconfig).start();

    let pointer = site.pointer("on-host");
    let held = format!(
        "nmstateconfigs.agent-install.openshift.io in namespace {}",
        site.namespace
    );
    refused_with(&pointer, &format!("{held}: denied"));
    server.wait_for_log(&format!("cannot watch {held}"));
    site.pointer("virtual").request().until_status(200);
    // The token is checked first, so a wrong one never gets as far as the machine's layers.
    assert_eq!(pointer.request().bearer("wrong").send().status, 511);

    site.grant(&site.namespace, &["*"]);
    let keyfile = pointer
        .boot()
        .read("/etc/NetworkManager/system-connections/eno1.nmconnection");
    assert!(keyfile.contains("192.0.2.11/24"), "{keyfile}");
}

#[test]
fn watches_that_outlive_etcd_are_not_taken_for_contact() {
    let site = Site::on(Cluster::private(&[Crds::Kindling]));
    site.apply(&boot_config("node", json!({})));
    let (_controller, api) = (site.secretgen().start(), Interceptor::start(&site.cluster));
    let mut command = site.mcs();
    let server = Watched::start(
        command
            .args(["--max-staleness=3s", "--kubeconfig"])
            .arg(&api.kubeconfig),
    );
    let pointer = site.pointer("node");
    pointer.request().until_status(200);

    site.cluster.stop_etcd();
    pointer.request().until_status(503);
    server.get("/readyz").until_status(503);
    let watches = || {
        api.requests(|it| it.is_watch() && it.is_for("bootconfigs"))
            .len()
    };
    let before = watches();
    eventually("the watch to be renewed twice", || {
        assert_eq!(pointer.request().send().status, 503);
        (watches() >= before + 2).then_some(())
    });
}

#[test]
fn a_restored_boot_config_is_held_until_the_controller_has_seen_it() {
    let site = Site::shared();
    site.apply(&gate());
    site.apply(&boot_config("node", json!({})));
    let [mut controller, _server] = site.start();
    let pointer = site.pointer("node");
    refused_with(&pointer, "NotApproved");
    controller.terminate();
    let mut saved = boot_config("node", json!({}));
    saved["metadata"]["annotations"] =
        site.get(BOOT_CONFIG, "node").unwrap()["metadata"]["annotations"].take();
    site.delete(BOOT_CONFIG, "node");
    pointer.request().until_status(511);
    site.delete(BOOT_PROFILE, "gate");

    site.apply(&saved);
    refused_with(&pointer, "the controller has not seen");
    site.apply(&gate());
    let _controller = site.secretgen().start();
    refused_with(&pointer, "NotApproved");
    site.operate(&["approve"], "node");
    assert_eq!(pointer.boot().read("/etc/motd"), "from the profile\n");
}

#[test]
fn the_first_machine_of_a_quiet_namespace_has_its_reads_made_before_it_asks() {
    // Another test's pool would bring a BootConfig to this namespace.
    let site = Site::on(Cluster::private(Crds::ALL));
    let (_controller, api) = (site.secretgen().start(), Interceptor::start(&site.cluster));
    let mut command = site.mcs();
    let _server = command
        .args(["--max-staleness=6s", "--kubeconfig"])
        .arg(&api.kubeconfig)
        .start();
    let reads = |plural| api.requests(|it| it.is_list() && it.is_for(plural)).len();
    // Contact is kept by reading a pool kind, so this waits until the first lists are stale.
    eventually("the server to have run for a while", || {
        (reads("machineconfigpools") > 4).then_some(())
    });
    assert_eq!(reads("bootconfigs"), 1);

    site.apply(&boot_config("node", json!({})));
    eventually("a read of the BootConfigs", || {
        (reads("bootconfigs") > 1).then_some(())
    });
}
