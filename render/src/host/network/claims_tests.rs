//! The duplicate check must see the addresses that the machine is given, and no others.

use std::collections::BTreeSet;

use kindling_schemas::resolve::Claimed;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::host::testing::{Host, rendered, resolved};

/// One of these values, or else null, which says nothing.
fn maybe(values: Value) -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(Value::Null),
        select(values.as_array().unwrap().clone())
    ]
}

fn family(prefix: &'static str) -> impl Strategy<Value = Value> {
    let address = (1..9, prop::bool::weighted(0.1)).prop_map(move |(host, is_lease)| {
        let lifetime = if is_lease { "30sec" } else { "forever" };
        json!({"ip": format!("{prefix}{host}"), "prefix-length": 24, "valid-life-time": lifetime})
    });
    let addresses = prop::option::of(prop::collection::vec(address, 0..3));
    let enabled = maybe(json!([true, true, "yes", 1, false, "false"]));
    (enabled, maybe(json!([true, false])), addresses).prop_map(
        |(enabled, dhcp, address)| json!({"enabled": enabled, "dhcp": dhcp, "address": address}),
    )
}

fn layer() -> impl Strategy<Value = Value> {
    let state = maybe(json!(["up", "up", "up", "down", "absent", "ignore"]));
    let families = (
        prop::option::of(family("192.0.2.")),
        prop::option::of(family("2001:db8::")),
    );
    (select(vec!["e1", "e1", "e2"]), state, families).prop_map(|(name, state, (ipv4, ipv6))| {
        let interface = json!({"name": name, "state": state, "ipv4": ipv4, "ipv6": ipv6});
        json!({"network": {"nmstate": {"interfaces": [interface]}}})
    })
}

/// Reads the addresses out of the keyfiles or networkd files of the interfaces that start.
fn configured(host: &Host) -> BTreeSet<String> {
    let texts = host.files.values().map(|(_, text)| text);
    let started = texts.filter(|text| {
        !text.contains("autoconnect=false") && !text.contains("ActivationPolicy=down")
    });
    let settings = started
        .flat_map(|text| text.lines())
        .filter_map(|line| line.split_once('='));
    settings
        .filter(|(key, _)| key.to_lowercase().starts_with("address"))
        .map(|(_, value)| value.split_once('/').unwrap().0.into())
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_claimed_addresses_are_the_rendered_ones(
        mut layers in prop::collection::vec(layer(), 1..5),
        os in select(vec!["CoreOS", "Flatcar"]),
    ) {
        layers.push(json!({"os": os}));
        let host = rendered(layers.clone());
        prop_assume!(host.errors().is_empty());
        let claims = resolved(layers).host().claims().into_iter();
        let claimed = claims.filter_map(|claim| match claim.value {
            Claimed::Address(address) => Some(address.to_string()),
            _ => None,
        });
        prop_assert_eq!(BTreeSet::from_iter(claimed), configured(&host));
    }
}
