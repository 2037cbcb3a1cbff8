//! Every problem of a whole world.

use std::collections::BTreeSet;

use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::{BootConfig, BootProfile, Kind, MachineConfig, Pool};
use kindling_schemas::world::{Layer, MachineInputs};
use kindling_schemas::{Diagnostic, World};

use serde_json::Value;

use crate::origin::Origins;
use crate::{Rendered, Renderer, host, layering};

/// Covers objects that no machine uses yet, too. A problem that many machines share is told once.
///
/// With a spec, it adds what a boot image of that spec could not take.
pub fn check(world: &World, spec: Option<Spec>) -> BTreeSet<Diagnostic> {
    let renderer = Renderer::default();
    let mut problems: BTreeSet<_> = world.faults().iter().cloned().collect();
    let objects = Kind::ALL.iter().flat_map(|kind| world.all_any(*kind));
    problems.extend(objects.flat_map(|object| object.problems().iter().cloned()));
    let unservable = |rendered: &Rendered| {
        spec.and_then(|spec| rendered.body(spec).err())
            .unwrap_or_default()
    };
    let mut used = BTreeSet::new();
    for pool in world
        .all::<Pool>()
        .filter_map(|pool| world.pool(&pool.meta.key.name).ok())
    {
        used.extend(pool.machine_configs.iter().map(|config| config.to_string()));
        let rendered = renderer.pool(&pool);
        problems.extend(rendered.diagnostics().cloned().chain(unservable(&rendered)));
    }
    for config in world.all::<BootConfig>() {
        let inputs = world.inputs(config);
        used.extend(inputs.layers().into_iter().map(|layer| layer.object));
        let rendered = renderer.machine(&inputs);
        problems.extend(
            rendered
                .own_diagnostics()
                .iter()
                .cloned()
                .chain(unservable(&rendered)),
        );
        problems.extend(inputs.unsupported_compression());
        problems.extend(spec.and_then(|spec| unreadable_pointer(&inputs, spec)));
    }
    let mut unused = Vec::new();
    for config in world
        .all::<MachineConfig>()
        .filter(|config| !used.contains(&config.to_string()))
    {
        // What the Machine Config Operator renders is named by a pool, and not selected.
        if world.all::<Pool>().next().is_some() && !config.meta.key.name.starts_with("rendered-") {
            let (message, mend) = (
                "no pool selects it",
                "give it the labels of a pool's machineConfigSelector",
            );
            unused
                .push(Diagnostic::warning("Unused", "metadata.labels", message, mend).of(&config));
        }
        let value = &config.body.object["spec"]["config"];
        if value.is_object() {
            alone(value, &config.to_string(), "spec.config", spec, &mut unused);
        }
    }
    for profile in world
        .all::<BootProfile>()
        .filter(|profile| !used.contains(&profile.to_string()))
    {
        let (object, settings) = (profile.to_string(), &profile.body.settings);
        if world.all::<BootConfig>().next().is_some() {
            let (field, mend) = match profile.body.host_selector {
                Some(_) => (
                    "spec.hostSelector",
                    "match the host of a BootConfig that has kindling.dev/host-for",
                ),
                None => (
                    "spec.selector",
                    "match the labels of a BootConfig in the same namespace",
                ),
            };
            unused
                .push(Diagnostic::warning("Unused", field, "selects no machine", mend).of(&object));
        }
        if let Some(raw) = settings.ignition.as_ref().filter(|raw| !raw.is_empty()) {
            alone(&raw.to_value(), &object, "spec.ignition", spec, &mut unused);
        }
        host::render(
            &[Layer {
                object,
                field: "spec",
                settings,
            }],
            &mut unused,
        );
    }
    problems.extend(unused);
    problems
}

/// Checks a layer that is merged with nothing.
fn alone(
    value: &Value,
    object: &str,
    field: &str,
    spec: Option<Spec>,
    problems: &mut Vec<Diagnostic>,
) {
    let config = layering::read(
        value,
        object,
        field,
        &mut Default::default(),
        &mut Origins::default(),
        problems,
    );
    let errors = config
        .zip(spec)
        .and_then(|(config, spec)| ignition::downgrade(&config, spec).err());
    problems.extend(
        errors
            .into_iter()
            .flatten()
            .map(|error| error.under(field).of(object)),
    );
}

/// An image reads no newer spec than its own, and one of spec 3 does not read spec 2.
fn unreadable_pointer(inputs: &MachineInputs, image: Spec) -> Option<Diagnostic> {
    let pointer = inputs.pointer_spec();
    if pointer <= image && (pointer == Spec::V2_2) == (image == Spec::V2_2) {
        return None;
    }
    let message = format!("a boot image of spec {image} cannot read a pointer of spec {pointer}");
    let error = Diagnostic::error(
        "PointerUnreadable",
        "pointer.ignitionVersion",
        message,
        format!("set it to {image}"),
    );
    let layers = inputs.layers();
    let sets_it = |layer: &&Layer| {
        layer
            .settings
            .pointer
            .as_ref()
            .is_some_and(|p| p.ignition_version.is_some())
    };
    let layer = layers.iter().rfind(sets_it).or(layers.last())?;
    Some(error.under(layer.field).of(&layer.object))
}
