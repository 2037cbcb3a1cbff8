//! `kindling media`. The rules of each format are tested in `kindling-render`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use kindling_tests::iso::{ARCHIVE_AREA, ARGUMENT_AREAS, DEFAULT_ARGUMENTS, live_iso, unpack};
use kindling_tests::manifests::boot_config;
use kindling_tests::{
    Boot, Folder, Outcome, Pointer, Root, Run, Site, kindling, nmcli_read, program, scratch,
    write_file,
};
use serde_json::{Value, json};

fn host(name: &str, os: &str, netboot: Value) -> Value {
    let address = if os == "CoreOS" {
        "192.0.2.10"
    } else {
        "192.0.2.11"
    };
    let ipv4 = json!({"enabled": true, "address": [{"ip": address, "prefix-length": 24}]});
    let network =
        json!({"nmstate": {"interfaces": [{"name": "eno1", "type": "ethernet", "ipv4": ipv4}]}});
    boot_config(
        name,
        json!({"hostname": name, "os": os, "network": network, "netboot": netboot}),
    )
}

fn media(folder: &Folder, directory: &Path, arguments: &str) -> Outcome {
    let mut command = kindling();
    command.arg("media").args(arguments.split(' '));
    command
        .arg("--state")
        .arg(&folder.state)
        .current_dir(directory)
        .run()
}

#[track_caller]
fn private_file(path: &Path) -> Vec<u8> {
    assert_eq!(
        fs::metadata(path).unwrap().permissions().mode() & 0o777,
        0o600
    );
    fs::read(path).unwrap()
}

/// Has real Ignition run the archive's config.
fn boot(archive: &[u8]) -> Root {
    let members = unpack(archive);
    let config = members.iter().find(|it| it.path.ends_with("config.ign"));
    Boot::start(&config.unwrap().text).finish()
}

/// Has systemd check a unit among stand-ins for the image's units and programs, and returns its complaints.
fn verify(root: &Root, name: &str) -> String {
    let folder = scratch();
    let unit = root.read(&format!("/etc/systemd/system/{name}"));
    let programs = ["/usr/bin/flatcar-install", "/usr/bin/systemctl"];
    let unit = programs
        .iter()
        .fold(unit, |unit, it| unit.replace(it, "/bin/true"));
    // The installer's units have the order that they have in CoreOS, so systemd would find a cycle.
    for (file, text) in [
        (name, &*unit),
        ("sysinit.target", "[Unit]\nDefaultDependencies=no\n"),
        (
            "coreos-installer.service",
            "[Unit]\nBefore=coreos-installer.target\n[Service]\nType=oneshot\nExecStart=/bin/true\n",
        ),
        (
            "coreos-installer.target",
            &format!("[Unit]\nRequires=coreos-installer.service {name}\n"),
        ),
    ] {
        write_file(folder.path().join(file), text);
    }
    let verified = Command::new(program("systemd-analyze"))
        .env("SYSTEMD_UNIT_PATH", folder.path())
        .arg("verify")
        .args([name, "coreos-installer.target"].map(|it| folder.path().join(it)))
        .run();
    assert_eq!(verified.code, Some(0), "{verified:?}");
    verified.stderr
}

#[test]
fn every_format_carries_the_pointer_of_a_folder_whether_or_not_it_is_served() {
    let (folder, out) = (Folder::empty(), scratch());
    folder.apply(&host("node", "CoreOS", json!({"args": ["console=ttyS0"]})));
    let mut server = folder.start();
    let pointer = folder.pointer("default", "node").text;
    let run = |arguments| media(&folder, out.path(), arguments);
    let file = |name| private_file(&out.path().join(name));

    assert_eq!(
        run("node --format initrd -o node.img").success(),
        "ignition.firstboot ignition.platform.id=metal console=ttyS0\n"
    );
    let archive = file("node.img");
    assert_eq!(boot(&archive).read("/etc/hostname"), "node\n");
    let keyfile = unpack(&archive).pop().unwrap();
    assert_eq!(nmcli_read(&keyfile.text)["ipv4.address1"], "192.0.2.10/24");
    server.terminate();

    live_iso(3 << 20, out.path().join("live.iso"));
    run("node --format iso --iso live.iso -o node.iso").success();
    let mut expected = fs::read(out.path().join("live.iso")).unwrap();
    expected[ARCHIVE_AREA][..archive.len()].copy_from_slice(&archive);
    for area in ARGUMENT_AREAS {
        expected[area][DEFAULT_ARGUMENTS.len()..][..15].copy_from_slice(b" console=ttyS0\n");
    }
    assert!(file("node.iso") == expected);

    let qemu = run("node --format qemu").success();
    let path = out.path().canonicalize().unwrap().join("node.pointer.ign");
    assert!(
        qemu.contains(&format!(",file={}\n", path.display())),
        "{qemu}"
    );
    assert_eq!(
        file("node.pointer.ign").trim_ascii(),
        pointer.trim().as_bytes()
    );

    let proxmox = run("node --format proxmox -o snippet.ign").success();
    assert!(proxmox.contains("snippets/snippet.ign") && proxmox.contains("ip=192.0.2.10/24"));
    assert_eq!(file("snippet.ign"), file("node.pointer.ign"));

    let vmx = run("node --format vmware").success();
    assert!(
        vmx.contains(&BASE64_STANDARD.encode(pointer.trim())) && vmx.contains(" ip=192.0.2.10:")
    );
    assert_eq!(run("node --format vmware -o node.vmx").success(), "");
    assert_eq!(file("node.vmx"), vmx.as_bytes());
}

