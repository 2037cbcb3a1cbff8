//! Every input object as one indexed value.
//!
//! The indexes are kept up to date as objects change, so that an event about one machine costs work for
//! that machine alone, and [`World::apply`] can say whom a change concerns.

mod claims;
mod hosts;
mod inputs;
mod managed;
mod pools;
mod profiles;
mod sources;
mod specs;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::claims::ClaimIndex;
pub use self::claims::{Claim, Claimed, claims};
pub use self::hosts::HOST_KINDS;
pub use self::inputs::{Approval, Identity, Layer, MachineInputs};
pub use self::managed::{Join, Managed, POOL_KINDS};
pub use self::pools::PoolInputs;
use self::profiles::ProfileIndex;
pub use self::sources::Source;
use self::sources::SourceIndex;
use crate::kinds::{AnyObject, Body, BootConfig, BootProfile, Kind, Object, downcast};
use crate::{Diagnostic, Key};

/// Where BootConfigs may use pools, which hold the cluster's own credentials.
#[derive(Clone, Debug)]
pub struct PoolAccess {
    /// Each of these also gets a shared BootConfig for every pool.
    pub namespaces: BTreeSet<String>,
    /// True for a folder, all of which has one author.
    pub everywhere: bool,
}

impl PoolAccess {
    pub fn allows(&self, namespace: &str) -> bool {
        self.everywhere || self.namespaces.contains(namespace)
    }
}

pub enum Change {
    Put(AnyObject),
    Remove(Kind, Key),
    Join(Join),
    /// From now on no layer may come from a Secret. It comes before any object.
    RefuseSecretSources,
}

/// What a batch of changes touched.
#[derive(Debug, Default)]
pub struct Affected {
    /// The objects that were put or removed.
    pub objects: Vec<(Kind, Key)>,
    /// The BootConfigs that were put or removed, or one of whose inputs changed.
    pub boot_configs: BTreeSet<Key>,
}

pub struct World {
    access: PoolAccess,
    objects: BTreeMap<Kind, BTreeMap<Key, AnyObject>>,
    pools: BTreeMap<Arc<str>, Arc<PoolInputs>>,
    profiles: ProfileIndex,
    sources: SourceIndex,
    claims: ClaimIndex,
    hosts: hosts::HostIndex,
    specs: specs::SpecIndex,
    secret_sources_refused: bool,
    faults: Vec<Diagnostic>,
    join: Join,
}

impl World {
    pub fn new(access: PoolAccess) -> Self {
        let (objects, pools, profiles, sources, faults) = Default::default();
        Self {
            access,
            join: Join::default(),
            claims: ClaimIndex::default(),
            hosts: Default::default(),
            specs: Default::default(),
            objects,
            pools,
            profiles,
            sources,
            secret_sources_refused: false,
            faults,
        }
    }

    pub fn pool_access(&self) -> &PoolAccess {
        &self.access
    }

    pub fn get<T: Body>(&self, key: &Key) -> Option<Arc<Object<T>>> {
        downcast(self.get_any(T::KIND, key)?)
    }

    pub fn get_any(&self, kind: Kind, key: &Key) -> Option<&AnyObject> {
        self.objects.get(&kind)?.get(key)
    }

    /// In the order of their keys.
    pub fn all<T: Body>(&self) -> impl Iterator<Item = Arc<Object<T>>> {
        self.all_any(T::KIND).filter_map(downcast)
    }

    pub fn all_any(&self, kind: Kind) -> impl Iterator<Item = &AnyObject> {
        self.objects
            .get(&kind)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    pub fn in_namespace<T: Body>(&self, namespace: &str) -> impl Iterator<Item = Arc<Object<T>>> {
        self.in_namespace_any(T::KIND, namespace)
            .filter_map(downcast)
    }

    /// Returns the objects of one kind in one namespace, in the order of their names.
    pub fn in_namespace_any(
        &self,
        kind: Kind,
        namespace: &str,
    ) -> impl Iterator<Item = &AnyObject> {
        let table = self.objects.get(&kind).into_iter();
        table
            .flat_map(move |table| table.range(Key::new(namespace, "")..))
            .take_while(move |(key, _)| *key.namespace == *namespace)
            .map(|(_, object)| object)
    }

    /// Input that could not be read as objects at all, such as a file with a syntax error. It may have held
    /// a layer of any machine, so nothing is served or planned while there is one.
    pub fn faults(&self) -> &[Diagnostic] {
        &self.faults
    }

    pub fn set_faults(&mut self, faults: Vec<Diagnostic>) {
        self.faults = faults;
    }

    pub fn apply(&mut self, changes: impl IntoIterator<Item = Change>) -> Affected {
        let mut affected = Affected::default();
        let mut profiles = Vec::new();
        let mut pools_changed = false;
        let (mut edited, mut touched) = (BTreeSet::new(), BTreeSet::new());
        for change in changes {
            let (kind, key, new) = match change {
                Change::Put(object) => (object.kind(), object.meta().key.clone(), Some(object)),
                Change::Remove(kind, key) => (kind, key, None),
                Change::RefuseSecretSources => {
                    self.secret_sources_refused = true;
                    continue;
                }
                Change::Join(join) => {
                    pools_changed |= self.join != join;
                    self.join = join;
                    continue;
                }
            };
            let table = self.objects.entry(kind).or_default();
            let old = match &new {
                Some(object) => table.insert(key.clone(), object.clone()),
                None => table.remove(&key),
            };
            self.sources
                .replace(&(kind, key.clone()), old.as_ref(), new.as_ref());
            let differs =
                old.as_ref().map(|old| old.digest()) != new.as_ref().map(|new| new.digest());
            if differs {
                edited.extend(
                    self.hosts
                        .replace(&(kind, key.clone()), old.as_ref(), new.as_ref()),
                );
            }
            match kind {
                Kind::BootConfig => {
                    let [old, new] = [old, new].map(|object| downcast::<BootConfig>(&object?));
                    self.specs.replace(old.as_deref(), new.as_deref());
                    if differs { &mut edited } else { &mut touched }.insert(key.clone());
                }
                Kind::BootProfile if differs => {
                    let [old, new] = [old, new].map(|object| downcast::<BootProfile>(&object?));
                    self.profiles.replace(old.as_deref(), new.as_deref());
                    profiles.extend(old.into_iter().chain(new));
                }
                Kind::Machine => {
                    let [old, new] = [&old, &new].map(|machine| {
                        let is_missing = machine.as_ref().is_some_and(|it| it.missing().is_some());
                        (inputs::addresses_of(machine.as_ref()), is_missing)
                    });
                    if old != new && self.get_any(Kind::BootConfig, &key).is_some() {
                        affected.boot_configs.insert(key.clone());
                    }
                }
                _ if managed::feeds_pools(kind, &key) => pools_changed |= differs,
                _ => {}
            }
            affected.objects.push((kind, key));
        }
        self.relink(&edited);
        edited.extend(self.users_of_profiles(&profiles));
        touched.retain(|key| !edited.contains(key));
        edited.extend(touched.iter().cloned());
        affected
            .boot_configs
            .extend(self.reclaim(&edited, &touched));
        affected.boot_configs.append(&mut edited);
        affected
            .boot_configs
            .extend(self.users_of_sources(&affected.objects));
        affected.boot_configs.extend(self.users_of_specs());
        if pools_changed {
            let pools = self.reindex_pools();
            let users = self
                .all::<BootConfig>()
                .filter(|config| config.body.pool().is_some_and(&pools));
            affected
                .boot_configs
                .extend(users.map(|config| config.meta.key.clone()));
        }
        affected
    }
}
