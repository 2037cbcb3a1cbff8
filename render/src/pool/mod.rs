//! A pool's layer: what its selector matches, or else the config that the Machine Config Operator rendered.

mod drift;
mod go_json;
mod joining;
mod managed;
mod selected;

use std::sync::{Arc, OnceLock};

use kindling_schemas::Diagnostic;
use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::ignition::types::{File, Unit};
use kindling_schemas::ignition::{self, Config, Spec};
use kindling_schemas::world::PoolInputs;

pub(crate) use self::drift::{changed_entries, passing_keys};
pub(crate) use self::joining::unexpected_addresses;
use self::managed::Handover;
pub(crate) use self::selected::apply_outside_pool;
use crate::body::Encoded;
use crate::layering::{files_mut, units_mut};
use crate::origin::{Origins, blame};

pub(crate) struct PoolLayer {
    pub(crate) object: String,
    /// The rendered config's name, or else the pool's with a hash of its inputs.
    pub(crate) revision: Arc<str>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) origins: Origins,
    pub(crate) files: Vec<File>,
    pub(crate) units: Vec<Unit>,
    /// All but the files and units. It is small, so each machine merges over a copy.
    pub(crate) rest: Config,
    /// Present when the Machine Config Operator manages the pool.
    pub(crate) handover: Option<Handover>,
    encoded: [OnceLock<Encoded>; Spec::ALL.len()],
}

impl PoolLayer {
    pub(crate) fn render(inputs: &PoolInputs) -> Self {
        let object = inputs.pool.to_string();
        let (mut origins, mut diagnostics) = (Origins::default(), Vec::new());
        let (mut config, handover) = match &inputs.managed {
            None => (
                selected::render(inputs, &mut origins, &mut diagnostics),
                None,
            ),
            Some(Ok(managed)) => {
                let (config, handover) =
                    managed::render(managed, &object, &mut origins, &mut diagnostics);
                (config, Some(handover))
            }
            Some(Err(missing)) => {
                diagnostics.push(missing.clone());
                (ignition::empty(), None)
            }
        };
        if !has_errors(&diagnostics) {
            let mut errors = ignition::validate(&config);
            errors.retain(Diagnostic::is_error);
            diagnostics.extend(blame(errors, &config, &[&origins], &object));
        }
        let revision = match &handover {
            Some(handover) => handover.rendered.meta.key.name.clone(),
            None => selected::revision(inputs).into(),
        };
        let files = std::mem::take(files_mut(&mut config));
        let units = std::mem::take(units_mut(&mut config));
        let encoded = Default::default();
        Self {
            object,
            revision,
            diagnostics,
            origins,
            files,
            units,
            rest: config,
            handover,
            encoded,
        }
    }

    pub(crate) fn encoded(&self, spec: Spec) -> &Encoded {
        self.encoded[spec as usize].get_or_init(|| Encoded::new(self, spec))
    }
}
