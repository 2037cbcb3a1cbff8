//! Keeps Kindling's own CA and serving certificate.
//!
//! The order is CA, serving certificate, published bundle. Pointers are made from the last, so none carries
//! a CA before the server can answer for it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, ConfigMap, Kind, Object, Secret};
use kindling_schemas::lifetime::later;
use kindling_schemas::{World, Write, names};
use rustls::pki_types::ServerName;
use serde_json::json;

use super::authority::{Identity, PkiError};
use super::certificate::{Bundle, Certificate};
use super::ring::{EPOCH, Ring, is_ours, put_tls_secret, tls_data};
use super::verify::verify;
use crate::Options;
use crate::plan::Verdict;

pub(super) enum Step {
    Write(Write),
    Settled {
        /// The earlier CAs that a link leads from.
        linked: Vec<String>,
        /// When a certificate or a link is next due.
        recheck: Option<Timestamp>,
    },
}

pub(super) fn plan(options: &Options, world: &World, now: Timestamp) -> Result<Step, Verdict> {
    let key = options.ca_key();
    let mend = "restore it from a backup, or run `kindling rotate-ca --compromised`";
    let unusable =
        |error: PkiError| Verdict::no("CAInvalid", format!("Secret {key}: {error}; {mend}"));
    let Some(secret) = world.get::<Secret>(&key) else {
        if world.get::<ConfigMap>(&key).is_some()
            || world
                .all::<BootConfig>()
                .any(|config| config.body.token.is_some())
        {
            return Err(Verdict::no(
                "CAMissing",
                format!("Secret {key} is gone, and pointers carry its certificate; {mend}"),
            ));
        }
        let (ca, _) = Identity::new_ca(now, options.ca_lifetime, None).map_err(unusable)?;
        return Ok(Step::Write(put_tls_secret(
            world,
            &key,
            json!({"data": tls_data(&ca.certificate.pem(), &ca)}),
        )));
    };
    let ring = Ring::load(&secret, now).map_err(unusable)?;
    if ring.ca.certificate.renew_at() <= now {
        let data = ring.rotated(now, options.ca_lifetime).map_err(unusable)?;
        return Ok(Step::Write(put_tls_secret(
            world,
            &key,
            json!({"data": data}),
        )));
    }
    let renew_leaf = match serving(options, world, &ring, now)? {
        Ok(renew_at) => renew_at,
        Err(write) => return Ok(Step::Write(write)),
    };
    if let Some(write) = publish(world, &secret, &ring.ca.certificate.pem()) {
        return Ok(Step::Write(write));
    }
    let links = ring
        .retired
        .iter()
        .map(|old| later(old.link.issued(), options.keep_links));
    Ok(Step::Settled {
        linked: ring
            .retired
            .iter()
            .map(|old| old.ca.sha256.clone())
            .collect(),
        recheck: links
            .chain([renew_leaf, ring.ca.certificate.renew_at()])
            .filter(|at| *at > now)
            .min(),
    })
}

/// The names and the links that the serving certificate must have for every live pointer to verify.
fn needs(
    options: &Options,
    world: &World,
    ring: &Ring,
    now: Timestamp,
) -> (BTreeSet<String>, Vec<Certificate>) {
    let mut names: BTreeSet<_> = options
        .sans
        .iter()
        .cloned()
        .chain([options.url.host()])
        .collect();
    // A token that is being minted right now is not on record yet.
    let mut depth = ring
        .retired
        .iter()
        .take_while(|old| now < later(old.link.issued(), options.keep_links))
        .count();
    for config in world.all::<BootConfig>() {
        for mint in config
            .body
            .token
            .iter()
            .flat_map(|state| state.live_mints())
        {
            for host in &mint.hosts {
                if !names.contains(host) && ServerName::try_from(host.as_str()).is_ok() {
                    names.insert(host.clone());
                }
            }
            depth = depth.max(
                ring.retired
                    .iter()
                    .position(|old| old.ca.sha256 == mint.ca)
                    .map_or(0, |index| index + 1),
            );
        }
    }
    (
        names,
        ring.retired
            .iter()
            .take(depth)
            .map(|old| old.link.clone())
            .collect(),
    )
}

/// When the certificate is due for renewal, or else the write that it needs now.
fn serving(
    options: &Options,
    world: &World,
    ring: &Ring,
    now: Timestamp,
) -> Result<Result<Timestamp, Write>, Verdict> {
    let (key, host) = (&options.serving_secret, options.url.host());
    let secret = world.get::<Secret>(key);
    if secret.as_ref().is_some_and(|secret| !is_ours(secret)) {
        let message =
            format!("Secret {key} is not Kindling's; delete it, or name its CA with --ca-from");
        return Err(Verdict::no("SecretConflict", message));
    }
    let (names, links) = needs(options, world, ring, now);
    let alone = |certificate: &Certificate| Bundle {
        certificates: vec![certificate.clone()],
    };
    let verifies = |leaf: &Identity| {
        verify(
            &alone(&leaf.certificate),
            &alone(&ring.ca.certificate),
            &host,
            now,
        )
        .is_ok()
    };
    let good = |leaf: &Identity| {
        leaf.certificate.names == names && now < leaf.certificate.renew_at() && verifies(leaf)
    };
    let cannot = |cause: &str| {
        Verdict::no(
            "CAInvalid",
            format!("cannot issue a certificate for {host}: {cause}"),
        )
    };
    let leaf = match secret
        .as_ref()
        .and_then(|secret| Identity::load(&secret.body.data).ok())
        .filter(good)
    {
        Some(leaf) => leaf,
        None => ring
            .ca
            .issue(names, now, options.cert_lifetime)
            .map_err(|error| cannot(&error.to_string()))?,
    };
    // Otherwise a CA with constraints would have us issue for ever.
    if !verifies(&leaf) {
        return Err(cannot(
            "it does not verify; check the CA's constraints and --url",
        ));
    }
    let chain: String = [&leaf.certificate]
        .into_iter()
        .chain(&links)
        .map(Certificate::pem)
        .collect();
    if secret.is_some_and(|secret| secret.body.data.text("tls.crt") == Some(&chain)) {
        return Ok(Ok(leaf.certificate.renew_at()));
    }
    Ok(Err(put_tls_secret(
        world,
        key,
        json!({"data": tls_data(&chain, &leaf)}),
    )))
}

fn publish(world: &World, ca: &Object<Secret>, pem: &str) -> Option<Write> {
    let (key, epoch) = (&ca.meta.key, ca.meta.annotation(EPOCH));
    let mut object = json!({"metadata": {"labels": {names::MANAGED_BY: names::KINDLING}}, "data": {names::CA_BUNDLE_KEY: pem}});
    if let Some(epoch) = epoch {
        object["metadata"]["annotations"] = json!({EPOCH: epoch});
    }
    let Some(map) = world.get::<ConfigMap>(key) else {
        return Some(Write::create(Kind::ConfigMap, key, object));
    };
    let current = map.body.data.text(names::CA_BUNDLE_KEY) == Some(pem)
        && (epoch.is_none() || map.meta.annotation(EPOCH) == epoch);
    (!current).then(|| Write::patch(&map, object))
}
