//! The pointer: a small Ignition config that sends a machine to the server.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kindling_schemas::ignition::Spec;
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
    pointer.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| is_token(word))
}

pub(crate) fn build(spec: Spec, url: &str, token: &str, bundle: &Bundle) -> Value {
    let entry = |pem: &str| json!({"source": format!("data:text/plain;charset=utf-8;base64,{}", STANDARD.encode(pem))});
    let (reference, authorities) = if spec >= Spec::V3_1 {
        let headers = json!([{"name": "Authorization", "value": format!("Bearer {token}")}]);
        (json!({"source": url, "httpHeaders": headers}), vec![entry(&bundle.pem())])
    } else {
        // Such an Ignition sends no headers of ours, and reads only the first certificate of an entry.
        let each = bundle.certificates.iter().map(|certificate| entry(&certificate.pem()));
        (json!({"source": format!("{url}?token={token}")}), each.collect())
    };
    let verb = if spec == Spec::V2_2 { "append" } else { "merge" };
    json!({"ignition": {
        "version": spec,
        "config": {verb: [reference]},
        "security": {"tls": {"certificateAuthorities": authorities}},
    }})
}
