//! Kindling's CustomResourceDefinitions, made from the Rust types and their comments.

mod rules;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use self::rules::{guarded, require};
use crate::kinds::{BootConfigSpec, BootConfigStatus, BootProfile, Kind};

pub(crate) const TEMPLATE: &str = "BootConfigTemplate";

pub fn all() -> Vec<Value> {
    vec![boot_config(), boot_profile(), template()]
}

fn boot_config() -> Value {
    let mut crd = definition(
        Kind::BootConfig.name(),
        "bootcfg",
        "The first-boot configuration of one machine, or of many when it is shared. Kindling keeps a \
         user-data Secret for it, which points at the rendered Ignition config.",
        json!({"spec": guarded(schema::<BootConfigSpec>()), "status": schema::<BootConfigStatus>()}),
    );
    label_contracts(&mut crd);
    let version = &mut crd["spec"]["versions"][0];
    version["subresources"] = json!({"status": {}});
    require(
        &mut version["schema"]["openAPIV3Schema"],
        "(has(self.spec) && has(self.spec.shared) && self.spec.shared) == \
         (has(oldSelf.spec) && has(oldSelf.spec.shared) && oldSelf.spec.shared)",
        "spec.shared cannot change; make a new BootConfig",
    );
    version["additionalPrinterColumns"] = json!([
        column("Pool", "string", ".spec.pool"),
        column("Phase", "string", ".status.phase"),
        column("Secret", "string", ".status.dataSecretName"),
        column("Last fetch", "date", ".status.lastFetch.time"),
        column("Age", "date", ".metadata.creationTimestamp"),
        wide("Config", ".status.lastFetch.configHash"),
        wide("Pool config", ".status.lastFetch.poolConfig"),
        wide("Ignition", ".status.lastFetch.client"),
        wide("Spec", ".status.lastFetch.ignitionVersion"),
        wide("CA", ".status.issuedUnderCA"),
    ]);
    crd
}

fn boot_profile() -> Value {
    let mut spec = guarded(schema::<BootProfile>());
    let mend = "add a selector or a hostSelector; `selector: {}` selects every BootConfig of the namespace";
    require(
        &mut spec,
        "has(self.selector) || has(self.hostSelector)",
        mend,
    );
    let mut crd = definition(
        Kind::BootProfile.name(),
        "bootprof",
        "Settings for every BootConfig of this namespace that the selector matches. Profiles apply after \
         the pool, in the order of their names, and before the BootConfig's own settings.",
        json!({"spec": spec}),
    );
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["required"] = json!(["spec"]);
    crd
}

fn template() -> Value {
    let mut spec = guarded(schema::<BootConfigSpec>());
    // Each machine has a token and an approval of its own.
    if let Some(fields) = spec["properties"].as_object_mut() {
        fields.retain(|name, _| name != "approved" && name != "shared");
    }
    let object = |description: &str, properties| json!({"type": "object", "description": description, "properties": properties});
    let pairs = |description: &str| json!({"type": "object", "description": description, "additionalProperties": {"type": "string"}});
    let metadata = object(
        "The metadata of each BootConfig.",
        json!({"labels": pairs("Labels, by which BootProfiles select it."), "annotations": pairs("Annotations.")}),
    );
    let template = object(
        "The BootConfig to make.",
        json!({"metadata": metadata, "spec": spec}),
    );
    let mut spec = object("What Cluster API copies.", json!({"template": template}));
    spec["required"] = json!(["template"]);
    let description = "The pattern from which Cluster API makes a BootConfig for each Machine.";
    let mut crd = definition(TEMPLATE, "bootcfgtpl", description, json!({"spec": spec}));
    label_contracts(&mut crd);
    crd
}

/// Tells Cluster API which version of the kind meets each version of its contract.
fn label_contracts(crd: &mut Value) {
    for contract in ["cluster.x-k8s.io/v1beta1", "cluster.x-k8s.io/v1beta2"] {
        crd["metadata"]["labels"][contract] = crd["spec"]["versions"][0]["name"].clone();
    }
}

fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

/// Shown only by `kubectl get -o wide`.
fn wide(name: &str, path: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": path, "priority": 1})
}

fn definition(kind: &str, short_name: &str, description: &str, properties: Value) -> Value {
    let (group, version) = Kind::BootConfig
        .api_version()
        .split_once('/')
        .unwrap_or_default();
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        // `clusterctl move` overlooks a kind that lacks the label.
        "metadata": {"name": format!("{plural}.{group}"), "labels": {"clusterctl.cluster.x-k8s.io": ""}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "plural": plural,
                "singular": kind.to_lowercase(),
                "shortNames": [short_name],
                "categories": ["kindling"],
            },
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": description,
                    "properties": properties,
                }},
            }],
        },
    })
}

/// The structural schema of a type.
pub(crate) fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    tidy(&mut schema);
    schema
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
