//! The MutatingWebhookConfiguration by which the API server calls Kindling.

use serde_json::Value;

use super::object::Body;
use crate::ignition::json::items;
use crate::{Diagnostic, Meta};

/// A MutatingWebhookConfiguration.
#[derive(Debug, Hash)]
pub struct WebhookConfig {
    /// Its webhooks. They are kept whole, because a merge patch replaces the list.
    pub webhooks: Vec<Value>,
}

impl Body for WebhookConfig {
    fn decode(object: &Value, _: &Meta, _: &mut Vec<Diagnostic>) -> Self {
        let entries = items(&object["webhooks"]).iter();
        Self {
            webhooks: entries
                .filter(|entry| entry["clientConfig"].is_object())
                .cloned()
                .collect(),
        }
    }
}
