use kindling_schemas::kinds::{BootConfig, Kind, Phase};
use kindling_schemas::token::Ending;
use kindling_schemas::{ConditionType, Token, names, report};
use serde_json::{Value, json};

use super::fixture::Fixture;

/// Records something of the present round in the status, as a server does.
fn record(fixture: &mut Fixture, field: &str, mut value: Value) {
    value["time"] = json!(fixture.now);
    value["token"] = fixture.token_state().round_id().into();
    fixture.put(Kind::BootConfig, "a", json!({"status": {field: value}}));
}

fn request(fixture: &mut Fixture, annotation: &str) {
    fixture.annotate(Kind::BootConfig, "a", annotation, json!(""));
    fixture.settle();
}

fn fetched(has_machine: bool, profile: Value) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.put(
        Kind::BootProfile,
        "all",
        json!({"spec": {"selector": {}, "reportBoot": true}}),
    );
    fixture.put(Kind::BootProfile, "all", json!({"spec": profile}));
    if has_machine {
        fixture.add_machine(json!({}));
    } else {
        fixture.put(Kind::BootConfig, "a", json!({"spec": {}}));
    }
    fixture.settle();
    record(&mut fixture, "firstFetch", json!({"reportsBoot": true}));
    fixture.settle();
    fixture
}

#[test]
fn a_report_ends_the_token_of_a_machine_that_no_machine_waits_for() {
    let never = json!({"token": {"expiresAfterFetch": "Never"}});
    for (has_machine, profile, ended, stalled) in [
        (false, json!({}), Some(Ending::Booted), "absent"),
        (false, never, None, "absent"),
        (true, json!({}), None, "True NeverJoined"),
    ] {
        let mut fixture = fetched(has_machine, profile);
        fixture.wait("20m");
        assert_eq!(
            fixture.condition(ConditionType::Stalled),
            "True NeverBooted"
        );
        record(
            &mut fixture,
            "bootReport",
            json!({"failedUnits": ["a.service"]}),
        );
        fixture.settle();
        assert_eq!(fixture.token_state().ended, ended);
        assert_eq!(fixture.condition(ConditionType::Booted), "True UnitsFailed");
        assert_eq!(fixture.condition(ConditionType::Stalled), stalled);

        // A restore loses the status.
        fixture.put(Kind::BootConfig, "a", json!({"status": null}));
        fixture.settle();
        assert_eq!(
            fixture.get::<BootConfig>("a").body.status.phase,
            Some(Phase::Booted)
        );
    }
}

#[test]
fn a_credential_outlasts_the_token_the_setting_and_a_restore_but_not_a_rearm() {
    let mut fixture = fetched(false, json!({}));
    let token = Token::new(&fixture.secret_text("a-user-data", "token"));
    let credential = report::credential(&token, 0);
    let takes = |fixture: &Fixture, it| fixture.get::<BootConfig>("a").body.takes_report_from(it);
    assert!(takes(&fixture, &credential) && !takes(&fixture, &token));

    fixture.delete(Kind::BootProfile, "all");
    fixture.put(Kind::BootConfig, "a", json!({"status": null}));
    fixture.wait("2h");
    assert!(takes(&fixture, &credential));
    let reporting = &fixture.json(Kind::BootConfig, "a")["status"]["reporting"];
    assert_eq!(reporting["caBundle"], Value::Null);

    request(&mut fixture, names::REARM);
    assert!(!takes(&fixture, &credential));
}

#[test]
fn only_a_rearm_forgets_that_a_disk_was_written() {
    let mut fixture = Fixture::with_boot_config(json!({}));
    record(&mut fixture, "installReport", json!({}));
    request(&mut fixture, names::REPLACE_TOKEN);
    assert_eq!(
        fixture.condition(ConditionType::Installed),
        "True Installed"
    );
    request(&mut fixture, names::REARM);
    assert_eq!(fixture.condition(ConditionType::Installed), "absent");
}

#[test]
fn only_a_rearm_forgets_that_a_machine_has_booted() {
    let mut fixture = fetched(false, json!({}));
    let has_booted = |fixture: &Fixture| fixture.get::<BootConfig>("a").body.has_booted();
    for _ in 0..2 {
        request(&mut fixture, names::REPLACE_TOKEN);
        assert!(has_booted(&fixture));
    }
    request(&mut fixture, names::REARM);
    request(&mut fixture, names::REPLACE_TOKEN);
    assert!(!has_booted(&fixture));
}

#[test]
fn a_machine_that_ran_live_is_not_called_installed_once_it_has_a_device() {
    let mut fixture = fetched(false, json!({}));
    let spec = json!({"netboot": {"installDevice": "/dev/sda"}});
    fixture.put(Kind::BootProfile, "all", json!({"spec": spec}));
    fixture.settle();
    assert_eq!(fixture.condition(ConditionType::Installed), "absent");
}

#[test]
fn a_boot_config_that_is_replaced_whole_remembers_its_disk_and_its_boot() {
    let mut fixture = Fixture::with_boot_config(json!({}));
    request(&mut fixture, names::REARM);
    fixture.wait("1m");
    record(&mut fixture, "installReport", json!({}));
    record(&mut fixture, "firstFetch", json!({}));
    fixture.settle();
    fixture.annotate(Kind::BootConfig, "a", names::TOKEN_STATE, Value::Null);
    fixture.settle();
    let state = fixture.token_state();
    assert!(
        state.installed.is_some() && state.booted_earlier,
        "{state:?}"
    );
}
