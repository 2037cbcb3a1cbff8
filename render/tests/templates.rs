//! Values and templates, from objects to what a machine is served.

use kindling_render::{Rendered, Renderer, early};
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::Kind;
use kindling_schemas::world::{Change, MachineInputs, PoolAccess};
use kindling_schemas::{Key, World, names};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn put(kind: Kind, name: &str, mut object: Value) -> Change {
    object["metadata"]["namespace"] = "lab".into();
    object["metadata"]["name"] = name.into();
    Change::Put(kind.decode(&object))
}

fn config(name: &str, spec: Value) -> Change {
    put(Kind::BootConfig, name, json!({"spec": spec}))
}

/// Makes a profile that selects every machine, and is templated unless it says otherwise.
fn profile(name: &str, mut spec: Value) -> Change {
    spec["selector"] = json!({});
    spec["templated"] = spec["templated"].as_bool().unwrap_or(true).into();
    put(Kind::BootProfile, name, json!({"spec": spec}))
}

fn source(kind: Kind, name: &str, text: &str) -> Change {
    let field = if kind == Kind::Secret {
        "stringData"
    } else {
        "data"
    };
    let object = json!({"metadata": {"labels": {names::SOURCE: "true"}}, field: {"k": text}});
    put(kind, name, object)
}

fn world(changes: impl IntoIterator<Item = Change>) -> World {
    let mut world = World::new(PoolAccess {
        namespaces: Default::default(),
        everywhere: false,
    });
    world.apply(changes);
    world
}

fn inputs(world: &World, name: &str) -> MachineInputs {
    world.inputs(world.get(&Key::new("lab", name)).unwrap())
}

fn render(world: &World, name: &str) -> Rendered {
    Renderer::default().machine(&inputs(world, name))
}

fn errors(world: &World, name: &str) -> Vec<String> {
    let rendered = render(world, name);
    let errors = Vec::from_iter(rendered.errors().map(ToString::to_string));
    assert_eq!(rendered.body(Spec::LATEST).is_ok(), errors.is_empty());
    errors
}

#[track_caller]
fn served(world: &World, name: &str) -> Value {
    serde_json::from_slice(&render(world, name).body(Spec::LATEST).unwrap().to_vec()).unwrap()
}

/// Returns an Ignition config with one unit, whose description is the text.
fn unit(name: &str, text: &str) -> Value {
    let contents = format!("[Unit]\nDescription=<{text}>\n");
    json!({"ignition": {"version": "3.4.0"}, "systemd": {"units": [{"name": name, "contents": contents}]}})
}

#[track_caller]
fn descriptions(world: &World, name: &str) -> Vec<String> {
    let config = served(world, name);
    let units = config["systemd"]["units"].as_array().unwrap().iter();
    let texts = units.filter_map(|unit| {
        let contents = unit["contents"].as_str()?;
        contents
            .strip_prefix("[Unit]\nDescription=<")?
            .strip_suffix(">\n")
    });
    texts.map(String::from).collect()
}

fn static_network(ip: &str) -> Value {
    let ipv4 =
        json!({"enabled": true, "address": [{"ip": ip, "prefix-length": "{{ values.prefix }}"}]});
    json!({"nmstate": {"interfaces": [
        {"name": "eth0", "type": "ethernet", "mtu": "{{ values.vlan * 100 }}"},
        {"name": "eth0.{{ values.vlan }}", "type": "vlan", "ipv4": ipv4,
         "vlan": {"base-iface": "eth0", "id": "{{ values.vlan }}"}},
    ]}})
}

fn fleet_profile() -> Change {
    let text = "{{ machine.hostname }} {{ machine.ip }} {{ machine.addresses[0].interface }}";
    let spec = json!({
        "values": {"rack": "r1", "vlan": 40, "prefix": "24"},
        "hostname": "{{ machine.name }}.{{ values.rack }}.{{ machine.namespace }}",
        "network": static_network("10.0.0.{{ values.n }}"),
        "ignition": unit("a.service", text),
    });
    profile("fleet", spec)
}

