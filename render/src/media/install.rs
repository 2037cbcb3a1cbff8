//! The config of a live system that installs to a disk, reports that it has, and reboots.
//!
//! The device, the mirror and the arguments have been checked, so they need no quoting here.

use kindling_schemas::Diagnostic;
use kindling_schemas::ignition::types::{File, Unit};
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::report::{ReportTarget, Stage};
use kindling_schemas::world::MachineInputs;
use serde_json::json;

use super::arguments::{checked_words, flatcar_network};
use crate::entries::{config_of, units_mut};
use crate::host::{enabled_unit, report};

const COREOS_POINTER: &str = "/etc/coreos/dest.ign";
const FLATCAR_POINTER: &str = "/etc/kindling/dest.ign";
const FLATCAR_GRUB: &str = "/etc/kindling/grub.cfg";

/// One machine's install.
pub(super) struct Install<'a> {
    pub(super) inputs: &'a MachineInputs,
    pub(super) device: &'a str,
    pub(super) pointer: &'a str,
    pub(super) target: &'a ReportTarget,
    /// Whether the machine has network files of its own.
    pub(super) has_network: bool,
}

impl Install<'_> {
    /// Returns the live system's Ignition config, which also writes `files`.
    pub(super) fn live_config(&self, mut files: Vec<File>) -> Result<String, Vec<Diagnostic>> {
        let unit = if self.inputs.host().is_flatcar() {
            self.flatcar(&mut files)?
        } else {
            self.coreos(&mut files)
        };
        files.extend(report::files(Stage::Installed, self.target));
        let mut config = config_of(files);
        units_mut(&mut config).push(unit);
        Ok(ignition::downgrade(&config, Spec::V3_2)?.to_string())
    }

    /// CoreOS runs its installer when `installer.d` has a file, and reboots after `coreos-installer.target`.
    fn coreos(&self, files: &mut Vec<File>) -> Unit {
        // The installer reads YAML, of which JSON is a subset.
        let installer = json!({
            "dest-device": self.device,
            "ignition-file": COREOS_POINTER,
            "copy-network": self.has_network,
        });
        files.extend([
            ignition::file(COREOS_POINTER, 0o600, self.pointer.as_bytes()),
            ignition::file(
                "/etc/coreos/installer.d/0000-kindling.yaml",
                0o600,
                format!("{installer:#}\n").as_bytes(),
            ),
        ]);
        let contents = format!(
            "[Unit]
Description=Tell Kindling that the disk is written
Requires=coreos-installer.service
Wants=network-online.target
After=coreos-installer.service network-online.target
Before=coreos-installer.target

[Service]
Type=oneshot
RemainAfterExit=yes
StandardOutput=journal+console
ExecStart={}

[Install]
RequiredBy=coreos-installer.target
",
            report::COMMAND
        );
        enabled_unit("kindling-installed.service", contents)
    }

    /// Flatcar has a script and no unit. systemd runs each command only if the one before it succeeded.
    fn flatcar(&self, files: &mut Vec<File>) -> Result<Unit, Vec<Diagnostic>> {
        let device = self.device;
        files.push(ignition::file(
            FLATCAR_POINTER,
            0o600,
            self.pointer.as_bytes(),
        ));
        let mut install = format!("/usr/bin/flatcar-install -d {device} -i {FLATCAR_POINTER}");
        let netboot = self.inputs.host().netboot.as_ref();
        if let Some(mirror) = netboot.and_then(|it| it.install_mirror.as_ref()) {
            // systemd reads a single % as the start of a specifier.
            install += &format!(" -b {}", mirror.value.replace('%', "%%"));
        }
        let mut commands = vec![install];

        let network = checked_words(flatcar_network(self.inputs)?)?;
        if !network.is_empty() {
            files.push(ignition::file(
                FLATCAR_GRUB,
                0o644,
                first_boot_grub(&network).as_bytes(),
            ));
            // Another disk may have a partition of this label too.
            let partition = format!("$$(blkid -t LABEL=OEM -o device {device}*)");
            commands.push(format!(
                "/bin/sh -ec 'mount \"{partition}\" /mnt; cat {FLATCAR_GRUB} >>/mnt/grub.cfg; umount /mnt'"
            ));
        }
        commands
            .extend([report::COMMAND, "/usr/bin/systemctl --no-block reboot"].map(String::from));
        let contents = format!(
            "[Unit]
Description=Install Flatcar, tell Kindling, and reboot
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
StandardOutput=journal+console
ExecStart={}

[Install]
WantedBy=multi-user.target
",
            commands.join("\nExecStart=")
        );
        Ok(enabled_unit("kindling-install.service", contents))
    }
}

/// Returns the lines for the OEM partition's `grub.cfg` that give the installed system its network for the fetch.
///
/// Flatcar's Ignition rewrites each `set linux_append` that is not indented, which would make these permanent.
fn first_boot_grub(arguments: &[String]) -> String {
    format!(
        "
if [ -f \"($root)/flatcar/first_boot\" ]; then
    set linux_append=\"$linux_append {}\"
fi
",
        arguments.join(" ")
    )
}
