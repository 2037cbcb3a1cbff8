//! The path of a field in a config. It is built on the stack, and becomes text only for a diagnostic.

use std::fmt;

#[derive(Clone, Copy)]
pub(super) enum At<'a> {
    Root,
    Key(&'a At<'a>, &'a str),
    Index(&'a At<'a>, usize),
}

impl<'a> At<'a> {
    pub(super) fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub(super) fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    /// Pairs each entry of the list that is at this path with its own path.
    pub(super) fn entries<'l, T>(
        &'a self,
        list: &'l Option<Vec<T>>,
    ) -> impl Iterator<Item = (Self, &'l T)> {
        let entries = list.iter().flatten().enumerate();
        entries.map(|(index, entry)| (self.index(index), entry))
    }
}

impl fmt::Display for At<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Key(Self::Root, key) => f.write_str(key),
            Self::Key(parent, key) => write!(f, "{parent}.{key}"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

impl From<&At<'_>> for String {
    fn from(at: &At<'_>) -> Self {
        at.to_string()
    }
}
