//! A BootConfig's health, and the fields that a manifest in Git may hold.

use kindling_schemas::ConditionType::{Approved, Installed, Overdue, Ready, Reconciling, Stalled};
use kindling_schemas::kinds::{BootConfig, Kind};
use kindling_schemas::names;
use serde_json::{Value, json};

use super::fixture::Fixture;
use crate::diagnosis::{Observations, Verdict, diagnose, problem_reason};

/// Changes the spec of the BootConfig `a`, and counts its generation as an API server does.
fn edit(fixture: &mut Fixture, spec: Value) -> Vec<String> {
    let generation = fixture.json(Kind::BootConfig, "a")["metadata"]["generation"].as_i64();
    let metadata = json!({"generation": generation.unwrap_or(0) + 1});
    fixture.put(
        Kind::BootConfig,
        "a",
        json!({"metadata": metadata, "spec": spec}),
    );
    fixture.settle()
}

fn status(fixture: &Fixture) -> Value {
    fixture.json(Kind::BootConfig, "a")["status"].take()
}

#[test]
fn an_error_stalls_at_once_and_a_wait_does_not() {
    let nic = json!({"interfaces": [{"name": "eth0", "macAddress": "52:54:00:00:00:01"}]});
    for (spec, stalled, reconciling, problem) in [
        (json!({}), "absent", "absent", Value::Null),
        (
            json!({"pool": "none"}),
            "True PoolNotFound",
            "absent",
            json!("PoolNotFound"),
        ),
        (
            json!({"network": nic}),
            "absent",
            "True HostNotFound",
            json!("HostNotFound"),
        ),
    ] {
        let mut fixture = Fixture::new();
        let writes = edit(&mut fixture, spec);
        assert_eq!(writes.iter().filter(|it| it.contains("status")).count(), 1);
        assert_eq!(
            [Ready, Stalled, Reconciling].map(|kind| fixture.condition(kind)),
            ["True Issued", stalled, reconciling]
        );
        assert_eq!(status(&fixture)["problem"], problem);

        edit(&mut fixture, json!({"pool": null, "network": null}));
        assert_eq!(
            [Stalled, Reconciling].map(|kind| fixture.condition(kind)),
            ["absent"; 2]
        );
        assert_eq!(status(&fixture)["observedGeneration"], 2);
        assert_eq!(status(&fixture)["problem"], Value::Null);
    }
}

#[test]
fn a_wait_for_a_host_hides_no_error_in_a_source_or_a_pool() {
    let config =
        json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "relative"}]}});
    let replace = json!({"replace": {"source": "https://example.com/config"}});
    let replacing = json!({"ignition": {"version": "3.2.0", "config": replace}});
    let source = json!({"configMapKeyRef": {"name": "broken", "key": "config"}});
    for (mut spec, stalled) in [
        (json!({"ignitionFrom": [source]}), "True InvalidPath"),
        (json!({"pool": "broken"}), "True InvalidPath"),
        (json!({"pool": "none"}), "True PoolNotFound"),
        // This error names the pool but is found for the machine, so it comes after the wait.
        (
            json!({"pool": "replacing", "hostname": "a"}),
            "True LayersDiscarded",
        ),
    ] {
        let mut fixture = Fixture::new();
        let offered = json!({"labels": {names::SOURCE: "true"}});
        let data = json!({"config": config.to_string()});
        fixture.put(
            Kind::ConfigMap,
            "broken",
            json!({"metadata": offered, "data": data}),
        );
        for (name, config) in [("broken", &config), ("replacing", &replacing)] {
            fixture.put(
                Kind::MachineConfig,
                name,
                json!({"metadata": {"labels": {"role": name}}, "spec": {"config": config}}),
            );
            let selector = json!({"machineConfigSelector": {"matchLabels": {"role": name}}});
            fixture.put(Kind::Pool, name, json!({"spec": selector}));
        }
        spec["network"] =
            json!({"interfaces": [{"name": "eth0", "macAddress": "52:54:00:00:00:01"}]});
        edit(&mut fixture, spec.clone());
        assert_eq!(fixture.condition(Stalled), stalled, "{spec}");
    }
}

#[test]
fn a_lost_secret_stalls_too() {
    let mut fixture = Fixture::with_boot_config(json!({}));
    fixture.delete(Kind::Secret, "a-user-data");
    fixture.settle();
    assert_eq!(fixture.condition(Stalled), "True SecretMissing");
}

#[test]
fn a_joined_machine_is_not_stalled_by_its_config_until_it_is_rearmed() {
    let mut fixture = Fixture::new();
    fixture.add_machine(json!({"status": {"nodeRef": {"name": "node"}}}));
    fixture.put(Kind::BootConfig, "a", json!({"spec": {}}));
    fixture.settle();
    edit(&mut fixture, json!({"pool": "none"}));
    assert!(fixture.token_state().joined);
    assert_eq!(
        [Ready, Stalled].map(|kind| fixture.condition(kind)),
        ["True Issued", "absent"]
    );
    edit(&mut fixture, json!({"rearmGeneration": 1}));
    assert_eq!(fixture.condition(Stalled), "True PoolNotFound");
}

