//! A change of Kindling's own CA strands no machine, unless the old CA was compromised.

use std::process::Command;

use kindling_tests::kind::{BOOT_CONFIG, CONFIG_MAP, Kind, MACHINE, SECRET};
use kindling_tests::manifests::{boot_config, ignition_file, machine, machine_config, object};
use kindling_tests::{
    Endpoint, Folder, Pointer, Process, Run, Site, eventually, eventually_eq, kindling, secret_text,
};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::certificates::certificate_condition;
use crate::cluster::add_pool;

/// A command on the site's cluster.
pub fn on_cluster(site: &Site, arguments: &[&str]) -> Command {
    let mut command = kindling();
    command
        .env("KUBECONFIG", &site.cluster.kubeconfig)
        .args(arguments);
    command
}

/// A command on the site's CA.
pub fn on_system(site: &Site, command: &str) -> Command {
    on_cluster(
        site,
        &[command, "--system-namespace", &site.system_namespace],
    )
}

/// A controller that waits for no Lease of one that was killed, and keeps only the cross-signed certificates that tokens need.
pub fn controller(site: &Site) -> Command {
    let mut command = site.secretgen();
    command
        .env("KINDLING_LEADER_ELECT", "false")
        .args(["--keep-links", "0s"]);
    command
}

fn system_certificate(site: &Site, secret: &str) -> String {
    secret_text(
        &site.api().wait_for(SECRET, &site.system_namespace, secret),
        "tls.crt",
    )
}

pub fn serving_chain(site: &Site) -> String {
    system_certificate(site, "kindling-serving")
}

/// Returns the new CA.
#[track_caller]
pub fn rotate(site: &Site, flags: &[&str]) -> String {
    let old = system_certificate(site, "kindling-ca");
    on_system(site, "rotate-ca").args(flags).run().success();
    let new = system_certificate(site, "kindling-ca");
    assert_ne!(new, old);
    new
}

/// The command's own write, with no wait for a controller. Returns the new CA.
fn begin_rotation(site: &Site) -> String {
    let old = system_certificate(site, "kindling-ca");
    on_system(site, "rotate-ca")
        .start()
        .wait_until("a new CA", || {
            Some(system_certificate(site, "kindling-ca"))
                .filter(|new| *new != old)
                .ok_or("it is the old one")
        })
}

/// Adds a BootConfig whose hostname is its name, and returns its first pointer.
#[track_caller]
pub fn add_host(site: &Site, name: &str) -> Pointer {
    site.apply(&boot_config(name, json!({"hostname": name})));
    site.wait_for_condition(name, "Ready", "True");
    site.pointer(name)
}

#[track_caller]
pub fn assert_boots(pointer: &Pointer, hostname: &str) {
    assert_eq!(pointer.boot().read("/etc/hostname").trim_end(), hostname);
}

#[track_caller]
pub fn pointer_with(ca: &str, current: impl Fn() -> Pointer) -> Pointer {
    eventually("the pointer to get the new CA", || {
        Some(current()).filter(|pointer| pointer.trusts(ca))
    })
}

fn join(site: &Site, name: &str) {
    site.api().patch_status(
        MACHINE,
        &site.namespace,
        name,
        &json!({"nodeRef": {"kind": "Node", "name": name}}),
    );
    site.wait_for_condition(name, "TokenEnded", "True");
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

#[track_caller]
fn assert_untrusted(pointer: &Pointer) {
    let error = pointer
        .request()
        .try_send()
        .expect_err("a failed handshake");
    assert!(error.to_string().contains("UnknownIssuer"), "{error}");
}

/// Starts a controller that may patch only these Secrets and ConfigMaps, so it stops at a chosen write.
fn controller_limited_to(site: &Site, name: &str, objects: &[(&str, &str)]) -> Process {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let (name, api_version) = (site.unique(name), format!("{RBAC}/v1"));
    let mut rules =
        vec![json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]})];
    rules.push(json!({"apiGroups": ["kindling.dev"], "resources": ["*"], "verbs": ["*"]}));
    rules.extend(objects.iter().map(|(resource, name)| {
        json!({"apiGroups": [""], "resources": [resource], "resourceNames": [name], "verbs": ["patch", "update"]})
    }));
    let account = Kind("v1", "ServiceAccount");
    site.apply(&object(account, &name, json!({})));
    site.apply(&object(
        Kind(&api_version, "ClusterRole"),
        &name,
        json!({"rules": rules}),
    ));
    let binding = json!({
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": account.1, "namespace": site.namespace, "name": name}],
    });
    site.apply(&object(
        Kind(&api_version, "ClusterRoleBinding"),
        &name,
        binding,
    ));
    let request = site.api().request(&format!(
        "{}/{name}/token",
        site.api().path(account, &site.namespace)
    ));
    let issued = request
        .method("POST")
        .body("application/json", r#"{"spec": {}}"#)
        .until_status(201)
        .json();
    let kubeconfig = site
        .cluster
        .kubeconfig_for(issued["status"]["token"].as_str().unwrap());

    controller(site).arg("--kubeconfig").arg(kubeconfig).start()
}

