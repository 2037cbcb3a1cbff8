//! How a cluster that machines join with kubeadm is reached, and what kubeadm must know of it.

use std::sync::Arc;

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::join::{JoinProblem, JoinTarget, KUBECONFIG_KEY, KubeadmFacts};
use kindling_schemas::kinds::{Object, Secret};
use kindling_schemas::{Key, Reason, World, names, sha256_hex};
use kindling_store::cluster::{WorkloadKubeconfig, minor_version};

use crate::pki::Certificate;
use crate::providers::Worker;

/// The oldest kubeadm that reads v1beta3 is that of Kubernetes 1.22.
const OLDEST_MINOR_VERSION: u32 = 22;

/// The objects that describe one cluster to one machine.
pub(super) struct WorkloadInputs {
    /// The Secrets that were looked for.
    pub(super) secrets: Vec<Key>,
    /// The Secret with the kubeconfig, and its key there.
    kubeconfig: Result<(Arc<Object<Secret>>, String), JoinProblem>,
    /// Cluster API keeps the cluster's CA here, unless the control plane is someone else's.
    ca: Option<Arc<Object<Secret>>>,
    machine: Option<Worker>,
    is_of_machine: bool,
}

impl WorkloadInputs {
    /// Every Secret is of the BootConfig's own namespace.
    pub(super) fn gather(
        world: &World,
        config: &Key,
        target: &JoinTarget,
        machine: Option<Worker>,
    ) -> Self {
        let missing = |message, hint| JoinProblem::new(Reason::SourceNotFound, message, hint);
        let mut ca = None;
        let mut secrets = Vec::new();
        let kubeconfig = match target {
            JoinTarget::Cluster(name) => {
                let [key, ca_key] =
                    ["kubeconfig", "ca"].map(|it| config.sibling(&format!("{name}-{it}")));
                ca = world.get(&ca_key);
                secrets = vec![key.clone(), ca_key];
                let hint = "wait for Cluster API to write it, or give kubeconfigSecretRef";
                world
                    .get(&key)
                    .map(|it| (it, KUBECONFIG_KEY.into()))
                    .ok_or_else(|| missing(format!("there is no Secret {key}"), hint))
            }
            JoinTarget::Kubeconfig { name, key } => {
                let id = config.sibling(name);
                let label = names::SOURCE;
                secrets.push(id.clone());
                let message = format!("there is no Secret {id} with the label {label}: \"true\"");
                world
                    .source_secret(&id)
                    .map(|it| (it, key.clone()))
                    .ok_or_else(|| missing(message, "create or label it"))
            }
            JoinTarget::OpenShift => Err(missing("no kubeconfig is named".into(), "")),
        };
        Self {
            secrets,
            kubeconfig,
            ca,
            machine,
            is_of_machine: matches!(target, JoinTarget::Cluster(_)),
        }
    }

    pub(super) fn kubeconfig(&self) -> Result<WorkloadKubeconfig, JoinProblem> {
        let (secret, key) = self.kubeconfig.as_ref().map_err(Clone::clone)?;
        let bytes = secret.body.data.get(key).ok_or_else(|| {
            let message = format!("{secret} has no key {}", quoted(key));
            JoinProblem::new(
                Reason::SourceNotFound,
                message,
                "add it, or name another key",
            )
        })?;
        WorkloadKubeconfig::parse(bytes).map_err(|error| {
            let hint = "give one with an https server, certificate-authority-data, and a token or a client \
                        certificate and key inline";
            let message = format!("the kubeconfig in {secret} {error}");
            JoinProblem::new(Reason::InvalidKubeconfig, message, hint)
        })
    }

    /// Returns the way to the cluster and what kubeadm must know, once the machine can join it.
    pub(super) fn ready(&self) -> Result<(WorkloadKubeconfig, KubeadmFacts), JoinProblem> {
        let machine = self.machine.as_ref();
        machine.map(check_machine).transpose()?;
        let endpoint = machine
            .filter(|_| self.is_of_machine)
            .map(|it| {
                it.endpoint
                    .clone()
                    .ok_or_else(|| waiting(it, "it has no spec.controlPlaneEndpoint"))
            })
            .transpose()?;
        let kubeconfig = self.kubeconfig()?;
        let endpoint = endpoint.or(kubeconfig.endpoint()).ok_or_else(|| {
            let message = "the kubeconfig's server has a path, which kubeadm cannot be given";
            let hint = "give a kubeconfig that leads straight to the API server";
            JoinProblem::new(Reason::InvalidKubeconfig, message, hint)
        })?;
        let ca_hashes = match &self.ca {
            Some(secret) => ca_hashes(secret.body.data.get("tls.crt").unwrap_or_default(), secret),
            None => ca_hashes(kubeconfig.ca(), "the kubeconfig"),
        }?;
        let facts = KubeadmFacts {
            endpoint,
            ca_hashes,
            minor_version: machine.and_then(|it| minor_version(it.version.as_ref()?)),
            provider_id: machine.and_then(|it| it.provider_id.clone()),
        };
        Ok((kubeconfig, facts))
    }
}

fn check_machine(machine: &Worker) -> Result<(), JoinProblem> {
    let invalid = |message: &str, hint| Err(JoinProblem::new(Reason::InvalidJoin, message, hint));
    if machine.is_control_plane {
        let hint = "use Cluster API's kubeadm provider for the control plane";
        return invalid(
            "only workers can join, and the Machine is of the control plane",
            hint,
        );
    }
    if let Some(version) = &machine.version
        && minor_version(version).is_none_or(|minor| minor < OLDEST_MINOR_VERSION)
    {
        let message = format!("the Machine's version {} is not supported", quoted(version));
        return invalid(&message, "give one of v1.22.0 or later");
    }
    if !machine.control_plane_initialized {
        return Err(waiting(machine, "its control plane is not initialized"));
    }
    Ok(())
}

fn waiting(machine: &Worker, why: &str) -> JoinProblem {
    let message = format!("the machine waits for Cluster {}: {why}", machine.cluster);
    let hint = "if this lasts, read the Cluster's conditions";
    JoinProblem::new(Reason::WaitingForControlPlane, message, hint)
}

/// Returns the hashes by which kubeadm pins these certificates.
fn ca_hashes(bundle: &[u8], holder: impl std::fmt::Display) -> Result<Vec<String>, JoinProblem> {
    let blocks = pem::parse_many(bundle).unwrap_or_default();
    let certificates = blocks
        .iter()
        .filter_map(|it| Certificate::from_der(it.contents()));
    let hashes =
        Vec::from_iter(certificates.map(|it| format!("sha256:{}", sha256_hex(&it.public_key))));
    if hashes.is_empty() {
        let message = format!("{holder} has no CA certificate");
        let hint = "put the cluster's CA there, as PEM";
        return Err(JoinProblem::new(Reason::InvalidKubeconfig, message, hint));
    }
    Ok(hashes)
}
