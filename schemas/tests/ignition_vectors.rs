//! Agreement with the answers recorded from upstream Ignition and OpenShift.

#[path = "support/vectors.rs"]
mod vectors;

use std::collections::BTreeSet;

use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::{self, Config, Spec};
use serde_json::Value;

fn lifted(config: &Value) -> Result<Config, String> {
    let parsed = ignition::parse(config);
    parsed
        .config
        .ok_or_else(|| format!("{:?}", parsed.diagnostics))
}

fn same(got: Result<Value, Vec<Diagnostic>>, want: &Value) -> Result<(), String> {
    match got {
        Ok(got) if got == *want => Ok(()),
        Ok(got) => Err(format!("got {got}, want {want}")),
        Err(_) if want.is_null() => Ok(()),
        Err(problems) => Err(format!("{problems:?}")),
    }
}

#[test]
fn validation_reaches_upstreams_verdict_at_upstreams_fields() {
    vectors::check_all(&vectors::load("validate.jsonl"), |case| {
        let parsed = ignition::parse(&case["config"]);
        // Ignition refuses spec 2, which OpenShift and Kindling read.
        if parsed.spec == Some(Spec::V2_2) {
            return same(
                Ok(case["config"]["ignition"]["version"].clone()),
                &"2.2.0".into(),
            );
        }
        if case["valid"] != parsed.config.is_some() {
            return Err(format!("wrong verdict: {:?}", parsed.diagnostics));
        }
        // Upstream blames a reference as a whole for its source, and `keys` for a key file's.
        let place = |path: &str| {
            let reference = path.contains(".merge.") || path.contains(".certificateAuthorities.");
            let whole = path
                .strip_suffix(".source")
                .filter(|_| reference)
                .unwrap_or(path);
            whole
                .strip_suffix(".keys")
                .map_or(whole.to_owned(), |luks| format!("{luks}.keyFile.source"))
        };
        let want: BTreeSet<_> = (case["problems"].as_array().unwrap().iter())
            .map(|problem| {
                (
                    problem["severity"] == "error",
                    place(problem["path"].as_str().unwrap()),
                )
            })
            .collect();
        let got: BTreeSet<_> = (parsed.diagnostics.iter())
            .map(|problem| {
                (
                    problem.is_error(),
                    place(&format!(
                        "$.{}",
                        problem.field.replace('[', ".").replace(']', "")
                    )),
                )
            })
            .collect();
        let agrees = if want.contains(&(true, "$".to_owned())) {
            parsed
                .diagnostics
                .iter()
                .any(|problem| problem.reason == "WrongType")
        } else if want.is_empty() && parsed.config.is_none() {
            parsed.spec.is_none()
        } else {
            got == want
        };
        if agrees {
            Ok(())
        } else {
            Err(format!("got {got:?}, want {want:?}"))
        }
    });
}

#[test]
fn merging_gives_upstreams_result() {
    vectors::check_all(&vectors::load("merge.jsonl"), |case| {
        let merged = ignition::merge(lifted(&case["parent"])?, lifted(&case["child"])?);
        same(ignition::downgrade(&merged, Spec::LATEST), &case["merged"])
    });
}

#[test]
fn lowering_gives_upstreams_result() {
    vectors::check_all(&vectors::load("downgrade.jsonl"), |case| {
        let (got, problems) = ignition::translate(
            &case["config"],
            case["spec"].as_str().unwrap().parse().unwrap(),
        );
        same(got.ok_or(problems), &case["served"])
    });
}

#[test]
fn a_lone_spec_2_config_is_lifted_as_openshift_renders_it() {
    let mut cases = vectors::load("render.jsonl");
    cases.retain(|case| {
        let sources = case["machineConfigs"].as_array().unwrap();
        let version = &case["machineConfigs"][0]["spec"]["config"]["ignition"]["version"];
        sources.len() == 1 && version.as_str().is_some_and(|it| it.starts_with("2."))
    });
    vectors::check_all(&cases, |case| {
        let input = &case["machineConfigs"][0]["spec"]["config"];
        let parsed = ignition::parse(input);
        let got = parsed
            .config
            .ok_or(parsed.diagnostics)
            .and_then(|config| ignition::downgrade(&config, Spec::V3_5));
        same(got, &case["config"])
    });
}
