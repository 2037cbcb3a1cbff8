//! Finds the machines that boot from the network by their MAC addresses.

use std::collections::BTreeSet;

use kindling_schemas::kinds::BootConfig;
use kindling_schemas::{Key, MultiMap};
use kindling_store::Store;
use parking_lot::Mutex;

use crate::boot::{cached_inputs, recheck_delays};

#[derive(Default)]
struct Entries {
    by_mac: MultiMap<String, Key>,
    /// Whether every change that the store has told of is in the index.
    is_current: bool,
}

#[derive(Default)]
pub(crate) struct MacIndex(Mutex<Entries>);

impl MacIndex {
    /// Returns the machines that have this address, or `None` if the index does not catch up in a few seconds.
    pub(super) async fn find(&self, mac: &str) -> Option<BTreeSet<Key>> {
        let mut delays = recheck_delays();
        loop {
            if let Some(found) = self.find_now(mac) {
                return Some(found);
            }
            tokio::time::sleep(delays.next()?).await;
        }
    }

    /// An index that is behind gives no answer, since it may lack the installed one of two machines with this address.
    fn find_now(&self, mac: &str) -> Option<BTreeSet<Key>> {
        let entries = self.0.lock();
        let found = || {
            entries
                .by_mac
                .find([&mac.into()])
                .into_iter()
                .cloned()
                .collect()
        };
        entries.is_current.then(found)
    }

    /// Keeps the index up to date for as long as the store lives.
    pub(crate) async fn follow(&self, store: &Store) {
        let mut changes = store.subscribe();
        let mut due = BTreeSet::from_iter(
            store
                .world()
                .all::<BootConfig>()
                .map(|it| it.meta.key.clone()),
        );
        loop {
            while let Ok(affected) = changes.try_recv() {
                due.extend(affected.boot_configs.iter().cloned());
            }
            self.0.lock().is_current = due.is_empty();
            if let Some(key) = due.pop_first() {
                let macs = cached_inputs(store, &key).map(|it| it.netboot_macs());
                self.0.lock().by_mac.set(&key, macs.unwrap_or_default());
                tokio::task::yield_now().await;
            } else if let Some(affected) = changes.recv().await {
                due.extend(affected.boot_configs.iter().cloned());
            } else {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_that_is_behind_names_no_machine() {
        let (index, key) = (MacIndex::default(), Key::new("lab", "a"));
        index.0.lock().by_mac.set(&key, ["mac".into()]);
        assert_eq!(index.find_now("mac"), None);
        index.0.lock().is_current = true;
        assert_eq!(index.find_now("mac"), Some([key].into()));
    }
}
