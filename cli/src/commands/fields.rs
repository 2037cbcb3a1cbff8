//! The reference of the CRDs' fields, as Markdown.

use itertools::Itertools;
use kindling_schemas::crd;
use serde_json::{Map, Value};

type Fields = Map<String, Value>;

const INTRODUCTION: &str = "# Fields

These are the fields of `kindling.dev/v1alpha1`. `kubectl explain` and `kindling schema` also describe those that are \
only named here, in braces.
";

/// Returns the page. The fields that a BootConfig and a BootProfile both have are the settings, and are listed once.
pub(super) fn markdown() -> String {
    let config = |part| fields_of("BootConfig", part);
    let profile = |part| fields_of("BootProfile", part);
    let template = fields_of(
        "BootConfigTemplate",
        "spec/properties/template/properties/spec",
    );
    let (settings, config_only) = split(config("spec"), &profile("spec"));
    let (_, profile_only) = split(profile("spec"), &settings);
    let (_, not_in_template) = split(config("spec"), &template);
    let not_in_template = not_in_template
        .keys()
        .map(|name| format!("`{name}`"))
        .join(", ");
    [
        INTRODUCTION.into(),
        table("Settings", &settings, 1),
        table("BootConfig", &config_only, 0),
        table("BootProfile", &profile_only, 0),
        format!(
            "## BootConfigTemplate\n\n`spec.template` has the `metadata` and the `spec` of a BootConfig, without {not_in_template}.\n"
        ),
        table("BootConfig status", &config("status"), 0),
        table("BootProfile status", &profile("status"), 0),
    ]
    .join("\n")
}

fn fields_of(kind: &str, part: &str) -> Fields {
    let pointer = format!("/spec/versions/0/schema/openAPIV3Schema/properties/{part}/properties");
    let crd = crd::all()
        .into_iter()
        .find(|crd| crd["spec"]["names"]["kind"] == kind);
    crd.and_then(|crd| crd.pointer(&pointer)?.as_object().cloned())
        .unwrap_or_default()
}

/// Returns the fields that `other` has too, and the rest.
fn split(fields: Fields, other: &Fields) -> (Fields, Fields) {
    fields
        .into_iter()
        .partition(|(name, _)| other.contains_key(name))
}

/// Returns a section in which `depth` levels of nested fields have rows of their own.
fn table(title: &str, fields: &Fields, depth: usize) -> String {
    let rows = rows("", fields, depth);
    format!("## {title}\n\n| Field and type | Meaning |\n|---|---|\n{rows}")
}

fn rows(prefix: &str, fields: &Fields, depth: usize) -> String {
    let mut text = String::new();
    for (name, schema) in fields {
        let words = schema["description"].as_str().unwrap_or_default();
        let meaning = words.split_whitespace().join(" ");
        let limit = schema
            .get("maxItems")
            .map_or(String::new(), |limit| format!(" At most {limit}."));
        let (item, brackets) = schema.get("items").map_or((schema, ""), |it| (it, "[]"));
        let nested = item["properties"].as_object().filter(|_| depth > 0);
        let shape = nested.map_or_else(|| format!(": {}", shape(schema)), |_| brackets.into());
        text += &format!(
            "| `{prefix}{name}{shape}` | {}{limit} |\n",
            meaning.replace('|', "\\|")
        );
        if let Some(nested) = nested {
            text += &rows(&format!("{prefix}{name}{brackets}."), nested, depth - 1);
        }
    }
    text
}

/// Returns a field's type. That of an object is the names of its fields.
fn shape(schema: &Value) -> String {
    if let Some(item) = schema.get("items") {
        return format!("[{}]", shape(item));
    }
    if let Some(choices) = schema["enum"].as_array() {
        return choices.iter().filter_map(Value::as_str).join("/");
    }
    if let Some(fields) = schema["properties"].as_object() {
        return format!("{{{}}}", fields.keys().join(", "));
    }
    schema["type"].as_str().unwrap_or("any").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_listed_once_and_each_kinds_own_fields_are_under_its_name() {
        let page = markdown();
        let section_of = |row: &str| {
            assert_eq!(page.matches(row).count(), 1, "{row}");
            let before = page.split_once(row).unwrap().0;
            before.rsplit("## ").next().unwrap().lines().next().unwrap()
        };
        assert_eq!(section_of("| `hostname: string` |"), "Settings");
        assert_eq!(section_of("| `time.servers: [string]` |"), "Settings");
        assert_eq!(section_of("| `files[].path: string` |"), "Settings");
        assert_eq!(section_of("| `pool: string` |"), "BootConfig");
        assert_eq!(section_of("| `requireApproval: boolean` |"), "BootProfile");
        assert_eq!(section_of("| `phase: Pending/"), "BootConfig status");
        assert_eq!(section_of("without `approved`"), "BootConfigTemplate");
    }
}
