//! The structural schemas of Rust types, which the CRDs publish and decoding checks against.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::generate::SchemaSettings;
use schemars::transform::Transform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// Returns the schema of a type. It is generated once, since every object that is decoded needs one.
pub(crate) fn of<T: JsonSchema + 'static>() -> Arc<Value> {
    static SCHEMAS: Mutex<BTreeMap<TypeId, Arc<Value>>> = Mutex::new(BTreeMap::new());
    SCHEMAS
        .lock()
        .entry(TypeId::of::<T>())
        .or_insert_with(generate::<T>)
        .clone()
}

fn generate<T: JsonSchema>() -> Arc<Value> {
    let mut settings = SchemaSettings::openapi3();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    tidy(&mut schema);
    schema.into()
}

fn tidy(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else {
        return;
    };
    // Defaults apply after layering, so the API server must add none. Without `nullable`, it drops nulls.
    for keyword in ["title", "default", "nullable"] {
        fields.shift_remove(keyword);
    }
    if let Some(Value::Array(choices)) = fields.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(description)) = fields.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    for (keyword, value) in fields {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(tidy),
            ("items" | "additionalProperties", value) => tidy(value),
            _ => {}
        }
    }
}

/// A CEL rule by which the API server refuses a mistake at `kubectl apply`.
///
/// The API server accepts a rule only if it can bound its cost, so the field and each list around it need a
/// `length(max)`. The renderer must refuse the same mistake, because a folder has no API server.
pub(crate) struct Rule {
    pub(crate) cel: &'static str,
    pub(crate) hint: &'static str,
}

/// Returns the transform that puts a rule on a field or a type.
pub(crate) fn require(rule: Rule) -> impl Transform {
    move |schema: &mut Schema| {
        let rules = json!([{"rule": rule.cel, "message": rule.hint}]);
        schema.insert("x-kubernetes-validations".into(), rules);
    }
}

/// Returns the transform that puts a rule on each item of a list.
pub(crate) fn require_each(rule: Rule) -> impl Transform {
    let mut on_item = require(rule);
    move |list: &mut Schema| {
        if let Some(Ok(item)) = list.get_mut("items").map(<&mut Schema>::try_from) {
            on_item.transform(item);
        }
    }
}

/// Lists an enum's variants under `enum`. schemars puts documented variants under `oneOf`, which a CRD may not
/// use in that way.
pub(crate) fn plain_enum(schema: &mut Schema) {
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let names = variants.iter().map(|variant| variant["const"].clone());
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), names.collect());
    }
}
