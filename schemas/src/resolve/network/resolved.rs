//! The merged `network` setting.

use std::collections::BTreeMap;

use super::entry::StateEntry;
use super::links::{self, MatchList};
use super::merge;
use super::state::NmState;
use crate::Diagnostic;
use crate::kinds::settings::InterfaceMatch;
use crate::resolve::layer::SettingsLayer;
use crate::resolve::{Given, Report};

/// The network of all layers, merged.
pub struct ResolvedNetwork {
    /// The NMState, with `network.interfaces` applied. It is `None` if no layer gives either, or if it passes a
    /// limit.
    pub state: Option<NmState>,
    /// The user's own keyfiles, by name without the extension. A later layer's text replaces an earlier one's,
    /// and an empty one removes it.
    pub keyfiles: BTreeMap<String, Given<String>>,
    /// What could not be merged.
    pub problems: Vec<Diagnostic>,
    /// The addresses in `network.interfaces`, which are the machine's whether or not the state uses them.
    pub(in crate::resolve) matched_macs: Vec<Given<String>>,
}

impl ResolvedNetwork {
    pub(in crate::resolve) fn merge(layers: &[SettingsLayer]) -> Self {
        let mut report = Report::default();
        let lists = links::match_lists(layers);
        let state = merged_state(layers, &lists, &mut report).unwrap_or_else(|error| {
            report.add(error);
            None
        });
        let mut keyfiles = BTreeMap::new();
        for (name, file) in layers.iter().flat_map(keyfiles_of) {
            keyfiles.insert(name.to_owned(), file.origin.gives(file.value.to_owned()));
        }
        keyfiles.retain(|_, file| !file.value.is_empty());
        let mac_of = |nic: &Given<&InterfaceMatch>| {
            nic.origin
                .join("macAddress")
                .gives(nic.value.mac_address.clone())
        };
        Self {
            state,
            keyfiles,
            problems: report.finish(),
            matched_macs: lists.iter().flatten().map(mac_of).collect(),
        }
    }

    /// Returns the interfaces of the NMState, if there is one.
    pub fn interfaces(&self) -> &[StateEntry] {
        self.state.as_ref().map_or(&[], |state| &state.interfaces)
    }
}

/// The error is that of a limit, past which merging stops.
fn merged_state(
    layers: &[SettingsLayer],
    lists: &[MatchList<'_>],
    report: &mut Report,
) -> Result<Option<NmState>, Diagnostic> {
    let Some(mut state) = merge::merge(layers, report)? else {
        return Ok(None);
    };
    super::pools::add_interfaces(&mut state, layers);
    links::complete(&mut state, lists, report);
    state.check_length(&state.origin)?;
    Ok(Some(state))
}

/// Returns the keyfiles that one layer gives, each with its name less the extension.
pub fn keyfiles_of(layer: &SettingsLayer) -> impl Iterator<Item = (&str, Given<&str>)> {
    layer
        .settings()
        .network
        .iter()
        .flat_map(|network| network.keyfiles.iter().flatten())
        .map(|(key, text)| {
            let name = key.strip_suffix(".nmconnection").unwrap_or(key);
            (
                name,
                layer
                    .origin
                    .at("network.keyfiles")
                    .join(key)
                    .gives(text.as_str()),
            )
        })
}
