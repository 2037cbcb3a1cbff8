//! The setting `join`: kubeadm's config and unit, or OpenShift's kubeconfig.

use kindling_schemas::resolve::{JoinMethod, Origin, Report, ResolvedMachine};
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, ignition, manifest};

use super::kubeadm;
use super::part::Part;
use crate::pool::KUBECONFIG;

/// This stands in for the token wherever a config is shown and not served. It has the form that kubeadm insists on.
const MASKED_TOKEN: &str = "masked.0000000000000000";

/// Checks what does not depend on the machine, so that a profile which selects none is checked too.
pub(super) fn check(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    match machine.join()?.map(|method| method.value) {
        Ok(JoinMethod::Kubeadm(settings)) => kubeadm::check(&settings, report),
        Ok(JoinMethod::OpenShift) => {}
        Err(problem) => report.add(problem),
    }
    None
}

/// Writes what the machine joins with. It needs more than the settings, so it is not among the other settings.
pub(crate) fn render(inputs: &MachineInputs, problems: &mut Vec<Diagnostic>) -> Option<Part> {
    let (join, method) = (inputs.join()?, inputs.resolved().join()?.ok()?);
    let token = join.token().unwrap_or(MASKED_TOKEN);
    let JoinMethod::Kubeadm(settings) = method.value else {
        return openshift(inputs, method.origin, token);
    };
    let worker = kubeadm::Worker {
        settings: &settings,
        token,
        facts: join.kubeadm(),
        identity: inputs.identity(),
        is_flatcar: inputs.host().is_flatcar(),
    };
    worker
        .render(method.origin)
        .map_err(|problem| problems.push(problem))
        .ok()
}

/// Returns the pool's kubeconfig with another token. Without the pool's credentials, its placeholder stays.
fn openshift(inputs: &MachineInputs, origin: Origin, token: &str) -> Option<Part> {
    let managed = inputs.pool.as_ref()?.managed.as_ref()?.as_ref().ok()?;
    let mut kubeconfig = manifest::documents(&managed.kubeconfig).ok()?.pop()?;
    *kubeconfig.pointer_mut("/users/0/user/token")? = token.into();
    let text = manifest::to_yaml(&kubeconfig);
    let file = ignition::file(KUBECONFIG, 0o644, text.as_bytes());
    Some(Part::new(origin, [file]))
}
