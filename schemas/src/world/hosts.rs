//! Host inventory: which host a machine was given, and the settings that this brings.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use super::{Layer, World};
use crate::kinds::settings::Network;
use crate::kinds::{
    AnyObject, BareMetalHost, BootConfig, Consumer, Hardware, Host, Kind, NmStateConfig, Object,
    RawJson, Secret, Settings, Stored, downcast,
};
use crate::limits::NMSTATE_SIZE;
use crate::manifest::Budget;
use crate::names::normal_mac;
use crate::{Diagnostic, Digest, Key, Pairs, manifest, names};

pub const HOST_KINDS: [Kind; 3] = [Kind::BareMetalHost, Kind::Hardware, Kind::NmStateConfig];
const NMSTATE_KEY: &str = "nmstate";
const NMSTATE_FIX: &str = "put the host's NMState there, as one YAML map; {} stands for none";
/// The most bytes of NMState in a host's Secret, with its aliases expanded.
const MAX_NMSTATE: usize = 256 << 10;

type Id = (Kind, Key);

/// What a machine looks an object up by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Link {
    Consumer(Consumer),
    /// A namespace and a MAC address.
    Mac(Key),
    Secret(Key),
}

#[derive(Default)]
pub(super) struct HostIndex {
    offers: BTreeMap<Link, BTreeSet<Id>>,
    /// The BootConfigs that look for a link, whether it is offered or not.
    seekers: BTreeMap<Link, BTreeSet<Key>>,
    sought: HashMap<Key, Vec<Link>>,
    /// The NMState of each Secret that has some. It is parsed once, when a host first names the Secret.
    states: HashMap<Key, OnceLock<Result<RawJson, Diagnostic>>>,
}

impl HostIndex {
    /// Returns the BootConfigs that this concerns.
    pub(super) fn replace(
        &mut self,
        id: &Id,
        old: Option<&AnyObject>,
        new: Option<&AnyObject>,
    ) -> Vec<Key> {
        if id.0 == Kind::Secret {
            let secret = new.and_then(downcast::<Secret>);
            match secret.is_some_and(|secret| secret.body.data.get(NMSTATE_KEY).is_some()) {
                true => self.states.insert(id.1.clone(), OnceLock::new()),
                false => self.states.remove(&id.1),
            };
        }
        let [old, new] = [old, new].map(|object| object.map(offered_by).unwrap_or_default());
        for link in &old {
            unlink(&mut self.offers, link, id);
        }
        for link in &new {
            self.offers
                .entry(link.clone())
                .or_default()
                .insert(id.clone());
        }
        let secret = (id.0 == Kind::Secret).then(|| Link::Secret(id.1.clone()));
        old.iter()
            .chain(&new)
            .chain(&secret)
            .filter_map(|link| self.seekers.get(link))
            .flatten()
            .cloned()
            .collect()
    }
}

fn unlink<T: Ord>(table: &mut BTreeMap<Link, BTreeSet<T>>, link: &Link, item: &T) {
    if table
        .get_mut(link)
        .is_some_and(|items| items.remove(item) && items.is_empty())
    {
        table.remove(link);
    }
}

fn host_in(object: &AnyObject) -> Option<&Host> {
    let any: &dyn std::any::Any = &**object;
    (any.downcast_ref::<Object<BareMetalHost>>()
        .map(|it| &it.body.0))
    .or_else(|| any.downcast_ref::<Object<Hardware>>().map(|it| &it.body.0))
    .or_else(|| {
        any.downcast_ref::<Object<NmStateConfig>>()
            .map(|it| &it.body.0)
    })
}

fn offered_by(object: &AnyObject) -> Vec<Link> {
    let Some(host) = host_in(object) else {
        return Vec::new();
    };
    match object.kind() {
        Kind::NmStateConfig => host
            .macs
            .iter()
            .map(|mac| Link::Mac(object.meta().key.sibling(mac)))
            .collect(),
        _ => host.consumer.iter().cloned().map(Link::Consumer).collect(),
    }
}

