//! What became of a Machine that is gone. A MachineHealthCheck may delete one before it counts as stalled.

use kindling_schemas::Reason;
use kindling_store::cluster::MachineEvent;

use super::machine::NO_BOOT_CHECKLIST;
use crate::finding::Finding;

/// The Events that a deleted Machine has left.
pub struct DeletedMachine {
    /// Its Events, oldest first. There is at least one.
    pub events: Vec<MachineEvent>,
}

impl DeletedMachine {
    /// Takes the latest of the Machines that have had one name, from their Events in the order of time.
    pub fn latest(mut events: Vec<MachineEvent>) -> Option<Self> {
        let last = events.last()?.clone();
        events.retain(|event| event.machine == last.machine && event.uid == last.uid);
        Some(Self { events })
    }

    /// Returns the last step of the boot that its Events show.
    pub fn last_step(&self) -> Option<Reason> {
        let steps = [
            Reason::Joined,
            Reason::Booted,
            Reason::UnitsFailed,
            Reason::Fetched,
            Reason::PointerIssued,
        ];
        steps.into_iter().find(|step| self.has(*step))
    }

    /// Returns whether its Events go back to its first pointer, and show no Node since.
    pub fn never_joined(&self) -> bool {
        self.has(Reason::PointerIssued) && !self.has(Reason::Joined)
    }

    fn has(&self, reason: Reason) -> bool {
        self.events
            .iter()
            .any(|event| event.is_kindlings && event.reason == reason)
    }

    /// Says how far it came, and where to look on the Machine that replaces it.
    pub fn finding(&self) -> Finding {
        let (when, look_at) = match self.last_step() {
            Some(Reason::Joined) => ("after its Node had joined", None),
            Some(Reason::Booted | Reason::UnitsFailed) => (
                "after it had reported its boot, and before a Node joined",
                Some("the journal of its kubelet, and at pending certificate signing requests"),
            ),
            Some(Reason::Fetched) => (
                "after it had fetched its config, and before a Node joined",
                Some(NO_BOOT_CHECKLIST),
            ),
            Some(_) => (
                "before it fetched its config",
                Some("its console, for whether it reaches the server and is refused"),
            ),
            None => (
                "and the Events that are left show no step of its boot",
                None,
            ),
        };
        let hint = look_at.map_or(String::new(), |place| {
            format!(
                "inspect the Machine that replaces it, and look at {place}. If a MachineHealthCheck deleted it, a \
                 longer nodeStartupTimeout gives you the time"
            )
        });
        let cause = format!("the Machine was deleted {when}");
        Finding::new(Reason::MachineDeleted, cause, hint).blocking_if(look_at.is_some())
    }
}
