//! The names of earlier releases. Each is re-exported at its old path.

use crate::ignition;
use crate::token::{Issuance, TokenState};

/// The earlier name of [`Issuance`].
#[deprecated(note = "use `Issuance`")]
pub type Mint = Issuance;

impl TokenState {
    /// The earlier name of [`TokenState::live_issuances`].
    #[deprecated(note = "use `live_issuances`")]
    pub fn live_mints(&self) -> impl Iterator<Item = &Issuance> {
        self.live_issuances()
    }
}

/// The earlier name of [`ignition::downgrade`].
#[deprecated(note = "use `downgrade`")]
pub fn lower(
    config: &ignition::Config,
    spec: ignition::Spec,
) -> Result<serde_json::Value, Vec<crate::Diagnostic>> {
    ignition::downgrade(config, spec)
}

/// The earlier name of [`ignition::parse_and_lint`].
#[deprecated(note = "use `parse_and_lint`")]
pub fn parse_and_inspect(value: &serde_json::Value) -> ignition::Parsed {
    ignition::parse_and_lint(value)
}
