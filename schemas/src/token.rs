//! What a server knows of a token: its hash, and whether it is still good.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::{Meta, names, sha256_hex};

/// Kept in an annotation of the BootConfig, since a backup keeps metadata and loses status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenState {
    /// The BootConfig that this was written for. A copy of it under another name must not share its token.
    #[serde(rename = "for")]
    pub subject: String,
    /// A token that a fleet holds must never come to open one machine's config, nor the reverse.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    pub sha256: String,
    pub issued: Timestamp,
}

impl TokenState {
    pub(crate) fn read(meta: &Meta) -> Option<Self> {
        let state: Self = serde_json::from_str(meta.annotation(names::TOKEN_STATE)?).ok()?;
        (state.subject == meta.key.to_string()).then_some(state)
    }

    pub fn to_annotation(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn matches(&self, token: &str) -> bool {
        sha256_hex(token.as_bytes()).as_bytes().ct_eq(self.sha256.as_bytes()).into()
    }
}
