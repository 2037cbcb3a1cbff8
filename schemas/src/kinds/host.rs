//! What every kind of host inventory is reduced to, and Metal3's and assisted-service's kinds.

use serde::Deserialize;
use serde_json::Value;

use super::decode::text;
use super::settings::{InterfaceMatch, Network};
use super::{Body, Settings};
use crate::{Diagnostic, Digest, Key, Meta};

/// The provider's object that a host was given to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Consumer {
    pub(crate) kind: String,
    pub(crate) key: Key,
}

#[derive(Debug, Default)]
pub(crate) struct Host {
    pub(crate) consumer: Option<Consumer>,
    pub(crate) provider_id: Option<String>,
    pub(crate) macs: Vec<String>,
    pub(crate) settings: Settings,
    /// A Secret of the host's namespace that holds its NMState.
    pub(crate) network_secret: Option<String>,
}

pub(crate) fn normal_mac(text: &str) -> String {
    text.trim().replace('-', ":").to_ascii_lowercase()
}

pub(super) fn network(nmstate: &Value, interfaces: Vec<InterfaceMatch>) -> Option<Network> {
    let (nmstate, interfaces) = (Some(nmstate.into()), Some(interfaces));
    Some(Network {
        nmstate,
        interfaces,
        interfaces_add_up: true,
        keyfiles: None,
    })
}

#[derive(Debug)]
pub(crate) struct BareMetalHost(pub(crate) Host);

impl Body for BareMetalHost {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let (spec, own) = (&object["spec"], &meta.key);
        let consumer = consumer(&spec["consumerRef"], own);
        let provider_id = (consumer
            .as_ref()
            .filter(|consumer| consumer.kind == "Metal3Machine"))
        .map(|consumer| format!("metal3://{own}/{}", consumer.key.name));
        let secret = &spec["preprovisioningNetworkDataName"];
        if !secret.is_null() && !secret.is_string() {
            let field = "spec.preprovisioningNetworkDataName";
            problems.push(Diagnostic::error(
                "WrongType",
                field,
                "is not a string",
                "give a Secret's name",
            ));
        }
        let network_secret = text(secret, "");
        Self(Host {
            consumer,
            provider_id,
            macs: macs(object),
            network_secret,
            ..Host::default()
        })
    }

    fn digest(object: &Value, meta: &Meta) -> Digest {
        Digest::of(&(&meta.labels, &object["spec"], macs(object)))
    }
}

fn consumer(reference: &Value, host: &Key) -> Option<Consumer> {
    let (kind, name) = (text(reference, "/kind")?, text(reference, "/name")?);
    // The Machine that a BootConfig waits with is the Machine API's, never Cluster API's of the same name.
    if text(reference, "/apiVersion")
        .is_some_and(|version| version.starts_with("cluster.x-k8s.io/"))
    {
        return None;
    }
    // Metal3 never crosses namespaces, so such a claim could only come from another tenant.
    let is_local =
        text(reference, "/namespace").is_none_or(|namespace| *namespace == *host.namespace);
    is_local.then(|| Consumer {
        kind,
        key: host.sibling(&name),
    })
}

/// The boot interface's, and those that inspection found.
fn macs(host: &Value) -> Vec<String> {
    let inspected = host["status"]["hardware"]["nics"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|nic| &nic["mac"]);
    let all = inspected.chain([&host["spec"]["bootMACAddress"]]);
    all.filter_map(|mac| text(mac, ""))
        .map(|mac| normal_mac(&mac))
        .collect()
}

#[derive(Debug)]
pub(crate) struct NmStateConfig(pub(crate) Host);

impl Body for NmStateConfig {
    fn decode(object: &Value, _: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let (config, listed) = (&object["spec"]["config"], &object["spec"]["interfaces"]);
        let interfaces = Vec::<InterfaceMatch>::deserialize(listed).unwrap_or_default();
        if interfaces.is_empty() {
            let mend = "list each interface with its name and macAddress";
            problems.push(Diagnostic::error(
                "InvalidValue",
                "spec.interfaces",
                "cannot be read",
                mend,
            ));
        }
        if !config.is_object() {
            let mend = "write the NMState there";
            problems.push(Diagnostic::error(
                "InvalidValue",
                "spec.config",
                "is not a map",
                mend,
            ));
        }
        // A half-readable list must still hold the machines that it names.
        let macs = listed
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|nic| text(nic, "/macAddress"));
        let settings = Settings {
            network: network(config, interfaces),
            ..Settings::default()
        };
        Self(Host {
            macs: macs.map(|mac| normal_mac(&mac)).collect(),
            settings,
            ..Host::default()
        })
    }
}
