//! What later layers may not do to a managed pool, because the node's daemon owns it.

use std::collections::HashSet;

use kindling_schemas::ignition::Config;
use kindling_schemas::ignition::types::{File, Unit};
use kindling_schemas::{Diagnostic, Reason};

use super::layer::PoolLayer;
use super::managed::KUBECONFIG;
use crate::entries::{EntrySpace, PerList, files, units, wanted_arguments};
use crate::kernel_arguments::all_words;
use crate::origin::{Origins, Provenance};

/// Returns an error for each kernel argument of the pool, and each file and unit at the taken positions, that
/// `merged` no longer has as it was, and a warning for added SSH keys. `origins` are those of the later layers.
pub(crate) fn check_drift(
    pool: &PoolLayer,
    taken: &PerList<Vec<usize>>,
    merged: &Config,
    origins: &Origins,
) -> Vec<Diagnostic> {
    let Some(mcd_files) = &pool.mcd_files else {
        return Vec::new();
    };
    let report = |space, key: &str, hint: &str| {
        let message = format!(
            "changes {key}, which {} of {} owns, so the node's daemon would report drift",
            mcd_files.rendered, pool.object
        );
        let error = Diagnostic::error(Reason::ConfigDrift, "", message, hint);
        match origins.last(space, key) {
            Some(origin) => origin.spot().place(error),
            None => error.of(&pool.object),
        }
    };
    let mut problems = Vec::new();
    for old in taken
        .files
        .iter()
        .filter_map(|index| pool.files.get(*index))
    {
        if !files(merged).iter().any(|new| keeps_file(old, new)) && !is_own_kubeconfig(old, origins)
        {
            let hint = "make the change in a MachineConfig, or take the file out of the pool's";
            problems.push(report(EntrySpace::Path, &old.path, hint));
        }
    }
    for old in taken
        .units
        .iter()
        .filter_map(|index| pool.units.get(*index))
    {
        if !units(merged).iter().any(|new| keeps_unit(old, new)) {
            let hint =
                "make the change in a MachineConfig, or add a drop-in with a name of its own";
            problems.push(report(EntrySpace::Unit, &old.name, hint));
        }
    }
    let kept: HashSet<_> = all_words(wanted_arguments(merged)).collect();
    for old in all_words(wanted_arguments(&pool.rest)) {
        if !kept.contains(old) {
            let hint = "make the change in a MachineConfig";
            problems.push(report(EntrySpace::KernelArgument, old, hint));
        }
    }
    problems.extend(temporary_keys(pool, merged, origins));
    problems
}

/// The daemon does not check the kubeconfig, which `join.openshift` writes anew with the machine's own token.
fn is_own_kubeconfig(file: &File, origins: &Origins) -> bool {
    let last = || origins.last(EntrySpace::Path, KUBECONFIG);
    file.path == KUBECONFIG && last().is_some_and(|it| it.provenance == Provenance::Generated)
}

fn keeps_file(old: &File, new: &File) -> bool {
    // Merging drops an empty `compression`, which means none.
    let plain = |file: &File| {
        let mut file = file.clone();
        if let Some(contents) = &mut file.contents {
            contents
                .compression
                .take_if(|compression| compression.is_empty());
        }
        file
    };
    old.path == new.path && (old == new || plain(old) == plain(new))
}

/// A unit may gain drop-ins, because the daemon does not look at those that its config does not have.
fn keeps_unit(old: &Unit, new: &Unit) -> bool {
    (&old.name, &old.contents, old.enabled, old.mask)
        == (&new.name, &new.contents, new.enabled, new.mask)
        && old
            .dropins
            .iter()
            .flatten()
            .all(|old| new.dropins.iter().flatten().any(|new| new == old))
}

/// Warns of added SSH keys. They work at first and are not drift, but the daemon later writes its own list over them.
fn temporary_keys(pool: &PoolLayer, merged: &Config, origins: &Origins) -> Option<Diagnostic> {
    if count_core_keys(merged) <= count_core_keys(&pool.rest) {
        return None;
    }
    let origin = origins.last(EntrySpace::User, "core")?;
    let message = format!(
        "these SSH keys last only until the node's daemon writes those of {}",
        pool.object
    );
    let hint = "put keys that must last in a MachineConfig";
    let warning = Diagnostic::warning(Reason::SSHKeysManaged, "", message, hint);
    Some(origin.spot().place(warning))
}

fn count_core_keys(config: &Config) -> usize {
    let mut users = config
        .passwd
        .iter()
        .flat_map(|passwd| passwd.users.iter().flatten());
    let core = users.find(|user| user.name == "core");
    core.and_then(|core| core.ssh_authorized_keys.as_ref())
        .map_or(0, Vec::len)
}
