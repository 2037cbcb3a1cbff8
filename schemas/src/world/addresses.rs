//! Which IPAddressClaims belong to a machine, and which addresses they have been given.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use ipnet::IpNet;

use super::hosts::annotation_field;
use super::objects::Objects;
use crate::MultiMap;
use crate::diagnostic::quoted;
use crate::kinds::{
    AnyObject, BootConfig, BootProfile, BoundAddress, IpAddress, IpAddressClaim, Kind,
    NetworkDevice, Object, downcast,
};
use crate::limits::MAX_POOL_ADDRESSES;
use crate::resolve::{Assignments, ClaimState, PoolAddresses, ProviderNetwork};
use crate::{Diagnostic, Key, ObjectRef, Reason, names};

/// The most claims of one machine that are looked at. Those of items that were removed may remain.
const MAX_CLAIMS_READ: usize = 4 * MAX_POOL_ADDRESSES;
/// The most bytes in the annotation [`names::PROVIDER_NETWORK`], which is parsed for each request.
const MAX_ANNOTATION: usize = 8 << 10;

/// Stands in for an address that the provider would claim.
const PROVIDER_EXAMPLE: IpNet = IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 9)), 24);

type Claim = Object<IpAddressClaim>;

/// Which kind of store the objects are from, as far as address pools go.
#[derive(Clone, Copy, Default)]
pub(super) enum AddressSource {
    #[default]
    Cluster,
    Folder,
    Examples,
}

/// Finds the claims of a machine, the addresses of a claim, and the machine of either.
#[derive(Default)]
pub(super) struct AddressIndex {
    pub(super) source: AddressSource,
    /// The claims that are named as those that the controller makes, by their BootConfig.
    claims: MultiMap<Key, Key>,
    /// The IPAddresses, by the claim that each names.
    addresses: MultiMap<Key, Key>,
}

/// Returns whether an object gives a machine an address from a pool, so that the IPAM kinds must be read.
pub fn uses_address_pools(object: &AnyObject) -> bool {
    if let Some(profile) = downcast::<BootProfile>(object) {
        return !profile.body.settings.addresses_from_pools().is_empty();
    }
    downcast::<BootConfig>(object).is_some_and(|config| {
        let mut devices = provider_devices(&config).into_iter().flatten();
        !config.body.spec.settings.addresses_from_pools().is_empty()
            || devices.any(|device| device.pools > 0)
    })
}

/// Returns whether a claim has a controller other than a BootConfig of this name, and so cannot be adopted.
pub fn is_foreign_claim(claim: &Claim, boot_config: &Key) -> bool {
    claim.meta.owners.iter().any(|owner| {
        owner.controller == Some(true)
            && !(Kind::BootConfig.is(owner) && *owner.name == *boot_config.name)
    })
}

/// Returns the BootConfig that a claim was made for, if it is named as the controller names them.
fn boot_config_of(claim: &AnyObject) -> Option<Key> {
    let meta = claim.meta();
    let stem = names::address_claim_stem(&meta.key.name)?;
    let name = meta.annotation(names::BOOT_CONFIG).unwrap_or(stem);
    Some(meta.key.sibling(name))
}

impl AddressIndex {
    /// Notes a change to any object, and returns the BootConfigs that it concerns.
    pub(super) fn replace(
        &mut self,
        objects: &Objects,
        id: &ObjectRef,
        new: Option<&AnyObject>,
    ) -> Vec<Key> {
        let mut machines = Vec::new();
        let mut claims = Vec::new();
        match id.kind {
            Kind::IpAddressClaim => {
                machines = self.claims.set(&id.key, new.and_then(boot_config_of));
                claims.push(id.key.clone());
            }
            Kind::IpAddress => {
                let address = new.and_then(downcast::<IpAddress>);
                let claim = address.map(|it| id.key.sibling(&it.body.claim));
                claims = self.addresses.set(&id.key, claim.clone());
                claims.extend(claim);
            }
            _ => {}
        }
        for claim in claims {
            let stored = objects.get_any(Kind::IpAddressClaim, &claim);
            machines.extend(stored.and_then(boot_config_of));
            let of_provider = claim.name.rsplit_once("-claim-");
            machines.extend(of_provider.map(|(machine, _)| claim.sibling(machine)));
        }
        machines.retain(|key| objects.get_any(Kind::BootConfig, key).is_some());
        machines
    }

