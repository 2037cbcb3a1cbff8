//! Runs the rules on a pool, on a machine or on one config, and blames each finding on the layer that gave its entry.

use std::collections::{BTreeMap, HashSet};

use kindling_schemas::ignition::Config;
use kindling_schemas::kinds::settings::Os;
use kindling_schemas::{Diagnostic, Reason, Severity};

use super::index::Index;
use super::scene::{Scene, Target};
use super::table::findings;
use super::tang;
use crate::document::Keys;
use crate::entries::{EntryId, EntrySpace, entries};
use crate::origin::{Origins, Spot};

/// What a pool's machines need in order to be judged at a cost that does not depend on the pool's size.
#[derive(Default)]
pub(crate) struct PoolIndex {
    pub(crate) all: Index,
    /// The entries that break a rule on some image. Each machine judges these again.
    suspects: Index,
    /// Where the suspects and the LUKS volumes were last written.
    spots: BTreeMap<EntryId, Spot>,
    /// The messages about units that the pool's own layers have had.
    reported: HashSet<String>,
    is_managed: bool,
    operator_sets_ip: bool,
}

impl PoolIndex {
    /// `operator_arguments` are the kernel arguments that the Machine Config Operator applies, if it manages the pool.
    pub(crate) fn new(
        config: &Config,
        origins: &Origins,
        problems: &[Diagnostic],
        operator_arguments: Option<&[String]>,
    ) -> Self {
        let all = Index::of(config);
        let mut at_fault = HashSet::new();
        for os in [Os::CoreOS, Os::Flatcar] {
            let target = Target {
                os: Some(os),
                host: None,
            };
            let found = findings_alone(config, &all, target);
            at_fault.extend(found.into_iter().map(|(entry, _)| entry));
        }
        let needed = origins.entries.iter().filter(|origin| {
            origin.entry.id.space == EntrySpace::Luks || at_fault.contains(&origin.entry.id)
        });
        Self {
            suspects: Index::of_wanted(config, |space, key| {
                at_fault.contains(&EntryId::new(space, key))
            }),
            spots: needed
                .map(|origin| (origin.entry.id.clone(), origin.spot()))
                .collect(),
            all,
            reported: reported(problems),
            is_managed: operator_arguments.is_some(),
            operator_sets_ip: operator_arguments.is_some_and(tang::sets_ip),
        }
    }
}

/// The findings for one machine.
#[derive(Default)]
pub(crate) struct Judgement {
    /// Those about what its own layers give.
    pub(crate) own: Vec<Diagnostic>,
    /// Those about what it has from its pool.
    pub(crate) inherited: Vec<Diagnostic>,
}

/// Judges a machine. `config` has every entry that its layers touch, and `problems` are those of its layers.
pub(crate) fn judge_machine(
    config: &Config,
    origins: &Origins,
    problems: &[Diagnostic],
    pool: Option<&PoolIndex>,
    target: Target,
) -> Judgement {
    let no_pool = PoolIndex::default();
    let pool = pool.unwrap_or(&no_pool);
    let own: BTreeMap<_, _> = origins
        .entries
        .iter()
        .map(|origin| (&origin.entry.id, origin))
        .collect();
    let mut judged = Index::of_wanted(config, |space, key| {
        own.contains_key(&EntryId::new(space, key))
    });
    add_missing(&mut judged.nodes, &pool.suspects.nodes);
    add_missing(&mut judged.units, &pool.suspects.units);
    for (device, path) in &pool.suspects.mounts {
        // A layer may have taken the filesystem's path back.
        if !own.contains_key(&EntryId::new(EntrySpace::Filesystem, device)) {
            judged.mounts.insert(device.clone(), path.clone());
        }
    }
    let scene = Scene {
        target,
        judged: &judged,
        pool: &pool.all,
        config,
        operator_sets_ip: pool.operator_sets_ip,
    };
    let mut judgement = Judgement::default();
    let reported = reported(problems);
    for (entry, mut problem) in findings(&scene) {
        if reported.contains(&problem.message) || pool.reported.contains(&problem.message) {
            continue;
        }
        if let Some(origin) = own.get(&entry) {
            judgement.own.push(origin.spot().place(problem));
        } else if let Some(spot) = pool.spots.get(&entry) {
            // A managed pool must be served as the operator serves it.
            if pool.is_managed {
                problem.severity = Severity::Warning;
            }
            // A volume of the pool's is at fault only because of this machine's network.
            let list = match entry.space {
                EntrySpace::Luks => &mut judgement.own,
                _ => &mut judgement.inherited,
            };
            list.push(spot.place(problem));
        }
    }
    judgement
}

/// Judges a config that is merged with nothing, and has had these `problems`. The fields are relative to it.
pub(crate) fn judge_alone(
    config: &Config,
    keys: &Keys,
    problems: &[Diagnostic],
    target: Target,
) -> Vec<Diagnostic> {
    let reported = reported(problems);
    let fields: BTreeMap<_, _> = entries(config)
        .into_iter()
        .filter(|_| matches!(keys, Keys::Same))
        .map(|entry| (entry.id, entry.path))
        .collect();
    findings_alone(config, &Index::of(config), target)
        .into_iter()
        .filter(|(_, problem)| !reported.contains(&problem.message))
        .map(|(entry, problem)| match fields.get(&entry) {
            Some(field) => problem.under(field),
            None => Diagnostic {
                field: String::new(),
                ..problem
            },
        })
        .collect()
}

/// Runs the rules on a config that has no pool below it.
fn findings_alone(config: &Config, all: &Index, target: Target) -> Vec<(EntryId, Diagnostic)> {
    findings(&Scene {
        target,
        judged: all,
        pool: &Index::default(),
        config,
        operator_sets_ip: false,
    })
}

fn reported(problems: &[Diagnostic]) -> HashSet<String> {
    problems
        .iter()
        .filter(|problem| problem.reason == Reason::NoInstallSection)
        .map(|it| it.message.clone())
        .collect()
}

fn add_missing<T: Clone>(map: &mut BTreeMap<String, T>, more: &BTreeMap<String, T>) {
    for (key, value) in more {
        map.entry(key.clone()).or_insert_with(|| value.clone());
    }
}
