//! One entry's fields and decoded contents, and their unified diff.

use std::collections::{BTreeMap, BTreeSet};

use kindling_schemas::diagnostic::child;
use kindling_schemas::ignition::{self, Config};
use kindling_schemas::kinds::Kind;
use kindling_schemas::{Digest, ObjectRef};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};
use similar::{Algorithm, DiffTag};

use crate::entries::{EntryKind, EntrySpace};
use crate::mask::text::{self as mask, MASK};
use crate::origin::{Origins, Provenance};

/// How one entry differs. The text may hold control characters.
pub struct Change {
    /// Such as `file /etc/motd (added)`.
    pub title: String,
    /// As in a unified diff.
    pub lines: Vec<String>,
}

/// The kind and the name.
pub(super) type Label = (&'static str, String);
pub(super) type Entries = BTreeMap<Label, Entry>;

/// The comparison is quadratic at worst, so a longer run of changed lines is shown as replaced whole.
const MAX_COMPARED_LINES: usize = 10_000;
/// These hold a whole MachineConfig, and so a copy of every secret.
const COPIES: [&str; 2] = [
    "/etc/mcs-machine-config-content.json",
    "/etc/ignition-machine-config-encapsulated.json",
];
const LISTS: [(&str, EntryKind, &str); 10] = [
    ("/storage/files", EntryKind::File, "path"),
    ("/storage/directories", EntryKind::Directory, "path"),
    ("/storage/links", EntryKind::Link, "path"),
    ("/storage/disks", EntryKind::Disk, "device"),
    ("/storage/filesystems", EntryKind::Filesystem, "device"),
    ("/storage/raid", EntryKind::Raid, "name"),
    ("/storage/luks", EntryKind::Luks, "name"),
    ("/systemd/units", EntryKind::Unit, "name"),
    ("/passwd/users", EntryKind::User, "name"),
    ("/passwd/groups", EntryKind::Group, "name"),
];

pub(super) struct Entry {
    value: Value,
    pub(super) digest: Digest,
    /// None of its contents may be shown.
    pub(super) private: bool,
    /// A Secret had a part in it, so none of its fields may be shown either.
    pub(super) sealed: bool,
}

pub(super) fn all(config: &Config, origins: &Origins) -> Entries {
    let is_secret = |object: &ObjectRef| object.kind == Kind::Secret;
    let (mut provenances, mut sealed) = (BTreeMap::new(), BTreeSet::new());
    for origin in &origins.entries {
        let id = &origin.entry.id;
        provenances.insert(&*id.key, origin.provenance);
        if is_secret(&origin.object) {
            // The kernel arguments are compared as one section.
            sealed.insert(if id.space == EntrySpace::KernelArgument {
                "kernelArguments"
            } else {
                &*id.key
            });
        }
    }
    let has_secret = origins.objects.iter().any(is_secret);
    let (mut config, mut entries) = (
        serde_json::to_value(config).unwrap_or_default(),
        Entries::new(),
    );
    // A whole section has no kind.
    let mut add = |kind: Option<EntryKind>, name: String, value: Value| {
        let private = match kind {
            Some(EntryKind::File)
                if COPIES.contains(&&*name)
                    || provenances.get(&*name) == Some(&Provenance::Generated) =>
            {
                false
            }
            Some(EntryKind::File) => {
                value["mode"].as_i64().is_some_and(|mode| mode & 0o004 == 0)
                    || mask::is_secret_path(&name)
            }
            _ => kind == Some(EntryKind::Luks) || name == "ignition",
        };
        let sealed = sealed.contains(&*name) || (has_secret && name == "ignition");
        entries.insert(
            (kind.map_or("section", EntryKind::name), name),
            Entry {
                digest: Digest::of(&value),
                value,
                private: private || sealed,
                sealed,
            },
        );
    };
    for (place, kind, key) in LISTS {
        for mut value in config
            .pointer_mut(place)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .map(Value::take)
        {
            let name = value
                .as_object_mut()
                .and_then(|members| members.shift_remove(key))
                .unwrap_or_default();
            add(Some(kind), name.as_str().unwrap_or_default().into(), value);
        }
    }
    for name in ["ignition", "kernelArguments"] {
        if let Some(value) = config
            .get_mut(name)
            .map(Value::take)
            .filter(|value| !value.is_null())
        {
            add(None, name.into(), value);
        }
    }
    entries
}

/// Lines are compared as they are and shown masked, so a changed secret shows with no hint of its value.
#[derive(Default)]
struct Text {
    real: Vec<String>,
    shown: Vec<String>,
}

#[derive(Default)]
struct Parts {
    fields: Text,
    payloads: BTreeMap<String, Vec<u8>>,
}

impl Parts {
    fn collect(&mut self, path: &str, value: &Value, private: bool) {
        match value {
            Value::Null => {}
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let key = match item["name"].as_str() {
                        Some(name) => name.into(),
                        None if item.is_object() => index.to_string(),
                        None => String::new(),
                    };
                    self.collect(&format!("{path}[{key}]"), item, private);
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
                    self.collect(&child(path, key), member, private || bytes.is_some());
                }
                self.payloads
                    .extend(bytes.map(|bytes| (path.into(), bytes)));
            }
            Value::String(text) if path.ends_with("contents") => {
                self.payloads.insert(path.into(), text.clone().into());
            }
            _ => {
                let text = match (value.as_str(), value.as_i64()) {
                    (Some(text), _) => text.into(),
                    (_, Some(mode)) if path == "mode" => format!("{mode:04o}"),
                    _ => value.to_string(),
                };
                let secret = mask::is_secret_field(path)
                    || (private && (path.ends_with("hash") || path.ends_with("source")));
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

pub(super) fn change(
    (kind, name): &Label,
    pair: [Option<&Entry>; 2],
    show_secrets: bool,
) -> Change {
    let private = pair.iter().flatten().any(|entry| entry.private);
    let [old, new] = pair.map(|entry| {
        let mut parts = Parts::default();
        parts.collect(
            "",
            entry.map_or(&Value::Null, |entry| &entry.value),
            private,
        );
        if pair.iter().flatten().any(|entry| entry.sealed) {
            for line in &mut parts.fields.shown {
                *line = format!(
                    "{}: {MASK}",
                    line.split([':', '[']).next().unwrap_or_default()
                );
            }
        }
        parts
    });
    let mut lines = unified(&old.fields, &new.fields, None, show_secrets);
    for part in old
        .payloads
        .keys()
        .chain(new.payloads.keys())
        .collect::<BTreeSet<_>>()
    {
        let payloads = [&old, &new].map(|parts| parts.payloads.get(part));
        if payloads[0] == payloads[1] {
            continue;
        }
        let is_copy = COPIES.contains(&name.as_str());
        let payloads =
            payloads.map(|bytes| bytes.map(|bytes| laid_out(bytes, is_copy, show_secrets)));
        let secret = !show_secrets
            && (private
                || payloads
                    .iter()
                    .flatten()
                    .any(|bytes| mask::is_secret(bytes)));
        let [old, new] =
            payloads.map(|bytes| bytes.map(|bytes| text(&bytes, secret)).unwrap_or_default());
        lines.extend(unified(&old, &new, Some(part), show_secrets));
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

/// Spreads a MachineConfig over lines. Its files are shown in their own right, so their copies are left out.
fn laid_out(bytes: &[u8], is_copy: bool, show_secrets: bool) -> Vec<u8> {
    let parsed = is_copy
        .then(|| serde_json::from_slice::<Value>(bytes).ok())
        .flatten();
    let Some(mut value) = parsed else {
        return bytes.into();
    };
    for place in ["/spec/config", "/metadata/annotations"] {
        if let Some(copy) = value.pointer_mut(place).filter(|_| !show_secrets) {
            // The masking of lines hides this hash, while the comparison still sees it.
            *copy = json!(format!(
                "data:,{}",
                hex::encode(Sha256::digest(copy.to_string()))
            ));
        }
    }
    format!("{value:#}\n").into()
}

fn text(bytes: &[u8], secret: bool) -> Text {
    let summary = || {
        format!(
            "binary, {} bytes, sha256 {}",
            bytes.len(),
            hex::encode(Sha256::digest(bytes))
        )
    };
    match str::from_utf8(bytes) {
        _ if secret => Text {
            real: vec![summary()],
            shown: vec![MASK.into()],
        },
        Ok(text) if !text.contains('\0') => {
            let mut real: Vec<_> = text.split_terminator('\n').map(String::from).collect();
            if !text.ends_with('\n') {
                real.push(
                    if text.is_empty() {
                        "\\ Empty"
                    } else {
                        "\\ No newline at end of file"
                    }
                    .into(),
                );
            }
            Text {
                shown: mask::lines(&real),
                real,
            }
        }
        _ => Text {
            real: vec![summary()],
            shown: vec![summary()],
        },
    }
}

/// Fields have no `part`, and get neither context nor line numbers.
fn unified(old: &Text, new: &Text, part: Option<&str>, show_secrets: bool) -> Vec<String> {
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
        vec![similar::DiffOp::Replace {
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
    for hunk in similar::group_diff_ops(steps, if part.is_some() { 3 } else { 0 }) {
        lines.extend(
            part.map(|part| format!("{} {part}", similar::udiff::UnifiedHunkHeader::new(&hunk))),
        );
        for (tag, before, after) in hunk.iter().map(similar::DiffOp::as_tag_tuple) {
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
