//! Removes the fields that a spec does not have, and reports those whose loss would matter.

use serde_json::{Map, Value};

use crate::diagnostic::quoted;
use crate::ignition::at::At;
use crate::ignition::json::{is_unset, text};
use crate::ignition::schema::{Field, FieldType};
use crate::ignition::spec::{SPECIAL_MODE_BITS, Spec};
use crate::{Diagnostic, Reason};

/// One walk over a config.
pub(super) struct Downgrade {
    pub(super) spec: Spec,
    /// The oldest spec into which setuid, setgid and sticky bits may be written.
    pub(super) special_modes: Spec,
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl Downgrade {
    /// `entry` is the path or name of the outermost list entry around `value`, if there is one.
    pub(super) fn value(&mut self, value: &mut Value, kind: FieldType, at: &At, entry: &str) {
        match (kind, value) {
            (FieldType::Object(fields), Value::Object(map)) => self.object(map, fields, at, entry),
            (FieldType::List(&kind), Value::Array(items)) => {
                for (i, item) in items.iter_mut().enumerate() {
                    let entry = if entry.is_empty() {
                        name_of(item, kind)
                    } else {
                        entry
                    }
                    .to_owned();
                    self.value(item, kind, &at.index(i), &entry);
                }
            }
            _ => {}
        }
    }

    fn object(&mut self, map: &mut Map<String, Value>, fields: &[Field], at: &At, entry: &str) {
        // Spec 3.2 takes any custom object for a pin in use, which excludes every other pin.
        let is_empty_pin = |custom: &Value| custom.get("pin").is_some() && is_unset(custom);
        if self.spec == Spec::V3_2 && map.get("custom").is_some_and(is_empty_pin) {
            map.shift_remove("custom");
        }
        for field in fields {
            let Some(value) = map.get_mut(field.name).filter(|value| !value.is_null()) else {
                continue;
            };
            let at = at.key(field.name);
            if field.since > self.spec {
                self.newer_field(field, &value.take(), &at, entry);
            } else if field.name == "number" && *value == 0 {
                *value = Value::Null;
            } else {
                if let Some((what, since)) = newer_value(field.name, value, self.special_modes) {
                    self.require(since, &at, entry, what);
                }
                self.value(value, field.kind, &at, entry);
            }
        }
    }

    /// A field that only restates the default can go without a loss.
    fn newer_field(&mut self, field: &Field, value: &Value, at: &At, entry: &str) {
        match (field.name, field.kind, value) {
            ("shouldExist", _, Value::Bool(true)) => {}
            ("shouldExist", ..) => self.require(field.since, at, entry, "shouldExist: false"),
            ("luks", FieldType::List(&kind), Value::Array(volumes)) => {
                for (i, volume) in volumes.iter().enumerate() {
                    self.require(
                        field.since,
                        &at.index(i),
                        name_of(volume, kind),
                        "a LUKS volume",
                    );
                }
            }
            // OpenShift's server refuses even an empty one here.
            ("compression", ..) if self.spec == Spec::V2_2 => {
                self.require(field.since, at, entry, field.name)
            }
            _ if is_unset(value) => {}
            _ => self.require(field.since, at, entry, field.name),
        }
    }

    /// Reports `what` if it needs a later spec than the one being written.
    pub(super) fn require(&mut self, since: Spec, at: &At, entry: &str, what: &str) {
        if since <= self.spec {
            return;
        }
        let place = if entry.is_empty() {
            String::new()
        } else {
            format!(" (in {})", quoted(entry))
        };
        let message = format!(
            "spec {} cannot express {what}{place}, which needs spec {since}",
            self.spec
        );
        let hint = format!("use a boot image that takes spec {since} or later, or do without it");
        self.diagnostics
            .push(Diagnostic::error(Reason::NotExpressible, at, message, hint));
    }
}

fn name_of(entry: &Value, kind: FieldType) -> &str {
    let FieldType::Object(fields) = kind else {
        return "";
    };
    let key = fields
        .iter()
        .find(|field| matches!(field.kind, FieldType::Key));
    key.map_or("", |key| text(entry, key.name))
}

/// Describes a value that needs a later spec than its field does, and returns that spec.
fn newer_value(field: &str, value: &Value, special_modes: Spec) -> Option<(&'static str, Spec)> {
    let text = value.as_str().unwrap_or_default();
    let starts = |prefix: &str| {
        text.get(..prefix.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    match field {
        "hash" if starts("sha256-") => Some(("a sha256 hash", Spec::V3_1)),
        "source" if starts("gs:") => Some(("a gs: URL", Spec::V3_2)),
        "source" if starts("arn:") => Some(("an arn: URL", Spec::V3_4)),
        "format" if text == "none" => Some(("the format none", Spec::V3_3)),
        "pin" if !matches!(text, "" | "tpm2" | "tang" | "sss") => {
            Some(("a Clevis pin other than tpm2, tang or sss", Spec::V3_6))
        }
        "mode"
            if value
                .as_i64()
                .is_some_and(|mode| mode & SPECIAL_MODE_BITS != 0) =>
        {
            Some(("a setuid, setgid or sticky bit", special_modes))
        }
        _ => None,
    }
}
