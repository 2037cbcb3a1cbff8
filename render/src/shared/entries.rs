//! The files and units of one config, which a machine borrows unless another layer touches them.

use std::sync::{Arc, OnceLock};

use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::ignition::types::{File, Unit};
use kindling_schemas::ignition::{self, Config, MAX_UNIT_NAME, Spec};
use sha2::{Digest as _, Sha256};

use crate::document::Keys;
use crate::encoded::EncodedEntries;
use crate::entries::{PerList, config_of, files_mut, has_items, units_mut};
use crate::rules::{self, Index, Target};
use crate::{host, layering};

/// Files and units that are valid together.
pub(crate) struct SharedEntries {
    pub(crate) files: Vec<File>,
    pub(crate) units: Vec<Unit>,
    /// The index of the whole config that they were taken from.
    pub(crate) index: Index,
    /// A hash of the entries that is the same in every spec.
    pub(crate) hash: [u8; 32],
    encoded: [OnceLock<EncodedEntries>; Spec::ALL.len()],
}

/// One machine's use of [`SharedEntries`].
pub(crate) struct SharedUse {
    pub(crate) entries: Arc<SharedEntries>,
    /// The position, among the machine's configs, of the one that the entries were taken from.
    pub(crate) config: usize,
    /// The positions of the files and of the units that were put back there, to be merged for this machine alone.
    pub(crate) taken: PerList<Vec<usize>>,
    /// How many of the machine's own files and units come before these.
    pub(crate) preceding: PerList<usize>,
}

impl SharedEntries {
    /// Takes the entries that can be shared out of a config, unless that has an error when it is merged with nothing.
    pub(super) fn take_from(config: &mut Config) -> Option<Self> {
        let alone = as_served(config.clone());
        let is_broken = has_errors(&ignition::validate(&alone))
            || has_errors(&rules::judge_alone(
                &alone,
                &Keys::Unknown,
                &[],
                Target::UNKNOWN,
            ));
        // The index leaves out a unit with a longer name, so its repeat among the templates would not be found.
        let has_long_name = |unit: &Unit| unit.name.len() > MAX_UNIT_NAME;
        if is_broken || units_mut(config).iter().any(has_long_name) {
            return None;
        }
        let index = Index::of(config);
        let files = Vec::from_iter(files_mut(config).extract_if(.., |file| can_be_shared(file)));
        let units = std::mem::take(units_mut(config));
        Some(Self {
            hash: Sha256::digest(serde_json::to_vec(&(&files, &units)).ok()?).into(),
            files,
            units,
            index,
            encoded: Default::default(),
        })
    }

    /// Returns the entries in this spec, which are encoded at the first call. Their errors name no object.
    pub(crate) fn encoded(&self, spec: Spec) -> &EncodedEntries {
        let with_file = |file: &File| as_served(config_of(vec![file.clone()]));
        let files = self.files.iter().map(with_file);
        self.encoded[spec as usize]
            .get_or_init(|| EncodedEntries::new(spec, files, &self.units, |errors, _| errors))
    }
}

/// Returns what a config becomes if no other layer touches its entries.
fn as_served(config: Config) -> Config {
    let mut merged = layering::overlay(ignition::empty(), config);
    layering::overwrite_by_default(&mut merged);
    merged
}

/// The other files are looked at for each machine: appends count against its limits, keyfiles decide whether it
/// keeps its provider's address, and the index does not follow a deeper path to its end.
fn can_be_shared(file: &File) -> bool {
    !has_items(&file.append)
        && host::keyfile_name(&file.path).is_none()
        && file.path.matches('/').count() < rules::MAX_DEPTH
}
