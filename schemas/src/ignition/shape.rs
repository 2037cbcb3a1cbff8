//! Reads JSON against a table of fields, as leniently as Ignition's decoder does.

use serde_json::{Map, Value};

use super::Spec;
use super::at::{At, quoted};
use super::schema::{Field, Kind};
use crate::diagnostic::{Diagnostic, nearest};

pub(super) const WRONG_TYPE: &str = "WrongType";
const UNKNOWN_FIELD: &str = "UnknownField";

/// A copy of `value` with only known keys, in their proper case, and only values of the right type.
pub(super) fn read(value: &Value, kind: Kind, spec: Spec) -> (Value, Vec<Diagnostic>) {
    let mut reader = Reader {
        spec,
        diagnostics: Vec::new(),
    };
    let value = reader
        .value(value, kind, &At::Root)
        .unwrap_or_else(|| zero(kind));
    (value, reader.diagnostics)
}

struct Reader {
    spec: Spec,
    diagnostics: Vec<Diagnostic>,
}

impl Reader {
    fn value(&mut self, value: &Value, kind: Kind, at: &At) -> Option<Value> {
        match (kind, value) {
            (Kind::Object(_), Value::Null) => {
                self.warn(
                    "NullObject",
                    at,
                    "is null where an object belongs",
                    "fill it in or remove it",
                );
                None
            }
            (_, Value::Null) => None,
            (Kind::Text | Kind::Key, Value::String(_)) | (Kind::Bool, Value::Bool(_)) => {
                Some(value.clone())
            }
            (Kind::Int, Value::Number(number)) if number.is_i64() => Some(value.clone()),
            (Kind::Object(fields), Value::Object(map)) => Some(self.object(map, fields, at)),
            (Kind::List(&kind), Value::Array(items)) => Some(
                // A bad item keeps its place, so that later ones are reported under their own index.
                (items.iter().enumerate())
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
                    let mend = format!("set ignition.version to {} or later", field.since);
                    self.warn(UNKNOWN_FIELD, &at, &message, &mend);
                }
                Some(field) => {
                    if field.name != key {
                        let mend = format!("write {:?}", field.name);
                        self.warn(
                            UNKNOWN_FIELD,
                            &at,
                            "the key is in the wrong letter case",
                            &mend,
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
                    let mend = unknown_key_mend(key, fields);
                    self.warn(
                        UNKNOWN_FIELD,
                        &at,
                        &format!("unknown field {} is ignored", quoted(key)),
                        &mend,
                    );
                }
            }
        }
        Value::Object(out)
    }

    fn warn(&mut self, reason: &'static str, at: &At, message: &str, mend: &str) {
        self.diagnostics
            .push(Diagnostic::warning(reason, at, message, mend));
    }
}

fn unknown_key_mend(key: &str, fields: &[Field]) -> String {
    let names = || fields.iter().map(|field| field.name);
    match nearest(&key.replace(['_', '-'], ""), names()) {
        Some(name) => format!("write {name:?} if you meant that, or remove it"),
        None if matches!(key, "inline" | "local") => {
            "use source with a data: URL, or run butane on the config first".to_owned()
        }
        None => format!(
            "remove it, or use one of {}",
            names().collect::<Vec<_>>().join(", ")
        ),
    }
}

fn wrong_type(value: &Value, kind: Kind, at: &At) -> Diagnostic {
    let found = match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.is_i64() => "a number",
        Value::Number(_) => "a fraction or an oversized number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    };
    let (wanted, mend) = match kind {
        Kind::Text | Kind::Key => ("a string", "write text, in quotes"),
        Kind::Int => ("an integer", "write a whole number, without quotes"),
        Kind::Bool => ("a boolean", "write true or false, without quotes"),
        Kind::Object(_) => ("an object", "write keys with their values"),
        Kind::List(_) => ("a list", "write a list, even for one item"),
    };
    Diagnostic::error(
        WRONG_TYPE,
        at,
        format!("is {found} where {wanted} belongs"),
        mend,
    )
}

fn keys(fields: &[Field]) -> Map<String, Value> {
    let keys = fields
        .iter()
        .filter(|field| matches!(field.kind, Kind::Key));
    keys.map(|field| (field.name.to_owned(), Value::from("")))
        .collect()
}

/// What Ignition makes of a null in a list.
fn zero(kind: Kind) -> Value {
    match kind {
        Kind::Object(fields) => Value::Object(keys(fields)),
        _ => Value::from(""),
    }
}
