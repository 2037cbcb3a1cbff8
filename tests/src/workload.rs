//! A second cluster for machines to join, with what `kubeadm init` would have left in it.

use std::process::Command;
use std::sync::{Arc, LazyLock};

use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use rustix::process::geteuid;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::kind::{CONFIG_MAP, Kind, SECRET};
use crate::manifests::{object, parse};
use crate::openshift::base64;
use crate::{
    Api, Ca, Cluster, Crds, Process, Root, Run, program, scratch, secret_text, write_file,
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const NEW_NODES: &str = "system:bootstrappers:kubeadm:default-node-token";
pub const CSR: Kind = Kind("certificates.k8s.io/v1", "CertificateSigningRequest");

/// It takes bootstrap tokens, and its controllers sign `cluster-info` and approve and sign nodes' certificates.
pub struct Workload {
    pub cluster: Arc<Cluster>,
    _controllers: Process,
    _folder: TempDir,
}

impl Workload {
    /// Returns the one that the tests of this process share. It also has the CRDs to stand for OpenShift.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Workload> = LazyLock::new(Workload::start);
        &SHARED
    }

    fn start() -> Self {
        let crds = [Crds::Kindling, Crds::MachineConfig, Crds::MachineApi];
        let cluster = Cluster::private_with(&crds, &["--enable-bootstrap-token-auth"]);
        let (folder, ca) = (scratch(), Ca::generate());
        write_file(folder.path().join("ca.crt"), &ca.pem.cert);
        write_file(folder.path().join("ca.key"), &ca.pem.key);
        let controllers = Command::new(program("kube-controller-manager"))
            .current_dir(&folder)
            .arg("--controllers=bootstrapsigner,csrapproving,csrsigning")
            .args([
                "--cluster-signing-cert-file=ca.crt",
                "--cluster-signing-key-file=ca.key",
            ])
            .args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"])
            .arg(&cluster.kubeconfig)
            .start();
        initialise(&cluster.api);
        Self {
            cluster,
            _controllers: controllers,
            _folder: folder,
        }
    }
}

fn initialise(api: &Api) {
    let cluster = json!({"server": api.url, "certificate-authority-data": base64(&api.ca)});
    let info = json!({"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]});
    let kubeadm = json!({"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "kubernetesVersion": "v1.34.3"});
    let kubelet =
        json!({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"});
    for (namespace, name, key, content, group) in [
        (
            "kube-public",
            "cluster-info",
            "kubeconfig",
            info,
            "system:unauthenticated",
        ),
        (
            "kube-system",
            "kubeadm-config",
            "ClusterConfiguration",
            kubeadm,
            NEW_NODES,
        ),
        (
            "kube-system",
            "kubelet-config",
            "kubelet",
            kubelet,
            NEW_NODES,
        ),
    ] {
        api.wait_for(Kind("v1", "Namespace"), "", namespace);
        let data = json!({"data": {key: content.to_string()}});
        api.apply(namespace, &object(CONFIG_MAP, name, data));
        let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [name], "verbs": ["get"]});
        api.apply(
            namespace,
            &object(Kind(RBAC, "Role"), name, json!({"rules": [rule]})),
        );
        api.apply(namespace, &binding("Role", name, name, group));
    }
    let nodes = json!({"rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}]});
    api.apply("", &object(Kind(RBAC, "ClusterRole"), "get-nodes", nodes));
    for (name, role, group) in [
        ("get-nodes", "get-nodes", NEW_NODES),
        ("ask", "system:node-bootstrapper", NEW_NODES),
        (
            "approve",
            "system:certificates.k8s.io:certificatesigningrequests:nodeclient",
            NEW_NODES,
        ),
        (
            "openshift",
            "system:node-bootstrapper",
            "system:serviceaccounts:openshift-machine-config-operator",
        ),
    ] {
        api.apply("", &binding("ClusterRole", name, role, group));
    }
}

fn binding(kind: &str, name: &str, role: &str, group: &str) -> Value {
    let fields = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role},
        "subjects": [{"kind": "Group", "name": group}],
    });
    object(Kind(RBAC, &format!("{kind}Binding")), name, fields)
}

impl Cluster {
    /// Returns an administrator's kubeconfig with everything inline, as Cluster API keeps it in a Secret.
    pub fn inline_kubeconfig(&self) -> Value {
        let text = std::fs::read_to_string(&self.kubeconfig).expect("read the kubeconfig");
        let mut kubeconfig = parse(&text).remove(0);
        kubeconfig["clusters"][0]["cluster"] =
            json!({"server": self.api.url, "certificate-authority-data": base64(&self.api.ca)});
        kubeconfig
    }

    /// Returns each bootstrap token that was made for this BootConfig, with its expiry.
    pub fn bootstrap_tokens(&self, namespace: &str, name: &str) -> Vec<(String, jiff::Timestamp)> {
        let mut secrets = self.api.list(SECRET, "kube-system");
        secrets.retain(|secret| {
            secret["type"] == "bootstrap.kubernetes.io/token"
                && secret_text(secret, "description").ends_with(&format!(" {namespace}/{name}"))
        });
        let read = |secret: &Value| {
            let [id, key, expiry] =
                ["token-id", "token-secret", "expiration"].map(|key| secret_text(secret, key));
            (format!("{id}.{key}"), expiry.parse().expect("a time"))
        };
        secrets.iter().map(read).collect()
    }

    /// Asks for a node's client certificate as a kubelet does, and returns the request as it was stored.
    #[track_caller]
    pub fn request_node_certificate(&self, node: &str, token: &str) -> Value {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params
            .distinguished_name
            .push(DnType::OrganizationName, "system:nodes");
        params
            .distinguished_name
            .push(DnType::CommonName, format!("system:node:{node}"));
        let key = KeyPair::generate().expect("generate a key");
        let pem = params.serialize_request(&key).and_then(|it| it.pem());
        let spec = json!({
            "request": base64(&pem.expect("sign a request")),
            "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
            "usages": ["digital signature", "client auth"],
        });
        let request = self.api.request(&self.api.path(CSR, "")).bearer(token);
        let body = object(CSR, node, json!({"spec": spec})).to_string();
        request
            .method("POST")
            .body("application/json", body)
            .until_status(201)
            .json()
    }
}

impl Root {
    /// Returns kubeadm, confined to this root. That has no systemctl and no kubelet, so none can be started.
    pub fn kubeadm(&self) -> Command {
        let mut command = Command::new(program("kubeadm"));
        if !geteuid().is_root() {
            // kubeadm calls chroot, which an ordinary user may do in a user namespace.
            command = Command::new(program("unshare"));
            command.arg("--map-root-user").arg(program("kubeadm"));
        }
        command.env_clear().arg("--rootfs").arg(self.path("/"));
        command
    }
}
