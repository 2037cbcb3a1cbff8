//! Kindling's CustomResourceDefinitions, made from the Rust types and their doc comments.

mod templates;

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, CustomResourceDefinitionNames,
    CustomResourceDefinitionSpec, CustomResourceDefinitionVersion, CustomResourceSubresourceStatus,
    CustomResourceSubresources, CustomResourceValidation, JSONSchemaProps, SelectableField,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::json_schema::{self, Rule, require};
use crate::kinds::{BootConfigSpec, BootConfigStatus, BootProfile, BootProfileStatus, Kind};

const VERSION: &str = "v1alpha1";
/// Labels that tell Cluster API which version of the kind meets each version of its contract.
const CONTRACTS: &[(&str, &str)] = &[
    ("cluster.x-k8s.io/v1beta1", VERSION),
    ("cluster.x-k8s.io/v1beta2", VERSION),
];

/// The name, type, path and priority of a column. Only `kubectl get -o wide` shows those of priority 1.
type Column = (&'static str, &'static str, &'static str, Option<i32>);

const CONFIG_COLUMNS: &[Column] = &[
    ("Pool", "string", ".spec.pool", None),
    ("Phase", "string", ".status.phase", None),
    ("Secret", "string", ".status.dataSecretName", None),
    ("Last fetch", "date", ".status.lastFetch.time", None),
    ("Age", "date", ".metadata.creationTimestamp", None),
    ("Problem", "string", ".status.problem", None),
    ("Config", "string", ".status.lastFetch.configHash", Some(1)),
    (
        "Pool config",
        "string",
        ".status.lastFetch.poolConfig",
        Some(1),
    ),
    ("Ignition", "string", ".status.lastFetch.client", Some(1)),
    (
        "Spec",
        "string",
        ".status.lastFetch.ignitionVersion",
        Some(1),
    ),
    ("CA", "string", ".status.issuedUnderCA", Some(1)),
];

const PROFILE_COLUMNS: &[Column] = &[
    ("Age", "date", ".metadata.creationTimestamp", None),
    (
        "Ready",
        "string",
        r#".status.conditions[?(@.type=="Ready")].status"#,
        None,
    ),
    ("Machines", "integer", ".status.machines", None),
    (
        "Problem",
        "string",
        r#".status.conditions[?(@.type=="Stalled")].reason"#,
        None,
    ),
];

/// Returns the CRDs of BootConfig, BootProfile and BootConfigTemplate.
pub fn all() -> Vec<Value> {
    let selectable = [".spec.pool", ".status.phase"].map(|path| SelectableField {
        json_path: path.into(),
    });
    let config = CustomResourceDefinitionVersion {
        selectable_fields: Some(selectable.into()),
        ..version_with_status::<objects::Config>(CONFIG_COLUMNS)
    };
    vec![
        definition(Kind::BootConfig, "bootcfg", CONTRACTS, config),
        definition(
            Kind::BootProfile,
            "bootprof",
            &[],
            version_with_status::<objects::Profile>(PROFILE_COLUMNS),
        ),
        definition(
            Kind::BootConfigTemplate,
            "bootcfgtpl",
            CONTRACTS,
            version::<objects::Template>(),
        ),
    ]
}

fn version_with_status<T: JsonSchema + 'static>(
    columns: &[Column],
) -> CustomResourceDefinitionVersion {
    let columns =
        columns.iter().map(
            |&(name, kind, path, priority)| CustomResourceColumnDefinition {
                name: name.into(),
                type_: kind.into(),
                json_path: path.into(),
                priority,
                ..Default::default()
            },
        );
    CustomResourceDefinitionVersion {
        additional_printer_columns: Some(columns.collect()),
        subresources: Some(CustomResourceSubresources {
            status: Some(CustomResourceSubresourceStatus(json!({}))),
            scale: None,
        }),
        ..version::<T>()
    }
}

/// Returns the schema of a whole object, as its CRD has it.
fn published<T: JsonSchema + 'static>() -> Value {
    let mut schema = Value::clone(&json_schema::of::<T>());
    templates::accept(&mut schema);
    // Helm and Flux take an object with no status for healthy, and one with an old generation for unfinished.
    if let Some(status) = schema.pointer_mut("/properties/status") {
        status["default"] = json!({"observedGeneration": -1});
        status["properties"]["observedGeneration"]["default"] = json!(-1);
    }
    schema
}

