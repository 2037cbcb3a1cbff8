//! A worker pool of the shape that OpenShift renders, and the machines in it.

use std::fmt::Write;

use kindling_tests::kind::MACHINE_CONFIG;
use kindling_tests::manifests::{boot_config, boot_profile, object};
use serde_json::{Value, json};

pub const FILES: usize = 45;
pub const UNITS: usize = 26;

/// Text like a shell script, which compresses about as well as one.
fn script(seed: usize, bytes: usize) -> String {
    const WORDS: &str = "if then fi echo local nmcli connection systemctl ovs-vsctl kubelet crio --config \
                         /etc/kubernetes /var/lib/containers $iface \"${bridge}\" return exit sleep grep -q | && true";
    let words: Vec<_> = WORDS.split(' ').collect();
    let (mut state, mut text) = (seed as u64, String::new());
    let mut random = |below: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % below
    };
    while text.len() < bytes {
        let line: Vec<_> = (0..3 + random(6))
            .map(|_| words[random(words.len())])
            .collect();
        writeln!(text, "# {} {}", line.join(" "), random(1000)).unwrap();
    }
    text
}

/// As the Machine Config Operator writes a file's contents.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        'a'..='z' | '0'..='9' | '-' => c.to_string(),
        _ => format!("%{:02X}", c as u32),
    };
    format!("data:,{}", text.chars().map(escape).collect::<String>())
}

/// A rendered MachineConfig of about 158 KB, whose `/etc/motd` holds its name.
pub fn rendered(name: &str) -> Value {
    let file = |path: String, text: &str| json!({"path": path, "mode": 0o644, "overwrite": true, "contents": {"source": escaped(text)}});
    let size = |index| if index == 1 { 30_000 } else { 1_290 };
    let files =
        (1..FILES).map(|index| file(format!("/etc/worker/{index}"), &script(index, size(index))));
    let files: Vec<_> = files.chain([file("/etc/motd".into(), name)]).collect();
    let unit = |index| {
        let contents = format!(
            "{}[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n",
            script(index, 850)
        );
        json!({"name": format!("worker-{index}.service"), "enabled": true, "contents": contents})
    };
    let units: Vec<_> = (0..UNITS).map(unit).collect();
    let config = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": files}, "systemd": {"units": units}});
    object(MACHINE_CONFIG, name, json!({"spec": {"config": config}}))
}

/// A profile that gives, as templated Butane, the files and units that a machine was `served` from the pool.
pub fn profile(served: &[u8]) -> Value {
    let mut config: Value = serde_json::from_slice(served).unwrap();
    let files = config["storage"]["files"].as_array_mut().unwrap();
    let own = ["/etc/hostname", "/etc/motd", ".nmconnection"];
    files.retain(|file| {
        !own.iter()
            .any(|it| file["path"].as_str().unwrap().ends_with(it))
    });
    let motd = "{{ machine.hostname }} has {{ machine.ip }}";
    files.push(json!({"path": "/etc/motd", "contents": {"inline": motd}}));
    let butane = json!({"variant": "fcos", "version": "1.5.0", "storage": config["storage"], "systemd": config["systemd"]});
    let selector = json!({"matchLabels": {"layer": "profile"}});
    boot_profile(
        "worker",
        json!({"selector": selector, "templated": true, "butane": butane}),
    )
}

pub fn name(index: usize) -> String {
    format!("node-{index:05}")
}

pub fn hostname(index: usize) -> String {
    format!("{}.example.com", name(index))
}

pub fn address(index: usize) -> String {
    format!("10.1.{}.{}", index / 250, 1 + index % 250)
}

pub fn host(index: usize) -> Value {
    let nmstate = json!({
        "interfaces": [{"name": "eno1", "type": "ethernet", "state": "up",
            "ipv4": {"enabled": true, "address": [{"ip": address(index), "prefix-length": 8}]}}],
        "routes": {"config": [{"destination": "0.0.0.0/0", "next-hop-address": "10.0.0.1", "next-hop-interface": "eno1"}]},
        "dns-resolver": {"config": {"server": ["10.0.0.53"]}},
    });
    boot_config(
        &name(index),
        json!({"pool": "worker", "hostname": hostname(index), "network": {"nmstate": nmstate}}),
    )
}
