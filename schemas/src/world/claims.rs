//! Catches two machines of one namespace with the same hostname, IP address or MAC address.
//!
//! Of those that claim one thing, a machine that has booted comes first, and then the oldest. The rest are
//! held, unless they have booted too.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::net::IpAddr;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{Layer, MachineInputs, World};
use crate::kinds::{BootConfig, Object};
use crate::limits::MAX_CLAIMS;
use crate::{Diagnostic, Digest, Key};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Claimed {
    Hostname(String),
    Address(IpAddr),
    Mac(String),
}

impl fmt::Display for Claimed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hostname(name) => write!(f, "hostname {name:?}"),
            Self::Address(address) => write!(f, "address {address}"),
            Self::Mac(mac) => write!(f, "MAC address {mac}"),
        }
    }
}

/// Something that only one machine can have, and the layer and setting that give it.
pub struct Claim {
    pub what: Claimed,
    pub layer: usize,
    field: String,
}

/// What the layers claim once they are merged. Malformed values are the renderer's to report.
pub fn claims(layers: &[Layer<'_>]) -> Vec<Claim> {
    // By what a later layer replaces as a whole: an owner, such as an interface, and one of its parts.
    let mut slots = BTreeMap::<(String, &str), Vec<Claim>>::new();
    let mut exempt = BTreeSet::new();
    // Whether each Linux bridge lists a port, and the controller that each interface names.
    let (mut bridges, mut controllers) = (BTreeMap::new(), BTreeMap::new());
    for (layer, given) in layers.iter().enumerate() {
        let claim =
            |what: Option<Claimed>, field: String| what.map(|what| Claim { what, layer, field });
        let mut put = |owner: &str, part, claims: Vec<Option<Claim>>| {
            slots.insert((owner.into(), part), claims.into_iter().flatten().collect());
        };
        if let Some(name) = &given.settings.hostname {
            put(
                "",
                "hostname",
                vec![claim(hostname(name), "hostname".into())],
            );
        }
        let Some(network) = &given.settings.network else {
            continue;
        };
        if let Some(matches) = &network.interfaces {
            let field = |index| format!("network.interfaces[{index}].macAddress");
            put(
                if network.interfaces_add_up {
                    &given.object
                } else {
                    ""
                },
                "macs",
                matches
                    .iter()
                    .enumerate()
                    .map(|(i, nic)| claim(mac(&nic.mac_address), field(i)))
                    .collect(),
            );
        }
        for (name, text) in network.keyfiles.iter().flatten() {
            let controller = connection(text, "controller").or(connection(text, "master"));
            controllers.insert(name.clone(), Value::from(controller).to_string());
            put(
                name,
                "keyfile",
                in_keyfile(text)
                    .map(|what| claim(what, format!("network.keyfiles.{name}")))
                    .collect(),
            );
        }
        let state = network
            .nmstate
            .as_ref()
            .map(|state| state.to_value())
            .unwrap_or_default();
        for (index, interface) in items(&state["interfaces"]) {
            let (name, at) = (
                interface["name"].to_string(),
                format!("network.nmstate.interfaces[{index}]"),
            );
            // Many machines rightly have one anycast address on such a device.
            let local = matches!(interface["type"].as_str(), Some("loopback" | "dummy"))
                || interface["name"] == "lo";
            if local
                || matches!(
                    interface["state"].as_str(),
                    Some("absent" | "ignore" | "down")
                )
            {
                exempt.insert(name.clone());
            } else if interface["state"] == "up" {
                exempt.remove(&name);
            }
            if interface["type"] == "linux-bridge" {
                bridges.entry(name.clone()).or_insert(false);
            }
            if let Some(ports) = ["port", "ports", "slaves"]
                .iter()
                .find_map(|key| interface["bridge"][key].as_array())
            {
                bridges.insert(name.clone(), !ports.is_empty());
            }
            if interface["controller"].is_string() {
                controllers.insert(name.clone(), interface["controller"].to_string());
            }
            if let Some(text) = interface["mac-address"].as_str() {
                put(
                    &name,
                    "mac",
                    vec![claim(mac(text), format!("{at}.mac-address"))],
                );
            }
            for family in ["ipv4", "ipv6"] {
                let list = &interface[family]["address"];
                let entry = |(index, entry): (usize, &Value)| {
                    claim(
                        entry["ip"].as_str().and_then(address),
                        format!("{at}.{family}.address[{index}].ip"),
                    )
                };
                if interface[family]["enabled"] == false {
                    put(&name, family, Vec::new());
                } else if list.is_array() {
                    put(
                        &name,
                        family,
                        items(list)
                            .filter(|(_, entry)| !is_lease(entry))
                            .map(entry)
                            .collect(),
                    );
                }
            }
        }
    }
    // A bridge with no port reaches no other machine.
    let controllers: BTreeSet<_> = controllers.into_values().collect();
    for (name, has_port) in bridges {
        if !has_port && !controllers.contains(&name) {
            slots.remove(&(name.clone(), "ipv4"));
            slots.remove(&(name, "ipv6"));
        }
    }
    slots
        .into_iter()
        .filter(|((owner, _), _)| !exempt.contains(owner))
        .flat_map(|(_, claims)| claims)
        .collect()
}

/// `nmstatectl show` lists what DHCP gave, but the machine is not configured with it.
fn is_lease(address: &Value) -> bool {
    let mut times = ["valid-life-time", "valid-left", "valid-lft"]
        .into_iter()
        .filter_map(|key| address[key].as_str());
    times.any(|time| time != "forever")
}

/// A value in a keyfile's `[connection]` section.
fn connection<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let section = text
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != "[connection]")
        .skip(1);
    let mut pairs = section
        .take_while(|line| !line.starts_with('['))
        .filter_map(|line| line.split_once('='));
    pairs
        .find(|(found, _)| found.trim() == key)
        .map(|(_, value)| value.trim())
}

fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}

fn hostname(text: &str) -> Option<Claimed> {
    let name = text.trim().trim_end_matches('.').to_ascii_lowercase();
    (!name.is_empty() && name.split('.').next() != Some("localhost"))
        .then_some(Claimed::Hostname(name))
}

fn address(text: &str) -> Option<Claimed> {
    let address: IpAddr = text.split(['/', ',', ';']).next()?.trim().parse().ok()?;
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    (!link_local && !address.is_loopback()).then_some(Claimed::Address(address))
}

fn mac(text: &str) -> Option<Claimed> {
    let mac = text.trim().replace('-', ":").to_ascii_lowercase();
    let is_byte = |part: &str| part.len() == 2 && u8::from_str_radix(part, 16).is_ok();
    (mac.len() >= 17 && mac.split(':').all(is_byte) && mac != "00:00:00:00:00:00")
        .then_some(Claimed::Mac(mac))
}

fn in_keyfile(text: &str) -> impl Iterator<Item = Option<Claimed>> {
    let is_local = matches!(connection(text, "type"), Some("dummy" | "loopback"));
    text.lines()
        .filter_map(|line| line.split_once('='))
        .map(
            move |(key, value)| match key.trim().trim_end_matches(|c: char| c.is_ascii_digit()) {
                "address" | "addresses" if !is_local => address(value),
                "mac-address" | "cloned-mac-address" => mac(value),
                _ => None,
            },
        )
}

/// Lower goes first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    not_booted: bool,
    /// Seconds since 1970. In a folder that is only checked, all are of one age.
    created: u64,
    key: Key,
}

