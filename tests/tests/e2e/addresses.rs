//! Addresses from pools of Cluster API's IPAM, and those that vSphere gives by itself.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::process::Command;

use kindling_tests::ipam::{Ipam, from_pool};
use kindling_tests::kind::{BOOT_CONFIG, CRD, Kind, MACHINE, SECRET};
use kindling_tests::manifests::{
    boot_config, boot_profile, labelled, machine, object, parse, static_network,
};
use kindling_tests::{
    Cluster, Crds, Folder, Gate, Pointer, Root, Run, Site, condition, eventually, eventually_ok,
    kindling, nmcli_read, program, repository,
};
use serde_json::{Value, json};

use crate::freshness::refused_with;

const CAPI: &str = "cluster.x-k8s.io/v1beta2";

/// Serves the site's namespace with no pools, which other tests would add to.
fn daemon(site: &Site, arguments: &[&str]) -> Command {
    let mut command = kindling();
    command
        .args(arguments)
        .args(["--system-namespace", &site.system_namespace])
        .args(["--watch-namespace", &site.namespace])
        .env("KINDLING_KUBECONFIG", &site.cluster.kubeconfig)
        .env("KINDLING_LEADER_ELECT", "false");
    command
}

fn controller(site: &Site) -> Command {
    daemon(site, &["secretgen", "--url", &site.endpoint.url])
}

fn server(site: &Site) -> Command {
    daemon(site, &["mcs", "start", "--listen", &site.endpoint.address])
}

fn with_pools(pools: &[&str]) -> Value {
    let items = Vec::from_iter(pools.iter().map(|pool| from_pool("ens192", pool)));
    json!({"network": {"addressesFromPools": items}})
}

fn keyfile(root: &Root, name: &str) -> BTreeMap<String, String> {
    nmcli_read(&root.read(&format!(
        "/etc/NetworkManager/system-connections/{name}.nmconnection"
    )))
}

fn owner(of: &Value) -> Value {
    let meta = &of["metadata"];
    json!([{"apiVersion": of["apiVersion"], "kind": of["kind"], "name": meta["name"], "uid": meta["uid"], "controller": true}])
}

/// Returns the addresses of a BootConfig's claims.
fn addresses_of(ipam: &Ipam, name: &str) -> BTreeSet<String> {
    let mut claims = ipam.claims();
    claims.retain(|claim| claim["metadata"]["ownerReferences"][0]["name"] == name);
    let mut addresses = ipam.addresses();
    addresses.retain(|address| {
        let mut claims = claims.iter();
        claims.any(|claim| claim["metadata"]["name"] == address["spec"]["claimRef"]["name"])
    });
    let text = |it: &Value| it["spec"]["address"].as_str().unwrap().to_owned();
    addresses.iter().map(text).collect()
}

#[track_caller]
fn wait_for_invalid(site: &Site, name: &str, text: &str) {
    eventually_ok(text, || {
        let config = site.get(BOOT_CONFIG, name).unwrap_or_default();
        let valid = condition(&config, "ConfigValid");
        let says_it = valid["status"] == "False" && valid.to_string().contains(text);
        says_it.then_some(()).ok_or_else(|| valid.to_string())
    });
}

/// Deletes the objects of these kinds, and makes them again with new UIDs and no status, owners first.
///
/// `clusterctl move` points each at its new owner, and a restore drops the owners.
fn make_again(site: &Site, kinds: &[Kind], keeps_owners: bool) {
    let lists = kinds.iter().flat_map(|kind| {
        let objects = site.api().list(*kind, &site.namespace).into_iter();
        objects.map(|object| (*kind, object))
    });
    let saved = Vec::from_iter(lists);
    let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
    for (kind, old) in saved.iter().rev() {
        site.patch(
            *kind,
            &name(old),
            &json!({"metadata": {"finalizers": null}}),
        );
        site.delete(*kind, &name(old));
    }
    let mut new_uids = HashMap::<Value, Value>::new();
    for (kind, old) in saved {
        let mut new = object(kind, &name(&old), json!({}));
        for field in ["spec", "data", "type"]
            .into_iter()
            .filter(|it| old.get(it).is_some())
        {
            new[field] = old[field].clone();
        }
        for field in ["labels", "annotations"] {
            new["metadata"][field] = old["metadata"][field].clone();
        }
        if keeps_owners && let Some(owners) = old["metadata"].get("ownerReferences") {
            let mut owner = owners[0].clone();
            owner["uid"] = new_uids[&owner["uid"]].clone();
            new["metadata"]["ownerReferences"] = json!([owner]);
        }
        let uid = site.apply(&new)["metadata"]["uid"].take();
        new_uids.insert(old["metadata"]["uid"].clone(), uid);
    }
}

