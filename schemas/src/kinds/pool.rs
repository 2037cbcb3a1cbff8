//! OpenShift's MachineConfigPool and MachineConfig.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::decode::{self, Reference, non_empty};
use super::object::Body;
use super::selector::Selector;
use crate::diagnostic::nearest;
use crate::{Diagnostic, Digest, Meta, Reason, Severity, json_schema, shape};

/// A MachineConfigPool.
#[derive(Debug, Hash)]
pub struct Pool {
    pub(crate) selector: Option<Selector>,
    /// The rendered config that the Machine Config Operator is moving the nodes to.
    pub(crate) newest: Option<String>,
    /// The rendered config that all nodes last had.
    pub(crate) settled: Option<String>,
    pub(crate) has_updated_node: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct PoolSpec {
    /// An unknown field in a selector is an error, so it is checked by itself.
    machine_config_selector: Value,
    configuration: Reference,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct PoolStatus {
    configuration: Reference,
    updated_machine_count: i64,
}

impl Body for Pool {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        const FIELD: &str = "spec.machineConfigSelector";
        let spec: PoolSpec = decode::foreign(object, "spec", problems);
        let status: PoolStatus = decode::foreign(object, "status", problems);
        let given = &spec.machine_config_selector;
        if !given.is_null() {
            shape::check(given, &json_schema::of::<Selector>(), FIELD, problems);
        }
        let selector = Selector::deserialize(given).ok();
        if let Some(selector) = &selector {
            selector.check(FIELD, problems);
        }
        Self {
            selector,
            newest: non_empty(spec.configuration.name),
            settled: non_empty(status.configuration.name),
            has_updated_node: status.updated_machine_count > 0,
        }
    }
}

/// A MachineConfig. It has no `Debug`, because its config may hold credentials.
pub struct MachineConfig {
    /// The whole object, since a pool's nodes may be given a copy of it.
    pub object: Value,
}

/// A value's own `Hash` ignores the order of keys, which decides between two that differ only in letter case.
impl Hash for MachineConfig {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Digest::of(&self.object).hash(state);
    }
}

impl Body for MachineConfig {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
            let (text, list) = (
                json!({"type": "string"}),
                json!({"type": "array", "items": {"type": "string"}}),
            );
            json!({"type": "object", "properties": {
                "config": {"type": "object"}, "kernelArguments": list, "extensions": list,
                "fips": {"type": "boolean"}, "kernelType": text, "osImageURL": text,
                "baseOSExtensionsContainerImage": text,
            }})
        });
        decode::check_top_level(object, problems);
        let mut found = Vec::new();
        if !object["spec"].is_null() {
            shape::check(&object["spec"], &SCHEMA, "spec", &mut found);
        }
        for mut problem in found {
            // A newer OpenShift may add fields. Only one that looks like a slip stops the pool.
            let name = problem
                .field_path()
                .strip_prefix("spec")
                .unwrap_or_default();
            let known = SCHEMA["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| name.as_str());
            let slips = known.chain(["ignition", "storage", "systemd", "passwd"]);
            if problem.reason == Reason::UnknownField && nearest(name.as_str(), slips).is_none() {
                problem.severity = Severity::Warning;
            }
            problems.push(problem);
        }
        Self {
            object: object.clone(),
        }
    }
}
