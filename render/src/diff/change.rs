//! The unified diff of one entry's fields and decoded contents.

use std::collections::{BTreeMap, BTreeSet};

use kindling_schemas::{FieldPath, ignition, sha256_hex};
use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag};

use super::entry::{DiffEntry, Label};
use crate::mask::text::{self as mask, MASK};
use crate::pool::MACHINE_CONFIG_COPIES;

/// The comparison is quadratic at worst, so a longer run of changed lines is shown as replaced whole.
const MAX_COMPARED_LINES: usize = 10_000;

/// How one entry differs. The text may hold control characters.
pub struct Change {
    /// The entry's kind and name, such as `file /etc/motd (added)`.
    pub title: String,
    /// The lines of a unified diff.
    pub lines: Vec<String>,
}

/// Lines are compared as they are and shown masked, so a changed secret shows with no sign of its value.
#[derive(Default)]
struct Lines {
    real: Vec<String>,
    shown: Vec<String>,
}

/// An entry as one line for each field, and the decoded payloads by their fields.
#[derive(Default)]
struct FlatEntry {
    fields: Lines,
    payloads: BTreeMap<String, Vec<u8>>,
}

impl FlatEntry {
    /// Adds the value at `path`, and all that is inside it.
    fn collect(&mut self, path: &FieldPath, value: &Value, is_private: bool) {
        match value {
            Value::Null => {}
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let key = match item["name"].as_str() {
                        Some(name) => name.into(),
                        None if item.is_object() => index.to_string(),
                        None => String::new(),
                    };
                    self.collect(&path.join(format!("[{key}]")), item, is_private);
                }
            }
            Value::Object(members) => {
                let resource = members
                    .get("source")
                    .and_then(|_| serde_json::from_value(value.clone()).ok());
                let bytes = resource.and_then(|resource| ignition::decode(&resource).ok()?);
                for (key, member) in members
                    .iter()
                    .filter(|(key, _)| *key != "source" || bytes.is_none())
                {
                    // The hash of inline contents would let a short secret be guessed.
                    self.collect(&path.join(key), member, is_private || bytes.is_some());
                }
                self.payloads
                    .extend(bytes.map(|bytes| (path.to_string(), bytes)));
            }
            Value::String(text) if path.ends_with("contents") => {
                self.payloads.insert(path.to_string(), text.clone().into());
            }
            _ => {
                let text = match (value.as_str(), value.as_i64()) {
                    (Some(text), _) => text.into(),
                    (_, Some(mode)) if path.as_str() == "mode" => format!("{mode:04o}"),
                    _ => value.to_string(),
                };
                let secret = mask::is_secret_field(path)
                    || (is_private && (path.ends_with("hash") || path.ends_with("source")));
                let shown = if secret {
                    MASK.into()
                } else {
                    mask::line(&text)
                };
                self.fields.shown.push(format!("{path}: {shown}"));
                self.fields.real.push(format!("{path}: {text}"));
            }
        }
    }
}

/// Compares the old and the new entry of one label. Either may be absent.
pub(super) fn between(
    (kind, name): &Label,
    pair: [Option<&DiffEntry>; 2],
    show_secrets: bool,
) -> Change {
    // What is secret on one side is masked on both.
    let is_private = pair.iter().flatten().any(|entry| entry.version.is_private);
    let is_from_secret = pair
        .iter()
        .flatten()
        .any(|entry| entry.version.is_from_secret);
    let [old, new] = pair.map(|entry| {
        let mut flat = FlatEntry::default();
        if let Some(entry) = entry {
            flat.collect(&FieldPath::default(), &entry.value, is_private);
        }
        if is_from_secret {
            for line in &mut flat.fields.shown {
                let field = line.split([':', '[']).next().unwrap_or_default();
                *line = format!("{field}: {MASK}");
            }
        }
        flat
    });
    let mut lines = unified(&old.fields, &new.fields, None, show_secrets);
    let fields: BTreeSet<_> = old.payloads.keys().chain(new.payloads.keys()).collect();
    for field in fields {
        let mut payloads = [&old, &new].map(|flat| flat.payloads.get(field).cloned());
        if payloads[0] == payloads[1] {
            continue;
        }
        if MACHINE_CONFIG_COPIES.contains(&name.as_str()) {
            for bytes in payloads.iter_mut().flatten() {
                indent_machine_config(bytes, show_secrets);
            }
        }
        let has_secret = payloads
            .iter()
            .flatten()
            .any(|bytes| mask::is_secret(bytes));
        let is_masked = !show_secrets && (is_private || has_secret);
        let [old, new] = payloads.map(|bytes| {
            bytes
                .map(|bytes| lines_of(&bytes, is_masked))
                .unwrap_or_default()
        });
        lines.extend(unified(&old, &new, Some(field), show_secrets));
    }
    let state = match pair {
        [None, _] => " (added)",
        [_, None] => " (removed)",
        _ if lines.is_empty() => " (the same, encoded differently)",
        _ => "",
    };
    Change {
        title: format!("{kind} {name}{state}"),
        lines,
    }
}

