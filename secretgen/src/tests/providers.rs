use kindling_schemas::kinds::Kind;
use kindling_schemas::{ConditionType, ObjectRef, Op, names};
use serde_json::{Value, json};

use super::fixture::{Fixture, key, options};
use crate::plan::Task;
use crate::providers::{kinds, machine_of, observe_machine};

/// Returns the reason of the lasting Event that a provider plans for this object, or nothing.
fn event(fixture: &mut Fixture, kind: Kind, name: &str) -> String {
    let task = Task::Provider(ObjectRef::new(kind, key(Kind::BootConfig, name)));
    match fixture.plan(&task).event.map(|write| write.op) {
        Some(Op::Event { reason, .. }) => reason,
        _ => String::new(),
    }
}

fn provider_spec(value: Value) -> Value {
    json!({"spec": {"providerSpec": {"value": value}}})
}

fn referenced_secret(fixture: &Fixture) -> Value {
    fixture.json(Kind::Machine, "a")["spec"]["providerSpec"]["value"]["userDataSecret"]["name"]
        .clone()
}

#[test]
fn a_machine_api_machine_gets_a_boot_config_only_if_it_can_use_one() {
    let in_set = json!({"metadata": {"ownerReferences": [{"kind": "ControlPlaneMachineSet"}]}});
    let role = |role| json!({"metadata": {"labels": {"machine.openshift.io/cluster-api-machine-role": role}}});
    // Each row has the Machine's fields, the pool of its BootConfig if it gets one, and its Event.
    for (fields, pool, reason) in [
        (json!({}), Some("worker"), ""),
        (role("master"), Some("master"), ""),
        (role("infra"), Some("worker"), ""),
        (
            json!({"metadata": {"labels": {names::POOL: "edge"}}}),
            Some("edge"),
            "",
        ),
        (
            provider_spec(json!({"userDataSecret": {"name": "a-user-data"}})),
            Some("worker"),
            "",
        ),
        (
            provider_spec(json!({"userDataSecret": {"name": "worker-user-data"}})),
            None,
            "",
        ),
        (json!({"spec": {"providerID": "aws:///i-1"}}), None, ""),
        (in_set, None, "ControlPlaneMachineSet"),
        (
            provider_spec(json!({"kind": "BareMetalMachineProviderSpec"})),
            None,
            "WrongField",
        ),
    ] {
        let mut fixture = Fixture::new();
        fixture.add_machine(fields.clone());
        fixture.settle();
        assert_eq!(
            fixture.json(Kind::BootConfig, "a")["spec"]["pool"].as_str(),
            pool,
            "{fields}"
        );
        assert_eq!(
            referenced_secret(&fixture) == "a-user-data",
            pool.is_some(),
            "{fields}"
        );
        assert_eq!(event(&mut fixture, Kind::Machine, "a"), reason, "{fields}");
    }
}

#[test]
fn a_machine_api_machine_is_patched_last() {
    let mut fixture = Fixture::new();
    fixture.add_machine(json!({}));
    assert_eq!(
        fixture.settle(),
        [
            "create BootConfig lab/a",
            "create Secret lab/a-user-data",
            "patch BootConfig lab/a",
            "update the status of BootConfig lab/a",
            "patch Machine lab/a"
        ]
    );
}

#[test]
fn an_ibm_cloud_machine_is_told_that_it_cannot_wait_for_its_secret() {
    for (secret, reason) in [
        (names::PLACEHOLDER_SECRET, "FailsWithoutSecret"),
        ("worker-user-data", ""),
    ] {
        let mut fixture = Fixture::new();
        let value =
            json!({"kind": "IBMCloudMachineProviderSpec", "userDataSecret": {"name": secret}});
        fixture.add_machine(provider_spec(value));
        assert_eq!(event(&mut fixture, Kind::Machine, "a"), reason);
    }
}

