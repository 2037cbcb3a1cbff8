//! Tests of how addresses from pools and providers reach a machine's network.

use serde_json::{Value, json};

use super::{Change, MachineInputs, PoolAccess, World};
use crate::kinds::{AddressFromPool, IPAM_KINDS, Kind};
use crate::{Key, names};

struct Lab(World);

fn item(interface: &str, pool: &str) -> Value {
    json!({"interface": interface, "poolRef": {"apiGroup": "example.com", "kind": "Pool", "name": pool}})
}

fn claim_name(machine: &str, item: &Value) -> String {
    let item: AddressFromPool = serde_json::from_value(item.clone()).unwrap();
    item.claim_name(machine)
}

fn owned_by(kind: Kind, name: &str, uid: &str) -> Value {
    json!([{"apiVersion": kind.api_version(), "kind": kind.name(), "name": name, "uid": uid, "controller": true}])
}

impl Lab {
    /// Starts with the BootConfig `a`, which has this `network`.
    fn new(network: Value) -> Self {
        let mut lab = Self(World::new(PoolAccess::default()));
        lab.put(Kind::BootConfig, "a", json!({"spec": {"network": network}}));
        lab
    }

    /// Returns the names of the machines that the change concerns. An object's UID is its name.
    fn put(&mut self, kind: Kind, name: &str, mut object: Value) -> Vec<String> {
        for (field, value) in [("name", name), ("uid", name), ("namespace", "lab")] {
            object["metadata"][field] = value.into();
        }
        let affected = self.0.apply([Change::Put(kind.decode(&object))]);
        Vec::from_iter(affected.boot_configs.iter().map(|it| it.name.to_string()))
    }

    /// Gives the machine `a` a bound claim for the item, and merges these fields into the claim and the address.
    fn bind_with(&mut self, item: &Value, spec: Value, changes: [Value; 2]) -> Vec<String> {
        let name = claim_name("a", item);
        let mut claim = json!({
            "metadata": {"ownerReferences": owned_by(Kind::BootConfig, "a", "a")},
            "spec": {"poolRef": item["poolRef"]},
            "status": {"addressRef": {}},
        });
        let address_name = format!("of-{name}");
        claim["status"]["addressRef"]["name"] = json!(address_name);
        let owners = owned_by(Kind::IpAddressClaim, &name, &name);
        let mut address = json!({"metadata": {"ownerReferences": owners}, "spec": spec});
        address["spec"]["claimRef"] = json!({"name": name});
        for (object, change) in [&mut claim, &mut address].into_iter().zip(changes) {
            for (part, fields) in change.as_object().into_iter().flatten() {
                for (field, value) in fields.as_object().unwrap() {
                    object[part][field] = value.clone();
                }
            }
        }
        self.put(Kind::IpAddressClaim, &name, claim);
        self.put(Kind::IpAddress, &address_name, address)
    }

    fn bind(&mut self, item: &Value, address: &str, prefix: u8, gateway: &str) -> Vec<String> {
        let spec = json!({"address": address, "prefix": prefix, "gateway": gateway});
        self.bind_with(item, spec, [Value::Null, Value::Null])
    }

    fn inputs(&self, name: &str) -> MachineInputs {
        self.0.inputs(self.0.get(&Key::new("lab", name)).unwrap())
    }

    /// Returns each problem as its reason and text.
    fn problems(&self, name: &str) -> String {
        let inputs = self.inputs(name);
        let network = &inputs.resolved().host().network;
        let problems = inputs.setting_problems().chain(&network.problems);
        String::from_iter(problems.map(|it| format!("{}: {it}\n", it.reason)))
    }

    fn gateways(&self) -> Vec<String> {
        let inputs = self.inputs("a");
        let state = inputs.resolved().host().network.state.as_ref().unwrap();
        let gateways = state.routes.iter();
        Vec::from_iter(gateways.filter_map(|it| Some(it.text("/next-hop-address")?.into())))
    }
}

