//! The Secrets and ConfigMaps that `ignitionFrom` names, and who names them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Layer, World};
use crate::diagnostic::child;
use crate::kinds::settings::{IgnitionSource, KeyReference};
use crate::kinds::{
    AnyObject, BootConfig, BootProfile, ConfigMap, Data, Kind, Object, Secret, Settings, downcast,
};
use crate::limits::{self, MAX_SOURCES};
use crate::{Diagnostic, Digest, Key, Meta, names};

/// The most items in one `ignitionFrom`.
const MAX_ITEMS: usize = 64;

type Id = (Kind, Key);

/// One key of a Secret or ConfigMap that a layer may use.
pub struct Source {
    /// The position of that layer among the machine's.
    pub layer: usize,
    pub key: String,
    holder: Holder,
}

enum Holder {
    Secret(Arc<Object<Secret>>),
    ConfigMap(Arc<Object<ConfigMap>>),
}

impl Holder {
    fn data(&self) -> &Data {
        match self {
            Self::Secret(secret) => &secret.body.data,
            Self::ConfigMap(map) => &map.body.data,
        }
    }
}

impl Source {
    /// The Secret or ConfigMap, as a diagnostic names it.
    pub fn object(&self) -> String {
        match &self.holder {
            Holder::Secret(secret) => secret.to_string(),
            Holder::ConfigMap(map) => map.to_string(),
        }
    }

    pub fn is_secret(&self) -> bool {
        matches!(self.holder, Holder::Secret(_))
    }

    pub fn bytes(&self) -> &[u8] {
        self.holder.data().get(&self.key).unwrap_or_default()
    }

    pub(super) fn digest(&self) -> Digest {
        match &self.holder {
            Holder::Secret(secret) => secret.digest,
            Holder::ConfigMap(map) => map.digest,
        }
    }
}

/// By source, whether it exists or not, the BootConfigs and BootProfiles that name it.
#[derive(Default)]
pub(super) struct SourceIndex(BTreeMap<Id, BTreeSet<Id>>);

impl SourceIndex {
    pub(super) fn replace(&mut self, user: &Id, old: Option<&AnyObject>, new: Option<&AnyObject>) {
        for source in old.map(named_by).unwrap_or_default() {
            if self
                .0
                .get_mut(&source)
                .is_some_and(|users| users.remove(user) && users.is_empty())
            {
                self.0.remove(&source);
            }
        }
        for source in new.map(named_by).unwrap_or_default() {
            self.0.entry(source).or_default().insert(user.clone());
        }
    }
}

fn named_by(object: &AnyObject) -> Vec<Id> {
    let ids = |list: &Option<Vec<IgnitionSource>>| {
        let references = list.iter().flatten().filter_map(reference);
        references
            .map(|(kind, reference)| (kind, object.meta().key.sibling(&reference.name)))
            .collect()
    };
    match object.kind() {
        Kind::BootConfig => {
            downcast::<BootConfig>(object).map(|it| ids(&it.body.spec.settings.ignition_from))
        }
        Kind::BootProfile => {
            downcast::<BootProfile>(object).map(|it| ids(&it.body.settings.ignition_from))
        }
        _ => None,
    }
    .unwrap_or_default()
}

/// The kinds of the sources that one layer names, whether they exist or not.
pub(super) fn kinds_named_by(settings: &Settings) -> impl Iterator<Item = Kind> {
    let references = settings.ignition_from.iter().flatten();
    references.filter_map(reference).map(|(kind, _)| kind)
}

fn reference(source: &IgnitionSource) -> Option<(Kind, &KeyReference)> {
    match (&source.secret_key_ref, &source.config_map_key_ref) {
        (Some(reference), None) => Some((Kind::Secret, reference)),
        (None, Some(reference)) => Some((Kind::ConfigMap, reference)),
        _ => None,
    }
}

/// The label is its owner's consent. No label gives away what Kindling itself keeps.
fn is_offered(kind: Kind, meta: &Meta) -> bool {
    let own = meta.label(names::MANAGED_BY) == Some(names::KINDLING)
        || meta.label(names::ADOPT).is_some()
        || meta.annotation(names::BOOT_CONFIG).is_some();
    meta.label(names::SOURCE) == Some("true") && !(kind == Kind::Secret && own)
}

