//! How two configs differ, entry by entry. What a fleet shares is compared once.

mod entry;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use kindling_schemas::Digest;
use kindling_schemas::ignition::{self, Config};

pub use self::entry::Change;
use self::entry::{Entries, Entry, Label};
use crate::entries::{EntryKind, files_mut, units_mut};
use crate::origin::Origins;
use crate::pool::PoolLayer;
use crate::rendered::Rendered;

/// An entry's digest and whether it is private and sealed, if it exists.
type Version = Option<(Digest, bool, bool)>;
/// A change, and the subjects that have it.
type Shared = (Change, Vec<usize>);

/// Collects the differences of many pairs of configs.
#[derive(Default)]
pub struct Differ {
    show_secrets: bool,
    /// By address. Holding the layer keeps the address from being used again.
    pools: HashMap<usize, (Arc<PoolLayer>, Rc<Entries>)>,
    pool_changes: HashMap<[usize; 2], Vec<Label>>,
    changes: BTreeMap<Label, HashMap<[Version; 2], Shared>>,
}

/// A config's entries. Those of its pool are shared.
#[derive(Default)]
struct View {
    address: usize,
    pool: Rc<Entries>,
    /// `None` hides the pool's entry.
    own: BTreeMap<Label, Option<Entry>>,
}

impl View {
    fn get(&self, label: &Label) -> Option<&Entry> {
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
    pub fn new(show_secrets: bool) -> Self {
        Self {
            show_secrets,
            ..Self::default()
        }
    }

    /// Records the differences under the number `subject`, and says whether there are any.
    pub fn rendered(&mut self, subject: usize, pair: [&Rendered; 2]) -> bool {
        let views = pair.map(|rendered| self.view(rendered));
        self.compare(subject, &views)
    }

    /// As [`Self::rendered`], for configs that have no layers.
    pub fn plain(&mut self, subject: usize, pair: [&Config; 2]) -> bool {
        let views = pair.map(|config| {
            let mut view = View::default();
            view.add(config, &Origins::default());
            view
        });
        self.compare(subject, &views)
    }

    /// Each change once, under the subjects that have it. The widest come first.
    pub fn finish(self) -> Vec<(Vec<usize>, Vec<Change>)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (change, subjects) in self.changes.into_values().flat_map(HashMap::into_values) {
            groups.entry(subjects).or_default().push(change);
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(subjects, _)| std::cmp::Reverse(subjects.len()));
        groups
    }

    fn view(&mut self, rendered: &Rendered) -> View {
        let mut view = View::default();
        if let Some(pool) = &rendered.pool {
            view.address = Arc::as_ptr(pool).addr();
            let (_, entries) = self.pools.entry(view.address).or_insert_with(|| {
                let mut config = ignition::empty();
                files_mut(&mut config).clone_from(&pool.files);
                units_mut(&mut config).clone_from(&pool.units);
                (
                    pool.clone(),
                    Rc::new(entry::all(&config, &Origins::default())),
                )
            });
            view.pool = entries.clone();
            // A link or a directory may have displaced a file that was taken.
            let taken = rendered
                .taken_files
                .iter()
                .filter_map(|index| pool.files.get(*index));
            view.own
                .extend(taken.map(|file| ((EntryKind::File.name(), file.path.clone()), None)));
        }
        view.add(&rendered.own, &rendered.origins);
        view
    }

    fn compare(&mut self, subject: usize, [old, new]: &[View; 2]) -> bool {
        let digest = |entry: Option<&Entry>| entry.map(|entry| entry.digest);
        let shared = self
            .pool_changes
            .entry([old.address, new.address])
            .or_insert_with(|| {
                let labels = old.pool.keys().chain(new.pool.keys());
                labels
                    .filter(|label| digest(old.pool.get(label)) != digest(new.pool.get(label)))
                    .cloned()
                    .collect()
            });
        let labels: BTreeSet<_> = shared
            .iter()
            .chain(old.own.keys())
            .chain(new.own.keys())
            .collect();
        let mut found = false;
        for label in labels {
            let pair = [old.get(label), new.get(label)];
            if digest(pair[0]) != digest(pair[1]) {
                let versions = pair
                    .map(|entry| entry.map(|entry| (entry.digest, entry.private, entry.sealed)));
                let known = self
                    .changes
                    .entry(label.clone())
                    .or_default()
                    .entry(versions);
                known
                    .or_insert_with(|| (entry::change(label, pair, self.show_secrets), Vec::new()))
                    .1
                    .push(subject);
                found = true;
            }
        }
        found
    }
}
