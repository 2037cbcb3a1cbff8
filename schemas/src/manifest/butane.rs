//! Reads YAML as Butane does, where the key decides what an unquoted word means.
//!
//! To kubectl `no` is false and `007` is 7. To Butane they are those texts wherever text belongs.

use serde_json::Value;

use super::tree::{Node, Shape};
use crate::butane::keys::{ROOT, Type};

/// Where Kindling's kinds have the setting `butane`.
const SETTINGS: [&str; 2] = ["/spec/butane", "/spec/template/spec/butane"];

/// Returns the value of a document, by Butane's rules if it is a Butane config.
pub(super) fn document(root: &Node) -> Value {
    if root.is_butane() {
        config(root)
    } else {
        root.to_value()
    }
}

pub(super) fn config(root: &Node) -> Value {
    typed(root, &ROOT)
}

/// Reads the setting `butane` of an object again, by Butane's rules.
pub(super) fn reread_setting(object: &Node, value: &mut Value) {
    for pointer in SETTINGS {
        let node = pointer.split('/').skip(1).try_fold(object, Node::get);
        if let Some((node, setting)) = node.zip(value.pointer_mut(pointer)) {
            *setting = config(node);
        }
    }
}

fn typed(node: &Node, kind: &Type) -> Value {
    match (kind, &node.shape) {
        (Type::Text | Type::Bytes, Shape::Scalar(scalar)) => match &scalar.written {
            Some(text) => (**text).into(),
            None => scalar.value.clone(),
        },
        (Type::List(kind), Shape::List(items)) => {
            items.iter().map(|item| typed(item, kind)).collect()
        }
        (Type::Labels, Shape::Map(fields)) => fields
            .iter()
            .map(|field| (field.written_name(), typed(&field.value, &Type::Text)))
            .collect(),
        (Type::Object(keys), Shape::Map(fields)) => fields
            .iter()
            .map(|field| {
                let name = field.written_name();
                let value = match keys.iter().find(|key| key.name == name) {
                    Some(key) => typed(&field.value, &key.kind),
                    None => field.value.to_value(),
                };
                (name, value)
            })
            .collect(),
        _ => node.to_value(),
    }
}
