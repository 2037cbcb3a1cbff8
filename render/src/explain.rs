//! What each layer did to each entry of a config.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Rendered;
use crate::origin::Origin;

/// Fields to which a later layer adds, leaving what is there.
const ADDITIVE: [&str; 6] = [
    "append",
    "dropins",
    "sshAuthorizedKeys",
    "groups",
    "partitions",
    "devices",
];

#[derive(Serialize)]
pub struct Entry {
    pub kind: &'static str,
    pub name: String,
    /// In the order of merging.
    pub sources: Vec<Source>,
}

#[derive(Serialize)]
pub struct Source {
    pub object: String,
    pub field: String,
    pub action: Action,
    pub sets: Vec<&'static str>,
    /// Those of `sets` that a later layer overrode.
    pub overridden: Vec<&'static str>,
    /// Whether its contents, or all that it set, were overridden.
    pub lost: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Gave,
    /// The contents, the target or the whole entry.
    Replaced,
    Appended,
    /// Other fields only, such as the mode.
    Changed,
}

impl Rendered {
    /// The objects of the pool's layer, in the order of merging.
    pub fn pool_layers(&self) -> &[String] {
        self.pool.as_ref().map_or(&[], |pool| &pool.origins.1)
    }

    /// Every entry of the layers that could be read.
    pub fn explain(&self) -> Vec<Entry> {
        let mut histories = BTreeMap::<_, Vec<_>>::new();
        for origin in self
            .pool
            .iter()
            .flat_map(|pool| &pool.origins.0)
            .chain(&self.origins.0)
        {
            histories.entry(&origin.id).or_default().push(origin);
        }
        let entry = |history: Vec<&Origin>| {
            let last = history.last()?;
            Some(Entry {
                kind: last.kind,
                name: last.id.key.clone(),
                sources: sources(&history),
            })
        };
        histories.into_values().filter_map(entry).collect()
    }
}

fn sources(history: &[&Origin]) -> Vec<Source> {
    let is_body = |field: &&str| matches!(*field, "contents" | "target");
    let (mut sources, mut previous) = (Vec::<Source>::new(), None::<&Origin>);
    for origin in history {
        let displaces = previous.is_some_and(|previous| {
            previous.kind != origin.kind
                || (origin.generated && origin.kind == "file")
                || (origin.kind == "kernel argument" && previous.sets != origin.sets)
        });
        let mut action = match previous {
            None => Action::Gave,
            _ if displaces => Action::Replaced,
            _ if origin.sets.iter().any(is_body) => Action::Gave,
            _ if origin.sets.contains(&"append") => Action::Appended,
            _ => Action::Changed,
        };
        for earlier in &mut sources {
            let overrides =
                |field| displaces || (origin.sets.contains(field) && !ADDITIVE.contains(field));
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
        let (object, field, sets) = (
            origin.object.clone(),
            origin.field.clone(),
            origin.sets.clone(),
        );
        sources.push(Source {
            object,
            field,
            action,
            sets,
            overridden: Vec::new(),
            lost: false,
        });
        previous = Some(origin);
    }
    sources
}
