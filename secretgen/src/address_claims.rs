//! One IPAddressClaim for each item of a machine's `addressesFromPools`, by Cluster API's IPAM contract.
//!
//! A claim's name follows from its BootConfig and its item, so no crash or second controller can make two. The
//! BootConfig owns it, so the garbage collector frees the address, and `clusterctl move` takes it along.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use kindling_schemas::kinds::{
    AddressFromPool, BootConfig, IPAM_KINDS, IpAddressClaim, Kind, Object,
};
use kindling_schemas::world::{MachineInputs, is_foreign_claim};
use kindling_schemas::{Diagnostic, Key, Reason, World, Write, names};
use kindling_store::Dependency;
use serde_json::json;

use crate::condition::ConditionState;
use crate::metadata::{managed, repair_owner};
use crate::plan::{Plan, Task};
use crate::providers::{self, Gate};

const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

/// All that the claims of one machine are planned from.
pub(crate) struct ClaimInputs {
    inputs: MachineInputs,
    claims: Vec<Arc<Object<IpAddressClaim>>>,
    /// The machine's Cluster under Cluster API. An IPAM provider ignores a claim whose Cluster does not exist.
    cluster: Option<String>,
}

impl ClaimInputs {
    /// Returns `None` if the claims are to be left alone, as while a Cluster is paused. It adds the kinds that it
    /// reads to `dependencies`.
    pub(crate) fn gather(
        world: &World,
        key: &Key,
        now: Timestamp,
        dependencies: &mut BTreeSet<Dependency>,
    ) -> Option<Self> {
        let config = world
            .get_undeleted::<BootConfig>(key)
            .filter(|it| !it.body.is_shared())?;
        let provider = providers::claimant(world, &config, dependencies);
        dependencies.extend(IPAM_KINDS.map(|kind| (kind, key.namespace.clone())));
        let is_open = matches!(provider.gate(world, &config, now), Gate::Open { .. });
        // A folder has no IPAM provider, and the machine's config says so.
        if !is_open || world.pool_access().everywhere {
            return None;
        }
        let inputs = world.inputs(config);
        dependencies.append(&mut inputs.dependencies());
        Some(Self {
            claims: world.address_claims(key),
            cluster: provider.worker(world, &inputs.config).map(|it| it.cluster),
            inputs,
        })
    }

    pub(crate) fn writes(&self) -> Vec<Write> {
        let config = &self.inputs.config;
        let key = &config.meta.key;
        let requests = &self.inputs.host().assigned.requests;
        let wanted = Vec::from_iter(
            requests
                .iter()
                .map(|it| (it.value.claim_name(&key.name), &it.value)),
        );
        let mut writes = Vec::new();
        // A machine whose token has ended will not fetch, so a new address would reach nobody.
        if config.body.token_ending().is_none() {
            let exists = |name: &str| self.claims.iter().any(|it| *it.meta.key.name == *name);
            let missing = wanted.iter().filter(|(name, _)| !exists(name));
            writes.extend(missing.map(|(name, item)| self.create(&key.sibling(name), item)));
        }
        let own = self.claims.iter();
        for claim in own.filter(|it| !it.meta.deleting && !is_foreign_claim(it, key)) {
            let is_wanted = wanted
                .iter()
                .any(|(name, _)| **name == *claim.meta.key.name);
            let is_ours = claim.meta.has_annotation(names::BOOT_CONFIG);
            if !is_wanted && is_ours && self.may_release() {
                // The first write fails if the machine has fetched since the cache was read.
                writes.extend([Write::confirm(config), Write::delete(claim)]);
            } else if is_wanted || is_ours {
                writes.extend(repair_owner(claim, config.as_owner().blocking_deletion()));
            }
        }
        writes
    }

    /// Returns whether a claim that no layer asks for can go. A host that has booted goes on using its address,
    /// and a layer with an error may have lost an item.
    fn may_release(&self) -> bool {
        let config = &self.inputs.config.body;
        let has_booted = config.status.last_fetch.is_some()
            || config.first_fetch().is_some()
            || config
                .token
                .iter()
                .any(|it| it.round > 0 || it.node.is_some() || it.ended.is_some());
        let is_fault = |it: &Diagnostic| it.is_error() && it.reason != Reason::AddressPending;
        let network = &self.inputs.host().network;
        let mut problems = self.inputs.setting_problems().chain(&network.problems);
        !has_booted && !problems.any(is_fault)
    }

    fn create(&self, key: &Key, item: &AddressFromPool) -> Write {
        let config = &self.inputs.config;
        let annotation = (names::BOOT_CONFIG, config.meta.key.name.to_string());
        let mut claim =
            json!({"metadata": managed(Some(annotation)), "spec": {"poolRef": item.pool_ref}});
        claim["metadata"]["ownerReferences"] = json!([config.as_owner().blocking_deletion()]);
        if let Some(cluster) = &self.cluster {
            claim["metadata"]["labels"][CLUSTER_NAME] = json!(cluster);
            claim["spec"]["clusterName"] = json!(cluster);
        }
        Write::create(Kind::IpAddressClaim, key, claim)
    }
}

/// Remembers why each machine's claim was last refused, so that its status can say so.
#[derive(Default)]
pub(crate) struct ClaimRefusals(HashMap<Key, String>);

impl ClaimRefusals {
    /// Plans the writes, and an update of the status if the refusal is new or has ended.
    pub(crate) fn plan(
        &mut self,
        key: Key,
        writes: Vec<Write>,
        refusal: Option<ConditionState>,
    ) -> Plan {
        let has_changed = match refusal {
            _ if writes.is_empty() => self.0.remove(&key).is_some(),
            Some(ConditionState { message, .. }) => {
                self.0.insert(key.clone(), message.clone()) != Some(message)
            }
            None => false,
        };
        Plan {
            enqueue: Vec::from_iter(has_changed.then_some(Task::BootConfig(key))),
            ..Plan::writing(writes)
        }
    }

    /// Adds the refusal, if there is one, to a ConfigValid that waits for an address.
    pub(crate) fn explain(&self, key: &Key, mut validity: ConditionState) -> ConditionState {
        if let Some(refusal) = self.0.get(key)
            && validity.reason == Reason::AddressPending
        {
            validity.message = format!("{refusal} | {}", validity.message);
        }
        validity
    }

    pub(crate) fn forget(&mut self, key: &Key) {
        self.0.remove(key);
    }
}
