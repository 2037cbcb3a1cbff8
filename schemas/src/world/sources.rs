//! The Secrets, ConfigMaps and files that `ignitionFrom` and `contentFrom` name, and who names them.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::objects::Objects;
use crate::kinds::settings::{IgnitionSource, KeyReference};
use crate::kinds::{
    AnyObject, BootConfig, BootProfile, ConfigMap, Kind, Object, Secret, Settings, downcast,
};
use crate::limits::{self, MAX_SOURCES, Size};
use crate::local::LocalFiles;
use crate::resolve::{Given, HasSettings, Origin, ResolvedMachine, SettingsLayer};
use crate::{Diagnostic, Digest, FieldPath, Key, Meta, ObjectRef, Reason, names};

/// The most items in one `ignitionFrom`.
const MAX_ITEMS: usize = 64;

/// The name under which a reference that is a template is indexed. No object has it.
const ANY_NAME: &str = "*";

/// One key of a Secret or ConfigMap, or one file, that a layer may use.
#[derive(Clone)]
pub struct Source {
    /// The position of that layer among the machine's.
    pub layer: usize,
    /// The key that holds the content, or the file's path as it was written.
    pub key: String,
    holder: Holder,
}

// A source is never changed, so a panic cannot leave one half updated. The compiler cannot see that through `dyn`.
impl std::panic::UnwindSafe for Source {}
impl std::panic::RefUnwindSafe for Source {}

#[derive(Clone)]
enum Holder {
    Object(AnyObject),
    File {
        /// The field that names the file.
        named_at: Origin,
        bytes: Arc<[u8]>,
        beside: LocalFiles,
    },
}

/// What each `contentFrom` names, by the positions of its layer and of its item.
pub(super) type Contents = BTreeMap<(usize, usize), Source>;

impl Source {
    /// Returns the Secret or ConfigMap, or the object that names the file.
    pub fn object_ref(&self) -> ObjectRef {
        match &self.holder {
            Holder::Object(object) => object.object_ref(),
            Holder::File { named_at, .. } => named_at.object.clone(),
        }
    }

    /// Returns the field of [`Self::object_ref`] that holds the content, or that names the file.
    pub fn field(&self) -> FieldPath {
        match &self.holder {
            Holder::Object(_) => FieldPath::from("data").join(&self.key),
            Holder::File { named_at, .. } => named_at.field(),
        }
    }

    /// Returns the Secret, ConfigMap or file, as a diagnostic names it.
    pub fn object(&self) -> String {
        self.file()
            .map_or_else(|| self.object_ref().to_string(), String::from)
    }

    /// Returns the file's path from the top of the served folder, if this is a file.
    pub fn file(&self) -> Option<&str> {
        match &self.holder {
            Holder::Object(_) => None,
            Holder::File { beside, .. } => beside.origin(),
        }
    }

    /// Returns the files that the content may name in its turn. Only a file may name any.
    pub fn local_files(&self) -> LocalFiles {
        match &self.holder {
            Holder::Object(_) => LocalFiles::default(),
            Holder::File { beside, .. } => beside.clone(),
        }
    }

    /// Returns whether the content is a Secret's, which no message may quote.
    pub fn is_secret(&self) -> bool {
        matches!(&self.holder, Holder::Object(object) if object.kind() == Kind::Secret)
    }

    /// Returns the content.
    pub fn bytes(&self) -> &[u8] {
        match &self.holder {
            Holder::Object(object) => value_of(object, &self.key).unwrap_or_default(),
            Holder::File { bytes, .. } => bytes,
        }
    }

    /// Returns a digest that changes whenever the content, or a file that it names, may.
    pub fn content_digest(&self) -> Digest {
        Digest::of_fields(&(self.digest(), self.is_secret(), self.file(), &self.key))
    }

    pub(super) fn digest(&self) -> Option<Digest> {
        match &self.holder {
            Holder::Object(object) => Some(object.digest()),
            Holder::File { beside, .. } => beside.digest(),
        }
    }
}

/// Returns what a Secret or ConfigMap holds under a key.
fn value_of<'a>(holder: &'a AnyObject, key: &str) -> Option<&'a [u8]> {
    let holder: &dyn Any = &**holder;
    match holder.downcast_ref::<Object<Secret>>() {
        Some(secret) => secret.body.data.get(key),
        None => holder
            .downcast_ref::<Object<ConfigMap>>()?
            .body
            .data
            .get(key),
    }
}

