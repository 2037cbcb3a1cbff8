//! SSH keys for the user core.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use kindling_schemas::ignition::types::User;
use kindling_schemas::resolve::{Origin, Report, ResolvedMachine};
use kindling_schemas::{Diagnostic, Reason};
use ssh_key::{Algorithm, PublicKey};

use super::part::Part;

pub(super) fn render(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    let given = &machine.host().ssh_authorized_keys;
    for item in given {
        // A YAML block and a .pub file both end in a newline.
        if let Some(problem) = check(item.value.trim(), &item.origin) {
            report.add(problem);
        }
    }
    let mut part = Part::new(given.last()?.origin.at("sshAuthorizedKeys"), []);
    let keys = given.iter().map(|item| item.value.trim()).unique();
    let core = User {
        ssh_authorized_keys: Some(keys.map(String::from).collect()),
        ..User::new("core".into())
    };
    part.config.passwd.get_or_insert_default().users = Some(vec![core]);
    Some(part)
}

/// Checks one key. The problem never quotes it, since it may be a private key that was pasted by mistake.
fn check(key: &str, origin: &Origin) -> Option<Diagnostic> {
    let paste = "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\"";
    let error = |message, hint| Some(origin.error(Reason::InvalidSSHKey, message, hint));
    if key.contains("PRIVATE KEY-----") {
        return error("this is a private key", paste);
    }
    if key.contains(|c: char| c.is_control() && c != '\t') {
        return error(
            "the key holds a line break or another control character",
            "give each key as one list item on one line",
        );
    }
    // Options may come before the type.
    let mut pairs = key.split_ascii_whitespace().tuple_windows();
    if pairs.clone().any(|(kind, data)| is_whole_key(kind, data)) {
        return None;
    }
    let is_type = |word: &str| {
        ["ssh-", "ecdsa-", "sk-"]
            .iter()
            .any(|prefix| word.starts_with(prefix))
    };
    if !pairs.any(|(kind, _)| is_type(kind)) {
        return error("this is not an OpenSSH public key", paste);
    }
    let message = "the key's data looks damaged, so sshd will skip it";
    Some(origin.warning(Reason::InvalidSSHKey, message, paste))
}

/// Returns whether the data is a key of this type. Of a type that the ssh-key crate does not know, it can only tell
/// that the data starts with the type's name.
fn is_whole_key(kind: &str, data: &str) -> bool {
    let Ok(blob) = STANDARD.decode(data) else {
        return false;
    };
    let length = u32::try_from(kind.len()).unwrap_or(u32::MAX).to_be_bytes();
    if !blob.starts_with(&[length.as_slice(), kind.as_bytes()].concat()) {
        return false;
    }
    match (Algorithm::new(kind), PublicKey::from_bytes(&blob)) {
        (Ok(Algorithm::Other(_)) | Err(_), _) => true,
        (Ok(_), read) => matches!(read, Ok(_) | Err(ssh_key::Error::AlgorithmUnknown)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::host::testing::rendered;

    const KEY: &str =
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

    #[test]
    fn keys_add_up_without_repeats() {
        let other = format!("from=\"192.0.2.1\" {KEY} backup");
        let host = rendered([
            json!({"sshAuthorizedKeys": [KEY]}),
            json!({"sshAuthorizedKeys": [other, format!("{KEY}\n")]}),
        ]);
        assert_eq!(host.keys, [KEY, &other]);
        assert_eq!(host.problems, []);
    }

    #[test]
    fn a_key_that_is_cut_anywhere_gets_a_warning() {
        for end in "ssh-ed25519 A".len()..KEY.len() {
            let host = rendered([json!({"sshAuthorizedKeys": [&KEY[..end]]})]);
            assert_eq!(host.warnings(), ["0 spec.sshAuthorizedKeys[0]"], "{end}");
        }
    }

    #[test]
    fn a_type_of_the_future_is_taken_as_it_is() {
        for kind in ["ssh-future", "future@example.com"] {
            let blob = [&[0, 0, 0, kind.len() as u8], kind.as_bytes(), b"anything"].concat();
            let key = format!("{kind} {}", STANDARD.encode(blob));
            assert_eq!(rendered([json!({"sshAuthorizedKeys": [key]})]).problems, []);
        }
    }

    #[test]
    fn bad_keys_are_named_but_not_quoted() {
        let private = "-----BEGIN OPENSSH PRIVATE KEY----- hush";
        let keys = [private, &format!("{KEY}\nhush"), "hush", "ssh-rsa hush"];
        let host = rendered([json!({"sshAuthorizedKeys": keys})]);
        assert_eq!(
            host.errors(),
            [0, 1, 2].map(|i| format!("0 spec.sshAuthorizedKeys[{i}]"))
        );
        assert_eq!(host.warnings(), ["0 spec.sshAuthorizedKeys[3]"]);
        assert!(!format!("{:?}", host.problems).contains("hush"));
    }
}
