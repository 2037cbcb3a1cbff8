//! What the server answers. Ignition retries any 5xx and gives up on any 4xx.

use kindling_tests::manifests::boot_config;
use kindling_tests::{
    Folder, IGNITION_ACCEPT, Request, Run, Site, Watched, eventually_eq, ignition_validate,
};
use serde_json::json;

use crate::cluster::add_pool;
use crate::scenario::small_pool;

fn folder_with(names: &[&str]) -> Folder {
    let folder = Folder::empty();
    for object in small_pool("worker") {
        folder.apply(&object);
    }
    for name in names {
        folder.apply(&boot_config(
            name,
            json!({"pool": "worker", "hostname": name}),
        ));
    }
    folder
}

fn accepting(request: Request, spec: &str) -> Request {
    request.header(
        "Accept",
        &format!("application/vnd.coreos.ignition+json;version={spec}, */*;q=0.1"),
    )
}

#[test]
fn only_a_machines_own_token_gets_its_config() {
    let folder = folder_with(&["a", "b"]);
    let _server = folder.start();
    let [a, b] = ["a", "b"].map(|name| folder.pointer("default", name));
    let served = a.request().until_status(200);

    let in_query = folder
        .endpoint
        .request(&format!("/boot/default/a?token={}", a.token), &a.ca);
    assert_eq!(
        in_query.header("Accept", IGNITION_ACCEPT).send().text(),
        served.text()
    );
    assert_eq!(
        a.request().without_header("Authorization").send().status,
        401
    );

    let refusals = [
        a.request().bearer("wrong"),
        a.request().bearer(&b.token),
        folder
            .endpoint
            .request("/boot/default/unknown", &a.ca)
            .bearer(&a.token),
        folder
            .endpoint
            .request("/boot/unknown/a", &a.ca)
            .bearer(&a.token),
    ]
    .map(|request| request.send());
    for refusal in &refusals {
        assert_eq!((refusal.status, refusal.text()), (511, refusals[0].text()));
    }
}

#[test]
fn head_gives_the_length_and_no_body() {
    let folder = folder_with(&["a"]);
    let _server = folder.start();
    let request = folder.pointer("default", "a").request();
    let length = request.until_status(200).body.len().to_string();
    let head = request.method("HEAD").send();
    assert_eq!(
        (head.status, head.header("Content-Length"), head.body.len()),
        (200, Some(&*length), 0)
    );
}

#[test]
fn the_config_has_the_spec_that_accept_asks_for() {
    let folder = folder_with(&["a"]);
    let _server = folder.start();
    let pointer = folder.pointer("default", "a");
    for spec in [
        "3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0", "3.6.0",
    ] {
        let response = accepting(pointer.request(), spec).until_status(200);
        assert_eq!(response.json()["ignition"]["version"], spec);
        if spec <= "3.3.0" {
            ignition_validate(&response.body).unwrap();
        }
    }
}

#[test]
fn a_config_that_the_spec_cannot_express_is_503_and_names_the_field() {
    let folder = Folder::empty();
    let config =
        json!({"ignition": {"version": "3.3.0"}, "kernelArguments": {"shouldExist": ["nosmt"]}});
    folder.apply(&boot_config("a", json!({"ignition": config})));
    let _server = folder.start();
    let pointer = folder.pointer("default", "a");
    let served = accepting(pointer.request(), "3.3.0")
        .until_status(200)
        .json();
    assert_eq!(served["kernelArguments"]["shouldExist"], json!(["nosmt"]));
    let body = accepting(pointer.request(), "3.2.0")
        .expecting(503)
        .unwrap()
        .text();
    assert!(body.contains("kernelArguments"), "{body}");
}

#[test]
fn pools_are_served_without_a_token_only_on_request() {
    let folder = folder_with(&[]);
    let mut server = folder.start();
    let ca = folder.ca().unwrap();
    let request = folder
        .endpoint
        .request("/config/worker", &ca)
        .header("Accept", IGNITION_ACCEPT);
    assert_eq!(folder.endpoint.request("/healthz", &ca).send().status, 200);
    assert_eq!(request.send().status, 404);

    server.kill();
    let _server = folder.serve().arg("--anonymous-pools").start();
    let config = request.until_status(200).json();
    assert!(
        config["storage"]["files"]
            .as_array()
            .unwrap()
            .iter()
            .any(|file| file["path"] == "/etc/motd")
    );
}

