//! What is served and printed for the manifests of `tests/release/input`.

use std::fs;
use std::io::Read;
use std::process::Command;

use flate2::read::MultiGzDecoder;
use kindling_tests::{Folder, Request, Run, kindling, manifests, scratch};
use serde_json::{Value, json};

use super::recording::{self, assert_kept, assert_same};

const SPECS: [&str; 8] = [
    "2.2.0", "3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0", "3.6.0",
];
const POOLS: [&str; 3] = ["worker", "infra", "managed"];
const MACHINES: [(&str, &str); 11] = [
    ("default", "worker-0"),
    ("default", "worker-1"),
    ("default", "worker-2"),
    ("fleet", "layered"),
    ("fleet", "kernel"),
    ("fleet", "flatcar"),
    ("fleet", "current"),
    ("fleet", "newest"),
    ("fleet", "metal3"),
    ("fleet", "tinkerbell"),
    ("fleet", "assisted"),
];

/// Runs where the recorded paths are relative to.
fn command(arguments: &[&str]) -> Command {
    let mut command = kindling();
    command
        .current_dir(recording::path("input/manifests"))
        .args(arguments);
    command
}

fn json_of(arguments: &[&str]) -> Value {
    let outcome = command(arguments).args(["-o", "json"]).run();
    let output: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    json!({"exitCode": outcome.code, "output": output})
}

/// A managed pool's files quote its MachineConfig, with metadata that each new state folder gives anew.
fn without_store_metadata(body: &str) -> String {
    const QUOTE: &str = "%22";
    let mut pieces = Vec::from_iter(body.split(QUOTE));
    for index in 2..pieces.len() {
        if ["uid", "resourceVersion", "creationTimestamp"].contains(&pieces[index - 2]) {
            pieces[index] = "...";
        }
    }
    pieces.join(QUOTE)
}

/// Flatcar's `trustBundle` had no effect in the release, which lacked this unit.
fn without_trust_unit(body: &str) -> String {
    let Some((before, after)) = body.split_once("kindling-trust-bundle.service") else {
        return body.into();
    };
    let (start, end) = (before.rfind(",{").unwrap(), after.find('}').unwrap());
    [&before[..start], &after[end + 1..]].concat()
}

/// One line for each spec, with the status and then the body or the reason of a refusal.
fn answers(request: &Request) -> String {
    let (mut lines, mut before) = (String::new(), String::new());
    for spec in SPECS {
        let accept = format!("application/vnd.coreos.ignition+json;version={spec}");
        let response = request.clone().header("Accept", &accept).send();
        let body = without_trust_unit(&without_store_metadata(&response.text()));
        let unversioned = body.replacen(spec, "", 1);
        let shown = match response.status {
            200 if unversioned == before => "the same but for the version",
            200 => &body,
            _ => body.split(':').next().unwrap(),
        };
        lines += &format!("{spec} {} {shown}\n", response.status);
        before = unversioned;
    }
    lines
}

#[test]
fn the_served_bytes_are_the_releases_in_every_spec() {
    let mut folder = Folder::empty();
    folder.manifests = recording::path("input/manifests");
    let mut server = folder.serve().arg("--anonymous-pools").start();
    folder.endpoint.wait_ready(&mut server, || folder.ca());
    for (namespace, name) in MACHINES {
        let mut pointer = folder.pointer(namespace, name);
        let plain = pointer.request().until_status(200).body;
        assert_same(&format!("served/{name}.txt"), &answers(&pointer.request()));

        pointer.url += "?compression=gzip";
        let mut unpacked = Vec::new();
        MultiGzDecoder::new(&*pointer.request().until_status(200).body)
            .read_to_end(&mut unpacked)
            .unwrap();
        assert!(unpacked == plain, "{name} differs with gzip");
    }
    for pool in POOLS {
        let path = format!("/config/{pool}");
        let request = folder.endpoint.request(&path, &folder.ca().unwrap());
        assert_same(&format!("served/pool-{pool}.txt"), &answers(&request));
    }
}

#[test]
fn kargs_prints_the_releases_arguments_and_keyfiles() {
    let mut text = String::new();
    for (_, name) in MACHINES {
        let kargs = || command(&["kargs", ".", "--machine", name]);
        let line = if name == "flatcar" {
            // The release printed a bond and a VLAN, with an argument on which Flatcar's initramfs halts.
            assert_eq!(kargs().run().code, Some(1));
            let recorded = recording::read("kargs.txt");
            let mut lines = recorded.lines().skip_while(|line| *line != "==> flatcar");
            format!("{}\n", lines.nth(1).unwrap())
        } else {
            kargs().run().success()
        };
        text += &format!("==> {name}\n{line}");
        let folder = scratch();
        let written = kargs().arg("--keyfiles").arg(folder.path()).run();
        text += &format!("--keyfiles exits with {:?}\n", written.code);
        for path in written.stdout.lines() {
            let name = path.rsplit('/').next().unwrap();
            text += &format!("--> {name}\n{}", fs::read_to_string(path).unwrap());
        }
    }
    assert_same("kargs.txt", &text);
}

#[test]
fn the_crds_keep_all_that_the_releases_had() {
    let mut crds = json!({"crds": manifests::parse(&command(&["crds"]).run().success())});
    remove_template_exemptions(&mut crds);
    assert_kept("crds.json", || crds.clone());
}

/// The checks of a setting now let a template through as well. What else they do must be as it was.
fn remove_template_exemptions(schema: &mut Value) {
    match schema {
        Value::String(text) => {
            let rule = text.trim_start_matches("self.contains('{') || ");
            *text = rule.trim_end_matches("|[{]").into();
        }
        Value::Array(items) => items.iter_mut().for_each(remove_template_exemptions),
        Value::Object(keywords) => {
            if let Some(choices) = keywords.get("anyOf").and_then(|any| any[0].get("enum")) {
                keywords.insert("enum".into(), choices.clone());
            }
            keywords.values_mut().for_each(remove_template_exemptions);
        }
        _ => {}
    }
}

#[test]
fn check_and_explain_keep_all_of_the_releases_json() {
    let mut checks = json!({});
    for path in [".", "../faulty"] {
        checks[path] = json_of(&["check", path]);
    }
    checks["for spec 3.2"] = json_of(&["check", ".", "--spec", "3.2.0"]);
    assert_kept("check.json", || checks.clone());

    let mut explained = json!({"infra": json_of(&["explain", ".", "--pool", "infra"])});
    for name in [
        "layered",
        "kernel",
        "newest",
        "metal3",
        "tinkerbell",
        "assisted",
    ] {
        explained[name] = json_of(&["explain", ".", "--machine", name]);
    }
    explained["bad-values"] = json_of(&["explain", "../faulty", "--machine", "bad-values"]);
    assert_kept("explain.json", || explained.clone());
}
