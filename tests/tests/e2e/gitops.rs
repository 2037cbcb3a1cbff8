//! BootConfigs and BootProfiles as Helm, kubectl and server-side apply see them.

use kindling_tests::chart::helm;
use kindling_tests::kind::BOOT_CONFIG;
use kindling_tests::manifests::{boot_config, boot_profile, labelled, to_yaml};
use kindling_tests::{Run, Site, condition, eventually_eq, kindling, scratch, write_file};
use serde_json::{Value, json};

/// Runs `helm upgrade --install --wait` on a chart of these objects. The error is Helm's.
fn upgrade(site: &Site, objects: &[Value], timeout: &str) -> Result<String, String> {
    let folder = scratch();
    let chart = folder.path().join("hosts");
    write_file(
        chart.join("Chart.yaml"),
        "{apiVersion: v2, name: hosts, version: 1.0.0}",
    );
    // Kindling's templates look like Helm's, so the objects are kept out of Helm's hands.
    write_file(
        chart.join("templates/all.yaml"),
        r#"{{ .Files.Get "objects.yaml" }}"#,
    );
    let documents = Vec::from_iter(objects.iter().map(to_yaml));
    write_file(chart.join("objects.yaml"), documents.join("---\n"));
    helm()
        .args(["upgrade", "--install", "hosts"])
        .arg(&chart)
        .args(["--wait", "--timeout", timeout, "-n", &site.namespace])
        .env("KUBECONFIG", &site.cluster.kubeconfig)
        .env("KUBECACHEDIR", folder.path().join("cache"))
        .run()
        .result()
}

fn get(site: &Site, arguments: &[&str]) -> Vec<String> {
    let mut kubectl = site.cluster.kubectl();
    kubectl.args(["get", "--no-headers", "-n", &site.namespace]);
    let table = kubectl.args(arguments).run().success();
    table.split_whitespace().map(String::from).collect()
}

#[test]
fn helm_wait_fails_for_a_broken_boot_config_or_profile_and_passes_for_a_spare_host() {
    let site = Site::shared();
    let host = |spec: Value| labelled(boot_config("spare", spec), "site", "lab");
    let profile = |hostname: &str| {
        boot_profile(
            "names",
            json!({"selector": {"matchLabels": {"site": "lab"}}, "templated": true, "hostname": hostname}),
        )
    };
    let sound = [
        host(json!({"reportBoot": true})),
        profile("{{ machine.name }}"),
    ];
    let fails = |objects: &[Value], timeout, named: &str, verdict: &str| {
        let error = upgrade(&site, objects, timeout).unwrap_err();
        let is_named = |line: &str| line.contains(named) && line.contains(verdict);
        assert!(error.lines().any(is_named), "{error}");
    };
    // With no controller, nothing has been judged.
    assert!(upgrade(&site, &sound, "1s").is_err());
    assert_eq!(site.status_of("spare"), json!({"observedGeneration": -1}));

    let _controller = site.secretgen().args(["--stall-after", "1s"]).start();
    site.wait_for_condition("spare", "Overdue", "True");
    upgrade(&site, &sound, "90s").unwrap();
    let mut inspect = kindling();
    inspect.args(["inspect", "spare", "--no-probe", "-n", &site.namespace]);
    let report = inspect
        .env("KUBECONFIG", &site.cluster.kubeconfig)
        .run()
        .stdout;
    assert!(
        report.contains("Stuck") && report.contains("NeverFetched"),
        "{report}"
    );
    let row = get(&site, &["bootprofile", "names"]);
    assert_eq!(row[2..], ["True", "1"]);

    let broken = [host(json!({"pool": "absent"})), sound[1].clone()];
    fails(&broken, "90s", "BootConfig", "Failed");
    let row = get(
        &site,
        &[
            "bootconfigs",
            "--field-selector",
            "spec.pool=absent,status.phase=Issued",
        ],
    );
    assert_eq!([&row[0], row.last().unwrap()], ["spare", "PoolNotFound"]);
    assert_eq!(
        condition(&site.get(BOOT_CONFIG, "spare").unwrap(), "Ready")["status"],
        "True"
    );
    upgrade(&site, &sound, "90s").unwrap();

    // This fault shows only for a machine, and the next one with no machine at all.
    let undefined = [sound[0].clone(), profile("{{ values.rack }}")];
    fails(&undefined, "90s", "BootProfile", "Failed");
    // The upgrade that repairs a profile passes, though it changes none of the hosts that had failed.
    let fleet = |hostname| {
        let hosts =
            (0..30).map(|n| labelled(boot_config(&format!("h{n}"), json!({})), "site", "lab"));
        Vec::from_iter(hosts.chain([profile(hostname)]))
    };
    assert!(upgrade(&site, &fleet("{{ values.rack }}"), "90s").is_err());
    site.wait_for_condition("h9", "Stalled", "True");
    upgrade(&site, &fleet("{{ machine.name }}"), "90s").unwrap();
    let source = json!([{"configMapKeyRef": {"name": "absent", "key": "config"}}]);
    let unused = boot_profile(
        "unused",
        json!({"selector": {"matchLabels": {"a": "b"}}, "ignitionFrom": source}),
    );
    fails(&[unused], "90s", "BootProfile", "Failed");
    assert_eq!(
        get(&site, &["bootprofile", "unused"])[2..],
        ["False", "0", "SourceNotFound"]
    );
}

#[test]
fn a_sync_neither_conflicts_nor_approves_nor_rearms_again() {
    let site = Site::shared();
    let pool = crate::cluster::add_pool(&site, "worker");
    site.apply(&boot_profile(
        "gate",
        json!({"selector": {}, "requireApproval": true}),
    ));
    let _daemons = site.start();
    // Without --force-conflicts, a conflict makes this fail.
    let sync = |spec: &Value| {
        let mut kubectl = site.cluster.kubectl();
        kubectl.args(["apply", "--server-side", "-f", "-", "-n", &site.namespace]);
        let manifest = boot_config("host", spec.clone()).to_string();
        kubectl
            .start_with_input(manifest.as_bytes())
            .wait()
            .success();
        eventually_eq("the controller to have judged it", true, || {
            let config = site.get(BOOT_CONFIG, "host").unwrap();
            config["status"]["observedGeneration"] == config["metadata"]["generation"]
        });
    };
    let mut spec =
        json!({"approved": true, "rearmGeneration": 1, "token": {"expiresAfterFetch": "1s"}});
    sync(&spec);
    let pointer = site.pointer("host");
    pointer.request().until_status(200);

    spec["pool"] = pool.into();
    sync(&spec);
    sync(&spec);
    site.wait_for_condition("host", "Approved", "False");
    pointer.request().until_status(503);
    site.operate(&["approve"], "host");
    sync(&spec);
    pointer.boot();
    site.wait_for_phase("host", "Expired");

    spec["hostname"] = "host".into();
    sync(&spec);
    assert_eq!(site.status_of("host")["phase"], "Expired");
    spec["rearmGeneration"] = 2.into();
    sync(&spec);
    pointer.request().until_status(200);
}
