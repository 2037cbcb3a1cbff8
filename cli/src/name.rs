//! The ways to name an object, which are kubectl's with `NS/NAME` besides, and the search for that object.

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use kindling_schemas::kinds::{BootConfig, Kind};
use kindling_schemas::{Key, ObjectRef, World, names};
use kindling_secretgen::providers;
use kindling_store::cluster::Scope;

use crate::client::NamespaceArgs;
use crate::output::Usage;
use crate::snapshot::Snapshot;

/// What a command takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Takes {
    /// BootConfigs, which their Machines may stand for.
    BootConfigs,
    /// Those, and the MachineSets and BootConfigTemplates that a config can be rendered for.
    Configs,
    Secrets,
    /// Machines, BootConfigs and Secrets.
    Anything,
}

impl Takes {
    /// Returns the kinds in which a name with no kind is looked for, in order.
    fn default_kinds(self) -> Vec<Kind> {
        match self {
            Self::BootConfigs | Self::Configs => vec![Kind::BootConfig],
            Self::Secrets => vec![Kind::Secret],
            Self::Anything => [machine_kinds(), vec![Kind::BootConfig, Kind::Secret]].concat(),
        }
    }

    /// Reads a word such as `machines` or `bootconfig.kindling.dev`. It returns no kind for any other word.
    pub(crate) fn kinds_named(self, word: &str) -> Vec<Kind> {
        let mut kinds = match self {
            Self::Secrets | Self::Anything => self.default_kinds(),
            Self::BootConfigs | Self::Configs => [machine_kinds(), self.default_kinds()].concat(),
        };
        if self == Self::Configs {
            kinds.extend(Kind::ALL.iter().filter(|kind| kind.is_pattern()));
        }
        let word = word.to_lowercase();
        let (resource, group) = word.split_once('.').unwrap_or((&word, ""));
        kinds.retain(|kind| {
            let is_named = resource == kind.plural()
                || resource.eq_ignore_ascii_case(kind.name())
                || resource == "bootcfg" && *kind == Kind::BootConfig;
            // kubectl takes the start of a group too.
            is_named && kind.group().starts_with(group)
        });
        kinds
    }
}

/// Returns the kinds of the providers' machines.
pub(crate) fn machine_kinds() -> Vec<Kind> {
    let machines = providers::kinds().filter(|it| it.is_machine);
    machines.map(|it| it.kind).sorted().collect()
}

/// The object that was named is known not to exist.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NotFound(String);

/// One object, as the user named it.
pub(crate) struct Name {
    /// The kinds to look in, in order.
    pub(crate) kinds: Vec<Kind>,
    /// An empty namespace stands for any.
    pub(crate) key: Key,
}

impl From<ObjectRef> for Name {
    fn from(ObjectRef { kind, key }: ObjectRef) -> Self {
        let kinds = vec![kind];
        Self { kinds, key }
    }
}

impl Name {
    /// Reads `[KIND/][NS/]NAME`.
    pub(crate) fn read(
        snapshot: &Snapshot,
        namespaces: &NamespaceArgs,
        takes: Takes,
        text: &str,
    ) -> Result<Self, Usage> {
        let key = |text: &str| namespaces.key(text, snapshot.session.namespace());
        let (first, rest) = text.split_once('/').unwrap_or_default();
        let kinds = takes.kinds_named(first);
        let plain = Self {
            kinds: takes.default_kinds(),
            key: key(text),
        };
        // A namespace may be called `machines`. Only `inspect` has always read that word as a kind.
        if !kinds.is_empty() && (takes == Takes::Anything || !plain.exists(snapshot)) {
            let key = key(rest);
            return Self { kinds, key }.checked();
        }
        // BootConfigs are looked for in a list, which finds the nearest to a name with a mistake.
        if plain.kinds == [Kind::BootConfig] && !plain.key.name.contains('/') {
            return Ok(plain);
        }
        plain.checked()
    }

    /// Refuses what could not go into the path of a request.
    pub(crate) fn checked(self) -> Result<Self, Usage> {
        if self.is_valid() {
            return Ok(self);
        }
        Err(Usage(format!(
            "{:?} is no name of an object; write NAME, NS/NAME, KIND/NAME or KIND NAME",
            self.key.to_string()
        )))
    }

    fn is_valid(&self) -> bool {
        let Key { namespace, name } = &self.key;
        (namespace.is_empty() || names::is_namespace(namespace)) && names::is_object_name(name)
    }

    pub(crate) fn exists(&self, snapshot: &Snapshot) -> bool {
        self.is_valid() && self.kinds.iter().any(|kind| snapshot.has(*kind, &self.key))
    }

    /// Finds the object in the first kind that has one of this name.
    pub(crate) fn find(&self, snapshot: &mut Snapshot) -> anyhow::Result<ObjectRef> {
        let Self { kinds, key: wanted } = self;
        for &kind in kinds {
            snapshot.read([Scope::one(kind, wanted)])?;
            let mut found = snapshot.named(kind, wanted);
            if let Some(key) = found.next() {
                ensure!(
                    found.next().is_none(),
                    "several namespaces have a {kind} {wanted}; name one, such as {key}"
                );
                return Ok(ObjectRef::new(kind, key));
            }
        }
        let what = if kinds.len() > 1 && kinds.contains(&Kind::Secret) {
            "Machine, BootConfig or Secret"
        } else {
            kinds[0].name()
        };
        if let Err(denied) = snapshot.require(kinds) {
            bail!("found no {what} {wanted}, and {denied}");
        }
        let hint = match snapshot.world.load_errors().first() {
            Some(error) => format!("; a manifest cannot be read: {error}"),
            None if wanted.namespace.is_empty() => String::new(),
            None => "; -n names another namespace, and -A looks in all".into(),
        };
        bail!(NotFound(format!("there is no {what} {wanted}{hint}")));
    }

    /// Returns the key to look for among BootConfigs. A Machine's BootConfig may have another name than its own.
    pub(crate) fn boot_config_key(&self, snapshot: &mut Snapshot) -> anyhow::Result<Key> {
        if !machine_kinds().contains(&self.kinds[0]) {
            return Ok(self.key.clone());
        }
        let machine = self.find(snapshot)?;
        providers::observe_machine(&snapshot.world, &machine)
            .and_then(|observed| observed.boot_config)
            .with_context(|| format!("{machine} has no BootConfig; `kindling inspect` says why"))
    }
}

/// Takes the kind off a name that is to be found among manifests.
pub(crate) fn without_kind<'a>(world: &World, text: &'a str) -> &'a str {
    let (first, rest) = text.split_once('/').unwrap_or_default();
    let is_namespace = world.get::<BootConfig>(&Key::new(first, rest)).is_some();
    if is_namespace || Takes::Configs.kinds_named(first).is_empty() {
        text
    } else {
        rest
    }
}
