//! The MutatingWebhookConfiguration by which the API server calls Kindling.

use serde_json::Value;

use super::Body;
use crate::{Diagnostic, Meta};

#[derive(Debug)]
pub struct WebhookConfig {
    /// Whole, since a merge patch replaces the list.
    pub webhooks: Vec<Value>,
}

impl Body for WebhookConfig {
    fn decode(object: &Value, _: &Meta, _: &mut Vec<Diagnostic>) -> Self {
        let entries = object["webhooks"].as_array().into_iter().flatten();
        Self {
            webhooks: entries
                .filter(|entry| entry["clientConfig"].is_object())
                .cloned()
                .collect(),
        }
    }
}
