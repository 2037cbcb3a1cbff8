//! Disks, partitions, RAID arrays and filesystems.

use std::collections::{HashMap, HashSet};

use ignition_config::v3_6::{Disk, Filesystem, Partition, Raid, Storage};

use super::check::{Check, filled, items, text};
use crate::Reason;
use crate::diagnostic::quoted;
use crate::ignition::at::At;
use crate::ignition::spec::Spec;

/// Each format, with the longest label that it takes.
const FORMATS: [(&str, usize); 5] = [
    ("ext4", 16),
    ("btrfs", 256),
    ("xfs", 12),
    ("swap", 15),
    ("vfat", 11),
];

impl Check {
    pub(super) fn disks(&mut self, storage: &Storage, at: &At) {
        self.each(&storage.disks, &at.key("disks"), Self::disk);
        self.each(&storage.raid, &at.key("raid"), Self::raid);
        let disks: HashMap<_, _> = items(&storage.disks)
            .iter()
            .map(|disk| (&disk.device, disk))
            .collect();
        self.each(
            &storage.filesystems,
            &at.key("filesystems"),
            |check, filesystem, at| {
                check.filesystem(filesystem, at);
                if let Some(disk) = disks.get(&filesystem.device) {
                    check.whole_disk_filesystem(filesystem, disk, &at.key("device"));
                }
            },
        );
    }

    fn disk(&mut self, disk: &Disk, at: &At) {
        self.path(&disk.device, &at.key("device"));
        let partitions = items(&disk.partitions);
        let at = at.key("partitions");
        self.each(&disk.partitions, &at, Self::partition);
        if disk.device.is_empty() {
            return;
        }
        let mut labels = HashSet::new();
        if let Some(i) = partitions
            .iter()
            .position(|entry| entry.label.as_ref().is_some_and(|l| !labels.insert(l)))
        {
            self.error(
                Reason::Duplicate,
                &at.index(i),
                "an earlier partition has the same label",
                "change one of them",
            );
        }
        if let Some((first, met)) = overlap(partitions) {
            let message = format!(
                "it overlaps partitions[{first}] of {}",
                quoted(&disk.device)
            );
            self.error(
                Reason::InvalidPartition,
                &at.index(met),
                message,
                "change startMiB or sizeMiB",
            );
        }
    }

    fn partition(&mut self, partition: &Partition, at: &At) {
        let Partition {
            label,
            guid,
            type_guid,
            start_mib,
            size_mib,
            ..
        } = partition;
        let described = label.is_some()
            || filled(guid)
            || filled(type_guid)
            || start_mib.or(*size_mib).is_some();
        if partition.should_exist == Some(false) && described {
            let message = "a partition that should not exist has a label, start, size or GUID";
            self.conflict(at, message, "name it by its number alone");
        }
        if partition.number.unwrap_or(0) == 0 && label.is_none() {
            self.missing(
                at,
                "the partition has neither a number nor a label",
                "give one of them",
            );
        }
        self.label_length(label, 36, "partition", at);
        if text(label).contains(':') {
            self.error(
                Reason::InvalidLabel,
                &at.key("label"),
                format!("{} has a colon", quoted(text(label))),
                "remove it",
            );
        }
        for (key, guid) in [("guid", guid), ("typeGuid", type_guid)] {
            if filled(guid) && !is_guid(text(guid)) {
                let message = format!("{} is not a GUID", quoted(text(guid)));
                self.error(
                    Reason::InvalidPartition,
                    &at.key(key),
                    message,
                    "write hex digits in groups of 8-4-4-4-12",
                );
            }
        }
    }

