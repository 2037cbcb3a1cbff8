//! The binary under the name `machine-config-server`, with OpenShift's own arguments.

use std::process::Command;

use kindling_tests::manifests::{boot_config, ignition_file, machine_config, pool, to_yaml};
use kindling_tests::{
    Boot, Ca, Cluster, Crds, Endpoint, IGNITION_ACCEPT, Process, Request, Run, Site, free_port,
    kindling_as, scratch, write_file,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cluster::add_pool;
use crate::specs::vectors;

/// A server's files and ports.
struct DropIn {
    dir: TempDir,
    ca: String,
    endpoint: Endpoint,
    plain_port: u16,
}

impl DropIn {
    fn new() -> Self {
        let (dir, ca) = (scratch(), Ca::generate());
        let serving = ca.issue(&["127.0.0.1"]);
        write_file(dir.path().join("tls.crt"), serving.cert);
        write_file(dir.path().join("tls.key"), serving.key);
        Self {
            dir,
            ca: ca.pem.cert,
            endpoint: Endpoint::reserve(),
            plain_port: free_port(),
        }
    }

    fn command(&self, mode: &str) -> Command {
        let mut command = kindling_as("machine-config-server", self.dir.path());
        command.current_dir(self.dir.path()).arg(mode);
        command.args([
            "--payload-version=4.21.0",
            "--v=2",
            "--cert=tls.crt",
            "--key=tls.key",
        ]);
        command.args([
            "--listen",
            &self.endpoint.address,
            "--insecure-port",
            &self.plain_port.to_string(),
        ]);
        command
    }

    fn start(&self, command: &mut Command) -> Process {
        let mut server = command.start();
        self.endpoint
            .wait_ready(&mut server, || Some(self.ca.clone()));
        server
    }

    fn bootstrap(&self, extra: &[&str]) -> Process {
        self.start(
            self.command("bootstrap")
                .args(["--server-basedir=.", "--bootstrap-kubeconfig=kubeconfig"])
                .args(extra),
        )
    }

    fn secure(&self, path: &str) -> Request {
        self.endpoint.request(path, &self.ca)
    }

    fn plain(&self, path: &str) -> Request {
        Request::get(format!("http://127.0.0.1:{}{path}", self.plain_port))
    }
}

#[test]
fn bootstrap_mode_answers_as_the_vectors_say() {
    vectors::check_all(&vectors::load("mcs.jsonl"), |case| {
        let text = |field: &str| case[field].as_str().unwrap();
        let server = DropIn::new();
        for (file, contents) in case["files"].as_object().unwrap() {
            write_file(server.dir.path().join(file), contents.as_str().unwrap());
        }
        write_file(server.dir.path().join("kubeconfig"), text("kubeconfig"));
        let _process = server.bootstrap(&[]);
        for mut request in [server.secure(text("path")), server.plain(text("path"))] {
            if let Some(accept) = case["accept"].as_str() {
                request = request.header("Accept", accept);
            }
            let (response, name) = (request.method(text("method")).send(), text("name"));
            // The differences on purpose: spec 3.0 is served, and an empty 500 is a 503 with a reason.
            if name.starts_with("accept-3.0/") {
                assert_eq!(response.json()["ignition"]["version"], "3.0.0");
            } else if case["status"] == 500 {
                assert_eq!(
                    (response.status, response.body.is_empty()),
                    (503, false),
                    "{name}"
                );
            } else {
                assert_eq!(
                    case["status"],
                    response.status,
                    "{name}: {}",
                    response.text()
                );
                assert_eq!(
                    if response.body.is_empty() {
                        Value::Null
                    } else {
                        response.json()
                    },
                    case["body"],
                    "{name}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn a_control_plane_node_boots_from_a_bootstrap_folder_that_is_still_being_written() {
    let server = DropIn::new();
    let write = |file: &str, text: &str| drop(write_file(server.dir.path().join(file), text));
    write("kubeconfig", "the bootstrap kubeconfig\n");
    write("registry.crt", "the registry's CA\n");
    let mut master = pool("master");
    master["status"] = json!({"configuration": {"name": "rendered-master"}});
    write("machine-pools/master.yaml", &to_yaml(&master));
    let rendered = machine_config(
        "rendered",
        "master",
        ignition_file("3.5.0", "/etc/motd", "hello\n"),
    );
    write("machine-configs/rendered-master.yaml", &to_yaml(&rendered));
    let _process = server.bootstrap(&["--bootstrap-certs=mirror.example.com:5000=registry.crt"]);

    let source = format!("http://127.0.0.1:{}/config/master", server.plain_port);
    let mut boot = Boot::start(
        &json!({"ignition": {"version": "3.2.0", "config": {"merge": [{"source": source}]}}})
            .to_string(),
    );
    boot.fetch.wait_for_log("Service Unavailable");
    write(
        "controller-config/machine-config-controller.yaml",
        "{kind: ControllerConfig, spec: {}}",
    );
    let root = boot.finish();
    assert_eq!(root.read("/etc/motd"), "hello\n");
    assert_eq!(
        root.read("/etc/kubernetes/kubeconfig"),
        "the bootstrap kubeconfig\n"
    );
    assert_eq!(
        root.read("/etc/docker/certs.d/mirror.example.com:5000/ca.crt"),
        "the registry's CA\n"
    );
    assert_eq!(server.secure("/config/worker").send().status, 503);
}

#[test]
fn with_the_daemonsets_arguments_pools_are_on_both_ports_and_boot_only_under_tls() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    let _controller = site.secretgen().start();
    site.apply(&boot_config("a", json!({"pool": pool})));
    let server = DropIn::new();
    let _process = server.start(
        server
            .command("start")
            .args(["--apiserver-url=https://api-int.example.com:6443", "--tls-min-version=VersionTLS12"])
            .arg("--tls-cipher-suites=TLS_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256")
            .args(["--pool-namespace", &site.namespace, "--kubeconfig"])
            .arg(&site.cluster.kubeconfig),
    );
    let path = format!("/config/{pool}");
    for request in [server.secure(&path), server.plain(&path)] {
        assert_eq!(
            request.until_status(200).json()["ignition"]["version"],
            "2.2.0"
        );
        assert_eq!(
            request.header("Accept", IGNITION_ACCEPT).send().json()["ignition"]["version"],
            "3.3.0"
        );
    }
    let (path, token) = (
        format!("/boot/{}/a", site.namespace),
        site.pointer("a").token,
    );
    server.secure(&path).bearer(&token).until_status(200);
    let refused = server.plain(&path).bearer(&token).send();
    assert_eq!((refused.status, refused.body.len()), (404, 0));
}

#[test]
fn it_needs_neither_kindlings_crds_nor_more_rights_than_openshifts_server() {
    let site = Site::on(Cluster::private(&[Crds::MachineConfig]));
    let pool = add_pool(&site, "worker");
    site.apply_yaml(&format!(
        "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: mcs}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: mcs}}
rules: [{{apiGroups: [machineconfiguration.openshift.io], resources: ['*'], verbs: [get, list, watch]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: mcs}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mcs}}
subjects: [{{kind: ServiceAccount, name: mcs, namespace: {}}}]",
        site.namespace
    ));
    let token = site
        .cluster
        .kubectl()
        .args(["create", "token", "mcs", "-n", &site.namespace])
        .run()
        .success();
    let server = DropIn::new();
    let _process = server.start(
        server
            .command("start")
            .arg("--kubeconfig")
            .arg(site.cluster.kubeconfig_for(token.trim())),
    );
    assert!(
        server
            .secure(&format!("/config/{pool}"))
            .until_status(200)
            .text()
            .contains("/etc/motd")
    );
}
