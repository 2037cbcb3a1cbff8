//! The real systemd-networkd brings up what `os: Flatcar` writes, in namespaces of its own.

use std::process::Command;

use kindling_tests::{Process, Root, Run, eventually_eq, program, write_file};
use serde_json::{Value, json};

use crate::time::{booted, example};

/// networkd, with a booted machine's `/etc`. Each NIC is a veth whose other end is up and leads nowhere.
struct Machine {
    networkd: Process,
    _root: Root,
}

impl Machine {
    /// The NICs are `nic1` to `nic3`, with the addresses 52:54:00:00:00:01 to 03.
    fn start(spec: Value) -> Self {
        let root = booted(spec);
        // The namespace has no other id for networkd to change to.
        write_file(
            root.path("/etc/passwd"),
            "systemd-network:x:0:0::/:/bin/false\n",
        );
        write_file(
            root.path("/etc/machine-id"),
            "0123456789abcdef0123456789abcdef\n",
        );
        // Like Flatcar's file of this name, it takes every NIC that no earlier file has matched.
        let default = "[Match]\nName=nic*\n[Network]\nAddress=203.0.113.99/32\n";
        write_file(
            root.path("/etc/systemd/network/zz-default.network"),
            default,
        );
        // A read-only /sys tells networkd not to wait for udev.
        let script = r#"
            mount -t tmpfs none /run
            mount -t sysfs -o ro none /sys
            mkdir /run/systemd
            for n in 1 2 3; do
                "$1" link add "nic$n" address "52:54:00:00:00:0$n" type veth peer name "peer$n"
                "$1" link set "peer$n" up
            done
            mount --bind "$2" /etc
            exec "$3""#;
        let mut networkd = Command::new(program("unshare"))
            .args([
                "--map-root-user",
                "--net",
                "--mount",
                "--uts",
                "sh",
                "-ec",
                script,
                "sh",
            ])
            .args([
                program("ip"),
                root.path("/etc"),
                program("systemd-networkd"),
            ])
            .env("SYSTEMD_LOG_TARGET", "console")
            .start();
        networkd.wait_for_log("Enumeration completed");
        Self {
            networkd,
            _root: root,
        }
    }

    fn ip(&self, arguments: &str) -> Vec<Value> {
        let output = Command::new(program("nsenter"))
            .args([
                "--preserve-credentials",
                "--user",
                "--net",
                "--target",
                &self.networkd.id().to_string(),
            ])
            .arg(program("ip"))
            .arg("-json")
            .args(arguments.split(' '))
            .run();
        serde_json::from_str(&output.stdout).unwrap_or_default()
    }

    /// Waits until `ip` lists exactly these values of these keys.
    #[track_caller]
    fn expect(&self, arguments: &str, keys: &[&str], expected: Value) {
        eventually_eq(arguments, expected, || {
            let row = |item: &Value| keys.iter().map(|key| item[key].clone()).collect::<Value>();
            self.ip(arguments).iter().map(row).collect::<Value>()
        });
    }

    #[track_caller]
    fn expect_addresses(&self, name: &str, expected: &[&str]) {
        eventually_eq(name, expected.join(" "), || {
            let links = self.ip(&format!("address show dev {name} scope global"));
            let all = links
                .iter()
                .flat_map(|link| link["addr_info"].as_array())
                .flatten();
            let shown =
                all.filter_map(|at| Some(format!("{}/{}", at["local"].as_str()?, at["prefixlen"])));
            shown.collect::<Vec<_>>().join(" ")
        });
    }

    /// networkd starts a complaint about a file with its path, and then goes on without the line.
    #[track_caller]
    fn assert_no_complaint(&self) {
        let log = self.networkd.log();
        // In a user namespace it may not enlarge its buffers, whatever the files say.
        let mut lines = log
            .lines()
            .filter(|line| !line.contains("receive buffer size"));
        assert!(
            !lines.any(|line| line.starts_with("/etc/") || line.contains("gnoring")),
            "{log}"
        );
    }
}