fn version<T: JsonSchema + 'static>() -> CustomResourceDefinitionVersion {
    CustomResourceDefinitionVersion {
        name: VERSION.into(),
        served: true,
        storage: true,
        schema: Some(CustomResourceValidation {
            open_api_v3_schema: JSONSchemaProps::deserialize(published::<T>()).ok(),
        }),
        ..Default::default()
    }
}

fn definition(
    kind: Kind,
    short_name: &str,
    labels: &[(&str, &str)],
    version: CustomResourceDefinitionVersion,
) -> Value {
    let (group, plural) = (kind.group(), kind.plural());
    // `clusterctl move` overlooks a kind that lacks this label.
    let labels = labels.iter().chain(&[("clusterctl.cluster.x-k8s.io", "")]);
    json!(CustomResourceDefinition {
        metadata: ObjectMeta {
            name: Some(format!("{plural}.{group}")),
            labels: Some(
                labels
                    .map(|&(key, value)| (key.into(), value.into()))
                    .collect()
            ),
            ..Default::default()
        },
        spec: CustomResourceDefinitionSpec {
            group: group.into(),
            scope: "Namespaced".into(),
            names: CustomResourceDefinitionNames {
                kind: kind.to_string(),
                list_kind: Some(format!("{kind}List")),
                plural: plural.into(),
                singular: Some(kind.name().to_lowercase()),
                short_names: Some(vec![short_name.into()]),
                categories: Some(vec!["kindling".into()]),
            },
            versions: vec![version],
            ..Default::default()
        },
        status: None,
    })
}

/// The whole objects. These types exist only for their schemas, so nothing reads their fields.
#[expect(dead_code)]
mod objects {
    use super::*;

    const SHARED_IS_FIXED: Rule = Rule {
        cel: "(has(self.spec) && has(self.spec.shared) && self.spec.shared) == \
              (has(oldSelf.spec) && has(oldSelf.spec.shared) && oldSelf.spec.shared)",
        hint: "spec.shared cannot change; make a new BootConfig",
    };

    /// The first-boot configuration of one machine, or of many when it is shared. Kindling keeps a
    /// user-data Secret for it, which points at the rendered Ignition config.
    #[derive(JsonSchema)]
    #[schemars(transform = require(SHARED_IS_FIXED))]
    pub(super) struct Config {
        spec: Option<BootConfigSpec>,
        status: Option<BootConfigStatus>,
    }

    /// Settings for every BootConfig of this namespace that the selector matches. Profiles apply after
    /// the pool, in the order of their names, and before the BootConfig's own settings.
    #[derive(JsonSchema)]
    pub(super) struct Profile {
        spec: BootProfile,
        status: Option<BootProfileStatus>,
    }

    /// The pattern from which Cluster API makes a BootConfig for each Machine.
    #[derive(JsonSchema)]
    pub(super) struct Template {
        spec: Option<TemplateSpec>,
    }

    /// What Cluster API copies.
    #[derive(JsonSchema)]
    struct TemplateSpec {
        template: TemplateBody,
    }

    /// The BootConfig to make.
    #[derive(JsonSchema)]
    struct TemplateBody {
        metadata: Option<TemplateMetadata>,
        #[schemars(transform = without_token_or_approval)]
        spec: Option<BootConfigSpec>,
    }

    /// The metadata of each BootConfig.
    #[derive(JsonSchema)]
    struct TemplateMetadata {
        /// Labels, by which BootProfiles select it.
        labels: Option<BTreeMap<String, String>>,
        /// Annotations.
        annotations: Option<BTreeMap<String, String>>,
    }

    /// Each machine that a template makes has a token and an approval of its own.
    fn without_token_or_approval(spec: &mut Schema) {
        if let Some(Value::Object(fields)) = spec.get_mut("properties") {
            fields.retain(|name, _| {
                !matches!(name.as_str(), "approved" | "rearmGeneration" | "shared")
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `JSONSchemaProps` would drop a keyword that it does not know, and with it perhaps a limit.
    #[test]
    fn each_crd_has_the_whole_schema_of_its_type() {
        let schemas = [
            published::<objects::Config>(),
            published::<objects::Profile>(),
            published::<objects::Template>(),
        ];
        let crds = all();
        assert_eq!(crds.len(), schemas.len());
        for (crd, schema) in crds.iter().zip(schemas) {
            assert_eq!(
                crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"],
                schema
            );
        }
    }
}
