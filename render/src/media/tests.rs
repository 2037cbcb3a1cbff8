use std::collections::BTreeMap;

use kindling_schemas::kinds::Kind;
use kindling_schemas::report::ReportTarget;
use kindling_schemas::resolve::Claimed;
use kindling_schemas::world::{Change, MachineInputs, PoolAccess};
use kindling_schemas::{Diagnostic, Key, Token, World};
use kindling_tests::iso::{Member, unpack};
use kindling_tests::{Boot, Root, ignition_validate, manifests};
use serde_json::{Value, json};

use super::{Medium, archive, kernel_arguments};
use crate::Renderer;

pub(super) const POINTER: &str = r#"{"ignition":{"version":"3.2.0"}}"#;

/// Returns the inputs of BootConfig `lab/m`, which BootProfile `lab/p` selects.
pub(super) fn inputs(mut profile: Value, spec: Value) -> MachineInputs {
    profile["selector"] = json!({});
    let put = |kind: Kind, name: &str, spec: Value| {
        let object = json!({"metadata": {"namespace": "lab", "name": name}, "spec": spec});
        Change::Put(kind.decode(&object))
    };
    let mut world = World::new(PoolAccess {
        namespaces: Default::default(),
        everywhere: false,
    });
    world.apply([
        put(Kind::BootProfile, "p", profile),
        put(Kind::BootConfig, "m", spec),
    ]);
    world.inputs(world.get(&Key::new("lab", "m")).unwrap())
}

/// Returns a layer with a static address.
pub(super) fn addressed(os: &str) -> Value {
    let yaml = "network:
  nmstate:
    interfaces:
    - name: eno1
      type: ethernet
      ipv4: {enabled: true, address: [{ip: 192.0.2.10, prefix-length: 24}]}
    routes:
      config: [{destination: 0.0.0.0/0, next-hop-address: 192.0.2.1, next-hop-interface: eno1}]
";
    let mut layer = manifests::parse(yaml).remove(0);
    layer["os"] = os.into();
    layer
}

fn target() -> ReportTarget {
    ReportTarget {
        url: "https://kindling.example.com/boot/lab/m".into(),
        ca_bundle: "the CA\n".into(),
        credential: Token::new("credential"),
    }
}

fn members(inputs: &MachineInputs) -> Vec<Member> {
    unpack(&archive(inputs, POINTER, Some(&target())).unwrap())
}

fn listing(members: &[Member]) -> Vec<String> {
    Vec::from_iter(
        members
            .iter()
            .map(|it| format!("{:o} {}", it.mode, it.path)),
    )
}

/// Has real Ignition write the archive's config into a scratch root.
fn live_system(inputs: &MachineInputs) -> Root {
    let members = members(inputs);
    let config = members.iter().find(|it| it.path.ends_with("config.ign"));
    let config = &config.unwrap().text;
    assert_eq!(ignition_validate(config), Ok(String::new()));
    Boot::start(config).finish()
}

fn places(problems: &[Diagnostic]) -> Vec<String> {
    Vec::from_iter(
        problems
            .iter()
            .map(|it| format!("{} {}", it.object, it.field)),
    )
}

fn config_errors(inputs: &MachineInputs) -> Vec<String> {
    places(&Vec::from_iter(
        Renderer::default().machine(inputs).errors().cloned(),
    ))
}

#[test]
fn netboot_merges_field_by_field_and_adds_nothing_to_the_config() {
    let profile = json!({"netboot": {
        "kernel": "a/kernel", "initrd": ["a/initrd", "a/rootfs"], "installDevice": "/dev/sda", "args": ["a"],
    }});
    assert!(inputs(profile.clone(), json!({})).installs());
    let own = json!({"macAddress": "52-54-00-AA-BB-CC", "installDevice": "", "args": ["b"]});
    let inputs = inputs(profile, json!({"netboot": own}));
    let host = inputs.resolved().host();
    let netboot = host.netboot.as_ref().unwrap();
    assert_eq!(netboot.kernel.as_ref().unwrap().value, "a/kernel");
    assert_eq!(netboot.args.as_ref().unwrap().value, ["b"]);
    assert!(netboot.install_device.is_none() && !inputs.sends_reports());
    assert_eq!(
        host.claims()[0].value,
        Claimed::Mac("52:54:00:aa:bb:cc".into())
    );
    let rendered = Renderer::default().machine(&inputs);
    assert_eq!(
        (rendered.diagnostics().count(), rendered.explain().len()),
        (0, 0)
    );
}

