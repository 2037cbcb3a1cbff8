//! Decodes the merged JSON into the nmstate crate's types, and finds the field behind each failure.

use kindling_schemas::diagnostic::nearest;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::{NmState, StateEntry};
use nmstate::{DnsState, NetworkState};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::checker::Checker;

/// The most failures that are located in one entry. Each search decodes the entry several times.
const MAX_FAILURES: usize = 8;

pub(super) fn state(network: &mut NmState, report: &mut Report) -> NetworkState {
    let mut state = NetworkState::new();
    // The fields of an interface whose type is unknown cannot be judged.
    for entry in network
        .interfaces
        .iter_mut()
        .filter(|entry| !entry.is_unmanaged() && !entry.is_refused("/type"))
    {
        if let Some(interface) = decode(entry, report) {
            state.interfaces.push(interface);
        }
    }
    state.routes.config =
        (!network.routes.is_empty()).then(|| decode_all(&mut network.routes, report));
    state.rules.config =
        (!network.rules.is_empty()).then(|| decode_all(&mut network.rules, report));
    if let Some(entry) = &mut network.dns {
        let mut dns = DnsState::default();
        dns.config = decode(entry, report);
        state.dns = Some(dns);
    }
    state
}

fn decode_all<T: DeserializeOwned>(entries: &mut [StateEntry], report: &mut Report) -> Vec<T> {
    entries
        .iter_mut()
        .filter_map(|entry| decode(entry, report))
        .collect()
}

fn decode<T: DeserializeOwned>(entry: &mut StateEntry, report: &mut Report) -> Option<T> {
    if let Ok(decoded) = T::deserialize(&entry.value) {
        return Some(decoded);
    }
    let failure = |value: &Value| T::deserialize(value).err().map(|error| error.to_string());
    let mut rest = entry.value.clone();
    for _ in 0..MAX_FAILURES {
        if report.is_full() {
            break;
        }
        let Some(message) = failure(&rest) else { break };
        let at = locate(&rest, &message, failure);
        // In an entry with errors, a missing field has been reported already, or was bad and was taken out below.
        if !is_about_missing(&message) || !entry.has_errors() {
            let (message, hint) = explain(&at, &message);
            Checker { entry, report }.refuse(&at, message, hint);
        }
        let Some((parent, key)) = at.rsplit_once('/') else {
            break;
        };
        match rest.pointer_mut(parent) {
            Some(Value::Object(map)) => drop(map.shift_remove(key)),
            // Taking out one item would renumber the others.
            Some(Value::Array(items)) => items.clear(),
            _ => break,
        }
    }
    None
}

/// Serde's errors have no kind, so their text is all there is to go by. It affects only how an error is worded.
fn is_about_missing(message: &str) -> bool {
    message.starts_with("missing field")
}

/// The crate buffers its input, which hides the path from serde. So this finds, level by level, the first
/// child without which the failure is another or none.
fn locate(root: &Value, message: &str, failure: impl Fn(&Value) -> Option<String>) -> String {
    let (mut at, mut node) = (String::new(), root);
    loop {
        let children = children(node);
        if children.is_empty() {
            return at;
        }
        let fails_with_first = |count: usize| {
            let mut trial = root.clone();
            match trial.pointer_mut(&at) {
                Some(Value::Array(items)) => items.truncate(count),
                Some(Value::Object(map)) => {
                    // An interface's name and type decide how the rest is read.
                    for (key, _) in children.iter().skip(count) {
                        if !at.is_empty() || !matches!(key.as_str(), "name" | "type") {
                            map.shift_remove(key);
                        }
                    }
                }
                _ => {}
            }
            failure(&trial).is_some_and(|other| {
                other == message
                    || count == 0 && is_about_missing(&other) && is_about_missing(message)
            })
        };
        if fails_with_first(0) {
            return at;
        }
        let counts: Vec<usize> = (1..=children.len()).collect();
        match children.get(counts.partition_point(|count| !fails_with_first(*count))) {
            Some((step, child)) if !step.contains(['/', '~']) => {
                (at, node) = (format!("{at}/{step}"), child)
            }
            _ => return at,
        }
    }
}

/// Returns the items of a list or map, each with its step in a place.
pub(super) fn children(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item))
            .collect(),
        Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), item)).collect(),
        _ => Vec::new(),
    }
}

/// Returns the message and the hint for one of serde's errors.
fn explain(at: &str, message: &str) -> (String, String) {
    // Serde quotes the word that it met, and then those that it knows.
    let mut words = message.split('`').skip(1).step_by(2);
    let near = words
        .next()
        .and_then(|typed| nearest(typed, words))
        .map(|known| format!("write {known}"));
    if message.starts_with("unknown field") {
        let hint = near.unwrap_or_else(|| {
            "check its spelling, its indentation and the interface's type".into()
        });
        return ("NMState has no such field here".into(), hint);
    }
    let hint = near.unwrap_or_else(|| "correct it to NMState's format".into());
    if at.starts_with("/802.1x") || at.starts_with("/macsec") {
        // The value may be a secret.
        return ("the value is missing or of the wrong type".into(), hint);
    }
    (message.chars().take(300).collect(), hint)
}