    fn raid(&mut self, raid: &Raid, at: &At) {
        let level = text(&raid.level);
        match (level, level.strip_prefix("raid").unwrap_or(level)) {
            ("linear" | "stripe", _) | (_, "0") if raid.spares.unwrap_or(0) != 0 => {
                self.conflict(
                    &at.key("level"),
                    format!("level {level} cannot have spares"),
                    "remove spares",
                );
            }
            ("linear" | "stripe" | "mirror", _) | (_, "0" | "1" | "4" | "5" | "6" | "10") => {}
            _ => {
                let hint = "use linear, raid0, raid1, raid4, raid5, raid6 or raid10";
                self.error(
                    Reason::InvalidRaid,
                    &at.key("level"),
                    format!("{} is not a RAID level", quoted(level)),
                    hint,
                );
            }
        }
        let at = at.key("devices");
        if items(&raid.devices).is_empty() {
            self.missing(
                &at,
                format!("the array {} has no devices", quoted(&raid.name)),
                "list them",
            );
        }
        self.each(&raid.devices, &at, |check, device, at| {
            check.path(device, at)
        });
    }

    fn filesystem(&mut self, filesystem: &Filesystem, at: &At) {
        let Filesystem {
            label,
            path,
            uuid,
            options,
            mount_options,
            ..
        } = filesystem;
        self.path(&filesystem.device, &at.key("device"));
        if filled(path) {
            self.path(text(path), &at.key("path"));
        }
        match text(&filesystem.format) {
            "" => {
                let has_options = [options, mount_options]
                    .into_iter()
                    .any(|list| !items(list).is_empty());
                if has_options
                    || [path, label, uuid].into_iter().any(filled)
                    || filesystem.wipe_filesystem == Some(true)
                {
                    let message =
                        format!("{} has settings but no format", quoted(&filesystem.device));
                    self.missing(&at.key("format"), message, "give one, such as xfs or ext4");
                }
                if filled(label) {
                    self.conflict(
                        &at.key("label"),
                        "a label needs a format",
                        "give a format, or remove the label",
                    );
                }
            }
            "none" if self.spec >= Spec::V3_3 => {}
            format => match FORMATS.iter().find(|(known, _)| *known == format) {
                Some(&(_, limit)) => self.label_length(label, limit, format, at),
                None => {
                    let message =
                        format!("{} is not a format of spec {}", quoted(format), self.spec);
                    let hint = "use ext4, btrfs, xfs, swap, vfat or, from spec 3.3.0, none";
                    self.error(Reason::InvalidFilesystem, &at.key("format"), message, hint);
                }
            },
        }
    }

    fn whole_disk_filesystem(&mut self, filesystem: &Filesystem, disk: &Disk, at: &At) {
        let (effect, hint) = if !items(&disk.partitions).is_empty() {
            (
                "overwrites that disk's partitions",
                "name a partition as the device",
            )
        } else if disk.wipe_table == Some(true) && filesystem.wipe_filesystem != Some(true) {
            (
                "is wiped by that disk's wipeTable",
                "set wipeFilesystem, or remove wipeTable",
            )
        } else {
            return;
        };
        self.warn(
            Reason::DataOverwritten,
            at,
            format!("the filesystem on {} {effect}", quoted(&disk.device)),
            hint,
        );
    }
}

fn is_guid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

/// Returns the first partition that overlaps another, and the first that it overlaps.
fn overlap(partitions: &[Partition]) -> Option<(usize, usize)> {
    let mut spans: Vec<(i64, i64, usize)> = partitions
        .iter()
        .enumerate()
        .filter_map(|(i, partition)| {
            let start = partition.start_mib.filter(|start| *start != 0)?;
            Some((
                start,
                start.saturating_add(partition.size_mib?.max(1) - 1),
                i,
            ))
        })
        .collect();
    spans.sort_unstable();
    let mut reach = None;
    let meeting = spans.iter().enumerate().filter(|&(n, &(start, end, _))| {
        let meets = reach >= Some(start) || spans.get(n + 1).is_some_and(|next| next.0 <= end);
        reach = reach.max(Some(end));
        meets
    });
    let &(start, end, first) = meeting.map(|(_, span)| span).min_by_key(|span| span.2)?;
    let met = spans
        .iter()
        .filter(|other| other.2 != first && other.0 <= end && start <= other.1);
    Some((first, met.map(|other| other.2).min()?))
}