#[test]
fn each_family_gets_its_address_and_gateway_and_only_that_machine_is_concerned() {
    let (v4, v6) = (item("e", "four"), item("e", "six"));
    let own = json!({"ip": "203.0.113.9", "prefix-length": 24});
    let nmstate = json!({"interfaces": [{"name": "e", "ipv4": {"address": [own]}}]});
    let mut lab = Lab::new(json!({"nmstate": nmstate, "addressesFromPools": [v4, v6]}));
    let profile = json!({"selector": {}, "network": {"addressesFromPools": [v4]}});
    lab.put(Kind::BootProfile, "p", json!({"spec": profile}));
    lab.put(Kind::BootConfig, "b", json!({}));
    assert_eq!(lab.problems("a").matches("AddressPending").count(), 2);

    let before = lab.inputs("a").digest();
    assert_eq!(lab.bind(&v4, "192.0.2.9", 25, "192.0.2.1"), ["a"]);
    assert_ne!(lab.inputs("a").digest(), before);
    assert!(lab.problems("a").contains("for Pool six"));
    lab.bind(&v6, "2001:DB8::9", 64, "fe80::1");
    assert_eq!(lab.problems("a"), "");
    let inputs = lab.inputs("a");
    let state = inputs.resolved().host().network.state.as_ref().unwrap();
    assert_eq!(
        state.interfaces[0].value,
        json!({
            "name": "e",
            "ipv4": {"address": [own, {"ip": "192.0.2.9", "prefix-length": 25}], "enabled": true},
            "ipv6": {"address": [{"ip": "2001:db8::9", "prefix-length": 64}], "enabled": true},
        })
    );
    assert_eq!(lab.gateways(), ["192.0.2.1", "fe80::1"]);
}

#[test]
fn a_pools_gateway_gives_way_to_any_other_default_route_of_its_family() {
    let route = |destination: &str, table: u8| {
        let route =
            json!({"destination": destination, "next-hop-address": "layer", "table-id": table});
        json!({"nmstate": {"routes": {"config": [route]}}})
    };
    let keyfile = |text: &str| json!({"keyfiles": {"own": text}});
    for (mut network, is_used) in [
        (json!({}), true),
        (route("0.0.0.0/0", 254), false),
        (route("0.0.0.0/0", 7), true),
        (route("::/0", 254), true),
        (route("10.0.0.0/8", 254), true),
        (keyfile("[ipv4]\ngateway=10.0.0.1\n"), false),
        (keyfile("[ipv4]\naddress1=10.0.0.2/8,10.0.0.1\n"), false),
        (keyfile("[ipv4]\naddress1=10.0.0.2/8\n"), true),
    ] {
        network["addressesFromPools"] = json!([item("e", "p"), item("f", "p")]);
        let mut lab = Lab::new(network.clone());
        lab.bind(&item("e", "p"), "192.0.2.9", 24, "192.0.2.1");
        lab.bind(&item("f", "p"), "192.0.2.10", 24, "192.0.2.1");
        let used = lab.gateways().iter().filter(|it| *it != "layer").count();
        assert_eq!(used, usize::from(is_used), "{network}");
    }
}

