//! What the chart renders and refuses, as checked by Helm and by the API server's dry run.

use std::fs;
use std::process::Command;

use kindling_tests::chart::{CHART, helm, render};
use kindling_tests::kind::{CRD, Kind};
use kindling_tests::manifests::{object, parse};
use kindling_tests::{Run, Site, docs, kindling, program, repository, scratch, write_file};
use serde_json::{Value, json};

pub fn enforce(site: &Site, namespace: &str, level: &str) {
    let labels = json!({"pod-security.kubernetes.io/enforce": level});
    site.patch(
        Kind("v1", "Namespace"),
        namespace,
        &json!({"metadata": {"labels": labels}}),
    );
}

/// Returns the object as it would be stored, or the refusal.
pub fn dry_run(site: &Site, object: &Value) -> Result<Value, String> {
    let metadata = &object["metadata"];
    let path = site.api().path(
        Kind::of(object),
        metadata["namespace"].as_str().unwrap_or_default(),
    );
    let name = metadata["name"].as_str().unwrap();
    let request = site.api().request(&format!(
        "{path}/{name}?dryRun=All&fieldManager=tests&fieldValidation=Strict"
    ));
    let response = request
        .method("PATCH")
        .body("application/apply-patch+yaml", object.to_string())
        .send();
    if response.status < 300 {
        Ok(response.json())
    } else {
        Err(response.text())
    }
}

/// Pod Security only warns of a Deployment, so this tries one of its Pods.
pub fn admit_pod(site: &Site, deployment: &Value) -> Result<Value, String> {
    let mut pod = object(
        Kind("v1", "Pod"),
        "trial",
        json!({"spec": deployment["spec"]["template"]["spec"]}),
    );
    pod["metadata"]["namespace"] = deployment["metadata"]["namespace"].clone();
    dry_run(site, &pod)
}

#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    objects
        .iter()
        .find(|it| it["kind"] == kind && it["metadata"]["name"] == name)
        .expect("such an object")
}

/// Stand-ins for kinds that no other test uses. They check an object's metadata, and take any spec.
fn add_stand_ins(site: &Site) {
    let monitoring = "monitoring.coreos.com";
    for (group, kind) in [
        ("route.openshift.io", "Route"),
        (monitoring, "ServiceMonitor"),
        (monitoring, "PrometheusRule"),
    ] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        site.apply(&object(
            CRD,
            &format!("{plural}.{group}"),
            json!({"spec": spec}),
        ));
    }
}

#[test]
fn the_generated_files_are_in_step_and_the_chart_passes_lint() {
    let mut generate = Command::new(repository().join("scripts/generate"));
    generate
        .arg("--check")
        .env("KINDLING_BIN", kindling().get_program())
        .env("HELM", program("helm"))
        .run()
        .success();
    helm()
        .args([
            "lint",
            "--strict",
            CHART,
            "--set",
            "url=https://boot.example.com",
        ])
        .run()
        .success();
    let chart =
        &parse(&fs::read_to_string(repository().join(CHART).join("Chart.yaml")).unwrap())[0];
    let version = kindling().arg("--version").run().success();
    assert_eq!(
        chart["appVersion"].as_str(),
        version.split_whitespace().nth(1)
    );
}

