//! The hosts that lately asked for a network boot and that no BootConfig describes.
//!
//! Servers keep them in one ConfigMap, so that `inspect` shows those of every replica. A key is a MAC address, with
//! dashes since a key may hold no colon, and its value is a time and an IP address.

use std::net::IpAddr;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::kinds::Data;
use crate::names::normal_mac;
use crate::resolve::network::is_mac;

/// The ConfigMap's name, in the system namespace.
pub const CONFIG_MAP: &str = "kindling-unknown-hosts";
/// How many hosts are kept.
pub const MAX_HOSTS: usize = 50;
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);
/// A host that finds nothing to boot asks again and again, and must not cost a write each time.
const REPEAT_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// One host's latest request.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UnknownHost {
    /// The MAC address that it gave, in its normal form.
    pub mac: String,
    /// The IP address that it asked from.
    pub address: IpAddr,
    /// When it asked.
    pub time: Timestamp,
}

impl UnknownHost {
    fn parse(key: &str, value: &str) -> Option<Self> {
        let (time, address) = value.split_once(' ')?;
        Some(Self {
            mac: Some(normal_mac(key)).filter(|mac| is_mac(mac, 6))?,
            address: address.parse().ok()?,
            time: time.parse().ok()?,
        })
    }

    fn key(&self) -> String {
        self.mac.replace(':', "-")
    }
}

/// Returns the hosts of the last day, the latest first.
pub fn read(data: &Data, now: Timestamp) -> Vec<UnknownHost> {
    let hosts = data
        .keys()
        .filter_map(|key| UnknownHost::parse(key, data.text(key)?));
    latest(hosts.filter(|host| now.duration_since(host.time) < KEPT_FOR))
}

fn latest(hosts: impl Iterator<Item = UnknownHost>) -> Vec<UnknownHost> {
    hosts
        .sorted_by_key(|host| std::cmp::Reverse(host.time))
        .take(MAX_HOSTS)
        .collect()
}

/// Returns the merge patch of the ConfigMap's `data` that adds these hosts and removes the oldest. It is empty if
/// all of them were recorded a short while ago.
pub fn patch(stored: &Data, mut asked: Vec<UnknownHost>, now: Timestamp) -> Map<String, Value> {
    let mut known = read(stored, now);
    asked.retain(|new| {
        let is_repeat = |old: &UnknownHost| {
            old.mac == new.mac && new.time.duration_since(old.time) < REPEAT_AFTER
        };
        !known.iter().any(is_repeat)
    });
    if asked.is_empty() {
        return Map::new();
    }
    known.retain(|old| asked.iter().all(|new| new.mac != old.mac));
    let mut patch = Map::from_iter(stored.keys().map(|key| (key.into(), Value::Null)));
    for host in latest(asked.into_iter().chain(known)) {
        patch.insert(host.key(), format!("{} {}", host.time, host.address).into());
    }
    patch
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kinds::{ConfigMap, Object};

    fn host(number: usize, second: i64) -> UnknownHost {
        UnknownHost {
            mac: format!("52:54:00:00:00:{number:02x}"),
            address: [192, 0, 2, 1].into(),
            time: Timestamp::from_second(second).unwrap(),
        }
    }

    fn stored(mut patch: Map<String, Value>) -> Data {
        patch.retain(|_, value| !value.is_null());
        Object::<ConfigMap>::decode(&json!({"data": patch}))
            .body
            .data
    }

    #[test]
    fn the_latest_hosts_of_one_day_are_kept_and_a_repeat_costs_no_write() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let full = Vec::from_iter((0..MAX_HOSTS).map(|n| host(n, n as i64)));
        let data = stored(patch(&Data::default(), full, at(100)));
        assert!(patch(&data, vec![host(1, 600)], at(600)).is_empty());

        let data = stored(patch(&data, vec![host(1, 601), host(200, 602)], at(602)));
        let hosts = read(&data, at(602));
        assert_eq!(hosts[..2], [host(200, 602), host(1, 601)]);
        assert_eq!(
            (data.keys().count(), hosts.last()),
            (MAX_HOSTS, Some(&host(2, 2)))
        );
        assert_eq!(read(&data, at(86_400 + 601)), [host(200, 602)]);
    }
}