#[test]
fn twenty_machines_of_a_set_boot_with_twenty_addresses_and_scaling_down_frees_them() {
    let site = Site::shared();
    site.cluster.collect_garbage();
    let _daemons = [controller(&site).start(), server(&site).start()];
    let mut profile = with_pools(&["lab"]);
    profile["selector"] = json!({"matchLabels": {"set": "workers"}});
    site.apply(&boot_profile("workers", profile));
    let set = Kind(MACHINE.0, "MachineSet");
    let set = site.apply(&object(set, "workers", json!({"spec": {"replicas": 20}})));
    let add_machine = |name: &str| {
        let mut machine = labelled(machine(name, "worker"), "set", "workers");
        machine["metadata"]["ownerReferences"] = owner(&set);
        site.apply(&machine);
    };
    let names = Vec::from_iter((0..20).map(|index| format!("worker-{index}")));
    names.iter().for_each(|name| add_machine(name));
    let pointers = Vec::from_iter(names.iter().map(|name| site.provider_pointer(name)));
    refused_with(&pointers[0], "AddressPending");

    let ipam = Ipam {
        size: 20,
        ..Ipam::new(site.api(), &site.namespace)
    };
    ipam.serve(20);
    let assert_boots = |name: &str, pointer: &Pointer| {
        pointer.request().until_status(200);
        let profile = keyfile(&pointer.boot(), "ens192");
        let address = addresses_of(&ipam, name).pop_first().unwrap();
        assert_eq!(profile["ipv4.address1"], format!("{address}/24"));
        assert!(profile["ipv4.route1"].starts_with("0.0.0.0/0,192.0.2.1"));
        address
    };
    let booted = names.iter().zip(&pointers);
    let booted = BTreeSet::from_iter(booted.map(|(name, pointer)| assert_boots(name, pointer)));
    assert_eq!(booted.len(), 20);

    add_machine("one-more");
    ipam.serve(21);
    wait_for_invalid(&site, "one-more", "InClusterIPPool lab is exhausted");
    let last = site.provider_pointer("one-more");
    refused_with(&last, "AddressPending");

    for name in &names[5..] {
        site.delete(MACHINE, name);
    }
    ipam.serve(6);
    ipam.serve(6);
    assert_eq!(ipam.addresses().len(), 6);
    assert!(booted.contains(&assert_boots("one-more", &last)));
}

#[test]
fn a_controller_that_is_killed_after_each_write_makes_no_second_claim() {
    let site = Site::shared();
    let _server = server(&site).start();
    let ipam = Ipam::new(site.api(), &site.namespace);
    site.apply(&boot_config("node", with_pools(&["four", "six"])));
    let is_valid = || {
        let config = site.get(BOOT_CONFIG, "node").unwrap();
        condition(&config, "ConfigValid")["status"] == "True"
    };
    let mut seen = BTreeSet::new();
    for kills in 0.. {
        assert!(kills < 30, "the controllers write and get nowhere");
        let gate = Gate::allowing(&site.cluster, 1);
        let mut command = controller(&site);
        let process = command.env("KINDLING_KUBECONFIG", &gate.kubeconfig).start();
        eventually("a write", || gate.is_shut().then_some(()));
        drop((process, gate));
        let claims = ipam.claims();
        seen.extend(claims.iter().map(|it| it["metadata"]["uid"].to_string()));
        ipam.serve(claims.len());
        if is_valid() {
            break;
        }
    }
    assert_eq!((seen.len(), ipam.addresses().len()), (2, 2));
    let profile = keyfile(&site.pointer("node").boot(), "ens192");
    assert_eq!(profile["ipv4.address1"], "192.0.2.100/24");
    assert_eq!(profile["ipv6.address1"], "2001:db8::100/64");
    assert!(profile["ipv6.route1"].starts_with("::/0,2001:db8::1"));
}

