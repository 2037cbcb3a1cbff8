//! Loads and generates keys, and signs certificates with them. All of the controller's keys are made here.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::lifetime::later;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, SerialNumber,
};
use time::OffsetDateTime;

use super::certificate::{BACKDATE, Certificate, to_pem};
use super::tls_secret::{PemData, TLS_CERT, TLS_KEY, TlsSecret};

#[derive(Debug, thiserror::Error)]
pub(crate) enum PkiError {
    #[error("tls.crt holds no PEM certificate")]
    NoCertificate,
    #[error("tls.key holds no PEM private key")]
    NoKey,
    #[error("tls.key is not the key of tls.crt")]
    WrongKey,
    #[error("tls.crt is not a CA certificate")]
    NotCa,
    #[error("the system gave no random bytes")]
    NoRandomness,
    #[error("cannot sign: {0}")]
    Signing(#[from] rcgen::Error),
}

/// A certificate with its private key.
pub(super) struct CertifiedKey {
    pub(super) certificate: Certificate,
    key: KeyPair,
}

impl CertifiedKey {
    pub(super) fn load(secret: &TlsSecret) -> Result<Self, PkiError> {
        Self::load_from(secret, TLS_CERT, TLS_KEY)
    }

    pub(super) fn load_from(
        secret: &TlsSecret,
        certificate: &str,
        key: &str,
    ) -> Result<Self, PkiError> {
        let chain = secret.certificates(certificate);
        let certificate = chain
            .and_then(|chain| chain.certificates.into_iter().next())
            .ok_or(PkiError::NoCertificate)?;
        let blocks = secret
            .get(key)
            .and_then(|text| pem::parse_many(text).ok())
            .unwrap_or_default();
        let key = blocks
            .iter()
            .find_map(|block| KeyPair::try_from(block.contents()).ok())
            .ok_or(PkiError::NoKey)?;
        if key.subject_public_key_info() != certificate.public_key {
            return Err(PkiError::WrongKey);
        }
        Ok(Self { certificate, key })
    }

    pub(super) fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    /// Returns the keys of a TLS Secret that holds this certificate, followed by `cross_certs`.
    pub(super) fn secret_data<'a>(
        &'a self,
        cross_certs: impl IntoIterator<Item = &'a Certificate>,
    ) -> PemData {
        let chain = to_pem([&self.certificate].into_iter().chain(cross_certs));
        vec![(TLS_CERT, chain), (TLS_KEY, self.key_pem())]
    }

    /// Generates a CA. If there is a predecessor, it cross-signs the same name and key.
    pub(super) fn new_ca(
        now: Timestamp,
        lifetime: SignedDuration,
        predecessor: Option<&Self>,
    ) -> Result<(Self, Option<Certificate>), PkiError> {
        let key = KeyPair::generate()?;
        // Each CA has a name of its own, so that a verifier never takes one CA for another.
        let name = format!("Kindling CA {now:.0} {}", hex::encode(random::<4>()?));
        let mut params = params(&name, BTreeSet::new(), now, later(now, lifetime))?;
        // Pointers hold a CA for good, so it must be valid even if it was made by a clock that ran ahead.
        params.not_before = OffsetDateTime::UNIX_EPOCH;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let certificate = read(&params.self_signed(&key)?)?;
        let cross_cert = predecessor.map(|old| {
            params.serial_number = Some(SerialNumber::from_slice(&random::<16>()?));
            // It can never be made again, so it depends on no clock. The CA in a pointer ends that pointer's use.
            params.not_after = date(Timestamp::MAX)?;
            params.use_authority_key_identifier_extension = true;
            read(&params.signed_by(&key, &old.issuer()?)?)
        });
        Ok((Self { certificate, key }, cross_cert.transpose()?))
    }

    /// Generates a serving certificate, which never outlives this CA.
    pub(super) fn issue(
        &self,
        names: BTreeSet<String>,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<Self, PkiError> {
        // The server signs once for each fetch, and the default curve, P-384, would cost several times as much.
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let mut params = params(
            "Kindling server",
            names,
            now,
            later(now, lifetime).min(self.certificate.not_after),
        )?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        Ok(Self {
            certificate: read(&params.signed_by(&key, &self.issuer()?)?)?,
            key,
        })
    }

    fn issuer(&self) -> Result<Issuer<'_, &KeyPair>, rcgen::Error> {
        Issuer::from_ca_cert_der(&self.certificate.der.as_slice().into(), &self.key)
    }
}

fn date(time: Timestamp) -> Result<OffsetDateTime, rcgen::Error> {
    OffsetDateTime::from_unix_timestamp(time.as_second()).map_err(|_| rcgen::Error::Time)
}

fn params(
    name: &str,
    names: BTreeSet<String>,
    now: Timestamp,
    end: Timestamp,
) -> Result<CertificateParams, PkiError> {
    let mut params = CertificateParams::new(Vec::from_iter(names))?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.serial_number = Some(SerialNumber::from_slice(&random::<16>()?));
    params.not_before = date(later(now, -BACKDATE).max(Timestamp::UNIX_EPOCH))?;
    params.not_after = date(end)?;
    Ok(params)
}

/// Draws bytes that are fit for a key or a token.
pub(crate) fn random<const N: usize>() -> Result<[u8; N], PkiError> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| PkiError::NoRandomness)?;
    Ok(bytes)
}

fn read(signed: &rcgen::Certificate) -> Result<Certificate, PkiError> {
    Certificate::from_der(signed.der()).ok_or(PkiError::NoCertificate)
}
