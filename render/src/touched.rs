//! Finds the few shared entries that a machine must merge for itself.

use std::collections::HashSet;

use kindling_schemas::ignition::Config;
use kindling_schemas::ignition::types::{File, Unit};

use crate::entries::{EntryId, EntrySpace, PerList, files_mut, paths, units, units_mut};

/// The files and units that a machine's layers could change, or be invalid beside.
#[derive(Default)]
pub(crate) struct Touched<'a> {
    paths: HashSet<&'a str>,
    links: Vec<&'a str>,
    units: HashSet<&'a str>,
}

impl<'a> Touched<'a> {
    /// Finds those that these configs touch, beside the entries that are already known to have `met` another.
    pub(crate) fn of(configs: impl Iterator<Item = &'a Config>, met: &'a [EntryId]) -> Self {
        let mut touched = Self::default();
        for EntryId { space, key } in met {
            match space {
                EntrySpace::Unit => touched.units.insert(key),
                _ => touched.paths.insert(key),
            };
        }
        for config in configs {
            touched
                .units
                .extend(units(config).iter().map(|unit| &*unit.name));
            touched.paths.extend(paths(config).map(String::as_str));
            let links = config.storage.iter().flat_map(|it| &it.links).flatten();
            touched.links.extend(links.map(|link| &*link.path));
        }
        touched
            .units
            .extend(touched.paths.iter().filter_map(|path| unit_at(path)));
        touched
    }

    /// Copies the touched files and units to a config, and returns the positions of each kind.
    pub(crate) fn copy(
        &self,
        files: &[File],
        units: &[Unit],
        into: &mut Config,
    ) -> PerList<Vec<usize>> {
        PerList {
            files: copy(files, |it| self.has_file(&it.path), files_mut(into)),
            units: copy(units, |it| self.units.contains(&*it.name), units_mut(into)),
        }
    }

    fn has_file(&self, path: &str) -> bool {
        self.paths.contains(path)
            || self.links.iter().any(|link| path.starts_with(link))
            || unit_at(path).is_some_and(|unit| self.units.contains(unit))
    }
}

/// Returns the unit whose file or drop-in would be written at this path.
fn unit_at(path: &str) -> Option<&str> {
    let name = path.strip_prefix("/etc/systemd/system/")?;
    Some(name.split_once(".d/").map_or(name, |(unit, _)| unit))
}

fn copy<T: Clone>(entries: &[T], wanted: impl Fn(&T) -> bool, into: &mut Vec<T>) -> Vec<usize> {
    let mut positions = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        if wanted(entry) {
            positions.push(index);
            into.push(entry.clone());
        }
    }
    positions
}
