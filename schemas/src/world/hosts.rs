//! Host inventory: which host a machine was given, and the settings that this brings.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use super::objects::Objects;
use crate::MultiMap;
use crate::diagnostic::has_errors;
use crate::kinds::inventory::{self, Attachment, Consumer, Host, HostLayer, SecretNetwork};
use crate::kinds::{AnyObject, BootConfig, Kind, Object, Secret, Settings, Stored, downcast};
use crate::resolve::HasSettings;
use crate::{Diagnostic, Digest, FieldMap, Key, ObjectRef, Pairs, Reason, names};

impl HasSettings for HostLayer {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn derived_from(&self) -> Option<Arc<FieldMap>> {
        Some(self.fields.clone())
    }
}

/// What a machine looks an object up by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Lookup {
    Consumer(Consumer),
    /// A namespace and a MAC address.
    Mac(Key),
    Secret(Key),
}

/// Finds the inventory objects of a machine, and the machines of an inventory object.
#[derive(Default)]
pub(super) struct HostIndex {
    /// The inventory objects that each lookup finds.
    results: MultiMap<Lookup, ObjectRef>,
    /// The BootConfigs that make each lookup, whether it finds anything or not.
    machines: MultiMap<Lookup, Key>,
    /// The network of each Secret that may have one. It is parsed once, when a host first names the Secret.
    states: HashMap<Key, OnceLock<Box<Result<SecretNetwork, Diagnostic>>>>,
}

/// What the inventory knows of one machine.
#[derive(Clone, Default)]
pub(super) struct FoundInventory {
    pub(super) host: Option<AnyObject>,
    /// The settings that the objects give, in the order of merging.
    pub(super) layers: Vec<(ObjectRef, Arc<HostLayer>)>,
    /// The digest of every object that was found.
    pub(super) digests: Vec<(ObjectRef, Digest)>,
    lookups: Vec<Lookup>,
}

impl FoundInventory {
    pub(super) fn provider_id(&self) -> Option<&str> {
        inventory::host_in(self.host.as_ref()?)?
            .provider_id
            .as_deref()
    }

    /// Returns the kinds that were searched in the machine's namespace, apart from the host's own.
    pub(super) fn searched_kinds(&self) -> Vec<Kind> {
        let mut kinds = Vec::new();
        if self
            .lookups
            .iter()
            .any(|lookup| matches!(lookup, Lookup::Secret(_)))
        {
            kinds.push(Kind::Secret);
        }
        // A host counts even if it has no MAC address yet.
        if !self.lookups.is_empty() {
            kinds.extend(inventory::found_by_mac());
        }
        kinds
    }

    fn add(&mut self, object: &dyn Stored, settings: Option<&Arc<HostLayer>>) {
        self.digests.push((object.object_ref(), object.digest()));
        self.layers
            .extend(settings.map(|settings| (object.object_ref(), settings.clone())));
    }

    fn add_host(&mut self, object: &AnyObject, problems: &mut Vec<Diagnostic>) {
        self.add(&**object, inventory::host_in(object).and_then(Host::layer));
        problems.extend_from_slice(object.problems());
    }
}

impl HostIndex {
    /// Notes a change to any object, and returns the BootConfigs that it concerns.
    pub(super) fn replace(&mut self, id: &ObjectRef, new: Option<&AnyObject>) -> Vec<Key> {
        let mut lookups = new.and_then(lookups_that_find).unwrap_or_default();
        lookups.extend(self.results.set(id, lookups.clone()));
        if id.kind == Kind::Secret {
            lookups.push(Lookup::Secret(id.key.clone()));
            self.states.remove(&id.key);
            let secret = new.and_then(downcast::<Secret>);
            if secret.is_some_and(|secret| SecretNetwork::may_be_in(&secret.body)) {
                self.states.insert(id.key.clone(), OnceLock::new());
            }
        }
        self.machines.find(&lookups).into_iter().cloned().collect()
    }

    /// Notes what these machines look for, so that a change to it finds them.
    pub(super) fn relink(&mut self, objects: &Objects, machines: &BTreeSet<Key>) {
        for key in machines {
            let found = objects
                .get(key)
                .map(|config| self.inventory_of(objects, &config, &mut Vec::new()));
            self.machines.set(key, found.unwrap_or_default().lookups);
        }
    }

