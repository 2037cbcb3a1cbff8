//! Decodes the merged JSON into the nmstate crate's types, and finds the field behind each failure.

use kindling_schemas::diagnostic::nearest;
use nmstate::{DnsState, NetworkState};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::entry::Entry;
use super::interface::is_unmanaged;
use super::merge::Network;
use crate::host::Report;

/// Each search for a failure decodes the entry several times.
const MAX_FAILURES: usize = 8;

pub(super) fn state(network: &mut Network, report: &mut Report<'_>) -> NetworkState {
    let mut state = NetworkState::new();
    // With its type unknown, so are an interface's fields.
    for entry in network
        .interfaces
        .iter_mut()
        .filter(|entry| !is_unmanaged(entry) && !entry.is_refused("/type"))
    {
        if let Some(interface) = decode(entry, report) {
            state.interfaces.push(interface);
        }
    }
    state.routes.config =
        (!network.routes.is_empty()).then(|| decode_all(&mut network.routes, report));
    state.rules.config =
        (!network.rules.is_empty()).then(|| decode_all(&mut network.rules, report));
    if network.dns.last_layer().is_some() {
        let mut dns = DnsState::default();
        dns.config = decode(&mut network.dns, report);
        state.dns = Some(dns);
    }
    state
}

fn decode_all<T: DeserializeOwned>(entries: &mut [Entry], report: &mut Report<'_>) -> Vec<T> {
    entries
        .iter_mut()
        .filter_map(|entry| decode(entry, report))
        .collect()
}

fn decode<T: DeserializeOwned>(entry: &mut Entry, report: &mut Report<'_>) -> Option<T> {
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
        // Else it has been reported as missing, or as bad and then taken out below.
        if !is_about_missing(&message) || !entry.has_errors() {
            let (message, mend) = explain(&at, &message);
            entry.refuse(report, &at, message, mend);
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

fn is_about_missing(message: &str) -> bool {
    message.starts_with("missing field")
}

/// The crate buffers its input, which hides the path from serde. So this finds, level by level, the first
/// child without which the failure is another or none.
fn locate(root: &Value, message: &str, failure: impl Fn(&Value) -> Option<String>) -> String {
    let (mut at, mut node) = (String::new(), root);
    loop {
        let children: Vec<(String, &Value)> = match node {
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| (index.to_string(), item))
                .collect(),
            Value::Object(map) => map
                .iter()
                .map(|(key, value)| (key.clone(), value))
                .collect(),
            _ => return at,
        };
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

fn explain(at: &str, message: &str) -> (String, String) {
    // Serde quotes the word that it met, and then those that it knows.
    let mut words = message.split('`').skip(1).step_by(2);
    let near = words
        .next()
        .and_then(|typed| nearest(typed, words))
        .map(|known| format!("write {known}"));
    if message.starts_with("unknown field") {
        let mend = near.unwrap_or_else(|| {
            "check its spelling, its indentation and the interface's type".into()
        });
        return ("NMState has no such field here".into(), mend);
    }
    let mend = near.unwrap_or_else(|| "correct it to NMState's format".into());
    if at.starts_with("/802.1x") || at.starts_with("/macsec") {
        // The value may be a secret.
        return ("the value is missing or of the wrong type".into(), mend);
    }
    (message.chars().take(300).collect(), mend)
}
