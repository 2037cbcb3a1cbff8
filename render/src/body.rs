//! The bytes of a response, most of which are slices of the pool's.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::{self, Config, Spec};
use kindling_schemas::kinds::settings::Compression;
use serde_json::{Map, Value};
use sha2::{Digest as _, Sha256};

use crate::Rendered;
use crate::gzip::{Groups, Members};
use crate::layering::{files_mut, units_mut};
use crate::origin::blame;
use crate::pool::PoolLayer;

/// A config as compact JSON or the gzip of that, in pieces.
#[derive(Clone)]
pub struct Body {
    pub pieces: Box<[Bytes]>,
    /// How much of the JSON is not shared with other machines.
    pub own_bytes: usize,
    hash: [u8; 8],
    /// Which state of the pool it holds: the rendered config's name, or else `<pool>-<hash>`.
    pub pool_revision: Option<Arc<str>>,
}

impl Body {
    pub fn size(&self) -> usize {
        self.pieces.iter().map(Bytes::len).sum()
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.pieces.concat()
    }

    /// Changes whenever the JSON does. It is a hash of hashes, so that it costs a machine next to nothing.
    pub fn hash(&self) -> String {
        hex::encode(self.hash)
    }
}

/// A pool's files and units in one spec.
pub(crate) struct Encoded {
    files: List,
    units: List,
}

/// The JSON of a list's entries, each followed by a comma.
struct List {
    text: Bytes,
    entries: Vec<Result<Entry, Vec<Diagnostic>>>,
    groups: OnceLock<Groups>,
}

/// Neighbouring entries of a list.
type Run<'a> = (&'a List, Range<usize>);

struct Entry {
    range: Range<usize>,
    hash: [u8; 32],
}

const FILES: [&str; 2] = ["storage", "files"];
const UNITS: [&str; 2] = ["systemd", "units"];

impl Encoded {
    pub(crate) fn new(pool: &PoolLayer, spec: Spec) -> Self {
        let with_file = |file| {
            let mut config = ignition::empty();
            files_mut(&mut config).push(file);
            config.storage.get_or_insert_default().filesystems = pool
                .rest
                .storage
                .as_ref()
                .and_then(|storage| storage.filesystems.clone());
            config
        };
        let with_unit = |unit| {
            let mut config = ignition::empty();
            units_mut(&mut config).push(unit);
            config
        };
        let at_spec = |file| {
            pool.handover.as_ref().map_or_else(
                || Clone::clone(file),
                |handover| handover.file_at(file, spec),
            )
        };
        Self {
            files: List::new(
                pool,
                spec,
                FILES,
                pool.files.iter().map(at_spec).map(with_file),
            ),
            units: List::new(pool, spec, UNITS, pool.units.iter().cloned().map(with_unit)),
        }
    }
}