impl Rank {
    fn of(config: &Object<BootConfig>) -> Self {
        let fetched = config.body.status.last_fetch.is_some();
        let booted = config
            .body
            .token
            .as_ref()
            .is_some_and(|state| fetched || state.fetched.is_some() || state.node.is_some());
        let created = config
            .meta
            .created
            .map_or(0, |time: Timestamp| time.as_second().unsigned_abs());
        Self {
            not_booted: !booted,
            created,
            key: config.meta.key.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct ClaimIndex {
    /// The claimants of one thing lie together, the first of them first.
    claimants: BTreeSet<(Digest, Rank)>,
    by_machine: HashMap<Key, (Rank, Box<[Digest]>)>,
}

impl ClaimIndex {
    fn of(&self, thing: Digest) -> impl Iterator<Item = &Rank> {
        self.claimants
            .range((thing, Rank::default())..)
            .take_while(move |(other, _)| *other == thing)
            .map(|(_, rank)| rank)
    }
}

fn thing(key: &Key, claim: &Claim) -> Digest {
    Digest::of(&(&key.namespace, &claim.what))
}

impl World {
    /// Brings the machines' claims up to date, and returns the others whose standing that changes.
    /// `same_settings` are those that need only be ranked again.
    pub(super) fn reclaim(
        &mut self,
        machines: &BTreeSet<Key>,
        same_settings: &BTreeSet<Key>,
    ) -> Vec<Key> {
        let mut firsts = HashMap::new();
        for key in machines {
            let old = self.claims.by_machine.remove(key);
            // A shared BootConfig stands for no one machine.
            let new = self
                .get::<BootConfig>(key)
                .filter(|config| !config.body.is_shared() && !config.meta.deleting);
            let new = new.map(|config| {
                let rank = Rank::of(&config);
                if same_settings.contains(key) {
                    return (
                        rank,
                        old.as_ref()
                            .map(|(_, things)| things.clone())
                            .unwrap_or_default(),
                    );
                }
                let inputs = self.gather_inputs(config);
                let claims = match inputs.source_allowance() {
                    Some(_) => claims(&inputs.layers()),
                    None => Vec::new(),
                };
                // One past the limit is kept, which is how `conflicts` knows of it.
                let claims = claims.iter().take(MAX_CLAIMS + 1);
                (rank, claims.map(|claim| thing(key, claim)).collect())
            });
            if old != new {
                for thing in old.iter().chain(&new).flat_map(|(_, things)| things) {
                    firsts.entry(*thing).or_insert_with(|| {
                        self.claims.of(*thing).next().map(|first| first.key.clone())
                    });
                }
                let entries = |(rank, things): &(Rank, Box<[Digest]>)| {
                    Vec::from_iter(things.iter().map(|thing| (*thing, rank.clone())))
                };
                for entry in old.iter().flat_map(entries) {
                    self.claims.claimants.remove(&entry);
                }
                self.claims.claimants.extend(new.iter().flat_map(entries));
            }
            self.claims.by_machine.extend(
                new.filter(|(_, things)| !things.is_empty())
                    .map(|new| (key.clone(), new)),
            );
        }
        let changed = firsts.into_iter().filter(|(thing, old)| {
            self.claims.of(*thing).next().map(|first| &first.key) != old.as_ref()
        });
        changed
            .flat_map(|(thing, _)| self.claims.of(thing).map(|rank| rank.key.clone()))
            .collect()
    }

    pub(super) fn conflicts(&self, inputs: &MachineInputs) -> Vec<Diagnostic> {
        let key = &inputs.config.meta.key;
        if self
            .claims
            .by_machine
            .get(key)
            .is_some_and(|(_, things)| things.len() > MAX_CLAIMS)
        {
            let message = format!(
                "the layers give this machine more than the limit of {MAX_CLAIMS} addresses"
            );
            return vec![
                Diagnostic::error("LimitExceeded", "spec.network", message, "remove some")
                    .of(&inputs.config),
            ];
        }
        let rival = |thing| {
            self.claims
                .of(thing)
                .next()
                .filter(|first| first.key != *key)
        };
        let own = self
            .claims
            .by_machine
            .get(key)
            .filter(|(_, things)| things.iter().any(|thing| rival(*thing).is_some()));
        let Some((rank, _)) = own else {
            return Vec::new();
        };
        let layers = inputs.layers();
        let report = |claim: Claim| {
            let (other, layer) = (&rival(thing(key, &claim))?.key, layers.get(claim.layer)?);
            let message = format!("{key} and {other} both have the {}", claim.what);
            let report = if rank.not_booted {
                Diagnostic::error
            } else {
                Diagnostic::warning
            };
            let reason = match claim.what {
                Claimed::Hostname(_) => "DuplicateHostname",
                Claimed::Address(_) => "DuplicateAddress",
                Claimed::Mac(_) => "DuplicateMAC",
            };
            Some(
                report(reason, claim.field, message, "give one of them another")
                    .under(layer.field)
                    .of(&layer.object),
            )
        };
        claims(&layers).into_iter().filter_map(report).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn count(network: Value) -> usize {
        let settings = serde_json::from_value(json!({"network": network})).unwrap();
        claims(&[Layer {
            object: String::new(),
            field: "spec",
            settings: &settings,
        }])
        .len()
    }

    #[test]
    fn leases_and_host_local_addresses_claim_nothing() {
        let bridge = |ports: Value, time, controller| {
            let address = json!({"ip": "192.0.2.1", "prefix-length": 24, "valid-life-time": time});
            count(
                json!({"nmstate": {"interfaces": [{"name": "e", "controller": controller},
                {"name": "br0", "type": "linux-bridge", "bridge": {"port": ports}, "ipv4": {"address": [address]}}]}}),
            )
        };
        assert_eq!(bridge(json!([]), "forever", ""), 0);
        assert_eq!(bridge(json!([]), "forever", "br0"), 1);
        assert_eq!(bridge(json!([{"name": "e"}]), "forever", ""), 1);
        assert_eq!(bridge(json!([{"name": "e"}]), "30sec", ""), 0);
        for (kind, claimed) in [("dummy", 0), ("loopback", 0), ("ethernet", 1)] {
            let text = format!("[connection]\ntype={kind}\n[ipv4]\naddress1=192.0.2.1/24\n");
            assert_eq!(count(json!({"keyfiles": {"a": text}})), claimed);
        }
    }
}
