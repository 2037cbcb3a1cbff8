//! What each layer did to each entry of a config.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::entries::EntryKind;
use crate::origin::EntryOrigin;
use crate::rendered::Rendered;

/// Fields to which a later layer adds, leaving what is there.
const ADDITIVE: [&str; 6] = [
    "append",
    "dropins",
    "sshAuthorizedKeys",
    "groups",
    "partitions",
    "devices",
];

/// One entry of a merged config, such as a file or a unit.
#[derive(Serialize)]
pub struct Entry {
    /// What it is, such as `file`.
    pub kind: &'static str,
    /// Its path, name or device.
    pub name: String,
    /// The layers that have it, in the order of merging.
    pub sources: Vec<Source>,
}

/// What one layer did to an entry.
#[derive(Serialize)]
pub struct Source {
    /// The object that the layer came from.
    pub object: String,
    /// The field of that object.
    pub field: String,
    /// Its effect on what earlier layers gave.
    pub action: Action,
    /// The entry's fields that it sets.
    pub sets: Vec<&'static str>,
    /// Those of `sets` that a later layer overrode.
    pub overridden: Vec<&'static str>,
    /// Whether its contents, or all that it set, were overridden.
    pub lost: bool,
}

/// The effect of a layer on an entry.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// It was the first to give the entry, or its contents.
    Gave,
    /// It replaced the contents, the target or the whole entry.
    Replaced,
    /// It appended to the contents.
    Appended,
    /// It changed only other fields, such as the mode.
    Changed,
}

impl Rendered {
    /// Returns the objects of the pool's layer, in the order of merging.
    pub fn pool_layers(&self) -> &[String] {
        self.pool.as_ref().map_or(&[], |pool| &pool.object_names)
    }

    /// Returns every entry of the layers that could be read.
    pub fn explain(&self) -> Vec<Entry> {
        let mut histories = BTreeMap::<_, Vec<_>>::new();
        for origin in self.all_origins() {
            histories.entry(&origin.entry.id).or_default().push(origin);
        }
        let entry = |history: Vec<&EntryOrigin>| {
            let last = &history.last()?.entry;
            Some(Entry {
                kind: last.kind.name(),
                name: last.id.key.clone(),
                sources: sources(&history),
            })
        };
        histories.into_values().filter_map(entry).collect()
    }
}

/// Returns whether an entry takes the place of the previous one, rather than merging with it.
fn displaces(origin: &EntryOrigin, previous: &EntryOrigin) -> bool {
    match origin.entry.kind {
        kind if kind != previous.entry.kind => true,
        EntryKind::File => origin.provenance.is_from_settings(),
        // An argument moves between `shouldExist` and `shouldNotExist`.
        EntryKind::KernelArgument => origin.entry.sets != previous.entry.sets,
        _ => false,
    }
}

fn sources(history: &[&EntryOrigin]) -> Vec<Source> {
    let is_body = |field: &&str| matches!(*field, "contents" | "target");
    let mut sources = Vec::<Source>::new();
    let mut previous = None;
    for origin in history {
        let sets = &origin.entry.sets;
        let displaces = previous.is_some_and(|previous| displaces(origin, previous));
        let mut action = match previous {
            None => Action::Gave,
            _ if displaces => Action::Replaced,
            _ if sets.iter().any(is_body) => Action::Gave,
            _ if sets.contains(&"append") => Action::Appended,
            _ => Action::Changed,
        };
        for earlier in &mut sources {
            let overrides =
                |field| displaces || (sets.contains(field) && !ADDITIVE.contains(field));
            let gone = earlier
                .sets
                .iter()
                .filter(|field| earlier.overridden.contains(field) || overrides(field));
            earlier.overridden = gone.copied().collect();
            let body_lost = earlier.overridden.iter().any(is_body);
            let all_lost = !earlier.sets.is_empty() && earlier.overridden == earlier.sets;
            earlier.lost |= displaces || body_lost || all_lost;
            if body_lost && action == Action::Gave {
                action = Action::Replaced;
            }
        }
        sources.push(Source {
            object: origin.object.to_string(),
            field: origin.field.to_string(),
            action,
            sets: sets.clone(),
            overridden: Vec::new(),
            lost: false,
        });
        previous = Some(*origin);
    }
    sources
}
