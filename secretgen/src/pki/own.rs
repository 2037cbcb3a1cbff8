//! Keeps Kindling's own CA and serving certificate.
//!
//! The order is CA, serving certificate, published bundle. Pointers are made from the last, so none carries
//! a CA before the server can answer for it.

use jiff::Timestamp;
use kindling_schemas::kinds::{BootConfig, ConfigMap, Kind, Object, Secret};
use kindling_schemas::lifetime::later;
use kindling_schemas::{World, Write, names};
use serde_json::json;

use super::authority::{Identity, PkiError};
use super::certificate::{Bundle, Certificate};
use super::outside::OUTSIDE_CA;
use super::ring::{EPOCH, Ring, is_ours, put_tls_secret, tls_data};
use super::serving::{Coverage, HOSTS, KEEP_UNTIL, hosts_to_record, recorded_hosts};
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

pub(super) fn plan(
    options: &Options,
    world: &World,
    now: Timestamp,
    fleet_is_complete: bool,
) -> Result<Step, Verdict> {
    let key = options.ca_key();
    let mend = "restore it from a backup, or run `kindling rotate-ca --compromised`";
    let unusable =
        |error: PkiError| Verdict::no("CAInvalid", format!("Secret {key}: {error}; {mend}"));
    let Some(secret) = world.get::<Secret>(&key) else {
        let published = world.get::<ConfigMap>(&key);
        let was_outside = published
            .as_ref()
            .is_some_and(|map| map.meta.annotation(OUTSIDE_CA).is_some());
        let has_tokens = || {
            world
                .all::<BootConfig>()
                .any(|config| config.body.token.is_some())
        };
        if !was_outside && (published.is_some() || has_tokens()) {
            return Err(Verdict::no(
                "CAMissing",
                format!("Secret {key} is gone, and pointers carry its certificate; {mend}"),
            ));
        }
        let (ca, _) = Identity::new_ca(now, options.ca_lifetime, None).map_err(unusable)?;
        return Ok(Step::Write(put_tls_secret(
            world,
            &key,
            json!({
                "metadata": {"annotations": {HOSTS: hosts_to_record(options, world, None).unwrap_or_default()}},
                "data": tls_data(&ca.certificate.pem(), &ca),
            }),
        )));
    };
    let ring = Ring::load(&secret).map_err(unusable)?;
    if let Some(hosts) = hosts_to_record(options, world, Some(&secret)) {
        let patch = json!({"metadata": {"annotations": {HOSTS: hosts}}});
        return Ok(Step::Write(Write::patch(&secret, patch)));
    }
    if ring.ca.certificate.renew_at() <= now || now < ring.ca.certificate.not_before {
        let data = ring.rotated(now, options.ca_lifetime).map_err(unusable)?;
        return Ok(Step::Write(put_tls_secret(
            world,
            &key,
            json!({"data": data}),
        )));
    }
    let (hosts, retired) = (recorded_hosts(&secret), ring.reachable(now));
    let coverage = Coverage::needed(options, world, &hosts, retired, fleet_is_complete, now);
    let renew_leaf = match serving(options, world, &ring, coverage, now)? {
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
        linked: ring.accepted(now).map(|ca| ca.sha256.clone()).collect(),
        recheck: links
            .chain([renew_leaf, ring.ca.certificate.renew_at()])
            .filter(|at| *at > now)
            .min(),
    })
}

/// When the certificate is due for renewal, or else the write that it needs now.
fn serving(
    options: &Options,
    world: &World,
    ring: &Ring,
    coverage: Coverage,
    now: Timestamp,
) -> Result<Result<Timestamp, Write>, Verdict> {
    let (key, host) = (&options.serving_secret, options.url.host());
    let secret = world.get::<Secret>(key);
    if secret.as_ref().is_some_and(|secret| !is_ours(secret)) {
        let message =
            format!("Secret {key} is not Kindling's; delete it, or name its CA with --ca-from");
        return Err(Verdict::no("SecretConflict", message));
    }
    let Coverage {
        names,
        depth,
        revives,
    } = coverage;
    let verifies = |leaf: &Identity| {
        verify(
            &Bundle::of(&leaf.certificate),
            &Bundle::of(&ring.ca.certificate),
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
            .issue(names.clone(), now, options.cert_lifetime)
            .map_err(|error| cannot(&error.to_string()))?,
    };
    // Otherwise a CA with constraints would have us issue for ever.
    if !verifies(&leaf) || leaf.certificate.names != names {
        return Err(cannot(
            "it does not verify; check the CA's constraints and --url",
        ));
    }
    let chain: String = [&leaf.certificate]
        .into_iter()
        .chain(ring.retired.iter().take(depth).map(|old| &old.link))
        .map(Certificate::pem)
        .collect();
    if secret.is_some_and(|secret| secret.body.data.text("tls.crt") == Some(&chain)) {
        return Ok(Ok(leaf.certificate.renew_at()));
    }
    let mut object = json!({"data": tls_data(&chain, &leaf)});
    if revives {
        object["metadata"]["annotations"][KEEP_UNTIL] = json!(leaf.certificate.renew_at());
    }
    Ok(Err(put_tls_secret(world, key, object)))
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
    let was_outside = map.meta.annotation(OUTSIDE_CA).is_some();
    if was_outside {
        object["metadata"]["annotations"][OUTSIDE_CA] = json!(null);
    }
    let current = !was_outside
        && map.body.data.text(names::CA_BUNDLE_KEY) == Some(pem)
        && (epoch.is_none() || map.meta.annotation(EPOCH) == epoch);
    (!current).then(|| Write::patch(&map, object))
}
