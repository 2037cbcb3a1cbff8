//! The machine's network: NMState in, NetworkManager keyfiles out.
//!
//! The `nmstate` crate expects a daemon to check its work. Offline it accepts values that NetworkManager
//! then drops, writes text unescaped and orders some lines at random. So the layers are merged as JSON
//! ([`merge`]), checked ([`interface`], [`links`], [`routing`]) and only then decoded ([`decode`]) and
//! written ([`keyfiles`]).

mod decode;
mod entry;
mod interface;
mod keyfiles;
mod links;
mod merge;
mod routing;
#[cfg(test)]
mod tests;

use kindling_schemas::ignition;
use kindling_schemas::world::Layer;
use nmstate::NetworkState;

use self::merge::Network;
use super::{Part, Report, config_of};

const REASON: &str = "InvalidNetwork";
const NMSTATE: &str = "network.nmstate";

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let (network, state) = describe(layers, report)?;
    let file = |(name, text): (String, String)| {
        // NetworkManager skips a keyfile that others can read.
        let path = format!("/etc/NetworkManager/system-connections/{name}.nmconnection");
        ignition::file(&path, 0o600, text.as_bytes())
    };
    let files: Vec<_> = keyfiles::generate(&network, &state, report)?.into_iter().map(file).collect();
    (!files.is_empty()).then(|| Part::new(layers, network.layer, "network", config_of(files)))
}

/// The checked state that every output is made from, and the entries that say where its values came from.
fn describe(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<(Network, NetworkState)> {
    let mut network = merge::merge(layers, report)?;
    links::complete(&mut network, layers, report);
    for entry in &mut network.interfaces {
        interface::check(entry, report);
    }
    links::check(&mut network, report);
    routing::check(&mut network, report);
    let state = decode::state(&mut network, report);
    (report.errors == 0).then_some((network, state))
}
