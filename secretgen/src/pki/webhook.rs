//! Keeps the webhook's certificate, and the API server's trust in it.
//!
//! It has a CA of its own, since the pointers' may be someone else's. Each renewal makes a new CA, which the
//! last one signs, and the bundle holds both. So it does not matter whether a replica or an API server learns
//! of a renewal first.

use jiff::Timestamp;
use kindling_schemas::kinds::{Data, Object, Secret, WebhookConfig};
use kindling_schemas::{World, Write};
use serde_json::{Value, json};
use tracing::warn;

use super::authority::{Identity, PkiError};
use super::certificate::{Bundle, Certificate};
use super::ring::{is_ours, put_tls_secret, tls_data};
use super::verify::verify;
use crate::plan::Plan;
use crate::{Options, Webhook};

const BUNDLE: &str = "ca.crt";
const CA_KEY: &str = "ca.key";

pub(crate) fn plan(options: &Options, world: &World, now: Timestamp) -> Plan {
    let Some(webhook) = &options.webhook else {
        return Plan::default();
    };
    let key = options.webhook_secret();
    let secret = world.get::<Secret>(&key);
    if secret.as_ref().is_some_and(|secret| !is_ours(secret)) {
        warn!(
            "Secret {key} is not Kindling's, so renewing it and setting the webhook's caBundle are up to you"
        );
        return Plan::default();
    }
    let data = secret.as_ref().map(|secret| &secret.body.data);
    let Some((bundle, renew_at)) = data.and_then(|data| usable(data, &webhook.host, now)) else {
        let renewed = renew(options, webhook, data, now)
            .inspect_err(|error| warn!("cannot issue the webhook's certificate: {error}"));
        return Plan::writing(
            renewed.map(|data| put_tls_secret(world, &key, json!({"data": data}))),
        );
    };
    let config = world.get::<WebhookConfig>(&webhook.config);
    if config.is_none() {
        warn!(
            "cannot see MutatingWebhookConfiguration {}; apply it, and let Kindling list, watch and patch it",
            webhook.config
        );
    }
    Plan {
        recheck: Some(renew_at),
        ..Plan::writing(config.and_then(|config| publish(&config, &bundle)))
    }
}

/// The bundle and the time of renewal, unless that is due.
fn usable(data: &Data, host: &str, now: Timestamp) -> Option<(Bundle, Timestamp)> {
    let (leaf, bundle) = (
        Identity::load(data).ok()?.certificate,
        Bundle::parse(data.get(BUNDLE)?)?,
    );
    let renew_at = leaf.renew_at();
    verify(
        &Bundle {
            certificates: vec![leaf],
        },
        &bundle,
        host,
        now,
    )
    .ok()?;
    (now < renew_at).then_some((bundle, renew_at))
}

fn renew(
    options: &Options,
    webhook: &Webhook,
    old: Option<&Data>,
    now: Timestamp,
) -> Result<Value, PkiError> {
    let old = old.and_then(|data| Identity::load_from(data, BUNDLE, CA_KEY).ok());
    let old = old.filter(|ca| ca.certificate.is_ca && now < ca.certificate.not_after);
    let (ca, link) = Identity::new_ca(now, options.cert_lifetime, old.as_ref())?;
    let leaf = ca.issue([webhook.host.clone()].into(), now, options.cert_lifetime)?;
    let chain: String = [&leaf.certificate]
        .into_iter()
        .chain(&link)
        .map(Certificate::pem)
        .collect();
    let mut data = tls_data(&chain, &leaf);
    data[BUNDLE] = Data::encode(
        [&ca]
            .into_iter()
            .chain(&old)
            .map(|ca| ca.certificate.pem())
            .collect::<String>(),
    );
    data[CA_KEY] = Data::encode(ca.key_pem());
    Ok(data)
}

fn publish(config: &Object<WebhookConfig>, bundle: &Bundle) -> Option<Write> {
    let mut webhooks = config.body.webhooks.clone();
    for webhook in &mut webhooks {
        webhook["clientConfig"]["caBundle"] = Data::encode(bundle.pem());
    }
    (webhooks != config.body.webhooks).then(|| Write::patch(config, json!({"webhooks": webhooks})))
}
