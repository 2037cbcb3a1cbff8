//! Joins the watches, and the answers to our own writes, into one cache.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use kindling_schemas::Key;
use kindling_schemas::kinds::{AnyObject, BootConfig, Kind, downcast};
use kindling_schemas::world::Change;
use parking_lot::Mutex;

use super::status::WatchedScope;
use super::wire::version_number;
use crate::cache::Cache;

pub(super) struct WatchMerger {
    pub(super) cache: Arc<Cache>,
    /// Whoever holds this may change the cache, which puts all changes in one order.
    order: Mutex<()>,
    /// When the cache first showed each BootConfig with its present token and spec.
    appeared: Mutex<HashMap<Key, Instant>>,
    /// The latest of those times in each namespace.
    pub(super) last_appeared: Mutex<HashMap<Arc<str>, Instant>>,
}

fn version_of(object: &AnyObject) -> u64 {
    version_number(&object.meta().resource_version)
}

fn is_newer(version: u64, known: Option<&AnyObject>) -> bool {
    known.is_none_or(|known| version_of(known) < version)
}

/// Whether a BootConfig has a new token, or may now be given other layers than before.
///
/// A token counts from when the controller gives its BootConfig a phase, since a restore may go on until then.
fn needs_new_read(old: Option<&AnyObject>, new: &AnyObject) -> bool {
    let token = |object| {
        let config = downcast::<BootConfig>(object)?;
        config.body.status.phase?;
        config.token_state().map(|state| state.round_id())
    };
    token(new).is_some()
        && old.is_none_or(|old| {
            old.digest() != new.digest()
                || old.meta().uid != new.meta().uid
                || token(old) != token(new)
        })
}

impl WatchMerger {
    pub(super) fn new(cache: Arc<Cache>) -> Self {
        Self {
            cache,
            order: Mutex::default(),
            appeared: Mutex::default(),
            last_appeared: Mutex::default(),
        }
    }

    pub(super) fn cached(&self, kind: Kind, key: &Key) -> Option<AnyObject> {
        self.cache.world().get_any(kind, key).cloned()
    }

    pub(super) fn appeared(&self, boot_config: &Key) -> Option<Instant> {
        self.appeared.lock().get(boot_config).copied()
    }

    /// Replaces a scope with a whole list, whatever the versions, since they go back when etcd is restored.
    pub(super) fn listed(&self, watched: &WatchedScope, objects: Vec<AnyObject>, version: u64) {
        let _order = self.order.lock();
        let kind = watched.scope.kind;
        let mut changes = Vec::new();
        {
            let world = self.cache.world();
            let listed: HashSet<_> = objects.iter().map(|object| &object.meta().key).collect();
            let cached = watched.scope.objects_in(&world).map(|it| &it.meta().key);
            let gone = cached.filter(|key| !listed.contains(key));
            changes.extend(gone.map(|key| Change::Remove(kind, key.clone())));
            let is_new = |object: &&AnyObject| {
                let cached = world.get_any(kind, &object.meta().key);
                cached.is_none_or(|cached| !Arc::ptr_eq(cached, object))
            };
            changes.extend(objects.iter().filter(is_new).cloned().map(Change::Put));
        }
        self.apply(changes);
        watched.reached.store(version, Relaxed);
    }

    /// Takes an event of a watch. `decode` is given the version before, and is called only if this one is
    /// newer. It returns `None` for a deletion.
    pub(super) fn observed(
        &self,
        watched: &WatchedScope,
        key: Key,
        version: u64,
        decode: impl FnOnce(Option<AnyObject>) -> Option<AnyObject>,
    ) {
        let _order = self.order.lock();
        let kind = watched.scope.kind;
        let known = self.cached(kind, &key);
        if is_newer(version, known.as_ref()) {
            self.apply(vec![
                decode(known).map_or(Change::Remove(kind, key), Change::Put),
            ]);
        }
        watched.reached.store(version, Relaxed);
    }

    /// Takes the answer to a write, so that the writer need not wait for one of `watches` to deliver it.
    pub(super) fn written(
        &self,
        watches: &[&WatchedScope],
        (kind, key): (Kind, Key),
        version: u64,
        decode: impl FnOnce(Option<AnyObject>) -> AnyObject,
    ) {
        let _order = self.order.lock();
        let known = self.cached(kind, &key);
        if !is_newer(version, known.as_ref()) {
            return;
        }
        let object = decode(known);
        // A watch that has passed this version may have seen the object deleted since.
        if watches
            .iter()
            .any(|it| it.scope.contains(&*object) && it.reached.load(Relaxed) < version)
        {
            self.apply(vec![Change::Put(object)]);
        }
    }

    pub(super) fn deleted(&self, kind: Kind, key: &Key, uid: &str) {
        let _order = self.order.lock();
        if self
            .cached(kind, key)
            .is_some_and(|it| it.meta().uid == uid)
        {
            self.apply(vec![Change::Remove(kind, key.clone())]);
        }
    }

