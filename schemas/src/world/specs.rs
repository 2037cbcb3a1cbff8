//! Which Ignition specs each pool's machines have lately asked for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::objects::Objects;
use crate::Key;
use crate::ignition::Spec;
use crate::kinds::{BootConfig, Object};
use crate::lifetime::later;

/// How long a fetch counts. It is counted back from the pool's latest fetch, so that a quiet pool does not forget
/// its boot image.
const WINDOW: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Returns the machine's group: its pool, or else the machines of its namespace that have none.
fn group(config: &Object<BootConfig>) -> Key {
    config
        .body
        .pool()
        .map_or_else(|| config.meta.key.sibling(""), Key::cluster)
}

/// A machine's last fetch.
#[derive(PartialEq)]
struct LastFetch {
    group: Key,
    spec: Spec,
    time: Timestamp,
    machine: Key,
}

impl LastFetch {
    fn of(config: &Object<BootConfig>) -> Option<Self> {
        let fetch = config.body.status.last_fetch.as_ref()?;
        Some(Self {
            group: group(config),
            spec: fetch.ignition_version.parse().ok()?,
            time: fetch.time,
            machine: config.meta.key.clone(),
        })
    }
}

/// The times of last fetches, each with its machine.
type Fetches = BTreeSet<(Timestamp, Key)>;

/// The last fetch of every machine, by group and spec.
#[derive(Default)]
pub(super) struct SpecIndex {
    fetches: HashMap<Key, BTreeMap<Spec, Fetches>>,
    /// The oldest spec, as it was before the present batch, of each group that the batch touches.
    before: HashMap<Key, Option<Spec>>,
}

impl SpecIndex {
    pub(super) fn replace(
        &mut self,
        old: Option<&Object<BootConfig>>,
        new: Option<&Object<BootConfig>>,
    ) {
        let (old, new) = (old.and_then(LastFetch::of), new.and_then(LastFetch::of));
        if old == new {
            return;
        }
        if let Some(old) = old {
            self.edit(old.group, old.spec)
                .remove(&(old.time, old.machine));
        }
        if let Some(new) = new {
            self.edit(new.group, new.spec)
                .insert((new.time, new.machine));
        }
    }

    fn edit(&mut self, group: Key, spec: Spec) -> &mut Fetches {
        let oldest = self.oldest(&group);
        self.before.entry(group.clone()).or_insert(oldest);
        self.fetches
            .entry(group)
            .or_default()
            .entry(spec)
            .or_default()
    }

    fn oldest(&self, group: &Key) -> Option<Spec> {
        let by_spec = self.fetches.get(group)?.iter();
        let mut latest = by_spec.filter_map(|(spec, fetches)| Some((*spec, fetches.last()?.0)));
        let since = later(latest.clone().map(|(_, time)| time).max()?, -WINDOW);
        latest
            .find(|(_, time)| *time >= since)
            .map(|(spec, _)| spec)
    }

    pub(super) fn oldest_beside(&self, config: &Object<BootConfig>) -> Option<Spec> {
        self.oldest(&group(config))
    }

    /// Ends a batch, and returns the machines of the groups whose oldest spec it has changed.
    pub(super) fn take_concerned(&mut self, objects: &Objects) -> Vec<Key> {
        let mut changed = std::mem::take(&mut self.before);
        changed.retain(|group, before| self.oldest(group) != *before);
        if changed.is_empty() {
            return Vec::new();
        }
        objects
            .all::<BootConfig>()
            .filter(|config| changed.contains_key(&group(config)))
            .map(|config| config.meta.key.clone())
            .collect()
    }
}
