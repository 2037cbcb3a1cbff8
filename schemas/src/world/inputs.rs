//! Which objects make up one machine.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::hosts::{Inventory, annotation_field, awaited_state};
use super::managed::NAMESPACE;
use super::sources::kinds_named_by;
use super::{PoolInputs, Source, World};
use crate::ignition::Spec;
use crate::kinds::settings::{Compression, RenderedConfig};
use crate::kinds::{AnyObject, BootConfig, BootProfile, Kind, Machine, Object, Settings, downcast};
use crate::limits::{self, MACHINE_SIZE, MAX_PROFILES, Size};
use crate::{Diagnostic, Digest, Reason, names};

/// All that a machine's config is rendered from. It borrows nothing, so rendering holds no lock.
pub struct MachineInputs {
    pub config: Arc<Object<BootConfig>>,
    pub pool: Option<Arc<PoolInputs>>,
    profiles: Vec<Arc<Object<BootProfile>>>,
    inventory: Inventory,
    /// What the layers name in `ignitionFrom`, in the order of merging.
    pub sources: Vec<Source>,
    /// Layers that are named but missing, and what was wrong with those that were found.
    pub problems: Vec<Diagnostic>,
    /// The names and addresses that the cluster will accept in the node's certificate. Empty: not known.
    pub expected_addresses: Vec<String>,
    /// What the layers leave of [`MACHINE_SIZE`] for the sources. `None` if they pass a limit themselves.
    allowance: Option<Size>,
}

/// What a machine is told about itself.
pub struct Identity<'a> {
    /// The field of the BootConfig that asks for this.
    pub field: String,
    pub name: &'a str,
    pub provider_id: Option<&'a str>,
}

/// One object's settings.
pub struct Layer<'a> {
    /// The object, as a diagnostic names it.
    pub object: String,
    /// Where in that object the settings are, such as `spec`.
    pub field: &'a str,
    pub settings: &'a Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    NotRequired,
    Waiting,
    Given,
}

impl MachineInputs {
    pub fn approval(&self) -> Approval {
        let (config, pool) = (&self.config, self.config.body.pool().unwrap_or_default());
        if !self
            .profiles
            .iter()
            .any(|profile| profile.body.require_approval == Some(true))
        {
            Approval::NotRequired
        } else if config.body.spec.approved == Some(true)
            && config.meta.annotation(names::APPROVED_POOL) == Some(pool)
        {
            Approval::Given
        } else {
            Approval::Waiting
        }
    }

    /// The first problem that leaves one of these fields of a spec unknown.
    pub fn unreadable(&self, fields: &[&str]) -> Option<&Diagnostic> {
        let fields = || {
            fields
                .iter()
                .chain(&["spec.selector", "spec.hostSelector", "spec.shared"])
        };
        self.problems.iter().find(|p| {
            p.reason == Reason::TooManyProblems
                || p.reason == "ProfilesUnreadable"
                || fields().any(|field| p.field.starts_with(field))
        })
    }

    /// Returns how large the sources may be together. It is `None` if the layers pass a limit by themselves, in
    /// which case `problems` says so, and no work should be spent on them.
    pub fn source_allowance(&self) -> Option<Size> {
        self.allowance
    }

