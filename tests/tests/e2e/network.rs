//! The examples of docs/how-to/network.md and others like them, checked by nmcli and nm-initrd-generator.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use kindling_tests::{
    Folder, Run, kindling, manifests, nmcli_read, program, repository, scratch, write_file,
};
use serde_json::{Value, json};

/// Values by `section.key`, by profile.
type Profiles = BTreeMap<String, BTreeMap<String, String>>;

/// The spec and the arguments below a heading of the page.
fn example(heading: &str) -> (Value, String) {
    let page = fs::read_to_string(repository().join("docs/how-to/network.md")).unwrap();
    let section = page.split_once(&format!("### {heading}\n")).unwrap().1;
    let block = |fence| {
        section
            .split_once(fence)
            .unwrap()
            .1
            .split_once("```")
            .unwrap()
            .0
    };
    (
        manifests::parse(block("```yaml\n")).remove(0),
        block("```text\n").into(),
    )
}

fn boot_config(spec: &Value) -> Value {
    json!({"apiVersion": "kindling.dev/v1alpha1", "kind": "BootConfig", "metadata": {"name": "w"}, "spec": spec})
}

/// `kindling kargs` on a machine whose pool is missing.
fn kargs(spec: &Value, more: &[&str]) -> (Option<i32>, String, String) {
    let (dir, mut spec) = (scratch(), spec.clone());
    spec["pool"] = "missing".into();
    let file = write_file(dir.path().join("w.json"), boot_config(&spec).to_string());
    let outcome = kindling()
        .arg("kargs")
        .arg(file)
        .args(["--machine", "w"])
        .args(more)
        .run();
    (outcome.code, outcome.stdout, outcome.stderr)
}

fn keyfiles(spec: &Value) -> Profiles {
    let dir = scratch();
    let (code, paths, problems) = kargs(spec, &["--keyfiles", dir.path().to_str().unwrap()]);
    assert_eq!((code, &*problems), (Some(0), ""));
    let read = |path: &str| {
        assert_eq!(
            fs::metadata(path).unwrap().permissions().mode() & 0o777,
            0o600
        );
        let name = path
            .rsplit_once('/')
            .unwrap()
            .1
            .strip_suffix(".nmconnection")
            .unwrap();
        (
            name.to_owned(),
            nmcli_read(&fs::read_to_string(path).unwrap()),
        )
    };
    paths.lines().map(read).collect()
}

/// The profiles that NetworkManager makes from the arguments.
fn initramfs(arguments: &str) -> Profiles {
    let mut generator = Command::new(program("nm-initrd-generator"));
    let outcome = generator
        .args(["--stdout", "--"])
        .args(arguments.split_whitespace())
        .run();
    assert_eq!(
        (outcome.code, &*outcome.stderr),
        (Some(0), ""),
        "{arguments}"
    );
    let read = |part: &str| {
        let (name, text) = part.split_once("' ***").unwrap();
        (
            name.to_owned(),
            nmcli_read(text.split("***").next().unwrap()),
        )
    };
    outcome
        .stdout
        .split("*** Connection '")
        .skip(1)
        .map(read)
        .collect()
}

/// Each fact is `PROFILE section.key=value`, where no value means no such key.
#[track_caller]
fn assert_facts(profiles: &Profiles, facts: &[&str]) {
    for fact in facts {
        let (name, setting) = fact.split_once(' ').unwrap();
        let (key, value) = setting.split_once('=').unwrap();
        assert_eq!(
            profiles[name].get(key).map_or("", String::as_str),
            value,
            "{fact} in {profiles:?}"
        );
    }
}

/// The facts hold in both the keyfiles and the initramfs, in the keyfiles, and in the initramfs.
#[track_caller]
fn assert_example(heading: &str, both: &[&str], booted: &[&str], early: &[&str]) {
    let (spec, documented) = example(heading);
    let (code, printed, problems) = kargs(&spec, &[]);
    assert_eq!((code, printed), (Some(0), documented.clone()), "{problems}");
    assert_eq!(
        problems.contains("warning"),
        heading == "Routes and rules",
        "{problems}"
    );
    let (files, generated) = (keyfiles(&spec), initramfs(&documented));
    assert!(files.keys().eq(generated.keys()), "{files:?} {generated:?}");
    assert_facts(&files, &[both, booted].concat());
    assert_facts(&generated, &[both, early].concat());
}