impl List {
    /// Each of `configs` holds one entry.
    fn new(
        pool: &PoolLayer,
        spec: Spec,
        place: [&str; 2],
        configs: impl Iterator<Item = Config>,
    ) -> Self {
        let mut text = Vec::new();
        let encode = |config: Config| {
            let named = |errors| blame(errors, &config, &[&pool.origins], &pool.object);
            let lowered = ignition::downgrade(&config, spec).map_err(named)?;
            let start = text.len();
            append_entries(&mut text, &lowered[place[0]][place[1]]);
            Ok(Entry {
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

    fn groups(&self) -> &Groups {
        let entries = self
            .entries
            .iter()
            .flatten()
            .map(|entry| entry.range.clone());
        self.groups
            .get_or_init(|| Groups::new(self.text.clone(), entries))
    }
}

fn append(text: &mut Vec<u8>, value: &Value) {
    // Neither a vector nor a value can fail here.
    let _ = serde_json::to_writer(text, value);
}

fn append_entries(text: &mut Vec<u8>, list: &Value) {
    for entry in list.as_array().into_iter().flatten() {
        append(text, entry);
        text.push(b',');
    }
}

pub(crate) fn assemble(
    rendered: &Rendered,
    spec: Spec,
    compression: Compression,
) -> Result<Body, Vec<Diagnostic>> {
    let mut out = Assembly::default();
    let handover = rendered
        .pool
        .as_ref()
        .and_then(|pool| pool.handover.as_ref());
    let (unshared, taken_files) = rendered.unshared(spec);
    let config = handover.map_or(Cow::Borrowed(&*unshared), |handover| {
        handover.config_at(&unshared, spec)
    });
    let mut own = ignition::downgrade(&config, spec).unwrap_or_else(|errors| {
        out.errors = rendered.blame(errors, &unshared);
        Value::Null
    });
    let shared = rendered.pool.as_ref().map(|pool| pool.encoded(spec));
    let mut take = |section| {
        own.as_object_mut()
            .and_then(|own| own.shift_remove(section))
            .unwrap_or_default()
    };
    let (storage, systemd) = (take(FILES[0]), take(UNITS[0]));
    // What is left always has a member, `ignition`, so the two sections follow it with a comma.
    append(&mut out.own, &own);
    out.own.pop();
    let files = out.runs(shared.map(|shared| &shared.files), &taken_files);
    out.section(FILES, storage, files);
    let units = out.runs(shared.map(|shared| &shared.units), &rendered.taken_units);
    out.section(UNITS, systemd, units);
    out.own.push(b'}');
    out.finish(
        compression,
        rendered.pool.as_ref().map(|pool| pool.revision.clone()),
    )
}

#[derive(Default)]
struct Assembly<'a> {
    /// The machine's own text.
    own: Vec<u8>,
    /// The pool's text, with the offset in `own` that each piece goes before.
    shared: Vec<(usize, Run<'a>)>,
    hasher: Sha256,
    errors: Vec<Diagnostic>,
}

impl<'a> Assembly<'a> {
    /// The entries that were not taken, with neighbours joined.
    fn runs(&mut self, list: Option<&'a List>, taken: &[usize]) -> Vec<Run<'a>> {
        let Some(list) = list else { return Vec::new() };
        let mut runs = Vec::<Range<usize>>::new();
        let kept = list
            .entries
            .iter()
            .enumerate()
            .filter(|(index, _)| taken.binary_search(index).is_err());
        for (_, entry) in kept {
            match entry {
                Ok(entry) => {
                    self.hasher.update(entry.hash);
                    match runs.last_mut() {
                        Some(run) if run.end == entry.range.start => run.end = entry.range.end,
                        _ => runs.push(entry.range.clone()),
                    }
                }
                Err(errors) => self.errors.extend(errors.iter().cloned()),
            }
        }
        runs.into_iter()
            .filter(|run| !run.is_empty())
            .map(|run| (list, run))
            .collect()
    }

    fn section(&mut self, [section, list]: [&str; 2], own: Value, mut runs: Vec<Run<'a>>) {
        let mut members = if let Value::Object(members) = own {
            members
        } else {
            Map::new()
        };
        if members.is_empty() && runs.is_empty() {
            return;
        }
        self.own.extend(format!(",\"{section}\":").bytes());
        if runs.is_empty() {
            return append(&mut self.own, &Value::Object(members));
        }
        let entries = members.shift_remove(list).unwrap_or_default();
        let comma = if members.is_empty() { "" } else { "," };
        append(&mut self.own, &Value::Object(members));
        self.own.pop();
        self.own.extend(format!("{comma}\"{list}\":[").bytes());
        let offset = self.own.len();
        append_entries(&mut self.own, &entries);
        // The last entry has no comma.
        if self.own.len() > offset {
            self.own.pop();
        } else if let Some((_, last)) = runs.last_mut() {
            last.end -= 1;
        }
        self.shared
            .extend(runs.into_iter().map(|run| (offset, run)));
        self.own.extend(b"]}");
    }

    fn finish(
        mut self,
        compression: Compression,
        pool_revision: Option<Arc<str>>,
    ) -> Result<Body, Vec<Diagnostic>> {
        if !self.errors.is_empty() {
            self.errors.sort();
            self.errors.dedup();
            return Err(self.errors);
        }
        self.hasher.update(&self.own);
        let hash = self
            .hasher
            .finalize_reset()
            .first_chunk()
            .copied()
            .unwrap_or_default();
        let own_bytes = self.own.len();
        let pieces = match compression {
            Compression::None => self.plain(),
            Compression::Gzip => self.gzip(),
        };
        Ok(Body {
            pieces: pieces.into(),
            own_bytes,
            hash,
            pool_revision,
        })
    }

    fn gzip(self) -> Vec<Bytes> {
        let (mut members, mut done) = (Members::default(), 0);
        for (offset, (list, run)) in self.shared {
            members.own(&self.own[done..offset]);
            members.shared(list.groups(), &run);
            done = offset;
        }
        members.own(&self.own[done..]);
        members.finish()
    }

    fn plain(self) -> Vec<Bytes> {
        let own = Bytes::from(self.own.into_boxed_slice());
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (offset, (list, run)) in self.shared {
            pieces.extend([own.slice(done..offset), list.text.slice(run)]);
            done = offset;
        }
        pieces.push(own.slice(done..));
        pieces.retain(|piece| !piece.is_empty());
        pieces
    }
}
