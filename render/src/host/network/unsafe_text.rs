//! Refuses text that would change the structure of a keyfile, into which the nmstate crate writes keys and
//! strings as they are.

use std::fmt::{Display, Write};

use kindling_schemas::limits::MAX_PROBLEMS;

use serde_json::Value;

use super::checker::Checker;
use crate::host::syntax::is_alphanumeric_or;

/// A place in an entry, with the message and the hint for it.
type Finding = (String, &'static str, &'static str);

pub(super) fn refuse_unsafe_text(entry: &mut Checker<'_>) {
    let mut found = Vec::new();
    search(&entry.value, &mut String::new(), &mut found);
    for (at, message, hint) in found {
        entry.refuse(&at, message, hint);
    }
}

fn search(value: &Value, at: &mut String, found: &mut Vec<Finding>) {
    if found.len() > MAX_PROBLEMS {
        return;
    }
    let (message, hint) = match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                search_below(index, item, at, found);
            }
            return;
        }
        Value::Object(map) => {
            for (key, item) in map.iter().filter(|(key, _)| is_plain_key(key)) {
                search_below(key, item, at, found);
            }
            if map.keys().all(|key| is_plain_key(key)) {
                return;
            }
            (
                "a key in this map cannot be written to a keyfile",
                "use only letters, digits and - _ . : + in keys",
            )
        }
        Value::String(text) if text.contains(char::is_control) => (
            "the text holds a line break or another control character",
            "remove it",
        ),
        Value::String(text) if text == "<_password_hid_by_nmstate>" => {
            ("nmstatectl has hidden this secret", "give the real one")
        }
        _ => return,
    };
    found.push((at.clone(), message, hint));
}

fn search_below(step: impl Display, value: &Value, at: &mut String, found: &mut Vec<Finding>) {
    let length = at.len();
    // Writing to a string cannot fail.
    let _ = write!(at, "/{step}");
    search(value, at, found);
    at.truncate(length);
}

fn is_plain_key(key: &str) -> bool {
    !key.is_empty() && is_alphanumeric_or(key, "-_.:+")
}
