//! The names, labels and annotations that Kindling's parts agree on.

use crate::ascii::is_hex;
use crate::digest::sha256_hex;
use crate::nmstate::is_plain_name;

/// Label: the program that manages an object.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The value of [`MANAGED_BY`] on what Kindling makes.
pub const KINDLING: &str = "kindling";
/// Label: the pool of a Machine or a Secret.
pub const POOL: &str = "kindling.dev/pool";
/// Label, with the value `true`: `ignitionFrom` may name this Secret or ConfigMap.
pub const SOURCE: &str = "kindling.dev/source";
/// Label, with the value `true`: the webhook makes this new Machine ask for a Secret of its own.
pub const PER_MACHINE: &str = "kindling.dev/per-machine";
/// Label, with the value `true`: servers that give out boot media read this user-data Secret.
pub const BOOT_MEDIA: &str = "kindling.dev/boot-media";
/// Annotation on a Secret or an IPAddressClaim: the BootConfig that it belongs to.
pub const BOOT_CONFIG: &str = "kindling.dev/boot-config";
/// Annotation on a BootConfig: its [`crate::token::TokenState`].
pub const TOKEN_STATE: &str = "kindling.dev/token-state";
/// Annotation on a Machine and on its BootConfig. They belong together while the two are equal.
pub const MACHINE_ID: &str = "kindling.dev/machine-id";
/// Annotation on a BootConfig: its UID when it was bound to a Machine. A restore changes the UID.
pub const BOUND_AS: &str = "kindling.dev/bound-as";
/// Annotation on a Secret whose token many machines hold.
pub const SHARED: &str = "kindling.dev/shared";
/// Annotation on a BootConfig: the pool that its approval was given for.
pub const APPROVED_POOL: &str = "kindling.dev/approved-pool";
/// Annotation that asks the controller to revive a BootConfig's token. It is removed once that is done.
pub const REARM: &str = "kindling.dev/rearm";
/// Annotation that asks the controller for a new token. Its value is the old token's grace period.
pub const REPLACE_TOKEN: &str = "kindling.dev/replace-token";
/// Annotation on a Secret: its token's [`crate::token::Issuance`].
pub const MINT: &str = "kindling.dev/mint";
/// Annotation on a Secret: why its token has ended.
pub const TOKEN_ENDED: &str = "kindling.dev/token-ended";
/// Annotation on the Secret of a join token: its [`crate::join::JoinState`].
pub const JOIN_STATE: &str = "kindling.dev/join-state";
/// Annotation on the Secret that OpenShift's join tokens are bound to: their BootConfig, with its namespace.
pub const JOIN_FOR: &str = "kindling.dev/join-for";
/// Label that hands someone else's Secret over to Kindling.
pub const ADOPT: &str = "kindling.dev/adopt";
/// Annotation on a BootConfig: the `<Kind>/<name>` of the provider's object that is to be given a host.
pub const HOST_FOR: &str = "kindling.dev/host-for";
/// Annotation on a BootConfig: the name of its Cluster API Machine, for /etc/kindling/machine.env.
pub const MACHINE_ENV: &str = "kindling.dev/machine-env";
/// Annotation on a BootConfig: the NICs of its Machine, as JSON, if the provider gives one a static address.
pub const PROVIDER_NETWORK: &str = "kindling.dev/provider-network";
/// The label and value that Metal3 puts on each Secret that it reads.
pub const HOST_SECRET: (&str, &str) = ("environment.metal3.io", "baremetal");
/// Annotation on a Secret: the fingerprints of the CAs in its pointer.
pub const CA_SHA256: &str = "kindling.dev/ca-sha256";
/// Annotation on a Secret: when the CA in its pointer expires.
pub const CA_NOT_AFTER: &str = "kindling.dev/ca-not-after";
/// Annotation on a Secret: the URL in its pointer, without the token.
pub const URL: &str = "kindling.dev/url";

/// The annotations that the controller writes in the course of a boot. No config is rendered from them, so they
/// stay out of an object's digest.
pub(crate) const BOOKKEEPING: [&str; 6] = [
    TOKEN_STATE,
    MACHINE_ID,
    BOUND_AS,
    APPROVED_POOL,
    REARM,
    REPLACE_TOKEN,
];

/// The Secret that a Machine names to ask for one of its own. It never exists.
pub const PLACEHOLDER_SECRET: &str = "kindling-per-machine";
/// The Secret with the CA's key, and the ConfigMap with its certificate.
pub const CA: &str = "kindling-ca";
/// The key of the CA's certificates in that ConfigMap.
pub const CA_BUNDLE_KEY: &str = "ca-bundle.crt";
/// The Secret with the server's certificate and key.
pub const SERVING_SECRET: &str = "kindling-serving";
/// The Secret with the webhook's certificate and key.
pub const WEBHOOK_SECRET: &str = "kindling-webhook";
/// The default namespace of the daemons and of those objects.
pub const SYSTEM_NAMESPACE: &str = "kindling-system";
/// What the name of a BootConfig's Secret ends in.
pub const SECRET_SUFFIX: &str = "-user-data";

