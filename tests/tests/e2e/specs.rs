//! Specs and merging, through the binary.

#[path = "../../../schemas/tests/support/configs.rs"]
pub(crate) mod configs;
#[path = "../../../schemas/tests/support/vectors.rs"]
pub(crate) mod vectors;

use kindling_tests::manifests::{boot_config, machine_config, pool};
use kindling_tests::{Folder, Outcome, Run, ignition_validate, kindling, scratch, write_file};
use proptest::prelude::*;
use proptest::strategy::Union;
use serde_json::{Value, json};

use crate::check::{problems, with_files};
use crate::limits::gzipped;

fn render(documents: &[Value], arguments: &[&str]) -> Outcome {
    let text: Vec<_> = documents.iter().map(Value::to_string).collect();
    kindling()
        .args(["render", "-"])
        .args(arguments)
        .start_with_input(text.join("\n---\n").as_bytes())
        .wait()
}

#[test]
fn check_reaches_upstreams_verdict_unless_a_payload_is_bad() {
    let (folder, cases) = (scratch(), vectors::load("validate.jsonl"));
    let path = |case: &Value| {
        folder
            .path()
            .join(format!("{}.ign", case["name"].as_str().unwrap()))
    };
    for case in &cases {
        write_file(path(case), case["config"].to_string());
    }
    let found = problems(folder.path(), &[]);
    vectors::check_all(&cases, |case| {
        let file = path(case);
        let errors: Vec<_> = found
            .iter()
            .filter(|p| p["severity"] == "error" && p["object"] == file.to_str().unwrap())
            .collect();
        let payload =
            |p: &&Value| p["reason"] == "HashMismatch" || p["reason"] == "InvalidCompression";
        let agrees = match case["valid"] == true {
            true => errors.iter().all(payload),
            false => errors.is_empty() == (case["name"] == "version/spec-two"),
        };
        if agrees {
            Ok(())
        } else {
            Err(format!("{errors:?}"))
        }
    });
}

#[test]
fn render_downgrades_as_upstream_does() {
    vectors::check_all(&vectors::load("downgrade.jsonl"), |case| {
        let outcome = render(
            std::slice::from_ref(&case["config"]),
            &["--spec", case["spec"].as_str().unwrap()],
        );
        let served: Value = serde_json::from_str(&outcome.stdout).unwrap_or_default();
        let agrees = served == case["served"] && outcome.code == Some(served.is_null().into());
        if agrees {
            Ok(())
        } else {
            Err(format!("{outcome:?}"))
        }
    });
}

#[test]
fn new_contents_inherit_neither_compression_nor_hash() {
    let mut old = gzipped(b"a", 1);
    old["verification"]["hash"] = format!("sha256-{}", kindling_schemas::sha256_hex(b"a")).into();
    let merged = |new: Value| {
        let layer = |order, contents| {
            machine_config(
                order,
                "worker",
                with_files(json!([{"path": "/a", "contents": contents}])),
            )
        };
        let served = render(
            &[pool("worker"), layer("10", old.clone()), layer("20", new)],
            &["--pool", "worker"],
        );
        serde_json::from_str::<Value>(&served.success()).unwrap()["storage"]["files"][0]["contents"]
            .take()
    };
    let plain = merged(json!({"source": "data:,b"}));
    assert!(
        plain["source"] == "data:,b"
            && plain["compression"] != "gzip"
            && plain["verification"].is_null()
    );
    assert_eq!(merged(json!({"compression": ""})), old);
}

#[test]
fn a_pointer_takes_the_form_of_its_spec() {
    let folder = Folder::empty();
    let forms = [
        ("2.2.0", "append", true),
        ("3.0.0", "merge", true),
        ("3.2.0", "merge", false),
    ];
    for (spec, ..) in forms {
        folder.apply(&boot_config(
            &format!("v{spec}"),
            json!({"pointer": {"ignitionVersion": spec}}),
        ));
    }
    let _server = folder.start();
    for (spec, verb, in_url) in forms {
        let path = folder.pointer_path("default", &format!("v{spec}"));
        let pointer: Value = kindling_tests::eventually_ok("a pointer", || {
            serde_json::from_slice(&std::fs::read(&path).unwrap_or_default())
        });
        let reference = &pointer["ignition"]["config"][verb][0];
        assert_eq!(pointer["ignition"]["version"], spec);
        assert_eq!(
            reference["source"].as_str().unwrap().contains("?token="),
            in_url
        );
        assert_eq!(reference["httpHeaders"].is_null(), in_url);
    }
}

#[test]
fn a_machine_gets_the_newest_spec_that_it_takes_or_the_field_that_it_cannot() {
    let folder = Folder::empty();
    let luks = json!({"ignition": {"version": "3.2.0"}, "storage": {"luks": [{"name": "a", "device": "/dev/a"}]}});
    folder.apply(&boot_config("plain", json!({"hostname": "plain"})));
    folder.apply(&boot_config("luks", json!({"ignition": luks})));
    let _server = folder.start();
    let ask = |name, spec| {
        let accept = format!("application/vnd.coreos.ignition+json;version={spec}");
        folder
            .pointer("default", name)
            .request()
            .without_header("Accept")
            .header("Accept", &accept)
    };
    for (asked, served) in [("3.0.0", "3.0.0"), ("2.4.0", "2.2.0"), ("3.9.0", "3.6.0")] {
        assert_eq!(
            ask("plain", asked).until_status(200).json()["ignition"]["version"],
            served
        );
    }
    assert!(
        ask("luks", "3.1.0")
            .until_status(503)
            .text()
            .contains("storage.luks[0]")
    );
}

proptest! {
    #![proptest_config(configs::seeded(24))]

    #[test]
    fn whatever_is_served_at_3_0_to_3_3_passes_ignition_validate(
        lower in configs::config(0),
        upper in Union::new((0..=3).map(configs::config)),
    ) {
        let node = boot_config("node", json!({"pool": "worker", "hostname": "node", "ignition": upper}));
        let objects = [pool("worker"), machine_config("10", "worker", lower), node];
        for spec in ["3.0.0", "3.1.0", "3.2.0", "3.3.0"] {
            let outcome = render(&objects, &["--machine", "node", "--spec", spec]);
            if outcome.code == Some(0) {
                let verdict = ignition_validate(&outcome.stdout);
                prop_assert!(verdict.is_ok(), "{verdict:?}");
            } else {
                // Spec 3.3 can express all of these, though two layers may still clash.
                prop_assert!(outcome.code == Some(1) && outcome.stderr.contains("error: "), "{outcome:?}");
                prop_assert!(spec != "3.3.0" || !outcome.stderr.contains("cannot express"), "{outcome:?}");
            }
        }
    }
}
