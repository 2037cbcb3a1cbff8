//! Whether a machine that trusts a bundle would accept the server.

use std::time::Duration;

use jiff::Timestamp;
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::client::verify_server_name;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, RootCertStore};

use super::certificate::Bundle;

#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    Untrusted,
    Expired,
    NameMissing,
}

pub fn verify(chain: &Bundle, roots: &Bundle, host: &str, now: Timestamp) -> Result<(), Flaw> {
    let ders = |bundle: &Bundle| {
        Vec::from_iter(
            bundle
                .certificates
                .iter()
                .map(|c| CertificateDer::from(c.der.clone())),
        )
    };
    let (sent, trusted) = (ders(chain), ders(roots));
    let (leaf, links) = sent.split_first().ok_or(Flaw::Untrusted)?;
    let parsed = ParsedCertificate::try_from(leaf).map_err(|_| Flaw::Untrusted)?;
    if chain
        .certificates
        .first()
        .is_some_and(|leaf| leaf.not_after < now)
        || roots.not_after() < now
    {
        return Err(Flaw::Expired);
    }
    // Ignition takes a certificate that is itself in the bundle, as a self-signed one is.
    if !trusted.contains(leaf) {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(trusted);
        let time = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().unsigned_abs()));
        let algorithms = default_provider().signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(&parsed, &store, links, time, algorithms)
            .map_err(|error| match error {
                rustls::Error::InvalidCertificate(CertificateError::ExpiredContext { .. }) => {
                    Flaw::Expired
                }
                _ => Flaw::Untrusted,
            })?;
    }
    let name = ServerName::try_from(host).map_err(|_| Flaw::NameMissing)?;
    verify_server_name(&parsed, &name).map_err(|_| Flaw::NameMissing)
}