const MAX_NAME: usize = 253;
const MAX_LABEL: usize = 63;
/// The number of hex digits that end the name of an IPAddressClaim.
const CLAIM_HASH: usize = 8;

/// Returns the name of a BootConfig's Secret.
pub fn secret_name(boot_config: &str) -> String {
    shorten(boot_config, MAX_NAME - SECRET_SUFFIX.len()) + SECRET_SUFFIX
}

/// Returns the name of the Secret with a BootConfig's join token.
pub(crate) fn join_secret_name(boot_config: &str) -> String {
    const SUFFIX: &str = "-join-token";
    shorten(boot_config, MAX_NAME - SUFFIX.len()) + SUFFIX
}

/// Returns the name of a BootConfig's IPAddressClaim. `item` tells it from the BootConfig's other claims.
pub(crate) fn address_claim_name(boot_config: &str, item: &str) -> String {
    let stem = shorten(boot_config, MAX_NAME - CLAIM_HASH - 1);
    format!("{stem}-{:.CLAIM_HASH$}", sha256_hex(item.as_bytes()))
}

/// Returns the BootConfig's name, which may be shortened, in a name that [`address_claim_name`] could have made.
pub(crate) fn address_claim_stem(claim: &str) -> Option<&str> {
    let (stem, hash) = claim.rsplit_once('-')?;
    let is_hash = hash.len() == CLAIM_HASH && is_hex(hash);
    is_hash.then_some(stem)
}

/// Returns whether a Secret's name is so long that it may not hold the whole of its BootConfig's.
pub fn may_be_shortened(secret: &str) -> bool {
    secret.len() > MAX_NAME - MAX_LABEL
}

/// Returns an object's name, shortened to fit a label's value.
pub fn label_value(name: &str) -> String {
    shorten(name, MAX_LABEL)
}

/// Replaces a long name's tail with a hash, so that names that differ only there stay distinct.
fn shorten(name: &str, limit: usize) -> String {
    const HASH: usize = 16;
    if name.len() <= limit {
        return name.into();
    }
    let head: String = name.chars().take(limit - HASH - 1).collect();
    format!(
        "{}-{:.HASH$}",
        head.trim_end_matches(['.', '-']),
        sha256_hex(name.as_bytes())
    )
}

/// Returns whether Kubernetes takes this as the name of an object. Such a name is safe in a URL and a file name.
pub fn is_object_name(name: &str) -> bool {
    let part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('-')
            && !part.ends_with('-')
            && part
                .bytes()
                .all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
    };
    name.len() <= MAX_NAME && name.split('.').all(part)
}

/// Returns whether Kubernetes takes this as the name of a namespace.
pub fn is_namespace(name: &str) -> bool {
    name.len() <= MAX_LABEL && !name.contains('.') && is_object_name(name)
}

/// Returns whether Kubernetes takes this as the key of a label or a taint.
pub fn is_label_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_object_name(prefix) && is_label_word(name),
        None => is_label_word(key),
    }
}

/// Returns whether this can be a label's value that is not empty, or its key without a prefix.
pub fn is_label_word(word: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    is_plain_name(word, MAX_LABEL) && word.starts_with(is_end) && word.ends_with(is_end)
}

/// Returns a MAC address in the form in which two are compared: in lower case, with colons.
pub fn normal_mac(text: &str) -> String {
    text.trim().replace('-', ":").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn derived_names_stay_valid_and_distinct() {
        let names: Vec<String> = [1, 63, 64, 243, 244, 253]
            .into_iter()
            .flat_map(|n| {
                [
                    "a".repeat(n),
                    "a".repeat(n - 1) + "b",
                    format!("{:.1$}c", "a.".repeat(n), n - 1),
                ]
            })
            .collect();
        let secrets: BTreeSet<_> = names.iter().map(|name| secret_name(name)).collect();
        let labels: BTreeSet<_> = names.iter().map(|name| label_value(name)).collect();
        assert_eq!((secrets.len(), labels.len()), (names.len(), names.len()));
        assert!(secrets.iter().all(|name| is_object_name(name)));
        assert!(
            labels
                .iter()
                .all(|label| label.len() <= 63 && is_object_name(label))
        );
        assert_eq!(
            secret_name(&"a".repeat(243)),
            "a".repeat(243) + "-user-data"
        );
    }
}