    pub(super) fn claims_of(&self, objects: &Objects, boot_config: &Key) -> Vec<Arc<Claim>> {
        self.claims
            .find([boot_config])
            .into_iter()
            .filter_map(|key| objects.get(key))
            .take(MAX_CLAIMS_READ)
            .collect()
    }

    /// Gathers the addresses that pools and the provider have given to a machine. A stand-in gets examples.
    pub(super) fn assignments(
        &self,
        objects: &Objects,
        config: &Object<BootConfig>,
        is_stand_in: bool,
        problems: &mut Vec<Diagnostic>,
    ) -> Assignments {
        let source = if is_stand_in {
            AddressSource::Examples
        } else {
            self.source
        };
        let key = &config.meta.key;
        let state = |claim: Arc<Claim>| {
            let state = ClaimState {
                pool: claim.body.pool.clone(),
                outcome: check_owner(&claim, config).and_then(|()| self.address(objects, &claim)),
            };
            (claim.meta.key.name.clone(), state)
        };
        let pools = match source {
            _ if config.body.is_shared() => PoolAddresses::Shared,
            AddressSource::Folder => PoolAddresses::InFolder,
            AddressSource::Examples => PoolAddresses::Examples,
            AddressSource::Cluster => PoolAddresses::Claimed {
                boot_config: key.name.clone(),
                claims: self
                    .claims_of(objects, key)
                    .into_iter()
                    .map(state)
                    .collect(),
            },
        };
        let provider = self
            .provider_network(objects, config, source)
            .unwrap_or_else(|why| {
                let field = annotation_field(names::PROVIDER_NETWORK);
                let hint = "correct spec.providerSpec.value.network.devices in the Machine";
                problems
                    .push(Diagnostic::error(Reason::InvalidNetwork, field, why, hint).of(config));
                None
            });
        Assignments { pools, provider }
    }

    /// Returns a claim's address. The error has neither object nor field.
    fn address(&self, objects: &Objects, claim: &Claim) -> Result<BoundAddress, Diagnostic> {
        let pool = &claim.body.pool;
        if claim.meta.deleting {
            let message = format!("{claim} for {pool} is being deleted");
            return Err(pending(message, "wait until the IPAM provider lets it go"));
        }
        let mut addresses = self
            .addresses
            .find([&claim.meta.key])
            .into_iter()
            .filter_map(|key| objects.get::<IpAddress>(key));
        let found = addresses.find(|address| match &claim.body.address {
            Some(name) => **name == *address.meta.key.name,
            // The address of an earlier claim of this name is about to go to someone else.
            None => {
                let mut owners = address.meta.owners.iter();
                !address.meta.deleting
                    && owners.all(|it| !Kind::IpAddressClaim.is(it) || it.uid == claim.meta.uid)
            }
        });
        match (found, &claim.body.failure) {
            (Some(address), _) => address.body.bound.ok_or_else(|| {
                let flaw = address.problems.first().map_or("", |it| &it.message);
                let message = format!("{pool} gave the unusable {address}: {flaw}");
                pending(message, "correct the pool, and delete the claim")
            }),
            (None, Some((reason, _))) if reason == "PoolExhausted" => Err(pending(
                format!("{pool} is exhausted, so {claim} has no address (PoolExhausted)"),
                "add addresses to the pool, or delete machines that use it",
            )),
            (None, Some((reason, detail))) => Err(pending(
                format!(
                    "{pool} gives {claim} no address: {}",
                    quoted(&format!("{reason}: {detail}"))
                ),
                "see the pool's status, and the IPAM provider's log",
            )),
            (None, None) => Err(pending(
                format!("{claim} waits for an address from {pool}"),
                "if this lasts, check that the pool exists and is not exhausted, and that its IPAM provider runs",
            )),
        }
    }