#[test]
fn an_address_is_used_only_while_it_is_surely_this_machines() {
    let wanted = item("e", "p");
    let no_status = || json!({"status": {"addressRef": null}});
    let failed = |reason: &str| {
        let ready =
            json!({"type": "Ready", "status": "False", "reason": reason, "message": "a\nb"});
        json!({"status": {"addressRef": null, "conditions": [ready]}})
    };
    let owners = |owners: Value| json!({"metadata": {"ownerReferences": owners}});
    let deleting = || json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});
    let spec = |field: &str, value: Value| json!({"spec": {field: value}});
    let elsewhere = || spec("claimRef", json!({"name": "other"}));
    let earlier_claim = owners(owned_by(Kind::IpAddressClaim, "same-name", "old"));
    let none = || Value::Null;
    for (claim, address, expected) in [
        (none(), none(), ""),
        (no_status(), none(), ""),
        (no_status(), owners(none()), ""),
        (none(), deleting(), ""),
        (no_status(), deleting(), "waits for an address from Pool p"),
        (no_status(), earlier_claim, "waits for an address"),
        (none(), elsewhere(), "waits for an address"),
        (failed("PoolExhausted"), elsewhere(), "Pool p is exhausted"),
        (failed("PoolNotReady"), elsewhere(), r"PoolNotReady: a\nb"),
        (deleting(), none(), "is being deleted"),
        (owners(none()), none(), "not owned"),
        (
            owners(owned_by(Kind::BootConfig, "a", "old")),
            none(),
            "not owned",
        ),
        (
            owners(owned_by(Kind::Machine, "a", "m")),
            none(),
            "another object",
        ),
        (
            spec("poolRef", json!({"name": "q"})),
            none(),
            "another pool",
        ),
        (none(), spec("address", json!("x")), "not an IP address"),
        (none(), spec("prefix", json!(33)), "not a prefix length"),
        (none(), spec("gateway", json!("::1")), "not a gateway"),
    ] {
        let mut lab = Lab::new(json!({"addressesFromPools": [wanted]}));
        let bound = json!({"address": "192.0.2.9", "prefix": 24});
        lab.bind_with(&wanted, bound, [claim.clone(), address.clone()]);
        let problems = lab.problems("a");
        let is_right = match expected {
            "" => problems.is_empty(),
            _ => problems.starts_with("AddressPending") && problems.contains(expected),
        };
        assert!(is_right, "{claim} {address}: {problems}");
    }
}

#[test]
fn an_item_that_cannot_take_effect_is_an_error_on_its_field() {
    let interface = |entry: Value| json!({"interfaces": [entry]});
    let many = Vec::from_iter((0..33).map(|n| item("e", &n.to_string())));
    for (items, nmstate, expected) in [
        (json!([item("../e", "p")]), json!({}), "[0].interface"),
        (json!([item("e", "lab/p")]), json!({}), "[0].poolRef.name"),
        (json!(many), json!({}), "[32]: with this"),
        (
            json!([item("e", "p")]),
            interface(json!({"name": "e", "state": "absent"})),
            "[0].interface",
        ),
        (
            json!([item("e", "p")]),
            interface(json!({"name": "e", "ipv4": {"enabled": false}})),
            "interfaces[0].ipv4.enabled",
        ),
    ] {
        let mut lab = Lab::new(json!({"addressesFromPools": items, "nmstate": nmstate}));
        lab.bind(&item("e", "p"), "192.0.2.9", 24, "");
        let problems = lab.problems("a");
        assert!(problems.contains(expected), "{problems}");
    }
}

#[test]
fn a_folder_and_a_shared_boot_config_are_refused_and_examples_belong_to_nobody() {
    let spec = json!({"network": {"addressesFromPools": [item("e", "p")]}});
    let mut folder = Lab(World::new(PoolAccess {
        everywhere: true,
        ..PoolAccess::default()
    }));
    folder.put(Kind::BootConfig, "a", json!({"spec": spec}));
    let problems = folder.problems("a");
    assert!(problems.starts_with("AddressPoolInFolder") && problems.contains("kindling import"));

    folder.0.use_example_addresses();
    folder.put(Kind::BootConfig, "b", json!({"spec": spec}));
    folder.put(Kind::BootConfig, "c", json!({"spec": spec}));
    assert_eq!(folder.problems("c"), "");

    let mut shared = json!({"spec": spec});
    shared["spec"]["shared"] = true.into();
    folder.put(Kind::BootConfig, "many", shared);
    assert!(
        folder
            .problems("many")
            .contains("would all have one address")
    );
}

