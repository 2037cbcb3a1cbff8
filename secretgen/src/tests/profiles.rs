//! The status of a BootProfile.

use std::collections::VecDeque;

use jiff::SignedDuration;
use kindling_schemas::kinds::{BootProfile, Kind};
use kindling_schemas::names;
use serde_json::{Value, json};

use super::fixture::{Fixture, key};
use crate::plan::Task;

/// Makes the profile `p` as the API server would, selecting every machine.
fn with_profile(mut spec: Value) -> Fixture {
    let mut fixture = Fixture::new();
    spec["selector"] = json!({"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]});
    let profile =
        json!({"metadata": {"generation": 1}, "spec": spec, "status": {"observedGeneration": -1}});
    fixture.put(Kind::BootProfile, "p", profile);
    fixture
}

/// Lets these seconds pass, runs the profile's tasks and those that they bring, and returns the number of writes.
fn run(fixture: &mut Fixture, seconds: i64) -> usize {
    fixture.now += SignedDuration::from_secs(seconds);
    let profile = Task::BootProfile(key(Kind::BootProfile, "p"));
    let (mut tasks, mut writes) = (VecDeque::from([Task::Selections("lab".into()), profile]), 0);
    while let Some(task) = tasks.pop_front() {
        let plan = fixture.plan(&task);
        plan.writes.iter().for_each(|write| fixture.apply(write));
        writes += plan.writes.len();
        tasks.extend(plan.enqueue);
    }
    writes
}

/// Gives the count, and each condition with its status and reason.
fn summary(fixture: &Fixture) -> String {
    let profile = fixture.get::<BootProfile>("p");
    let status = profile.body.status();
    assert_eq!(status.observed_generation, Some(profile.meta.generation));
    let conditions =
        (status.conditions.iter()).map(|it| format!(" {}={} {}", it.kind, it.status, it.reason));
    format!(
        "{}{}",
        status.machines.unwrap(),
        String::from_iter(conditions)
    )
}

fn add(fixture: &mut Fixture, name: &str, spec: Value) {
    fixture.put(Kind::BootConfig, name, json!({"spec": spec}));
}

#[test]
fn a_profile_is_judged_alike_with_and_without_a_machine() {
    let from = |name| json!({"ignitionFrom": [{"configMapKeyRef": {"name": name, "key": "k"}}]});
    let file =
        json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "relative"}]}});
    for (spec, is_valid) in [
        (json!({"time": {"servers": ["ntp.example.com"]}}), true),
        (from("sound"), true),
        (json!({"hostnme": "a"}), false),
        (json!({"time": {"servers": ["not a name"]}}), false),
        (json!({"ignition": file}), false),
        (
            json!({"files": [{"path": "relative", "content": ""}]}),
            false,
        ),
        (from("absent"), false),
        (from("broken"), false),
    ] {
        for machines in [0, 1] {
            let mut fixture = with_profile(spec.clone());
            for (name, text) in [
                ("sound", r#"{"ignition": {"version": "3.2.0"}}"#),
                ("broken", "{"),
            ] {
                let source =
                    json!({"metadata": {"labels": {names::SOURCE: "true"}}, "data": {"k": text}});
                fixture.put(Kind::ConfigMap, name, source);
            }
            if machines == 1 {
                add(&mut fixture, "a", json!({}));
            }
            assert_eq!(run(&mut fixture, 0), 1);
            let summary = summary(&fixture);
            assert!(summary.starts_with(&machines.to_string()), "{summary}");
            assert_eq!(
                summary.contains("Ready=True Valid"),
                is_valid,
                "{spec}: {summary}"
            );
            assert_eq!(
                summary.contains("Stalled=True"),
                !is_valid,
                "{spec}: {summary}"
            );
        }
    }
}

#[test]
fn a_machine_that_waits_for_its_host_does_not_hide_an_error() {
    let storage = json!({"files": [{"path": "relative"}]});
    let butane = json!({"variant": "fcos", "version": "1.4.0", "storage": storage});
    let mut fixture = with_profile(json!({"butane": butane}));
    let nic = json!({"interfaces": [{"name": "eth0", "macAddress": "52:54:00:00:00:01"}]});
    add(&mut fixture, "waiting", json!({"network": nic}));
    run(&mut fixture, 0);
    assert_eq!(
        summary(&fixture),
        "1 Ready=False InvalidPath Stalled=True InvalidPath"
    );
}

#[test]
fn templates_are_judged_through_the_machines() {
    let mut fixture = with_profile(json!({"templated": true, "hostname": "{{ values.name }}"}));
    run(&mut fixture, 0);
    assert_eq!(summary(&fixture), "0 Ready=True NotChecked");

    // An error of the machine's own is not the profile's, and neither is a wait.
    add(
        &mut fixture,
        "a",
        json!({"values": {"name": "a"}, "pool": "none"}),
    );
    let nic = json!({"interfaces": [{"name": "eth0", "macAddress": "52:54:00:00:00:01"}]});
    add(&mut fixture, "waiting", json!({"network": nic}));
    run(&mut fixture, 10);
    assert_eq!(summary(&fixture), "2 Ready=True Valid");

    add(&mut fixture, "b", json!({}));
    run(&mut fixture, 1);
    assert!(summary(&fixture).contains("Stalled=True"));
    let profile = fixture.get::<BootProfile>("p");
    let message = &profile.body.status().conditions[1].message;
    assert!(
        message.starts_with("for b: BootProfile lab/p: spec.hostname"),
        "{message}"
    );

    let joined = json!({"for": "lab/b", "sha256": "0f", "joined": true});
    fixture.annotate(
        Kind::BootConfig,
        "b",
        names::TOKEN_STATE,
        joined.to_string().into(),
    );
    run(&mut fixture, 1);
    assert_eq!(summary(&fixture), "3 Ready=True Valid");
    fixture.delete(Kind::BootConfig, "a");
    run(&mut fixture, 1);
    assert!(summary(&fixture).contains("Stalled=True"));
}

#[test]
fn a_growing_fleet_costs_one_write_in_ten_seconds_and_an_edit_is_answered_at_once() {
    let mut fixture = with_profile(json!({}));
    run(&mut fixture, 0);
    let mut writes = 0;
    for index in 0..40 {
        add(&mut fixture, &format!("m{index}"), json!({}));
        writes += run(&mut fixture, 1);
    }
    assert_eq!((writes, &*summary(&fixture)), (4, "40 Ready=True Valid"));

    let fetched = json!({"status": {"phase": "Fetched"}});
    fixture.put(Kind::BootConfig, "m0", fetched);
    assert_eq!(run(&mut fixture, 60), 0);

    fixture.put(
        Kind::BootConfig,
        "m0",
        json!({"metadata": {"labels": {"skip": ""}}}),
    );
    fixture.delete(Kind::BootConfig, "m1");
    run(&mut fixture, 0);
    assert_eq!(summary(&fixture), "38 Ready=True Valid");

    let narrowed = json!({"selector": {"matchExpressions": null, "matchLabels": {"skip": ""}}});
    fixture.put(
        Kind::BootProfile,
        "p",
        json!({"metadata": {"generation": 2}, "spec": narrowed}),
    );
    assert_eq!(run(&mut fixture, 0), 1);
    assert_eq!(summary(&fixture), "1 Ready=True Valid");
}
