//! Each row changes one thing about a launched machine that has nothing wrong, and states the diagnosis.

use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, Kind, Object};
use kindling_schemas::pointer::Pointer;
use kindling_schemas::world::{Change, PoolAccess};
use kindling_schemas::{Diagnostic, Key, ObjectRef, Reason, World, names};
use serde_json::{Value, json};

use super::*;
use crate::providers::{ProviderMachine, observe_machine};

const ISSUED: &str = "2026-01-01T00:00:00Z";
const EARLIER: &str = "2026-01-01T00:10:00Z";
const LATER: &str = "2026-01-01T00:20:00Z";
const NOW: &str = "2026-01-01T00:30:00Z";

/// A BootConfig as JSON, and what else is observed.
struct Case {
    config: Value,
    seen: Observations,
}

fn now() -> Timestamp {
    NOW.parse().unwrap()
}

fn world() -> World {
    World::new(PoolAccess {
        namespaces: Default::default(),
        everywhere: true,
    })
}

fn launched() -> Case {
    let mut case = Case {
        config: json!({"metadata": {"namespace": "lab", "name": "a"}, "spec": {}, "status": {"conditions": []}}),
        seen: Observations::default(),
    };
    case.seen.machine = Some(ProviderMachine {
        launched: true,
        ..ProviderMachine::default()
    });
    case.token(json!({})).condition("Ready", true, "Issued")
}

impl Case {
    fn token(mut self, mut state: Value) -> Self {
        let base = json!({"for": "lab/a", "sha256": "0f", "ca": "old", "armed": ISSUED});
        json_patch::merge(&mut state, &base);
        self.config["metadata"]["annotations"][names::TOKEN_STATE] = state.to_string().into();
        self
    }

    fn condition(mut self, kind: &str, is_true: bool, reason: &str) -> Self {
        let status = if is_true { "True" } else { "False" };
        let conditions = self.config["status"]["conditions"].as_array_mut().unwrap();
        conditions.retain(|condition| condition["type"] != kind);
        conditions.push(json!({
            "type": kind, "status": status, "reason": reason, "message": "why; what to do", "lastTransitionTime": LATER,
        }));
        self
    }

    fn refused(mut self, reason: &str, time: &str) -> Self {
        self.config["status"]["lastRefusal"] =
            json!({"time": time, "reason": reason, "message": "no"});
        self.condition("Refused", true, reason)
    }

    fn stalled(self) -> Self {
        self.condition("Stalled", true, "NeverFetched")
    }

    fn fetched(self) -> Self {
        self.token(json!({"fetched": LATER}))
    }

    fn spec(mut self, spec: Value) -> Self {
        self.config["spec"] = spec;
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Observations)) -> Self {
        change(&mut self.seen);
        self
    }

    fn machine(self, launched: bool, node: Option<&str>) -> Self {
        self.with(|seen| {
            let machine = seen.machine.as_mut().unwrap();
            (machine.launched, machine.node) = (launched, node.map(String::from));
        })
    }

    /// The pointer's server answers over plain HTTP, so that no certificate is in play.
    fn answering(self, status: u16, body: &str) -> Self {
        let config = json!({"ignition": {"version": "3.2.0", "config": {"merge": [{"source": "http://server/boot/lab/a"}]}}});
        self.with(|seen| {
            seen.secret = Some(Arc::new(Object::decode(&json!({}))));
            seen.pointer = Some(ObservedPointer::of(&Pointer::from_json(config).unwrap()));
            seen.probe = Some(Ok(Answer {
                status,
                held: Held::parse_all(body),
                ..Answer::default()
            }));
        })
    }

    fn observe(mut self) -> Observations {
        let config = Arc::new(Object::<BootConfig>::decode(&self.config));
        self.seen.conditions = config.body.status.conditions.clone();
        self.seen.inputs = Some(world().inputs(config));
        self.seen
    }
}

/// Gives the verdict and each reason, with those of warnings in brackets.
fn summary(seen: &Observations) -> String {
    let (verdict, findings) = diagnose(seen, now());
    let reasons = findings.iter().map(|finding| match finding.blocks {
        true => format!(" {}", finding.reason),
        false => format!(" ({})", finding.reason),
    });
    format!("{verdict:?}{}", String::from_iter(reasons))
}

