//! Hosted control planes, and the view across a fleet.

use kindling_tests::kind::{BOOT_CONFIG, SECRET};
use kindling_tests::manifests::{boot_config, machine_config};
use kindling_tests::{
    Cluster, Crds, Endpoint, Process, Proxy, Run, Site, docs, eventually, kindling,
};
use serde_json::json;

use crate::cluster::add_pool;

struct Tenant {
    site: Site,
    kubeconfig: std::path::PathBuf,
    _running: ([Process; 2], Proxy),
}

impl Tenant {
    /// Applies the manual's manifests, and runs both daemons under its Role behind another address.
    fn start(cluster: &std::sync::Arc<Cluster>) -> Self {
        let site = Site::on(cluster.clone());
        let namespace = &site.namespace;
        for object in docs::manifests("docs/how-to/providers/hosted-control-planes.md") {
            site.apply(
                &serde_json::from_str(&object.to_string().replace("Welcome", namespace)).unwrap(),
            );
        }
        let token = cluster
            .kubectl()
            .args(["create", "token", "kindling", "-n", namespace])
            .run()
            .success();
        let (kubeconfig, listen) = (cluster.kubeconfig_for(token.trim()), Endpoint::reserve());
        let balancer = Proxy::start(&site.endpoint.address, &[&listen.address]);
        let daemons = [
            &["secretgen", "--url", &site.endpoint.url][..],
            &["mcs", "start", "--listen", &listen.address],
        ]
        .map(|arguments| {
            let scope = [
                "--watch-namespace",
                namespace,
                "--system-namespace",
                namespace,
                "--kubeconfig",
            ];
            kindling()
                .args(arguments)
                .args(scope)
                .arg(&kubeconfig)
                .start()
        });
        Self {
            site,
            kubeconfig,
            _running: (daemons, balancer),
        }
    }
}

#[test]
fn two_tenants_get_nothing_of_each_other_or_of_the_management_cluster() {
    let cluster = Cluster::private(&[Crds::Kindling]);
    let tenants = [(); 2].map(|()| Tenant::start(&cluster));
    let pointers = tenants
        .each_ref()
        .map(|tenant| tenant.site.pointer("node-0"));
    for (tenant, pointer) in tenants.iter().zip(&pointers) {
        assert!(pointer.url.starts_with(&tenant.site.endpoint.url));
        assert_eq!(
            pointer.boot().read("/etc/motd"),
            format!("{}\n", tenant.site.namespace)
        );
    }

    let ([a, b], [of_a, of_b]) = (&tenants, &pointers);
    assert!(!of_a.trusts(&of_b.ca));
    assert!(of_a.request().trusting(&of_b.ca).try_send().is_err());
    of_a.request().bearer(&of_b.token).expecting(511).unwrap();
    let b_at_a = a
        .site
        .endpoint
        .request(&format!("/boot/{}/node-0", b.site.namespace), &of_a.ca);
    b_at_a.bearer(&of_b.token).expecting(511).unwrap();
    let peek = cluster
        .kubectl()
        .arg("--kubeconfig")
        .arg(&a.kubeconfig)
        .args(["get", "secrets", "-n", &b.site.namespace])
        .run();
    assert!(peek.stderr.contains("forbidden"), "{}", peek.stderr);

    cluster.install(&[Crds::MachineConfig]);
    let pool = add_pool(&b.site, "management");
    let own_ca =
        json!({"ignitionFrom": [{"secretKeyRef": {"name": "kindling-ca", "key": "tls.key"}}]});
    for (name, spec, reason) in [
        ("pool", json!({"pool": pool}), "PoolForbidden"),
        ("key", own_ca, "SourceNotFound"),
    ] {
        a.site.apply(&boot_config(name, spec));
        let body = a.site.pointer(name).request().until_status(503).text();
        assert!(
            body.starts_with(reason) && !body.contains("hello") && !body.contains("PRIVATE"),
            "{body}"
        );
    }
    assert_eq!(a.site.get(SECRET, &format!("{pool}-user-data")), None);
    a.site
        .endpoint
        .request(&format!("/config/{pool}"), &of_a.ca)
        .expecting(404)
        .unwrap();
}

#[test]
fn the_fleet_view_shows_what_each_booted_with_and_warns_of_an_edit_that_is_too_new_for_it() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let _daemons = site.start();
    for name in ["booted", "next"] {
        site.apply(&boot_config(name, json!({"pool": pool})));
    }
    site.pointer("booted").boot();
    site.wait_for_phase("booted", "Fetched");
    let status = site.status_of("booted");
    let table = site
        .cluster
        .kubectl()
        .args(["get", "bootconfigs", "-A", "-o", "wide"])
        .run()
        .success();
    let row = table
        .lines()
        .find(|row| {
            row.split_whitespace()
                .take(2)
                .eq([&*site.namespace, "booted"])
        })
        .unwrap();
    let fetch = &status["lastFetch"];
    for cell in [
        &fetch["configHash"],
        &fetch["poolConfig"],
        &fetch["client"],
        &json!("3.3.0"),
        &status["issuedUnderCA"],
    ] {
        assert!(
            cell.as_str()
                .is_some_and(|cell| !cell.is_empty() && row.contains(cell)),
            "no {cell} in {row}"
        );
    }

    let version = || site.get(BOOT_CONFIG, "next").unwrap()["metadata"]["resourceVersion"].take();
    site.wait_for_phase("next", "Issued");
    let before = version();
    let luks = json!({"ignition": {"version": "3.4.0"}, "storage": {"luks": [{"name": "a", "device": "/dev/a", "discard": true}]}});
    site.apply(&machine_config("50", &pool, luks));
    let warning = |name: &str| {
        eventually("a warning", || {
            let condition = site.wait_for_condition(name, "ConfigValid", "True");
            (condition["reason"] == "Warnings").then(|| condition["message"].to_string())
        })
    };
    let message = warning(&pool);
    assert!(
        message.contains("3.3.0") && message.contains("discard"),
        "{message}"
    );
    site.let_controller_catch_up();
    assert_eq!(
        version(),
        before,
        "a pool's warning is not written to each machine"
    );

    let setuid = json!({"ignition": {"version": "3.6.0"}, "storage": {"directories": [{"path": "/srv/x", "mode": 0o1777}]}});
    site.patch(BOOT_CONFIG, "next", &json!({"spec": {"ignition": setuid}}));
    let message = warning("next");
    assert!(
        message.contains("/srv/x") && !message.contains("discard"),
        "{message}"
    );
}
