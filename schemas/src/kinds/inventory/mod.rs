//! The kinds that describe hosts. Whatever differs between them is behind [`Inventory`].

mod bare_metal_host;
mod hardware;
mod host;
mod network_secret;
mod nmstate_config;
mod openstack;

use std::any::Any;

pub(crate) use self::bare_metal_host::BareMetalHost;
pub(crate) use self::hardware::Hardware;
use self::host::Inventory;
pub(crate) use self::host::{Attachment, Consumer, Host, HostLayer};
pub(crate) use self::network_secret::SecretNetwork;
pub(crate) use self::nmstate_config::NmStateConfig;
use super::object::{AnyObject, Object};
use crate::kind::Kind;

/// Every kind of host inventory.
const REGISTRY: &[Registration] = &[
    register::<BareMetalHost>(),
    register::<Hardware>(),
    register::<NmStateConfig>(),
];

/// An [`Inventory`] without its type.
struct Registration {
    kind: Kind,
    attachment: Attachment,
    host_in: fn(&dyn Any) -> Option<&Host>,
}

const fn register<T: Inventory>() -> Registration {
    Registration {
        kind: T::KIND,
        attachment: T::ATTACHMENT,
        host_in: |object| Some(object.downcast_ref::<Object<T>>()?.body.as_ref()),
    }
}

/// Returns the kinds of host inventory, which the daemons watch wherever they are installed.
pub fn inventory_kinds() -> impl Iterator<Item = Kind> {
    REGISTRY.iter().map(|it| it.kind)
}

/// Returns whether a Cluster API infrastructure machine of this kind is given a host.
pub fn is_given_a_host(infrastructure_kind: &str) -> bool {
    host_kind_of(infrastructure_kind).is_some()
}

fn host_kind_of(consumer_kind: &str) -> Option<(Kind, &'static str)> {
    REGISTRY.iter().find_map(|it| match it.attachment {
        Attachment::Consumer {
            infrastructure_kind,
            field,
        } if infrastructure_kind == consumer_kind => Some((it.kind, field)),
        _ => None,
    })
}

/// Returns the kind of host that a consumer waits for, and where such a host names it. Any consumer but Cluster
/// API's is taken for a Machine of the Machine API, which is given Metal3's hosts.
pub(crate) fn expected_for(consumer: &Consumer) -> (Kind, &'static str) {
    host_kind_of(&consumer.kind).unwrap_or((Kind::BareMetalHost, bare_metal_host::CONSUMER_FIELD))
}

/// Returns the kinds whose objects a machine finds by its MAC addresses.
pub fn found_by_mac() -> impl Iterator<Item = Kind> {
    inventory_kinds().filter(|kind| attachment(*kind) == Some(Attachment::MacAddress))
}

pub(crate) fn attachment(kind: Kind) -> Option<Attachment> {
    Some(REGISTRY.iter().find(|it| it.kind == kind)?.attachment)
}

/// Returns what an object knows of a host, if it is one of host inventory.
pub(crate) fn host_in(object: &AnyObject) -> Option<&Host> {
    REGISTRY.iter().find_map(|it| (it.host_in)(&**object))
}