    /// The layers above the pool's. Later ones win.
    pub fn layers(&self) -> Vec<Layer<'_>> {
        let layer = |object, settings| Layer {
            object,
            field: "spec",
            settings,
        };
        let profiles = self
            .profiles
            .iter()
            .map(|profile| layer(profile.to_string(), &profile.body.settings));
        let own = layer(self.config.to_string(), &self.config.body.spec.settings);
        profiles
            .chain(self.inventory.layers())
            .chain([own])
            .collect()
    }

    pub fn identity(&self) -> Option<Identity<'_>> {
        let name = self.config.meta.annotation(names::MACHINE_ENV)?;
        let field = annotation_field(names::MACHINE_ENV);
        Some(Identity {
            field,
            name,
            provider_id: self.inventory.provider_id(),
        })
    }

    /// A setting as the last layer that gives it has it.
    pub(crate) fn setting<'a, T>(&'a self, read: impl Fn(&'a Settings) -> Option<T>) -> Option<T> {
        read(&self.config.body.spec.settings)
            .or_else(|| self.inventory.settings().rev().find_map(&read))
            .or_else(|| {
                self.profiles
                    .iter()
                    .rev()
                    .find_map(|profile| read(&profile.body.settings))
            })
    }

    /// The default is what OpenShift's installer writes, and Ignition has read since release 2.7.
    pub fn pointer_spec(&self) -> Spec {
        self.setting(|settings| settings.pointer.as_ref()?.ignition_version)
            .unwrap_or(Spec::V3_2)
    }

    /// What new pointers declare. A machine may hold an older one, so a server must not go by this.
    pub fn pointer_compression(&self) -> Compression {
        self.setting(|settings| settings.pointer.as_ref()?.compression)
            .unwrap_or(Compression::None)
    }

    /// It is not among `problems`, since the pointers that machines already hold are still good.
    pub fn unsupported_compression(&self) -> Option<Diagnostic> {
        let spec = self.pointer_spec();
        if self.pointer_compression().suits(spec) {
            return None;
        }
        let error = Diagnostic::error(
            "CompressionUnsupported",
            "pointer.compression",
            format!("a pointer of spec {spec} cannot ask for gzip"),
            "raise pointer.ignitionVersion to 3.1.0 or later, or set pointer.compression to none",
        );
        let sets_it = |layer: &Layer| {
            layer
                .settings
                .pointer
                .as_ref()
                .is_some_and(|it| it.compression.is_some())
        };
        let layer = self.layers().into_iter().rfind(sets_it)?;
        Some(error.under(layer.field).of(&layer.object))
    }

    /// The kinds whose objects give this machine a layer, or could, each with its namespace. That of a
    /// cluster-scoped kind is empty. While the cache of one of them is stale or denied, a config rendered from
    /// these inputs may lack a layer.
    pub fn dependencies(&self) -> BTreeSet<(Kind, Arc<str>)> {
        let mut kinds = vec![Kind::BootConfig, Kind::BootProfile];
        let mut elsewhere = Vec::from_iter(self.inventory.host_scope());
        if self.config.body.pool().is_some() {
            kinds.extend([Kind::Pool, Kind::MachineConfig]);
        }
        elsewhere.extend(self.pool.iter().flat_map(|pool| pool.dependencies()));
        let profiles = self.profiles.iter().map(|profile| &profile.body.settings);
        let settings = profiles.chain([&self.config.body.spec.settings]);
        kinds.extend(settings.flat_map(kinds_named_by));
        kinds.extend(self.inventory.searched_kinds());
        let scope = |kind: Kind| match kind.is_namespaced() {
            true => (kind, self.config.meta.key.namespace.clone()),
            false => (kind, Arc::default()),
        };
        kinds.into_iter().map(scope).chain(elsewhere).collect()
    }

    /// Equal inputs have equal digests.
    pub fn digest(&self) -> Digest {
        let profiles: Vec<_> = self.profiles.iter().map(|profile| profile.digest).collect();
        Digest::of(&(
            self.config.digest,
            self.pool.as_ref().map(|pool| pool.digest),
            profiles,
            self.inventory.digest(),
            self.sources.iter().map(Source::digest).collect::<Vec<_>>(),
            &self.problems,
            &self.expected_addresses,
        ))
    }
}

/// Returns what a machine's profiles and BootConfig leave of [`MACHINE_SIZE`].
fn allowance(
    config: &Object<BootConfig>,
    profiles: &[Arc<Object<BootProfile>>],
) -> Result<Size, Diagnostic> {
    if profiles.len() > MAX_PROFILES {
        let message =
            format!("more BootProfiles select this machine than the limit of {MAX_PROFILES}");
        let fix = "join some, or narrow their selectors";
        return Err(Diagnostic::error("LimitExceeded", "metadata.labels", message, fix).of(config));
    }
    let too_large = || limits::machine_too_large().under("spec");
    let mut left = MACHINE_SIZE;
    for profile in profiles {
        left = left
            .checked_sub(profile.body.settings.size)
            .ok_or_else(|| too_large().of(profile))?;
    }
    left.checked_sub(config.body.spec.settings.size)
        .ok_or_else(|| too_large().of(config))
}

