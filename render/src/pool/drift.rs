//! What later layers may not do to a managed pool, because the node's daemon owns it.

use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::Config;
use kindling_schemas::ignition::types::{File, Unit};

use super::PoolLayer;
use crate::layering::{files, units};
use crate::origin::Origins;

/// The pool's files and units, among those `taken`, that `merged` no longer has as they were.
/// `origins` are those of the later layers.
pub(crate) fn changed_entries(
    pool: &PoolLayer,
    (taken_files, taken_units): (&[usize], &[usize]),
    merged: &Config,
    origins: &Origins,
) -> Vec<Diagnostic> {
    let Some(handover) = &pool.handover else {
        return Vec::new();
    };
    let report = |space: &str, key: &str, mend: &str| {
        let message = format!(
            "changes {key}, which {} of {} owns, so the node's daemon would report drift",
            handover.rendered, pool.object
        );
        let error = Diagnostic::error("ConfigDrift", "", message, mend);
        match origins
            .0
            .iter()
            .rfind(|origin| origin.id.space == space && origin.id.key == key)
        {
            Some(origin) => error.under(&origin.field).of(&origin.object),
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
    let file_mend = "make the change in a MachineConfig, or take the file out of the pool's";
    let unit_mend = "make the change in a MachineConfig, or add a drop-in with a name of its own";
    (changed_files.map(|file| report("path", &file.path, file_mend)))
        .chain(changed_units.map(|unit| report("unit", &unit.name, unit_mend)))
        .chain(lost_arguments.map(|argument| {
            report(
                "kernel argument",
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
pub(crate) fn passing_keys(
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
    pool.handover
        .as_ref()
        .filter(|_| keys(merged) > keys(&pool.rest))?;
    let origin = origins
        .0
        .iter()
        .rfind(|origin| origin.id.space == "user" && origin.id.key == "core")?;
    let message = format!(
        "these SSH keys last only until the node's daemon writes those of {}",
        pool.object
    );
    let mend = "put keys that must last in a MachineConfig";
    Some(Diagnostic::warning("SSHKeysManaged", &origin.field, message, mend).of(&origin.object))
}
