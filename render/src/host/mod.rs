//! Turns a machine's merged settings into files, SSH keys and kernel arguments.
//!
//! Each setting is first checked, and only then written in one program's format.

pub mod early;
mod hostname;
mod identity;
pub(crate) mod join;
mod kernel;
mod kubeadm;
pub(crate) mod netboot;
mod network;
mod part;
mod provider_network;
mod proxy;
pub(crate) mod report;
mod ssh;
pub(crate) mod syntax;
#[cfg(test)]
mod testing;
mod time;
mod trust;

use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::types::File;
use kindling_schemas::resolve::{Report, ResolvedMachine};
use kindling_schemas::world::Identity;

pub(crate) use self::part::{Part, enabled_unit};
pub(crate) use self::provider_network::{keep_provider_network, keyfile_name};
pub use self::proxy::proxy_for_pointer;

/// Returns whether only a server knows what the file at this path holds. Elsewhere it has placeholders.
pub(crate) fn is_written_by_server(path: &str) -> bool {
    path.starts_with(report::FOLDER) && !path.ends_with("/send")
        || [kubeadm::CONFIG, crate::pool::KUBECONFIG].contains(&path)
}

/// Checks one setting and writes it. It returns `None` if no layer gives the setting.
type RenderSetting = fn(&ResolvedMachine, &mut Report) -> Option<Part>;

/// Every setting that adds one part to the config. Within a layer, they are merged in this order.
const SETTINGS: &[RenderSetting] = &[
    hostname::render,
    ssh::render,
    time::render,
    network::render,
    network::render_own,
    netboot::render,
    proxy::render,
    join::check,
    trust::render,
];

/// Returns the files that a live system needs in order to reach the network as the installed one will.
pub(crate) fn files_to_connect(machine: &ResolvedMachine, report: &mut Report) -> Vec<File> {
    let settings: [RenderSetting; 4] = [
        network::render,
        network::render_own,
        proxy::render,
        trust::render,
    ];
    let parts = settings.iter().filter_map(|render| render(machine, report));
    parts
        .flat_map(|part| crate::entries::files(&part.config).to_vec())
        .collect()
}

/// Renders every setting, and the identity. One that has an error yields no part.
pub(crate) fn render(
    machine: &ResolvedMachine,
    identity: Option<Identity<'_>>,
    problems: &mut Vec<Diagnostic>,
) -> Vec<Part> {
    let mut parts = Vec::new();
    for render in SETTINGS {
        let mut report = Report::default();
        parts.extend(render(machine, &mut report).filter(|_| !report.has_errors()));
        problems.extend(report.finish());
    }
    let mut report = Report::default();
    let arguments = kernel::render(machine, &mut report);
    parts.extend(arguments.into_iter().filter(|_| !report.has_errors()));
    problems.extend(report.finish());
    parts.extend(identity.and_then(|identity| identity::render(&identity, machine, problems)));
    parts
}
