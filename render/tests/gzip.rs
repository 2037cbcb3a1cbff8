//! What a compressed body costs. That it unpacks to the plain one for any layers is tested in `sharing.rs`.

use std::collections::{BTreeSet, HashMap};
use std::io::{Read, Write};

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use kindling_render::{Body, Renderer};
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::Kind;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::{Change, PoolAccess};
use kindling_schemas::{Key, World, sha256_hex};
use serde_json::{Value, json};

const FILES: usize = 45;

/// Its lines come from a stock that all files draw on, so that they compress better together than apart.
fn file(index: usize, lines: usize) -> Value {
    let line = |line: usize| sha256_hex(&((index * 7 + line * line) % 211).to_le_bytes());
    let text: String = (0..lines)
        .map(line)
        .chain([sha256_hex(format!("{index}").as_bytes())])
        .collect();
    json!({"path": format!("/etc/{index}"), "contents": {"source": format!("data:,{text}")}})
}

fn config(files: impl IntoIterator<Item = Value>) -> Value {
    json!({"ignition": {"version": "3.2.0"}, "storage": {"files": Vec::from_iter(files)}})
}

struct Fleet(World, Renderer);

impl Fleet {
    fn new() -> Self {
        let world = World::new(PoolAccess {
            namespaces: BTreeSet::new(),
            everywhere: true,
        });
        let mut fleet = Self(world, Renderer::default());
        fleet.put(
            Kind::Pool,
            "x",
            json!({"machineConfigSelector": {"matchLabels": {"a": "b"}}}),
        );
        fleet.put(
            Kind::MachineConfig,
            "x",
            json!({"config": config((0..FILES).map(|index| file(index, 100)))}),
        );
        fleet
    }

    fn put(&mut self, kind: Kind, name: &str, spec: Value) {
        let meta = json!({"name": name, "namespace": "lab", "labels": {"a": "b"}});
        self.0.apply([Change::Put(
            kind.decode(&json!({"metadata": meta, "spec": spec})),
        )]);
    }

    /// The gzip body of a new machine with these files, and the size of its plain body when compressed whole.
    fn add(&mut self, name: &str, files: Vec<Value>) -> (Body, usize) {
        self.put(
            Kind::BootConfig,
            name,
            json!({"pool": "x", "hostname": name, "ignition": config(files)}),
        );
        let rendered = self
            .1
            .machine(&self.0.inputs(self.0.get(&Key::new("lab", name)).unwrap()));
        let plain = rendered.body(Spec::V3_2).unwrap().to_vec();
        let body = rendered.body_with(Spec::V3_2, Compression::Gzip).unwrap();
        let mut unpacked = Vec::new();
        MultiGzDecoder::new(&*body.to_vec())
            .read_to_end(&mut unpacked)
            .unwrap();
        assert!(unpacked == plain, "{name}");
        let mut whole = GzEncoder::new(Vec::new(), flate2::Compression::default());
        whole.write_all(&plain).unwrap();
        (body, whole.finish().unwrap().len())
    }
}

/// The bytes in memory behind these bodies.
fn held<'a>(bodies: impl IntoIterator<Item = &'a Body>) -> usize {
    let pieces = bodies
        .into_iter()
        .flat_map(|body| &body.pieces)
        .map(|piece| (piece.as_ptr(), piece.len()));
    pieces.collect::<HashMap<_, _>>().values().sum()
}

#[test]
fn the_usual_body_is_as_small_as_if_it_were_compressed_whole() {
    let (body, whole) = Fleet::new().add("a", Vec::new());
    assert!(body.size() < whole + 512, "{} against {whole}", body.size());
}

#[test]
fn machines_share_the_compressed_bytes_whichever_entry_they_replace() {
    let mut fleet = Fleet::new();
    let mut round = |prefix: &str| {
        let replacing = (0..=FILES).map(|index| {
            fleet
                .add(&format!("{prefix}{index}"), vec![file(index, 0)])
                .0
        });
        Vec::from_iter(replacing)
    };
    let (first, second) = (round("a"), round("b"));
    for body in &second {
        let own = held(first.iter().chain([body])) - held(&first);
        assert!(
            own < 1024 && body.size() > 10 * own,
            "{own} of {}",
            body.size()
        );
    }
}

#[test]
fn a_machines_own_text_is_compressed_if_it_is_large() {
    let mut fleet = Fleet::new();
    let usual = fleet.add("a", Vec::new()).0.size();
    for lines in [100, 130, 1100] {
        let own = fleet
            .add(&format!("a{lines}"), vec![file(FILES, lines)])
            .0
            .size()
            - usual;
        assert_eq!(own < lines * 64, lines > 100, "{own} for {lines} lines");
    }
}
