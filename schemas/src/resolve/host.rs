//! The merged settings that become files, users and kernel arguments on the host.

use super::assignments::{Assigned, Assignments};
use super::layer::{SettingsLayer, added_up, last};
use super::netboot::ResolvedNetboot;
use super::network::{ResolvedNetwork, pools};
use super::origin::{Given, Origin};
use crate::kinds::settings::Os;

/// The host settings of all layers, merged. A setting that no layer gives is `None` or empty.
pub struct HostSettings {
    /// The last layer's hostname.
    pub hostname: Option<Given<String>>,
    /// The last layer's operating system.
    pub os: Option<Given<Os>>,
    /// The time settings, merged field by field.
    pub time: ResolvedTime,
    /// The network.
    pub network: ResolvedNetwork,
    /// How the machine starts from the network or an ISO, if any layer says.
    pub netboot: Option<ResolvedNetboot>,
    /// The addresses that pools and the provider give.
    pub assigned: Assigned,
    /// The SSH keys of all layers, with any repeats.
    pub ssh_authorized_keys: Vec<Given<String>>,
    /// The last layer's trust bundle.
    pub trust_bundle: Option<Given<String>>,
    /// The kernel arguments of all layers, with any repeats.
    pub kernel_arguments: Vec<Given<String>>,
}

/// Each field of `time`, as the last layer that gives it has it.
pub struct ResolvedTime {
    /// The NTP servers.
    pub servers: Option<Given<Vec<String>>>,
    /// The NTP pools.
    pub pools: Option<Given<Vec<String>>>,
    /// Whether the servers that DHCP offers are kept.
    pub use_dhcp: Option<Given<bool>>,
    /// Whether the servers are authenticated.
    pub nts: Option<Given<bool>>,
    /// How long the kubelet waits for the clock.
    pub wait_for_sync: Option<Given<String>>,
}

impl HostSettings {
    pub(super) fn merge(layers: &[SettingsLayer], given: &Assignments) -> Self {
        let mut network = ResolvedNetwork::merge(layers);
        let mut assigned = Assigned::new(layers, given);
        pools::assign(layers, &given.pools, &mut network, &mut assigned);
        Self {
            hostname: last(layers, "hostname", |it| it.hostname.clone()),
            os: last(layers, "os", |it| it.os),
            time: ResolvedTime {
                servers: last(layers, "time.servers", |it| {
                    it.time.as_ref()?.servers.clone()
                }),
                pools: last(layers, "time.pools", |it| it.time.as_ref()?.pools.clone()),
                use_dhcp: last(layers, "time.useDHCP", |it| it.time.as_ref()?.use_dhcp),
                nts: last(layers, "time.nts", |it| it.time.as_ref()?.nts),
                wait_for_sync: last(layers, "time.waitForSync", |it| {
                    it.time.as_ref()?.wait_for_sync.clone()
                }),
            },
            network,
            netboot: ResolvedNetboot::merge(layers),
            assigned,
            ssh_authorized_keys: added_up(layers, "sshAuthorizedKeys", |it| {
                &it.ssh_authorized_keys
            }),
            trust_bundle: last(layers, "trustBundle", |it| it.trust_bundle.clone()),
            kernel_arguments: added_up(layers, "kernelArguments", |it| &it.kernel_arguments),
        }
    }

    /// Returns the field that chose Flatcar, if that is the operating system.
    pub fn flatcar(&self) -> Option<&Origin> {
        let os = self.os.as_ref()?;
        (os.value == Os::Flatcar).then_some(&os.origin)
    }

    /// Returns whether Flatcar is the operating system.
    pub fn is_flatcar(&self) -> bool {
        self.flatcar().is_some()
    }

    /// Returns the disk that a network boot installs to, if it does not stay live.
    pub fn install_device(&self) -> Option<&Given<String>> {
        self.netboot.as_ref()?.install_device.as_ref()
    }
}

impl ResolvedTime {
    /// Returns whether the time servers that DHCP offers are kept, as they are by default.
    pub fn uses_dhcp(&self) -> bool {
        self.use_dhcp.as_ref().is_none_or(|given| given.value)
    }
}
