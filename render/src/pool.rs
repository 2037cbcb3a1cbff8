//! A pool's layer: its MachineConfigs, merged in the Machine Config Operator's order.

use std::sync::OnceLock;

use kindling_schemas::Diagnostic;
use kindling_schemas::diagnostic::has_errors;
use kindling_schemas::ignition::types::{File, Unit};
use kindling_schemas::ignition::{self, Config, Spec};
use kindling_schemas::world::PoolInputs;

use crate::body::Encoded;
use crate::layering::{self, files_mut, units_mut};
use crate::origin::{Origins, blame};

const ROLE: &str = "machineconfiguration.openshift.io/role";

pub(crate) struct PoolLayer {
    pub(crate) object: String,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) origins: Origins,
    pub(crate) files: Vec<File>,
    pub(crate) units: Vec<Unit>,
    /// All but the files and units. It is small, so each machine merges over a copy.
    pub(crate) rest: Config,
    encoded: [OnceLock<Encoded>; Spec::ALL.len()],
}

impl PoolLayer {
    pub(crate) fn render(inputs: &PoolInputs) -> Self {
        let object = inputs.pool.to_string();
        let (mut origins, mut diagnostics) = (Origins::default(), inputs.pool.problems.clone());
        if inputs.machine_configs.is_empty() && !has_errors(&diagnostics) {
            let mend = format!("match the labels of at least one, such as matchLabels: {{{ROLE}: worker}}");
            let field = "spec.machineConfigSelector";
            diagnostics
                .push(Diagnostic::error("PoolEmpty", field, "selects no MachineConfig", mend).of(&object));
        }
        // The worker's come first, so that a custom pool's own win whatever their names.
        let mut machine_configs: Vec<_> = inputs.machine_configs.iter().collect();
        machine_configs.sort_by_key(|config| config.meta.label(ROLE) != Some("worker"));
        let mut config = ignition::empty();
        for machine_config in machine_configs {
            diagnostics.extend(machine_config.problems.iter().cloned());
            let value = &machine_config.body.object["spec"]["config"];
            let name = machine_config.to_string();
            if value.is_object()
                && let Some(layer) =
                    layering::read(value, &name, "spec.config", &mut origins, &mut diagnostics)
            {
                config = layering::overlay(config, layer);
            }
        }
        layering::overwrite_by_default(&mut config);
        if !has_errors(&diagnostics) {
            let errors = ignition::validate(&config).into_iter().filter(Diagnostic::is_error);
            diagnostics.extend(errors.map(|error| blame(error, &config, &[&origins], &object)));
        }
        let files = std::mem::take(files_mut(&mut config));
        let units = std::mem::take(units_mut(&mut config));
        Self { object, diagnostics, origins, files, units, rest: config, encoded: Default::default() }
    }

    pub(crate) fn encoded(&self, spec: Spec) -> &Encoded {
        self.encoded[spec as usize].get_or_init(|| Encoded::new(self, spec))
    }
}
