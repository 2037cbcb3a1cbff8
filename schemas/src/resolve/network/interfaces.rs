//! The merged interfaces, with an index by name.

use std::collections::HashMap;

use derive_more::{Deref, DerefMut};

use super::entry::StateEntry;

/// The interfaces, in the order in which the layers first list them.
#[derive(Clone, Default, Deref, DerefMut)]
pub struct Interfaces {
    #[deref(forward)]
    #[deref_mut(forward)]
    entries: Vec<StateEntry>,
    /// A name has two positions where an Open vSwitch bridge shares it with its internal interface.
    positions: HashMap<String, Vec<usize>>,
}

impl Interfaces {
    /// Adds an interface at the end.
    pub(super) fn push(&mut self, entry: StateEntry) {
        let positions = self.positions.entry(entry.name().into()).or_default();
        positions.push(self.entries.len());
        self.entries.push(entry);
    }

    /// Keeps only the interfaces that are wanted.
    pub(super) fn retain(&mut self, wanted: impl Fn(&StateEntry) -> bool) {
        for entry in std::mem::take(self).entries {
            if wanted(&entry) {
                self.push(entry);
            }
        }
    }

    /// Returns the interfaces that are to get a configuration.
    pub fn managed(&self) -> impl Iterator<Item = &StateEntry> {
        self.iter().filter(|entry| !entry.is_unmanaged())
    }

    /// Returns the position of the first interface of this name that is wanted.
    fn position(&self, name: &str, wanted: impl Fn(&StateEntry) -> bool) -> Option<usize> {
        let mut positions = self.positions.get(name)?.iter().copied();
        positions.find(|index| self.entries.get(*index).is_some_and(&wanted))
    }

    /// Returns the first interface of this name that is wanted.
    pub fn find(&self, name: &str, wanted: impl Fn(&StateEntry) -> bool) -> Option<&StateEntry> {
        self.entries.get(self.position(name, wanted)?)
    }

    /// Does as [`Self::find`]. The caller must not change the name.
    pub(super) fn find_mut(
        &mut self,
        name: &str,
        wanted: impl Fn(&StateEntry) -> bool,
    ) -> Option<&mut StateEntry> {
        let index = self.position(name, wanted)?;
        self.entries.get_mut(index)
    }
}