#[test]
fn a_value_that_would_not_stay_text_is_an_error_everywhere() {
    let images = [
        "/abs",
        "../x",
        "a/../b",
        "a//b",
        "a/",
        ".hidden",
        "a/.b",
        "a b",
        "a\nb",
        "a%2e",
        "a\\b",
        "a?b",
        "é",
        "tftp://h/x",
        "http://",
        "http:///x",
        "http://h/a b",
        "http://h/${x}",
        "http://h/\nshell",
        "http://h/x\\",
    ];
    let arguments = [
        "a=${b}",
        "a=$b",
        "a\nshell",
        "a\tb",
        "a || shell",
        "a && b",
        "a;b",
        "#a",
        "a\\",
        "a=\"b c\"",
        "a='b'",
        "}",
        "a>b",
        "é",
        "--",
        "initrd=x",
        "coreos.inst.install_dev=/dev/sda",
    ];
    let devices = [
        "sda",
        "/dev/",
        "/dev/../etc/x",
        "/devices/x",
        "/dev/sda -f x",
        "/dev/sd*",
        "/dev/%i",
    ];
    let mut cases = vec![
        ("macAddress", json!("52:54:00:aa:bb"), ""),
        ("macAddress", json!("00:00:00:00:00:00"), ""),
        ("iso", json!("http://h/live.iso"), ""),
        ("iso", json!("../live.iso"), ""),
        ("installMirror", json!("http://h/flatcar"), ""),
        ("args", json!(["a".repeat(1000), "b".repeat(1000)]), "[1]"),
    ];
    for image in images {
        cases.extend([("kernel", json!(image), ""), ("rootfs", json!(image), "")]);
        cases.push(("initrd", json!(["good", image]), "[1]"));
    }
    cases.extend(arguments.map(|it| ("args", json!(["good", it]), "[1]")));
    cases.extend(devices.map(|it| ("installDevice", json!(it), "")));
    for (field, value, index) in cases {
        let spec = json!({"netboot": {field: value}});
        let inputs = inputs(json!({"netboot": {"kernel": "k"}}), spec.clone());
        let expected = [format!("BootConfig lab/m spec.netboot.{field}{index}")];
        assert_eq!(config_errors(&inputs), expected, "{spec}");
        let refused = archive(&inputs, POINTER, Some(&target())).unwrap_err();
        assert_eq!(places(&refused), expected, "{spec}");
        let refused = kernel_arguments(&inputs, Medium::Network).unwrap_err();
        assert_eq!(places(&refused), expected, "{spec}");
    }
}

#[test]
fn the_values_of_real_sites_are_taken() {
    let netboot = json!({
        "kernel": "fcos/fedora-coreos-41.20250105.3.0-live-kernel.x86_64",
        "initrd": ["https://[2001:db8::1]:8443/a%20b.img?x=1&y=2"],
        "iso": "rhcos-4.18+1_live.iso",
        "installDevice": "/dev/disk/by-path/pci-0000:00:1f.2-ata-1",
        "args": ["console=ttyS0,115200n8 nomodeset", "nameserver=[2001:db8::53]"],
    });
    let inputs = inputs(json!({}), json!({"netboot": netboot}));
    assert_eq!(config_errors(&inputs), [""; 0]);
    assert_eq!(
        kernel_arguments(&inputs, Medium::Iso).unwrap(),
        [
            "console=ttyS0,115200n8",
            "nomodeset",
            "nameserver=[2001:db8::53]"
        ]
    );
}

#[test]
fn a_kernel_with_no_system_to_start_gets_a_warning() {
    for (os, mut netboot, warnings) in [
        ("Flatcar", json!({}), 1),
        ("Flatcar", json!({"initrd": ["i"]}), 0),
        ("CoreOS", json!({"rootfs": "r"}), 1),
        ("CoreOS", json!({"initrd": ["i"]}), 1),
        ("CoreOS", json!({"initrd": ["i", "r"]}), 0),
        ("CoreOS", json!({"initrd": ["i"], "rootfs": "r"}), 0),
    ] {
        netboot["kernel"] = "k".into();
        netboot["macAddress"] = "52:54:00:00:00:01".into();
        let inputs = inputs(json!({"os": os}), json!({"netboot": netboot}));
        let rendered = Renderer::default().machine(&inputs);
        assert_eq!(rendered.diagnostics().count(), warnings, "{os} {netboot}");
    }
}

