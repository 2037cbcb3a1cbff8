//! The ConfigValid condition, for which the controller renders each machine's config.

use std::collections::HashMap;

use kindling_render::{Rendered, Renderer};
use kindling_schemas::diagnostic::summary;
use kindling_schemas::ignition::Spec;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Digest, Key, Reason, Severity};

use crate::condition::ConditionState;

/// Remembers each BootConfig's result, with the digest of the inputs that it is for.
#[derive(Default)]
pub(crate) struct ValidityCache {
    renderer: Renderer,
    results: HashMap<Key, (Digest, ConditionState)>,
}

impl ValidityCache {
    /// `oldest_spec` is the oldest Ignition spec that similar machines have lately asked for.
    pub(crate) fn check(
        &mut self,
        inputs: &MachineInputs,
        oldest_spec: Option<Spec>,
    ) -> ConditionState {
        let (key, digest) = (
            &inputs.config.meta.key,
            Digest::of(&(inputs.digest(), oldest_spec)),
        );
        if let Some((_, state)) = self.results.get(key).filter(|(known, _)| *known == digest) {
            return state.clone();
        }
        let state = validate(&self.renderer, inputs, oldest_spec);
        self.results.insert(key.clone(), (digest, state.clone()));
        state
    }

    pub(crate) fn forget(&mut self, key: &Key) {
        self.results.remove(key);
    }
}

fn validate(
    renderer: &Renderer,
    inputs: &MachineInputs,
    oldest_spec: Option<Spec>,
) -> ConditionState {
    let rendered = renderer.machine(inputs);
    if let Some(first) = rendered.errors().next() {
        return ConditionState::failed(first.reason, summary(rendered.errors()));
    }
    let too_new = oldest_spec
        .map(|spec| too_new(renderer, inputs, &rendered, spec))
        .unwrap_or_default();
    // A pool's warnings show on its shared BootConfig alone, or each edit would write to every machine.
    let warnings = if inputs.config.body.is_shared() {
        summary(too_new.iter().chain(rendered.diagnostics()))
    } else {
        summary(too_new.iter().chain(rendered.own_diagnostics()))
    };
    let reason = if warnings.is_empty() {
        Reason::Valid
    } else {
        Reason::Warnings
    };
    ConditionState::ok(reason, warnings)
}

/// Returns, as warnings, the errors that a machine would get if it asked for this spec.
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
