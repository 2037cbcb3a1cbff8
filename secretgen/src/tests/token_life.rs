use kindling_schemas::kinds::Kind;
use kindling_schemas::names;
use kindling_schemas::token::Ending::{self, Expired, Joined};
use serde_json::{Value, json};

use super::fixture::{Fixture, key};
use crate::plan::Task;

/// Runs steps that are written as words: an event, or a span of time that passes.
fn run(fixture: &mut Fixture, steps: &str) {
    for step in steps.split_whitespace() {
        match step {
            "fetch" => fixture.fetch(),
            "join" => fixture.put(
                Kind::Machine,
                "a",
                json!({"status": {"nodeRef": {"name": "node"}}}),
            ),
            "lose-node" => fixture.put(Kind::Machine, "a", json!({"status": null})),
            "approve" => fixture.put(Kind::BootConfig, "a", json!({"spec": {"approved": true}})),
            "rearm" => fixture.annotate(Kind::BootConfig, "a", names::REARM, json!("")),
            "replace" => fixture.annotate(Kind::BootConfig, "a", names::REPLACE_TOKEN, json!("")),
            span => drop(fixture.wait(span)),
        }
        fixture.settle();
    }
}

#[test]
fn a_token_ends_by_its_clocks_or_its_node() {
    let after_fetch = |span| json!({"token": {"expiresAfterFetch": span}});
    let after_issue = || json!({"token": {"expiresAfterIssue": "1d"}});
    let with_approval = || json!({"token": {"expiresAfterIssue": "1d"}, "requireApproval": true});
    let rows: [(Value, &str, Option<Ending>); 19] = [
        (json!({}), "300d", None),
        (json!({}), "fetch 59m59s", None),
        (json!({}), "fetch 1h", Some(Expired)),
        (json!({}), "fetch 1h rearm 2h", None),
        (json!({}), "fetch 1h replace", Some(Expired)),
        (json!({}), "fetch 59m replace 59m", None),
        (json!({}), "join", Some(Joined)),
        (json!({}), "join lose-node 1d", Some(Joined)),
        (json!({}), "join rearm 1d", None),
        (after_fetch("Never"), "fetch join 300d", None),
        (after_fetch("nonsense"), "fetch join 1d", None),
        (after_issue(), "23h", None),
        (after_issue(), "1d", Some(Expired)),
        (with_approval(), "5d approve 23h", None),
        (with_approval(), "5d approve 1d", Some(Expired)),
        // In these rows the clock is wrong, and is then put right or is still wrong.
        (after_issue(), "100d -100d", None),
        (after_issue(), "100d -98d", Some(Expired)),
        (after_issue(), "1d -30m", Some(Expired)),
        (after_issue(), "1d -100d", Some(Expired)),
    ];
    for (profile, steps, ended) in rows {
        let mut fixture = Fixture::new();
        fixture.put(Kind::BootProfile, "all", json!({"spec": {"selector": {}}}));
        fixture.put(Kind::BootProfile, "all", json!({"spec": profile}));
        fixture.add_machine(json!({}));
        fixture.settle();
        run(&mut fixture, steps);
        assert_eq!(fixture.token_state().ended, ended, "{profile}: {steps}");
    }
}

#[test]
fn a_token_does_not_end_while_a_required_profile_is_missing() {
    for (lifetime, ended) in [("Never", None), ("2h", Some(Expired))] {
        let spec = json!({"selector": {}, "token": {"expiresAfterFetch": lifetime}});
        let mut fixture = Fixture::with_boot_config(json!({"requiredProfiles": ["site"]}));
        fixture.put(Kind::BootProfile, "site", json!({"spec": spec}));
        run(&mut fixture, "fetch");
        fixture.delete(Kind::BootProfile, "site");
        run(&mut fixture, "1d");
        assert_eq!(fixture.token_state().ended, None, "{lifetime}");

        fixture.put(Kind::BootProfile, "site", json!({"spec": spec}));
        fixture.settle();
        assert_eq!(fixture.token_state().ended, ended, "{lifetime}");
    }
}

#[test]
fn a_join_while_a_required_profile_is_missing_ends_the_token_when_that_is_back() {
    let mut fixture = Fixture::new();
    fixture.add_machine(json!({}));
    fixture.settle();
    let spec = json!({"spec": {"requiredProfiles": ["site"]}});
    fixture.put(Kind::BootConfig, "a", spec);
    run(&mut fixture, "join lose-node");
    assert_eq!(fixture.token_state().ended, None);

    fixture.put(Kind::BootProfile, "site", json!({"spec": {"selector": {}}}));
    fixture.settle();
    assert_eq!(fixture.token_state().ended, Some(Joined));
}

#[test]
fn a_replaced_token_works_for_its_grace_period() {
    // Each row has spec.shared, the request, the steps after it, and whether the old token still works.
    for (shared, grace, steps, works) in [
        (false, "", "", false),
        (false, "10m", "9m59s", true),
        (false, "10m", "10m", false),
        (false, "10m", "replace", false),
        (true, "", "59m", true),
        (true, "", "1h", false),
        (true, "0s", "", false),
    ] {
        let mut fixture = Fixture::with_boot_config(json!({"shared": shared}));
        let old = fixture.secret_text("a-user-data", "token");
        fixture.annotate(Kind::BootConfig, "a", names::REPLACE_TOKEN, json!(grace));
        fixture.settle();
        run(&mut fixture, steps);
        let (state, new) = (
            fixture.token_state(),
            fixture.secret_text("a-user-data", "token"),
        );
        assert!(state.matches(&new) && !state.matches(&old));
        assert_eq!(
            state.is_in_grace(&old, fixture.now),
            works,
            "{shared} {grace} {steps}"
        );
    }
}

#[test]
fn a_boot_config_is_planned_again_at_its_next_deadline() {
    for (spec, steps, seconds) in [
        (json!({}), "", Some(20 * 60)),
        (json!({}), "fetch", Some(3600)),
        (
            json!({"token": {"expiresAfterIssue": "5m"}}),
            "1m",
            Some(4 * 60),
        ),
        (json!({"shared": true}), "", None),
        (json!({"shared": true}), "replace", Some(3600)),
    ] {
        let mut fixture = Fixture::with_boot_config(spec.clone());
        run(&mut fixture, steps);
        let plan = fixture.plan(&Task::BootConfig(key(Kind::BootConfig, "a")));
        let delay = plan
            .requeue_at
            .map(|at| at.duration_since(fixture.now).as_secs());
        assert_eq!(delay, seconds, "{spec}: {steps}");
    }
}
