//! Machines that wait for approval, and who may give it.

use kindling_tests::kind::{BOOT_CONFIG, Kind, MACHINE};
use kindling_tests::manifests::{boot_config, boot_profile, machine, object};
use kindling_tests::{Api, Boot, Run, Site, chart, eventually, eventually_ok, kindling};
use serde_json::{Value, json};

use crate::cluster::add_pool;
use crate::scenario::motd;

const NOTE: &str = "kindling.dev/approved-pool";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// One profile requires approval and a later one does not. After the approval, the pool changes.
#[test]
fn approval_is_required_by_any_profile_and_is_for_one_pool() {
    let site = Site::shared();
    let [pool, other_pool] = ["worker", "infra"].map(|name| add_pool(&site, name));
    site.apply(&motd(&other_pool, "other\n"));
    site.apply(&boot_profile(
        "a",
        json!({"selector": {}, "requireApproval": true}),
    ));
    site.apply(&boot_profile(
        "b",
        json!({"selector": {}, "requireApproval": false}),
    ));
    site.apply(&machine("node", &pool));
    let _daemons = site.start();
    let pointer = site.provider_pointer("node");
    let mut boot = Boot::start(&pointer.text);
    boot.fetch.wait_for_log("Service Unavailable");
    assert_eq!(
        site.wait_for_condition("node", "Refused", "True")["reason"],
        "NotApproved"
    );
    site.operate(&["approve"], "node");
    assert_eq!(boot.finish().read("/etc/motd"), "hello\n");
    site.wait_for_event_on(MACHINE, "node", "Approved");

    site.patch(BOOT_CONFIG, "node", &json!({"spec": {"pool": other_pool}}));
    site.wait_for_condition("node", "Approved", "False");
    assert!(
        pointer
            .request()
            .until_status(503)
            .text()
            .contains("kindling approve")
    );
    assert_eq!(
        site.get(BOOT_CONFIG, "node").unwrap()["spec"]["approved"],
        false
    );
    site.patch(BOOT_CONFIG, "node", &json!({"spec": {"approved": true}}));
    assert_eq!(pointer.boot().read("/etc/motd"), "other\n");
}

/// A machine asks and waits for longer than both its lifetimes, which a later, approved one measures.
#[test]
fn waiting_for_approval_starts_no_clock() {
    let site = Site::shared();
    let token = json!({"expiresAfterIssue": "2s", "expiresAfterFetch": "1s"});
    site.apply(&boot_profile(
        "gate",
        json!({"selector": {}, "requireApproval": true, "token": token}),
    ));
    site.apply(&boot_config("waiting", json!({})));
    let _daemons = site.start();
    let pointer = site.pointer("waiting");
    pointer
        .request()
        .header("User-Agent", "Ignition/2.14.0")
        .until_status(503);
    site.apply(&boot_config("approved", json!({"approved": true})));
    site.wait_for_phase("approved", "Expired");

    assert_eq!(pointer.request().send().status, 503);
    assert_eq!(site.status_of("waiting")["phase"], "Issued");
    let spec = json!({"approved": true, "token": {"expiresAfterIssue": "1h"}});
    site.patch(BOOT_CONFIG, "waiting", &json!({ "spec": spec }));
    pointer.boot();
}

/// Applies the chart's policy under names of this site, and for its namespace alone.
fn install_policy(site: &Site) {
    for mut object in chart::part(
        &site.unique("kindling"),
        &site.system_namespace,
        "approvalPolicy",
        "approval-policy.yaml",
    ) {
        if object["spec"]["policyName"].is_string() {
            let labels = json!({"kubernetes.io/metadata.name": site.namespace});
            object["spec"]["matchResources"] =
                json!({"namespaceSelector": {"matchLabels": labels}});
        }
        site.apply(&object);
    }
}

/// Makes a ServiceAccount with this ClusterRole in the site's namespace, and returns its token.
fn account(site: &Site, name: &str, role: &str) -> String {
    let kind = Kind("v1", "ServiceAccount");
    site.apply(&object(kind, name, json!({})));
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": kind.1, "name": name, "namespace": site.namespace}],
    });
    site.apply(&object(Kind(RBAC, "RoleBinding"), name, binding));
    let request = site.api().request(&format!(
        "{}/{name}/token",
        site.api().path(kind, &site.namespace)
    ));
    let answer = request
        .method("POST")
        .body("application/json", r#"{"spec": {}}"#)
        .until_status(201);
    answer.json()["status"]["token"].as_str().unwrap().into()
}

