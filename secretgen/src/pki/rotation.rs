//! The first step of `kindling rotate-ca`.

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{BootConfig, ConfigMap};
use kindling_schemas::{ConditionType, Key, Reason, World, Write, names};

use super::authority::{CertifiedKey, PkiError};
use super::certificate::Certificate;
use super::chain::{CROSS_CERTS, CaChain, MAX_CROSS_CERTS, RETIRED};
use super::inputs::{EPOCH, parse_epoch};
use super::outside::OutsideCa;
use super::tls_secret::TlsSecret;
use super::usage::authorities;

const DEFAULT_CA_LIFETIME: SignedDuration = SignedDuration::from_hours(24 * 3650);

/// Why there is no CA to rotate.
#[derive(Debug, thiserror::Error)]
pub enum RotateError {
    /// No controller keeps a CA in this namespace.
    #[error(
        "Kindling keeps no CA in namespace {0}; check --system-namespace. An outside CA is rotated by its owner"
    )]
    NoCa(String),
    /// The CA's Secret is gone or damaged, as the text says.
    #[error("Secret {0} {1}; restore it from a backup, or start afresh with --compromised")]
    Unusable(Key, String),
}

/// Why a rotation must not begin.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RotationRefused {
    /// Pointers carry an outside CA, from this source.
    #[error(
        "pointers carry an outside CA, from {0}, which its owner rotates. If its key has leaked, replace that \
         bundle and the serving certificate, and then run `kindling replace-token --grace 0s` on each \
         BootConfig that `kindling ca` lists"
    )]
    OutsideCa(String),
    /// Live tokens were issued under the CA with this fingerprint, which would be out of reach.
    #[error(
        "Ignition follows at most {MAX_CROSS_CERTS} cross-signed certificates, so one more rotation would strand the \
         machines that hold CA {0:.12}. Let them boot, or run `kindling replace-token` on the BootConfigs that \
         `kindling ca` lists under it"
    )]
    ChainTooLong(String),
}

/// Checks that [`rotate`] would have an effect, and would strand no machine unless `compromised` asks for that.
pub fn check_rotation(
    world: &World,
    system_namespace: &str,
    compromised: bool,
    now: Timestamp,
) -> Result<(), RotationRefused> {
    if let Some(outside) = OutsideCa::in_use(world, system_namespace) {
        return Err(RotationRefused::OutsideCa(outside.source));
    }
    match authorities(world, system_namespace, now)
        .into_iter()
        .nth(MAX_CROSS_CERTS)
    {
        Some(oldest)
            if !compromised && oldest.not_after.is_some() && !oldest.holders.is_empty() =>
        {
            Err(RotationRefused::ChainTooLong(oldest.sha256))
        }
        _ => Ok(()),
    }
}

/// Generates the next CA, and returns the write that begins the rotation. The controller does the rest.
pub fn rotate(
    world: &World,
    system_namespace: &str,
    compromised: bool,
    now: Timestamp,
) -> Result<Write, RotateError> {
    let secret = TlsSecret::read(world, Key::new(system_namespace, names::CA));
    if !has_own_ca(world, &secret, compromised) {
        return Err(RotateError::NoCa(system_namespace.into()));
    }
    let unusable = |error: PkiError| {
        RotateError::Unusable(secret.key.clone(), format!("is unusable: {error}"))
    };
    let chain = CaChain::load(&secret);
    // The new CA lives as long as the last one that Kindling made, so the controller's --ca-lifetime holds here too.
    let last = chain
        .iter()
        .map(|chain| &chain.current.certificate)
        .find(|ca| ca.is_kindlings());
    let lifetime = last.map_or(DEFAULT_CA_LIFETIME, Certificate::lifetime);
    if !compromised {
        if secret.stored.is_none() {
            return Err(RotateError::Unusable(secret.key, "is gone".into()));
        }
        let data = chain.and_then(|chain| chain.rotate(now, lifetime));
        return Ok(secret.put(data.map_err(unusable)?, None));
    }
    let (ca, _) = CertifiedKey::new_ca(now, lifetime, None).map_err(unusable)?;
    let mut data = ca.secret_data([]);
    data.extend([(CROSS_CERTS, String::new()), (RETIRED, String::new())]);
    let published = world.get::<ConfigMap>(&secret.key);
    let published = published
        .as_ref()
        .and_then(|map| map.meta.annotation(EPOCH));
    let last_epoch = parse_epoch(published).max(parse_epoch(secret.annotation(EPOCH)));
    let epoch = now.as_second().max(last_epoch.saturating_add(1));
    Ok(secret.put(data, Some((EPOCH, epoch.to_string()))))
}

/// Returns whether a controller keeps its CA in this Secret, which may have been deleted.
fn has_own_ca(world: &World, secret: &TlsSecret, compromised: bool) -> bool {
    let serving = TlsSecret::read(world, secret.key.sibling(names::SERVING_SECRET));
    let is_reported_missing = || {
        world.all::<BootConfig>().any(|config| {
            config
                .body
                .status
                .condition(ConditionType::CertificateValid)
                .is_some_and(|it| it.reason == Reason::CAMissing)
        })
    };
    let has_traces = secret.stored.is_some()
        || world.get::<ConfigMap>(&secret.key).is_some()
        || serving.stored.is_some() && !serving.is_foreign()
        || compromised && is_reported_missing();
    has_traces && OutsideCa::in_use(world, &secret.key.namespace).is_none()
}
