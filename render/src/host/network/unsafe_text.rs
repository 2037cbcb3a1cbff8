//! Refuses text that would change the structure of a keyfile, into which the nmstate crate writes keys and
//! strings as they are.

use kindling_schemas::limits::MAX_PROBLEMS;
use serde_json::Value;

use super::checker::Checker;
use super::decode::children;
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
    // The index of an item is a plain key too.
    for (key, item) in children(value) {
        if is_plain_key(&key) {
            let length = at.len();
            at.extend(["/", &key]);
            search(item, at, found);
            at.truncate(length);
        }
    }
    let (message, hint) = match value {
        Value::Object(map) if !map.keys().all(|key| is_plain_key(key)) => (
            "a key in this map cannot be written to a keyfile",
            "use only letters, digits and - _ . : + in keys",
        ),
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

fn is_plain_key(key: &str) -> bool {
    !key.is_empty() && is_alphanumeric_or(key, "-_.:+")
}
