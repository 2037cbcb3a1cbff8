//! Rules of Butane that the recorded answers do not show, and what must hold for every config.

#[allow(dead_code)]
#[path = "support/configs.rs"]
mod configs;
#[path = "support/butane.rs"]
mod support;

use kindling_schemas::butane;
use kindling_schemas::local::Wanted;
use kindling_schemas::{ignition, manifest};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

fn fcos(version: &str, rest: &str) -> String {
    format!("variant: fcos\nversion: {version}\n{rest}")
}

fn accepted(text: &str, files: &Value) -> Value {
    let (translation, problems) = support::translate(text, files);
    let translation = translation.unwrap_or_else(|| panic!("{problems:?}"));
    translation.ignition()
}

/// Returns the reason and field of each error.
fn errors(text: &str, files: &Value) -> Vec<String> {
    let (_, problems) = support::translate(text, files);
    let errors = problems.iter().filter(|problem| problem.is_error());
    Vec::from_iter(errors.map(|error| format!("{} {}", error.reason, error.field)))
}

#[test]
fn every_stable_version_has_its_spec() {
    let specs = |variant: &str, major: u8| {
        let known = (0..30).filter_map(|minor| {
            let text = format!(
                "variant: {variant}\nversion: {major}.{minor}.0\n\
                 metadata: {{name: a, labels: {{machineconfiguration.openshift.io/role: b}}}}"
            );
            let spec = support::translate(&text, &Value::Null).0?.spec();
            Some(format!("{minor}:{}", &spec.as_str()[2..3]))
        });
        Vec::from_iter(known).join(" ")
    };
    assert_eq!(specs("fcos", 1), "0:0 1:1 2:2 3:2 4:3 5:4 6:5 7:6");
    assert_eq!(specs("flatcar", 1), "0:3 1:4");
    assert_eq!(
        specs("openshift", 4),
        "8:2 9:2 10:2 11:2 12:2 13:2 14:4 15:4 16:4 17:4 18:4 19:5 20:5 21:5 22:5"
    );
}

#[test]
fn an_error_of_the_result_names_the_key_that_caused_it() {
    let files = json!({"k": {"text": "a\nb\n"}, "u": {"text": "[Unit\n"}, "t/a": {"text": ""}});
    for (rest, expected) in [
        (
            "storage: {files: [null, {path: a}]}",
            "InvalidPath storage.files[1].path",
        ),
        (
            "storage: {filesystems: [{device: /dev/a, format: xfs, path: /var/a, with_mount_unit: true}]}\n\
             systemd: {units: [{name: a}]}",
            "InvalidUnit systemd.units[0].name",
        ),
        (
            "systemd: {units: [{name: a.service, contents_local: u}]}",
            "InvalidUnit systemd.units[0].contents_local",
        ),
        (
            "passwd: {users: [{name: a, ssh_authorized_keys: [b], ssh_authorized_keys_local: [k]}]}",
            "Duplicate passwd.users[0].ssh_authorized_keys_local[0]",
        ),
        (
            "boot_device: {layout: x86_64, mirror: {devices: [/dev/a, b]}}",
            "InvalidPath boot_device.mirror.devices[1]",
        ),
        (
            "boot_device: {layout: x86_64, mirror: {devices: [/dev/a, /dev/b]}}\n\
             storage: {disks: [{device: /dev/b, partitions: [{label: root-2, type_guid: x}]}]}",
            "InvalidPartition storage.disks[0].partitions[0].type_guid",
        ),
        (
            "boot_device: {luks: {tang: [{url: a, thumbprint: b}]}}",
            "InvalidUrl boot_device.luks.tang[0].url",
        ),
        (
            "storage: {trees: [{local: t, file_mode: 010000}]}",
            "InvalidMode storage.trees[0].file_mode",
        ),
        (
            "storage: {files: [{path: /a, contents: {local: ''}}]}",
            "InvalidPath storage.files[0].contents.local",
        ),
        (
            "ignition: {config: {replace: {inline: '{}'}}}",
            "UnknownSpec ignition.config.replace.inline",
        ),
        (
            "storage: {filesystems: [{device: /dev/a, format: swap, mount_options: [\"a\\nb=c\"], with_mount_unit: true}]}",
            "InvalidValue storage.filesystems[0].mount_options[0]",
        ),
        (
            "grub: {users: [{name: \"a\\nb\", password_hash: c}]}",
            "InvalidValue grub.users[0].name",
        ),
        (
            "storage: {disks: [{device: /dev/a, partitions: [{number: 1, size_mib: 1.5}]}]}",
            "WrongType storage.disks[0].partitions[0].size_mib",
        ),
    ] {
        assert_eq!(errors(&fcos("1.7.0", rest), &files), [expected], "{rest}");
    }
}

