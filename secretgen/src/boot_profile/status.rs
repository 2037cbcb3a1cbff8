//! Judges a profile, and decides when its status is written.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kindling_render::{Renderer, check_profile};
use kindling_schemas::kinds::{BootProfile, BootProfileStatus, Object};
use kindling_schemas::lifetime::later;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{ConditionType, Diagnostic, Reason, World, Write};
use serde_json::json;

use super::selections::{Selections, Verdict};
use crate::condition::ConditionState;
use crate::plan::Plan;
use crate::validity::{failure, is_in_files_or_sources};

/// A change of the count or of a message is written this long after the last write, at the earliest.
const COUNT_INTERVAL: SignedDuration = SignedDuration::from_secs(10);
/// A deployment may be waiting for a change between valid and invalid, so that has a shorter interval.
const VALIDITY_INTERVAL: SignedDuration = SignedDuration::from_secs(1);

/// What a profile's task takes from the cache.
pub(crate) struct ProfileInputs {
    profile: Arc<Object<BootProfile>>,
    /// A made-up machine, by which the sources of a profile that selects no real one are checked.
    pub(crate) alone: Option<MachineInputs>,
}

impl ProfileInputs {
    pub(crate) fn gather(
        world: &World,
        selections: &Selections,
        profile: Arc<Object<BootProfile>>,
    ) -> Self {
        let selection = selections.profiles.get(&profile.meta.key);
        let is_unused = selection.is_none_or(|it| it.machines.is_empty());
        let alone = (is_unused && !profile.body.has_templates())
            .then(|| world.inputs_of_profile(profile.clone()));
        Self { profile, alone }
    }
}

/// Plans the status of a profile whose machines have all been looked at.
pub(crate) fn plan(
    inputs: &ProfileInputs,
    selections: &mut Selections,
    renderer: &Renderer,
    now: Timestamp,
) -> Plan {
    let profile = &inputs.profile;
    let Some(selection) = selections.profiles.get_mut(&profile.meta.key) else {
        return Plan::default();
    };
    let (stored, generation) = (profile.body.status(), profile.meta.generation);
    let ready = judge(inputs, &selection.machines, renderer);
    let date = |kind, state: ConditionState| state.dated(kind, &stored.conditions, generation, now);
    let mut conditions = vec![date(ConditionType::Ready, ready.clone())];
    if !ready.is_true {
        let stalled = ConditionState::ok(ready.reason, ready.message);
        conditions.push(date(ConditionType::Stalled, stalled));
    }
    let desired = BootProfileStatus {
        observed_generation: Some(generation),
        machines: i64::try_from(selection.machines.len()).ok(),
        conditions,
    };
    if desired == *stored {
        return Plan::default();
    }
    let due = match selection.written_at {
        // Each edit is answered at once, and a clock that has been set back delays nothing.
        Some(last) if stored.observed_generation == Some(generation) && last <= now => {
            let is_as_valid = is_stalled(stored) == is_stalled(&desired);
            later(
                last,
                if is_as_valid {
                    COUNT_INTERVAL
                } else {
                    VALIDITY_INTERVAL
                },
            )
        }
        _ => now,
    };
    if now < due {
        return Plan::default().requeued_at(Some(due));
    }
    selection.written_at = Some(now);
    Plan::writing([Write::patch_status(profile, json!(desired))])
}

fn is_stalled(status: &BootProfileStatus) -> bool {
    let mut conditions = status.conditions.iter();
    conditions.any(|it| it.kind == ConditionType::Stalled)
}

/// Returns the condition Ready.
fn judge(
    inputs: &ProfileInputs,
    machines: &BTreeMap<Arc<str>, Verdict>,
    renderer: &Renderer,
) -> ConditionState {
    let profile = &inputs.profile;
    let failure = failure_among(&profile.problems).or_else(|| {
        if machines.is_empty() {
            failure_alone(inputs, renderer)
        } else {
            failure_for(machines)
        }
    });
    let is_unexpanded =
        profile.body.has_templates() && machines.values().all(|it| *it == Verdict::Unknown);
    match failure {
        Some(failure) => failure,
        None if is_unexpanded => ConditionState::ok(
            Reason::NotChecked,
            "its templates are judged once it selects a machine that has its host and addresses",
        ),
        None => ConditionState::ok(Reason::Valid, ""),
    }
}

fn failure_among(problems: &[Diagnostic]) -> Option<ConditionState> {
    failure(&Vec::from_iter(problems.iter().filter(|it| it.is_error())))
}

fn failure_alone(inputs: &ProfileInputs, renderer: &Renderer) -> Option<ConditionState> {
    let profile = &inputs.profile;
    let own = check_profile(profile, None).into_iter();
    let mut problems = Vec::from_iter(own.map(|problem| problem.of(profile)));
    if let Some(machine) = &inputs.alone {
        // The made-up machine's other errors may come from what it lacks, such as a MAC address or a cluster.
        let is_about_content = |error: &&Diagnostic| is_in_files_or_sources(machine, error);
        let rendered = renderer.machine(machine);
        problems.extend(rendered.errors().filter(is_about_content).cloned());
    }
    failure_among(&problems)
}

/// A machine that has joined may lack a value that only later ones need, so it counts only if no machine is sound.
fn failure_for(machines: &BTreeMap<Arc<str>, Verdict>) -> Option<ConditionState> {
    let suits_some = machines.values().any(|it| *it == Verdict::Sound);
    let mut broken = machines.iter().filter_map(|(name, verdict)| match verdict {
        Verdict::Broken { errors, has_joined } if !(*has_joined && suits_some) => {
            Some((name, errors))
        }
        _ => None,
    });
    let (name, errors) = broken.next()?;
    let message = match broken.count() {
        0 => format!("for {name}: {}", errors.message),
        more => format!("for {name} and {more} more: {}", errors.message),
    };
    Some(ConditionState::failed(&errors.reason, message))
}
