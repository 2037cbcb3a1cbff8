//! Kindling's translation against Butane's recorded answers.

#[path = "support/butane.rs"]
mod support;
#[path = "support/vectors.rs"]
mod vectors;

use kindling_schemas::Diagnostic;
use serde_json::Value;

/// Removes what is empty, and decodes `data:` sources.
fn normal(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(normal).filter(is_filled).collect(),
        Value::Object(map) => {
            let mut map = map.clone();
            if (value["source"].as_str()).is_some_and(|source| source.starts_with("data:")) {
                let bytes = support::decode(value).escape_ascii().to_string();
                map.insert("source".into(), bytes.into());
                map.remove("compression");
            }
            let fields = map.iter().map(|(key, value)| (key.clone(), normal(value)));
            fields.filter(|(_, value)| is_filled(value)).collect()
        }
        scalar => scalar.clone(),
    }
}

fn is_filled(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
        _ => true,
    }
}

/// Spells a problem's field as Butane does, as in `$.storage.files.0.mode`.
fn path(problem: &Diagnostic) -> String {
    format!("$.{}", problem.field.replace('[', ".").replace(']', ""))
}

fn check(case: &Value) -> Result<(), String> {
    let (translation, problems) =
        support::translate(case["butane"].as_str().unwrap(), &case["files"]);
    if case["error"] == true {
        // Butane repeats the last key of this one path.
        let field = (case["field"].as_str().unwrap_or("$")).replace("luks.luks", "luks");
        let is_named =
            |problem: &Diagnostic| problem.is_error() && path(problem).starts_with(&field);
        return match translation {
            None if problems.iter().any(is_named) => Ok(()),
            _ => Err(format!("no error at {field} among {problems:?}")),
        };
    }
    let translation = translation.ok_or_else(|| format!("refused with {problems:?}"))?;
    let mut object = translation.machine_config().unwrap_or_default();
    if let Some(config) = object.pointer_mut("/spec/config") {
        config.take();
    }
    for (got, key) in [
        (translation.ignition(), "config"),
        (object, "machineConfig"),
    ] {
        if normal(&got) != normal(&case[key]) {
            return Err(format!("{key} is {got}, not {}", case[key]));
        }
    }
    let warned = Vec::from_iter(problems.iter().map(path).map(Value::from));
    let mut expected = case["warnings"].as_array().into_iter().flatten();
    match expected.find(|warning| !warned.contains(warning)) {
        Some(warning) if !case["name"].as_str().unwrap().starts_with("yaml/") => {
            Err(format!("no warning at {warning} among {problems:?}"))
        }
        _ => Ok(()),
    }
}

#[test]
fn butane_is_translated_as_upstream_translates_it() {
    vectors::check_all(&vectors::load("butane.jsonl"), check);
}