#[test]
fn messages_spell_keys_as_butane_does() {
    let rest = "kernel_arguments: {should_exist: [a], should_not_exist: [a]}\n\
                storage: {files: [{path: a keyFile b}]}";
    let (_, problems) = support::translate(&fcos("1.4.0", rest), &Value::Null);
    assert!(problems[0].message.contains("should_not_exist"));
    assert!(problems[1].message.contains("\"a keyFile b\""));
}

#[test]
fn a_setting_in_a_manifest_keeps_its_words_and_one_from_kubectl_is_never_guessed() {
    let text = "apiVersion: kindling.dev/v1alpha1\nkind: BootConfig\nmetadata: {name: a}\nspec:\n  \
                butane: {variant: fcos, version: 1.6.0, passwd: {users: [{name: no, gecos: 007, uid: 010}]}}";
    let setting = &manifest::read(text.as_bytes()).manifests[0].value["spec"]["butane"];
    let expected = json!([{"name": "no", "gecos": "007", "uid": 8}]);
    assert_eq!(setting["passwd"]["users"], expected);

    let by_kubectl = &manifest::documents(text.as_bytes()).unwrap()[0]["spec"]["butane"];
    let (compression, mut problems) = (butane::Compression::Never, Vec::new());
    assert!(
        butane::translate(
            by_kubectl,
            &support::Folder(&Value::Null),
            compression,
            &mut problems
        )
        .is_none()
    );
    let fields = Vec::from_iter(problems.iter().map(|problem| &problem.field));
    assert_eq!(fields, ["passwd.users[0].name", "passwd.users[0].gecos"]);
}

#[test]
fn a_byte_order_mark_is_no_part_of_a_key() {
    let rest = "passwd: {users: [{name: core, ssh_authorized_keys_local: [k]}]}";
    let config = accepted(
        &fcos("1.5.0", rest),
        &json!({"k": {"text": "\u{feff}a\r\n"}}),
    );
    assert_eq!(
        config["passwd"]["users"][0]["sshAuthorizedKeys"],
        json!(["a"])
    );
}

#[test]
fn local_files_are_limited_in_their_sum() {
    let rest = "passwd: {users: [{name: core, ssh_authorized_keys_local: [k, k, k]}]}";
    let files = json!({"k": {"text": "a\n".repeat(10_001)}});
    assert_eq!(
        errors(&fcos("1.5.0", rest), &files),
        ["LimitExceeded passwd.users[0].ssh_authorized_keys_local[1]"]
    );
}

#[test]
fn the_paths_that_a_config_names_are_listed() {
    let config = json!({
        "variant": "fcos",
        "version": "1.5.0",
        "ignition": {"config": {"merge": [{"local": "/a"}]}},
        "storage": {"files": [{"append": [{"local": "b"}]}], "trees": [{"local": "/"}], "local": "unknown"},
        "systemd": {"units": [{"dropins": [{"contents_local": "c"}]}]},
        "passwd": {"users": [{"ssh_authorized_keys_local": ["d"]}]},
    });
    let mut paths = Vec::from(["a", "b", "c", "d"].map(|path| Wanted::File(path.into())));
    paths.push(Wanted::Tree(".".into()));
    assert_eq!(butane::local_paths(&config), paths);
}

/// Spells an Ignition config as the Butane config that has no sugar.
fn respelled(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(respelled).collect(),
        Value::Object(map) => (map.iter())
            .map(|(key, value)| {
                let words = key.replace("MiB", "Mib");
                let letters = words.chars().flat_map(|letter| {
                    let gap = letter.is_uppercase().then_some('_');
                    gap.into_iter().chain(letter.to_lowercase())
                });
                (String::from_iter(letters), respelled(value))
            })
            .collect(),
        scalar => scalar.clone(),
    }
}

