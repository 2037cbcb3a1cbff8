//! The static addresses that templates know as `machine.ip` and `machine.addresses`.

use std::collections::HashSet;

use ipnet::IpNet;

use super::claims::Claimed;
use super::host::HostSettings;
use super::keyfile;
use crate::template::Address;

impl HostSettings {
    /// Returns the addresses by which other machines reach this one, which are those that it claims. The
    /// provider's come first. Then come the interfaces of the NMState in the order that they are written, each with
    /// IPv4 first, and then keyfiles.
    pub(super) fn static_addresses(&self) -> Vec<Address> {
        let mut claimed: HashSet<_> = self.claims().into_iter().map(|it| it.value).collect();
        claimed.extend(self.assigned.examples.iter().copied().map(Claimed::Address));
        let provided = self.assigned.provider_addresses();
        let mut addresses = Vec::from_iter(provided.map(|given| address("", given.value)));
        for interface in self.network.interfaces().iter().filter(|it| it.is_up()) {
            addresses.extend(
                interface
                    .addresses()
                    .map(|it| address(interface.name(), it)),
            );
        }
        let keyfiles = self.network.keyfiles.values();
        addresses.extend(keyfiles.flat_map(|file| of_keyfile(&file.value)));
        addresses.retain(|address| claimed.remove(&Claimed::Address(address.ip)));
        addresses
    }
}

fn address(interface: &str, network: IpNet) -> Address {
    Address {
        interface: interface.into(),
        ip: network.addr(),
        prefix: network.prefix_len(),
    }
}

fn of_keyfile(text: &str) -> Vec<Address> {
    let name = keyfile::connection(text, &["interface-name"]).unwrap_or_default();
    keyfile::settings(text)
        .filter(|it| it.key.starts_with("address"))
        .filter_map(|it| it.value.split([',', ';']).next()?.trim().parse().ok())
        .map(|network| address(name, network))
        .collect()
}
