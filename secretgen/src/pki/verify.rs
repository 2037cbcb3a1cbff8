//! Whether Ignition, given a bundle, would accept the server.
//!
//! Ignition verifies with Go's library. rustls checks the signatures here, but it takes any root on trust and
//! has other limits, so Go's further rules are applied first.

use std::time::Duration;

use jiff::Timestamp;
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, RootCertStore};

use super::certificate::{Bundle, Certificate};

/// Go refuses a TLS handshake message of more bytes than this.
const MAX_CHAIN_BYTES: usize = 65_536;
/// TLS 1.3 adds this many bytes to each certificate of a chain, and at most as many to the chain.
const FRAMING_BYTES: usize = 5;

/// Why a machine would refuse the server's certificate.
#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    /// No acceptable chain leads from the certificate to the bundle.
    Untrusted,
    /// The certificate or its CA has expired, or is not valid yet.
    Expired,
    /// The certificate is for other names.
    NameMissing,
}

/// Checks the `chain` that a server at `host` sends, as a machine that trusts `roots` does.
pub fn verify(chain: &Bundle, roots: &Bundle, host: &str, now: Timestamp) -> Result<(), Flaw> {
    let (leaf, intermediates) = chain.certificates.split_first().ok_or(Flaw::Untrusted)?;
    let der = CertificateDer::from(&*leaf.der);
    let parsed = ParsedCertificate::try_from(&der).map_err(|_| Flaw::Untrusted)?;
    if is_too_large(chain) {
        return Err(Flaw::Untrusted);
    }
    if !leaf.is_valid_at(now) {
        return Err(Flaw::Expired);
    }
    // Ignition takes a certificate that is itself in the bundle, as a self-signed one is.
    if !roots.certificates.contains(leaf) {
        let results = roots
            .certificates
            .iter()
            .map(|root| verify_path(&parsed, intermediates, root, now));
        let results = Vec::from_iter(results);
        if !results.contains(&Ok(())) {
            let expired = results.contains(&Err(Flaw::Expired));
            return Err(if expired {
                Flaw::Expired
            } else {
                Flaw::Untrusted
            });
        }
    }
    let name = ServerName::try_from(host).map_err(|_| Flaw::NameMissing)?;
    verify_server_name(&parsed, &name).map_err(|_| Flaw::NameMissing)
}

pub(super) fn is_too_large(chain: &Bundle) -> bool {
    let sizes = chain
        .certificates
        .iter()
        .map(|it| it.der.len() + FRAMING_BYTES);
    sizes.sum::<usize>() + FRAMING_BYTES > MAX_CHAIN_BYTES
}

fn verify_path(
    leaf: &ParsedCertificate,
    intermediates: &[Certificate],
    root: &Certificate,
    now: Timestamp,
) -> Result<(), Flaw> {
    let mut store = RootCertStore::empty();
    if !root.may_sign || store.add(CertificateDer::from(&*root.der)).is_err() {
        return Err(Flaw::Untrusted);
    }
    let intermediates: Vec<_> = intermediates
        .iter()
        .filter(|certificate| certificate.may_sign)
        .take(root.max_intermediates)
        .map(|certificate| CertificateDer::from(&*certificate.der))
        .collect();
    let time = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().unsigned_abs()));
    let algorithms = default_provider().signature_verification_algorithms.all;
    match verify_server_cert_signed_by_trust_anchor(leaf, &store, &intermediates, time, algorithms)
    {
        Ok(()) if root.is_valid_at(now) => Ok(()),
        Ok(())
        | Err(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext { .. })) => {
            Err(Flaw::Expired)
        }
        Err(_) => Err(Flaw::Untrusted),
    }
}
