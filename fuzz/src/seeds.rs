//! First inputs: the manual's YAML, the examples, and `fuzz/seeds` for what neither shows.

use std::fs;
use std::path::{Path, PathBuf};

use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::manifest;
use serde_json::{Value, json};
use walkdir::WalkDir;

pub(crate) const CA: &str = include_str!("../seeds/ca.crt");

/// Returns every file at or under a path in the repository.
pub(crate) fn files(path: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let entries = WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path))
        .sort_by_file_name();
    let paths = entries
        .into_iter()
        .map(|entry| entry.expect("the checkout can be read").into_path());
    paths
        .filter_map(|path| fs::read(&path).ok().map(|bytes| (path, bytes)))
        .collect()
}

fn documents(path: &str) -> Vec<Value> {
    files(path)
        .iter()
        .flat_map(|(_, bytes)| manifest::documents(bytes).expect("a seed is YAML"))
        .collect()
}

fn encoded(values: impl IntoIterator<Item = Value>) -> Vec<Vec<u8>> {
    values
        .into_iter()
        .map(|value| value.to_string().into())
        .collect()
}

/// Returns the YAML of each page of the manual, and of each example, as one stream.
fn streams() -> Vec<Vec<u8>> {
    let pages = files("docs").into_iter().map(|(_, page)| {
        let page = String::from_utf8_lossy(&page);
        let blocks = page
            .split("```yaml\n")
            .skip(1)
            .filter_map(|rest| rest.split("```").next());
        Vec::from_iter(blocks).join("---\n").into_bytes()
    });
    let examples = [
        "deploy/examples/lab",
        "deploy/examples/cluster-api",
        "tests/vm/host.yaml",
        "fuzz/seeds/objects.yaml",
    ];
    let examples = examples
        .map(|path| Vec::from_iter(files(path).into_iter().map(|file| file.1)).join(&b"---\n"[..]));
    pages
        .chain(examples)
        .filter(|stream| manifest::documents(stream).is_ok_and(|all| !all.is_empty()))
        .collect()
}

pub(crate) fn manifests() -> Vec<Vec<u8>> {
    let syntax = "a: &a {b: !!str 1, c: [0o7, 0x1f, 1e3, ~, yes, \"\\u00e9\"]}\nd:\n  <<: *a\n  ? e\n  : >-\n    f\n";
    [
        streams(),
        vec![
            syntax.into(),
            br#"{"apiVersion": "v1", "kind": "List", "items": [{}]}"#.into(),
        ],
    ]
    .concat()
}

pub(crate) fn worlds() -> Vec<Vec<u8>> {
    let objects = |stream: Vec<u8>| {
        Vec::from_iter(
            manifest::read(&stream)
                .manifests
                .into_iter()
                .map(|found| found.value),
        )
    };
    encoded(
        streams()
            .into_iter()
            .map(objects)
            .filter(|objects| !objects.is_empty())
            .map(Value::from),
    )
}

/// Returns the settings that render by themselves, for each operating system.
pub(crate) fn settings() -> Vec<Vec<u8>> {
    let all = streams()
        .into_iter()
        .flat_map(|stream| manifest::documents(&stream).unwrap_or_default());
    let specs = all.filter_map(|document| {
        document
            .get("spec")
            .unwrap_or(&document)
            .as_object()
            .cloned()
    });
    let mut seeds = encoded(specs.flat_map(|mut spec| {
        spec.retain(|field, _| !["pool", "selector"].contains(&field.as_str()));
        ["CoreOS", "Flatcar"].map(|os| {
            spec.insert("os".into(), os.into());
            spec.clone().into()
        })
    }));
    seeds.retain(|seed| crate::objects::settings(seed));
    seeds
}

/// Returns each config alone, over itself, and in every spec that can express it.
pub(crate) fn ignition() -> Vec<Vec<u8>> {
    encoded(
        documents("fuzz/seeds/ignition.yaml")
            .iter()
            .flat_map(|value| {
                let lowered = Spec::ALL
                    .into_iter()
                    .filter_map(|spec| Some(json!([ignition::translate(value, spec).0?])));
                lowered.chain([json!([value]), json!([value, value])])
            }),
    )
}

/// Returns the conformance cases that need no files, as YAML, and `fuzz/seeds/butane.yaml` as JSON.
pub(crate) fn butane() -> Vec<Vec<u8>> {
    let vectors = files("tests/vectors/butane.jsonl");
    let cases = vectors.iter().flat_map(|(_, lines)| {
        let cases = serde_json::Deserializer::from_slice(lines).into_iter::<Value>();
        cases.map(|case| case.expect("a case is JSON"))
    });
    let accepted = cases.filter(|case| case["error"].is_null() && case["files"].is_null());
    let texts = accepted.filter_map(|case| Some(case["butane"].as_str()?.into()));
    texts
        .chain(encoded(documents("fuzz/seeds/butane.yaml")))
        .collect()
}

pub(crate) fn records() -> Vec<Vec<u8>> {
    encoded(documents("fuzz/seeds/records.yaml"))
}
