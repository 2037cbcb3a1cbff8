//! A join token for each machine, judged by kubeadm and by a second API server.

use std::net::TcpListener;

use jiff::{SignedDuration, Timestamp};
use kindling_tests::kind::{BOOT_CONFIG, Kind, MACHINE, SECRET};
use kindling_tests::manifests::{boot_config, boot_profile, labelled, machine, object, parse};
use kindling_tests::openshift::add_join_credentials;
use kindling_tests::{
    CSR, Cluster, Folder, Gate, Pointer, Root, Run, Site, Workload, chart, eventually,
    eventually_eq, eventually_ok, kindling, scratch, secret_text,
};
use serde_json::{Value, json};

const CAPI: &str = "cluster.x-k8s.io/v1beta2";
const JOIN_YAML: &str = "/etc/kubernetes/join.yaml";

pub fn kubeconfig_secret(name: &str, kubeconfig: &Value) -> Value {
    let data = json!({"stringData": {"value": kubeconfig.to_string()}});
    labelled(object(SECRET, name, data), "kindling.dev/source", "true")
}

/// Returns a BootConfig that joins the cluster of the kubeconfig in this Secret.
pub fn joining(name: &str, secret: &str) -> Value {
    boot_config(
        name,
        json!({"join": {"kubeadm": {"kubeconfigSecretRef": {"name": secret}}}}),
    )
}

pub fn token_on(root: &Root) -> String {
    let config = parse(&root.read(JOIN_YAML)).remove(0);
    config["discovery"]["bootstrapToken"]["token"]
        .as_str()
        .unwrap()
        .into()
}

/// Waits until the server refuses the machine for this reason, and returns what it says.
#[track_caller]
fn refused(pointer: &Pointer, reason: &str) -> String {
    eventually_ok(reason, || {
        let text = pointer.request().expecting(503)?.text();
        if text.starts_with(reason) {
            Ok(text)
        } else {
            Err(text)
        }
    })
}

fn status_with(cluster: &Cluster, token: &str) -> u16 {
    cluster.api.request("/api").bearer(token).send().status
}

/// Does as Cluster API's core does, for a Cluster whose control plane is yet to come up.
fn add_cluster(site: &Site, name: &str, workload: &Cluster) {
    let port: u16 = workload
        .api
        .url
        .rsplit(':')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let spec = json!({"controlPlaneEndpoint": {"host": "127.0.0.1", "port": port}});
    site.apply(&object(Kind(CAPI, "Cluster"), name, json!({"spec": spec})));
    for (suffix, key, text) in [
        (
            "kubeconfig",
            "value",
            workload.inline_kubeconfig().to_string(),
        ),
        ("ca", "tls.crt", workload.api.ca.clone()),
    ] {
        site.apply(&object(
            SECRET,
            &format!("{name}-{suffix}"),
            json!({"stringData": {key: text}}),
        ));
    }
}

fn initialise_control_plane(site: &Site, name: &str) {
    let status = json!({"initialization": {"controlPlaneInitialized": true}});
    site.api()
        .patch_status(Kind(CAPI, "Cluster"), &site.namespace, name, &status);
}