#[test]
fn a_missing_pool_is_503_until_it_exists() {
    let site = Site::shared();
    let pool = site.unique("late");
    site.apply(&boot_config("node", json!({ "pool": pool })));
    let _daemons = site.start();
    let pointer = site.pointer("node");
    let body = pointer.request().until_status(503).text();
    assert!(body.contains(&pool), "{body}");
    assert_eq!(
        site.wait_for_condition("node", "ConfigValid", "False")["reason"],
        "PoolNotFound"
    );

    add_pool(&site, "late");
    // Pools and MachineConfigs have separate watches, so the server may see the pool first.
    eventually_eq("the pool's file", true, || {
        pointer.boot().path("/etc/motd").exists()
    });
    site.wait_for_condition("node", "ConfigValid", "True");
}

/// The answers to odd paths and methods, which a router's defaults would change.
#[test]
fn every_path_and_method_has_its_status_and_headers() {
    let folder = folder_with(&["a"]);
    let server = Watched::start(
        folder
            .serve()
            .args(["--anonymous-pools", "--log-level=debug"]),
    );
    let a = folder.pointer("default", "a");
    a.request().until_status(200);
    let (text, allow) = (Some("text/plain; charset=utf-8"), Some("GET, HEAD"));
    for (method, path, expected) in [
        (
            "GET",
            "/boot/default/a?x=y",
            (200, Some("application/json"), None),
        ),
        ("GET", "/boot", (404, None, None)),
        ("GET", "/boot/", (511, text, None)),
        ("GET", "/boot/default", (511, text, None)),
        ("GET", "/boot//default/a", (511, text, None)),
        ("GET", "/boot/default/a/", (511, text, None)),
        ("GET", "/boot/default/%61", (511, text, None)),
        ("GET", "/boot/default/%ff", (511, text, None)),
        (
            "GET",
            "/config/x/w%6frker/",
            (200, Some("application/json"), None),
        ),
        ("GET", "/config/", (503, text, None)),
        ("GET", "/config", (404, None, None)),
        ("GET", "/healthz", (200, None, None)),
        ("HEAD", "/readyz", (200, text, None)),
        ("GET", "/healthz/", (404, None, None)),
        ("HEAD", "/", (404, None, None)),
        ("POST", "/boot/default/a", (405, None, allow)),
        ("PUT", "/config/worker", (405, None, allow)),
        ("DELETE", "/healthz", (405, None, allow)),
        ("OPTIONS", "/elsewhere", (405, None, allow)),
    ] {
        let request = folder.endpoint.request(path, &a.ca).bearer(&a.token);
        let answer = request
            .header("Accept", IGNITION_ACCEPT)
            .method(method)
            .send();
        let found = (
            answer.status,
            answer.header("Content-Type"),
            answer.header("Allow"),
        );
        assert_eq!(found, expected, "{method} {path}");
        assert_eq!(
            answer.header("Cache-Control"),
            Some("no-store"),
            "{method} {path}"
        );
        assert!(answer.header("Content-Length").is_some(), "{method} {path}");
    }
    for (method, path, status, length) in [
        ("HEAD", "/healthz", 200, "3"),
        ("GET", "/readyz", 200, "3"),
        ("POST", "/metrics", 404, "34"),
        ("GET", "/metrics/", 404, "34"),
    ] {
        let answer = server.get(path).method(method).send();
        let headers = ["Content-Type", "Content-Length", "Allow"].map(|name| answer.header(name));
        assert_eq!(
            (answer.status, headers),
            (status, [text, Some(length), None]),
            "{method} {path}"
        );
    }
}

#[test]
fn the_span_of_a_request_names_the_machine_and_no_text_from_the_client() {
    let folder = folder_with(&["a"]);
    let mut server = folder
        .serve()
        .args(["--log-level=debug", "--log-format=json"])
        .start();
    let a = folder.pointer("default", "a");
    a.request().until_status(200);
    for path in [
        format!("/boot/default/{}", a.token),
        "/boot/default/a?token=guess".into(),
    ] {
        let request = folder.endpoint.request(&path, &a.ca);
        assert_eq!(request.bearer("guess").send().status, 511);
    }
    server.wait_for_log(r#""span":{"machine":"default/a","name":"request"}"#);
    assert!(!server.log().contains("guess") && !server.log().contains(&a.token));
}