/// The IPAM kinds come late and only at v1beta1. The machine is then moved, and then restored.
#[test]
fn a_cluster_api_machine_waits_alone_for_the_kinds_and_keeps_its_address() {
    let site = Site::on(Cluster::private(&[Crds::Kindling, Crds::ClusterApi]));
    let (running, _server) = (controller(&site).start(), server(&site).start());
    let (cluster, capi_machine) = (Kind(CAPI, "Cluster"), Kind(CAPI, "Machine"));
    let pause = |paused| site.apply(&object(cluster, "lab", json!({"spec": {"paused": paused}})));
    pause(false);
    let reference = |group, kind| json!({"apiGroup": group, "kind": kind, "name": "node"});
    let spec = json!({
        "clusterName": "lab",
        "bootstrap": {"configRef": reference("kindling.dev", "BootConfig")},
        "infrastructureRef": reference("infrastructure.cluster.x-k8s.io", "VSphereMachine"),
    });
    let mut config = boot_config("node", with_pools(&["lab"]));
    config["metadata"]["ownerReferences"] =
        owner(&site.apply(&object(capi_machine, "node", json!({"spec": spec}))));
    site.apply(&config);
    site.apply(&boot_config("plain", json!({})));
    site.wait_for_condition("node", "Ready", "True");
    let missing = "the CRD ipaddressclaims.ipam.cluster.x-k8s.io is missing";
    wait_for_invalid(&site, "node", missing);
    let pointer = site.pointer("node");
    refused_with(&pointer, "AddressPending");
    site.pointer("plain").request().until_status(200);

    for (plural, kind) in [
        ("ipaddressclaims", "IPAddressClaim"),
        ("ipaddresses", "IPAddress"),
    ] {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let spec = json!({
            "group": "ipam.cluster.x-k8s.io", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1beta1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        });
        let name = format!("{plural}.ipam.cluster.x-k8s.io");
        site.apply(&object(CRD, &name, json!({"spec": spec})));
    }
    let ipam = Ipam {
        api_version: "ipam.cluster.x-k8s.io/v1beta1",
        ..Ipam::new(site.api(), &site.namespace)
    };
    ipam.serve(1);
    assert_eq!(ipam.claims()[0]["spec"]["clusterName"], "lab");
    site.wait_for_condition("node", "ConfigValid", "True");

    // From here on the IPAM provider does nothing, so the address can only be the one that was carried over.
    let assert_kept = || {
        site.wait_for_condition("node", "ConfigValid", "True");
        let body = pointer.request().until_status(200).text();
        assert!(body.contains("192.0.2.100"), "{body}");
        let (claims, config) = (ipam.claims(), site.get(BOOT_CONFIG, "node").unwrap());
        let owners = Vec::from_iter(
            claims
                .iter()
                .map(|it| &it["metadata"]["ownerReferences"][0]["uid"]),
        );
        assert_eq!(owners, [&config["metadata"]["uid"]]);
    };
    let [claim, address] = ipam.kinds();
    pause(true);
    site.wait_for_condition("node", "Paused", "True");
    site.delete(BOOT_CONFIG, "plain");
    site.delete(SECRET, "plain-user-data");
    make_again(
        &site,
        &[capi_machine, BOOT_CONFIG, SECRET, claim, address],
        true,
    );
    pause(false);
    assert_kept();

    drop(running);
    make_again(&site, &[address, claim], false);
    pointer.request().until_status(503);
    refused_with(&pointer, "is not owned");
    let _controller = controller(&site).start();
    assert_kept();
    let mut render = kindling();
    render.args(["render", "--machine", &format!("{}/node", site.namespace)]);
    let rendered = render.env("KUBECONFIG", &site.cluster.kubeconfig).run();
    assert!(rendered.success().contains("192.0.2.100"));
}

#[test]
fn without_the_rights_only_the_machines_that_use_pools_wait() {
    let site = Site::shared();
    let kubeconfig = site.account();
    let groups = ["", "kindling.dev"];
    site.grant(&site.namespace, &groups);
    let _daemons = [controller(&site), server(&site)]
        .map(|mut command| command.env("KINDLING_KUBECONFIG", &kubeconfig).start());
    site.apply(&boot_config("node", with_pools(&["lab"])));
    site.apply(&boot_config("plain", json!({})));
    site.wait_for_condition("node", "Ready", "True");
    wait_for_invalid(&site, "node", "is forbidden");
    refused_with(&site.pointer("node"), "denied");
    site.pointer("plain").request().until_status(200);
}