    /// Whether the cache has every change that a consistent read at `version` has shown.
    pub(super) fn agrees(
        &self,
        watched: &WatchedScope,
        listed: &HashMap<Key, u64>,
        version: u64,
    ) -> bool {
        let _order = self.order.lock();
        if watched.reached.load(Relaxed) >= version {
            return true;
        }
        let world = self.cache.world();
        let mut found = 0;
        let is_current = |object: &AnyObject| match listed.get(&object.meta().key) {
            Some(listed_version) => {
                found += 1;
                version_of(object) >= *listed_version
            }
            // An object that the list lacks is either newer than the list, or deleted.
            None => version_of(object) > version,
        };
        let all_current = watched.scope.objects_in(&world).all(is_current);
        all_current && found == listed.len()
    }

    /// The times are noted first, so that no reader can find a new token with the time of an older one.
    fn apply(&self, changes: Vec<Change>) {
        let now = Instant::now();
        for change in &changes {
            match change {
                Change::Put(new) if new.kind() == Kind::BootConfig => {
                    let key = &new.meta().key;
                    if needs_new_read(self.cached(Kind::BootConfig, key).as_ref(), new) {
                        self.appeared.lock().insert(key.clone(), now);
                        self.last_appeared.lock().insert(key.namespace.clone(), now);
                    }
                }
                Change::Remove(Kind::BootConfig, key) => {
                    self.appeared.lock().remove(key);
                }
                _ => {}
            }
        }
        if !changes.is_empty() {
            self.cache.apply(changes, None);
        }
    }
}

#[cfg(test)]
mod tests {
    use kindling_schemas::names;
    use kindling_schemas::world::PoolAccess;
    use serde_json::{Value, json};

    use super::super::scope::Scope;
    use super::*;

    fn merger() -> WatchMerger {
        let access = PoolAccess {
            namespaces: Default::default(),
            everywhere: false,
        };
        WatchMerger::new(Arc::new(Cache::new(access)))
    }

    #[test]
    fn the_cache_agrees_with_a_read_only_if_it_lacks_none_of_its_changes() {
        let (merger, watched) = (
            merger(),
            WatchedScope::new(Scope::all(Kind::BootProfile, "lab")),
        );
        let profile = |(name, version): (&str, u64)| {
            let metadata =
                json!({"namespace": "lab", "name": name, "resourceVersion": version.to_string()});
            Kind::BootProfile.decode(&json!({"metadata": metadata, "spec": {}}))
        };
        merger.listed(&watched, [("a", 3), ("b", 5)].map(profile).into(), 10);
        let agrees = |listed: &[(&str, u64)], version| {
            let listed = listed.iter().map(|(name, at)| (Key::new("lab", name), *at));
            merger.agrees(&watched, &listed.collect(), version)
        };
        assert!(agrees(&[("a", 3), ("b", 5)], 20));
        assert!(!agrees(&[("a", 3), ("b", 5), ("new", 15)], 20));
        assert!(!agrees(&[("a", 3), ("b", 15)], 20));
        assert!(!agrees(&[("a", 3)], 20));

        let own = (Kind::BootProfile, Key::new("lab", "own"));
        merger.written(&[&watched], own, 25, |_| profile(("own", 25)));
        assert!(agrees(&[("a", 3), ("b", 5)], 20));
        merger.observed(&watched, Key::new("lab", "b"), 21, |_| None);
        assert!(agrees(&[("a", 3), ("b", 5)], 20));
    }

    #[test]
    fn a_new_token_spec_or_object_needs_a_new_read_and_a_new_status_does_not() {
        let config = |uid: &str, sha256: &str, spec: Value, status: Value| {
            let state = json!({"for": "lab/a", "sha256": sha256}).to_string();
            let annotations = json!({names::TOKEN_STATE: state});
            let metadata =
                json!({"namespace": "lab", "name": "a", "uid": uid, "annotations": annotations});
            Kind::BootConfig.decode(&json!({"metadata": metadata, "spec": spec, "status": status}))
        };
        let issued = || json!({"phase": "Issued"});
        let (restored, old) = (
            config("1", "aa", json!({}), json!({})),
            config("1", "aa", json!({}), issued()),
        );
        assert!(needs_new_read(None, &old) && needs_new_read(Some(&restored), &old));
        let cases = [
            (
                config("1", "aa", json!({}), json!({"phase": "Fetched"})),
                false,
            ),
            (config("2", "aa", json!({}), issued()), true),
            (config("1", "bb", json!({}), issued()), true),
            (config("1", "aa", json!({"pool": "worker"}), issued()), true),
        ];
        for (index, (new, expected)) in cases.iter().enumerate() {
            assert_eq!(needs_new_read(Some(&old), new), *expected, "case {index}");
        }
    }
}
