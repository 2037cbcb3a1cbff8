//! The bytes of a response, most of which are slices of shared text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::{self, Config, Spec, json};
use kindling_schemas::kinds::settings::Compression;
use serde_json::{Map, Value};
use sha2::{Digest as _, Sha256};

use crate::encoded::{EncodedList, FILES, UNITS, append, append_entries};
use crate::entries::{self, files_mut};
use crate::gzip::Members;
use crate::rendered::Rendered;
use crate::settings_hash;

/// A config as compact JSON or the gzip of that, in pieces.
#[derive(Clone)]
pub struct Body {
    /// The bytes to send, one piece after another.
    pub pieces: Box<[Bytes]>,
    /// How much of the JSON is not shared with other machines.
    pub own_bytes: usize,
    hash: [u8; 8],
    pub(crate) own_hash: [u8; 8],
    /// Which state of the pool it holds: the rendered config's name, or else `<pool>-<hash>`.
    pub pool_revision: Option<Arc<str>>,
}

impl Body {
    /// Returns the number of bytes.
    pub fn size(&self) -> usize {
        self.pieces.iter().map(Bytes::len).sum()
    }

    /// Returns the bytes in one piece.
    pub fn to_vec(&self) -> Vec<u8> {
        self.pieces.concat()
    }

    /// Returns a hash that changes whenever the JSON does. It is a hash of hashes, so that it costs a machine
    /// next to nothing.
    pub fn hash(&self) -> String {
        hex::encode(self.hash)
    }

    /// Returns what a fetch of this body records for [`Renderer::change_since`](crate::Renderer::change_since).
    pub fn settings_hash(&self) -> String {
        settings_hash::prefix(&self.hash()) + &hex::encode(self.own_hash)
    }
}

impl Rendered {
    /// Returns the config as it is served, unless a layer has an error or the spec cannot express it.
    pub fn body(&self, spec: Spec) -> Result<Body, Vec<Diagnostic>> {
        self.body_with(spec, Compression::None)
    }

    /// Does as [`Self::body`], with this compression.
    pub fn body_with(&self, spec: Spec, compression: Compression) -> Result<Body, Vec<Diagnostic>> {
        let errors: Vec<_> = self.errors().cloned().collect();
        if errors.is_empty() {
            assemble(self, spec, compression)
        } else {
            Err(errors)
        }
    }

    /// In spec 2.2, how a file is written depends on the filesystems, and shared entries are encoded without any.
    pub(crate) fn can_share_in(&self, spec: Spec) -> bool {
        spec != Spec::V2_2 || entries::filesystems(&self.own).is_empty()
    }

    /// Returns what must be encoded for this machine alone, and the positions of the pool's files in that.
    fn unshared(&self, spec: Spec) -> (Cow<'_, Config>, Cow<'_, [usize]>) {
        let filesystems = |config: &Config| config.storage.as_ref()?.filesystems.clone();
        match &self.pool {
            // In spec 2.2, how a file is written depends on the filesystems.
            Some(pool)
                if spec == Spec::V2_2 && filesystems(&self.own) != filesystems(&pool.rest) =>
            {
                let mut config = self.own.clone();
                let left = pool
                    .files
                    .iter()
                    .enumerate()
                    .filter(|(index, _)| !self.taken.files.contains(index));
                files_mut(&mut config).splice(..0, left.map(|(_, file)| file.clone()));
                (Cow::Owned(config), (0..pool.files.len()).collect())
            }
            _ => (Cow::Borrowed(&self.own), Cow::Borrowed(&self.taken.files)),
        }
    }
}

/// Neighbouring entries of a list.
struct Run<'a> {
    list: &'a EncodedList,
    text: Range<usize>,
    /// How many of the machine's own entries come before these.
    preceding: usize,
}