#[test]
fn a_keyfile_for_a_second_nic_leaves_a_vsphere_machine_what_its_initramfs_had() {
    let site = Site::shared();
    let _daemons = [controller(&site).start(), server(&site).start()];
    let network = static_network("ens224", "198.51.100.7");
    site.apply(&boot_profile(
        "storage",
        json!({"selector": {}, "network": network}),
    ));
    let pool =
        json!({"group": "ipam.cluster.x-k8s.io", "resource": "InClusterIPPool", "name": "lab"});
    let first = json!({"ipAddrs": ["2001:db8::7/64"], "nameservers": ["192.0.2.53"], "addressesFromPools": [pool]});
    let mut node = machine("node", "worker");
    node["spec"]["providerSpec"]["value"]["network"] = json!({"devices": [first, {}]});
    site.apply(&node);
    let pointer = site.provider_pointer("node");
    refused_with(&pointer, "node-claim-0-0");

    let ipam = Ipam::new(site.api(), &site.namespace);
    let spec = json!({"poolRef": from_pool("", "lab")["poolRef"]});
    site.apply(&object(
        ipam.kinds()[0],
        "node-claim-0-0",
        json!({"spec": spec}),
    ));
    ipam.serve(1);
    pointer.request().until_status(200);
    let root = pointer.boot();
    assert_eq!(keyfile(&root, "ens224")["ipv4.address1"], "198.51.100.7/24");

    // These are the arguments that the Machine API gives to the initramfs.
    let generated = Command::new(program("nm-initrd-generator"))
        .args(["--stdout", "--", "ip=[2001:db8::7]:::64:::none"])
        .args([
            "ip=192.0.2.100::192.0.2.1:255.255.255.0:::none",
            "nameserver=192.0.2.53",
        ])
        .run()
        .success();
    let initramfs = nmcli_read(&generated[generated.find("[connection]").unwrap()..]);
    let [kept, initramfs] = [keyfile(&root, "kindling-provider"), initramfs].map(|mut profile| {
        let ignored = [".id", ".uuid", "-timeout", "-retries", ".origin"];
        profile.retain(|key, _| !ignored.iter().any(|end| key.ends_with(end)));
        profile
    });
    assert_eq!(kept, initramfs);
}

#[test]
fn a_folder_is_pointed_to_import_and_manifests_for_a_cluster_are_still_checked() {
    let folder = Folder::empty();
    let route = json!({"destination": "0.0.0.0/0", "next-hop-address": "10.0.0.1", "next-hop-interface": "ens192"});
    let mut spec = with_pools(&["lab"]);
    spec["network"]["nmstate"] = json!({"routes": {"config": [route]}, "dns-resolver": {"config": {"server": ["10.0.0.2"]}}});
    spec["selector"] = json!({});
    folder.apply(&boot_profile("all", spec));
    let check = |flags: &[&str]| {
        kindling()
            .arg("check")
            .args(flags)
            .arg(&folder.manifests)
            .run()
    };
    assert_eq!(check(&[]).success(), "");

    folder.apply(&boot_config("a", json!({})));
    folder.apply(&boot_config("b", json!({})));
    let refused = check(&[]);
    assert_eq!(
        (refused.code, refused.stdout.lines().count()),
        (Some(1), 1),
        "{refused:?}"
    );
    assert!(refused.stdout.contains("kindling import"), "{refused:?}");
    assert_eq!(check(&["--cluster"]).success(), "");
}

#[test]
fn the_cluster_class_example_gives_each_cluster_its_own_pool() {
    let folder = repository().join("deploy/examples/cluster-class");
    let read = |file| parse(&fs::read_to_string(folder.join(file)).unwrap());
    let [class, mut template] = <[Value; 2]>::try_from(read("class.yaml")).unwrap();
    let cluster = read("cluster.yaml").remove(0);
    let (site, worker) = (
        Site::shared(),
        &class["spec"]["workers"]["machineDeployments"][0],
    );
    let reference = &worker["bootstrap"]["templateRef"];
    assert_eq!(
        [
            &reference["apiVersion"],
            &reference["kind"],
            &reference["name"]
        ],
        [
            &template["apiVersion"],
            &template["kind"],
            &template["metadata"]["name"]
        ]
    );

    // Cluster API patches the template with the Cluster's variable, and copies it for each Machine.
    let variable = &site.apply(&cluster)["spec"]["topology"]["variables"][0];
    let patch = &class["spec"]["patches"][0]["definitions"][0]["jsonPatches"][0];
    assert_eq!(patch["valueFrom"]["variable"], variable["name"]);
    *template
        .pointer_mut(patch["path"].as_str().unwrap())
        .unwrap() = variable["value"].clone();
    let spec = site.apply(&template)["spec"]["template"]["spec"].take();
    site.apply(&boot_config("node", spec));
    let _controller = controller(&site).start();
    let ipam = Ipam::new(site.api(), &site.namespace);
    ipam.serve(1);
    assert_eq!(
        ipam.claims()[0]["spec"]["poolRef"]["name"],
        "berlin-storage"
    );
    let mut check = kindling();
    check
        .args(["check", "--strict"])
        .arg(folder)
        .run()
        .success();
}
