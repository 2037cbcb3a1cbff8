//! The pointer: a small Ignition config that sends a machine to the server.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::settings::Compression;
use serde_json::{Value, json};

use crate::pki::Bundle;

const TOKEN_BYTES: usize = 32;

/// `None` if the system has no randomness to give.
pub(crate) fn new_token() -> Option<String> {
    let mut bytes = [0; TOKEN_BYTES];
    aws_lc_rs::rand::fill(&mut bytes).ok()?;
    Some(hex::encode(bytes))
}

pub(crate) fn is_token(text: &str) -> bool {
    text.len() == 2 * TOKEN_BYTES && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whatever in a pointer's text has the form of a token.
pub(crate) fn tokens_in(pointer: &str) -> impl Iterator<Item = &str> {
    pointer
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| is_token(word))
}

/// How to reach the server.
pub(crate) struct Target<'a> {
    pub(crate) url: &'a str,
    pub(crate) token: &'a str,
    pub(crate) bundle: &'a Bundle,
    pub(crate) proxy: Option<ignition::types::Proxy>,
    /// The caller sees to it that it suits the pointer's spec.
    pub(crate) compression: Compression,
}

impl Target<'_> {
    pub(crate) fn pointer(&self, spec: Spec) -> Result<Value, &'static str> {
        let pointer = json!({"ignition": {
            "version": spec,
            "config": {verb(spec): [self.reference(spec)]},
            "security": {"tls": {"certificateAuthorities": self.authorities(spec)}},
        }});
        self.with_proxy(pointer, spec)
    }

    fn with_proxy(&self, mut pointer: Value, spec: Spec) -> Result<Value, &'static str> {
        let Some(proxy) = &self.proxy else {
            return Ok(pointer);
        };
        if spec < Spec::V3_1 {
            return Err(
                "spec.proxy needs a pointer of Ignition spec 3.1.0 or later; raise spec.pointer.ignitionVersion",
            );
        }
        let mut proxy = json!(proxy);
        if let Some(fields) = proxy.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        pointer["ignition"]["proxy"] = proxy;
        Ok(pointer)
    }

    /// Someone else's pointer, with only its server and that server's CA replaced. It keeps its spec, which
    /// is known to suit the boot image.
    pub(crate) fn retarget(&self, mut pointer: Value) -> Result<Value, &'static str> {
        let spec = spec_of(&pointer)?;
        let reference = server_reference(&mut pointer, spec)
            .ok_or("it does not point at exactly one config server")?;
        let is_other = |header: &&Value| {
            !header["name"]
                .as_str()
                .is_some_and(|name| name.eq_ignore_ascii_case("authorization"))
        };
        let mut new = self.reference(spec);
        if let Some(Value::Array(headers)) = new.get_mut("httpHeaders") {
            headers.extend(
                reference["httpHeaders"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(is_other)
                    .cloned(),
            );
        }
        let had_tls = reference["source"]
            .as_str()
            .is_some_and(|source| source.starts_with("https:"));
        *reference = new;

        let mut place = &mut pointer["ignition"];
        for field in ["security", "tls", "certificateAuthorities"] {
            if !place.is_object() && !place.is_null() {
                return Err("its ignition.security is malformed");
            }
            place = &mut place[field];
        }
        let mut others = place.as_array().cloned().unwrap_or_default();
        if had_tls && !others.is_empty() {
            // OpenShift's own rotation takes the first entry to be the server's.
            others.remove(others.iter().position(is_openshifts_ca).unwrap_or(0));
        }
        let mut authorities = self.authorities(spec);
        others.retain(|other| {
            authorities
                .iter()
                .all(|ours| ours["source"] != other["source"])
        });
        authorities.extend(others);
        *place = authorities.into();
        self.with_proxy(pointer, spec)
    }

    /// An Ignition older than spec 3.1 sends no headers of ours.
    fn reference(&self, spec: Spec) -> Value {
        let Self { url, token, .. } = self;
        if spec < Spec::V3_1 {
            return json!({"source": format!("{url}?token={token}")});
        }
        let headers = json!([{"name": "Authorization", "value": format!("Bearer {token}")}]);
        match self.compression {
            Compression::None => json!({"source": url, "httpHeaders": headers}),
            Compression::Gzip => {
                let source = format!("{url}?{}", Compression::GZIP_QUERY);
                json!({"source": source, "compression": "gzip", "httpHeaders": headers})
            }
        }
    }

    /// Before release 2.4, Ignition reads only the first certificate of an entry.
    fn authorities(&self, spec: Spec) -> Vec<Value> {
        let entry = |pem: String| json!({"source": format!("data:text/plain;charset=utf-8;base64,{}", STANDARD.encode(pem))});
        if spec >= Spec::V3_2 {
            return vec![entry(self.bundle.pem())];
        }
        self.bundle
            .certificates
            .iter()
            .map(|certificate| entry(certificate.pem()))
            .collect()
    }
}

pub(crate) fn spec_of(pointer: &Value) -> Result<Spec, &'static str> {
    let version = pointer["ignition"]["version"]
        .as_str()
        .ok_or("its userData is not an Ignition config")?;
    let spec = if version.starts_with("2.") {
        Ok(Spec::V2_2)
    } else {
        version.parse()
    };
    spec.map_err(|_| "its Ignition spec is not one that Kindling knows")
}

fn verb(spec: Spec) -> &'static str {
    if spec == Spec::V2_2 {
        "append"
    } else {
        "merge"
    }
}

/// The one reference to `/config/<pool>`, or else the only remote one.
fn server_reference(pointer: &mut Value, spec: Spec) -> Option<&mut Value> {
    let mut remote = Vec::new();
    let fields = pointer
        .pointer_mut("/ignition/config")?
        .as_object_mut()?
        .iter_mut();
    // Ignition passes over any other field, so a server that is named there is never asked.
    for (_, references) in fields.filter(|(name, _)| *name == verb(spec) || *name == "replace") {
        match references {
            Value::Array(list) => remote.extend(list),
            single => remote.push(single),
        }
    }
    let url = |reference: &Value| {
        url::Url::parse(reference["source"].as_str()?)
            .ok()
            .filter(|url| url.scheme().starts_with("http"))
    };
    let is_pool =
        |reference: &Value| url(reference).is_some_and(|url| url.path().starts_with("/config/"));
    remote.retain(|reference| url(reference).is_some());
    if remote.iter().any(|reference| is_pool(reference)) {
        remote.retain(|reference| is_pool(reference));
    }
    remote.pop().filter(|_| remote.is_empty())
}

fn is_openshifts_ca(entry: &Value) -> bool {
    let bytes = serde_json::from_value(entry.clone())
        .ok()
        .and_then(|resource| ignition::decode(&resource).ok()?);
    let named = |subject: &str| {
        subject.contains("machine-config-server") || subject.contains("OU=openshift")
    };
    bytes
        .and_then(|bytes| Bundle::parse(&bytes))
        .is_some_and(|bundle| bundle.certificates.iter().any(|ca| named(&ca.subject)))
}
