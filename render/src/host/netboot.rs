//! Checks the `netboot` setting. It adds nothing to the config, but its values go into iPXE scripts, the configs
//! of GRUB and isolinux, and systemd units, where each must stay text.

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::names::{self, normal_mac};
use kindling_schemas::resolve::network::{MAC_HINT, is_mac};
use kindling_schemas::resolve::{Given, Origin, Report, ResolvedMachine, ResolvedNetboot};
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Reason};
use url::Url;

use super::part::Part;
use super::syntax::{first_special, is_alphanumeric_or};
use crate::kernel_arguments::words;

/// The kernel's limit on x86 and arm64 is 2,048 bytes, and the script or the ISO has arguments of its own.
const MAX_ARGUMENT_BYTES: usize = 1536;
/// What iPXE, GRUB or isolinux takes as a variable, a quote, a comment or the end of a command.
const SPECIAL_IN_ARGUMENTS: &str = "\"#$&';<>\\`{|}";
/// The same for a URL, which GRUB never reads. So a query may have several parts.
const SPECIAL_IN_URLS: &str = "\"#$'<>\\`{|}";

/// What is wrong with a value, and the hint.
type Fault = (String, &'static str);

/// Checks the values that can be judged without the machine's other layers.
pub(crate) fn render(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    let host = machine.host();
    let netboot = host.netboot.as_ref()?;
    let mut check = |given: &Option<Given<String>>, rule: fn(&str) -> Option<Fault>| {
        if let Some(given) = given {
            add_fault(rule(&given.value), &given.origin, report);
        }
    };
    check(&netboot.mac_address, mac_fault);
    check(&netboot.kernel, image_fault);
    check(&netboot.rootfs, image_fault);
    check(&netboot.iso, iso_fault);
    check(&netboot.install_device, device_fault);
    check(&netboot.install_mirror, url_fault);
    for item in items(&netboot.initrd) {
        add_fault(image_fault(&item.value), &item.origin, report);
    }
    if host.is_flatcar() {
        for given in netboot.rootfs.iter().chain(&netboot.iso) {
            let hint =
                "remove it, or take it back with \"\"; Flatcar boots from kernel and initrd alone";
            let message = "only CoreOS has such an image";
            report.add(
                given
                    .origin
                    .error(Reason::UnsupportedOnFlatcar, message, hint),
            );
        }
    }
    check_arguments(&live_arguments(machine), report);
    None
}

/// Returns the problems that only all of a machine's layers together can show.
pub(crate) fn check_machine(inputs: &MachineInputs) -> Vec<Diagnostic> {
    let host = inputs.host();
    let Some(netboot) = &host.netboot else {
        return Vec::new();
    };
    if inputs.config.body.is_shared() {
        // A profile is meant for all its machines, so only the shared BootConfig's own setting is a mistake.
        let is_own = netboot.origin.object == inputs.config.object_ref();
        return Vec::from_iter(is_own.then(|| shared_error(netboot)));
    }
    let mut problems = Vec::new();
    let initrd = netboot.initrd.as_ref().map(|given| &given.origin);
    let rootfs = netboot.rootfs.as_ref().map(|given| &given.origin);
    if let Some(origin) = initrd.or(rootfs).filter(|_| netboot.kernel.is_none()) {
        let message = "no layer gives the kernel that this belongs to";
        problems.push(origin.error(Reason::InvalidNetboot, message, "add netboot.kernel"));
    }
    let is_flatcar = host.is_flatcar();
    problems.extend(missing_image(netboot, is_flatcar));
    // A machine that is given a host has the MAC addresses of that, though perhaps not yet.
    let has_host = inputs.config.meta.has_annotation(names::HOST_FOR);
    if let Some(kernel) = netboot.kernel.as_ref().filter(|_| netboot.iso.is_none())
        && !has_host
        && inputs.netboot_macs().is_empty()
    {
        let message = format!("no MAC address leads to {}", inputs.config.meta.key);
        let hint = "give it netboot.macAddress, or a macAddress in network.interfaces";
        problems.push(kernel.origin.warning(Reason::InvalidNetboot, message, hint));
    }
    if let Some(mirror) = netboot.install_mirror.as_ref().filter(|_| !is_flatcar) {
        let message = "CoreOS installs the image that it booted, and needs no mirror";
        let hint = "remove it, or set os to Flatcar";
        problems.push(mirror.origin.error(Reason::InvalidNetboot, message, hint));
    }
    if let Some(first) = host.kernel_arguments.first()
        && is_flatcar
        && netboot.install_device.is_none()
    {
        let message = "Flatcar keeps these on its disk, so a live boot fails on them";
        let hint = "move them to netboot.args, or set netboot.installDevice";
        problems.push(
            first
                .origin
                .warning(Reason::UnsupportedOnFlatcar, message, hint),
        );
    }
    problems
}

/// Returns a warning if the kernel would find no system to start.
fn missing_image(netboot: &ResolvedNetboot, is_flatcar: bool) -> Option<Diagnostic> {
    let kernel = netboot.kernel.as_ref()?;
    let has_rootfs = netboot.rootfs.is_some()
        || items(&netboot.args).any(|it| it.value.contains("coreos.live.rootfs_url="));
    let (message, hint) = match items(&netboot.initrd).count() {
        0 => (
            "no layer gives this kernel an initramfs",
            "add netboot.initrd",
        ),
        // CoreOS also takes its root filesystem as a second initrd.
        1 if !is_flatcar && !has_rootfs => (
            "no layer gives CoreOS its root filesystem",
            "add netboot.rootfs, or set os to Flatcar",
        ),
        _ => return None,
    };
    Some(kernel.origin.warning(Reason::InvalidNetboot, message, hint))
}

/// Returns the error for a shared BootConfig that is to boot by this setting.
pub(crate) fn shared_error(netboot: &ResolvedNetboot) -> Diagnostic {
    netboot.origin.error(
        Reason::InvalidNetboot,
        "a shared BootConfig stands for no one machine, so it cannot netboot",
        "give each machine a BootConfig of its own",
    )
}

/// Returns the arguments that the layers give the live kernel, one word each.
///
/// Ignition cannot change the arguments of a live CoreOS, and fails if one of `kernelArguments` is missing. So
/// those come first for a machine that is not installed.
pub(crate) fn live_arguments(machine: &ResolvedMachine) -> Vec<Given<String>> {
    let host = machine.host();
    let mut given = Vec::new();
    if !host.is_flatcar() && host.install_device().is_none() {
        given.extend_from_slice(&host.kernel_arguments);
    }
    given.extend(host.netboot.iter().flat_map(|it| items(&it.args)));
    given.iter().flat_map(each_word).collect()
}

/// Splits a value into its arguments. One with a control character stays whole, so that it is refused.
pub(crate) fn each_word(given: &Given<String>) -> Vec<Given<String>> {
    if given.value.contains(char::is_control) {
        return vec![given.clone()];
    }
    words(&given.value)
        .map(|word| given.origin.clone().gives(word.to_owned()))
        .collect()
}

/// Checks that each argument stays one word in every boot loader, and that the kernel can take them all.
pub(crate) fn check_arguments(arguments: &[Given<String>], report: &mut Report) {
    let mut length = 0;
    for Given { value, origin } in arguments {
        add_fault(argument_fault(value), origin, report);
        length += value.len() + 1;
        if length > MAX_ARGUMENT_BYTES {
            let message =
                format!("the live kernel's arguments pass the limit of {MAX_ARGUMENT_BYTES} bytes");
            report.add(origin.error(Reason::LimitExceeded, message, "remove some"));
            return;
        }
    }
}

fn items(list: &Option<Given<Vec<String>>>) -> impl Iterator<Item = Given<String>> {
    list.iter()
        .flat_map(|list| list.origin.clone().gives_each(list.value.iter().cloned()))
}

fn add_fault(fault: Option<Fault>, origin: &Origin, report: &mut Report) {
    if let Some((message, hint)) = fault {
        report.add(origin.error(Reason::InvalidNetboot, message, hint));
    }
}

fn argument_fault(word: &str) -> Option<Fault> {
    if let Some(c) = first_special(word, SPECIAL_IN_ARGUMENTS) {
        let message =
            format!("holds {c:?}, which a boot loader would not pass on to the live kernel");
        return Some((message, "write the argument without it"));
    }
    let (message, hint) = match word.split('=').next() {
        Some("initrd") => (
            "would replace the initramfs that holds the pointer",
            "list the image in netboot.initrd",
        ),
        Some("coreos.inst.install_dev") => (
            "would wipe the disk at every boot, since Kindling would not learn of the install",
            "set netboot.installDevice",
        ),
        _ if word.starts_with('-') => (
            "starts with a hyphen, so it is not an argument of the kernel",
            "remove it",
        ),
        _ => return None,
    };
    Some((message.into(), hint))
}

fn mac_fault(text: &str) -> Option<Fault> {
    let mac = normal_mac(text);
    if is_mac(&mac, 6) && mac != "00:00:00:00:00:00" {
        return None;
    }
    Some((format!("{} is not a MAC address", quoted(text)), MAC_HINT))
}

fn image_fault(text: &str) -> Option<Fault> {
    if text.contains("://") {
        url_fault(text)
    } else {
        path_fault(text)
    }
}

fn iso_fault(text: &str) -> Option<Fault> {
    if text.contains("://") {
        let message = "is a URL, but Kindling must read the ISO itself";
        return Some((
            message.into(),
            "put the file under --assets, and give its path there",
        ));
    }
    path_fault(text)
}

/// No message quotes the URL, since it may hold a password.
fn url_fault(text: &str) -> Option<Fault> {
    if let Some(c) = first_special(text, SPECIAL_IN_URLS) {
        let message = format!("holds {c:?}, which would not stay a part of the URL");
        return Some((message, "percent-encode it"));
    }
    let rest = text
        .strip_prefix("http://")
        .or(text.strip_prefix("https://"));
    if rest.is_some_and(|rest| !rest.starts_with('/')) && Url::parse(text).is_ok() {
        return None;
    }
    Some((
        "is not an http or https URL".into(),
        "write it as http://HOST/PATH",
    ))
}

/// The characters that are allowed need no escape in a URL.
fn path_fault(text: &str) -> Option<Fault> {
    if is_plain_path(text, "-_.+~@=") {
        return None;
    }
    Some((
        format!("{} is not a plain path under --assets", quoted(text)),
        "write it as fcos/kernel: relative, of letters, digits and -_.+~@=, with no part that is empty or starts with a dot",
    ))
}

fn device_fault(text: &str) -> Option<Fault> {
    let name = text.strip_prefix("/dev/");
    if name.is_some_and(|name| is_plain_path(name, "-_.+:@=")) {
        return None;
    }
    Some((
        format!("{} is not a plain path under /dev", quoted(text)),
        "name a whole disk, as in /dev/sda or /dev/disk/by-id/wwn-0x5000c500a1b2c3d4",
    ))
}

fn is_plain_path(text: &str, punctuation: &str) -> bool {
    text.split('/').all(|part| {
        !part.is_empty() && !part.starts_with('.') && is_alphanumeric_or(part, punctuation)
    })
}