#[test]
fn addresses_of_pools_and_of_the_provider_count_as_duplicates() {
    let mut lab = Lab::new(json!({"addressesFromPools": [item("e", "p")]}));
    let on_vsphere = |devices: Value| json!({"metadata": {"annotations": {names::PROVIDER_NETWORK: devices.to_string()}}});
    let depends_on_ipam = |lab: &Lab, name| {
        let dependencies = lab.inputs(name).dependencies();
        IPAM_KINDS.map(|kind| dependencies.contains(&(kind, "lab".into())))
    };
    let listed = json!([{"ipAddrs": ["192.0.2.9/24"]}]);
    lab.put(Kind::BootConfig, "b", on_vsphere(listed));
    lab.put(Kind::BootConfig, "c", on_vsphere(json!([{}, {"pools": 1}])));
    assert_eq!(lab.problems("b") + &lab.problems("c"), "");
    assert_eq!(
        ["a", "b", "c"].map(|name| depends_on_ipam(&lab, name)),
        [[true; 2], [false; 2], [false; 2]]
    );

    assert_eq!(lab.bind(&item("e", "p"), "192.0.2.9", 24, ""), ["a", "b"]);
    lab.put(Kind::IpAddressClaim, "c-claim-1-0", json!({}));
    let spec = json!({"claimRef": {"name": "c-claim-1-0"}, "address": "192.0.2.9", "prefix": 24});
    assert_eq!(lab.put(Kind::IpAddress, "x", json!({"spec": spec})), ["c"]);
    for name in ["b", "c"] {
        assert!(lab.problems(name).starts_with("DuplicateAddress"), "{name}");
    }
    assert_eq!(depends_on_ipam(&lab, "c"), [true; 2]);

    for devices in [
        json!(1),
        json!([{"ipAddrs": ["x"]}]),
        json!([{"pools": 33}]),
    ] {
        lab.put(Kind::BootConfig, "d", on_vsphere(devices));
        assert!(lab.problems("d").starts_with("InvalidNetwork"));
    }
}

#[test]
fn a_template_can_name_the_pool_and_is_expanded_only_once_every_address_is_known() {
    let mut lab = Lab::new(Value::Null);
    let put = |lab: &mut Lab, annotations: Value| {
        let spec = json!({
            "templated": true, "values": {"rack": "r1"}, "kernelArguments": ["{{ machine.ip }}"],
            "network": {"addressesFromPools": [item("e", "{{ values.rack }}")]},
        });
        let config = json!({"metadata": {"annotations": annotations}, "spec": spec});
        lab.put(Kind::BootConfig, "a", config);
    };
    let ip = |lab: &Lab| {
        let inputs = lab.inputs("a");
        let argument = inputs.resolved().host().kernel_arguments.first();
        argument.map_or_else(|| lab.problems("a"), |it| it.value.clone())
    };
    let is_pending = |text: String| text.starts_with("AddressPending") && text.lines().count() == 1;
    put(&mut lab, json!({}));
    assert!(is_pending(ip(&lab)));
    lab.bind(&item("e", "r1"), "192.0.2.9", 24, "");
    assert_eq!(ip(&lab), "192.0.2.9");

    put(
        &mut lab,
        json!({names::PROVIDER_NETWORK: r#"[{"pools": 1}]"#}),
    );
    assert!(is_pending(ip(&lab)));
    lab.put(Kind::IpAddressClaim, "a-claim-0-0", json!({}));
    let spec = json!({"claimRef": {"name": "a-claim-0-0"}, "address": "203.0.113.9", "prefix": 24});
    lab.put(Kind::IpAddress, "x", json!({"spec": spec}));
    assert_eq!(ip(&lab), "203.0.113.9");
}

#[test]
fn the_name_of_a_claim_is_fixed_valid_and_distinct() {
    // Claims are found again by their names, so this may never change.
    assert_eq!(claim_name("a", &item("e", "p")), "a-39109110");
    let names = ["a".repeat(253), "a".repeat(252) + "b"].map(|it| claim_name(&it, &item("e", "p")));
    assert!(names[0] != names[1] && names.iter().all(|name| names::is_object_name(name)));
}
