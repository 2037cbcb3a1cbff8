//! The life of a join token. The cluster's answers are given, since the end-to-end tests ask a real one.

use jiff::SignedDuration;
use kindling_schemas::join::{JoinState, KubeadmFacts, Validity};
use kindling_schemas::kinds::{BootConfig, ConfigMap, Data, Kind, Secret};
use kindling_schemas::{ConditionType, Token, names};
use serde_json::{Value, json};

use super::fixture::{Fixture, key};
use crate::join::{Answer, Request};
use crate::plan::Task;

const SECRET: &str = "a-join-token";

fn add_kubeconfig(fixture: &mut Fixture, name: &str, server: &str) {
    let bundle = fixture.get::<ConfigMap>("system/kindling-ca");
    let ca = Data::encode(bundle.body.data.get(names::CA_BUNDLE_KEY).unwrap());
    let kubeconfig = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": server, "certificate-authority-data": ca}}],
        "users": [{"name": "a", "user": {"token": "admin"}}],
    });
    let secret = json!({"metadata": {"labels": {names::SOURCE: "true"}}, "stringData": {"value": kubeconfig.to_string()}});
    fixture.put(Kind::Secret, name, secret);
}

/// The BootConfig `a`, which names the kubeconfig `workload`.
fn with_kubeconfig() -> Fixture {
    let join = json!({"kubeadm": {"kubeconfigSecretRef": {"name": "workload"}}});
    let mut fixture = Fixture::with_boot_config(json!({"join": join}));
    add_kubeconfig(&mut fixture, "workload", "https://api.example.com:6443");
    fixture
}

/// The BootConfig `a` of the Machine `m`, whose Cluster `c` has no control plane yet.
fn with_machine() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.put(Kind::CapiCluster, "c", json!({}));
    let reference = json!({"apiGroup": "kindling.dev", "kind": "BootConfig", "name": "a"});
    let spec =
        json!({"clusterName": "c", "version": "v1.30.2", "bootstrap": {"configRef": reference}});
    fixture.put(Kind::CapiMachine, "m", json!({"spec": spec}));
    let uid = &fixture.json(Kind::CapiMachine, "m")["metadata"]["uid"];
    let owner = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", "name": "m", "uid": uid});
    let config =
        json!({"metadata": {"ownerReferences": [owner]}, "spec": {"join": {"kubeadm": {}}}});
    fixture.put(Kind::BootConfig, "a", config);
    fixture
}

fn with_ready_cluster() -> Fixture {
    let mut fixture = with_machine();
    add_kubeconfig(&mut fixture, "c-kubeconfig", "https://inside.example.com");
    let endpoint = json!({"controlPlaneEndpoint": {"host": "2001:db8::1", "port": 6443}});
    let status = json!({"conditions": [{"type": "ControlPlaneInitialized", "status": "True"}]});
    fixture.put(
        Kind::CapiCluster,
        "c",
        json!({"spec": endpoint, "status": status}),
    );
    fixture
}

/// Settles, and returns each request with the token that it was about. A cluster that is down is asked once.
fn run(fixture: &mut Fixture, is_up: bool) -> Vec<String> {
    let mut requests = Vec::new();
    loop {
        fixture.settle();
        let plan = fixture.plan(&Task::Join(key(Kind::BootConfig, "a")));
        plan.writes.iter().for_each(|write| fixture.apply(write));
        let Some(call) = plan.call else {
            if plan.writes.is_empty() {
                return requests;
            }
            continue;
        };
        let validity = Validity {
            renewed: fixture.now,
            expires: fixture.now + SignedDuration::from_mins(15),
        };
        let issued = |kubeadm, token| Answer::Issued {
            validity,
            kubeadm,
            token,
        };
        let (request, answer) = match &call.request {
            Request::Issue(_, token, facts) => (
                format!("issue {}", token.expose()),
                issued(Some(facts.clone()), None),
            ),
            Request::Delete(_, token) => (format!("delete {}", token.expose()), Answer::Deleted),
            Request::IssueForOpenShift => ("issue".into(), issued(None, Some(Token::new("jwt")))),
            Request::DeleteForOpenShift => ("delete".into(), Answer::Deleted),
        };
        requests.push(request);
        let outcome = if is_up {
            Ok(answer)
        } else {
            Err("it is down".into())
        };
        if let Some(write) = call.conclude(outcome, fixture.now) {
            fixture.apply(&write);
        }
        if !is_up {
            fixture.settle();
            return requests;
        }
        assert!(requests.len() < 10, "{requests:?}");
    }
}

