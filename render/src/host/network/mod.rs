//! The machine's network: NMState in, NetworkManager keyfiles out.
//!
//! The `nmstate` crate expects a daemon to check its work. Offline it accepts values that NetworkManager
//! then drops, writes text unescaped and orders some lines at random. So the layers are merged as JSON
//! ([`merge`]), checked ([`interface`], [`links`], [`routing`]) and only then decoded ([`decode`]) and
//! written ([`keyfiles`], [`kargs`]). Users' own keyfiles are checked by [`own`].

mod decode;
mod entry;
mod interface;
mod interfaces;
mod kargs;
mod keyfiles;
mod links;
mod merge;
mod networkd;
mod own;
mod routing;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use kindling_schemas::world::Layer;
use kindling_schemas::{Diagnostic, ignition};
use nmstate::NetworkState;

use self::merge::Network;
use super::{Part, Report, config_of, flatcar};

const REASON: &str = "InvalidNetwork";
const NO_KEYFILES: &str = "Flatcar has no NetworkManager to read keyfiles";
const NMSTATE: &str = "network.nmstate";

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    if flatcar(layers).is_some() {
        return networkd::render(layers, report);
    }
    let (network, files) = generated(layers, report)?;
    let files: Vec<_> = files
        .iter()
        .map(|(name, text)| keyfile(name, text))
        .collect();
    (!files.is_empty()).then(|| Part::new(layers, network.layer, "network", config_of(files)))
}

/// A part of their own, by which `diff` knows to mask them.
pub(super) fn render_own(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let files = own_keyfiles(layers, report);
    let layer = files.values().map(|file| file.layer).max()?;
    let files = files
        .iter()
        .map(|(name, file)| keyfile(name, file.text))
        .collect();
    Some(Part::new(
        layers,
        layer,
        "network.keyfiles",
        config_of(files),
    ))
}

fn keyfile(name: &str, text: &str) -> ignition::types::File {
    let path = format!("/etc/NetworkManager/system-connections/{name}.nmconnection");
    // NetworkManager skips a keyfile that others can read.
    ignition::file(&path, 0o600, text.as_bytes())
}

pub(super) fn installer_keyfiles(
    layers: &[Layer<'_>],
    report: &mut Report<'_>,
) -> BTreeMap<String, String> {
    if let Some(layer) = flatcar(layers) {
        report.add(
            layer,
            Diagnostic::error(REASON, "os", NO_KEYFILES, "use the kernel arguments"),
        );
    }
    let mut files = generated(layers, report)
        .map(|(_, files)| files)
        .unwrap_or_default();
    files.extend(
        own_keyfiles(layers, report)
            .into_iter()
            .map(|(name, file)| (name.into(), file.text.into())),
    );
    files
        .into_iter()
        .map(|(name, text)| (format!("{name}.nmconnection"), text))
        .collect()
}

pub(super) fn kernel_arguments(
    layers: &[Layer<'_>],
    hostname: &str,
    report: &mut Report<'_>,
) -> Vec<String> {
    let described = generated(layers, report);
    for file in own_keyfiles(layers, report).into_values() {
        let message = "the kernel arguments leave out your own keyfiles";
        let mend = "if the fetch needs this one, give the installer the keyfiles";
        report.add(
            file.layer,
            Diagnostic::warning("DoubtfulNetwork", file.field, message, mend),
        );
    }
    let Some((network, files)) = described else {
        return Vec::new();
    };
    let words = kargs::arguments(&network, &files, hostname, report);
    if let Some(layer) =
        flatcar(layers).filter(|_| words.iter().any(|word| !word.starts_with("ip=")))
    {
        let message = "Flatcar's initramfs may ignore every argument but ip=";
        report.add(
            layer,
            Diagnostic::warning("DoubtfulNetwork", "os", message, "try them on one machine"),
        );
    }
    words
}

fn own_keyfiles<'a>(
    layers: &[Layer<'a>],
    report: &mut Report<'_>,
) -> BTreeMap<&'a str, own::Keyfile<'a>> {
    let files = own::checked(layers, report);
    for file in files.values().filter(|_| flatcar(layers).is_some()) {
        file.refuse(
            report,
            NO_KEYFILES,
            "describe the interface in network.nmstate",
        );
    }
    files
}

fn generated(
    layers: &[Layer<'_>],
    report: &mut Report<'_>,
) -> Option<(Network, BTreeMap<String, String>)> {
    let (network, state) = describe(layers, report)?;
    let files = keyfiles::generate(&network, &state, report)?;
    let files = BTreeMap::from_iter(files);
    for (_, file) in own::merge(layers)
        .iter()
        .filter(|(name, _)| files.contains_key(**name))
    {
        let mend = "rename it, or set that interface's state to absent";
        file.refuse(
            report,
            "network.nmstate writes a keyfile of this name too",
            mend,
        );
    }
    Some((network, files))
}

/// The checked state that every output is made from, and the entries that say where its values came from.
fn describe(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<(Network, NetworkState)> {
    let mut network = merge::merge(layers, report)?;
    links::complete(&mut network, layers, report);
    if let Err(error) = network.check_length() {
        report.add(network.layer, error);
        return None;
    }
    for entry in network.interfaces.iter_mut() {
        interface::check(entry, report);
    }
    links::check(&mut network, report);
    routing::check(&mut network, report);
    let state = decode::state(&mut network, report);
    (report.errors == 0).then_some((network, state))
}