/// Spreads a MachineConfig over lines. Its config holds a copy of every secret, and its files are compared
/// as entries anyway, so the config is left out.
fn indent_machine_config(bytes: &mut Vec<u8>, show_secrets: bool) {
    let Ok(mut value) = serde_json::from_slice::<Value>(bytes) else {
        return;
    };
    for pointer in ["/spec/config", "/metadata/annotations"] {
        if let Some(copy) = value.pointer_mut(pointer).filter(|_| !show_secrets) {
            // The masking of lines hides this hash, while the comparison still sees it.
            *copy = format!("data:,{}", sha256_hex(copy.to_string().as_bytes())).into();
        }
    }
    *bytes = format!("{value:#}\n").into();
}

/// Splits a payload into lines. One that is masked or binary becomes a single line.
fn lines_of(bytes: &[u8], is_masked: bool) -> Lines {
    let text = str::from_utf8(bytes).ok();
    let Some(text) = text.filter(|text| !is_masked && !text.contains('\0')) else {
        let summary = format!(
            "binary, {} bytes, sha256 {}",
            bytes.len(),
            sha256_hex(bytes)
        );
        return Lines {
            shown: vec![if is_masked { MASK } else { &summary }.into()],
            real: vec![summary],
        };
    };
    let mut real: Vec<_> = text.split_terminator('\n').map(String::from).collect();
    if text.is_empty() {
        real.push("\\ Empty".into());
    } else if !text.ends_with('\n') {
        real.push("\\ No newline at end of file".into());
    }
    Lines {
        shown: mask::lines(&real),
        real,
    }
}

/// Returns the diff of the named `payload`. Without a name it compares fields, which need no context or line numbers.
fn unified(old: &Lines, new: &Lines, payload: Option<&str>, show_secrets: bool) -> Vec<String> {
    let (a, b) = (&old.real, &new.real);
    let head = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let tail = a[head..]
        .iter()
        .rev()
        .zip(b[head..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let (old_len, new_len) = (a.len() - head - tail, b.len() - head - tail);
    let steps = if old_len.min(new_len) > MAX_COMPARED_LINES {
        vec![DiffOp::Replace {
            old_index: head,
            old_len,
            new_index: head,
            new_len,
        }]
    } else {
        similar::capture_diff_slices(Algorithm::Myers, a, b)
    };
    let [old, new] = [old, new].map(|text| {
        if show_secrets {
            &text.real
        } else {
            &text.shown
        }
    });
    let mut lines = Vec::new();
    for hunk in similar::group_diff_ops(steps, if payload.is_some() { 3 } else { 0 }) {
        lines.extend(payload.map(|payload| {
            format!(
                "{} {payload}",
                similar::udiff::UnifiedHunkHeader::new(&hunk)
            )
        }));
        for (tag, before, after) in hunk.iter().map(DiffOp::as_tag_tuple) {
            let [before, after] = [old.get(before), new.get(after)].map(Option::unwrap_or_default);
            if tag == DiffTag::Equal {
                // A line may be a secret on one side only.
                lines.extend(
                    before
                        .iter()
                        .zip(after)
                        .map(|(a, b)| format!(" {}", if a == b { a } else { MASK })),
                );
            } else {
                lines.extend(before.iter().map(|line| format!("-{line}")));
                lines.extend(after.iter().map(|line| format!("+{line}")));
            }
        }
    }
    lines
}