/// Returns the token that the machine has been given.
fn issued(fixture: &mut Fixture) -> String {
    let requests = run(fixture, true);
    let token = fixture.secret_text(SECRET, "token");
    assert_eq!(requests, [format!("issue {token}")]);
    assert_eq!(refusal(fixture), None);
    assert_eq!(fixture.condition(ConditionType::ConfigValid), "True Valid");
    token
}

/// Returns the reason with which a server would answer 503.
fn refusal(fixture: &Fixture) -> Option<&'static str> {
    let inputs = fixture.world.inputs(fixture.get::<BootConfig>("a"));
    inputs.join_problem(fixture.now).map(|it| it.reason)
}

fn facts(fixture: &Fixture) -> KubeadmFacts {
    let state = JoinState::read(&fixture.get::<Secret>(SECRET));
    state.unwrap().kubeadm.unwrap()
}

fn has_secret(fixture: &Fixture) -> bool {
    !fixture.json(Kind::Secret, SECRET).is_null()
}

fn require_approval(fixture: &mut Fixture) {
    let spec = json!({"selector": {}, "requireApproval": true});
    fixture.put(Kind::BootProfile, "p", json!({"spec": spec}));
}

#[test]
fn a_token_is_renewed_in_place_and_is_not_served_near_its_end() {
    let mut fixture = with_kubeconfig();
    assert_eq!(refusal(&fixture), Some("JoinTokenPending"));
    let token = issued(&mut fixture);
    assert_eq!(facts(&fixture).endpoint, "api.example.com:6443");
    assert!(
        fixture
            .world
            .source_secret(&key(Kind::Secret, SECRET))
            .is_none()
    );
    fixture.wait("4m");
    assert_eq!(run(&mut fixture, true), [""; 0]);
    fixture.wait("1m");
    assert_eq!(issued(&mut fixture), token);
    fixture.wait("9m");
    assert_eq!(refusal(&fixture), None);
    fixture.wait("1m");
    assert_eq!(refusal(&fixture), Some("JoinTokenPending"));
    run(&mut fixture, false);
    assert_eq!(
        fixture.condition(ConditionType::ConfigValid),
        "False JoinTokenFailed"
    );
    assert_eq!(issued(&mut fixture), token);
}

#[test]
fn a_token_is_deleted_with_whatever_ends_the_need_for_it() {
    fn patch(fixture: &mut Fixture, spec: Value) {
        fixture.put(Kind::BootConfig, "a", json!({"spec": spec}));
    }
    fn join(fixture: &mut Fixture) {
        fixture.put(
            Kind::CapiMachine,
            "m",
            json!({"status": {"nodeRef": {"name": "n"}}}),
        );
    }
    let ends: [fn(&mut Fixture); 7] = [
        join,
        |it| it.delete(Kind::BootConfig, "a"),
        |it| it.delete(Kind::CapiMachine, "m"),
        |it| patch(it, json!({"join": null})),
        require_approval,
        |it| {
            it.fetch();
            it.wait("1h");
        },
        |it| {
            patch(it, json!({"token": {"expiresAfterFetch": "Never"}}));
            join(it);
        },
    ];
    for (index, end) in ends.into_iter().enumerate() {
        let mut fixture = with_ready_cluster();
        let token = issued(&mut fixture);
        fixture.wait("2m");
        end(&mut fixture);
        assert_eq!(
            run(&mut fixture, true),
            [format!("delete {token}")],
            "{index}"
        );
        assert!(!has_secret(&fixture), "{index}");
    }
}

#[test]
fn a_machine_that_waits_for_approval_has_no_token_and_no_fault() {
    let mut fixture = with_kubeconfig();
    require_approval(&mut fixture);
    assert!(run(&mut fixture, true).is_empty() && !has_secret(&fixture));
    assert_eq!(fixture.condition(ConditionType::ConfigValid), "True Valid");
    fixture.put(Kind::BootConfig, "a", json!({"spec": {"approved": true}}));
    issued(&mut fixture);
}

#[test]
fn a_new_boot_token_or_another_cluster_gets_a_new_token() {
    let changes: [fn(&mut Fixture); 3] = [
        |it| it.annotate(Kind::BootConfig, "a", names::REPLACE_TOKEN, "0s".into()),
        |it| add_kubeconfig(it, "workload", "https://other.example.com"),
        |it| {
            add_kubeconfig(it, "other", "https://api.example.com:6443");
            let join = json!({"kubeadm": {"kubeconfigSecretRef": {"name": "other"}}});
            it.put(Kind::BootConfig, "a", json!({"spec": {"join": join}}));
            assert_eq!(refusal(it), Some("JoinTokenPending"));
        },
    ];
    for change in changes {
        let mut fixture = with_kubeconfig();
        let old = issued(&mut fixture);
        change(&mut fixture);
        let requests = run(&mut fixture, true);
        let new = fixture.secret_text(SECRET, "token");
        assert_eq!(requests, [format!("delete {old}"), format!("issue {new}")]);
        assert_ne!(old, new);
    }
}

