//! NetworkManager's own rules, which the nmstate crate leaves to the daemon.
//!
//! What would make NetworkManager refuse a keyfile, or drop a value as malformed, is an error. A sound value that
//! would have no effect is a warning. A property test holds these rules against nmcli.

mod bond;
mod bridge;
mod devices;
mod eap;
mod ethernet;
mod ip;
#[cfg(test)]
mod tests;

use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::NmState;

use super::checker::Checker;

pub(super) fn check(network: &mut NmState, report: &mut Report) {
    for entry in network.interfaces.iter_mut() {
        if entry.is_unmanaged() {
            continue;
        }
        let entry = &mut Checker { entry, report };
        ip::check_ipv6(entry);
        match entry.kind() {
            "bond" => bond::check(entry),
            "linux-bridge" => bridge::check_linux(entry),
            "ovs-bridge" => bridge::check_ovs(entry),
            _ => devices::check(entry),
        }
        bridge::check_ovs_keys(entry, "/ovs-db");
        devices::check_identifier(entry);
        eap::check(entry);
        ethernet::check(entry);
    }
    devices::check_ports(network, report);
    for entry in &mut network.routes {
        ip::check_route(&mut Checker { entry, report });
    }
    for entry in &mut network.rules {
        ip::check_rule(&mut Checker { entry, report });
    }
    if let Some(entry) = &mut network.dns {
        ip::check_dns_options(&mut Checker { entry, report });
    }
}
