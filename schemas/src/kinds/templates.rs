//! What decoding does about `values` and `templated`.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::decode;
use super::raw_json::RawJson;
use super::settings::Settings;
use crate::diagnostic::{is_control, quoted};
use crate::ignition::json::members;
use crate::limits::Size;
use crate::template::{
    check_syntax, holds_template, mentions_variable, take_fixed_entries, template_fields,
};
use crate::{Diagnostic, FieldPath, Reason, json_schema};

/// The settings whose strings are never templates. They are needed before there is a config to render.
const NEVER_TEMPLATES: [&str; 5] = ["values", "pointer", "proxy", "token", "renderedConfig"];
/// The settings that are expanded first, since the others may use the name and addresses that these give.
const NETWORK_SETTINGS: [&str; 2] = ["hostname", "network"];
/// The keys under which a setting names a Secret, a ConfigMap or a file that brings in content.
const REFERENCES: [&str; 3] = ["ignitionFrom", "contentFrom", "kubeconfigSecretRef"];

/// The settings of an object that has templates, as JSON, so that every string of any setting can be expanded.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct Templates {
    /// `hostname` and `network`, and a copy of `netboot.macAddress`: all that the duplicate check reads.
    pub(crate) network: RawJson,
    /// The other settings, less what is in `fixed`.
    pub(crate) rest: RawJson,
    pub(crate) fixed: FixedParts,
    /// The fields, within the settings, at which the text as it is written may not tell which source is meant.
    pub(crate) references: Vec<FieldPath>,
}

/// The bulk of a layer, which has no template and is kept out of the JSON that is expanded for each machine.
#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) struct FixedParts {
    butane: FixedPart,
    ignition: FixedPart,
    /// The positions of the items of `files`.
    files: Vec<usize>,
}

/// What is kept out of one config.
#[derive(Clone, Debug, PartialEq, Hash)]
enum FixedPart {
    Nothing,
    Entries(RawJson),
    Whole,
}

impl FixedParts {
    /// Takes the parts out of `rest`, which is the JSON of `written`.
    fn take(rest: &mut Map<String, Value>, written: &Settings) -> Self {
        let mut take_config = |name: &str| match rest.get_mut(name) {
            None => FixedPart::Nothing,
            Some(config) if holds_template(config) => take_fixed_entries(config)
                .map_or(FixedPart::Nothing, |it| FixedPart::Entries((&it).into())),
            Some(_) => {
                rest.shift_remove(name);
                FixedPart::Whole
            }
        };
        let (butane, ignition) = (take_config("butane"), take_config("ignition"));
        let mut files = Vec::new();
        let items = rest.get_mut("files").and_then(Value::as_array_mut);
        for (index, item) in items.into_iter().flatten().enumerate() {
            if written.files.is_some() && !holds_template(item) {
                // An item stays in its place, so that the problems of the others have the right index.
                *item = json!({"path": ""});
                files.push(index);
            }
        }
        Self {
            butane,
            ignition,
            files,
        }
    }

    /// Completes the settings that were decoded from the expanded JSON.
    pub(crate) fn put_back(&self, expanded: &mut Settings, written: &Settings) {
        let join = |part: &FixedPart, expanded: Option<RawJson>, written: &Option<_>| match part {
            FixedPart::Nothing => expanded,
            FixedPart::Entries(fixed) => expanded.map(|it| it.with_fixed_part(fixed)),
            FixedPart::Whole => written.clone(),
        };
        expanded.butane = join(&self.butane, expanded.butane.take(), &written.butane);
        expanded.ignition = join(&self.ignition, expanded.ignition.take(), &written.ignition);
        let items = expanded.files.iter_mut().flatten();
        for (index, (item, as_written)) in items.zip(written.files.iter().flatten()).enumerate() {
            if self.has_file(index) {
                *item = as_written.clone();
            }
        }
    }

    pub(crate) fn has_file(&self, index: usize) -> bool {
        self.files.binary_search(&index).is_ok()
    }
}

