//! What the Machine Config Operator publishes about the cluster, and about the images that it builds.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Body;
use super::decode::text;
use crate::{Diagnostic, Digest, Meta};

pub struct ControllerConfig {
    pub kube_api_ca: Vec<u8>,
    pub cloud_ca: Vec<u8>,
    pub(crate) api_server_url: Option<String>,
    /// Such as `prod.example.com`.
    pub(crate) base_domain: Option<String>,
}

impl Body for ControllerConfig {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let mut bytes = |name: &str| {
            let decoded = match &object["spec"][name] {
                Value::Null => Some(Vec::new()),
                value => value
                    .as_str()
                    .and_then(|text| STANDARD.decode(text.replace(['\r', '\n'], "")).ok()),
            };
            decoded.unwrap_or_else(|| {
                problems.push(Diagnostic::error(
                    "WrongType",
                    format!("spec.{name}"),
                    "is not base64",
                    "encode it",
                ));
                Vec::new()
            })
        };
        Self {
            kube_api_ca: bytes("kubeAPIServerServingCAData"),
            cloud_ca: bytes("cloudProviderCAData"),
            api_server_url: text(object, "/spec/infra/status/apiServerInternalURI"),
            base_domain: text(object, "/spec/dns/spec/baseDomain"),
        }
    }
}

/// A MachineOSConfig, which asks for a layered image for one pool.
pub(crate) struct OsConfig {
    pub(crate) pool: Option<String>,
    pub(crate) image: Option<String>,
}

impl Body for OsConfig {
    fn decode(object: &Value, _: &Meta, _: &mut Vec<Diagnostic>) -> Self {
        Self {
            pool: text(object, "/spec/machineConfigPool/name"),
            image: text(object, "/status/currentImagePullSpec"),
        }
    }

    fn digest(object: &Value, _: &Meta) -> Digest {
        Digest::of(&(&object["spec"], &object["status"]["currentImagePullSpec"]))
    }
}

/// A MachineOSBuild: the image of one MachineOSConfig for one rendered MachineConfig.
pub(crate) struct OsBuild {
    pub(crate) os_config: Option<String>,
    pub(crate) machine_config: Option<String>,
    pub(crate) succeeded: bool,
}

fn has_succeeded(build: &Value) -> bool {
    let mut conditions = build["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions.any(|condition| condition["type"] == "Succeeded" && condition["status"] == "True")
}

impl Body for OsBuild {
    fn decode(object: &Value, _: &Meta, _: &mut Vec<Diagnostic>) -> Self {
        Self {
            os_config: text(object, "/spec/machineOSConfig/name"),
            machine_config: text(object, "/spec/machineConfig/name"),
            succeeded: has_succeeded(object),
        }
    }

    fn digest(object: &Value, _: &Meta) -> Digest {
        Digest::of(&(&object["spec"], has_succeeded(object)))
    }
}
