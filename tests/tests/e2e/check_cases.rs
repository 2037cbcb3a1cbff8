//! The inputs of `tests/cases` that are not about networks, and what real Ignition does with the faults in them.

use std::fs;
use std::path::{Path, PathBuf};

use kindling_tests::docs::{blocks, pages};
use kindling_tests::manifests::{boot_config, boot_profile, data_url, machine_config, parse, pool};
use kindling_tests::{
    Boot, Folder, Outcome, Run, ignition_validate, kindling, repository, scratch, write_file,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::check::problems;

fn case(name: &str) -> PathBuf {
    repository().join("tests/cases").join(name)
}

fn folder_of(objects: &[Value]) -> TempDir {
    let folder = scratch();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    write_file(folder.path().join("all.json"), list.to_string());
    folder
}

fn render(folder: &Path) -> Outcome {
    let arguments = ["--machine", "m", "--spec", "3.3.0"];
    kindling().arg("render").arg(folder).args(arguments).run()
}

fn rendered(folder: &Path) -> Value {
    let text = render(folder).success();
    ignition_validate(text.as_bytes()).unwrap();
    serde_json::from_str(&text).unwrap()
}

fn check_strictly(path: &Path) -> Outcome {
    kindling().args(["check", "--strict"]).arg(path).run()
}

/// Each row has a case, the severity, reason and line of its one problem, and words of the message or the hint.
#[rustfmt::skip]
const ONE_PROBLEM: &[(&str, &str, &str)] = &[
    ("butane-inline-in-ignition", "error ButaneField 11", "the `butane` setting"),
    ("enable-across-layers", "warning NoInstallSection 23", "site.service"),
    ("file-under-file", "error PathConflict 24", r#""/etc/site/b.conf" is below the file "/etc/site""#),
    ("home-parents-root", "warning RootOwnedParent 7", r#""/home/core/.config" and "/home/core/.config/app""#),
    ("image-link-exists", "warning PathExists 8", "overwrite: true"),
    ("image-mount-under-link", "warning LinkedPath 7", "/var/mnt/data"),
    ("image-read-only-usr", "warning ReadOnlyPath 8", "/usr is read-only on Flatcar"),
    ("image-top-level-folder", "warning ReadOnlyPath 7", "nothing new in /"),
    ("inline-child-invalid", "error InvalidChild 9", "storage.files[0].path"),
    ("kubeletconfig-ignored", "warning NeedsOperator 23", "KubeletConfig"),
    ("kustomize-overlay", "warning NeedsKustomize 1", "kubectl kustomize"),
    ("kustomize-patch", "warning NeedsKustomize 1", "kubectl kustomize"),
    ("tang-static-network", "warning TangUnreachable 12", "ip="),
];

#[test]
fn each_fault_is_named_once_at_its_line_and_fails_a_strict_check() {
    for (name, expected, words) in ONE_PROBLEM {
        let found = problems(&case(name), &[]);
        let [problem] = &found[..] else {
            panic!("{name}: {found:#?}")
        };
        let text = |key: &str| problem[key].as_str().unwrap();
        let summary = format!(
            "{} {} {}",
            text("severity"),
            text("reason"),
            problem["line"]
        );
        assert_eq!(summary, *expected, "{name}");
        let strict = check_strictly(&case(name));
        assert!(
            strict.code == Some(1) && strict.stdout.contains(words),
            "{strict:?}"
        );
    }
}

#[test]
fn butanes_keys_are_errors_in_settings_and_warnings_in_a_machine_config() {
    let severities = |folder: &Path| {
        let mut found = problems(folder, &[]);
        found.retain(|it| it["reason"] != "DataOverwritten");
        Vec::from_iter(found.iter().map(|it| it["severity"].clone()))
    };
    let folder = case("butane-keys-in-ignition");
    assert_eq!(severities(&folder), ["error"; 4]);
    assert_eq!(render(&folder).code, Some(1));

    let text = fs::read_to_string(folder.join("input.yaml")).unwrap();
    let config = parse(&text)[0]["spec"]["ignition"].clone();
    let profile = boot_profile("p", json!({"selector": {}, "ignition": config}));
    assert_eq!(severities(folder_of(&[profile]).path()), ["error"; 4]);
    let naming = boot_config("m", json!({"ignitionFrom": [{"file": "a.ign"}]}));
    let with_source = folder_of(&[naming]);
    write_file(with_source.path().join("a.ign"), config.to_string());
    let refused = render(with_source.path());
    assert_eq!(refused.code, Some(1));
    assert_eq!(refused.stderr.matches("is spelt as in Butane").count(), 4);
    let in_pool = folder_of(&[pool("w"), machine_config("10", "w", config)]);
    assert_eq!(severities(in_pool.path()), ["warning"; 4]);
}

#[test]
fn what_is_left_out_is_named_by_render_too_and_other_tools_files_do_no_harm() {
    for name in ["kustomize-overlay", "kustomize-patch"] {
        let outcome = render(&case(name));
        assert!(outcome.stderr.contains("kustomization.yaml"), "{outcome:?}");
    }
    check_strictly(&case("install-config-beside")).success();
    let config = rendered(&case("install-config-beside"));
    assert_eq!(config["storage"]["files"][0]["path"], "/etc/site.conf");
}

#[test]
fn the_server_logs_once_what_is_left_out() {
    let folder = Folder::empty();
    let kubelet = "apiVersion: machineconfiguration.openshift.io/v1\nkind: KubeletConfig\n";
    write_file(folder.manifests.join("kubelet.yaml"), kubelet);
    let config = json!({"ignition": {"version": "3.3.0"}}).to_string();
    for name in ["named.ign", "loose.ign"] {
        write_file(folder.manifests.join(name), &config);
    }
    let spec = json!({"ignitionFrom": [{"file": "named.ign"}]});
    folder.apply(&boot_config("m", spec));
    let mut server = folder.start();
    server.wait_for_log("loose.ign");
    write_file(folder.manifests.join("kustomization.yaml"), "resources: []");
    server.wait_for_log("kubectl kustomize");
    let log = server.terminate().stderr;
    for (text, times) in [
        ("no machine uses", 1),
        ("KubeletConfig", 1),
        ("named.ign", 0),
    ] {
        assert_eq!(log.matches(text).count(), times, "{text}: {log}");
    }
}

#[test]
fn the_tests_read_a_mode_as_kubectl_does() {
    assert_eq!(
        parse("[0644, 420, 0, '0644']"),
        [json!([420, 420, 0, "0644"])]
    );
}

#[test]
fn kernel_arguments_keep_their_meaning() {
    for (name, expected) in [
        (
            "kargs-last-wins",
            json!(["mitigations=off", "mitigations=auto"]),
        ),
        (
            "kargs-console-over-pool",
            json!(["console=ttyS0", "console=tty0"]),
        ),
        (
            "kargs-hugepages",
            json!([
                "hugepagesz=1G",
                "hugepages=16",
                "hugepagesz=2M hugepages=16"
            ]),
        ),
    ] {
        assert_eq!(
            rendered(&case(name))["kernelArguments"]["shouldExist"],
            expected
        );
    }
}

#[test]
fn kernel_arguments_follow_the_order_of_layers_wherever_a_layer_has_them() {
    let wanting = |word: &str| json!({"ignition": {"version": "3.3.0"}, "kernelArguments": {"shouldExist": [word]}});
    let mut first = machine_config("10", "w", wanting("a=1"));
    first["spec"]["kernelArguments"] = json!(["a=2"]);
    let profile = json!({"selector": {}, "kernelArguments": ["b=1"], "ignition": wanting("b=2")});
    let folder = folder_of(&[
        pool("w"),
        first,
        machine_config("20", "w", wanting("a=1")),
        boot_profile("p", profile),
        boot_config("m", json!({"pool": "w", "kernelArguments": ["c"]})),
    ]);
    assert_eq!(
        rendered(folder.path())["kernelArguments"]["shouldExist"],
        json!(["a=2", "a=1", "b=1", "b=2", "c"])
    );
}

#[test]
fn a_profiles_problem_names_the_machines_that_have_it() {
    let folder = case("message-names-the-machine");
    let found = problems(&folder, &[]);
    assert_eq!(found.len(), 1, "{found:#?}");
    assert_eq!(found[0]["object"], "BootProfile default/lab");
    assert_eq!(found[0]["machines"], json!(["default/node02"]));
    let text = check_strictly(&folder).stdout;
    assert!(text.ends_with(" (for default/node02)\n"), "{text}");
}

#[test]
fn ignition_writes_the_files_of_spec_2_3_and_of_networkd_units() {
    for (name, path, text) in [
        ("spec-2-3", "/etc/site.conf", "x"),
        (
            "spec-2-networkd",
            "/etc/systemd/network/10-lan.network",
            "[Match]\nName=eno1\n[Network]\nDHCP=yes\n",
        ),
    ] {
        check_strictly(&case(name)).success();
        let root = Boot::start(&rendered(&case(name)).to_string()).finish();
        assert_eq!((&*root.read(path), root.mode(path)), (text, 0o644));
    }
}

fn file(path: &str) -> Value {
    json!({"path": path, "overwrite": true, "contents": {"source": "data:,x"}})
}

fn with_child(list: &str, text: &str) -> Value {
    let child = json!({"source": data_url(text)});
    let references = if list == "merge" {
        json!([child])
    } else {
        child
    };
    json!({"ignition": {"config": {list: references}}})
}

/// Returns the config, after asserting that Ignition's validation passes it and that `check` has this one error.
fn refused_for(reason: &str, mut config: Value) -> String {
    config["ignition"]["version"] = "3.3.0".into();
    let folder = folder_of(&[boot_config("m", json!({"ignition": config}))]);
    let found = problems(folder.path(), &[]);
    assert!(
        matches!(&found[..], [one] if one["reason"] == reason && one["severity"] == "error"),
        "{config}: {found:#?}"
    );
    ignition_validate(config.to_string().as_bytes()).unwrap();
    config.to_string()
}

#[test]
fn ignition_fails_on_each_error_that_is_claimed_for_it() {
    let unit = json!({"name": "a.service", "contents": "[Unit]\n", "dropins": [{"name": "a.conf", "contents": "[Unit]\n"}]});
    let beside_unit =
        |path| json!({"storage": {"files": [file(path)]}, "systemd": {"units": [unit]}});
    let below = |list: &str, node| json!({"storage": {"files": [file("/etc/a")], list: [node]}});
    let invalid = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file("etc/a")]}})
        .to_string();
    let mut nested = with_child("merge", &invalid);
    nested["ignition"]["version"] = "3.2.0".into();
    let (no_directory, not_valid) = ("not a directory", "config is not valid");
    for (reason, config, log) in [
        (
            "PathConflict",
            json!({"storage": {"files": [file("/etc/a/b/c"), file("/etc/a")]}}),
            no_directory,
        ),
        (
            "PathConflict",
            below("directories", json!({"path": "/etc/a/b"})),
            no_directory,
        ),
        (
            "PathConflict",
            below("links", json!({"path": "/etc/a/b", "target": "/c"})),
            no_directory,
        ),
        (
            "PathConflict",
            beside_unit("/etc/systemd/system/a.service.d"),
            no_directory,
        ),
        (
            "PathConflict",
            beside_unit("/etc/systemd/system/a.service/b"),
            "failed to create units",
        ),
        ("InvalidChild", with_child("merge", &invalid), not_valid),
        ("InvalidChild", with_child("replace", &invalid), not_valid),
        ("InvalidChild", nested, not_valid),
        ("ChildNotAConfig", with_child("merge", "text"), not_valid),
        (
            "MissingField",
            json!({"passwd": {"users": [{"gecos": "x"}]}}),
            "invalid user name",
        ),
        (
            "MissingField",
            json!({"passwd": {"groups": [{"gid": 2000}]}}),
            "not a valid group name",
        ),
    ] {
        let config = refused_for(reason, config);
        let failure = Boot::start(&config).try_finish().err().expect(&config);
        assert!(failure.contains(log), "{config}: {failure}");
    }
}