    /// Works out the network that the Machine API hands to a vSphere machine. The error is a message.
    fn provider_network(
        &self,
        objects: &Objects,
        config: &Object<BootConfig>,
        source: AddressSource,
    ) -> Result<Option<ProviderNetwork>, String> {
        let devices = provider_devices(config)?;
        if devices.is_empty() {
            return Ok(None);
        }
        let mut network = ProviderNetwork::default();
        let parse_ip = |text: &String| {
            text.parse::<IpAddr>()
                .map_err(|_| format!("{} is not an IP address", quoted(text)))
        };
        for (index, device) in devices.iter().enumerate() {
            let mut addresses = Vec::new();
            let mut gateway = None;
            for text in &device.ip_addrs {
                let unreadable = |_| format!("{} is not an address with a prefix", quoted(text));
                addresses.push(text.parse::<IpNet>().map_err(unreadable)?);
            }
            if !device.gateway.is_empty() {
                gateway = Some(parse_ip(&device.gateway)?);
            }
            for pool in 0..device.pools {
                // The Machine API gives this name to the claim for one pool of one device.
                let machine = &config.meta.key;
                let claim = machine.sibling(&format!("{}-claim-{index}-{pool}", machine.name));
                let address = match objects.get(&claim) {
                    Some(claim) => self.address(objects, &claim),
                    None => Err(pending(
                        format!("it waits for IPAddressClaim {claim}, which the Machine API makes"),
                        "if that exists, give Kindling the rights of the chart's addressPools",
                    )),
                };
                match address {
                    Ok(bound) => {
                        addresses.push(bound.address);
                        network.has_claimed_address = true;
                        // The provider takes one gateway for each device, and prefers that of its last pool.
                        gateway = bound.gateway.or(gateway);
                    }
                    Err(_) if matches!(source, AddressSource::Examples) => {
                        addresses.push(PROVIDER_EXAMPLE);
                        network.example = Some(PROVIDER_EXAMPLE.addr());
                    }
                    Err(problem) => {
                        let field = annotation_field(names::PROVIDER_NETWORK);
                        network.awaited = Some(problem.under(&field).of(config));
                    }
                }
            }
            let with_gateway = |address: IpNet| BoundAddress {
                address,
                gateway: gateway.filter(|ip: &IpAddr| ip.is_ipv6() == address.addr().is_ipv6()),
            };
            network
                .nics
                .push(addresses.iter().map(IpNet::addr).collect());
            network
                .addresses
                .extend(addresses.into_iter().map(with_gateway));
            for server in &device.nameservers {
                network.nameservers.push(parse_ip(server)?);
            }
        }
        Ok(Some(network))
    }
}

fn pending(message: String, hint: &str) -> Diagnostic {
    Diagnostic::error(Reason::AddressPending, "", message, hint)
}

/// The garbage collector deletes a claim whose owner is gone, so only one that this very object owns is safe.
fn check_owner(claim: &Claim, config: &Object<BootConfig>) -> Result<(), Diagnostic> {
    let pool = &claim.body.pool;
    if is_foreign_claim(claim, &config.meta.key) {
        let message = format!("{claim} for {pool} belongs to another object");
        Err(pending(message, "delete that claim"))
    } else if claim
        .meta
        .owners
        .iter()
        .all(|owner| owner.uid != config.meta.uid)
    {
        let message = format!("{claim} for {pool} is not owned by this BootConfig yet");
        Err(pending(message, "start the controller, which adopts it"))
    } else {
        Ok(())
    }
}

/// Reads the devices that the controller has copied from the Machine. The error is a message.
fn provider_devices(config: &Object<BootConfig>) -> Result<Vec<NetworkDevice>, String> {
    let Some(text) = config.meta.annotation(names::PROVIDER_NETWORK) else {
        return Ok(Vec::new());
    };
    if text.len() > MAX_ANNOTATION {
        return Err(format!("it passes the limit of {MAX_ANNOTATION} bytes"));
    }
    let devices: Vec<NetworkDevice> =
        serde_json::from_str(text).map_err(|_| "it is not a list of devices")?;
    let pools = devices.iter().map(|device| device.pools);
    if pools.fold(0, usize::saturating_add) > MAX_POOL_ADDRESSES {
        return Err(format!("it passes the limit of {MAX_POOL_ADDRESSES} pools"));
    }
    Ok(devices)
}
