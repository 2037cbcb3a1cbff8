//! The machine's network: merged NMState in, NetworkManager keyfiles or networkd files out.
//!
//! The `nmstate` crate expects a daemon to check its work. Offline it accepts values that NetworkManager
//! then drops, writes text unescaped and orders some lines at random. So the merged JSON is checked
//! ([`checks`]), and only then decoded ([`decode`]) and written ([`keyfiles`], [`networkd`], [`kargs`],
//! [`flatcar_kargs`]). Users' own keyfiles are checked by [`own`].

mod blame;
mod bond_mode;
mod checker;
mod checks;
#[cfg(test)]
mod claims_tests;
mod decode;
mod flatcar_kargs;
mod interface;
mod kargs;
mod keyfiles;
mod links;
mod manager;
mod mistakes;
mod networkd;
mod own;
mod routing;
#[cfg(test)]
mod tests;
mod unsafe_text;

use std::collections::BTreeMap;

use kindling_schemas::resolve::network::NmState;
use kindling_schemas::resolve::{HostSettings, Report, ResolvedMachine};
use kindling_schemas::{Reason, ignition};

use self::keyfiles::Keyfiles;
use super::part::Part;
use crate::origin::Provenance;

/// Renders the NMState.
pub(super) fn render(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    let host = machine.host();
    let (state, files) = if host.is_flatcar() {
        let (state, _) = checks::checked_state(host, report)?;
        let files = networkd::files(&state, host.time.uses_dhcp(), report);
        (state, files)
    } else {
        let (state, files) = generated(host, report)?;
        (
            state,
            files
                .iter()
                .map(|(name, text)| keyfile(name, text))
                .collect(),
        )
    };
    (!files.is_empty()).then(|| Part::new(state.origin, files))
}

/// Renders the user's own keyfiles. They are a part of their own, because `diff` must mask them.
pub(super) fn render_own(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    let own = own::checked(machine, report);
    let last = own.values().max_by_key(|file| file.origin.layer)?;
    let files = own.iter().map(|(name, file)| keyfile(name, &file.value));
    Some(Part {
        provenance: Provenance::PassedThrough,
        ..Part::new(last.origin.at("network.keyfiles"), files)
    })
}

/// Returns the file from which NetworkManager reads the profile of this name.
pub(super) fn keyfile(name: &str, text: &str) -> ignition::types::File {
    let path = format!("/etc/NetworkManager/system-connections/{name}.nmconnection");
    // NetworkManager skips a keyfile that others can read.
    ignition::file(&path, 0o600, text.as_bytes())
}

/// Returns the generated keyfiles and the user's own, by file name.
pub(super) fn installer_keyfiles(
    machine: &ResolvedMachine,
    report: &mut Report,
) -> BTreeMap<String, String> {
    if let Some(os) = machine.host().flatcar() {
        report.add(os.error(
            Reason::InvalidNetwork,
            own::NO_KEYFILES,
            "use the kernel arguments",
        ));
    }
    let generated = generated(machine.host(), report)
        .into_iter()
        .flat_map(|(_, files)| files);
    let own = own::checked(machine, report)
        .iter()
        .map(|(name, file)| (name.clone(), file.value.clone()));
    generated
        .chain(own)
        .map(|(name, text)| (format!("{name}.nmconnection"), text))
        .collect()
}

/// Returns the arguments that give the NMState to the initramfs of the machine's operating system.
pub(super) fn kernel_arguments(
    machine: &ResolvedMachine,
    hostname: &str,
    report: &mut Report,
) -> Vec<String> {
    let host = machine.host();
    if host.is_flatcar() {
        let checked = checks::checked_state(host, report);
        own::checked(machine, report);
        return checked.map_or_else(Vec::new, |(state, _)| {
            flatcar_kargs::arguments(&state, hostname, report)
        });
    }
    let generated = generated(host, report);
    for file in own::checked(machine, report).values() {
        let message = "the kernel arguments leave out your own keyfiles";
        let hint = "if the fetch needs this one, give the installer the keyfiles";
        report.add(file.origin.warning(Reason::DoubtfulNetwork, message, hint));
    }
    let Some((state, files)) = generated else {
        return Vec::new();
    };
    kargs::arguments(&state, &files, hostname, report)
}

/// Returns the checked state, and the keyfiles that are generated from it.
fn generated(host: &HostSettings, report: &mut Report) -> Option<(NmState, Keyfiles)> {
    let (state, decoded) = checks::checked_state(host, report)?;
    let files = keyfiles::generate(&state, &decoded, report)?;
    for (name, file) in &host.network.keyfiles {
        if files.contains_key(name) {
            report.add(file.origin.error(
                Reason::InvalidNetwork,
                "network.nmstate writes a keyfile of this name too",
                "rename it, or set that interface's state to absent",
            ));
        }
    }
    Some((state, files))
}