#[test]
fn one_profile_gives_each_machine_its_own_name_and_address() {
    for os in ["CoreOS", "Flatcar"] {
        let world = world([
            fleet_profile(),
            profile("os", json!({"os": "{{ values.os }}", "values": {"os": os}})),
            config("a", json!({"values": {"n": 1}})),
            config("b", json!({"values": {"n": "2", "rack": "r2", "vlan": 41}})),
        ]);
        assert_eq!(descriptions(&world, "a"), ["a.r1.lab 10.0.0.1 eth0.40"]);
        assert_eq!(descriptions(&world, "b"), ["b.r2.lab 10.0.0.2 eth0.41"]);
        let is_networkd = served(&world, "a")
            .to_string()
            .contains("/etc/systemd/network/");
        assert_eq!(is_networkd, os == "Flatcar");
        // Flatcar's kernel arguments cannot express a VLAN.
        if os == "CoreOS" {
            let line = early::kernel_arguments(&inputs(&world, "b")).0.unwrap();
            assert!(
                line.contains("10.0.0.2") && line.contains("b.r2.lab"),
                "{line}"
            );
        }
    }
}

#[test]
fn the_duplicate_check_sees_expanded_values_and_follows_them() {
    let numbered = |name, n: u8| config(name, json!({"values": {"n": n}}));
    let mut world = world([fleet_profile(), numbered("a", 1), numbered("b", 1)]);
    assert_eq!(errors(&world, "a"), [""; 0]);
    assert!(errors(&world, "b")[0].contains("both have the address 10.0.0.1"));
    let affected = world.apply([numbered("a", 2)]);
    assert!(affected.boot_configs.contains(&Key::new("lab", "b")));
    assert_eq!(errors(&world, "b"), [""; 0]);
}

#[test]
fn the_duplicate_check_sees_a_netboot_mac_address() {
    let netboot = json!({"kernel": "k", "macAddress": "{{ values.mac }}", "args": ["a={{ machine.hostname }}"]});
    let spec = json!({"hostname": "{{ machine.name }}", "netboot": netboot});
    let machine = |name| config(name, json!({"values": {"mac": "52:54:00:aa:bb:cc"}}));
    let world = world([profile("p", spec), machine("a"), machine("b")]);
    assert_eq!(
        Vec::from_iter(inputs(&world, "a").netboot_macs()),
        ["52:54:00:aa:bb:cc"]
    );
    assert_eq!(errors(&world, "a"), [""; 0]);
    assert!(errors(&world, "b")[0].contains("both have the MAC address"));
}

#[test]
fn an_error_names_object_field_and_machine_and_stops_only_that_machine() {
    let world = world([
        fleet_profile(),
        config("good", json!({"values": {"n": 1}})),
        config("bad", json!({})),
    ]);
    assert_eq!(errors(&world, "good"), [""; 0]);
    let start = "BootProfile lab/fleet: spec.network.nmstate.interfaces[1].ipv4.address[0].ip: \
                 values.n is undefined, for machine lab/bad;";
    let errors = errors(&world, "bad");
    assert!(
        matches!(&errors[..], [one] if one.starts_with(start)),
        "{errors:?}"
    );
    assert_eq!(early::kernel_arguments(&inputs(&world, "bad")).0, None);
}

#[test]
fn mistakes_are_refused() {
    for (spec, field, words) in [
        (
            json!({"hostname": "{{ machine.ip }}"}),
            "hostname",
            "comes from them",
        ),
        (
            json!({"hostname": "{{ 'a b' }}"}),
            "hostname",
            "\"a b\" is not a hostname",
        ),
        (
            json!({"hostname": "{{ machine.name"}),
            "hostname",
            "syntax error",
        ),
        (
            json!({"hostname": "{{ machine.name }}", "shared": true}),
            "hostname",
            "shared BootConfig",
        ),
        (
            json!({"hostname": "{{ 'x' * 10**10 }}"}),
            "hostname",
            "limit",
        ),
        (json!({"os": "{{ 'BSD' }}"}), "os", "\"BSD\" is unknown"),
        (
            json!({"time": {"nts": "{{ true }}"}}),
            "time.nts",
            "true or false",
        ),
        (
            json!({"kernelArguments": ["{{ 'a\\nb' }}"]}),
            "kernelArguments[0]",
            "",
        ),
        (
            json!({"kernelArguments": ["ip={{ machine.ip }}"]}),
            "kernelArguments[0]",
            "static address",
        ),
        (
            json!({"values": {"a": "one\ntwo"}}),
            "values.a",
            "control character",
        ),
        (json!({"values": {"a": [1]}}), "values.a", "must be text"),
        (json!({"values": {"a": null}}), "values.a", "has no value"),
        (json!({"pool": "{{ 'worker' }}"}), "pool", ""),
        (
            json!({"proxy": {"httpProxy": "{{ 'http://a' }}"}}),
            "proxy.httpProxy",
            "",
        ),
        (
            json!({"token": {"expiresAfterFetch": "{{ '1h' }}"}}),
            "token",
            "",
        ),
    ] {
        let mut spec = spec;
        spec["templated"] = true.into();
        let errors = errors(&world([config("m", spec.clone())]), "m");
        let start = format!("BootConfig lab/m: spec.{field}");
        assert!(
            matches!(&errors[..], [one] if one.starts_with(&start) && one.contains(words)),
            "{spec}: {errors:?}"
        );
    }
}

