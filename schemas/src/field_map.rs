//! Where another project's object has what Kindling reads as settings.

use std::collections::BTreeMap;

use crate::FieldPath;

/// The fields of an object, by the settings that were made from them.
#[derive(Debug, Default, Hash)]
pub struct FieldMap(BTreeMap<String, Source>);

#[derive(Debug, Hash)]
enum Source {
    /// The setting is a copy of this field, so the fields inside the two have the same names.
    Copied(FieldPath),
    /// The setting, with all that is inside it, was worked out from this field.
    Derived(FieldPath),
}

impl FieldMap {
    /// Notes that a setting is a copy of a field.
    pub(crate) fn copied(&mut self, setting: impl Into<String>, field: impl AsRef<str>) {
        self.0
            .insert(setting.into(), Source::Copied(field.as_ref().into()));
    }

    /// Notes that a setting was worked out from a field. The empty setting stands for all that have no other.
    pub(crate) fn derived(&mut self, setting: impl Into<String>, field: impl AsRef<str>) {
        self.0
            .insert(setting.into(), Source::Derived(field.as_ref().into()));
    }

    /// Returns the field behind a setting, by the nearest enclosing setting that has been noted.
    pub(crate) fn field(&self, setting: &FieldPath) -> Option<FieldPath> {
        let path = setting.as_str();
        let parents = path
            .rmatch_indices(['.', '['])
            .filter_map(|(end, _)| path.get(..end));
        let mut enclosing = [path].into_iter().chain(parents).chain([""]);
        enclosing.find_map(|parent| match self.0.get(parent)? {
            Source::Copied(field) => Some(field.join(setting.strip_prefix(parent)?)),
            Source::Derived(field) => Some(field.clone()),
        })
    }
}
