//! Keeps the webhook's certificate, and the API server's trust in it.
//!
//! It has a CA of its own, since the pointers' may be someone else's. Each renewal makes a new CA, which the
//! last one signs, and the bundle holds both. So it does not matter whether a replica or an API server learns
//! of a renewal first.

use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::kinds::{Data, Object, WebhookConfig};
use kindling_schemas::{Key, World, Write};
use serde_json::json;

use super::authority::{CertifiedKey, PkiError};
use super::certificate::{Bundle, to_pem};
use super::tls_secret::TlsSecret;
use super::verify::verify;
use crate::options::{Options, Webhook};
use crate::plan::Plan;

const BUNDLE: &str = "ca.crt";
const CA_KEY: &str = "ca.key";

/// Why the controller cannot keep the webhook's certificate.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WebhookError {
    #[error(
        "Secret {0} is not Kindling's, so renewing it and setting the webhook's caBundle are up to you"
    )]
    ForeignSecret(Key),
    #[error("cannot issue the webhook's certificate: {0}")]
    Issue(#[from] PkiError),
    #[error(
        "cannot see MutatingWebhookConfiguration {config}; apply it, and let Kindling list, watch and patch it"
    )]
    NoConfig { config: Key, renew_at: Timestamp },
}

pub(crate) struct WebhookInputs {
    webhook: Webhook,
    secret: TlsSecret,
    config: Option<Arc<Object<WebhookConfig>>>,
}

impl WebhookInputs {
    /// Returns `None` if there is no webhook.
    pub(crate) fn gather(world: &World, options: &Options) -> Option<Self> {
        let webhook = options.webhook.clone()?;
        Some(Self {
            secret: TlsSecret::read(world, options.webhook_secret()),
            config: world.get(&webhook.config),
            webhook,
        })
    }

    /// Generates a new certificate if one is due, and otherwise publishes the CA of the present one.
    pub(crate) fn reconcile(
        &self,
        options: &Options,
        now: Timestamp,
    ) -> Result<Plan, WebhookError> {
        if self.secret.is_foreign() {
            return Err(WebhookError::ForeignSecret(self.secret.key.clone()));
        }
        let Some((bundle, renew_at)) = self.usable(now) else {
            return Ok(Plan::writing([self.renew(options, now)?]));
        };
        let Some(config) = &self.config else {
            let config = self.webhook.config.clone();
            return Err(WebhookError::NoConfig { config, renew_at });
        };
        Ok(Plan::writing(publish(config, &bundle)).requeued_at(Some(renew_at)))
    }

    /// Returns the bundle and the time of renewal, unless a renewal is due.
    fn usable(&self, now: Timestamp) -> Option<(Bundle, Timestamp)> {
        let leaf = CertifiedKey::load(&self.secret).ok()?.certificate;
        let bundle = self.secret.certificates(BUNDLE)?;
        verify(&Bundle::of(&leaf), &bundle, &self.webhook.host, now).ok()?;
        (now < leaf.renew_at()).then_some((bundle, leaf.renew_at()))
    }

    fn renew(&self, options: &Options, now: Timestamp) -> Result<Write, PkiError> {
        let old = CertifiedKey::load_from(&self.secret, BUNDLE, CA_KEY)
            .ok()
            .filter(|ca| ca.certificate.is_ca && now < ca.certificate.not_after);
        let (ca, cross_cert) = CertifiedKey::new_ca(now, options.cert_lifetime, old.as_ref())?;
        let leaf = ca.issue(
            [self.webhook.host.clone()].into(),
            now,
            options.cert_lifetime,
        )?;
        let bundle = to_pem([&ca].into_iter().chain(&old).map(|ca| &ca.certificate));
        let mut data = leaf.secret_data(&cross_cert);
        data.extend([(BUNDLE, bundle), (CA_KEY, ca.key_pem())]);
        Ok(self.secret.put(data, None))
    }
}

fn publish(config: &Object<WebhookConfig>, bundle: &Bundle) -> Option<Write> {
    let mut webhooks = config.body.webhooks.clone();
    for webhook in &mut webhooks {
        webhook["clientConfig"]["caBundle"] = Data::encode(bundle.to_pem());
    }
    (webhooks != config.body.webhooks).then(|| Write::patch(config, json!({"webhooks": webhooks})))
}