impl PoolInputs {
    /// The kinds that this pool is rendered from, each with its namespace.
    pub fn dependencies(&self) -> BTreeSet<(Kind, Arc<str>)> {
        let mut kinds = vec![(Kind::Pool, ""), (Kind::MachineConfig, "")];
        if self.managed.is_some() {
            kinds.extend(
                [Kind::ControllerConfig, Kind::OsConfig, Kind::OsBuild].map(|kind| (kind, "")),
            );
            kinds.extend([(Kind::Secret, NAMESPACE), (Kind::ConfigMap, NAMESPACE)]);
        }
        kinds
            .into_iter()
            .map(|(kind, namespace)| (kind, namespace.into()))
            .collect()
    }
}

pub(super) fn addresses_of(machine: Option<&AnyObject>) -> Vec<String> {
    machine
        .and_then(downcast::<Machine>)
        .map(|machine| machine.body.addresses.clone())
        .unwrap_or_default()
}

impl World {
    pub fn inputs(&self, config: Arc<Object<BootConfig>>) -> MachineInputs {
        let mut inputs = self.gather_inputs(config);
        let conflicts = self.conflicts(&inputs);
        inputs.problems.extend(conflicts);
        limits::truncate(&mut inputs.problems);
        inputs
    }

    /// All but what depends on other machines.
    pub(super) fn gather_inputs(&self, config: Arc<Object<BootConfig>>) -> MachineInputs {
        let mut problems = config.problems.clone();
        let pool = config.body.pool().and_then(|name| {
            let pool = self.pool_for(&config.meta.key.namespace, name);
            pool.map_err(|problem| problems.push(problem.under("spec.pool").of(&config)))
                .ok()
        });
        let mut inventory = self.inventory_of(&config);
        problems.append(&mut inventory.problems);
        let profiles = self.profiles_of(&config.meta, inventory.host_labels());
        problems.extend(
            profiles
                .iter()
                .flat_map(|profile| profile.problems.iter().cloned()),
        );
        problems.extend(self.missing_profiles(&config, &profiles));
        let machine = self.get_any(Kind::Machine, &config.meta.key);
        problems.extend(machine.and_then(|machine| machine.missing()).cloned());
        let managed = pool.as_ref().is_some_and(|pool| pool.managed.is_some());
        let expected_addresses = addresses_of(
            self.get_any(Kind::Machine, &config.meta.key)
                .filter(|_| managed),
        );
        let allowance = allowance(&config, &profiles).map_err(|problem| problems.push(problem));
        let mut inputs = MachineInputs {
            allowance: allowance.ok(),
            config,
            pool,
            profiles,
            inventory,
            sources: Vec::new(),
            problems,
            expected_addresses,
        };
        let layers = inputs.layers();
        let (sources, mut problems) = self.sources_of(&inputs.config.meta.key, &layers);
        problems.extend(awaited_state(&inputs.config, &layers));
        inputs.sources = sources;
        inputs.problems.extend(problems);
        if inputs.setting(|settings| settings.rendered_config) == Some(RenderedConfig::Newest) {
            inputs.pool = inputs.pool.map(|pool| pool.newest.clone().unwrap_or(pool));
        }
        inputs
    }

    fn pool_for(&self, namespace: &str, name: &str) -> Result<Arc<PoolInputs>, Diagnostic> {
        if self.access.allows(namespace) {
            return self.pool(name);
        }
        Err(Diagnostic::error(
            "PoolForbidden",
            "",
            format!(
                "namespace {namespace} may not use pools, which hold the cluster's own credentials"
            ),
            "remove the field, or move the BootConfig to a --pool-namespace",
        ))
    }
}