fn assemble(
    rendered: &Rendered,
    spec: Spec,
    compression: Compression,
) -> Result<Body, Vec<Diagnostic>> {
    let mut out = Assembly::default();
    let mcd_files = rendered
        .pool
        .as_ref()
        .and_then(|pool| pool.mcd_files.as_ref());
    let (unshared, taken_files) = rendered.unshared(spec);
    let config = mcd_files.map_or(Cow::Borrowed(&*unshared), |mcd_files| {
        mcd_files.config_at(&unshared, spec)
    });
    let mut own = ignition::downgrade(&config, spec).unwrap_or_else(|errors| {
        out.errors = rendered.blame(errors, &unshared);
        Value::Null
    });
    let storage = json::take(&mut own, FILES[0]);
    let systemd = json::take(&mut own, UNITS[0]);
    // What is left always has a member, `ignition`, so the two sections follow it with a comma.
    append(&mut out.own, &own);
    out.own.pop();
    let (mut files, mut units) = (Vec::new(), Vec::new());
    if let Some(pool) = rendered.pool.as_ref().map(|pool| pool.encoded(spec)) {
        files = out.runs(&pool.files, &taken_files, 0);
        units = out.runs(&pool.units, &rendered.taken.units, 0);
    }
    for it in &rendered.shared {
        let encoded = it.entries.encoded(spec);
        files.extend(out.runs(&encoded.files, &it.taken.files, it.preceding.files));
        units.extend(out.runs(&encoded.units, &it.taken.units, it.preceding.units));
    }
    out.section(FILES, storage, files);
    out.section(UNITS, systemd, units);
    out.own.push(b'}');
    out.finish(rendered, compression)
}

#[derive(Default)]
struct Assembly<'a> {
    /// The machine's own text.
    own: Vec<u8>,
    /// The shared text, with the offset in `own` that each piece goes before.
    shared: Vec<(usize, Run<'a>)>,
    hasher: Sha256,
    errors: Vec<Diagnostic>,
}

impl<'a> Assembly<'a> {
    /// Returns the entries that were not taken, with neighbours joined.
    fn runs(&mut self, list: &'a EncodedList, taken: &[usize], preceding: usize) -> Vec<Run<'a>> {
        let mut runs = Vec::<Run>::new();
        for (index, entry) in list.entries.iter().enumerate() {
            if taken.binary_search(&index).is_ok() {
                continue;
            }
            match entry {
                Ok(entry) => {
                    self.hasher.update(entry.hash);
                    let text = entry.range.clone();
                    match runs.last_mut() {
                        Some(run) if run.text.end == text.start => run.text.end = text.end,
                        _ => runs.push(Run {
                            list,
                            text,
                            preceding,
                        }),
                    }
                }
                Err(errors) => self.errors.extend_from_slice(errors),
            }
        }
        runs.retain(|run| !run.text.is_empty());
        runs
    }

    fn section(&mut self, [section, list]: [&str; 2], own: Value, runs: Vec<Run<'a>>) {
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
        let entries = json::items(&entries);
        let mut written = 0;
        for run in runs {
            // A later layer may have removed some of the entries that came before.
            let end = run.preceding.clamp(written, entries.len());
            append_entries(&mut self.own, &entries[written..end]);
            self.shared.push((self.own.len(), run));
            written = end;
        }
        append_entries(&mut self.own, &entries[written..]);
        // The last entry has no comma.
        if written < entries.len() {
            self.own.pop();
        } else if let Some((_, last)) = self.shared.last_mut() {
            last.text.end -= 1;
        }
        self.own.extend(b"]}");
    }

    fn finish(
        mut self,
        rendered: &Rendered,
        compression: Compression,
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
            own_hash: settings_hash::own_hash(rendered),
            pool_revision: rendered.pool.as_ref().map(|pool| pool.revision.clone()),
        })
    }

    fn gzip(self) -> Vec<Bytes> {
        let mut members = Members::default();
        let mut done = 0;
        for (offset, Run { list, text, .. }) in self.shared {
            members.own(&self.own[done..offset]);
            members.shared(list.groups(), &text);
            done = offset;
        }
        members.own(&self.own[done..]);
        members.finish()
    }

    fn plain(self) -> Vec<Bytes> {
        let own = Bytes::from(self.own.into_boxed_slice());
        let mut pieces = Vec::new();
        let mut done = 0;
        for (offset, Run { list, text, .. }) in self.shared {
            pieces.extend([own.slice(done..offset), list.text.slice(text)]);
            done = offset;
        }
        pieces.push(own.slice(done..));
        pieces.retain(|piece| !piece.is_empty());
        pieces
    }
}
