//! Where a part of a machine's settings came from.

use std::borrow::Cow;
use std::sync::Arc;

use crate::{Diagnostic, FieldMap, FieldPath, ObjectRef, Reason};

/// A field of one of a machine's layers.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The layer's position among the machine's. A later layer wins.
    pub layer: usize,
    /// The object that the layer came from.
    pub object: ObjectRef,
    /// Where that object holds its settings, such as `spec`. It is empty if they were derived from the object.
    pub root: Cow<'static, str>,
    /// The fields that the settings were derived from, if they were.
    pub derived_from: Option<Arc<FieldMap>>,
    /// The field within the settings, such as `time.servers`.
    pub setting: FieldPath,
}

/// A value, and the field that gave it. It is serialised as the value alone.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(transparent)]
pub struct Given<T> {
    /// The value as it was written.
    pub value: T,
    /// The field that holds it.
    #[serde(skip)]
    pub origin: Origin,
}

impl Origin {
    /// Returns another setting of the same layer.
    #[must_use]
    pub fn at(&self, setting: impl Into<FieldPath>) -> Self {
        Self {
            layer: self.layer,
            object: self.object.clone(),
            root: self.root.clone(),
            derived_from: self.derived_from.clone(),
            setting: setting.into(),
        }
    }

    /// Returns a field inside this one.
    #[must_use]
    pub fn join(&self, field: &str) -> Self {
        self.at(self.setting.join(field))
    }

    /// Returns an item of this list.
    #[must_use]
    pub fn index(&self, index: usize) -> Self {
        self.at(self.setting.index(index))
    }

    /// Returns the field's whole path in its object.
    pub fn field(&self) -> FieldPath {
        FieldPath::from(&*self.root).join(&self.setting)
    }

    /// Places a problem whose field is relative to this one. It gets the field that the user's object has.
    pub fn place(&self, mut problem: Diagnostic) -> Diagnostic {
        if let Some(fields) = &self.derived_from
            && let Some(field) = fields.field(&self.setting.join(&problem.field))
        {
            problem.field = field.into();
            return problem.of(&self.object);
        }
        problem.under(self.field().as_str()).of(&self.object)
    }

    /// Returns an error in this field.
    pub fn error(
        &self,
        reason: Reason,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Diagnostic {
        self.place(Diagnostic::error(reason, "", message, hint))
    }

    /// Returns a warning about this field.
    pub fn warning(
        &self,
        reason: Reason,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Diagnostic {
        self.place(Diagnostic::warning(reason, "", message, hint))
    }

    /// Pairs a value with this field.
    pub fn gives<T>(self, value: T) -> Given<T> {
        Given {
            value,
            origin: self,
        }
    }

    /// Pairs each item of the list in this field with its own field.
    pub fn gives_each<T>(
        self,
        list: impl IntoIterator<Item = T>,
    ) -> impl Iterator<Item = Given<T>> {
        list.into_iter()
            .enumerate()
            .map(move |(index, item)| self.index(index).gives(item))
    }
}
