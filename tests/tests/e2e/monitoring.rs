//! Metrics, alerts, the dashboard and JSON logs, as promtool and Prometheus see them.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kindling_tests::kind::{CONFIG_MAP, MACHINE_CONFIG, SECRET};
use kindling_tests::manifests::{self, boot_config, machine};
use kindling_tests::{
    Ca, Endpoint, Folder, Process, Request, Run, Site, Watched, eventually, eventually_eq,
    eventually_ok, program, repository, scratch, write_file,
};
use serde_json::{Value, json};

use crate::cluster::add_pool;
use crate::rotation::{add_host, rotate};
use crate::scenario::broken_machine_config;

const ALERTS: &str = "deploy/chart/files/alerts.yaml";
const CASES: &str = "tests/alerts/cases.yaml";
const DAY: f64 = 86400.0;

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn texts(list: &Value, field: &str) -> Vec<String> {
    list.as_array()
        .into_iter()
        .flatten()
        .map(|item| item[field].as_str().unwrap().into())
        .collect()
}

fn alerts(field: &str) -> Vec<String> {
    texts(
        &manifests::parse(&read(ALERTS))[0]["groups"][0]["rules"],
        field,
    )
}

/// Returns the dashboard's queries, with Grafana's variables filled in.
fn dashboard_queries() -> Vec<String> {
    let text = read("deploy/chart/files/dashboard.json")
        .replace("$__rate_interval", "1m")
        .replace("$namespace", ".*");
    let dashboard: Value = serde_json::from_str(&text).unwrap();
    dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| texts(&panel["targets"], "expr"))
        .collect()
}

/// Each metric that a query names, with its label matchers.
fn selectors(query: &str) -> impl Iterator<Item = &str> {
    query.match_indices("kindling_").map(|(start, _)| {
        let rest = &query[start..];
        let name = rest
            .find(|c: char| !c.is_ascii_lowercase() && c != '_')
            .unwrap_or(rest.len());
        if rest[name..].starts_with('{') {
            &rest[..=rest.find('}').unwrap()]
        } else {
            &rest[..name]
        }
    })
}

fn promtool(verb: &str, file: PathBuf) {
    Command::new(program("promtool"))
        .args([verb, "rules"])
        .arg(file)
        .run()
        .success();
}

struct Prometheus {
    address: String,
    _process: Process,
    _scratch: tempfile::TempDir,
}

impl Prometheus {
    fn scraping(daemons: &[&Watched]) -> Self {
        let (scratch, address) = (scratch(), Endpoint::reserve().address);
        let targets = Vec::from_iter(daemons.iter().map(|daemon| &daemon.address));
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [repository().join(ALERTS)],
            "scrape_configs": [{"job_name": "kindling", "static_configs": [{"targets": targets}]}],
        });
        let mut command = Command::new(program("prometheus"));
        command.arg("--config.file").arg(write_file(
            scratch.path().join("config.yaml"),
            config.to_string(),
        ));
        command
            .arg("--storage.tsdb.path")
            .arg(scratch.path().join("data"));
        Self {
            _process: command.args(["--web.listen-address", &address]).start(),
            address,
            _scratch: scratch,
        }
    }

    #[track_caller]
    fn wait_for_data(&self, query: &str) {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let request = Request::get(format!(
            "http://{}/api/v1/query?query={encoded}",
            self.address
        ));
        eventually_ok(query, || {
            request.expecting(200)?.json()["data"]["result"]
                .get(0)
                .map(drop)
                .ok_or("no data".to_owned())
        });
    }
}

/// Returns the lines.
#[track_caller]
fn assert_json_log(log: &str, token: &str) -> Vec<Value> {
    assert!(
        !log.is_empty() && !log.contains(token) && !log.contains("PRIVATE KEY"),
        "{log}"
    );
    let parse = |line| {
        let parsed: Value =
            serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        assert!(
            ["timestamp", "level", "message"]
                .iter()
                .all(|field| parsed[field].is_string()),
            "{line}"
        );
        parsed
    };
    log.lines().map(parse).collect()
}

fn watch(mut command: Command) -> Watched {
    Watched::start(
        command
            .env("KINDLING_LOG_FORMAT", "json")
            .args(["--log-level", "trace"]),
    )
}