#[test]
fn only_a_templated_objects_own_strings_and_config_maps_are_expanded() {
    let text = "{{ machine.name }}";
    let named = |kind: &str, name: &str| json!({kind: {"name": name, "key": "k"}});
    let world = world([
        source(Kind::ConfigMap, "a", &unit("a.service", text).to_string()),
        source(Kind::Secret, "b", &unit("b.service", text).to_string()),
        source(Kind::ConfigMap, "c", &unit("c.service", text).to_string()),
        profile(
            "p",
            json!({"ignitionFrom": [named("configMapKeyRef", "a"), named("secretKeyRef", "b")]}),
        ),
        config(
            "m",
            json!({"ignitionFrom": [named("configMapKeyRef", "c")], "ignition": unit("d.service", text)}),
        ),
    ]);
    assert_eq!(descriptions(&world, "m"), ["m", text, text, text]);
}

#[test]
fn the_digest_follows_labels_and_the_host() {
    let text =
        "{{ machine.labels.zone }} {{ host.name }} {{ host.labels.rack }} {{ machine.providerID }}";
    let machine = |zone: &str| {
        let metadata =
            json!({"labels": {"zone": zone}, "annotations": {names::HOST_FOR: "Metal3Machine/m"}});
        put(Kind::BootConfig, "m", json!({"metadata": metadata}))
    };
    let host = |name: &str, rack: &str| {
        let consumer = json!({"kind": "Metal3Machine", "namespace": "lab", "name": "m"});
        let object =
            json!({"metadata": {"labels": {"rack": rack}}, "spec": {"consumerRef": consumer}});
        put(Kind::BareMetalHost, name, object)
    };
    let spec = json!({"ignition": unit("a.service", text)});
    let mut world = world([profile("p", spec), machine("a"), host("h", "r1")]);
    let moved = vec![
        Change::Remove(Kind::BareMetalHost, Key::new("lab", "h")),
        host("i", "r2"),
    ];
    for (changes, expected) in [
        (vec![machine("b")], "b h r1 metal3://lab/h/m"),
        (vec![host("h", "r2")], "b h r2 metal3://lab/h/m"),
        (moved, "b i r2 metal3://lab/i/m"),
    ] {
        let before = inputs(&world, "m").digest();
        assert!(
            world
                .apply(changes)
                .boot_configs
                .contains(&Key::new("lab", "m"))
        );
        assert_ne!(inputs(&world, "m").digest(), before);
        assert_eq!(descriptions(&world, "m"), [expected]);
    }
}

#[test]
fn a_profile_that_selects_no_machine_is_checked_only_for_syntax() {
    let mut ignition = unit("{{ values.unit }}.service", "");
    ignition["storage"] = json!({"files": [{"path": "{{ values.path }}"}]});
    let spec = json!({"hostname": "{{ values.a }}", "ignition": ignition, "kernelArguments": ["{% if %}"]});
    let problems = kindling_render::check(&world([profile("p", spec)]), None);
    let fields = Vec::from_iter(problems.iter().map(|it| it.field.as_str()));
    assert_eq!(fields, ["spec.kernelArguments[0]"]);
}

/// Returns a profile and its ConfigMap, which have `text` in each of their kinds of string.
fn holding(text: &str, templated: bool) -> [Change; 2] {
    let mut ignition = unit("a.service", text);
    ignition["passwd"] = json!({"users": [{"name": "u", "gecos": text}]});
    let spec = json!({
        "templated": templated,
        "ignition": ignition,
        "files": [{"path": "/etc/a", "content": text}],
        "butane": butane("/etc/b", text),
        "ignitionFrom": [{"configMapKeyRef": {"name": "s", "key": "k"}}],
    });
    let yaml = kindling_schemas::manifest::to_yaml(&unit("b.service", text));
    [profile("p", spec), source(Kind::ConfigMap, "s", &yaml)]
}

