//! Finds the Machine, BootConfig and Secret that belong together, starting from any of them.

use std::str::FromStr;
use std::sync::Arc;

use anyhow::bail;
use kindling_render::Renderer;
use kindling_schemas::kinds::{BootConfig, CapiMachine, Kind, Machine, Object, Secret};
use kindling_schemas::world::POOL_KINDS;
use kindling_schemas::{Key, names};
use kindling_store::cluster::Scope;
use url::Url;

use super::pointer::Pointer;
use super::story::{Facts, MachineFacts};
use crate::view::View;

const ANY: &[Kind] = &[
    Kind::Machine,
    Kind::CapiMachine,
    Kind::BootConfig,
    Kind::Secret,
];

/// `[KIND/][NS/]NAME`
#[derive(Clone)]
pub(super) struct Name {
    pub(super) kinds: &'static [Kind],
    pub(super) rest: String,
}

impl FromStr for Name {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, after) = text.split_once('/').unwrap_or_default();
        // `kubectl get -o name` puts the API group after the kind.
        let (kind, group) = first.split_once('.').unwrap_or((first, ""));
        let (kinds, rest): (&[Kind], _) = match (kind.to_lowercase().trim_end_matches('s'), group) {
            ("machine", "machine.openshift.io") => (&[Kind::Machine], after),
            ("machine", "cluster.x-k8s.io") => (&[Kind::CapiMachine], after),
            ("machine", _) => (&[Kind::Machine, Kind::CapiMachine], after),
            ("bootconfig", _) => (&[Kind::BootConfig], after),
            ("secret", _) => (&[Kind::Secret], after),
            _ => (ANY, text),
        };
        let (namespace, name) = rest.split_once('/').unwrap_or(("default", rest));
        (names::is_namespace(namespace) && names::is_object_name(name))
            .then(|| Self {
                kinds,
                rest: rest.into(),
            })
            .ok_or(
                "write NAME or NS/NAME, with or without machine/, bootconfig/ or secret/ before it",
            )
    }
}

fn find(view: &mut View, kinds: &[Kind], wanted: &Key) -> anyhow::Result<(Kind, Key)> {
    for &kind in kinds {
        view.read([Scope::one(kind, wanted)])?;
        let keys = view.world.all_any(kind).map(|object| &object.meta().key);
        let mut found = keys
            .filter(|key| *key == wanted || wanted.namespace.is_empty() && key.name == wanted.name);
        match (found.next(), found.next()) {
            (Some(key), None) => return Ok((kind, key.clone())),
            (Some(key), _) => {
                bail!("several namespaces have a {kind} {wanted}; name one, such as {key}")
            }
            _ => {}
        }
    }
    let what = if kinds == ANY {
        "Machine, BootConfig or Secret"
    } else {
        kinds[0].name()
    };
    if let Err(denied) = view.require(kinds) {
        bail!("found no {what} {wanted}, and {denied}");
    }
    let hint = if wanted.namespace.is_empty() {
        ""
    } else {
        "; -n names another namespace, and -A looks in all"
    };
    bail!("there is no {what} {wanted}{hint}")
}

/// A Machine, with the Secret and the BootConfig that it names.
fn machine(view: &View, kind: Kind, key: &Key) -> Option<MachineFacts> {
    let name = key.to_string();
    if kind == Kind::CapiMachine {
        let body = &view.world.get::<CapiMachine>(key)?.body;
        let boot_config = body.boot_config.as_ref().map(|name| key.sibling(name));
        let (launched, node) = (body.launched, body.node.clone());
        return Some(MachineFacts {
            name,
            launched,
            node,
            boot_config,
            ..MachineFacts::default()
        });
    }
    let machine = view.world.get::<Machine>(key)?;
    let body = &machine.body;
    let secret = body.user_data.as_ref().map(|reference| {
        let heeded = body
            .provider
            .is_some_and(|provider| provider.follows_namespace);
        Key::new(
            reference
                .namespace
                .as_deref()
                .filter(|_| heeded)
                .unwrap_or(&key.namespace),
            &reference.name,
        )
    });
    let waits = secret
        .as_ref()
        .is_some_and(|secret| *secret.name == *names::PLACEHOLDER_SECRET);
    let own = secret
        .as_ref()
        .is_some_and(|secret| *secret.name == names::secret_name(&key.name));
    Some(MachineFacts {
        name,
        launched: body.launched,
        node: body.node.clone(),
        boot_config: (waits || own).then(|| key.clone()),
        // The name goes into the path of a request.
        secret: secret.filter(|it| {
            !waits && names::is_namespace(&it.namespace) && names::is_object_name(&it.name)
        }),
        object: Some(machine.clone()),
    })
}

