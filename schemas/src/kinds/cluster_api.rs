//! Cluster API's Machine and Cluster, at v1beta2 or v1beta1.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::decode::{self, Reference, foreign_structs, non_empty};
use super::object::Body;
use crate::kind::{Kind, group_of};
use crate::{Diagnostic, Meta};

/// A Machine of Cluster API.
#[derive(Debug, Hash)]
pub struct CapiMachine {
    /// The name of its Cluster.
    pub cluster: String,
    /// The BootConfig that `spec.bootstrap.configRef` names, if it names one.
    pub boot_config: Option<String>,
    /// The kind and name of `spec.infrastructureRef`.
    pub infrastructure: Option<(String, String)>,
    /// Whether the provider has made an instance, whose user data can no longer change.
    pub launched: bool,
    /// The name of its Node, once that has joined.
    pub node: Option<String>,
}

foreign_structs! {
    struct CapiMachineSpec {
        cluster_name: String,
        bootstrap: Bootstrap,
        infrastructure_ref: Reference,
        #[serde(rename = "providerID")]
        provider_id: String,
    }

    struct Bootstrap {
        config_ref: Reference,
    }

    struct CapiMachineStatus {
        node_ref: Reference,
    }
}

impl Body for CapiMachine {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: CapiMachineSpec = decode::foreign(object, "spec", problems);
        let status: CapiMachineStatus = decode::foreign(object, "status", problems);
        let (config, infrastructure) = (spec.bootstrap.config_ref, spec.infrastructure_ref);
        // v1beta2 has `apiGroup`, and v1beta1 has `apiVersion`.
        let groups = [&config.api_group, group_of(&config.api_version)];
        let is_ours =
            config.kind == Kind::BootConfig.name() && groups.contains(&Kind::BootConfig.group());
        let node = non_empty(status.node_ref.name);
        Self {
            cluster: spec.cluster_name,
            boot_config: non_empty(config.name).filter(|_| is_ours),
            infrastructure: non_empty(infrastructure.kind).zip(non_empty(infrastructure.name)),
            launched: node.is_some() || !spec.provider_id.is_empty(),
            node,
        }
    }
}

/// A Cluster of Cluster API.
#[derive(Debug, Default, Hash, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CapiCluster {
    /// Whether controllers must leave the Cluster's objects alone.
    pub paused: bool,
}

impl Body for CapiCluster {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        decode::foreign(object, "spec", problems)
    }
}
