//! A merged piece of NMState that remembers which layers gave it.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use serde_json::{Map, Value, json};

use crate::Reason;
use crate::diagnostic::child;
use crate::resolve::{Given, Origin, Report};

/// One interface, route or rule, or the DNS settings.
///
/// A place inside it, which the methods call `at`, is a JSON pointer such as `/ipv4/address/0`.
#[derive(Clone)]
pub struct StateEntry {
    /// The merged value.
    pub value: Value,
    /// What the last layer gave. It is shared, because the renderer checks a copy of the entry.
    last: Arc<Given<Value>>,
    /// What the layers before it gave, in their order.
    earlier: Vec<Arc<Given<Value>>>,
    /// The item of `network.interfaces` that gave its `mac-address`.
    matched_by: Option<Origin>,
    /// The places that have an error, so that a later check does not repeat it.
    refused: HashSet<String>,
}

impl StateEntry {
    pub(super) fn new(given: Given<Value>) -> Self {
        let mut value = Value::Null;
        overlay(&mut value, &given.value, 0);
        Self {
            value,
            last: Arc::new(given),
            earlier: Vec::new(),
            matched_by: None,
            refused: HashSet::new(),
        }
    }

    /// Merges a later layer's entry into this one.
    pub(super) fn overlay(&mut self, given: Given<Value>) {
        overlay(&mut self.value, &given.value, 0);
        self.earlier
            .push(std::mem::replace(&mut self.last, Arc::new(given)));
    }

    /// Makes the interface select its device by this MAC address.
    pub(super) fn match_by_mac(&mut self, mac: Given<String>) {
        self.set("", "identifier", "mac-address");
        self.set("", "mac-address", mac.value);
        self.matched_by.get_or_insert(mac.origin);
    }

    /// Returns the position of the last layer that gave a part of it.
    pub fn last_layer(&self) -> usize {
        self.last.origin.layer
    }

    /// Returns the value at a place.
    pub fn get(&self, at: &str) -> Option<&Value> {
        // `Value::pointer` allocates for every step.
        steps(at).try_fold(&self.value, |value, step| match value {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        })
    }

    /// Returns whether there is a value at a place.
    pub fn has(&self, at: &str) -> bool {
        self.get(at).is_some()
    }

    /// Returns the string at a place.
    pub fn text(&self, at: &str) -> Option<&str> {
        self.get(at)?.as_str()
    }

    /// Returns the IP address at a place.
    pub fn ip(&self, at: &str) -> Option<IpAddr> {
        self.text(at)?.parse().ok()
    }

    /// Returns the number at a place. NMState takes numbers as strings too, in decimal or hexadecimal.
    pub fn number(&self, at: &str) -> Option<i64> {
        let value = self.get(at)?;
        value.as_i64().or_else(|| {
            let text = value.as_str()?;
            match text.strip_prefix("0x") {
                Some(digits) => i64::from_str_radix(digits, 16).ok(),
                None => text.parse().ok(),
            }
        })
    }

    /// Returns whether the number at a place is above 0.
    pub fn is_positive(&self, at: &str) -> bool {
        self.number(at).is_some_and(|number| number > 0)
    }

    /// Returns the string, number or boolean at a place as text, for a field that takes a word or its number.
    pub fn spelling(&self, at: &str) -> Option<String> {
        match self.get(at)? {
            Value::String(text) => Some(text.clone()),
            scalar @ (Value::Number(_) | Value::Bool(_)) => Some(scalar.to_string()),
            _ => None,
        }
    }

    /// Returns the boolean at a place, in any of the spellings that NMState takes.
    pub fn flag(&self, at: &str) -> Option<bool> {
        match self.get(at)? {
            Value::Bool(flag) => Some(*flag),
            Value::String(word) => match word.to_ascii_lowercase().as_str() {
                "1" | "true" | "yes" | "on" | "y" => Some(true),
                "0" | "false" | "no" | "off" | "n" => Some(false),
                _ => None,
            },
            other => other.as_u64().map(|number| number != 0),
        }
    }

    /// Returns whether the boolean at a place is given, and true.
    pub fn is_on(&self, at: &str) -> bool {
        self.flag(at) == Some(true)
    }

    /// Returns the places of a list's items.
    pub fn items(&self, at: &str) -> Vec<String> {
        let length = self.get(at).and_then(Value::as_array).map_or(0, Vec::len);
        (0..length).map(|index| format!("{at}/{index}")).collect()
    }

