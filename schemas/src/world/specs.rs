//! Which Ignition specs each pool's machines have lately asked for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::World;
use crate::Key;
use crate::ignition::Spec;
use crate::kinds::{BootConfig, Object};
use crate::lifetime::later;

/// Counted back from the pool's latest fetch, so that a quiet pool does not forget its boot image.
const LATELY: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A pool, or the machines of one namespace that have none.
fn group(config: &Object<BootConfig>) -> Key {
    config
        .body
        .pool()
        .map_or_else(|| config.meta.key.sibling(""), Key::cluster)
}

fn last_fetch(config: &Object<BootConfig>) -> Option<(Key, Spec, (Timestamp, Key))> {
    let fetch = config.body.status.last_fetch.as_ref()?;
    Some((
        group(config),
        fetch.ignition_version.parse().ok()?,
        (fetch.time, config.meta.key.clone()),
    ))
}

#[derive(Default)]
pub(super) struct SpecIndex {
    fetches: HashMap<Key, BTreeMap<Spec, BTreeSet<(Timestamp, Key)>>>,
    /// The oldest spec, as it was before the present changes, of each group that they touch.
    before: HashMap<Key, Option<Spec>>,
}

impl SpecIndex {
    pub(super) fn replace(
        &mut self,
        old: Option<&Object<BootConfig>>,
        new: Option<&Object<BootConfig>>,
    ) {
        let [old, new] = [old, new].map(|config| last_fetch(config?));
        if old == new {
            return;
        }
        for (is_new, (group, spec, fetch)) in old
            .map(|old| (false, old))
            .into_iter()
            .chain(new.map(|new| (true, new)))
        {
            let oldest = self.oldest(&group);
            self.before.entry(group.clone()).or_insert(oldest);
            let fetches = self
                .fetches
                .entry(group)
                .or_default()
                .entry(spec)
                .or_default();
            if is_new {
                fetches.insert(fetch);
            } else {
                fetches.remove(&fetch);
            }
        }
    }

    fn oldest(&self, group: &Key) -> Option<Spec> {
        let latest = self
            .fetches
            .get(group)?
            .iter()
            .filter_map(|(spec, fetches)| Some((*spec, fetches.last()?.0)));
        let since = later(latest.clone().map(|(_, time)| time).max()?, -LATELY);
        latest
            .filter(|(_, time)| *time >= since)
            .map(|(spec, _)| spec)
            .next()
    }
}

impl World {
    /// The oldest spec that machines like this one have lately asked for.
    pub fn oldest_spec_beside(&self, config: &Object<BootConfig>) -> Option<Spec> {
        self.specs.oldest(&group(config))
    }

    /// The machines for which that has just changed.
    pub(super) fn users_of_specs(&mut self) -> Vec<Key> {
        let mut changed = std::mem::take(&mut self.specs.before);
        changed.retain(|group, before| self.specs.oldest(group) != *before);
        if changed.is_empty() {
            return Vec::new();
        }
        let users = self
            .all::<BootConfig>()
            .filter(|config| changed.contains_key(&group(config)));
        users.map(|config| config.meta.key.clone()).collect()
    }
}
