//! Host inventory: the steps of Metal3, Tinkerbell and assisted-service, replayed.

use std::collections::BTreeMap;

use kindling_tests::kind::{BOOT_CONFIG, BOOT_PROFILE, Kind, MACHINE, SECRET};
use kindling_tests::manifests::{
    boot_config, boot_profile, labelled, machine, object, static_network,
};
use kindling_tests::{Folder, Pointer, Root, Run, Site, docs, eventually_ok, nmcli_read};
use serde_json::{Value, json};

use crate::cluster::add_pool;

const HOST: Kind = Kind("metal3.io/v1alpha1", "BareMetalHost");
const HARDWARE: Kind = Kind("tinkerbell.org/v1alpha1", "Hardware");
const METAL3_MACHINE: Kind = Kind("infrastructure.cluster.x-k8s.io/v1beta2", "Metal3Machine");
const TINKERBELL_MACHINE: Kind = Kind(
    "infrastructure.cluster.x-k8s.io/v1beta1",
    "TinkerbellMachine",
);
const CORE: &str = "cluster.x-k8s.io/v1beta2";

fn page(name: &str) -> Vec<Value> {
    docs::manifests(&format!("docs/how-to/providers/{name}.md"))
}

/// Waits for a 503 with this reason and these words.
#[track_caller]
fn held(pointer: &Pointer, reason: &str, words: &str) {
    eventually_ok(&format!("503 with {reason}"), || {
        let body = pointer.request().expecting(503)?.text();
        if body.starts_with(reason) && body.contains(words) {
            Ok(())
        } else {
            Err(body)
        }
    });
}

fn keyfile(root: &Root, name: &str) -> BTreeMap<String, String> {
    nmcli_read(&root.read(&format!(
        "/etc/NetworkManager/system-connections/{name}.nmconnection"
    )))
}

