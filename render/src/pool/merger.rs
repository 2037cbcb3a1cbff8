//! Merges any number of configs, at a cost for each that does not grow with the entries of those before it.

use std::collections::HashMap;

use kindling_schemas::ignition::Config;
use kindling_schemas::ignition::types::{Directory, File, Link, Unit};

use crate::entries::{paths, units};
use crate::layering;

/// A merged config whose long lists are set aside, so that a later config meets only the entries that it names.
pub(super) struct Merger {
    /// The config, less the entries that are set aside.
    pub(super) rest: Config,
    files: KeyedList<File>,
    directories: KeyedList<Directory>,
    links: KeyedList<Link>,
    units: KeyedList<Unit>,
}

impl Merger {
    pub(super) fn new(first: Config) -> Self {
        Self {
            rest: first,
            files: KeyedList::new(|file| &file.path),
            directories: KeyedList::new(|directory| &directory.path),
            links: KeyedList::new(|link| &link.path),
            units: KeyedList::new(|unit| &unit.name),
        }
    }

    /// Does as [`layering::overlay`].
    pub(super) fn overlay(&mut self, child: Config) {
        let mut parent = std::mem::take(&mut self.rest);
        let paths = Vec::from_iter(paths(&child));
        let names = Vec::from_iter(units(&child).iter().map(|unit| &unit.name));
        let storage = parent.storage.get_or_insert_default();
        let files = self.files.take(&paths, &mut storage.files);
        let directories = self.directories.take(&paths, &mut storage.directories);
        let links = self.links.take(&paths, &mut storage.links);
        let systemd = parent.systemd.get_or_insert_default();
        let units = self.units.take(&names, &mut systemd.units);

        self.rest = layering::overlay(parent, child);
        let storage = self.rest.storage.get_or_insert_default();
        self.files.put(storage.files.take(), files);
        self.directories
            .put(storage.directories.take(), directories);
        self.links.put(storage.links.take(), links);
        let systemd = self.rest.systemd.get_or_insert_default();
        self.units.put(systemd.units.take(), units);
    }

    pub(super) fn finish(mut self) -> Config {
        let storage = self.rest.storage.get_or_insert_default();
        self.files.finish(&mut storage.files);
        self.directories.finish(&mut storage.directories);
        self.links.finish(&mut storage.links);
        let systemd = self.rest.systemd.get_or_insert_default();
        self.units.finish(&mut systemd.units);
        self.rest
    }
}

/// Entries in their order, of which any can be found by its key.
struct KeyedList<T> {
    /// An entry that has been taken leaves a gap, so that the other positions stay.
    entries: Vec<Option<T>>,
    positions: Positions,
    key: fn(&T) -> &String,
}

type Positions = HashMap<String, usize>;

impl<T> KeyedList<T> {
    fn new(key: fn(&T) -> &String) -> Self {
        Self {
            entries: Vec::new(),
            positions: Positions::new(),
            key,
        }
    }

    /// Moves the entries with these keys to `list`, and returns where they were.
    fn take(&mut self, keys: &[&String], list: &mut Option<Vec<T>>) -> Positions {
        let found = keys
            .iter()
            .filter_map(|key| self.positions.remove_entry(*key));
        let taken = Positions::from_iter(found);
        let entries = taken.values().filter_map(|at| self.entries[*at].take());
        list.get_or_insert_default().extend(entries);
        taken
    }

    /// Puts each entry that was `taken` back in its place, and the others at the end.
    fn put(&mut self, list: Option<Vec<T>>, mut taken: Positions) {
        for entry in list.into_iter().flatten() {
            let key = (self.key)(&entry).clone();
            let position = taken.remove(&key).unwrap_or_else(|| {
                self.entries.push(None);
                self.entries.len() - 1
            });
            self.entries[position] = Some(entry);
            self.positions.entry(key).or_insert(position);
        }
    }

    fn finish(self, list: &mut Option<Vec<T>>) {
        let entries = self.entries.into_iter().flatten();
        list.get_or_insert_default().extend(entries);
    }
}

#[cfg(test)]
mod tests {
    use kindling_schemas::ignition::{self, Spec};
    use proptest::prelude::*;
    use proptest::sample::subsequence;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn config() -> impl Strategy<Value = Config> {
        let names = subsequence(&["a", "b", "c", "d"], 0..4).prop_shuffle();
        (names, any::<[u8; 4]>()).prop_map(|(names, draws)| {
            let mut config = json!({
                "ignition": {"version": "3.4.0"},
                "storage": {"files": [], "directories": [], "links": []},
                "systemd": {"units": []},
            });
            for (name, draw) in names.into_iter().zip(draws) {
                let (path, source) = (format!("/{name}"), format!("data:,{draw}"));
                let (list, entry) = match draw % 5 {
                    0 => ("/storage/directories", json!({"path": path})),
                    1 => ("/storage/links", json!({"path": path, "target": source})),
                    2 => ("/storage/files", json!({"path": path, "mode": draw})),
                    3 => (
                        "/storage/files",
                        json!({"path": path, "contents": {"source": source, "compression": ""}}),
                    ),
                    _ => (
                        "/systemd/units",
                        json!({"name": format!("{name}.service"), "enabled": draw > 99}),
                    ),
                };
                config
                    .pointer_mut(list)
                    .unwrap()
                    .as_array_mut()
                    .unwrap()
                    .push(entry);
            }
            ignition::parse(&config).config.unwrap()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_gives_what_merging_each_over_the_whole_gives(
            first in config(),
            later in prop::collection::vec(config(), 0..6),
        ) {
            let mut merger = Merger::new(first.clone());
            later.iter().for_each(|config| merger.overlay(config.clone()));
            let whole = later.into_iter().fold(first, layering::overlay);
            let [merged, whole] = [merger.finish(), whole].map(|it| ignition::downgrade(&it, Spec::LATEST));
            prop_assert_eq!(merged, whole);
        }
    }
}
