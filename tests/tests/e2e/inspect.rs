//! `kindling inspect` names the cause, on a real cluster with both daemons.

use std::process::Command;

use kindling_tests::kind::{CONFIG_MAP, Kind, SECRET};
use kindling_tests::manifests::{
    self, boot_config, boot_profile, data_url, labelled, machine, object, tls_secret,
};
use kindling_tests::{
    Boot, Ca, Folder, Run, Site, eventually, eventually_ok, kindling, repository, snapshot,
};
use serde_json::{Value, json};

use crate::cluster::add_pool;

pub fn inspect(site: &Site, arguments: &[&str]) -> Command {
    let mut command = kindling();
    command
        .args(["inspect", "-n", &site.namespace])
        .args(arguments)
        .env("KUBECONFIG", &site.cluster.kubeconfig);
    command
}

pub fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&command.args(["-o", "json"]).run().success()).unwrap()
}

/// The cause is asserted apart from the snapshot, so that updating snapshots cannot hide a wrong one.
#[track_caller]
fn assert_report(site: &Site, name: &str, file: &str, verdict: &str, reasons: &[&str]) -> String {
    let report = json_of(&mut inspect(site, &[name]));
    let found = Vec::from_iter(
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["reason"].clone()),
    );
    assert_eq!(
        (&report["verdict"], json!(found)),
        (&json!(verdict), json!(reasons)),
        "{report:#}"
    );
    let text = inspect(site, &[name]).run().success();
    snapshot::assert_matches(&format!("inspect/{file}"), &text);
    text + &report.to_string()
}

#[test]
fn names_what_holds_each_machine_of_a_fleet_up() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    site.apply(&boot_profile(
        "ntp",
        json!({"selector": {}, "time": {"servers": ["192.0.2.1"]}}),
    ));
    site.apply(&boot_profile(
        "gate",
        json!({"selector": {"matchLabels": {"gate": "yes"}}, "requireApproval": true}),
    ));
    let file =
        json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "etc/motd"}]}});
    site.apply(&boot_config("invalid", json!({"ignition": file})));
    site.apply(&boot_config(
        "late",
        json!({"token": {"expiresAfterIssue": "1s"}}),
    ));
    site.apply(&labelled(
        machine("lost", &pool),
        "kindling.dev/pool",
        "no-such-pool",
    ));
    site.apply(&labelled(machine("gated", &pool), "gate", "yes"));
    site.apply(&machine("good", &pool));
    let _daemons = site.start();
    for name in ["lost", "gated", "good"] {
        site.provider_pointer(name);
        site.mark_launched(name);
    }

    let pointer = site.pointer("good");
    assert_report(&site, "good", "waiting", "Waiting", &["NeverFetched"]);
    site.let_controller_catch_up();
    let status = site.status_of("good");
    assert!(
        status["lastFetch"].is_null() && status["lastRefusal"].is_null(),
        "inspect left a trace: {status}"
    );
    pointer.boot();
    site.wait_for_phase("good", "Fetched");
    site.mark_joined("good");
    site.wait_for_condition("good", "TokenEnded", "True");
    assert!(
        !assert_report(&site, "machine/good", "healthy", "Healthy", &[]).contains(&pointer.token)
    );
    let by_secret = json_of(&mut inspect(&site, &["secret/good-user-data"]));
    assert_eq!(by_secret["machine"]["node"], "good");

    assert_report(&site, "lost", "missing-pool", "Stuck", &["PoolNotFound"]);
    let reason = site.wait_for_condition("invalid", "ConfigValid", "False")["reason"].take();
    assert_report(
        &site,
        "invalid",
        "invalid-config",
        "Stuck",
        &[reason.as_str().unwrap()],
    );
    assert_report(
        &site,
        "bootconfig/gated",
        "not-approved",
        "Stuck",
        &["NotApproved"],
    );
    site.wait_for_phase("late", "Expired");
    site.pointer("late").request().until_status(511);
    site.wait_for_condition("late", "Refused", "True");
    assert_report(&site, "late", "ended-token", "Stuck", &["TokenEnded"]);

    let fleet = json_of(&mut inspect(&site, &[]));
    let named = |name: &str| json!([format!("{}/{name}", site.namespace)]);
    for (reason, name) in [
        ("PoolNotFound", "lost"),
        ("NotApproved", "gated"),
        ("TokenEnded", "late"),
    ] {
        // Other tests' pools come and go, and leave shared BootConfigs here.
        assert!(
            fleet["troubled"][reason]
                .as_array()
                .unwrap()
                .contains(&named(name)[0]),
            "{fleet:#}"
        );
    }
    let [issued, joined, expired] = &fleet["groups"].as_array().unwrap()[..] else {
        panic!("{fleet:#}")
    };
    assert_eq!(
        (
            issued["machines"].as_array().unwrap().len(),
            &expired["machines"]
        ),
        (4, &named("late"))
    );
    let status = site.status_of("good");
    assert_eq!(
        [&joined["config"], &joined["ca"]],
        [&status["lastFetch"]["poolConfig"], &status["issuedUnderCA"]]
    );
    let release = joined["ignition"].as_str().unwrap();
    let table = inspect(&site, &[]).run().success();
    assert!(
        table.lines().any(|row| ["Joined", &pool, release, "good"]
            .iter()
            .all(|it| row.contains(it))),
        "{table}"
    );
}

