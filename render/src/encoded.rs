//! Shared files or units as JSON, which is written once for all machines.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::types::Unit;
use kindling_schemas::ignition::{self, Config, Spec, json};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::entries::{PerList, units_mut};
use crate::gzip::Groups;

/// The section and the key of the list of files.
pub(crate) const FILES: [&str; 2] = ["storage", "files"];
/// The section and the key of the list of units.
pub(crate) const UNITS: [&str; 2] = ["systemd", "units"];

/// The files and units of a pool or a shared config, in one spec.
pub(crate) type EncodedEntries = PerList<EncodedList>;

/// One of those lists.
pub(crate) struct EncodedList {
    /// The JSON of the entries, each followed by a comma.
    pub(crate) text: Bytes,
    /// An entry that the spec cannot express has its errors here, since a machine may yet replace it.
    pub(crate) entries: Vec<Result<EncodedEntry, Vec<Diagnostic>>>,
    groups: OnceLock<Groups>,
}

/// One entry's place in the text, and the hash of that.
pub(crate) struct EncodedEntry {
    pub(crate) range: Range<usize>,
    pub(crate) hash: [u8; 32],
}

impl EncodedEntries {
    /// Encodes both lists. Each of `files` is a config with one file, and `blame` places the errors of one entry.
    pub(crate) fn new(
        spec: Spec,
        files: impl Iterator<Item = Config>,
        units: &[Unit],
        blame: impl Fn(Vec<Diagnostic>, &Config) -> Vec<Diagnostic>,
    ) -> Self {
        let with_unit = |unit: &Unit| {
            let mut config = ignition::empty();
            units_mut(&mut config).push(unit.clone());
            config
        };
        Self {
            files: EncodedList::new(spec, FILES, files, &blame),
            units: EncodedList::new(spec, UNITS, units.iter().map(with_unit), blame),
        }
    }
}

impl EncodedList {
    /// Encodes one list of a section. Each of `configs` holds one entry.
    fn new(
        spec: Spec,
        [section, list]: [&str; 2],
        configs: impl Iterator<Item = Config>,
        blame: impl Fn(Vec<Diagnostic>, &Config) -> Vec<Diagnostic>,
    ) -> Self {
        let mut text = Vec::new();
        let encode = |config: Config| {
            let written =
                ignition::downgrade(&config, spec).map_err(|errors| blame(errors, &config))?;
            let start = text.len();
            append_entries(&mut text, json::items(&written[section][list]));
            Ok(EncodedEntry {
                range: start..text.len(),
                hash: Sha256::digest(&text[start..]).into(),
            })
        };
        let entries = configs.map(encode).collect();
        Self {
            text: text.into_boxed_slice().into(),
            entries,
            groups: OnceLock::new(),
        }
    }

    /// Returns the compressed forms of the list.
    pub(crate) fn groups(&self) -> &Groups {
        let entries = self
            .entries
            .iter()
            .flatten()
            .map(|entry| entry.range.clone());
        self.groups
            .get_or_init(|| Groups::new(self.text.clone(), entries))
    }
}

pub(crate) fn append(text: &mut Vec<u8>, value: &Value) {
    // Neither a vector nor a value can fail here.
    let _ = serde_json::to_writer(text, value);
}

pub(crate) fn append_entries(text: &mut Vec<u8>, entries: &[Value]) {
    for entry in entries {
        append(text, entry);
        text.push(b',');
    }
}
