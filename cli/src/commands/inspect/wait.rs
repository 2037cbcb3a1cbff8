//! `kindling inspect --wait` follows machines until they have booted or joined.
//!
//! It polls, so it needs no more rights than a single look. A machine gets a whole diagnosis only when its
//! BootConfig has changed, or now and then for what changes elsewhere.

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::kinds::{BootConfig, Kind};
use kindling_schemas::{Key, ObjectRef, Reason};
use kindling_secretgen::diagnosis::{Finding, Verdict};
use kindling_store::cluster::Scope;

use super::inspector::Inspector;
use super::print;
use super::probe::ProbeArgs;
use super::report::Report;
use crate::client::Target;
use crate::name::{Name, NotFound, Takes, machine_kinds};
use crate::output::{self, Usage, count};
use crate::selection::{Query, Selection};
use crate::snapshot::Snapshot;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const DIAGNOSIS_INTERVAL: Duration = Duration::from_secs(15);
/// Objects that are applied together arrive one by one, so a fault must last this long to count.
const FAULT_GRACE: Duration = Duration::from_secs(3);
/// The same for an API server that does not answer, and for the reasons of [`PASSING`].
const PASSING_GRACE: Duration = Duration::from_secs(30);
/// The same for a spare host, which may have been overdue for months and be switched on just now.
const SPARE_HOST_GRACE: Duration = Duration::from_mins(20);
/// The faults that end by themselves once a controller or server has caught up.
const PASSING: [Reason; 6] = [
    Reason::AddressPending,
    Reason::BootConfigMissing,
    Reason::JoinTokenPending,
    Reason::NoController,
    Reason::NotReady,
    Reason::ServerNotReady,
];
/// With more machines than this, one list costs less than a request for each.
const MOST_GETS: usize = 8;

/// A machine that has yet to boot or join.
struct Followed {
    name: Name,
    /// Its BootConfig, and that one's resource version at the last diagnosis.
    config: Option<(Key, String)>,
    diagnosed: Option<Instant>,
    /// What was last printed about it.
    state: String,
    stuck_since: Option<Instant>,
}

enum Step {
    Pending,
    Done,
    /// This is the text of its findings.
    Stuck(String),
}

/// Returns whether every machine has booted or joined. It gives up at the first that is stuck.
pub(super) fn follow(
    selection: &Selection,
    probe: &ProbeArgs,
    timeout: Option<Duration>,
) -> anyhow::Result<bool> {
    let start = Instant::now();
    let mut left = choose(selection, &mut Snapshot::of(&selection.target.open()?)?)?;
    let mut session = selection.target.open()?;
    let total = left.len();
    let mut answered = start;
    loop {
        let round = Instant::now();
        let outcome = Snapshot::of(&session)
            .and_then(|snapshot| look(&mut Inspector::new(snapshot, probe), &mut left, total));
        match outcome {
            Ok(true) => return Ok(false),
            Ok(false) if left.is_empty() => return Ok(true),
            Ok(false) => answered = Instant::now(),
            Err(error) if error.is::<Usage>() || answered.elapsed() >= PASSING_GRACE => {
                return Err(error);
            }
            Err(error) => output::note(format_args!("warning: {}", OneLine(&format!("{error:#}")))),
        }
        if timeout.is_some_and(|timeout| start.elapsed() >= timeout) {
            output::note(format_args!(
                "Timed out, with {} still to come.",
                count(left.len(), "machine")
            ));
            return Ok(false);
        }
        // A session may hold the lock of a state folder, which a `serve` that is starting needs.
        if matches!(session.target, Target::State(_)) {
            session = selection.target.open()?;
        }
        std::thread::sleep(POLL_INTERVAL.max(round.elapsed()));
    }
}

/// Returns the machines to follow. As with `kubectl wait`, those that appear later are not added.
fn choose(selection: &Selection, snapshot: &mut Snapshot) -> anyhow::Result<Vec<Followed>> {
    let names = match selection.query(snapshot, Takes::Anything)? {
        Query::Named(names) => names,
        // A Machine that has just been made has no BootConfig yet.
        Query::Listed(kinds) if machine_kinds().contains(&kinds[0]) => selection
            .list(snapshot, &kinds)?
            .into_iter()
            .map(Name::from)
            .collect(),
        Query::Listed(kinds) => {
            let mut keys = selection.list_boot_configs(snapshot, &kinds)?;
            keys.retain(|key| {
                (snapshot.world.get::<BootConfig>(key)).is_some_and(|it| !it.body.is_shared())
            });
            Vec::from_iter(
                keys.into_iter()
                    .map(|key| ObjectRef::new(Kind::BootConfig, key).into()),
            )
        }
    };
    ensure!(
        !names.is_empty(),
        selection.none_selected(snapshot.session, "machine")
    );
    let followed = |name| Followed {
        name,
        config: None,
        diagnosed: None,
        state: String::new(),
        stuck_since: None,
    };
    Ok(names.into_iter().map(followed).collect())
}

