//! Parses the user's files into objects, as an API server would take them in.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kindling_schemas::kinds::{AnyObject, Kind, Pool};
use kindling_schemas::local::LocalFiles;
use kindling_schemas::manifest::{self, Fault, Locator, Manifest, Place, Position};
use kindling_schemas::world::PoolAccess;
use kindling_schemas::{Diagnostic, ObjectRef, Reason, World, names, sha256_hex};
use serde_json::Value;

use super::scan::{self, Contents};

/// The extensions of the files that are read as manifests.
pub(super) const EXTENSIONS: &[&str] = &["yaml", "yml", "json"];

/// How long a manifest or a Secret's file must be gone before its removal counts. Editors, `git checkout` and
/// `rsync` take files away for a moment.
pub(super) const REMOVAL_DELAY: Duration = Duration::from_secs(10);

/// A manifest that was copied from a cluster has these fields, whose values would be untrue here.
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

/// Every namespace of a folder may use pools, because the whole folder has one author.
pub(super) fn pool_access() -> PoolAccess {
    PoolAccess {
        namespaces: [manifest::DEFAULT_NAMESPACE.into()].into(),
        everywhere: true,
    }
}

/// One parsed file.
pub(super) struct ManifestFile {
    pub(super) path: PathBuf,
    pub(super) objects: Vec<(ObjectRef, Place, Arc<Value>)>,
    /// All else that the file holds. Its `manifests` have been moved to `objects`.
    pub(super) contents: manifest::Contents,
    pub(super) bytes: Vec<u8>,
    locator: OnceLock<Locator>,
}

impl ManifestFile {
    pub(super) fn parse(path: PathBuf, bytes: Contents) -> Self {
        let contents = read(&path, &bytes);
        Self::new(path, bytes, contents)
    }

    /// Parses a file that the user has given by its name, which may be plain Butane. Beside other paths, a config
    /// of the variant `openshift` stays a MachineConfig, since a pool there may select it.
    pub(super) fn parse_given(path: PathBuf, bytes: Contents, is_alone: bool) -> Self {
        let mut contents = read(&path, &bytes);
        if let Ok(bytes) = &bytes
            && (contents.has_butane() || scan::has_extension(&path, &["bu"]))
            && !contents.has_other_than_butane()
            && (is_alone || contents.manifests.is_empty())
        {
            contents = manifest::read_butane(bytes);
        }
        Self::new(path, bytes, contents)
    }

    fn new(path: PathBuf, bytes: Contents, mut contents: manifest::Contents) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        contents.warnings.extend(manifest::kustomization(&name));
        Self {
            path,
            objects: mem::take(&mut contents.manifests)
                .into_iter()
                .map(admit)
                .collect(),
            contents,
            bytes: bytes.unwrap_or_default(),
            locator: OnceLock::new(),
        }
    }

    /// Returns the file's warnings, but for those about what an operator has already put into every pool.
    pub(super) fn warnings_in(&self, world: &World) -> Vec<&Fault> {
        let applies = |fault: &&Fault| {
            fault.diagnostic.reason != Reason::NeedsOperator || !has_only_managed_pools(world)
        };
        self.contents.warnings.iter().filter(applies).collect()
    }

    /// Takes a file that is no manifest, so that its fields can be found.
    pub(super) fn unparsed(path: PathBuf, bytes: &[u8]) -> Self {
        Self {
            bytes: bytes.into(),
            ..Self::parse(path, Ok(Vec::new()))
        }
    }

    /// Returns the file's path relative to the user's folder.
    pub(super) fn path_under(&self, root: &Path) -> Cow<'_, str> {
        let path = self.path.strip_prefix(root).unwrap_or(&self.path);
        path.to_string_lossy()
    }

    /// Finds a field of one of the file's objects.
    pub(super) fn find(&self, place: &Place, field: &str) -> Option<Position> {
        self.locator
            .get_or_init(|| Locator::new(&self.bytes))
            .find(place, field)
    }
}

fn has_only_managed_pools(world: &World) -> bool {
    let pools = Vec::from_iter(world.all::<Pool>().map(|it| world.pool(&it.meta.key.name)));
    !pools.is_empty() && pools.iter().flatten().all(|pool| pool.managed.is_some())
}

