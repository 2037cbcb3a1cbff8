//! What one machine may cost: each limit applies to the sum of its layers and sources.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use kindling_render::{Rendered, Renderer};
use kindling_schemas::ignition::{Spec, data_url};
use kindling_schemas::kinds::Kind;
use kindling_schemas::limits::{MAX_CLAIMS, MAX_PROBLEMS, MAX_PROFILES};
use kindling_schemas::world::{Change, PoolAccess};
use kindling_schemas::{Key, World, names};
use serde_json::{Value, json};

/// Renders BootConfig `lab/m` with this spec, under profiles `p000`, `p001` and so on. The source is key `k` of
/// both the ConfigMap and the Secret `s`.
fn render(profiles: &[Value], spec: Value, source: &str) -> Rendered {
    let put = |kind: Kind, name: &str, mut object: Value| {
        let labels = json!({names::SOURCE: "true"});
        object["metadata"] = json!({"namespace": "lab", "name": name, "labels": labels});
        Change::Put(kind.decode(&object))
    };
    let mut changes = vec![
        put(Kind::BootConfig, "m", json!({"spec": spec})),
        put(Kind::ConfigMap, "s", json!({"data": {"k": source}})),
        put(Kind::Secret, "s", json!({"stringData": {"k": source}})),
    ];
    for (index, mut spec) in profiles.iter().cloned().enumerate() {
        spec["selector"] = json!({});
        changes.push(put(
            Kind::BootProfile,
            &format!("p{index:03}"),
            json!({"spec": spec}),
        ));
    }
    let mut world = World::new(PoolAccess {
        namespaces: Default::default(),
        everywhere: false,
    });
    world.apply(changes);
    Renderer::default().machine(&world.inputs(world.get(&Key::new("lab", "m")).unwrap()))
}

#[track_caller]
fn assert_refused(rendered: &Rendered, place: &str, limit: &str) {
    let errors: Vec<_> = rendered.errors().map(ToString::to_string).collect();
    assert!(
        matches!(&errors[..], [one] if one.starts_with(place) && one.contains(limit)),
        "{errors:#?}"
    );
}

#[track_caller]
fn served(rendered: &Rendered) -> Value {
    serde_json::from_slice(&rendered.body(Spec::V3_4).unwrap().to_vec()).unwrap()
}

fn named(reference: &str, times: usize) -> Value {
    json!({"ignitionFrom": vec![json!({reference: {"name": "s", "key": "k"}}); times]})
}

fn list(count: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..count).map(item).collect()
}

fn with_storage(storage: Value) -> Value {
    json!({"ignition": {"version": "3.4.0"}, "storage": storage})
}

fn nmstate(state: Value) -> Value {
    json!({"network": {"nmstate": state}})
}

#[test]
fn only_so_many_profiles_may_select_a_machine() {
    let profiles = vec![json!({"hostname": "a"}); MAX_PROFILES + 1];
    served(&render(&profiles[1..], json!({}), ""));
    assert_refused(
        &render(&profiles, json!({}), ""),
        "BootConfig lab/m: metadata.labels",
        "limit of 128",
    );
}

#[test]
fn layers_that_each_fit_are_refused_together() {
    let many = json!({"kernelArguments": vec!["quiet"; 70_000]});
    let rendered = render(&[many.clone(), many.clone()], many, "");
    assert_refused(
        &rendered,
        "BootConfig lab/m: spec: ",
        "200000 keys and values",
    );
    let long = json!({"trustBundle": " ".repeat(6 << 20)});
    assert_refused(
        &render(&vec![long; 3], json!({}), ""),
        "BootProfile lab/p002: spec: ",
        "16 MiB",
    );
}

#[test]
fn a_source_counts_each_time_that_it_is_named_with_its_aliases_expanded() {
    let source = format!(
        "ignition: {{version: 3.4.0}}\nx: &x [{}]\ny: [{}]",
        vec!["0"; 100].join(","),
        vec!["*x"; 200].join(",")
    );
    for (reference, kind) in [("configMapKeyRef", "ConfigMap"), ("secretKeyRef", "Secret")] {
        let passes = |times| {
            let rendered = render(&[], named(reference, times), &source);
            let mut errors = rendered.errors().map(ToString::to_string);
            errors.any(|error| error.starts_with(&format!("{kind} lab/s: data.k: with this")))
        };
        assert_eq!([passes(8), passes(16)], [false, true], "{kind}");
    }
}

#[test]
fn references_and_documents_both_count_as_sources() {
    let (config, full) = ("ignition: {version: 3.4.0}\n", named("configMapKeyRef", 64));
    served(&render(std::slice::from_ref(&full), full.clone(), config));
    let rendered = render(&[full.clone(), full], named("configMapKeyRef", 1), config);
    assert_refused(
        &rendered,
        "BootConfig lab/m: spec.ignitionFrom",
        "limit of 128",
    );
    let rendered = render(
        &[],
        named("configMapKeyRef", 2),
        &vec![config; 65].join("---\n"),
    );
    assert_refused(&rendered, "ConfigMap lab/s: data.k", "limit of 128");
}

#[test]
fn gzip_payloads_are_summed_over_layers_and_sources() {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&vec![0; 1 << 20]).unwrap();
    let contents =
        json!({"source": data_url(&encoder.finish().unwrap().repeat(33)), "compression": "gzip"});
    let config = with_storage(json!({"files": [{"path": "/a", "contents": contents}]}));
    let layer = json!({"ignition": config});
    let rendered = render(std::slice::from_ref(&layer), layer.clone(), "");
    assert_refused(
        &rendered,
        "BootConfig lab/m: spec.ignition.storage.files[0]",
        "limit of 64 MiB",
    );
    let rendered = render(&[layer], named("secretKeyRef", 1), &config.to_string());
    assert_refused(&rendered, "Secret lab/s: data.k", "limit of 64 MiB");
}

