//! Finds the objects that make up one machine, and the machines that use one object.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::addresses::AddressIndex;
use super::hosts::HostIndex;
use super::inputs::MachineInputs;
use super::join::JoinInputs;
use super::objects::Objects;
use super::pools::{PoolIndex, PoolInputs};
use super::profiles::{self, ProfileIndex};
use super::sources;
use super::stand_ins::StandIns;
use crate::MultiMap;
use crate::kinds::settings::RenderedConfig;
use crate::kinds::{AnyObject, BootConfig, BootProfile, Kind, Machine, Object, downcast};
use crate::limits::{self, MACHINE_SIZE, MAX_PROFILES, Size};
use crate::resolve::{ResolvedMachine, Subject};
use crate::{Diagnostic, Key, ObjectRef, Reason};

/// Past this many changed profiles, it is cheaper to name their whole namespace than to try each selector.
const FEW_PROFILES: usize = 8;

/// The objects, with an index for each way in which a machine finds a layer.
#[derive(Default)]
pub(super) struct Catalog {
    pub(super) objects: Objects,
    pub(super) pools: PoolIndex,
    pub(super) profiles: ProfileIndex,
    /// The BootConfigs and BootProfiles that name each source, whether it exists or not.
    pub(super) source_users: MultiMap<ObjectRef, ObjectRef>,
    pub(super) hosts: HostIndex,
    pub(super) stand_ins: StandIns,
    pub(super) addresses: AddressIndex,
}

impl Catalog {
    /// Gathers a machine's inputs, apart from the problems that other machines give it.
    ///
    /// If `only_profile` is given, it takes the place of the profiles that select the machine.
    pub(super) fn inputs(
        &self,
        config: Arc<Object<BootConfig>>,
        only_profile: Option<Arc<Object<BootProfile>>>,
    ) -> MachineInputs {
        let objects = &self.objects;
        let key = &config.meta.key;
        let mut problems = config.problems.clone();
        let mut pool = self.pool_of(&config).unwrap_or_else(|problem| {
            problems.push(problem.under("spec.pool").of(&config));
            None
        });
        let inventory = self.hosts.inventory_of(objects, &config, &mut problems);
        let host_labels = inventory.host.as_ref().map(|host| &host.meta().labels);
        let mut profiles = match only_profile {
            Some(profile) => vec![profile],
            None => self.profiles.selecting(objects, &config.meta, host_labels),
        };
        self.stand_ins.add_required(objects, &config, &mut profiles);
        problems.extend(
            profiles
                .iter()
                .flat_map(|profile| profile.problems.iter().cloned()),
        );
        problems.extend(profiles::missing(objects, &config, &profiles));
        let (mut expected_addresses, missing) = machine_facts(objects.get_any(Kind::Machine, key));
        problems.extend(missing.cloned());
        if pool.as_ref().is_none_or(|pool| pool.managed.is_none()) {
            expected_addresses.clear();
        }
        let mut allowance = allowance(&config, &profiles)
            .map_err(|problem| problems.push(problem))
            .ok();

        let pattern = self.stand_ins.pattern_of(key);
        let assignments =
            self.addresses
                .assignments(objects, &config, pattern.is_some(), &mut problems);
        let subject = allowance.map(|_| Subject {
            config: config.clone(),
            host: inventory.host.clone(),
            stand_in: self.stand_ins.describe(objects, &config),
        });
        let mut resolved = ResolvedMachine::new(subject, assignments);
        for profile in &profiles {
            resolved.push(profile.object_ref(), "spec", profile.clone());
        }
        for (object, settings) in &inventory.layers {
            resolved.push(object.clone(), "", settings.clone());
        }
        match pattern {
            Some(pattern) => resolved.push(pattern, "spec.template.spec", config.clone()),
            None => resolved.push(config.object_ref(), "spec", config.clone()),
        }

        let sources = sources::of_layers(objects, key, &resolved, &mut problems);
        let contents =
            sources::contents_of_layers(objects, key, &resolved, &mut allowance, &mut problems);
        problems.extend(awaited_state(&config, &resolved));
        problems.extend(resolved.stray_templates());
        if resolved.rendered_config() == RenderedConfig::Newest {
            pool = pool.map(|pool| pool.newest.clone().unwrap_or(pool));
        }
        let join = JoinInputs::gather(
            objects,
            &self.pools.join,
            &config,
            pool.as_deref(),
            &resolved,
            &mut problems,
        );
        MachineInputs {
            boot_report_target: None,
            config,
            pool,
            sources,
            contents,
            problems,
            expected_addresses,
            resolved,
            profiles,
            inventory,
            join,
            allowance,
        }
    }

