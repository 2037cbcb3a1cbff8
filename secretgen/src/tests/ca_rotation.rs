use kindling_schemas::kinds::{ConfigMap, Kind};
use kindling_schemas::{ConditionType, names};
use serde_json::json;

use super::fixture::{Fixture, SYSTEM, options};
use crate::pki::{Bundle, rotate, verify};

const CA: &str = "system/kindling-ca";
const SERVING: &str = "system/kindling-serving";
const OLD_HOST: &str = "boot.example.com";
const NEW_URL: &str = "https://new.example.com";

fn published(fixture: &Fixture) -> Bundle {
    let map = fixture.get::<ConfigMap>(CA);
    Bundle::parse(map.body.data.get(names::CA_BUNDLE_KEY).unwrap()).unwrap()
}

fn served(fixture: &Fixture) -> Bundle {
    Bundle::parse(fixture.secret_text(SERVING, "tls.crt").as_bytes()).unwrap()
}

/// Runs steps that are written as words: an event, or a span of time that passes. It returns the writes.
fn run(fixture: &mut Fixture, steps: &str) -> Vec<String> {
    let mut writes = Vec::new();
    for step in steps.split_whitespace() {
        match step {
            "rotate" | "compromised" => {
                let write = rotate(&fixture.world, SYSTEM, step == "compromised", fixture.now);
                fixture.apply(&write.unwrap());
            }
            "new-url" => fixture.restart(options(NEW_URL)),
            "delete-ca" => fixture.delete(Kind::Secret, CA),
            "delete-serving" => fixture.delete(Kind::Secret, SERVING),
            "expire" => fixture.put(
                Kind::BootConfig,
                "a",
                json!({"spec": {"token": {"expiresAfterIssue": "0s"}}}),
            ),
            "rearm" => {
                fixture.put(Kind::BootConfig, "a", json!({"spec": {"token": null}}));
                fixture.annotate(Kind::BootConfig, "a", names::REARM, json!(""));
            }
            // The BootConfig's namespace becomes unreadable, or readable again with the BootConfig gone.
            "hide" | "show" => {
                fixture.fleet_is_complete = step == "show";
                fixture.delete(Kind::BootConfig, "a");
            }
            span => writes.extend(fixture.wait(span)),
        }
        writes.extend(fixture.settle());
    }
    writes
}

#[test]
fn the_first_pointer_verifies_the_server_for_as_long_as_it_may_be_used() {
    // Each row has the steps, the length of the served chain, and whether the first pointer verifies it.
    for (steps, length, verifies) in [
        ("", 1, true),
        ("300d", 1, true),
        ("rotate", 2, true),
        ("rotate rotate rotate", 4, true),
        ("2500d", 2, true),
        ("2500d 1200d", 1, false),
        ("rotate expire", 1, false),
        ("rotate expire rearm", 2, true),
        ("rotate expire rearm expire", 2, true),
        ("rotate expire rearm expire 300d", 1, false),
        ("rotate compromised", 1, false),
        ("rotate delete-serving", 2, true),
        ("rotate delete-ca", 2, true),
        ("new-url", 1, true),
        ("new-url expire", 1, false),
        ("new-url expire rearm", 1, true),
        ("new-url delete-serving", 1, true),
        // While a namespace is unreadable nothing is dropped, and rotation and renewal go on.
        ("rotate new-url hide", 2, true),
        ("rotate new-url hide rotate 300d", 3, true),
        ("rotate new-url hide delete-serving", 2, true),
        ("rotate hide show", 1, false),
        ("rotate expire hide", 1, false),
        // The clock is wrong for a while.
        ("3000d -3000d", 2, true),
        ("9000d -9000d", 2, true),
        ("-9000d 9000d", 1, true),
        ("-9000d rotate 9000d", 3, true),
    ] {
        let mut fixture = Fixture::with_boot_config(json!({}));
        let first = published(&fixture);
        run(&mut fixture, steps);
        let chain = served(&fixture);
        let outcome = (
            chain.certificates.len(),
            verify(&chain, &first, OLD_HOST, fixture.now).is_ok(),
        );
        assert_eq!(outcome, (length, verifies), "{steps}");
        let host = if steps.contains("new-url") {
            "new.example.com"
        } else {
            OLD_HOST
        };
        assert_eq!(
            verify(&chain, &published(&fixture), host, fixture.now),
            Ok(()),
            "{steps}"
        );
    }
}

#[test]
fn no_pointer_gets_a_ca_before_the_server_has_it() {
    let mut fixture = Fixture::with_boot_config(json!({"shared": true}));
    assert_eq!(
        run(&mut fixture, "rotate"),
        [
            "patch Secret system/kindling-serving",
            "patch ConfigMap system/kindling-ca",
            "patch Secret lab/a-user-data"
        ]
    );
}

#[test]
fn only_a_compromised_ca_replaces_the_token_and_the_status_tells_the_rest() {
    for (steps, keeps_token, condition) in [
        ("rotate", true, "True Verified"),
        ("compromised", false, "True Verified"),
        ("delete-ca", true, "False CAMissing"),
        ("delete-ca compromised", false, "True Verified"),
        ("2500d 1200d", true, "True StaleCA"),
    ] {
        let mut fixture = Fixture::with_boot_config(json!({}));
        let token = fixture.secret_text("a-user-data", "token");
        run(&mut fixture, steps);
        assert_eq!(
            fixture.token_state().matches(&token),
            keeps_token,
            "{steps}"
        );
        assert_eq!(
            fixture.condition(ConditionType::CertificateValid),
            condition,
            "{steps}"
        );
    }
}