/// Measures a spec that has just been decoded into `settings`, checks its values and templates, and keeps the templates.
pub(super) fn prepare(settings: &mut Settings, spec: &Value, problems: &mut Vec<Diagnostic>) {
    settings.size = Size::of(spec);
    let values = members(&spec["values"]);
    problems.extend(values.filter_map(|(name, value)| check_value(name, value)));
    let schema = json_schema::of::<Settings>();
    let given = members(spec).filter(|(name, _)| schema["properties"].get(name).is_some());
    if settings.templated.is_none() {
        let found = given
            .clone()
            .find(|(name, value)| may_hold_templates(name) && mentions_variable(value));
        settings.stray_template = found.map(|(name, _)| name.as_str().into());
    }
    if !settings.is_templated() {
        return;
    }
    let (mut network, mut rest) = (Map::new(), Map::new());
    let mut has_templates = false;
    let mut references = Vec::new();
    for (name, value) in given {
        let setting = FieldPath::from("spec").join(name);
        if may_hold_templates(name) && holds_template(value) {
            has_templates = true;
            let fields = template_fields(value, &setting);
            // The setting could not be decoded then, so none of its references is known.
            if put_off_value_errors(&setting, &fields, problems) {
                references.push(name.as_str().into());
            }
            let is_reference = |field: &FieldPath| REFERENCES.iter().any(|it| field.contains(it));
            let named = fields.into_iter().filter(is_reference);
            references.extend(named.filter_map(|field| field.strip_prefix("spec")));
            problems.extend(
                check_syntax(value)
                    .into_iter()
                    .map(|error| error.under(setting.as_str())),
            );
        }
        // A setting that has an error already would only repeat it for each machine.
        let is_its_error = |it: &Diagnostic| it.is_error() && it.field_path().starts_with(&setting);
        if !problems.iter().any(is_its_error) {
            let is_network = NETWORK_SETTINGS.contains(&name.as_str());
            let part = if is_network { &mut network } else { &mut rest };
            part.insert(name.clone(), value.clone());
        }
    }
    if let Some(mac) = rest.get("netboot").and_then(|it| it.get("macAddress")) {
        network.insert("netboot".into(), json!({"macAddress": mac}));
    }
    settings.templates = has_templates.then(|| Templates {
        fixed: FixedParts::take(&mut rest, settings),
        network: RawJson::from(&Value::Object(network)),
        rest: RawJson::from(&Value::Object(rest)),
        references,
    });
}

pub(crate) fn may_hold_templates(setting: &str) -> bool {
    !NEVER_TEMPLATES.contains(&setting)
}

/// Takes back the errors of a setting that its templates may cause, as one in an enumeration does. They are found
/// again in the output if they are real. Returns whether there were any.
fn put_off_value_errors(
    setting: &FieldPath,
    templates: &[FieldPath],
    problems: &mut Vec<Diagnostic>,
) -> bool {
    let before = problems.len();
    let templates = HashSet::<_>::from_iter(templates);
    problems.retain(|problem| {
        let field = problem.field_path();
        problem.reason != Reason::InvalidValue || field != *setting && !templates.contains(&field)
    });
    problems.len() < before
}

/// Decodes settings whose templates have been expanded, just as typed ones are.
pub(crate) fn decode_expanded(
    settings: Map<String, Value>,
    problems: &mut Vec<Diagnostic>,
) -> Settings {
    decode::own_spec(&json!({"spec": settings}), problems)
}

fn check_value(name: &str, value: &Value) -> Option<Diagnostic> {
    let field = FieldPath::from("spec.values").join(name);
    let (reason, message, hint) = match value {
        _ if name.contains(is_control) => (
            Reason::InvalidValue,
            format!("the name {} has a control character", quoted(name)),
            "remove it",
        ),
        Value::String(text) if text.contains(is_control) => (
            Reason::InvalidValue,
            "has a line break or another control character".into(),
            "keep a value to one line; write `>-` or quotes in place of `|`",
        ),
        Value::Null => (
            Reason::WrongType,
            "has no value".into(),
            "give it one, or write \"\" for empty text",
        ),
        Value::Array(_) | Value::Object(_) => (
            Reason::WrongType,
            "must be text, a number, true or false".into(),
            "give each part a name of its own",
        ),
        // A version such as 1.30 has lost its zero by now.
        Value::Number(number) if number.is_f64() => {
            let message = format!("is read as the number {number}, with no zeros at its end");
            let hint = "put it in quotes to keep it as it is written";
            return Some(Diagnostic::warning(Reason::WrongType, field, message, hint));
        }
        _ => return None,
    };
    Some(Diagnostic::error(reason, field, message, hint))
}
