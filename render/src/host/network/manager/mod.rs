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

pub(super) fn check(network: &mut NmState, report: &mut Report) {
    for entry in network.interfaces.iter_mut() {
        if entry.is_unmanaged() {
            continue;
        }
        ip::check_ipv6(entry, report);
        match entry.kind() {
            "bond" => bond::check(entry, report),
            "linux-bridge" => bridge::check_linux(entry, report),
            "ovs-bridge" => bridge::check_ovs(entry, report),
            _ => devices::check(entry, report),
        }
        bridge::check_ovs_keys(entry, "/ovs-db", report);
        devices::check_identifier(entry, report);
        eap::check(entry, report);
        ethernet::check(entry, report);
    }
    devices::check_ports(network, report);
    for route in &mut network.routes {
        ip::check_route(route, report);
    }
    for rule in &mut network.rules {
        ip::check_rule(rule, report);
    }
    if let Some(dns) = &mut network.dns {
        ip::check_dns_options(dns, report);
    }
}
