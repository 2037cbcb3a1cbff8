//! `kindling schema`

use kindling_schemas::crd;
use kindling_schemas::kinds::Kind;
use serde_json::{Map, Value, json};

use super::{Outcome, fields};
use crate::output;

pub(crate) fn run(markdown: bool) -> Outcome {
    output::data(if markdown { fields::markdown() } else { text() })
}

/// Returns one JSON Schema for Kindling's kinds. It accepts any object of another kind, so that a file may mix them.
pub(super) fn text() -> String {
    let (mut definitions, mut choices) = (Map::new(), Vec::new());
    for crd in crd::all() {
        let kind = crd["spec"]["names"]["kind"].as_str().unwrap_or_default();
        let mut schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        add_object_fields(&mut schema, kind);
        to_json_schema(&mut schema);
        definitions.insert(kind.into(), schema);
        choices.push(json!({
            "if": {"type": "object", "required": ["kind"], "properties": {"kind": {"const": kind}}},
            "then": {"$ref": format!("#/definitions/{kind}")},
        }));
    }
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Kindling",
        "properties": {
            "apiVersion": {"type": "string", "examples": [Kind::BootConfig.api_version()]},
            "kind": {"type": "string", "examples": Vec::from_iter(definitions.keys())},
        },
        "allOf": choices,
        "definitions": definitions,
    });
    format!("{schema:#}\n")
}

/// Adds the fields that every object has, which a CRD leaves to the API server.
fn add_object_fields(schema: &mut Value, kind: &str) {
    let text = json!({"type": "string"});
    let pairs = json!({"type": "object", "additionalProperties": text});
    let fields = &mut schema["properties"];
    fields["apiVersion"] = json!({"const": Kind::BootConfig.api_version()});
    fields["kind"] = json!({"const": kind});
    fields["metadata"] = json!({
        "type": "object",
        "required": ["name"],
        "properties": {"name": text, "namespace": text, "labels": pairs, "annotations": pairs},
        "additionalProperties": true,
    });
    let own = schema["required"].as_array().into_iter().flatten().cloned();
    let common = ["apiVersion", "kind", "metadata"].map(Value::from);
    schema["required"] = common.into_iter().chain(own).collect();
}

/// Says in JSON Schema's own words what Kubernetes implies or has extensions for. CEL rules have no equivalent.
fn to_json_schema(schema: &mut Value) {
    let is_int_or_string = schema["x-kubernetes-int-or-string"] == true;
    let is_closed =
        schema["properties"].is_object() && schema["x-kubernetes-preserve-unknown-fields"] != true;
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    if is_int_or_string {
        keywords.insert("type".into(), json!(["integer", "string"]));
    }
    if is_closed {
        keywords
            .entry("additionalProperties")
            .or_insert(false.into());
    }
    keywords.retain(|keyword, _| !keyword.starts_with("x-kubernetes-") && keyword != "format");
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(to_json_schema),
            ("items" | "additionalProperties", value) => to_json_schema(value),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_plain_json_schema_that_refuses_unknown_fields() {
        let text = text();
        assert!(!text.contains("x-kubernetes"));
        let schema: Value = serde_json::from_str(&text).unwrap();
        let choices = schema["allOf"].as_array().unwrap();
        assert_eq!(choices.len(), 3);
        for choice in choices {
            let target = choice["then"]["$ref"].as_str().unwrap();
            let kind = schema.pointer(&target[1..]).unwrap();
            assert_eq!(
                kind["properties"]["kind"],
                choice["if"]["properties"]["kind"]
            );
            assert_eq!(kind["properties"]["spec"]["additionalProperties"], false);
        }
        let settings = &schema["definitions"]["BootProfile"]["properties"]["spec"]["properties"];
        let file = &settings["files"]["items"];
        assert_eq!(
            file["properties"]["mode"]["type"],
            json!(["integer", "string"])
        );
        assert_eq!(file["additionalProperties"], false);
        assert_eq!(settings["ignition"].get("additionalProperties"), None);
    }
}
