//! OpenShift's MachineConfigPool and MachineConfig.

use std::hash::{Hash, Hasher};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::decode::{self, Reference, foreign_structs, non_empty};
use super::object::Body;
use super::raw_json::RawJson;
use super::selector::Selector;
use crate::butane::Translation;
use crate::diagnostic::nearest;
use crate::ignition::json::keys;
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

foreign_structs! {
    struct PoolSpec {
        /// An unknown field in a selector is an error, so it is checked by itself.
        machine_config_selector: Value,
        configuration: Reference,
    }

    struct PoolStatus {
        configuration: Reference,
        updated_machine_count: i64,
    }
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
    /// The translation, if it was written as Butane.
    pub butane: Option<Box<Translation>>,
}

foreign_structs! {
    /// The fields of a MachineConfig's spec, apart from its config.
    #[non_exhaustive]
    pub struct MachineConfigSpec {
        /// The kernel arguments. One item may hold several.
        pub kernel_arguments: Option<Vec<String>>,
        /// The names of the CoreOS extensions to install.
        pub extensions: Option<Vec<String>>,
        /// Whether the node runs in FIPS mode.
        pub fips: bool,
        /// The kernel to run, which is the default one if this is empty.
        pub kernel_type: String,
        /// The image of the operating system.
        #[serde(rename = "osImageURL")]
        pub os_image_url: String,
        /// The image that has the extensions.
        #[serde(rename = "baseOSExtensionsContainerImage")]
        pub extensions_image: String,
    }
}

/// The whole spec. It is checked but never decoded, because that would copy the config.
#[derive(JsonSchema)]
#[expect(dead_code)]
struct WholeMachineConfigSpec {
    config: Option<RawJson>,
    #[serde(flatten)]
    rest: MachineConfigSpec,
}

impl MachineConfig {
    /// Returns its Ignition config as it was written, or null if it has none.
    pub fn config(&self) -> &Value {
        &self.object["spec"]["config"]
    }

    /// Moves a problem of its spec to the key that the user wrote, which is another one in Butane.
    pub fn place(&self, problem: Diagnostic) -> Diagnostic {
        match &self.butane {
            Some(butane) if problem.field_path().starts_with("spec") => butane.place(problem),
            _ => problem,
        }
    }

    /// Returns the other fields of its spec. One that is malformed is among the object's problems, and reads as absent.
    pub fn spec(&self) -> MachineConfigSpec {
        decode::foreign(&self.object, "spec", &mut Vec::new())
    }
}

/// A value's own `Hash` ignores the order of keys, which decides between two that differ only in letter case.
impl Hash for MachineConfig {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Digest::of(&self.object).hash(state);
    }
}

impl Body for MachineConfig {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let schema = json_schema::of::<WholeMachineConfigSpec>();
        decode::check_top_level(object, problems);
        let mut found = Vec::new();
        if !object["spec"].is_null() {
            shape::check(&object["spec"], &schema, "spec", &mut found);
        }
        for mut problem in found {
            // A newer OpenShift may add fields. Only one that looks like a slip stops the pool.
            let name = problem
                .field_path()
                .strip_prefix("spec")
                .unwrap_or_default();
            let known = keys(&schema["properties"]);
            let slips = known.chain(["ignition", "storage", "systemd", "passwd"]);
            if problem.reason == Reason::UnknownField && nearest(name.as_str(), slips).is_none() {
                problem.severity = Severity::Warning;
            }
            problems.push(problem);
        }
        Self {
            object: object.clone(),
            butane: None,
        }
    }
}
