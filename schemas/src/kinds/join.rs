//! The setting `join`. The comments on the fields are what `kubectl explain` shows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json_schema::{Rule, require};

const ONE_METHOD: Rule = Rule {
    cel: "has(self.kubeadm) != has(self.openshift)",
    hint: "give either `kubeadm: {}` or `openshift: {}`",
};

#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
#[schemars(transform = require(ONE_METHOD))]
pub(crate) struct JoinSettings {
    /// Join as a worker with kubeadm. Under Cluster API, {} is enough.
    pub(crate) kubeadm: Option<KubeadmSettings>,
    /// Put a token of this machine's own into a managed pool's kubeconfig, in place of the shared one.
    pub(crate) openshift: Option<OpenShiftSettings>,
}

#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
#[schemars(extend("properties" = {}))]
pub(crate) struct OpenShiftSettings {}

#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct KubeadmSettings {
    /// A Secret of this namespace, labelled kindling.dev/source: "true", with a kubeconfig for the cluster to join.
    /// Default: that of the Cluster API Machine's Cluster.
    pub(crate) kubeconfig_secret_ref: Option<KubeconfigReference>,
    /// As in kubeadm's JoinConfiguration. It merges across layers field by field.
    pub(crate) node_registration: Option<NodeRegistration>,
}

#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
pub(crate) struct KubeconfigReference {
    /// The Secret's name.
    pub(crate) name: String,
    /// The key that holds the kubeconfig. Default: value.
    pub(crate) key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodeRegistration {
    /// The Node's name. Default: the hostname.
    pub(crate) name: Option<String>,
    /// The container runtime's socket, such as unix:///var/run/crio/crio.sock. Default: the one that kubeadm finds.
    pub(crate) cri_socket: Option<String>,
    /// The taints that the Node starts with.
    pub(crate) taints: Option<Vec<Taint>>,
    /// Flags for the kubelet, as a list of name and value or as a map. They merge across layers by name, and an
    /// empty value takes a flag back.
    pub(crate) kubelet_extra_args: Option<ExtraArgs>,
    /// The preflight checks whose errors are only warnings.
    pub(crate) ignore_preflight_errors: Option<Vec<String>>,
    /// When kubeadm pulls images. Default: IfNotPresent.
    pub(crate) image_pull_policy: Option<ImagePullPolicy>,
    /// Whether kubeadm pulls images one at a time. It needs Kubernetes 1.31. Default: true.
    pub(crate) image_pull_serial: Option<bool>,
}

/// A taint of a Node.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Taint {
    /// The taint's key.
    pub key: String,
    /// The taint's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// What happens to pods that do not tolerate it.
    pub effect: TaintEffect,
}

/// What a taint does to pods that do not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = crate::json_schema::plain_enum)]
pub enum TaintEffect {
    /// They are not scheduled there.
    NoSchedule,
    /// They are scheduled elsewhere if they can be.
    PreferNoSchedule,
    /// They are also evicted.
    NoExecute,
}

/// When kubeadm pulls images.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = crate::json_schema::plain_enum)]
pub enum ImagePullPolicy {
    /// It pulls each image.
    Always,
    /// It pulls those that the host lacks.
    IfNotPresent,
    /// It pulls none.
    Never,
}

/// kubeadm's v1beta4 has the list, and v1beta3 the map. Either is taken for any version.
#[derive(Clone, Debug, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "kubeadm.nodeRegistration.kubeletExtraArgs is neither a list of name and value nor a map, with each value in quotes"
)]
// A CRD can give a field only one type, so this one has none.
#[schemars(with = "serde_json::Value", extend("x-kubernetes-preserve-unknown-fields" = true))]
pub(crate) enum ExtraArgs {
    List(Vec<ExtraArg>),
    Map(BTreeMap<String, String>),
}

#[derive(Clone, Debug, PartialEq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExtraArg {
    pub(crate) name: String,
    pub(crate) value: String,
}
