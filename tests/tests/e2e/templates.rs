//! Values and templates, from the API server to the files that Ignition writes.

use kindling_tests::kind::{BOOT_PROFILE, MACHINE};
use kindling_tests::manifests::{boot_config, boot_profile, labelled, object};
use kindling_tests::{Folder, Run, Site, docs, eventually, kindling, nmcli_read, write_file};
use serde_json::{Value, json};

use crate::cluster::add_pool;
use crate::machine_api::{PLACEHOLDER, create};
use crate::stand_ins::machine_set;

#[test]
fn each_machine_of_a_set_boots_with_its_own_name_from_one_profile() {
    let site = Site::shared();
    let mut set = machine_set("edge", PLACEHOLDER);
    let template = labelled(
        set["spec"]["template"].take(),
        "kindling.dev/pool",
        &add_pool(&site, "worker"),
    );
    set["spec"]["template"] = template.clone();
    site.apply(&set);
    let contents = "[Service]\nExecStart=/bin/echo {{ machine.name }} {{ machine.hostname }}\n";
    let unit = json!({"name": "hello.service", "contents": contents});
    let spec = json!({
        "selector": {"matchLabels": {"site": "edge"}},
        "templated": true,
        "hostname": "{{ machine.name }}.{{ machine.labels.site }}.{{ values.domain }}",
        "ignition": {"ignition": {"version": "3.2.0"}, "systemd": {"units": [unit]}},
    });
    site.apply(&boot_profile("edge", spec));
    let _daemons = site.start();

    // The set's controller makes each Machine from the template, and the API server names it.
    let mut machine = object(MACHINE, "", template);
    machine["metadata"]["generateName"] = "edge-".into();
    let names = [(); 2].map(|()| {
        let created = create(&site, &site.namespace, &machine, "").json();
        created["metadata"]["name"].as_str().unwrap().to_owned()
    });
    let pointers = names.each_ref().map(|name| site.provider_pointer(name));
    let error = format!(
        "spec.hostname: values.domain is undefined, for machine {}/{}",
        site.namespace, names[0]
    );
    site.wait_for_condition(&names[0], "ConfigValid", "False");
    eventually("a 503 that names the value", || {
        let response = pointers[0].request().expecting(503).ok()?;
        response.text().contains(&error).then_some(())
    });

    let values = json!({"spec": {"values": {"domain": "example.com"}}});
    site.patch(BOOT_PROFILE, "edge", &values);
    for (name, pointer) in names.iter().zip(&pointers) {
        let (root, hostname) = (pointer.boot(), format!("{name}.edge.example.com"));
        assert_eq!(root.read("/etc/hostname"), format!("{hostname}\n"));
        assert_eq!(
            root.read("/etc/systemd/system/hello.service"),
            format!("[Service]\nExecStart=/bin/echo {name} {hostname}\n")
        );
    }
    let mut render = kindling();
    render.args(["render", "--machine", "edge", "-n", &site.namespace]);
    let config = render
        .env("KUBECONFIG", &site.cluster.kubeconfig)
        .run()
        .success();
    assert!(
        config.contains("echo edge-xxxxx edge-xxxxx.edge.example.com"),
        "{config}"
    );
}

#[test]
fn explain_shows_each_value_and_where_it_came_from() {
    let folder = Folder::empty();
    folder.apply(&boot_profile(
        "p",
        json!({"selector": {}, "values": {"rack": "r1", "vlan": 40}}),
    ));
    folder.apply(&boot_config("a", json!({"values": {"rack": "r2"}})));
    let explain = |flags: &[&str]| {
        let mut command = kindling();
        command
            .current_dir(&folder.manifests)
            .args(["explain", ".", "--machine", "a"]);
        command.args(flags).run().success()
    };
    let text = Vec::from_iter(explain(&[]).split_whitespace()).join(" ");
    let expected = "value rack lost BootProfile default/p ./BootProfile-p.yaml:8 gave \"r1\" \
                    kept BootConfig default/a ./BootConfig-a.yaml:7 gave \"r2\" value vlan kept";
    assert!(text.contains(expected), "{text}");
    let all: Value = serde_json::from_str(&explain(&["-ojson"])).unwrap();
    let rack = &all["values"][0];
    assert_eq!([&rack["name"], &rack["value"]], ["rack", "r2"]);
    assert_eq!(rack["sources"][0]["field"], "spec.values.rack");
}

#[test]
fn a_named_butane_file_is_a_template_and_the_files_that_it_brings_in_are_not() {
    let folder = Folder::empty();
    let butane = "variant: fcos\nversion: 1.4.0\nstorage:\n  files:\n  \
                  - path: /etc/inline\n    mode: 0640\n    contents:\n      inline: |\n        {{ values.rack }}\n  \
                  - {path: /etc/local, contents: {local: text}}\n";
    write_file(folder.manifests.join("base.bu"), butane);
    write_file(folder.manifests.join("text"), "{{ values.rack }}");
    write_file(folder.manifests.join("keys/a.key"), "{{ of a }}");
    let key = json!({"path": "/etc/key", "contentFrom": {"file": "keys/{{ machine.name }}.key"}});
    let spec = json!({"selector": {}, "templated": true, "ignitionFrom": [{"file": "base.bu"}], "files": [key]});
    folder.apply(&boot_profile("p", spec));
    folder.apply(&boot_config("a", json!({})));
    let check = kindling()
        .current_dir(&folder.manifests)
        .args(["check", "."])
        .run();
    for text in [
        "base.bu:8:7: error: ",
        "values.rack is undefined, for machine default/a",
    ] {
        assert!(check.stdout.contains(text), "{check:?}");
    }

    folder.apply(&boot_config("a", json!({"values": {"rack": "007"}})));
    let _server = folder.start();
    let root = folder.pointer("default", "a").boot();
    assert_eq!(
        (root.read("/etc/inline"), root.mode("/etc/inline")),
        ("007\n".into(), 0o640)
    );
    assert_eq!(root.read("/etc/local"), "{{ values.rack }}");
    assert_eq!(root.read("/etc/key"), "{{ of a }}");
}

#[test]
fn the_readmes_example_gives_its_host_a_name_an_address_and_a_file() {
    let folder = Folder::empty();
    for object in docs::manifests("README.md") {
        folder.apply(&object);
    }
    let _server = folder.start();
    let root = folder.pointer("default", "worker-0").boot();
    assert_eq!(root.read("/etc/hostname"), "worker-0.example.com\n");
    assert_eq!(root.read("/etc/motd"), "This is worker-0, at 192.0.2.10.\n");
    let keyfile = root.read("/etc/NetworkManager/system-connections/eno1.nmconnection");
    assert_eq!(nmcli_read(&keyfile)["ipv4.address1"], "192.0.2.10/24");
}