#[test]
fn every_alert_is_tested_both_firing_and_quiet_and_every_query_parses() {
    promtool("check", repository().join(ALERTS));
    promtool("test", repository().join(CASES));
    let (cases, page) = (read(CASES), read("docs/how-to/monitoring.md"));
    for name in alerts("alert") {
        assert!(
            cases.contains(&format!("{name}, eval_time: 19m, exp_alerts: []")),
            "{name} is never quiet"
        );
        assert!(
            cases.contains(&format!(r#""{name}", alertstate="firing""#)),
            "{name} never fires"
        );
        assert!(
            page.contains(&format!("`{name}`")),
            "{name} is not in the manual"
        );
    }
    let rules = dashboard_queries()
        .into_iter()
        .enumerate()
        .map(|(n, expr)| json!({"record": format!("q{n}"), "expr": expr}));
    let (scratch, file) = (
        scratch(),
        json!({"groups": [{"name": "dashboard", "rules": Vec::from_iter(rules)}]}),
    );
    promtool(
        "check",
        write_file(scratch.path().join("rules.yaml"), file.to_string()),
    );
}

#[test]
fn metrics_follow_a_fetch_refusals_an_invalid_config_and_a_rotation() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let controller = || {
        let mut command = site.secretgen();
        // A busy machine must not move the Lease, and with it the histogram.
        command.args(["--stall-after", "1s", "--lease-duration", "60s"]);
        watch(command)
    };
    let mut leader = controller();
    leader.wait_for_metric("leader", 1);
    let (standby, server) = (controller(), watch(site.mcs()));
    let prometheus = Prometheus::scraping(&[&leader, &standby, &server]);
    let fleet =
        |series: &str, value| [&leader, &standby].map(|it| it.wait_for_metric(series, value));
    let fetches = |result: &str| {
        server
            .metric(&format!("fetches_total{{result=\"{result}\""))
            .unwrap()
    };
    server.wait_for_metric(r#"ready{role="server"}"#, 1);
    fleet(r#"ready{role="controller"}"#, 1);
    standby.wait_for_metric("leader", 0);

    site.apply(&machine("node", &pool));
    let pointer = site.provider_pointer("node");
    leader.wait_for_metric("time_to_secret_seconds_count", 1);
    assert!((0.0..600.0).contains(&leader.metric("time_to_secret_seconds_sum").unwrap()));
    fleet(r#"stalled_machines{reason="NeverFetched"}"#, 1);
    pointer.boot();
    fleet(r#"boot_configs{phase="Fetched"}"#, 1);
    fleet(r#"stalled_machines{reason="NeverFetched"}"#, 0);
    fleet(r#"stalled_machines{reason="NeverJoined"}"#, 1);
    let spec = &site.status_of("node")["lastFetch"]["ignitionVersion"];
    server.wait_for_metric(
        &format!(r#"fetches_total{{result="served",spec={spec}}}"#),
        1,
    );

    let unknown = fetches("unknown");
    assert_eq!(pointer.request().bearer("wrong").send().status, 511);
    assert_eq!(
        site.endpoint
            .request("/boot/no/such", &pointer.ca)
            .bearer("wrong")
            .send()
            .status,
        511
    );
    assert_eq!(
        pointer
            .request()
            .without_header("Authorization")
            .send()
            .status,
        401
    );
    assert_eq!(
        [
            fetches("unknown") - unknown,
            fetches("no_token"),
            fetches("served")
        ],
        [2.0, 1.0, 1.0]
    );
    server.wait_for_metric("fetch_duration_seconds_count", 1);

    let broken = site.apply(&broken_machine_config(&pool));
    pointer.request().until_status(503);
    assert_eq!(fetches("render_error"), 1.0);
    prometheus.wait_for_data(r#"count(ALERTS{alertname="KindlingConfigInvalid"}) == 1"#);
    site.delete(MACHINE_CONFIG, broken["metadata"]["name"].as_str().unwrap());
    pointer.request().until_status(200);

    let now = jiff::Timestamp::now().as_second() as f64;
    let days = |daemon: &Watched, name| ((daemon.metric(name).unwrap() - now) / DAY).round();
    assert_eq!(
        [
            days(&standby, "ca_expiry"),
            days(&server, "serving_certificate_expiry")
        ],
        [3650.0, 365.0]
    );
    site.mark_joined("node");
    fleet(r#"boot_configs{phase="Joined"}"#, 1);
    fleet("stalled_machines", 0);
    pointer.request().until_status(511);
    assert_eq!(fetches("token_ended"), 1.0);

    add_host(&site, "host");
    let first_expiry = standby.metric("ca_expiry");
    fleet("stale_pointers", 0);
    rotate(&site, &[]);
    eventually("linked pointers", || {
        standby
            .metric(r#"stale_pointers{state="linked"}"#)
            .filter(|n| *n >= 2.0)
    });
    fleet(r#"stale_pointers{state="stranded"}"#, 0);
    assert!(standby.metric("ca_expiry") > first_expiry);

    let queries = dashboard_queries();
    let all = [queries.clone(), alerts("expr")].concat();
    let named: BTreeSet<_> = all.iter().flat_map(|query| selectors(query)).collect();
    assert!(named.len() > 20, "{named:?}");
    named
        .into_iter()
        // It has a series only while something is held, which the module `isolation` brings about.
        .filter(|selector| !selector.starts_with("kindling_held"))
        .chain(queries.iter().map(String::as_str))
        .for_each(|query| prometheus.wait_for_data(query));
    prometheus.wait_for_data("sum(up) == 3 and sum(kindling_leader) == 1");

    let standby_log = { standby }.process.terminate().stderr;
    let leader_log = leader.process.terminate().stderr;
    let lines = [standby_log, leader_log, server.process.stderr()]
        .map(|log| assert_json_log(&log, &pointer.token));
    let name = format!("{}/node", site.namespace);
    assert!(
        lines[2]
            .iter()
            .any(|line| line["message"] == "fetched" && line["machine"] == name)
    );
}

#[test]
fn serve_shows_both_roles_and_logs_only_json() {
    let folder = Folder::empty();
    folder.apply(&boot_config("node", json!({"hostname": "node"})));
    let mut serve = watch(folder.serve());
    serve.wait_for_metric("ready", 2);
    let pointer = folder.pointer("default", "node");
    pointer.boot();
    for series in [
        "leader",
        "build_info",
        "time_to_secret_seconds_count",
        r#"fetches_total{result="served""#,
    ] {
        serve.wait_for_metric(series, 1);
    }
    serve.wait_for_metric(r#"boot_configs{phase="Fetched"}"#, 1);
    let invalid = r#"unmet_conditions{condition="ConfigValid"}"#;
    serve.wait_for_metric(invalid, 0);
    folder.apply(&boot_config("lost", json!({"pool": "absent"})));
    serve.wait_for_metric(invalid, 1);
    serve.wait_for_metric("failed_writes_total", 0);

    // A fleet that is not whole has no figures.
    write_file(folder.manifests.join("torn.yaml"), "{\n");
    serve.wait_for_metric("ready", 0);
    assert_eq!(serve.metric("boot_configs"), None);

    let second = folder.serve().args(["--log-format", "json"]).run();
    assert_eq!(second.code, Some(1));
    assert_eq!(
        assert_json_log(&second.stderr, &pointer.token)
            .last()
            .unwrap()["level"],
        "ERROR"
    );
    assert_json_log(&serve.process.terminate().stderr, &pointer.token);
}

#[test]
fn an_outside_ca_that_is_withdrawn_strands_its_pointers_and_refused_writes_are_counted() {
    let site = Site::shared();
    let publish = |ca: &Ca| {
        site.apply(&manifests::object(
            CONFIG_MAP,
            "ca",
            json!({"data": {"pem": ca.pem.cert}}),
        ))
    };
    publish(&Ca::generate());
    let source = format!("configmap/{}/ca/pem", site.namespace);
    let controller = Watched::start(site.secretgen().args(["--ca-from", &source]));
    add_host(&site, "host");
    controller.wait_for_metric("stale_pointers", 0);
    let failed = controller.metric("failed_writes_total");

    // The API server refuses to rewrite it.
    site.patch(SECRET, "host-user-data", &json!({"immutable": true}));
    publish(&Ca::generate());
    eventually("stranded pointers", || {
        controller
            .metric(r#"stale_pointers{state="stranded"}"#)
            .filter(|n| *n > 0.0)
    });
    controller.wait_for_metric(r#"stale_pointers{state="linked"}"#, 0);
    eventually_eq("a failed write", true, || {
        controller.metric("failed_writes_total") > failed
    });
    eventually_eq("an unready Secret", true, || {
        controller.metric(r#"unmet_conditions{condition="Ready"}"#) > Some(0.0)
    });
}
