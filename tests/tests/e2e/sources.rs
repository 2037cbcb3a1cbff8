//! `ignitionFrom`, and what one object's faults may do to others.

use kindling_tests::kind::{BOOT_CONFIG, CONFIG_MAP, Kind, SECRET};
use kindling_tests::manifests::{
    self, boot_config, boot_profile, ignition_file, labelled, object, to_yaml,
};
use kindling_tests::{Cluster, Crds, Folder, Run, Site, eventually_eq, eventually_ok, kindling};
use serde_json::{Value, json};

use crate::cluster::add_pool;
use crate::scenario::{broken_machine_config, small_pool};

const LABEL: &str = "kindling.dev/source";
/// Stands wherever a Secret has text of its own.
pub const PRIVATE: &str = "s3cr3tw0rd";

/// Holds `text` under the key `config`.
pub fn source(kind: Kind, name: &str, text: impl ToString) -> Value {
    let field = if kind.1 == "Secret" {
        "stringData"
    } else {
        "data"
    };
    labelled(
        object(kind, name, json!({field: {"config": text.to_string()}})),
        LABEL,
        "true",
    )
}

pub fn from_secret(name: &str) -> Value {
    json!({"secretKeyRef": {"name": name, "key": "config"}})
}

fn from_config_map(name: &str) -> Value {
    json!({"configMapKeyRef": {"name": name, "key": "config"}})
}

/// Each goes wrong at another stage: parsing, reading, validating, inspecting.
pub fn broken_contents() -> Vec<String> {
    let config = |section: &str, value: Value| {
        json!({"ignition": {"version": "3.4.0"}, section: value}).to_string()
    };
    vec![
        format!("{{\"{PRIVATE}\": [*{PRIVATE}"),
        format!("{PRIVATE}: 1\n{PRIVATE}: 2"),
        json!({"ignition": {"version": PRIVATE}}).to_string(),
        config("storage", json!({"files": [{"path": PRIVATE, PRIVATE: 1}]})),
        config("systemd", json!({"units": [{"name": PRIVATE, "contents": format!("[{PRIVATE}")}]})),
        json!({"kind": "MachineConfig", "metadata": {"name": PRIVATE}, "spec": {"kernelType": PRIVATE}})
            .to_string(),
    ]
}

#[test]
fn sources_merge_between_a_layers_settings_and_its_ignition_and_are_followed() {
    let site = Site::shared();
    let file = |path, text| ignition_file("3.2.0", path, text);
    let mut machine_config =
        manifests::machine_config("a", "none", file("/etc/hostname", "from-map"));
    machine_config["spec"]["kernelArguments"] = json!(["nosmt"]);
    site.apply(&source(CONFIG_MAP, "map", to_yaml(&machine_config)));
    site.apply(&source(CONFIG_MAP, "first", file("/etc/order", "first")));
    site.apply(&source(SECRET, "second", file("/etc/order", "second")));
    let order = [from_config_map("first"), from_secret("second")];
    site.apply(&boot_profile(
        "all",
        json!({"selector": {}, "ignitionFrom": order}),
    ));
    site.apply(&boot_config(
        "a",
        json!({"hostname": "a", "ignitionFrom": [from_config_map("map")]}),
    ));
    site.apply(&boot_config(
        "b",
        json!({"ignitionFrom": [from_secret("second")], "ignition": file("/etc/order", "own")}),
    ));
    site.apply(&boot_config("c", json!({})));
    let _daemons = site.start();
    let [a, b, c] = ["a", "b", "c"].map(|name| site.pointer(name));
    let served = a.request().until_status(200).json();
    assert_eq!(served["kernelArguments"]["shouldExist"], json!(["nosmt"]));
    assert_eq!(served["storage"]["files"].as_array().unwrap().len(), 2);
    assert!(
        served
            .to_string()
            .contains(&manifests::data_url("from-map"))
    );
    assert_eq!(
        [b.boot().read("/etc/order"), c.boot().read("/etc/order")],
        ["own", "second"]
    );

    site.apply(&source(SECRET, "second", file("/etc/order", "edited")));
    eventually_eq("the edit to be served", "edited", || {
        c.boot().read("/etc/order")
    });
    site.patch(
        CONFIG_MAP,
        "first",
        &json!({"metadata": {"labels": {LABEL: null}}}),
    );
    c.request().until_status(503);
    assert_eq!(
        site.wait_for_condition("c", "ConfigValid", "False")["reason"],
        "SourceNotFound"
    );
    site.apply(&source(CONFIG_MAP, "first", file("/etc/order", "first")));
    site.wait_for_condition("c", "ConfigValid", "True");
    c.request().until_status(200);
}

