//! The objects themselves, and the rules for which of them a machine may use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::Key;
use crate::kinds::{AnyObject, Body, Kind, Object, downcast};

/// Where BootConfigs may use pools, which hold the cluster's own credentials.
#[derive(Clone, Debug, Default)]
pub struct PoolAccess {
    /// The pool namespaces, each of which also gets a shared BootConfig for every pool.
    pub namespaces: BTreeSet<String>,
    /// Whether every namespace may use pools, as in a folder, all of which has one author.
    pub everywhere: bool,
}

impl PoolAccess {
    /// Returns whether the BootConfigs of this namespace may use pools.
    pub fn allows(&self, namespace: &str) -> bool {
        self.everywhere || self.namespaces.contains(namespace)
    }
}

/// Every object, by kind and key.
#[derive(Default)]
pub(super) struct Objects {
    pub(super) access: PoolAccess,
    /// Whether no layer may come from a Secret.
    pub(super) secret_sources_refused: bool,
    tables: BTreeMap<Kind, BTreeMap<Key, AnyObject>>,
}

impl Objects {
    /// Puts or removes an object, and returns the one that was there.
    pub(super) fn replace(
        &mut self,
        kind: Kind,
        key: &Key,
        new: Option<AnyObject>,
    ) -> Option<AnyObject> {
        let table = self.tables.entry(kind).or_default();
        match new {
            Some(object) => table.insert(key.clone(), object),
            None => table.remove(key),
        }
    }

    pub(super) fn get<T: Body>(&self, key: &Key) -> Option<Arc<Object<T>>> {
        downcast(self.get_any(T::KIND, key)?)
    }

    pub(super) fn get_any(&self, kind: Kind, key: &Key) -> Option<&AnyObject> {
        self.tables.get(&kind)?.get(key)
    }

    pub(super) fn all<T: Body>(&self) -> impl Iterator<Item = Arc<Object<T>>> {
        self.all_any(T::KIND).filter_map(downcast)
    }

    pub(super) fn all_any(&self, kind: Kind) -> impl Iterator<Item = &AnyObject> {
        self.tables
            .get(&kind)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    pub(super) fn in_namespace(
        &self,
        kind: Kind,
        namespace: &str,
    ) -> impl Iterator<Item = &AnyObject> {
        let table = self.tables.get(&kind).into_iter();
        table
            .flat_map(move |table| table.range(Key::new(namespace, "")..))
            .take_while(move |(key, _)| *key.namespace == *namespace)
            .map(|(_, object)| object)
    }
}
