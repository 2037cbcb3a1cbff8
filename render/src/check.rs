//! Every problem of a whole world.

use std::collections::BTreeSet;
use std::sync::Arc;

use kindling_schemas::ignition::{self, GzipBudget, Spec};
use kindling_schemas::kinds::{BootConfig, BootProfile, Kind, MachineConfig, Object, Pool};
use kindling_schemas::resolve::ResolvedMachine;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Reason, World};
use serde_json::Value;

use crate::rendered::Rendered;
use crate::renderer::Renderer;
use crate::{host, layering};

/// Returns every problem, including those of objects that no machine uses yet. A problem that many machines share
/// comes once.
///
/// With a spec, it adds what a boot image of that spec could not take.
pub fn check(world: &World, spec: Option<Spec>) -> BTreeSet<Diagnostic> {
    let renderer = Renderer::default();
    let mut problems: BTreeSet<_> = world.load_errors().iter().cloned().collect();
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
        used.extend(
            pool.machine_configs
                .iter()
                .map(|config| config.object_ref()),
        );
        let rendered = renderer.pool(&pool);
        problems.extend(rendered.diagnostics().cloned().chain(unservable(&rendered)));
    }
    for config in world.all::<BootConfig>() {
        let inputs = world.inputs(config);
        used.extend(
            inputs
                .resolved()
                .layers()
                .iter()
                .map(|layer| layer.origin.object.clone()),
        );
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
    for config in world
        .all::<MachineConfig>()
        .filter(|config| !used.contains(&config.object_ref()))
    {
        let found = check_unused_machine_config(world, &config, spec);
        problems.extend(found.into_iter().map(|problem| problem.of(&config)));
    }
    for profile in world
        .all::<BootProfile>()
        .filter(|profile| !used.contains(&profile.object_ref()))
    {
        let found = check_unused_profile(world, &profile, spec);
        problems.extend(found.into_iter().map(|problem| problem.of(&profile)));
    }
    problems
}

fn check_unused_machine_config(
    world: &World,
    config: &Object<MachineConfig>,
    spec: Option<Spec>,
) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    // What the Machine Config Operator renders is named by a pool, and not selected.
    if world.all::<Pool>().next().is_some() && !config.meta.key.name.starts_with("rendered-") {
        let hint = "give it the labels of a pool's machineConfigSelector";
        problems.push(Diagnostic::warning(
            Reason::Unused,
            "metadata.labels",
            "no pool selects it",
            hint,
        ));
    }
    let value = &config.body.object["spec"]["config"];
    if value.is_object() {
        check_alone(value, "spec.config", spec, &mut problems);
    }
    problems
}

fn check_unused_profile(
    world: &World,
    profile: &Arc<Object<BootProfile>>,
    spec: Option<Spec>,
) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    if world.all::<BootConfig>().next().is_some() {
        let (field, hint) = match profile.body.host_selector {
            Some(_) => (
                "spec.hostSelector",
                "match the host of a BootConfig that has kindling.dev/host-for",
            ),
            None => (
                "spec.selector",
                "match the labels of a BootConfig in the same namespace",
            ),
        };
        problems.push(Diagnostic::warning(
            Reason::Unused,
            field,
            "selects no machine",
            hint,
        ));
    }
    // With no machine to expand them for, this leaves out the settings that have templates.
    let mut alone = ResolvedMachine::default();
    alone.push(profile.object_ref(), "spec", profile.clone());
    let configs = alone.layers().iter().flat_map(|it| &it.settings().ignition);
    for json in configs.filter(|json| !json.is_empty()) {
        check_alone(&json.to_value(), "spec.ignition", spec, &mut problems);
    }
    host::render(&alone, None, &mut problems);
    problems
}

/// Checks an Ignition config that is merged with nothing.
fn check_alone(value: &Value, field: &str, spec: Option<Spec>, problems: &mut Vec<Diagnostic>) {
    let parsed = layering::parse(value, field, &mut GzipBudget::default(), problems);
    if let Some(((config, _), spec)) = parsed.zip(spec)
        && let Err(errors) = ignition::downgrade(&config, spec)
    {
        problems.extend(errors.into_iter().map(|error| error.under(field)));
    }
}

/// A boot image reads no newer spec than its own, and one of spec 3 does not read spec 2.
fn unreadable_pointer(inputs: &MachineInputs, image: Spec) -> Option<Diagnostic> {
    let (pointer, machine) = (inputs.pointer_spec(), inputs.resolved());
    if pointer <= image && (pointer == Spec::V2_2) == (image == Spec::V2_2) {
        return None;
    }
    let origin = match machine.pointer_spec() {
        Some(given) => given.origin,
        None => machine
            .layers()
            .last()?
            .origin
            .at("pointer.ignitionVersion"),
    };
    let message = format!("a boot image of spec {image} cannot read a pointer of spec {pointer}");
    Some(origin.error(
        Reason::PointerUnreadable,
        message,
        format!("set it to {image}"),
    ))
}
