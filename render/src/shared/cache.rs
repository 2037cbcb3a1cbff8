//! Remembers the shared parts that are in use, by a digest of all that each is read from.

use std::convert::Infallible;
use std::hash::Hash;
use std::sync::Arc;

use kindling_schemas::Digest;
use kindling_schemas::kinds::RawJson;
use kindling_schemas::limits::MACHINE_SIZE;
use kindling_schemas::local::LocalFiles;
use kindling_schemas::resolve::ResolvedFile;
use kindling_schemas::world::{MachineInputs, Source};
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use super::part::SharedPart;
use crate::setting::Format;

/// A smaller part costs a machine less to read than to share.
const MIN_BYTES: usize = 4 << 10;
/// The most text that the parts may have together. Past it, those that are least used are read again when needed.
const CAPACITY: u64 = 48 << 20;

/// `None` marks a part that is not shared, because it is small or has an error.
type Entry = Option<Arc<SharedPart>>;

#[derive(Clone)]
struct ByText;

impl Weighter<Digest, Entry> for ByText {
    fn weight(&self, _: &Digest, entry: &Entry) -> u64 {
        entry.as_ref().map_or(MIN_BYTES, |part| part.bytes) as u64
    }
}

/// The shared parts. The key is a digest of the content, so an entry cannot go stale.
pub(crate) struct SharedParts(Cache<Digest, Entry, ByText>);

impl Default for SharedParts {
    fn default() -> Self {
        // A part must fit into one shard.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(1024)
            .weight_capacity(CAPACITY)
            .build()
            .expect("the options are constants");
        Self(Cache::with_options(
            options,
            ByText,
            DefaultHashBuilder::default(),
            DefaultLifecycle::default(),
        ))
    }
}

impl SharedParts {
    /// Returns the shared part of a layer's `butane` or `ignition`.
    pub(crate) fn setting(&self, json: &RawJson, format: Format, files: &LocalFiles) -> Entry {
        // With the output of its templates, a config may pass a limit that neither of its parts does.
        if json.size() > MACHINE_SIZE.bytes {
            return None;
        }
        let fixed = json.fixed_part();
        // An Ignition config names no local file, so machines with different ones can still share it.
        let files = match format {
            Format::Butane { .. } => files,
            Format::Ignition => &LocalFiles::default(),
        };
        if fixed.size() < MIN_BYTES && files.looked_up().next().is_none() {
            return None;
        }
        self.get(("setting", &fixed, format, files), || {
            SharedPart::of_setting(&fixed, format, files)
        })
    }

    /// Returns the shared part of what `ignitionFrom` names.
    pub(crate) fn source(&self, source: &Source, is_templated: bool) -> Entry {
        if source.bytes().len() < MIN_BYTES && source.file().is_none() {
            return None;
        }
        self.get(("source", source.content_digest(), is_templated), || {
            SharedPart::of_source(source, is_templated)
        })
    }

    /// Returns these items of a layer's `files` as a shared part.
    pub(crate) fn files(&self, items: &[&ResolvedFile], inputs: &MachineInputs) -> Entry {
        let size = |item: &&ResolvedFile| {
            let named = inputs.content_of(item).map(|source| source.bytes().len());
            item.content.map(str::len).or(named).unwrap_or_default()
        };
        let bytes = items.iter().map(size).sum();
        if bytes < MIN_BYTES {
            return None;
        }
        let digests = items.iter().map(|item| {
            let named = inputs.content_of(item).map(Source::content_digest);
            (item.fixed, named)
        });
        self.get(("files", Vec::from_iter(digests)), || {
            SharedPart::of_files(items, inputs, bytes)
        })
    }

    /// Only those who want the same part wait while it is read.
    fn get(&self, key: impl Hash, read: impl FnOnce() -> Option<SharedPart>) -> Entry {
        let read = || Ok::<_, Infallible>(read().filter(|it| it.bytes >= MIN_BYTES).map(Arc::new));
        let Ok(entry) = self.0.get_or_insert_with(&Digest::of_fields(&key), read);
        entry
    }
}
