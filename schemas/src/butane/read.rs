//! Reads a config against the table of keys, and renames them as Ignition has them.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use super::keys::{BINARY, Key, ROOT, Type, snake_case};
use super::node::{Data, Node};
use super::version::Version;
use crate::diagnostic::{nearest, quoted};
use crate::field_path::child;
use crate::ignition::describe;
use crate::{Diagnostic, Reason};

/// Returns the config without its unknown keys, nulls, empty lists and objects, and values of the wrong type.
pub(super) fn config(value: &Value, version: Version, problems: &mut Vec<Diagnostic>) -> Node {
    let root = Reader { version, problems }.node(value, &ROOT, "");
    root.unwrap_or_else(|| written(Data::Object(BTreeMap::new()), ""))
}

/// Turns text such as `100` or `true` into a number or a boolean where the key takes one, since a template can
/// only give text. Other spellings stay text, and are refused later: `010` could be 8 or 10.
pub fn read_template_output(config: &mut Value) {
    retype(config, &ROOT);
}

fn retype(value: &mut Value, kind: &Type) {
    match (kind, &mut *value) {
        (Type::Int, Value::String(text)) => {
            if let Some(number) = text.parse().ok().filter(|it: &i64| it.to_string() == *text) {
                *value = number.into();
            }
        }
        (Type::Bool, Value::String(text)) => {
            if let Ok(boolean) = text.parse::<bool>() {
                *value = boolean.into();
            }
        }
        (Type::List(kind), Value::Array(items)) => {
            items.iter_mut().for_each(|item| retype(item, kind));
        }
        (Type::Object(keys), Value::Object(map)) => {
            for key in keys {
                if let Some(value) = map.get_mut(&key.name) {
                    retype(value, &key.kind);
                }
            }
        }
        _ => {}
    }
}

fn written(data: Data, field: &str) -> Node {
    Node {
        origin: field.into(),
        is_generated: false,
        data,
    }
}

struct Reader<'a> {
    version: Version,
    problems: &'a mut Vec<Diagnostic>,
}

impl Reader<'_> {
    fn node(&mut self, value: &Value, kind: &Type, field: &str) -> Option<Node> {
        let data = match (kind, value) {
            (_, Value::Null) => return None,
            (Type::Text, Value::String(_)) | (Type::Bool, Value::Bool(_)) => {
                Some(Data::Scalar(value.clone()))
            }
            (Type::Int, _) => whole_number(value).map(|number| Data::Scalar(number.into())),
            (Type::Bool, Value::String(word)) => boolean(word).map(|it| Data::Scalar(it.into())),
            (Type::Bytes, Value::String(text)) => Some(Data::Bytes(text.clone().into())),
            (Type::Bytes, Value::Object(map)) => binary(map).map(Data::Bytes),
            (Type::List(kind), Value::Array(items)) => {
                let items = items.iter().enumerate().filter_map(|(index, item)| {
                    self.node(item, kind, &format!("{field}[{index}]"))
                });
                Some(Data::List(items.collect()))
            }
            (Type::Object(keys), Value::Object(map)) => Some(self.object(map, keys, field)),
            (Type::Labels, Value::Object(map)) => Some(self.labels(map, field)),
            _ => None,
        };
        if data.is_none() {
            self.problems.push(wrong_type(value, kind, field));
        }
        Some(written(data?, field))
    }

    fn object(&mut self, map: &Map<String, Value>, keys: &[Key], field: &str) -> Data {
        let mut fields = BTreeMap::new();
        for (name, value) in map {
            let field = child(field, name);
            let (message, hint) = match keys.iter().find(|key| key.name == *name) {
                Some(key) if self.version.has(key.needs) => {
                    let node = self
                        .node(value, &key.kind, &field)
                        .filter(|node| !node.is_empty());
                    fields.extend(node.map(|node| (key.translated.to_owned(), node)));
                    continue;
                }
                Some(key) => self.of_another_version(key),
                None => self.unknown(name, keys),
            };
            let warning = Diagnostic::warning(Reason::UnknownField, field, message, hint);
            self.problems.push(warning);
        }
        Data::Object(fields)
    }

    fn labels(&mut self, map: &Map<String, Value>, field: &str) -> Data {
        let empty = Value::from("");
        let labels = map.iter().filter_map(|(name, value)| {
            let value = if value.is_null() { &empty } else { value };
            let label = self.node(value, &Type::Text, &child(field, name))?;
            Some((name.clone(), label))
        });
        Data::Object(labels.collect())
    }

    fn of_another_version(&self, key: &Key) -> (String, String) {
        let hint = match self.version.first_with(key.needs) {
            Some(first) => format!("set version to {} or later", first.number()),
            None => "remove it, or use a variant that has it".into(),
        };
        let message = format!("{} has no such key, so it is ignored", self.version);
        (message, hint)
    }

    fn unknown(&self, name: &str, keys: &[Key]) -> (String, String) {
        let keys = keys.iter().filter(|key| self.version.has(key.needs));
        let names = Vec::from_iter(keys.map(|key| key.name.as_str()));
        let meant = |typed: &str| nearest(typed, names.iter().copied());
        let hint = match meant(name).or_else(|| meant(&snake_case(name))) {
            Some(meant) => format!("write {meant:?} if you meant that, or remove it"),
            None => format!("remove it, or use one of {}", names.join(", ")),
        };
        (format!("unknown key {} is ignored", quoted(name)), hint)
    }
}

fn whole_number(value: &Value) -> Option<i64> {
    let is_whole = |float: &f64| float.fract() == 0.0 && float.abs() < 2f64.powi(53);
    let float = || value.as_f64().filter(is_whole).map(|float| float as i64);
    value.as_i64().or_else(float)
}

/// Butane takes these words for booleans even in quotes, though not `"true"` and `"false"`.
fn boolean(word: &str) -> Option<bool> {
    match word {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

fn binary(map: &Map<String, Value>) -> Option<Vec<u8>> {
    let base64 = map.get(BINARY).filter(|_| map.len() == 1)?.as_str()?;
    STANDARD.decode(base64).ok()
}

fn wrong_type(value: &Value, kind: &Type, field: &str) -> Diagnostic {
    let found = match value.get(BINARY) {
        Some(_) => "binary data",
        None => describe(value),
    };
    let (wanted, hint) = match kind {
        // Once kubectl has read `no` or `007`, nothing tells how it was written.
        Type::Text | Type::Bytes => ("a string", "write text, in quotes"),
        Type::Int => ("an integer", "write a whole number, without quotes"),
        Type::Bool => ("a boolean", "write true or false, without quotes"),
        Type::Object(_) | Type::Labels => ("an object", "write keys with their values"),
        Type::List(_) => ("a list", "write a list, even for one item"),
    };
    let message = format!("is {found} where {wanted} belongs");
    Diagnostic::error(Reason::WrongType, field, message, hint)
}
