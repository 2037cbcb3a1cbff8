//! The two kinds of Cluster API's IPAM contract, and the setting that asks for an address through them.

use std::net::IpAddr;

use derive_more::Display;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::decode::{self, Reference, foreign_structs, non_empty};
use super::object::Body;
use crate::Digest;
use crate::diagnostic::quoted;
use crate::kind::Kind;
use crate::{Diagnostic, Meta, Reason, names};

/// The kinds that only machines with an address from a pool depend on.
pub const IPAM_KINDS: [Kind; 2] = [Kind::IpAddressClaim, Kind::IpAddress];

/// Asks a pool for one address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
pub struct AddressFromPool {
    /// The interface of nmstate that gets the address. If no layer lists it, it is made as Ethernet.
    pub interface: String,
    /// The pool. One pool gives one address, so dual stack takes two items.
    pub pool_ref: PoolReference,
}

/// Names an address pool of any IPAM provider. It displays as its kind and name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Display, Serialize, Deserialize, JsonSchema)]
#[display("{kind} {name}")]
#[serde(rename_all = "camelCase")]
pub struct PoolReference {
    /// The pool's API group, such as ipam.cluster.x-k8s.io.
    pub api_group: String,
    /// The pool's kind, such as InClusterIPPool.
    pub kind: String,
    /// The pool's name.
    pub name: String,
}

impl AddressFromPool {
    /// Returns the name of the claim that a BootConfig makes for this item.
    ///
    /// It follows from nothing else, so a second attempt meets the first claim, and a restore finds it again.
    pub fn claim_name(&self, boot_config: &str) -> String {
        let PoolReference {
            api_group,
            kind,
            name,
        } = &self.pool_ref;
        let item = format!("{}/{api_group}/{kind}/{name}", self.interface);
        names::address_claim_name(boot_config, &item)
    }
}

/// An address that a pool or a provider has given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BoundAddress {
    /// The address, with the prefix length of its subnet.
    pub address: IpNet,
    /// The subnet's gateway, which is of the same IP version.
    pub gateway: Option<IpAddr>,
}

/// A request for one address.
#[derive(Debug, Hash)]
pub struct IpAddressClaim {
    pub(crate) pool: PoolReference,
    /// The IPAddress that its status names. A move or a restore loses this until the IPAM provider has run again.
    pub(crate) address: Option<String>,
    /// The reason and the message of its `Ready` condition, if that is false.
    pub(crate) failure: Option<(String, String)>,
    /// An object's digest leaves this metadata out, but it decides whether the claim's address may be used.
    lifecycle: Digest,
}

/// An address that an IPAM provider has given to a claim.
#[derive(Debug, Hash)]
pub struct IpAddress {
    pub(crate) claim: String,
    /// This is `None` if the object is malformed.
    pub(crate) bound: Option<BoundAddress>,
    lifecycle: Digest,
}

fn lifecycle(meta: &Meta) -> Digest {
    let owners = Vec::from_iter(meta.owners.iter().map(|it| &it.uid));
    Digest::of_fields(&(&meta.uid, owners, meta.deleting))
}

foreign_structs! {
    struct ClaimSpec {
        pool_ref: Reference,
    }

    struct ClaimStatus {
        address_ref: Reference,
        conditions: Vec<ClaimCondition>,
    }

    struct ClaimCondition {
        r#type: String,
        status: String,
        reason: String,
        message: String,
    }

    struct AddressSpec {
        claim_ref: Reference,
        address: String,
        prefix: i64,
        gateway: String,
    }
}

impl Body for IpAddressClaim {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let ClaimSpec { pool_ref } = decode::foreign(object, "spec", problems);
        let status: ClaimStatus = decode::foreign(object, "status", problems);
        let failure = status
            .conditions
            .into_iter()
            .find(|it| it.r#type == "Ready" && it.status == "False");
        Self {
            pool: PoolReference {
                api_group: pool_ref.api_group,
                kind: pool_ref.kind,
                name: pool_ref.name,
            },
            address: non_empty(status.address_ref.name),
            failure: failure.map(|it| (it.reason, it.message)),
            lifecycle: lifecycle(meta),
        }
    }
}

impl Body for IpAddress {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: AddressSpec = decode::foreign(object, "spec", problems);
        let bound = spec.bound().map_err(|problem| problems.push(problem));
        Self {
            claim: spec.claim_ref.name,
            bound: bound.ok().filter(|_| problems.is_empty()),
            lifecycle: lifecycle(meta),
        }
    }
}

impl AddressSpec {
    fn bound(&self) -> Result<BoundAddress, Diagnostic> {
        let error = |field, message| {
            let hint = "correct the pool, and delete the claim";
            Diagnostic::error(Reason::InvalidValue, field, message, hint)
        };
        let ip: IpAddr = self.address.parse().map_err(|_| {
            let message = format!("{} is not an IP address", quoted(&self.address));
            error("spec.address", message)
        })?;
        let length = u8::try_from(self.prefix).ok().filter(|it| *it > 0);
        let address = length
            .and_then(|length| IpNet::new(ip, length).ok())
            .ok_or_else(|| {
                let message = format!("{} is not a prefix length for {ip}", self.prefix);
                error("spec.prefix", message)
            })?;
        let gateway = self
            .gateway
            .parse::<IpAddr>()
            .ok()
            .filter(|gateway| gateway.is_ipv6() == ip.is_ipv6());
        if gateway.is_none() && !self.gateway.is_empty() {
            let message = format!("{} is not a gateway for {ip}", quoted(&self.gateway));
            return Err(error("spec.gateway", message));
        }
        Ok(BoundAddress { address, gateway })
    }
}
