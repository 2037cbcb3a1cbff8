//! Translates OpenStack's `network_data.json`, which Metal3 uses too, into NMState.
//!
//! Most values are passed on as they are. The checks of NMState judge them, and a [`FieldMap`] leads back here.

mod links;
mod networks;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::host::{HostLayer, network};
use crate::field_map::FieldMap;
use crate::ignition::json::keys;
use crate::kinds::settings::{InterfaceMatch, Settings};
use crate::{Diagnostic, FieldPath, Reason};

const SECTIONS: [&str; 3] = ["links", "networks", "services"];

/// Returns whether the map has one of this format's sections, none of which NMState has.
pub(super) fn is_network_data(document: &Value) -> bool {
    SECTIONS.iter().any(|key| document.get(key).is_some())
}

/// Returns the settings. `root` is the field that holds the document, and the problems' fields are relative to it.
pub(super) fn layer(
    document: &Value,
    root: &FieldPath,
    problems: &mut Vec<Diagnostic>,
) -> Arc<HostLayer> {
    let mut state = Translation {
        root: root.clone(),
        ..Translation::default()
    };
    let document = Item {
        value: document,
        path: FieldPath::default(),
    };
    state.fields.derived("", root);
    state.warn_of_others(&document, |key| SECTIONS.contains(&key));
    state.add_links(&document);
    for network in state.list(&document, "networks") {
        state.add_network(&network);
    }
    state.add_services(&document);
    let mut nmstate = json!({"interfaces": state.interfaces, "routes": {"config": state.routes}});
    for (key, list) in state.dns() {
        nmstate["dns-resolver"]["config"][key] = list.into();
    }
    problems.extend(state.problems);
    let settings = Settings {
        network: network(&nmstate, state.matches),
        ..Settings::default()
    };
    HostLayer::new(settings, state.fields)
}

/// A value of the document, and its place there.
struct Item<'a> {
    value: &'a Value,
    path: FieldPath,
}

impl<'a> Item<'a> {
    /// Returns a field. Generators write null or an empty string for one that is not set.
    fn get(&self, key: &str) -> Option<Item<'a>> {
        let value = self
            .value
            .get(key)
            .filter(|it| !it.is_null() && *it != "")?;
        let path = self.path.join(key);
        Some(Item { value, path })
    }

    fn text(&self, key: &str) -> Option<&'a str> {
        self.get(key)?.value.as_str()
    }
}

/// The NMState of what has been read so far.
#[derive(Default)]
struct Translation<'a> {
    root: FieldPath,
    problems: Vec<Diagnostic>,
    fields: FieldMap,
    /// The position of each link's interface, by the link's id.
    positions: HashMap<String, usize>,
    interfaces: Vec<Value>,
    matches: Vec<InterfaceMatch>,
    routes: Vec<Value>,
    servers: Vec<Item<'a>>,
    domains: Vec<Item<'a>>,
}

impl<'a> Translation<'a> {
    /// Notes the field that a part of the NMState came from.
    fn note(&mut self, state: &str, field: &FieldPath) {
        self.fields
            .derived(format!("network.nmstate.{state}"), self.root.join(field));
    }

    fn refuse(&mut self, field: FieldPath, message: &str, hint: &str) {
        self.problems.push(Diagnostic::error(
            Reason::InvalidNetwork,
            field,
            message,
            hint,
        ));
    }

    fn warn(&mut self, field: FieldPath, message: &str, hint: &str) {
        self.problems.push(Diagnostic::warning(
            Reason::DoubtfulNetwork,
            field,
            message,
            hint,
        ));
    }

    fn warn_of_others(&mut self, item: &Item<'_>, is_read: impl Fn(&str) -> bool) {
        for other in keys(item.value)
            .filter(|key| !is_read(key))
            .filter_map(|key| item.get(key))
        {
            self.warn(
                other.path,
                "Kindling does not read this field",
                "check its spelling, or give the setting in a BootProfile",
            );
        }
    }

    /// Returns the items of a list that may be absent.
    fn list(&mut self, parent: &Item<'a>, key: &str) -> Vec<Item<'a>> {
        let Some(list) = parent.get(key) else {
            return Vec::new();
        };
        let Some(items) = list.value.as_array() else {
            self.refuse(list.path, "this is not a list", "put its items in brackets");
            return Vec::new();
        };
        let item = |(index, value)| Item {
            value,
            path: list.path.index(index),
        };
        items.iter().enumerate().map(item).collect()
    }

    /// Returns a field, or refuses its absence.
    fn require(&mut self, parent: &Item<'a>, key: &str) -> Option<Item<'a>> {
        let found = parent.get(key);
        if found.is_none() {
            self.refuse(parent.path.join(key), "this field is missing", "add it");
        }
        found
    }

    /// Returns the position and name of the interface of the link whose id this is.
    fn link(&mut self, id: &Item<'_>) -> Option<(usize, Value)> {
        let Some(&index) = self.positions.get(&links::id(id.value)) else {
            self.refuse(
                id.path.clone(),
                "no link has this id",
                "give the id of an item of links",
            );
            return None;
        };
        Some((index, self.interfaces.get(index)?["name"].clone()))
    }
}
