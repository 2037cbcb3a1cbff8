//! JSON as Go writes it, for the files that must equal those of OpenShift's server.

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Map, Value, json};

/// In the order of Kubernetes' `ObjectMeta`.
const METADATA: [&str; 13] = [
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
];
const OWNER: [&str; 6] = [
    "apiVersion",
    "kind",
    "name",
    "uid",
    "controller",
    "blockOwnerDeletion",
];

/// A MachineConfig with the fields of Go's struct, in its order, and with `config` for its config.
pub(super) fn machine_config(object: &Value, config: &Value) -> Value {
    let mut metadata = pick(
        &object["metadata"],
        METADATA.into_iter().chain(["finalizers"]),
    );
    let owners = metadata
        .get_mut("ownerReferences")
        .and_then(Value::as_array_mut);
    for owner in owners.into_iter().flatten() {
        *owner = pick(owner, OWNER);
    }
    let spec = &object["spec"];
    let text = |field: &str| spec[field].as_str().unwrap_or_default();
    json!({
        "kind": "MachineConfig",
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "metadata": metadata,
        "spec": {
            "osImageURL": text("osImageURL"),
            "baseOSExtensionsContainerImage": text("baseOSExtensionsContainerImage"),
            "config": sorted(config),
            "kernelArguments": spec["kernelArguments"],
            "extensions": spec["extensions"],
            "fips": spec["fips"] == true,
            "kernelType": text("kernelType"),
        },
    })
}

fn pick<'a>(object: &Value, fields: impl IntoIterator<Item = &'a str>) -> Value {
    let empty = [Value::Null, json!(""), json!(0), json!([]), json!({})];
    let kept = fields
        .into_iter()
        .filter(|field| !empty.contains(&object[field]));
    kept.map(|field| (field.to_owned(), sorted(&object[field])))
        .collect::<Map<_, _>>()
        .into()
}

fn sorted(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}

pub(super) fn compact(value: &Value) -> String {
    escape(&value.to_string())
}

pub(super) fn indented(value: &Value) -> String {
    let mut text = Vec::new();
    // Neither a vector nor a value can fail here.
    let _ = value.serialize(&mut Serializer::with_formatter(
        &mut text,
        PrettyFormatter::with_indent(b"    "),
    ));
    escape(&String::from_utf8_lossy(&text))
}

/// In JSON these characters occur only inside strings.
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