#[track_caller]
fn assert_rows<const N: usize>(rows: [(Case, &str); N]) {
    for (row, (case, expected)) in rows.into_iter().enumerate() {
        assert_eq!(summary(&case.observe()), expected, "row {row}");
    }
}

#[test]
fn a_machine_waits_for_its_next_step_until_that_is_overdue() {
    let shared = || launched().spec(json!({"shared": true}));
    let alone = |case: Case| case.with(|seen| seen.machine = None);
    assert_rows([
        (launched().machine(false, None), "Waiting (NeverFetched)"),
        (launched(), "Waiting (NeverFetched)"),
        (launched().stalled(), "Stuck NeverFetched"),
        (launched().fetched(), "Waiting (NeverJoined)"),
        (launched().fetched().stalled(), "Stuck NeverJoined"),
        (launched().fetched().machine(true, Some("a")), "Healthy"),
        (alone(launched().fetched()), "Healthy"),
        (shared(), "Waiting (NeverJoined)"),
        (alone(shared()), "Unknown"),
        (alone(shared()).answering(200, "ok"), "Healthy"),
        (alone(shared()).answering(404, ""), "Unknown (NotChecked)"),
    ]);
}

#[test]
fn a_failed_boot_and_a_failed_join_get_different_findings() {
    let told = || launched().token(json!({"fetched": LATER, "reportsBoot": true}));
    let booted = |reason| {
        let state = json!({"fetched": LATER, "reportsBoot": true, "booted": LATER});
        launched().token(state).condition("Booted", true, reason)
    };
    let alone = |case: Case| case.with(|seen| seen.machine = None);
    assert_rows([
        (told(), "Waiting (NeverBooted)"),
        (told().stalled(), "Stuck NeverBooted"),
        (alone(told()), "Waiting (NeverBooted)"),
        (told().machine(true, Some("a")), "Healthy"),
        (booted("Booted").stalled(), "Stuck NeverJoined"),
        (
            booted("UnitsFailed").stalled(),
            "Stuck NeverJoined (UnitsFailed)",
        ),
        (alone(booted("Booted")), "Healthy"),
        (alone(booted("UnitsFailed")), "Healthy (UnitsFailed)"),
        // The setting came after the fetch, so it never reached this machine.
        (
            alone(launched().fetched().spec(json!({"reportBoot": true}))),
            "Healthy",
        ),
    ]);
}

#[test]
fn a_fault_blocks_only_a_fetch_that_is_still_to_come() {
    let invalid = || launched().condition("ConfigValid", false, "PoolNotFound");
    let error = Diagnostic::error(Reason::InvalidTime, "spec.time", "is wrong", "fix it");
    assert_rows([
        (invalid(), "Stuck PoolNotFound"),
        (
            invalid().with(|seen| seen.errors.push(error)),
            "Stuck InvalidTime",
        ),
        (invalid().fetched(), "Waiting (PoolNotFound) (NeverJoined)"),
        (
            invalid().fetched().refused("PoolNotFound", NOW),
            "Stuck PoolNotFound",
        ),
        (invalid().machine(true, Some("a")), "Healthy (PoolNotFound)"),
        (
            launched().condition("Paused", true, "Paused"),
            "Stuck Paused",
        ),
        (
            launched().condition("Ready", false, "FromANewerController"),
            "Stuck FromANewerController",
        ),
        (
            launched().condition("CertificateValid", true, "StaleCA"),
            "Stuck StaleCA",
        ),
        (
            launched()
                .condition("CertificateValid", true, "StaleCA")
                .machine(false, None),
            "Waiting (NeverFetched)",
        ),
        (
            launched().condition("Approved", false, "NotApproved"),
            "Waiting (NeverFetched)",
        ),
        (
            launched()
                .condition("Approved", false, "NotApproved")
                .with(|seen| seen.profiles_unknown = true),
            "Stuck NotApproved",
        ),
    ]);
}

