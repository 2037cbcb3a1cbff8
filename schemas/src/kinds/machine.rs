//! A Machine of OpenShift's Machine API.

use serde_json::Value;

use super::Body;
use super::decode::text;
use crate::{Diagnostic, Meta};

#[derive(Debug)]
pub struct Machine {
    pub user_data: Option<SecretReference>,
    /// Whether the provider has made an instance, whose user data can no longer change.
    pub launched: bool,
    /// The name of its Node, once that has joined.
    pub node: Option<String>,
    /// The names and addresses that the provider reports, which a node's certificate must keep to.
    pub addresses: Vec<String>,
}

/// The Secret that the provider takes user data from.
#[derive(Debug)]
pub struct SecretReference {
    /// The field under `spec.providerSpec.value`.
    pub field: &'static str,
    pub name: String,
    pub namespace: Option<String>,
}

impl Body for Machine {
    fn decode(object: &Value, _: &Meta, _: &mut Vec<Diagnostic>) -> Self {
        let provider = &object["spec"]["providerSpec"]["value"];
        let reference = |field: &'static str| {
            let name = text(&provider[field], "/name")?;
            Some(SecretReference { field, name, namespace: text(&provider[field], "/namespace") })
        };
        Self {
            // Bare metal alone calls it `userData`.
            user_data: reference("userDataSecret").or_else(|| reference("userData")),
            addresses: (object["status"]["addresses"].as_array().into_iter().flatten())
                .filter_map(|entry| text(entry, "/address"))
                .collect(),
            node: text(object, "/status/nodeRef/name"),
            launched: text(object, "/spec/providerID").or(text(object, "/status/nodeRef/name")).is_some(),
        }
    }
}
