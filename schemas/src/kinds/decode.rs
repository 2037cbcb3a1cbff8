//! Reads the spec of one of Kindling's own kinds, keeping every field that is sound.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{Diagnostic, shape};

const TOP_LEVEL: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

pub(super) fn spec<T: DeserializeOwned + Default>(
    object: &Value,
    schema: &Value,
    problems: &mut Vec<Diagnostic>,
) -> T {
    check_top_level(object, problems);
    let spec = &object["spec"];
    if spec.is_null() {
        return T::default();
    }
    let before = problems.len();
    shape::check(spec, schema, "spec", problems);
    if problems.len() == before
        && let Ok(whole) = T::deserialize(spec)
    {
        return whole;
    }
    let mut sound = Map::new();
    for (name, value) in spec
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
    {
        let path = format!("spec.{name}");
        match T::deserialize(json!({name: value})) {
            Ok(_) => drop(sound.insert(name.clone(), value.clone())),
            Err(_)
                if problems
                    .iter()
                    .any(|problem| problem.field.starts_with(&path)) => {}
            Err(error) => {
                let mend = "correct it; `kubectl explain` describes each field";
                problems.push(Diagnostic::error(
                    "InvalidValue",
                    path,
                    error.to_string(),
                    mend,
                ));
            }
        }
    }
    T::deserialize(Value::Object(sound)).unwrap_or_default()
}

/// A field that has slipped out of `spec` would otherwise be lost without a word.
pub(super) fn check_top_level(object: &Value, problems: &mut Vec<Diagnostic>) {
    let names = object.as_object().into_iter().flat_map(Map::keys);
    for name in names.filter(|name| !TOP_LEVEL.contains(&name.as_str())) {
        problems.push(shape::unknown_field(name, name, TOP_LEVEL.into_iter()));
    }
}

/// The string at a JSON pointer, unless it is absent or empty.
pub(super) fn text(object: &Value, pointer: &str) -> Option<String> {
    object
        .pointer(pointer)?
        .as_str()
        .filter(|text| !text.is_empty())
        .map(String::from)
}
