//! Warns of numbers that start with a zero, which YAML reads as octal.

use std::fmt::Write;

use super::scalar::is_hidden_octal;
use super::tree::{Node, Shape};
use crate::limits::MAX_PROBLEMS;
use crate::{Diagnostic, Reason};

/// Returns a warning for each such number below a node, but for files' modes, which are meant to be octal.
pub(super) fn warnings(node: &Node) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    search(node, &mut String::new(), &mut found);
    found
}

fn search(node: &Node, path: &mut String, found: &mut Vec<Diagnostic>) {
    let length = path.len();
    match &node.shape {
        _ if found.len() >= MAX_PROBLEMS || node.is_butane() => {}
        Shape::Scalar(scalar) if scalar.written.as_deref().is_some_and(is_hidden_octal) => {
            let number = scalar.value.as_u64().unwrap_or_default();
            found.push(Diagnostic::warning(
                Reason::InvalidValue,
                path.trim_start_matches('.'),
                format!("YAML reads 0{number:o} as octal, which is {number}"),
                format!("write {number:o} or {number}, with no zero before it"),
            ));
        }
        Shape::Scalar(_) => {}
        Shape::List(items) => {
            for (index, item) in items.iter().enumerate() {
                // Writing to a string cannot fail.
                let _ = write!(path, "[{index}]");
                search(item, path, found);
                path.truncate(length);
            }
        }
        Shape::Map(entries) => {
            for entry in entries {
                let is_mode = entry.name.ends_with("mode") || entry.name.ends_with("Mode");
                // Butane reads such a word as text wherever text belongs.
                if !is_mode && &*entry.name != "butane" {
                    path.extend([".", &entry.name]);
                    search(&entry.value, path, found);
                    path.truncate(length);
                }
            }
        }
    }
}
