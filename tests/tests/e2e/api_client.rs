//! What the daemons ask of the API server, and how they take its errors.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use kindling_tests::kind::{BOOT_CONFIG, SECRET};
use kindling_tests::manifests::{boot_config, boot_profile};
use kindling_tests::{
    ApiRequest, Cluster, Crds, Endpoint, Fault, Interceptor, Proxy, Run, Site, eventually,
    eventually_eq, kindling, scratch, write_file,
};
use serde_json::{Value, json};

use crate::certificate_faults::with_clock;
use crate::freshness::server_behind;

/// Waits until the chosen request has been refused three times, and returns the shortest pause between two.
fn shortest_pause(api: &Interceptor, choice: impl Fn(&ApiRequest) -> bool) -> Duration {
    let tries = eventually("three tries", || {
        Some(api.requests(|it| it.refused && choice(it))).filter(|tries| tries.len() >= 3)
    });
    let pauses = tries.windows(2).map(|pair| pair[1].time - pair[0].time);
    pauses.min().unwrap()
}

#[test]
fn a_write_that_meets_a_passing_error_waits_as_told_and_leaves_its_secret_ready() {
    let site = Site::shared();
    let api = Interceptor::start(&site.cluster);
    let _controller = site
        .secretgen()
        .arg("--kubeconfig")
        .arg(&api.kubeconfig)
        .start();
    site.apply(&boot_config("node", json!({})));
    site.wait_for_condition("node", "Ready", "True");

    for (status, retry_after) in [(429, 2), (500, 0), (504, 0)] {
        let (before, since) = (site.pointer("node"), Instant::now());
        let is_rewrite = move |it: &ApiRequest| it.time > since && it.is_for("node-user-data");
        api.disturb(
            Fault::Answer {
                status,
                retry_after,
            },
            is_rewrite,
        );
        let mut rotate = kindling();
        rotate.args([
            "rotate-ca",
            "--wait=false",
            "--system-namespace",
            &site.system_namespace,
        ]);
        rotate
            .env("KUBECONFIG", &site.cluster.kubeconfig)
            .run()
            .success();
        // A slow machine can only lengthen the pauses.
        assert!(shortest_pause(&api, is_rewrite) >= Duration::from_secs(retry_after));
        let config = site.get(BOOT_CONFIG, "node").unwrap();
        assert_eq!(
            kindling_tests::condition(&config, "Ready")["status"],
            "True",
            "{status}"
        );
        api.heal();
        eventually("the rewrite", || {
            (site.pointer("node").ca != before.ca).then_some(())
        });
    }
    let events = site.events_on(BOOT_CONFIG, "node");
    assert!(
        events.iter().all(|it| it["type"] == "Normal"),
        "{events:#?}"
    );
}

#[test]
fn a_watch_that_breaks_waits_as_told_and_resumes_with_no_list() {
    let site = Site::shared();
    let (_controller, api) = (site.secretgen().start(), Interceptor::start(&site.cluster));
    let mut server = server_behind(&site, &api);
    site.apply(&boot_config("node", json!({})));
    let pointer = site.pointer("node");
    pointer.request().until_status(200);
    let is_watch = |it: &ApiRequest| it.is_watch() && it.is_for("bootconfigs");

    api.disturb(
        Fault::Answer {
            status: 429,
            retry_after: 1,
        },
        is_watch,
    );
    assert!(shortest_pause(&api, is_watch) >= Duration::from_secs(1));
    assert_eq!(pointer.request().send().status, 200);
    site.delete(BOOT_CONFIG, "node");
    api.heal();
    pointer.request().until_status(511);
    server.wait_for_log("watching bootconfigs");
    assert_eq!(
        api.requests(|it| it.is_list() && it.is_for("bootconfigs"))
            .len(),
        1
    );
}

