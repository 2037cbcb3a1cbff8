//! Garbage collection: what leaves with an object, and what comes back with it. No I/O.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::Kind;
use kindling_schemas::{Key, Owner};
use serde::Deserialize;
use serde_json::Value;

use super::Id;
use super::entry::{Entry, Parked};

/// Long enough to mend a save that went wrong, or to come back from another branch.
const PARKING_TIME: SignedDuration = SignedDuration::from_mins(10);

/// Chains of owners are two or three long. The bound is for cycles.
const LONGEST_CHAIN: usize = 8;

pub(super) type Entries = BTreeMap<Id, Entry>;

fn owners(object: &Value) -> Vec<Owner> {
    Vec::deserialize(&object["metadata"]["ownerReferences"]).unwrap_or_default()
}

/// `None` for a kind that is not kept here, of which nobody can say that it is gone.
fn owner_id(owner: &Owner, dependent: &Key) -> Option<Id> {
    let kind = Kind::ALL.iter().copied().find(|kind| kind.is(owner))?;
    Some((
        kind,
        if kind.is_namespaced() {
            dependent.sibling(&owner.name)
        } else {
            Key::cluster(&owner.name)
        },
    ))
}

/// Whether the object has no owners, or one that is in the folder or is itself wanted.
/// `changes` stand in for the entries of their names.
pub(super) fn is_wanted(entries: &Entries, changes: &Entries, key: &Key, object: &Value) -> bool {
    wanted(
        &|id| changes.get(id).or_else(|| entries.get(id)),
        key,
        object,
        LONGEST_CHAIN,
    )
}

fn wanted<'a>(
    find: &dyn Fn(&Id) -> Option<&'a Entry>,
    key: &Key,
    object: &Value,
    steps: usize,
) -> bool {
    let owners = owners(object);
    let stays = |owner: &Owner| {
        let Some(id) = owner_id(owner, key) else {
            return true;
        };
        let Some(entry) = find(&id) else { return false };
        let is_owner = |candidate: &Value| candidate["metadata"]["uid"] == owner.uid;
        entry.manifest.as_deref().is_some_and(is_owner)
            || created_or_parked(entry)
                .is_some_and(|made| is_owner(made) && wanted(find, &id.1, made, steps - 1))
    };
    owners.is_empty() || steps == 0 || owners.iter().any(stays)
}

fn created_or_parked(entry: &Entry) -> Option<&Value> {
    entry
        .created
        .as_deref()
        .or_else(|| entry.parked.as_ref()?.created.as_deref())
}

/// Adds to `changes` the parking of all that has lost its manifest or its owners, and the return of all that
/// has them again.
pub(super) fn park_and_restore(entries: &Entries, changes: &mut Entries, now: Timestamp) {
    let mut moves = Entries::new();
    let unchanged = entries.iter().filter(|(id, _)| !changes.contains_key(id));
    for (id, old) in unchanged.chain(&*changes) {
        let mut entry = old.clone();
        let empty = Parked {
            since: now,
            overlay: None,
            created: None,
        };
        let mut parked = entry.parked.take().unwrap_or(empty);
        if entry.manifest.is_none() {
            if let Some(overlay) = entry.overlay.take() {
                (parked.since, parked.overlay) = (now, Some(overlay));
            }
            if let Some(seen) = &mut entry.seen {
                seen.left.get_or_insert(now);
            }
        }
        match created_or_parked(old).map(|object| is_wanted(entries, changes, &id.1, object)) {
            Some(true) => entry.created = entry.created.take().or(parked.created.take()),
            Some(false) if entry.created.is_some() => {
                (parked.since, parked.created) = (now, entry.created.take())
            }
            _ => {}
        }
        entry.parked =
            Some(parked).filter(|parked| parked.overlay.is_some() || parked.created.is_some());
        if entry != *old {
            moves.insert(id.clone(), entry);
        }
    }
    changes.extend(moves);
}

/// Adds to `changes`, which delete something, the deletion of all that it owned.
pub(super) fn cascade(entries: &Entries, changes: &mut Entries) {
    let orphans: Entries = (entries.iter().filter(|(id, _)| !changes.contains_key(id)))
        .filter(|((_, key), entry)| {
            entry
                .created
                .as_ref()
                .is_some_and(|object| !is_wanted(entries, changes, key, object))
        })
        .map(|(id, entry)| {
            (
                id.clone(),
                Entry {
                    created: None,
                    parked: None,
                    ..entry.clone()
                },
            )
        })
        .collect();
    changes.extend(orphans);
}

/// The changes that forget what has been parked for long enough.
pub(super) fn expire(entries: &Entries, now: Timestamp) -> Entries {
    let over = |since: Timestamp| now.duration_since(since) >= PARKING_TIME;
    let mut changes = Entries::new();
    for (id, old) in entries {
        let parked = old.parked.as_ref().is_some_and(|parked| over(parked.since));
        let seen = old
            .seen
            .as_ref()
            .and_then(|seen| seen.left)
            .is_some_and(over);
        if parked || seen {
            let mut entry = old.clone();
            entry.parked.take_if(|_| parked);
            entry.seen.take_if(|_| seen);
            changes.insert(id.clone(), entry);
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;

    #[test]
    fn an_orphan_is_parked_for_ten_minutes_and_then_forgotten() {
        let owner = json!({"apiVersion": Kind::BootConfig.api_version(), "kind": "BootConfig", "name": "a", "uid": "1"});
        let secret = Arc::new(json!({"metadata": {"ownerReferences": [owner]}}));
        let id = (Kind::Secret, Key::new("default", "a"));
        let entries = Entries::from([(
            id.clone(),
            Entry {
                created: Some(secret),
                ..Entry::default()
            },
        )]);
        let (mut parked, start) = (Entries::new(), Timestamp::UNIX_EPOCH);
        park_and_restore(&entries, &mut parked, start);
        assert!(parked[&id].created.is_none() && parked[&id].parked.is_some());
        assert!(expire(&parked, start + SignedDuration::from_secs(599)).is_empty());
        assert!(expire(&parked, start + SignedDuration::from_secs(600))[&id] == Entry::default());
    }
}
