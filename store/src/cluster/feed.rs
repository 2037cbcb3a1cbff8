//! Joins the watches, and the answers to our own writes, into one cache.
//!
//! While any watch is behind, the news of all the others is held back. Otherwise a new BootConfig could be
//! served without the new profile that the lagging watch has yet to deliver.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kindling_schemas::Key;
use kindling_schemas::kinds::{AnyObject, Kind};
use kindling_schemas::world::Change;
use parking_lot::Mutex;

use super::Scope;
use crate::cache::Cache;

const UNREAD: &str = "not read yet";

/// `None` stands for a removal.
type Held = BTreeMap<(Kind, Key), Option<AnyObject>>;

pub(super) struct Feed {
    cache: Arc<Cache>,
    max_staleness: Duration,
    /// Apart from `held`, since every request reads this, and must not wait for the cache.
    watches: Mutex<Vec<WatchState>>,
    /// Its lock also puts all changes to the cache in one order.
    held: Mutex<Held>,
}

struct WatchState {
    scope: Scope,
    /// Why it is behind.
    trouble: Option<String>,
    /// When the cache was last known to be up to date with it.
    confirmed: Option<Instant>,
    /// The resource version that it has reached.
    reached: u64,
}

pub(super) fn number(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or_default()
}

fn is_news(known: &Option<AnyObject>, new_version: u64) -> bool {
    known
        .as_ref()
        .is_none_or(|known| number(&known.meta().resource_version) < new_version)
}

impl Feed {
    pub(super) fn new(cache: Arc<Cache>, scopes: Vec<Scope>, max_staleness: Duration) -> Self {
        let start = |scope| WatchState {
            scope,
            trouble: Some(UNREAD.into()),
            confirmed: None,
            reached: 0,
        };
        Self {
            cache,
            max_staleness,
            watches: Mutex::new(scopes.into_iter().map(start).collect()),
            held: Mutex::default(),
        }
    }

    pub(super) fn unready(&self) -> Option<String> {
        let watches = self.watches.lock();
        let now = Instant::now();
        let fresh = |watch: &WatchState| {
            watch
                .confirmed
                .is_some_and(|at| now - at <= self.max_staleness)
        };
        if watches.iter().all(fresh) {
            return None;
        }
        let trouble = (watches
            .iter()
            .filter_map(|watch| Some((&watch.scope, watch.trouble.as_ref()?))))
        .min_by_key(|(_, trouble)| *trouble == UNREAD)
        .map(|(scope, trouble)| format!("{scope}: {trouble}"));
        let cause = trouble.unwrap_or_else(|| "the API server is silent".into());
        Some(format!(
            "the cache of the cluster is not up to date: {cause}"
        ))
    }

    pub(super) fn is_starting(&self) -> bool {
        let watches = self.watches.lock();
        watches.iter().any(|watch| watch.confirmed.is_none())
            && watches.iter().all(|watch| {
                watch
                    .trouble
                    .as_deref()
                    .is_none_or(|trouble| trouble == UNREAD)
            })
    }

    /// Returns whether this is news.
    pub(super) fn broke(&self, id: usize, trouble: &str) -> bool {
        self.update(id, |watch| {
            watch.trouble.replace(trouble.into()).as_deref() != Some(trouble)
        })
    }

    pub(super) fn confirm(&self, id: usize) {
        if self.all_current() {
            self.update(id, |watch| watch.confirmed = Some(Instant::now()));
        }
    }

    pub(super) fn cached(&self, kind: Kind, key: &Key) -> Option<AnyObject> {
        self.cache.world().get_any(kind, key).cloned()
    }

    /// A whole list replaces what was there, whatever the versions: they go backwards when etcd is restored.
    pub(super) fn listed(
        &self,
        id: usize,
        scope: &Scope,
        objects: Vec<AnyObject>,
        list_version: u64,
    ) {
        let mut held = self.held.lock();
        held.retain(|_, object| {
            object
                .as_ref()
                .is_none_or(|object| !scope.contains(&**object))
        });
        {
            let world = self.cache.world();
            let listed: HashSet<_> = objects.iter().map(|object| &object.meta().key).collect();
            let gone = world
                .all_any(scope.kind)
                .filter(|o| scope.contains(&***o) && !listed.contains(&o.meta().key));
            held.extend(gone.map(|object| ((scope.kind, object.meta().key.clone()), None)));
            for object in &objects {
                let slot = (scope.kind, object.meta().key.clone());
                if world
                    .get_any(slot.0, &slot.1)
                    .is_some_and(|cached| Arc::ptr_eq(cached, object))
                {
                    held.remove(&slot);
                } else {
                    held.insert(slot, Some(object.clone()));
                }
            }
        }
        self.update(id, |watch| {
            (watch.trouble, watch.reached) = (None, list_version)
        });
        if self.all_current() {
            self.release(&mut held);
            let now = Instant::now();
            for watch in self
                .watches
                .lock()
                .iter_mut()
                .filter(|watch| watch.confirmed.is_none())
            {
                watch.confirmed = Some(now);
            }
        }
        self.confirm(id);
    }

    /// An event of a watch. `object` is called only if this version is news, with the one before it, and
    /// gives `None` for a deletion.
    pub(super) fn observed(
        &self,
        id: usize,
        slot: (Kind, Key),
        event_version: u64,
        object: impl FnOnce(Option<AnyObject>) -> Option<AnyObject>,
    ) {
        let mut held = self.held.lock();
        self.update(id, |watch| watch.reached = event_version);
        let known = self.known(&held, &slot);
        if is_news(&known, event_version) {
            held.insert(slot, object(known));
            self.release(&mut held);
        }
    }

    /// The answer to a write, so that the writer need not wait for the watch.
    pub(super) fn written(
        &self,
        slot: (Kind, Key),
        new_version: u64,
        object: impl FnOnce(Option<AnyObject>) -> AnyObject,
    ) {
        let mut held = self.held.lock();
        let known = self.known(&held, &slot);
        let Some(object) = is_news(&known, new_version).then(|| object(known)) else {
            return;
        };
        // A watch that has passed this version may have seen the object deleted since.
        let awaited =
            |watch: &WatchState| watch.scope.contains(&*object) && watch.reached < new_version;
        if self.watches.lock().iter().any(awaited) {
            held.insert(slot, Some(object));
            self.release(&mut held);
        }
    }

    pub(super) fn deleted(&self, kind: Kind, key: &Key, uid: &str) {
        let _order = self.held.lock();
        if self
            .cached(kind, key)
            .is_some_and(|cached| cached.meta().uid == uid)
        {
            self.cache
                .apply(vec![Change::Remove(kind, key.clone())], None);
        }
    }

    fn known(&self, held: &Held, slot: &(Kind, Key)) -> Option<AnyObject> {
        held.get(slot)
            .cloned()
            .unwrap_or_else(|| self.cached(slot.0, &slot.1))
    }

    fn release(&self, held: &mut Held) {
        if !held.is_empty() && self.all_current() {
            let change = |((kind, key), object): (_, Option<_>)| {
                object.map_or(Change::Remove(kind, key), Change::Put)
            };
            self.cache
                .apply(std::mem::take(held).into_iter().map(change).collect(), None);
        }
    }

    fn all_current(&self) -> bool {
        self.watches
            .lock()
            .iter()
            .all(|watch| watch.trouble.is_none())
    }

    fn update<T: Default>(&self, id: usize, change: impl FnOnce(&mut WatchState) -> T) -> T {
        self.watches
            .lock()
            .get_mut(id)
            .map(change)
            .unwrap_or_default()
    }
}
