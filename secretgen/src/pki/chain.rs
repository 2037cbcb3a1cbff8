//! The contents of the CA's Secret: the current CA, and the earlier ones that lead to it.
//!
//! At a rotation the old CA cross-signs the new one, and its own key is then discarded. A server that sends
//! the cross-signed certificate is accepted by pointers with either CA.

use jiff::{SignedDuration, Timestamp};

use super::authority::{CertifiedKey, PkiError};
use super::certificate::{Certificate, to_pem};
use super::tls_secret::{PemData, TlsSecret};

/// Go checks at most 100 signatures in a chain, and one of them is that of the server's own certificate.
pub(super) const MAX_CROSS_CERTS: usize = 99;
pub(super) const CROSS_CERTS: &str = "links.crt";
pub(super) const RETIRED: &str = "retired.crt";

/// An earlier CA, and its signature on the one that followed it.
pub(super) struct RetiredCa {
    pub(super) ca: Certificate,
    pub(super) cross_cert: Certificate,
}

pub(super) struct CaChain {
    pub(super) current: CertifiedKey,
    /// The newest comes first.
    retired: Vec<RetiredCa>,
}

impl CaChain {
    pub(super) fn load(secret: &TlsSecret) -> Result<Self, PkiError> {
        let current = CertifiedKey::load(secret)?;
        if !current.certificate.is_ca {
            return Err(PkiError::NotCa);
        }
        let list = |key| {
            secret
                .certificates(key)
                .into_iter()
                .flat_map(|bundle| bundle.certificates)
        };
        let mut retired = Vec::<RetiredCa>::new();
        for (ca, cross_cert) in list(RETIRED).zip(list(CROSS_CERTS)).take(MAX_CROSS_CERTS) {
            // Someone may have put another CA in by hand, which the earlier ones have not signed.
            let successor = retired
                .last()
                .map_or(&current.certificate, |newer| &newer.ca);
            if cross_cert.public_key != successor.public_key {
                break;
            }
            retired.push(RetiredCa { ca, cross_cert });
        }
        Ok(Self { current, retired })
    }

    /// Returns the earlier CAs, down to the oldest with which a machine can still verify the server.
    ///
    /// The others stay in the Secret, since it may be the clock that is wrong.
    pub(super) fn reachable(&self, now: Timestamp) -> &[RetiredCa] {
        let unbroken = self
            .retired
            .iter()
            .take_while(|old| old.cross_cert.is_valid_at(now))
            .count();
        let oldest = self.retired[..unbroken]
            .iter()
            .rposition(|old| old.ca.is_valid_at(now));
        &self.retired[..oldest.map_or(0, |index| index + 1)]
    }

    /// Returns the earlier CAs with which a machine verifies the server.
    pub(super) fn accepted(&self, now: Timestamp) -> impl Iterator<Item = &Certificate> {
        let with_depth = self.reachable(now).iter().map(|old| &old.ca).zip(1..);
        with_depth
            .filter(move |(ca, depth)| ca.is_valid_at(now) && *depth <= ca.max_intermediates)
            .map(|(ca, _)| ca)
    }

    /// Generates the next CA, and returns the Secret's data after the rotation.
    pub(super) fn rotate(
        &self,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<PemData, PkiError> {
        let (next, cross_cert) = CertifiedKey::new_ca(now, lifetime, Some(&self.current))?;
        let kept = || self.retired.iter().take(MAX_CROSS_CERTS - 1);
        let cross_certs = cross_cert.iter().chain(kept().map(|old| &old.cross_cert));
        let retired = [&self.current.certificate]
            .into_iter()
            .chain(kept().map(|old| &old.ca));
        let mut data = next.secret_data([]);
        data.extend([
            (CROSS_CERTS, to_pem(cross_certs)),
            (RETIRED, to_pem(retired)),
        ]);
        Ok(data)
    }
}