#[test]
fn an_ended_token_or_a_refusal_blocks_while_it_applies() {
    let short = || launched().spec(json!({"token": {"expiresAfterIssue": "30m"}}));
    let used = || launched().token(json!({"fetched": LATER, "ended": "Expired"}));
    let valid = || launched().condition("ConfigValid", true, "Valid");
    assert_rows([
        (short(), "Stuck TokenEnded"),
        (
            short().with(|seen| seen.profiles_unknown = true),
            "Waiting (NeverFetched)",
        ),
        (used(), "Waiting (TokenEnded) (NeverJoined)"),
        (used().machine(true, Some("a")), "Healthy"),
        (
            used().machine(true, Some("a")).refused("TokenEnded", NOW),
            "Stuck TokenEnded",
        ),
        (
            valid().refused("NotExpressible", NOW),
            "Stuck NotExpressible",
        ),
        (
            valid().refused("PoolNotFound", EARLIER),
            "Waiting (NeverFetched)",
        ),
        (
            valid().refused("WrongToken", NOW),
            "Waiting (WrongToken) (NeverFetched)",
        ),
        (
            valid().refused("WrongToken", NOW).stalled(),
            "Stuck WrongToken",
        ),
    ]);
}

#[test]
fn a_refusal_is_dropped_once_its_cause_is_gone() {
    let valid = || launched().condition("ConfigValid", true, "Valid");
    let (gone, unready) = ("Waiting (NeverFetched)", || {
        valid().refused("NotReady", NOW)
    });
    let other_error = launched().condition("ConfigValid", false, "InvalidPath");
    assert_rows([
        (valid().refused("PoolNotFound", LATER), gone),
        (valid().refused("PoolNotFound", NOW), "Stuck PoolNotFound"),
        (
            other_error.refused("PoolNotFound", NOW),
            "Stuck InvalidPath",
        ),
        (valid().refused("NotApproved", NOW), gone),
        (unready(), "Stuck NotReady"),
        (unready().answering(200, "ok"), gone),
        (
            valid().refused("JoinCredentialsMissing", LATER),
            "Stuck JoinCredentialsMissing",
        ),
        (
            valid()
                .refused("NotExpressible", NOW)
                .with(|seen| seen.suits_every_spec = true),
            gone,
        ),
    ]);
    for (time, problem) in [(EARLIER, None), (NOW, Some("PoolNotFound"))] {
        let config = Object::<BootConfig>::decode(&valid().refused("PoolNotFound", time).config);
        assert_eq!(problem_reason(&config.body, None), problem);
    }
}

#[test]
fn a_server_blocks_a_machine_when_it_is_unready_or_holds_what_the_machine_depends_on() {
    let held = |line: &str| launched().answering(200, &format!("ok\nheld: {line}"));
    let (blocked, unaffected) = ("Stuck NotReady", "Waiting (NotReady) (NeverFetched)");
    assert_rows([
        (launched().answering(503, ""), "Stuck ServerNotReady"),
        (
            launched().with(|seen| seen.probe = Some(Err("refused".into()))),
            "Waiting (ServerUnreachable) (NeverFetched)",
        ),
        (
            held("bootprofiles.kindling.dev in namespace lab: denied"),
            blocked,
        ),
        (held("bootprofiles.kindling.dev: failing"), blocked),
        (
            held("bootprofiles.kindling.dev in namespace lab-2: denied"),
            unaffected,
        ),
        (
            held("baremetalhosts.metal3.io in namespace lab: failing"),
            unaffected,
        ),
        (held("3 more"), unaffected),
    ]);
}

