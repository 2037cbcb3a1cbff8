//! Merges the layers' NMState: interfaces by name, routes by adding up, and other lists by replacing.

use std::collections::HashSet;

use kindling_schemas::Diagnostic;
use kindling_schemas::diagnostic::{child, nearest};
use kindling_schemas::limits::{NMSTATE_SIZE, Size};
use kindling_schemas::world::Layer;
use serde_json::{Map, Value};

use super::entry::Entry;
use super::interfaces::Interfaces;
use super::{NMSTATE, REASON};
use crate::host::{Report, quoted};

/// The most items in a list or map, since the nmstate crate compares entries in pairs.
const MAX_ITEMS: usize = 1024;
/// The most DNS servers or search domains. On Flatcar each is written for every interface.
const MAX_DNS_ITEMS: usize = 32;
/// The most bytes in a key or a string, each of which may be copied for every item below or beside it.
const MAX_TEXT: usize = 1024;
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
    pub(super) interfaces: Interfaces,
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
        interfaces: Interfaces::default(),
        routes: vec![],
        rules: vec![],
        dns: Entry::new(),
    };
    let mut left = NMSTATE_SIZE;
    for (layer, given) in layers.iter().enumerate() {
        if let Some(state) = given
            .settings
            .network
            .as_ref()
            .and_then(|given| given.nmstate.as_ref())
        {
            let state = state.to_value();
            match spend(left, &state) {
                Ok(rest) => left = rest,
                Err(error) => {
                    report.add(layer, error.under(NMSTATE));
                    return None;
                }
            }
            Reader { layer, report }.read(state, &mut network);
            if let Err(error) = network.check_length() {
                report.add(layer, error);
                return None;
            }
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
            .find(name, |entry| entry.kind() != "ovs-bridge")
    }

    /// Refuses a merged list that is too long.
    pub(super) fn check_length(&self) -> Result<(), Diagnostic> {
        let dns = |at| self.dns.items(at).len();
        for (field, length, limit) in [
            ("interfaces", self.interfaces.len(), MAX_ITEMS),
            ("routes.config", self.routes.len(), MAX_ITEMS),
            ("dns-resolver.config.server", dns("/server"), MAX_DNS_ITEMS),
            ("dns-resolver.config.search", dns("/search"), MAX_DNS_ITEMS),
        ] {
            if length > limit {
                let fix = format!("give at most {limit} items in all layers together");
                return Err(Diagnostic::error(
                    REASON,
                    child(NMSTATE, field),
                    "the list is too long",
                    fix,
                ));
            }
        }
        Ok(())
    }
}

/// Returns what is `left` of [`NMSTATE_SIZE`] after one layer's state, unless that passes a limit.
fn spend(left: Size, state: &Value) -> Result<Size, Diagnostic> {
    check_shape(state)?;
    left.checked_sub(Size::of(state)).ok_or_else(|| {
        let message = format!(
            "with this, a machine's NMState passes its limit of {} MiB or {} keys and values",
            NMSTATE_SIZE.bytes >> 20,
            NMSTATE_SIZE.nodes
        );
        Diagnostic::error(
            "LimitExceeded",
            "",
            message,
            "shorten it, here or in an earlier layer",
        )
    })
}

/// Refuses the first list, map or text that is too long.
fn check_shape(value: &Value) -> Result<(), Diagnostic> {
    let too_long = |what: &str, limit: usize, unit: &str| {
        Err(Diagnostic::error(
            REASON,
            "",
            format!("{what} is too long"),
            format!("give at most {limit} {unit}"),
        ))
    };
    match value {
        Value::String(text) if text.len() > MAX_TEXT => too_long("the text", MAX_TEXT, "bytes"),
        Value::Array(items) if items.len() > MAX_ITEMS => too_long("the list", MAX_ITEMS, "items"),
        Value::Object(map) if map.len() > MAX_ITEMS => too_long("the map", MAX_ITEMS, "items"),
        Value::Object(map) if map.keys().any(|key| key.len() > MAX_TEXT) => {
            too_long("a key", MAX_TEXT, "bytes")
        }
        Value::Array(items) => (items.iter().enumerate()).try_for_each(|(index, item)| {
            check_shape(item).map_err(|error| error.under(&format!("[{index}]")))
        }),
        Value::Object(map) => map
            .iter()
            .try_for_each(|(key, item)| check_shape(item).map_err(|error| error.under(key))),
        _ => Ok(()),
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

    fn interface(&mut self, field: String, value: Value, interfaces: &mut Interfaces) {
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
        let is_same =
            |entry: &Entry| is_ovs_bridge.is_none_or(|is| is == (entry.kind() == "ovs-bridge"));
        match interfaces.find_mut(name, is_same) {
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
        let mut known: HashSet<_> = entries.iter().map(|entry| entry.value.clone()).collect();
        let is_new = |entry: &Entry| {
            entry.text("/state") != Some("ignore") && known.insert(entry.value.clone())
        };
        entries.extend(present.into_iter().filter(is_new));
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
        let Value::Array(items) = value else {
            self.refuse(field, "this is not a list", "start each item with a hyphen");
            return Vec::new();
        };
        let items = items.into_iter().enumerate();
        items
            .map(|(i, item)| (format!("{field}[{i}]"), item))
            .collect()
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
