//! Cluster API's Machine and Cluster, at v1beta2 or v1beta1.

use serde_json::Value;

use super::decode::text;
use super::{Body, Kind};
use crate::{Diagnostic, Meta};

#[derive(Debug)]
pub struct CapiMachine {
    pub cluster: String,
    /// The BootConfig that `spec.bootstrap.configRef` names, if it names one.
    pub boot_config: Option<String>,
    /// The kind and name of `spec.infrastructureRef`.
    pub infrastructure: Option<(String, String)>,
    pub launched: bool,
    /// The name of its Node, once that has joined.
    pub node: Option<String>,
}

impl Body for CapiMachine {
    fn decode(object: &Value, _: &Meta, _: &mut Vec<Diagnostic>) -> Self {
        let (spec, node) = (&object["spec"], text(object, "/status/nodeRef/name"));
        let (config, infrastructure) =
            (&spec["bootstrap"]["configRef"], &spec["infrastructureRef"]);
        // v1beta2 has the first of these fields, and v1beta1 the second.
        let api = config["apiGroup"]
            .as_str()
            .or(config["apiVersion"].as_str())
            .unwrap_or_default();
        let ours = config["kind"] == Kind::BootConfig.name()
            && api.split('/').next() == Kind::BootConfig.api_version().split('/').next();
        Self {
            cluster: text(spec, "/clusterName").unwrap_or_default(),
            boot_config: text(config, "/name").filter(|_| ours),
            infrastructure: text(infrastructure, "/kind").zip(text(infrastructure, "/name")),
            launched: node.is_some() || text(spec, "/providerID").is_some(),
            node,
        }
    }
}

#[derive(Debug)]
pub struct CapiCluster {
    pub paused: bool,
}

impl Body for CapiCluster {
    fn decode(object: &Value, _: &Meta, _: &mut Vec<Diagnostic>) -> Self {
        Self {
            paused: object["spec"]["paused"] == true,
        }
    }
}
