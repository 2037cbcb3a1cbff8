//! Which names and cross-signed certificates the server must present.
//!
//! Whoever may edit a BootConfig can write anything into its token state. So that state only chooses among
//! the names and CAs that the system namespace has on record, and cannot make the choice go back and forth.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use itertools::Itertools;
use jiff::Timestamp;
use kindling_schemas::lifetime::later;
use rustls::pki_types::ServerName;

use super::chain::RetiredCa;
use super::inputs::CertificateInputs;
use super::tls_secret::TLS_CERT;
use crate::options::Options;

/// This annotation of the CA's Secret lists every host that `--url` has had, with commas between them.
pub(super) const HOSTS: &str = "kindling.dev/hosts";
/// This annotation of the serving Secret holds a time before which nothing is taken out of the Secret.
pub(super) const KEEP_UNTIL: &str = "kindling.dev/keep-until";
const MAX_HOSTS: usize = 32;

/// What the serving Secret must cover for every live pointer to verify the server.
pub(super) struct Coverage {
    pub(super) names: BTreeSet<String>,
    /// The server sends this many cross-signed certificates, from the newest.
    pub(super) depth: usize,
    /// This is true if a token has brought back a name or a cross-signed certificate that had been dropped.
    pub(super) revives: bool,
}

fn is_host(name: &str) -> bool {
    ServerName::try_from(name).is_ok()
}

/// Returns the hosts on record, in the form in which a certificate gives them back.
fn recorded_hosts(inputs: &CertificateInputs) -> BTreeSet<String> {
    inputs
        .ca
        .annotation(HOSTS)
        .unwrap_or_default()
        .split(',')
        .map(str::trim)
        .filter(|host| is_host(host))
        .map(|host| match host.parse::<IpAddr>() {
            Ok(address) => address.to_string(),
            Err(_) => host.to_ascii_lowercase(),
        })
        .collect()
}

/// Returns the new value of [`HOSTS`], unless the host of `--url` is on record already.
pub(super) fn hosts_to_record(inputs: &CertificateInputs, options: &Options) -> Option<String> {
    let host = options.url.host();
    let mut earlier = recorded_hosts(inputs);
    if earlier.contains(&host) || !is_host(&host) {
        return None;
    }
    // Release 0.1.0 kept no record, so the certificate that it issued stands in for one.
    if earlier.is_empty()
        && let Some(chain) = inputs.serving.certificates(TLS_CERT)
        && let Some(leaf) = chain.certificates.into_iter().next()
        && leaf.is_kindlings()
    {
        earlier = leaf.names;
        earlier.retain(|name| *name != host && is_host(name));
    }
    let uses = inputs
        .live_issuances()
        .flat_map(|token| BTreeSet::from_iter(&token.hosts))
        .counts();
    let mut hosts = Vec::from_iter(earlier);
    hosts.sort_by_key(|name| Reverse(uses.get(name).copied()));
    hosts.insert(0, host);
    hosts.truncate(MAX_HOSTS);
    Some(hosts.join(","))
}

impl Coverage {
    pub(super) fn needed(
        inputs: &CertificateInputs,
        options: &Options,
        retired: &[RetiredCa],
        now: Timestamp,
    ) -> Self {
        let hosts = recorded_hosts(inputs);
        let mut names: BTreeSet<_> = options
            .sans
            .iter()
            .cloned()
            .chain([options.url.host()])
            .collect();
        // A token that is being issued right now is not on record yet.
        let is_recent = |old: &&RetiredCa| now < later(old.cross_cert.issued(), options.keep_links);
        let recent = retired.iter().take_while(is_recent).count();

        let depths: BTreeMap<_, _> = retired.iter().map(|old| &old.ca.sha256).zip(1..).collect();
        let mut used_hosts = BTreeSet::new();
        let mut depth = recent;
        for token in inputs.live_issuances() {
            used_hosts.extend(token.hosts.iter().filter_map(|host| hosts.get(host)));
            depth = depth.max(depths.get(&token.ca).copied().unwrap_or(0));
        }
        used_hosts.retain(|host| !names.contains(*host));

        // If the Secret is gone, it may have covered anything.
        let mut held_hosts = BTreeSet::from_iter(&hosts);
        let mut held_depth = retired.len();
        if let Some(chain) = inputs.serving.certificates(TLS_CERT)
            && let (Some(leaf), Some(last)) =
                (chain.certificates.first(), chain.certificates.last())
        {
            held_hosts.retain(|host| leaf.names.contains(*host));
            // The chain may lead on to a CA that has since expired, so its last issuer alone does not tell.
            let is_held = |old: &RetiredCa| {
                old.ca.subject == last.issuer || chain.certificates.contains(&old.cross_cert)
            };
            held_depth = retired
                .iter()
                .rposition(is_held)
                .map_or(0, |index| index + 1);
        }
        let revives = depth > held_depth.max(recent) || !used_hosts.is_subset(&held_hosts);
        let keep_until = inputs
            .serving
            .annotation(KEEP_UNTIL)
            .and_then(|time| time.parse::<Timestamp>().ok());
        if !inputs.fleet_is_complete || keep_until.is_some_and(|until| now < until) {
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
