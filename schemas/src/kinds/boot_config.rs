//! BootConfig: the kind that every machine ends up as, whichever provider it came from.

use std::hash::{Hash, Hasher};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::decode;
use super::object::{Body, Object};
use super::settings::Settings;
use super::status::BootConfigStatus;
use crate::json_schema::{Rule, require};
use crate::limits::Size;
use crate::token::TokenState;
use crate::{Diagnostic, Digest, Meta, Reason};

const POOL: Rule = Rule {
    cel: "self != ''",
    hint: "name a pool, or remove the field",
};

/// What the machine boots with.
#[derive(Clone, Debug, Default, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BootConfigSpec {
    /// The MachineConfigPool whose config is the first layer. Optional.
    #[schemars(transform = require(POOL))]
    pool: Option<String>,
    /// One pointer for many machines, whose token never ends by itself. It cannot be changed.
    shared: Option<bool>,
    /// Lets the machine boot where a profile has requireApproval. It is taken back when the pool changes.
    pub approved: Option<bool>,
    /// The machine waits at 503 until these BootProfiles exist and apply to it.
    pub(crate) required_profiles: Option<Vec<String>>,
    /// The machine's own layer, which is the last.
    #[serde(flatten)]
    pub settings: Settings,
    /// The digest of the JSON that this was decoded from, by which [`Object::revised`] knows the spec again.
    #[serde(skip)]
    json_digest: Digest,
}

/// One machine, or many if it is shared.
#[derive(Debug)]
pub struct BootConfig {
    /// What the machine boots with.
    pub spec: BootConfigSpec,
    /// What has happened to its first boot so far.
    pub status: BootConfigStatus,
    /// The state of its token, which is `None` until one has been issued.
    pub token: Option<TokenState>,
}

impl BootConfig {
    fn new(spec: BootConfigSpec, meta: &Meta, status: BootConfigStatus) -> Self {
        let token =
            TokenState::read(meta).filter(|token| token.shared == (spec.shared == Some(true)));
        Self {
            spec,
            status,
            token,
        }
    }

    /// Returns whether many machines boot from its one pointer.
    pub fn is_shared(&self) -> bool {
        self.spec.shared == Some(true)
    }

    /// Returns the first fetch since the token was issued or rearmed, as far as it has been recorded.
    pub(crate) fn first_fetch(&self) -> Option<Timestamp> {
        let state = self.token.as_ref()?;
        let reported = || {
            self.status
                .first_fetch
                .as_ref()
                .filter(|fetch| fetch.token == state.round_id())
        };
        state.fetched.or_else(|| reported().map(|fetch| fetch.time))
    }

    /// Returns whether its token is live, and no machine has used it yet or many may.
    pub fn awaits_a_fetch(&self) -> bool {
        let lives = self.token.as_ref().is_some_and(TokenState::is_live);
        lives && (self.is_shared() || self.first_fetch().is_none())
    }

    /// Returns the name of its pool, if it has one.
    pub fn pool(&self) -> Option<&str> {
        self.spec.pool.as_deref().filter(|pool| !pool.is_empty())
    }
}

impl Body for BootConfig {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let mut spec: BootConfigSpec = decode::own_spec(object, problems);
        spec.settings.size = Size::of(&object["spec"]);
        spec.json_digest = Digest::of(&object["spec"]);
        // A template with an unset variable leaves an empty name, and the machine must not boot without its pool.
        if spec.pool.as_deref() == Some("") {
            problems.push(Diagnostic::error(
                Reason::PoolNotFound,
                "spec.pool",
                "is empty",
                POOL.hint,
            ));
        }
        Self::new(
            spec,
            meta,
            BootConfigStatus::deserialize(&object["status"]).unwrap_or_default(),
        )
    }
}

/// The status and the token change with every boot and never reach a config, so only the spec is hashed.
impl Hash for BootConfig {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.spec.hash(state);
    }
}

impl Object<BootConfig> {
    /// Returns a later version of this object, if that renders as this one does.
    ///
    /// Every boot brings several such versions, and this spares decoding and checking the spec for each.
    pub fn revised(
        &self,
        metadata: &Value,
        spec: &RawValue,
        status: BootConfigStatus,
    ) -> Option<Self> {
        let mut problems = self.problems.clone();
        let meta = Meta::decode(metadata, true, &mut problems);
        let is_same = problems.is_empty()
            && meta.digest() == self.meta.digest()
            && Digest::of(&spec) == self.body.spec.json_digest;
        is_same.then(|| Self {
            kind: self.kind,
            body: BootConfig::new(self.body.spec.clone(), &meta, status),
            meta,
            problems,
            digest: self.digest,
        })
    }
}
