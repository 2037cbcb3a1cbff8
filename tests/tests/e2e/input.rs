//! Files as people save them give the same bytes as clean ones.

use std::os::unix::fs::symlink;
use std::path::Path;

use kindling_tests::manifests::{
    boot_config, boot_profile, ignition_file, machine_config, pool, to_yaml,
};
use kindling_tests::{Run, kindling, scratch, write_file};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::check::problems;
use crate::specs::configs::seeded;

fn objects() -> Vec<Value> {
    let file = |text| ignition_file("3.2.0", "/etc/a", text);
    let profile = |name, path| {
        boot_profile(
            name,
            json!({"selector": {}, "ignition": ignition_file("3.2.0", path, name)}),
        )
    };
    let node = boot_config("node", json!({"pool": "worker", "hostname": "node"}));
    let (first, second) = (
        machine_config("10", "worker", file("a")),
        machine_config("20", "worker", file("b")),
    );
    vec![
        pool("worker"),
        first,
        second,
        profile("one", "/etc/b"),
        profile("two", "/etc/c"),
        node,
    ]
}

fn yaml(objects: &[Value]) -> String {
    objects
        .iter()
        .map(to_yaml)
        .collect::<Vec<_>>()
        .join("---\n")
}

fn render(folder: &Path) -> String {
    kindling()
        .arg("render")
        .arg(folder)
        .args(["--machine", "node"])
        .run()
        .success()
}

fn render_file(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let folder = scratch();
    write_file(folder.path().join(name), bytes);
    render(folder.path())
}

#[test]
fn every_ordinary_form_gives_the_same_bytes() {
    let text = yaml(&objects());
    assert!(text.contains("mode: 420"));
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let mut fetched = objects();
    for object in &mut fetched {
        object["metadata"]["managedFields"] =
            json!([{"manager": "kubectl", "fieldsV1": {"f:spec": {}}}]);
        object["metadata"]["resourceVersion"] = "7".into();
        object["status"] = json!({"conditions": []});
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": fetched});
    let anchored = yaml(&objects()[..5])
        + "---\napiVersion: kindling.dev/v1alpha1\nkind: BootConfig\n"
        + "metadata: {name: &name node}\nspec: {<<: {pool: worker}, hostname: *name}\n";
    let forms: [(&str, Vec<u8>); 10] = [
        ("crlf-and-mark.yaml", marked.clone().into()),
        (
            "utf16le.yaml",
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        (
            "utf16be.yaml",
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ),
        (
            "deep/down/empty-documents.yml",
            text.replace("---\n", "---\n# none\n---\n---\n").into(),
        ),
        ("list.yaml", to_yaml(&list).into()),
        ("list.json", list.to_string().into()),
        ("anchors.yaml", anchored.into()),
        ("octal.yaml", text.replace("mode: 420", "mode: 0644").into()),
        (
            "new-octal.yaml",
            text.replace("mode: 420", "mode: 0o644").into(),
        ),
        (
            "unrelated.yaml",
            format!("{text}---\napiVersion: apps/v1\nkind: Deployment\n").into(),
        ),
    ];
    let clean = render_file("a.yaml", &text);
    for (name, bytes) in forms {
        assert_eq!(render_file(name, bytes), clean, "{name}");
    }
}

#[test]
fn backups_and_the_links_of_a_mounted_config_map_are_read_once() {
    let (folder, text) = (scratch(), yaml(&objects()));
    for name in [
        "..2026_01_01/a.yaml",
        "a.yaml~",
        "a.yaml.bak",
        ".a.yaml.swp",
        "#a.yaml#",
    ] {
        write_file(folder.path().join(name), &text);
    }
    symlink("..2026_01_01", folder.path().join("..data")).unwrap();
    symlink("..data/a.yaml", folder.path().join("a.yaml")).unwrap();
    assert_eq!(render(folder.path()), render_file("a.yaml", text));
}

#[test]
fn butane_among_a_folders_manifests_must_say_which_machines_it_is_for() {
    let folder = scratch();
    let text = "variant: fcos\nversion: 1.5.0\n";
    write_file(folder.path().join("a.yaml"), text);
    assert_eq!(problems(folder.path(), &[])[0]["reason"], "ButaneConfig");
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    let folder = scratch();
    for (text, hint) in [
        (
            "apiVersion: machineconfiguration.openshift.io/v1\nkind: ＭａｃｈｉｎｅＣｏｎｆｉｇ\n",
            "ASCII",
        ),
        ("```yaml\na: b\n```\n", "Markdown fence"),
        ("apiVersion:\u{a0}v1\nkind: Secret\n", "no-break spaces"),
    ] {
        let found = problems(&write_file(folder.path().join("a.yaml"), text), &[]);
        assert!(
            found[0]["mend"].as_str().unwrap().contains(hint),
            "{found:?}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn the_order_of_input_files_does_not_change_a_byte(shuffled in Just(objects()).prop_shuffle(), each in 1..4_usize) {
        let folder = scratch();
        for (i, objects) in shuffled.chunks(each).enumerate() {
            write_file(folder.path().join(format!("{i}.yaml")), yaml(objects));
        }
        prop_assert_eq!(render(folder.path()), render_file("a.yaml", yaml(&objects())));
    }

    #[test]
    fn no_damage_makes_check_panic(
        edits in prop::collection::vec((any::<Index>(), select(&b"\0\xff\n\t:-[{&*!\"%#9 "[..])), 24),
    ) {
        let folder = scratch();
        for (i, (place, byte)) in edits.into_iter().enumerate() {
            let mut bytes = yaml(&objects()).into_bytes();
            *place.get_mut(&mut bytes) = byte;
            write_file(folder.path().join(format!("{i}.yaml")), bytes);
        }
        let found = problems(folder.path(), &["--spec", "2.2.0"]);
        prop_assert!(found.iter().all(|problem| problem["mend"] != ""));
    }
}
