//! kubeadm's JoinConfiguration for a worker, and the unit that runs it.

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::join::KubeadmFacts;
use kindling_schemas::kinds::join::{Taint, TaintEffect};
use kindling_schemas::resolve::{Origin, Report, ResolvedKubeadm};
use kindling_schemas::world::Identity;
use kindling_schemas::{Diagnostic, Reason, ignition, manifest, names};
use serde_json::{Map, Value, json};

use super::part::Part;
use super::syntax::first_special;

pub(super) const CONFIG: &str = "/etc/kubernetes/join.yaml";
/// kubeadm reads v1beta4 from Kubernetes 1.31 on.
const FIRST_WITH_V1BETA4: u32 = 31;
/// Cluster API removes this taint once it has given the Node its labels.
const UNINITIALIZED: &str = "node.cluster.x-k8s.io/uninitialized";

pub(super) fn check(settings: &ResolvedKubeadm<'_>, report: &mut Report) {
    let mut refuse = |origin: &Origin, text: &str, what: &str, hint: &str| {
        let message = format!("{} is not {what}", quoted(text));
        report.add(origin.error(Reason::InvalidJoin, message, hint));
    };
    if let Some(name) = &settings.name
        && !names::is_object_name(name.value)
    {
        let hint =
            "use lower-case letters, digits, hyphens and dots, or leave it out to use the hostname";
        refuse(&name.origin, name.value, "the name of a Node", hint);
    }
    if let Some(socket) = &settings.cri_socket
        && !(is_one_word(socket.value)
            && socket.value.trim_start_matches("unix://").starts_with('/'))
    {
        let hint = "write it as unix:///run/containerd/containerd.sock";
        refuse(&socket.origin, socket.value, "a socket", hint);
    }
    if let Some(taints) = &settings.taints {
        for (index, taint) in taints.value.iter().enumerate() {
            let origin = taints.origin.index(index);
            let hint =
                "use at most 63 letters, digits, hyphens, underscores and dots, as for a label";
            if !names::is_label_key(&taint.key) {
                refuse(&origin.join("key"), &taint.key, "a taint's key", hint);
            }
            if let Some(value) = &taint.value
                && !(value.is_empty() || names::is_label_word(value))
            {
                refuse(&origin.join("value"), value, "a taint's value", hint);
            }
        }
    }
    for arg in &settings.kubelet_args {
        let (name, value) = arg.value;
        if !names::is_label_word(name) {
            let hint = "give the name without its leading hyphens, as in node-labels";
            refuse(&arg.origin, name, "the name of a flag", hint);
        }
        // kubeadm writes the flags between one pair of quotes, and systemd splits them at spaces.
        if !is_one_word(value) {
            refuse(
                &arg.origin,
                value,
                "one word",
                "remove its spaces, quotes and backslashes, which cannot reach the kubelet",
            );
        }
    }
}

fn is_one_word(text: &str) -> bool {
    first_special(text, r#""'\"#).is_none()
}

/// All that one worker's join is written from. It has no `Debug`, since it holds the token.
pub(super) struct Worker<'a> {
    pub(super) settings: &'a ResolvedKubeadm<'a>,
    pub(super) token: &'a str,
    /// Without these, as in a folder that is only checked, placeholders are written.
    pub(super) facts: Option<&'a KubeadmFacts>,
    pub(super) identity: Option<Identity<'a>>,
    pub(super) is_flatcar: bool,
}

