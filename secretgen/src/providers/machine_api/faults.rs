//! Why a Machine will not boot from a Secret of Kindling's, as an Event and as a finding.

use kindling_schemas::kinds::{Machine, Object};
use kindling_schemas::{Reason, Write, names};

use super::{in_control_plane_set, names_placeholder, wants_own_secret};
use crate::finding::Finding;
use crate::providers::ProviderMachine;

pub(in crate::providers) const OVERRIDDEN: &str =
    "the item user-data in spec.providerSpec.value.gcpMetadata takes the Secret's place; remove it";
pub(in crate::providers) const FAILS_WITHOUT_SECRET: &str = "its provider fails a Machine for good whose Secret does not exist yet; \
    name the pool's Secret, or create a BootConfig first and then a Machine of that name which names NAME-user-data";

/// Returns the Event that says why a Machine that asks for a Secret of its own will not boot from one.
pub(super) fn warning(machine: &Object<Machine>) -> Option<Write> {
    let body = &machine.body;
    let has_own = wants_own_secret(machine);
    let (reason, message) = if in_control_plane_set(machine) && names_placeholder(machine) {
        let message = "its ControlPlaneMachineSet would replace a Machine with a Secret of its own for ever; \
                       name the pool's Secret in the set's template";
        (Reason::ControlPlaneMachineSet, message.into())
    } else if body.user_data_overridden && has_own {
        (Reason::UserDataOverridden, OVERRIDDEN.into())
    } else if fails_while_waiting(machine) {
        (Reason::FailsWithoutSecret, FAILS_WITHOUT_SECRET.into())
    } else {
        let stray = body
            .misplaced
            .as_ref()
            .filter(|stray| stray.name == names::PLACEHOLDER_SECRET && !has_own)?;
        let message = format!(
            "its provider does not read spec.providerSpec.value.{}; name the Secret in {}",
            stray.field,
            body.reference_field()
        );
        (Reason::WrongField, message)
    };
    Some(Write::event(machine, true, reason.as_str(), &message))
}

/// Returns why a Machine will not boot from a Secret of Kindling's, whether or not it asks for its own.
pub(super) fn problem(machine: &Object<Machine>, observed: &ProviderMachine) -> Option<Finding> {
    let body = &machine.body;
    if body.user_data_overridden {
        let cause = "the item user-data in its gcpMetadata takes the Secret's place";
        let finding = Finding::new(Reason::UserDataOverridden, cause, "remove the item");
        Some(finding.blocking_if(observed.boot_config.is_some()))
    } else if observed.secret.is_none() && observed.boot_config.is_none() {
        let reason = if body.misplaced.is_some() {
            Reason::WrongField
        } else {
            Reason::NoUserData
        };
        let hint = format!(
            "name one in spec.providerSpec.value.{}",
            body.reference_field()
        );
        Some(Finding::new(
            reason,
            "the Machine names no Secret that its provider reads",
            hint,
        ))
    } else if observed.awaits_secret && in_control_plane_set(machine) {
        let cause = "a Machine of such a set cannot have a Secret of its own";
        Some(Finding::new(
            Reason::ControlPlaneMachineSet,
            cause,
            "name the pool's Secret in the set's template",
        ))
    } else {
        fails_while_waiting(machine)
            .then(|| Finding::new(Reason::FailsWithoutSecret, FAILS_WITHOUT_SECRET, ""))
    }
}

fn fails_while_waiting(machine: &Object<Machine>) -> bool {
    machine
        .body
        .provider
        .is_some_and(|it| it.fails_without_secret)
        && names_placeholder(machine)
}
