//! The `files` setting: what it writes, how it merges, and what it refuses.

use kindling_render::diff::Differ;
use kindling_render::{Rendered, Renderer};
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::{Data, Kind};
use kindling_schemas::world::Change;
use kindling_schemas::{Key, World, names};
use serde_json::{Value, json};

/// Renders a machine with these `files`, over a profile's. Key `k` of both the Secret and the ConfigMap `s` holds `data`.
fn render(below: Value, files: Value, data: &[u8]) -> Rendered {
    let put = |kind: Kind, name: &str, mut object: Value| {
        let labels = json!({names::SOURCE: "true"});
        object["metadata"] = json!({"namespace": "lab", "name": name, "labels": labels});
        Change::Put(kind.decode(&object))
    };
    let (profile, data) = (json!({"selector": {}, "files": below}), Data::encode(data));
    let mut world = World::default();
    world.apply([
        put(Kind::BootProfile, "p", json!({"spec": profile})),
        put(Kind::BootConfig, "m", json!({"spec": {"files": files}})),
        put(Kind::ConfigMap, "s", json!({"binaryData": {"k": data}})),
        put(Kind::Secret, "s", json!({"data": {"k": data}})),
    ]);
    Renderer::default().machine(&world.inputs(world.get(&Key::new("lab", "m")).unwrap()))
}

fn from(reference: &str) -> Value {
    json!({"path": "/etc/a", "contentFrom": {reference: {"name": "s", "key": "k"}}})
}

/// Returns the one served file, and its content.
#[track_caller]
fn served(rendered: &Rendered) -> (Value, Vec<u8>) {
    let body: Value = serde_json::from_slice(&rendered.body(Spec::V3_4).unwrap().to_vec()).unwrap();
    let [file] = &body["storage"]["files"].as_array().unwrap()[..] else {
        panic!("{body}")
    };
    let contents = serde_json::from_value(file["contents"].clone()).unwrap();
    (file.clone(), ignition::decode(&contents).unwrap().unwrap())
}

#[test]
fn content_is_copied_exactly_and_a_secrets_is_private() {
    let every_byte = Vec::from_iter(0..=u8::MAX);
    for data in [&every_byte[..], "100% é\r\n".as_bytes(), b""] {
        for (reference, mode) in [("secretKeyRef", 0o600), ("configMapKeyRef", 0o644)] {
            let (file, content) = served(&render(json!([]), json!([from(reference)]), data));
            assert_eq!((&file["mode"], &content[..]), (&json!(mode), data));
            assert_eq!(file["overwrite"], true);
        }
    }
}

#[test]
fn a_mode_is_octal_as_a_number_or_as_text() {
    for (mode, expected) in [
        (json!(0o640), 0o640),
        (json!("0640"), 0o640),
        (json!("755"), 0o755),
        (json!("0764"), 0o764),
        (json!(0), 0),
    ] {
        let files = json!([{"path": "/etc/a", "content": "", "mode": mode}]);
        let rendered = render(json!([]), files, b"");
        assert_eq!(served(&rendered).0["mode"], expected);
        assert_eq!(rendered.diagnostics().count(), 0);
    }
}

#[test]
fn layers_merge_by_path_field_by_field() {
    let below = json!([{"path": "/etc/a", "content": "old", "mode": "0640", "owner": "core:10"}]);
    let over = |item: Value| served(&render(below.clone(), json!([item]), b""));
    let (file, content) = over(json!({"path": "/etc/a", "content": "new"}));
    assert_eq!((&file["mode"], &content[..]), (&json!(0o640), &b"new"[..]));
    assert_eq!(file["user"], json!({"name": "core"}));
    assert_eq!(file["group"], json!({"id": 10}));
    let (file, _) = over(json!({"path": "/etc/a", "mode": "0400"}));
    assert_eq!(file["user"], json!({"name": "core"}));
    let (file, content) = over(json!({"path": "/etc/a", "mode": "0400", "owner": "7"}));
    assert_eq!((&file["mode"], &content[..]), (&json!(0o400), &b"old"[..]));
    assert_eq!(
        (&file["user"], &file["group"]),
        (&json!({"id": 7}), &Value::Null)
    );
}

