//! A merged piece of NMState that remembers which layers gave it.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use kindling_schemas::Diagnostic;
use kindling_schemas::diagnostic::child;
use kindling_schemas::limits::MAX_PROBLEMS;
use serde_json::{Map, Value};

use super::REASON;
use crate::host::Report;

/// One interface, route or rule, or the DNS settings. Places inside it are JSON pointers.
pub(super) struct Entry {
    pub(super) value: Value,
    sources: Vec<Source>,
    /// Place, layer and field of the values that came from outside NMState.
    outside: Vec<(String, usize, String)>,
    /// Places that have an error, so that a later check does not repeat it.
    refused: HashSet<String>,
}

struct Source {
    layer: usize,
    field: String,
    value: Value,
}

impl Entry {
    pub(super) fn new() -> Self {
        Self {
            value: Value::Object(Map::new()),
            sources: Vec::new(),
            outside: Vec::new(),
            refused: HashSet::new(),
        }
    }

    pub(super) fn of(layer: usize, field: String, value: Value) -> Self {
        let mut entry = Self::new();
        entry.overlay(layer, field, value);
        entry
    }

    /// Maps merge, null says nothing, and any other value replaces the earlier one.
    pub(super) fn overlay(&mut self, layer: usize, field: String, value: Value) {
        overlay(&mut self.value, &value, 0);
        self.sources.push(Source {
            layer,
            field,
            value,
        });
    }

    /// Sets one key from a field outside NMState.
    pub(super) fn overlay_one(&mut self, layer: usize, field: String, key: &str, value: String) {
        self.set("", key, value);
        self.outside.push((format!("/{key}"), layer, field));
    }

    pub(super) fn last_layer(&self) -> Option<usize> {
        self.sources.last().map(|source| source.layer)
    }

    pub(super) fn get(&self, at: &str) -> Option<&Value> {
        // `Value::pointer` allocates for every step.
        steps(at).try_fold(&self.value, |value, step| match value {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        })
    }

    pub(super) fn text(&self, at: &str) -> Option<&str> {
        self.get(at)?.as_str()
    }

    pub(super) fn name(&self) -> &str {
        self.text("/name").unwrap_or_default()
    }

    /// An interface with no type is Ethernet.
    pub(super) fn kind(&self) -> &str {
        self.text("/type").unwrap_or("ethernet")
    }

    /// NMState takes numbers as strings too.
    pub(super) fn number(&self, at: &str) -> Option<i64> {
        let value = self.get(at)?;
        value.as_i64().or_else(|| value.as_str()?.parse().ok())
    }

    /// NMState takes several spellings of true and false.
    pub(super) fn flag(&self, at: &str) -> Option<bool> {
        match self.get(at)? {
            Value::Bool(flag) => Some(*flag),
            Value::String(word) => match word.to_ascii_lowercase().as_str() {
                "1" | "true" | "yes" | "on" | "y" => Some(true),
                "0" | "false" | "no" | "off" | "n" => Some(false),
                _ => None,
            },
            other => other.as_u64().map(|number| number != 0),
        }
    }

    /// The places of a list's items.
    pub(super) fn items(&self, at: &str) -> Vec<String> {
        let length = self.get(at).and_then(Value::as_array).map_or(0, Vec::len);
        (0..length).map(|index| format!("{at}/{index}")).collect()
    }

    pub(super) fn set(&mut self, parent: &str, key: &str, value: impl Into<Value>) {
        if let Some(Value::Object(map)) = self.value.pointer_mut(parent) {
            map.insert(key.into(), value.into());
        }
    }

    pub(super) fn remove(&mut self, key: &str) {
        if let Value::Object(map) = &mut self.value {
            map.shift_remove(key);
        }
    }

    /// The layer that gave the value at this place, and its field there. For a value that nobody gave,
    /// it is the last layer that gave the enclosing one.
    pub(super) fn origin(&self, at: &str) -> (usize, String) {
        if let Some((_, layer, field)) = self.outside.iter().find(|(place, ..)| place == at) {
            return (*layer, field.clone());
        }
        let (mut known, mut missing) = (at, String::new());
        loop {
            if self.get(known).is_some() {
                let find = |source: &Source| {
                    Some((source.layer, child(&source.field_at(known)?, &missing)))
                };
                if let Some(found) = self.sources.iter().rev().find_map(find) {
                    return found;
                }
            }
            let Some((parent, step)) = known.rsplit_once('/') else {
                return (0, missing);
            };
            (known, missing) = (parent, child(step, &missing));
        }
    }

    pub(super) fn refuse(
        &mut self,
        report: &mut Report<'_>,
        at: &str,
        message: impl Into<String>,
        mend: impl Into<String>,
    ) {
        if !self.is_refused(at) {
            self.report_error(report, at, message, mend);
            self.refused.insert(at.into());
        }
    }