/// Cluster API's steps up to the bootstrap Secret. The Machine is `<name>-m`, and its infrastructure `<name>-i`.
fn cluster_api_machine(site: &Site, name: &str, infrastructure: Kind, spec: Value) -> Pointer {
    site.apply(&object(
        Kind(CORE, "Cluster"),
        "lab",
        json!({"spec": {"paused": false}}),
    ));
    let image =
        json!({"image": {"url": "http://192.0.2.1/os", "checksum": "http://192.0.2.1/os.sum"}});
    let provider = if infrastructure.1 == METAL3_MACHINE.1 {
        image
    } else {
        json!({})
    };
    site.apply(&object(
        infrastructure,
        &format!("{name}-i"),
        json!({"spec": provider}),
    ));
    site.apply(&labelled(
        boot_config(name, spec),
        "cluster.x-k8s.io/cluster-name",
        "lab",
    ));
    let spec = json!({
        "clusterName": "lab",
        "bootstrap": {"configRef": {"apiGroup": "kindling.dev", "kind": "BootConfig", "name": name}},
        "infrastructureRef":
            {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": infrastructure.1, "name": format!("{name}-i")},
    });
    let meta = &site.apply(&object(
        Kind(CORE, "Machine"),
        &format!("{name}-m"),
        json!({"spec": spec}),
    ))["metadata"];
    let owner = json!({"apiVersion": CORE, "kind": "Machine", "name": meta["name"], "uid": meta["uid"], "controller": true});
    site.patch(
        BOOT_CONFIG,
        name,
        &json!({"metadata": {"ownerReferences": [owner]}}),
    );
    site.pointer(name)
}

fn consume(site: &Site, host: &str, Kind(version, kind): Kind, name: &str) {
    let consumer =
        json!({"apiVersion": version, "kind": kind, "namespace": site.namespace, "name": name});
    site.patch(HOST, host, &json!({"spec": {"consumerRef": consumer}}));
}

fn host(name: &str, mac: &str) -> Value {
    labelled(
        object(
            HOST,
            name,
            json!({"spec": {"online": true, "bootMACAddress": mac}}),
        ),
        "slot",
        name,
    )
}

#[test]
fn metal3_gives_a_machine_the_network_and_profile_of_its_host() {
    let site = Site::shared();
    for manifest in page("metal3") {
        site.apply(&manifest);
    }
    let _daemons = site.start();
    let pointer = cluster_api_machine(
        &site,
        "w",
        METAL3_MACHINE,
        json!({"requiredProfiles": ["rack1-u1"]}),
    );
    held(
        &pointer,
        "HostNotFound",
        &format!("Metal3Machine {}/w-i", site.namespace),
    );
    consume(&site, "rack1-u1", METAL3_MACHINE, "w-i");
    held(&pointer, "SourceNotFound", "rack1-u1-network");
    let edit = |patch| site.patch(SECRET, "rack1-u1-network", &patch);
    edit(json!({"metadata": {"labels": {"environment.metal3.io": "baremetal"}}}));

    let root = pointer.boot();
    assert_eq!(keyfile(&root, "eno1")["ipv4.address1"], "192.0.2.11/24");
    assert_eq!(
        root.read("/etc/kindling/machine.env"),
        format!(
            "KINDLING_MACHINE_NAME=\"w-m\"\nKINDLING_HOSTNAME=\"rack1-u1.example.com\"\n\
             KINDLING_PROVIDER_ID=\"metal3://{}/rack1-u1/w-i\"\n",
            site.namespace
        )
    );
    site.wait_for_condition("w", "ConfigValid", "True");

    edit(json!({"stringData": {"nmstate": "interfaces: ["}}));
    held(&pointer, "InvalidNetwork", "rack1-u1-network");
    edit(
        json!({"stringData": {"nmstate": static_network("eno1", "192.0.2.12")["nmstate"].to_string()}}),
    );
    assert_eq!(
        keyfile(&pointer.boot(), "eno1")["ipv4.address1"],
        "192.0.2.12/24"
    );

    site.apply(&host("second", "52:54:00:00:01:02"));
    consume(&site, "second", METAL3_MACHINE, "w-i");
    held(&pointer, "HostAmbiguous", "second");
}

#[test]
fn a_host_secret_is_not_skipped_when_secrets_are_off() {
    let site = Site::shared();
    let _daemons = [
        site.secretgen().start(),
        site.mcs().arg("--secret-sources=false").start(),
    ];
    site.apply(&page("metal3")[0]);
    let pointer = cluster_api_machine(&site, "w", METAL3_MACHINE, json!({}));
    consume(&site, "rack1-u1", METAL3_MACHINE, "w-i");
    held(&pointer, "SecretSourcesOff", "--secret-sources=false");
}

#[test]
fn tinkerbell_hardware_of_another_namespace_goes_only_to_the_machine_that_it_names() {
    let site = Site::shared();
    let racks = site.create_namespace("racks");
    site.api().apply(&racks, &page("tinkerbell")[0]);
    let _daemons =
        [site.secretgen(), site.mcs()].map(|mut it| it.args(["--watch-namespace", &racks]).start());
    let pointer = cluster_api_machine(&site, "w", TINKERBELL_MACHINE, json!({}));
    held(&pointer, "HostNotFound", "Hardware");
    let own = |namespace: Value| {
        let labels = json!({"v1alpha1.tinkerbell.org/ownerName": "w-i", "v1alpha1.tinkerbell.org/ownerNamespace": namespace});
        site.api().patch(
            HARDWARE,
            &racks,
            "sm-01",
            &json!({"metadata": {"labels": labels}}),
        );
    };
    own(json!(site.namespace));
    let id = format!("tinkerbell://{racks}/sm-01");
    site.patch(
        TINKERBELL_MACHINE,
        "w-i",
        &json!({"spec": {"hardwareName": "sm-01", "providerID": id}}),
    );
    let value = kindling_tests::secret_text(&site.get(SECRET, "w-user-data").unwrap(), "value");
    let user_data = json!({"spec": {"userData": value.replace("PROVIDER_ID", &id)}});
    let hardware = site.api().patch(HARDWARE, &racks, "sm-01", &user_data);

    let root = Pointer::parse(hardware["spec"]["userData"].as_str().unwrap()).boot();
    let (base, vlan) = (keyfile(&root, "nic0"), keyfile(&root, "nic0.100"));
    assert_eq!(base["ethernet.mac-address"], "52:54:00:00:02:01");
    assert_eq!(
        [&vlan["vlan.id"], &vlan["ipv4.address1"], &vlan["ipv4.dns"]],
        ["100", "192.0.2.21/25", "192.0.2.53;"]
    );
    for route in ["0.0.0.0/0,192.0.2.1", "198.51.100.0/24,192.0.2.2"] {
        assert!(
            vlan.values().any(|value| value.starts_with(route)),
            "{vlan:?}"
        );
    }
    assert_eq!(root.read("/etc/hostname"), "sm-01\n");
    assert!(root.read("/etc/chrony.conf").contains("server 192.0.2.123"));
    assert!(
        root.read("/etc/kindling/machine.env")
            .contains(&format!("KINDLING_PROVIDER_ID=\"{id}\"\n"))
    );

    let other_nic = json!({"interfaces": [{"name": "nic0", "macAddress": "52:54:00:00:02:99"}]});
    site.patch(BOOT_CONFIG, "w", &json!({"spec": {"network": other_nic}}));
    held(&pointer, "InvalidNetwork", "to 52:54:00:00:02:01");
    site.patch(BOOT_CONFIG, "w", &json!({"spec": {"network": null}}));

    own(json!("another-tenant"));
    held(&pointer, "HostNotFound", "Hardware");
}

#[test]
fn an_nmstateconfig_is_found_by_the_mac_of_a_boot_config_or_of_its_host() {
    let site = Site::shared();
    let other = site.create_namespace("other");
    let [state, config] = &page("assisted")[..] else {
        panic!("two manifests")
    };
    site.apply(state);
    site.apply(&host("edge", "52:54:00:00:03:0b"));
    let _daemons =
        [site.secretgen(), site.mcs()].map(|mut it| it.args(["--watch-namespace", &other]).start());
    let has_bond = |root: Root| {
        assert_eq!(keyfile(&root, "bond0")["ipv4.address1"], "192.0.2.31/24");
        assert_eq!(
            keyfile(&root, "eth0")["ethernet.mac-address"],
            "52:54:00:00:03:0A"
        );
        assert_eq!(
            keyfile(&root, "eth1")["ethernet.mac-address"],
            "52:54:00:00:03:0B"
        );
    };
    let pointer = cluster_api_machine(&site, "w", METAL3_MACHINE, json!({}));
    held(&pointer, "HostNotFound", "BareMetalHost");
    consume(&site, "edge", METAL3_MACHINE, "w-i");
    has_bond(pointer.boot());

    site.apply(config);
    held(&site.pointer("edge-0"), "Duplicate", "/w ");
    site.delete(HOST, "edge");
    has_bond(site.pointer("edge-0").boot());

    site.api().apply(&other, config);
    let elsewhere = Pointer::from_secret(&site.api().wait_for(SECRET, &other, "edge-0-user-data"));
    held(&elsewhere, "HostNotFound", "no NMStateConfig lists");
    site.api().apply(&other, state);
    has_bond(elsewhere.boot());
}

#[test]
fn three_machines_with_generated_names_get_the_addresses_of_their_hosts() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    for n in 1..=3 {
        let slot = format!("u{n}");
        site.apply(&host(&slot, &format!("52:54:00:00:04:0{n}")));
        let network = static_network("eno1", &format!("192.0.2.4{n}"));
        site.apply(&boot_profile(
            &slot,
            json!({"hostSelector": {"matchLabels": {"slot": slot}}, "network": network}),
        ));
    }
    let _daemons = site.start();
    let mut template = machine("", &pool);
    template["metadata"]["generateName"] = "worker-".into();
    template["spec"]["providerSpec"]["value"] = json!({"kind": "BareMetalMachineProviderSpec", "userData": {"name": "kindling-per-machine"}});
    let machines = [3, 1, 2].map(|n| {
        let create = site
            .api()
            .request(&site.api().path(MACHINE, &site.namespace))
            .method("POST");
        let created = create
            .body("application/json", template.to_string())
            .expecting(201)
            .unwrap()
            .json();
        let name = created["metadata"]["name"].as_str().unwrap().to_owned();
        let pointer = site.pointer(&name);
        held(&pointer, "HostNotFound", &name);
        consume(&site, &format!("u{n}"), MACHINE, &name);
        (n, pointer)
    });
    for (n, pointer) in &machines {
        let root = pointer.boot();
        assert_eq!(
            keyfile(&root, "eno1")["ipv4.address1"],
            format!("192.0.2.4{n}/24")
        );
        assert!(!root.path("/etc/kindling/machine.env").exists());
    }

    site.patch(BOOT_PROFILE, "u1", &json!({"spec": {"hostname": "taken"}}));
    site.apply(&boot_config("late", json!({"hostname": "taken"})));
    held(&site.pointer("late"), "DuplicateHostname", "worker-");
}

#[test]
fn a_folder_holds_inventory_too() {
    let folder = Folder::empty();
    let mut config = boot_config("w", json!({}));
    config["metadata"]["annotations"] = json!({"kindling.dev/host-for": "Machine/w"});
    folder.apply(&config);
    let _serve = folder.start();
    let pointer = folder.pointer("default", "w");
    held(&pointer, "HostNotFound", "Machine default/w");
    let mut manifests = page("metal3");
    manifests[0]["spec"]["consumerRef"] = json!({"kind": "Machine", "name": "w"});
    for manifest in manifests.iter().rev() {
        folder.apply(manifest);
    }
    let root = pointer.boot();
    assert_eq!(keyfile(&root, "eno1")["ipv4.address1"], "192.0.2.11/24");
    assert_eq!(root.read("/etc/hostname"), "rack1-u1.example.com\n");
}
