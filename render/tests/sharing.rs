//! A machine borrows most of its config from the pool. That must never show in the result.

use std::collections::BTreeSet;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use kindling_render::{Rendered, Renderer};
use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::Kind;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::{Change, PoolAccess};
use kindling_schemas::{Key, World};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Few enough that layers often meet, and chosen so that they can clash in every way that Ignition knows.
const PATHS: &[&str] = &[
    "/etc/a",
    "/etc/a/b",
    "/etc/c",
    "/var/d",
    "/etc/systemd/system/a.service",
    "/etc/systemd/system/b.service.d/x.conf",
];

fn layer(tag: &'static str) -> impl Strategy<Value = Value> {
    let nodes = (subsequence(PATHS, 0..3), prop::collection::vec(0..5, 3));
    (nodes, subsequence(&["a.service", "b.service", "c.service"], 0..3), 0..3, 0..6).prop_map(
        move |((paths, kinds), units, unit_kind, extra)| {
            let mut storage = json!({"files": [], "directories": [], "links": []});
            for (path, kind) in paths.into_iter().zip(kinds) {
                let (list, entry) = match kind {
                    0 => ("directories", json!({"path": path})),
                    1 => ("links", json!({"path": path, "target": "/tmp"})),
                    2 => ("files", json!({"path": path, "mode": 384})),
                    _ => ("files", json!({"path": path, "overwrite": true, "contents": {"source": format!("data:,{tag}")}})),
                };
                storage[list].as_array_mut().unwrap().push(entry);
            }
            if extra == 0 {
                storage["filesystems"] = json!([{"device": "/dev/sdb", "format": "xfs", "path": "/var"}]);
            }
            let contents = format!("[Unit]\nDescription={tag}\n");
            let unit = |name| match unit_kind {
                0 => json!({"name": name, "contents": contents}),
                1 => json!({"name": name, "dropins": [{"name": "x.conf", "contents": contents}]}),
                _ => json!({"name": name, "mask": true}),
            };
            let units: Vec<_> = units.into_iter().map(unit).collect();
            json!({"ignition": {"version": "3.4.0"}, "storage": storage, "systemd": {"units": units}})
        },
    )
}

fn rendered(layers: &[Value; 3]) -> Rendered {
    let mut world = World::new(PoolAccess {
        namespaces: BTreeSet::new(),
        everywhere: true,
    });
    let meta = json!({"name": "x", "namespace": "lab", "labels": {"a": "b"}});
    let specs = [
        (
            Kind::Pool,
            json!({"machineConfigSelector": {"matchLabels": {"a": "b"}}}),
        ),
        (Kind::MachineConfig, json!({"config": layers[0]})),
        (
            Kind::BootProfile,
            json!({"selector": {}, "ignition": layers[1]}),
        ),
        (
            Kind::BootConfig,
            json!({"pool": "x", "ignition": layers[2]}),
        ),
    ];
    world
        .apply(specs.map(|(kind, spec)| {
            Change::Put(kind.decode(&json!({"metadata": meta, "spec": spec})))
        }));
    let inputs = world.inputs(world.get(&Key::new("lab", "x")).unwrap());
    Renderer::default().machine(&inputs)
}

#[test]
fn a_machine_with_a_filesystem_of_its_own_still_shares_the_pools_files() {
    let with = |storage: Value| json!({"ignition": {"version": "3.4.0"}, "storage": storage});
    let file = json!({"files": [{"path": "/var/d", "contents": {"source": "data:,pool"}}]});
    let disk = json!({"filesystems": [{"device": "/dev/sdb", "format": "xfs", "path": "/var"}]});
    let rendered = rendered(&[with(file), with(disk), with(json!({}))]);
    let bodies = [(); 2].map(|()| rendered.body(Spec::V3_4).unwrap());
    let [first, second] = bodies.each_ref().map(|body| {
        let piece = body
            .pieces
            .iter()
            .find(|piece| String::from_utf8_lossy(piece).contains("data:,pool"));
        piece.unwrap().as_ptr()
    });
    assert_eq!(first, second);
}

fn served(layers: &[Value; 3], spec: Spec) -> Option<Value> {
    let body = rendered(layers).body(spec).ok()?;
    Some(serde_json::from_slice(&body.to_vec()).unwrap())
}

fn merged_whole(layers: &[Value; 3], spec: Spec) -> Option<Value> {
    let merged = layers.iter().try_fold(ignition::empty(), |parent, child| {
        Some(ignition::merge(parent, ignition::parse(child).config?))
    })?;
    if has_errors(&ignition::validate(&merged)) || has_node_below_a_file(&merged) {
        None
    } else {
        ignition::downgrade(&merged, spec).ok()
    }
}

/// Compares every pair, which the renderer cannot afford.
fn has_node_below_a_file(config: &ignition::Config) -> bool {
    let config = json!(config);
    let paths = |list: &str| {
        let nodes = config["storage"][list].as_array().into_iter().flatten();
        Vec::from_iter(nodes.filter_map(|node| node["path"].as_str()))
    };
    let all = ["files", "directories", "links"].map(paths).concat();
    let is_above_any = |file: &&str| all.iter().any(|it| it.starts_with(&format!("{file}/")));
    paths("files").iter().any(is_above_any)
}

/// Ignition gives the order of files and units no meaning.
fn sorted(mut config: Value) -> Value {
    for (list, key) in [("/storage/files", "path"), ("/systemd/units", "name")] {
        if let Some(Value::Array(entries)) = config.pointer_mut(list) {
            entries.sort_by_key(|entry| entry[key].to_string());
        }
    }
    config
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_shared_pool_gives_what_merging_everything_would(
        layers in [layer("pool"), layer("profile"), layer("machine")],
        spec in select(&Spec::ALL[..]),
    ) {
        prop_assert_eq!(served(&layers, spec).map(sorted), merged_whole(&layers, spec).map(sorted));
    }

    #[test]
    fn the_gzip_body_unpacks_to_the_plain_one(
        layers in [layer("pool"), layer("profile"), layer("machine")],
        spec in select(&Spec::ALL[..]),
    ) {
        let rendered = rendered(&layers);
        let unpacked = rendered.body_with(spec, Compression::Gzip).map(|body| {
            let mut text = Vec::new();
            MultiGzDecoder::new(&*body.to_vec()).read_to_end(&mut text).unwrap();
            (text, body.hash())
        });
        prop_assert_eq!(unpacked, rendered.body(spec).map(|body| (body.to_vec(), body.hash())));
    }
}