fn read(path: &Path, bytes: &Contents) -> manifest::Contents {
    match bytes {
        Ok(bytes) if scan::has_extension(path, &["ign"]) => manifest::read_ignition(bytes),
        Ok(bytes) => manifest::read(bytes),
        Err(fault) => fault.clone().into(),
    }
}

/// Drops what only a cluster or the controller may set, and gives the object its UID.
fn admit(
    Manifest {
        kind,
        key,
        mut value,
        place,
    }: Manifest,
) -> (ObjectRef, Place, Arc<Value>) {
    remove(&mut value, "/metadata", &PASTED_METADATA);
    remove(
        &mut value,
        "/metadata/annotations",
        &[names::TOKEN_STATE, names::MACHINE_ID],
    );
    if kind == Kind::BootConfig {
        remove(&mut value, "", &["status"]);
    }
    let id = ObjectRef { kind, key };
    value["metadata"]["uid"] = uid(&id, "").into();
    (id, place, Arc::new(value))
}

/// Removes keys from the map at a JSON pointer.
pub(super) fn remove(object: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(map) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Derives a UID that is shaped like a UUID. A manifest's has no salt, so that it is the same in every run.
pub(super) fn uid(id: &ObjectRef, salt: &str) -> String {
    let hash = sha256_hex(format!("{id} {salt}").as_bytes());
    [0..8, 8..12, 12..16, 16..20, 20..32]
        .map(|part| hash.get(part).unwrap_or_default())
        .join("-")
}

/// Decodes an object for the cache. One that is missing from a file gets an error, so that its machines wait.
pub(super) fn decode(
    kind: Kind,
    object: &Value,
    files: &LocalFiles,
    missing_from: Option<&str>,
) -> AnyObject {
    let Some(file) = missing_from else {
        return kind.decode_with_files(object, files);
    };
    let hint = format!(
        "put it back, or wait {} s for its removal to count",
        REMOVAL_DELAY.as_secs()
    );
    kind.decode_missing(object, format!("is no longer in {file}"), hint)
}

/// Makes the error for a file that has just lost its contents, whose loss does not count yet.
pub(super) fn just_emptied(message: String) -> Diagnostic {
    let hint = format!(
        "put it back, or wait {} s for that to count",
        REMOVAL_DELAY.as_secs()
    );
    Diagnostic::error(Reason::FileEmptied, "", message, hint)
}

/// Makes the fault a diagnostic that names the file.
pub(super) fn diagnostic(path: &Path, fault: &Fault) -> Diagnostic {
    (*fault.diagnostic).clone().of(path.display())
}

/// An object, and where it is defined.
pub(super) struct Definition {
    pub(super) file: Arc<ManifestFile>,
    pub(super) place: Place,
    pub(super) value: Arc<Value>,
    pub(super) local_files: LocalFiles,
}

/// The objects and faults of several files together.
#[derive(Default)]
pub(super) struct ManifestSet {
    pub(super) objects: BTreeMap<ObjectRef, Definition>,
    pub(super) faults: Vec<(PathBuf, Fault)>,
}

impl ManifestSet {
    /// Adds a file, with the plain files of each of its objects. An object that an earlier file has defined is
    /// a fault.
    pub(super) fn add(&mut self, file: &Arc<ManifestFile>, local: &[LocalFiles]) {
        let mut faults = file.contents.faults.clone();
        for ((id, place, value), local_files) in file.objects.iter().cloned().zip(local) {
            let Some(first) = self.objects.get(&id) else {
                let definition = Definition {
                    file: file.clone(),
                    place,
                    value,
                    local_files: local_files.clone(),
                };
                self.objects.insert(id, definition);
                continue;
            };
            // A repository may hold several versions of a MachineSet, and none of them is served.
            if id.kind.is_pattern() {
                continue;
            }
            let position = first.file.find(&first.place, "metadata.name");
            let message = format!(
                "{id} is also defined at {}:{}",
                first.file.path.display(),
                position.unwrap_or(Position::START).line
            );
            let position = file.find(&place, "metadata.name");
            faults.push(Fault::new(
                Reason::DuplicateObject,
                position,
                &message,
                "remove or rename one of them",
            ));
        }
        self.faults
            .extend(faults.into_iter().map(|fault| (file.path.clone(), fault)));
    }

    pub(super) fn diagnostics(&self) -> Vec<Diagnostic> {
        self.faults
            .iter()
            .map(|(path, fault)| diagnostic(path, fault))
            .collect()
    }
}