#[test]
fn a_mistake_is_an_error_in_its_own_field() {
    let both = json!({"file": "a", "secretKeyRef": {"name": "s", "key": "k"}});
    let missing = json!({"secretKeyRef": {"name": "s", "key": "other"}});
    for (fields, field, reason) in [
        (json!({"path": "etc/a"}), ".path", "InvalidPath"),
        (json!({"path": "/etc/b"}), "", "Duplicate"),
        (json!({"mode": 644}), ".mode", "ModeMeantAsOctal"),
        (json!({"mode": "rw-r--r--"}), ".mode", "InvalidMode"),
        (json!({"mode": "0648"}), ".mode", "InvalidMode"),
        (json!({"mode": -1}), ".mode", "InvalidMode"),
        (json!({"owner": "core core"}), ".owner", "InvalidValue"),
        (json!({"owner": "a:b:c"}), ".owner", "InvalidValue"),
        (json!({"owner": ""}), ".owner", "InvalidValue"),
        (json!({"content": null}), "", "MissingField"),
        (from("secretKeyRef"), "", "ConflictingFields"),
        (
            json!({"content": null, "contentFrom": both}),
            ".contentFrom",
            "InvalidValue",
        ),
        (
            json!({"content": null, "contentFrom": missing}),
            ".contentFrom",
            "SourceNotFound",
        ),
        (
            json!({"content": null, "contentFrom": {"file": "a"}}),
            ".contentFrom.file",
            "NeedsFolder",
        ),
    ] {
        let mut item = json!({"path": "/etc/a", "content": "x"});
        (item.as_object_mut().unwrap()).extend(fields.as_object().unwrap().clone());
        let files = json!([{"path": "/etc/b", "content": ""}, item]);
        let rendered = render(json!([]), files, b"");
        let errors = Vec::from_iter(rendered.errors().map(|it| (it.field.clone(), it.reason)));
        assert_eq!(errors, [(format!("spec.files[1]{field}"), reason)]);
    }
}

#[test]
fn content_counts_towards_a_machines_size() {
    let item = |path| json!({"path": path, "contentFrom": from("secretKeyRef")["contentFrom"]});
    let rendered = render(json!([item("/a")]), json!([item("/b")]), &vec![0; 9 << 20]);
    let errors = Vec::from_iter(rendered.errors().map(|it| (&*it.field, it.reason)));
    assert_eq!(errors, [("spec.files[0].contentFrom", "LimitExceeded")]);
}

#[test]
fn a_pointer_is_refused_as_content() {
    let merge = json!([{"source": "https://api-int.example.com:22623/config/worker"}]);
    let pointer = json!({"ignition": {"version": "3.2.0", "config": {"merge": merge}}});
    let files = json!([from("secretKeyRef")]);
    let rendered = render(json!([]), files, pointer.to_string().as_bytes());
    let reasons = Vec::from_iter(rendered.errors().map(|it| it.reason));
    assert_eq!(reasons, ["SourceIsPointer"]);
}

#[test]
fn diff_masks_a_secrets_content_even_where_a_later_layer_makes_it_readable() {
    for (reference, is_shown) in [("secretKeyRef", false), ("configMapKeyRef", true)] {
        let readable = json!([{"path": "/etc/a", "mode": "0644"}]);
        let [old, new] = ["plum", "pear"]
            .map(|text| render(json!([from(reference)]), readable.clone(), text.as_bytes()));
        let mut differ = Differ::new(false);
        assert!(differ.rendered(0, [&old, &new]));
        let shown = differ.finish()[0].1[0].lines.join("\n");
        let found = [shown.contains("plum"), shown.contains("pear")];
        assert_eq!(found, [is_shown; 2], "{shown}");
    }
}

#[test]
fn the_files_of_a_profile_that_selects_no_machine_are_checked() {
    let files = json!([
        {"path": "/etc/a", "contentFrom": {"file": "a"}},
        {"path": "/etc/b", "content": "", "mode": 644},
        {"path": "/etc/of-another-layer", "mode": "0600"},
    ]);
    let spec = json!({"selector": {}, "files": files, "ignitionFrom": [{"file": "b"}]});
    let profile = json!({"metadata": {"namespace": "lab", "name": "p"}, "spec": spec});
    let mut world = World::default();
    world.apply([Change::Put(Kind::BootProfile.decode(&profile))]);
    let problems = kindling_render::check(&world, None).into_iter();
    assert_eq!(
        Vec::from_iter(problems.map(|problem| problem.field)),
        [
            "spec.files[1].mode",
            "spec.files[0].contentFrom.file",
            "spec.ignitionFrom[0].file"
        ]
    );
}
