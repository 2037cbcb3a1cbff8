//! MachineSet and BootConfigTemplate: the patterns from which other controllers make machines.
//!
//! No daemon needs them. A command that only looks renders each as one machine that stands in for the real ones.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::decode;
use super::object::{Body, Object};
use super::raw_json::RawJson;
use super::{BootConfig, Machine, SecretReference};
use crate::{Diagnostic, Meta, Reason, names};

/// Takes the place of the five random characters that end the name of a real machine.
const SUFFIX: &str = "xxxxx";
/// Kubernetes cuts a name to this length before it adds them.
const MAX_PREFIX: usize = 58;

/// A MachineSet of the Machine API.
#[derive(Hash)]
pub(crate) struct MachineSet {
    /// A Machine as the set would make it.
    pub(crate) machine: Arc<Object<Machine>>,
}

/// The pattern from which Cluster API makes a BootConfig for each Machine.
#[derive(Hash)]
pub(crate) struct BootConfigTemplate {
    /// A BootConfig as Cluster API would make it.
    pub(crate) config: Arc<Object<BootConfig>>,
}

/// All but `template.spec`, which is decoded as the spec of a BootConfig.
#[derive(Default, Deserialize, JsonSchema)]
struct TemplateSpec {
    #[expect(dead_code, reason = "it is decoded only to be checked")]
    template: TemplateBody,
}

#[derive(Default, Deserialize, JsonSchema)]
#[expect(dead_code, reason = "it is decoded only to be checked")]
struct TemplateBody {
    metadata: Option<RawJson>,
    spec: Option<RawJson>,
}

impl Body for MachineSet {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let mut machine = decode_made::<Machine>(&made_from(object, meta), problems);
        // The webhook would do this when the Machine is created.
        if machine.meta.is_labelled(names::PER_MACHINE) {
            machine.body.user_data = Some(SecretReference {
                field: machine.body.reference_field(),
                name: names::PLACEHOLDER_SECRET.into(),
                namespace: None,
            });
        }
        let machine = Arc::new(machine);
        Self { machine }
    }
}

impl Body for BootConfigTemplate {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        decode::own_spec::<TemplateSpec>(object, problems);
        let mut config = made_from(object, meta);
        for field in ["approved", "rearmGeneration", "shared"] {
            let spec = config["spec"].as_object_mut();
            if spec.and_then(|spec| spec.shift_remove(field)).is_some() {
                problems.push(Diagnostic::error(
                    Reason::UnknownField,
                    format!("spec.template.spec.{field}"),
                    "is not a field of a template, each of whose machines has its own token and approval",
                    "remove it",
                ));
            }
        }
        let name = config["metadata"]["name"].clone();
        let annotations = &mut config["metadata"]["annotations"];
        if annotations.is_null() || annotations.is_object() {
            annotations[names::MACHINE_ENV] = name;
        }
        let config = Arc::new(decode_made(&config, problems));
        Self { config }
    }
}

/// Returns the object that a pattern's `spec.template` gives.
fn made_from(pattern: &Value, meta: &Meta) -> Value {
    let template = &pattern["spec"]["template"];
    let mut metadata = json!(template["metadata"].as_object());
    let prefix = format!("{}-", meta.key.name);
    metadata["name"] = format!("{prefix:.MAX_PREFIX$}{SUFFIX}").into();
    metadata["namespace"] = json!(meta.key.namespace);
    metadata["uid"] = json!(meta.uid);
    json!({"metadata": metadata, "spec": template["spec"]})
}

/// Decodes that object, and moves its problems to the pattern.
fn decode_made<T: Body>(made: &Value, problems: &mut Vec<Diagnostic>) -> Object<T> {
    let mut object = Object::<T>::decode(made);
    for problem in object.problems.drain(..) {
        let mut problem = problem.under("spec.template");
        problem.object.clear();
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }
    object
}
