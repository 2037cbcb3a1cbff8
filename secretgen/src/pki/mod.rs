//! The CA that pointers carry, and the certificate that the server shows.

mod authority;
mod certificate;
mod outside;
mod own;
mod ring;
mod serving;
mod verify;
pub(crate) mod webhook;

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::World;
use kindling_schemas::kinds::{ConfigMap, Kind, Secret};
use kindling_schemas::lifetime::later;
use tracing::warn;

pub use self::certificate::{Bundle, Certificate};
pub use self::outside::OutsideCa;
pub use self::ring::{CaUse, RotateError, RotationRefused, authorities, check_rotation, rotate};
pub use self::verify::{Flaw, verify};
use crate::Options;
use crate::plan::{Plan, Verdict};

/// Expiry comes with no change to any object.
const RECHECK: SignedDuration = SignedDuration::from_mins(1);

/// What every BootConfig needs to know of the certificates.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Certificates {
    /// What goes into pointers.
    pub(crate) bundle: Option<Bundle>,
    /// The epoch of new tokens. Under Kindling's own CA, those of an earlier one are replaced.
    pub(crate) epoch: i64,
    /// The fingerprints of the CAs with which a pointer verifies the server.
    pub(crate) accepted: BTreeSet<String>,
    /// Whether machines will accept the server. `None` until that is known.
    pub(crate) health: Option<Verdict>,
}

pub(crate) fn plan(
    state: &mut Certificates,
    options: &Options,
    world: &World,
    now: Timestamp,
    fleet_is_complete: bool,
) -> Plan {
    state.bundle = read_bundle(options, world);
    let mut recheck = later(now, RECHECK);
    let mut accepted: BTreeSet<_> = state
        .bundle
        .iter()
        .flat_map(|b| &b.certificates)
        .map(|ca| ca.sha256.clone())
        .collect();
    let mut trouble = None;
    let mut note = None;
    let published = world.get::<ConfigMap>(&options.ca_key());
    state.epoch = published.map_or(0, |map| ring::epoch(&map.meta));
    if options.ca_from.is_some() {
        note = outside::announce(options, world, state.bundle.as_ref());
        // While a new CA is being brought in, the bundle has CAs that do not verify the server.
        if let (Some(chain), Some(bundle)) = (serving_chain(options, world), &state.bundle) {
            let host = options.url.host();
            let verifying = bundle
                .certificates
                .iter()
                .filter(|ca| verify(&chain, &Bundle::of(ca), &host, now).is_ok());
            accepted = verifying.map(|ca| ca.sha256.clone()).collect();
        }
    } else {
        match own::plan(options, world, now, fleet_is_complete) {
            // Half-way through a change, the pieces need not fit, and the whole fleet need not be told so.
            Ok(own::Step::Write(write)) => {
                state.accepted.extend(accepted);
                return Plan::writing([write]);
            }
            Ok(own::Step::Settled {
                linked,
                recheck: due,
            }) => {
                accepted.extend(linked);
                recheck = due.map_or(recheck, |due| due.min(recheck));
            }
            Err(verdict) => trouble = Some(verdict),
        }
    }
    let health = trouble.unwrap_or_else(|| health(state.bundle.as_ref(), options, world, now));
    if !health.holds && state.health.as_ref() != Some(&health) {
        warn!(reason = &*health.reason, "{}", health.message);
    }
    (state.health, state.accepted) = (Some(health), accepted);
    Plan {
        recheck: Some(recheck),
        ..Plan::writing(note)
    }
}

/// The fingerprints of the earlier CAs that a link leads from.
pub(crate) fn linked(options: &Options, world: &World, now: Timestamp) -> Vec<String> {
    let secret = world
        .get::<Secret>(&options.ca_key())
        .filter(|_| options.ca_from.is_none());
    let ring = secret.and_then(|secret| ring::Ring::load(&secret).ok());
    ring.iter()
        .flat_map(|ring| ring.accepted(now))
        .map(|ca| ca.sha256.clone())
        .collect()
}

fn serving_chain(options: &Options, world: &World) -> Option<Bundle> {
    Bundle::parse(
        world
            .get::<Secret>(&options.serving_secret)?
            .body
            .data
            .get("tls.crt")?,
    )
}

impl Certificates {
    /// Whether a pointer with these CAs, given as fingerprints with commas between them, verifies the server.
    pub(crate) fn accepts(&self, fingerprints: &str) -> bool {
        fingerprints.split(',').any(|ca| self.accepted.contains(ca))
    }
}

pub(crate) fn read_bundle(options: &Options, world: &World) -> Option<Bundle> {
    let source = options.bundle();
    match source.kind {
        Kind::Secret => Bundle::parse(
            world
                .get::<Secret>(&source.object)?
                .body
                .data
                .get(&source.key)?,
        ),
        _ => Bundle::parse(
            world
                .get::<ConfigMap>(&source.object)?
                .body
                .data
                .get(&source.key)?,
        ),
    }
}

fn health(bundle: Option<&Bundle>, options: &Options, world: &World, now: Timestamp) -> Verdict {
    let (source, serving, host) = (
        options.bundle(),
        &options.serving_secret,
        options.url.host(),
    );
    let Some(bundle) = bundle else {
        return Verdict::no(
            "CANotFound",
            format!("{source} holds no PEM certificate; create it, or correct --ca-from"),
        );
    };
    let Some(chain) = serving_chain(options, world) else {
        let message = format!(
            "there is no certificate in Secret {serving} to check; --tls-secret names the server's"
        );
        return Verdict::yes("NotChecked", message);
    };
    let certificate = format!("the certificate in Secret {serving}");
    match verify(&chain, bundle, &host, now) {
        Ok(()) => Verdict::yes("Verified", ""),
        Err(Flaw::Expired) => Verdict::no(
            "CertificateExpired",
            format!(
                "{certificate}, or its CA, has expired or is not valid yet; renew it, or correct the clock"
            ),
        ),
        Err(Flaw::NameMissing) => Verdict::no(
            "NameMissing",
            format!("{certificate} does not name {host}; add it there, or correct --url"),
        ),
        Err(Flaw::Untrusted) if verify::is_too_large(&chain) => Verdict::no(
            "CertificateUntrusted",
            format!(
                "{certificate} has more than the 64 KiB that Ignition takes, with its chain; give it fewer names"
            ),
        ),
        Err(Flaw::Untrusted) => Verdict::no(
            "CertificateUntrusted",
            format!("{source} does not verify {certificate}; add its issuer to the bundle"),
        ),
    }
}
