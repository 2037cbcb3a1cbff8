//! Catches two machines of one namespace with the same hostname, IP address or MAC address.
//!
//! Of those that claim one thing, a machine that has booted comes first, and then the oldest. The rest are
//! held, unless they have booted too.

use std::collections::{BTreeSet, HashMap};

use super::catalog::Catalog;
use super::inputs::MachineInputs;
use crate::kinds::{BootConfig, Object};
use crate::limits::MAX_CLAIMS;
use crate::resolve::{Claimed, Given};
use crate::{Diagnostic, Digest, Key, Reason};

/// A machine's place among those that claim one thing. The machine with the lowest rank keeps it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    not_booted: bool,
    /// Seconds since 1970. In a folder that is only checked, all machines are of one age.
    created: u64,
    key: Key,
}

impl Rank {
    fn of(config: &Object<BootConfig>) -> Self {
        let fetched = config.body.status.last_fetch.is_some();
        let token = config.token_state();
        Self {
            not_booted: !token
                .is_some_and(|state| fetched || state.fetched.is_some() || state.node.is_some()),
            created: config
                .meta
                .created
                .map_or(0, |time| time.as_second().unsigned_abs()),
            key: config.meta.key.clone(),
        }
    }
}

/// A machine, and the [`claim_id`] of each thing that it claims.
#[derive(PartialEq)]
struct Claimant {
    rank: Rank,
    claims: Box<[Digest]>,
}

/// Who claims what. It holds only hashes, so that little is kept for each machine.
#[derive(Default)]
pub(super) struct ClaimIndex {
    /// The claimants of one thing lie together here, in the order of their ranks.
    ranked: BTreeSet<(Digest, Rank)>,
    by_machine: HashMap<Key, Claimant>,
}

/// Identifies what is claimed within the machine's namespace.
fn claim_id(machine: &Key, claim: &Given<Claimed>) -> Digest {
    Digest::of_fields(&(&machine.namespace, &claim.value))
}

impl ClaimIndex {
    /// Returns the machines that claim one thing, with its holder first.
    fn claimants(&self, id: Digest) -> impl Iterator<Item = &Key> {
        let from_first = self.ranked.range((id, Rank::default())..);
        from_first
            .take_while(move |(other, _)| *other == id)
            .map(|(_, rank)| &rank.key)
    }

    pub(super) fn has_any(&self, machine: &Key) -> bool {
        self.by_machine.contains_key(machine)
    }

    /// Brings the claims of the `edited` machines up to date, and the ranks of the `touched` ones. Returns the
    /// machines that claim something whose holder has changed.
    pub(super) fn update(
        &mut self,
        catalog: &Catalog,
        edited: &BTreeSet<Key>,
        touched: &BTreeSet<Key>,
    ) -> Vec<Key> {
        let mut old_holders = HashMap::new();
        for key in edited.union(touched) {
            let old = self.by_machine.remove(key);
            // Neither a shared BootConfig nor a stand-in is any one machine.
            let config = catalog.objects.get::<BootConfig>(key);
            let new = config
                .filter(|config| !config.body.is_shared() && !config.meta.deleting)
                .filter(|_| catalog.stand_ins.pattern_of(key).is_none())
                .map(|config| Claimant {
                    rank: Rank::of(&config),
                    claims: match &old {
                        _ if edited.contains(key) => claim_ids(&catalog.inputs(config, None)),
                        Some(old) => old.claims.clone(),
                        None => Box::default(),
                    },
                });
            if old != new {
                for id in old.iter().chain(&new).flat_map(|claimant| &claimant.claims) {
                    old_holders
                        .entry(*id)
                        .or_insert_with(|| self.claimants(*id).next().cloned());
                }
                for entry in old.iter().flat_map(Claimant::entries) {
                    self.ranked.remove(&entry);
                }
                self.ranked.extend(new.iter().flat_map(Claimant::entries));
            }
            if let Some(new) = new.filter(|new| !new.claims.is_empty()) {
                self.by_machine.insert(key.clone(), new);
            }
        }
        old_holders.retain(|id, holder| self.claimants(*id).next() != holder.as_ref());
        old_holders
            .keys()
            .flat_map(|id| self.claimants(*id).cloned())
            .collect()
    }

    /// Returns a problem for each thing that this machine claims and another holds.
    pub(super) fn duplicates(&self, inputs: &MachineInputs) -> Vec<Diagnostic> {
        let key = &inputs.config.meta.key;
        let Some(claimant) = self.by_machine.get(key) else {
            return Vec::new();
        };
        if claimant.claims.len() > MAX_CLAIMS {
            let message = format!(
                "the layers give this machine more than the limit of {MAX_CLAIMS} addresses"
            );
            return vec![
                Diagnostic::error(
                    Reason::LimitExceeded,
                    "spec.network",
                    message,
                    "remove some",
                )
                .of(&inputs.config),
            ];
        }
        let other_holder = |id| self.claimants(id).next().filter(|holder| *holder != key);
        // The settings are merged only to name the fields of a duplicate that is known to exist.
        if claimant.claims.iter().all(|id| other_holder(*id).is_none()) {
            return Vec::new();
        }
        let problem = |claim: Given<Claimed>| {
            let message = format!(
                "{key} and {} both have the {}",
                other_holder(claim_id(key, &claim))?,
                claim.value
            );
            let reason = match claim.value {
                Claimed::Hostname(_) => Reason::DuplicateHostname,
                Claimed::Address(_) => Reason::DuplicateAddress,
                Claimed::Mac(_) => Reason::DuplicateMAC,
            };
            let hint = "give one of them another";
            Some(if claimant.rank.not_booted {
                claim.origin.error(reason, message, hint)
            } else {
                claim.origin.warning(reason, message, hint)
            })
        };
        inputs
            .resolved()
            .name_and_network()
            .claims()
            .into_iter()
            .filter_map(problem)
            .collect()
    }
}

impl Claimant {
    fn entries(&self) -> impl Iterator<Item = (Digest, Rank)> {
        self.claims.iter().map(|id| (*id, self.rank.clone()))
    }
}

fn claim_ids(inputs: &MachineInputs) -> Box<[Digest]> {
    if inputs.source_allowance().is_none() {
        return Box::default();
    }
    // One claim past the limit is kept, which is how `duplicates` knows of it.
    inputs
        .resolved()
        .name_and_network()
        .claims()
        .into_iter()
        .take(MAX_CLAIMS + 1)
        .map(|claim| claim_id(&inputs.config.meta.key, &claim))
        .collect()
}
