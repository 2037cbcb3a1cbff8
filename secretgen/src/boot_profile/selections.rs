//! Which machines each profile of a namespace selects, and what their configs say of it.
//!
//! This follows from the world, and is kept so that a change to one machine costs work for that machine alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::kinds::{BootProfile, Object};
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Digest, Key, World};

use crate::condition::{ConditionState, is_wait};
use crate::validity::Validity;

/// One task renders at most this many machines, so that an edit to a fleet's profile holds up no new Secret.
const BATCH: usize = 16;

/// What one machine's config says of a profile.
#[derive(Clone, PartialEq)]
pub(crate) enum Verdict {
    /// The config has no error in the profile.
    Sound,
    /// The machine waits for its host or address, which the profile's templates may need.
    Unknown,
    /// The config has these errors in the profile.
    Broken {
        errors: Box<ConditionState>,
        has_joined: bool,
    },
}

impl Verdict {
    /// Returns the verdict on each of a machine's profiles.
    pub(crate) fn on_each(inputs: &MachineInputs, validity: &Validity) -> Vec<(Key, Self)> {
        let token = inputs.config.token_state();
        let verdict = |key: &Key| match validity.broken_profiles.get(key) {
            _ if is_wait(&validity.state.reason) => Self::Unknown,
            Some(errors) => Self::Broken {
                errors: Box::new(errors.clone()),
                has_joined: token.is_some_and(|state| state.joined),
            },
            None => Self::Sound,
        };
        inputs
            .profiles()
            .iter()
            .map(|profile| (profile.meta.key.clone(), verdict(&profile.meta.key)))
            .collect()
    }
}

/// What is known of one profile.
#[derive(Default)]
pub(super) struct Selection {
    /// The digest of the version that the machines have been, or are being, looked at for.
    digest: Digest,
    pub(super) machines: BTreeMap<Arc<str>, Verdict>,
    /// When the last write of its status was planned.
    pub(super) written_at: Option<Timestamp>,
}

/// The selections of one namespace.
#[derive(Default)]
pub(crate) struct Selections {
    pub(super) profiles: HashMap<Key, Selection>,
    profiles_by_machine: HashMap<Arc<str>, Vec<Key>>,
    /// The machines that are to be looked at again.
    pending: BTreeSet<Key>,
    /// The profiles that have changed since `pending` was last empty.
    uncounted: BTreeSet<Key>,
    /// The profiles whose machines or verdicts have changed since then.
    changed: BTreeSet<Key>,
}

impl Selections {
    /// Notes that a machine's inputs have changed, or that it is gone.
    pub(crate) fn note(&mut self, machine: &Key) {
        self.pending.insert(machine.clone());
    }

    /// Returns whether every machine of this version of the profile has been looked at. If not, some are pending.
    pub(crate) fn is_counted(&mut self, world: &World, profile: &Object<BootProfile>) -> bool {
        let key = &profile.meta.key;
        if !self.knows(profile) {
            self.follow_edits(world, &key.namespace);
        }
        !self.uncounted.contains(key)
    }

    fn knows(&self, profile: &Object<BootProfile>) -> bool {
        self.profiles
            .get(&profile.meta.key)
            .is_some_and(|it| it.digest == profile.digest)
    }

    /// Takes all of the namespace's edits at once, so that many new profiles cost one pass over the machines.
    fn follow_edits(&mut self, world: &World, namespace: &str) {
        let mut versions = Vec::new();
        for profile in world.in_namespace::<BootProfile>(namespace) {
            if self.knows(&profile) {
                continue;
            }
            let key = profile.meta.key.clone();
            let selection = self.profiles.entry(key.clone()).or_default();
            selection.digest = profile.digest;
            let earlier_machines = selection.machines.keys();
            self.pending
                .extend(earlier_machines.map(|name| key.sibling(name)));
            self.uncounted.insert(key);
            versions.push(profile);
        }
        self.pending.extend(world.users_of_profiles(&versions));
    }

    /// Forgets a profile that is gone, and returns whether any other is left.
    pub(crate) fn forget(&mut self, profile: &Key) -> bool {
        self.profiles.remove(profile);
        !self.profiles.is_empty()
    }

    /// Returns the machines to look at next.
    pub(crate) fn next_batch(&self) -> impl Iterator<Item = &Key> {
        self.pending.iter().take(BATCH)
    }

    /// Takes the verdicts of a machine on the profiles that now select it.
    pub(crate) fn record(&mut self, machine: &Key, verdicts: Vec<(Key, Verdict)>) {
        self.pending.remove(machine);
        let present = Vec::from_iter(verdicts.iter().map(|(profile, _)| profile.clone()));
        let earlier = self.profiles_by_machine.remove(&machine.name);
        for profile in earlier.into_iter().flatten() {
            if !present.contains(&profile)
                && let Some(selection) = self.profiles.get_mut(&profile)
            {
                selection.machines.remove(&machine.name);
                self.changed.insert(profile);
            }
        }
        for (profile, verdict) in verdicts {
            if let Some(selection) = self.profiles.get_mut(&profile)
                && selection.machines.get(&machine.name) != Some(&verdict)
            {
                selection.machines.insert(machine.name.clone(), verdict);
                self.changed.insert(profile);
            }
        }
        if !present.is_empty() {
            self.profiles_by_machine
                .insert(machine.name.clone(), present);
        }
    }

    /// Returns the profiles whose status may have to change, or `None` while machines are pending.
    pub(crate) fn finish(&mut self) -> Option<BTreeSet<Key>> {
        self.pending.is_empty().then(|| {
            self.changed.append(&mut self.uncounted);
            std::mem::take(&mut self.changed)
        })
    }
}
