//! Warnings about partitions that do not fit the disk image of CoreOS.

use std::collections::HashSet;

use super::context::Context;
use super::node::Node;
use super::version::Feature;
use crate::Reason;

/// The labels and numbers of the image's own partitions.
const RESERVED: [(&str, i64); 5] = [
    ("BIOS-BOOT", 1),
    ("PowerPC-PReP-boot", 1),
    ("EFI-SYSTEM", 2),
    ("boot", 3),
    ("root", 4),
];
const MIN_ROOT_MIB: i64 = 8192;
const BOOT_DISK: &str = "/dev/disk/by-id/coreos-boot-disk";

/// Checks the partitions as they were written, and drops `number: 0`, which means the next free one.
pub(super) fn check_input(root: &mut Node, context: &mut Context) {
    let mirrored: HashSet<_> = root
        .items("boot_device.mirror.devices")
        .iter()
        .map(|device| device.text("").to_owned())
        .collect();
    for disk in root.items_mut("storage.disks") {
        let device = disk.text("device");
        let needs_numbers = context.has(Feature::UnnumberedPartitionWarning)
            && !(disk.is_true("wipeTable") || device == BOOT_DISK || mirrored.contains(device));
        let partitions = disk.items_mut("partitions").iter_mut();
        for partition in partitions.filter(|partition| partition.int("number") == 0) {
            partition.take("number");
            if needs_numbers && partition.has("label") {
                context.report(partition.warning(
                    Reason::InvalidPartition,
                    "number",
                    "a partition is not reused by its label, so each install would add another",
                    "give it a number, or set wipe_table",
                ));
            }
        }
    }
}

pub(super) fn check_result(root: &Node, context: &mut Context) {
    for disk in root.items("storage.disks") {
        let partitions = disk.items("partitions");
        let is_unplaced = |partition: &Node| partition.int("startMiB") == 0;
        let unplaced = partitions.iter().filter(|it| is_unplaced(it)).count();
        for partition in partitions {
            if context.has(Feature::RootSizeWarning) && partition.text("label") == "root" {
                let others_unplaced = unplaced > usize::from(is_unplaced(partition));
                check_root(partition, others_unplaced, context);
            }
            if context.has(Feature::ReservedLabelWarning) && !disk.is_true("wipeTable") {
                check_number(partition, context);
            }
        }
    }
}

fn check_root(partition: &Node, others_unplaced: bool, context: &mut Context) {
    let (field, message) = match partition.int("sizeMiB") {
        0 if others_unplaced => ("label", "another partition leaves root no room to grow"),
        1..MIN_ROOT_MIB => ("sizeMiB", "the root partition is too small for CoreOS"),
        _ => return,
    };
    let hint = format!("give root a size_mib of at least {MIN_ROOT_MIB}");
    context.report(partition.warning(Reason::InvalidPartition, field, message, hint));
}

fn check_number(partition: &Node, context: &mut Context) {
    for (label, number) in RESERVED {
        if partition.text("label") == label && partition.int("number") != number {
            let message = format!("the image has {label} as partition {number}");
            let hint = format!("set number to {number}, or use another label");
            context.report(partition.warning(Reason::InvalidPartition, "label", message, hint));
        }
    }
}
