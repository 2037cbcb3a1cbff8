use kindling_schemas::kinds::{Data, Kind};
use kindling_schemas::{ConditionType, names};
use serde_json::{Value, json};

use super::fixture::{Fixture, options};

const SECRET: &str = "a-user-data";

fn installer_secret(user_data: &str, labels: Value) -> Value {
    json!({"metadata": {"labels": labels}, "data": {"userData": Data::encode(user_data)}})
}

#[test]
fn the_secret_comes_first_and_the_status_last() {
    let mut fixture = Fixture::new();
    fixture.put(Kind::BootConfig, "a", json!({"spec": {}}));
    assert_eq!(
        fixture.settle(),
        [
            "create Secret lab/a-user-data",
            "patch BootConfig lab/a",
            "update the status of BootConfig lab/a"
        ]
    );
    assert!(
        fixture
            .token_state()
            .matches(&fixture.secret_text(SECRET, "token"))
    );
}

#[test]
fn an_issued_secret_is_repaired_or_reported_and_never_gets_a_new_token() {
    fn set(fixture: &mut Fixture, data: Value) {
        fixture.put(Kind::Secret, SECRET, json!({"data": data}));
    }
    // Each row has a fault, the Ready condition, and whether the Secret is as it was afterwards.
    type Row = (&'static str, fn(&mut Fixture), &'static str, bool);
    let rows: [Row; 8] = [
        (
            "pointer overwritten",
            |it| set(it, json!({"userData": Data::encode("{}")})),
            "True Issued",
            true,
        ),
        (
            "copy removed",
            |it| set(it, json!({"token": null})),
            "True Issued",
            true,
        ),
        (
            "owner dropped",
            |it| {
                it.put(
                    Kind::Secret,
                    SECRET,
                    json!({"metadata": {"ownerReferences": null}}),
                )
            },
            "True Issued",
            true,
        ),
        (
            "state dropped",
            |it| it.annotate(Kind::BootConfig, "a", names::TOKEN_STATE, Value::Null),
            "True Issued",
            true,
        ),
        (
            "proxy unreadable",
            |it| it.put(Kind::BootConfig, "a", json!({"spec": {"proxy": 1}})),
            "True Issued",
            true,
        ),
        (
            "emptied",
            |it| set(it, Value::Null),
            "False TokenLost",
            false,
        ),
        (
            "deleted",
            |it| it.delete(Kind::Secret, SECRET),
            "False SecretMissing",
            false,
        ),
        (
            "replaced",
            |it| {
                it.delete(Kind::Secret, SECRET);
                set(it, json!({"userData": Data::encode("{}")}));
            },
            "False SecretConflict",
            false,
        ),
    ];
    for (name, fault, ready, is_restored) in rows {
        let mut fixture = Fixture::with_boot_config(json!({}));
        let contents = |fixture: &Fixture| {
            let secret = fixture.json(Kind::Secret, SECRET);
            (
                secret["data"].clone(),
                secret["metadata"]["ownerReferences"].clone(),
            )
        };
        let (before, sha256) = (contents(&fixture), fixture.token_state().sha256);
        fault(&mut fixture);
        fixture.settle();
        assert_eq!(fixture.condition(ConditionType::Ready), ready, "{name}");
        assert_eq!(contents(&fixture) == before, is_restored, "{name}");
        assert_eq!(fixture.token_state().sha256, sha256, "{name}");
    }
}

#[test]
fn a_first_secret_waits_only_for_what_goes_into_the_pointer() {
    let old_spec = |more: Value| {
        let mut spec = json!({"pointer": {"ignitionVersion": "3.0.0"}});
        json_patch::merge(&mut spec, &more);
        spec
    };
    for (spec, ready) in [
        (json!({"pool": "absent"}), "True Issued"),
        (json!({"hostname": 1}), "True Issued"),
        (json!({"proxy": 1}), "False WrongType"),
        (
            old_spec(json!({"proxy": {"httpProxy": "http://proxy:3128"}})),
            "False InvalidProxy",
        ),
        (
            old_spec(json!({"pointer": {"compression": "gzip"}})),
            "False CompressionUnsupported",
        ),
    ] {
        let fixture = Fixture::with_boot_config(spec.clone());
        assert_eq!(fixture.condition(ConditionType::Ready), ready, "{spec}");
        assert_eq!(
            fixture.json(Kind::Secret, SECRET).is_object(),
            ready == "True Issued",
            "{spec}"
        );
    }
}

#[test]
fn only_a_live_tokens_pointer_follows_the_url() {
    for (span, follows) in [("1m", true), ("1h", false)] {
        let mut fixture = Fixture::with_boot_config(json!({}));
        fixture.fetch();
        fixture.wait(span);
        fixture.restart(options("https://new.example.com"));
        fixture.settle();
        assert_eq!(
            fixture
                .secret_text(SECRET, "userData")
                .contains("new.example.com"),
            follows,
            "{span}"
        );
    }
}

#[test]
fn a_secret_is_adopted_only_if_offered_and_is_given_back_whole() {
    let pointer = r#"{"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "https://api:22623/config/worker"}]}}}"#;
    let offered = json!({names::ADOPT: "true"});
    for (user_data, labels, ready) in [
        (pointer, json!({}), "False SecretConflict"),
        (pointer, offered.clone(), "True Issued"),
        ("#cloud-config", offered.clone(), "False AdoptionFailed"),
        (
            r#"{"ignition": {"version": "3.2.0"}}"#,
            offered,
            "False AdoptionFailed",
        ),
    ] {
        let mut fixture = Fixture::new();
        let original = installer_secret(user_data, labels);
        fixture.put(Kind::Secret, SECRET, original.clone());
        fixture.put(Kind::BootConfig, "a", json!({"spec": {"shared": true}}));
        fixture.settle();
        assert_eq!(
            fixture.condition(ConditionType::Ready),
            ready,
            "{user_data}"
        );
        assert_eq!(
            fixture
                .secret_text(SECRET, "userData")
                .contains("/boot/lab/a"),
            ready == "True Issued"
        );

        fixture.put(
            Kind::Secret,
            SECRET,
            json!({"metadata": {"labels": {names::ADOPT: null}}}),
        );
        fixture.settle();
        assert_eq!(
            fixture.json(Kind::Secret, SECRET)["data"],
            original["data"],
            "{user_data}"
        );
    }
}
