//! What later layers may not do to a managed pool, because the node's daemon owns it.

use kindling_schemas::ignition::Config;
use kindling_schemas::ignition::types::{File, Unit};
use kindling_schemas::{Diagnostic, Reason};

use super::layer::PoolLayer;
use crate::entries::{EntrySpace, files, units};
use crate::origin::Origins;

/// Returns an error for each kernel argument of the pool, and each file and unit at the taken positions, that
/// `merged` no longer has as it was.
/// `origins` are those of the later layers.
pub(crate) fn changed_entries(
    pool: &PoolLayer,
    taken_files: &[usize],
    taken_units: &[usize],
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
            Some(origin) => error.under(origin.field.as_str()).of(&origin.object),
            None => error.of(&pool.object),
        }
    };
    let old_files = taken_files
        .iter()
        .filter_map(|index| pool.files.get(*index));
    let old_units = taken_units
        .iter()
        .filter_map(|index| pool.units.get(*index));
    let changed_files =
        old_files.filter(|old| !files(merged).iter().any(|new| keeps_file(old, new)));
    let changed_units =
        old_units.filter(|old| !units(merged).iter().any(|new| keeps_unit(old, new)));
    let lost_arguments = arguments(&pool.rest)
        .iter()
        .filter(|old| !arguments(merged).contains(old));
    let file_hint = "make the change in a MachineConfig, or take the file out of the pool's";
    let unit_hint = "make the change in a MachineConfig, or add a drop-in with a name of its own";
    (changed_files.map(|file| report(EntrySpace::Path, &file.path, file_hint)))
        .chain(changed_units.map(|unit| report(EntrySpace::Unit, &unit.name, unit_hint)))
        .chain(lost_arguments.map(|argument| {
            report(
                EntrySpace::KernelArgument,
                argument,
                "make the change in a MachineConfig",
            )
        }))
        .collect()
}

fn arguments(config: &Config) -> &[String] {
    config
        .kernel_arguments
        .as_ref()
        .and_then(|arguments| arguments.should_exist.as_deref())
        .unwrap_or_default()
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

/// The daemon does not look at drop-ins that its config does not have.
fn keeps_unit(old: &Unit, new: &Unit) -> bool {
    (&old.name, &old.contents, old.enabled, old.mask)
        == (&new.name, &new.contents, new.enabled, new.mask)
        && old
            .dropins
            .iter()
            .flatten()
            .all(|old| new.dropins.iter().flatten().any(|new| new == old))
}

/// Added SSH keys work at first and are not drift, but the daemon later writes its own list over them.
pub(crate) fn temporary_keys(
    pool: &PoolLayer,
    merged: &Config,
    origins: &Origins,
) -> Option<Diagnostic> {
    let keys = |config: &Config| {
        let core = config
            .passwd
            .as_ref()?
            .users
            .as_ref()?
            .iter()
            .find(|user| user.name == "core")?;
        core.ssh_authorized_keys
            .as_ref()
            .map(Vec::len)
            .filter(|count| *count > 0)
    };
    pool.mcd_files
        .as_ref()
        .filter(|_| keys(merged) > keys(&pool.rest))?;
    let origin = origins.last(EntrySpace::User, "core")?;
    let message = format!(
        "these SSH keys last only until the node's daemon writes those of {}",
        pool.object
    );
    let hint = "put keys that must last in a MachineConfig";
    Some(
        Diagnostic::warning(Reason::SSHKeysManaged, origin.field.as_str(), message, hint)
            .of(&origin.object),
    )
}