fn add_worker(site: &Site, name: &str, cluster: &str, version: &str) -> Pointer {
    let spec = json!({
        "clusterName": cluster, "version": version,
        "bootstrap": {"configRef": {"apiGroup": "kindling.dev", "kind": "BootConfig", "name": name}},
        "infrastructureRef": {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AWSMachine", "name": name},
    });
    let machine = site.apply(&object(Kind(CAPI, "Machine"), name, json!({"spec": spec})));
    let registration = json!({"name": name, "kubeletExtraArgs": {"node-labels": "rack=r1"}});
    let mut config = boot_config(
        name,
        json!({"join": {"kubeadm": {"nodeRegistration": registration}}}),
    );
    config["metadata"]["ownerReferences"] = json!([{"apiVersion": CAPI, "kind": "Machine", "name": name, "uid": machine["metadata"]["uid"]}]);
    // Only the Machine says which Cluster it is of.
    site.apply(&labelled(config, "cluster.x-k8s.io/cluster-name", "one"));
    site.pointer(name)
}

#[test]
fn kubeadm_joins_with_the_machines_own_token_which_only_its_cluster_takes_and_only_until_then() {
    let (site, one) = (Site::shared(), &*Workload::shared().cluster);
    let _daemons = site.start();
    // The cluster that Kindling runs on is the second Cluster.
    let two = &*site.cluster;
    add_cluster(&site, "one", one);
    add_cluster(&site, "two", two);
    let flatcar = json!({"selector": {"matchLabels": {"os": "flatcar"}}, "os": "Flatcar"});
    site.apply(&boot_profile("flatcar", flatcar));
    let a = add_worker(&site, "a", "one", "v1.34.3");
    let b = add_worker(&site, "b", "two", "v1.30.0");
    site.patch(
        BOOT_CONFIG,
        "b",
        &json!({"metadata": {"labels": {"os": "flatcar"}}}),
    );
    refused(&a, "WaitingForControlPlane");
    let tokens = |cluster: &Cluster, name| {
        let found = cluster.bootstrap_tokens(&site.namespace, name);
        Vec::from_iter(found.into_iter().map(|(token, _)| token))
    };
    assert!(tokens(one, "a").is_empty());
    initialise_control_plane(&site, "one");
    initialise_control_plane(&site, "two");

    let (root, other_root) = (a.boot(), b.boot());
    let (token, other_token) = (token_on(&root), token_on(&other_root));
    assert_eq!(
        [tokens(one, "a"), tokens(two, "b")],
        [[&*token], [&*other_token]]
    );
    assert!(tokens(two, "a").is_empty() && tokens(one, "b").is_empty());
    assert_eq!(status_with(one, &other_token), 401);
    assert!(
        other_root
            .read(JOIN_YAML)
            .contains("kubeadm.k8s.io/v1beta3")
    );
    let unit = other_root.read("/etc/systemd/system/kubeadm-join.service");
    assert!(
        unit.contains("PATH=/opt/bin:")
            && unit.contains(&format!("kubeadm join --config {JOIN_YAML}"))
    );
    let validate = ["config", "validate", "--config", JOIN_YAML];
    other_root.kubeadm().args(validate).run().success();

    assert_eq!(root.mode(JOIN_YAML), 0o600);
    let join = ["join", "phase", "kubelet-start", "--config", JOIN_YAML];
    root.kubeadm().args(join).run().success();
    let flags = root.read("/var/lib/kubelet/kubeadm-flags.env");
    for flag in [
        "--cloud-provider=external",
        "--node-labels=rack=r1",
        "--register-with-taints=node.cluster.x-k8s.io/uninitialized:NoSchedule",
    ] {
        assert!(flags.contains(flag), "{flags}");
    }
    // No kubelet runs here, so the test takes its next step, with the kubeconfig that kubeadm left for it.
    let kubeconfig = parse(&root.read("/etc/kubernetes/bootstrap-kubelet.conf")).remove(0);
    assert_eq!(kubeconfig["clusters"][0]["cluster"]["server"], one.api.url);
    let request = one.request_node_certificate(
        "a",
        kubeconfig["users"][0]["user"]["token"].as_str().unwrap(),
    );
    assert_eq!(
        request["spec"]["username"],
        format!("system:bootstrap:{token:.6}")
    );
    eventually("the node's certificate", || {
        one.api.get(CSR, "", "a")?["status"]
            .get("certificate")
            .cloned()
    });

    let node = json!({"nodeRef": {"name": "a"}});
    site.api()
        .patch_status(Kind(CAPI, "Machine"), &site.namespace, "a", &node);
    site.delete(BOOT_CONFIG, "b");
    eventually_eq("the token to be refused", 401, || status_with(one, &token));
    for name in ["a-join-token", "b-join-token"] {
        eventually_eq("the token's Secret to go", None, || site.get(SECRET, name));
    }
    assert!(tokens(one, "a").is_empty() && tokens(two, "b").is_empty());
    assert_eq!(
        site.wait_for_condition("a", "ConfigValid", "True")["reason"],
        "Valid"
    );
}

#[test]
fn an_openshift_machine_asks_as_the_account_that_the_approver_expects_and_only_until_it_has_joined()
{
    const NAMESPACE: &str = "openshift-machine-config-operator";
    let site = Site::on(Workload::shared().cluster.clone());
    let cluster = &*site.cluster;
    crate::mco::begin_update(&site);
    add_join_credentials(&site);
    let account = object(Kind("v1", "ServiceAccount"), "node-bootstrapper", json!({}));
    cluster.api.apply(NAMESPACE, &account);
    let own = json!({"selector": {"matchLabels": {"join": "own"}}, "join": {"openshift": {}}});
    site.apply(&boot_profile("own", own));
    for name in ["m", "n"] {
        site.apply(&labelled(machine(name, "worker"), "join", "own"));
    }
    let kubeconfig = site.account();
    site.grant(&site.namespace, &["*"]);
    let _daemons = [
        site.secretgen().arg("--kubeconfig").arg(kubeconfig).start(),
        site.mcs().start(),
    ];
    let pointer = site.provider_pointer("m");
    assert!(refused(&pointer, "JoinTokenFailed").contains("openshiftJoinTokens"));

    let values = json!({"openshiftJoin": true, "secretSources": true, "openshiftJoinTokens": true});
    let only = ["--show-only", "templates/openshift-join-tokens.yaml"];
    for mut right in chart::render("kindling", &site.system_namespace, &values, &only).unwrap() {
        if let Some(name) = right.pointer_mut("/subjects/0/name") {
            *name = "daemons".into();
        }
        cluster.api.apply(NAMESPACE, &right);
    }
    let [token, other] = [pointer, site.provider_pointer("n")].map(|pointer| {
        let kubeconfig = parse(&pointer.boot().read("/etc/kubernetes/kubeconfig")).remove(0);
        assert_eq!(
            kubeconfig["clusters"][0]["cluster"]["server"],
            kindling_tests::openshift::API_URL
        );
        kubeconfig["users"][0]["user"]["token"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    let request = &cluster.request_node_certificate("m", &token)["spec"];
    assert_eq!(
        request["username"],
        format!("system:serviceaccount:{NAMESPACE}:node-bootstrapper")
    );
    assert_eq!(
        request["groups"],
        json!([
            "system:serviceaccounts",
            format!("system:serviceaccounts:{NAMESPACE}"),
            "system:authenticated"
        ])
    );

    site.api().patch_status(
        MACHINE,
        &site.namespace,
        "m",
        &json!({"nodeRef": {"name": "m"}}),
    );
    eventually_eq("the token to be refused", 401, || {
        status_with(cluster, &token)
    });
    assert_eq!(status_with(cluster, &other), 200);
}

#[test]
fn a_cluster_that_is_silent_or_a_kubeconfig_that_is_unsafe_holds_only_its_own_machines() {
    let (site, workload) = (Site::shared(), &*Workload::shared().cluster);
    let (silent, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), scratch());
    let ran = folder.path().join("ran");
    let with = |field: &str, value: Value| {
        let mut kubeconfig = workload.inline_kubeconfig();
        *kubeconfig.pointer_mut(field).unwrap() = value;
        kubeconfig
    };
    let exec =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [ran]});
    for (name, kubeconfig) in [
        (
            "silent",
            with(
                "/clusters/0/cluster/server",
                format!("https://{}", silent.local_addr().unwrap()).into(),
            ),
        ),
        ("command", with("/users/0/user", json!({"exec": exec}))),
        (
            "file",
            with(
                "/users/0/user",
                json!({"tokenFile": site.cluster.kubeconfig}),
            ),
        ),
        // The controller's own credentials would be accepted there.
        ("anonymous", {
            let mut own = site.cluster.inline_kubeconfig();
            own["users"][0]["user"] = json!({});
            own
        }),
        ("sound", workload.inline_kubeconfig()),
    ] {
        site.apply(&kubeconfig_secret(name, &kubeconfig));
    }
    // These are more than the loop works on in one namespace at a time.
    for index in 0..17 {
        site.apply(&joining(&format!("silent-{index}"), "silent"));
    }
    let _daemons = site.start();
    silent.set_nonblocking(true).unwrap();
    let unanswered = eventually("a request to the silent cluster", || silent.accept().ok());
    for name in ["command", "file", "anonymous", "sound"] {
        site.apply(&joining(name, name));
    }
    let root = site.pointer("sound").boot();
    assert!(root.read(JOIN_YAML).contains("kubeadm.k8s.io/v1beta4"));
    eventually_eq("the token to be taken", 200, || {
        status_with(workload, &token_on(&root))
    });
    for (name, cause) in [
        ("command", "would run a command"),
        ("file", "names a file"),
        ("anonymous", "has no token"),
    ] {
        assert!(refused(&site.pointer(name), "InvalidKubeconfig").contains(cause));
    }
    assert!(!ran.exists());
    drop((silent, unanswered));
    refused(&site.pointer("silent-0"), "JoinTokenFailed");

    // A change to the kubeconfig alone reaches its machines.
    site.apply(&kubeconfig_secret("file", &workload.inline_kubeconfig()));
    site.pointer("file").request().until_status(200);
}

/// One controller after another is killed after a single write, while a token is made and while it is deleted.
#[test]
fn no_kill_leaves_a_token_that_has_no_expiry_or_that_the_next_controller_cannot_find() {
    let (site, workload) = (Site::shared(), &*Workload::shared().cluster);
    site.apply(&kubeconfig_secret(
        "workload",
        &workload.inline_kubeconfig(),
    ));
    site.apply(&joining("a", "workload"));
    let tokens = || workload.bootstrap_tokens(&site.namespace, "a");
    let state = || {
        let secret = site.get(SECRET, "a-join-token").unwrap_or_default();
        let text = secret["metadata"]["annotations"]["kindling.dev/join-state"].as_str();
        serde_json::from_str::<Value>(text.unwrap_or("null")).unwrap()
    };
    let kill_until = |writes: usize, is_done: &dyn Fn() -> bool| {
        for kills in 0.. {
            if is_done() {
                return;
            }
            assert!(kills < 30, "the controllers write and get nowhere");
            let gate = Gate::allowing(&site.cluster, writes);
            let controller = crate::crashes::controller(&site, &gate);
            eventually("the last write", || {
                (is_done() || writes > 0 && gate.is_shut()).then_some(())
            });
            drop((controller, gate));
            for (token, expires) in tokens() {
                assert_eq!(
                    token,
                    secret_text(&site.get(SECRET, "a-join-token").unwrap(), "token")
                );
                assert!(expires <= Timestamp::now() + SignedDuration::from_mins(15));
            }
        }
    };
    // A controller that may make no write at all is killed after its write to the workload cluster.
    kill_until(1, &|| !state().is_null());
    kill_until(0, &|| tokens().len() == 1);
    assert!(state()["validity"].is_null());
    kill_until(1, &|| !state()["validity"].is_null());
    assert_eq!(tokens().len(), 1);
    site.delete(BOOT_CONFIG, "a");
    kill_until(1, &|| state()["revoked"] == true);
    kill_until(0, &|| tokens().is_empty());
    kill_until(1, &|| state().is_null());
}

#[test]
fn a_folder_gives_its_hosts_tokens_too_and_renews_them_in_place() {
    let (folder, workload) = (Folder::empty(), &*Workload::shared().cluster);
    folder.apply(&kubeconfig_secret(
        "workload",
        &workload.inline_kubeconfig(),
    ));
    let manifest = folder.apply(&joining("in-a-folder", "workload"));
    kindling()
        .arg("check")
        .arg(manifest.parent().unwrap())
        .run()
        .success();
    let mut server = folder.start();
    let pointer = folder.pointer("default", "in-a-folder");
    let token = token_on(&pointer.boot());
    let tokens = || workload.bootstrap_tokens("default", "in-a-folder");

    // The token is dated as if the server had been stopped for a while.
    let age = |server: &mut kindling_tests::Process| {
        server.terminate();
        let mut secret = folder.secret("default", "in-a-folder-join-token");
        let annotation = &mut secret["metadata"]["annotations"]["kindling.dev/join-state"];
        let mut state: Value = serde_json::from_str(annotation.as_str().unwrap()).unwrap();
        state["validity"]["renewed"] = (Timestamp::now() - SignedDuration::from_hours(1))
            .to_string()
            .into();
        *annotation = state.to_string().into();
        kindling_tests::write_file(
            folder.secret_path("default", "in-a-folder-join-token"),
            secret.to_string(),
        );
    };
    let name = format!("bootstrap-token-{token:.6}");
    let soon = Timestamp::now() + SignedDuration::from_mins(5);
    age(&mut server);
    workload.api.patch(
        SECRET,
        "kube-system",
        &name,
        &json!({"stringData": {"expiration": soon.to_string()}}),
    );
    let mut server = folder.start();
    assert_eq!(token_on(&pointer.boot()), token);
    assert!(tokens()[0].1 > soon);

    // A token that an administrator has deleted is replaced, and is not brought back.
    age(&mut server);
    workload.api.delete(SECRET, "kube-system", &name);
    let _server = folder.start();
    let new = token_on(&pointer.boot());
    assert!(new != token && matches!(&tokens()[..], [(only, _)] if *only == new));
}
