//! Finds the templates among a document's strings.

use serde_json::Value;

use crate::{Diagnostic, FieldPath, Reason};

/// Returns whether the text has the start of a Jinja expression, statement or comment.
fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|start| text.contains(start))
}

/// Returns whether a string of the value prints one of Kindling's variables, as no other program's template would.
pub(crate) fn mentions_variable(value: &Value) -> bool {
    match value {
        Value::String(text) => text.split("{{").skip(1).any(|tag| {
            let tag = tag.trim_start_matches(['-', ' ']);
            tag.starts_with("values.") || tag.starts_with("machine.")
        }),
        Value::Array(items) => items.iter().any(mentions_variable),
        Value::Object(map) => map.values().any(mentions_variable),
        _ => false,
    }
}

/// Returns the field of each template in a value that is itself at `field`.
pub(crate) fn template_fields(value: &Value, field: &FieldPath) -> Vec<FieldPath> {
    let mut fields = Vec::new();
    for_each_template(&mut value.clone(), field, &mut Vec::new(), &mut |_, at| {
        fields.push(at.clone());
        Ok(())
    });
    fields
}

/// Calls `visit` with each template and its field, and adds its errors to `problems`. It stops at the first limit
/// that is passed, since every later template would fail in the same way.
pub(super) fn for_each_template(
    value: &mut Value,
    field: &FieldPath,
    problems: &mut Vec<Diagnostic>,
    visit: &mut impl FnMut(&mut String, &FieldPath) -> Result<(), Diagnostic>,
) {
    let is_over = |last: &Diagnostic| last.reason == Reason::LimitExceeded;
    if problems.last().is_some_and(is_over) || problems.len() > crate::limits::MAX_PROBLEMS {
        return;
    }
    match value {
        Value::String(text) if is_template(text) => {
            let error = visit(text, field).err();
            problems.extend(error.map(|error| error.under(field.as_str())));
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                if holds_template(item) {
                    for_each_template(item, &field.index(index), problems, visit);
                }
            }
        }
        Value::Object(map) => {
            for (key, item) in map {
                if is_template(key) {
                    return problems.push(Diagnostic::error(
                        Reason::InvalidTemplate,
                        field.join(key),
                        "a key is never a template",
                        "write the key as it is meant",
                    ));
                }
                if holds_template(item) {
                    for_each_template(item, &field.join(key), problems, visit);
                }
            }
        }
        _ => {}
    }
}

/// Returns whether any string or key of the value looks like a template.
pub fn holds_template(value: &Value) -> bool {
    match value {
        Value::String(text) => is_template(text),
        Value::Array(items) => items.iter().any(holds_template),
        Value::Object(map) => map
            .iter()
            .any(|(key, item)| is_template(key) || holds_template(item)),
        _ => false,
    }
}