#[test]
fn a_hundred_idle_namespaces_cost_under_five_requests_a_second() {
    const NAMESPACES: usize = 100;
    /// The controller has four in each namespace, and the server five.
    const WATCHES: usize = 9 * NAMESPACES;
    let folder = scratch();
    let rule = json!({"level": "Metadata", "users": ["admin"], "omitStages": ["ResponseStarted", "ResponseComplete"]});
    let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]});
    let (policy, log) = (
        write_file(folder.path().join("policy"), policy.to_string()),
        folder.path().join("log"),
    );
    let audit = [("policy-file", &policy), ("log-path", &log)]
        .map(|(flag, path)| format!("--audit-{flag}={}", path.display()));
    let site = Site::on(Cluster::private_with(
        &[Crds::Kindling],
        &[&audit[0], &audit[1]],
    ));
    let requests = || -> Vec<String> {
        let text = fs::read_to_string(&log).unwrap();
        let events = text
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events
            .map(|event| event["requestURI"].as_str().unwrap().into())
            .collect()
    };
    // Lists and watches cost the same whether or not the namespace exists.
    let tenants = Vec::from_iter((0..NAMESPACES).map(|n| format!("idle-{n}"))).join(",");
    let start = |mut command: Command| {
        command.env_remove("KINDLING_LEASE_DURATION");
        command.args(["--watch-namespace", &tenants]).start()
    };
    let _daemons = [start(site.secretgen()), start(site.mcs())];
    site.api()
        .wait_for(SECRET, &site.system_namespace, "kindling-serving");
    eventually_eq("every watch to be open", true, || {
        thread::sleep(Duration::from_secs(1));
        let requests = requests();
        requests
            .iter()
            .filter(|it| it.contains("/idle-") && it.contains("watch=true"))
            .count()
            >= WATCHES
    });

    // The test is shorter than a watch, so each counts by the length that it has asked for.
    let (since, before) = (Instant::now(), requests());
    let lengths = before
        .iter()
        .flat_map(|it| it.split('&'))
        .filter_map(|it| it.strip_prefix("timeoutSeconds="));
    let renewals: f64 = lengths
        .map(|seconds| 1.0 / seconds.parse::<f64>().unwrap())
        .sum();
    thread::sleep(Duration::from_secs(12));
    let after = requests();
    let others = (after.len() - before.len()) as f64 / since.elapsed().as_secs_f64();
    println!("a second: {renewals:.2} renewals of watches, and {others:.2} other requests");
    assert!(renewals + others < 5.0, "{renewals} + {others}");
    let is_absent = |it: &&String| it.contains("/baremetalhosts") || it.contains("/machines?");
    assert_eq!(after.iter().find(is_absent), None);
}

#[test]
fn first_fetches_are_recorded_ahead_of_other_reports_and_outlast_the_server() {
    let site = Site::shared();
    let (_controller, api) = (site.secretgen().start(), Interceptor::start(&site.cluster));
    let mut server = server_behind(&site, &api);
    site.apply(&boot_profile(
        "brief",
        json!({"selector": {}, "token": {"expiresAfterFetch": "1s"}}),
    ));
    let [refused, booting] = ["refused", "booting"].map(|kind| {
        let names = Vec::from_iter((0..40).map(|n| format!("{kind}-{n}")));
        for name in &names {
            site.apply(&boot_config(name, json!({})));
        }
        names
    });
    for name in refused.iter().chain(&booting) {
        site.wait_for_phase(name, "Issued");
    }
    let pointers = Vec::from_iter(booting.iter().map(|name| site.pointer(name)));
    pointers
        .iter()
        .for_each(|it| drop(it.request().until_status(200)));

    // These reports are never answered, so a first fetch that waited for them would never be written.
    let is_refusal = |it: &ApiRequest| it.target.contains("/refused-");
    api.disturb(Fault::Hang, is_refusal);
    for name in &refused {
        site.pointer(name)
            .request()
            .bearer("wrong")
            .until_status(511);
    }
    eventually("a report to hang", || api.requests(is_refusal).pop());
    for pointer in &pointers {
        let request = pointer.request().header("User-Agent", "Ignition/2.14.0");
        request.expecting(200).unwrap();
    }
    for name in &booting {
        eventually("the first fetch", || {
            site.status_of(name).get("firstFetch").cloned()
        });
    }
    assert!(api.requests(is_refusal).len() < refused.len());
    server.kill();
    booting
        .iter()
        .for_each(|name| site.wait_for_phase(name, "Expired"));
}

/// rustls panics at a clock before 1970, and a server's only TLS clients are its watch tasks.
#[test]
fn a_watch_task_that_panics_ends_the_process() {
    let (site, folder, detour) = (Site::shared(), scratch(), Endpoint::reserve());
    let direct = site.api().url.trim_start_matches("https://");
    let network = Proxy::start(&detour.address, &[direct]);
    let kubeconfig = fs::read_to_string(&site.cluster.kubeconfig)
        .unwrap()
        .replace(direct, &detour.address);
    let kubeconfig = write_file(folder.path().join("kubeconfig"), kubeconfig);
    let clock = write_file(folder.path().join("clock"), "+0");
    let mut command = with_clock(site.mcs(), "");
    command
        .env_remove("FAKETIME")
        .env("FAKETIME_TIMESTAMP_FILE", &clock)
        .env("FAKETIME_NO_CACHE", "1");
    let mut server = command
        .args(["--max-staleness=2s", "--kubeconfig"])
        .arg(kubeconfig)
        .start();
    let _controller = site.secretgen().start();
    server.wait_for_log("loaded the serving certificate");

    fs::rename(write_file(folder.path().join("next"), "-100y"), &clock).unwrap();
    // Connections that lose bytes are closed afterwards, so the watches must make new ones.
    eventually("the server to end", || {
        network.black_hole(true);
        thread::sleep(Duration::from_secs(1));
        network.black_hole(false);
        thread::sleep(Duration::from_secs(1));
        (!server.is_running()).then_some(())
    });
    let outcome = server.wait();
    assert!(
        outcome.code == Some(1) && outcome.stderr.contains("the task that watches"),
        "{outcome:?}"
    );
}