#[test]
fn names_a_machine_that_never_fetched_and_degrades_without_rights() {
    let site = Site::shared();
    site.apply(&machine("node", &add_pool(&site, "worker")));
    assert_report(
        &site,
        "node",
        "no-controller",
        "Stuck",
        &["BootConfigMissing"],
    );
    let _secretgen = site.secretgen().args(["--stall-after", "1s"]).start();
    let mut mcs = site.mcs().start();
    site.endpoint.wait_ready(&mut mcs, || site.ca());
    site.provider_pointer("node");
    site.mark_launched("node");
    site.wait_for_condition("node", "Stalled", "True");
    assert_report(&site, "node", "never-fetched", "Stuck", &["NeverFetched"]);

    let rbac = |kind| Kind("rbac.authorization.k8s.io/v1", kind);
    let rule =
        json!({"apiGroups": ["kindling.dev"], "resources": ["bootconfigs"], "verbs": ["get"]});
    site.apply(&object(Kind("v1", "ServiceAccount"), "viewer", json!({})));
    site.apply(&object(rbac("Role"), "viewer", json!({"rules": [rule]})));
    let subject = json!({"kind": "ServiceAccount", "name": "viewer", "namespace": site.namespace});
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "viewer"});
    site.apply(&object(
        rbac("RoleBinding"),
        "viewer",
        json!({"subjects": [subject], "roleRef": role}),
    ));
    let token = site
        .cluster
        .kubectl()
        .args(["create", "token", "viewer", "-n", &site.namespace])
        .run()
        .success();
    let kubeconfig = site.cluster.kubeconfig_for(token.trim());
    let text = eventually_ok("the Role to apply", || {
        inspect(&site, &["node"])
            .env("KUBECONFIG", &kubeconfig)
            .run()
            .result()
    });
    assert!(
        text.contains("NeverFetched")
            && text.contains("you may not read")
            && !text.contains("PoolNotFound"),
        "{text}"
    );

    mcs.kill();
    assert_eq!(
        json_of(&mut inspect(&site, &["node"]))["server"]["answers"],
        false
    );
    assert_eq!(
        json_of(&mut inspect(&site, &["node", "--no-probe"]))["server"]["answers"],
        Value::Null
    );
}

