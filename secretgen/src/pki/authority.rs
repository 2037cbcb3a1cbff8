//! Kindling's own CA, and the certificates that it signs.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::Data;
use kindling_schemas::lifetime::later;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, SerialNumber,
};
use time::OffsetDateTime;

use super::certificate::{BACKDATE, Bundle, Certificate};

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
pub(crate) struct Identity {
    pub(crate) certificate: Certificate,
    key: KeyPair,
}

impl Identity {
    /// From the keys of a TLS Secret.
    pub(crate) fn load(data: &Data) -> Result<Self, PkiError> {
        Self::load_from(data, "tls.crt", "tls.key")
    }

    pub(super) fn load_from(data: &Data, certificate: &str, key: &str) -> Result<Self, PkiError> {
        let chain = data.get(certificate).and_then(Bundle::parse);
        let certificate = chain
            .and_then(|chain| chain.certificates.into_iter().next())
            .ok_or(PkiError::NoCertificate)?;
        let blocks = data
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

    pub(crate) fn key_pem(&self) -> String {
        self.key.serialize_pem()
    }

    /// With the link from its predecessor, if it has one: the same name and key, signed by that.
    pub(crate) fn new_ca(
        now: Timestamp,
        lifetime: SignedDuration,
        predecessor: Option<&Self>,
    ) -> Result<(Self, Option<Certificate>), PkiError> {
        let key = KeyPair::generate()?;
        // A name of its own, so that a verifier never takes one CA for another.
        let name = format!("Kindling CA {now:.0} {}", hex::encode(random::<4>()?));
        let mut params = params(&name, BTreeSet::new(), now, later(now, lifetime))?;
        // Pointers hold a CA for good, so it must be valid even if it was made by a clock that ran ahead.
        params.not_before = OffsetDateTime::UNIX_EPOCH;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let certificate = read(&params.self_signed(&key)?)?;
        let link = predecessor.map(|old| {
            params.serial_number = Some(SerialNumber::from_slice(&random::<16>()?));
            // It can never be made again, so it depends on no clock. The CA in a pointer ends that pointer's use.
            params.not_after = date(Timestamp::MAX)?;
            params.use_authority_key_identifier_extension = true;
            read(&params.signed_by(&key, &old.issuer()?)?)
        });
        Ok((Self { certificate, key }, link.transpose()?))
    }

    /// A serving certificate, which never outlives this CA.
    pub(crate) fn issue(
        &self,
        names: BTreeSet<String>,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<Self, PkiError> {
        // It signs once for each fetch, which with the default curve, P-384, costs several times as much.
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

    fn issuer(&self) -> Result<Issuer<'_, &KeyPair>, PkiError> {
        Ok(Issuer::from_ca_cert_der(
            &self.certificate.der.as_slice().into(),
            &self.key,
        )?)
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

fn random<const N: usize>() -> Result<[u8; N], PkiError> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| PkiError::NoRandomness)?;
    Ok(bytes)
}

fn read(signed: &rcgen::Certificate) -> Result<Certificate, PkiError> {
    Certificate::from_der(signed.der()).ok_or(PkiError::NoCertificate)
}
