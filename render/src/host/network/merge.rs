//! Merges the layers' NMState: interfaces by name, routes by adding up, and other lists by replacing.

use kindling_schemas::Diagnostic;
use kindling_schemas::diagnostic::{child, nearest};
use kindling_schemas::world::Layer;
use serde_json::{Map, Value};

use super::entry::Entry;
use super::{NMSTATE, REASON};
use crate::host::{Report, quoted};

/// The most items in one list, since entries are compared in pairs, here and in the nmstate crate.
const MAX_ITEMS: usize = 1024;
const SECTIONS: [&str; 5] = [
    "interfaces",
    "routes",
    "route-rules",
    "dns-resolver",
    "description",
];

pub(super) struct Network {
    /// The last layer that said anything about the network.
    pub(super) layer: usize,
    pub(super) interfaces: Vec<Entry>,
    pub(super) routes: Vec<Entry>,
    pub(super) rules: Vec<Entry>,
    pub(super) dns: Entry,
}

pub(super) fn merge(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Network> {
    let speaks = |layer: &Layer<'_>| {
        layer
            .settings
            .network
            .as_ref()
            .is_some_and(|given| given.nmstate.is_some() || given.interfaces.is_some())
    };
    let layer = layers.iter().rposition(speaks)?;
    let mut network = Network {
        layer,
        interfaces: vec![],
        routes: vec![],
        rules: vec![],
        dns: Entry::new(),
    };
    for (layer, given) in layers.iter().enumerate() {
        if let Some(state) = given
            .settings
            .network
            .as_ref()
            .and_then(|given| given.nmstate.as_ref())
        {
            Reader { layer, report }.read(state.to_value(), &mut network);
        }
    }
    network
        .interfaces
        .retain(|entry| !is_default_loopback(entry));
    Some(network)
}

impl Network {
    pub(super) fn interface(&self, name: &str) -> Option<&Entry> {
        self.interfaces
            .iter()
            .find(|entry| entry.name() == name && entry.kind() != "ovs-bridge")
    }
}

/// `nmstatectl show` lists it, but it needs no profile, and NetworkManager before 1.42 cannot read one.
fn is_default_loopback(entry: &Entry) -> bool {
    let mut addresses = entry
        .items("/ipv4/address")
        .into_iter()
        .chain(entry.items("/ipv6/address"));
    entry.name() == "lo"
        && addresses.all(|at| matches!(entry.text(&format!("{at}/ip")), Some("127.0.0.1" | "::1")))
}

/// Reads one layer into the network.
struct Reader<'a, 'b> {
    layer: usize,
    report: &'a mut Report<'b>,
}

impl Reader<'_, '_> {
    fn read(&mut self, state: Value, network: &mut Network) {
        for (key, value) in self.map(NMSTATE, state) {
            let field = child(NMSTATE, &key);
            match key.as_str() {
                _ if value.is_null() => {}
                "interfaces" => {
                    for (field, value) in self.list(&field, value) {
                        self.interface(field, value, &mut network.interfaces);
                    }
                }
                "routes" => {
                    if let Some((field, config)) = self.config(&field, value) {
                        self.add_up(&field, config, &mut network.routes);
                    }
                }
                "route-rules" => {
                    if let Some((field, config)) = self.config(&field, value) {
                        network.rules.clear();
                        self.add_up(&field, config, &mut network.rules);
                    }
                }
                "dns-resolver" => {
                    if let Some((field, config)) = self.config(&field, value) {
                        network.dns.overlay(self.layer, field, config);
                    }
                }
                "description" => {}
                "hostname" if value.get("config").is_none_or(is_blank) => {}
                "ovs-db" | "ovn" if is_blank(&value) => {}
                "hostname" => self.ignore(field, "use the hostname setting beside network"),
                "ovs-db" | "ovn" => {
                    self.ignore(field, "remove it, and apply it once the machine runs")
                }
                _ => {
                    let mend = match nearest(&key, SECTIONS) {
                        Some(known) => format!("write {known}"),
                        None => format!(
                            "give the state itself, whose fields are {}",
                            SECTIONS.join(", ")
                        ),
                    };
                    self.refuse(&field, "NMState has no such field", mend);
                }
            }
        }
    }