#[test]
fn names_certificate_faults_in_its_own_secrets_and_the_installers() {
    let site = Site::shared();
    let system = &site.system_namespace;
    let [old, new] = [Ca::generate(), Ca::generate()];
    let publish = |ca: &Ca| {
        site.api().apply(
            system,
            &object(CONFIG_MAP, "ca", json!({"data": {"ca": ca.pem.cert}})),
        )
    };
    let serve = |ca: &Ca, name| {
        site.api()
            .apply(system, &tls_secret("kindling-serving", &ca.issue(&[name])))
    };
    publish(&old);
    serve(&old, "api-int.example.com");
    site.apply(&machine("node", &add_pool(&site, "worker")));
    let _secretgen = site
        .secretgen()
        .arg(format!("--ca-from=configmap/{system}/ca/ca"))
        .start();
    let _mcs = site.mcs().arg("--anonymous-pools").start();
    site.provider_pointer("node");
    site.mark_launched("node");
    eventually("the server", || {
        (json_of(&mut inspect(&site, &["node"]))["server"]["detail"] == "/readyz gives 200")
            .then_some(())
    });
    assert_report(&site, "node", "name-missing", "Stuck", &["NameMissing"]);

    // The Secret follows the new CA, but the launched machine holds the old one.
    publish(&new);
    serve(&new, "127.0.0.1");
    eventually("the new CA", || {
        site.pointer("node").trusts(&new.pem.cert).then_some(())
    });
    site.pointer("node").request().until_status(200);
    site.wait_for_condition("node", "CertificateValid", "True");
    assert_report(&site, "node", "stale-ca", "Stuck", &["StaleCA"]);
    eventually("the summary to have it", || {
        let stranded = json_of(&mut inspect(&site, &[]))["stranded"].take();
        stranded.to_string().contains("/node").then_some(())
    });

    let foreign = |name, spec, verb: &str, ca: &Ca| {
        let pointer = json!({"ignition": {
            "version": spec,
            "config": {verb: [{"source": format!("{}/config/worker", site.endpoint.url), "verification": {}}]},
            "security": {"tls": {"certificateAuthorities": [{"source": data_url(&ca.pem.cert)}]}},
        }, "storage": {}});
        site.apply(&object(
            SECRET,
            name,
            json!({"stringData": {"userData": pointer.to_string()}}),
        ));
    };
    foreign("worker-user-data", "2.2.0", "append", &old);
    assert_report(
        &site,
        "worker-user-data",
        "installer-stale-ca",
        "Stuck",
        &["StaleCA"],
    );
    foreign("master-user-data", "3.2.0", "merge", &new);
    assert_report(
        &site,
        "secret/master-user-data",
        "installer",
        "Healthy",
        &[],
    );
    foreign("worker-user-data-managed", "3.5.0", "merge", &new);
    let report = json_of(&mut inspect(&site, &["worker-user-data-managed"]));
    assert_eq!(
        [&report["secret"]["writer"], &report["server"]["trust"]],
        ["the Machine Config Operator", "Verified"]
    );

    for (name, path) in [("no-ca", "config/worker"), ("copy", "boot/lab/gone")] {
        let source = format!("{}/{path}", site.endpoint.url);
        let pointer =
            json!({"ignition": {"version": "3.2.0", "config": {"merge": [{"source": source}]}}});
        site.apply(&object(
            SECRET,
            name,
            json!({"stringData": {"userData": pointer.to_string()}}),
        ));
        let report = json_of(&mut inspect(&site, &[name]));
        assert_eq!(
            [&report["verdict"], &report["findings"][0]["reason"]],
            ["Unknown", "NotChecked"]
        );
    }

    site.apply(&object(
        SECRET,
        "cloud-init",
        json!({"stringData": {"userData": "#cloud-config\npassword: hunter2"}}),
    ));
    let text = inspect(&site, &["cloud-init"]).run().success();
    assert!(
        text.contains("NotAPointer") && !text.contains("hunter2"),
        "{text}"
    );
}

