//! OpenShift's MachineConfigPool and MachineConfig.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Body, Selector, decode};
use crate::diagnostic::nearest;
use crate::{Diagnostic, Digest, Meta, Severity, crd, shape};

#[derive(Debug)]
pub struct Pool {
    pub(crate) selector: Option<Selector>,
    /// The rendered config that the Machine Config Operator is moving the nodes to.
    pub(crate) newest: Option<String>,
    /// The rendered config that all nodes last had.
    pub(crate) settled: Option<String>,
    pub(crate) has_updated_node: bool,
}

fn has_updated_node(pool: &Value) -> bool {
    pool["status"]["updatedMachineCount"]
        .as_i64()
        .is_some_and(|count| count > 0)
}

impl Body for Pool {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        static SCHEMA: LazyLock<Value> = LazyLock::new(crd::schema::<Selector>);
        const FIELD: &str = "spec.machineConfigSelector";
        let value = &object["spec"]["machineConfigSelector"];
        let selector = Selector::deserialize(value).ok();
        if !value.is_null() {
            shape::check(value, &SCHEMA, FIELD, problems);
        }
        if let Some(selector) = &selector {
            selector.check(FIELD, problems);
        }
        Self {
            selector,
            newest: decode::text(object, "/spec/configuration/name"),
            settled: decode::text(object, "/status/configuration/name"),
            has_updated_node: has_updated_node(object),
        }
    }

    fn digest(object: &Value, _: &Meta) -> Digest {
        Digest::of(&(
            &object["spec"],
            &object["status"]["configuration"]["name"],
            has_updated_node(object),
        ))
    }
}

/// Has no `Debug`, because its config may hold credentials.
pub struct MachineConfig {
    /// The whole object, since a pool's nodes may be given a copy of it.
    pub object: Value,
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
            let name = problem.field.trim_start_matches("spec.");
            let known = SCHEMA["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| name.as_str());
            let slips = known.chain(["ignition", "storage", "systemd", "passwd"]);
            if problem.reason == "UnknownField" && nearest(name, slips).is_none() {
                problem.severity = Severity::Warning;
            }
            problems.push(problem);
        }
        Self {
            object: object.clone(),
        }
    }

    fn digest(object: &Value, _: &Meta) -> Digest {
        Digest::of(object)
    }
}