    /// Sets a key of the map at `parent`.
    pub fn set(&mut self, parent: &str, key: &str, value: impl Into<Value>) {
        if let Some(Value::Object(map)) = self.value.pointer_mut(parent) {
            map.insert(key.into(), value.into());
        }
    }

    /// Returns the map under a key of the top level, and adds it if it is missing.
    pub(super) fn section(&mut self, name: &str) -> Option<&mut Map<String, Value>> {
        self.value
            .as_object_mut()?
            .entry(name)
            .or_insert(json!({}))
            .as_object_mut()
    }

    /// Returns the list under a key of a section, and adds either if it is missing.
    pub(super) fn list_in(&mut self, section: &str, key: &str) -> Option<&mut Vec<Value>> {
        self.section(section)?
            .entry(key)
            .or_insert(json!([]))
            .as_array_mut()
    }

    /// Removes the key at a place.
    pub fn remove(&mut self, at: &str) {
        if let Some((parent, key)) = at.rsplit_once('/')
            && let Some(Value::Object(map)) = self.value.pointer_mut(parent)
        {
            map.shift_remove(key);
        }
    }

    /// Returns the field that gave the value at a place. For a value that nobody gave, it is where the last layer
    /// that gave the enclosing value would have it.
    pub fn origin(&self, at: &str) -> Origin {
        if let Some(origin) = self.matched_by.as_ref().filter(|_| at == "/mac-address") {
            return origin.clone();
        }
        let (mut known, mut missing) = (at, String::new());
        while let Some((parent, step)) = known.rsplit_once('/') {
            let layers = self.earlier.iter().chain([&self.last]);
            if self.has(known)
                && let Some(origin) = layers.rev().find_map(|given| field_at(given, known))
            {
                return origin.join(&missing);
            }
            (known, missing) = (parent, child(step, &missing));
        }
        self.last.origin.join(&missing)
    }
}

/// What the fields of an interface or a route mean.
impl StateEntry {
    /// Returns the interface's name.
    pub fn name(&self) -> &str {
        self.text("/name").unwrap_or_default()
    }

    /// Returns the interface's type, which is Ethernet if it has none.
    pub fn kind(&self) -> &str {
        self.text("/type").unwrap_or("ethernet")
    }

    /// Returns whether the interface is to get no configuration at all.
    pub fn is_unmanaged(&self) -> bool {
        matches!(self.text("/state"), Some("absent" | "ignore"))
    }

    /// Returns whether the interface may be given addresses and routes.
    pub fn can_have_ip(&self) -> bool {
        self.kind() != "ovs-bridge" && !self.is_unmanaged()
    }

    /// Returns whether the interface is configured but does not start.
    pub fn is_down(&self) -> bool {
        self.text("/state") == Some("down")
    }

    /// Returns whether the interface selects its device by MAC address.
    pub fn is_matched_by_mac(&self) -> bool {
        self.text("/identifier") == Some("mac-address")
    }

    /// Returns whether the interface has this IP version, `ipv4` or `ipv6`, turned on.
    pub fn is_enabled(&self, family: &str) -> bool {
        self.is_on(&format!("/{family}/enabled"))
    }

    /// Returns whether a layer turns this IP version off, which is more than not to turn it on.
    pub fn is_turned_off(&self, family: &str) -> bool {
        self.flag(&format!("/{family}/enabled")) == Some(false)
    }

    /// Returns whether the interface starts at boot.
    pub fn is_up(&self) -> bool {
        !self.is_unmanaged() && !self.is_down()
    }

    /// Returns the places of all the addresses that are listed, with IPv4 first.
    pub(crate) fn address_places(&self) -> impl Iterator<Item = String> {
        let ipv4 = self.items("/ipv4/address");
        ipv4.into_iter().chain(self.items("/ipv6/address"))
    }

    /// Returns all the addresses that are listed and well formed, with IPv4 first.
    pub fn addresses(&self) -> impl Iterator<Item = IpNet> {
        self.address_places().filter_map(|at| self.address(&at))
    }

    /// Returns the address at a place, with its prefix length.
    pub fn address(&self, at: &str) -> Option<IpNet> {
        let length = self
            .number(&format!("{at}/prefix-length"))?
            .try_into()
            .ok()?;
        IpNet::new(self.ip(&format!("{at}/ip"))?, length).ok()
    }

