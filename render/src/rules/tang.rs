//! The rule about a root filesystem that is unlocked over a static network.

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::ignition::types::{Luks, Storage};

use super::scene::{Finding, Scene};
use crate::entries::{EntryId, EntrySpace, has_items, wanted_arguments};
use crate::kernel_arguments::all_words;

/// Returns whether these kernel arguments configure the network of the initramfs.
pub(super) fn sets_ip(arguments: &[String]) -> bool {
    all_words(arguments).any(|word| word.starts_with("ip="))
}

/// Other volumes are unlocked later, when the machine's own network is up.
pub(super) fn unreachable(scene: &Scene) -> Vec<Finding> {
    let volume = scene
        .config
        .storage
        .as_ref()
        .and_then(root_with_tang)
        .filter(|_| {
            !scene.operator_sets_ip
                && !sets_ip(wanted_arguments(scene.config))
                && scene
                    .target
                    .host
                    .is_some_and(|host| !host.claimed_addresses().is_empty())
        });
    Vec::from_iter(volume.map(|volume| Finding {
        entry: EntryId::new(EntrySpace::Luks, &volume.name),
        field: "",
        message: format!(
            "from the second boot the initramfs has no static address and tries DHCP, so it may not reach Tang to unlock {}",
            quoted(&volume.name)
        ),
        hint: "put the ip= arguments that `kindling kargs` prints into kernelArguments".into(),
    }))
}

fn root_with_tang(storage: &Storage) -> Option<&Luks> {
    let mut filesystems = storage.filesystems.iter().flatten();
    let root = filesystems.find(|it| matches!(it.label.as_deref(), Some("root" | "ROOT")))?;
    let name = ["/dev/mapper/", "/dev/disk/by-id/dm-name-"]
        .iter()
        .find_map(|directory| root.device.strip_prefix(directory))?;
    let volume = storage.luks.iter().flatten().find(|it| it.name == name)?;
    let clevis = volume.clevis.as_ref()?;
    let needs_network = clevis.custom.as_ref().and_then(|it| it.needs_network);
    (has_items(&clevis.tang) || needs_network == Some(true)).then_some(volume)
}
