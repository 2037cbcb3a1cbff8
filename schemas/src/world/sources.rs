//! The Secrets and ConfigMaps that `ignitionFrom` names, and who names them.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::multimap::MultiMap;
use super::objects::Objects;
use crate::kinds::settings::{IgnitionSource, KeyReference};
use crate::kinds::{
    AnyObject, BootConfig, BootProfile, ConfigMap, Kind, Object, Secret, Settings, downcast,
};
use crate::limits::{self, MAX_SOURCES};
use crate::resolve::{HasSettings, Origin, SettingsLayer};
use crate::{Diagnostic, Digest, Key, Meta, ObjectRef, Reason, names};

/// The most items in one `ignitionFrom`.
const MAX_ITEMS: usize = 64;

/// One key of a Secret or ConfigMap that a layer may use.
#[derive(Clone)]
pub struct Source {
    /// The position of that layer among the machine's.
    pub layer: usize,
    /// The key that holds the config.
    pub key: String,
    holder: AnyObject,
}

impl Source {
    /// Returns the Secret or ConfigMap.
    pub fn object_ref(&self) -> ObjectRef {
        self.holder.object_ref()
    }

    /// Returns the Secret or ConfigMap, as a diagnostic names it.
    pub fn object(&self) -> String {
        self.object_ref().to_string()
    }

    /// Returns whether the content is a Secret's, which no message may quote.
    pub fn is_secret(&self) -> bool {
        self.holder.kind() == Kind::Secret
    }

    /// Returns the content.
    pub fn bytes(&self) -> &[u8] {
        value_of(&self.holder, &self.key).unwrap_or_default()
    }

    pub(super) fn digest(&self) -> Digest {
        self.holder.digest()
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

/// The BootConfigs and BootProfiles that name each source, whether it exists or not.
#[derive(Default)]
pub(super) struct SourceIndex(MultiMap<ObjectRef, ObjectRef>);

impl SourceIndex {
    pub(super) fn replace(
        &mut self,
        user: &ObjectRef,
        old: Option<&AnyObject>,
        new: Option<&AnyObject>,
    ) {
        let [old, new] =
            [old, new].map(|object| {
                let holder = object.and_then(settings_holder);
                let named = holder.iter().flat_map(|holder| named_by(holder.settings()));
                Vec::from_iter(named.map(|(kind, reference)| {
                    ObjectRef::new(kind, user.key.sibling(&reference.name))
                }))
            });
        self.0.relink(user, old, new);
    }

    pub(super) fn users_of(&self, sources: &[ObjectRef]) -> BTreeSet<&ObjectRef> {
        self.0.find(sources)
    }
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
    settings
        .ignition_from
        .iter()
        .flatten()
        .filter_map(reference)
}

fn reference(source: &IgnitionSource) -> Option<(Kind, &KeyReference)> {
    match (&source.secret_key_ref, &source.config_map_key_ref) {
        (Some(reference), None) => Some((Kind::Secret, reference)),
        (None, Some(reference)) => Some((Kind::ConfigMap, reference)),
        _ => None,
    }
}

/// Returns whether an object may be a source. The label is its owner's consent, but no label gives away a Secret
/// that Kindling itself keeps.
pub(super) fn is_offered(kind: Kind, meta: &Meta) -> bool {
    let own = meta.label(names::MANAGED_BY) == Some(names::KINDLING)
        || meta.label(names::ADOPT).is_some()
        || meta.annotation(names::BOOT_CONFIG).is_some();
    meta.label(names::SOURCE) == Some("true") && !(kind == Kind::Secret && own)
}

/// Finds the sources of a machine's layers, in the order of merging. They are always of its own namespace.
pub(super) fn of_layers(
    objects: &Objects,
    machine: &Key,
    layers: &[SettingsLayer],
    problems: &mut Vec<Diagnostic>,
) -> Vec<Source> {
    let (mut sources, mut named) = (Vec::new(), 0);
    for layer in layers {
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
        for (index, item) in list.iter().enumerate() {
            match find(objects, machine, item, &origin.index(index)) {
                Ok(source) => sources.push(source),
                Err(problem) => problems.push(problem),
            }
        }
    }
    sources
}

fn find(
    objects: &Objects,
    machine: &Key,
    item: &IgnitionSource,
    origin: &Origin,
) -> Result<Source, Diagnostic> {
    let Some((kind, KeyReference { name, key })) = reference(item) else {
        return Err(origin.error(
            Reason::InvalidValue,
            "must name one source",
            "give either secretKeyRef or configMapKeyRef",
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
        holder: holder.clone(),
    })
}
