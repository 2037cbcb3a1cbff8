//! Runs every check of the merged NMState, before any output is made from it.

use kindling_schemas::resolve::network::NmState;
use kindling_schemas::resolve::{HostSettings, Report};
use nmstate::NetworkState;

use super::checker::Checker;
use super::{decode, interface, links, manager, mistakes, routing};

/// Returns the state with its defaults filled in, and the same in the nmstate crate's types. It returns `None` if
/// there is no state, or if it has an error.
pub(super) fn checked_state(
    host: &HostSettings,
    report: &mut Report,
) -> Option<(NmState, NetworkState)> {
    for problem in &host.network.problems {
        report.add(problem.clone());
    }
    let mut state = host.network.state.clone()?;
    let flatcar = host.is_flatcar();
    if flatcar {
        state.add_vlan_bases();
    }
    for entry in state.interfaces.iter_mut() {
        interface::check(&mut Checker { entry, report }, flatcar);
    }
    links::check(&mut state, flatcar, report);
    routing::check(&mut state, report);
    if !flatcar {
        manager::check(&mut state, report);
    }
    mistakes::check(&state, report);
    let decoded = decode::state(&mut state, report);
    (!report.has_errors()).then_some((state, decoded))
}
