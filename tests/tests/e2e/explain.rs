//! `kindling explain` and `kindling diff`.

use kindling_tests::{Folder, Run, kindling};
use serde_json::{Value, json};

fn file(path: &str, mode: u32, text: &str) -> Value {
    let escaped: String = text.bytes().map(|byte| format!("%{byte:02X}")).collect();
    json!({"path": path, "mode": mode, "contents": {"source": format!("data:,{escaped}")}})
}

/// A pool with a MachineConfig for each list of files, and two machines beside the one generated for the pool.
fn site(layers: &[Value]) -> Folder {
    let (folder, api) = (Folder::empty(), "machineconfiguration.openshift.io/v1");
    folder.apply(
        &json!({"apiVersion": api, "kind": "MachineConfigPool", "metadata": {"name": "p"},
        "spec": {"machineConfigSelector": {"matchLabels": {"role": "p"}}}}),
    );
    for (index, files) in layers.iter().enumerate() {
        folder.apply(&json!({"apiVersion": api, "kind": "MachineConfig",
            "metadata": {"name": format!("m{index}"), "labels": {"role": "p"}},
            "spec": {"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": files}}}}));
    }
    for name in ["a", "b"] {
        folder.apply(
            &json!({"apiVersion": "kindling.dev/v1alpha1", "kind": "BootConfig",
            "metadata": {"name": name}, "spec": {"pool": "p", "hostname": name}}),
        );
    }
    folder
}

fn diff(a: &Folder, b: &Folder, flags: &[&str]) -> (Option<i32>, String) {
    let outcome = kindling()
        .arg("diff")
        .args([&a.manifests, &b.manifests])
        .args(flags)
        .run();
    (outcome.code, outcome.stdout)
}

#[test]
fn explain_distinguishes_replaced_contents_from_a_changed_mode() {
    let site = site(&[
        json!([file("/x", 420, "1")]),
        json!([file("/x", 420, "2")]),
        json!([{"path": "/x", "mode": 384}]),
    ]);
    let text = kindling()
        .arg("explain")
        .arg(&site.manifests)
        .args(["--machine", "a", "/x", "-ojson"])
        .run()
        .success();
    let all: Value = serde_json::from_str(&text).unwrap();
    let sources = all["entries"][0]["sources"].as_array().unwrap();
    let found: Value = sources
        .iter()
        .map(|source| json!([source["action"], source["lost"]]))
        .collect();
    assert_eq!(
        found,
        json!([["gave", true], ["replaced", false], ["changed", false]])
    );
    assert!(
        sources[1]["location"]["file"]
            .as_str()
            .unwrap()
            .ends_with("m1.yaml")
    );
}

#[test]
fn diff_shows_a_shared_change_once_and_names_broken_machines() {
    let [a, b, broken] = [("/x", "old\n"), ("/x", "new\x1b\n"), ("x", "")]
        .map(|(path, text)| site(&[json!([file(path, 420, text)])]));
    assert_eq!(diff(&a, &a, &[]), (Some(0), String::new()));
    let expected = "Changed: pool p, machine default/a, machine default/b, machine default/p\n=== file /x\n@@ -1 +1 @@ contents\n-old\n+new\\u{1b}\n\n";
    assert_eq!(diff(&a, &b, &[]), (Some(1), expected.into()));
    assert!(diff(&a, &broken, &[]).1.starts_with("Newly broken: pool p"));
    assert!(diff(&broken, &a, &[]).1.starts_with("Fixed: pool p"));
    assert_eq!(diff(&a, &b, &["--machine", "absent"]).0, Some(2));
}

#[test]
fn diff_shows_that_secrets_changed_but_not_their_values() {
    let [a, b] = ["hush1", "hush2"].map(|secret| {
        let copy = json!({"spec": {"config": {"systemd": {"units": [{"contents": secret}]}}}});
        site(&[json!([
            file("/private", 0o600, secret),
            file(
                "/pem",
                420,
                &format!("-----BEGIN PRIVATE KEY-----\n{secret}\n-----END PRIVATE KEY-----\n")
            ),
            file(
                "/pull",
                420,
                &format!(r#"{{"auths":{{"r":{{"auth":"{secret}"}}}}}}"#)
            ),
            file("/wifi", 420, &format!("psk={secret}\n")),
            file(
                "/proxy",
                420,
                &format!("PROXY=http://u:{secret}@example.com\n")
            ),
            file("/hash", 420, &format!("core:$6${secret}\n")),
            file(
                "/etc/mcs-machine-config-content.json",
                420,
                &copy.to_string()
            ),
        ])])
    });
    let (_, masked) = diff(&a, &b, &[]);
    assert!(!masked.contains("hush"), "{masked}");
    assert_eq!(
        masked
            .lines()
            .filter(|line| line.starts_with('+') && line.contains("<masked>"))
            .count(),
        7,
        "{masked}"
    );
    assert_eq!(
        diff(&a, &b, &["--show-secrets"]).1.matches("hush2").count(),
        7
    );
}
