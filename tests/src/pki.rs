//! Certificates that are not Kindling's own.

use std::ops::Range;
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
        Self::valid(-50..500)
    }

    /// Makes a CA that is valid between the New Year's Days that are this many years from this year's.
    pub fn valid(years: Range<i32>) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let mut params = CertificateParams::default();
        let name = format!("test-ca-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        params.distinguished_name.push(DnType::CommonName, name);
        set_validity(&mut params, years);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![
            KeyUsagePurpose::KeyCertSign,
            KeyUsagePurpose::DigitalSignature,
        ];
        let key = KeyPair::generate().expect("generate a key");
        let cert = params.self_signed(&key).expect("sign a CA").pem();
        Self {
            pem: KeyAndCert {
                key: key.serialize_pem(),
                cert,
            },
            issuer: Issuer::new(params, key),
        }
    }

    /// Issues a serving certificate for these host names or addresses.
    pub fn issue(&self, names: &[&str]) -> KeyAndCert {
        self.issue_valid(names, -50..500)
    }

    /// Issues a serving certificate that is valid for these years, counted as for [`Ca::valid`].
    pub fn issue_valid(&self, names: &[&str], years: Range<i32>) -> KeyAndCert {
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        let mut params = CertificateParams::new(names).expect("valid names");
        set_validity(&mut params, years);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate().expect("generate a key");
        let cert = params
            .signed_by(&key, &self.issuer)
            .expect("sign a certificate")
            .pem();
        KeyAndCert {
            key: key.serialize_pem(),
            cert,
        }
    }
}

fn set_validity(params: &mut CertificateParams, years: Range<i32>) {
    let this_year = i32::from(
        jiff::Timestamp::now()
            .to_zoned(jiff::tz::TimeZone::UTC)
            .year(),
    );
    params.not_before = rcgen::date_time_ymd(this_year + years.start, 1, 1);
    params.not_after = rcgen::date_time_ymd(this_year + years.end, 1, 1);
}
