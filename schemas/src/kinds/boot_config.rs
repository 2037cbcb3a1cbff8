//! BootConfig: the kind that every machine ends up as, whichever provider it came from.

use std::hash::{Hash, Hasher};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::object::{Body, Object, Unhashed};
use super::settings::Settings;
use super::status::{BootConfigStatus, FirstFetch, MachineReport, Reporting};
use super::{decode, templates};
use crate::json_schema::{Rule, require};
use crate::local::LocalFiles;
use crate::meta::is_applied;
use crate::report::Stage;
use crate::token::{Ending, Issuance, Token, TokenState, is_same_hash};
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
    /// Raise this to rearm the machine once: its token works again, and a host that installs from the network has
    /// its disk wiped. Adding it is a rise from 0. The value that the BootConfig is created with does nothing.
    #[schemars(range(min = 0.0))]
    pub rearm_generation: Option<i64>,
    /// The machine waits at 503 until these BootProfiles exist and apply to it.
    pub(crate) required_profiles: Option<Vec<String>>,
    /// The machine's own layer, which is the last.
    #[serde(flatten)]
    pub settings: Settings,
    /// The plain files that the settings name.
    #[serde(skip)]
    pub(crate) local_files: LocalFiles,
    /// The digest of the JSON that this was decoded from, by which [`Object::revised`] knows the spec again.
    #[serde(skip)]
    json_digest: Digest,
    #[serde(skip)]
    is_applied: Unhashed<bool>,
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

    /// Returns whether someone applies it from a manifest, and would undo or conflict with a change to its spec.
    pub fn is_applied(&self) -> bool {
        self.spec.is_applied.0
    }

    /// Returns the state of its token, live or ended, unless one is yet to be issued.
    pub fn minted_token(&self) -> Option<&TokenState> {
        self.token.as_ref().filter(|state| state.is_minted())
    }

    /// Returns the state of its token, if one has been issued and has not ended.
    pub fn live_token(&self) -> Option<&TokenState> {
        self.token.as_ref().filter(|state| state.is_live())
    }

    /// Returns why its token has ended, if it has.
    pub fn token_ending(&self) -> Option<Ending> {
        self.token.as_ref()?.ended
    }

    /// Returns the issuance of each token that a machine may still boot with.
    pub fn live_issuances(&self) -> impl Iterator<Item = &Issuance> {
        self.token.iter().flat_map(TokenState::live_issuances)
    }

    /// Returns the first fetch since the token was issued or rearmed, as far as it has been recorded.
    pub fn first_fetch(&self) -> Option<Timestamp> {
        let reported = || Some(self.reported_first_fetch()?.time);
        self.token.as_ref()?.fetched.or_else(reported)
    }

    fn reported_first_fetch(&self) -> Option<&FirstFetch> {
        let fetch = self.status.first_fetch.as_ref()?;
        self.is_present_round(&fetch.token).then_some(fetch)
    }

    /// Returns the name of its token's present round, which is empty if it has no token.
    pub fn round_id(&self) -> String {
        self.token
            .as_ref()
            .map(TokenState::round_id)
            .unwrap_or_default()
    }

    fn is_present_round(&self, round_id: &str) -> bool {
        self.token.is_some() && self.round_id() == round_id
    }

    /// Returns the report of this round, if the status has it. A restore keeps only [`Self::reached`].
    pub fn report(&self, stage: Stage) -> Option<&MachineReport> {
        let report = match stage {
            Stage::Installed => self.status.install_report.as_ref()?,
            Stage::Booted => self.status.boot_report.as_ref()?,
        };
        self.is_present_round(&report.token).then_some(report)
    }

    /// Returns when the machine reached this stage.
    pub fn reached(&self, stage: Stage) -> Option<Timestamp> {
        let state = self.token.as_ref()?;
        let noted = match stage {
            Stage::Installed => state.installed,
            Stage::Booted => state.booted,
        };
        noted.or_else(|| Some(self.report(stage)?.time))
    }

    /// Returns whether the machine has fetched, booted or joined since its last rearm, under any token.
    pub fn has_booted(&self) -> bool {
        let is_noted = |state: &TokenState| {
            state.booted_earlier
                || state.joined
                || matches!(state.ended, Some(Ending::Joined | Ending::Booted))
        };
        self.token.as_ref().is_some_and(is_noted)
            || self.first_fetch().is_some()
            || self.reached(Stage::Booted).is_some()
    }

    /// Returns whether the machine has fetched a config that has it report its boot. A setting that was changed
    /// after the fetch does not count, since it never reached the machine.
    pub fn was_told_to_report(&self) -> bool {
        self.token.as_ref().is_some_and(|state| state.reports_boot)
            || self
                .reported_first_fetch()
                .is_some_and(|it| it.reports_boot == Some(true))
    }

    /// Returns whether the machine was told to report its boot, and has not.
    pub fn owes_boot_report(&self) -> bool {
        self.was_told_to_report() && self.reached(Stage::Booted).is_none()
    }

    pub(crate) fn reporting(&self) -> Option<&Reporting> {
        let reporting = self.status.reporting.as_ref()?;
        self.is_present_round(&reporting.token).then_some(reporting)
    }

    /// Returns whether this is the machine's credential for reports. The comparison takes constant time.
    pub fn takes_report_from(&self, credential: &Token) -> bool {
        self.reporting()
            .is_some_and(|it| is_same_hash(&it.credential_sha256, &credential.sha256()))
    }

    /// Returns whether its token is live, and no machine has used it yet or many may.
    pub fn awaits_a_fetch(&self) -> bool {
        self.live_token().is_some() && (self.is_shared() || self.first_fetch().is_none())
    }

    /// Returns the name of its pool, if it has one.
    pub fn pool(&self) -> Option<&str> {
        self.spec.pool.as_deref().filter(|pool| !pool.is_empty())
    }
}

impl Body for BootConfig {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let mut spec: BootConfigSpec = decode::own_spec(object, problems);
        templates::prepare(&mut spec.settings, &object["spec"], problems);
        spec.json_digest = Digest::of(&object["spec"]);
        spec.is_applied.0 = is_applied(&object["metadata"]);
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
    /// Returns the state of its token, if it has been given one.
    pub fn token_state(&self) -> Option<&TokenState> {
        self.body.token.as_ref()
    }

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
        let spec = || BootConfigSpec {
            is_applied: Unhashed(is_applied(metadata)),
            ..self.body.spec.clone()
        };
        is_same.then(|| Self {
            kind: self.kind,
            body: BootConfig::new(spec(), &meta, status),
            meta,
            problems,
            digest: self.digest,
        })
    }
}