/// An editor and an approver each try every kind of change, as dry runs.
#[test]
fn the_policy_lets_only_approvers_give_approval_and_anyone_take_it_back() {
    let site = Site::shared();
    install_policy(&site);
    let rule = json!({"apiGroups": ["kindling.dev"], "resources": ["bootconfigs"], "verbs": ["create", "patch"]});
    site.apply(&object(
        Kind(RBAC, "ClusterRole"),
        &site.unique("editor"),
        json!({"rules": [rule]}),
    ));
    let (editor, approver) = (
        account(&site, "editor", &site.unique("editor")),
        account(
            &site,
            "approver",
            &format!("{}-approver", site.unique("kindling")),
        ),
    );
    let note = |pool: Value| json!({"metadata": {"annotations": {NOTE: pool}}});
    let spec = |spec: Value| json!({ "spec": spec });
    site.apply(&boot_config("waiting", json!({"pool": "a"})));
    site.apply(&boot_config(
        "unnoted",
        json!({"pool": "a", "approved": true}),
    ));
    site.apply(&boot_config(
        "noted",
        json!({"pool": "a", "approved": true}),
    ));
    site.patch(BOOT_CONFIG, "noted", &note("a".into()));

    let collection = site.api().path(BOOT_CONFIG, &site.namespace);
    // Whether the policy lets it pass. Any other refusal is an error.
    let passes = |token: &str, name: &str, body: &Value| {
        let (method, path, content_type) = match name {
            "" => ("POST", collection.clone(), "application/json"),
            _ => (
                "PATCH",
                format!("{collection}/{name}"),
                "application/merge-patch+json",
            ),
        };
        let api = Api::new(&site.api().url, &site.api().ca, token);
        let request = api.request(&format!("{path}?dryRun=All")).method(method);
        let request = request.body(content_type, body.to_string());
        eventually_ok("a verdict of the policy", || match request.send() {
            answer if answer.status < 300 => Ok(true),
            answer if answer.status == 403 && answer.text().contains("needs the verb approve") => {
                Ok(false)
            }
            answer => Err(answer.text()),
        })
    };
    let approve = spec(json!({"approved": true}));
    eventually("the policy to take effect", || {
        (!passes(&editor, "waiting", &approve)).then_some(())
    });

    assert!(!passes(
        &editor,
        "",
        &boot_config("new", json!({"approved": true}))
    ));
    assert!(passes(&editor, "", &boot_config("new", json!({}))));
    for (name, patch, open_to_editors) in [
        ("waiting", approve, false),
        ("waiting", spec(json!({"pool": "b"})), true),
        ("waiting", note("b".into()), true),
        ("unnoted", spec(json!({"pool": "b"})), false),
        ("unnoted", spec(json!({"pool": null})), false),
        ("unnoted", note("a".into()), false),
        ("unnoted", note("".into()), false),
        ("unnoted", spec(json!({"hostname": "x"})), true),
        ("noted", note("b".into()), false),
        ("noted", note(Value::Null), false),
        ("noted", spec(json!({"pool": "b"})), true),
        ("noted", spec(json!({"hostname": "x"})), true),
        ("noted", spec(json!({"approved": false})), true),
        (
            "noted",
            json!({"metadata": {"annotations": null}, "spec": {"approved": null}}),
            true,
        ),
    ] {
        assert_eq!(
            passes(&editor, name, &patch),
            open_to_editors,
            "an editor on {name}: {patch}"
        );
        assert!(
            passes(&approver, name, &patch),
            "an approver on {name}: {patch}"
        );
    }

    let mut command = kindling();
    command.args(["approve", "-n", &site.namespace, "waiting"]);
    command
        .env("KUBECONFIG", site.cluster.kubeconfig_for(&approver))
        .run()
        .success();
    assert_eq!(
        site.get(BOOT_CONFIG, "waiting").unwrap()["metadata"]["annotations"][NOTE],
        "a"
    );
}
