//! The merged `netboot` setting.

use super::layer::{SettingsLayer, last};
use super::origin::{Given, Origin};
use crate::kinds::settings::Netboot;

/// Each field of `netboot`, as the last layer that gives it has it. An empty text or list takes back an earlier
/// layer's, and is `None` here. The values have not been checked.
pub struct ResolvedNetboot {
    /// The `netboot` of the last layer that has one.
    pub origin: Origin,
    /// The MAC address that the machine boots with.
    pub mac_address: Option<Given<String>>,
    /// The live kernel's path or URL.
    pub kernel: Option<Given<String>>,
    /// The path or URL of each initramfs.
    pub initrd: Option<Given<Vec<String>>>,
    /// The path or URL of CoreOS's root filesystem.
    pub rootfs: Option<Given<String>>,
    /// The path of CoreOS's live ISO.
    pub iso: Option<Given<String>>,
    /// The disk to install to.
    pub install_device: Option<Given<String>>,
    /// The URL of the mirror that Flatcar is installed from.
    pub install_mirror: Option<Given<String>>,
    /// More arguments for the live kernel.
    pub args: Option<Given<Vec<String>>>,
}

impl ResolvedNetboot {
    pub(super) fn merge(layers: &[SettingsLayer]) -> Option<Self> {
        let text = |setting, read: fn(&Netboot) -> &Option<String>| {
            last(layers, setting, |it| read(it.netboot.as_ref()?).clone())
                .filter(|given| !given.value.is_empty())
        };
        let list = |setting, read: fn(&Netboot) -> &Option<Vec<String>>| {
            last(layers, setting, |it| read(it.netboot.as_ref()?).clone())
                .filter(|given| !given.value.is_empty())
        };
        Some(Self {
            origin: last(layers, "netboot", |it| it.netboot.as_ref())?.origin,
            mac_address: text("netboot.macAddress", |it| &it.mac_address),
            kernel: text("netboot.kernel", |it| &it.kernel),
            initrd: list("netboot.initrd", |it| &it.initrd),
            rootfs: text("netboot.rootfs", |it| &it.rootfs),
            iso: text("netboot.iso", |it| &it.iso),
            install_device: text("netboot.installDevice", |it| &it.install_device),
            install_mirror: text("netboot.installMirror", |it| &it.install_mirror),
            args: list("netboot.args", |it| &it.args),
        })
    }
}
