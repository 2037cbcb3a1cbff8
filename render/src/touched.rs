//! Finds the few entries of a pool that a machine cannot share with the others.

use std::collections::HashSet;

use kindling_schemas::ignition::Config;

use crate::entries::{files, units};

/// The files and units that a machine's layers could change, or be invalid beside.
#[derive(Default)]
pub(crate) struct Touched<'a> {
    paths: HashSet<&'a str>,
    links: Vec<&'a str>,
    units: HashSet<&'a str>,
}

impl<'a> Touched<'a> {
    pub(crate) fn of(configs: impl Iterator<Item = &'a Config>) -> Self {
        let mut touched = Self::default();
        for config in configs {
            touched
                .units
                .extend(units(config).iter().map(|unit| &*unit.name));
            let Some(storage) = &config.storage else {
                continue;
            };
            touched
                .links
                .extend(storage.links.iter().flatten().map(|link| &*link.path));
            touched
                .paths
                .extend(files(config).iter().map(|file| &*file.path));
            touched.paths.extend(
                storage
                    .directories
                    .iter()
                    .flatten()
                    .map(|directory| &*directory.path),
            );
        }
        touched.paths.extend(&touched.links);
        touched
            .units
            .extend(touched.paths.iter().filter_map(|path| unit_at(path)));
        touched
    }

    pub(crate) fn has_unit(&self, name: &str) -> bool {
        self.units.contains(name)
    }

    pub(crate) fn has_file(&self, path: &str) -> bool {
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
