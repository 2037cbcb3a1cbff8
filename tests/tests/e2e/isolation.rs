//! A fault of one namespace or kind reaches only the machines that depend on it.

use std::process::Command;

use kindling_tests::kind::{Kind, SECRET};
use kindling_tests::manifests::boot_config;
use kindling_tests::{Fault, Interceptor, Run, Site, Watched, eventually_ok};
use serde_json::json;

use crate::freshness::refused_with;
use crate::inspect::inspect;

fn boots(site: &Site, namespace: &str, name: &str) {
    site.api()
        .apply(namespace, &boot_config(name, json!({"hostname": name})));
    let root = site.pointer_in(namespace, name).boot();
    assert_eq!(root.read("/etc/hostname").trim(), name);
}

/// Waits until the daemon is ready, and names this in `/readyz`, its metrics and its log.
#[track_caller]
fn names_as_held(daemon: &mut Watched, resource: &str, namespace: &str, cause: &str) {
    let line = format!("held: {resource} in namespace {namespace}: {cause}");
    eventually_ok(&line, || {
        let text = daemon.get("/readyz").expecting(200)?.text();
        if text.contains(&line) {
            Ok(())
        } else {
            Err(text)
        }
    });
    let labels =
        format!(r#"watched_namespace="{namespace}",resource="{resource}",cause="{cause}""#);
    daemon.wait_for_metric(&format!("held{{{labels}}}"), 1);
    daemon
        .process
        .wait_for_log(&format!("cannot watch {resource} in namespace {namespace}"));
}

#[test]
fn a_tenant_that_loses_its_rights_or_its_namespace_stops_no_other() {
    let site = Site::shared();
    let (tenant, kubeconfig) = (site.create_namespace("tenant"), site.account());
    for namespace in [&site.namespace, &tenant] {
        site.grant(namespace, &["*"]);
    }
    let api = Interceptor::start_for(&site.cluster, &kubeconfig);
    let start = |mut command: Command| {
        Watched::start(
            command
                .args(["--watch-namespace", &tenant, "--kubeconfig"])
                .arg(&api.kubeconfig),
        )
    };
    let mut daemons = [start(site.secretgen()), start(site.mcs())];
    site.api().apply(&tenant, &boot_config("theirs", json!({})));
    let theirs = site.pointer_in(&tenant, "theirs");
    theirs.request().until_status(200);

    site.revoke(&tenant);
    // An open watch outlasts its rights, so this brings its renewal forward.
    eventually_ok("the tenant's machine to be held", || {
        api.cut_watches(|it| it.is_for(&tenant));
        theirs.request().expecting(503)
    });
    refused_with(&theirs, "denied");
    for daemon in &mut daemons {
        names_as_held(daemon, "bootconfigs.kindling.dev", &tenant, "denied");
    }
    boots(&site, &site.namespace, "while-denied");
    site.api()
        .apply(&tenant, &boot_config("waiting", json!({})));
    for arguments in [&["while-denied"][..], &[]] {
        let report = inspect(&site, arguments).run().success();
        assert!(
            report.contains(&format!("in namespace {tenant}: denied")),
            "{report}"
        );
    }
    assert_eq!(site.api().get(SECRET, &tenant, "waiting-user-data"), None);

    site.grant(&tenant, &["*"]);
    site.pointer_in(&tenant, "waiting")
        .request()
        .until_status(200);
    theirs.request().until_status(200);

    site.revoke(&tenant);
    site.api().delete(Kind("v1", "Namespace"), "", &tenant);
    daemons[0].process.terminate();
    drop(daemons);
    for daemon in &mut [start(site.secretgen()), start(site.mcs())] {
        names_as_held(daemon, "bootprofiles.kindling.dev", &tenant, "denied");
        assert_ne!(
            theirs.request().try_send().map(|it| it.status).ok(),
            Some(200)
        );
        boots(&site, &site.namespace, "after-restart");
    }
}

#[test]
fn kinds_that_keep_failing_stop_no_machine_that_does_without_them() {
    let site = Site::shared();
    let api = Interceptor::start(&site.cluster);
    // The first is how a conversion webhook that is down looks.
    let [broken, throttled] = [(500, 0), (429, 1)].map(|(status, retry_after)| Fault::Answer {
        status,
        retry_after,
    });
    api.disturb(broken, |it| {
        it.is_for("cluster.x-k8s.io") && it.is_for("namespaces")
    });
    api.disturb(throttled, |it| it.is_for("baremetalhosts"));
    api.disturb(Fault::Hang, |it| {
        it.is_for("hardware") || it.is_for("slow-tenant")
    });
    let start = |mut command: Command| {
        Watched::start(
            command
                .args(["--watch-namespace=slow-tenant", "--kubeconfig"])
                .arg(&api.kubeconfig),
        )
    };
    let (mut controller, mut server) = (start(site.secretgen()), start(site.mcs()));

    boots(&site, &site.namespace, "node");
    names_as_held(
        &mut controller,
        "clusters.cluster.x-k8s.io",
        &site.namespace,
        "failing",
    );
    names_as_held(
        &mut server,
        "baremetalhosts.metal3.io",
        &site.namespace,
        "failing",
    );
}
