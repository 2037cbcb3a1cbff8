//! One look at a cluster or a state folder. It writes nothing, and does without what the user may not read.

use std::collections::{BTreeMap, BTreeSet};

use kindling_schemas::kinds::{BootConfig, Kind};
use kindling_schemas::world::{Change, HOST_KINDS, POOL_KINDS};
use kindling_schemas::{Key, World};
use kindling_store::cluster::{ReadError, Scope};
use kindling_store::directory;

use crate::live::{Session, Target, every_pool};

pub(crate) struct View<'a> {
    session: &'a Session,
    pub(crate) world: World,
    asked: BTreeSet<Scope>,
    denied: BTreeMap<Scope, Kind>,
}

impl<'a> View<'a> {
    /// A state folder is read whole. A cluster's view starts empty.
    pub(crate) fn of(session: &'a Session) -> anyhow::Result<Self> {
        let mut world = World::new(every_pool());
        if let Target::State(state) = &session.target {
            let store = session.runtime.block_on(async {
                let store = directory::attach(state)?.store;
                match store.until_read().await {
                    Err(why) if store.world().faults().is_empty() => Err(anyhow::Error::msg(why)),
                    _ => Ok(store),
                }
            })?;
            let seen = store.world();
            world.apply(
                Kind::ALL
                    .iter()
                    .flat_map(|kind| seen.all_any(*kind))
                    .cloned()
                    .map(Change::Put),
            );
            world.set_faults(seen.faults().to_vec());
        }
        Ok(Self {
            session,
            world,
            asked: BTreeSet::new(),
            denied: BTreeMap::new(),
        })
    }

    pub(crate) fn read(&mut self, scopes: impl IntoIterator<Item = Scope>) -> anyhow::Result<()> {
        let Target::Cluster(cluster) = &self.session.target else {
            return Ok(());
        };
        let scopes = Vec::from_iter(
            scopes
                .into_iter()
                .filter(|scope| self.asked.insert(scope.clone())),
        );
        let reads = async {
            futures::future::join_all(scopes.iter().map(|scope| cluster.read(scope))).await
        };
        let mut objects = Vec::new();
        for read in self.session.runtime.block_on(reads) {
            match read {
                Ok(more) => objects.extend(more),
                Err(ReadError::Forbidden(scope)) => {
                    self.denied.insert(scope.clone(), scope.kind());
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.world.apply(objects.into_iter().map(Change::Put));
        Ok(())
    }

    pub(crate) fn read_pools(&mut self) -> anyhow::Result<()> {
        self.read(POOL_KINDS.map(|kind| Scope::all(kind, "")))
    }

    /// All that the config of this BootConfig is made from.
    pub(crate) fn read_layers(&mut self, key: &Key) -> anyhow::Result<()> {
        let namespace = &*key.namespace;
        let whole = [Kind::BootConfig, Kind::BootProfile]
            .into_iter()
            .chain(HOST_KINDS);
        let sources =
            [Kind::ConfigMap, Kind::Secret].map(|kind| Scope::sources(kind, namespace, []));
        let others = [
            Scope::host_secrets(namespace, []),
            Scope::one(Kind::Machine, key),
        ];
        self.read(
            whole
                .map(|kind| Scope::all(kind, namespace))
                .chain(sources)
                .chain(others),
        )?;
        if self
            .world
            .get::<BootConfig>(key)
            .is_some_and(|config| config.body.pool().is_some())
        {
            self.read_pools()?;
        }
        Ok(())
    }

    pub(crate) fn is_denied(&self, kind: Kind) -> bool {
        self.denied.values().any(|denied| *denied == kind)
    }

    /// Fails if the user was refused any of these kinds.
    pub(crate) fn require(&self, kinds: &[Kind]) -> Result<(), ReadError> {
        let refused = self.denied.iter().find(|(_, kind)| kinds.contains(kind));
        refused.map_or(Ok(()), |(scope, _)| {
            Err(ReadError::Forbidden(scope.clone()))
        })
    }

    /// Says what is missing from the view, if anything is.
    pub(crate) fn gaps(&self) -> Option<String> {
        let kinds = BTreeSet::from_iter(self.denied.values().map(|kind| kind.plural()));
        let kinds = Vec::from_iter(kinds).join(", ");
        (!kinds.is_empty())
            .then(|| format!("you may not read {kinds}, so what they hold is left out"))
    }
}
