//! What a server knows of a token: its hash, and whether it is still good.
//!
//! The server and the controller judge by the same rules, so a token ends on time with the controller down.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::EnumString;
use subtle::ConstantTimeEq;

use crate::ascii::is_hex;
#[allow(deprecated)]
pub use crate::deprecated::Mint;
use crate::{Meta, Reason, names, sha256_hex};

/// The bearer token of a pointer. It has no `Display` or `Serialize`, and its `Debug` shows none of it.
#[derive(Clone, derive_more::Debug)]
#[debug("Token(redacted)")]
pub struct Token(String);

impl Token {
    /// How many random bytes a token is made from.
    pub const BYTES: usize = 32;

    /// Makes a token from bytes that the caller drew from a secure source.
    pub fn from_random(bytes: [u8; Self::BYTES]) -> Self {
        Self(hex::encode(bytes))
    }

    /// Wraps whatever a request or a Secret gives as a token.
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// Returns whether it has the form of the tokens that Kindling issues.
    pub fn is_well_formed(&self) -> bool {
        self.0.len() == 2 * Self::BYTES && is_hex(&self.0)
    }

    /// Returns the hash that [`TokenState`] keeps.
    pub fn sha256(&self) -> String {
        sha256_hex(self.0.as_bytes())
    }

    /// Returns the secret text, for a pointer, a Secret or a comparison. It must never reach a log.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

/// The state of a BootConfig's token. It is kept in an annotation, since a backup keeps metadata and loses status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TokenState {
    /// The BootConfig that this was written for. A copy of it under another name must not share its token.
    #[serde(rename = "for")]
    pub subject: String,
    /// Whether many machines hold it. Such a token must never come to open one machine's config, nor the reverse.
    #[serde(skip_serializing_if = "is_default")]
    pub shared: bool,
    /// The token's hash. It is empty between the end of one token and the minting of the next.
    pub sha256: String,
    /// How the token came to be.
    #[serde(flatten)]
    pub mint: Issuance,
    /// When its clocks last started, which is at its issue, its approval or a rearm.
    pub armed: Timestamp,
    /// The number of rearms. A fetch from before a rearm starts no clock after it.
    #[serde(skip_serializing_if = "is_default")]
    pub round: u32,
    /// The highest `spec.rearmGeneration` that has been seen. Only a higher one rearms the token.
    #[serde(skip_serializing_if = "is_default")]
    pub rearm_generation: i64,
    /// Whether it waits for approval. No clock runs while it does.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting: bool,
    /// The first fetch of this round.
    #[serde(skip_serializing_if = "is_default")]
    pub fetched: Option<Timestamp>,
    /// Whether the config that was first fetched in this round has the machine report its boot.
    #[serde(skip_serializing_if = "is_default")]
    pub reports_boot: bool,
    /// When the machine reported its boot in this round.
    #[serde(skip_serializing_if = "is_default")]
    pub booted: Option<Timestamp>,
    /// When its disk was known to be written. Only a rearm clears this, so no new token gets a disk wiped.
    #[serde(skip_serializing_if = "is_default")]
    pub installed: Option<Timestamp>,
    /// Whether the machine booted under an earlier token. Only a rearm clears this, so no new token goes to whoever
    /// claims the MAC address of a running host.
    #[serde(skip_serializing_if = "is_default")]
    pub booted_earlier: bool,
    /// Whether a Node has joined in this round.
    #[serde(skip_serializing_if = "is_default")]
    pub joined: bool,
    /// The Node that last joined, so that it does not end a rearmed token again.
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    /// Why the token has ended, if it has.
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Option<Ending>,
    /// Replaced tokens that are still in their grace period.
    #[serde(skip_serializing_if = "is_default")]
    pub previous: Vec<Previous>,
}

/// How a token came to be. Its Secret has a copy, since the Secret is written first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Issuance {
    /// The number of replacements.
    #[serde(skip_serializing_if = "is_default")]
    pub serial: u32,
    /// A number that rises when a CA is declared compromised, which ends every token of an earlier epoch.
    #[serde(skip_serializing_if = "is_default")]
    pub epoch: i64,
    /// The fingerprints of the CAs in its first pointer, which a machine may hold for ever.
    pub ca: String,
    /// Every name of the server that its pointers have had.
    pub hosts: Vec<String>,
    /// The UID of the BootConfig that adopted the Secret, which has no owner reference to tell it.
    #[serde(skip_serializing_if = "is_default")]
    pub adopted: Option<String>,
}

