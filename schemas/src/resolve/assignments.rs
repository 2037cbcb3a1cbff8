//! The addresses that a machine is given by others: by IPAM pools, and by the provider that launches it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::layer::SettingsLayer;
use super::origin::{Given, Origin};
use crate::kinds::{AddressFromPool, BoundAddress, PoolReference};
use crate::{Diagnostic, names};

/// What is known of a machine's addresses apart from its layers. The default gives each pool an example address.
#[derive(Clone, Default, Hash)]
pub(crate) struct Assignments {
    pub(crate) pools: PoolAddresses,
    pub(crate) provider: Option<ProviderNetwork>,
}

/// Where the items of `addressesFromPools` get their addresses.
#[derive(Clone, Default, Hash)]
pub(crate) enum PoolAddresses {
    /// The layers are only being checked, for a machine that does not exist yet.
    #[default]
    Examples,
    /// A folder has no IPAM provider.
    InFolder,
    /// The BootConfig stands for many machines.
    Shared,
    /// The machine has these claims, by name.
    Claimed {
        boot_config: Arc<str>,
        claims: BTreeMap<Arc<str>, ClaimState>,
    },
}

#[derive(Clone, Hash)]
pub(crate) struct ClaimState {
    pub(crate) pool: PoolReference,
    /// The error says what the claim waits for. It has neither object nor field.
    pub(crate) outcome: Result<BoundAddress, Diagnostic>,
}

/// The static network that a provider hands to a machine's initramfs by itself.
#[derive(Clone, Debug, Default, Hash)]
pub struct ProviderNetwork {
    /// The addresses that are known so far.
    pub addresses: Vec<BoundAddress>,
    /// The DNS servers.
    pub nameservers: Vec<IpAddr>,
    /// Each of the machine's NICs in order, with those of the addresses that are its own.
    pub nics: Vec<Vec<IpAddr>>,
    /// Why an address is not known yet. It matters only to a config that needs the address.
    pub awaited: Option<Diagnostic>,
    /// Whether any of the addresses was read from an IPAddress.
    pub(crate) has_claimed_address: bool,
    /// The address among them that only stands in for one of a pool.
    pub(crate) example: Option<IpAddr>,
}

/// The addresses that pools and the provider have given, as they stand once the layers are merged.
#[derive(Default)]
pub struct Assigned {
    /// The sound items of `addressesFromPools` of all layers, each once.
    pub requests: Vec<Given<AddressFromPool>>,
    /// The provider's own network, if it has static addresses.
    pub provider: Option<Given<ProviderNetwork>>,
    /// Why the machine's addresses are not all known, if they are not.
    pub(super) awaited: Option<Diagnostic>,
    /// The addresses from pools, each with the item that asked for it.
    pub(super) bound: Vec<Given<IpNet>>,
    /// The addresses that only stand in for those of pools, and so belong to no machine.
    pub(super) examples: Vec<IpAddr>,
}

impl Assigned {
    /// Starts with the provider's network, which is in an annotation of the last layer's object.
    pub(super) fn new(layers: &[SettingsLayer], given: &Assignments) -> Self {
        let mut assigned = Self::default();
        if let Some((provider, own)) = given.provider.clone().zip(layers.last()) {
            let origin = Origin {
                root: format!("metadata.annotations.{}", names::PROVIDER_NETWORK).into(),
                ..own.origin.clone()
            };
            assigned.awaited.clone_from(&provider.awaited);
            assigned.examples.extend(provider.example);
            assigned.provider = Some(origin.gives(provider));
        }
        assigned
    }

    /// Returns the addresses that the provider gives by itself. They are in no interface of the NMState.
    pub(super) fn provider_addresses(&self) -> impl Iterator<Item = Given<IpNet>> {
        self.provider.iter().flat_map(|Given { value, origin }| {
            value
                .addresses
                .iter()
                .map(|bound| origin.clone().gives(bound.address))
        })
    }
}