fn machine_of(
    view: &mut View,
    config: &Object<BootConfig>,
) -> anyhow::Result<Option<MachineFacts>> {
    let owner = config
        .meta
        .owners
        .iter()
        .find(|it| Kind::CapiMachine.is(it) && names::is_object_name(&it.name));
    let (kind, key) = match owner {
        Some(owner) => (Kind::CapiMachine, config.meta.key.sibling(&owner.name)),
        None if config.body.is_shared() => return Ok(None),
        None => (Kind::Machine, config.meta.key.clone()),
    };
    view.read([Scope::one(kind, &key)])?;
    Ok(machine(view, kind, &key)
        .filter(|machine| machine.boot_config.as_ref() == Some(&config.meta.key)))
}

fn secret(view: &mut View, key: Option<&Key>) -> anyhow::Result<Option<Arc<Object<Secret>>>> {
    view.read(key.map(|key| Scope::one(Kind::Secret, key)))?;
    Ok(key.and_then(|key| view.world.get(key)))
}

/// The server that this namespace's pointers name, as far as the user may read a few of their Secrets.
pub(super) fn fleet_server(view: &mut View, namespace: &str) -> anyhow::Result<Option<Url>> {
    const TRIES: usize = 3;
    let mut configs = Vec::from_iter(view.world.all::<BootConfig>().filter(|config| {
        config.body.token.is_some()
            && (namespace.is_empty() || *config.meta.key.namespace == *namespace)
    }));
    // The Secret of an ended token is not kept up to date, so it may name an earlier server.
    configs.sort_by_key(|config| !config.body.token.as_ref().is_some_and(|it| it.is_live()));
    for key in configs.iter().take(TRIES).map(|config| &config.meta.key) {
        let secret = secret(view, Some(&key.sibling(&names::secret_name(&key.name))))?;
        if let Some(url) = secret.and_then(|it| Pointer::read(&it.body.data)?.server) {
            return Ok(Some(url));
        }
    }
    Ok(None)
}

pub(super) fn facts(view: &mut View, kinds: &[Kind], wanted: &Key) -> anyhow::Result<Facts> {
    let (kind, key) = find(view, kinds, wanted)?;
    let mut facts = Facts {
        subject: format!("{kind} {key}"),
        ..Facts::default()
    };
    let (mut config_key, mut secret_key) = (None, None);
    match kind {
        Kind::BootConfig => config_key = Some(key),
        Kind::Secret => secret_key = Some(key),
        _ => facts.machine = machine(view, kind, &key),
    }
    if let Some(machine) = &facts.machine {
        (config_key, secret_key) = (machine.boot_config.clone(), machine.secret.clone());
    }
    if let Some(secret) = secret(view, secret_key.as_ref())? {
        config_key = secret
            .meta
            .annotation(names::BOOT_CONFIG)
            .map(|name| secret.meta.key.sibling(name));
    }
    config_key = config_key.filter(|key| names::is_object_name(&key.name));
    view.read(
        config_key
            .iter()
            .map(|key| Scope::one(Kind::BootConfig, key)),
    )?;
    if let Some(config) = config_key
        .as_ref()
        .and_then(|key| view.world.get::<BootConfig>(key))
    {
        let key = &config.meta.key;
        secret_key = secret_key.or_else(|| Some(key.sibling(&names::secret_name(&key.name))));
        if facts.machine.is_none() {
            facts.machine = machine_of(view, &config)?;
        }
        view.read_layers(key)?;
        let inputs = view
            .world
            .inputs(view.world.get(key).unwrap_or_else(|| config.clone()));
        let rendered = Renderer::default().machine(&inputs);
        facts.layers = rendered.pool_layers().to_vec();
        for (index, layer) in inputs.layers().into_iter().enumerate() {
            let sources = inputs.sources.iter().filter(|source| source.layer == index);
            let sources = Vec::from_iter(sources.map(|source| source.object()));
            facts.layers.push(match sources.is_empty() {
                true => layer.object,
                false => format!("{}, with {}", layer.object, sources.join(", ")),
            });
        }
        // What the user cannot see would look as if it were missing. The conditions speak in its place.
        if view.gaps().is_none() {
            facts.errors.extend(rendered.errors().cloned());
        }
        facts.settings_known = !view.is_denied(Kind::BootProfile);
        facts
            .layers
            .retain(|_| facts.settings_known && view.require(&POOL_KINDS).is_ok());
        facts.inputs = Some(inputs);
    } else if !view.is_denied(Kind::BootConfig) {
        facts.missing_config = config_key;
    }
    facts.secret = secret(view, secret_key.as_ref())?;
    facts.missing_secret =
        secret_key.filter(|_| facts.secret.is_none() && !view.is_denied(Kind::Secret));
    facts.pointer = facts
        .secret
        .as_ref()
        .and_then(|secret| Pointer::read(&secret.body.data));
    facts.errors.extend(view.world.faults().iter().cloned());
    facts.notes.extend(view.gaps());
    Ok(facts)
}