#[test]
fn every_way_in_and_the_tenant_pass_a_dry_run() {
    let site = Site::shared();
    let system = &site.system_namespace;
    add_stand_ins(&site);
    enforce(&site, system, "restricted");
    let checked = |values: Value| {
        let objects = render(&site.unique("kindling"), system, &values, &[]).unwrap();
        for object in &objects {
            // A Pod is admitted only once its account exists.
            let stored = if object["kind"] == "ServiceAccount" {
                site.apply(object)
            } else {
                dry_run(&site, object).unwrap()
            };
            assert!(!stored["rules"].to_string().contains('*'), "{stored}");
            if stored["kind"] == "ClusterRole" {
                assert!(!stored["rules"].to_string().contains("secrets"), "{stored}");
            }
        }
        objects
    };
    let admit = |objects: &[Value], name| admit_pod(&site, find(objects, "Deployment", name));

    let balanced = checked(
        json!({"url": "https://[2001:db8::1]:8443", "expose": {"sourceRanges": ["192.0.2.0/24"]}}),
    );
    let service = &find(&balanced, "Service", "kindling-mcs")["spec"];
    assert_eq!(
        (&service["type"], &service["ports"][0]["port"]),
        (&json!("LoadBalancer"), &json!(8443))
    );
    admit(&balanced, "kindling-mcs").unwrap();

    let all = json!({"expose": {"type": "Route"}, "webhook": true, "approvalPolicy": true, "clusterAPI": true});
    let routed = checked(all);
    let route = &find(&routed, "Route", "kindling-mcs")["spec"];
    assert_eq!(
        [&route["host"], &route["tls"]["termination"]],
        ["boot.example.com", "passthrough"]
    );

    let metrics = json!({"serviceMonitor": true, "prometheusRule": true, "dashboard": true, "labels": {"team": "a"}});
    let tenant = checked(
        json!({"watchNamespaces": [system], "expose": {"type": "ClusterIP"}, "metrics": metrics}),
    );
    let file =
        |name| fs::read_to_string(repository().join(CHART).join("files").join(name)).unwrap();
    assert_eq!(
        find(&tenant, "PrometheusRule", "kindling")["spec"],
        parse(&file("alerts.yaml"))[0]
    );
    assert_eq!(
        find(&tenant, "ConfigMap", "kindling-dashboard")["data"]["kindling.json"],
        file("dashboard.json")
    );
    assert_eq!(
        find(&tenant, "ServiceMonitor", "kindling")["spec"]["selector"]["matchLabels"],
        find(&tenant, "Service", "kindling-metrics")["metadata"]["labels"]
    );
    for object in &tenant {
        assert_eq!(object["metadata"]["namespace"], *system, "{object}");
    }

    let on_host = checked(json!({"expose": {"type": "HostNetwork"}}));
    admit(&on_host, "kindling-secretgen").unwrap();
    assert!(
        admit(&on_host, "kindling-mcs")
            .unwrap_err()
            .contains("hostNetwork=true")
    );
    enforce(&site, system, "privileged");
    kindling_tests::eventually_ok("the new level", || admit(&on_host, "kindling-mcs"));
}