#[test]
fn a_kernel_that_no_mac_address_leads_to_gets_a_warning() {
    let profile = json!({"netboot": {"kernel": "k", "initrd": ["i", "r"]}});
    let rendered = Renderer::default().machine(&inputs(profile, json!({})));
    let messages = Vec::from_iter(rendered.diagnostics().map(|it| &it.message));
    assert_eq!(messages, ["no MAC address leads to lab/m"]);
}

#[test]
fn fields_that_do_not_suit_the_machine_are_errors() {
    for (spec, field) in [
        (
            json!({"os": "Flatcar", "netboot": {"kernel": "k", "rootfs": "r"}}),
            ".rootfs",
        ),
        (json!({"os": "Flatcar", "netboot": {"iso": "i"}}), ".iso"),
        (
            json!({"os": "Flatcar", "netboot": {"installMirror": "mirror"}}),
            ".installMirror",
        ),
        (json!({"netboot": {"initrd": ["i"]}}), ".initrd"),
        (json!({"shared": true, "netboot": {"kernel": "k"}}), ""),
    ] {
        let expected = format!("BootConfig lab/m spec.netboot{field}");
        assert_eq!(config_errors(&inputs(json!({}), spec)), [expected]);
    }
    let flatcar = inputs(json!({"os": "Flatcar"}), json!({}));
    let refused = kernel_arguments(&flatcar, Medium::Iso).unwrap_err();
    assert_eq!(places(&refused), ["BootProfile lab/p spec.os"]);
}

#[test]
fn a_network_that_flatcars_arguments_cannot_express_is_an_error_only_with_a_kernel() {
    let ipv4 = json!({"enabled": true, "address": [{"ip": "192.0.2.10", "prefix-length": 24}]});
    let bridge = json!({"name": "br0", "type": "linux-bridge", "ipv4": ipv4});
    let profile = json!({"os": "Flatcar", "network": {"nmstate": {"interfaces": [bridge]}}});
    assert_eq!(config_errors(&inputs(profile.clone(), json!({}))), [""; 0]);
    assert_eq!(
        config_errors(&inputs(profile, json!({"netboot": {"kernel": "k"}}))),
        ["BootProfile lab/p spec.network.nmstate.interfaces[0].type"]
    );
}

#[test]
fn a_profiles_netboot_leaves_a_shared_config_served_but_gives_it_no_media() {
    let profile = json!({"netboot": {"installDevice": "/dev/sda"}});
    let inputs = inputs(profile, json!({"shared": true}));
    assert_eq!(config_errors(&inputs), [""; 0]);
    assert!(!inputs.installs());
    assert!(archive(&inputs, POINTER, Some(&target())).is_err());
}

#[test]
fn a_live_coreos_gets_the_pointer_its_keyfiles_and_its_kernel_arguments() {
    let spec = json!({"kernelArguments": ["nosmt"], "netboot": {"args": ["quiet"]}});
    let machine = || inputs(addressed("CoreOS"), spec.clone());
    let members = members(&machine());
    assert_eq!(
        listing(&members),
        [
            "100600 config.ign",
            "40755 etc",
            "40755 etc/coreos-firstboot-network",
            "100600 etc/coreos-firstboot-network/eno1.nmconnection",
        ]
    );
    assert_eq!(members[0].text, POINTER);
    let keyfiles = BTreeMap::from([("eno1.nmconnection".to_owned(), members[3].text.clone())]);
    assert_eq!(crate::early::keyfiles(&machine()).0, Some(keyfiles));
    assert_eq!(
        archive(&machine(), POINTER, None),
        archive(&machine(), POINTER, None)
    );
    assert_eq!(
        kernel_arguments(&machine(), Medium::Network).unwrap(),
        [
            "ignition.firstboot",
            "ignition.platform.id=metal",
            "nosmt",
            "quiet"
        ]
    );
}

