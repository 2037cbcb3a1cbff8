//! Cluster API's Machine and Cluster, at v1beta2 or v1beta1.

use std::net::Ipv6Addr;

use serde_json::Value;

use super::decode::{self, ForeignCondition, Reference, foreign_structs, non_empty};
use super::object::{Body, Object};
use crate::kind::{Kind, group_of};
use crate::{Diagnostic, Meta, ObjectRef};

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
    /// Its version of Kubernetes, such as `v1.34.3`.
    pub version: Option<String>,
    /// The providerID that its Node must have, once the provider has made an instance.
    pub provider_id: Option<String>,
}

foreign_structs! {
    struct CapiMachineSpec {
        cluster_name: String,
        bootstrap: Bootstrap,
        infrastructure_ref: Reference,
        #[serde(rename = "providerID")]
        provider_id: String,
        version: String,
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
        let config = spec.bootstrap.config_ref;
        let infrastructure = spec.infrastructure_ref;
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
            version: non_empty(spec.version),
            provider_id: non_empty(spec.provider_id),
        }
    }
}

impl Object<CapiMachine> {
    /// Returns its Cluster, and its BootConfig if it names one.
    pub(crate) fn references(&self) -> Vec<ObjectRef> {
        let named = |kind, name: &String| ObjectRef::new(kind, self.meta.key.sibling(name));
        let config = self
            .body
            .boot_config
            .iter()
            .map(|name| named(Kind::BootConfig, name));
        config
            .chain([named(Kind::CapiCluster, &self.body.cluster)])
            .collect()
    }
}

/// A Cluster of Cluster API.
#[derive(Debug, Hash)]
pub struct CapiCluster {
    /// Whether controllers must leave the Cluster's objects alone.
    pub paused: bool,
    /// Where nodes reach its API server, as `HOST:PORT`.
    pub endpoint: Option<String>,
    /// Whether its API server has come up. It is never taken back.
    pub control_plane_initialized: bool,
}

foreign_structs! {
    struct CapiClusterSpec {
        paused: bool,
        control_plane_endpoint: Endpoint,
    }

    struct Endpoint {
        host: String,
        port: i64,
    }

    struct CapiClusterStatus {
        initialization: Initialization,
        control_plane_ready: bool,
        conditions: Vec<ForeignCondition>,
    }

    struct Initialization {
        control_plane_initialized: bool,
    }
}

impl Body for CapiCluster {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: CapiClusterSpec = decode::foreign(object, "spec", problems);
        let status: CapiClusterStatus = decode::foreign(object, "status", problems);
        let Endpoint { host, port } = spec.control_plane_endpoint;
        let endpoint = match host.parse::<Ipv6Addr>() {
            Ok(_) => format!("[{host}]:{port}"),
            Err(_) => format!("{host}:{port}"),
        };

        Self {
            paused: spec.paused,
            endpoint: (!host.is_empty() && port > 0).then_some(endpoint),
            // The first flag is v1beta2's, and the second v1beta1's. Both versions have the condition.
            control_plane_initialized: status.initialization.control_plane_initialized
                || status.control_plane_ready
                || decode::is_true(&status.conditions, "ControlPlaneInitialized"),
        }
    }
}
