//! What the Machine Config Operator publishes about the cluster, and about the images that it builds.

use serde_json::Value;

use super::decode::{self, ForeignCondition, Reference, foreign_structs, non_empty};
use super::object::Body;
use crate::{Diagnostic, Meta, Reason};

/// The facts about the cluster that a managed pool's config needs.
#[derive(Hash)]
pub struct ControllerConfig {
    /// The CA of the API server, as PEM.
    pub kube_api_ca: Vec<u8>,
    /// The CA of the cloud's API, as PEM. It is empty if there is none.
    pub cloud_ca: Vec<u8>,
    pub(crate) api_server_url: Option<String>,
    /// The cluster's domain, such as `prod.example.com`.
    pub(crate) base_domain: Option<String>,
}

foreign_structs! {
    struct ControllerConfigSpec {
        #[serde(rename = "kubeAPIServerServingCAData")]
        kube_api_ca: String,
        #[serde(rename = "cloudProviderCAData")]
        cloud_ca: String,
        infra: Infrastructure,
        dns: Dns,
    }

    struct Infrastructure {
        status: InfrastructureStatus,
    }

    struct InfrastructureStatus {
        #[serde(rename = "apiServerInternalURI")]
        api_server_url: String,
    }

    struct Dns {
        spec: DnsSpec,
    }

    struct DnsSpec {
        base_domain: String,
    }
}

impl Body for ControllerConfig {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: ControllerConfigSpec = decode::foreign(object, "spec", problems);
        let mut bytes = |text, field| {
            decode::base64(text).unwrap_or_else(|| {
                problems.push(Diagnostic::error(
                    Reason::WrongType,
                    field,
                    "is not base64",
                    "encode it",
                ));
                Vec::new()
            })
        };
        Self {
            kube_api_ca: bytes(&spec.kube_api_ca, "spec.kubeAPIServerServingCAData"),
            cloud_ca: bytes(&spec.cloud_ca, "spec.cloudProviderCAData"),
            api_server_url: non_empty(spec.infra.status.api_server_url),
            base_domain: non_empty(spec.dns.spec.base_domain),
        }
    }
}

/// A MachineOSConfig, which asks for a layered image for one pool.
#[derive(Hash)]
pub(crate) struct OsConfig {
    pub(crate) pool: Option<String>,
    pub(crate) image: Option<String>,
}

foreign_structs! {
    struct OsConfigSpec {
        machine_config_pool: Reference,
    }

    struct OsConfigStatus {
        current_image_pull_spec: String,
    }
}

impl Body for OsConfig {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: OsConfigSpec = decode::foreign(object, "spec", problems);
        let status: OsConfigStatus = decode::foreign(object, "status", problems);
        Self {
            pool: non_empty(spec.machine_config_pool.name),
            image: non_empty(status.current_image_pull_spec),
        }
    }
}

/// A MachineOSBuild, which is the image of one MachineOSConfig for one rendered MachineConfig.
#[derive(Hash)]
pub(crate) struct OsBuild {
    pub(crate) os_config: Option<String>,
    pub(crate) machine_config: Option<String>,
    pub(crate) succeeded: bool,
}

foreign_structs! {
    struct OsBuildSpec {
        #[serde(rename = "machineOSConfig")]
        os_config: Reference,
        machine_config: Reference,
    }

    struct OsBuildStatus {
        conditions: Vec<ForeignCondition>,
    }
}

impl Body for OsBuild {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: OsBuildSpec = decode::foreign(object, "spec", problems);
        let status: OsBuildStatus = decode::foreign(object, "status", problems);

        Self {
            os_config: non_empty(spec.os_config.name),
            machine_config: non_empty(spec.machine_config.name),
            succeeded: decode::is_true(&status.conditions, "Succeeded"),
        }
    }
}
