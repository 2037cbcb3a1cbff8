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
    let interfaces = Vec::from_iter(network.interfaces.managed().map(Fields::of));
    let (mut links, mut positions) = (Vec::new(), HashMap::new());
    for fields in &interfaces {
        let mut link = Link {
            fields,
            network: Ini::default(),
            is_bond_port: false,
        };
        link.network.begin("Match");
        defaults::accept(fields);
        link.configure(report);
        ip::configure(fields, use_ntp, &mut link.network);
        positions.entry(link.name()).or_insert(links.len());
        links.push(link);
    }
    for fields in &interfaces {
        devices::attach(fields, &mut links, &positions, report);
    }
    routing::configure(network, &mut links, &positions, report);

    let mut files = Vec::new();
    for mut link in links {
        link.select();
        let name = link.name();
        let mut own = devices::files(link.fields);
        link.fields.refuse_unread(report);
        own.push(("network", link.network));
        for (extension, ini) in own {
            // networkd takes the first file that matches, and Flatcar's own start with yy and zz.
            let path = format!("/etc/systemd/network/10-kindling-{name}.{extension}");
            files.push(ignition::file(&path, 0o644, ini.to_string().as_bytes()));
        }
    }
    files
}
