//! Butane as a plain file, in a folder and on a cluster.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kindling_tests::manifests::{boot_config, pool};
use kindling_tests::{Folder, Run, Site, eventually_ok, kindling, repository, scratch, write_file};
use serde_json::{Value, json};

fn write_files(folder: &Path, files: &Value) {
    fs::create_dir(folder).unwrap();
    for (name, file) in files.as_object().into_iter().flatten() {
        let path = folder.join(name);
        if let Some(target) = file["link"].as_str() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            symlink(target, path).unwrap();
            continue;
        }
        let bytes = match file["text"].as_str() {
            Some(text) => text.into(),
            None => STANDARD.decode(file["base64"].as_str().unwrap()).unwrap(),
        };
        let mode = Permissions::from_mode(file["mode"].as_u64().unwrap() as u32);
        fs::set_permissions(write_file(path, bytes), mode).unwrap();
    }
}

/// Returns each node's path, mode and target, which is all that depends on how the folder is read.
fn nodes(config: &Value) -> Vec<Value> {
    let lists = ["directories", "files", "links"].map(|list| config["storage"][list].as_array());
    let nodes = lists.into_iter().flatten().flatten();
    Vec::from_iter(nodes.map(|node| json!([node["path"], node["mode"], node["target"]])))
}

#[test]
fn render_gives_butanes_verdict_spec_and_nodes_for_each_vector() {
    let cases = fs::read_to_string(repository().join("tests/vectors/butane.jsonl")).unwrap();
    assert!(cases.lines().count() > 100);
    for line in cases.lines() {
        let (case, dir) = (serde_json::from_str::<Value>(line).unwrap(), scratch());
        write_files(&dir.path().join("files"), &case["files"]);
        write_file(dir.path().join("a.bu"), case["butane"].as_str().unwrap());
        let mut render = kindling();
        render.args(["render", "a.bu", "--files-dir", "files"]);
        let output = render.current_dir(dir.path()).run();
        let about = format!("{}: {}", case["name"], output.stderr);
        assert_eq!(output.stdout.is_empty(), case["error"] == true, "{about}");
        if case["error"].is_null() {
            let (got, expected) = (output.success().parse::<Value>().unwrap(), &case["config"]);
            assert_eq!(got["ignition"]["version"], expected["ignition"]["version"]);
            assert_eq!(nodes(&got), nodes(expected), "{about}");
        }
    }
}

#[test]
fn a_plain_file_has_its_own_folder_and_lines_whatever_its_name() {
    let dir = scratch();
    write_file(dir.path().join("motd"), "hello");
    let text = "variant: fcos\nversion: 1.4.0\nstorage:\n  files:\n  - contents: {local: motd}\n    path: /etc/motd\n";
    let file = write_file(dir.path().join("a.yaml"), text);
    let mut render = kindling();
    let rendered = render.args(["render", "--spec", "3.1.0"]).arg(&file).run();
    let rendered: Value = rendered.success().parse().unwrap();
    assert_eq!(rendered["ignition"]["version"], "3.1.0");
    let source = &rendered["storage"]["files"][0]["contents"]["source"];
    assert_eq!(source, "data:,hello");

    let other = write_file(dir.path().join("b.bu"), text.replace("local", "inline"));
    let changes = kindling().arg("diff").args([&file, &other]).run().stdout;
    assert!(changes.contains("-hello"), "{changes}");

    write_file(
        &file,
        text.replace("/etc/motd", "motd") + "---\nmore: text\n",
    );
    let printed = kindling().arg("check").arg(&file).run().stdout;
    for expected in [
        "a.yaml:6:5: error: storage.files[0].path: ",
        "only the first",
    ] {
        assert!(printed.contains(expected), "{printed}");
    }
}

#[test]
fn ignition_boots_a_folders_butane_and_edits_to_its_files_are_followed() {
    let folder = Folder::empty();
    let save = |name: &str, text: &str| write_file(folder.manifests.join(name), text);
    save("os/tree/app/a.yaml", "not: [a manifest");
    let base = "variant: fcos\nversion: 1.4.0\nstorage:\n  trees: [{local: tree, path: /etc}]\n";
    save("os/base.bu", base);
    save("motd", "plum");
    save(
        "99-motd.yaml",
        "variant: openshift\nversion: 4.16.0\n\
         metadata: {name: 99-motd, labels: {machineconfiguration.openshift.io/role: worker}}\n\
         storage: {files: [{path: /etc/motd, mode: 0640, contents: {local: motd}}]}\n",
    );
    folder.apply(&pool("worker"));
    let spec = json!({"pool": "worker", "ignitionFrom": [{"file": "os/base.bu"}]});
    save("a.json", &boot_config("a", spec).to_string());
    let _server = folder.start();
    let pointer = folder.pointer("default", "a");
    let root = pointer.boot();
    assert_eq!(root.read("/etc/app/a.yaml"), "not: [a manifest");
    assert_eq!(
        (&*root.read("/etc/motd"), root.mode("/etc/motd")),
        ("plum", 0o640)
    );

    save("motd", "pear");
    save("os/tree/new", "fig");
    eventually_ok("both edits", || {
        let body = pointer.request().expecting(200)?.text();
        let has_both = body.contains("data:,pear") && body.contains("data:,fig");
        has_both.then_some(()).ok_or(body)
    });
    let mut render = kindling();
    render.args(["render", "--machine", "a", "--state"]);
    let rendered = render.arg(&folder.state).run().success();
    assert!(rendered.contains("data:,pear"), "{rendered}");
}

#[test]
fn ignition_boots_the_setting_from_a_cluster() {
    let site = Site::shared();
    let file = json!({"path": "/etc/motd", "contents": {"inline": "100% plain\n"}});
    let butane = json!({"variant": "fcos", "version": "1.6.0", "storage": {"files": [file]}});
    site.apply(&boot_config("a", json!({"butane": butane})));
    let _daemons = site.start();
    assert_eq!(site.pointer("a").boot().read("/etc/motd"), "100% plain\n");
}