#[test]
fn a_failure_leaves_every_file_as_it_was() {
    let (folder, out) = (Folder::empty(), scratch());
    folder.apply(&host("node", "CoreOS", json!({})));
    folder.apply(&host("flatcar", "Flatcar", json!({})));
    folder.apply(&boot_config(
        "long",
        json!({"netboot": {"args": ["a".repeat(600), "b".repeat(600)]}}),
    ));
    let _server = folder.start();
    live_iso(1 << 20, out.path().join("live.iso"));
    write_file(out.path().join("old"), "old");
    symlink("old", out.path().join("link")).unwrap();
    let files = || {
        let paths = fs::read_dir(out.path())
            .unwrap()
            .map(|it| it.unwrap().path());
        let mut files = Vec::from_iter(paths.map(|path| (fs::read(&path).unwrap(), path)));
        files.sort();
        files
    };
    let before = files();
    for (arguments, cause) in [
        (
            "node --format iso --iso live.iso -o ./live.iso",
            "the same file as --iso",
        ),
        (
            "node --format iso --iso old -o new",
            "cannot use old: it is not an ISO 9660 image",
        ),
        (
            "long --format iso --iso live.iso -o old",
            "shorten netboot.args",
        ),
        (
            "flatcar --format iso --iso live.iso -o old",
            "spec.os: Flatcar's ISO has no area",
        ),
        ("node --format initrd -o link", "not a regular file"),
        (
            "node --format initrd -o missing/new",
            "cannot write missing/new",
        ),
        ("node --format initrd", "--output"),
        ("node --format qemu --iso live.iso", "--format iso only"),
        ("node --format proxmox -o a,b", "needs a file name"),
        ("nodes --format qemu", "the nearest is default/node"),
    ] {
        let outcome = media(&folder, out.path(), arguments);
        assert!(
            outcome.code != Some(0) && outcome.stderr.contains(cause),
            "{arguments}: {outcome:?}"
        );
        assert!(files() == before, "{arguments}");
    }
}

#[test]
fn an_installer_from_a_cluster_has_valid_units_a_working_pointer_and_a_report_that_is_taken() {
    let (site, out) = (Site::shared(), scratch());
    let systems = [
        (
            "CoreOS",
            "kindling-installed.service",
            "/etc/coreos/dest.ign",
        ),
        (
            "Flatcar",
            "kindling-install.service",
            "/etc/kindling/dest.ign",
        ),
    ];
    for (os, ..) in systems {
        site.apply(&host(
            &os.to_lowercase(),
            os,
            json!({"installDevice": "/dev/sda"}),
        ));
    }
    let _daemons = site.start();
    for (os, unit, pointer) in systems {
        let (name, path) = (os.to_lowercase(), out.path().join(os));
        let mut command = kindling();
        command
            .args([
                "media",
                &name,
                "-n",
                &site.namespace,
                "--format",
                "initrd",
                "-o",
            ])
            .arg(&path);
        let outcome = command
            .arg("--kubeconfig")
            .arg(&site.cluster.kubeconfig)
            .run();
        assert!(
            outcome.stderr.contains("overwrites /dev/sda"),
            "{outcome:?}"
        );

        let live = boot(&private_file(&path));
        assert_eq!(verify(&live, unit), "");
        let mut send = Command::new("sh");
        send.arg(live.path("/etc/kindling/report/send"))
            .env("no_proxy", "*")
            .run()
            .success();
        // The script removes its credential once the server has taken the report.
        assert!(!live.path("/etc/kindling/report/curlrc").exists());
        let installed = Pointer::parse(&live.read(pointer)).boot();
        assert_eq!(installed.read("/etc/hostname").trim(), name);
    }
}
