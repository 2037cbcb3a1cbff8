//! Checks a value against a CRD's schema, as the API server would, so that a folder is held to the same rules.

use serde_json::Value;

use crate::Diagnostic;
use crate::diagnostic::{child, nearest};

/// Reports unknown and missing fields, wrong types, and values outside an enumeration.
pub(crate) fn check(value: &Value, schema: &Value, path: &str, problems: &mut Vec<Diagnostic>) {
    let expected = schema["type"].as_str().unwrap_or_default();
    let (fits, wanted, mend) = match expected {
        "object" => (value.is_object(), "a map", "write it as `key: value` lines"),
        "array" => (value.is_array(), "a list", "write it as [a, b]"),
        "string" => (value.is_string(), "a string", "give one value, in quotes"),
        "boolean" => (
            value.is_boolean(),
            "true or false",
            "write true or false, without quotes",
        ),
        "integer" => (
            value.is_i64(),
            "a whole number",
            "write it in digits, without quotes",
        ),
        _ => return,
    };
    if !fits {
        return problems.push(Diagnostic::error(
            "WrongType",
            path,
            format!("must be {wanted}"),
            mend,
        ));
    }
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                check(
                    item,
                    &schema["items"],
                    &format!("{path}[{index}]"),
                    problems,
                );
            }
        }
        Value::Object(_) => check_fields(value, schema, path, problems),
        Value::String(text) => {
            let choices: Vec<_> = strings(&schema["enum"]).collect();
            if !choices.is_empty() && !choices.contains(&text.as_str()) {
                let mend = format!("use one of {}", choices.join(", "));
                problems.push(Diagnostic::error(
                    "InvalidValue",
                    path,
                    format!("{text:?} is unknown"),
                    mend,
                ));
            }
        }
        _ => {}
    }
}

fn check_fields(value: &Value, schema: &Value, path: &str, problems: &mut Vec<Diagnostic>) {
    for name in strings(&schema["required"]).filter(|name| value[name].is_null()) {
        problems.push(Diagnostic::error(
            "MissingField",
            child(path, name),
            "is missing",
            "add it",
        ));
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let path = child(path, name);
        let field_schema = match schema["properties"].as_object() {
            None => &schema["additionalProperties"],
            Some(known) => match known.get(name) {
                Some(field_schema) => field_schema,
                None => {
                    problems.push(unknown_field(&path, name, known.keys().map(String::as_str)));
                    continue;
                }
            },
        };
        if !field.is_null() {
            check(field, field_schema, &path, problems);
        }
    }
}

pub(crate) fn unknown_field<'a>(
    path: &str,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Diagnostic {
    let mend = match nearest(name, known.clone()) {
        Some(meant) => format!("write `{meant}`"),
        None => {
            format!(
                "check its indentation; the fields here are {}",
                known.collect::<Vec<_>>().join(", ")
            )
        }
    };
    Diagnostic::error("UnknownField", path, "is not a known field", mend)
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}
