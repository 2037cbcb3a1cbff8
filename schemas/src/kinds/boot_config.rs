//! BootConfig: the kind that every machine ends up as, whichever provider it came from.

use std::sync::LazyLock;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Body, BootConfigStatus, Object, Settings, decode};
use crate::limits::Size;
use crate::token::TokenState;
use crate::{Diagnostic, Digest, Meta, crd, names};

/// What the machine boots with.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BootConfigSpec {
    /// The MachineConfigPool whose config is the first layer. Optional.
    pool: Option<String>,
    /// One pointer for many machines, whose token never ends by itself. It cannot be changed.
    shared: Option<bool>,
    /// Lets the machine boot where a profile has requireApproval. It is taken back when the pool changes.
    pub approved: Option<bool>,
    /// The machine waits at 503 until these BootProfiles exist and apply to it.
    pub(crate) required_profiles: Option<Vec<String>>,
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Debug)]
pub struct BootConfig {
    pub spec: BootConfigSpec,
    pub status: BootConfigStatus,
    /// `None` until a token has been issued.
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

    pub fn is_shared(&self) -> bool {
        self.spec.shared == Some(true)
    }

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

    /// Whether its token lives, and no machine has used it yet or many may.
    pub fn awaits_a_fetch(&self) -> bool {
        let lives = self.token.as_ref().is_some_and(TokenState::is_live);
        lives && (self.is_shared() || self.first_fetch().is_none())
    }

    pub fn pool(&self) -> Option<&str> {
        self.spec.pool.as_deref().filter(|pool| !pool.is_empty())
    }
}

impl Body for BootConfig {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        static SCHEMA: LazyLock<Value> = LazyLock::new(crd::schema::<BootConfigSpec>);
        let mut spec: BootConfigSpec = decode::spec(object, &SCHEMA, problems);
        spec.settings.size = Size::of(&object["spec"]);
        // As an unset variable of a template leaves it.
        if spec.pool.as_deref() == Some("") {
            problems.push(Diagnostic::error(
                "PoolNotFound",
                "spec.pool",
                "is empty",
                "name a pool, or remove the field",
            ));
        }
        Self::new(
            spec,
            meta,
            BootConfigStatus::deserialize(&object["status"]).unwrap_or_default(),
        )
    }

    fn digest(object: &Value, meta: &Meta) -> Digest {
        digest_of(meta, &object["spec"])
    }
}

fn digest_of(meta: &Meta, spec: &impl Serialize) -> Digest {
    let asked = [names::HOST_FOR, names::MACHINE_ENV].map(|name| meta.annotation(name));
    Digest::of(&(&meta.key.name, &meta.labels, spec, asked))
}

impl Object<BootConfig> {
    /// A later version, if it renders as this one does. Every boot brings several, and this spares reading and
    /// checking the spec for each.
    pub fn revised(
        &self,
        metadata: &Value,
        spec: &RawValue,
        status: BootConfigStatus,
    ) -> Option<Self> {
        let mut problems = Vec::new();
        let meta = Meta::decode(metadata, true, &mut problems);
        let digest = Digest::of(&(digest_of(&meta, &spec), &problems));
        (problems.is_empty() && digest == self.digest).then(|| Self {
            body: BootConfig::new(self.body.spec.clone(), &meta, status),
            kind: self.kind,
            meta,
            problems,
            digest,
        })
    }
}
