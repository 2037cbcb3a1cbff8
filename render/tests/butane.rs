//! Butane as a setting, as a source and as a manifest, from a folder's text to what is served.

use std::sync::Arc;

use kindling_render::{Renderer, check};
use kindling_schemas::ignition::Spec;
use kindling_schemas::local::{
    Found, LocalFile, LocalFiles, Lookup, Node, Pattern, Reader, TreeEntry, Wanted,
};
use kindling_schemas::world::{Change, PoolAccess};
use kindling_schemas::{Key, World, manifest};
use serde_json::{Value, json};

/// A folder in which every file holds its own path, but `big`, which holds 9 MiB.
struct Paths;

impl Reader for Paths {
    fn read(&mut self, wanted: &Wanted) -> Lookup {
        let bytes = match wanted.path() {
            "big" => vec![b'a'; 9 << 20].into(),
            "sub/base.bu" => BASE.as_bytes().into(),
            path => path.as_bytes().into(),
        };
        let entry = |path: &str, node| TreeEntry {
            path: path.into(),
            node,
        };
        let file = Node::File(LocalFile {
            bytes,
            executable: false,
        });
        Ok(Arc::new(Found::new(match wanted {
            Wanted::File(_) => vec![entry("", file)],
            Wanted::Tree(_) => vec![entry("", Node::Folder), entry("leaf", file)],
        })))
    }

    fn matching(&mut self, _: &Pattern) -> Vec<String> {
        vec!["a.key".into()]
    }
}

const BASE: &str = "
variant: fcos
version: 1.5.0
storage:
  files:
  - {path: /etc/a, contents: {local: near}}
  - {path: /etc/b, contents: {inline: source}}
  - {path: /etc/c, contents: {inline: source}}
";

const POOL: &str = "
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: worker}
spec: {machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: worker}}}
";

fn host(spec: &str) -> String {
    format!(
        "apiVersion: kindling.dev/v1alpha1\nkind: BootConfig\nmetadata: {{name: a}}\nspec:\n{spec}"
    )
}

fn openshift(role: &str, rest: &str) -> String {
    format!(
        "variant: openshift\nversion: 4.16.0\n\
         metadata: {{name: 99-a, labels: {{machineconfiguration.openshift.io/role: {role}}}}}\n{rest}"
    )
}

fn world(documents: &[&str]) -> World {
    let contents = manifest::read(documents.join("\n---\n").as_bytes());
    assert_eq!(contents.faults, []);
    let mut world = World::new(PoolAccess {
        namespaces: Default::default(),
        everywhere: true,
    });
    world.apply(contents.manifests.iter().map(|it| {
        let files = LocalFiles::of_object(it.kind, &it.value, "m.yaml", &mut Paths);
        Change::Put(it.kind.decode_with_files(&it.value, &files))
    }));
    world
}

fn served(world: &World) -> Value {
    let inputs = world.inputs(world.get(&Key::new("default", "a")).unwrap());
    let body = Renderer::default().machine(&inputs).body(Spec::LATEST);
    serde_json::from_slice(&body.unwrap().to_vec()).unwrap()
}

fn sources(config: &Value) -> Vec<String> {
    let files = config["storage"]["files"].as_array().unwrap().iter();
    let line = |file: &Value| format!("{} {}", file["path"], file["contents"]["source"]);
    Vec::from_iter(files.map(|file| line(file).replace('"', "")))
}

/// Returns the reason, object and field of each problem.
fn problems(documents: &[&str]) -> Vec<String> {
    let problems = check(&world(documents), None).into_iter();
    Vec::from_iter(problems.map(|it| format!("{} {}: {}", it.reason, it.object, it.field)))
}