    pub(super) fn host_labels<'a>(
        &self,
        objects: &'a Objects,
        config: &Object<BootConfig>,
    ) -> Option<&'a Pairs> {
        let host = self.host_for(objects, Some(consumer_of(config)?)).ok()?;
        Some(&host.meta().labels)
    }

    /// Finds a machine's host, the Secret that the host names, and the object that lists its MAC addresses.
    pub(super) fn inventory_of(
        &self,
        objects: &Objects,
        config: &Object<BootConfig>,
        problems: &mut Vec<Diagnostic>,
    ) -> FoundInventory {
        let mut found = FoundInventory::default();
        let networks = config.body.spec.settings.network.iter();
        let listed = networks.flat_map(|network| network.interfaces.iter().flatten());
        let mut macs: Vec<_> = listed
            .map(|nic| names::normal_mac(&nic.mac_address))
            .collect();
        if config.meta.has_annotation(names::HOST_FOR) {
            let consumer = consumer_of(config);
            found.lookups.extend(consumer.clone().map(Lookup::Consumer));
            match self.host_for(objects, consumer) {
                Ok(host) => {
                    macs.extend(
                        inventory::host_in(host)
                            .iter()
                            .flat_map(|host| host.macs.iter().cloned()),
                    );
                    found.host = Some(host.clone());
                    found.add_host(host, problems);
                    self.add_network_secret(objects, host, &mut found, problems);
                }
                Err(problem) => {
                    problems.push(problem.under(&annotation_field(names::HOST_FOR)).of(config))
                }
            }
        }
        let by_mac: Vec<_> = macs
            .iter()
            .map(|mac| Lookup::Mac(config.meta.key.sibling(mac)))
            .collect();
        match self.look_up(objects, &by_mac)[..] {
            [] => {}
            [state] => found.add_host(state, problems),
            [a, b, ..] => {
                let message = format!(
                    "{} and {} both list a MAC address of this machine",
                    a.object_ref(),
                    b.object_ref()
                );
                problems.push(
                    Diagnostic::error(Reason::HostAmbiguous, "", message, "join the two")
                        .of(config),
                );
            }
        }
        found.lookups.extend(by_mac);
        found
    }

    fn look_up<'a>(&self, objects: &'a Objects, lookups: &[Lookup]) -> Vec<&'a AnyObject> {
        self.results
            .find(lookups)
            .into_iter()
            .filter_map(|id| objects.get_any(id.kind, &id.key))
            .collect()
    }

    fn host_for<'a>(
        &self,
        objects: &'a Objects,
        consumer: Option<Consumer>,
    ) -> Result<&'a AnyObject, Diagnostic> {
        let Some(consumer) = consumer else {
            return error(
                Reason::InvalidValue,
                "names no object",
                "write it as KIND/NAME, or remove it",
            );
        };
        let wanted = format!("{} {}", consumer.kind, consumer.key);
        let (kind, field) = inventory::expected_for(&consumer);
        match self.look_up(objects, &[Lookup::Consumer(consumer)])[..] {
            [host] => Ok(host),
            [] => {
                let hint = format!(
                    "if there is one, check that its CRD is installed, and that Kindling watches its namespace \
                     and may list and watch {}",
                    kind.plural()
                );
                error(
                    Reason::HostNotFound,
                    &format!("it waits for a {kind} that names {wanted} in its {field}"),
                    &hint,
                )
            }
            [a, b, ..] => {
                let message = format!(
                    "{} and {} both name {wanted}",
                    a.object_ref(),
                    b.object_ref()
                );
                error(Reason::HostAmbiguous, &message, "release one of them")
            }
        }
    }

    fn add_network_secret(
        &self,
        objects: &Objects,
        host: &AnyObject,
        found: &mut FoundInventory,
        problems: &mut Vec<Diagnostic>,
    ) {
        let Some(named) = inventory::host_in(host).and_then(|host| host.network_secret.as_ref())
        else {
            return;
        };
        let key = host.meta().key.sibling(&named.name);
        match self.network_secret(objects, &key) {
            Ok((secret, network)) => {
                // A part of the network would only bring more errors than those that are known.
                let is_whole = !has_errors(&network.problems);
                found.add(&*secret, is_whole.then_some(&network.layer));
                problems.extend(network.problems);
            }
            Err(mut problem) => {
                problem.message = format!("Secret {key} {}", problem.message);
                problems.push(problem.under(named.field).of(host.object_ref()));
            }
        }
        found.lookups.push(Lookup::Secret(key));
    }

    /// Returns a host's Secret and the network in it. The error's message is to follow the Secret's name.
    fn network_secret(
        &self,
        objects: &Objects,
        key: &Key,
    ) -> Result<(Arc<Object<Secret>>, SecretNetwork), Diagnostic> {
        if objects.secret_sources_refused {
            let message = "is not read, because Kindling runs with --secret-sources=false";
            return error(Reason::SecretSourcesOff, message, "drop that flag");
        }
        // The controller sees every Secret, and must judge as the server does, which sees only the labelled ones.
        let (label, value) = names::HOST_SECRET;
        let secret = objects.get::<Secret>(key).filter(|secret| {
            let meta = &secret.meta;
            let is_labelled = meta.label(label) == Some(value) || meta.is_labelled(names::SOURCE);
            (objects.access.everywhere || is_labelled) && !meta.is_managed()
        });
        let Some(secret) = secret else {
            let message =
                format!("does not exist, or lacks the label {label}: {value}, which Metal3 adds");
            return error(
                Reason::SourceNotFound,
                &message,
                "create or label it, and let Kindling list and watch secrets",
            );
        };
        if let Some(missing) = secret.missing() {
            return error(Reason::ManifestMissing, &missing.message, missing.hint());
        }
        let state = self.states.get(key).ok_or_else(SecretNetwork::missing)?;
        let read = state.get_or_init(|| Box::new(SecretNetwork::read(&secret)));
        Ok((secret, (**read).clone()?))
    }
}

/// Returns the lookups that are to find an object, if it is one of host inventory.
fn lookups_that_find(object: &AnyObject) -> Option<Vec<Lookup>> {
    let host = inventory::host_in(object)?;
    Some(match inventory::attachment(object.kind())? {
        Attachment::Consumer { .. } => Vec::from_iter(host.consumer.clone().map(Lookup::Consumer)),
        Attachment::MacAddress => Vec::from_iter(
            host.macs
                .iter()
                .map(|mac| Lookup::Mac(object.meta().key.sibling(mac))),
        ),
    })
}

pub(super) fn annotation_field(name: &str) -> String {
    format!("metadata.annotations.{name}")
}

/// Returns the object that a BootConfig's host must name. It is always of the BootConfig's own namespace, so that
/// no BootConfig can ask for another tenant's host.
fn consumer_of(config: &Object<BootConfig>) -> Option<Consumer> {
    let (kind, name) = config.meta.annotation(names::HOST_FOR)?.split_once('/')?;
    names::is_object_name(name).then(|| Consumer {
        kind: kind.into(),
        key: config.meta.key.sibling(name),
    })
}

fn error<T>(reason: Reason, message: &str, hint: &str) -> Result<T, Diagnostic> {
    Err(Diagnostic::error(reason, "", message, hint))
}