fn name_of(object: &AnyObject) -> String {
    format!("{} {}", object.kind(), object.meta().key)
}

pub(super) fn annotation_field(name: &str) -> String {
    format!("metadata.annotations.{name}")
}

/// The host is found by what it says itself, so no BootConfig can ask for another namespace's.
fn consumer_of(config: &Object<BootConfig>) -> Option<Consumer> {
    let (kind, name) = config.meta.annotation(names::HOST_FOR)?.split_once('/')?;
    names::is_object_name(name).then(|| Consumer {
        kind: kind.into(),
        key: config.meta.key.sibling(name),
    })
}

/// The kind of host that such a consumer is given, and where that host names it.
fn host_kind(consumer: &Consumer) -> (Kind, &'static str) {
    match &*consumer.kind {
        "TinkerbellMachine" => (Kind::Hardware, "owner labels"),
        _ => (Kind::BareMetalHost, "spec.consumerRef"),
    }
}

/// What the inventory knows of one machine.
#[derive(Default)]
pub(super) struct Inventory {
    host: Option<AnyObject>,
    /// By the object that gave them.
    settings: Vec<(String, Settings)>,
    digests: Vec<(String, Digest)>,
    links: Vec<Link>,
    pub(super) problems: Vec<Diagnostic>,
}

impl Inventory {
    pub(super) fn layers(&self) -> impl Iterator<Item = Layer<'_>> {
        self.settings.iter().map(|(object, settings)| Layer {
            object: object.clone(),
            field: "",
            settings,
        })
    }

    pub(super) fn settings(&self) -> impl DoubleEndedIterator<Item = &Settings> {
        self.settings.iter().map(|(_, settings)| settings)
    }

    pub(super) fn host_labels(&self) -> Option<&Pairs> {
        self.host.as_ref().map(|host| &host.meta().labels)
    }

    pub(super) fn provider_id(&self) -> Option<&str> {
        host_in(self.host.as_ref()?)?.provider_id.as_deref()
    }

    /// The kinds that were searched in the machine's namespace, whether an object was found or not.
    pub(super) fn searched_kinds(&self) -> impl Iterator<Item = Kind> {
        self.links.iter().map(|link| match link {
            // The host's MAC addresses may lead to an NMStateConfig.
            Link::Consumer(_) | Link::Mac(_) => Kind::NmStateConfig,
            Link::Secret(_) => Kind::Secret,
        })
    }

    /// The host's kind and namespace. A machine whose host is not found is not served in any case.
    pub(super) fn host_scope(&self) -> Option<(Kind, Arc<str>)> {
        let host = self.host.as_ref()?;
        Some((host.kind(), host.meta().key.namespace.clone()))
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of(&self.digests)
    }

    fn take(&mut self, object: &AnyObject) {
        self.digests.push((name_of(object), object.digest()));
        self.problems.extend_from_slice(object.problems());
        let gives =
            |it: &&Settings| it.hostname.is_some() || it.time.is_some() || it.network.is_some();
        let settings = host_in(object).map(|host| &host.settings).filter(gives);
        self.settings
            .extend(settings.map(|settings| (name_of(object), settings.clone())));
    }
}

/// MAC addresses with no state to match them to mean that an NMStateConfig is still to come.
pub(super) fn awaited_state(
    config: &Object<BootConfig>,
    layers: &[Layer<'_>],
) -> Option<Diagnostic> {
    let first = config
        .body
        .spec
        .settings
        .network
        .as_ref()?
        .interfaces
        .as_ref()?
        .first()?;
    let has_state = |layer: &Layer<'_>| {
        layer
            .settings
            .network
            .as_ref()
            .is_some_and(|it| it.nmstate.is_some())
    };
    (!layers.iter().any(has_state)).then(|| {
        let message = format!("no layer gives network.nmstate, and no NMStateConfig lists {}", first.mac_address);
        let mend = "give the state, or remove this list; if the NMStateConfig exists, let Kindling list and watch \
                    nmstateconfigs";
        Diagnostic::error("HostNotFound", "spec.network.interfaces", message, mend).of(config)
    })
}

