//! Which files of the state folder hold an entry, and how they are written and read. This module does no I/O.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kindling_schemas::kinds::{ConfigMap, Kind, Object, Secret};
use kindling_schemas::manifest::{self, Fault};
use kindling_schemas::{Key, ObjectRef, Reason, names, sha256_hex};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::entry::{Entries, Entry, ManifestHistory, normalised, set_metadata};
use super::manifests::{remove, uid};

/// New contents by path under the state folder. `None` removes the file.
pub(super) type Edits = BTreeMap<PathBuf, Option<Vec<u8>>>;

pub(super) const CA_CERTIFICATE: &str = "ca.crt";
pub(super) const SECRETS: &str = "secrets";
pub(super) const POINTERS: &str = "pointers";
pub(super) const OBJECTS: &str = "objects";
pub(super) const OVERLAYS: &str = "overlays";
pub(super) const TOMBSTONES: &str = "parked";
/// The history of all manifests is in one file, so that the first scan of a large folder costs one write.
pub(super) const HISTORY: &str = "seen.json";
pub(super) const OWN_NAMES: [&str; 7] = [
    CA_CERTIFICATE,
    SECRETS,
    POINTERS,
    OBJECTS,
    OVERLAYS,
    TOMBSTONES,
    HISTORY,
];

const LONGEST_FILE_NAME: usize = 255;

/// A cluster would refuse a Secret with these, or collect it at once, so its file has them in an annotation.
const LOCAL_METADATA: [&str; 3] = ["uid", "creationTimestamp", "ownerReferences"];
const LOCAL_ANNOTATION: &str = "kindling.dev/local-metadata";

/// Returns the path of a BootConfig's pointer, relative to the state folder.
pub fn pointer_path(boot_config: &Key) -> PathBuf {
    path(POINTERS.as_ref(), boot_config, "ign")
}

/// Returns the path of a created Secret, relative to the state folder.
pub fn secret_path(secret: &Key) -> PathBuf {
    path(SECRETS.as_ref(), secret, "yaml")
}

fn record_path(folder: &str, id: &ObjectRef) -> PathBuf {
    path(&Path::new(folder).join(id.kind.plural()), &id.key, "json")
}

fn path(folder: &Path, key: &Key, extension: &str) -> PathBuf {
    let name = &key.name;
    let mut file = format!("{name}.{extension}");
    if file.len() > LONGEST_FILE_NAME {
        // No object's name has an underscore, so this is no other object's file.
        file = format!(
            "{name:.200}_{:.32}.{extension}",
            sha256_hex(name.as_bytes())
        );
    }
    folder.join(&*key.namespace).join(file)
}

/// Whether the name and namespace are valid, which also makes them safe in a path.
pub(super) fn is_valid(ObjectRef { kind, key }: &ObjectRef) -> bool {
    names::is_object_name(&key.name)
        && if kind.is_namespaced() {
            names::is_namespace(&key.namespace)
        } else {
            key.namespace.is_empty()
        }
}

/// A value with the object that it belongs to, since a long name cannot be read from its file's name.
#[derive(Serialize, Deserialize)]
struct Record<T> {
    kind: String,
    namespace: String,
    name: String,
    value: T,
}

impl<T> Record<T> {
    fn new(ObjectRef { kind, key }: &ObjectRef, value: T) -> Self {
        Self {
            kind: kind.name().into(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            value,
        }
    }

    fn open(self) -> Result<(ObjectRef, T), String> {
        let id = ObjectRef::from_names(&self.kind, &self.namespace, &self.name).filter(is_valid);
        Ok((id.ok_or("it names no valid object")?, self.value))
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    // Nothing here has a map with other keys than strings, so this cannot fail.
    serde_json::to_vec(value).unwrap_or_default()
}

/// The error has only a position, because the parser's own message may quote a Secret.
fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    serde_json::from_slice(bytes)
        .map_err(|error| format!("line {}, column {}", error.line(), error.column()))
}

/// Adds the edits that bring an entry's own files from `old` to `new`.
pub(super) fn record(id: &ObjectRef, old: &Entry, new: &Entry, edits: &mut Edits) {
    fn part<T: Serialize + PartialEq>(
        folder: &str,
        id: &ObjectRef,
        old: &Option<T>,
        new: &Option<T>,
        edits: &mut Edits,
    ) {
        if old != new {
            edits.insert(
                record_path(folder, id),
                new.as_ref().map(|value| to_json(&Record::new(id, value))),
            );
        }
    }
    part(OVERLAYS, id, &old.overlay, &new.overlay, edits);
    part(TOMBSTONES, id, &old.tombstone, &new.tombstone, edits);
    if id.kind != Kind::Secret {
        part(OBJECTS, id, &old.created, &new.created, edits);
    } else if old.created != new.created {
        edits.insert(
            secret_path(&id.key),
            new.created.as_deref().map(write_secret),
        );
    }
}

/// Puts what a file under `folder` holds into its entry.
pub(super) fn load(
    folder: &str,
    path: &Path,
    bytes: &[u8],
    entries: &mut Entries,
) -> Result<(), String> {
    let (id, value) = from_json::<Record<Value>>(bytes)?.open()?;
    if record_path(folder, &id) != path || !value.is_object() {
        return Err("it does not hold the object that it is named for".into());
    }
    let entry = entries.entry(id).or_default();
    match folder {
        OVERLAYS => entry.overlay = Some(from_json::<Record<_>>(bytes)?.value),
        TOMBSTONES => entry.tombstone = Some(from_json::<Record<_>>(bytes)?.value),
        _ => entry.created = Some(Arc::new(value)),
    }
    Ok(())
}

/// One item of [`HISTORY`].
#[derive(Serialize, Deserialize)]
struct HistoryRecord {
    #[serde(flatten)]
    history: ManifestHistory,
    /// A copy, which tells what a manifest applied to if it vanishes while the server is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    manifest: Option<Arc<Value>>,
}

pub(super) fn write_history<'a>(
    entries: impl Iterator<Item = (&'a ObjectRef, &'a Entry)>,
) -> Vec<u8> {
    let records = entries.filter_map(|(id, entry)| {
        let history = entry.history.clone()?;
        let manifest = entry.manifest.clone();
        Some(Record::new(id, HistoryRecord { history, manifest }))
    });
    to_json(&records.collect::<Vec<_>>())
}