    /// For the outputs, after which no check could repeat the error.
    pub(super) fn report_error(
        &self,
        report: &mut Report<'_>,
        at: &str,
        message: impl Into<String>,
        mend: impl Into<String>,
    ) {
        if !report.is_full() {
            let (layer, field) = self.origin(at);
            report.add(layer, Diagnostic::error(REASON, field, message, mend));
        }
    }

    pub(super) fn is_refused(&self, at: &str) -> bool {
        self.refused.contains(at)
    }

    pub(super) fn has_errors(&self) -> bool {
        !self.refused.is_empty()
    }

    pub(super) fn warn(
        &self,
        report: &mut Report<'_>,
        at: &str,
        message: impl Into<String>,
        mend: impl Into<String>,
    ) {
        let (layer, field) = self.origin(at);
        report.add(
            layer,
            Diagnostic::warning("DoubtfulNetwork", field, message, mend),
        );
    }

    pub(super) fn require(&mut self, report: &mut Report<'_>, at: &str, mend: &str) {
        if self.get(at).is_none() {
            self.refuse(report, at, "this field is missing", mend);
        }
    }

    /// A value, if there is one, must be a whole number in the range.
    pub(super) fn limit(&mut self, report: &mut Report<'_>, at: &str, range: RangeInclusive<i64>) {
        if self.get(at).is_some()
            && !self
                .number(at)
                .is_some_and(|number| range.contains(&number))
        {
            let mend = format!(
                "give a whole number from {} to {}",
                range.start(),
                range.end()
            );
            self.refuse(report, at, "the value is out of range", mend);
        }
    }

    /// The nmstate crate writes keys and strings into keyfiles as they are.
    pub(super) fn refuse_unsafe_text(&mut self, report: &mut Report<'_>) {
        let mut found = Vec::new();
        find_unsafe_text(&self.value, &mut String::new(), &mut found);
        for (at, message, mend) in found {
            self.refuse(report, &at, message, mend);
        }
    }
}

impl Source {
    /// The field as this layer spells it, if the layer gave it.
    fn field_at(&self, at: &str) -> Option<String> {
        let (mut value, mut field) = (&self.value, self.field.clone());
        for (depth, step) in steps(at).enumerate() {
            (value, field) = match value {
                Value::Array(items) => (
                    items.get(step.parse::<usize>().ok()?)?,
                    format!("{field}[{step}]"),
                ),
                _ => {
                    let given = |(key, value): &(&String, &Value)| {
                        canonical(key, depth) == step && !value.is_null()
                    };
                    let (key, value) = value.as_object()?.iter().find(given)?;
                    (value, child(&field, key))
                }
            };
        }
        Some(field)
    }
}

fn steps(at: &str) -> impl Iterator<Item = &str> {
    at.split('/').skip(1)
}

/// Layers that spell a field differently must still merge. `slaves` is from NMState 0.x.
fn canonical(key: &str, depth: usize) -> &str {
    match (depth, key) {
        (0, "bond") => "link-aggregation",
        (1, "ports" | "slaves") => "port",
        _ => key,
    }
}

fn overlay(base: &mut Value, over: &Value, depth: usize) {
    let Value::Object(over) = over else {
        return *base = over.clone();
    };
    if !base.is_object() {
        *base = Value::Object(Map::new());
    }
    if let Value::Object(base) = base {
        for (key, value) in over.iter().filter(|(_, value)| !value.is_null()) {
            overlay(
                base.entry(canonical(key, depth)).or_insert(Value::Null),
                value,
                depth + 1,
            );
        }
    }
}

fn find_unsafe_text(
    value: &Value,
    at: &mut String,
    found: &mut Vec<(String, &'static str, &'static str)>,
) {
    if found.len() > MAX_PROBLEMS {
        return;
    }
    let mut descend = |step: &dyn std::fmt::Display, value, found: &mut _| {
        let length = at.len();
        // Writing to a string cannot fail.
        let _ = std::fmt::Write::write_fmt(at, format_args!("/{step}"));
        find_unsafe_text(value, at, found);
        at.truncate(length);
    };
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| descend(&index, item, found)),
        Value::Object(map) => {
            let is_plain = |key: &str| {
                !key.is_empty()
                    && key
                        .bytes()
                        .all(|b| b.is_ascii_alphanumeric() || b"-_.:+".contains(&b))
            };
            map.iter()
                .filter(|(key, _)| is_plain(key))
                .for_each(|(key, value)| descend(key, value, found));
            if !map.keys().all(|key| is_plain(key)) {
                let mend = "use only letters, digits and - _ . : + in keys";
                found.push((
                    at.clone(),
                    "a key in this map cannot be written to a keyfile",
                    mend,
                ));
            }
        }
        Value::String(text) if text.contains(char::is_control) => {
            found.push((
                at.clone(),
                "the text holds a line break or another control character",
                "remove it",
            ));
        }
        Value::String(text) if text == "<_password_hid_by_nmstate>" => {
            found.push((
                at.clone(),
                "nmstatectl has hidden this secret",
                "give the real one",
            ));
        }
        _ => {}
    }
}