#[test]
fn a_deletion_that_fails_is_tried_until_the_token_has_expired() {
    let mut fixture = with_kubeconfig();
    issued(&mut fixture);
    require_approval(&mut fixture);
    run(&mut fixture, false);
    // The cluster may have carried the deletion out, so the token is not served again.
    fixture.delete(Kind::BootProfile, "p");
    assert_eq!(refusal(&fixture), Some("JoinTokenFailed"));
    fixture.delete(Kind::BootConfig, "a");
    fixture.wait("14m");
    assert!(run(&mut fixture, false).len() == 1 && has_secret(&fixture));
    fixture.wait("1m");
    assert!(run(&mut fixture, false).len() == 1 && !has_secret(&fixture));
}

#[test]
fn neither_a_pause_nor_a_slip_in_the_settings_ends_a_token() {
    for (kind, name, spec) in [
        (Kind::CapiCluster, "c", json!({"paused": true})),
        (Kind::BootConfig, "a", json!({"join": "kubeadm"})),
        (Kind::BootConfig, "a", json!({"join": {"kubeadm": null}})),
    ] {
        let mut fixture = with_ready_cluster();
        issued(&mut fixture);
        let before = fixture.json(Kind::Secret, SECRET);
        fixture.put(kind, name, json!({"spec": spec}));
        assert_eq!(run(&mut fixture, true), [""; 0]);
        assert_eq!(fixture.json(Kind::Secret, SECRET), before);
    }
}

#[test]
fn a_machine_waits_for_each_part_of_its_cluster() {
    let mut fixture = with_machine();
    let waits = |fixture: &mut Fixture, reason| {
        assert_eq!(run(fixture, true), [""; 0]);
        assert_eq!(refusal(fixture), Some(reason));
        assert_eq!(
            fixture.condition(ConditionType::ConfigValid),
            format!("False {reason}")
        );
    };
    waits(&mut fixture, "WaitingForControlPlane");
    let status = json!({"initialization": {"controlPlaneInitialized": true}});
    fixture.put(Kind::CapiCluster, "c", json!({"status": status}));
    waits(&mut fixture, "WaitingForControlPlane");
    let endpoint = json!({"controlPlaneEndpoint": {"host": "2001:db8::1", "port": 6443}});
    fixture.put(Kind::CapiCluster, "c", json!({"spec": endpoint}));
    waits(&mut fixture, "SourceNotFound");
    add_kubeconfig(&mut fixture, "c-kubeconfig", "http://inside.example.com");
    waits(&mut fixture, "InvalidKubeconfig");
    add_kubeconfig(&mut fixture, "c-kubeconfig", "https://inside.example.com");
    let label =
        |value: Value| json!({"metadata": {"labels": {"cluster.x-k8s.io/control-plane": value}}});
    fixture.put(Kind::CapiMachine, "m", label("".into()));
    waits(&mut fixture, "InvalidJoin");
    fixture.put(Kind::CapiMachine, "m", label(Value::Null));
    issued(&mut fixture);
    let facts = facts(&fixture);
    assert_eq!(
        (&*facts.endpoint, facts.minor_version),
        ("[2001:db8::1]:6443", Some(30))
    );
}

#[test]
fn a_secret_that_was_not_offered_is_neither_used_nor_overwritten() {
    let mut fixture = with_kubeconfig();
    fixture.put(
        Kind::Secret,
        SECRET,
        json!({"stringData": {"token": "theirs"}}),
    );
    assert_eq!(run(&mut fixture, true), [""; 0]);
    assert_eq!(refusal(&fixture), Some("SecretConflict"));
    fixture.delete(Kind::Secret, SECRET);
    fixture.put(
        Kind::Secret,
        "workload",
        json!({"metadata": {"labels": null}}),
    );
    assert_eq!(run(&mut fixture, true), [""; 0]);
    assert_eq!(refusal(&fixture), Some("SourceNotFound"));
}

#[test]
fn a_report_of_the_boot_leaves_kubeadm_its_token() {
    let mut fixture = with_kubeconfig();
    fixture.put(Kind::BootConfig, "a", json!({"spec": {"reportBoot": true}}));
    issued(&mut fixture);
    fixture.fetch();
    let report = json!({"time": fixture.now, "token": fixture.token_state().round_id()});
    fixture.put(
        Kind::BootConfig,
        "a",
        json!({"status": {"bootReport": report}}),
    );
    assert_eq!(run(&mut fixture, true), [""; 0]);
    assert!(fixture.token_state().booted.is_some() && has_secret(&fixture));
}