/// Returns the value with every string emptied.
fn structure(value: &Value) -> Value {
    match value {
        Value::String(_) => "".into(),
        Value::Array(items) => items.iter().map(structure).collect(),
        Value::Object(map) => map
            .iter()
            .map(|(key, item)| (key.clone(), structure(item)))
            .collect(),
        other => other.clone(),
    }
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "{{ values.other }}",
        "{{ 7 * 7 }}",
        "{% if true %}",
        "{% endraw %}",
        "{#",
        "#}",
        "}}",
        "\"",
        "'",
        "\\",
        "\\n",
        "\",\"mask\":true,\"a\":\"",
        "\"}]}",
        ": ",
        "- ",
        " #",
        "&a",
        "*a",
        "!!int ",
        "---",
        "null",
        "true",
        "007",
        "%0A",
        "<",
        "é",
        "\n",
        "\r",
        "\t",
        "\0",
        "\u{85}",
        "\n[Service]\nExecStart=/bin/sh",
    ];
    let piece =
        prop_oneof![4 => select(Vec::from(pieces)).prop_map(String::from), 1 => "\\PC{0,6}"];
    prop::collection::vec(piece, 0..4).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// A template gives what typing its value in its place gives, in an object that is not templated.
    #[test]
    fn no_value_changes_the_structure_or_is_expanded_twice(text in awkward_text(), is_label: bool) {
        let given = |text: &str| {
            let (metadata, mut values) = (json!({"labels": {"v": text}}), json!({"other": "EXPANDED"}));
            if !is_label {
                values["v"] = text.into();
            }
            let spec = json!({"templated": true, "values": values, "hostname": "{{ machine.name }}"});
            put(Kind::BootConfig, "m", json!({"metadata": metadata, "spec": spec}))
        };
        let template = if is_label { "{{ machine.labels.v }}" } else { "{{ values.v }}" };
        let templated = |text| world(holding(template, true).into_iter().chain([given(text)]));
        let expanded = templated(&text);
        if text.contains(char::is_control) {
            prop_assert!(errors(&expanded, "m")[0].contains("control character"));
        } else {
            let typed = world(holding(&text, false).into_iter().chain([given("")]));
            let config = served(&expanded, "m");
            prop_assert_eq!(&config, &served(&typed, "m"));
            prop_assert_eq!(structure(&config), structure(&served(&templated("plain"), "m")));
            prop_assert_eq!(descriptions(&expanded, "m"), [text.clone(), text.clone()]);
            for path in ["/etc/a", "/etc/b"] {
                prop_assert_eq!(&file(&expanded, "m", path).1, &text);
            }
        }
    }
}

/// Returns the mode and the text of a served file.
#[track_caller]
fn file(world: &World, name: &str, path: &str) -> (u64, String) {
    let config = served(world, name);
    let mut files = config["storage"]["files"].as_array().unwrap().iter();
    let file = files.find(|file| file["path"] == path).expect(path);
    let contents = serde_json::from_value(file["contents"].clone()).unwrap();
    let bytes = ignition::decode(&contents).unwrap().unwrap();
    (
        file["mode"].as_u64().unwrap_or(0o644),
        String::from_utf8(bytes).unwrap(),
    )
}

fn butane(path: &str, text: &str) -> Value {
    let file = json!({"path": path, "contents": {"inline": text}});
    json!({"variant": "fcos", "version": "1.4.0", "storage": {"files": [file]}})
}

#[test]
fn files_and_butane_are_templates_but_what_content_from_brings_in_is_not() {
    let text = "{{ machine.name }}";
    let named = |name: &str| json!({"configMapKeyRef": {"name": name, "key": "k"}});
    let spec = json!({
        "values": {"mode": "0640"},
        "files": [
            {"path": "/etc/{{ machine.name }}", "content": text, "mode": "{{ values.mode }}"},
            {"path": "/etc/copied", "contentFrom": named("text")},
        ],
        "butane": butane("/etc/setting", text),
        "ignitionFrom": [named("butane")],
    });
    let world = world([
        profile("p", spec),
        source(Kind::ConfigMap, "text", text),
        source(
            Kind::ConfigMap,
            "butane",
            &butane("/etc/source", text).to_string(),
        ),
        config("m", json!({})),
    ]);
    assert_eq!(file(&world, "m", "/etc/m"), (0o640, "m".into()));
    for (path, expected) in [
        ("/etc/copied", text),
        ("/etc/setting", "m"),
        ("/etc/source", "m"),
    ] {
        assert_eq!(file(&world, "m", path).1, expected, "{path}");
    }
}

