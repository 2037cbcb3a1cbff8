//! The ConfigValid condition.

use kindling_render::{Rendered, Renderer};
use kindling_schemas::diagnostic::summary;
use kindling_schemas::ignition::Spec;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Digest, Severity, World};

use crate::plan::{Planner, Verdict};

pub(super) fn judge(planner: &mut Planner, world: &World, inputs: &MachineInputs) -> Verdict {
    let (config, shared) = (&inputs.config, inputs.config.body.is_shared());
    let will_fetch = config
        .body
        .token
        .as_ref()
        .is_none_or(|state| state.ended.is_none());
    let asked_for = world.oldest_spec_beside(config).filter(|_| will_fetch);
    let (key, digest) = (&config.meta.key, Digest::of(&(inputs.digest(), asked_for)));
    if let Some((_, verdict)) = planner
        .validity
        .get(key)
        .filter(|(known, _)| *known == digest)
    {
        return verdict.clone();
    }
    let rendered = planner.renderer.machine(inputs);
    let verdict = match rendered.errors().next() {
        Some(first) => Verdict::no(first.reason, summary(rendered.errors())),
        None => {
            let too_new = asked_for
                .map(|spec| too_new(&planner.renderer, inputs, &rendered, spec))
                .unwrap_or_default();
            // A pool's warnings show on its shared BootConfig alone, or each edit would write to every machine.
            let warnings = if shared {
                summary(too_new.iter().chain(rendered.diagnostics()))
            } else {
                summary(too_new.iter().chain(rendered.own_diagnostics()))
            };
            Verdict::yes(
                if warnings.is_empty() {
                    "Valid"
                } else {
                    "Warnings"
                },
                warnings,
            )
        }
    };
    planner
        .validity
        .insert(key.clone(), (digest, verdict.clone()));
    verdict
}

/// What a machine that asks for this spec would be refused over.
fn too_new(
    renderer: &Renderer,
    inputs: &MachineInputs,
    rendered: &Rendered,
    spec: Spec,
) -> Vec<Diagnostic> {
    let mut errors = rendered.body(spec).err().unwrap_or_default();
    if let Some(pool) = inputs
        .pool
        .as_ref()
        .filter(|_| !errors.is_empty() && !inputs.config.body.is_shared())
    {
        let pools = renderer.pool(pool).body(spec).err().unwrap_or_default();
        errors.retain(|error| pools.iter().all(|pools| pools.message != error.message));
    }
    let warn = |error: Diagnostic| Diagnostic {
        severity: Severity::Warning,
        message: format!(
            "machines have lately asked for spec {spec}, and would get 503: {}",
            error.message
        ),
        ..error
    };
    errors.into_iter().map(warn).collect()
}
