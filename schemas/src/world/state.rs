//! The world as a whole, and how changes are applied to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::addresses::AddressSource;
use super::catalog::{Catalog, machine_facts};
use super::duplicates::ClaimIndex;
use super::inputs::MachineInputs;
use super::join;
use super::managed::{self, Join};
use super::objects::PoolAccess;
use super::pools::PoolInputs;
use super::sources;
use super::specs::SpecIndex;
use crate::MultiMap;
use crate::ignition::Spec;
use crate::kinds::{
    AnyObject, Body, BootConfig, BootProfile, CapiMachine, IpAddressClaim, Kind, Object, downcast,
};
use crate::{Diagnostic, Key, ObjectRef, limits};

/// One change to the [`World`].
pub enum Change {
    /// Adds an object, or replaces the one of its kind and key.
    Put(AnyObject),
    /// Removes an object.
    Remove(Kind, Key),
    /// Says where the join credentials of managed pools come from.
    Join(Join),
    /// Keeps every layer from coming from a Secret. It must come before any object.
    RefuseSecretSources,
}

/// What a batch of changes touched.
#[derive(Debug, Default)]
pub struct Affected {
    /// The objects that were put or removed, apart from a Cluster with no change that Kindling reads.
    pub objects: Vec<(Kind, Key)>,
    /// The BootConfigs that were put or removed, or one of whose inputs changed.
    pub boot_configs: BTreeSet<Key>,
}

/// Every object that Kindling knows, and the indexes that say which of them make up each machine.
#[derive(Default)]
pub struct World {
    catalog: Catalog,
    claims: ClaimIndex,
    specs: SpecIndex,
    /// Cluster API's Machines, by the Cluster and the BootConfig that each names.
    capi_machines: MultiMap<ObjectRef, Key>,
    load_errors: Vec<Diagnostic>,
}

/// The work that a batch of changes leaves to be done once, at its end.
#[derive(Default)]
struct Batch {
    affected: Affected,
    /// The BootConfigs whose settings may have changed.
    edited: BTreeSet<Key>,
    /// The BootConfigs that were put, perhaps with nothing new but their status or token.
    touched: BTreeSet<Key>,
    /// The old and the new version of each profile that changed.
    profiles: Vec<Arc<Object<BootProfile>>>,
    /// Whether one of them has changed in more than its content.
    profile_settings_changed: bool,
    /// The keys under which templated references to the changed sources are indexed.
    templated_sources: Vec<(Kind, Key)>,
    pools_changed: bool,
}

impl World {
    /// Makes a world with no objects.
    pub fn new(access: PoolAccess) -> Self {
        let mut world = Self::default();
        if access.everywhere {
            world.catalog.addresses.source = AddressSource::Folder;
        }
        world.catalog.objects.access = access;
        world
    }

    /// Takes addresses from IPAddressClaims, though every namespace may use pools, as when a command reads a cluster.
    pub fn use_claimed_addresses(&mut self) {
        self.catalog.addresses.source = AddressSource::Cluster;
    }

    /// Gives each item of `addressesFromPools` an example address, to check manifests that are meant for a cluster.
    pub fn use_example_addresses(&mut self) {
        self.catalog.addresses.source = AddressSource::Examples;
    }

    /// Returns the IPAddressClaims that were made for a BootConfig, whether or not it still asks for them.
    pub fn address_claims(&self, boot_config: &Key) -> Vec<Arc<Object<IpAddressClaim>>> {
        let catalog = &self.catalog;
        catalog.addresses.claims_of(&catalog.objects, boot_config)
    }

    /// Returns where pools may be used.
    pub fn pool_access(&self) -> &PoolAccess {
        &self.catalog.objects.access
    }

    /// Returns the object of this type and key.
    pub fn get<T: Body>(&self, key: &Key) -> Option<Arc<Object<T>>> {
        self.catalog.objects.get(key)
    }

    /// Returns an object, unless it is being deleted.
    pub fn get_undeleted<T: Body>(&self, key: &Key) -> Option<Arc<Object<T>>> {
        self.get(key).filter(|object| !object.meta.deleting)
    }

    /// Returns the object of this kind and key.
    pub fn get_any(&self, kind: Kind, key: &Key) -> Option<&AnyObject> {
        self.catalog.objects.get_any(kind, key)
    }

