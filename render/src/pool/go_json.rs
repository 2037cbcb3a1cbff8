//! JSON as Go writes it, for the files that must equal those of OpenShift's server.

use kindling_schemas::kinds::{Kind, MachineConfig};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

/// The fields of Kubernetes' `ObjectMeta`, in the order of Go's struct.
const METADATA: [&str; 14] = [
    "name",
    "generateName",
    "namespace",
    "selfLink",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "labels",
    "annotations",
    "ownerReferences",
    "finalizers",
];
/// The fields of an owner reference, in the order of Go's struct.
const OWNER: [&str; 6] = [
    "apiVersion",
    "kind",
    "name",
    "uid",
    "controller",
    "blockOwnerDeletion",
];

/// Returns a MachineConfig with the fields of Go's struct, in its order, and with `config` for its config.
pub(super) fn machine_config(original: &MachineConfig, config: &Value) -> Value {
    let mut metadata = pick(&original.object["metadata"], &METADATA);
    if let Some(Value::Array(owners)) = metadata.get_mut("ownerReferences") {
        for owner in owners {
            *owner = pick(owner, &OWNER);
        }
    }
    let spec = original.spec();
    json!({
        "kind": Kind::MachineConfig.name(),
        "apiVersion": Kind::MachineConfig.api_version(),
        "metadata": metadata,
        "spec": {
            "osImageURL": spec.os_image_url,
            "baseOSExtensionsContainerImage": spec.extensions_image,
            "config": sorted(config),
            "kernelArguments": spec.kernel_arguments,
            "extensions": spec.extensions,
            "fips": spec.fips,
            "kernelType": spec.kernel_type,
        },
    })
}

/// Copies these fields in this order, and leaves out the empty ones as Go's `omitempty` does.
fn pick(object: &Value, fields: &[&str]) -> Value {
    let empty = [Value::Null, json!(""), json!(0), json!([]), json!({})];
    let kept = fields
        .iter()
        .filter(|field| !empty.contains(&object[field]));
    kept.map(|field| (*field, sorted(&object[field]))).collect()
}

/// Sorts the keys of every map, as Go does.
fn sorted(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}

/// Writes as `json.Marshal` does.
pub(super) fn compact(value: &Value) -> String {
    escape(&value.to_string())
}

/// Writes as `json.MarshalIndent` does with four spaces.
pub(super) fn indented(value: &Value) -> String {
    let mut text = Vec::new();
    // Writing a value to a vector cannot fail.
    let _ = value.serialize(&mut Serializer::with_formatter(
        &mut text,
        PrettyFormatter::with_indent(b"    "),
    ));
    escape(&String::from_utf8_lossy(&text))
}

/// Escapes the characters that Go escapes for HTML. In JSON they occur only inside strings.
fn escape(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                escaped.push_str(&format!("\\u{:04x}", u32::from(c)))
            }
            _ => escaped.push(c),
        }
    }
    escaped
}
