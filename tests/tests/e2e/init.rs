//! `kindling init` and `kindling import`, from a spreadsheet to booted hosts.

use std::fs;
use std::path::Path;

use kindling_tests::manifests::{self, ignition_file, machine_config};
use kindling_tests::{Folder, Run, kindling, scratch, write_file};

const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

/// Runs `init` for a user who has an SSH key, or none.
#[track_caller]
fn init(dir: &Path, flags: &[&str], key: Option<&str>) {
    let home = scratch();
    if let Some(key) = key {
        write_file(
            home.path().join(".ssh/id_ed25519.pub"),
            format!("{key} me@{{{{host\n"),
        );
    }
    let mut init = kindling();
    init.arg("init")
        .arg(dir)
        .args(flags)
        .env("HOME", home.path());
    init.run().success();
}

#[track_caller]
fn assert_no_problems(dir: &Path) {
    let printed = kindling()
        .args(["check", "--strict"])
        .arg(dir)
        .run()
        .success();
    assert_eq!(printed, "");
}

#[test]
fn forty_rows_and_one_short_profile_boot_hosts_with_their_own_name_address_and_unit() {
    let folder = Folder::empty();
    init(&folder.manifests, &[], Some(KEY));
    let profile = fs::read_to_string(folder.manifests.join("profile.yaml")).unwrap();
    assert!(profile.lines().count() <= 25, "{profile}");
    let rows =
        (10..50).map(|n| format!("node-{n};52-54-00-AA-BB-{n};192.0.2.{n}/24;192.0.2.1;0{n}\r\n"));
    let sheet = format!(
        "\u{feff}Our lab\r\nName;MAC;Address;Gateway;Site\r\n{}",
        String::from_iter(rows)
    );
    let sheet = write_file(folder.manifests.join("hosts.csv"), sheet);
    let hosts = kindling().arg("import").arg(sheet).run().success();
    write_file(folder.manifests.join("hosts.yaml"), hosts);
    assert_no_problems(&folder.manifests);

    let _server = folder.start();
    for n in 10..50 {
        let root = folder.pointer("default", &format!("node-{n}")).boot();
        assert_eq!(root.read("/etc/hostname").trim(), format!("node-{n}"));
        let keyfile = root.read("/etc/NetworkManager/system-connections/boot0.nmconnection");
        assert!(keyfile.contains(&format!("=192.0.2.{n}/24")), "{keyfile}");
        let unit = root.read("/etc/systemd/system/hello.service");
        assert!(
            unit.contains(&format!(" node-{n} at 192.0.2.{n}\n")),
            "{unit}"
        );
        assert_eq!(
            root.read("/etc/motd.d/site.conf"),
            format!("node-{n} is at 0{n}.\n")
        );
        assert_eq!(root.ssh_keys(), [KEY]);
    }
}

#[test]
fn a_new_folder_is_valid_as_it_is_names_its_schema_and_is_never_overwritten() {
    let schema = kindling().arg("schema").run().success();
    for (flags, key) in [(&[][..], None), (&["--os", "flatcar"][..], Some(KEY))] {
        let folder = Folder::empty();
        let dir = &folder.manifests;
        init(dir, flags, key);
        assert_no_problems(dir);
        for name in ["profile.yaml", "hosts.yaml"] {
            let text = fs::read_to_string(dir.join(name)).unwrap();
            let line = text.lines().next().unwrap();
            let path = line
                .strip_prefix("# yaml-language-server: $schema=")
                .unwrap();
            assert_eq!(fs::read_to_string(dir.join(path)).unwrap(), schema);
        }
        let profile = fs::read_to_string(dir.join("profile.yaml")).unwrap();
        assert_eq!(profile.contains("os: Flatcar"), !flags.is_empty());

        // A pool's shared BootConfig has no name for the profile to use.
        folder.apply(&manifests::pool("worker"));
        folder.apply(&machine_config(
            "00",
            "worker",
            ignition_file("3.2.0", "/etc/a", "a"),
        ));
        assert_no_problems(dir);

        fs::remove_file(dir.join("profile.yaml")).unwrap();
        let refusal = kindling().arg("init").arg(dir).run().result().unwrap_err();
        assert!(refusal.contains("hosts.yaml exists already"), "{refusal}");
        assert!(!dir.join("profile.yaml").exists());
    }
}

#[test]
fn a_spreadsheet_with_a_mistake_gives_no_manifest() {
    let dir = scratch();
    let sheet = write_file(dir.path().join("hosts.csv"), "name,mac\na,\nb,52:54\n");
    let outcome = kindling().arg("import").arg(sheet).run();
    assert_eq!(outcome.stdout, "");
    let refusal = outcome.result().unwrap_err();
    assert!(
        refusal.contains(r#"hosts.csv: row 3, column B "mac": "#),
        "{refusal}"
    );
}
