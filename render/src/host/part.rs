//! What one setting adds to a machine's config.

use kindling_schemas::ignition::types::{File, Unit};
use kindling_schemas::ignition::{self, Config};
use kindling_schemas::resolve::Origin;

use crate::entries::{files_mut, units_mut};
use crate::origin::Provenance;

/// The config that one setting becomes.
pub(crate) struct Part {
    /// The setting, in the last layer that contributed to it. The config is merged as a part of that layer.
    pub(crate) origin: Origin,
    pub(crate) config: Config,
    pub(crate) provenance: Provenance,
}

impl Part {
    /// Makes a part with these files. The caller may add other entries to its config.
    pub(super) fn new(origin: Origin, files: impl IntoIterator<Item = File>) -> Self {
        let mut config = ignition::empty();
        for file in files {
            files_mut(&mut config).push(file);
        }
        Self {
            origin,
            config,
            provenance: Provenance::Generated,
        }
    }

    /// Adds a unit that is enabled.
    pub(super) fn add_unit(&mut self, name: &str, contents: String) {
        units_mut(&mut self.config).push(enabled_unit(name, contents));
    }
}

/// Returns a unit with this text, which Ignition is to enable.
pub(crate) fn enabled_unit(name: &str, contents: String) -> Unit {
    Unit {
        contents: Some(contents),
        enabled: Some(true),
        ..Unit::new(name.to_owned())
    }
}