/// A tenant names a pool, an unlabelled Secret, another machine's Secret, and a copy of its pointer.
#[test]
fn a_tenant_gets_no_byte_of_a_pool_an_unlabelled_secret_or_a_pointer() {
    let site = Site::shared();
    let (pool, tenant) = (add_pool(&site, "master"), site.create_namespace("tenant"));
    site.apply(&manifests::machine_config(
        "10",
        &pool,
        ignition_file("3.2.0", &format!("/{PRIVATE}"), ""),
    ));
    let daemons = [site.secretgen(), site.mcs()].map(|mut command| {
        command
            .args(["--watch-namespace", &tenant, "--log-level", "trace"])
            .start()
    });
    let api = site.api();
    let pointer = |name: &str| {
        kindling_tests::Pointer::from_secret(&api.wait_for(
            SECRET,
            &tenant,
            &format!("{name}-user-data"),
        ))
    };
    api.apply(&tenant, &boot_config("victim", json!({})));
    let victim = pointer("victim");
    api.patch(
        SECRET,
        &tenant,
        "victim-user-data",
        &json!({"metadata": {"labels": {LABEL: "true"}}}),
    );
    api.apply(&tenant, &source(SECRET, "copy", &victim.text));
    let unlabelled = source(
        SECRET,
        "plain",
        ignition_file("3.2.0", &format!("/{PRIVATE}"), ""),
    );
    api.apply(&tenant, &labelled(unlabelled, LABEL, "no"));
    let own = json!({"secretKeyRef": {"name": "victim-user-data", "key": "userData"}});
    let mut seen = Vec::new();
    for (name, spec, reason, words) in [
        (
            "pool",
            json!({"pool": pool}),
            "PoolForbidden",
            "may not use pools",
        ),
        (
            "plain",
            json!({"ignitionFrom": [from_secret("plain")]}),
            "SourceNotFound",
            "there is no Secret",
        ),
        (
            "absent",
            json!({"ignitionFrom": [from_secret("absent")]}),
            "SourceNotFound",
            "there is no Secret",
        ),
        (
            "own",
            json!({"ignitionFrom": [own]}),
            "SourceNotFound",
            "there is no Secret",
        ),
        (
            "copy",
            json!({"ignitionFrom": [from_secret("copy")]}),
            "SourceIsPointer",
            "is a pointer",
        ),
    ] {
        api.apply(&tenant, &boot_config(name, spec));
        let request = pointer(name).request();
        seen.push(eventually_ok(words, || {
            let body = request.expecting(503)?.text();
            if body.contains(words) {
                Ok(body)
            } else {
                Err(body)
            }
        }));
        eventually_eq("the reason", json!(reason), || {
            kindling_tests::condition(&api.wait_for(BOOT_CONFIG, &tenant, name), "ConfigValid")["reason"]
                .clone()
        });
    }
    assert_eq!(seen[1].replace("plain", "absent"), seen[2]);
    seen.extend(
        [BOOT_CONFIG, Kind("v1", "Event")].map(|kind| json!(api.list(kind, &tenant)).to_string()),
    );
    seen.extend(daemons.iter().map(|daemon| daemon.log()));
    for text in seen {
        assert!(
            !text.contains(PRIVATE) && !text.contains(&victim.token),
            "{text}"
        );
    }
}

#[test]
fn secret_sources_can_be_turned_off() {
    let site = Site::shared();
    for (kind, name, from) in [
        (SECRET, "a", from_secret("a")),
        (CONFIG_MAP, "b", from_config_map("b")),
    ] {
        site.apply(&source(kind, name, ignition_file("3.2.0", "/etc/a", "a")));
        site.apply(&boot_config(name, json!({"ignitionFrom": [from]})));
    }
    let _daemons = [
        site.secretgen().start(),
        site.mcs().arg("--secret-sources=false").start(),
    ];
    site.pointer("b").request().until_status(200);
    let body = site.pointer("a").request().until_status(503).text();
    assert!(body.contains("--secret-sources=false"), "{body}");
}

#[test]
fn no_error_quotes_a_secret_but_one_in_a_config_map_is_explained() {
    let link = json!({"ignition": {"version": "3.4.0"}, "storage": {"links": [{"path": "/etc", "target": PRIVATE}]}});
    let newer = json!({"ignition": {"version": "3.4.0"}, "storage": {"luks": [{"name": PRIVATE, "device": "/dev/a"}]}});
    let contents = [broken_contents(), vec![link.to_string(), newer.to_string()]].concat();
    let check = |kind, from: fn(&str) -> Value| {
        let folder = Folder::empty();
        for (index, text) in contents.iter().enumerate() {
            let name = format!("n{index}");
            folder.apply(&source(kind, &name, text));
            let spec = json!({"hostname": name, "pointer": {"ignitionVersion": "3.1.0"}, "ignitionFrom": [from(&name)]});
            folder.apply(&boot_config(&name, spec));
        }
        let outcome = kindling()
            .args(["check", "--spec", "3.1.0"])
            .arg(&folder.manifests)
            .run();
        assert_eq!(outcome.code, Some(1), "{}", outcome.stderr);
        outcome.stdout + &outcome.stderr
    };
    let report = check(SECRET, from_secret);
    assert!(
        (0..contents.len()).all(|index| report.contains(&format!("Secret default/n{index}"))),
        "{report}"
    );
    assert!(
        !report.contains(PRIVATE) && !report.contains("storage."),
        "{report}"
    );
    assert!(check(CONFIG_MAP, from_config_map).contains(PRIVATE));
}

