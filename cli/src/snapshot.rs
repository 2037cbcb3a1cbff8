//! Reads a cluster or a state folder once. It writes nothing, and does without what the user may not read.

use std::collections::BTreeSet;

use itertools::Itertools;
use kindling_schemas::kinds::{BootConfig, IPAM_KINDS, Kind};
use kindling_schemas::world::{Change, uses_address_pools};
use kindling_schemas::{Key, World};
use kindling_store::cluster::{ReadError, Scope};
use kindling_store::directory;

use crate::client::{Session, Target, every_pool};
use crate::output::Outcome;
use crate::watched;

/// The objects that have been read so far. Each scope is read at most once.
pub(crate) struct Snapshot<'a> {
    pub(crate) session: &'a Session,
    pub(crate) world: World,
    asked: BTreeSet<Scope>,
    denied: BTreeSet<Scope>,
}

impl<'a> Snapshot<'a> {
    /// Reads the whole of a state folder. The snapshot of a cluster starts empty.
    pub(crate) fn of(session: &'a Session) -> anyhow::Result<Self> {
        let mut world = World::new(every_pool());
        if let Target::State(state) = &session.target {
            let store = session.runtime.block_on(async {
                let store = directory::attach(state)?.store;
                match store.until_read().await {
                    Err(why) if store.world().load_errors().is_empty() => {
                        Err(anyhow::Error::msg(why))
                    }
                    _ => Ok(store),
                }
            })?;
            let seen = store.world();
            world.apply(seen.objects().cloned().map(Change::Put));
            world.set_load_errors(seen.load_errors().to_vec());
        } else {
            world.use_claimed_addresses();
        }
        Ok(Self {
            session,
            world,
            asked: BTreeSet::new(),
            denied: BTreeSet::new(),
        })
    }

    /// Adds the objects of these scopes. A scope that is forbidden is noted, and is not an error.
    pub(crate) fn read(&mut self, scopes: impl IntoIterator<Item = Scope>) -> Outcome {
        let Target::Cluster(cluster) = &self.session.target else {
            return Ok(());
        };
        let scopes = Vec::from_iter(
            scopes
                .into_iter()
                .filter(|scope| self.asked.insert(scope.clone())),
        );
        let reads = futures::future::join_all(scopes.iter().map(|scope| cluster.read(scope)));
        let mut objects = Vec::new();
        for read in self.session.runtime.block_on(reads) {
            match read {
                Ok(more) => objects.extend(more),
                Err(ReadError::Forbidden(scope)) => {
                    self.denied.insert(scope);
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.world.apply(objects.into_iter().map(Change::Put));
        Ok(())
    }

    /// Returns whether there is such an object, in any namespace if the key has none. Being refused counts as no, and
    /// is not noted.
    pub(crate) fn has(&self, kind: Kind, key: &Key) -> bool {
        let Target::Cluster(cluster) = &self.session.target else {
            return self.named(kind, key).next().is_some();
        };
        let read = self
            .session
            .runtime
            .block_on(cluster.read(&Scope::one(kind, key)));
        read.is_ok_and(|found| !found.is_empty())
    }

    /// Returns the keys of the objects that have been read under this key. An empty namespace stands for any.
    pub(crate) fn named(&self, kind: Kind, key: &Key) -> impl Iterator<Item = Key> {
        let exact = self.world.get_any(kind, key);
        let anywhere =
            (key.namespace.is_empty() && exact.is_none()).then(|| self.world.all_any(kind));
        let objects = exact.into_iter().chain(anywhere.into_iter().flatten());
        objects
            .map(|object| object.meta().key.clone())
            .filter(|found| found.name == key.name)
    }

    /// Adds the stand-in for the MachineSet or BootConfigTemplate of this key, if there is one.
    pub(crate) fn add_stand_ins(&mut self, key: &Key) -> Outcome {
        let mut kinds = Kind::ALL.iter().filter(|kind| kind.is_pattern());
        self.read(kinds.clone().map(|kind| Scope::one(*kind, key)))?;
        if kinds.any(|kind| self.world.get_any(*kind, key).is_some()) {
            // A Machine's pool depends on which pools there are.
            self.read_pools()?;
            self.world.add_stand_ins();
            kindling_secretgen::add_generated_boot_configs(&mut self.world);
        }
        Ok(())
    }

    /// Reads the BootConfigs of a namespace, and fails if the user may not.
    pub(crate) fn read_boot_configs(&mut self, namespace: &str) -> Outcome {
        self.read([Scope::all(Kind::BootConfig, namespace)])?;
        Ok(self.require(&[Kind::BootConfig])?)
    }

    pub(crate) fn read_pools(&mut self) -> Outcome {
        self.read(watched::pool_scopes())
    }

    /// Reads all that the config of this BootConfig is made from.
    pub(crate) fn read_layers(&mut self, key: &Key) -> Outcome {
        let machine = Scope::one(Kind::Machine, key);
        self.read(watched::layer_scopes(&key.namespace).chain([machine]))?;
        let Some(config) = self.world.get::<BootConfig>(key) else {
            return Ok(());
        };
        if uses_address_pools(&(config.clone() as _))
            || self.world.inputs(config.clone()).uses_address_pools()
        {
            self.read(IPAM_KINDS.map(|kind| Scope::all(kind, &key.namespace)))?;
        }
        if config.body.pool().is_some() {
            self.read_pools()?;
        }
        Ok(())
    }

    pub(crate) fn is_denied(&self, kind: Kind) -> bool {
        self.require(&[kind]).is_err()
    }

    /// Fails if the user was refused any of these kinds.
    pub(crate) fn require(&self, kinds: &[Kind]) -> Result<(), ReadError> {
        let refused = self
            .denied
            .iter()
            .find(|scope| kinds.contains(&scope.kind()));
        refused.map_or(Ok(()), |scope| Err(ReadError::Forbidden(scope.clone())))
    }

    /// Says what is missing from the snapshot, if anything is.
    pub(crate) fn gaps(&self) -> Option<String> {
        let kinds = self.denied.iter().map(|scope| scope.kind().plural());
        let kinds = kinds.sorted().dedup().join(", ");
        (!kinds.is_empty())
            .then(|| format!("you may not read {kinds}, so what they hold is left out"))
    }
}
