//! The arguments by which a command is told its objects: names, `-l` or `--all`.

use anyhow::{bail, ensure};
use itertools::Itertools;
use kindling_schemas::kinds::{BootConfig, Kind, Selector};
use kindling_schemas::{Key, ObjectRef};
use kindling_secretgen::providers::observe_machine;
use kindling_store::cluster::Scope;

use crate::client::{Client, NamespaceArgs, Session, TargetArgs};
use crate::input;
use crate::name::{Name, Takes};
use crate::output::{Outcome, Usage};
use crate::snapshot::Snapshot;

#[derive(clap::Args)]
pub(crate) struct Selection {
    /// The objects, each as NAME, NS/NAME or KIND/NAME, or all after one KIND
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Take the objects with these labels, such as rack=r12,role!=db
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<Selector>,
    /// Take every object of the namespace
    #[arg(long, conflicts_with = "selector")]
    all: bool,
    #[command(flatten)]
    namespaces: NamespaceArgs,
    #[command(flatten)]
    pub(crate) target: TargetArgs,
}

/// What the arguments ask for.
pub(crate) enum Query {
    Named(Vec<Name>),
    /// The objects of these kinds that the selector takes.
    Listed(Vec<Kind>),
}

impl Selection {
    /// Returns whether `-l` or `--all` picks the objects, so that the user has not seen their names.
    pub(crate) fn is_bulk(&self) -> bool {
        self.all || self.has_selector()
    }

    pub(crate) fn has_selector(&self) -> bool {
        self.selector.is_some()
    }

    /// Returns the namespace to list, which is empty for all.
    pub(crate) fn namespace<'a>(&'a self, session: &'a Session) -> &'a str {
        self.namespaces.or(session.namespace())
    }

    /// Opens the target of a command that must not take all objects unless it is told to.
    pub(crate) fn open(&self) -> anyhow::Result<Session> {
        if self.names.is_empty() && !self.is_bulk() {
            bail!(Usage("give a name, -l SELECTOR or --all".into()));
        }
        self.target.open()
    }

    /// Opens the target, and runs `work` with a client that follows these BootConfigs.
    pub(crate) fn follow(
        &self,
        keys: &[Key],
        work: impl AsyncFnOnce(&Client) -> Outcome,
    ) -> Outcome {
        let scopes = keys
            .iter()
            .map(|key| Scope::all(Kind::BootConfig, &key.namespace));
        self.open()?.run(scopes.sorted().dedup().collect(), work)
    }

    pub(crate) fn query(&self, snapshot: &Snapshot, takes: Takes) -> Result<Query, Usage> {
        let Some((first, rest)) = self.names.split_first() else {
            let kind = match takes {
                Takes::Secrets => Kind::Secret,
                _ => Kind::BootConfig,
            };
            return Ok(Query::Listed(vec![kind]));
        };
        let kinds = takes.kinds_named(first);
        if self.is_bulk() {
            if kinds.is_empty() || !rest.is_empty() {
                return Err(Usage("give names, or else -l or --all".into()));
            }
            return Ok(Query::Listed(kinds));
        }
        let read = |text: &String| Name::read(snapshot, &self.namespaces, takes, text);
        // An object may be called `machine`.
        let names: Result<_, _> =
            if kinds.is_empty() || read(first).is_ok_and(|it| it.exists(snapshot)) {
                self.names.iter().map(read).collect()
            } else if !rest.is_empty() {
                let of_kind = |text: &String| {
                    let key = self.namespaces.key(text, snapshot.session.namespace());
                    let kinds = kinds.clone();
                    Name { kinds, key }.checked()
                };
                rest.iter().map(of_kind).collect()
            } else if takes == Takes::Anything {
                return Ok(Query::Listed(kinds));
            } else {
                Err(Usage(format!(
                    "after {first}, give a name, -l SELECTOR or --all"
                )))
            };
        names.map(Query::Named)
    }

    /// Reads the objects of these kinds that the selector takes.
    pub(crate) fn list(
        &self,
        snapshot: &mut Snapshot,
        kinds: &[Kind],
    ) -> anyhow::Result<Vec<ObjectRef>> {
        let namespace = self.namespace(snapshot.session);
        snapshot.read(kinds.iter().map(|kind| Scope::all(*kind, namespace)))?;
        let mut found = Vec::new();
        for &kind in kinds {
            let all = snapshot.world.all_any(kind).map(|object| object.meta());
            let selected = all.filter(|meta| {
                (namespace.is_empty() || *meta.key.namespace == *namespace)
                    && (self.selector.iter()).all(|selector| selector.matches(&meta.labels))
            });
            found.extend(selected.map(|meta| ObjectRef::new(kind, meta.key.clone())));
        }
        // A user of one provider need not have the right to read the other's Machines.
        if found.is_empty() {
            snapshot.require(kinds)?;
        }
        Ok(found)
    }

    /// Reads the BootConfigs that the selector takes, or those of the Machines that it takes.
    pub(crate) fn list_boot_configs(
        &self,
        snapshot: &mut Snapshot,
        kinds: &[Kind],
    ) -> anyhow::Result<Vec<Key>> {
        if kinds.contains(&Kind::Secret) {
            bail!(Usage(
                "name the Secrets, or select their BootConfigs".into()
            ));
        }
        let objects = self.list(snapshot, kinds)?;
        snapshot.read_boot_configs(self.namespace(snapshot.session))?;
        let keys = objects.into_iter().filter_map(|object| match object.kind {
            Kind::BootConfig => Some(object.key),
            _ => observe_machine(&snapshot.world, &object)?.boot_config,
        });
        let existing = keys.filter(|key| snapshot.world.get::<BootConfig>(key).is_some());
        Ok(existing.unique().collect())
    }

    /// Finds every BootConfig before any is used, so that a misspelt name changes nothing. There is at least one.
    pub(crate) fn boot_configs(&self, snapshot: &mut Snapshot) -> anyhow::Result<Vec<Key>> {
        let names = match self.query(snapshot, Takes::BootConfigs)? {
            Query::Named(names) => names,
            Query::Listed(kinds) => {
                let keys = self.list_boot_configs(snapshot, &kinds)?;
                ensure!(
                    !keys.is_empty(),
                    self.none_selected(snapshot.session, "BootConfig")
                );
                return Ok(keys);
            }
        };
        let mut keys = Vec::new();
        for name in names {
            let wanted = name.boot_config_key(snapshot)?;
            snapshot.read_boot_configs(&wanted.namespace)?;
            let config = input::boot_config(&snapshot.world, &wanted.to_string());
            let config = config.map_err(|error| match snapshot.world.load_errors().first() {
                Some(fault) => anyhow::anyhow!("{error}; a manifest cannot be read: {fault}"),
                None => error,
            })?;
            keys.push(config.meta.key.clone());
        }
        Ok(keys.into_iter().unique().collect())
    }

    /// Says that `-l` or `--all` took nothing.
    pub(crate) fn none_selected(&self, session: &Session, what: &str) -> String {
        let labels = if self.has_selector() {
            " with these labels"
        } else {
            ""
        };
        match self.namespace(session) {
            "" => format!("there is no {what}{labels}"),
            namespace => format!("there is no {what}{labels} in namespace {namespace}"),
        }
    }
}
