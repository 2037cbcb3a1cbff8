//! The argument that names what to inspect, and the search for that object.

use std::str::FromStr;

use anyhow::bail;
use kindling_schemas::kinds::Kind;
use kindling_schemas::{Key, ObjectRef, names};
use kindling_secretgen::providers;
use kindling_store::cluster::Scope;

use crate::snapshot::Snapshot;

/// Returns the kinds of the providers' machines.
fn machine_kinds() -> Vec<Kind> {
    let machines = providers::kinds().filter(|it| it.is_machine);
    let mut kinds = Vec::from_iter(machines.map(|it| it.kind));
    kinds.sort();
    kinds
}

/// An argument of the form `[KIND/][NS/]NAME`.
#[derive(Clone)]
pub(super) struct Name {
    /// The kinds to look in, in order.
    pub(super) kinds: Vec<Kind>,
    /// The part after the kind.
    pub(super) rest: String,
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, after) = text.split_once('/').unwrap_or_default();
        // `kubectl get -o name` puts the API group after the kind.
        let (kind, group) = first.split_once('.').unwrap_or((first, ""));
        let mut machines = machine_kinds();
        let (kinds, rest) = match kind.to_lowercase().trim_end_matches('s') {
            "machine" => match machines.iter().find(|kind| kind.group() == group) {
                Some(kind) => (vec![*kind], after),
                None => (machines, after),
            },
            "bootconfig" => (vec![Kind::BootConfig], after),
            "secret" => (vec![Kind::Secret], after),
            _ => {
                machines.extend([Kind::BootConfig, Kind::Secret]);
                (machines, text)
            }
        };
        let (namespace, name) = rest.split_once('/').unwrap_or(("default", rest));
        if !names::is_namespace(namespace) || !names::is_object_name(name) {
            return Err(
                "write NAME or NS/NAME, with or without machine/, bootconfig/ or secret/ before it",
            );
        }
        Ok(Self {
            kinds,
            rest: rest.into(),
        })
    }
}

/// Finds the object of this name in the first kind that has one. An empty namespace stands for any.
pub(super) fn find(
    snapshot: &mut Snapshot,
    kinds: &[Kind],
    wanted: &Key,
) -> anyhow::Result<ObjectRef> {
    let in_any_namespace = wanted.namespace.is_empty();
    for &kind in kinds {
        snapshot.read([Scope::one(kind, wanted)])?;
        let keys = snapshot
            .world
            .all_any(kind)
            .map(|object| &object.meta().key);
        let mut found =
            keys.filter(|key| *key == wanted || in_any_namespace && key.name == wanted.name);
        if let Some(key) = found.next() {
            if found.next().is_some() {
                bail!("several namespaces have a {kind} {wanted}; name one, such as {key}");
            }
            return Ok(ObjectRef::new(kind, key.clone()));
        }
    }
    let what = if kinds.len() > 1 && kinds.contains(&Kind::Secret) {
        "Machine, BootConfig or Secret"
    } else {
        kinds[0].name()
    };
    if let Err(denied) = snapshot.require(kinds) {
        bail!("found no {what} {wanted}, and {denied}");
    }
    if in_any_namespace {
        bail!("there is no {what} {wanted}");
    }
    bail!("there is no {what} {wanted}; -n names another namespace, and -A looks in all")
}
