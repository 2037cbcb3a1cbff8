//! The Secret through which the controller hands a machine's join token to the servers.
//!
//! It is written before the token is made in the cluster to join, and deleted after the token is deleted there.
//! So it has no owner: the garbage collector would take it while the token still worked.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::kinds::{Object, Secret};
use crate::lifetime::later;
use crate::{Key, Reason, names};

/// The key of the token in that Secret.
pub const TOKEN_KEY: &str = "token";
/// The key under which Cluster API keeps a kubeconfig, and the default of `kubeconfigSecretRef.key`.
pub const KUBECONFIG_KEY: &str = "value";

/// Returns the key of the Secret with a BootConfig's join token.
pub fn secret_key(config: &Key) -> Key {
    config.sibling(&names::join_secret_name(&config.name))
}

/// Returns the BootConfig whose join token this Secret holds, if it is such a Secret. It may not exist.
pub fn boot_config_of(secret: &Object<Secret>) -> Option<Key> {
    secret.meta.annotation(names::JOIN_STATE)?;
    let config = secret
        .meta
        .key
        .sibling(secret.meta.annotation(names::BOOT_CONFIG)?);
    (secret_key(&config) == secret.meta.key).then_some(config)
}

/// All that is known of a join token but the token itself. It is kept in an annotation of the Secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JoinState {
    /// The hash of the boot token that it was made for. No other boot token gets it.
    pub boot_token: String,
    /// The cluster that it is for.
    pub target: JoinTarget,
    /// How long it works. This is `None` until the cluster has accepted it.
    pub validity: Option<Validity>,
    /// What kubeadm must know besides the token.
    pub kubeadm: Option<KubeadmFacts>,
    /// Whether it is being deleted. It is never served again, since it may be gone already.
    #[serde(default)]
    pub revoked: bool,
    /// Why it could not be made, renewed or deleted.
    pub problem: Option<JoinProblem>,
}

impl JoinState {
    /// Returns `None` unless the controller wrote this Secret.
    pub fn read(secret: &Object<Secret>) -> Option<Self> {
        boot_config_of(secret)?;
        serde_json::from_str(secret.meta.annotation(names::JOIN_STATE)?).ok()
    }

    /// Returns the value of the annotation [`names::JOIN_STATE`].
    pub fn to_annotation(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// A cluster to join.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JoinTarget {
    /// Cluster API's Cluster of this name.
    Cluster(String),
    /// The cluster that a kubeconfig leads to.
    Kubeconfig {
        /// The Secret that holds the kubeconfig.
        name: String,
        /// Its key there.
        key: String,
    },
    /// The OpenShift cluster that Kindling runs on.
    #[serde(rename = "openshift")]
    OpenShift,
}

/// The time for which a join token works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Validity {
    /// When it was made or last renewed.
    pub renewed: Timestamp,
    /// When its cluster stops accepting it.
    pub expires: Timestamp,
}

impl Validity {
    /// Returns when a third of it has passed.
    pub fn renew_at(&self) -> Timestamp {
        later(self.renewed, self.third())
    }

    /// Returns when a third of it is left. From then on, a machine might not have the time to use the token.
    pub(crate) fn serve_until(&self) -> Timestamp {
        later(self.renew_at(), self.third())
    }

    fn third(&self) -> SignedDuration {
        self.renewed.duration_until(self.expires) / 3
    }
}

/// What the controller has found out for a machine that joins with kubeadm.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KubeadmFacts {
    /// The API server, as `HOST:PORT`.
    pub endpoint: String,
    /// The hash of each CA's public key, as `sha256:HEX`.
    pub ca_hashes: Vec<String>,
    /// The minor version of Kubernetes. If it is unknown, the newest format is written.
    pub minor_version: Option<u32>,
    /// The providerID of the Machine, if it has one yet.
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
}

/// Why the controller could not make, renew or delete a join token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JoinProblem {
    /// The text of a [`Reason`].
    pub reason: String,
    /// What is wrong. It quotes neither a kubeconfig nor what a workload cluster has answered.
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

impl JoinProblem {
    /// Makes a problem.
    pub fn new(reason: Reason, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            message: message.into(),
            hint: hint.into(),
        }
    }
}
