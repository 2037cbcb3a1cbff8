//! The commands take flags, names, selectors and proxies as kubectl does, and find a folder's state.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;
use std::{env, fs, thread};

use kindling_tests::kind::{BOOT_CONFIG, SECRET};
use kindling_tests::manifests::{boot_config, labelled, machine, object};
use kindling_tests::{Folder, Run, Site, kindling, kindling_as, scratch, write_file};
use serde_json::{Value, json};

use crate::cluster::add_pool;

/// The namespace stands before the command, and the words of `line` after it.
fn on(site: &Site, line: &str) -> Command {
    let mut command = kindling();
    command
        .args(["-n", &site.namespace])
        .args(line.split(' '))
        .env("KUBECONFIG", &site.cluster.kubeconfig);
    command
}

fn json_of(site: &Site, line: &str) -> Value {
    serde_json::from_str(&on(site, line).args(["-o", "json"]).run().success()).unwrap()
}

#[test]
fn objects_are_named_and_selected_as_in_kubectl() {
    let site = Site::shared();
    for (name, rack) in [("a", "r1"), ("b", "r1"), ("c", "r2")] {
        site.apply(&labelled(boot_config(name, json!({})), "rack", rack));
    }
    site.apply(&labelled(
        machine("m", &add_pool(&site, "worker")),
        "rack",
        "r3",
    ));
    let _daemons = site.start();
    for name in ["a", "b", "c", "m"] {
        site.wait_for_condition(name, "Ready", "True");
    }
    let acted_on = |line: &str| {
        let text = on(&site, line).run().success();
        let names = text
            .lines()
            .map(|line| line.split(['/', ' ']).nth(1).unwrap());
        Vec::from_iter(names).join(" ")
    };
    assert_eq!(on(&site, "approve a absent").run().code, Some(1));
    assert_eq!(
        site.get(BOOT_CONFIG, "a").unwrap()["spec"]["approved"],
        Value::Null
    );
    for (line, expected) in [
        ("approve bootconfig b a b", "b a"),
        ("approve bootconfig.kindling.dev/c machine/m", "c m"),
        ("approve -l rack=r1", "a b"),
        ("approve machines --all", "m"),
        ("rearm bootconfigs -l rack,rack!=r1,rack!=r3", "c"),
        ("replace-token Machine m", "m"),
    ] {
        assert_eq!(acted_on(line), expected, "{line}");
    }
    for (line, code) in [
        ("approve", 2),
        ("approve machines", 2),
        ("approve a --all", 2),
        ("approve -l rack=(", 2),
        ("approve -l rack=none", 1),
        ("media a b --format vmware", 2),
    ] {
        assert_eq!(on(&site, line).run().code, Some(code), "{line}");
    }

    assert_eq!(
        on(&site, "pointer bootconfig a b")
            .run()
            .success()
            .lines()
            .count(),
        2
    );
    assert!(
        on(&site, "media bootcfg/a --format vmware")
            .run()
            .success()
            .contains("guestinfo")
    );
    assert!(
        on(&site, "render --machine machine/m")
            .run()
            .success()
            .contains("/etc/motd")
    );
    let reports = json_of(&site, "inspect machine/m secret/a-user-data");
    assert_eq!(
        reports["items"][1]["bootConfig"]["name"],
        format!("{}/a", site.namespace)
    );
    assert_eq!(
        json_of(&site, "inspect machine m")["subject"],
        reports["items"][0]["subject"]
    );
    let wide = on(&site, "inspect -l rack=r1 -o wide").run().success();
    let rows = wide.split_once("Each BootConfig\n").expect(&wide).1.lines();
    let names = rows.filter_map(|row| row.split_whitespace().next());
    assert_eq!(Vec::from_iter(names), ["NAME", "a", "b"]);

    let pointer = json!({"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "https://127.0.0.1:22623/config/a"}]}}});
    for name in ["x", "y"] {
        let data = json!({"stringData": {"userData": pointer.to_string()}});
        site.apply(&object(SECRET, &format!("{name}-user-data"), data));
        site.apply(&boot_config(name, json!({"shared": true})));
    }
    assert_eq!(
        acted_on("adopt secret x-user-data y-user-data"),
        "x-user-data y-user-data"
    );
    assert_eq!(acted_on("release --all"), "x-user-data y-user-data");
}

#[test]
fn a_namespace_or_a_boot_config_may_have_the_name_of_a_kind() {
    let folder = Folder::empty();
    let mut elsewhere = boot_config("a", json!({}));
    elsewhere["metadata"]["namespace"] = "machines".into();
    folder.apply(&elsewhere);
    folder.apply(&boot_config("machine", json!({})));
    let _server = folder.start();
    let approve = |names: &[&str]| {
        let mut command = kindling();
        command
            .arg("approve")
            .args(names)
            .env("KINDLING_STATE", &folder.state);
        command.run().success()
    };
    assert_eq!(approve(&["machines/a"]), "machines/a approved\n");
    assert_eq!(
        approve(&["machine", "a"]),
        "default/machine approved\nmachines/a approved\n"
    );
}

#[test]
fn in_a_folder_the_state_is_found_and_a_bulk_rearm_wipes_no_disk_unasked() {
    let mut folder = Folder::empty();
    folder.state = folder.manifests.join(".kindling");
    let netboot = json!({"macAddress": "52:54:00:00:00:01", "installDevice": "/dev/sda"});
    folder.apply(&boot_config("metal", json!({"netboot": netboot})));
    folder.apply(&boot_config("vm", json!({})));
    let _server = folder.start();
    for name in ["metal", "vm"] {
        folder.pointer("default", name);
    }
    let inside = folder.manifests.join("rack");
    fs::create_dir(&inside).unwrap();
    let run = |line: &str| kindling().args(line.split(' ')).current_dir(&inside).run();

    let refused = run("rearm --all");
    assert_eq!(
        (refused.code, &*refused.stdout),
        (Some(1), ""),
        "{refused:?}"
    );
    for text in ["default/metal would install it", "--reinstall", ".kindling"] {
        assert!(refused.stderr.contains(text), "{refused:?}");
    }
    assert!(!refused.stderr.contains("default/vm"), "{refused:?}");
    let named = run("rearm metal");
    assert!(named.stderr.contains("wipes its disk"), "{named:?}");
    assert_eq!(named.success(), "default/metal rearmed\n");
    assert_eq!(
        run("rearm --all --reinstall").success(),
        "default/metal rearmed\ndefault/vm rearmed\n"
    );
    assert!(
        run("render .. --machine bootconfig/vm")
            .success()
            .contains("ignition")
    );
    assert!(
        run("--context absent inspect")
            .stderr
            .contains("cannot find a cluster")
    );
}

#[test]
fn every_command_takes_the_flags_of_kubectl_unless_ignoring_one_would_do_harm() {
    let run = |line: &str| kindling().args(line.split(' ')).run();
    let version = run("--version").success();
    assert_eq!(run("version --client").success(), version);
    let printed: Value = serde_json::from_str(&run("-o json version").success()).unwrap();
    assert!(version.contains(printed["version"].as_str().unwrap()));

    let crds = run("-n a --context c crds -n b");
    assert!(crds.stderr.contains("--context has no effect"), "{crds:?}");
    assert!(crds.success().contains("CustomResourceDefinition"));
    assert_eq!(run("-n other rotate-ca").code, Some(2));
}

#[test]
fn kubectl_completes_the_plugins_commands_flags_and_names() {
    let (site, folder) = (Site::shared(), scratch());
    site.apply(&boot_config("node-7", json!({})));
    for name in ["kubectl-kindling", "kubectl_complete-kindling"] {
        kindling_as(name, folder.path());
    }
    let path = format!("{}:{}", folder.path().display(), env::var("PATH").unwrap());
    for (line, expected) in [
        ("insp", "inspect\n:4\n"),
        ("inspect --no-p", "--no-probe\n:4\n"),
        ("inspect -o w", "wide\n:4\n"),
        (&format!("-n {} rearm no", site.namespace), "node-7\n:4\n"),
        ("check ", ":0\n"),
    ] {
        let mut kubectl = site.cluster.kubectl();
        kubectl.env("PATH", &path).args(["__complete", "kindling"]);
        assert_eq!(
            kubectl.args(line.split(' ')).run().success(),
            expected,
            "{line}"
        );
    }
}

/// Starts a proxy that leads every tunnel to `server`. It returns its address, and the head of each request.
fn tunnelling_proxy(server: String) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sender, heads)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut head, mut byte) = (String::new(), [0]);
            while !head.ends_with("\r\n\r\n") && client.read_exact(&mut byte).is_ok() {
                head.push(byte[0].into());
            }
            let _ = sender.send(head);
            let upstream = TcpStream::connect(&server).unwrap();
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            for (from, to) in [(&client, &upstream), (&upstream, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (address.to_string(), heads)
}

#[test]
fn the_api_server_is_reached_through_the_proxy_that_kubectl_would_take() {
    let (site, folder) = (Site::shared(), scratch());
    site.apply(&boot_config("node", json!({})));
    let config: Value =
        serde_json::from_slice(&fs::read(&site.cluster.kubeconfig).unwrap()).unwrap();
    let server = config["clusters"][0]["cluster"]["server"].as_str().unwrap();
    let (proxy, heads) = tunnelling_proxy(server.trim_start_matches("https://").into());
    // It returns the first request that the proxy got, if any.
    let run = |fields: Value, no_proxy: &str| {
        let mut config = config.clone();
        for (field, value) in fields.as_object().unwrap() {
            config["clusters"][0]["cluster"][field] = value.clone();
        }
        let mut command = on(&site, "inspect node");
        command.env(
            "KUBECONFIG",
            write_file(folder.path().join("config"), config.to_string()),
        );
        command
            .env("HTTPS_PROXY", format!("me:secret@{proxy}"))
            .env("NO_PROXY", no_proxy);
        assert!(command.run().success().contains("NoController"));
        Vec::from_iter(heads.try_iter()).into_iter().next()
    };

    assert_eq!(run(json!({}), ""), None, "loopback is not proxied");
    // Go exempts `localhost`, but not the names under it.
    let by_name = json!({"server": "https://api.localhost:6443", "tls-server-name": "127.0.0.1"});
    let head = run(by_name, "example.com,,").expect("a request");
    assert!(
        head.starts_with("CONNECT api.localhost:6443 ") && head.contains("Basic bWU6c2VjcmV0"),
        "{head}"
    );
    let head = run(json!({"proxy-url": format!("http://{proxy}")}), "*").expect("a request");
    assert!(
        head.starts_with("CONNECT 127.0.0.1:") && !head.contains("Basic"),
        "{head}"
    );
}
