//! A recording has a placeholder such as `${token of worker-0}` for each key, certificate and token.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use kindling_schemas::sha256_hex;
use kindling_tests::secret_text;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

/// What each placeholder stands for in one run.
#[derive(Default)]
pub struct Placeholders(Vec<(String, String)>);

impl Placeholders {
    pub fn add(&mut self, name: &str, value: &str) {
        self.0.push((format!("${{{name}}}"), value.into()));
    }

    pub fn add_token(&mut self, name: &str, token: &str) {
        self.add(name, token);
        self.add_hash(name, token.as_bytes());
    }

    fn add_certificate(&mut self, name: &str, pem: &str) {
        self.add(name, pem);
        self.add(&format!("base64 of {name}"), &BASE64_STANDARD.encode(pem));
        let der = CertificateDer::from_pem_slice(pem.as_bytes()).expect("a certificate");
        self.add_hash(name, &der);
    }

    fn add_hash(&mut self, name: &str, bytes: &[u8]) {
        let hash = sha256_hex(bytes);
        for digits in [64, 12, 8] {
            self.add(&format!("sha256:{digits} of {name}"), &hash[..digits]);
        }
    }

    /// Takes the keys and certificates from the Secrets of an installation whose CA was rotated once.
    pub fn add_keys_from(&mut self, ca: &Value, serving: &Value) {
        let cross_signed = secret_text(ca, "links.crt");
        let leaf = secret_text(serving, "tls.crt").replace(&cross_signed, "");
        self.add_certificate("CA", &secret_text(ca, "tls.crt"));
        self.add_certificate("old CA", &secret_text(ca, "retired.crt"));
        self.add_certificate("cross-signed CA", &cross_signed);
        self.add_certificate("serving certificate", &leaf);
        self.add("CA key", &secret_text(ca, "tls.key"));
        self.add("serving key", &secret_text(serving, "tls.key"));
    }

    /// Makes keys and certificates of the form that the release made.
    pub fn add_new_keys(&mut self) {
        let ca = |name| {
            let mut params = params(name, &[], 3650);
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            (params, KeyPair::generate().unwrap())
        };
        let (old, old_key) = ca("Kindling CA 2026-01-01 00000001");
        let (mut new, new_key) = ca("Kindling CA 2026-01-01 00000002");
        self.add_certificate("old CA", &old.self_signed(&old_key).unwrap().pem());
        self.add_certificate("CA", &new.self_signed(&new_key).unwrap().pem());
        self.add("CA key", &new_key.serialize_pem());

        new.use_authority_key_identifier_extension = true;
        let cross_signed = new.signed_by(&new_key, &Issuer::new(old, old_key));
        self.add_certificate("cross-signed CA", &cross_signed.unwrap().pem());

        let mut serving = params("Kindling server", &["127.0.0.1"], 365);
        serving.is_ca = IsCa::ExplicitNoCa;
        serving.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        serving.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let leaf = serving.signed_by(&key, &Issuer::new(new, new_key));
        self.add_certificate("serving certificate", &leaf.unwrap().pem());
        self.add("serving key", &key.serialize_pem());
    }

    pub fn add_new_token(&mut self, name: &str) {
        let random = KeyPair::generate().unwrap().serialize_der();
        self.add_token(name, &sha256_hex(&random));
    }

    /// Puts placeholders in the place of their values. A long value goes first, since it may hold a short one.
    pub fn generalise(&self, value: &Value) -> Value {
        let mut pairs = Vec::from_iter(&self.0);
        pairs.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        map_strings(value, &|text| {
            let replace =
                |text: String, (name, value): &&(String, String)| text.replace(value, name);
            pairs.iter().fold(text.into(), replace)
        })
    }

    pub fn fill(&self, value: &Value) -> Value {
        map_strings(value, &|text| self.fill_text(text))
    }

    pub fn fill_text(&self, text: &str) -> String {
        let replace = |text: String, (name, value): &(String, String)| text.replace(name, value);
        let filled = self.0.iter().fold(text.into(), replace);
        assert!(!filled.contains("${"), "a placeholder is left in {text}");
        filled
    }
}

fn params(name: &str, hosts: &[&str], days: i64) -> CertificateParams {
    let date = |days| {
        let time = Timestamp::now() + SignedDuration::from_hours(24 * days);
        let date = time.to_zoned(TimeZone::UTC).date();
        rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
    };
    let hosts = Vec::from_iter(hosts.iter().map(|host| host.to_string()));
    let mut params = CertificateParams::new(hosts).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (date(-365), date(days));
    params
}

/// Changes every string and every key.
pub fn map_strings(value: &Value, change: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_strings(item, change)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (change(key), map_strings(value, change)))
            .collect(),
        _ => value.clone(),
    }
}

/// Turns the `data` of every Secret in `value` into `stringData`, in which placeholders can stand.
pub fn decode_secrets(value: &Value) -> Value {
    recode_secrets(value, ["data", "stringData"], |text| {
        String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap()
    })
}

pub fn encode_secrets(value: &Value) -> Value {
    recode_secrets(value, ["stringData", "data"], |text| {
        BASE64_STANDARD.encode(text)
    })
}

fn recode_secrets(value: &Value, [from, to]: [&str; 2], recode: fn(&str) -> String) -> Value {
    let Value::Object(fields) = value else {
        return value.clone();
    };
    let field = |(key, inner): (&String, &Value)| match inner {
        Value::Object(data) if key == from && value["kind"] == "Secret" => {
            let entry =
                |(key, text): (&String, &Value)| (key.clone(), recode(text.as_str().unwrap()));
            (to.to_owned(), data.iter().map(entry).collect())
        }
        _ => (key.clone(), recode_secrets(inner, [from, to], recode)),
    };
    fields.iter().map(field).collect()
}