impl World {
    /// Notes what these machines look for, so that a change to it finds them.
    pub(super) fn relink(&mut self, machines: &BTreeSet<Key>) {
        for key in machines {
            for link in self.hosts.sought.remove(key).unwrap_or_default() {
                unlink(&mut self.hosts.seekers, &link, key);
            }
            let links = self
                .get(key)
                .map(|config| self.inventory_of(&config).links)
                .unwrap_or_default();
            for link in &links {
                self.hosts
                    .seekers
                    .entry(link.clone())
                    .or_default()
                    .insert(key.clone());
            }
            self.hosts
                .sought
                .extend((!links.is_empty()).then(|| (key.clone(), links)));
        }
    }

    fn offering(&self, links: &[Link]) -> Vec<&AnyObject> {
        let ids: BTreeSet<_> = links
            .iter()
            .filter_map(|link| self.hosts.offers.get(link))
            .flatten()
            .collect();
        ids.into_iter()
            .filter_map(|(kind, key)| self.get_any(*kind, key))
            .collect()
    }

    pub(super) fn host_labels(&self, config: &Object<BootConfig>) -> Option<&Pairs> {
        self.host_for(consumer_of(config))
            .ok()
            .map(|host| &host.meta().labels)
    }

    pub(super) fn inventory_of(&self, config: &Object<BootConfig>) -> Inventory {
        let mut found = Inventory::default();
        let own = config
            .body
            .spec
            .settings
            .network
            .iter()
            .flat_map(|network| network.interfaces.iter().flatten());
        let mut macs: Vec<_> = own.map(|nic| normal_mac(&nic.mac_address)).collect();
        if config.meta.annotation(names::HOST_FOR).is_some() {
            let consumer = consumer_of(config);
            found.links.extend(consumer.clone().map(Link::Consumer));
            match self.host_for(consumer) {
                Ok(host) => {
                    macs.extend(
                        host_in(host)
                            .into_iter()
                            .flat_map(|host| host.macs.iter().cloned()),
                    );
                    self.take_host(host, &mut found);
                }
                Err(problem) => found
                    .problems
                    .push(problem.under(&annotation_field(names::HOST_FOR)).of(config)),
            }
        }
        let macs: Vec<_> = macs
            .iter()
            .map(|mac| Link::Mac(config.meta.key.sibling(mac)))
            .collect();
        match self.offering(&macs)[..] {
            [] => {}
            [state] => found.take(state),
            [a, b, ..] => {
                let message = format!(
                    "{} and {} both list a MAC address of this machine",
                    name_of(a),
                    name_of(b)
                );
                found.problems.push(
                    Diagnostic::error("HostAmbiguous", "", message, "join the two").of(config),
                );
            }
        }
        found.links.extend(macs);
        found
    }

    fn host_for(&self, consumer: Option<Consumer>) -> Result<&AnyObject, Diagnostic> {
        let error =
            |reason, message: String, mend: &str| Err(Diagnostic::error(reason, "", message, mend));
        let Some(consumer) = consumer else {
            return error(
                "InvalidValue",
                "names no object".into(),
                "write it as KIND/NAME, or remove it",
            );
        };
        let wanted = format!("{} {}", consumer.kind, consumer.key);
        let (kind, by) = host_kind(&consumer);
        match self.offering(&[Link::Consumer(consumer)])[..] {
            [host] => Ok(host),
            [] => error(
                "HostNotFound",
                format!("it waits for a {kind} that names {wanted} in its {by}"),
                &format!(
                    "if there is one, check that its CRD is installed, and that Kindling watches its namespace \
                     and may list and watch {}",
                    kind.plural()
                ),
            ),
            [a, b, ..] => {
                let message = format!("{} and {} both name {wanted}", name_of(a), name_of(b));
                error("HostAmbiguous", message, "release one of them")
            }
        }
    }

