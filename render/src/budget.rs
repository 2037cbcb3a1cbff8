//! What is left of a machine's limits while its layers are read.

use kindling_schemas::ignition::types::File;
use kindling_schemas::ignition::{Config, GzipBudget};
use kindling_schemas::limits::{self, MACHINE_SIZE, MAX_GZIP_MIB, MAX_SOURCES, Size};
use kindling_schemas::{Diagnostic, Reason, manifest};

use crate::entries::{files, filesystems};

/// Spec 2.2 names the filesystem of each file, for which every filesystem is tried.
const MAX_FILESYSTEMS: usize = 256;

/// The budget that all layers and sources of one machine share.
pub(crate) struct Budget {
    pub(crate) text: manifest::Budget,
    pub(crate) gzip: GzipBudget,
    /// How many documents the sources have held so far.
    pub(crate) documents: usize,
}

impl Budget {
    /// Makes a budget that allows the sources this much.
    pub(crate) fn new(sources: Size) -> Self {
        Self {
            text: manifest::Budget::new(sources.bytes, sources.nodes),
            gzip: GzipBudget::new("the payloads of a machine's layers", MAX_GZIP_MIB),
            documents: 0,
        }
    }

    /// Adds what reading a shared part has cost.
    pub(crate) fn spend_as(&mut self, other: &Self) {
        let Size { bytes, nodes } = other.text.spent();
        // `exceeded` reports it.
        let _ = self.text.spend(bytes, nodes);
        self.gzip.spend_as(&other.gzip);
        self.documents += other.documents;
    }

    /// Returns the error for the limit that has been passed, if one has. It quotes nothing.
    pub(crate) fn exceeded(&self) -> Option<Diagnostic> {
        if self.text.is_exceeded() {
            Some(limits::machine_too_large())
        } else if self.documents > MAX_SOURCES {
            Some(limits::too_many_sources())
        } else {
            let error = self.gzip.exceeded()?;
            Some(Diagnostic {
                field: String::new(),
                ..error
            })
        }
    }
}

/// Refuses a merged config that would cost far more than its size to write in spec 2.2.
pub(crate) fn check_merged(config: &Config) -> Option<Diagnostic> {
    if filesystems(config).len() > MAX_FILESYSTEMS {
        let field = format!("storage.filesystems[{MAX_FILESYSTEMS}]");
        let message =
            format!("the layers have more than the limit of {MAX_FILESYSTEMS} filesystems");
        return Some(Diagnostic::error(
            Reason::LimitExceeded,
            field,
            message,
            "remove some",
        ));
    }
    let mut repeated = 0;
    let index = files(config).iter().position(|file| {
        repeated += repeated_bytes(file);
        repeated > MACHINE_SIZE.bytes
    })?;
    Some(limits::machine_too_large().under(&format!("storage.files[{index}].append")))
}

/// In spec 2.2 each append is an entry of its own, which repeats the file's path and owner.
fn repeated_bytes(file: &File) -> usize {
    let user = file.user.iter().flat_map(|user| &user.name);
    let group = file.group.iter().flat_map(|group| &group.name);
    let names: usize = user.chain(group).chain([&file.path]).map(String::len).sum();
    names * file.append.as_ref().map_or(0, Vec::len)
}