/// The CA goes from A to B to C, and the controller is killed after each write of each rotation.
#[test]
fn pointers_of_three_cas_boot_though_the_controller_is_killed_at_every_step() {
    let site = Site::shared();
    let _mcs = site.mcs().start();
    let mut secretgen = controller(&site).start();
    let mut launched = vec![("a", add_host(&site, "a"))];
    let first = add_host(&site, "probe");
    let writes = [
        ("secrets", "kindling-serving"),
        ("configmaps", "kindling-ca"),
        ("secrets", "probe-user-data"),
    ];

    for next in ["b", "c"] {
        secretgen.kill();
        let ca = begin_rotation(&site);
        for done in 0..=writes.len() {
            let limited = controller_limited_to(&site, &format!("{next}{done}"), &writes[..done]);
            match done {
                0 => assert!(!site.pointer("probe").trusts(&ca)),
                1 => drop(first.request().trusting(&ca).until_status(200)),
                2 => eventually_eq("the published CA", Some(ca.clone()), || site.ca()),
                _ => drop(pointer_with(&ca, || site.pointer("probe"))),
            }
            drop(limited);
            assert_boots(&first, "probe");
            assert_boots(&site.pointer("probe"), "probe");
            for (name, pointer) in &launched {
                assert_eq!(
                    pointer.request().send().status,
                    200,
                    "{name} after {done} writes"
                );
                assert_eq!(
                    site.pointer(name).request().send().status,
                    200,
                    "{name} after {done} writes"
                );
            }
        }
        secretgen = controller(&site).start();
        for (name, pointer) in &launched {
            assert_eq!(
                pointer_with(&ca, || site.pointer(name)).token,
                pointer.token
            );
        }
        launched.push((next, add_host(&site, next)));
    }

    assert_eq!(serving_chain(&site).matches("BEGIN CERTIFICATE").count(), 3);
    for (name, pointer) in &launched {
        assert_eq!(
            launched
                .iter()
                .filter(|(_, other)| other.trusts(&pointer.ca))
                .count(),
            1
        );
        assert_eq!(
            site.get(BOOT_CONFIG, name).unwrap()["status"]["phase"],
            "Issued"
        );
        assert_boots(pointer, name);
    }
}

/// A pointer is issued. The pool is edited, the CA rotates, both daemons restart, and another server answers.
#[test]
fn a_boot_in_flight_survives_an_edit_a_rotation_and_a_restart() {
    let mut site = Site::shared();
    // No other test uses the default, which lets the command go without any argument.
    site.system_namespace = "kindling-system".into();
    site.api().apply(
        "",
        &object(Kind("v1", "Namespace"), "kindling-system", json!({})),
    );
    let pool = add_pool(&site, "worker");
    let first_server = Endpoint::reserve();
    let daemons = [
        controller(&site).start(),
        site.mcs_at(&first_server).start(),
    ];
    site.apply(&machine("node", &pool));
    let pointer = site.provider_pointer("node");

    site.apply(&machine_config(
        "50-edit",
        &pool,
        ignition_file("3.2.0", "/etc/edited", "yes\n"),
    ));
    on_cluster(&site, &["rotate-ca"]).run().success();
    let ca = system_certificate(&site, "kindling-ca");
    assert!(!pointer.trusts(&ca));
    let rewritten = pointer_with(&ca, || site.pointer("node"));
    let listing = on_cluster(&site, &["ca"]).run().success();
    assert!(
        listing.contains(&format!("{}/node", site.namespace)),
        "{listing}"
    );
    drop(daemons);

    let _daemons = [controller(&site).start(), site.mcs().start()];
    assert_eq!(pointer.boot().read("/etc/edited"), "yes\n");
    assert_eq!(rewritten.boot().read("/etc/edited"), "yes\n");
}