pub(super) fn load_history(bytes: &[u8], entries: &mut Entries) -> Result<(), String> {
    for record in from_json::<Vec<Record<HistoryRecord>>>(bytes)? {
        let (id, HistoryRecord { history, manifest }) = record.open()?;
        let entry = entries.entry(id).or_default();
        entry.manifest = manifest.filter(|manifest| manifest.is_object() && history.left.is_none());
        entry.history = Some(history);
    }
    Ok(())
}

/// Writes a Secret as a manifest that `kubectl apply` takes.
pub(super) fn write_secret(secret: &Value) -> Vec<u8> {
    let fields = LOCAL_METADATA
        .into_iter()
        .filter_map(|field| Some((field, secret["metadata"].get(field)?.clone())));
    let local: Value = fields.collect();
    let mut secret = secret.clone();
    remove(&mut secret, "/metadata", &LOCAL_METADATA);
    set_metadata(
        &mut secret,
        json!({"annotations": {LOCAL_ANNOTATION: local.to_string()}}),
    );
    manifest::to_yaml(&secret).into()
}

/// Reads what [`write_secret`] wrote, or what a person made of it.
pub(super) fn read_secret(path: &Path, bytes: &[u8]) -> Result<(Key, Value), Fault> {
    let fault = |message: &str| {
        Fault::new(
            Reason::InvalidState,
            None,
            message,
            "restore the file, or remove it",
        )
    };
    let contents = manifest::read(bytes);
    if let Some(fault) = contents.faults.into_iter().next() {
        return Err(fault);
    }
    let only = <[_; 1]>::try_from(contents.manifests).ok();
    let Some([found]) =
        only.filter(|[found]| found.kind == Kind::Secret && secret_path(&found.key) == path)
    else {
        return Err(fault("does not hold just the Secret that it is named for"));
    };
    let mut secret = normalised(Kind::Secret, found.value);
    if let Some(problem) = Object::<Secret>::decode(&secret).problems.first() {
        return Err(fault(&format!("{} {}", problem.field, problem.message)));
    }
    let local = secret["metadata"]["annotations"][LOCAL_ANNOTATION]
        .as_str()
        .unwrap_or("{}");
    let mut local: Map<_, _> = from_json(local.as_bytes())
        .map_err(|_| fault(&format!("the annotation {LOCAL_ANNOTATION} is damaged")))?;
    local.retain(|field, _| LOCAL_METADATA.contains(&field.as_str()));
    local
        .entry("uid")
        .or_insert_with(|| uid(&ObjectRef::new(Kind::Secret, found.key.clone()), "state").into());
    remove(&mut secret, "/metadata", &LOCAL_METADATA);
    remove(&mut secret, "/metadata/annotations", &[LOCAL_ANNOTATION]);
    set_metadata(&mut secret, local.into());
    Ok((found.key, secret))
}

/// Returns the pointer or CA file that is kept for people and other programs while this object exists.
pub(super) fn derived(
    ObjectRef { kind, key }: &ObjectRef,
    object: &Value,
) -> Option<(PathBuf, Vec<u8>)> {
    match kind {
        Kind::Secret => {
            let secret = Object::<Secret>::decode(object);
            let name = secret
                .meta
                .annotation(names::BOOT_CONFIG)
                .filter(|name| names::is_object_name(name))?;
            Some((
                pointer_path(&key.sibling(name)),
                secret.body.data.get("userData")?.into(),
            ))
        }
        Kind::ConfigMap if *key == Key::new(names::SYSTEM_NAMESPACE, names::CA) => {
            let bundle = Object::<ConfigMap>::decode(object).body.data;
            Some((
                CA_CERTIFICATE.into(),
                bundle.get(names::CA_BUNDLE_KEY)?.into(),
            ))
        }
        _ => None,
    }
}