    fn take_host(&self, host: &AnyObject, found: &mut Inventory) {
        found.take(host);
        found.host = Some(host.clone());
        let Some(name) = host_in(host).and_then(|host| host.network_secret.as_ref()) else {
            return;
        };
        let key = host.meta().key.sibling(name);
        match self.network_in(&key) {
            Ok((network, digest)) => {
                let object = format!("{} {key}", Kind::Secret);
                found.digests.push((object.clone(), digest));
                found.settings.push((
                    object,
                    Settings {
                        network: Some(network),
                        ..Settings::default()
                    },
                ));
            }
            Err(problem) => found.problems.push(
                problem
                    .under("spec.preprovisioningNetworkDataName")
                    .of(name_of(host)),
            ),
        }
        found.links.push(Link::Secret(key));
    }

    fn network_in(&self, key: &Key) -> Result<(Network, Digest), Diagnostic> {
        let error = |reason, message: &str, mend: &str| {
            Diagnostic::error(reason, "", format!("Secret {key} {message}"), mend)
        };
        if self.secret_sources_refused {
            let message = "is not read, because Kindling runs with --secret-sources=false";
            return Err(error("SecretSourcesOff", message, "drop that flag"));
        }
        // The controller sees every Secret, and must judge as the server does, which sees only these.
        let (label, value) = names::HOST_SECRET;
        let secret = self.get::<Secret>(key).filter(|secret| {
            let has = |label, value| secret.meta.label(label) == Some(value);
            (self.access.everywhere || has(label, value) || has(names::SOURCE, "true"))
                && !has(names::MANAGED_BY, names::KINDLING)
        });
        let secret = secret.ok_or_else(|| {
            let message =
                format!("does not exist, or lacks the label {label}: {value}, which Metal3 adds");
            error(
                "SourceNotFound",
                &message,
                "create or label it, and let Kindling list and watch secrets",
            )
        })?;
        if let Some(missing) = secret.missing() {
            return Err(error(missing.reason, &missing.message, &missing.mend));
        }
        let (bytes, state) = (secret
            .body
            .data
            .get(NMSTATE_KEY)
            .zip(self.hosts.states.get(key)))
        .ok_or_else(|| error("SourceNotFound", "has no readable key nmstate", NMSTATE_FIX))?;
        let network = Network {
            nmstate: Some(state.get_or_init(|| parse_nmstate(key, bytes)).clone()?),
            ..Network::default()
        };
        Ok((network, secret.digest))
    }
}

/// Parses the NMState that the Secret with this key holds.
fn parse_nmstate(key: &Key, bytes: &[u8]) -> Result<RawJson, Diagnostic> {
    let invalid = |why: &str| {
        let message = format!("Secret {key} has no NMState under nmstate: {why}");
        Diagnostic::error("InvalidNetwork", "", message, NMSTATE_FIX)
    };
    let mut budget = Budget::new(MAX_NMSTATE, NMSTATE_SIZE.nodes);
    match manifest::documents_within(bytes, &mut budget).as_deref() {
        Ok([state]) if state.is_object() => Ok(state.into()),
        Ok(_) => Err(invalid("it is not one map")),
        Err(_) if budget.is_exceeded() => {
            let message = format!(
                "Secret {key} has more than {} KiB under nmstate, or more than {} keys and values, with aliases expanded",
                MAX_NMSTATE >> 10,
                NMSTATE_SIZE.nodes
            );
            Err(Diagnostic::error(
                "LimitExceeded",
                "",
                message,
                "shorten it",
            ))
        }
        Err(fault) => Err(invalid(&fault.diagnostic.message)),
    }
}
