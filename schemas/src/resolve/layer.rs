//! One object's settings, and the two plain ways in which layers merge.

use std::sync::Arc;

use serde_json::Value;

use super::origin::{Given, Origin};
use crate::kinds::{BootConfig, BootProfile, Object, Settings};
use crate::local::LocalFiles;
use crate::template::mentions_variable;
use crate::{Diagnostic, Reason};

/// Something that holds settings, so that a layer can share them and need not copy them.
pub trait HasSettings: Send + Sync {
    /// Returns the settings.
    fn settings(&self) -> &Settings;

    /// Returns the fields that the settings were derived from, if the object does not hold them as they are.
    fn derived_from(&self) -> Option<Arc<crate::FieldMap>> {
        None
    }

    /// Returns the plain files that the settings name, which only a manifest in a folder has.
    fn local_files(&self) -> LocalFiles {
        LocalFiles::default()
    }
}

impl HasSettings for Settings {
    fn settings(&self) -> &Settings {
        self
    }
}

impl HasSettings for Object<BootConfig> {
    fn settings(&self) -> &Settings {
        &self.body.spec.settings
    }

    fn local_files(&self) -> LocalFiles {
        self.body.spec.local_files.clone()
    }
}

impl HasSettings for Object<BootProfile> {
    fn settings(&self) -> &Settings {
        &self.body.settings
    }

    fn local_files(&self) -> LocalFiles {
        self.body.local_files.clone()
    }
}

/// The settings that one object gives a machine.
#[derive(Clone)]
pub struct SettingsLayer {
    /// The object, and the layer's position among the machine's.
    pub origin: Origin,
    pub(super) holder: Arc<dyn HasSettings>,
}

impl SettingsLayer {
    /// Returns the settings as the object gives them, before any merging.
    pub fn settings(&self) -> &Settings {
        self.holder.settings()
    }

    /// Returns whether the object's strings are templates, and so those of its ConfigMaps and files.
    pub fn is_templated(&self) -> bool {
        self.settings().is_templated()
    }

    /// Returns a warning about a document of the layer's sources, if its author has probably forgotten `templated`.
    pub fn stray_template_in(&self, document: &Value) -> Option<Diagnostic> {
        (self.settings().templated.is_none() && mentions_variable(document)).then(|| {
            let hint = format!(
                "add templated: true to {}, or templated: false to keep the text",
                self.origin.object
            );
            let message = "looks like a template, but is used as it is";
            Diagnostic::warning(Reason::NotTemplated, "", message, hint)
        })
    }
}

/// Returns a setting as the last layer that gives it has it. `read` finds it, and `setting` is its path.
pub(super) fn last<'a, T>(
    layers: &'a [SettingsLayer],
    setting: &str,
    read: impl Fn(&'a Settings) -> Option<T>,
) -> Option<Given<T>> {
    layers.iter().rev().find_map(|layer| {
        let value = read(layer.settings())?;
        Some(layer.origin.at(setting).gives(value))
    })
}

/// Returns the items that all layers give for a list, in their order.
pub(super) fn added_up(
    layers: &[SettingsLayer],
    setting: &str,
    read: impl Fn(&Settings) -> &Option<Vec<String>>,
) -> Vec<Given<String>> {
    let mut items = Vec::new();
    for layer in layers {
        if let Some(list) = read(layer.settings()) {
            items.extend(layer.origin.at(setting).gives_each(list.iter().cloned()));
        }
    }
    items
}
