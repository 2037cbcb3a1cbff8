//! The objects of the user's files, as an API server would take them in.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kindling_schemas::kinds::{AnyObject, Kind};
use kindling_schemas::manifest::{self, Fault, Locator, Manifest, Place, Position};
use kindling_schemas::{Diagnostic, names, sha256_hex};
use serde_json::Value;

use super::{Id, scan};

pub(super) const MANIFESTS: &[&str] = &["yaml", "yml", "json"];

/// How long a manifest or a Secret's file must be gone before its removal counts. Editors, `git checkout` and
/// `rsync` take files away for a moment.
pub(super) const REMOVAL_DELAY: Duration = Duration::from_secs(10);

/// What a cluster had set, and what would be untrue here.
const PASTED_METADATA: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "managedFields",
    "finalizers",
];

/// One file, parsed.
pub(super) struct Source {
    pub(super) path: PathBuf,
    pub(super) objects: Vec<(Id, Place, Arc<Value>)>,
    pub(super) ignition: Vec<(Place, Value)>,
    pub(super) faults: Vec<Fault>,
    pub(super) blank: bool,
    pub(super) bytes: Vec<u8>,
    locator: OnceLock<Locator>,
}

impl Source {
    pub(super) fn parse(path: PathBuf, bytes: Result<Vec<u8>, Fault>) -> Self {
        let contents = match &bytes {
            Ok(bytes) if scan::has_extension(&path, &["ign"]) => manifest::read_ignition(bytes),
            Ok(bytes) => manifest::read(bytes),
            Err(fault) => fault.clone().into(),
        };
        Self {
            path,
            objects: contents.manifests.into_iter().map(admit).collect(),
            ignition: contents.ignition,
            faults: contents.faults,
            blank: contents.blank,
            bytes: bytes.unwrap_or_default(),
            locator: OnceLock::new(),
        }
    }

    pub(super) fn find(&self, place: &Place, field: &str) -> Option<Position> {
        self.locator
            .get_or_init(|| Locator::new(&self.bytes))
            .find(place, field)
    }
}

fn admit(
    Manifest {
        kind,
        key,
        mut value,
        place,
    }: Manifest,
) -> (Id, Place, Arc<Value>) {
    remove(&mut value, "/metadata", &PASTED_METADATA);
    remove(
        &mut value,
        "/metadata/annotations",
        &[names::TOKEN_STATE, names::MACHINE_ID],
    );
    if kind == Kind::BootConfig {
        remove(&mut value, "", &["status"]);
    }
    let id = (kind, key);
    value["metadata"]["uid"] = uid(&id, "").into();
    (id, place, Arc::new(value))
}

pub(super) fn remove(object: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(map) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Shaped like a UUID, and the same for the same arguments.
pub(super) fn uid((kind, key): &Id, salt: &str) -> String {
    let hash = sha256_hex(format!("{kind} {key} {salt}").as_bytes());
    [0..8, 8..12, 12..16, 16..20, 20..32]
        .map(|part| hash.get(part).unwrap_or_default())
        .join("-")
}

/// Decodes an object for the cache. One that is missing from a file gets an error, so that its machines wait.
pub(super) fn decode(kind: Kind, object: &Value, missing_from: Option<&str>) -> AnyObject {
    let Some(file) = missing_from else {
        return kind.decode(object);
    };
    let hint = format!(
        "put it back, or wait {} s for its removal to count",
        REMOVAL_DELAY.as_secs()
    );
    kind.decode_missing(object, format!("is no longer in {file}"), hint)
}

pub(super) fn diagnostic(path: &Path, fault: &Fault) -> Diagnostic {
    (*fault.diagnostic).clone().of(path.display())
}

/// The objects of several files together.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) objects: BTreeMap<Id, (Arc<Source>, Place, Arc<Value>)>,
    pub(super) faults: Vec<(PathBuf, Fault)>,
}

impl Gathered {
    pub(super) fn add(&mut self, source: &Arc<Source>) {
        self.faults.extend(
            source
                .faults
                .iter()
                .map(|fault| (source.path.clone(), fault.clone())),
        );
        for (id, place, value) in &source.objects {
            match self.objects.entry(id.clone()) {
                Entry::Vacant(slot) => {
                    drop(slot.insert((source.clone(), place.clone(), value.clone())))
                }
                Entry::Occupied(slot) => {
                    let ((kind, key), (first, first_place, _)) = (id, slot.get());
                    let line = first
                        .find(first_place, "metadata.name")
                        .unwrap_or(Position::START)
                        .line;
                    let message = format!(
                        "{kind} {key} is also defined at {}:{line}",
                        first.path.display()
                    );
                    let position = source.find(place, "metadata.name");
                    let fault = Fault::new(
                        "DuplicateObject",
                        position,
                        &message,
                        "remove or rename one of them",
                    );
                    self.faults.push((source.path.clone(), fault));
                }
            }
        }
    }

    pub(super) fn diagnostics(&self) -> Vec<Diagnostic> {
        self.faults
            .iter()
            .map(|(path, fault)| diagnostic(path, fault))
            .collect()
    }
}
