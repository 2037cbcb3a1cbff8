//! The names of earlier releases. Each is re-exported at its old path.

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