#[test]
fn a_refused_patch_of_the_machine_keeps_ready_false_through_a_restart_until_one_succeeds() {
    let mut fixture = Fixture::new();
    fixture.add_machine(json!({}));
    fixture.settle();
    // This takes the patch back, as if it had been refused.
    fixture.add_machine(json!({}));
    let machine = Task::Provider(ObjectRef::new(Kind::Machine, key(Kind::Machine, "a")));
    let config = Task::BootConfig(key(Kind::BootConfig, "a"));
    fixture.reconciler.note_refusal(machine.clone(), "denied");
    assert_eq!(
        fixture.plan(&machine).enqueue,
        std::slice::from_ref(&config)
    );
    for write in fixture.plan(&config).writes {
        fixture.apply(&write);
    }
    assert_eq!(
        fixture.condition(ConditionType::Ready),
        "False PatchRefused"
    );

    fixture.restart(options("https://boot.example.com"));
    fixture.plan(&Task::Certificates);
    assert!(fixture.plan(&config).writes.is_empty());
    fixture.settle();
    assert_eq!(referenced_secret(&fixture), "a-user-data");
    assert_eq!(fixture.condition(ConditionType::Ready), "True Issued");
}

#[test]
fn the_approvers_two_hours_are_named_for_a_late_boot_and_for_a_node_that_never_joins() {
    const DEADLINE: &str = "only until 2030-01-01T02:00:00Z";
    let mut fixture = Fixture::new();
    fixture.add_machine(json!({}));
    fixture.settle();
    let machine = ObjectRef::new(Kind::Machine, key(Kind::Machine, "a"));
    let observed = observe_machine(&fixture.world, &machine).unwrap();
    assert_eq!(observed.late_boot_warning(fixture.now), None);
    fixture.fetch();
    fixture.wait("100m");
    assert!(
        observed
            .late_boot_warning(fixture.now)
            .unwrap()
            .contains(DEADLINE)
    );
    assert_eq!(
        fixture.condition(ConditionType::Stalled),
        "True NeverJoined"
    );
    assert!(
        fixture.json(Kind::BootConfig, "a")["status"]
            .to_string()
            .contains(DEADLINE)
    );
}

#[test]
fn a_machine_api_machine_keeps_its_token_through_a_restore_and_not_when_made_again() {
    for is_restored in [true, false] {
        let mut fixture = Fixture::new();
        fixture.add_machine(json!({}));
        fixture.settle();
        let (sha256, mut backup) = (
            fixture.token_state().sha256,
            fixture.json(Kind::Machine, "a"),
        );
        backup["metadata"].as_object_mut().unwrap().remove("uid");
        fixture.delete(Kind::Machine, "a");
        fixture.add_machine(if is_restored { backup } else { json!({}) });
        fixture.settle();
        assert_eq!(fixture.token_state().sha256 == sha256, is_restored);
    }
}

#[test]
fn a_machine_api_platform_gets_no_pointer_past_its_limit() {
    let hosts = Vec::from_iter((0..900).map(|index| format!("host-{index}.example.com")));
    let profile = json!({"spec": {"selector": {}, "proxy": {"httpProxy": "http://proxy:3128", "noProxy": hosts}}});
    for (platform, ready, secret) in [
        (
            "AWSMachineProviderConfig",
            "False UserDataTooLarge",
            names::PLACEHOLDER_SECRET,
        ),
        ("GCPMachineProviderSpec", "True Issued", "a-user-data"),
    ] {
        let mut fixture = Fixture::new();
        fixture.put(Kind::BootProfile, "proxy", profile.clone());
        fixture.add_machine(provider_spec(json!({"kind": platform})));
        fixture.settle();
        assert_eq!(fixture.condition(ConditionType::Ready), ready, "{platform}");
        assert_eq!(referenced_secret(&fixture), secret, "{platform}");
    }
}

/// Adds a Cluster, the Machine `m`, and the BootConfig `a` that the Machine owns.
fn cluster_api_machine() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.put(Kind::CapiCluster, "c", json!({"spec": {}}));
    let reference = json!({"apiGroup": "kindling.dev", "kind": "BootConfig", "name": "a"});
    fixture.put(
        Kind::CapiMachine,
        "m",
        json!({"spec": {"clusterName": "c", "bootstrap": {"configRef": reference}}}),
    );
    let uid = &fixture.json(Kind::CapiMachine, "m")["metadata"]["uid"];
    let owner = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", "name": "m", "uid": uid});
    fixture.put(
        Kind::BootConfig,
        "a",
        json!({"metadata": {"ownerReferences": [owner]}, "spec": {}}),
    );
    fixture
}