#[test]
fn a_template_may_name_a_source_for_each_machine() {
    let named = json!({"secretKeyRef": {"name": "{{ machine.name }}-key", "key": "k"}});
    let spec = json!({"files": [{"path": "/etc/key", "contentFrom": named}]});
    let mut world = world([
        profile("p", spec),
        source(Kind::Secret, "a-key", "of a"),
        config("a", json!({})),
        config("b", json!({})),
        put(
            Kind::BootConfigTemplate,
            "t",
            json!({"spec": {"template": {}}}),
        ),
    ]);
    assert_eq!(file(&world, "a", "/etc/key").1, "of a");
    assert!(errors(&world, "b")[0].contains("there is no Secret lab/b-key"));
    let affected = world.apply([source(Kind::Secret, "b-key", "of b")]);
    assert!(affected.boot_configs.contains(&Key::new("lab", "b")));
    assert_eq!(file(&world, "b", "/etc/key").1, "of b");
    world.add_stand_ins();
    assert_eq!(errors(&world, "t-xxxxx"), [""; 0]);
}

#[test]
fn a_stand_in_has_an_example_for_an_address_from_a_pool() {
    let pool =
        json!({"apiGroup": "ipam.cluster.x-k8s.io", "kind": "InClusterIPPool", "name": "lab"});
    let spec = json!({
        "network": {"addressesFromPools": [{"interface": "eth1", "poolRef": pool}]},
        "ignition": unit("a.service", "{{ machine.addresses[0].interface }} {{ machine.ip }}"),
    });
    let mut world = world([
        profile("p", spec),
        config("real", json!({})),
        put(
            Kind::BootConfigTemplate,
            "t",
            json!({"spec": {"template": {}}}),
        ),
    ]);
    world.add_stand_ins();
    assert!(descriptions(&world, "t-xxxxx")[0].starts_with("eth1 192.0.2."));
    let reasons = Vec::from_iter(render(&world, "real").errors().map(|it| it.reason));
    assert_eq!(reasons, ["AddressPending"]);
}

#[test]
fn a_forgotten_templated_is_a_warning() {
    for (templated, text, expected) in [
        (json!(null), "{{ machine.name }}", &["NotTemplated"][..]),
        (json!(false), "{{ machine.name }}", &[]),
        (json!(null), "{{ .Values.name }}", &[]),
    ] {
        let spec = json!({"templated": templated, "ignition": unit("a.service", text)});
        let world = world([config("m", spec)]);
        assert_eq!(descriptions(&world, "m"), [text]);
        assert_eq!(
            Vec::from_iter(render(&world, "m").diagnostics().map(|it| it.reason)),
            expected
        );
    }
}

#[test]
fn a_value_that_is_a_fraction_is_a_warning() {
    let spec = json!({"templated": true, "values": {"a": 1.30, "b": "1.30", "c": 1}, "ignition": unit("a.service", "{{ values.a }}")});
    let world = world([config("m", spec)]);
    assert_eq!(descriptions(&world, "m"), ["1.3"]);
    let rendered = render(&world, "m");
    let fields = Vec::from_iter(rendered.diagnostics().map(|it| &it.field));
    assert_eq!(fields, ["spec.values.a"]);
}

#[test]
fn a_mode_from_a_value_must_show_that_it_is_octal() {
    let files = json!([{"path": "/etc/a", "content": "", "mode": "{{ values.mode }}"}]);
    let errors_with = |mode: Value| {
        let spec = json!({"spec": {"values": {"mode": mode}}});
        let machine = put(Kind::BootConfig, "m", spec);
        errors(
            &world([profile("p", json!({"files": files})), machine]),
            "m",
        )
    };
    assert_eq!(errors_with(json!("0644")), [""; 0]);
    let refused = errors_with(json!(0o644));
    assert!(
        matches!(&refused[..], [one] if one.contains("put it in quotes")),
        "{refused:?}"
    );
}

#[test]
fn an_edit_to_a_profile_finds_new_duplicates_and_concerns_its_machines_whatever_it_changes() {
    let machine = |name| put(Kind::BootConfig, name, json!({"spec": {}}));
    let version = |hostname: &str, text: &str| {
        let files = json!([{"path": "/etc/a", "content": text}]);
        profile("p", json!({"hostname": hostname, "files": files}))
    };
    let mut world = world([
        version("{{ machine.name }}", "1"),
        machine("m"),
        machine("n"),
    ]);
    for (hostname, text, duplicates) in [
        ("{{ machine.name }}", "2", 0),
        ("{{ machine.namespace }}", "2", 1),
        ("{{ machine.namespace }}", "3", 1),
        ("{{ machine.name }}", "4", 0),
    ] {
        let affected = world.apply([version(hostname, text)]);
        assert_eq!(affected.boot_configs.len(), 2);
        assert_eq!(errors(&world, "n").len(), duplicates, "{hostname} {text}");
    }
}
