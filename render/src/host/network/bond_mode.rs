//! A bond's mode, which NMState lets users spell in several ways.

use kindling_schemas::resolve::network::StateEntry;

/// It is shown by the kernel's name for it.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
pub(super) enum BondMode {
    #[strum(to_string = "balance-rr", serialize = "0")]
    RoundRobin,
    #[strum(to_string = "active-backup", serialize = "1")]
    ActiveBackup,
    #[strum(to_string = "balance-xor", serialize = "2")]
    Xor,
    #[strum(to_string = "broadcast", serialize = "3")]
    Broadcast,
    #[strum(to_string = "802.3ad", serialize = "lacp", serialize = "4")]
    Lacp,
    #[strum(to_string = "balance-tlb", serialize = "5")]
    Tlb,
    #[strum(to_string = "balance-alb", serialize = "6")]
    Alb,
}

impl BondMode {
    /// Reads the mode by its name, its other name or the kernel's number.
    pub(super) fn of(bond: &StateEntry) -> Option<Self> {
        bond.spelling("/link-aggregation/mode")?.parse().ok()
    }
}
