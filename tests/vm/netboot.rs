//! The lab tutorial's commands, with a blank VM as the host. QEMU is given no kernel, only a NIC with iPXE in its ROM.

use std::fs;
use std::path::Path;
use std::process::Command;

use kindling_tests::manifests::{boot_profile, to_yaml};
use kindling_tests::{Process, Run, docs, eventually_ok, program, scratch, shell, write_file};
use serde_json::{Value, json};

use crate::guest::{self, Guest};
use crate::network;

const TUTORIAL: &str = "docs/tutorials/lab.md";
const SERVER_ADDRESS: &str = "198.51.100.1";
/// The tutorial's host has this address, and DHCP offers only others.
const STATIC_ADDRESS: &str = "198.51.100.10";

#[derive(Clone, Copy, Debug)]
enum Firmware {
    Bios,
    Uefi,
}

#[test]
fn a_blank_host_boots_over_ipxe_and_then_starts_from_its_disk() {
    network::add_tap("eth1", SERVER_ADDRESS, 24);
    let lab = scratch();
    let _time_server = network::time_server(SERVER_ADDRESS, lab.path());
    let run = |commands: &str| shell(commands, lab.path()).run().success();
    let [
        init,
        describe,
        download,
        serve,
        dhcp_config,
        dhcp,
        inspect,
        rearm,
    ] = &docs::blocks(TUTORIAL, "sh")[..]
    else {
        panic!("the steps of {TUTORIAL} have changed")
    };
    assert!(download.contains("coreos-installer download"));
    run(init);
    put_the_guest_in_place_of_coreos(lab.path());
    run(describe);
    run(dhcp_config);
    let mut servers =
        [serve, dhcp].map(|command| shell(&format!("exec {command}"), lab.path()).start());
    servers[0].wait_for_log("Serving");
    servers[1].wait_for_log("DHCP");

    for firmware in [Firmware::Bios, Firmware::Uefi] {
        let guest = Guest::boot(host(firmware), &mut servers);
        assert_eq!(guest.lines("hostname"), ["node-0.lab.example.com"; 2]);
        let addresses = guest.list("addresses");
        let addresses = addresses
            .iter()
            .flat_map(|link| link["addr_info"].as_array().unwrap());
        assert_eq!(
            Vec::from_iter(addresses.map(|it| &it["local"])),
            ["127.0.0.1", STATIC_ADDRESS]
        );

        let trail = eventually_ok("the report of the boot", || {
            let report = run(&format!("{} -o json", inspect.trim()));
            let report: Value = serde_json::from_str(&report).unwrap();
            let has_booted =
                report["verdict"] == "Healthy" && report["bootConfig"]["phase"] == "Booted";
            if has_booted {
                Ok(report["trail"].clone())
            } else {
                Err(report)
            }
        });
        let detail = |step: &str| {
            let entry = trail
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["step"] == step);
            entry.expect(step)["detail"].as_str().unwrap()
        };
        let from_static = format!("from {STATIC_ADDRESS} ");
        assert!(detail("Fetched").starts_with(&from_static), "{trail}");
        assert!(
            detail("Booted").ends_with(from_static.trim_end()),
            "{trail}"
        );
        assert_ne!(detail("TookArchive"), from_static.trim_end());
        drop(guest);

        assert_starts_from_its_disk(host(firmware).start(), firmware);
        run(rearm);
    }
}

/// Stands in for the tutorial's download. The guest's root is on its disk, so it needs no rootfs.
fn put_the_guest_in_place_of_coreos(lab: &Path) {
    write_file(lab.join("assets/rootfs.img"), "");
    for (from, to) in [("vmlinuz", "kernel"), ("initrd.img", "initramfs.img")] {
        fs::copy(guest::image().join(from), lab.join("assets").join(to)).unwrap();
    }
    fs::create_dir(lab.join("tftp")).unwrap();
    let arguments = Vec::from_iter(guest::KERNEL_ARGUMENTS.split_whitespace());
    let spec = json!({
        "selector": {}, "netboot": {"args": arguments},
        "time": {"servers": [SERVER_ADDRESS], "useDHCP": false}, "ignition": guest::reporting(),
    });
    write_file(
        lab.join("fleet/guest.yaml"),
        to_yaml(&boot_profile("guest", spec)),
    );
}

fn host(firmware: Firmware) -> Command {
    let mut qemu = guest::qemu(&[]);
    qemu.args(["-netdev", "tap,id=nic,ifname=eth1,script=no,downscript=no"]);
    qemu.args([
        "-device",
        "virtio-net-pci,netdev=nic,mac=52:54:00:aa:bb:cc,bootindex=1",
    ]);
    if let Firmware::Uefi = firmware {
        qemu.arg("-bios").arg(program("OVMF.fd"));
    }
    qemu
}

fn assert_starts_from_its_disk(mut host: Process, firmware: Firmware) {
    let goes_on = match firmware {
        Firmware::Bios => "Booting from Hard Disk",
        // This firmware tries the NIC in four more ways before the disk, which takes minutes.
        Firmware::Uefi => "BdsDxe: failed to load",
    };
    host.wait_for_log(goes_on);
    let console = host.stdout();
    assert!(
        console.contains("/ipxe/52-54-00-aa-bb-cc") && !console.contains("/assets/"),
        "{console}"
    );
}