#[test]
fn the_usual_options_of_a_chart_reach_their_objects() {
    let site = Site::shared();
    let stored = |values: Value, kind, name| {
        let objects = render("kindling", &site.system_namespace, &values, &[]).unwrap();
        dry_run(&site, find(&objects, kind, name)).unwrap()["spec"].take()
    };
    let service = |values| stored(values, "Service", "kindling-mcs");
    let by_url = service(json!({"url": "https://192.0.2.1:30443", "expose": {"type": "NodePort"}}));
    assert_eq!(by_url["type"], "NodePort");
    assert_eq!(by_url["ports"][0]["nodePort"], 30443);
    let classed =
        service(json!({"expose": {"loadBalancerClass": "example.com/lb", "nodePort": 30444}}));
    assert_eq!(classed["loadBalancerClass"], "example.com/lb");
    assert_eq!(classed["ports"][0]["nodePort"], 30444);

    let digest = format!("sha256:{}", "0f".repeat(32));
    let term = json!({"matchExpressions": [{"key": "edge", "operator": "Exists"}]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    let values = json!({
        "image": {"tag": "1", "digest": digest}, "podLabels": {"team": "a", "tier": "1"}, "podAnnotations": {"note": "a: b"},
        "secretgen": {"podLabels": {"team": "b"}, "affinity": affinity, "extraEnv": [{"name": "A", "value": "b"}]},
    });
    let [controller, server] = ["kindling-secretgen", "kindling-mcs"]
        .map(|name| stored(values.clone(), "Deployment", name)["template"].take());
    for (pod, team) in [(&controller, "b"), (&server, "a")] {
        let (metadata, image) = (&pod["metadata"], &pod["spec"]["containers"][0]["image"]);
        assert_eq!(
            [&metadata["labels"]["team"], &metadata["labels"]["tier"]],
            [team, "1"]
        );
        assert_eq!(metadata["annotations"]["note"], "a: b");
        assert_eq!(*image, format!("kindling:1@{digest}"));
    }
    assert_eq!(
        [&controller["spec"]["affinity"], &server["spec"]["affinity"]],
        [&affinity, &Value::Null]
    );
    assert_eq!(controller["spec"]["containers"][0]["env"][1]["name"], "A");
}

#[test]
fn the_edit_role_joins_kubernetes_own_only_where_it_opens_no_pool_and_no_approval() {
    for (mut values, joins) in [
        (json!({}), false),
        (
            json!({"allNamespaces": true, "poolNamespaces": ["a"]}),
            false,
        ),
        (
            json!({"watchNamespaces": ["a"], "approvalPolicy": true}),
            false,
        ),
        (json!({"watchNamespaces": ["a"]}), true),
    ] {
        values["userRoles"] = true.into();
        let objects = render("kindling", "system", &values, &[]).unwrap();
        let is_joined = |role, to: &str| {
            let labels = &find(&objects, "ClusterRole", role)["metadata"]["labels"];
            labels[format!("rbac.authorization.k8s.io/aggregate-to-{to}")] == "true"
        };
        let roles = ["view", "edit", "admin"];
        assert_eq!(roles.map(|to| is_joined("kindling-view", to)), [true; 3]);
        assert_eq!(
            roles.map(|to| is_joined("kindling-edit", to)),
            [false, joins, joins],
            "{values}"
        );
    }
}

#[test]
fn the_chart_can_be_a_dependency_with_a_condition() {
    let parent = scratch();
    let dependency = json!({"name": "kindling", "version": "*", "condition": "kindling.enabled"});
    let chart = json!({"apiVersion": "v2", "name": "site", "version": "1.0.0", "dependencies": [dependency]});
    write_file(parent.path().join("Chart.yaml"), chart.to_string());
    let mut package = helm();
    package
        .args(["package", CHART, "--destination"])
        .arg(parent.path().join("charts"))
        .run()
        .success();
    let rendered = |values: &str| {
        let mut template = helm();
        template
            .args(["template", "site"])
            .arg(parent.path())
            .args(["--set", values])
            .run()
            .success()
    };
    let on = rendered("kindling.enabled=true,kindling.url=https://boot.example.com,global.site=a");
    find(&parse(&on), "Deployment", "kindling-mcs");
    assert_eq!(rendered("kindling.enabled=false").trim(), "");
}

#[test]
fn a_mistake_in_the_values_is_refused_by_name() {
    for (values, named) in [
        (json!({"url": ""}), "url: say where"),
        (json!({"url": "http://boot.example.com"}), "/url"),
        (json!({"url": "https://boot.example.com/path"}), "/url"),
        (json!({"webhok": true}), "webhok"),
        (json!({"mcs": {"replica": 3}}), "replica"),
        (
            json!({"poolNamespaces": ["a"], "watchNamespaces": ["a"]}),
            "a is in poolNamespaces too",
        ),
        (
            json!({"url": "https://192.0.2.1", "expose": {"type": "Route"}}),
            "give a DNS name",
        ),
        (
            json!({"expose": {"type": "Route", "sourceRanges": ["192.0.2.0/24"]}}),
            "only a LoadBalancer",
        ),
        (
            json!({"expose": {"type": "NodePort", "loadBalancerClass": "a"}}),
            "only a LoadBalancer has one",
        ),
        (
            json!({"expose": {"type": "ClusterIP", "nodePort": 30443}}),
            "take a nodePort",
        ),
        (
            json!({"mcs": {"podLabels": {"app.kubernetes.io/name": "a"}}}),
            "podLabels: the Services",
        ),
        (json!({"image": {"digest": "0f"}}), "/image/digest"),
        (
            json!({"outsideCA": {"tlsSecret": "a/b"}}),
            "set outsideCA.bundle",
        ),
    ] {
        let complaint = render("kindling", "system", &values, &[]).unwrap_err();
        assert!(complaint.contains(named), "{complaint}");
    }
}

#[test]
fn the_manuals_values_render_and_openshift_brings_its_namespace() {
    let [values] = &docs::blocks("docs/tutorials/openshift.md", "yaml")[..] else {
        panic!("one block of values")
    };
    let flags = ["--api-versions", "machine.openshift.io/v1beta1"];
    let objects = render("kindling", "system", &parse(values)[0], &flags).unwrap();
    assert_eq!(
        find(&objects, "Role", "kindling-mcs-machines")["metadata"]["namespace"],
        "openshift-machine-api"
    );
    assert_eq!(
        find(&objects, "Route", "kindling-mcs")["spec"]["host"],
        "boot.apps.example.com"
    );
}
