//! Checks a value against a schema, as the API server would, so that a folder is held to the same rules.

use itertools::Itertools;
use serde_json::{Map, Value};

use crate::diagnostic::{child, nearest};
use crate::ignition::json::{items, members, text};
use crate::{Diagnostic, Reason};

/// Reports unknown and missing fields, wrong types, and values outside an enumeration.
pub(crate) fn check(value: &Value, schema: &Value, path: &str, problems: &mut Vec<Diagnostic>) {
    let Some(expected) = schema["type"].as_str() else {
        return;
    };
    if let Some(problem) = wrong_type(value, expected, path) {
        return problems.push(problem);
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
        Value::Object(fields) => {
            problems.extend(missing_fields(value, schema, path));
            check_fields(fields, schema, path, problems);
        }
        Value::String(text) => {
            let choices: Vec<_> = strings(&schema["enum"]).collect();
            if !choices.is_empty() && !choices.contains(&text.as_str()) {
                let message = format!("{text:?} is unknown");
                let hint = format!("use one of {}", choices.join(", "));
                problems.push(Diagnostic::error(Reason::InvalidValue, path, message, hint));
            }
        }
        _ => {}
    }
}

fn check_fields(
    fields: &Map<String, Value>,
    schema: &Value,
    path: &str,
    problems: &mut Vec<Diagnostic>,
) {
    for (name, field) in fields {
        let path = child(path, name);
        let field_schema = match schema["properties"].as_object() {
            None => &schema["additionalProperties"],
            Some(known) if known.contains_key(name) => &known[name],
            Some(known) => {
                problems.push(unknown_field(&path, name, known.keys().map(String::as_str)));
                continue;
            }
        };
        if !field.is_null() {
            check(field, field_schema, &path, problems);
        }
    }
}

/// Copies the parts of a value that the schema names. A part that does not fit is reported and left out.
pub(crate) fn prune(
    value: &Value,
    schema: &Value,
    path: &str,
    problems: &mut Vec<Diagnostic>,
) -> Option<Value> {
    let expected = text(schema, "type");
    if let Some(problem) = wrong_type(value, expected, path) {
        problems.push(problem);
        return None;
    }
    if let Some(known) = schema["properties"].as_object() {
        problems.extend(missing_fields(value, schema, path));
        let mut kept = Map::new();
        for (name, schema) in known.iter().filter(|(name, _)| !value[name].is_null()) {
            let field = prune(&value[name], schema, &child(path, name), problems);
            kept.extend(field.map(|field| (name.clone(), field)));
        }
        let is_whole = strings(&schema["required"]).all(|name| kept.contains_key(name));
        return is_whole.then(|| kept.into());
    }
    let Value::Array(items) = value else {
        return Some(value.clone());
    };
    let kept = items.iter().enumerate().filter_map(|(index, item)| {
        prune(
            item,
            &schema["items"],
            &format!("{path}[{index}]"),
            problems,
        )
    });
    Some(kept.collect())
}

/// Reports each field that the schema names and that is given with no value.
pub(crate) fn report_nulls(
    value: &Value,
    schema: &Value,
    path: &str,
    problems: &mut Vec<Diagnostic>,
) {
    for (name, schema) in members(&schema["properties"]) {
        let path = child(path, name);
        match value.get(name) {
            Some(Value::Null) => {
                let hint = "give it a value, or remove the field";
                problems.push(Diagnostic::error(
                    Reason::WrongType,
                    path,
                    "has no value",
                    hint,
                ));
            }
            Some(field) => report_nulls(field, schema, &path, problems),
            None => {}
        }
    }
}

/// Returns an error unless the value is of the `expected` type, as a schema names it.
pub(crate) fn wrong_type(value: &Value, expected: &str, path: &str) -> Option<Diagnostic> {
    let (wanted, hint) = match expected {
        "object" if !value.is_object() => ("a map", "write it as `key: value` lines"),
        "array" if !value.is_array() => ("a list", "write it as [a, b]"),
        "string" if !value.is_string() => ("a string", "give one value, in quotes"),
        "boolean" if !value.is_boolean() => {
            ("true or false", "write true or false, without quotes")
        }
        "integer" if !value.is_i64() => ("a whole number", "write it in digits, without quotes"),
        _ => return None,
    };
    Some(Diagnostic::error(
        Reason::WrongType,
        path,
        format!("must be {wanted}"),
        hint,
    ))
}

fn missing_fields(value: &Value, schema: &Value, path: &str) -> impl Iterator<Item = Diagnostic> {
    strings(&schema["required"])
        .filter(|name| value[name].is_null())
        .map(|name| {
            Diagnostic::error(
                Reason::MissingField,
                child(path, name),
                "is missing",
                "add it",
            )
        })
}

/// Returns the error for a field that is not among the `known` ones. Its hint names the nearest of them.
pub(crate) fn unknown_field<'a>(
    path: &str,
    name: &str,
    mut known: impl Iterator<Item = &'a str> + Clone,
) -> Diagnostic {
    let hint = match nearest(name, known.clone()) {
        Some(meant) => format!("write `{meant}`"),
        None => format!(
            "check its indentation; the fields here are {}",
            known.join(", ")
        ),
    };
    Diagnostic::error(Reason::UnknownField, path, "is not a known field", hint)
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().filter_map(Value::as_str)
}