    /// Returns the objects of one type, in the order of their keys.
    pub fn all<T: Body>(&self) -> impl Iterator<Item = Arc<Object<T>>> {
        self.catalog.objects.all()
    }

    /// Returns the objects of one kind, in the order of their keys.
    pub fn all_any(&self, kind: Kind) -> impl Iterator<Item = &AnyObject> {
        self.catalog.objects.all_any(kind)
    }

    /// Returns the objects of every kind.
    pub fn objects(&self) -> impl Iterator<Item = &AnyObject> {
        Kind::ALL.iter().flat_map(|kind| self.all_any(*kind))
    }

    /// Returns the objects of one type in one namespace, in the order of their names.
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
        self.catalog.objects.in_namespace(kind, namespace)
    }

    /// Returns the errors of input that could not be read as objects at all, such as a file with a syntax error.
    /// It may have held a layer of any machine, so nothing is served or planned while there is one.
    pub fn load_errors(&self) -> &[Diagnostic] {
        &self.load_errors
    }

    /// Replaces the [`Self::load_errors`].
    pub fn set_load_errors(&mut self, errors: Vec<Diagnostic>) {
        self.load_errors = errors;
    }

    /// Returns what a pool is rendered from. The error has neither object nor field, since those are the ones
    /// that named the pool.
    pub fn pool(&self, name: &str) -> Result<Arc<PoolInputs>, Diagnostic> {
        self.catalog.pools.get(name)
    }

    /// Returns all that a machine's config is rendered from.
    pub fn inputs(&self, config: Arc<Object<BootConfig>>) -> MachineInputs {
        let mut inputs = self.catalog.inputs(config, None);
        let duplicates = self.claims.duplicates(&inputs);
        inputs.problems.extend(duplicates);
        self.catalog
            .stand_ins
            .adjust(&self.catalog.objects, &mut inputs);
        limits::truncate(&mut inputs.problems);
        inputs
    }

    /// Returns the inputs of a made-up machine that has this profile and nothing else.
    pub fn inputs_of_profile(&self, profile: Arc<Object<BootProfile>>) -> MachineInputs {
        // No object can have this name, so the machine gets nothing that is meant for a real one.
        let metadata =
            serde_json::json!({"namespace": profile.meta.key.namespace, "name": "(none)"});
        let config = Object::decode(&serde_json::json!({"metadata": metadata}));
        self.catalog.inputs(Arc::new(config), Some(profile))
    }

    /// Returns the BootConfigs that these profiles may select, in no order. It may return too many.
    pub fn users_of_profiles(&self, profiles: &[Arc<Object<BootProfile>>]) -> Vec<Key> {
        self.catalog.users_of_profiles(profiles)
    }

    /// Returns the profiles that name this Secret or ConfigMap.
    pub fn profiles_naming(&self, source: &ObjectRef) -> Vec<Key> {
        self.catalog
            .source_users
            .find([source])
            .into_iter()
            .filter(|it| it.kind == Kind::BootProfile)
            .map(|profile| profile.key.clone())
            .collect()
    }

    /// Returns the Machines of Cluster API that name this Cluster or BootConfig.
    pub fn capi_machines_naming(&self, object: &ObjectRef) -> Vec<Arc<Object<CapiMachine>>> {
        self.capi_machines
            .find([object])
            .into_iter()
            .filter_map(|key| self.get(key))
            .collect()
    }

    /// Adds a Machine for each MachineSet and a BootConfig for each BootConfigTemplate, to stand in for the real
    /// ones. Their configs hold made-up values, so a world that is served must not have them.
    pub fn add_stand_ins(&mut self) {
        let added = self.catalog.stand_ins.add_all(&self.catalog.objects);
        self.apply(added.into_iter().map(Change::Put));
    }

    /// Returns the MachineSet or BootConfigTemplate that a machine stands in for, if it does.
    pub fn pattern_of(&self, machine: &Key) -> Option<ObjectRef> {
        self.catalog.stand_ins.pattern_of(machine)
    }

    /// Returns the oldest spec that machines like this one have lately asked for.
    pub fn oldest_spec_beside(&self, config: &Object<BootConfig>) -> Option<Spec> {
        self.specs.oldest_beside(config)
    }

    /// Applies a batch of changes, and returns what they touched.
    pub fn apply(&mut self, changes: impl IntoIterator<Item = Change>) -> Affected {
        let mut batch = Batch::default();
        for change in changes {
            match change {
                Change::Put(object) => self.replace(object.object_ref(), Some(object), &mut batch),
                Change::Remove(kind, key) => {
                    self.replace(ObjectRef::new(kind, key), None, &mut batch)
                }
                Change::RefuseSecretSources => self.catalog.objects.secret_sources_refused = true,
                Change::Join(join) => {
                    batch.pools_changed |= self.catalog.pools.join != join;
                    self.catalog.pools.join = join;
                }
            }
        }
        self.finish(batch)
    }

    /// Puts or removes one object, and updates the indexes that need no other object for it.
    fn replace(&mut self, id: ObjectRef, new: Option<AnyObject>, batch: &mut Batch) {
        let catalog = &mut self.catalog;
        let old = catalog.objects.replace(id.kind, &id.key, new.clone());
        let (old, new) = (old.as_ref(), new.as_ref());
        let differs = old.map(|old| old.digest()) != new.map(|new| new.digest());
        if differs {
            let named = new.into_iter().flat_map(sources::index_keys);
            catalog.source_users.set(&id, named);
            let versions = old.into_iter().chain(new);
            batch
                .templated_sources
                .extend(versions.filter_map(sources::templates_for));
            batch.edited.extend(catalog.hosts.replace(&id, new));
            let joining = old.into_iter().chain(new).filter_map(join::user_of);
            batch.affected.boot_configs.extend(joining);
            let addressed = catalog.addresses.replace(&catalog.objects, &id, new);
            batch.edited.extend(addressed);
        }
        match id.kind {
            Kind::BootConfig => {
                let [old, new] = [old, new].map(|object| downcast::<BootConfig>(object?));
                self.specs.replace(old.as_deref(), new.as_deref());
                batch.touched.insert(id.key.clone());
                batch.edited.extend(differs.then(|| id.key.clone()));
            }
            Kind::BootProfile if differs => {
                let [old, new] = [old, new].map(|object| downcast::<BootProfile>(object?));
                catalog.profiles.replace(&id.key, new.as_deref());
                let [before, after] =
                    [&old, &new].map(|it| Some(it.as_ref()?.body.digest_without_content()));
                batch.profile_settings_changed |= before != after;
                batch.profiles.extend(old.into_iter().chain(new));
            }
            Kind::CapiMachine => {
                let machine = new.and_then(downcast::<CapiMachine>);
                self.capi_machines
                    .set(&id.key, machine.iter().flat_map(|it| it.references()));
            }
            // A Cluster's status changes with each of its Machines, and that must not cost work for all of them.
            Kind::CapiCluster if !differs => return,
            Kind::Machine if machine_facts(old) != machine_facts(new) => {
                let config = catalog.objects.get_any(Kind::BootConfig, &id.key);
                batch
                    .affected
                    .boot_configs
                    .extend(config.map(|_| id.key.clone()));
            }
            _ => batch.pools_changed |= differs && managed::feeds_pools(&id),
        }
        batch.affected.objects.push((id.kind, id.key));
    }

    /// Updates the indexes that span objects, and finds the machines that the batch concerns.
    fn finish(&mut self, batch: Batch) -> Affected {
        let Batch {
            mut affected,
            mut edited,
            touched,
            profiles,
            profile_settings_changed,
            templated_sources,
            pools_changed,
        } = batch;
        let catalog = &mut self.catalog;
        let concerned = &mut affected.boot_configs;
        catalog.hosts.relink(&catalog.objects, &edited);
        for user in catalog.users_of_profiles(&profiles) {
            // Finding a fleet's claims again takes long. A machine that has none may have been over a limit until now.
            if profile_settings_changed || !self.claims.has_any(&user) {
                edited.insert(user);
            } else {
                concerned.insert(user);
            }
        }
        concerned.extend(self.claims.update(catalog, &edited, &touched));
        concerned.extend(edited.into_iter().chain(touched));
        concerned.extend(catalog.users_of_sources(&affected.objects));
        concerned.extend(catalog.users_of_sources(&templated_sources));
        concerned.extend(self.specs.take_concerned(&catalog.objects));
        if pools_changed {
            concerned.extend(catalog.pools.reindex(&catalog.objects));
        }
        affected
    }
}
