//! The rule about the kernel arguments of a machine that runs from memory.

use std::collections::HashSet;

use kindling_schemas::diagnostic::quoted;

use super::scene::{Finding, Scene};
use crate::entries::{EntryId, EntrySpace, wanted_arguments};
use crate::kernel_arguments::words;

/// Ignition cannot change the arguments of a live system, and fails if one that it wants is missing.
pub(super) fn missing_arguments(scene: &Scene) -> Vec<Finding> {
    let Some(host) = scene.target.host else {
        return Vec::new();
    };
    let Some(netboot) = host
        .netboot
        .as_ref()
        .filter(|it| it.install_device.is_none() && (it.kernel.is_some() || it.iso.is_some()))
    else {
        return Vec::new();
    };
    // The setting reaches a live CoreOS, and has a warning of its own on Flatcar.
    let setting = host.kernel_arguments.iter().map(|it| &it.value);
    let own = netboot.args.iter().flat_map(|it| &it.value);
    let given: HashSet<_> = setting.chain(own).flat_map(|it| words(it)).collect();
    wanted_arguments(scene.config)
        .iter()
        .filter(|item| words(item).any(|word| !given.contains(word)))
        .map(|item| Finding {
            entry: EntryId::new(EntrySpace::KernelArgument, item),
            field: "",
            message: format!(
                "a live system cannot be given {}, so Ignition would end the boot",
                quoted(item)
            ),
            hint: "move it to netboot.args, or set netboot.installDevice".into(),
        })
        .collect()
}
