//! Garbage collection: decides what leaves with an object, and what comes back with it. This module does no I/O.

use jiff::{SignedDuration, Timestamp};
use kindling_schemas::kinds::Kind;
use kindling_schemas::{Key, ObjectRef, Owner};
use serde::Deserialize;
use serde_json::Value;

use super::entry::{Entries, Entry};

/// A tombstone is kept long enough to fix a save that went wrong, or to come back from another branch.
const TOMBSTONE_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// Chains of owners are two or three long. The bound is for cycles.
const LONGEST_CHAIN: usize = 8;

fn owners(object: &Value) -> Vec<Owner> {
    Vec::deserialize(&object["metadata"]["ownerReferences"]).unwrap_or_default()
}

/// Returns `None` for a kind that a folder does not hold, since such an owner cannot be known to be gone.
fn owner_id(owner: &Owner, dependent: &Key) -> Option<ObjectRef> {
    let kind = Kind::ALL.iter().copied().find(|kind| kind.is(owner))?;
    let key = if kind.is_namespaced() {
        dependent.sibling(&owner.name)
    } else {
        Key::cluster(&owner.name)
    };
    Some(ObjectRef { kind, key })
}

/// Whether the object has no owners, or one that is in the folder or is itself wanted.
/// `changes` stand in for the entries of their names.
pub(super) fn is_wanted(entries: &Entries, changes: &Entries, key: &Key, object: &Value) -> bool {
    is_wanted_within(entries, changes, key, object, LONGEST_CHAIN)
}

fn is_wanted_within(
    entries: &Entries,
    changes: &Entries,
    key: &Key,
    object: &Value,
    steps: usize,
) -> bool {
    let owners = owners(object);
    let stays = |owner: &Owner| {
        let Some(id) = owner_id(owner, key) else {
            return true;
        };
        let Some(entry) = changes.get(&id).or_else(|| entries.get(&id)) else {
            return false;
        };
        let is_owner = |candidate: &Value| candidate["metadata"]["uid"] == owner.uid;
        entry.manifest.as_deref().is_some_and(is_owner)
            || created_or_collected(entry).is_some_and(|made| {
                is_owner(made) && is_wanted_within(entries, changes, &id.key, made, steps - 1)
            })
    };
    owners.is_empty() || steps == 0 || owners.iter().any(stays)
}

fn created_or_collected(entry: &Entry) -> Option<&Value> {
    entry
        .created
        .as_deref()
        .or_else(|| entry.tombstone.as_ref()?.created.as_deref())
}

/// Adds to `changes` a tombstone for all that has lost its manifest or its owners, and the return of all that
/// has them again.
pub(super) fn collect_and_restore(entries: &Entries, changes: &mut Entries, now: Timestamp) {
    let mut moves = Entries::new();
    let unchanged = entries.iter().filter(|(id, _)| !changes.contains_key(id));
    for (id, old) in unchanged.chain(&*changes) {
        let is_wanted =
            created_or_collected(old).map(|it| is_wanted(entries, changes, &id.key, it));
        let has_source = match is_wanted {
            Some(is_wanted) => is_wanted && old.history.is_none() && old.overlay.is_none(),
            None => old.manifest.is_some(),
        };
        // This holds for nearly every entry, and spares it a copy.
        if has_source && old.tombstone.is_none() {
            continue;
        }
        let mut entry = old.clone();
        // A new tombstone is kept only if something is put into it, which also sets its time.
        let mut tombstone = entry.tombstone.take().unwrap_or_default();
        if entry.manifest.is_none() {
            if let Some(overlay) = entry.overlay.take() {
                (tombstone.since, tombstone.overlay) = (now, Some(overlay));
            }
            if let Some(history) = &mut entry.history {
                history.left.get_or_insert(now);
            }
        }
        match is_wanted {
            Some(true) => entry.created = entry.created.take().or(tombstone.created.take()),
            Some(false) if entry.created.is_some() => {
                (tombstone.since, tombstone.created) = (now, entry.created.take())
            }
            _ => {}
        }
        entry.tombstone = Some(tombstone)
            .filter(|tombstone| tombstone.overlay.is_some() || tombstone.created.is_some());
        if entry != *old {
            moves.insert(id.clone(), entry);
        }
    }
    changes.extend(moves);
}

/// Adds to `changes`, which delete something, the deletion of all that it owned.
pub(super) fn cascade(entries: &Entries, changes: &mut Entries) {
    let mut orphans = Entries::new();
    for (id, entry) in entries.iter().filter(|(id, _)| !changes.contains_key(id)) {
        if entry
            .created
            .as_ref()
            .is_some_and(|object| !is_wanted(entries, changes, &id.key, object))
        {
            orphans.insert(
                id.clone(),
                Entry {
                    created: None,
                    tombstone: None,
                    ..entry.clone()
                },
            );
        }
    }
    changes.extend(orphans);
}

/// Returns the changes that forget old tombstones, and the history of manifests that are long gone.
pub(super) fn expire(entries: &Entries, now: Timestamp) -> Entries {
    let over = |since: Timestamp| now.duration_since(since) >= TOMBSTONE_LIFETIME;
    let mut changes = Entries::new();
    for (id, old) in entries {
        let tombstone = old
            .tombstone
            .as_ref()
            .is_some_and(|tombstone| over(tombstone.since));
        let history = old
            .history
            .as_ref()
            .and_then(|history| history.left)
            .is_some_and(over);
        if tombstone || history {
            let mut entry = old.clone();
            entry.tombstone.take_if(|_| tombstone);
            entry.history.take_if(|_| history);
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
    fn an_orphan_has_a_tombstone_for_ten_minutes_and_is_then_forgotten() {
        let owner = json!({"apiVersion": Kind::BootConfig.api_version(), "kind": "BootConfig", "name": "a", "uid": "1"});
        let secret = Arc::new(json!({"metadata": {"ownerReferences": [owner]}}));
        let id = ObjectRef::new(Kind::Secret, Key::new("default", "a"));
        let entries = Entries::from([(
            id.clone(),
            Entry {
                created: Some(secret),
                ..Entry::default()
            },
        )]);
        let (mut tombstone, start) = (Entries::new(), Timestamp::UNIX_EPOCH);
        collect_and_restore(&entries, &mut tombstone, start);
        assert!(tombstone[&id].created.is_none() && tombstone[&id].tombstone.is_some());
        assert!(expire(&tombstone, start + SignedDuration::from_secs(599)).is_empty());
        assert!(
            expire(&tombstone, start + SignedDuration::from_secs(600))[&id] == Entry::default()
        );
    }
}
