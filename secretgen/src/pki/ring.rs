//! The CA Secret: the present CA, and the links by which machines that hold an older one still verify it.
//!
//! At a rotation the old CA signs the new one's key, and its own key is then thrown away. A server that
//! sends that link is accepted by pointers with either CA.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::{BootConfig, ConfigMap, Data, Kind, Object, Secret};
use kindling_schemas::{Key, Meta, World, Write, names};
use serde_json::{Value, json};

use super::authority::{Identity, PkiError};
use super::certificate::{Bundle, Certificate};
use super::outside::OutsideCa;

/// Go checks at most 100 signatures in a chain, and one of them is that of the server's own certificate.
const MAX_LINKS: usize = 99;
const LINKS: &str = "links.crt";
const RETIRED: &str = "retired.crt";
/// On the CA's Secret and ConfigMap. See [`kindling_schemas::token::Mint::epoch`].
pub(super) const EPOCH: &str = "kindling.dev/epoch";

pub(super) fn epoch(meta: &Meta) -> i64 {
    meta.annotation(EPOCH)
        .and_then(|text| text.parse().ok())
        .unwrap_or_default()
}

/// An earlier CA, and its signature on the one that followed it.
pub(super) struct Retired {
    pub(super) ca: Certificate,
    pub(super) link: Certificate,
}

pub(super) struct Ring {
    pub(super) ca: Identity,
    /// Newest first.
    pub(super) retired: Vec<Retired>,
}

impl Ring {
    pub(super) fn load(secret: &Object<Secret>) -> Result<Self, PkiError> {
        let ca = Identity::load(&secret.body.data)?;
        if !ca.certificate.is_ca {
            return Err(PkiError::NotCa);
        }
        let list = |key| {
            secret
                .body
                .data
                .get(key)
                .and_then(Bundle::parse)
                .map(|b| b.certificates)
                .unwrap_or_default()
        };
        let mut retired = Vec::<Retired>::new();
        for (old, link) in list(RETIRED).into_iter().zip(list(LINKS)).take(MAX_LINKS) {
            // Someone may have put another CA in by hand, which the links then do not lead to.
            let successor = retired.last().map_or(&ca.certificate, |newer| &newer.ca);
            if link.public_key != successor.public_key {
                break;
            }
            retired.push(Retired { ca: old, link });
        }
        Ok(Self { ca, retired })
    }

    /// The earlier CAs down to the oldest with which a machine can still verify the server.
    ///
    /// The others stay in the Secret, since it may be the clock that is wrong.
    pub(super) fn reachable(&self, now: Timestamp) -> &[Retired] {
        let linked = self
            .retired
            .iter()
            .take_while(|old| old.link.is_valid_at(now))
            .count();
        let oldest = self.retired[..linked]
            .iter()
            .rposition(|old| old.ca.is_valid_at(now));
        &self.retired[..oldest.map_or(0, |index| index + 1)]
    }

    /// The earlier CAs with which a machine verifies the server.
    pub(super) fn accepted(&self, now: Timestamp) -> impl Iterator<Item = &Certificate> {
        let with_depth = self.reachable(now).iter().map(|old| &old.ca).zip(1..);
        with_depth
            .filter(move |(ca, depth)| ca.is_valid_at(now) && *depth <= ca.max_intermediates)
            .map(|(ca, _)| ca)
    }

    /// The Secret's data after a rotation.
    pub(super) fn rotated(
        &self,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<Value, PkiError> {
        let (next, link) = Identity::new_ca(now, lifetime, Some(&self.ca))?;
        let links = link.iter().chain(self.retired.iter().map(|old| &old.link));
        let retired = [&self.ca.certificate]
            .into_iter()
            .chain(self.retired.iter().map(|old| &old.ca));
        let mut data = tls_data(&next.certificate.pem(), &next);
        data[LINKS] = Data::encode(
            links
                .take(MAX_LINKS)
                .map(Certificate::pem)
                .collect::<String>(),
        );
        data[RETIRED] = Data::encode(
            retired
                .take(MAX_LINKS)
                .map(Certificate::pem)
                .collect::<String>(),
        );
        Ok(data)
    }
}

pub(super) fn tls_data(chain: &str, identity: &Identity) -> Value {
    json!({"tls.crt": Data::encode(chain), "tls.key": Data::encode(identity.key_pem())})
}

pub(super) fn put_tls_secret(world: &World, key: &Key, mut object: Value) -> Write {
    if let Some(secret) = world.get::<Secret>(key) {
        return Write::patch(&secret, object);
    }
    object["type"] = "kubernetes.io/tls".into();
    object["metadata"]["labels"] = json!({names::MANAGED_BY: names::KINDLING});
    Write::create(Kind::Secret, key, object)
}

#[derive(Debug, thiserror::Error)]
pub enum RotateError {
    #[error(
        "Kindling keeps no CA in namespace {0}; check --system-namespace. An outside CA is rotated by its owner"
    )]
    NoCa(String),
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
        "Ignition follows at most {MAX_LINKS} cross-signed certificates, so one more rotation would strand the \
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
        .nth(MAX_LINKS)
    {
        Some(oldest)
            if !compromised && oldest.not_after.is_some() && !oldest.holders.is_empty() =>
        {
            Err(RotationRefused::ChainTooLong(oldest.sha256))
        }
        _ => Ok(()),
    }
}

