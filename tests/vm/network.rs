//! The other end of the VM's cables: a switch port with an untagged network and one VLAN, and no DHCP.

use std::net::UdpSocket;
use std::path::Path;
use std::process::Command;
use std::sync::Once;
use std::thread;

use kindling_tests::{Process, Run, program, write_file};
use serde_json::Value;

pub const UNTAGGED_ADDRESS: &str = "192.0.2.1";
pub const VLAN_ADDRESS: &str = "192.0.2.129";
pub const MACS: [&str; 2] = ["52:54:00:00:00:01", "52:54:00:00:00:02"];

/// 802.1Q, VLAN 100. It follows a frame's two MAC addresses.
const TAG: [u8; 4] = [0x81, 0x00, 0x00, 100];
const TAG_AT: usize = 12;

// The namespace is the test's own, so any port is free.
const RELAY: &str = "127.0.0.1:4000";
const TRUNK: &str = "127.0.0.1:4001";
const ACCESS: &str = "127.0.0.1:4002";

fn ip(arguments: &str) -> String {
    Command::new(program("ip"))
        .args(arguments.split(' '))
        .run()
        .success()
}

/// Adds a tap device, once it is sure that the tests have a network namespace of their own.
pub fn add_tap(name: &str, address: &str, prefix: u8) {
    static CHECKED: Once = Once::new();
    CHECKED.call_once(|| {
        let links: Vec<Value> = serde_json::from_str(&ip("-json link show up")).unwrap();
        assert!(
            links.iter().all(|link| link["ifname"].is_null()),
            "this test needs an empty network namespace: run scripts/test-vm"
        );
        ip("link set lo up");
    });
    ip(&format!("tuntap add {name} mode tap"));
    ip(&format!("address add {address}/{prefix} dev {name}"));
    ip(&format!("link set {name} up"));
}

/// Sets up this side of the network, and returns the arguments that plug QEMU into it.
pub fn set_up() -> Vec<String> {
    add_tap("untagged", UNTAGGED_ADDRESS, 25);
    add_tap("vlan", VLAN_ADDRESS, 25);
    // Or else the VLAN's address could be reached without a tag.
    std::fs::write("/proc/sys/net/ipv4/conf/all/arp_ignore", "1").unwrap();
    let relay = UdpSocket::bind(RELAY).unwrap();
    thread::spawn(move || relay_vlan(&relay));

    // Hub 0 joins the NICs, the untagged tap and the relay. Hub 1 joins the relay and the VLAN's tap.
    let mut arguments = Vec::new();
    for (hub, tap, socket) in [(0, "untagged", TRUNK), (1, "vlan", ACCESS)] {
        for netdev in [
            format!("tap,id=tap{hub},ifname={tap},script=no,downscript=no"),
            format!("hubport,id=to-tap{hub},hubid={hub},netdev=tap{hub}"),
            format!("socket,id=relay{hub},udp={RELAY},localaddr={socket}"),
            format!("hubport,id=to-relay{hub},hubid={hub},netdev=relay{hub}"),
        ] {
            arguments.extend(["-netdev".into(), netdev]);
        }
    }
    for (index, mac) in MACS.iter().enumerate() {
        arguments.extend(["-netdev".into(), format!("hubport,id=nic{index},hubid=0")]);
        arguments.extend([
            "-device".into(),
            format!("virtio-net-pci,netdev=nic{index},mac={mac},romfile="),
        ]);
    }
    arguments
}

/// Strips the tag in one direction and adds it in the other. A container's kernel often lacks 802.1Q.
fn relay_vlan(socket: &UdpSocket) {
    let mut buffer = [0; 2048];
    while let Ok((length, from)) = socket.recv_from(&mut buffer) {
        let Some((macs, rest)) = buffer[..length].split_at_checked(TAG_AT) else {
            continue;
        };
        if from.to_string() == ACCESS {
            socket.send_to(&[macs, &TAG, rest].concat(), TRUNK).unwrap();
        } else if let Some(rest) = rest.strip_prefix(&TAG) {
            socket.send_to(&[macs, rest].concat(), ACCESS).unwrap();
        }
    }
}

pub fn time_server(address: &str, folder: &Path) -> Process {
    let config = format!(
        "local stratum 8\nbindaddress {address}\nallow\ncmdport 0\nbindcmdaddress /\npidfile {}\n",
        folder.join("chronyd.pid").display()
    );
    let config = write_file(folder.join("chrony.conf"), config);
    // -x leaves this machine's clock alone.
    Command::new(program("chronyd"))
        .args(["-x", "-d", "-u", "root", "-f"])
        .arg(config)
        .start()
}
