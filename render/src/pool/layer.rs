//! A pool, merged and checked once for all its machines.

use std::sync::{Arc, OnceLock};

use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::ignition::types::{File, Unit};
use kindling_schemas::ignition::{self, Config, Spec};
use kindling_schemas::world::PoolInputs;
use kindling_schemas::{Diagnostic, ObjectRef};

use super::managed::{self, McdFiles};
use super::selected;
use crate::encoded::EncodedEntries;
use crate::entries::{config_of, files_mut, units_mut};
use crate::origin::{Origins, blame};
use crate::rules::PoolIndex;

/// The first layer of each machine in a pool.
pub(crate) struct PoolLayer {
    pub(crate) object: ObjectRef,
    /// The rendered config's name, or else the pool's with a hash of its inputs.
    pub(crate) revision: Arc<str>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) origins: Origins,
    /// The objects of `origins`, as diagnostics name them.
    pub(crate) object_names: Vec<String>,
    pub(crate) files: Vec<File>,
    pub(crate) units: Vec<Unit>,
    /// The config without its files and units. It is small, so each machine merges over a copy.
    pub(crate) rest: Config,
    /// The files for the node's daemon, if the Machine Config Operator manages the pool.
    pub(crate) mcd_files: Option<McdFiles>,
    pub(crate) index: PoolIndex,
    encoded: [OnceLock<EncodedEntries>; Spec::ALL.len()],
}

impl PoolLayer {
    /// Merges and validates a pool.
    pub(crate) fn render(inputs: &PoolInputs) -> Self {
        let object = inputs.pool.object_ref();
        let mut origins = Origins::default();
        let mut diagnostics = Vec::new();
        let (mut config, mcd_files) = match &inputs.managed {
            None => (
                selected::render(inputs, &mut origins, &mut diagnostics),
                None,
            ),
            Some(Ok(managed)) => {
                let (config, mcd_files) =
                    managed::render(managed, &object, &mut origins, &mut diagnostics);
                (config, Some(mcd_files))
            }
            Some(Err(missing)) => {
                diagnostics.push(missing.clone());
                (ignition::empty(), None)
            }
        };
        if !has_errors(&diagnostics) {
            let mut errors = ignition::validate(&config);
            errors.retain(Diagnostic::is_error);
            diagnostics.extend(blame(errors, &config, origins.entries.iter(), &object));
        }
        let operator_arguments = mcd_files.as_ref().map(|mcd_files| {
            let spec = mcd_files.rendered.body.spec();
            spec.kernel_arguments.unwrap_or_default()
        });
        Self {
            index: PoolIndex::new(
                &config,
                &origins,
                &diagnostics,
                operator_arguments.as_deref(),
            ),
            object,
            revision: match &mcd_files {
                Some(mcd_files) => mcd_files.rendered.meta.key.name.clone(),
                None => selected::revision(inputs).into(),
            },
            diagnostics,
            object_names: origins.objects.iter().map(ToString::to_string).collect(),
            origins,
            files: std::mem::take(files_mut(&mut config)),
            units: std::mem::take(units_mut(&mut config)),
            rest: config,
            mcd_files,
            encoded: Default::default(),
        }
    }

    /// Returns the files and units in this spec, which are encoded at the first call.
    pub(crate) fn encoded(&self, spec: Spec) -> &EncodedEntries {
        let with_file = |file: &File| {
            let file = match &self.mcd_files {
                Some(mcd_files) => mcd_files.file_at(file, spec),
                None => file.clone(),
            };
            let mut config = config_of(vec![file]);
            // In spec 2.2, how a file is written depends on the filesystems.
            let storage = self.rest.storage.as_ref();
            config.storage.get_or_insert_default().filesystems =
                storage.and_then(|storage| storage.filesystems.clone());
            config
        };
        let blame = |errors, config: &Config| {
            blame(errors, config, self.origins.entries.iter(), &self.object)
        };
        let files = self.files.iter().map(with_file);
        self.encoded[spec as usize]
            .get_or_init(|| EncodedEntries::new(spec, files, &self.units, blame))
    }
}