#[test]
fn long_lists_below_the_limit_are_served_whole_and_in_order() {
    let words = |stem: &str| list(40_000, |n| format!("{stem}{}", n % 30_000).into());
    let machine_config = json!({"kind": "MachineConfig", "spec": {"kernelArguments": words("m")}});
    let mut spec = named("configMapKeyRef", 1);
    spec["kernelArguments"] = words("k");
    spec["proxy"] = json!({"httpProxy": "http://proxy.example.com", "noProxy": words("h")});
    let config = served(&render(&[], spec, &machine_config.to_string()));
    let expected = list(60_000, |n| {
        format!("{}{}", ["k", "m"][n / 30_000], n % 30_000).into()
    });
    assert!(config["kernelArguments"]["shouldExist"] == expected);
    assert_eq!(config.to_string().matches("h29999").count(), 4);
}

#[test]
fn a_machine_lists_only_so_many_problems() {
    let bad = |count| list(count, |n| format!("bad {n}").into());
    let files = list(5000, |n| json!({"path": format!("relative{n}")}));
    let interfaces = list(1000, |n| json!({"name": format!("e{n}"), "mtuu": 1}));
    for spec in [
        json!({"sshAuthorizedKeys": bad(5000), "time": {"servers": bad(5000)}}),
        json!({"sshAuthorizedKeys": vec![1; 5000]}),
        json!({"requiredProfiles": bad(5000)}),
        json!({"ignition": with_storage(json!({"files": files}))}),
        nmstate(json!({"interfaces": interfaces})),
    ] {
        let rendered = render(&[], spec, "");
        let errors: Vec<_> = rendered.errors().collect();
        assert_eq!(errors.len(), MAX_PROBLEMS + 1);
        assert_eq!(errors[MAX_PROBLEMS].reason, "TooManyProblems");
    }
}

#[test]
fn nmstate_is_limited_in_all_layers_together() {
    let interfaces = |stem: &str| {
        nmstate(json!({"interfaces": list(600, |n| json!({"name": format!("{stem}{n}")}))}))
    };
    let own = "BootConfig lab/m: spec.network.nmstate";
    let rendered = render(&[interfaces("a")], interfaces("b"), "");
    assert_refused(&rendered, &format!("{own}.interfaces"), "at most 1024");
    let rendered = render(&vec![interfaces("a"); 16], interfaces("a"), "");
    assert_refused(&rendered, own, "30000 keys and values");
    let long = nmstate(json!({"interfaces": [{"name": "e", "description": "x".repeat(1025)}]}));
    assert_refused(
        &render(&[], long, ""),
        &format!("{own}.interfaces[0].description"),
        "at most 1024",
    );
    let search = nmstate(json!({"dns-resolver": {"config": {"search": vec!["example.com"; 33]}}}));
    assert_refused(
        &render(&[], search, ""),
        &format!("{own}.dns-resolver.config.search"),
        "at most 32",
    );
}

#[test]
fn the_largest_network_is_served() {
    let interfaces = list(1024, |n| {
        let address = json!({"ip": format!("10.{}.{}.2", n / 256, n % 256), "prefix-length": 24});
        json!({"name": format!("e{n}"), "ipv4": {"address": [address]}})
    });
    let routes = list(1024, |n| {
        let (destination, gateway) = (
            format!("11.{}.{}.0/24", n / 256, n % 256),
            format!("10.{}.{}.1", n / 256, n % 256),
        );
        json!({"destination": destination, "next-hop-address": gateway, "next-hop-interface": format!("e{n}")})
    });
    let network = nmstate(json!({"interfaces": interfaces, "routes": {"config": routes}}));
    for os in ["CoreOS", "Flatcar"] {
        let rendered = render(&[json!({"os": os})], network.clone(), "");
        assert_eq!(rendered.diagnostics().next(), None);
        assert_eq!(
            served(&rendered)["storage"]["files"]
                .as_array()
                .unwrap()
                .len(),
            1024
        );
    }
}

#[test]
fn a_machine_has_only_so_many_addresses() {
    let lines =
        (1..=MAX_CLAIMS + 1).map(|n| format!("address{n}=10.0.{}.{}/8\n", n / 256, n % 256));
    let text = format!(
        "[connection]\nid=a\ntype=ethernet\n[ipv4]\n{}",
        lines.collect::<String>()
    );
    let rendered = render(&[], json!({"network": {"keyfiles": {"a": text}}}), "");
    assert_refused(&rendered, "BootConfig lab/m: spec.network", "limit of 1024");
}

#[test]
fn what_an_old_spec_would_multiply_is_refused() {
    let own = "BootConfig lab/m: spec.ignition.storage";
    let file = json!({"path": format!("/{}", "a".repeat(1 << 20)), "append": vec![json!({"source": "data:,"}); 17]});
    let rendered = render(
        &[],
        json!({"ignition": with_storage(json!({"files": [file]}))}),
        "",
    );
    assert_refused(&rendered, &format!("{own}.files[0].append"), "16 MiB");
    let filesystems = list(257, |n| json!({"device": format!("/dev/d{n}")}));
    let rendered = render(
        &[],
        json!({"ignition": with_storage(json!({"filesystems": filesystems}))}),
        "",
    );
    assert_refused(
        &rendered,
        &format!("{own}.filesystems[256]"),
        "limit of 256",
    );
}