#[test]
fn a_machine_api_machine_is_followed_to_what_is_missing() {
    let named = |field: &str, name: &str| json!({"kind": "AWSMachineProviderConfig", field: {"name": name}});
    let per_machine = named("userDataSecret", names::PLACEHOLDER_SECRET);
    for (provider, owner, expected) in [
        (per_machine.clone(), "MachineSet", "Stuck BootConfigMissing"),
        (
            per_machine,
            "ControlPlaneMachineSet",
            "Stuck ControlPlaneMachineSet",
        ),
        (
            named("userDataSecret", "other"),
            "MachineSet",
            "Stuck SecretMissing",
        ),
        (named("userData", "other"), "MachineSet", "Stuck WrongField"),
        (named("unknown", "other"), "MachineSet", "Stuck NoUserData"),
    ] {
        let owner = json!({"apiVersion": "v1", "kind": owner, "name": "set", "uid": "1"});
        let metadata = json!({"namespace": "lab", "name": "a", "ownerReferences": [owner]});
        let object = json!({"metadata": metadata, "spec": {"providerSpec": {"value": provider}}});
        let mut world = world();
        world.apply([Change::Put(Kind::Machine.decode(&object))]);
        let id = ObjectRef::new(Kind::Machine, Key::new("lab", "a"));
        let machine = observe_machine(&world, &id).unwrap();
        let seen = Observations {
            missing_config: machine.boot_config.clone(),
            missing_secret: machine.secret.clone(),
            machine: Some(machine),
            ..Observations::default()
        };
        assert_eq!(summary(&seen), expected);
    }
}

#[test]
fn a_conditions_message_is_shown_whole() {
    let seen = launched().condition("Ready", false, "TokenLost").observe();
    let (_, findings) = diagnose(&seen, now());
    assert_eq!(
        [&findings[0].cause, &findings[0].hint],
        ["why; what to do", ""]
    );
}

#[test]
fn the_fleets_summary_and_a_diagnosis_agree_on_what_is_at_rest() {
    for (shared, reason, is_trouble) in [
        (true, "SecretConflict", false),
        (false, "SecretConflict", true),
        (false, "MachineDeleted", false),
        (true, "TokenLost", true),
    ] {
        let case = launched().spec(json!({"shared": shared}));
        let seen = case.condition("Ready", false, reason).observe();
        let config = &seen.inputs.as_ref().unwrap().config.body;
        assert_eq!(problem_reason(config, None), is_trouble.then_some(reason));
        assert_eq!(diagnose(&seen, now()).1[0].blocks, is_trouble, "{reason}");
    }
}

#[test]
fn the_stalled_condition_names_the_first_finding() {
    let url = "https://boot.example.com".parse().unwrap();
    let expired = || launched().token(json!({"ended": "Expired"}));
    for (case, expected) in [
        (
            launched(),
            "cause: it is off, cannot reach https://boot.example.com",
        ),
        (
            launched().machine(false, None),
            "cause: the provider has not launched it",
        ),
        (
            launched().fetched(),
            "but no Node has joined. Look at its console",
        ),
        (
            expired(),
            "cause: its token expired first; run `kindling rearm lab/a`",
        ),
        (
            expired().refused("TokenEnded", NOW),
            "cause: TokenEnded: no",
        ),
        (
            expired().condition("Ready", false, "TokenLost"),
            "cause: TokenLost: why; what to do",
        ),
        (
            launched().refused("WrongToken", NOW),
            "cause: WrongToken: no",
        ),
        (
            launched().condition("CertificateValid", true, "StaleCA"),
            "cause: StaleCA: it was issued a CA",
        ),
    ] {
        let message = explain_stall(&case.stalled().observe(), &url, now()).unwrap();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn capas_settings_are_named_for_a_machine_on_aws_that_has_not_fetched() {
    for (kind, provider_id, is_named) in [
        ("AWSMachine", "", true),
        ("AWSMachine", "aws:///i-1", true),
        ("VSphereMachine", "", false),
    ] {
        let spec = json!({
            "bootstrap": {"configRef": {"apiGroup": "kindling.dev", "kind": "BootConfig", "name": "a"}},
            "infrastructureRef": {"kind": kind, "name": "a"},
            "providerID": provider_id,
        });
        let object = json!({"metadata": {"namespace": "lab", "name": "a"}, "spec": spec});
        let mut world = world();
        world.apply([Change::Put(Kind::CapiMachine.decode(&object))]);
        let machine = ObjectRef::new(Kind::CapiMachine, Key::new("lab", "a"));
        let mut seen = launched().stalled().observe();
        seen.machine = observe_machine(&world, &machine);
        let url = "https://server".parse().unwrap();
        for text in [
            diagnose(&seen, now()).1.remove(0).hint,
            explain_stall(&seen, &url, now()).unwrap(),
        ] {
            assert_eq!(text.contains("UnencryptedUserData"), is_named, "{text}");
        }
    }
}
