//! Ignition's rules for a config. The verdict must be the one that a machine would reach.

mod check;
mod disks;
mod luks;
mod nodes;
mod resources;
mod unit_file;
mod units;
mod url;

pub(crate) use self::check::{Check, clean};
use ignition_config::v3_6::Config;

use super::at::At;
use super::spec::Spec;
use crate::Diagnostic;

/// Checks an upgraded or merged config.
pub fn validate(config: &Config) -> Vec<Diagnostic> {
    by_rules_of(Spec::LATEST, config)
}

/// Returns whether the text of a unit or a drop-in has an option under `[Install]`.
pub fn has_install_section(text: &str) -> bool {
    unit_file::has_install(text) == Ok(true)
}

/// Checks a config as Ignition checks one of this spec.
pub(super) fn by_rules_of(spec: Spec, config: &Config) -> Vec<Diagnostic> {
    let mut check = Check {
        spec,
        diagnostics: Vec::new(),
    };
    let root = At::Root;
    check.ignition(&config.ignition, &root.key("ignition"));
    if let Some(arguments) = &config.kernel_arguments {
        check.kernel_arguments(arguments, &root.key("kernelArguments"));
    }
    if let Some(passwd) = &config.passwd {
        check.passwd(passwd, &root.key("passwd"));
    }
    let units = config
        .systemd
        .as_ref()
        .map_or(&None, |systemd| &systemd.units);
    if let Some(storage) = &config.storage {
        let at = root.key("storage");
        check.nodes(storage, units, &at);
        check.disks(storage, &at);
        check.each(&storage.luks, &at.key("luks"), Check::luks);
    }
    check.units(units, &root.key("systemd.units"));
    check.diagnostics
}