/// Returns the config as it is served, which leaves out what is empty.
fn served(config: &ignition::Config) -> Value {
    ignition::downgrade(config, ignition::Spec::LATEST).unwrap()
}

fn lifted(value: &Value) -> ignition::Config {
    ignition::parse(value).config.unwrap()
}

fn as_butane(config: &Value, version: &str) -> Value {
    let mut butane = respelled(config);
    butane["ignition"]
        .as_object_mut()
        .unwrap()
        .remove("version");
    (butane["variant"], butane["version"]) = ("fcos".into(), version.into());
    butane
}

const VERSIONS: [&str; 7] = [
    "1.0.0", "1.1.0", "1.3.0", "1.4.0", "1.5.0", "1.6.0", "1.7.0",
];

proptest! {
    #![proptest_config(configs::seeded(128))]

    #[test]
    fn a_config_without_sugar_is_the_ignition_config_that_it_spells(
        (minor, config) in (0..=6u8).prop_flat_map(|minor| (Just(minor), configs::config(minor)))
    ) {
        let text = manifest::to_yaml(&as_butane(&config, VERSIONS[usize::from(minor)]));
        let translated = accepted(&text, &Value::Null);
        prop_assert_eq!(&translated["ignition"]["version"], &config["ignition"]["version"]);
        prop_assert_eq!(served(&lifted(&translated)), served(&lifted(&config)));
    }

    #[test]
    fn sugar_is_merged_under_a_config_by_ignitions_rules(config in configs::config(6), size in 8192..9000) {
        let sugar = json!({
            "variant": "fcos",
            "version": "1.7.0",
            "boot_device": {"layout": "aarch64", "luks": {"tpm2": true}, "mirror": {"devices": ["/dev/sda", "/dev/zz"]}},
            "grub": {"users": [{"name": "a", "password_hash": "b"}]},
        });
        let mut config = config;
        config["storage"]["disks"] = json!([{"device": "/dev/zz", "partitions": [
            {"label": "var"}, {"label": "root-2", "sizeMiB": size},
        ]}]);
        config["storage"]["raid"] = json!([
            {"name": "md-boot", "level": "raid1", "devices": ["/dev/y", "/dev/disk/by-partlabel/boot-1"], "options": ["-v"]},
        ]);
        let mut both = as_butane(&config, "1.7.0");
        (both["boot_device"], both["grub"]) = (sugar["boot_device"].clone(), sugar["grub"].clone());
        let generated = lifted(&accepted(&sugar.to_string(), &Value::Null));
        let expected = ignition::merge(generated, lifted(&config));
        prop_assert_eq!(served(&lifted(&accepted(&both.to_string(), &Value::Null))), served(&expected));
    }

    #[test]
    fn any_text_and_any_file_arrive_unchanged(
        text in "(?s).{0,40}", repeats in 1..50usize, version in select(&VERSIONS[1..])
    ) {
        let text = text.repeat(repeats);
        let file = json!({"path": "/a", "contents": {"inline": text}, "append": [{"local": "f"}]});
        let config = json!({"variant": "fcos", "version": version, "storage": {"files": [file]}});
        let (folder, mut problems) = (json!({"f": {"text": text}}), Vec::new());
        let compression = butane::Compression::WhereShorter;
        let translation = butane::translate(&config, &support::Folder(&folder), compression, &mut problems);
        let file = &translation.unwrap().ignition()["storage"]["files"][0];
        prop_assert_eq!(support::decode(&file["contents"]), text.as_bytes());
        prop_assert_eq!(support::decode(&file["append"][0]), text.as_bytes());
    }

    #[test]
    fn an_unquoted_word_is_text_wherever_text_belongs(word in "[-+.]?[0-9][0-9a-fxo_.]{0,6}|(?i-u)(y|n|yes|no|on|off|true|false)") {
        let rest = format!("passwd:\n  users:\n  - name: {word}\n    groups: [{word}]\n");
        let config = accepted(&fcos("1.6.0", &rest), &Value::Null);
        prop_assert_eq!(&config["passwd"]["users"], &json!([{"name": word, "groups": [word]}]));
    }
}
