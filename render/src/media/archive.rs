//! A machine's cpio archive, which the kernel unpacks over the live image's initramfs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use kindling_schemas::ignition::{self, types::File};
use kindling_schemas::report::ReportTarget;
use kindling_schemas::resolve::Report;
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Reason};

use super::arguments::{check_settings, errors_among};
use super::install::Install;
use crate::host;

const KEYFILES: &str = "/etc/NetworkManager/system-connections/";
const NETWORKD_FILES: &str = "/etc/systemd/network/";

const DIRECTORY: u32 = 0o040_755;
const PRIVATE_FILE: u32 = 0o100_600;
/// systemd-networkd does not run as root.
const PUBLIC_FILE: u32 = 0o100_644;

/// The mode and contents of each member, by its path with no leading slash.
type Members = BTreeMap<String, (u32, Vec<u8>)>;

/// Returns the machine's archive as gzip, or the errors. The same inputs give the same bytes.
///
/// It holds the pointer and the early network. With `netboot.installDevice`, the pointer is inside a config that
/// installs the system and then tells `report` so.
pub fn archive(
    inputs: &MachineInputs,
    pointer: &str,
    report: Option<&ReportTarget>,
) -> Result<Vec<u8>, Vec<Diagnostic>> {
    check_settings(inputs)?;
    let machine = inputs.resolved();
    let mut problems = Report::default();
    let files = host::files_to_connect(machine, &mut problems);
    errors_among(problems.finish())?;

    let host = machine.host();
    let (config_path, mut members) = if host.is_flatcar() {
        let network = moved(&files, NETWORKD_FILES, "etc/systemd/network", PUBLIC_FILE)?;
        ("usr/share/oem/config.ign", network)
    } else {
        let network = moved(
            &files,
            KEYFILES,
            "etc/coreos-firstboot-network",
            PRIVATE_FILE,
        )?;
        ("config.ign", network)
    };
    let config = match host.install_device() {
        None => pointer.to_owned(),
        Some(device) => {
            let message = "the installer has no address to report to yet";
            let hint = "wait for the controller to write the BootConfig's status";
            let install = Install {
                inputs,
                device: &device.value,
                pointer,
                target: report
                    .ok_or_else(|| vec![device.origin.error(Reason::NotReady, message, hint)])?,
                has_network: !members.is_empty(),
            };
            install.live_config(files)?
        }
    };
    members.insert(config_path.into(), (PRIVATE_FILE, config.into_bytes()));
    pack(members).map_err(|error| {
        let message = format!("cannot make the archive: {error}");
        let problem = Diagnostic::error(Reason::InternalError, "", message, "report this as a bug");
        vec![problem.of(&inputs.config)]
    })
}

/// Returns the files of one folder of the host, as members of a folder of the archive.
fn moved(files: &[File], from: &str, to: &str, mode: u32) -> Result<Members, Vec<Diagnostic>> {
    let mut members = Members::new();
    for file in files {
        if let (Some(name), Some(contents)) = (file.path.strip_prefix(from), &file.contents) {
            let bytes = ignition::decode(contents).map_err(|problem| vec![problem])?;
            members.insert(format!("{to}/{name}"), (mode, bytes.unwrap_or_default()));
        }
    }
    Ok(members)
}

/// Writes the members in the newc format. The kernel skips a file unless its folders come before it.
fn pack(mut members: Members) -> io::Result<Vec<u8>> {
    let folders = Vec::from_iter(members.keys().flat_map(|path| {
        path.match_indices('/')
            .map(|(end, _)| (path[..end].to_owned(), (DIRECTORY, Vec::new())))
    }));
    members.extend(folders);
    let mut plain = Vec::new();
    for (inode, (path, (mode, contents))) in (1..).zip(members) {
        let length = u32::try_from(contents.len()).map_err(io::Error::other)?;
        let header = cpio::NewcBuilder::new(&path).ino(inode).mode(mode);
        let mut member = header.write(&mut plain, length);
        member.write_all(&contents)?;
        member.finish()?;
    }
    cpio::newc::trailer(&mut plain)?;
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    gzip.write_all(&plain)?;
    gzip.finish()
}
