//! What profiles and sources give without a template is read once for all machines. That must never show in a config.

use std::collections::BTreeSet;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use kindling_render::{Body, Renderer};
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::Kind;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::{Change, MachineInputs, PoolAccess};
use kindling_schemas::{Key, World, names};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Few enough that layers often meet, and chosen so that they can clash in every way that Ignition knows.
const PATHS: &[&str] = &[
    "/etc/a",
    "/etc/a/b",
    "/etc/c",
    "/etc/hostname",
    "/var/d",
    "/var/e",
    "/etc/systemd/system/a.service",
    "/etc/systemd/system/b.service.d/x.conf",
];
const UNITS: &[&str] = &["a.service", "b.service", "c.service"];
const BULK_BYTES: usize = 5000;

/// Where a layer keeps its entries.
#[derive(Clone, Copy, Debug)]
enum Place {
    Ignition,
    Butane,
    IgnitionSource,
    ButaneSource,
    Files,
    FilesFromSource,
}

const PLACES: &[Place] = &[
    Place::Ignition,
    Place::Butane,
    Place::IgnitionSource,
    Place::ButaneSource,
    Place::Files,
    Place::FilesFromSource,
];

/// The entries of a layer. Each has a number that says what it is, and whether it has a template.
#[derive(Clone, Debug)]
struct Layer {
    place: Place,
    nodes: Vec<(&'static str, u8, bool)>,
    units: Vec<(&'static str, u8, bool)>,
    has_filesystem: bool,
    is_large: bool,
}

fn layer() -> impl Strategy<Value = Layer> {
    let entries = |keys| prop::collection::vec((select(keys), 0..8u8, any::<bool>()), 0..3);
    let (rarely, mostly) = (prop::bool::weighted(0.1), prop::bool::weighted(0.8));
    (
        select(PLACES),
        entries(PATHS),
        entries(UNITS),
        rarely,
        mostly,
    )
        .prop_map(|(place, nodes, units, has_filesystem, is_large)| Layer {
            place,
            nodes,
            units,
            has_filesystem,
            is_large,
        })
}

fn text(name: &str, has_template: bool) -> String {
    let template = if has_template { "{{machine.name}}" } else { "" };
    format!("{name}{template}")
}

impl Layer {
    fn bulk(&self) -> String {
        "x".repeat(if self.is_large { BULK_BYTES } else { 1 })
    }

    fn config(&self, name: &str, mut config: Value) -> Value {
        let contents = |text: String| json!({"source": format!("data:,{text}")});
        let bulk = json!({"path": format!("/etc/bulk/{name}"), "contents": contents(self.bulk())});
        let mut storage = json!({"files": [bulk], "directories": [], "links": []});
        for (path, kind, has_template) in &self.nodes {
            let contents = contents(text(name, *has_template));
            let (list, entry) = match kind {
                0 => ("directories", json!({"path": path})),
                1 => ("links", json!({"path": path, "target": "/tmp"})),
                2 => ("files", json!({"path": path, "mode": 384})),
                3 => ("files", json!({"path": path, "append": [contents]})),
                4 => (
                    "files",
                    json!({"path": path, "overwrite": false, "contents": contents}),
                ),
                _ => ("files", json!({"path": path, "contents": contents})),
            };
            storage[list].as_array_mut().unwrap().push(entry);
        }
        if self.has_filesystem {
            storage["filesystems"] =
                json!([{"device": "/dev/sdb", "format": "xfs", "path": "/var"}]);
        }
        let unit = |(unit, kind, has_template): &(&str, u8, bool)| {
            let contents = format!("[Unit]\nDescription={}\n", text(name, *has_template));
            match kind % 3 {
                0 => json!({"name": unit, "contents": contents}),
                1 => json!({"name": unit, "dropins": [{"name": "x.conf", "contents": contents}]}),
                _ => json!({"name": unit, "mask": true}),
            }
        };
        config["storage"] = storage;
        config["systemd"] = json!({"units": Vec::from_iter(self.units.iter().map(unit))});
        config
    }

    fn ignition(&self, name: &str) -> Value {
        self.config(name, json!({"ignition": {"version": "3.4.0"}}))
    }

    /// Returns the layer's settings, and the text of the ConfigMap that has its name.
    fn settings(&self, name: &str) -> (Value, String) {
        let butane = self.config(name, json!({"variant": "fcos", "version": "1.5.0"}));
        let source = json!({"configMapKeyRef": {"name": name, "key": "text"}});
        let files = |mut bulk: Value| {
            bulk["path"] = format!("/etc/bulk/{name}").into();
            let items = self
                .nodes
                .iter()
                .map(|(path, kind, has_template)| match kind {
                    0 => json!({"path": path, "mode": "0600"}),
                    1 => json!({"path": path, "owner": "core", "content": name}),
                    _ => json!({"path": path, "content": text(name, *has_template)}),
                });
            json!({"files": Vec::from_iter([bulk].into_iter().chain(items))})
        };
        let (mut settings, text) = match self.place {
            Place::Ignition => (json!({"ignition": self.ignition(name)}), String::new()),
            Place::Butane => (json!({"butane": butane}), String::new()),
            Place::IgnitionSource => (
                json!({"ignitionFrom": [source]}),
                self.ignition(name).to_string(),
            ),
            Place::ButaneSource => (json!({"ignitionFrom": [source]}), butane.to_string()),
            Place::Files => (files(json!({"content": self.bulk()})), String::new()),
            Place::FilesFromSource => (files(json!({"contentFrom": source})), self.bulk()),
        };
        settings["templated"] = true.into();
        (settings, text)
    }
}

fn put(world: &mut World, kind: Kind, name: &str, mut object: Value) {
    object["metadata"] =
        json!({"name": name, "namespace": "lab", "labels": {names::SOURCE: "true"}});
    world.apply([Change::Put(kind.decode(&object))]);
}

/// Adds a profile or a BootConfig, whose spec has `more` beside the layer.
fn put_layer(world: &mut World, kind: Kind, name: &str, layer: &Layer, more: Value) {
    let (mut spec, text) = layer.settings(name);
    spec.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    put(
        world,
        Kind::ConfigMap,
        name,
        json!({"data": {"text": text}}),
    );
    put(world, kind, name, json!({"spec": spec}));
}

fn empty_world() -> World {
    World::new(PoolAccess {
        namespaces: BTreeSet::new(),
        everywhere: true,
    })
}

fn inputs(world: &World, name: &str) -> MachineInputs {
    world.inputs(world.get(&Key::new("lab", name)).unwrap())
}

fn parsed(body: Body) -> Value {
    serde_json::from_slice(&body.to_vec()).unwrap()
}

/// Ignition gives the order of files and units no meaning. The sort is stable, as spec 2.2's appends need.
fn sorted(mut config: Value) -> Value {
    for (list, key) in [("/storage/files", "path"), ("/systemd/units", "name")] {
        if let Some(Value::Array(entries)) = config.pointer_mut(list) {
            entries.sort_by_key(|entry| entry[key].to_string());
        }
    }
    config
}

fn plain(place: Place, nodes: Vec<(&'static str, u8, bool)>) -> Layer {
    Layer {
        place,
        nodes,
        units: Vec::new(),
        has_filesystem: false,
        is_large: true,
    }
}

#[test]
fn a_machine_has_only_its_templates_and_its_own_files_to_itself_wherever_the_bulk_is() {
    for place in PLACES {
        let (mut world, renderer) = (empty_world(), Renderer::default());
        let layer = plain(*place, vec![("/etc/a", 5, true), ("/etc/c", 5, false)]);
        put_layer(
            &mut world,
            Kind::BootProfile,
            "p",
            &layer,
            json!({"selector": {}}),
        );
        let bulk_of = |name: &str| {
            let files = json!([{"path": "/etc/c", "content": "own"}]);
            put(
                &mut world,
                Kind::BootConfig,
                name,
                json!({"spec": {"files": files}}),
            );
            let body = renderer.body(&inputs(&world, name), Spec::V3_4, Compression::None);
            let body = body.unwrap();
            let text = String::from_utf8(body.to_vec()).unwrap();
            assert!(text.contains(&format!("data:,p{name}")) && text.contains("data:,own"));
            assert!(body.own_bytes < 500, "{place:?}: {}", body.own_bytes);
            let bulk = body.pieces.iter().find(|piece| piece.len() > BULK_BYTES);
            bulk.unwrap().clone()
        };
        let [first, second] = ["m", "n"].map(bulk_of);
        assert_eq!(first.as_ptr(), second.as_ptr(), "{place:?}");
    }
}

#[test]
fn an_edit_is_served_at_once_and_entries_keep_the_order_of_their_layers() {
    for place in PLACES {
        let (mut world, renderer) = (empty_world(), Renderer::default());
        put(
            &mut world,
            Kind::BootConfig,
            "m",
            json!({"spec": {"hostname": "m"}}),
        );
        for path in ["/etc/a", "/etc/c"] {
            let layer = plain(*place, vec![(path, 5, false)]);
            let more = json!({"selector": {}, "time": {"servers": ["192.0.2.1"]}});
            put_layer(&mut world, Kind::BootProfile, "p", &layer, more);
            let inputs = inputs(&world, "m");
            let shared = renderer.body(&inputs, Spec::V3_4, Compression::None);
            let whole = Renderer::default().machine(&inputs).body(Spec::V3_4);
            assert_eq!(parsed(shared.unwrap()), parsed(whole.unwrap()), "{place:?}");
        }
    }
}

#[test]
fn a_shared_part_counts_against_each_machines_limits() {
    let (mut world, renderer) = (empty_world(), Renderer::default());
    let padded = format!(
        "{}{}",
        json!({"ignition": {"version": "3.4.0"}}),
        " ".repeat(1 << 20)
    );
    put(
        &mut world,
        Kind::ConfigMap,
        "c",
        json!({"data": {"text": padded}}),
    );
    let reason_with = |copies| {
        let sources = vec![json!({"configMapKeyRef": {"name": "c", "key": "text"}}); copies];
        put(
            &mut world,
            Kind::BootConfig,
            "m",
            json!({"spec": {"ignitionFrom": sources}}),
        );
        let body = renderer.body(&inputs(&world, "m"), Spec::V3_4, Compression::None);
        body.err().map(|errors| errors[0].reason)
    };
    assert_eq!([2, 17].map(reason_with), [None, Some("LimitExceeded")]);
}

#[test]
fn a_clash_beyond_the_reach_of_the_index_is_refused_too() {
    let deep = format!("/etc{}", "/d".repeat(31));
    let long = format!("{}.service", "a".repeat(256));
    let file = |path: &str| {
        let source = format!("data:,{}", "x".repeat(BULK_BYTES));
        json!({"path": path, "contents": {"source": source}})
    };
    let config = |path: &str, units: Value| {
        let storage = json!({"files": [file(path)]});
        json!({"ignition": {"version": "3.4.0"}, "storage": storage, "systemd": {"units": units}})
    };
    let twice = json!([{"name": long}, {"name": long, "contents": "# {{ machine.name }}"}]);
    for own in [config(&deep, json!([])), config("/etc/a", twice)] {
        let (mut world, renderer) = (empty_world(), Renderer::default());
        let selector = json!({"matchLabels": {names::SOURCE: "true"}});
        let pool = json!({"spec": {"machineConfigSelector": selector}});
        put(&mut world, Kind::Pool, "w", pool);
        let below = json!({"spec": {"config": config(&format!("{deep}/x"), json!([]))}});
        put(&mut world, Kind::MachineConfig, "w", below);
        let machine = json!({"spec": {"pool": "w", "templated": true, "ignition": own}});
        put(&mut world, Kind::BootConfig, "m", machine);
        let inputs = inputs(&world, "m");
        let whole = renderer.machine(&inputs).body(Spec::V3_4).err();
        assert!(whole.is_some());
        let shared = renderer.body(&inputs, Spec::V3_4, Compression::None);
        assert_eq!(shared.err(), whole);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn sharing_gives_the_config_or_the_errors_of_reading_everything(
        [mut pool, first, second, own] in [layer(), layer(), layer(), layer()],
        spec in select(&Spec::ALL[..]),
    ) {
        let (mut world, renderer) = (empty_world(), Renderer::default());
        pool.nodes.retain(|(_, _, has_template)| !has_template);
        pool.units.truncate(1);
        let selector = json!({"matchLabels": {names::SOURCE: "true"}});
        put(&mut world, Kind::Pool, "w", json!({"spec": {"machineConfigSelector": selector}}));
        put(&mut world, Kind::MachineConfig, "w", json!({"spec": {"config": pool.ignition("w")}}));
        put_layer(&mut world, Kind::BootProfile, "p", &first, json!({"selector": {}}));
        put_layer(&mut world, Kind::BootProfile, "q", &second, json!({"selector": {}}));
        put_layer(&mut world, Kind::BootConfig, "m", &own, json!({"pool": "w", "hostname": "m"}));
        let inputs = inputs(&world, "m");

        let whole = renderer.machine(&inputs).body(spec).map(parsed).map(sorted);
        let shared = renderer.body(&inputs, spec, Compression::None);
        prop_assert_eq!(shared.clone().map(parsed).map(sorted), whole);
        if let Ok(plain) = shared {
            let (gzip, mut text) = (renderer.body(&inputs, spec, Compression::Gzip).unwrap(), Vec::new());
            MultiGzDecoder::new(&*gzip.to_vec()).read_to_end(&mut text).unwrap();
            prop_assert_eq!(text, plain.to_vec());
        }
    }
}
