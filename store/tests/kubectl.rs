//! Real kubectl judges what a manifest means.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use kindling_schemas::manifest::{documents, to_yaml};
use serde_json::{Value, json};

const HEAD: &str = "apiVersion: example.com/v1\nkind: Example\nmetadata: {name: a}\n";

/// The manifest's `spec` as kubectl reads it, with no cluster.
fn kubectl_reads(manifest: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.yaml"), manifest).unwrap();
    let tools = env::var_os("KUBEBUILDER_ASSETS")
        .map(PathBuf::from)
        .unwrap_or_default();
    let output = Command::new(tools.join("kubectl"))
        .args([
            "label",
            "--local",
            "--kubeconfig=/dev/null",
            "--output=json",
            "a=b",
            "--filename",
        ])
        .arg(folder.path())
        .output()
        .expect("kubectl must be in KUBEBUILDER_ASSETS or on the PATH");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["spec"].take()
}

#[test]
fn kubectl_reads_values_as_we_do() {
    let manifest = format!(
        "{HEAD}spec:\n- [0644, 0o644, 0b11, 089, +1, 1e3, .5, 1.0, 1:30, y, OFF, oN, 3.2.0, 2026-01-01, !!binary YQ==]\n\
         - &a {{1: a, on: b, c: }}\n- {{<<: *a, c: d}}\n- |\n  no newline at the end"
    );
    assert_eq!(
        documents(manifest.as_bytes()).unwrap()[0]["spec"],
        kubectl_reads(&manifest)
    );
}

#[test]
fn kubectl_reads_back_what_we_write() {
    let texts = [
        "",
        "on",
        "y",
        "0644",
        "1:30",
        "~",
        "a: b",
        "a #b",
        "- a",
        "a\n---\nb\n",
        " a\n",
        "a\n\n",
        "\t\r\u{85}\u{2028}\0é😀",
    ];
    let keys: Value = texts
        .into_iter()
        .chain([&*"k".repeat(1100)])
        .map(|text| (text, json!([{"a": text}])))
        .collect();
    let spec = json!({"texts": texts, "keys": keys, "others": [[], {}, [[1, -1.5]], null, true]});
    assert_eq!(
        kubectl_reads(&(HEAD.to_owned() + &to_yaml(&json!({"spec": spec})))),
        spec
    );
}