#[test]
fn diff_masks_what_comes_from_a_secret() {
    let [old, new] = ["old", "new"].map(|age| {
        let (folder, text) = (Folder::empty(), format!("{PRIVATE}{age}"));
        let mut config = ignition_file("3.4.0", "/etc/motd", &text);
        config["kernelArguments"] = json!({"shouldExist": [text]});
        config["passwd"] = json!({"users": [{"name": "core", "gecos": text}]});
        config["systemd"] =
            json!({"units": [{"name": "a.service", "contents": format!("[Unit]\nDescription={text}")}]});
        folder.apply(&source(SECRET, "a", config));
        folder.apply(&boot_config("a", json!({"ignitionFrom": [from_secret("a")]})));
        folder
    });
    let diff = |flags: &[&str]| {
        kindling()
            .arg("diff")
            .args([&old.manifests, &new.manifests])
            .args(flags)
            .run()
            .stdout
    };
    let masked = diff(&[]);
    assert!(
        masked.contains("/etc/motd") && !masked.contains(PRIVATE),
        "{masked}"
    );
    assert_eq!(diff(&["--show-secrets"]).matches(PRIVATE).count(), 8);
}

/// A malformed MachineConfig, profile and BootConfig arrive among two thousand sound objects.
#[test]
fn malformed_objects_among_thousands_stop_only_their_users() {
    const EACH: usize = 1000;
    // Other tests' daemons would have to read all these MachineConfigs.
    let site = Site::on(Cluster::private(&[Crds::Kindling, Crds::MachineConfig]));
    let file = |path| ignition_file("3.2.0", path, "x");
    small_pool("good")
        .iter()
        .chain(&small_pool("bad"))
        .for_each(|object| drop(site.apply(object)));
    let selecting = |host: &str, path| json!({"selector": {"matchLabels": {"host": host}}, "ignition": file(path)});
    std::thread::scope(|threads| {
        for start in 0..4 {
            let site = &site;
            threads.spawn(move || {
                for name in (start..EACH).step_by(4).map(|index| format!("n{index}")) {
                    site.api().apply(
                        "",
                        &manifests::machine_config(&name, "other", file("/etc/a")),
                    );
                    site.apply(&boot_profile(&name, selecting(&name, "/etc/own")));
                }
            });
        }
    });
    let host = |name: &str, spec| site.apply(&labelled(boot_config(name, spec), "host", name));
    let sound: Vec<_> = (0..EACH)
        .step_by(25)
        .map(|index| format!("n{index}"))
        .collect();
    sound
        .iter()
        .for_each(|name| drop(host(name, json!({"pool": "good"}))));
    let _daemons = site.start();
    site.apply(&broken_machine_config("bad"));
    site.apply(&boot_profile("broken", selecting("of-profile", "relative")));
    for (name, spec, culprit) in [
        ("of-pool", json!({"pool": "bad"}), "50-broken-bad"),
        ("of-profile", json!({"pool": "good"}), "/broken"),
        (
            "itself",
            json!({"ignition": {"ignition": {"version": 3}, "storage": []}}),
            "/itself",
        ),
    ] {
        host(name, spec);
        let request = site.pointer(name).request();
        // With thousands of objects, the consistent reads may outlast the first request.
        let body = kindling_tests::eventually("the machine's own reason", || {
            Some(request.until_status(503).text()).filter(|body| !body.starts_with("NotReady"))
        });
        let condition = site
            .wait_for_condition(name, "ConfigValid", "False")
            .to_string();
        assert!(
            body.contains(culprit) && condition.contains(culprit),
            "{body} {condition}"
        );
    }
    for name in &sound {
        let body = site.pointer(name).request().until_status(200).text();
        assert!(
            body.contains("/etc/own") && body.contains("/etc/motd"),
            "{body}"
        );
    }
    site.apply(&manifests::machine_config(
        "50-broken",
        "bad",
        file("/etc/fixed"),
    ));
    site.apply(&boot_profile(
        "broken",
        selecting("of-profile", "/etc/fixed"),
    ));
    host("itself", json!({"ignition": file("/etc/fixed")}));
    for name in ["of-pool", "of-profile", "itself"] {
        assert!(
            site.pointer(name)
                .request()
                .until_status(200)
                .text()
                .contains("/etc/fixed")
        );
    }
}