#[test]
fn addresses_routes_rules_and_a_bridge_come_up() {
    let address = |ip, length| json!({"address": [{"ip": ip, "prefix-length": length}]});
    let machine = Machine::start(json!({"os": "Flatcar", "network": {
        "interfaces": [
            {"name": "uplink", "macAddress": "52:54:00:00:00:01"},
            {"name": "a-port", "macAddress": "52:54:00:00:00:02"},
        ],
        "nmstate": {
            "interfaces": [
                {"name": "uplink", "mtu": 9000, "ipv4": address("192.0.2.10", 24), "ipv6": address("2001:db8::10", 64)},
                {"name": "br0", "type": "linux-bridge", "ipv4": address("198.51.100.10", 25), "bridge": {
                    "options": {"stp": {"enabled": false}}, "port": [{"name": "a-port", "stp-path-cost": 7}]}},
            ],
            "routes": {"config": [
                {"destination": "0.0.0.0/0", "next-hop-interface": "uplink", "next-hop-address": "192.0.2.1", "metric": 50},
                {"destination": "::/0", "next-hop-interface": "uplink", "next-hop-address": "2001:db8::1", "metric": 60},
                {"destination": "10.0.0.0/8", "next-hop-interface": "br0", "next-hop-address": "198.51.100.1", "table-id": 200},
                {"destination": "10.9.0.0/16", "route-type": "blackhole", "table-id": 201},
            ]},
            "route-rules": {"config": [{"ip-from": "198.51.100.0/25", "route-table": 200, "fwmark": 16}]},
            "dns-resolver": {"config": {"server": ["192.0.2.53"], "search": ["example.com"]}},
        },
    }}));
    machine.expect_addresses("nic1", &["192.0.2.10/24", "2001:db8::10/64"]);
    machine.expect_addresses("br0", &["198.51.100.10/25"]);
    machine.expect_addresses("nic3", &["203.0.113.99/32"]);
    machine.expect_addresses("nic2", &[]);
    machine.expect("link show nic1", &["mtu"], json!([[9000]]));
    machine.expect("link show nic2", &["master"], json!([["br0"]]));
    machine.expect(
        "link show br0",
        &["address"],
        json!([["52:54:00:00:00:02"]]),
    );
    let route = ["gateway", "dev", "metric"];
    machine.expect(
        "-4 route show default",
        &route,
        json!([["192.0.2.1", "nic1", 50]]),
    );
    machine.expect(
        "-6 route show default",
        &route,
        json!([["2001:db8::1", "nic1", 60]]),
    );
    machine.expect(
        "route show table 200",
        &["dst", "gateway", "dev"],
        json!([["10.0.0.0/8", "198.51.100.1", "br0"]]),
    );
    machine.expect(
        "route show table 201",
        &["dst", "type"],
        json!([["10.9.0.0/16", "blackhole"]]),
    );
    let rule = ["priority", "src", "srclen", "fwmark"];
    machine.expect(
        "rule show table 200",
        &rule,
        json!([[30000, "198.51.100.0", 25, "0x10"]]),
    );
    let state = format!(
        "/proc/{}/root/run/systemd/netif/state",
        machine.networkd.id()
    );
    eventually_eq("networkd's DNS", true, || {
        std::fs::read_to_string(&state).is_ok_and(|text| {
            text.contains("DNS=192.0.2.53\n") && text.contains("DOMAINS=example.com\n")
        })
    });
    machine.assert_no_complaint();
}

/// Not every kernel has bonds and VLANs, so this asks only that networkd understands every line.
#[test]
fn networkd_reads_the_example_with_bond_options_and_dhcp() {
    let mut spec = example("flatcar.md");
    let interfaces = spec["network"]["nmstate"]["interfaces"]
        .as_array_mut()
        .unwrap();
    interfaces.extend([
        json!({"name": "bond1", "type": "bond", "link-aggregation": {"mode": "active-backup", "port": ["x", "y"], "options": {
            "primary": "x", "primary_reselect": "better", "fail_over_mac": "active", "arp_interval": 200,
            "arp_ip_target": "192.0.2.1,192.0.2.2", "arp_validate": "all", "arp_all_targets": "any",
            "num_grat_arp": 2, "resend_igmp": 2, "all_slaves_active": "dropped", "updelay": 0, "downdelay": 0,
            "ad_select": "count", "min_links": 1, "lp_interval": 2, "packets_per_slave": 1,
            "ad_actor_sys_prio": 5, "ad_user_port_key": 5, "tlb_dynamic_lb": true}}}),
        json!({"name": "nic3", "mtu": 1400,
            "ipv4": {"dhcp": true, "auto-dns": false, "auto-route-metric": 5, "auto-route-table-id": 9, "dhcp-custom-hostname": "n"},
            "ipv6": {"dhcp": true, "autoconf": true, "auto-gateway": false}}),
        json!({"name": "z", "state": "down", "ipv6": {"dhcp": true}}),
    ]);
    let machine = Machine::start(spec);
    machine.expect("link show nic3", &["mtu"], json!([[1400]]));
    machine.assert_no_complaint();
}
