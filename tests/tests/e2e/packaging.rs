//! The systemd unit and `scripts/try`. `scripts/test-install` tests the ways to install.

use std::process::Command;
use std::{env, fs};

use kindling_tests::{
    Folder, Run, docs, eventually, eventually_eq, kindling, program, repository, scratch,
    write_file,
};
use rustix::process::Signal;

use crate::scenario::{self, HOSTS};

const INSTALLED: &str = "/usr/local/bin/kindling";

fn unit() -> String {
    fs::read_to_string(repository().join("deploy/kindling.service")).unwrap()
}

#[test]
fn systemd_accepts_the_unit_and_rates_it_as_confined() {
    let root = scratch();
    // systemd checks that the program exists, and that the units that this one needs do.
    write_file(
        root.path().join("sysinit.target"),
        "[Unit]\nDefaultDependencies=no\n",
    );
    let analyze = |arguments: &[&str], unit: &str| {
        let unit = unit.replace(INSTALLED, &kindling().get_program().to_string_lossy());
        let file = write_file(root.path().join("kindling.service"), unit);
        let mut command = Command::new(program("systemd-analyze"));
        command
            .env("SYSTEMD_UNIT_PATH", root.path())
            .args(arguments)
            .arg(file)
            .run()
    };
    // A misspelt setting is only a warning.
    let verified = analyze(&["verify"], &unit());
    assert_eq!((verified.code, &*verified.stderr), (Some(0), ""));
    let misspelt = analyze(&["verify"], &unit().replace("ProtectHome", "ProtectHouse"));
    assert!(misspelt.stderr.contains("ProtectHouse"), "{misspelt:?}");
    analyze(&["security", "--offline=true", "--threshold=20"], &unit()).success();
}

#[test]
fn the_units_command_boots_a_machine_and_stops_cleanly() {
    let folder = Folder::empty();
    for object in scenario::objects("worker") {
        folder.apply(&object);
    }
    let unit = unit();
    let line = unit
        .lines()
        .find_map(|line| line.strip_prefix("ExecStart=")?.strip_prefix(INSTALLED));
    let arguments = line.unwrap().split_whitespace().map(|word| match word {
        "/etc/kindling" => folder.manifests.as_os_str(),
        "/var/lib/kindling" => folder.state.as_os_str(),
        _ if word.contains('/') => panic!("{word} is outside the test's folders"),
        _ => word.as_ref(),
    });
    // StateDirectory= makes it beforehand.
    fs::create_dir(&folder.state).unwrap();
    let settings = [
        ("KINDLING_LISTEN", &folder.endpoint.address),
        ("KINDLING_URL", &folder.endpoint.url),
    ];
    let mut server = kindling().args(arguments).envs(settings).start();
    folder.endpoint.wait_ready(&mut server, || folder.ca());

    HOSTS[0].assert_booted(&folder.pointer("default", HOSTS[0].name).boot());
    server.terminate().success();
}

#[test]
fn try_prints_commands_that_work_and_leaves_nothing_behind() {
    let (temporary, home) = (scratch(), scratch());
    let test = env::current_exe().unwrap();
    let target = test.ancestors().nth(3).unwrap();
    assert!(
        target.join("debug/examples/try").is_file(),
        "run `cargo build --workspace --examples` first"
    );
    // A shell makes its background jobs ignore Ctrl-C, and these tests may be one.
    let mut script = Command::new("env");
    script
        .arg("--default-signal=INT")
        .arg(repository().join("scripts/try"))
        .arg("--no-build");
    let mut running = script
        .env("CARGO_TARGET_DIR", target)
        .env("TMPDIR", temporary.path())
        .start();
    running.wait_for_log("Ctrl-C");

    let printed = running.stdout();
    let (exports, commands): (Vec<_>, Vec<_>) = printed
        .lines()
        .filter_map(|line| line.strip_prefix("  "))
        .partition(|it| it.starts_with("export "));
    assert!(commands.contains(&"kubectl get bootconfigs"), "{printed}");
    assert!(
        docs::readme_commands("kubectl ")
            .iter()
            .all(|it| commands.contains(&it.as_str())),
        "{printed}"
    );
    assert!(
        exports
            .iter()
            .any(|line| line.starts_with("export KUBECONFIG=")),
        "{printed}"
    );
    for command in commands {
        let lines = format!("{}\n{command}", exports.join("\n"));
        let output = Command::new("sh")
            .args(["-ec", &lines])
            .env("HOME", home.path())
            .run()
            .success();
        assert!(output.contains("worker-0"), "{command}: {output}");
    }

    let children = children_of(running.id());
    assert_eq!(
        children.len(),
        5,
        "etcd, the API server, two daemons and the shell that removes the files"
    );
    running.signal(Signal::INT);
    running.wait();
    eventually("its processes to end", || {
        children
            .iter()
            .all(|&id| parent_of(id).is_none())
            .then_some(())
    });
    for folder in [&temporary, &home] {
        eventually_eq("its files to go", 0, || {
            fs::read_dir(folder).unwrap().count()
        });
    }
}

fn children_of(parent: u32) -> Vec<u32> {
    let ids = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    ids.filter(|&id| parent_of(id) == Some(parent)).collect()
}

/// `None` once the process has ended, even if it is not reaped yet.
fn parent_of(id: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|&state| state != "Z")?;
    fields.next()?.parse().ok()
}
