//! All that one reconcile of a BootConfig looks at.

use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::Write;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::{AnyObject, BootConfig, Object, Secret};
use kindling_schemas::token::TokenState;
use kindling_schemas::world::MachineInputs;

use crate::options::Options;
use crate::pki::Certificates;
use crate::providers::{Provider, ProviderMachine};
use crate::user_data::layout::SecretFormat;
use crate::user_data::size::SizeLimit;

/// It borrows nothing from the cache, so planning and rendering hold no lock.
pub(crate) struct ReconcileContext {
    pub(crate) options: Arc<Options>,
    pub(crate) certificates: Arc<Certificates>,
    pub(crate) inputs: MachineInputs,
    /// This is the Secret of the BootConfig's name, which may be someone else's.
    pub(crate) secret: Option<Arc<Object<Secret>>>,
    pub(crate) provider: &'static dyn Provider,
    /// This is `None` if no provider looks after the machine.
    pub(crate) machine: Option<ProviderMachine>,
    /// Events are recorded on this object: the provider's machine, or else the BootConfig.
    pub(crate) event_target: AnyObject,
    /// The provider's gate asks for this write before any other.
    pub(crate) preparation: Option<Write>,
    /// This is the oldest spec that similar machines have lately asked for.
    pub(crate) oldest_spec: Option<Spec>,
    pub(crate) has_address_claims: bool,
    pub(crate) format: SecretFormat,
    pub(crate) size_limit: Option<SizeLimit>,
    pub(crate) now: Timestamp,
}

impl ReconcileContext {
    pub(super) fn config(&self) -> &Object<BootConfig> {
        &self.inputs.config
    }

    /// Returns the token's state, unless a token is yet to be issued.
    pub(super) fn token(&self) -> Option<&TokenState> {
        self.config().body.minted_token()
    }

    /// Returns the name of the machine's Node, once that has joined.
    pub(super) fn node(&self) -> Option<&String> {
        self.machine.as_ref()?.node.as_ref()
    }
}
