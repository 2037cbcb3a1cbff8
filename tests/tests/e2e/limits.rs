//! Input past a limit is refused by name, in little memory.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use kindling_schemas::ignition::data_url;
use kindling_tests::{Run, kindling, scratch, write_file};
use serde_json::{Value, json};

use crate::check::with_files;

pub(crate) fn gzipped(bytes: &[u8], times: usize) -> Value {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    json!({"source": data_url(&encoder.finish().unwrap().repeat(times)), "compression": "gzip"})
}

#[track_caller]
fn assert_refused(file: &Path, limit: &str) {
    for arguments in [r#"check "$1""#, r#"check - <"$1""#, r#"render "$1""#] {
        let script = format!(r#"ulimit -v 250000 && exec "$0" {arguments}"#);
        let outcome = Command::new("sh")
            .args(["-c", &script])
            .arg(kindling().get_program())
            .arg(file)
            .run();
        let said = format!("{}{}", outcome.stdout, outcome.stderr);
        assert!(
            outcome.code == Some(1) && said.contains(limit),
            "{arguments}: {outcome:?}"
        );
    }
}

#[test]
fn a_gzip_bomb_is_refused() {
    let folder = scratch();
    let config = with_files(json!([{"path": "/a", "contents": gzipped(&vec![0; 1 << 20], 1024)}]));
    assert_refused(
        &write_file(folder.path().join("a.ign"), config.to_string()),
        "limit of 64 MiB",
    );
}

#[test]
fn many_payloads_that_each_fit_are_refused_together() {
    let folder = scratch();
    let config =
        with_files(json!([{"path": "/a", "append": vec![gzipped(&vec![0; 1 << 20], 60); 8]}]));
    assert_refused(
        &write_file(folder.path().join("a.ign"), config.to_string()),
        "limit of 256 MiB",
    );
}

#[test]
fn an_alias_bomb_is_refused() {
    let folder = scratch();
    let level = |n: usize| {
        format!(
            "a{n}: &a{n} [{}]\n",
            vec![format!("*a{}", n - 1); 10].join(",")
        )
    };
    let text = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    assert_refused(
        &write_file(folder.path().join("a.yaml"), text),
        "limit of 1000000",
    );
}

#[test]
fn a_file_of_a_gigabyte_is_refused() {
    let folder = scratch();
    let path = folder.path().join("a.yaml");
    File::create(&path).unwrap().set_len(1 << 30).unwrap();
    assert_refused(&path, "limit of 64 MiB");
}
