//! Splits a config into the entries that are compared, and decides how much of each may be shown.

use std::collections::{BTreeMap, BTreeSet};

use kindling_schemas::ignition::{Config, json::take};
use kindling_schemas::kinds::Kind;
use kindling_schemas::{Digest, ObjectRef};
use serde_json::{Value, json};

use crate::entries::{EntryKind, EntrySpace};
use crate::mask::text as mask;
use crate::origin::{Origins, Provenance};
use crate::pool::MACHINE_CONFIG_COPIES;

/// An entry's kind and name, as a title shows them.
pub(super) type Label = (&'static str, String);
pub(super) type DiffEntries = BTreeMap<Label, DiffEntry>;

/// Each list of a config, with the kind of its entries and the field that names them.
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

/// One entry of a list, or one whole section.
pub(super) struct DiffEntry {
    pub(super) value: Value,
    pub(super) version: Version,
}

/// All that decides how an entry is shown. Two entries of one label and version have the same diff.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Version {
    pub(super) digest: Digest,
    /// Whether its contents are masked.
    pub(super) is_private: bool,
    /// Whether a Secret had a part in it, so that its other fields are masked too.
    pub(super) is_from_secret: bool,
}

/// Returns every entry of a config.
pub(super) fn all(config: &Config, origins: &Origins) -> DiffEntries {
    let is_secret = |object: &ObjectRef| object.kind == Kind::Secret;
    let mut provenances = BTreeMap::new();
    let mut from_secrets = BTreeSet::new();
    for origin in &origins.entries {
        let id = &origin.entry.id;
        provenances.insert(&*id.key, origin.provenance);
        if is_secret(&origin.object) {
            // The kernel arguments are compared as one section.
            from_secrets.insert(if id.space == EntrySpace::KernelArgument {
                "kernelArguments"
            } else {
                &*id.key
            });
        }
    }
    let has_secret = origins.objects.iter().any(is_secret);
    let mut entries = DiffEntries::new();
    // A whole section has no kind.
    let mut add = |kind: Option<EntryKind>, name: &str, value: Value| {
        let is_private = match kind {
            Some(EntryKind::File) => is_private_file(name, &value, provenances.get(name)),
            _ => kind == Some(EntryKind::Luks) || name == "ignition",
        };
        let is_from_secret = from_secrets.contains(name) || (has_secret && name == "ignition");
        let version = Version {
            digest: Digest::of(&value),
            is_private: is_private || is_from_secret,
            is_from_secret,
        };
        let label = (kind.map_or("section", EntryKind::name), name.into());
        entries.insert(label, DiffEntry { value, version });
    };
    let mut config = json!(config);
    for (pointer, kind, key) in LISTS {
        let Some(Value::Array(items)) = config.pointer_mut(pointer).map(Value::take) else {
            continue;
        };
        for mut item in items {
            let name = take(&mut item, key);
            add(Some(kind), name.as_str().unwrap_or_default(), item);
        }
    }
    for name in ["ignition", "kernelArguments"] {
        if !config[name].is_null() {
            add(None, name, config[name].take());
        }
    }
    entries
}

fn is_private_file(path: &str, file: &Value, provenance: Option<&Provenance>) -> bool {
    // Kindling knows where the secrets in these files are, so they are masked line by line.
    if MACHINE_CONFIG_COPIES.contains(&path) || provenance == Some(&Provenance::Generated) {
        return false;
    }
    let is_unreadable_to_others = file["mode"].as_i64().is_some_and(|mode| mode & 0o004 == 0);
    is_unreadable_to_others || mask::is_secret_path(path)
}
