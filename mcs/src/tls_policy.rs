//! Which TLS versions and ciphers to offer, as OpenShift's flags and security profiles state it.

use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::{CipherSuite, SupportedProtocolVersion};
use serde::Deserialize;
use serde_json::Value;
use tracing::warn;

/// Every TLS 1.2 suite that rustls has, which are those of OpenShift's Intermediate profile, with their IANA
/// and OpenSSL names.
const SUITES: [(CipherSuite, &str, &str); 6] = {
    use CipherSuite::*;
    [
        (
            TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
            "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
            "ECDHE-ECDSA-AES128-GCM-SHA256",
        ),
        (
            TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
            "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
            "ECDHE-ECDSA-AES256-GCM-SHA384",
        ),
        (
            TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
            "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305",
            "ECDHE-ECDSA-CHACHA20-POLY1305",
        ),
        (
            TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
            "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
            "ECDHE-RSA-AES128-GCM-SHA256",
        ),
        (
            TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
            "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
            "ECDHE-RSA-AES256-GCM-SHA384",
        ),
        (
            TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
            "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
            "ECDHE-RSA-CHACHA20-POLY1305",
        ),
    ]
};

/// The profiles that differ from the default.
#[derive(Deserialize)]
#[serde(tag = "type")]
enum SecurityProfile {
    Modern,
    Custom { custom: CustomProfile },
}

#[derive(Deserialize)]
struct CustomProfile {
    ciphers: Option<Vec<String>>,
    #[serde(rename = "minTLSVersion")]
    min_version: Option<String>,
}

/// The TLS versions and ciphers to offer.
///
/// TLS 1.3 is always offered with all its suites, as in Go. Nothing older than 1.2 is ever offered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsPolicy {
    tls12_suites: Vec<CipherSuite>,
}

impl Default for TlsPolicy {
    fn default() -> Self {
        Self::new(&[], "VersionTLS12")
    }
}

impl TlsPolicy {
    /// Reads the flags of OpenShift's server. As there, a mistake in either one discards both.
    pub fn new(ciphers: &[String], min_version: &str) -> Self {
        let ciphers: Vec<_> = ciphers
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
            .collect();
        let families = [
            "TLS_AES_",
            "TLS_CHACHA20_",
            "TLS_ECDHE_",
            "TLS_RSA_",
            "ECDHE-",
            "DHE-",
            "AES",
            "DES-",
        ];
        let known = ciphers
            .iter()
            .all(|name| families.iter().any(|family| name.starts_with(family)));
        match min_version {
            "VersionTLS13" if known => Self {
                tls12_suites: Vec::new(),
            },
            "VersionTLS10" | "VersionTLS11" | "VersionTLS12" if known => {
                let listed = |iana, openssl| {
                    ciphers
                        .iter()
                        .any(|name| name.starts_with(iana) || *name == openssl)
                };
                let kept = SUITES
                    .iter()
                    .filter(|(_, iana, openssl)| ciphers.is_empty() || listed(*iana, *openssl));
                Self {
                    tls12_suites: kept.map(|(suite, ..)| *suite).collect(),
                }
            }
            _ => {
                warn!(
                    "the TLS ciphers or minimum version are not known; using the Intermediate profile"
                );
                Self::default()
            }
        }
    }

    /// Reads the `tlsSecurityProfile` of OpenShift's APIServer object.
    pub fn of_profile(profile: &Value) -> Self {
        match SecurityProfile::deserialize(profile) {
            Ok(SecurityProfile::Modern) => Self::new(&[], "VersionTLS13"),
            Ok(SecurityProfile::Custom { custom }) => Self::new(
                &custom.ciphers.unwrap_or_default(),
                custom.min_version.as_deref().unwrap_or("VersionTLS12"),
            ),
            Err(_) => Self::default(),
        }
    }

    pub(crate) fn provider(&self) -> CryptoProvider {
        let mut provider = default_provider();
        provider
            .cipher_suites
            .retain(|suite| suite.tls13().is_some() || self.tls12_suites.contains(&suite.suite()));
        provider
    }

    pub(crate) fn versions(&self) -> &'static [&'static SupportedProtocolVersion] {
        static NEWEST: &[&SupportedProtocolVersion] = &[&rustls::version::TLS13];
        if self.tls12_suites.is_empty() {
            NEWEST
        } else {
            rustls::ALL_VERSIONS
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn suites(ciphers: &[&str], min_version: &str) -> Vec<CipherSuite> {
        TlsPolicy::new(
            &ciphers.iter().map(ToString::to_string).collect::<Vec<_>>(),
            min_version,
        )
        .tls12_suites
    }

    #[test]
    fn flags_and_profiles_narrow_the_offer_and_a_mistake_gives_the_default() {
        let chacha = [CipherSuite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256];
        let listed = [
            "TLS_AES_128_GCM_SHA256",
            "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
            "TLS_RSA_WITH_AES_128_CBC_SHA",
        ];
        assert_eq!(suites(&listed, "VersionTLS10"), chacha);
        assert_eq!(suites(&listed, "VersionTLS13"), []);
        assert_eq!(suites(&["nonsense"], "VersionTLS13").len(), 6);
        assert_eq!(suites(&listed, "1.3").len(), 6);
        let custom =
            json!({"type": "Custom", "custom": {"ciphers": ["ECDHE-RSA-CHACHA20-POLY1305"]}});
        assert_eq!(TlsPolicy::of_profile(&custom).tls12_suites, chacha);
        assert_eq!(
            TlsPolicy::of_profile(&json!({"type": "Modern"})).tls12_suites,
            []
        );
    }
}
