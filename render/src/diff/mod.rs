//! How two configs differ, entry by entry. What a fleet shares is compared once.

mod change;
mod entry;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use kindling_schemas::ignition::Config;

pub use self::change::Change;
use self::entry::{DiffEntries, DiffEntry, Label, Version};
use crate::entries::{EntryKind, config_of, units_mut};
use crate::origin::Origins;
use crate::pool::PoolLayer;
use crate::rendered::Rendered;

/// A change, and the subjects that have it.
struct SharedChange {
    change: Change,
    subjects: Vec<usize>,
}

/// Collects the differences of many pairs of configs.
#[derive(Default)]
pub struct Differ {
    show_secrets: bool,
    /// The entries of each pool, by the address of its layer. Holding the layer keeps the address from being reused.
    pools: HashMap<usize, (Arc<PoolLayer>, Rc<DiffEntries>)>,
    /// The labels at which two pools differ, by their addresses.
    pool_changes: HashMap<[usize; 2], Vec<Label>>,
    /// Each distinct change, by its label and the versions before and after.
    changes: BTreeMap<Label, HashMap<[Option<Version>; 2], SharedChange>>,
}

/// A config's own entries, over those that it shares with its pool.
#[derive(Default)]
struct LayeredEntries {
    /// The address of the pool's layer, or 0 if there is no pool.
    pool_address: usize,
    pool: Rc<DiffEntries>,
    /// The machine's own entries. `None` hides the pool's entry of that label.
    own: BTreeMap<Label, Option<DiffEntry>>,
}

impl LayeredEntries {
    fn get(&self, label: &Label) -> Option<&DiffEntry> {
        self.own
            .get(label)
            .map_or_else(|| self.pool.get(label), Option::as_ref)
    }

    fn add(&mut self, config: &Config, origins: &Origins) {
        self.own.extend(
            entry::all(config, origins)
                .into_iter()
                .map(|(label, entry)| (label, Some(entry))),
        );
    }
}

impl Differ {
    /// Makes a differ. It masks secrets unless `show_secrets` is set.
    pub fn new(show_secrets: bool) -> Self {
        Self {
            show_secrets,
            ..Self::default()
        }
    }

    /// Records how the old and the new config differ under the number `subject`, and returns whether they do.
    pub fn rendered(&mut self, subject: usize, pair: [&Rendered; 2]) -> bool {
        let sides = pair.map(|rendered| self.entries_of(rendered));
        self.compare(subject, &sides)
    }

    /// Does what [`Self::rendered`] does, for configs that have no layers.
    pub fn plain(&mut self, subject: usize, pair: [&Config; 2]) -> bool {
        let sides = pair.map(|config| {
            let mut side = LayeredEntries::default();
            side.add(config, &Origins::default());
            side
        });
        self.compare(subject, &sides)
    }

    /// Returns each change once, grouped by the subjects that have it. The groups with the most subjects come first.
    pub fn finish(self) -> Vec<(Vec<usize>, Vec<Change>)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for SharedChange { change, subjects } in
            self.changes.into_values().flat_map(HashMap::into_values)
        {
            groups.entry(subjects).or_default().push(change);
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(subjects, _)| std::cmp::Reverse(subjects.len()));
        groups
    }

    fn entries_of(&mut self, rendered: &Rendered) -> LayeredEntries {
        let mut side = LayeredEntries::default();
        if let Some(pool) = &rendered.pool {
            side.pool_address = Arc::as_ptr(pool).addr();
            let (_, entries) = self.pools.entry(side.pool_address).or_insert_with(|| {
                let mut config = config_of(pool.files.clone());
                units_mut(&mut config).clone_from(&pool.units);
                (
                    pool.clone(),
                    Rc::new(entry::all(&config, &Origins::default())),
                )
            });
            side.pool = entries.clone();
            // The pool's files that the machine's layers touched are hidden, since a link or a directory may have
            // displaced one. The machine's own entries bring back the others.
            let taken = rendered
                .taken
                .files
                .iter()
                .filter_map(|index| pool.files.get(*index));
            side.own
                .extend(taken.map(|file| ((EntryKind::File.name(), file.path.clone()), None)));
        }
        side.add(&rendered.own, &rendered.origins);
        side
    }

    fn compare(&mut self, subject: usize, [old, new]: &[LayeredEntries; 2]) -> bool {
        let digest = |entry: Option<&DiffEntry>| entry.map(|entry| entry.version.digest);
        let in_pools = self
            .pool_changes
            .entry([old.pool_address, new.pool_address])
            .or_insert_with(|| {
                old.pool
                    .keys()
                    .chain(new.pool.keys())
                    .filter(|label| digest(old.pool.get(label)) != digest(new.pool.get(label)))
                    .cloned()
                    .collect()
            });
        let labels: BTreeSet<_> = in_pools
            .iter()
            .chain(old.own.keys())
            .chain(new.own.keys())
            .collect();
        let mut found = false;
        for label in labels {
            let pair = [old.get(label), new.get(label)];
            if digest(pair[0]) == digest(pair[1]) {
                continue;
            }
            let versions = pair.map(|entry| entry.map(|entry| entry.version));
            let known = self.changes.entry(label.clone()).or_default();
            let shared = known.entry(versions).or_insert_with(|| SharedChange {
                change: change::between(label, pair, self.show_secrets),
                subjects: Vec::new(),
            });
            shared.subjects.push(subject);
            found = true;
        }
        found
    }
}
