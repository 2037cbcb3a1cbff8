//! Reads JSON against a table of fields, as leniently as Ignition's decoder does.

use ignition_config::v3_6::Config;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::at::At;
use super::schema::{Field, FieldType};
use super::spec::Spec;
use super::validate::Check;
use crate::Reason;
use crate::diagnostic::{Diagnostic, nearest, quoted};

/// Returns a copy of `value` with only known keys, in their proper case, and only values of the right type.
pub(super) fn read(value: &Value, kind: FieldType, spec: Spec) -> (Value, Vec<Diagnostic>) {
    let mut check = Check {
        spec,
        diagnostics: Vec::new(),
    };
    let value = check
        .value(value, kind, &At::Root)
        .unwrap_or_else(|| zero(kind));
    (value, check.diagnostics)
}

/// Turns a value that [`read`] has returned into the structs.
pub(super) fn typed(value: Value, diagnostics: &mut Vec<Diagnostic>) -> Option<Config> {
    let config = serde_json::from_value(value).ok();
    if config.is_none() {
        // Serde's own message would quote the value.
        let hint = "check it with ignition-validate";
        diagnostics.push(Diagnostic::error(
            Reason::WrongType,
            "",
            "the config cannot be read",
            hint,
        ));
    }
    config
}

impl Check {
    fn value(&mut self, value: &Value, kind: FieldType, at: &At) -> Option<Value> {
        match (kind, value) {
            (FieldType::Object(_), Value::Null) => {
                self.warn(
                    Reason::NullObject,
                    at,
                    "is null where an object belongs",
                    "fill it in or remove it",
                );
                None
            }
            (_, Value::Null) => None,
            (FieldType::Text | FieldType::Key, Value::String(_))
            | (FieldType::Bool, Value::Bool(_)) => Some(value.clone()),
            (FieldType::Int, Value::Number(number)) if number.is_i64() => Some(value.clone()),
            (FieldType::Object(fields), Value::Object(map)) => Some(self.object(map, fields, at)),
            (FieldType::List(&kind), Value::Array(items)) => Some(
                // A bad item keeps its place, so that later ones are reported under their own index.
                items
                    .iter()
                    .enumerate()
                    .map(|(i, item)| {
                        self.value(item, kind, &at.index(i))
                            .unwrap_or_else(|| zero(kind))
                    })
                    .collect(),
            ),
            _ => {
                self.diagnostics.push(wrong_type(value, kind, at));
                None
            }
        }
    }

    fn object(&mut self, map: &Map<String, Value>, fields: &[Field], at: &At) -> Value {
        let mut out = keys(fields);
        for (key, value) in map {
            let at = at.key(key);
            match fields
                .iter()
                .find(|field| field.name.eq_ignore_ascii_case(key))
            {
                Some(field) if field.since > self.spec => {
                    let message = format!("spec {} has no such field, so it is ignored", self.spec);
                    let hint = format!("set ignition.version to {} or later", field.since);
                    self.warn(Reason::UnknownField, &at, message, hint);
                }
                Some(field) => {
                    if field.name != key {
                        let hint = format!("write {:?}", field.name);
                        self.warn(
                            Reason::UnknownField,
                            &at,
                            "the key is in the wrong letter case",
                            hint,
                        );
                    }
                    // In spec 3.2 alone, Ignition takes a null for these two without a word.
                    let nullable =
                        self.spec == Spec::V3_2 && matches!(field.name, "clevis" | "custom");
                    if !(nullable && value.is_null())
                        && let Some(value) = self.value(value, field.kind, &at)
                    {
                        out.insert(field.name.to_owned(), value);
                    }
                }
                None => {
                    let hint = unknown_key_hint(key, fields);
                    self.warn(
                        Reason::UnknownField,
                        &at,
                        format!("unknown field {} is ignored", quoted(key)),
                        hint,
                    );
                }
            }
        }
        Value::Object(out)
    }
}

fn unknown_key_hint(key: &str, fields: &[Field]) -> String {
    let mut names = fields.iter().map(|field| field.name);
    match nearest(&key.replace(['_', '-'], ""), names.clone()) {
        Some(name) => format!("write {name:?} if you meant that, or remove it"),
        None if matches!(key, "inline" | "local") => {
            "use source with a data: URL, or write the config as Butane".to_owned()
        }
        None => format!("remove it, or use one of {}", names.join(", ")),
    }
}

/// Names the type of a value, for a message.
pub(crate) fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.is_i64() => "a number",
        Value::Number(_) => "a fraction or an oversized number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

fn wrong_type(value: &Value, kind: FieldType, at: &At) -> Diagnostic {
    let found = describe(value);
    let (wanted, hint) = match kind {
        FieldType::Text | FieldType::Key => ("a string", "write text, in quotes"),
        FieldType::Int => ("an integer", "write a whole number, without quotes"),
        FieldType::Bool => ("a boolean", "write true or false, without quotes"),
        FieldType::Object(_) => ("an object", "write keys with their values"),
        FieldType::List(_) => ("a list", "write a list, even for one item"),
    };
    Diagnostic::error(
        Reason::WrongType,
        at,
        format!("is {found} where {wanted} belongs"),
        hint,
    )
}

fn keys(fields: &[Field]) -> Map<String, Value> {
    fields
        .iter()
        .filter(|field| matches!(field.kind, FieldType::Key))
        .map(|field| (field.name.to_owned(), Value::from("")))
        .collect()
}

/// Returns what Ignition makes of a null in a list.
fn zero(kind: FieldType) -> Value {
    match kind {
        FieldType::Object(fields) => Value::Object(keys(fields)),
        _ => Value::from(""),
    }
}