impl World {
    /// The BootConfigs that take in any of the `changed` objects. It costs one lookup for an object that nobody names.
    pub(super) fn users_of_sources(&self, changed: &[Id]) -> Vec<Key> {
        let users: BTreeSet<_> = changed
            .iter()
            .filter_map(|id| self.sources.0.get(id))
            .flatten()
            .collect();
        let of_kind = |wanted| {
            users
                .iter()
                .filter(move |(kind, _)| *kind == wanted)
                .map(|(_, key)| key)
        };
        let profiles: Vec<_> = of_kind(Kind::BootProfile)
            .filter_map(|key| self.get(key))
            .collect();
        of_kind(Kind::BootConfig)
            .cloned()
            .chain(self.users_of_profiles(&profiles))
            .collect()
    }

    /// In the order of merging.
    pub(super) fn sources_of(
        &self,
        config: &Key,
        layers: &[Layer],
    ) -> (Vec<Source>, Vec<Diagnostic>) {
        let (mut sources, mut problems) = (Vec::new(), Vec::new());
        let mut named = 0;
        for (position, layer) in layers.iter().enumerate() {
            let Some(list) = &layer.settings.ignition_from else {
                continue;
            };
            let field = child(layer.field, "ignitionFrom");
            if list.len() > MAX_ITEMS {
                let message = format!("has more than {MAX_ITEMS} items");
                problems.push(
                    Diagnostic::error("LimitExceeded", field, message, "join some")
                        .of(&layer.object),
                );
                continue;
            }
            named += list.len();
            if named > MAX_SOURCES {
                problems.push(limits::too_many_sources().under(&field).of(&layer.object));
                break;
            }
            for (index, item) in list.iter().enumerate() {
                match self.source(config, position, item) {
                    Ok(source) => sources.push(source),
                    Err(problem) => problems.push(
                        problem
                            .under(&format!("{field}[{index}]"))
                            .of(&layer.object),
                    ),
                }
            }
        }
        (sources, problems)
    }

    fn source(
        &self,
        config: &Key,
        layer: usize,
        item: &IgnitionSource,
    ) -> Result<Source, Diagnostic> {
        let error =
            |reason, message: String, mend: &str| Diagnostic::error(reason, "", message, mend);
        let Some((kind, KeyReference { name, key })) = reference(item) else {
            return Err(error(
                "InvalidValue",
                "must name one source".into(),
                "give either secretKeyRef or configMapKeyRef",
            ));
        };
        if !names::is_object_name(name) {
            let mend = "give the bare name of one in this namespace";
            return Err(error(
                "InvalidValue",
                format!("{name:?} is no name of a {kind}"),
                mend,
            ));
        }
        if kind == Kind::Secret && self.secret_sources_refused {
            let message =
                "Secrets are not read, because Kindling runs with --secret-sources=false".into();
            return Err(error(
                "SecretSourcesOff",
                message,
                "use a ConfigMap, or drop that flag",
            ));
        }
        let id = config.sibling(name);
        // One message for all these cases, so that it does not tell which Secrets exist.
        let found = self
            .get_any(kind, &id)
            .filter(|object| is_offered(kind, object.meta()));
        if let Some(missing) = found.and_then(|object| object.missing()) {
            return Err(error(
                missing.reason,
                format!("{kind} {id} {}", missing.message),
                &missing.mend,
            ));
        }
        let holder = found.and_then(|it| {
            downcast(it)
                .map(Holder::Secret)
                .or_else(|| downcast(it).map(Holder::ConfigMap))
        });
        let Some(holder) = holder else {
            let message = format!(
                "there is no {kind} {id} with the label {}: \"true\", other than Kindling's own",
                names::SOURCE
            );
            let mend = format!(
                "create or label it, and let Kindling list and watch {}",
                kind.plural()
            );
            return Err(error("SourceNotFound", message, &mend));
        };
        if holder.data().get(key).is_none() {
            return Err(error(
                "SourceNotFound",
                format!("{kind} {id} has no readable key {key:?}"),
                "add it, or name another key",
            ));
        }
        Ok(Source {
            layer,
            key: key.clone(),
            holder,
        })
    }
}
