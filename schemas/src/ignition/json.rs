//! Lookups and edits of JSON that do nothing, rather than panic, when it has another shape.

use serde_json::Value;

pub(super) fn entries<'a>(
    config: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> {
    config
        .pointer_mut(pointer)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// Returns the text under a key. It is empty if there is none.
pub(crate) fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

/// Returns the items of a list. Any other value has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the members of an object. Any other value has none.
pub fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> + Clone {
    object.as_object().into_iter().flatten()
}

/// Returns the names of an object's members.
pub fn keys(object: &Value) -> impl Iterator<Item = &str> + Clone {
    members(object).map(|(key, _)| key.as_str())
}

/// Removes a member and returns it, or null. The others keep their order.
pub fn take(object: &mut Value, key: &str) -> Value {
    object
        .as_object_mut()
        .and_then(|map| map.shift_remove(key))
        .unwrap_or_default()
}

pub(super) fn set(object: &mut Value, key: &str, value: Value) {
    if let Some(map) = object.as_object_mut() {
        map.insert(key.to_owned(), value);
    }
}

/// Whether the value holds only what Go takes for a zero value, numbers apart.
pub(super) fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(_) => false,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(is_unset),
    }
}

/// Removes nulls, empty objects and empty lists, innermost first. It returns whether anything is left.
pub(super) fn prune(value: &mut Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => {
            items.retain_mut(prune);
            !items.is_empty()
        }
        Value::Object(map) => {
            map.retain(|_, value| prune(value));
            !map.is_empty()
        }
        _ => true,
    }
}

/// Removes every `false` and `""`, except where `keep` returns true. It is given the parent's key and the key.
pub(super) fn drop_unset(value: &mut Value, parent: &str, keep: fn(&str, &str) -> bool) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| drop_unset(item, parent, keep)),
        Value::Object(map) => map.retain(|key, value| {
            drop_unset(value, key, keep);
            // Spec 2 cannot tell no spares from none given.
            let unset = is_unset(value) || (key == "spares" && *value == 0);
            keep(parent, key) || value.is_object() || !unset
        }),
        _ => {}
    }
}