/// Returns the keys under which a BootConfig or BootProfile is indexed as a user of sources.
pub(super) fn index_keys(user: &AnyObject) -> Vec<ObjectRef> {
    let holder = settings_holder(user);
    let named = holder.iter().flat_map(|holder| named_by(holder.settings()));
    Vec::from_iter(named.map(|(kind, KeyReference { name, .. })| {
        let name = if name.contains('{') { ANY_NAME } else { name };
        ObjectRef::new(kind, user.meta().key.sibling(name))
    }))
}

/// Returns the key under which the index has the templates that may name this object, if it is a source.
pub(super) fn templates_for(object: &AnyObject) -> Option<(Kind, Key)> {
    let kind = object.kind();
    let meta = object.meta();
    is_offered(kind, meta).then(|| (kind, meta.key.sibling(ANY_NAME)))
}

fn settings_holder(object: &AnyObject) -> Option<Arc<dyn HasSettings>> {
    match object.kind() {
        Kind::BootConfig => Some(downcast::<BootConfig>(object)?),
        Kind::BootProfile => Some(downcast::<BootProfile>(object)?),
        _ => None,
    }
}

/// Returns the sources that one layer names, whether they exist or not.
pub(super) fn named_by(settings: &Settings) -> impl Iterator<Item = (Kind, &KeyReference)> {
    let files = settings.files.iter().flatten();
    let contents = files.filter_map(|file| file.content_from.as_ref());
    let sources = settings.ignition_from.iter().flatten();
    sources.chain(contents).filter_map(reference)
}

fn reference(source: &IgnitionSource) -> Option<(Kind, &KeyReference)> {
    match (
        &source.secret_key_ref,
        &source.config_map_key_ref,
        &source.file,
    ) {
        (Some(reference), None, None) => Some((Kind::Secret, reference)),
        (None, Some(reference), None) => Some((Kind::ConfigMap, reference)),
        _ => None,
    }
}

/// Returns whether an object may be a source. The label is its owner's consent, but no label gives away a Secret
/// that Kindling itself keeps.
pub(super) fn is_offered(kind: Kind, meta: &Meta) -> bool {
    let own = meta.is_managed()
        || meta.label(names::ADOPT).is_some()
        || meta.has_annotation(names::BOOT_CONFIG);
    meta.is_labelled(names::SOURCE) && !(kind == Kind::Secret && own)
}

/// Finds the sources of a machine's layers, in the order of merging. They are always of its own namespace.
pub(super) fn of_layers(
    objects: &Objects,
    machine: &Key,
    resolved: &ResolvedMachine,
    problems: &mut Vec<Diagnostic>,
) -> Vec<Source> {
    let mut sources = Vec::new();
    let mut named = 0;
    for layer in resolved.layers_with_references() {
        let Some(list) = &layer.settings().ignition_from else {
            continue;
        };
        let origin = layer.origin.at("ignitionFrom");
        if list.len() > MAX_ITEMS {
            problems.push(origin.error(
                Reason::LimitExceeded,
                format!("has more than {MAX_ITEMS} items"),
                "join some",
            ));
            continue;
        }
        named += list.len();
        if named > MAX_SOURCES {
            problems.push(origin.place(limits::too_many_sources()));
            break;
        }
        for item in origin.gives_each(list) {
            match find(objects, machine, resolved, &item) {
                Ok(source) => sources.push(source),
                Err(problem) => report(problem, problems),
            }
        }
    }
    sources
}

/// Finds what the layers name in `contentFrom`, and takes its size from the `allowance`.
pub(super) fn contents_of_layers(
    objects: &Objects,
    machine: &Key,
    resolved: &ResolvedMachine,
    allowance: &mut Option<Size>,
    problems: &mut Vec<Diagnostic>,
) -> Contents {
    let mut contents = Contents::new();
    let layers = resolved.layers_with_references();
    for (index, item) in layers.iter().flat_map(content_items) {
        let Some(left) = *allowance else {
            break;
        };
        match find(objects, machine, resolved, &item) {
            Ok(source) => {
                let bytes = source.bytes().len();
                *allowance = left.checked_sub(Size { bytes, nodes: 0 });
                if allowance.is_none() {
                    problems.push(item.origin.place(limits::machine_too_large()));
                }
                contents.insert((source.layer, index), source);
            }
            Err(problem) => report(problem, problems),
        }
    }
    contents
}