/// The last machine that holds the old CA joins, and is later rearmed.
#[test]
fn a_link_is_served_only_while_a_live_token_needs_it() {
    let site = Site::shared();
    let _daemons = [controller(&site).start(), site.mcs().start()];
    let pool = add_pool(&site, "worker");
    site.apply(&machine("old", &pool));
    let old = site.provider_pointer("old");
    site.pointer(&pool);
    let ca = rotate(&site, &[]);
    pointer_with(&ca, || site.pointer("old"));
    let new = add_host(&site, "new");

    let listing = on_system(&site, "ca").run().success();
    for (name, state) in [("new", "current"), ("old", "linked")] {
        let config = site.get(BOOT_CONFIG, name).unwrap();
        let issuer = config["status"]["issuedUnderCA"].as_str().unwrap();
        assert!(
            listing
                .lines()
                .any(|row| row.starts_with(issuer) && row.contains(state)),
            "{listing}"
        );
        let holders = listing
            .split("\n\n")
            .find(|part| part.starts_with(&format!("Issued under {issuer}")));
        assert!(
            holders
                .unwrap()
                .contains(&format!("{}/{name}", site.namespace)),
            "{listing}"
        );
    }

    // The pool's shared token never ends, so it has to be replaced.
    let shared = format!("{}/{pool}", site.namespace);
    on_cluster(&site, &["replace-token", &shared, "--grace", "0s"])
        .run()
        .success();
    new.request().until_status(200);
    assert_eq!(old.request().send().status, 200);
    join(&site, "old");
    eventually("the cross-signed certificate to go", || {
        old.request().try_send().err()
    });
    assert_untrusted(&old);
    assert_eq!(serving_chain(&site).matches("BEGIN CERTIFICATE").count(), 1);
    assert_eq!(new.request().send().status, 200);
    let name = format!("{}/old", site.namespace);
    assert!(!on_system(&site, "ca").run().success().contains(&name));

    on_cluster(&site, &["rearm", &name]).run().success();
    old.request().until_status(200);
    assert_eq!(old.boot().read("/etc/motd"), "hello\n");
}

/// The CA's Secret is deleted while a pointer exists. The controller restarts, and the operator starts afresh.
#[test]
fn a_deleted_ca_is_reported_and_never_replaced_silently() {
    let site = Site::shared();
    let _mcs = site.mcs().start();
    let secretgen = controller(&site).start();
    let pointer = add_host(&site, "node");
    let objects = || {
        let system = |kind, name| site.api().get(kind, &site.system_namespace, name);
        [
            site.get(SECRET, "node-user-data"),
            system(SECRET, "kindling-serving"),
            system(CONFIG_MAP, "kindling-ca"),
        ]
    };
    let before = objects();

    site.api()
        .delete(SECRET, &site.system_namespace, "kindling-ca");
    let missing = certificate_condition(&site, "CAMissing");
    assert_eq!(missing["status"], "False");
    assert!(
        missing["message"]
            .as_str()
            .unwrap()
            .contains("--compromised"),
        "{missing}"
    );
    drop(secretgen);
    let _secretgen = controller(&site).start();
    assert_boots(&add_host(&site, "later"), "later");
    assert_boots(&pointer, "node");
    assert_eq!(on_system(&site, "rotate-ca").run().code, Some(1));
    assert_eq!(
        site.api()
            .get(SECRET, &site.system_namespace, "kindling-ca"),
        None
    );
    assert_eq!(objects(), before);

    on_system(&site, "rotate-ca")
        .arg("--compromised")
        .run()
        .success();
    certificate_condition(&site, "Verified");
    let renewed = eventually("a new token", || {
        Some(site.pointer("node")).filter(|it| it.token != pointer.token)
    });
    assert_boots(&renewed, "node");
}

