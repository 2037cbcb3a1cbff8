//! The Secret's name, its keys, and the marks that say whose it is.

use kindling_schemas::kinds::{BootConfig, Object, Secret};
use kindling_schemas::token::Issuance;
use kindling_schemas::{Key, Token, names};

/// OpenShift's certificate rotation rewrites the CA of every pointer Secret that lacks this label.
pub(crate) const MCO_OPT_OUT: &str =
    "machineconfiguration.openshift.io/managed-ca-bundle-derived-from-configmap";
pub(crate) const USER_DATA: &str = "userData";
pub(crate) const DISABLE_TEMPLATING: &str = "disableTemplating";
pub(crate) const TOKEN: &str = kindling_schemas::pointer::TOKEN_KEY;

/// How a provider expects the Secret to look.
pub(crate) struct SecretFormat {
    pub(crate) secret_type: &'static str,
    /// The provider reads the pointer from this key.
    pub(crate) pointer_key: &'static str,
    /// These keys have the same value in every Secret.
    pub(crate) constants: &'static [(&'static str, &'static str)],
    pub(crate) labels: Vec<(&'static str, String)>,
}

impl SecretFormat {
    /// OpenShift's installer writes this format, and it serves wherever a provider asks for no other.
    pub(crate) const DEFAULT: Self = Self {
        secret_type: "Opaque",
        pointer_key: USER_DATA,
        constants: &[(DISABLE_TEMPLATING, "true\n")],
        labels: Vec::new(),
    };

    /// Returns the keys and values of a Secret with this pointer.
    pub(crate) fn data<'a>(
        &self,
        pointer: &'a str,
    ) -> impl Iterator<Item = (&'static str, &'a str)> + use<'a> {
        let constants = self.constants.iter().map(|(key, value)| (*key, *value));
        constants.chain([(self.pointer_key, pointer)])
    }
}

/// Returns the key of a BootConfig's Secret.
pub fn secret_key(config: &Key) -> Key {
    config.sibling(&names::secret_name(&config.name))
}

/// Returns whether Kindling wrote the Secret for a BootConfig of this name.
pub(crate) fn belongs_to(secret: &Object<Secret>, config: &Object<BootConfig>) -> bool {
    let is_marked = secret.meta.annotation(names::BOOT_CONFIG) == Some(&config.meta.key.name)
        && is_shared(secret) == config.body.is_shared();
    is_marked
        || secret
            .meta
            .owners
            .iter()
            .any(|owner| owner.uid == config.meta.uid)
}

pub(crate) fn is_shared(secret: &Object<Secret>) -> bool {
    secret.meta.has_annotation(names::SHARED)
}

pub(crate) fn issuance_of(secret: &Object<Secret>) -> Issuance {
    let text = secret.meta.annotation(names::MINT);
    text.and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

/// Returns every word of the text that has the form of a token.
pub(crate) fn tokens_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| Token::new(word).is_well_formed())
}