/// Returns each `contentFrom` of a layer, with the position of its item in `files`.
fn content_items(layer: &SettingsLayer) -> impl Iterator<Item = (usize, Given<&IgnitionSource>)> {
    let files = layer.settings().files.iter().flatten().enumerate();
    files.filter_map(|(index, file)| {
        let named = file.content_from.as_ref()?;
        let origin = layer.origin.at("files").index(index).join("contentFrom");
        Some((index, origin.gives(named)))
    })
}

/// An object whose manifest has just vanished is decoded without its files, which is no second problem.
fn report(problem: Diagnostic, problems: &mut Vec<Diagnostic>) {
    let explains = |known: &Diagnostic| {
        known.reason == Reason::ManifestMissing && known.object == problem.object
    };
    if problem.reason != Reason::NeedsFolder || !problems.iter().any(explains) {
        problems.push(problem);
    }
    limits::truncate(problems);
}

/// Returns the errors of the files that a profile's layer names, which need no machine to be found.
pub fn file_problems(profile: &BootProfile, layer: &SettingsLayer) -> Vec<Diagnostic> {
    let listed = layer.settings().ignition_from.iter().flatten();
    let sources = layer.origin.at("ignitionFrom").gives_each(listed);
    let contents = content_items(layer).map(|(_, item)| item);
    let problem = |item: Given<&IgnitionSource>| {
        let path = item.value.file.as_ref()?;
        find_file(&profile.local_files, path, item.origin.join("file")).err()
    };
    sources.chain(contents).filter_map(problem).collect()
}

fn find_file(files: &LocalFiles, path: &str, named_at: Origin) -> Result<Source, Diagnostic> {
    let file = files.file(path).map_err(|error| named_at.place(error))?;
    Ok(Source {
        layer: named_at.layer,
        key: path.into(),
        holder: Holder::File {
            named_at,
            bytes: file.bytes.clone(),
            beside: files.beside(path),
        },
    })
}

fn find(
    objects: &Objects,
    machine: &Key,
    resolved: &ResolvedMachine,
    given: &Given<&IgnitionSource>,
) -> Result<Source, Diagnostic> {
    let item = given.value;
    let origin = &given.origin;
    if let (None, None, Some(path)) = (&item.secret_key_ref, &item.config_map_key_ref, &item.file) {
        let files = resolved.local_files(origin.layer);
        return find_file(&files, path, origin.join("file"));
    }
    let Some((kind, KeyReference { name, key })) = reference(item) else {
        return Err(origin.error(
            Reason::InvalidValue,
            "must name one source",
            "give either secretKeyRef or configMapKeyRef, or else file",
        ));
    };
    if !names::is_object_name(name) {
        let hint = "give the bare name of one in this namespace";
        return Err(origin.error(
            Reason::InvalidValue,
            format!("{name:?} is no name of a {kind}"),
            hint,
        ));
    }
    if kind == Kind::Secret && objects.secret_sources_refused {
        let message = "Secrets are not read, because Kindling runs with --secret-sources=false";
        return Err(origin.error(
            Reason::SecretSourcesOff,
            message,
            "use a ConfigMap, or drop that flag",
        ));
    }
    let id = machine.sibling(name);
    // All these cases get one message, so that it does not tell which Secrets exist.
    let Some(holder) = objects
        .get_any(kind, &id)
        .filter(|object| is_offered(kind, object.meta()))
    else {
        let message = format!(
            "there is no {kind} {id} with the label {}: \"true\", other than Kindling's own",
            names::SOURCE
        );
        let hint = format!(
            "create or label it, and let Kindling list and watch {}",
            kind.plural()
        );
        return Err(origin.error(Reason::SourceNotFound, message, hint));
    };
    if let Some(missing) = holder.missing() {
        return Err(origin.error(
            Reason::ManifestMissing,
            format!("{kind} {id} {}", missing.message),
            missing.hint(),
        ));
    }
    if value_of(holder, key).is_none() {
        let message = format!("{kind} {id} has no readable key {key:?}");
        return Err(origin.error(
            Reason::SourceNotFound,
            message,
            "add it, or name another key",
        ));
    }
    Ok(Source {
        layer: origin.layer,
        key: key.clone(),
        holder: Holder::Object(holder.clone()),
    })
}