#[test]
fn reads_a_state_folder_whether_it_is_served_or_not() {
    let folder = Folder::empty();
    folder.apply(&boot_config(
        "old",
        json!({"pointer": {"ignitionVersion": "3.0.0"}}),
    ));
    let mut server = folder.start();
    let token = folder.pointer("default", "old").token;
    let report = || {
        let yaml = kindling()
            .args(["inspect", "old", "-o", "yaml", "--state"])
            .arg(&folder.state)
            .run()
            .success();
        assert!(!yaml.contains(&token), "{yaml}");
        manifests::parse(&yaml).remove(0)
    };
    eventually("the status", || {
        (report()["verdict"] == "Waiting").then_some(())
    });
    assert_eq!(report()["server"]["trust"], "Verified");
    server.terminate().success();
    assert_eq!(report()["findings"][0]["reason"], "ServerUnreachable");
}

fn pointer_to(url: &str, ca: &str) -> String {
    let tls = json!({"certificateAuthorities": [{"source": data_url(ca)}]});
    json!({"ignition": {"version": "3.2.0", "config": {"merge": [{"source": url}]}, "security": {"tls": tls}}})
        .to_string()
}

#[test]
fn a_secret_left_alone_is_no_trouble_but_a_pool_that_is_not_served_is() {
    let site = Site::shared();
    let hold = |text: &str| {
        site.apply(&object(
            SECRET,
            "theirs-user-data",
            json!({"stringData": {"userData": text}}),
        ))
    };
    hold(r#"{"ignition": {"version": "3.2.0"}}"#);
    site.apply(&boot_config("theirs", json!({"shared": true})));
    let _daemons = site.start();
    assert_eq!(
        site.wait_for_condition("theirs", "Ready", "False")["reason"],
        "SecretConflict"
    );
    assert_eq!(
        json_of(&mut inspect(&site, &[]))["troubled"]["SecretConflict"],
        Value::Null
    );
    assert_eq!(
        json_of(&mut inspect(&site, &["theirs"]))["findings"][0]["blocks"],
        false
    );

    hold(&pointer_to(
        &format!("{}/config/worker", site.endpoint.url),
        &site.ca().unwrap(),
    ));
    let report = json_of(&mut inspect(&site, &["secret/theirs-user-data"]));
    assert_eq!(
        [&report["verdict"], &report["findings"][0]["reason"]],
        ["Stuck", "PoolNotServed"]
    );
}

#[test]
fn the_manual_quotes_the_console_as_ignition_writes_it() {
    let site = Site::shared();
    site.apply(&boot_config("lost", json!({"pool": "no-such-pool"})));
    let _secretgen = site.secretgen().arg("--san=boot.example.com").start();
    let mut mcs = site.mcs().start();
    site.endpoint.wait_ready(&mut mcs, || site.ca());
    let page =
        std::fs::read_to_string(repository().join("docs/how-to/troubleshooting.md")).unwrap();
    let shows = |user_data: &str, quotes: &[&str]| {
        let mut boot = Boot::start(user_data);
        for quote in quotes {
            assert!(page.contains(quote), "the manual lacks {quote}");
            boot.fetch.wait_for_log(quote);
        }
    };
    let (pointer, ca) = (site.pointer("lost"), site.ca().unwrap());
    let own = kindling_tests::secret_text(&site.get(SECRET, "lost-user-data").unwrap(), "userData");
    shows(&own, &["GET result: Service Unavailable"]);
    shows(
        &own.replace("/lost", "/other"),
        &["GET result: Network Authentication Required"],
    );
    let bare = pointer.url.split('?').next().unwrap();
    shows(&pointer_to(bare, &ca), &["GET result: Unauthorized"]);
    shows(
        &pointer_to(&format!("{}/config/worker", site.endpoint.url), &ca),
        &["GET result: Not Found"],
    );
    shows(
        &pointer_to(bare, &Ca::generate().pem.cert),
        &["GET error", "x509", "signed by unknown authority"],
    );
    shows(
        &own.replace("127.0.0.1", "localhost"),
        &["certificate is valid for"],
    );
    mcs.kill();
    shows(&own, &["GET error", "dial tcp"]);
}
