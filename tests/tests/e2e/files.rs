//! The `files` setting, and the plain files of a folder.

use std::fs;

use kindling_tests::manifests::{boot_config, ignition_file};
use kindling_tests::{
    Folder, Pointer, Run, Site, eventually_ok, kindling, repository, scratch, write_file,
};
use serde_json::json;

#[track_caller]
fn until_answer(pointer: &Pointer, status: u16, text: &str) {
    eventually_ok(&format!("{status} with {text:?}"), || {
        let body = pointer.request().expecting(status)?.text();
        body.contains(text).then_some(()).ok_or(body)
    });
}

#[test]
fn ignition_writes_a_folders_files_and_edits_to_them_are_followed() {
    let folder = Folder::empty();
    let save = |name: &str, bytes: &[u8]| write_file(folder.manifests.join(name), bytes);
    let every_byte = Vec::from_iter(0..=u8::MAX);
    let tool = save("data/tool", &every_byte);
    save("data/app.yaml", b"not: [a manifest");
    let base = ignition_file("3.2.0", "/etc/base", "base\n");
    save("base.ign", base.to_string().as_bytes());
    let spec = json!({"ignitionFrom": [{"file": "../base.ign"}], "files": [
        {"path": "/etc/tool", "mode": "0750", "contentFrom": {"file": "../data/tool"}},
        {"path": "/etc/app.yaml", "contentFrom": {"file": "../data/app.yaml"}},
    ]});
    save(
        "hosts/a.json",
        boot_config("a", spec).to_string().as_bytes(),
    );
    folder.apply(&boot_config("other", json!({})));
    let _server = folder.start();
    let pointer = folder.pointer("default", "a");
    let root = pointer.boot();
    assert_eq!(fs::read(root.path("/etc/tool")).unwrap(), every_byte);
    assert_eq!(root.mode("/etc/tool"), 0o750);
    assert_eq!(root.read("/etc/app.yaml"), "not: [a manifest");
    assert_eq!(root.read("/etc/base"), "base\n");

    fs::remove_file(tool).unwrap();
    until_answer(
        &pointer,
        503,
        r#"spec.files[0].contentFrom.file: "data/tool" does not exist"#,
    );
    until_answer(&folder.pointer("default", "other"), 200, "ignition");
    save("data/tool", b"edited");
    until_answer(&pointer, 200, "data:,edited");
    let mut render = kindling();
    render.args(["render", "--machine", "a", "--state"]);
    let rendered = render.arg(&folder.state).run().success();
    assert!(rendered.contains("data:,edited"), "{rendered}");
}

#[test]
fn a_cluster_serves_a_secrets_content_and_has_no_local_files() {
    let site = Site::shared();
    let secret = |text: &str| {
        let metadata = json!({"name": "app", "labels": {"kindling.dev/source": "true"}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": text}})
    };
    let file = |from| json!({"files": [{"path": "/etc/key", "contentFrom": from}]});
    site.apply(&secret("plum"));
    let key = json!({"secretKeyRef": {"name": "app", "key": "key"}});
    site.apply(&boot_config("a", file(key)));
    site.apply(&boot_config("local", file(json!({"file": "key"}))));
    let daemons = site.start();
    let pointer = site.pointer("a");
    let root = pointer.boot();
    assert_eq!(
        (&*root.read("/etc/key"), root.mode("/etc/key")),
        ("plum", 0o600)
    );
    site.apply(&secret("pear"));
    until_answer(&pointer, 200, "data:,pear");
    let condition = site.wait_for_condition("local", "ConfigValid", "False");
    assert_eq!(condition["reason"], "NeedsFolder");
    until_answer(&site.pointer("local"), 503, "is a local file");
    assert!(daemons.iter().all(|it| !it.log().contains("plum")));
}

#[test]
fn check_warns_of_a_config_that_nothing_names() {
    let case = repository().join("tests/cases/loose-ignition-file");
    let printed = kindling()
        .args(["check", "."])
        .current_dir(case)
        .run()
        .success();
    assert_eq!(printed.lines().count(), 2, "{printed}");
    for name in ["base.bu", "base.ign"] {
        let hint = format!("ignitionFrom: [{{file: {name}}}]");
        let is_about_it = |line: &str| line.contains("warning") && line.contains(&hint);
        assert!(printed.lines().any(is_about_it), "{printed}");
    }
}

#[test]
fn check_places_a_problem_in_the_named_files_own_line() {
    let dir = scratch();
    let host = boot_config("a", json!({"ignitionFrom": [{"file": "sub/base.ign"}]}));
    write_file(dir.path().join("a.json"), host.to_string());
    let config = "ignition: {version: 3.2.0}\nstorage:\n  files:\n  - path: relative\n";
    write_file(dir.path().join("sub/base.ign"), config);
    let printed = kindling().arg("check").arg(dir.path()).run().stdout;
    assert_eq!(printed.lines().count(), 1, "{printed}");
    assert!(printed.contains("sub/base.ign:4:5: error: "), "{printed}");
}
