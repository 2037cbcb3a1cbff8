//! When IPAddressClaims are made, adopted and deleted.

use kindling_schemas::kinds::{BootConfig, IpAddressClaim, Kind};
use kindling_schemas::{ConditionType, Op, names};
use serde_json::{Value, json};

use super::fixture::{Fixture, key};
use crate::diagnosis::is_at_rest;
use crate::plan::Task;

fn from_pool(pool: &str) -> Value {
    let pool = json!({"apiGroup": "example.com", "kind": "Pool", "name": pool});
    json!({"network": {"addressesFromPools": [{"interface": "e", "poolRef": pool}]}})
}

impl Fixture {
    /// Reconciles the claims of the BootConfig `a`, and returns what was done to them.
    fn keep_claims(&mut self) -> Vec<&'static str> {
        self.settle();
        let task = Task::AddressClaims(key(Kind::BootConfig, "a"));
        let mut done = Vec::new();
        for write in self.plan(&task).writes {
            self.apply(&write);
            done.push(match write.op {
                _ if write.kind != Kind::IpAddressClaim => continue,
                Op::Create(_) => "create",
                Op::Delete { .. } => "delete",
                _ => "patch",
            });
        }
        assert!(self.plan(&task).writes.is_empty());
        done
    }

    fn claim_name(&self) -> String {
        let claim = self.world.all::<IpAddressClaim>().next().unwrap();
        claim.meta.key.name.to_string()
    }

    fn claim(&self) -> Value {
        self.json(Kind::IpAddressClaim, &self.claim_name())
    }
}

#[test]
fn the_secret_comes_first_and_the_claim_is_owned_by_the_boot_config() {
    let mut fixture = Fixture::with_boot_config(from_pool("p"));
    assert_eq!(fixture.condition(ConditionType::Ready), "True Issued");
    let valid = fixture.condition(ConditionType::ConfigValid);
    assert_eq!(valid, "False AddressPending");
    let config = key(Kind::BootConfig, "a");
    let next = fixture.plan(&Task::BootConfig(config.clone())).enqueue;
    assert_eq!(next, [Task::AddressClaims(config)]);

    assert_eq!(fixture.keep_claims(), ["create"]);
    let owners = json!([{
        "apiVersion": "kindling.dev/v1alpha1", "kind": "BootConfig", "name": "a",
        "uid": fixture.get::<BootConfig>("a").meta.uid, "controller": true, "blockOwnerDeletion": true,
    }]);
    assert_eq!(fixture.claim()["metadata"]["ownerReferences"], owners);
    assert_eq!(fixture.claim()["spec"].get("clusterName"), None);

    let restored = json!({"metadata": {"ownerReferences": null}});
    fixture.put(Kind::IpAddressClaim, &fixture.claim_name(), restored);
    assert_eq!(fixture.keep_claims(), ["patch"]);
    assert_eq!(fixture.claim()["metadata"]["ownerReferences"], owners);

    let other =
        json!({"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1", "controller": true});
    let taken = json!({"metadata": {"ownerReferences": [other]}});
    fixture.put(Kind::IpAddressClaim, &fixture.claim_name(), taken);
    assert_eq!(fixture.keep_claims(), [""; 0]);
}

#[test]
fn under_cluster_api_a_claim_names_its_cluster_and_waits_while_that_is_paused() {
    let mut fixture = Fixture::new();
    fixture.put(Kind::CapiCluster, "c", json!({"spec": {"paused": true}}));
    let config = json!({"apiGroup": "kindling.dev", "kind": "BootConfig", "name": "a"});
    let spec = json!({"clusterName": "c", "bootstrap": {"configRef": config}});
    fixture.put(Kind::CapiMachine, "m", json!({"spec": spec}));
    let uid = &fixture.json(Kind::CapiMachine, "m")["metadata"]["uid"];
    let owner = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", "name": "m", "uid": uid});
    let config = json!({"metadata": {"ownerReferences": [owner]}, "spec": from_pool("p")});
    fixture.put(Kind::BootConfig, "a", config);
    assert_eq!(fixture.keep_claims(), [""; 0]);

    fixture.put(Kind::CapiCluster, "c", json!({"spec": {"paused": false}}));
    assert_eq!(fixture.keep_claims(), ["create"]);
    let claim = fixture.claim();
    assert_eq!(claim["spec"]["clusterName"], "c");
    assert_eq!(
        claim["metadata"]["labels"]["cluster.x-k8s.io/cluster-name"],
        "c"
    );
}

#[test]
fn a_claim_that_no_layer_asks_for_goes_only_if_no_host_can_have_its_address() {
    type Step = fn(&mut Fixture);
    let cases: [(Step, &[&str]); 4] = [
        (|_| {}, &["create", "delete"]),
        (Fixture::fetch, &["create"]),
        (
            |fixture| {
                fixture.fetch();
                fixture.wait("2h");
            },
            &[],
        ),
        (
            |fixture| {
                let spec = json!({"spec": {"requiredProfiles": ["absent"]}});
                fixture.put(Kind::BootConfig, "a", spec);
            },
            &["create"],
        ),
    ];
    for (index, (step, expected)) in cases.into_iter().enumerate() {
        let mut fixture = Fixture::with_boot_config(from_pool("p"));
        fixture.keep_claims();
        step(&mut fixture);
        fixture.put(Kind::BootConfig, "a", json!({"spec": from_pool("q")}));
        assert_eq!(fixture.keep_claims(), expected, "case {index}");
    }
}

#[test]
fn a_missing_address_is_a_fault_only_while_the_machine_may_still_fetch() {
    let mut fixture = Fixture::with_boot_config(from_pool("p"));
    let rests = |fixture: &Fixture| {
        let config = &fixture.get::<BootConfig>("a").body;
        is_at_rest(
            config,
            config.status.condition(ConditionType::ConfigValid).unwrap(),
        )
    };
    assert!(!rests(&fixture));
    fixture.fetch();
    fixture.wait("2h");
    assert!(rests(&fixture));
}

#[test]
fn vspheres_static_addresses_are_copied_to_the_boot_config_and_follow_the_machine() {
    let with_devices = |devices: Value| {
        let value = json!({"kind": "VSphereMachineProviderSpec", "network": {"devices": devices}});
        json!({"spec": {"providerSpec": {"value": value}}})
    };
    let noted = |fixture: &mut Fixture| {
        fixture.settle();
        let config = fixture.get::<BootConfig>("a");
        let text = config.meta.annotation(names::PROVIDER_NETWORK);
        text.map(|text| serde_json::from_str::<Value>(text).unwrap())
    };
    let mut fixture = Fixture::new();
    let first = json!({"networkName": "n", "ipAddrs": ["192.0.2.9/24"], "addressesFromPools": [{"name": "p"}]});
    fixture.add_machine(with_devices(json!([first, {"networkName": "m"}])));
    let expected = json!([{"ipAddrs": ["192.0.2.9/24"], "pools": 1}, {"pools": 0}]);
    assert_eq!(noted(&mut fixture), Some(expected));
    let dhcp = with_devices(json!([{"networkName": "n"}]));
    fixture.put(Kind::Machine, "a", dhcp);
    assert_eq!(noted(&mut fixture), None);
}
