//! Certificates that are not Kindling's own.

use std::sync::atomic::{AtomicU32, Ordering};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

/// A private key and its certificate, as PEM.
#[derive(Clone)]
pub struct KeyAndCert {
    pub key: String,
    pub cert: String,
}

/// A certificate authority.
pub struct Ca {
    pub pem: KeyAndCert,
    issuer: Issuer<'static, KeyPair>,
}

impl Ca {
    pub fn generate() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let mut params = CertificateParams::default();
        let name = format!("test-ca-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        let key = KeyPair::generate().expect("generate a key");
        let cert = params.self_signed(&key).expect("sign a CA").pem();
        Self { pem: KeyAndCert { key: key.serialize_pem(), cert }, issuer: Issuer::new(params, key) }
    }

    /// A serving certificate for these host names or addresses.
    pub fn issue(&self, names: &[&str]) -> KeyAndCert {
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        let mut params = CertificateParams::new(names).expect("valid names");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate().expect("generate a key");
        let cert = params.signed_by(&key, &self.issuer).expect("sign a certificate").pem();
        KeyAndCert { key: key.serialize_pem(), cert }
    }
}
