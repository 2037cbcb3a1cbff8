//! The index that finds several values by one key.

use std::collections::{BTreeMap, BTreeSet};

/// A map to sets, which keeps no empty set. It remembers the keys of each value, so that its users need not.
pub struct MultiMap<K, V> {
    values: BTreeMap<K, BTreeSet<V>>,
    keys: BTreeMap<V, Box<[K]>>,
}

impl<K, V> Default for MultiMap<K, V> {
    fn default() -> Self {
        Self {
            values: BTreeMap::new(),
            keys: BTreeMap::new(),
        }
    }
}

impl<K: Ord + Clone, V: Ord + Clone> MultiMap<K, V> {
    /// Puts a value under these keys and no others. It returns the keys that the value was under.
    pub fn set(&mut self, value: &V, keys: impl IntoIterator<Item = K>) -> Vec<K> {
        let old = self.keys.remove(value).unwrap_or_default();
        for key in &old {
            let values = self.values.get_mut(key);
            if values.is_some_and(|values| values.remove(value) && values.is_empty()) {
                self.values.remove(key);
            }
        }
        let keys = Box::from_iter(keys);
        for key in &keys {
            let values = self.values.entry(key.clone()).or_default();
            values.insert(value.clone());
        }
        if !keys.is_empty() {
            self.keys.insert(value.clone(), keys);
        }
        old.into_vec()
    }

    /// Returns how many values are under a key.
    pub(crate) fn count(&self, key: &K) -> usize {
        self.values.get(key).map_or(0, BTreeSet::len)
    }

    /// Returns the values that are under any of these keys.
    pub fn find<'a>(&self, keys: impl IntoIterator<Item = &'a K>) -> BTreeSet<&V>
    where
        K: 'a,
    {
        keys.into_iter()
            .filter_map(|key| self.values.get(key))
            .flatten()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_only_under_its_latest_keys_and_leaves_nothing_behind() {
        let mut map = MultiMap::default();
        map.set(&"a", [1, 2, 2]);
        map.set(&"b", [2]);
        assert_eq!(map.set(&"a", [3]), [1, 2, 2]);
        assert_eq!(map.find(&[1, 2]), [&"b"].into());
        assert_eq!(map.find(&[2, 3]), [&"a", &"b"].into());

        map.set(&"a", []);
        map.set(&"b", []);
        assert!(map.values.is_empty() && map.keys.is_empty());
    }
}
