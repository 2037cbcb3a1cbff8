//! MachineSets and BootConfigTemplates in the commands that only look.

use std::path::Path;

use kindling_tests::kind::Kind;
use kindling_tests::manifests::{boot_config, boot_profile, labelled, object};
use kindling_tests::{Folder, Outcome, Run, kindling, repository};
use serde_json::{Value, json};

const TEMPLATE: Kind = Kind("kindling.dev/v1alpha1", "BootConfigTemplate");

/// Returns a MachineSet whose Machines have the label `site: NAME`, and name this Secret.
pub fn machine_set(name: &str, secret: &str) -> Value {
    let provider =
        json!({"kind": "VSphereMachineProviderSpec", "userDataSecret": {"name": secret}});
    let template = json!({"metadata": {"labels": {"site": name}}, "spec": {"providerSpec": {"value": provider}}});
    let spec = json!({"selector": {"matchLabels": {"site": name}}, "template": template});
    object(
        Kind("machine.openshift.io/v1beta1", "MachineSet"),
        name,
        json!({"spec": spec}),
    )
}

fn template(spec: Value) -> Value {
    object(
        TEMPLATE,
        "workers",
        json!({"spec": {"template": {"spec": spec}}}),
    )
}

fn folder(objects: &[Value]) -> Folder {
    let folder = Folder::empty();
    for object in objects {
        folder.apply(object);
    }
    folder
}

fn run(folder: &Path, arguments: &[&str]) -> Outcome {
    kindling().current_dir(folder).args(arguments).run()
}

/// Returns the severity, object and field of each problem.
fn problems(folder: &Path) -> Vec<String> {
    let all: Value = serde_json::from_str(&run(folder, &["check", ".", "-ojson"]).stdout).unwrap();
    let line = |problem: &Value| {
        assert!(problem["line"].is_number(), "{problem}");
        ["severity", "object", "field"]
            .map(|key| problem[key].as_str().unwrap())
            .join(" ")
    };
    all["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn diff_shows_what_a_profile_changes_for_a_machine_set() {
    let case = repository().join("tests/cases/diff-machine-set");
    for only in [&[][..], &["--machine", "edge"]] {
        let diff = run(&case, &[&["diff", "before", "after"], only].concat());
        assert_eq!(diff.code, Some(1), "{diff:?}");
        for text in [
            "Changed: MachineSet default/edge\n",
            "-server ntp-before.",
            "+server ntp-after.",
        ] {
            assert!(diff.stdout.contains(text), "{diff:?}");
        }
    }
    assert_eq!(problems(&case.join("after")), [""; 0]);
    let config = run(&case, &["render", "after", "--machine", "edge"]).success();
    assert!(config.contains("/etc/motd") && config.contains("/etc/chrony.conf"));
    // What is made up for a stand-in must not end up on a real machine.
    let kargs = run(&case, &["kargs", "after", "--machine", "edge"]);
    assert!(
        kargs.stderr.contains("a pattern for many machines"),
        "{kargs:?}"
    );
}

#[test]
fn check_finds_the_mistakes_of_a_boot_config_template() {
    let found = problems(&repository().join("tests/cases/template-not-checked"));
    let expected = [
        "requiredProfiles[0]",
        "ignition.storage.files[0].path",
        "network.nmstate.interfaces[0].bogus",
    ];
    let expected =
        expected.map(|it| format!("error BootConfigTemplate default/bad spec.template.spec.{it}"));
    assert_eq!(found, expected);
    let folder = folder(&[template(
        json!({"hostnam": "a", "shared": true, "templated": true, "os": "{{ 1 }}"}),
    )]);
    let fields = ["hostnam", "shared", "os"]
        .map(|it| format!("error BootConfigTemplate default/workers spec.template.spec.{it}"));
    assert_eq!(problems(&folder.manifests), fields);
}

#[test]
fn what_only_a_real_machine_has_fails_nothing() {
    let text = "{{ machine.name }},{{ machine.providerID }},{{ host.name }},{{ host.labels.rack }},{{ machine.ip }},{{ values.row }}";
    let spec = json!({"templated": true, "kernelArguments": [format!("a={text}")]});
    let by_host = json!({"hostSelector": {"matchLabels": {"rack": "r1"}}, "values": {"row": 7}});
    let folder = folder(&[template(spec.clone()), boot_profile("rack", by_host)]);
    let render = || run(&folder.manifests, &["render", ".", "--machine", "workers"]);
    let made_up = "a=workers-xxxxx,example://host-xxxxx,host-xxxxx,1,192.0.2.10,7";
    assert!(render().success().contains(made_up));

    let mut spec = spec;
    spec["kernelArguments"] = json!(["a={{ machine.ip }}"]);
    spec["network"] = kindling_tests::manifests::static_network("eno1", "{{ host.labels.ip }}");
    folder.apply(&template(spec));
    let rendered = render();
    assert!(
        rendered
            .stderr
            .contains("spec.template.spec.network: is left out"),
        "{rendered:?}"
    );
    assert!(rendered.success().contains("a=192.0.2.10"));
}

#[test]
fn a_set_has_a_stand_in_if_it_asks_for_secrets_and_it_claims_nothing() {
    let mut by_label = machine_set("edge", "worker-user-data");
    by_label["spec"]["template"] = labelled(
        by_label["spec"]["template"].take(),
        "kindling.dev/per-machine",
        "true",
    );
    let spec = json!({
        "selector": {"matchExpressions": [{"key": "site", "operator": "Exists"}]},
        "templated": true, "hostname": "same", "kernelArguments": ["id={{ machine.providerID }}"],
    });
    let folder = folder(&[
        by_label,
        machine_set("shared", "worker-user-data"),
        boot_profile("p", spec),
        boot_config("real", json!({"hostname": "same"})),
    ]);
    // No vSphere machine is given a host, so the real ones would lack a providerID.
    let expected = [
        "warning BootProfile default/p spec.kernelArguments[0]",
        "warning MachineSet default/edge spec.template",
    ];
    assert_eq!(problems(&folder.manifests), expected);
    let shared = run(&folder.manifests, &["render", ".", "--machine", "shared"]);
    assert!(
        shared.stderr.contains("no BootConfig of their own"),
        "{shared:?}"
    );
}
