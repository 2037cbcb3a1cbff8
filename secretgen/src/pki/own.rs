//! Keeps Kindling's own CA and serving certificate.
//!
//! The order is CA, serving certificate, published bundle. Pointers are made from the last, so none carries
//! a CA before the server can answer for it.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{BootConfig, ConfigMap, Data, Kind, Secret};
use kindling_schemas::{Key, World, Write, names};
use serde_json::{Value, json};

use super::authority::{Identity, PkiError};
use super::certificate::Bundle;
use super::verify::verify;
use crate::Options;
use crate::plan::Verdict;

const CA_LIFETIME: SignedDuration = SignedDuration::from_hours(24 * 3650);
const SERVING_LIFETIME: SignedDuration = SignedDuration::from_hours(24 * 365);

pub(super) fn next_write(options: &Options, world: &World, now: Timestamp) -> Result<Option<Write>, Verdict> {
    let key = options.ca_key();
    let unusable = |error: PkiError| {
        Verdict::no("CAInvalid", format!("Secret {key}: {error}; restore it from a backup"))
    };
    let Some(secret) = world.get::<Secret>(&key) else {
        let in_use = world.get::<ConfigMap>(&key).is_some()
            || world.all::<BootConfig>().any(|c| c.body.token.is_some());
        if in_use {
            let message =
                format!("Secret {key} is gone, and pointers carry its certificate; restore it from a backup");
            return Err(Verdict::no("CAMissing", message));
        }
        let ca = Identity::new_ca(now, CA_LIFETIME).map_err(unusable)?;
        return Ok(Some(put_tls_secret(world, &key, tls_data(&ca.certificate.pem(), &ca))));
    };
    let ca = Identity::load(&secret.body.data).map_err(unusable)?;
    if !ca.certificate.is_ca {
        return Err(unusable(PkiError::NotCa));
    }
    if ca.certificate.not_after <= now {
        return Err(Verdict::no(
            "CertificateExpired",
            format!("the CA in Secret {key} has expired; replace it"),
        ));
    }
    Ok(serving(options, world, &ca, now)?.or_else(|| publish(world, &key, &ca.certificate.pem())))
}

fn serving(
    options: &Options,
    world: &World,
    ca: &Identity,
    now: Timestamp,
) -> Result<Option<Write>, Verdict> {
    let (key, host) = (&options.serving_secret, options.url.host());
    let names: BTreeSet<_> = options.sans.iter().cloned().chain([host.clone()]).collect();
    let roots = Bundle { certificates: vec![ca.certificate.clone()] };
    let check = |leaf: &Identity| {
        verify(&Bundle { certificates: vec![leaf.certificate.clone()] }, &roots, &host, now)
    };
    let secret = world.get::<Secret>(key);
    if secret.as_ref().is_some_and(|secret| secret.meta.label(names::MANAGED_BY) != Some(names::KINDLING)) {
        let message = format!("Secret {key} is not Kindling's; delete it, or name its CA with --ca-from");
        return Err(Verdict::no("SecretConflict", message));
    }
    let current = secret.and_then(|secret| Identity::load(&secret.body.data).ok());
    let renew_by = (now + SERVING_LIFETIME / 3).min(ca.certificate.not_after);
    let good = |leaf: &Identity| leaf.certificate.names == names && leaf.certificate.not_after >= renew_by;
    if current.is_some_and(|leaf| good(&leaf) && check(&leaf).is_ok()) {
        return Ok(None);
    }
    let cannot =
        |cause: String| Verdict::no("CAInvalid", format!("cannot issue a certificate for {host}: {cause}"));
    let leaf = ca.issue(names, now, SERVING_LIFETIME).map_err(|error| cannot(error.to_string()))?;
    // Otherwise a CA with constraints would have us issue for ever.
    check(&leaf).map_err(|_| cannot("it does not verify; check the CA's constraints and --url".into()))?;
    Ok(Some(put_tls_secret(world, key, tls_data(&leaf.certificate.pem(), &leaf))))
}

fn publish(world: &World, key: &Key, pem: &str) -> Option<Write> {
    let object = json!({"metadata": managed(), "data": {names::CA_BUNDLE_KEY: pem}});
    match world.get::<ConfigMap>(key) {
        None => Some(Write::create(Kind::ConfigMap, key, object)),
        Some(map) => {
            (map.body.data.text(names::CA_BUNDLE_KEY) != Some(pem)).then(|| Write::patch(&map, object))
        }
    }
}

fn tls_data(chain: &str, identity: &Identity) -> Value {
    json!({"tls.crt": Data::encode(chain), "tls.key": Data::encode(identity.key_pem())})
}

fn put_tls_secret(world: &World, key: &Key, data: Value) -> Write {
    match world.get::<Secret>(key) {
        Some(secret) => Write::patch(&secret, json!({"data": data})),
        None => Write::create(
            Kind::Secret,
            key,
            json!({"metadata": managed(), "type": "kubernetes.io/tls", "data": data}),
        ),
    }
}

fn managed() -> Value {
    json!({"labels": {names::MANAGED_BY: names::KINDLING}})
}