/// The key leaks after an ordinary rotation, with one machine on its way, one joined, and a shared token.
#[test]
fn a_compromised_ca_takes_every_token_with_it() {
    let site = Site::shared();
    let _daemons = site.start();
    let pool = add_pool(&site, "worker");
    let [waiting, joined] = ["waiting", "joined"].map(|name| {
        site.apply(&machine(name, &pool));
        site.provider_pointer(name)
    });
    let shared = site.pointer(&pool);
    join(&site, "joined");
    let leaked = rotate(&site, &[]);
    let rewritten = pointer_with(&leaked, || site.pointer("waiting"));

    let listing = on_system(&site, "rotate-ca")
        .arg("--compromised")
        .run()
        .success();
    let listed = |name| {
        listing
            .split_whitespace()
            .any(|word| word == format!("{}/{name}", site.namespace))
    };
    assert!(listed("waiting") && !listed("joined"), "{listing}");

    let ca = system_certificate(&site, "kindling-ca");
    for (name, old) in [
        ("waiting", &waiting),
        ("waiting", &rewritten),
        (&pool, &shared),
    ] {
        let new = pointer_with(&ca, || site.pointer(name));
        assert_ne!(
            new.token, old.token,
            "{name} got the new CA with its old token"
        );
        assert_eq!(new.boot().read("/etc/motd"), "hello\n");
        assert_untrusted(old);
        assert_eq!(old.request().trusting(&ca).send().status, 511);
    }
    assert_eq!(serving_chain(&site).matches("BEGIN CERTIFICATE").count(), 1);

    // An ended token stays ended, and a rearm does not bring the leaked one back.
    let replaced = eventually("a new token", || {
        Some(site.pointer("joined")).filter(|it| it.token != joined.token)
    });
    assert_eq!(replaced.request().send().status, 511);
    on_cluster(&site, &["rearm", &format!("{}/joined", site.namespace)])
        .run()
        .success();
    replaced.request().until_status(200);
    assert_eq!(joined.request().trusting(&ca).send().status, 511);
}

/// The controller is paused as it begins to rewrite a fleet's pointers, and a Machine arrives.
#[test]
fn a_new_machine_goes_ahead_of_a_fleets_rewrite() {
    const FLEET: usize = 400;
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let mut secretgen = controller(&site).start();
    for index in 0..FLEET {
        site.apply(&boot_config(&format!("fleet-{index}"), json!({})));
    }
    let fleet = |kind| {
        let mut objects = site.api().list(kind, &site.namespace);
        objects.retain(|it| {
            it["metadata"]["name"]
                .as_str()
                .unwrap()
                .starts_with("fleet-")
        });
        objects
    };
    site.wait_for_condition(&format!("fleet-{}", FLEET - 1), "Ready", "True");
    eventually("the fleet", || {
        fleet(BOOT_CONFIG)
            .iter()
            .all(|it| it["status"]["phase"] == "Issued")
            .then_some(())
    });

    secretgen.signal(Signal::STOP);
    let ca = begin_rotation(&site);
    secretgen.signal(Signal::CONT);
    // With no pause between looks, so that most of the rewrite is still to come.
    eventually("the new CA to be published", || {
        (0..100).find(|_| site.ca().as_ref() == Some(&ca))
    });
    secretgen.signal(Signal::STOP);
    site.apply(&machine("new", &pool));
    secretgen.signal(Signal::CONT);

    assert!(site.provider_pointer("new").trusts(&ca));
    let rewrites = eventually("the rewrite to end", || {
        Some(fleet(SECRET)).filter(|all| all.iter().all(|it| Pointer::from_secret(it).trusts(&ca)))
    });
    let served = version(&site.get(MACHINE, "new").unwrap());
    let later = rewrites
        .iter()
        .filter(|secret| version(secret) > served)
        .count();
    assert!(
        0 < later && later < FLEET,
        "{later} of {FLEET} pointers were rewritten after the Machine got its own"
    );
}

/// The CA of a state folder rotates while `serve` runs, again while it is stopped, and is then compromised.
#[test]
fn a_state_folder_rotates_with_the_server_running_or_stopped() {
    let folder = Folder::empty();
    folder.apply(&boot_config("node", json!({"hostname": "node"})));
    let run = |arguments: &[&str]| {
        kindling()
            .args(arguments)
            .arg("--state")
            .arg(&folder.state)
            .run()
            .success()
    };
    let current = || folder.pointer("default", "node");
    let after =
        |old: &Pointer| eventually("a new CA", || Some(current()).filter(|it| it.ca != old.ca));
    let mut server = folder.start();
    let a = current();

    run(&["rotate-ca"]);
    let b = after(&a);
    assert!(run(&["ca"]).contains("default/node"));
    server.terminate().success();
    run(&["rotate-ca"]);
    assert!(run(&["ca"]).contains("default/node"));
    let _server = folder.start();
    let c = after(&b);
    for pointer in [&c, &b, &a] {
        assert_eq!(pointer.token, a.token);
        assert_boots(pointer, "node");
    }
    assert!(c.trusts(&folder.ca().unwrap()));

    assert!(run(&["rotate-ca", "--compromised"]).contains("default/node"));
    let fresh = after(&c);
    assert_boots(&fresh, "node");
    assert_untrusted(&c);
    assert_eq!(c.request().trusting(&fresh.ca).send().status, 511);
}
