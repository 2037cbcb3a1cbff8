//! The network in a Secret that a host names: NMState, or OpenStack's `network_data.json`.

use std::sync::Arc;

use serde_json::Value;

use super::host::HostLayer;
use super::openstack;
use crate::field_map::FieldMap;
use crate::kinds::settings::{Network, Settings};
use crate::kinds::{Object, Secret};
use crate::limits::{self, NMSTATE_SIZE};
use crate::manifest::{self, Budget};
use crate::{Diagnostic, Reason};

/// The keys that may hold the network, in the order in which they are tried. The first is OpenShift's, and the
/// others are those of Metal3's operator.
const KEYS: [&str; 3] = ["nmstate", "networkData", "value"];
const HINT: &str =
    "put the host's NMState or OpenStack network data there, as one map; {} stands for none";
/// The most bytes of the network, with its aliases expanded.
const MAX_BYTES: usize = 256 << 10;

/// What a Secret gives a host.
#[derive(Clone)]
pub(crate) struct SecretNetwork {
    pub(crate) layer: Arc<HostLayer>,
    /// The problems with fields of the network, each of which names the Secret.
    pub(crate) problems: Vec<Diagnostic>,
}

impl SecretNetwork {
    /// Returns whether the Secret has a key that may hold a network.
    pub(crate) fn may_be_in(secret: &Secret) -> bool {
        KEYS.iter().any(|key| secret.data.get(key).is_some())
    }

    /// Returns the error for a Secret that has no such key. Its message is to follow the Secret's name.
    pub(crate) fn missing() -> Diagnostic {
        let message = format!("has none of the keys {}", KEYS.join(", "));
        Diagnostic::error(Reason::SourceNotFound, "", message, HINT)
    }

    /// Reads the network. The error's message is to follow the Secret's name.
    pub(crate) fn read(secret: &Object<Secret>) -> Result<Self, Diagnostic> {
        let data = &secret.body.data;
        let found = KEYS.into_iter().find_map(|key| Some((key, data.get(key)?)));
        let (key, bytes) = found.ok_or_else(Self::missing)?;
        let (document, mut problems) = parse(key, bytes)?;
        let field = secret.body.field_of(key);
        let layer = if openstack::is_network_data(&document) {
            openstack::layer(&document, &field, &mut problems)
        } else {
            let mut fields = FieldMap::default();
            fields.derived("", &field);
            fields.copied("network.nmstate", &field);
            let network = Network {
                nmstate: Some((&document).into()),
                ..Network::default()
            };
            let settings = Settings {
                network: Some(network),
                ..Settings::default()
            };
            HostLayer::new(settings, fields)
        };
        limits::truncate(&mut problems);
        let place = |problem: Diagnostic| problem.under(field.as_str()).of(secret);
        Ok(Self {
            layer,
            problems: problems.into_iter().map(place).collect(),
        })
    }
}

/// Returns the one map in a key, and the warnings about its spelling.
fn parse(key: &str, bytes: &[u8]) -> Result<(Value, Vec<Diagnostic>), Diagnostic> {
    let invalid = |why: &str| {
        let message = format!("has no NMState or OpenStack network data under {key}: {why}");
        Diagnostic::error(Reason::InvalidNetwork, "", message, HINT)
    };
    let mut budget = Budget::new(MAX_BYTES, NMSTATE_SIZE.nodes);
    let (documents, warnings) = match manifest::documents_and_warnings(bytes, &mut budget) {
        Ok(read) => read,
        Err(_) if budget.is_exceeded() => {
            let message = format!(
                "has more than {} KiB under {key}, or more than {} keys and values, with aliases expanded",
                MAX_BYTES >> 10,
                NMSTATE_SIZE.nodes
            );
            return Err(Diagnostic::error(
                Reason::LimitExceeded,
                "",
                message,
                "shorten it",
            ));
        }
        Err(fault) => return Err(invalid(&fault.diagnostic.message)),
    };
    match <[Value; 1]>::try_from(documents) {
        Ok([map]) if map.get("version").is_some() || map["network"].get("version").is_some() => {
            Err(invalid("it is in the format of cloud-init or netplan"))
        }
        Ok([map]) if map.is_object() => Ok((map, warnings)),
        _ => Err(invalid("it is not one map")),
    }
}
