//! 802.1X: what each method of authentication needs.

use crate::host::network::checker::Checker;

/// Each method, with the fields that it needs.
const METHODS: [(&str, &[&str]); 9] = [
    ("tls", &["client-cert", "private-key"]),
    ("peap", &["identity", "phase2-auth"]),
    ("ttls", &["identity", "phase2-auth"]),
    ("fast", &["identity"]),
    ("leap", &["identity"]),
    ("md5", &["identity"]),
    ("pwd", &["identity"]),
    ("sim", &[]),
    ("external", &[]),
];
const INNER_METHODS: [&str; 8] = [
    "pap", "chap", "mschap", "mschapv2", "gtc", "otp", "md5", "tls",
];
const FILES: [&str; 3] = ["ca-cert", "client-cert", "private-key"];

fn at(field: &str) -> String {
    format!("/802.1x/{field}")
}

pub(super) fn check(entry: &mut Checker<'_>) {
    if !entry.has("/802.1x") {
        return;
    }
    for field in FILES.into_iter().chain(["identity", "phase2-auth"]) {
        entry.remove_if_empty(&at(field));
    }
    let methods = entry.items(&at("eap-methods"));
    if methods.is_empty() {
        entry.refuse(
            &at("eap-methods"),
            "802.1X has no method",
            "list one, such as tls or peap",
        );
    }
    for place in methods {
        entry.check_word(&place, &METHODS.map(|(method, _)| method));
        let known = METHODS
            .iter()
            .find(|(method, _)| entry.text(&place) == Some(method));
        let Some((method, needed)) = known else {
            continue;
        };
        for field in *needed {
            entry.require(&at(field), &format!("add it, since {method} needs it"));
        }
    }
    entry.check_word(&at("phase2-auth"), &INNER_METHODS);
    for file in FILES.map(at) {
        let is_absolute = |text: &str| {
            ["/", "file://", "pkcs11:"]
                .iter()
                .any(|it| text.starts_with(it))
        };
        if !entry.text(&file).is_none_or(is_absolute) {
            entry.warn(
                &file,
                "NetworkManager may take this for the file's contents",
                "give an absolute path",
            );
        }
    }
}