#[test]
fn a_cluster_api_boot_config_gets_its_secret_only_through_an_open_gate() {
    let owned_by = |kind| json!({"metadata": {"ownerReferences": [{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "name": "x"}]}});
    let paused = json!({"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}});
    let offered = json!({"metadata": {"labels": {names::ADOPT: "true"}}});
    // Each row changes one object, lets time pass, and gives the conditions Ready and Paused.
    for (kind, name, fields, span, expected) in [
        (
            Kind::BootConfig,
            "a",
            json!({}),
            "0s",
            ["True Issued", "False NotPaused"],
        ),
        (
            Kind::CapiCluster,
            "c",
            json!({"spec": {"paused": true}}),
            "1h",
            ["absent", "absent"],
        ),
        (
            Kind::BootConfig,
            "a",
            paused,
            "0s",
            ["absent", "True Paused"],
        ),
        (
            Kind::BootConfig,
            "a",
            owned_by("Machine"),
            "59s",
            ["absent", "absent"],
        ),
        (
            Kind::BootConfig,
            "a",
            owned_by("Machine"),
            "1m",
            ["False WaitingForOwner", "absent"],
        ),
        (
            Kind::BootConfig,
            "a",
            owned_by("MachinePool"),
            "0s",
            ["False MachinePoolUnsupported", "absent"],
        ),
        (
            Kind::BootConfig,
            "a",
            json!({"spec": {"shared": true}}),
            "0s",
            ["False SharedBootConfig", "absent"],
        ),
        (
            Kind::Secret,
            "a-user-data",
            offered,
            "0s",
            ["False AdoptedSecret", "absent"],
        ),
    ] {
        let mut fixture = cluster_api_machine();
        fixture.put(kind, name, fields.clone());
        fixture.wait(span);
        assert_eq!(
            [ConditionType::Ready, ConditionType::Paused].map(|kind| fixture.condition(kind)),
            expected,
            "{fields}"
        );
        let is_open = expected[0] == "True Issued";
        assert_eq!(
            fixture.json(Kind::Secret, "a-user-data")["data"]["value"].is_string(),
            is_open,
            "{fields}"
        );
        assert_eq!(
            fixture.json(Kind::BootConfig, "a")["status"]["ready"] == true,
            is_open,
            "{fields}"
        );
    }
}

#[test]
fn a_cluster_api_machine_without_its_secret_is_unready_only_until_it_joins() {
    for (status, ready) in [
        (json!({}), "False SecretMissing"),
        (json!({"nodeRef": {"name": "n"}}), "True Joined"),
    ] {
        let mut fixture = cluster_api_machine();
        fixture.settle();
        fixture.put(Kind::CapiMachine, "m", json!({"status": status}));
        fixture.delete(Kind::Secret, "a-user-data");
        fixture.settle();
        assert_eq!(fixture.condition(ConditionType::Ready), ready);
        assert_eq!(fixture.json(Kind::BootConfig, "a")["status"]["ready"], true);
    }
}

#[test]
fn a_pool_gets_a_shared_boot_config_unless_a_machine_has_its_name() {
    for (existing, is_shared, reason) in [
        (None, true, ""),
        (Some(json!({"spec": {"shared": true}})), true, ""),
        (Some(json!({"spec": {}})), false, "NameConflict"),
    ] {
        let mut fixture = Fixture::new();
        if let Some(config) = &existing {
            fixture.put(Kind::BootConfig, "a", config.clone());
        }
        fixture.put(Kind::Pool, "a", json!({"spec": {}}));
        fixture.settle();
        let config = fixture.json(Kind::BootConfig, "a");
        assert_eq!(config["spec"]["shared"] == true, is_shared, "{existing:?}");
        assert_eq!(
            config["metadata"]["ownerReferences"].is_array(),
            existing.is_none()
        );
        assert_eq!(event(&mut fixture, Kind::Pool, "a"), reason, "{existing:?}");
    }
}

#[test]
fn each_providers_machine_and_boot_config_lead_to_each_other() {
    let mut machine_api = Fixture::new();
    machine_api.add_machine(json!({}));
    let mut seen = Vec::new();
    for mut fixture in [cluster_api_machine(), machine_api] {
        fixture.settle();
        let machine = machine_of(&fixture.get("a")).unwrap();
        let observed = observe_machine(&fixture.world, &machine).unwrap();
        assert_eq!(observed.boot_config, Some(key(Kind::BootConfig, "a")));
        seen.push(machine.kind);
    }
    assert!(
        kinds()
            .filter(|it| it.is_machine)
            .map(|it| it.kind)
            .eq(seen),
        "a provider has no row here"
    );
}
