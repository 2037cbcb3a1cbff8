//! SSH keys for the user core.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::{self, types};
use kindling_schemas::world::Layer;

use super::{Part, Report};

const REASON: &str = "InvalidSSHKey";

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let (mut keys, mut seen, mut last) = (Vec::new(), HashSet::new(), None);
    for (index, layer) in layers.iter().enumerate() {
        for (position, key) in layer
            .settings
            .ssh_authorized_keys
            .iter()
            .flatten()
            .enumerate()
        {
            // A YAML block and a .pub file both end in a newline.
            let key = key.trim();
            if let Some(problem) = check(key) {
                report.add(
                    index,
                    problem.under(&format!("sshAuthorizedKeys[{position}]")),
                );
            }
            if seen.insert(key) {
                keys.push(key.to_owned());
            }
            last = Some(index);
        }
    }
    let layer = last?;
    let mut core = types::User::new("core".into());
    core.ssh_authorized_keys = Some(keys);
    let mut config = ignition::empty();
    config.passwd.get_or_insert_default().users = Some(vec![core]);
    Some(Part::new(layers, layer, "sshAuthorizedKeys", config))
}

/// Never quotes the text, which may be a private key pasted by mistake.
fn check(key: &str) -> Option<Diagnostic> {
    let paste = "paste the line from the .pub file, such as \"ssh-ed25519 AAAA... name\"";
    if key.contains("PRIVATE KEY-----") {
        return Some(Diagnostic::error(
            REASON,
            "",
            "this is a private key",
            paste,
        ));
    }
    if key.contains(|c: char| c.is_control() && c != '\t') {
        let message = "the key holds a line break or another control character";
        return Some(Diagnostic::error(
            REASON,
            "",
            message,
            "give each key as one list item on one line",
        ));
    }
    // Options may come before the type.
    let words = key.split_ascii_whitespace();
    let mut candidates = words
        .clone()
        .zip(words.skip(1))
        .filter(|(kind, _)| {
            ["ssh-", "ecdsa-", "sk-"]
                .iter()
                .any(|prefix| kind.starts_with(prefix))
        })
        .peekable();
    if candidates.peek().is_none() {
        return Some(Diagnostic::error(
            REASON,
            "",
            "this is not an OpenSSH public key",
            paste,
        ));
    }
    let repeats_its_type = |(kind, data): (&str, &str)| {
        STANDARD
            .decode(data)
            .is_ok_and(|blob| blob.get(4..4 + kind.len()) == Some(kind.as_bytes()))
    };
    (!candidates.any(repeats_its_type)).then(|| {
        Diagnostic::warning(
            REASON,
            "",
            "the key's data looks damaged, so sshd will skip it",
            paste,
        )
    })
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
