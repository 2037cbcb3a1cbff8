//! Writes the checked state as systemd-networkd files, for Flatcar.
//!
//! The code that translates a field is its allow-list: [`Fields`] refuses whatever nothing has read.

mod defaults;
mod devices;
mod fields;
mod ini;
mod ip;
mod link;
mod routing;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use kindling_schemas::ignition::{self, types::File};
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::network::NmState;

use self::fields::Fields;
use self::ini::Ini;
use self::link::Link;

/// Returns the files for a checked state. `use_ntp` says whether the time servers that DHCP offers are kept.
pub(super) fn files(network: &NmState, use_ntp: bool, report: &mut Report) -> Vec<File> {
    let managed = network
        .interfaces
        .iter()
        .filter(|entry| !entry.is_unmanaged());
    let mut links: Vec<_> = managed
        .map(|entry| Link {
            fields: Fields::of(entry),
            network: Ini::default(),
            is_bond_port: false,
        })
        .collect();
    for link in &mut links {
        link.network.begin("Match");
        defaults::accept(&link.fields);
        link.configure(report);
        ip::configure(&link.fields, use_ntp, &mut link.network);
    }
    let positions: HashMap<_, _> = links
        .iter()
        .map(Link::name)
        .enumerate()
        .rev()
        .map(|(index, name)| (name, index))
        .collect();
    devices::attach(&mut links, &positions, report);
    routing::configure(network, &mut links, &positions, report);

    let mut files = Vec::new();
    for link in &mut links {
        link.select();
        let devices = devices::files(&link.fields);
        link.fields.refuse_unread(report);
        for (extension, ini) in devices
            .iter()
            .map(|(name, ini)| (*name, ini))
            .chain([("network", &link.network)])
        {
            // networkd takes the first file that matches, and Flatcar's own start with yy and zz.
            let path = format!(
                "/etc/systemd/network/10-kindling-{}.{extension}",
                link.name()
            );
            files.push(ignition::file(&path, 0o644, ini.to_string().as_bytes()));
        }
    }
    files
}
