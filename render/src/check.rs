//! Every problem of a whole world.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kindling_schemas::butane::LocalFiles;
use kindling_schemas::ignition::{self, Dialect, GzipBudget, Spec};
use kindling_schemas::kinds::{BootConfig, BootProfile, MachineConfig, Object, Pool};
use kindling_schemas::limits::MACHINE_SIZE;
use kindling_schemas::resolve::ResolvedMachine;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Key, Reason, Severity, World};
use serde_json::Value;

use crate::budget::Budget;
use crate::document::{Document, Keys};
use crate::rendered::Rendered;
use crate::renderer::Renderer;
use crate::rules::{self, Target};
use crate::{butane, butane_keys, files, host, layering, pool};

/// Returns every problem, including those of objects that no machine uses yet. A problem that many machines share
/// comes once.
///
/// With a spec, it adds what a boot image of that spec could not take.
pub fn check(world: &World, spec: Option<Spec>) -> BTreeSet<Diagnostic> {
    check_by_machine(world, spec).into_keys().collect()
}

/// Does as [`check`], and gives with each problem the BootConfigs that have it from their own layers.
pub fn check_by_machine(world: &World, spec: Option<Spec>) -> BTreeMap<Diagnostic, Vec<Key>> {
    let renderer = Renderer::default();
    let mut by_machine = BTreeMap::<_, Vec<_>>::new();
    let mut problems: BTreeSet<_> = world.load_errors().iter().cloned().collect();
    problems.extend(
        world
            .objects()
            .flat_map(|object| object.problems().iter().cloned()),
    );
    let unservable = |rendered: &Rendered| {
        spec.and_then(|spec| rendered.body(spec).err())
            .unwrap_or_default()
    };
    // A pool does not say which image it is for, so its machines tell, or else its shared BootConfig.
    let pools_of = |shared: bool| -> BTreeSet<String> {
        world
            .all::<BootConfig>()
            .filter(|config| config.body.is_shared() == shared)
            .filter_map(|config| config.body.pool().map(String::from))
            .collect()
    };
    let with_machines = pools_of(false);
    let with_shared = pools_of(true);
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
        let mut rendered = renderer.pool(&pool);
        let name = &*pool.pool.meta.key.name;
        if with_machines.contains(name) || with_shared.contains(name) {
            rendered.inherited.retain(Diagnostic::is_error);
        }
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
        let mut own = BTreeSet::from_iter(rendered.own_diagnostics().iter().cloned());
        own.extend(unservable(&rendered));
        own.extend(inputs.unsupported_compression());
        own.extend(spec.and_then(|spec| unreadable_pointer(&inputs, spec)));
        for problem in own {
            by_machine
                .entry(problem)
                .or_default()
                .push(inputs.config.meta.key.clone());
        }
        let body = &inputs.config.body;
        if !body.is_shared() || body.pool().is_none_or(|pool| !with_machines.contains(pool)) {
            problems.extend(rendered.inherited);
        }
    }
    for config in world
        .all::<MachineConfig>()
        .filter(|config| !used.contains(&config.object_ref()))
    {
        let found = check_unused_machine_config(world, &config, spec);
        let placed = found.into_iter().map(|problem| config.body.place(problem));
        problems.extend(placed.map(|problem| problem.of(&config)));
    }
    for profile in world
        .all::<BootProfile>()
        .filter(|profile| !used.contains(&profile.object_ref()))
    {
        let found = check_unused_profile(world, &profile, spec);
        problems.extend(found.into_iter().map(|problem| problem.of(&profile)));
    }
    // What a pool or an object has by itself is the same for every machine.
    by_machine.extend(problems.into_iter().map(|problem| (problem, Vec::new())));
    by_machine
}

