//! `boot_device`: a mirrored boot disk and an encrypted root filesystem.

use itertools::Itertools;
use serde_json::{Value, json};

use super::context::Context;
use super::merge;
use super::node::Node;
use super::version::Feature;
use crate::diagnostic::quoted;
use crate::ignition::Spec;
use crate::{Diagnostic, Reason};

/// Each device stands for a disk, four partitions and a filesystem.
const MAX_MIRROR_DEVICES: usize = 64;

/// A partition's label before its number, its size in MiB and its type.
type Partition = (&'static str, u32, &'static str);

const BIOS: Partition = ("bios", 1, "21686148-6449-6E6F-744E-656564454649");
const ESP: Partition = ("esp", 127, "C12A7328-F81F-11D2-BA4B-00A0C93EC93B");
const PREP: Partition = ("prep", 4, "9E1A2D38-C612-4316-AA26-8B49521E5A8B");
const RESERVED: Partition = ("reserved", 1, "8DA63339-0007-60C0-C436-083AC8230908");

#[derive(Clone, Copy)]
enum Layout {
    /// The partitions that come before `boot` and `root` on each disk of a mirror.
    Mirrorable([Partition; 2]),
    /// How the name of the boot disk starts, and the number of its root partition, if it is not found by label.
    S390x(Option<(&'static str, u8)>),
}

/// The first is the default.
const LAYOUTS: [(&str, Layout); 6] = [
    ("x86_64", Layout::Mirrorable([BIOS, ESP])),
    ("aarch64", Layout::Mirrorable([RESERVED, ESP])),
    ("ppc64le", Layout::Mirrorable([PREP, RESERVED])),
    ("s390x-eckd", Layout::S390x(Some(("/dev/dasd", 2)))),
    ("s390x-zfcp", Layout::S390x(Some(("/dev/sd", 4)))),
    ("s390x-virt", Layout::S390x(None)),
];

pub(super) fn expand(root: &mut Node, context: &mut Context) {
    let Some(boot) = root.take("boot_device") else {
        return;
    };
    let checked = layout(&boot, context).and_then(|layout| {
        check_mirror(&boot, layout, context)?;
        check_luks(&boot, layout, context)?;
        Ok(layout)
    });
    let layout = match checked {
        Ok(layout) => layout,
        Err(error) => return context.report(error),
    };
    let mut generated = root.empty_object();
    let mut device = None;
    if let (Some(mirror), Layout::Mirrorable(partitions)) = (boot.get("mirror"), layout) {
        add_mirror(mirror, partitions, &mut generated);
        device = Some("/dev/md/md-root");
    }
    if let Some(luks) = boot.get("luks").filter(|luks| is_encrypted(luks)) {
        let encrypted = match layout {
            Layout::S390x(Some((_, number))) => format!("{}{number}", luks.text("device")),
            _ => device.unwrap_or("/dev/disk/by-partlabel/root").into(),
        };
        generated.push("storage.luks", volume(luks, &encrypted));
        device = Some("/dev/mapper/root");
    }
    let Some(device) = device else {
        return;
    };
    let filesystem = boot.generate(filesystem(device, "xfs", "root"));
    generated.push("storage.filesystems", filesystem);
    if !context.has(Feature::Since(Spec::V3_3)) {
        // Before spec 3.3 a level cannot be absent, so an array of the user's does not inherit one.
        for array in root.items_mut("storage.raid") {
            if !array.has("level") {
                let origin = array.origin_of("level").into();
                let empty = array.generate("");
                array.set("level", Node { origin, ..empty });
            }
        }
    }
    merge::under(root, generated);
}

fn layout(boot: &Node, context: &Context) -> Result<Layout, Diagnostic> {
    let name = boot.get("layout").map_or(LAYOUTS[0].0, |it| it.text(""));
    let known = LAYOUTS.iter().filter(|(_, layout)| {
        matches!(layout, Layout::Mirrorable(_)) || context.has(Feature::S390x)
    });
    if let Some((_, layout)) = known.clone().find(|(known, _)| *known == name) {
        return Ok(*layout);
    }
    let message = format!("{} has no layout {}", context.version, quoted(name));
    let hint = format!("write one of {}", known.map(|(name, _)| name).join(", "));
    Err(boot.error(Reason::InvalidValue, "layout", message, hint))
}

fn check_mirror(boot: &Node, layout: Layout, context: &mut Context) -> Result<(), Diagnostic> {
    let (field, message, hint) = match boot.items("mirror.devices").len() {
        0 => return Ok(()),
        count if !(2..=MAX_MIRROR_DEVICES).contains(&count) => (
            "mirror.devices",
            format!("a mirror takes from 2 to {MAX_MIRROR_DEVICES} devices"),
            "list each disk of the mirror, or remove it",
        ),
        _ if matches!(layout, Layout::S390x(_)) => (
            "layout",
            "the boot disk of s390x cannot be mirrored".into(),
            "remove the mirror",
        ),
        _ if boot.has("layout") => return Ok(()),
        _ => {
            let message = "the mirror has no layout, and the default suits only x86_64";
            let hint = "set boot_device.layout to x86_64, aarch64 or ppc64le";
            if context.has(Feature::StrictBootDevice) {
                return Err(boot.error(Reason::MissingField, "mirror", message, hint));
            }
            context.report(boot.warning(Reason::MissingField, "mirror", message, hint));
            return Ok(());
        }
    };
    Err(boot.error(Reason::InvalidRaid, field, message, hint))
}

fn check_luks(boot: &Node, layout: Layout, context: &Context) -> Result<(), Diagnostic> {
    let error = |field, message: &str, hint: &str| {
        Err(boot.error(Reason::InvalidLuks, field, message, hint))
    };
    let device = boot.text("luks.device");
    if let Layout::S390x(Some((prefix, _))) = layout {
        let stem = device.strip_suffix(|letter: char| letter.is_ascii_lowercase());
        if !stem.is_some_and(|stem| stem.ends_with(prefix)) {
            let hint = format!("set boot_device.luks.device to a disk such as {prefix}a");
            return error("layout", "this layout needs the boot disk's name", &hint);
        }
    }
    let Some(luks) = boot.get("luks") else {
        return Ok(());
    };
    if luks.is_true("cex.enabled") {
        if !matches!(layout, Layout::S390x(_)) {
            let field = if boot.has("layout") {
                "layout"
            } else {
                "luks.cex"
            };
            let hint = "set boot_device.layout to s390x-eckd, s390x-zfcp or s390x-virt";
            return error(field, "only s390x has CEX cards", hint);
        }
        if uses_clevis(luks) {
            return error("luks", "cex excludes tang and tpm2", "keep one of them");
        }
    }
    if context.has(Feature::StrictBootDevice) && !device.is_empty() && !is_encrypted(luks) {
        let message = "there is a device, but no way to unlock it";
        return error("luks", message, "set tang, tpm2 or cex");
    }
    Ok(())
}

fn uses_clevis(luks: &Node) -> bool {
    luks.is_true("tpm2") || luks.has("tang")
}

fn is_encrypted(luks: &Node) -> bool {
    uses_clevis(luks) || luks.is_true("cex.enabled")
}

fn add_mirror(mirror: &Node, firmware: [Partition; 2], generated: &mut Node) {
    let devices = mirror.items("devices");
    for (device, number) in devices.iter().zip(1..) {
        let [first, second] = firmware.map(|(name, size, guid)| {
            json!({"label": format!("{name}-{number}"), "sizeMiB": size, "typeGuid": guid})
        });
        let boot = json!({"label": format!("boot-{number}"), "sizeMiB": 384});
        let root = json!({"label": format!("root-{number}")});
        let disk = json!({
            "device": device.text(""),
            "wipeTable": true,
            "partitions": [first, second, boot, root],
        });
        generated.push("storage.disks", device.generate(disk));
        if firmware.contains(&ESP) {
            let esp = filesystem(&by_label("esp", number), "vfat", &format!("esp-{number}"));
            generated.push("storage.filesystems", device.generate(esp));
        }
    }
    let members = |name| Vec::from_iter((1..=devices.len()).map(|number| by_label(name, number)));
    // With the superblock at the end of the partition, GRUB can read it without knowing RAID.
    let arrays = json!([
        {"name": "md-boot", "level": "raid1", "devices": members("boot"), "options": ["--metadata=1.0"]},
        {"name": "md-root", "level": "raid1", "devices": members("root")},
    ]);
    generated.set("storage.raid", mirror.generate(arrays));
    let boot = filesystem("/dev/md/md-boot", "ext4", "boot");
    generated.push("storage.filesystems", mirror.generate(boot));
}

fn by_label(name: &str, number: usize) -> String {
    format!("/dev/disk/by-partlabel/{name}-{number}")
}

fn filesystem(device: &str, format: &str, label: &str) -> Value {
    json!({"device": device, "format": format, "label": label, "wipeFilesystem": true})
}

fn volume(luks: &Node, device: &str) -> Node {
    let mut volume = luks.generate(json!({
        "name": "root", "label": "luks-root", "device": device, "wipeVolume": true,
    }));
    volume.copy("discard", luks.get("discard"));
    if luks.is_true("cex.enabled") {
        volume.copy("cex", luks.get("cex"));
    } else {
        volume.set("clevis", luks.empty_object());
        for key in ["tang", "threshold", "tpm2"] {
            volume.copy(&format!("clevis.{key}"), luks.get(key));
        }
    }
    volume
}
