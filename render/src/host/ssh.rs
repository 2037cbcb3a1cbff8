//! SSH keys for the user core.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kindling_schemas::ignition::types::User;
use kindling_schemas::resolve::{Origin, Report, ResolvedMachine};
use kindling_schemas::{Diagnostic, Reason};

use super::part::Part;

pub(super) fn render(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    let given = &machine.host().ssh_authorized_keys;
    let (mut keys, mut seen) = (Vec::new(), HashSet::new());
    for item in given {
        // A YAML block and a .pub file both end in a newline.
        let key = item.value.trim();
        if let Some(problem) = check(key, &item.origin) {
            report.add(problem);
        }
        if seen.insert(key) {
            keys.push(key.to_owned());
        }
    }
    let mut part = Part::new(given.last()?.origin.at("sshAuthorizedKeys"), []);
    let core = User {
        ssh_authorized_keys: Some(keys),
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
        let message = "the key holds a line break or another control character";
        return error(message, "give each key as one list item on one line");
    }
    // Options may come before the type.
    let words = key.split_ascii_whitespace();
    let is_type = |word: &str| {
        ["ssh-", "ecdsa-", "sk-"]
            .iter()
            .any(|prefix| word.starts_with(prefix))
    };
    let mut candidates = words
        .clone()
        .zip(words.skip(1))
        .filter(|(kind, _)| is_type(kind))
        .peekable();
    if candidates.peek().is_none() {
        return error("this is not an OpenSSH public key", paste);
    }
    let repeats_its_type = |(kind, data): (&str, &str)| {
        STANDARD
            .decode(data)
            .is_ok_and(|blob| blob.get(4..4 + kind.len()) == Some(kind.as_bytes()))
    };
    let message = "the key's data looks damaged, so sshd will skip it";
    (!candidates.any(repeats_its_type))
        .then(|| origin.warning(Reason::InvalidSSHKey, message, paste))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