/// Looks at each machine, prints what is new, and drops those that are done. Returns whether one is stuck.
fn look(inspector: &mut Inspector, left: &mut Vec<Followed>, total: usize) -> anyhow::Result<bool> {
    let is_few = left.len() <= MOST_GETS;
    let configs = left.iter().filter_map(|machine| machine.config.as_ref());
    inspector
        .snapshot
        .read(configs.map(|(key, _)| match is_few {
            true => Scope::one(Kind::BootConfig, key),
            false => Scope::all(Kind::BootConfig, &key.namespace),
        }))?;
    let (mut index, mut is_any_stuck) = (0, false);
    while index < left.len() {
        let done = total - left.len();
        match left[index].step(inspector, done, total)? {
            Step::Done => drop(left.remove(index)),
            Step::Pending => index += 1,
            Step::Stuck(text) => {
                output::note(text);
                is_any_stuck = true;
                index += 1;
            }
        }
    }
    Ok(is_any_stuck)
}

impl Followed {
    fn is_due(&self, snapshot: &Snapshot) -> bool {
        let has_changed = |(key, version): &(Key, String)| {
            let config = snapshot.world.get::<BootConfig>(key);
            config.is_none_or(|config| config.meta.resource_version != *version)
        };
        self.stuck_since.is_some()
            || self
                .diagnosed
                .is_none_or(|time| time.elapsed() >= DIAGNOSIS_INTERVAL)
            || self.config.as_ref().is_none_or(has_changed)
    }

    fn step(
        &mut self,
        inspector: &mut Inspector,
        done: usize,
        total: usize,
    ) -> anyhow::Result<Step> {
        if !self.is_due(&inspector.snapshot) {
            return Ok(Step::Pending);
        }
        let report = match inspector.report(&self.name) {
            Err(error) if error.is::<NotFound>() => {
                let is_new = self.diagnosed.is_none();
                let what = if is_new {
                    "was not found"
                } else {
                    "has been deleted"
                };
                return Ok(Step::Stuck(format!("{} {what}.", self.name.key)));
            }
            report => report?,
        };
        let config = report.boot_config.as_ref();
        if report.machine.is_none() && config.is_none_or(|config| config.shared) {
            bail!(Usage(format!(
                "{} is not one machine's, so there is no boot to wait for",
                report.subject
            )));
        }
        self.diagnosed = Some(Instant::now());
        self.config = config.and_then(|config| {
            let stored = inspector.snapshot.world.get::<BootConfig>(&config.key)?;
            Some((config.key.clone(), stored.meta.resource_version.clone()))
        });

        let state = describe(&report);
        let is_done = report.verdict == Verdict::Healthy;
        if state != self.state {
            let done = done + usize::from(is_done);
            output::note(format_args!(
                "[{done} of {total}] {}: {}",
                report.subject,
                OneLine(&state)
            ));
            self.state = state;
        }
        if !matches!(report.verdict, Verdict::Stuck | Verdict::Deleted) {
            self.stuck_since = None;
            return Ok(if is_done { Step::Done } else { Step::Pending });
        }
        let faults = Vec::from_iter(report.findings.iter().filter(|it| it.blocks));
        let passes = |fault: &&Finding| PASSING.iter().any(|reason| fault.reason == *reason);
        let is_spare =
            report.machine.is_none() && faults.iter().all(|it| it.reason == Reason::NeverFetched);
        let grace = if is_spare && !faults.is_empty() {
            SPARE_HOST_GRACE
        } else if faults.iter().any(passes) {
            PASSING_GRACE
        } else {
            FAULT_GRACE
        };
        if self.stuck_since.get_or_insert_with(Instant::now).elapsed() < grace {
            return Ok(Step::Pending);
        }
        let findings = String::from_iter(faults.into_iter().map(print::finding));
        Ok(Step::Stuck(format!(
            "{} is stuck.\n{findings}",
            report.subject
        )))
    }
}

/// Returns the phase, and what the machine waits for or what holds it up.
fn describe(report: &Report) -> String {
    let phase = report
        .boot_config
        .as_ref()
        .map_or("no BootConfig".into(), |config| config.phase.to_string());
    // The step that is still to come is the last finding, and a fault is the first.
    let finding = match report.verdict {
        Verdict::Healthy => return format!("{phase}, done"),
        Verdict::Waiting => report.findings.last(),
        _ => report.findings.first(),
    };
    match finding {
        Some(finding) if finding.blocks => format!("{phase}, held up by {}", finding.reason),
        Some(finding) => format!("{phase}; {}", finding.cause),
        None => phase,
    }
}