    /// Returns the static addresses of the IP versions that are turned on, each with its place.
    pub fn static_addresses(&self) -> Vec<(String, IpNet)> {
        ["ipv4", "ipv6"]
            .into_iter()
            .filter(|family| self.is_enabled(family))
            .flat_map(|family| self.items(&format!("/{family}/address")))
            .filter(|at| self.lease(at).is_none())
            .filter_map(|at| self.address(&at).map(|address| (at, address)))
            .collect()
    }

    /// Returns the place of an address's finite lifetime. NMState takes such an address for a lease, and drops it.
    pub fn lease(&self, address: &str) -> Option<String> {
        ["valid-life-time", "valid-left", "valid-lft"]
            .into_iter()
            .map(|key| format!("{address}/{key}"))
            .find(|at| self.text(at).is_some_and(|time| time != "forever"))
    }

    /// Returns whether the route is in the main table.
    pub fn is_in_main_table(&self) -> bool {
        matches!(self.number("/table-id"), None | Some(0 | 254))
    }

    /// Returns the places where the interface names its ports. Those of Open vSwitch are left out, since they need
    /// not be interfaces.
    pub fn ports(&self) -> Vec<String> {
        let named = |list| {
            self.items(list)
                .into_iter()
                .map(|item| item + "/name")
                .collect()
        };
        match self.kind() {
            _ if self.is_unmanaged() => Vec::new(),
            "bond" if self.has("/link-aggregation/port") => self.items("/link-aggregation/port"),
            "bond" => named("/link-aggregation/ports-config"),
            "linux-bridge" => named("/bridge/port"),
            "vrf" => self.items("/vrf/port"),
            _ => Vec::new(),
        }
    }

    /// Returns the names of the interface's ports.
    pub fn port_names(&self) -> impl Iterator<Item = &str> {
        self.ports().into_iter().filter_map(|at| self.text(&at))
    }
}

/// Problems, each of which is reported in the layer that gave the place.
impl StateEntry {
    /// Remembers that a place has an error, and returns whether that is new.
    pub fn mark_refused(&mut self, at: &str) -> bool {
        self.refused.insert(at.into())
    }

    /// Reports an error without remembering it, which suits an output, after which no check could repeat it.
    pub fn report_error(
        &self,
        report: &mut Report,
        at: &str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        if !report.is_full() {
            report.add(self.origin(at).error(Reason::InvalidNetwork, message, hint));
        }
    }

    /// Reports a warning at a place.
    pub fn warn(
        &self,
        report: &mut Report,
        at: &str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        report.add(
            self.origin(at)
                .warning(Reason::DoubtfulNetwork, message, hint),
        );
    }

    /// Returns whether a place has been refused.
    pub fn is_refused(&self, at: &str) -> bool {
        self.refused.contains(at)
    }

    /// Returns whether any place has been refused.
    pub fn has_errors(&self) -> bool {
        !self.refused.is_empty()
    }
}

/// Returns the field at a place as one layer spells it, if that layer gave it.
fn field_at(given: &Given<Value>, at: &str) -> Option<Origin> {
    let (mut value, mut field) = (&given.value, given.origin.setting.clone());
    for (depth, step) in steps(at).enumerate() {
        (value, field) = match value {
            Value::Array(items) => {
                let index = step.parse().ok()?;
                (items.get::<usize>(index)?, field.index(index))
            }
            _ => {
                let mut members = value.as_object()?.iter();
                let (key, value) = members
                    .find(|(key, value)| canonical(key, depth) == step && !value.is_null())?;
                (value, field.join(key))
            }
        };
    }
    Some(given.origin.at(field))
}

fn steps(at: &str) -> impl Iterator<Item = &str> {
    at.split('/').skip(1)
}

/// Layers that spell a field differently must still merge. `slaves` is from NMState 0.x.
fn canonical(key: &str, depth: usize) -> &str {
    match (depth, key) {
        (0, "bond") => "link-aggregation",
        (1, "ports" | "slaves") => "port",
        _ => key,
    }
}

/// Maps merge, null says nothing, and any other value replaces the earlier one.
fn overlay(base: &mut Value, over: &Value, depth: usize) {
    let Value::Object(over) = over else {
        return *base = over.clone();
    };
    if !base.is_object() {
        *base = Value::Object(Map::new());
    }
    if let Value::Object(base) = base {
        for (key, value) in over.iter().filter(|(_, value)| !value.is_null()) {
            overlay(
                base.entry(canonical(key, depth)).or_insert(Value::Null),
                value,
                depth + 1,
            );
        }
    }
}
