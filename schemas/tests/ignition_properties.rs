//! What must hold for every config.

#[path = "support/configs.rs"]
mod configs;

use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::ignition::{self, Config, Spec, types};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::Union;
use serde_json::{Value, json};

fn any_config() -> impl Strategy<Value = Value> {
    Union::new((0..=6).map(configs::config))
}

fn lifted(value: &Value) -> Config {
    let parsed = ignition::parse(value);
    parsed
        .config
        .unwrap_or_else(|| panic!("{:?}", parsed.diagnostics))
}

fn pointers(value: &Value, pointer: &str, found: &mut Vec<String>) {
    found.push(pointer.to_owned());
    for (key, value) in value.as_object().into_iter().flatten() {
        pointers(value, &format!("{pointer}/{key}"), found);
    }
    for (i, value) in value.as_array().into_iter().flatten().enumerate() {
        pointers(value, &format!("{pointer}/{i}"), found);
    }
}

fn junk() -> impl Strategy<Value = Value> {
    let pieces = [
        "data:",
        "https://",
        "arn:",
        "s3:",
        ";base64",
        ",",
        "%",
        "%4",
        "[",
        "]",
        "\n",
        "\r",
        "\\",
        "=",
        "#",
        "é",
        "/",
        "..",
        ":",
        "@",
        "\"",
        ";",
        "a",
        " ",
        "?versionId",
        ".service",
        "sha512-",
    ];
    let text = prop::collection::vec(select(pieces.to_vec()), 0..8)
        .prop_map(|pieces| json!(pieces.concat()));
    let others = json!([null, true, -1, 0, 1.5, i64::MAX, i64::MIN, u64::MAX, [], [null], [[]], {}, {"x": {}}]);
    prop_oneof![text, select(others.as_array().unwrap().clone())]
}

fn files(config: &Config, spec: Spec) -> Vec<Value> {
    let lowered = ignition::downgrade(config, spec).unwrap();
    lowered["storage"]["files"]
        .as_array()
        .cloned()
        .unwrap_or_default()
}

proptest! {
    #![proptest_config(configs::seeded(128))]

    #[test]
    fn merging_with_the_empty_config_changes_nothing(value in any_config()) {
        let config = lifted(&value);
        prop_assert_eq!(&ignition::merge(config.clone(), ignition::empty()), &config);
        prop_assert_eq!(&ignition::merge(ignition::empty(), config.clone()), &config);
    }

    #[test]
    fn lifting_then_lowering_returns_the_input(value in any_config()) {
        let spec = ignition::parse(&value).spec.unwrap();
        prop_assert_eq!(ignition::downgrade(&lifted(&value), spec).unwrap(), value);
    }

    #[test]
    fn what_is_lowered_is_valid_in_its_spec(value in any_config()) {
        let config = lifted(&value);
        prop_assert!(!has_errors(&ignition::validate(&config)));
        for spec in Spec::ALL.into_iter().filter(|spec| *spec >= Spec::V3_0) {
            match ignition::downgrade(&config, spec) {
                Ok(lowered) => {
                    let problems = ignition::parse(&lowered).diagnostics;
                    let clean = problems.iter().all(|problem| !problem.is_error() && problem.reason != "UnknownField");
                    prop_assert!(clean, "{problems:?}");
                }
                Err(problems) => prop_assert!(problems.iter().all(|problem| problem.reason == "NotExpressible")),
            }
        }
    }

    #[test]
    fn files_lowered_one_at_a_time_are_those_lowered_together(value in configs::config(0)) {
        let storage = lifted(&value).storage.unwrap_or_default();
        let holding = |files| Config {
            storage: Some(types::Storage { files, filesystems: storage.filesystems.clone(), ..Default::default() }),
            ..ignition::empty()
        };
        for spec in Spec::ALL {
            let each = storage.files.iter().flatten().flat_map(|file| files(&holding(Some(vec![file.clone()])), spec));
            prop_assert_eq!(each.collect::<Vec<_>>(), files(&holding(storage.files.clone()), spec));
        }
    }

    #[test]
    fn a_data_url_decodes_to_its_bytes(bytes in prop::collection::vec(any::<u8>(), 0..200)) {
        let file = ignition::file("/etc/a", 0o644, &bytes);
        prop_assert_eq!(ignition::decode(&file.contents.unwrap()), Ok(Some(bytes)));
    }

    #[test]
    fn damaged_input_is_refused_with_a_mend_or_taken_and_never_panics(
        original in any_config(),
        edits in prop::collection::vec((any::<Index>(), junk()), 8),
    ) {
        let parent = lifted(&original);
        let mut relabelled = original.clone();
        relabelled["ignition"]["version"] = "2.2.0".into();
        let bases = [original, ignition::downgrade(&parent, Spec::V2_2).unwrap_or(relabelled)];
        for ((place, junk), base) in edits.into_iter().zip(bases.iter().cycle()) {
            let (mut value, mut places) = (base.clone(), Vec::new());
            pointers(&value, "", &mut places);
            *value.pointer_mut(place.get::<String>(&places)).unwrap() = junk;
            let parsed = ignition::parse(&value);
            prop_assert_eq!(parsed.config.is_none(), has_errors(&parsed.diagnostics));
            prop_assert!(parsed.diagnostics.iter().all(|problem| !problem.mend.is_empty()));
            if let Some(child) = parsed.config {
                let merged = ignition::merge(parent.clone(), child);
                ignition::validate(&merged);
                _ = ignition::downgrade(&merged, Spec::V2_2);
            }
        }
    }
}
