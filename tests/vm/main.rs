//! A first boot in QEMU, with real Ignition in the initramfs. `scripts/test-vm` runs this.

mod guest;
mod netboot;
mod network;

use std::fs;

use kindling_tests::{
    Endpoint, Folder, Run, eventually_ok, kindling, manifests, scratch, write_file,
};
use serde_json::{Value, json};

use guest::Guest;
use network::{MACS, UNTAGGED_ADDRESS, VLAN_ADDRESS};

const HOST: &str = "node-0";

/// Kindling is on the VLAN and the time server is not, so both of the guest's addresses carry traffic.
#[test]
fn a_host_without_dhcp_boots_into_its_bond_vlan_and_time() {
    let cables = network::set_up();
    let mut folder = Folder::empty();
    let address = format!("{VLAN_ADDRESS}:8443");
    folder.endpoint = Endpoint {
        url: format!("https://{address}"),
        address,
    };
    folder.apply(&manifests::pool("worker"));
    folder.apply(&manifests::machine_config(
        "00",
        "worker",
        guest::reporting(),
    ));
    write_file(
        folder.manifests.join("host.yaml"),
        include_str!("host.yaml"),
    );
    let files = scratch();
    let mut servers = [
        folder.serve().start(),
        network::time_server(UNTAGGED_ADDRESS, files.path()),
    ];
    servers[0].wait_for_log("Serving");

    let pointer = eventually_ok("the pointer", || {
        kindling()
            .args(["pointer", "--state"])
            .arg(&folder.state)
            .arg(HOST)
            .run()
            .result()
    });
    let kargs = kindling()
        .arg("kargs")
        .arg(&folder.manifests)
        .args(["--machine", HOST])
        .run()
        .success();
    println!("kernel arguments: {kargs}");
    let guest = Guest::boot_kernel(&pointer, kargs.trim(), &cables, &mut servers);

    assert_ignition_ran_in_the_initramfs(&guest);
    // The kernel's name could come from the kernel arguments, so /etc/hostname must have it too.
    assert_eq!(guest.lines("hostname"), ["node-0.example.com"; 2]);
    assert_network(&guest);
    assert_network_is_from_the_keyfiles(&guest);
    assert_time(&guest);
    assert_fetch_was_recorded(&folder);
}

fn assert_ignition_ran_in_the_initramfs(guest: &Guest) {
    let console = guest.console();
    let (initramfs, _) = console
        .split_once("Switching root")
        .expect("the switch to the real root");
    assert!(
        initramfs.contains("files: files passed"),
        "Ignition wrote no files before the switch"
    );
}

fn assert_network(guest: &Guest) {
    let links = guest.list("links");
    let mut ports = Vec::from_iter(links.iter().filter(|link| link["master"] == "bond0").map(
        |link| {
            let port = &link["linkinfo"]["info_slave_data"];
            json!([port["perm_hwaddr"], port["mii_status"]])
        },
    ));
    ports.sort_by_key(Value::to_string);
    assert_eq!(ports, MACS.map(|mac| json!([mac, "UP"])));

    let link = |name| {
        links
            .iter()
            .find(|link| link["ifname"] == name)
            .expect(name)
    };
    assert_eq!(
        link("bond0")["linkinfo"]["info_data"]["mode"],
        "active-backup"
    );
    assert_eq!(link("bond0.100")["link"], "bond0");
    assert_eq!(link("bond0.100")["linkinfo"]["info_data"]["id"], 100);

    let mut addresses = Vec::new();
    for link in guest
        .list("addresses")
        .iter()
        .filter(|link| link["ifname"] != "lo")
    {
        for address in link["addr_info"].as_array().into_iter().flatten() {
            addresses.push(json!([
                link["ifname"],
                address["local"],
                address["prefixlen"]
            ]));
        }
    }
    assert_eq!(
        addresses,
        [
            json!(["bond0", "192.0.2.10", 25]),
            json!(["bond0.100", "192.0.2.130", 25])
        ]
    );
}

/// The kernel arguments describe the same network, but NetworkManager keeps their profiles in /run, as it
/// does those of links that it finds already set up.
fn assert_network_is_from_the_keyfiles(guest: &Guest) {
    let profiles = guest
        .lines("profiles")
        .into_iter()
        .filter_map(|line| line.split_once(':'));
    let mut files = Vec::from_iter(
        profiles
            .filter(|(device, _)| *device != "lo")
            .map(|(_, file)| file),
    );
    files.sort_unstable();
    let keyfile = |name| format!("/etc/NetworkManager/system-connections/{name}.nmconnection");
    assert_eq!(files, ["bond0.100", "bond0", "left", "right"].map(keyfile));
}

fn assert_time(guest: &Guest) {
    let address = |name| guest.field("ntpdata", name)?.split(' ').next();
    assert_eq!(guest.field("tracking", "Leap status"), Some("Normal"));
    assert_eq!(address("Remote address"), Some(UNTAGGED_ADDRESS));
    assert_eq!(address("Local address"), Some("192.0.2.10"));
    assert_eq!(
        guest.field("kubelet", "Leap status"),
        Some("Normal"),
        "the kubelet did not wait for the clock"
    );
}

fn assert_fetch_was_recorded(folder: &Folder) {
    let record = folder
        .state
        .join(format!("overlays/bootconfigs/default/{HOST}.json"));
    let fetch = eventually_ok("the fetch in the BootConfig's status", || {
        let text = fs::read_to_string(&record).map_err(|error| error.to_string())?;
        let record: Value = serde_json::from_str(&text).unwrap();
        record
            .pointer("/value/patch/status/lastFetch")
            .cloned()
            .ok_or(text)
    });
    assert_eq!(fetch["address"], "192.0.2.130");
    assert!(
        fetch["client"]
            .as_str()
            .is_some_and(|client| client.starts_with("Ignition/")),
        "{fetch}"
    );
}