/// The write that begins a rotation. The controller does the rest.
pub fn rotate(
    world: &World,
    system_namespace: &str,
    compromised: bool,
    now: Timestamp,
) -> Result<Write, RotateError> {
    let key = Key::new(system_namespace, names::CA);
    let secret = world.get::<Secret>(&key);
    let serving = world.get::<Secret>(&key.sibling(names::SERVING_SECRET));
    let traces =
        world.get::<ConfigMap>(&key).is_some() || serving.is_some_and(|secret| is_ours(&secret));
    let awaited = || {
        world.all::<BootConfig>().any(|config| {
            let condition = config.body.status.condition("CertificateValid");
            compromised && condition.is_some_and(|it| it.reason == "CAMissing")
        })
    };
    if secret.is_none() && !traces && !awaited()
        || OutsideCa::in_use(world, system_namespace).is_some()
    {
        return Err(RotateError::NoCa(system_namespace.into()));
    }
    let unusable =
        |error: PkiError| RotateError::Unusable(key.clone(), format!("is unusable: {error}"));
    let ring = secret.as_ref().map(|secret| Ring::load(secret));
    // As long as the last one that Kindling made, so that the controller's --ca-lifetime holds here too.
    let last = ring
        .as_ref()
        .and_then(|ring| ring.as_ref().ok())
        .map(|ring| &ring.ca.certificate);
    let lifetime = last
        .filter(|ca| ca.is_kindlings())
        .map_or(crate::options::CA_LIFETIME, Certificate::lifetime);
    if !compromised {
        let ring = ring
            .ok_or_else(|| RotateError::Unusable(key.clone(), "is gone".into()))?
            .map_err(unusable)?;
        return Ok(put_tls_secret(
            world,
            &key,
            json!({"data": ring.rotated(now, lifetime).map_err(unusable)?}),
        ));
    }
    let (ca, _) = Identity::new_ca(now, lifetime, None).map_err(unusable)?;
    let mut data = tls_data(&ca.certificate.pem(), &ca);
    (data[LINKS], data[RETIRED]) = ("".into(), "".into());
    let known = world
        .get::<ConfigMap>(&key)
        .map(|map| epoch(&map.meta))
        .max(secret.map(|secret| epoch(&secret.meta)));
    let epoch = now
        .as_second()
        .max(known.unwrap_or_default().saturating_add(1))
        .to_string();
    Ok(put_tls_secret(
        world,
        &key,
        json!({"metadata": {"annotations": {EPOCH: epoch}}, "data": data}),
    ))
}

pub(super) fn is_ours(secret: &Object<Secret>) -> bool {
    secret.meta.label(names::MANAGED_BY) == Some(names::KINDLING)
}

/// A CA, and who may still hold it.
pub struct CaUse {
    pub sha256: String,
    /// `None` for a CA of which only the fingerprint is left.
    pub not_after: Option<Timestamp>,
    pub current: bool,
    /// The BootConfigs with a live token that was issued under it.
    pub holders: Vec<Key>,
}

/// Lists the CAs in use, those that they are linked to, and any other that a live token was issued under.
pub fn authorities(world: &World, system_namespace: &str, now: Timestamp) -> Vec<CaUse> {
    let mut holders = BTreeMap::<String, Vec<Key>>::new();
    for config in world.all::<BootConfig>() {
        let live = config
            .body
            .token
            .iter()
            .flat_map(|state| state.live_mints());
        for sha256 in BTreeSet::from_iter(live.flat_map(|token| token.ca.split(','))) {
            holders
                .entry(sha256.into())
                .or_default()
                .push(config.meta.key.clone());
        }
    }
    let mut uses = Vec::new();
    let mut add = |sha256: &str, not_after, current| {
        uses.push(CaUse {
            sha256: sha256.into(),
            not_after: Some(not_after),
            current,
            holders: holders.remove(sha256).unwrap_or_default(),
        });
    };
    if let Some(outside) = OutsideCa::in_use(world, system_namespace) {
        for (sha256, not_after) in &outside.certificates {
            add(sha256, *not_after, true);
        }
    } else if let Some(secret) = world.get::<Secret>(&Key::new(system_namespace, names::CA))
        && let Ok(ring) = Ring::load(&secret)
    {
        add(
            &ring.ca.certificate.sha256,
            ring.ca.certificate.not_after,
            true,
        );
        for ca in ring.accepted(now) {
            add(&ca.sha256, ca.not_after, false);
        }
    }
    uses.extend(holders.into_iter().map(|(sha256, holders)| CaUse {
        sha256,
        not_after: None,
        current: false,
        holders,
    }));
    uses
}
