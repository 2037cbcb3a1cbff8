//! BootConfig: the kind that every machine ends up as, whichever provider it came from.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Body, BootConfigStatus, Settings, decode};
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
    pub fn is_shared(&self) -> bool {
        self.spec.shared == Some(true)
    }

    pub fn pool(&self) -> Option<&str> {
        self.spec.pool.as_deref().filter(|pool| !pool.is_empty())
    }
}

impl Body for BootConfig {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        static SCHEMA: LazyLock<Value> = LazyLock::new(crd::schema::<BootConfigSpec>);
        let spec: BootConfigSpec = decode::spec(object, &SCHEMA, problems);
        // As an unset variable of a template leaves it.
        if spec.pool.as_deref() == Some("") {
            problems.push(Diagnostic::error(
                "PoolNotFound",
                "spec.pool",
                "is empty",
                "name a pool, or remove the field",
            ));
        }
        let token = TokenState::read(meta).filter(|token| token.shared == (spec.shared == Some(true)));
        Self { spec, status: BootConfigStatus::deserialize(&object["status"]).unwrap_or_default(), token }
    }

    fn digest(object: &Value, meta: &Meta) -> Digest {
        let asked = [names::HOST_FOR, names::MACHINE_ENV].map(|name| meta.annotation(name));
        Digest::of(&(&meta.key.name, &meta.labels, &object["spec"], asked))
    }
}
