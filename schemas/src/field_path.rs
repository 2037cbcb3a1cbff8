//! The place of a field in an object.

use derive_more::{AsRef, Display, From, Into};
use serde::Serialize;

/// A path such as `spec.storage.files[0].path`. The empty path stands for the object as a whole.
///
/// Paths are compared by whole segments, so `spec.pools` does not start with `spec.pool`. A segment is a key
/// or an index. Keys are not quoted, so one that has a dot counts as several segments.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    AsRef,
    Display,
    From,
    Into,
)]
#[as_ref(str)]
#[from(&str)]
pub struct FieldPath(String);

impl FieldPath {
    /// Returns the path as diagnostics print it.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the path of `field` inside this one. Either may be empty.
    #[must_use]
    pub fn join(&self, field: impl AsRef<str>) -> Self {
        Self(child(&self.0, field.as_ref()))
    }

    /// Returns the path of an item of this list.
    #[must_use]
    pub fn index(&self, index: usize) -> Self {
        Self(format!("{self}[{index}]"))
    }

    /// Returns whether this is `parent`, or a field inside it.
    pub fn starts_with(&self, parent: impl AsRef<str>) -> bool {
        self.strip_prefix(parent).is_some()
    }

    /// Returns this path relative to `parent`, if it starts with that.
    pub fn strip_prefix(&self, parent: impl AsRef<str>) -> Option<Self> {
        let parent = parent.as_ref();
        let rest = self.0.strip_prefix(parent)?;
        if parent.is_empty() || rest.is_empty() || rest.starts_with('[') {
            return Some(rest.into());
        }
        rest.strip_prefix('.').map(Self::from)
    }

    /// Returns whether the last keys are those of `suffix`.
    pub fn ends_with(&self, suffix: &str) -> bool {
        let rest = self.0.strip_suffix(suffix);
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// Returns whether any segment is this key.
    pub fn contains(&self, key: &str) -> bool {
        self.0.split(['.', '[']).any(|segment| segment == key)
    }
}

/// Returns the path of `field` inside `parent`. Either may be empty.
pub fn child(parent: &str, field: &str) -> String {
    if parent.is_empty() || field.is_empty() || field.starts_with('[') {
        format!("{parent}{field}")
    } else {
        format!("{parent}.{field}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_compared_by_whole_segments() {
        let path = FieldPath::default()
            .join("spec.files")
            .index(12)
            .join("path");
        for (parent, rest) in [
            ("", Some("spec.files[12].path")),
            ("spec", Some("files[12].path")),
            ("spec.files", Some("[12].path")),
            ("spec.files[12]", Some("path")),
            ("spec.files[12].path", Some("")),
            ("spec.file", None),
            ("spec.files[1]", None),
            ("files", None),
        ] {
            assert_eq!(path.strip_prefix(parent), rest.map(FieldPath::from));
            assert_eq!(path.starts_with(parent), rest.is_some(), "{parent}");
        }
        assert!(path.ends_with("path") && path.ends_with(path.as_str()) && !path.ends_with("ath"));
        assert!(path.contains("files") && !path.contains("file") && !path.contains("12"));
    }
}