#[test]
fn a_live_flatcar_gets_the_pointer_in_its_oem_folder_and_an_address() {
    let inputs = inputs(addressed("Flatcar"), json!({}));
    let members = members(&inputs);
    assert_eq!(
        listing(&members),
        [
            "40755 etc",
            "40755 etc/systemd",
            "40755 etc/systemd/network",
            "100644 etc/systemd/network/10-kindling-eno1.network",
            "40755 usr",
            "40755 usr/share",
            "40755 usr/share/oem",
            "100600 usr/share/oem/config.ign",
        ]
    );
    assert_eq!(members[7].text, POINTER);
    let words = kernel_arguments(&inputs, Medium::Network).unwrap();
    assert_eq!(words[0], "flatcar.first_boot=1");
    assert!(
        words[1].starts_with("ip=192.0.2.10::192.0.2.1:"),
        "{words:?}"
    );
}

#[test]
fn a_broken_network_or_a_missing_report_target_gives_no_archive() {
    let broken = json!({"network": {"nmstate": {"interfaces": [{"name": "../x"}]}}});
    assert!(archive(&inputs(broken, json!({})), POINTER, None).is_err());
    let inputs = inputs(json!({}), json!({"netboot": {"installDevice": "/dev/sda"}}));
    assert_eq!(
        places(&archive(&inputs, POINTER, None).unwrap_err()),
        ["BootConfig lab/m spec.netboot.installDevice"]
    );
}

#[test]
fn ignition_sets_up_coreos_installer_from_the_live_config() {
    let spec = json!({"kernelArguments": ["nosmt"], "netboot": {"installDevice": "/dev/sda"}});
    for (profile, has_network) in [(addressed("CoreOS"), true), (json!({}), false)] {
        let inputs = inputs(profile, spec.clone());
        let root = live_system(&inputs);
        let installer = root.read("/etc/coreos/installer.d/0000-kindling.yaml");
        assert_eq!(
            manifests::parse(&installer),
            [
                json!({"dest-device": "/dev/sda", "ignition-file": "/etc/coreos/dest.ign", "copy-network": has_network})
            ]
        );
        assert_eq!(root.read("/etc/coreos/dest.ign"), POINTER);
        assert_eq!(root.mode("/etc/coreos/dest.ign"), 0o600);
        let keyfile = root.path("/etc/NetworkManager/system-connections/eno1.nmconnection");
        assert_eq!(keyfile.exists(), has_network);
        assert!(
            root.read("/etc/kindling/report/curlrc")
                .contains("/boot/lab/m/installed")
        );
        assert_eq!(kernel_arguments(&inputs, Medium::Iso).unwrap(), [""; 0]);
    }
}

#[test]
fn ignition_sets_up_flatcar_install_from_the_live_config() {
    let netboot = json!({"installDevice": "/dev/sda", "installMirror": "http://mirror/a%20b"});
    let spec = json!({"netboot": netboot, "proxy": {"httpProxy": "http://proxy:3128"}});
    let root = live_system(&inputs(addressed("Flatcar"), spec));
    let unit = root.read("/etc/systemd/system/kindling-install.service");
    let commands = Vec::from_iter(unit.lines().filter_map(|it| it.strip_prefix("ExecStart=")));
    assert_eq!(
        commands,
        [
            "/usr/bin/flatcar-install -d /dev/sda -i /etc/kindling/dest.ign -b http://mirror/a%%20b",
            "/bin/sh -ec 'mount \"$$(blkid -t LABEL=OEM -o device /dev/sda*)\" /mnt; \
             cat /etc/kindling/grub.cfg >>/mnt/grub.cfg; umount /mnt'",
            "/bin/sh /etc/kindling/report/send",
            "/usr/bin/systemctl --no-block reboot",
        ]
    );
    assert_eq!(root.read("/etc/kindling/dest.ign"), POINTER);
    assert!(
        root.read("/etc/kindling/grub.cfg")
            .contains("$linux_append ip=192.0.2.10:")
    );
    assert!(
        root.read("/etc/systemd/network/10-kindling-eno1.network")
            .contains("192.0.2.10/24")
    );
    assert!(
        root.read("/etc/systemd/system.conf.d/10-kindling-proxy.conf")
            .contains("proxy:3128")
    );
}