    fn pool_of(&self, config: &Object<BootConfig>) -> Result<Option<Arc<PoolInputs>>, Diagnostic> {
        let (Some(name), namespace) = (config.body.pool(), &config.meta.key.namespace) else {
            return Ok(None);
        };
        if !self.objects.access.allows(namespace) {
            let message = format!(
                "namespace {namespace} may not use pools, which hold the cluster's own credentials"
            );
            let hint = "remove the field, or move the BootConfig to a --pool-namespace";
            return Err(Diagnostic::error(Reason::PoolForbidden, "", message, hint));
        }
        self.pools.get(name).map(Some)
    }

    /// Returns the BootConfigs that these profiles may concern, in no order. It may return too many.
    pub(super) fn users_of_profiles(&self, profiles: &[Arc<Object<BootProfile>>]) -> Vec<Key> {
        let by_namespace = profiles
            .iter()
            .into_group_map_by(|profile| &*profile.meta.key.namespace);
        let mut users = Vec::new();
        for (namespace, profiles) in by_namespace {
            for config in self
                .objects
                .in_namespace(Kind::BootConfig, namespace)
                .filter_map(downcast::<BootConfig>)
            {
                let host = self.hosts.host_labels(&self.objects, &config);
                if profiles.len() > FEW_PROFILES
                    || config.body.spec.required_profiles.is_some()
                    || profiles
                        .iter()
                        .any(|profile| profiles::selects(profile, &config.meta, host))
                {
                    users.push(config.meta.key.clone());
                }
            }
        }
        users
    }

    /// Returns the BootConfigs that take in any of the `changed` objects. An object that nobody names costs one
    /// lookup.
    pub(super) fn users_of_sources(&self, changed: &[(Kind, Key)]) -> BTreeSet<Key> {
        let changed = Vec::from_iter(
            changed
                .iter()
                .map(|(kind, key)| ObjectRef::new(*kind, key.clone())),
        );
        let mut configs = BTreeSet::new();
        let mut profiles = Vec::new();
        for user in self.source_users.find(&changed) {
            if user.kind == Kind::BootProfile {
                profiles.extend(self.objects.get(&user.key));
            } else {
                configs.insert(user.key.clone());
            }
        }
        configs.extend(self.users_of_profiles(&profiles));
        configs
    }
}

/// Returns all that a Machine gives the BootConfig of its name: its addresses, and the error if its manifest has
/// just vanished.
pub(super) fn machine_facts(machine: Option<&AnyObject>) -> (Vec<String>, Option<&Diagnostic>) {
    let addresses = machine
        .and_then(downcast::<Machine>)
        .map(|machine| machine.body.addresses.clone());
    (
        addresses.unwrap_or_default(),
        machine.and_then(|machine| machine.missing()),
    )
}

/// MAC addresses with no state to match them to mean that an NMStateConfig is still to come.
fn awaited_state(config: &Object<BootConfig>, resolved: &ResolvedMachine) -> Option<Diagnostic> {
    let first = config
        .body
        .spec
        .settings
        .network
        .as_ref()?
        .interfaces
        .as_ref()?
        .first()?;
    let mut networks = resolved
        .written_layers()
        .iter()
        .flat_map(|layer| &layer.settings().network);
    if networks.any(|it| it.nmstate.is_some() || it.addresses_from_pools.is_some()) {
        return None;
    }
    let message = format!(
        "no layer gives network.nmstate, and no NMStateConfig lists {}",
        first.mac_address
    );
    let hint = "give the state, or remove this list; if the NMStateConfig exists, let Kindling list and watch \
                nmstateconfigs";
    Some(
        Diagnostic::error(
            Reason::HostNotFound,
            "spec.network.interfaces",
            message,
            hint,
        )
        .of(config),
    )
}

/// Returns what a machine's profiles and BootConfig leave of [`MACHINE_SIZE`].
fn allowance(
    config: &Object<BootConfig>,
    profiles: &[Arc<Object<BootProfile>>],
) -> Result<Size, Diagnostic> {
    if profiles.len() > MAX_PROFILES {
        let message =
            format!("more BootProfiles select this machine than the limit of {MAX_PROFILES}");
        let hint = "join some, or narrow their selectors";
        return Err(
            Diagnostic::error(Reason::LimitExceeded, "metadata.labels", message, hint).of(config),
        );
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
