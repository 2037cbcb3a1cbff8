//! A bond's mode, which NMState lets users spell in several ways.

use kindling_schemas::resolve::network::StateEntry;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BondMode {
    RoundRobin,
    ActiveBackup,
    Xor,
    Broadcast,
    Lacp,
    Tlb,
    Alb,
}

impl BondMode {
    /// Reads the mode by its name, its other name or the kernel's number.
    pub(super) fn of(bond: &StateEntry) -> Option<Self> {
        Some(match bond.spelling("/link-aggregation/mode")?.as_str() {
            "balance-rr" | "0" => Self::RoundRobin,
            "active-backup" | "1" => Self::ActiveBackup,
            "balance-xor" | "2" => Self::Xor,
            "broadcast" | "3" => Self::Broadcast,
            "802.3ad" | "lacp" | "4" => Self::Lacp,
            "balance-tlb" | "5" => Self::Tlb,
            "balance-alb" | "6" => Self::Alb,
            _ => return None,
        })
    }

    /// Returns the kernel's name for it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::RoundRobin => "balance-rr",
            Self::ActiveBackup => "active-backup",
            Self::Xor => "balance-xor",
            Self::Broadcast => "broadcast",
            Self::Lacp => "802.3ad",
            Self::Tlb => "balance-tlb",
            Self::Alb => "balance-alb",
        }
    }
}
