//! The ConfigValid condition, for which the controller renders each machine's config.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use kindling_render::{Rendered, Renderer};
use kindling_schemas::diagnostic::summary;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::Kind;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Digest, Key, Reason, Severity};

use crate::condition::{ConditionState, is_wait};

/// What rendering a machine's config has shown.
pub(crate) struct Validity {
    /// This becomes ConfigValid.
    pub(crate) state: ConditionState,
    /// Each profile that is at fault, with its errors.
    pub(crate) broken_profiles: BTreeMap<Key, ConditionState>,
}

/// Remembers each BootConfig's result, with the digest of the inputs that it is for.
#[derive(Default)]
pub(crate) struct ValidityCache {
    pub(crate) renderer: Renderer,
    results: HashMap<Key, (Digest, Validity)>,
}

impl ValidityCache {
    /// `oldest_spec` is the oldest Ignition spec that similar machines have lately asked for.
    pub(crate) fn check(&mut self, inputs: &MachineInputs, oldest_spec: Option<Spec>) -> &Validity {
        let digest = Digest::of(&(inputs.digest(), oldest_spec));
        let entry = match self.results.entry(inputs.config.meta.key.clone()) {
            Entry::Occupied(known) if known.get().0 == digest => known,
            entry => entry.insert_entry((digest, validate(&self.renderer, inputs, oldest_spec))),
        };
        &entry.into_mut().1
    }

    pub(crate) fn forget(&mut self, key: &Key) {
        self.results.remove(key);
    }
}

/// Returns the failure that these errors amount to, if there are any.
pub(crate) fn failure(errors: &[&Diagnostic]) -> Option<ConditionState> {
    let reason = errors.first()?.reason;
    Some(ConditionState::failed(
        reason,
        summary(errors.iter().copied()),
    ))
}

fn validate(renderer: &Renderer, inputs: &MachineInputs, oldest_spec: Option<Spec>) -> Validity {
    let rendered = renderer.machine(inputs);
    let mut errors = Vec::from_iter(rendered.errors());
    // The first error gives the reason, so a wait would hide those that no host or address can end.
    if errors.first().is_some_and(|it| is_wait(it.reason)) {
        errors.sort_by_key(|error| !outlasts_a_wait(inputs, error));
    }
    let mut by_profile = BTreeMap::<_, Vec<_>>::new();
    for error in &errors {
        if let Some(profile) = inputs.profile_at_fault(error) {
            by_profile.entry(profile).or_default().push(*error);
        }
    }
    Validity {
        state: failure(&errors).unwrap_or_else(|| valid(renderer, inputs, &rendered, oldest_spec)),
        broken_profiles: by_profile
            .into_iter()
            .filter_map(|(profile, errors)| Some((profile, failure(&errors)?)))
            .collect(),
    }
}

/// Returns whether an error stays when the host or the address has arrived. Those may define a template's names.
fn outlasts_a_wait(inputs: &MachineInputs, error: &Diagnostic) -> bool {
    let field = error.field_path();
    let is_in_config = ["spec.butane", "spec.ignition", "spec.pool"]
        .iter()
        .any(|start| field.starts_with(start));
    let is_in_pool = error
        .object_ref()
        .is_some_and(|it| matches!(it.kind, Kind::Pool | Kind::MachineConfig));
    (is_in_config || is_in_pool || is_in_files_or_sources(inputs, error))
        && error.reason != Reason::UndefinedName
}

/// Returns whether an error is in `files` or `ignitionFrom`, or inside what they name.
pub(crate) fn is_in_files_or_sources(inputs: &MachineInputs, error: &Diagnostic) -> bool {
    let field = error.field_path();
    field.starts_with("spec.files")
        || field.starts_with("spec.ignitionFrom")
        || inputs.all_sources().any(|it| it.object() == error.object)
}

/// Returns ConfigValid for a config with no error.
fn valid(
    renderer: &Renderer,
    inputs: &MachineInputs,
    rendered: &Rendered,
    oldest_spec: Option<Spec>,
) -> ConditionState {
    let too_new = oldest_spec
        .map(|spec| too_new(renderer, inputs, rendered, spec))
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
