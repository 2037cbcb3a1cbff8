//! Turns a name into its report.

use std::collections::HashMap;

use jiff::Timestamp;
use kindling_render::Renderer;
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::pointer::Route;
use kindling_schemas::{Key, Reason};
use kindling_secretgen::diagnosis::{DeletedMachine, Probe};
use kindling_secretgen::providers::machine_of;
use url::Origin;

use super::gather;
use super::probe::ProbeArgs;
use super::report::Report;
use crate::name::{Name, machine_kinds};
use crate::output;
use crate::snapshot::Snapshot;

/// Makes reports that are all of one moment. Each pool is rendered once, and each server is asked once.
pub(super) struct Inspector<'a> {
    pub(super) snapshot: Snapshot<'a>,
    renderer: Renderer,
    probe: &'a ProbeArgs,
    probes: HashMap<(Origin, Option<String>), Option<Probe>>,
}

impl<'a> Inspector<'a> {
    pub(super) fn new(snapshot: Snapshot<'a>, probe: &'a ProbeArgs) -> Self {
        Self {
            snapshot,
            renderer: Renderer::default(),
            probe,
            probes: HashMap::new(),
        }
    }

    pub(super) fn report(&mut self, name: &Name) -> anyhow::Result<Report> {
        let object = name.find(&mut self.snapshot)?;
        let mut subject = gather::subject(&mut self.snapshot, &self.renderer, object)?;
        if let Some(url) = subject.seen.server() {
            // The path tells what the server is asked, unless it is that of one machine.
            let path = (Route::of(url) != Route::Boot).then(|| url.path().to_owned());
            let known = self.probes.entry((url.origin(), path));
            subject.seen.probe = known.or_insert_with(|| self.probe.ask(url)).clone();
        }
        // A BootConfig may outlive its Machine.
        let is_left_over =
            (subject.seen.conditions.iter()).any(|it| it.reason == Reason::MachineDeleted);
        let config = subject.seen.inputs.as_ref().filter(|_| is_left_over);
        let machine = config.and_then(|inputs| machine_of(&inputs.config));
        let mut report = Report::build(subject, Timestamp::now());
        if let Some(deleted) = machine.and_then(|machine| self.deleted(&machine.key)) {
            report.add_deletion(&deleted);
        }
        Ok(report)
    }

    /// Returns what Events tell of a Machine that was not found.
    pub(super) fn report_of_deleted(&self, name: &Name) -> Option<Report> {
        if !name.kinds.iter().any(|kind| machine_kinds().contains(kind)) {
            return None;
        }
        Report::of_deleted(&self.deleted(&name.key)?)
    }

    fn deleted(&self, machine: &Key) -> Option<DeletedMachine> {
        // Events do not tell one provider's Machine from another's, nor a deleted one from its namesake.
        if (machine_kinds().into_iter()).any(|kind| self.snapshot.has(kind, machine)) {
            return None;
        }
        let session = self.snapshot.session;
        let events = session.machine_events(&machine.namespace, Some(&machine.name));
        let events = events.inspect_err(|why| {
            output::note(format_args!(
                "warning: cannot read the Events of a deleted Machine: {}",
                OneLine(why)
            ));
        });
        DeletedMachine::latest(events.ok()?)
    }
}
