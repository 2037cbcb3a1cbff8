//! The result of translating, and the way back from it to the Butane config.

use serde_json::{Value, json};

use super::context::Context;
use super::keys::snake_case;
use super::node::Node;
use crate::ignition::Spec;
use crate::kind::Kind;
use crate::limits::Size;
use crate::{Diagnostic, FieldPath, Reason};

/// The fields of a MachineConfig's spec that the keys under `openshift` give.
const OPENSHIFT_FIELDS: [&str; 4] = ["kernelArguments", "extensions", "fips", "kernelType"];

/// A translated config. It has no `Debug`, because it may hold credentials.
pub struct Translation {
    spec: Spec,
    local_size: Size,
    config: Node,
    /// Only the variant `openshift` has this, and all but its `spec.config`.
    machine_config: Option<Node>,
}

impl Translation {
    pub(super) fn new(mut config: Node, context: &Context) -> Self {
        let spec = context.version.spec;
        config.take("variant");
        if let Some(version) = config.take("version") {
            config.set("ignition.version", version.generate(spec.as_str()));
        }
        let machine_config = config.take("metadata").map(|metadata| {
            let kind = Kind::MachineConfig;
            let mut object =
                config.generate(json!({"apiVersion": kind.api_version(), "kind": kind.name()}));
            object.set("metadata", metadata);
            for field in OPENSHIFT_FIELDS {
                let value = config.take(&format!("openshift.{}", snake_case(field)));
                object.copy(&format!("spec.{field}"), value.as_ref());
            }
            object
        });
        Self {
            spec,
            local_size: context.local_size(),
            config,
            machine_config,
        }
    }

    /// Returns the Ignition spec of the config's version.
    pub fn spec(&self) -> Spec {
        self.spec
    }

    /// Returns how much the config's local files have brought in.
    pub fn local_size(&self) -> Size {
        self.local_size
    }

    /// Returns the Ignition config.
    pub fn ignition(&self) -> Value {
        self.config.to_value()
    }

    /// Returns the MachineConfig that a config of the variant `openshift` stands for.
    pub fn machine_config(&self) -> Option<Value> {
        let mut object = self.machine_config.as_ref()?.to_value();
        object["spec"]["config"] = self.ignition();
        Some(object)
    }

    /// Returns the fields that the MachineConfig's spec has beside its config, such as `spec.fips`.
    pub fn openshift_fields(&self) -> Vec<String> {
        let is_given = |field: &String| self.machine_config.iter().any(|it| it.has(field));
        let fields = OPENSHIFT_FIELDS.map(|field| format!("spec.{field}"));
        fields.into_iter().filter(is_given).collect()
    }

    /// Returns the field of the Butane config that gave a field of the Ignition config or of the MachineConfig.
    pub fn origin(&self, field: &str) -> String {
        let path = FieldPath::from(field);
        if let Some(inside) = path.strip_prefix("spec.config") {
            return self.config.origin_of(inside.as_str());
        }
        match &self.machine_config {
            Some(object) if path.starts_with("spec") || path.starts_with("metadata") => {
                object.origin_of(field)
            }
            // Where no operator applies them, the MachineConfig's arguments are moved into its config.
            Some(object) if path.starts_with("kernelArguments") => {
                object.origin_of("spec.kernelArguments")
            }
            _ => self.config.origin_of(field),
        }
    }

    /// Moves a problem of the Ignition config or of the MachineConfig to the Butane config, and puts it in the
    /// words of that.
    pub fn place(&self, problem: Diagnostic) -> Diagnostic {
        let hint = if problem.reason == Reason::ModeMeantAsOctal {
            "write an octal mode with a leading zero, as in 0644".into()
        } else if problem.reason == Reason::SpecialModeIgnored {
            "write an octal mode with a leading zero, as in 0644; only fcos 1.7.0 sets special bits"
                .into()
        } else {
            with_butane_keys(&problem.mend)
        };
        Diagnostic {
            field: self.origin(&problem.field),
            message: with_butane_keys(&problem.message),
            mend: hint,
            ..problem
        }
    }
}

/// Respells the names of Ignition's fields in a sentence. What is in quotes is the user's, and stays.
fn with_butane_keys(sentence: &str) -> String {
    let mut is_quoted = false;
    let words = sentence.split(' ').map(|word| {
        let was_quoted = is_quoted;
        is_quoted ^= word.replace("\\\"", "").matches('"').count() % 2 == 1;
        let is_key = word.starts_with(|letter: char| letter.is_ascii_lowercase())
            && word
                .trim_end_matches(',')
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic());
        if is_key && !was_quoted {
            snake_case(word)
        } else {
            word.into()
        }
    });
    Vec::from_iter(words).join(" ")
}
