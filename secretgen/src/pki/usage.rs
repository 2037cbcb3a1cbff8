//! Which machines may hold which CA, for `kindling ca`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kindling_schemas::kinds::BootConfig;
use kindling_schemas::{Key, World, names};

use super::chain::CaChain;
use super::outside::OutsideCa;
use super::tls_secret::TlsSecret;

/// A CA, and who may still hold it.
pub struct CaUse {
    /// The fingerprint of its certificate.
    pub sha256: String,
    /// When it expires. This is `None` for a CA that does not verify the server, or is another installation's.
    pub not_after: Option<Timestamp>,
    /// Whether new pointers carry it.
    pub current: bool,
    /// The BootConfigs with a live token that was issued under it.
    pub holders: Vec<Key>,
}

/// Lists the CAs in use, the earlier ones that have cross-signed them, and any other that a live token was issued under.
pub fn authorities(world: &World, system_namespace: &str, now: Timestamp) -> Vec<CaUse> {
    let mut holders = BTreeMap::<String, Vec<Key>>::new();
    for config in world.all::<BootConfig>() {
        let live = config.body.live_issuances();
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
    } else if let Ok(chain) = CaChain::load(&TlsSecret::read(
        world,
        Key::new(system_namespace, names::CA),
    )) {
        let current = &chain.current.certificate;
        add(&current.sha256, current.not_after, true);
        for ca in chain.accepted(now) {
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
