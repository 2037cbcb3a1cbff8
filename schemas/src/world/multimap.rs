//! The index that finds several values by one key.

use std::collections::{BTreeMap, BTreeSet};

/// A map to sets, which keeps no empty set.
pub(super) struct MultiMap<K, V>(BTreeMap<K, BTreeSet<V>>);

impl<K, V> Default for MultiMap<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord, V: Ord + Clone> MultiMap<K, V> {
    /// Moves a value from under its `old` keys to under its `new` ones.
    pub(super) fn relink(
        &mut self,
        value: &V,
        old: impl IntoIterator<Item = K>,
        new: impl IntoIterator<Item = K>,
    ) {
        for key in old {
            if self
                .0
                .get_mut(&key)
                .is_some_and(|values| values.remove(value) && values.is_empty())
            {
                self.0.remove(&key);
            }
        }
        for key in new {
            self.0.entry(key).or_default().insert(value.clone());
        }
    }

    /// Returns how many values are under a key.
    pub(super) fn count(&self, key: &K) -> usize {
        self.0.get(key).map_or(0, BTreeSet::len)
    }

    /// Returns the values that are under any of these keys.
    pub(super) fn find<'a>(&self, keys: impl IntoIterator<Item = &'a K>) -> BTreeSet<&V>
    where
        K: 'a,
    {
        keys.into_iter()
            .filter_map(|key| self.0.get(key))
            .flatten()
            .collect()
    }
}