#[test]
fn a_spare_host_is_overdue_and_not_stalled_and_the_diagnosis_still_says_so() {
    let mut fixture = Fixture::with_boot_config(json!({}));
    fixture.wait("20m");
    assert_eq!(
        [Stalled, Overdue].map(|kind| fixture.condition(kind)),
        ["absent", "True NeverFetched"]
    );
    let config = fixture.get::<BootConfig>("a");
    assert_eq!(problem_reason(&config.body, None), Some("NeverFetched"));
    let seen = Observations {
        conditions: config.body.status.conditions.clone(),
        inputs: Some(fixture.world.inputs(config)),
        ..Observations::default()
    };
    let (verdict, findings) = diagnose(&seen, fixture.now);
    assert_eq!(
        (verdict, &*findings[0].reason),
        (Verdict::Stuck, "NeverFetched")
    );
    fixture.fetch();
    assert_eq!(fixture.condition(Overdue), "absent");
}

#[test]
fn only_a_rise_of_the_rearm_generation_rearms() {
    let mut fixture = Fixture::new();
    edit(&mut fixture, json!({"rearmGeneration": 3}));
    assert_eq!(fixture.token_state().round, 0);
    // Each row has the next value, and whether it rearms.
    for (value, rearms) in [
        (json!(3), false),
        (json!(4), true),
        (json!(4), false),
        (json!(3), false),
        (Value::Null, false),
        (json!(4), false),
        (json!(9), true),
    ] {
        let report = json!({"time": fixture.now, "token": fixture.token_state().round_id()});
        fixture.put(
            Kind::BootConfig,
            "a",
            json!({"status": {"installReport": report}}),
        );
        fixture.fetch();
        fixture.wait("1h");
        edit(&mut fixture, json!({"rearmGeneration": value}));
        assert_eq!(fixture.token_state().is_live(), rearms, "{value}");
        assert_eq!(fixture.condition(Installed) == "absent", rearms, "{value}");
    }
}

#[test]
fn a_restore_with_a_higher_rearm_generation_does_not_rearm() {
    let mut fixture = Fixture::new();
    edit(&mut fixture, json!({"rearmGeneration": 1}));
    fixture.fetch();
    fixture.wait("1h");
    let restored =
        json!({"metadata": {"generation": 1}, "spec": {"rearmGeneration": 2}, "status": null});
    fixture.put(Kind::BootConfig, "a", restored);
    fixture.settle();
    edit(&mut fixture, json!({"hostname": "a"}));
    assert!(!fixture.token_state().is_live());
}

#[test]
fn an_approval_is_taken_back_without_a_write_to_an_applied_spec() {
    let client_side =
        json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}});
    for (metadata, stays) in [
        (json!({"managedFields": [{"operation": "Update"}]}), false),
        (json!({"managedFields": [{"operation": "Apply"}]}), true),
        (client_side, true),
    ] {
        for loses_machine in [false, true] {
            let mut fixture = Fixture::new();
            let gate = json!({"spec": {"selector": {}, "requireApproval": true}});
            fixture.put(Kind::BootProfile, "gate", gate);
            fixture.put(Kind::BootConfig, "a", json!({"metadata": metadata}));
            fixture.add_machine(json!({}));
            edit(&mut fixture, json!({"approved": true}));
            assert_eq!(fixture.condition(Approved), "True Approved");
            if loses_machine {
                fixture.delete(Kind::Machine, "a");
                fixture.settle();
            } else {
                edit(&mut fixture, json!({"pool": "other"}));
                edit(&mut fixture, json!({"pool": null}));
            }
            assert_eq!(fixture.condition(Approved), "False NotApproved");
            let config = fixture.get::<BootConfig>("a");
            assert_eq!(config.body.spec.approved, Some(stays));
            assert_eq!(
                config.meta.annotation(names::APPROVED_POOL).is_some(),
                stays
            );

            edit(&mut fixture, json!({"approved": false}));
            edit(&mut fixture, json!({"approved": true}));
            assert_eq!(fixture.condition(Approved), "True Approved");
        }
    }
}

#[test]
fn replacing_the_whole_object_forgets_neither_a_rearm_nor_a_fetch() {
    let mut fixture = Fixture::new();
    edit(&mut fixture, json!({"rearmGeneration": 1}));
    let replace = |fixture: &mut Fixture, generation: i64| {
        fixture.annotate(Kind::BootConfig, "a", names::TOKEN_STATE, Value::Null);
        edit(fixture, json!({"rearmGeneration": generation}));
        fixture.token_state().is_live()
    };
    for (generation, rearms) in [(2, true), (1, false), (2, false), (3, true), (4, true)] {
        fixture.fetch();
        fixture.wait("1h");
        assert_eq!(replace(&mut fixture, generation), rearms, "{generation}");
    }
}

#[test]
fn a_wrong_token_is_a_problem_only_until_the_machine_has_fetched() {
    let mut fixture = Fixture::with_boot_config(json!({}));
    let refuse = |fixture: &mut Fixture| {
        fixture.wait("1m");
        let refusal = json!({"time": fixture.now, "reason": "WrongToken"});
        fixture.put(
            Kind::BootConfig,
            "a",
            json!({"status": {"lastRefusal": refusal}}),
        );
        fixture.settle();
        let config = fixture.get::<BootConfig>("a");
        assert_eq!(
            config.body.status.problem.as_deref(),
            problem_reason(&config.body, None)
        );
        config.body.status.problem.clone()
    };
    assert_eq!(refuse(&mut fixture).as_deref(), Some("WrongToken"));
    fixture.fetch();
    assert_eq!(refuse(&mut fixture), None);
}
