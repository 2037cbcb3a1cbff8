//! The files of `tests/release`, and the rules by which today's output is compared with them.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, thread};

use kindling_tests::{eventually, eventually_ok, repository, write_file};
use serde_json::{Value, json};

/// Text for people that has been reworded on purpose since the release, as (the release's, today's).
const REWORDED: &[(&str, &str)] = &[];

/// The parts that differ from the release on purpose, by the keys that lead to them. They are not compared.
const CHANGED: &[&str] = &[
    // A host whose manifest is gone has `ConfigValid=False` until its removal counts.
    "parked/bootconfigs/default/worker-2.json content value overlay patch status conditions",
    // The hint for a Machine on AWS also names the settings that its provider needs.
    "machine/capi-m findings mend",
    // An item of `ignitionFrom` may also name a file.
    "crds spec versions schema openAPIV3Schema properties spec properties ignitionFrom items x-kubernetes-validations",
    "crds spec versions schema openAPIV3Schema properties spec properties template properties spec properties ignitionFrom items x-kubernetes-validations",
];

/// The lists that may gain items. Any other list must keep its length.
const OPEN_LISTS: [&str; 5] = [
    "additionalPrinterColumns",
    "conditions",
    "crds",
    "enum",
    "x-kubernetes-validations",
];

pub fn path(name: &str) -> PathBuf {
    repository().join("tests/release").join(name)
}

#[track_caller]
pub fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap_or_else(|error| panic!("tests/release/{name}: {error}"))
}

#[track_caller]
pub fn read_json(name: &str) -> Value {
    serde_json::from_str(&read(name)).expect("a recording in JSON")
}

/// A file that exists is never written again, so no setting can make a failing comparison pass.
fn is_to_be_recorded(name: &str) -> bool {
    env::var_os("KINDLING_RECORD_RELEASE").is_some() && !path(name).exists()
}

fn record(name: &str, text: &str) {
    assert!(
        !text.contains("PRIVATE KEY-----"),
        "{name} would hold a key"
    );
    write_file(path(name), text);
}

/// Asserts that `text` is the recording, byte for byte.
#[track_caller]
pub fn assert_same(name: &str, text: &str) {
    if is_to_be_recorded(name) {
        record(name, text);
    }
    let recorded = read(name);
    for (line, recorded) in text.lines().zip(recorded.lines()) {
        assert_eq!(
            line, recorded,
            "{name}: today (left) and the release differ"
        );
    }
    assert!(text == recorded, "{name} has another length:\n{text}");
}

/// Waits until `output` has all that the recording has. It may have more.
#[track_caller]
pub fn assert_kept(name: &str, mut output: impl FnMut() -> Value) {
    if is_to_be_recorded(name) {
        let settled = eventually("the output to settle", || {
            let first = output();
            thread::sleep(Duration::from_secs(1));
            (output() == first).then_some(first)
        });
        record(name, &format!("{settled:#}\n"));
    }
    let recorded = read_json(name);
    eventually_ok(&format!("all of tests/release/{name}"), || {
        is_kept(&recorded, &output(), "")
    });
}

/// The error names the first part of `old` that `new` has changed or lost.
fn is_kept(old: &Value, new: &Value, path: &str) -> Result<(), String> {
    let field = path.rsplit(' ').next().unwrap_or_default();
    match (old, new) {
        _ if CHANGED.contains(&path.trim_start()) => Ok(()),
        (Value::Object(old), Value::Object(new)) => old.iter().try_for_each(|(key, old)| {
            let path = format!("{path} {key}");
            let new = new.get(key).ok_or_else(|| format!("{path} is gone"))?;
            is_kept(old, new, &path)
        }),
        (Value::Array(old), Value::Array(new)) if OPEN_LISTS.contains(&field) => {
            old.iter().try_for_each(|old| {
                let matches = new.iter().map(|new| is_kept(old, new, path));
                let errors: Vec<_> = matches.filter_map(Result::err).collect();
                if errors.len() < new.len() {
                    return Ok(());
                }
                Err(format!("{path} has lost an item:\n{}", errors.join("\n")))
            })
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => old
            .iter()
            .zip(new)
            .try_for_each(|(old, new)| is_kept(old, new, path)),
        // A CRD's descriptions are its documentation.
        (Value::String(_), Value::String(_)) if field == "description" => Ok(()),
        (Value::String(old), Value::String(new))
            if field.starts_with("kindling.dev/") && old.starts_with('{') =>
        {
            let [old, new] =
                [old, new].map(|text| serde_json::from_str(text).unwrap_or(json!(text)));
            is_kept(&old, &new, &format!("{path} (decoded)"))
        }
        (Value::String(old), Value::String(new)) if comparable(old) == comparable(new) => Ok(()),
        _ if old == new => Ok(()),
        _ => Err(format!("{path} was {old}, and is {new}")),
    }
}

/// Hides what differs from run to run (times, UIDs and the hash of a pool with a unique name), and applies [`REWORDED`].
fn comparable(text: &str) -> String {
    const SHAPES: [&str; 3] = [
        "####-##-##T##:##:##Z",
        "########-####-####-####-############",
        "${pool}-################",
    ];
    // Each CA has a name of its own, which no program reads.
    if text.starts_with("CN=Kindling CA ") {
        return "CN=Kindling CA".into();
    }
    let fits = |shape: &str, text: &str| {
        text.len() >= shape.len()
            && shape
                .bytes()
                .zip(text.bytes())
                .all(|(wanted, byte)| wanted == byte || wanted == b'#' && byte.is_ascii_hexdigit())
    };
    let (mut result, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        let shape = SHAPES.into_iter().find(|shape| fits(shape, rest));
        let piece = shape.unwrap_or(&rest[..next.len_utf8()]);
        result += piece;
        rest = &rest[piece.len()..];
    }
    REWORDED
        .iter()
        .fold(result, |text, (old, new)| text.replace(old, new))
}

#[test]
fn an_addition_passes_but_a_change_or_a_removal_does_not() {
    let old = json!({"a": null, "names": ["x"], "enum": [1], "kindling.dev/s": r#"{"n":1}"#, "at": "2026-01-02T03:04:05Z"});
    let with = |key: &str, value: Value| {
        let mut new = old.clone();
        new[key] = value;
        is_kept(&old, &new, "").is_ok()
    };
    assert!(with("b", json!(1)));
    assert!(with("enum", json!([0, 1])));
    assert!(with("kindling.dev/s", json!(r#"{"m":2,"n":1}"#)));
    assert!(with("at", json!("2027-11-12T13:14:15Z")));
    assert!(!with("a", json!(1)));
    assert!(!with("names", json!(["x", "y"])));
    assert!(!with("enum", json!([2])));
    assert!(!with("kindling.dev/s", json!(r#"{"n":2}"#)));
    assert!(!with("at", json!("today")));
    assert!(is_kept(&json!({"a": null}), &json!({}), "").is_err());
}
