//! A real control plane on loopback: etcd, kube-apiserver and, on request, the garbage collector.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use serde_json::json;
use tempfile::{NamedTempFile, TempDir};

use crate::{Api, Ca, Crds, Process, Request, Run, crds, free_port, program, scratch, write_file};

pub struct Cluster {
    /// A client with an administrator's rights.
    pub api: Api,
    /// An administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    arguments: Vec<String>,
    garbage_collector: OnceLock<Process>,
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Process>,
    folder: TempDir,
}

impl Cluster {
    /// The cluster that the tests of this process share, with every CRD. Never stop it or change its CRDs.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Cluster>> = LazyLock::new(|| Cluster::private(Crds::ALL));
        Arc::clone(&SHARED)
    }

    /// A cluster for one test, with only these CRDs. It costs a few seconds of CPU.
    pub fn private(sets: &[Crds]) -> Arc<Self> {
        Self::private_with(sets, &[])
    }

    /// Like [`Cluster::private`], with more arguments for kube-apiserver.
    pub fn private_with(sets: &[Crds], extra_arguments: &[&str]) -> Arc<Self> {
        let folder = scratch();
        let (etcd, etcd_url) = start_etcd(&folder);
        let ca = Ca::generate();
        let serving = ca.issue(&["127.0.0.1"]);
        // Other users of this machine can reach the port, so the token is one that they cannot guess.
        let token: String = Ca::generate()
            .pem
            .key
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .collect();
        write_file(folder.path().join("tls.crt"), &serving.cert);
        write_file(folder.path().join("tls.key"), &serving.key);
        write_file(folder.path().join("ca.crt"), &ca.pem.cert);
        write_file(
            folder.path().join("tokens.csv"),
            format!("{token},admin,admin,system:masters\n"),
        );

        let port = free_port();
        let mut arguments = vec![
            format!("--etcd-servers={etcd_url}"),
            format!("--secure-port={port}"),
        ];
        arguments.extend(
            API_SERVER_ARGUMENTS
                .iter()
                .chain(extra_arguments)
                .map(|word| word.to_string()),
        );
        let mut cluster = Self {
            api: Api::new(&format!("https://127.0.0.1:{port}"), &ca.pem.cert, &token),
            kubeconfig: PathBuf::new(),
            arguments,
            garbage_collector: OnceLock::new(),
            api_server: Mutex::new(None),
            etcd: Mutex::new(etcd),
            folder,
        };
        cluster.kubeconfig = cluster.kubeconfig_for(&token);
        cluster.start_api_server();
        cluster.install(sets);
        Arc::new(cluster)
    }

    pub fn install(&self, sets: &[Crds]) {
        crds::install(&self.api, sets);
    }

    /// Writes a kubeconfig for another identity, such as a ServiceAccount.
    pub fn kubeconfig_for(&self, token: &str) -> PathBuf {
        let ca = self.folder.path().join("ca.crt");
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.api.url, "certificate-authority": ca}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        let file = NamedTempFile::with_prefix_in("kubeconfig-", &self.folder)
            .expect("create a kubeconfig");
        write_file(
            file.keep().expect("keep a kubeconfig").1,
            config.to_string(),
        )
    }

    /// kubectl as the administrator. To poll, use [`Cluster::api`], which costs far less.
    pub fn kubectl(&self) -> Command {
        let mut command = go_program("kubectl", &self.folder);
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("KUBECACHEDIR", self.folder.path().join("cache"));
        command
    }

    /// Kills the API server. Its port and data stay for [`Cluster::start_api_server`].
    pub fn stop_api_server(&self) {
        self.api_server.lock().unwrap().take();
    }

    /// Kills etcd, and leaves the API server to answer what it can from its caches.
    pub fn stop_etcd(&self) {
        self.etcd.lock().unwrap().kill();
    }

    pub fn start_api_server(&self) {
        self.stop_api_server();
        let mut process = go_program("kube-apiserver", &self.folder)
            .args(&self.arguments)
            .start();
        process.wait_until("the API server to be ready", || {
            self.api.request("/readyz").expecting(200)
        });
        *self.api_server.lock().unwrap() = Some(process);
    }

    /// Makes owner references take effect from now on. Install CRDs first: the collector finds those
    /// that exist at once, but looks for new ones only every 30 seconds.
    pub fn collect_garbage(&self) {
        self.garbage_collector
            .get_or_init(|| self.start_garbage_collector());
    }

    /// A collector that runs only until it is dropped, for a private cluster.
    pub fn start_garbage_collector(&self) -> Process {
        go_program("kube-controller-manager", &self.folder)
            .args([
                "--controllers=garbagecollector",
                "--leader-elect=false",
                "--secure-port=0",
            ])
            .args([
                "--kube-api-qps=500",
                "--kube-api-burst=1000",
                "--kubeconfig",
            ])
            .arg(&self.kubeconfig)
            .start()
    }
}

const API_SERVER_ARGUMENTS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.0.0.0/24",
    "--tls-cert-file=tls.crt",
    "--tls-private-key-file=tls.key",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--service-account-key-file=tls.crt",
    "--service-account-signing-key-file=tls.key",
    "--service-account-issuer=https://kubernetes.default.svc",
];

fn go_program(name: &str, folder: &TempDir) -> Command {
    let mut command = Command::new(program(name));
    // Collecting less often trades memory for CPU, which is what the tests are short of.
    command.env("GOGC", "400").current_dir(folder);
    command
}

fn start_etcd(folder: &TempDir) -> (Process, String) {
    let [url, peer] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let mut etcd = go_program("etcd", folder)
        .args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--heartbeat-interval=20",
            "--election-timeout=100",
        ])
        .args([
            "--listen-client-urls",
            &url,
            "--advertise-client-urls",
            &url,
            "--listen-peer-urls",
            &peer,
        ])
        .args([
            "--initial-advertise-peer-urls",
            &peer,
            "--initial-cluster",
            &format!("default={peer}"),
        ])
        .start();
    etcd.wait_until("etcd to be healthy", || {
        Request::get(format!("{url}/health")).expecting(200)
    });
    (etcd, url)
}
