//! Which names and cross-signed certificates the server must present.
//!
//! Whoever may edit a BootConfig can write anything into its token state. So that state only chooses among
//! the names and CAs that the system namespace has on record, and cannot make the choice go back and forth.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use jiff::Timestamp;
use kindling_schemas::World;
use kindling_schemas::kinds::{BootConfig, Object, Secret};
use kindling_schemas::lifetime::later;
use kindling_schemas::token::Mint;
use rustls::pki_types::ServerName;

use super::certificate::Bundle;
use super::ring::Retired;
use crate::Options;

/// This annotation of the CA's Secret lists every host that `--url` has had, with commas between them.
pub(super) const HOSTS: &str = "kindling.dev/hosts";
/// This annotation of the serving Secret holds a time before which nothing is taken out of the Secret.
pub(super) const KEEP_UNTIL: &str = "kindling.dev/keep-until";
const MAX_HOSTS: usize = 32;

/// What the serving Secret must cover for every live pointer to verify the server.
pub(super) struct Coverage {
    pub(super) names: BTreeSet<String>,
    /// How many cross-signed certificates to send, from the newest.
    pub(super) depth: usize,
    /// Whether a token has brought back a name or a cross-signed certificate that had been dropped.
    pub(super) revives: bool,
}

fn for_each_live_token(world: &World, mut visit: impl FnMut(&Mint)) {
    for config in world.all::<BootConfig>() {
        config
            .body
            .token
            .iter()
            .flat_map(|state| state.live_mints())
            .for_each(&mut visit);
    }
}

fn chain_of(secret: &Object<Secret>) -> Option<Bundle> {
    Bundle::parse(secret.body.data.get("tls.crt")?)
}

/// The hosts on record, in the form in which a certificate gives them back.
pub(super) fn recorded_hosts(ca: &Object<Secret>) -> BTreeSet<String> {
    let listed = ca.meta.annotation(HOSTS).unwrap_or_default().split(',');
    listed
        .map(str::trim)
        .filter(|host| ServerName::try_from(*host).is_ok())
        .map(|host| match host.parse::<IpAddr>() {
            Ok(address) => address.to_string(),
            Err(_) => host.to_ascii_lowercase(),
        })
        .collect()
}

/// The new value of [`HOSTS`], unless the host of `--url` is on record already.
pub(super) fn hosts_to_record(
    options: &Options,
    world: &World,
    ca: Option<&Object<Secret>>,
) -> Option<String> {
    let host = options.url.host();
    let mut earlier = ca.map(recorded_hosts).unwrap_or_default();
    if earlier.contains(&host) || ServerName::try_from(&*host).is_err() {
        return None;
    }
    // Release 0.1.0 kept no record, so the certificate that it issued stands in for one.
    if earlier.is_empty()
        && let Some(chain) = world
            .get::<Secret>(&options.serving_secret)
            .and_then(|it| chain_of(&it))
    {
        let leaf = chain
            .certificates
            .into_iter()
            .take(1)
            .filter(|leaf| leaf.is_kindlings());
        earlier.extend(leaf.flat_map(|leaf| leaf.names));
        earlier.retain(|name| *name != host && ServerName::try_from(&**name).is_ok());
    }
    let mut uses: BTreeMap<_, _> = earlier.into_iter().map(|name| (name, 0_usize)).collect();
    for_each_live_token(world, |token| {
        for name in BTreeSet::from_iter(&token.hosts) {
            if let Some(count) = uses.get_mut(name) {
                *count += 1;
            }
        }
    });
    let mut uses = Vec::from_iter(uses);
    uses.sort_by_key(|(_, count)| Reverse(*count));
    let hosts = [host]
        .into_iter()
        .chain(uses.into_iter().map(|(name, _)| name));
    Some(Vec::from_iter(hosts.take(MAX_HOSTS)).join(","))
}

impl Coverage {
    /// `hosts` and `retired` are all that a token may ask for.
    pub(super) fn needed(
        options: &Options,
        world: &World,
        hosts: &BTreeSet<String>,
        retired: &[Retired],
        fleet_is_complete: bool,
        now: Timestamp,
    ) -> Self {
        let mut names: BTreeSet<_> = options
            .sans
            .iter()
            .cloned()
            .chain([options.url.host()])
            .collect();
        // A token that is being issued right now is not on record yet.
        let recent = retired
            .iter()
            .take_while(|old| now < later(old.link.issued(), options.keep_links))
            .count();

        let depths: BTreeMap<_, _> = retired.iter().map(|old| &*old.ca.sha256).zip(1..).collect();
        let (mut used_hosts, mut used_depth) = (BTreeSet::new(), 0);
        for_each_live_token(world, |token| {
            used_hosts.extend(token.hosts.iter().filter_map(|host| hosts.get(host)));
            used_depth = used_depth.max(depths.get(&*token.ca).copied().unwrap_or(0));
        });
        used_hosts.retain(|host| !names.contains(*host));

        // If the Secret is gone, it may have covered anything.
        let (mut held_hosts, mut held_depth) = (BTreeSet::from_iter(hosts), retired.len());
        let secret = world.get::<Secret>(&options.serving_secret);
        if let Some(chain) = secret.as_deref().and_then(chain_of)
            && let (Some(leaf), Some(last)) =
                (chain.certificates.first(), chain.certificates.last())
        {
            held_hosts.retain(|host| leaf.names.contains(*host));
            // The chain may lead to a CA that has since expired or been forgotten.
            let is_held = |old: &Retired| {
                old.ca.subject == last.issuer || chain.certificates.contains(&old.link)
            };
            held_depth = retired
                .iter()
                .rposition(is_held)
                .map_or(0, |index| index + 1);
        }
        let revives = used_depth > held_depth.max(recent) || !used_hosts.is_subset(&held_hosts);
        let keep_until =
            secret.and_then(|it| it.meta.annotation(KEEP_UNTIL)?.parse::<Timestamp>().ok());
        let mut depth = used_depth.max(recent);
        if !fleet_is_complete || keep_until.is_some_and(|until| now < until) {
            used_hosts.extend(held_hosts);
            depth = depth.max(held_depth);
        }
        names.extend(used_hosts.into_iter().cloned());
        Self {
            names,
            depth,
            revives,
        }
    }
}