/// Returns the problems of a plain Ignition config for a boot image of this spec. They name no object.
pub fn check_ignition(value: &Value, spec: Spec) -> Vec<Diagnostic> {
    let (translated, mut problems) = ignition::translate(value, spec);
    if translated.is_none() {
        return problems;
    }
    let mut parsed = ignition::parse_in(value, Dialect::Whole, None);
    parsed.diagnostics.clear();
    let accepted = layering::accept(parsed, "", &mut GzipBudget::default(), &mut problems);
    check_alone(accepted, "", Target::UNKNOWN, None, &mut problems);
    for problem in &mut problems {
        // A plain file is not served, so a stand-in for a child or a name is only a warning, as one for a CA is.
        if problem.reason == Reason::ChildNotAConfig || problem.reason == Reason::MissingField {
            problem.severity = Severity::Warning;
        }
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
    if config.body.config().is_object() {
        let parsed = pool::parse_machine_config(config, &mut problems);
        check_alone(
            parsed,
            pool::CONFIG_FIELD,
            Target::DEFAULT,
            spec,
            &mut problems,
        );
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
    problems.extend(check_profile(profile, spec));
    problems
}

/// Returns the problems that a profile's settings have by themselves. They may name no object.
pub fn check_profile(profile: &Arc<Object<BootProfile>>, spec: Option<Spec>) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    // With no machine to expand them for, this leaves out the settings that have templates.
    let mut alone = ResolvedMachine::default();
    alone.push(profile.object_ref(), "spec", profile.clone());
    let configs = alone.layers().iter().flat_map(|it| &it.settings().ignition);
    for json in configs.filter(|json| !json.is_empty()) {
        let field = "spec.ignition";
        let parsed = layering::parse(
            &json.to_value(),
            field,
            &mut GzipBudget::default(),
            &mut problems,
        );
        butane_keys::refuse(&mut problems);
        check_alone(parsed, field, Target::of(alone.host()), spec, &mut problems);
    }
    let configs = alone.layers().iter().flat_map(|it| &it.settings().butane);
    for json in configs.filter(|json| !json.is_empty()) {
        let found = check_butane_alone(
            &mut json.to_value(),
            profile.body.local_files(),
            Target::of(alone.host()),
            spec,
        );
        problems.extend(
            found
                .into_iter()
                .map(|problem| problem.under("spec.butane")),
        );
    }
    host::render(&alone, None, &mut problems);
    problems.extend(files::check_alone(&profile.body, &alone));
    problems
}

/// Checks a Butane config as a layer that is merged with nothing.
fn check_butane_alone(
    value: &mut Value,
    files: &dyn LocalFiles,
    target: Target,
    spec: Option<Spec>,
) -> Vec<Diagnostic> {
    let mut budget = Budget::new(MACHINE_SIZE);
    let mut problems = Vec::new();
    let read = butane::read(value, false, files, &mut budget, &mut problems);
    if let Some(Document {
        config,
        keys: Keys::Butane(translation),
    }) = read
    {
        // The problems name Ignition's fields, until the translation places them.
        let translated = Document {
            config,
            keys: Keys::Same,
        };
        let earlier = problems.len();
        check_alone(Some(translated), "", target, spec, &mut problems);
        let of_result = problems.split_off(earlier).into_iter();
        problems.extend(of_result.map(|problem| translation.place(problem)));
    }
    problems.extend(budget.exceeded());
    problems
}

/// Checks an Ignition config that is merged with nothing.
fn check_alone(
    parsed: Option<Document>,
    field: &str,
    target: Target,
    spec: Option<Spec>,
    problems: &mut Vec<Diagnostic>,
) {
    let Some(Document { mut config, keys }) = parsed else {
        return;
    };
    let unservable = spec.and_then(|spec| ignition::downgrade(&config, spec).err());
    let mut found = unservable.unwrap_or_default();
    layering::overwrite_by_default(&mut config);
    found.extend(rules::judge_alone(&config, &keys, problems, target));
    problems.extend(found.into_iter().map(|problem| problem.under(field)));
}

/// A boot image reads no newer spec than its own, and one of spec 3 does not read spec 2.
fn unreadable_pointer(inputs: &MachineInputs, image: Spec) -> Option<Diagnostic> {
    let pointer = inputs.pointer_spec();
    let machine = inputs.resolved();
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
