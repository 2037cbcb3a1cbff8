//! Which files of the state folder hold an entry, and how they are written and read. No I/O.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kindling_schemas::kinds::{ConfigMap, Kind, Object, Secret};
use kindling_schemas::manifest::{self, Fault};
use kindling_schemas::{Key, names, sha256_hex};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Id;
use super::collect::Entries;
use super::disk::Edits;
use super::entry::{Entry, Seen, normalised, set_metadata};
use super::source::{remove, uid};

pub(super) const CA_CERTIFICATE: &str = "ca.crt";
pub(super) const SECRETS: &str = "secrets";
pub(super) const POINTERS: &str = "pointers";
pub(super) const OBJECTS: &str = "objects";
pub(super) const OVERLAYS: &str = "overlays";
pub(super) const PARKED: &str = "parked";
/// One file for all manifests, so that the first look at a large folder is one write.
pub(super) const SEEN: &str = "seen.json";
pub(super) const OWN_NAMES: [&str; 7] = [
    CA_CERTIFICATE,
    SECRETS,
    POINTERS,
    OBJECTS,
    OVERLAYS,
    PARKED,
    SEEN,
];

const LONGEST_FILE_NAME: usize = 255;

/// A cluster would refuse a Secret with these, or collect it at once, so its file has them in an annotation.
const LOCAL_METADATA: [&str; 3] = ["uid", "creationTimestamp", "ownerReferences"];
const LOCAL_ANNOTATION: &str = "kindling.dev/local-metadata";

/// Where under the state folder a BootConfig's pointer is.
pub fn pointer_path(boot_config: &Key) -> PathBuf {
    path(POINTERS.as_ref(), boot_config, "ign")
}

/// Where under the state folder a created Secret is.
pub fn secret_path(secret: &Key) -> PathBuf {
    path(SECRETS.as_ref(), secret, "yaml")
}

fn record_path(folder: &str, (kind, key): &Id) -> PathBuf {
    path(&Path::new(folder).join(kind.plural()), key, "json")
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

pub(super) fn is_valid((kind, key): &Id) -> bool {
    names::is_object_name(&key.name)
        && if kind.is_namespaced() {
            names::is_namespace(&key.namespace)
        } else {
            key.namespace.is_empty()
        }
}

#[derive(Serialize, Deserialize)]
struct Record<T> {
    kind: String,
    namespace: String,
    name: String,
    value: T,
}

impl<T> Record<T> {
    fn new((kind, key): &Id, value: T) -> Self {
        Self {
            kind: kind.name().into(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            value,
        }
    }

    fn open(self) -> Result<(Id, T), String> {
        let kind = Kind::ALL
            .iter()
            .copied()
            .find(|kind| kind.name() == self.kind);
        let id = kind
            .map(|kind| (kind, Key::new(&self.namespace, &self.name)))
            .filter(is_valid);
        Ok((id.ok_or("it names no valid object")?, self.value))
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    // Nothing here has a map with other keys than strings, so this cannot fail.
    serde_json::to_vec(value).unwrap_or_default()
}

/// The parser's own message may quote the file.
fn from_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    serde_json::from_slice(bytes)
        .map_err(|error| format!("line {}, column {}", error.line(), error.column()))
}

/// Adds the edits that bring an entry's own files from `old` to `new`.
pub(super) fn record(id: &Id, old: &Entry, new: &Entry, edits: &mut Edits) {
    fn part<T: Serialize + PartialEq>(
        folder: &str,
        id: &Id,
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
    part(PARKED, id, &old.parked, &new.parked, edits);
    if id.0 != Kind::Secret {
        part(OBJECTS, id, &old.created, &new.created, edits);
    } else if old.created != new.created {
        edits.insert(secret_path(&id.1), new.created.as_deref().map(write_secret));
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
        PARKED => entry.parked = Some(from_json::<Record<_>>(bytes)?.value),
        _ => entry.created = Some(Arc::new(value)),
    }
    Ok(())
}

/// One item of [`SEEN`].
#[derive(Serialize, Deserialize)]
struct SeenRecord {
    #[serde(flatten)]
    seen: Seen,
    /// A copy, which tells what a manifest applied to if it vanishes while the server is stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    manifest: Option<Arc<Value>>,
}

pub(super) fn write_seen<'a>(entries: impl Iterator<Item = (&'a Id, &'a Entry)>) -> Vec<u8> {
    let records = entries.filter_map(|(id, entry)| {
        let (seen, manifest) = (entry.seen.clone()?, entry.manifest.clone());
        Some(Record::new(id, SeenRecord { seen, manifest }))
    });
    to_json(&records.collect::<Vec<_>>())
}

pub(super) fn load_seen(bytes: &[u8], entries: &mut Entries) -> Result<(), String> {
    for record in from_json::<Vec<Record<SeenRecord>>>(bytes)? {
        let (id, SeenRecord { seen, manifest }) = record.open()?;
        let entry = entries.entry(id).or_default();
        entry.manifest = manifest.filter(|manifest| manifest.is_object() && seen.left.is_none());
        entry.seen = Some(seen);
    }
    Ok(())
}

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

pub(super) fn read_secret(path: &Path, bytes: &[u8]) -> Result<(Key, Value), Fault> {
    let fault = |message: &str| {
        Fault::new(
            "InvalidState",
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
        .or_insert_with(|| uid(&(Kind::Secret, found.key.clone()), "state").into());
    remove(&mut secret, "/metadata", &LOCAL_METADATA);
    remove(&mut secret, "/metadata/annotations", &[LOCAL_ANNOTATION]);
    set_metadata(&mut secret, local.into());
    Ok((found.key, secret))
}

/// The file that is kept for people and other programs while this object exists, if any.
pub(super) fn derived((kind, key): &Id, object: &Value) -> Option<(PathBuf, Vec<u8>)> {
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
