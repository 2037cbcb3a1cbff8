//! What a server knows of a token: its hash, and whether it is still good.
//!
//! The server and the controller judge by the same rules, so a token ends on time with the controller down.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::lifetime::Lifetime;
use crate::world::{Approval, MachineInputs};
use crate::{Meta, names, sha256_hex};

const AFTER_FETCH: Lifetime = Lifetime::For(SignedDuration::from_hours(1));

/// Kept in an annotation of the BootConfig, since a backup keeps metadata and loses status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TokenState {
    /// The BootConfig that this was written for. A copy of it under another name must not share its token.
    #[serde(rename = "for")]
    pub subject: String,
    /// A token that a fleet holds must never come to open one machine's config, nor the reverse.
    #[serde(skip_serializing_if = "is_default")]
    pub shared: bool,
    /// Empty between the end of one token and the minting of the next.
    pub sha256: String,
    #[serde(flatten)]
    pub mint: Mint,
    /// When its clocks last started: at its issue, its approval or a rearm.
    pub armed: Timestamp,
    /// Counts rearms, so that a fetch from before one starts no clock after it.
    #[serde(skip_serializing_if = "is_default")]
    pub round: u32,
    /// It waits for approval, and no clock runs.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting: bool,
    /// The first fetch of this round.
    #[serde(skip_serializing_if = "is_default")]
    pub fetched: Option<Timestamp>,
    /// Whether a Node has joined in this round.
    #[serde(skip_serializing_if = "is_default")]
    pub joined: bool,
    /// The Node that last joined, so that it does not end a rearmed token again.
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Option<Ending>,
    /// Replaced tokens that are still in their grace period.
    #[serde(skip_serializing_if = "is_default")]
    pub previous: Vec<Previous>,
}

/// How a token came to be. Its Secret has a copy, since the Secret is written first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Mint {
    /// Counts replacements.
    #[serde(skip_serializing_if = "is_default")]
    pub serial: u32,
    /// Rises when a CA is declared compromised, which ends every token of an earlier epoch.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Previous {
    pub sha256: String,
    pub until: Timestamp,
    #[serde(flatten)]
    pub mint: Mint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Joined,
    Expired,
}

impl Ending {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Joined => "Joined",
            Self::Expired => "Expired",
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn is_same_hash(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}

impl TokenState {
    pub(crate) fn read(meta: &Meta) -> Option<Self> {
        let state: Self = serde_json::from_str(meta.annotation(names::TOKEN_STATE)?).ok()?;
        (state.subject == meta.key.to_string()).then_some(state)
    }

    pub fn to_annotation(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn is_minted(&self) -> bool {
        !self.sha256.is_empty()
    }

    pub fn matches(&self, token: &str) -> bool {
        is_same_hash(&self.sha256, &sha256_hex(token.as_bytes()))
    }

    pub fn is_in_grace(&self, token: &str, now: Timestamp) -> bool {
        // A tenant can make the list long, so the token is hashed only once.
        let sha256 = sha256_hex(token.as_bytes());
        self.previous
            .iter()
            .any(|previous| now < previous.until && is_same_hash(&previous.sha256, &sha256))
    }

    /// Names this token in this round, for the server's reports.
    pub fn round_id(&self) -> String {
        format!("{:.8}-{}", self.sha256, self.round)
    }

    /// The tokens that a machine may still boot with.
    pub fn live_mints(&self) -> impl Iterator<Item = &Mint> {
        let current = (self.is_minted() && self.ended.is_none()).then_some(&self.mint);
        current
            .into_iter()
            .chain(self.previous.iter().map(|previous| &previous.mint))
    }
}

impl MachineInputs {
    /// The first fetch of the token's present round, as far as it has been recorded.
    pub fn first_fetch(&self) -> Option<Timestamp> {
        self.config.body.first_fetch()
    }

    /// When the token expires, given its first fetch.
    pub fn token_deadline(&self, first_fetch: Option<Timestamp>) -> Option<Timestamp> {
        let state = self
            .config
            .body
            .token
            .as_ref()
            .filter(|state| !state.shared)?;
        let waiting = state.waiting || self.approval() == Approval::Waiting;
        let after_issue = self.setting(|settings| settings.token.as_ref()?.expires_after_issue);
        let by_issue = after_issue
            .filter(|_| !waiting)
            .and_then(|lifetime| lifetime.end(Some(state.armed)));
        by_issue
            .into_iter()
            .chain(self.after_fetch().end(first_fetch))
            .min()
    }

    /// A host that boots from the network every time needs its token after it has joined.
    pub fn token_ends_on_join(&self) -> bool {
        self.after_fetch() != Lifetime::Never
    }

    fn after_fetch(&self) -> Lifetime {
        self.setting(|settings| settings.token.as_ref()?.expires_after_fetch)
            .unwrap_or(AFTER_FETCH)
    }
}
