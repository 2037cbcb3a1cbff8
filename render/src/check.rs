//! Every problem of a whole world.

use std::collections::BTreeSet;

use kindling_schemas::kinds::{BootConfig, BootProfile, Kind, MachineConfig, Pool};
use kindling_schemas::world::Layer;
use kindling_schemas::{Diagnostic, World};

use crate::origin::Origins;
use crate::{Renderer, host, layering};

/// Covers objects that no machine uses yet, too. A problem that many machines share is told once.
pub fn check(world: &World) -> BTreeSet<Diagnostic> {
    let renderer = Renderer::default();
    let mut problems: BTreeSet<_> = world.faults().iter().cloned().collect();
    let objects = Kind::ALL.iter().flat_map(|kind| world.all_any(*kind));
    problems.extend(objects.flat_map(|object| object.problems().iter().cloned()));
    let mut used = BTreeSet::new();
    for pool in world.all::<Pool>().filter_map(|pool| world.pool(&pool.meta.key.name).ok()) {
        used.extend(pool.machine_configs.iter().map(|config| config.to_string()));
        problems.extend(renderer.pool(&pool).diagnostics().cloned());
    }
    for config in world.all::<BootConfig>() {
        let inputs = world.inputs(config);
        used.extend(inputs.layers().into_iter().map(|layer| layer.object));
        problems.extend(renderer.machine(&inputs).own_diagnostics().iter().cloned());
    }
    let (mut unused, origins) = (Vec::new(), &mut Origins::default());
    for config in world.all::<MachineConfig>().filter(|config| !used.contains(&config.to_string())) {
        let value = &config.body.object["spec"]["config"];
        if value.is_object() {
            layering::read(value, &config.to_string(), "spec.config", origins, &mut unused);
        }
    }
    for profile in world.all::<BootProfile>().filter(|profile| !used.contains(&profile.to_string())) {
        let (object, settings) = (profile.to_string(), &profile.body.settings);
        if let Some(raw) = settings.ignition.as_ref().filter(|raw| !raw.is_empty()) {
            layering::read(&raw.to_value(), &object, "spec.ignition", origins, &mut unused);
        }
        host::render(&[Layer { object, field: "spec", settings }], &mut unused);
    }
    problems.extend(unused);
    problems
}