#[test]
fn the_setting_comes_after_sources_and_before_ignition_and_each_has_its_own_folder() {
    let spec = "
  templated: true
  ignitionFrom: [{file: sub/base.bu}]
  butane:
    variant: flatcar
    version: 1.1.0
    storage:
      files:
      - {path: /etc/b, contents: {inline: '{{ machine.name }}'}}
      - {path: /etc/c, contents: {inline: setting}}
      - {path: /etc/d, contents: {local: '{{ machine.name }}.key'}}
      trees: [{local: /t, path: /etc/t}]
  ignition:
    ignition: {version: 3.4.0}
    storage: {files: [{path: /etc/c, contents: {source: 'data:,ignition'}}]}";
    assert_eq!(
        sources(&served(&world(&[&host(spec)]))),
        [
            "/etc/a data:,sub%2Fnear",
            "/etc/b data:,a",
            "/etc/c data:,ignition",
            "/etc/d data:,a.key",
            "/etc/t/leaf data:,t",
        ]
    );
}

#[test]
fn an_openshift_manifest_is_a_machine_config_of_its_pool() {
    let rest = "openshift: {kernel_arguments: [007]}\nstorage: {files: [{path: /etc/a, contents: {local: f}}]}";
    let documents = [POOL, &openshift("worker", rest), &host("  pool: worker")];
    let config = served(&world(&documents));
    assert_eq!(sources(&config), ["/etc/a data:,f"]);
    assert_eq!(config["kernelArguments"]["shouldExist"], json!(["007"]));
}

#[test]
fn a_problem_of_a_manifest_names_its_butane_key_whether_or_not_a_pool_selects_it() {
    for (rest, reason, field) in [
        (
            "storage: {links: [{path: /etc/a}]}",
            "NotExpressible",
            "storage.links",
        ),
        (
            "storage: {files: [null, {path: a}]}",
            "InvalidPath",
            "storage.files[1].path",
        ),
        ("storage: {colour: red}", "UnknownField", "storage.colour"),
    ] {
        let expected = [format!("{reason} MachineConfig 99-a: {field}")];
        assert_eq!(problems(&[POOL, &openshift("worker", rest)]), expected);
        assert_eq!(problems(&[&openshift("worker", rest)]), expected);
    }
    assert_eq!(
        problems(&[
            POOL,
            &openshift("worker", "openshift: {kernel_type: realtime}")
        ]),
        ["NeedsOperator MachineConfig 99-a: openshift.kernel_type"]
    );
}

#[test]
fn a_problem_that_shows_only_after_merging_names_the_butane_entry() {
    let spec = "
  ignition: {ignition: {version: 3.4.0}, storage: {links: [{path: /etc/l, target: /var}]}}
  butane: {variant: fcos, version: 1.5.0, storage: {trees: [{local: t, path: /etc/l}]}}";
    assert_eq!(
        problems(&[&host(spec)]),
        ["PathConflict BootConfig default/a: spec.butane.storage.trees[0]"]
    );
}

#[test]
fn a_config_map_has_no_local_files_and_its_line_is_given() {
    let map = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "c", "labels": {"kindling.dev/source": "true"}},
        "data": {"k": BASE},
    });
    let host = host("  ignitionFrom: [{configMapKeyRef: {name: c, key: k}}]");
    let problems = Vec::from_iter(check(&world(&[&map.to_string(), &host]), None));
    assert_eq!(problems.len(), 1);
    assert_eq!(problems[0].reason, "NeedsFolder");
    assert_eq!(problems[0].field, "data.k.storage.files[0].contents.local");
    assert!(problems[0].message.starts_with("line 6, "), "{problems:?}");
}

#[test]
fn local_files_count_towards_the_size_of_a_machine() {
    let spec = "  butane: {variant: fcos, version: 1.5.0, storage: {trees: [{local: big, path: /etc/a}, {local: big, path: /etc/b}]}}";
    assert_eq!(
        problems(&[&host(spec)]),
        ["LimitExceeded BootConfig default/a: spec.butane"]
    );
}

#[test]
fn a_profile_that_selects_nothing_is_checked_with_its_files() {
    let profile = "apiVersion: kindling.dev/v1alpha1\nkind: BootProfile\nmetadata: {name: p}\nspec:\n  selector: {}\n  \
                   butane: {variant: fcos, version: 1.5.0, storage: {files: [{path: a, contents: {local: f}}]}}";
    assert_eq!(
        problems(&[profile]),
        ["InvalidPath BootProfile default/p: spec.butane.storage.files[0].path"]
    );
}