    fn interface(&mut self, field: String, value: Value, interfaces: &mut Vec<Entry>) {
        let Some(name) = value.get("name").and_then(Value::as_str) else {
            return self.refuse(
                &child(&field, "name"),
                "the interface has no name",
                "give one, as a string",
            );
        };
        // An Open vSwitch bridge and its internal interface usually share a name.
        let is_ovs_bridge = value
            .get("type")
            .and_then(Value::as_str)
            .map(|kind| kind == "ovs-bridge");
        let is_same = |entry: &&mut Entry| {
            entry.name() == name
                && is_ovs_bridge.is_none_or(|is| is == (entry.kind() == "ovs-bridge"))
        };
        match interfaces.iter_mut().find(is_same) {
            Some(entry) if entry.last_layer() == Some(self.layer) => {
                let message = format!("{} is listed twice", quoted(name));
                self.refuse(
                    &child(&field, "name"),
                    message,
                    "rename one, or join the two",
                );
            }
            Some(entry) => entry.overlay(self.layer, field, value),
            None => interfaces.push(Entry::of(self.layer, field, value)),
        }
    }

    /// As in NMState, an absent item removes those that have all its values. It spares its own layer's.
    fn add_up(&mut self, field: &str, list: Value, entries: &mut Vec<Entry>) {
        let list = self
            .list(field, list)
            .into_iter()
            .map(|(field, value)| Entry::of(self.layer, field, value));
        let (absent, present): (Vec<_>, Vec<_>) =
            list.partition(|entry| entry.text("/state") == Some("absent"));
        for pattern in absent {
            let wanted = || {
                pattern
                    .value
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(key, _)| *key != "state")
            };
            entries
                .retain(|entry| !wanted().all(|(key, value)| entry.value.get(key) == Some(value)));
        }
        for entry in present {
            if entry.text("/state") != Some("ignore")
                && entries.iter().all(|known| known.value != entry.value)
            {
                entries.push(entry);
            }
        }
    }

    /// The `config` of a section. Its `running` is a report by `nmstatectl show`, not a wish.
    fn config(&mut self, field: &str, section: Value) -> Option<(String, Value)> {
        let mut config = None;
        for (key, value) in self.map(field, section) {
            match key.as_str() {
                "config" if !value.is_null() => config = Some((child(field, "config"), value)),
                "config" | "running" => {}
                _ => self.refuse(
                    &child(field, &key),
                    "NMState has no such field",
                    "put the settings under config",
                ),
            }
        }
        config
    }

    fn map(&mut self, field: &str, value: Value) -> Map<String, Value> {
        let Value::Object(map) = value else {
            let mend = if field == NMSTATE {
                "write the state as a map"
            } else {
                "put the settings under config"
            };
            self.refuse(field, "this is not a map", mend);
            return Map::new();
        };
        map
    }

    fn list(&mut self, field: &str, value: Value) -> Vec<(String, Value)> {
        match value {
            Value::Array(items) if items.len() <= MAX_ITEMS => {
                return items
                    .into_iter()
                    .enumerate()
                    .map(|(i, item)| (format!("{field}[{i}]"), item))
                    .collect();
            }
            Value::Array(_) => self.refuse(
                field,
                "the list is too long",
                format!("give at most {MAX_ITEMS} items"),
            ),
            _ => self.refuse(field, "this is not a list", "start each item with a hyphen"),
        }
        Vec::new()
    }

    fn refuse(&mut self, field: &str, message: impl Into<String>, mend: impl Into<String>) {
        self.report
            .add(self.layer, Diagnostic::error(REASON, field, message, mend));
    }

    fn ignore(&mut self, field: String, mend: &str) {
        let message = "this has no effect, since a keyfile cannot hold it";
        self.report.add(
            self.layer,
            Diagnostic::warning("DoubtfulNetwork", field, message, mend),
        );
    }
}

pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(is_blank),
        _ => false,
    }
}
