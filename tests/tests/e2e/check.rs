//! `kindling check` finds what would stop a boot.

use std::path::Path;

use kindling_tests::manifests::{boot_config, boot_profile, data_url, machine_config, pool};
use kindling_tests::{Ca, Run, kindling, scratch, write_file};
use serde_json::{Value, json};

/// The problems in `path`, after asserting that the exit code agrees with them.
pub(crate) fn problems(path: &Path, arguments: &[&str]) -> Vec<Value> {
    let outcome = kindling()
        .args(["check", "-o", "json"])
        .arg(path)
        .args(arguments)
        .run();
    let report: Value =
        serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"));
    assert_eq!(outcome.code, Some((report["errors"] != 0).into()));
    report["problems"].as_array().unwrap().clone()
}

fn check(documents: &[Value], arguments: &[&str]) -> Vec<Value> {
    let folder = scratch();
    for (i, document) in documents.iter().enumerate() {
        write_file(
            folder.path().join(format!("{i}.json")),
            format!("{document:#}"),
        );
    }
    problems(folder.path(), arguments)
}

fn reasons(problems: &[Value]) -> Vec<&str> {
    problems
        .iter()
        .map(|problem| problem["reason"].as_str().unwrap())
        .collect()
}

pub(crate) fn with_files(files: Value) -> Value {
    json!({"ignition": {"version": "3.2.0"}, "storage": {"files": files}})
}

#[test]
fn every_problem_comes_in_one_run_in_the_order_of_lines() {
    let hash = format!("sha256-{}", "0".repeat(64));
    let config = with_files(json!([
        {"path": "/a", "mode": 644},
        {"path": "/b", "contents": {"source": "data:,plain", "compression": "gzip"}},
        {"path": "/c", "contents": {"source": "data:,raw space"}},
        {"path": "/d", "append": [{"source": "data:,d", "verification": {"hash": hash}}]},
        {"path": "/etc/NetworkManager/system-connections/a.nmconnection", "mode": 420},
        {"path": "/e", "mdoe": 420},
    ]));
    let expected = [
        "SpecialModeIgnored",
        "InvalidCompression",
        "InvalidUrl",
        "HashMismatch",
        "KeyfileSkipped",
        "UnknownField",
    ];
    for document in [config.clone(), machine_config("10", "worker", config)] {
        let found = check(&[document], &[]);
        assert_eq!(reasons(&found), expected);
        assert!(found.is_sorted_by_key(|problem| problem["line"].as_u64().unwrap()));
        assert!(
            found[1]["field"]
                .as_str()
                .unwrap()
                .ends_with("storage.files[1].contents.compression")
        );
        for (index, hint) in [(0, "420"), (4, "384"), (5, "\"mode\"")] {
            assert!(
                found[index]["mend"].as_str().unwrap().contains(hint),
                "{}",
                found[index]
            );
        }
    }
}

#[test]
fn usual_modes_pass_and_their_octal_digits_do_not() {
    for mode in [
        0o400, 0o440, 0o444, 0o600, 0o640, 0o644, 0o700, 0o755, 0o770, 0o777, 0o1777,
    ] {
        let config = |mode: u32| json!({"ignition": {"version": "3.6.0"}, "storage": {"files": [{"path": "/a", "mode": mode}]}});
        assert_eq!(reasons(&check(&[config(mode)], &[])), [""; 0]);
        let found = check(&[config(format!("{mode:o}").parse().unwrap())], &[]);
        assert_eq!(found[0]["mend"], format!("write {mode} for octal {mode:o}"));
    }
}

#[test]
fn a_ca_that_would_stop_ignition_is_an_error() {
    let pem = Ca::generate().issue(&["a.test"]).cert;
    let found = |text: &str| {
        let tls = json!({"certificateAuthorities": [{"source": data_url(text)}]});
        let config = json!({"ignition": {"version": "3.2.0", "security": {"tls": tls}}});
        check(&[machine_config("10", "worker", config)], &[])
    };
    assert!(found(&format!("# two\n{pem}\n{pem}")).is_empty());
    let broken = "InvalidCertificate";
    for (bad, reason) in [
        (format!("{pem}\n"), broken),
        ("text".into(), "CaNotPem"),
        (pem[..200].into(), broken),
    ] {
        let found = found(&bad);
        assert_eq!(
            (reasons(&found), &found[0]["severity"]),
            (vec![reason], &json!("error"))
        );
    }
}

#[test]
fn an_old_image_is_told_what_it_could_not_take() {
    let luks = json!({"ignition": {"version": "3.2.0"}, "storage": {"luks": [{"name": "a", "device": "/dev/a"}]}});
    let objects = [boot_config("node", json!({"ignition": luks}))];
    assert!(check(&objects, &["--spec", "3.2.0"]).is_empty());
    let found = check(&objects, &["--spec", "3.1.0"]);
    assert_eq!(reasons(&found), ["PointerUnreadable", "NotExpressible"]);
    assert_eq!(found[1]["field"], "spec.ignition.storage.luks[0]");
}

#[test]
fn unused_objects_warn_only_beside_what_could_use_them() {
    let config = |pool| machine_config("10", pool, with_files(json!([])));
    let profile = boot_profile("far", json!({"selector": {"matchLabels": {"site": "far"}}}));
    assert!(check(&[config("wroker"), profile.clone()], &[]).is_empty());
    let node = boot_config("node", json!({"pool": "wroker"}));
    let found = check(
        &[
            config("wroker"),
            profile,
            pool("worker"),
            config("worker"),
            node,
        ],
        &[],
    );
    assert_eq!(reasons(&found), ["Unused", "Unused", "PoolNotFound"]);
    assert!(found[2]["mend"].as_str().unwrap().contains("\"worker\""));
}

#[test]
fn a_folder_with_nothing_to_check_says_so() {
    assert_eq!(reasons(&check(&[], &[])), ["NothingToCheck"]);
}