impl Worker<'_> {
    pub(super) fn render(&self, origin: Origin) -> Result<Part, Diagnostic> {
        let discovery = match self.facts {
            Some(facts) => json!({
                "apiServerEndpoint": facts.endpoint, "token": self.token, "caCertHashes": facts.ca_hashes,
            }),
            None => json!({
                "apiServerEndpoint": "placeholder.invalid:6443", "token": self.token,
                "caCertHashes": [format!("sha256:{:064}", 0)],
            }),
        };
        let version = match self.v1beta3_release() {
            Some(_) => "v1beta3",
            None => "v1beta4",
        };
        let config = json!({
            "apiVersion": format!("kubeadm.k8s.io/{version}"),
            "kind": "JoinConfiguration",
            "discovery": {"bootstrapToken": discovery},
            "nodeRegistration": self.node_registration(&origin)?,
        });
        let file = ignition::file(CONFIG, 0o600, manifest::to_yaml(&config).as_bytes());
        let mut part = Part::new(origin, [file]);
        part.add_unit("kubeadm-join.service", unit(self.is_flatcar));
        Ok(part)
    }

    /// Returns the minor version of Kubernetes, if its kubeadm cannot read v1beta4.
    fn v1beta3_release(&self) -> Option<u32> {
        (self.facts?.minor_version).filter(|minor| *minor < FIRST_WITH_V1BETA4)
    }

    /// A BootConfig that names no kubeconfig can be served only under Cluster API, and is shown as it would be there.
    fn is_of_cluster_api(&self) -> bool {
        self.identity.is_some() || self.settings.kubeconfig.is_none()
    }

    fn node_registration(&self, origin: &Origin) -> Result<Value, Diagnostic> {
        let settings = self.settings;
        let mut args = Map::new();
        let mut list = Vec::new();
        let too_old = |origin: &Origin, minor: u32, what: &str| {
            let message = format!("the kubeadm of Kubernetes 1.{minor} cannot take {what}");
            origin.error(Reason::InvalidJoin, message, "remove it")
        };
        for (name, value) in self.kubelet_args(origin)? {
            list.push(json!({"name": name, "value": value}));
            if args.insert(name.into(), value.into()).is_some()
                && let Some(minor) = self.v1beta3_release()
            {
                return Err(too_old(origin, minor, &format!("a second flag {name}")));
            }
        }
        if let Some(serial) = &settings.image_pull_serial
            && let Some(minor) = self.v1beta3_release()
        {
            return Err(too_old(&serial.origin, minor, "this field"));
        }
        let mut registration = json!({
            "name": settings.name,
            "criSocket": settings.cri_socket,
            "taints": self.taints(),
            "kubeletExtraArgs": if self.v1beta3_release().is_some() { json!(args) } else { json!(list) },
            "ignorePreflightErrors": settings.ignore_preflight_errors,
            "imagePullPolicy": settings.image_pull_policy,
            "imagePullSerial": settings.image_pull_serial,
        });
        if let Some(fields) = registration.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        Ok(registration)
    }

    fn taints(&self) -> Vec<Taint> {
        let given = self.settings.taints.as_ref();
        let mut taints = given.map(|it| it.value.to_vec()).unwrap_or_default();
        if self.is_of_cluster_api() && taints.iter().all(|taint| taint.key != UNINITIALIZED) {
            taints.push(Taint {
                key: UNINITIALIZED.into(),
                value: None,
                effect: TaintEffect::NoSchedule,
            });
        }
        taints
    }

    /// Cluster API finds a Machine's Node by its providerID. A host from the inventory has one from the start.
    /// Elsewhere the cloud's controller manager gives it.
    fn kubelet_args(&self, origin: &Origin) -> Result<Vec<(&str, &str)>, Diagnostic> {
        let mut args = Vec::from_iter(self.settings.kubelet_args.iter().map(|arg| arg.value));
        let given = |wanted: &str| args.iter().find(|(name, _)| *name == wanted).map(|it| it.1);
        let (given_id, given_cloud) = (given("provider-id"), given("cloud-provider"));
        let of_host = self.identity.as_ref().and_then(|it| it.provider_id);
        let of_machine = self.facts.and_then(|it| it.provider_id.as_deref());
        if let (None, Some(id)) = (given_id, of_host.or(of_machine)) {
            if !is_one_word(id) {
                let message = format!("the providerID {} is not one word", quoted(id));
                let hint = "give provider-id in nodeRegistration.kubeletExtraArgs";
                return Err(origin.error(Reason::InvalidJoin, message, hint));
            }
            args.push(("provider-id", id));
        }
        let has_own_id = given_id.or(of_host).is_some_and(|id| !id.is_empty());
        if self.is_of_cluster_api() && !has_own_id && given_cloud.is_none() {
            args.push(("cloud-provider", "external"));
        }
        args.retain(|(_, value)| !value.is_empty());
        Ok(args)
    }
}

/// Flatcar has one container runtime, and does not start it by itself. CoreOS may have two, so the image chooses.
fn unit(is_flatcar: bool) -> String {
    let (runtime, path) = if is_flatcar {
        (" containerd.service", "/opt/bin:/usr/sbin:/usr/bin")
    } else {
        ("", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin")
    };
    format!(
        "# Written by Kindling at first boot.
[Unit]
Description=Join the cluster with kubeadm
Wants=network-online.target{runtime}
After=network-online.target containerd.service crio.service kindling-wait-for-sync.service
StartLimitIntervalSec=0

[Service]
Type=oneshot
RemainAfterExit=yes
Restart=on-failure
RestartSec=10
Environment=PATH={path}
ExecCondition=/usr/bin/test -e {CONFIG} -a ! -e /etc/kubernetes/kubelet.conf
# kubeadm refuses to run over what a failed attempt has left.
ExecStartPre=/usr/bin/systemctl stop kubelet.service
ExecStartPre=/usr/bin/rm -f /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/pki/ca.crt
ExecStartPre=/usr/bin/systemctl enable kubelet.service
ExecStart=/usr/bin/env kubeadm join --config {CONFIG}
ExecStartPost=/usr/bin/rm -f {CONFIG}
ExecStartPost=/bin/sh -c 'mkdir -p /run/cluster-api && echo success > /run/cluster-api/bootstrap-success.complete'

[Install]
WantedBy=multi-user.target
"
    )
}
