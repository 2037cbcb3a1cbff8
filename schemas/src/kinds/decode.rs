//! Reads the parts of an object into serde structs, keeping every field that is sound.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::ignition::json::{keys, members};
use crate::{Diagnostic, Reason, json_schema, shape};

const TOP_LEVEL: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// Reads the spec of one of Kindling's own kinds, in which an unknown field is an error.
pub(super) fn own_spec<T>(object: &Value, problems: &mut Vec<Diagnostic>) -> T
where
    T: DeserializeOwned + JsonSchema + Default + 'static,
{
    check_top_level(object, problems);
    let spec = &object["spec"];
    if spec.is_null() {
        return T::default();
    }
    let before = problems.len();
    shape::check(spec, &json_schema::of::<T>(), "spec", problems);
    if problems.len() == before
        && let Ok(whole) = T::deserialize(spec)
    {
        return whole;
    }
    let mut sound = Map::new();
    for (name, value) in members(spec) {
        let Err(error) = T::deserialize(json!({name: value})) else {
            sound.insert(name.clone(), value.clone());
            continue;
        };
        let path = format!("spec.{name}");
        if !is_reported(problems, &path) {
            problems.push(invalid_value(&path, &error));
        }
    }
    T::deserialize(Value::Object(sound)).unwrap_or_default()
}

/// Reads the `spec` or `status` of another project's kind, whose other fields are no concern of Kindling's.
///
/// A field of the wrong type is reported, and then read as absent. So `T` needs `#[serde(default)]`, which
/// [`foreign_structs`] gives it.
pub(crate) fn foreign<T>(object: &Value, part: &str, problems: &mut Vec<Diagnostic>) -> T
where
    T: DeserializeOwned + JsonSchema + Default + 'static,
{
    let given = Some(&object[part]).filter(|value| !value.is_null());
    let schema = json_schema::of::<T>();
    let Some(sound) = given.and_then(|value| shape::prune(value, &schema, part, problems)) else {
        return T::default();
    };
    T::deserialize(sound).unwrap_or_else(|error| {
        problems.push(invalid_value(part, &error));
        T::default()
    })
}

fn invalid_value(path: &str, error: &serde_json::Error) -> Diagnostic {
    let hint = "correct it; `kubectl explain` describes each field";
    Diagnostic::error(Reason::InvalidValue, path, error.to_string(), hint)
}

/// Returns whether there is a problem with this field, or with one inside it.
pub(super) fn is_reported(problems: &[Diagnostic], field: &str) -> bool {
    problems
        .iter()
        .any(|problem| problem.field_path().starts_with(field))
}

/// Reports a field that has slipped out of `spec`, which would otherwise be lost without a word.
pub(super) fn check_top_level(object: &Value, problems: &mut Vec<Diagnostic>) {
    for name in keys(object).filter(|name| !TOP_LEVEL.contains(name)) {
        problems.push(shape::unknown_field(name, name, TOP_LEVEL.into_iter()));
    }
}

/// Declares structs for [`foreign`] to read. Their keys are in camelCase, and an absent field has its default.
macro_rules! foreign_structs {
    ($($definition:item)*) => {$(
        #[derive(Default, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase", default)]
        $definition
    )*};
}
pub(crate) use foreign_structs;

foreign_structs! {
    /// A reference to another object, in any of the forms that Kubernetes APIs use. An absent field is empty.
    pub(crate) struct Reference {
        pub(crate) api_group: String,
        pub(crate) api_version: String,
        pub(crate) kind: String,
        pub(crate) namespace: String,
        pub(crate) name: String,
    }

    /// A condition of another project's kind.
    pub(super) struct ForeignCondition {
        r#type: String,
        status: String,
    }
}

/// Returns whether the condition of this type is there, and is true.
pub(super) fn is_true(conditions: &[ForeignCondition], kind: &str) -> bool {
    conditions
        .iter()
        .any(|it| it.r#type == kind && it.status == "True")
}

/// Go writes an unset string as an empty one, so the two mean the same.
pub(crate) fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

/// Decodes base64 as Go does, which allows line breaks.
pub(super) fn base64(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text.replace(['\r', '\n'], "")).ok()
}
