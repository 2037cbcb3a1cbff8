//! Carries out a [`Write`] with the preconditions that an API server would check.

use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::kinds::Kind;
use kindling_schemas::{Meta, ObjectRef, Op, Write, this_second};
use serde_json::{Value, json};

use super::entry::{Entries, Entry, normalised};
use super::local_store::LocalStore;
use super::{collect, layout, manifests};
use crate::WriteError;

impl LocalStore {
    /// Once this succeeds, the write is on the disk and in the cache.
    pub(super) fn write(&mut self, Write { kind, key, op }: &Write) -> Result<(), WriteError> {
        let id = ObjectRef::new(*kind, key.clone());
        if !layout::is_valid(&id) {
            return Err(failed("that is not a valid name and namespace"));
        }
        if !self.disk.is_intact() {
            self.restore().map_err(failed)?;
        }
        if *kind == Kind::Secret {
            // An edit that no scan has found yet must not be written over.
            let path = layout::secret_path(key);
            self.follow_secrets([&path]).map_err(failed)?;
            if let Some(fault) = self.faults.secrets.get(&path) {
                return Err(failed(fault));
            }
        }
        let current = self.cache.world().get_any(*kind, key).cloned();
        let mut entry = self.entry(&id);
        match (op, current.as_ref().map(|object| object.meta())) {
            // A folder keeps no Events, so they go to the log.
            (
                Op::Event {
                    warning,
                    reason,
                    message,
                    ..
                },
                _,
            ) => {
                let line = format!("{id}: {}: {}", OneLine(reason), OneLine(message));
                if *warning {
                    tracing::warn!("{line}");
                } else {
                    tracing::info!("{line}");
                }
                return Ok(());
            }
            (Op::ConfirmAbsent, None) => return Ok(()),
            // An object whose owner has just left would only be collected again.
            (Op::Create(object), None)
                if collect::is_wanted(&self.entries, &Entries::new(), key, object) =>
            {
                entry.created = Some(self.as_created(&id, object).into());
            }
            (Op::Patch(patch) | Op::PatchStatus(patch), Some(meta))
                if preconditions_hold(patch, meta) =>
            {
                let status = matches!(op, Op::PatchStatus(_));
                entry = entry
                    .patched(*kind, patch, status)
                    .ok_or(WriteError::Conflict)?;
            }
            (Op::Delete { uid }, Some(meta)) if *uid == meta.uid => return self.delete(id, entry),
            _ => return Err(WriteError::Conflict),
        }
        self.commit([(id, entry)].into()).map(drop).map_err(failed)
    }

    /// Returns the object with the metadata that an API server gives a new one.
    fn as_created(&mut self, id: &ObjectRef, object: &Value) -> Value {
        self.version += 1;
        let ObjectRef { kind, key } = id;
        let mut object = normalised(*kind, object.clone());
        let metadata = json!({
            "name": key.name, "namespace": kind.is_namespaced().then_some(&key.namespace),
            "uid": manifests::uid(id, &self.version.to_string()), "resourceVersion": null,
            "creationTimestamp": this_second(), "generation": object.get("spec").map(|_| 1),
        });
        let identity = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata, "status": null});
        json_patch::merge(&mut object, &identity);
        object
    }

    /// Deletes the object and all that it owns. A manifest stays, as if it were applied again, because the user's
    /// folder is never written to.
    fn delete(&mut self, id: ObjectRef, entry: Entry) -> Result<(), WriteError> {
        let mut changes = Entries::from([(id.clone(), Entry::default())]);
        collect::cascade(&self.entries, &mut changes);
        changes.insert(
            id,
            Entry {
                overlay: None,
                created: None,
                tombstone: None,
                ..entry
            },
        );
        match self.commit(changes).map_err(failed)? {
            0 => Err(failed(
                "it comes from the folder of manifests; remove it there",
            )),
            _ => Ok(()),
        }
    }
}

/// Whether the object has the resourceVersion and the UID that the patch names, if it names any.
fn preconditions_hold(patch: &Value, meta: &Meta) -> bool {
    let allows = |field, actual| {
        let wanted = patch["metadata"][field].as_str();
        wanted.is_none_or(|wanted| wanted.is_empty() || wanted == actual)
    };
    allows("resourceVersion", &meta.resource_version) && allows("uid", &meta.uid)
}

fn failed(error: impl ToString) -> WriteError {
    WriteError::Failed(error.to_string())
}