#[test]
fn a_static_address_is_there_for_the_fetch_and_after_it() {
    assert_example(
        "Static address",
        &[
            "ens2 connection.interface-name=ens2",
            "ens2 ipv4.method=manual",
            "ens2 ipv4.dns=192.0.2.53;",
            "ens2 ipv6.method=disabled",
        ],
        &[
            "ens2 ipv4.address1=192.0.2.10/24",
            "ens2 ipv4.route1=0.0.0.0/0,192.0.2.1,0",
        ],
        &[
            "ens2 ipv4.address1=192.0.2.10/24,192.0.2.1",
            "ens2 ipv4.dhcp-hostname=w-0",
        ],
    );
}

#[test]
fn a_nic_given_by_mac_in_either_case_is_not_matched_by_name() {
    let by_mac = [
        "boot0 ethernet.mac-address=52:54:00:AA:BB:CC",
        "boot0 connection.interface-name=",
    ];
    let heading = "DHCP, by MAC address";
    assert_example(
        heading,
        &["boot0 ipv4.method=auto", "boot0 ipv6.method=auto"],
        &by_mac,
        &[],
    );
    let (mut spec, arguments) = example(heading);
    spec["network"]["interfaces"][0]["macAddress"] = "52:54:00:AA:BB:CC".into();
    assert_facts(&keyfiles(&spec), &by_mac);
    assert_eq!(kargs(&spec, &[]).1, arguments);
}

#[test]
fn a_bond_under_a_vlan_does_not_wait_for_dhcp() {
    assert_example(
        "VLAN on a bond",
        &[
            "bond0 bond.mode=active-backup",
            "bond0 bond.miimon=100",
            "bond0 ethernet.mtu=9000",
            "bond0 ipv4.method=disabled",
            "bond0 ipv6.method=disabled",
            "p1 connection.slave-type=bond",
            "p2 connection.slave-type=bond",
            "bond0.100 vlan.id=100",
            "bond0.100 vlan.parent=bond0",
            "bond0.100 ipv4.address1=192.0.2.130/25",
        ],
        &[
            "p1 ethernet.mac-address=52:54:00:00:00:01",
            "p2 ethernet.mac-address=52:54:00:00:00:02",
        ],
        &[],
    );
}

#[test]
fn a_bridge_and_its_port_keep_their_mtu() {
    let facts = [
        "br0 connection.type=bridge",
        "br0 ipv4.method=auto",
        "br0 ethernet.mtu=9000",
        "eno1 ethernet.mtu=9000",
        "eno1 connection.slave-type=bridge",
    ];
    assert_example("Bridge", &facts, &[], &[]);
}

#[test]
fn ipv6_works_alone() {
    assert_example(
        "IPv6 only",
        &["eno1 ipv4.method=disabled", "eno1 ipv6.dns=2001:db8::53;"],
        &[
            "eno1 ipv6.address1=2001:db8::10/64",
            "eno1 ipv6.route1=2001:db8:5::/48,2001:db8::2,1024",
            "eno1 ipv6.route2=::/0,2001:db8::1,1024",
        ],
        &[
            "eno1 ipv6.address1=2001:db8::10/64,2001:db8::1",
            "eno1 ipv6.route1=2001:db8:5::/48,2001:db8::2",
        ],
    );
}

#[test]
fn static_ipv6_does_not_turn_off_dhcp_for_ipv4() {
    let facts = [
        "eno1 ipv4.method=auto",
        "eno1 ipv6.method=manual",
        "eno1 ipv6.address1=2001:db8::10/64",
    ];
    assert_example("Dual stack", &facts, &[], &[]);
}

