//! Merges the layers' NMState: interfaces by name, routes by adding up, and other lists by replacing.

use std::collections::HashSet;

use serde_json::Value;

use super::entry::StateEntry;
use super::interfaces::Interfaces;
use super::state::{MAX_ITEMS, NmState};
use crate::diagnostic::{nearest, quoted};
use crate::ignition::json::members;
use crate::limits::{NMSTATE_SIZE, Size};
use crate::nmstate::is_blank;
use crate::resolve::layer::{SettingsLayer, last};
use crate::resolve::{Given, Origin, Report};
use crate::{Diagnostic, Reason};

/// The most bytes in a key or a string, each of which may be copied for every item below or beside it.
const MAX_TEXT: usize = 1024;
const SECTIONS: [&str; 5] = [
    "interfaces",
    "routes",
    "route-rules",
    "dns-resolver",
    "description",
];
const USE_CONFIG: &str = "put the settings under config";

/// Returns the merged state, if any layer describes the network. The error is that of a limit.
pub(super) fn merge(
    layers: &[SettingsLayer],
    report: &mut Report,
) -> Result<Option<NmState>, Diagnostic> {
    let described = last(layers, "network", |settings| {
        let has_pools = !settings.addresses_from_pools().is_empty();
        settings
            .network
            .as_ref()
            .filter(|it| it.nmstate.is_some() || it.interfaces.is_some() || has_pools)
    });
    let Some(Given { origin, .. }) = described else {
        return Ok(None);
    };
    let mut state = NmState {
        origin,
        interfaces: Interfaces::default(),
        routes: Vec::new(),
        rules: Vec::new(),
        dns: None,
    };
    let mut left = NMSTATE_SIZE;
    for layer in layers {
        let network = layer.settings().network.as_ref();
        let Some(json) = network.and_then(|network| network.nmstate.as_ref()) else {
            continue;
        };
        let given = layer.origin.at("network.nmstate").gives(json.to_value());
        left = spend(left, &given.value).map_err(|error| given.origin.place(error))?;
        Reader { report }.read(given, &mut state);
        state.check_length(&layer.origin)?;
    }
    state.interfaces.retain(|entry| !is_default_loopback(entry));
    Ok(Some(state))
}