#[test]
fn ignition_drops_the_whole_config_for_an_empty_child() {
    let mut config = with_child("merge", "");
    config["storage"] = json!({"files": [file("/etc/a")]});
    let root = Boot::start(&refused_for("ChildNotAConfig", config)).finish();
    assert!(!root.path("/etc/a").exists());
}

#[test]
fn a_plain_ignition_file_is_judged_by_the_rules_that_hold_on_every_image() {
    let config = json!({"ignition": {"version": "3.3.0"}, "storage": {"files": [file("/usr/a"), file("/usr/a/b")]}});
    let folder = scratch();
    let found = problems(
        &write_file(folder.path().join("a.ign"), config.to_string()),
        &[],
    );
    assert!(
        matches!(&found[..], [one] if one["field"] == "storage.files[1]"),
        "{found:#?}"
    );
}

#[test]
fn the_examples_pass_a_strict_check() {
    for example in fs::read_dir(repository().join("deploy/examples")).unwrap() {
        let path = example.unwrap().path();
        // Its credentials are stand-ins, which its own test replaces before it checks them.
        if !path.ends_with("cluster-api") {
            check_strictly(&path).success();
        }
    }
}

/// Makes a part of a BootConfig whole. It works on the text, so that Kindling reads what a user would paste.
fn as_manifest(block: &str) -> String {
    const HEAD: &str =
        "apiVersion: kindling.dev/v1alpha1\nkind: BootConfig\nmetadata: {name: example}\n";
    let has = |key: &str| parse(block)[0].get(key).is_some();
    // The chart's values have a `url`, and are skipped as any other tool's file is.
    if has("kind") || has("url") {
        block.into()
    } else if has("spec") {
        format!("{HEAD}{block}")
    } else {
        format!("{HEAD}spec:\n  {}", block.replace('\n', "\n  "))
    }
}

/// A block may name objects that it does not show, which is an error. But it has no reason to be doubtful.
#[test]
fn the_manuals_manifests_get_no_warning() {
    let mut checked = 0;
    for page in pages() {
        for block in blocks(&page, "yaml") {
            let folder = scratch();
            write_file(folder.path().join("block.yaml"), as_manifest(&block));
            let mut found = problems(folder.path(), &[]);
            // For a MachineSet, a pool that is not shown is a warning.
            found.retain(|it| it["severity"] == "warning" && it["reason"] != "PoolNotFound");
            assert!(found.is_empty(), "{page}: {found:#?}");
            checked += 1;
        }
    }
    assert!(checked > 20, "only {checked} blocks were found");
}