#[test]
fn other_tables_and_rules_come_only_with_the_keyfiles() {
    assert_example(
        "Routes and rules",
        &["eno1 ipv4.address1=192.0.2.10/24"],
        &[
            "eno1 ipv4.route1=198.51.100.0/24,192.0.2.2,0",
            "eno1 ipv4.route2=203.0.113.0/24,192.0.2.3,0",
            "eno1 ipv4.route2_options=table=200",
            "eno1 ipv4.routing-rule1=priority 1000 from 192.0.2.0/24 table 200",
        ],
        &[
            "eno1 ipv4.route1=198.51.100.0/24,192.0.2.2",
            "eno1 ipv4.route2=",
        ],
    );
}

#[test]
fn a_vlan_whose_name_hides_its_id_is_renamed_with_a_warning() {
    let vlan = json!({"name": "data2", "type": "vlan", "vlan": {"id": 7, "base-iface": "eno1"}, "ipv4": {"dhcp": true}});
    let (_, arguments, problems) = kargs(
        &json!({"network": {"nmstate": {"interfaces": [vlan]}}}),
        &[],
    );
    assert!(problems.contains("vlan7"), "{problems}");
    assert_facts(
        &initramfs(&arguments),
        &[
            "vlan7 vlan.id=7",
            "vlan7 vlan.parent=eno1",
            "eno1 ipv4.method=disabled",
        ],
    );
}

#[test]
fn a_bond_with_no_port_gives_no_arguments() {
    let bond = json!({"name": "b", "type": "bond", "link-aggregation": {"mode": "802.3ad"}, "ipv4": {"dhcp": true}});
    let (code, arguments, problems) = kargs(
        &json!({"network": {"nmstate": {"interfaces": [bond]}}}),
        &[],
    );
    assert_eq!((code, &*arguments), (Some(1), ""));
    assert!(problems.contains("no port"), "{problems}");
}

#[test]
fn an_own_keyfile_reaches_the_machine_unchanged_and_private() {
    let (spec, documented) = example("Your own keyfiles");
    assert_facts(
        &keyfiles(&spec),
        &["storage ipv4.address1=198.51.100.10/24"],
    );
    let (_, arguments, problems) = kargs(&spec, &[]);
    assert!(
        arguments == documented && problems.contains("keyfiles.storage"),
        "{arguments} {problems}"
    );

    let folder = Folder::empty();
    folder.apply(&boot_config(&spec));
    let _server = folder.start();
    let root = folder.pointer("default", "w").boot();
    let path = "/etc/NetworkManager/system-connections/storage.nmconnection";
    assert_eq!(root.read(path), spec["network"]["keyfiles"]["storage"]);
    assert_eq!(root.mode(path), 0o600);
}

#[test]
fn diff_masks_an_own_keyfile() {
    let dir = scratch();
    let [before, after] = ["hunter2", "hunter3"].map(|secret| {
        let text = format!("[connection]\nid=v\ntype=vpn\n[vpn-secrets]\nx={secret}\n");
        let config = boot_config(&json!({"network": {"keyfiles": {"v": text}}}));
        write_file(
            dir.path().join(format!("{}.json", &secret[6..])),
            config.to_string(),
        )
    });
    let shown = kindling().arg("diff").args([before, after]).run().stdout;
    assert!(
        shown.contains("v.nmconnection") && !shown.contains("hunter"),
        "{shown}"
    );
}

#[test]
fn a_keyfile_given_as_ignition_is_warned_of_a_wrong_mode() {
    let dir = scratch();
    for (mode, suggestion) in [(644, "420"), (420, "384")] {
        let file =
            json!({"path": "/etc/NetworkManager/system-connections/a.nmconnection", "mode": mode});
        let config = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}});
        let outcome = kindling()
            .arg("check")
            .arg(write_file(dir.path().join("a.ign"), config.to_string()))
            .run();
        let output = outcome.stdout + &outcome.stderr;
        assert!(
            output.contains("warning") && output.contains(suggestion),
            "{output}"
        );
    }
}
