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
            "tpl.bu" => TEMPLATED.as_bytes().into(),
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

const TEMPLATED: &str = "
variant: flatcar
version: 1.1.0
storage: {files: [{path: /etc/t, contents: {inline: '{{ machine.name }}'}}]}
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

fn config_map(text: &str) -> String {
    let metadata = json!({"name": "c", "labels": {"kindling.dev/source": "true"}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": text}})
        .to_string()
}

const FROM_CONFIG_MAP: &str = "  ignitionFrom: [{configMapKeyRef: {name: c, key: k}}]";

#[test]
fn a_problem_that_shows_only_after_merging_names_the_entry_of_a_source() {
    let link = "  ignition: {ignition: {version: 3.4.0}, storage: {links: [{path: /etc, target: /var}]}}\n";
    let found = problems(&[&host(&format!(
        "{link}  ignitionFrom: [{{file: sub/base.bu}}]"
    ))]);
    let expected = "PathConflict sub/base.bu: storage.files[1]";
    assert!(found.iter().any(|it| it == expected), "{found:?}");
    for top in [
        "variant: fcos\nversion: 1.5.0",
        "ignition: {version: 3.4.0}",
    ] {
        let map = config_map(&format!("{top}\nstorage: {{files: [{{path: /etc/a}}]}}"));
        assert_eq!(
            problems(&[&map, &host(&format!("{link}{FROM_CONFIG_MAP}"))]),
            ["PathConflict ConfigMap default/c: data.k.storage.files[0]"]
        );
    }
}

#[test]
fn a_forgotten_templated_or_os_is_a_warning() {
    let source = "  ignitionFrom: [{file: tpl.bu}]\n";
    let setting = "  butane: {variant: flatcar, version: 1.1.0}\n";
    for (config, rest, expected) in [
        (source, "os: Flatcar", &["NotTemplated tpl.bu: "][..]),
        (
            source,
            "templated: true",
            &["ButaneWithoutOs tpl.bu: variant"],
        ),
        (source, "os: Flatcar\n  templated: false", &[]),
        (
            setting,
            "",
            &["ButaneWithoutOs BootConfig default/a: spec.butane.variant"],
        ),
        (setting, "os: CoreOS", &[]),
    ] {
        assert_eq!(problems(&[&host(&format!("{config}  {rest}"))]), expected);
    }
}

#[test]
fn a_template_gives_a_number_or_a_boolean_where_the_key_takes_one() {
    let butane = "{variant: fcos, version: 1.5.0, passwd: {users: [\
                  {name: u, uid: '{{ values.id }}', gecos: '{{ values.id }}', system: '{{ values.is }}'}]}}";
    let map = config_map(butane);
    for config in [&format!("  butane: {butane}"), FROM_CONFIG_MAP] {
        let with = |id| {
            host(&format!(
                "{config}\n  templated: true\n  values: {{id: '{id}', is: true}}"
            ))
        };
        assert_eq!(
            served(&world(&[&map, &with("900")]))["passwd"]["users"],
            json!([{"name": "u", "uid": 900, "gecos": "900", "system": true}])
        );
        let found = problems(&[&map, &with("010")]);
        assert!(
            found.len() == 1 && found[0].starts_with("WrongType"),
            "{found:?}"
        );
    }
}

#[test]
fn a_template_outside_a_string_is_told_where_it_belongs() {
    let host = host(&format!("{FROM_CONFIG_MAP}\n  templated: true"));
    for text in [
        "a: {{ values.a }}",
        "a:\n{% if values.a %}\n- b\n{% endif %}",
    ] {
        let problems = Vec::from_iter(check(&world(&[&config_map(text), &host]), None));
        assert!(
            problems[0].mend.contains("must be in quotes"),
            "{problems:?}"
        );
    }
}

#[test]
fn a_config_map_has_no_local_files_and_its_line_is_given() {
    let documents = [&*config_map(BASE), &host(FROM_CONFIG_MAP)];
    let problems = Vec::from_iter(check(&world(&documents), None));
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
