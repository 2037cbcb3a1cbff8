//! The `netboot` setting. The comments on the fields are what `kubectl explain` shows.

use schemars::JsonSchema;
use serde::Deserialize;

/// How the machine starts from the network or from an ISO.
#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Netboot {
    /// The MAC address that the machine boots with, besides those of its network and its host inventory.
    #[schemars(length(max = 256))]
    pub mac_address: Option<String>,
    /// The live kernel, as a path under --assets or an http or https URL.
    #[schemars(length(max = 1024))]
    pub kernel: Option<String>,
    /// The live initramfs and any further ones, each as a path or a URL.
    #[schemars(length(max = 16), inner(length(max = 1024)))]
    pub initrd: Option<Vec<String>>,
    /// CoreOS's live root filesystem, as a path or a URL.
    #[schemars(length(max = 1024))]
    pub rootfs: Option<String>,
    /// CoreOS's live ISO, as a path under --assets.
    #[schemars(length(max = 1024))]
    pub iso: Option<String>,
    /// The disk to install to, such as /dev/sda, which is overwritten. Without it, the machine runs live.
    #[schemars(length(max = 1024))]
    pub install_device: Option<String>,
    /// The URL from which Flatcar's installer downloads VERSION/flatcar_production_image.bin.bz2 and its
    /// signature. Default: Flatcar's own server.
    #[schemars(length(max = 1024))]
    pub install_mirror: Option<String>,
    /// More arguments for the live kernel. The installed system takes kernelArguments.
    #[schemars(length(max = 256), inner(length(max = 1024)))]
    pub args: Option<Vec<String>>,
}
