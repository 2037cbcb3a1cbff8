//! The parts of writing a pointer that need randomness or X.509, which [`Pointer`] leaves to its caller.

use kindling_schemas::pointer::{Pointer, PointerError, Target};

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

/// Sends someone else's pointer to Kindling in place of OpenShift's server.
pub(crate) fn retarget(pointer: Pointer, target: &Target) -> Result<Pointer, PointerError> {
    pointer.retarget(target, |pem| {
        let mut certificates = Bundle::parse(pem)
            .into_iter()
            .flat_map(|it| it.certificates);
        certificates.any(|ca| {
            ca.subject.contains("machine-config-server") || ca.subject.contains("OU=openshift")
        })
    })
}