/// Returns what is `left` of [`NMSTATE_SIZE`] after one layer's state, unless that passes a limit.
fn spend(left: Size, state: &Value) -> Result<Size, Diagnostic> {
    check_shape(state)?;
    left.checked_sub(Size::of(state)).ok_or_else(|| {
        let message = format!("with this, a machine's NMState passes its limit of {NMSTATE_SIZE}");
        Diagnostic::error(
            Reason::LimitExceeded,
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
            Reason::InvalidNetwork,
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

/// `nmstatectl show` lists the loopback device, but it needs no profile, and NetworkManager before 1.42 cannot
/// read one.
fn is_default_loopback(entry: &StateEntry) -> bool {
    entry.name() == "lo"
        && entry
            .address_places()
            .all(|at| matches!(entry.text(&format!("{at}/ip")), Some("127.0.0.1" | "::1")))
}

/// Reads one layer into the merged state.
struct Reader<'a> {
    report: &'a mut Report,
}

impl Reader<'_> {
    fn read(&mut self, layer: Given<Value>, state: &mut NmState) {
        for (key, section) in self.map(layer, "write the state as a map") {
            match key.as_str() {
                _ if section.value.is_null() => {}
                "interfaces" => {
                    for interface in self.list(section) {
                        self.interface(interface, &mut state.interfaces);
                    }
                }
                "routes" => {
                    if let Some(config) = self.config(section) {
                        self.add_up(config, &mut state.routes);
                    }
                }
                "route-rules" => {
                    if let Some(config) = self.config(section) {
                        state.rules.clear();
                        self.add_up(config, &mut state.rules);
                    }
                }
                "dns-resolver" => match (self.config(section), &mut state.dns) {
                    (Some(config), Some(dns)) => dns.overlay(config),
                    (Some(config), None) => state.dns = Some(StateEntry::new(config)),
                    (None, _) => {}
                },
                "description" => {}
                "hostname" if section.value.get("config").is_none_or(is_blank) => {}
                "ovs-db" | "ovn" if is_blank(&section.value) => {}
                "hostname" => {
                    self.ignore(&section.origin, "use the hostname setting beside network")
                }
                "ovs-db" | "ovn" => self.ignore(
                    &section.origin,
                    "remove it, and apply it once the machine runs",
                ),
                _ => {
                    let hint = match nearest(&key, SECTIONS) {
                        Some(known) => format!("write {known}"),
                        None => format!(
                            "give the state itself, whose fields are {}",
                            SECTIONS.join(", ")
                        ),
                    };
                    self.refuse(&section.origin, "NMState has no such field", &hint);
                }
            }
        }
    }

    fn interface(&mut self, given: Given<Value>, interfaces: &mut Interfaces) {
        let text = |key| given.value.get(key).and_then(Value::as_str);
        let Some(name) = text("name") else {
            return self.refuse(
                &given.origin.join("name"),
                "the interface has no name",
                "give one, as a string",
            );
        };
        // An Open vSwitch bridge and its internal interface usually share a name.
        let is_same = |entry: &StateEntry| {
            text("type").is_none_or(|kind| (kind == "ovs-bridge") == (entry.kind() == "ovs-bridge"))
        };
        match interfaces.find_mut(name, is_same) {
            Some(entry) if entry.last_layer() == given.origin.layer => {
                let message = format!("{} is listed twice", quoted(name));
                self.refuse(
                    &given.origin.join("name"),
                    &message,
                    "rename one, or join the two",
                );
            }
            Some(entry) => entry.overlay(given),
            None => interfaces.push(StateEntry::new(given)),
        }
    }

    /// As in NMState, an absent item removes those that have all its values. It spares its own layer's.
    fn add_up(&mut self, list: Given<Value>, entries: &mut Vec<StateEntry>) {
        let list = self.list(list).into_iter().map(StateEntry::new);
        let (absent, present): (Vec<_>, Vec<_>) =
            list.partition(|entry| entry.text("/state") == Some("absent"));
        for mut pattern in absent {
            pattern.remove("/state");
            let wanted = || members(&pattern.value);
            entries
                .retain(|entry| !wanted().all(|(key, value)| entry.value.get(key) == Some(value)));
        }
        let mut known: HashSet<_> = entries.iter().map(|entry| entry.value.clone()).collect();
        let is_new = |entry: &StateEntry| {
            entry.text("/state") != Some("ignore") && known.insert(entry.value.clone())
        };
        entries.extend(present.into_iter().filter(is_new));
    }

    /// Returns the `config` of a section. Its `running` is only a report by `nmstatectl show`.
    fn config(&mut self, section: Given<Value>) -> Option<Given<Value>> {
        let mut config = None;
        for (key, member) in self.map(section, USE_CONFIG) {
            match key.as_str() {
                "config" if !member.value.is_null() => config = Some(member),
                "config" | "running" => {}
                _ => self.refuse(&member.origin, "NMState has no such field", USE_CONFIG),
            }
        }
        config
    }

    fn map(
        &mut self,
        Given { value, origin }: Given<Value>,
        hint: &str,
    ) -> Vec<(String, Given<Value>)> {
        let Value::Object(map) = value else {
            self.refuse(&origin, "this is not a map", hint);
            return Vec::new();
        };
        map.into_iter()
            .map(|(key, value)| (key.clone(), origin.join(&key).gives(value)))
            .collect()
    }

    fn list(&mut self, Given { value, origin }: Given<Value>) -> Vec<Given<Value>> {
        let Value::Array(items) = value else {
            self.refuse(
                &origin,
                "this is not a list",
                "start each item with a hyphen",
            );
            return Vec::new();
        };
        origin.gives_each(items).collect()
    }

    fn refuse(&mut self, origin: &Origin, message: &str, hint: &str) {
        self.report
            .add(origin.error(Reason::InvalidNetwork, message, hint));
    }

    fn ignore(&mut self, origin: &Origin, hint: &str) {
        let message = "this has no effect, since a keyfile cannot hold it";
        self.report
            .add(origin.warning(Reason::DoubtfulNetwork, message, hint));
    }
}