/// A token that has been replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Previous {
    /// The token's hash.
    pub sha256: String,
    /// When its grace period ends.
    pub until: Timestamp,
    /// How the token came to be.
    #[serde(flatten)]
    pub mint: Issuance,
}

/// Why a token has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString)]
pub enum Ending {
    /// The machine's Node has joined.
    Joined,
    /// Its lifetime has passed.
    Expired,
    /// The machine has reported its boot, and no Machine waits for its Node.
    Booted,
}

impl Ending {
    /// Returns the reason of the condition `TokenEnded`.
    pub fn reason(self) -> Reason {
        match self {
            Self::Joined => Reason::Joined,
            Self::Expired => Reason::Expired,
            Self::Booted => Reason::Booted,
        }
    }

    /// Returns the word that annotations and conditions store.
    pub fn as_str(self) -> &'static str {
        self.reason().as_str()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn is_same_hash(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}

impl TokenState {
    pub(crate) fn read(meta: &Meta) -> Option<Self> {
        let state: Self = serde_json::from_str(meta.annotation(names::TOKEN_STATE)?).ok()?;
        (state.subject == meta.key.to_string()).then_some(state)
    }

    /// Returns the value of the annotation [`names::TOKEN_STATE`].
    pub fn to_annotation(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Returns whether there is a token, live or ended.
    pub fn is_minted(&self) -> bool {
        !self.sha256.is_empty()
    }

    /// Returns whether a token has been minted and has not ended.
    pub fn is_live(&self) -> bool {
        self.is_minted() && self.ended.is_none()
    }

    /// Returns whether this is the current token, even if that has ended. The comparison takes constant time.
    pub fn matches(&self, token: &str) -> bool {
        is_same_hash(&self.sha256, &sha256_hex(token.as_bytes()))
    }

    /// Returns whether this is a replaced token whose grace period has not ended.
    pub fn is_in_grace(&self, token: &str, now: Timestamp) -> bool {
        // A tenant can make the list long, so the token is hashed only once.
        let sha256 = sha256_hex(token.as_bytes());
        self.previous
            .iter()
            .any(|previous| now < previous.until && is_same_hash(&previous.sha256, &sha256))
    }

    /// Returns the name of this token in this round, by which the server's reports refer to it.
    pub fn round_id(&self) -> String {
        format!("{:.8}-{}", self.sha256, self.round)
    }

    /// Returns the round that a [`Self::round_id`] names, if that is of the token with this hash.
    pub fn round_in(round_id: &str, sha256: &str) -> Option<u32> {
        round_id
            .strip_prefix(&format!("{sha256:.8}-"))?
            .parse()
            .ok()
    }

    /// Returns the issuance of each token that a machine may still boot with.
    pub fn live_issuances(&self) -> impl Iterator<Item = &Issuance> {
        let current = self.is_live().then_some(&self.mint);
        current
            .into_iter()
            .chain(self.previous.iter().map(|previous| &previous.mint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_matches_its_hash_and_is_not_shown_by_debug() {
        let token = Token::from_random([0xab; Token::BYTES]);
        let state = TokenState {
            sha256: token.sha256(),
            ..TokenState::default()
        };
        assert!(token.is_well_formed() && !Token::new("abab").is_well_formed());
        assert!(state.matches(token.expose()) && !state.matches("abab"));
        assert_eq!(format!("{token:?}"), "Token(redacted)");
    }

    #[test]
    fn a_token_is_live_from_its_minting_to_its_end() {
        for (sha256, ended, live) in [
            ("", None, false),
            ("ab", None, true),
            ("ab", Some(Ending::Expired), false),
        ] {
            let state = TokenState {
                sha256: sha256.into(),
                ended,
                ..TokenState::default()
            };
            assert_eq!(state.is_live(), live);
        }
    }
}
