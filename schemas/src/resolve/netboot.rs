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
        Some(Self {
            origin: last(layers, "netboot", |it| it.netboot.as_ref())?.origin,
            mac_address: filled(layers, "netboot.macAddress", |it| &it.mac_address),
            kernel: filled(layers, "netboot.kernel", |it| &it.kernel),
            initrd: filled(layers, "netboot.initrd", |it| &it.initrd),
            rootfs: filled(layers, "netboot.rootfs", |it| &it.rootfs),
            iso: filled(layers, "netboot.iso", |it| &it.iso),
            install_device: filled(layers, "netboot.installDevice", |it| &it.install_device),
            install_mirror: filled(layers, "netboot.installMirror", |it| &it.install_mirror),
            args: filled(layers, "netboot.args", |it| &it.args),
        })
    }
}

/// Returns a text or a list as the last layer that gives it has it, unless that is empty.
fn filled<T: Clone + Default + PartialEq>(
    layers: &[SettingsLayer],
    setting: &str,
    read: fn(&Netboot) -> &Option<T>,
) -> Option<Given<T>> {
    last(layers, setting, |it| read(it.netboot.as_ref()?).clone())
        .filter(|given| given.value != T::default())
}
