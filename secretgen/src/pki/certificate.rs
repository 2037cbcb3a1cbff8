//! Reads certificates, and writes them as PEM.

use std::collections::BTreeSet;
use std::net::IpAddr;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use kindling_schemas::lifetime::later;
use kindling_schemas::sha256_hex;
use pem::{EncodeConfig, LineEnding, Pem};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate, X509Version};

const TAG: &str = "CERTIFICATE";
/// A machine checks the dates of Kindling's certificates before anything has set its clock.
pub(super) const BACKDATE: SignedDuration = SignedDuration::from_hours(24 * 365);

/// The parts of an X.509 certificate that Kindling looks at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    pub(crate) der: Vec<u8>,
    /// The fingerprint, in hexadecimal.
    pub sha256: String,
    /// The subject's distinguished name, such as `CN=Kindling server`.
    pub subject: String,
    pub(super) issuer: String,
    pub(super) not_before: Timestamp,
    /// When it expires.
    pub not_after: Timestamp,
    pub(crate) is_ca: bool,
    /// Whether its extensions let it vouch for a server, by Go's rules.
    pub(super) may_sign: bool,
    /// How many certificates may stand between it and a server's.
    pub(super) max_intermediates: usize,
    /// The DNS names and IP addresses that it is for.
    pub names: BTreeSet<String>,
    pub(crate) public_key: Vec<u8>,
}

impl Certificate {
    /// Returns `None` if the bytes are not a certificate.
    pub fn from_der(der: &[u8]) -> Option<Self> {
        let (_, parsed) = X509Certificate::from_der(der).ok()?;
        let name = |name: &GeneralName| match name {
            GeneralName::DNSName(name) => Some(name.to_string()),
            GeneralName::IPAddress(bytes) => (<[u8; 4]>::try_from(*bytes).map(IpAddr::from))
                .or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from))
                .map(|address| address.to_string())
                .ok(),
            _ => None,
        };
        let names = parsed.subject_alternative_name().ok().flatten();
        let key_usage = parsed.key_usage().ok().flatten();
        let purposes = parsed.extended_key_usage().ok().flatten();
        let constraints = parsed.basic_constraints().ok().flatten();
        let path_length = constraints.and_then(|it| it.value.path_len_constraint);
        Some(Self {
            issuer: parsed.issuer().to_string(),
            may_sign: (parsed.is_ca() || parsed.version() == X509Version::V1)
                && key_usage.is_none_or(|usage| usage.value.key_cert_sign())
                && purposes.is_none_or(|it| it.value.server_auth || it.value.any),
            max_intermediates: path_length.map_or(usize::MAX, |length| length as usize),
            der: der.into(),
            sha256: sha256_hex(der),
            subject: parsed.subject().to_string(),
            not_before: Timestamp::from_second(parsed.validity().not_before.timestamp())
                .unwrap_or(Timestamp::MIN),
            not_after: Timestamp::from_second(parsed.validity().not_after.timestamp())
                .unwrap_or(Timestamp::MAX),
            is_ca: parsed.is_ca(),
            names: names
                .iter()
                .flat_map(|names| &names.value.general_names)
                .filter_map(name)
                .collect(),
            public_key: parsed.public_key().raw.into(),
        })
    }

    /// Returns whether its subject is one that Kindling gives.
    pub fn is_kindlings(&self) -> bool {
        self.subject.starts_with("CN=Kindling ")
    }

    pub(super) fn is_valid_at(&self, now: Timestamp) -> bool {
        (self.not_before..=self.not_after).contains(&now)
    }

    /// Returns when it was made, which for Kindling's certificates is not when their validity starts.
    pub(super) fn issued(&self) -> Timestamp {
        if !self.is_kindlings() {
            return self.not_before;
        }
        let in_name = self.subject.split(' ').find_map(|word| word.parse().ok());
        in_name.unwrap_or(later(self.not_before, BACKDATE))
    }

    pub(super) fn lifetime(&self) -> SignedDuration {
        self.not_after.duration_since(self.issued())
    }

    /// Returns the time at which a third of its life is left.
    pub(super) fn renew_at(&self) -> Timestamp {
        later(
            self.not_after,
            SignedDuration::from_secs(-(self.lifetime().as_secs().max(0) / 3)),
        )
    }

    /// The text has nothing after its last line, since Ignition ends the boot on even a blank one.
    pub(crate) fn pem(&self) -> String {
        pem::encode_config(
            &Pem::new(TAG, &*self.der),
            EncodeConfig::new().set_line_ending(LineEnding::LF),
        )
    }
}

pub(super) fn to_pem<'a>(certificates: impl IntoIterator<Item = &'a Certificate>) -> String {
    certificates.into_iter().map(Certificate::pem).collect()
}

/// One or more certificates, each once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bundle {
    /// The certificates, in the order of the text.
    pub certificates: Vec<Certificate>,
}

impl Bundle {
    pub(super) fn of(certificate: &Certificate) -> Self {
        Self {
            certificates: vec![certificate.clone()],
        }
    }

    /// Reads PEM text. Comments and other blocks are left out, so a private key in the same file goes no further.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut certificates = Vec::new();
        for block in pem::parse_many(text)
            .ok()?
            .iter()
            .filter(|block| block.tag() == TAG)
        {
            let certificate = Certificate::from_der(block.contents())?;
            if !certificates.contains(&certificate) {
                certificates.push(certificate);
            }
        }
        (!certificates.is_empty()).then_some(Self { certificates })
    }

    /// Returns the certificates as one PEM text.
    pub fn to_pem(&self) -> String {
        to_pem(&self.certificates)
    }

    /// Returns each certificate as PEM, as a pointer takes them.
    pub(crate) fn pems(&self) -> Vec<String> {
        self.certificates.iter().map(Certificate::pem).collect()
    }

    pub(crate) fn fingerprints(&self) -> String {
        self.certificates
            .iter()
            .map(|certificate| &certificate.sha256)
            .join(",")
    }

    /// Returns when the last of them expires.
    pub(crate) fn not_after(&self) -> Timestamp {
        self.certificates
            .iter()
            .map(|certificate| certificate.not_after)
            .max()
            .unwrap_or_default()
    }
}
