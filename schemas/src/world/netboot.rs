//! Which machines the netboot listener knows, and when it sends one to its disk.

use std::collections::BTreeSet;

use super::inputs::MachineInputs;
use crate::kinds::inventory;
use crate::report::Stage;
use crate::resolve::Claimed;

impl MachineInputs {
    /// Returns whether a server may have to put this machine's pointer into an archive.
    pub fn uses_boot_media(&self) -> bool {
        // The settings are merged only within their limits.
        self.has_own_netboot() && self.source_allowance().is_some()
    }

    /// Returns whether its boot media install it to a disk.
    pub fn installs(&self) -> bool {
        self.has_own_netboot() && self.host().install_device().is_some()
    }

    /// A shared BootConfig has no boot media. Most others have no `netboot`, and this tells so without a merge.
    fn has_own_netboot(&self) -> bool {
        let mut layers = self.resolved().written_layers().iter();
        !self.config.body.is_shared() && layers.any(|layer| layer.settings().netboot.is_some())
    }

    /// Returns the MAC addresses by which the netboot listener knows the machine. It knows none without a kernel.
    pub fn netboot_macs(&self) -> BTreeSet<String> {
        if !self.uses_boot_media() {
            return BTreeSet::new();
        }
        let settings = self.host();
        if settings
            .netboot
            .as_ref()
            .is_none_or(|it| it.kernel.is_none())
        {
            return BTreeSet::new();
        }
        let claimed = settings
            .claims()
            .into_iter()
            .filter_map(|claim| match claim.value {
                Claimed::Mac(mac) => Some(mac),
                _ => None,
            });
        let host = self.inventory.host.as_ref().and_then(inventory::host_in);
        claimed
            .chain(host.into_iter().flat_map(|host| host.macs.clone()))
            .collect()
    }

    /// Returns whether the machine is past its network boot. `has_fetched` tells of a fetch that is not recorded yet.
    pub fn starts_from_disk(&self, has_fetched: bool) -> bool {
        let config = &self.config.body;
        let is_always_live = !self.token_ends_on_join() && !self.installs();
        let has_booted = has_fetched || config.has_booted();
        config.reached(Stage::Installed).is_some() || has_booted && !is_always_live
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::kinds::Object;
    use crate::{World, names};

    const TIME: &str = "2030-01-01T00:00:00Z";

    fn inputs(spec: Value, mut state: Value) -> MachineInputs {
        (state["for"], state["sha256"]) = ("lab/a".into(), "0f".into());
        let annotations = json!({names::TOKEN_STATE: state.to_string()});
        let metadata = json!({"namespace": "lab", "name": "a", "annotations": annotations});
        let config = Object::decode(&json!({"metadata": metadata, "spec": spec}));
        World::default().inputs(Arc::new(config))
    }

    #[test]
    fn only_a_live_host_whose_token_never_ends_boots_from_the_network_twice() {
        let fetched = || json!({"fetched": TIME});
        for (device, lifetime, state, from_disk) in [
            (None, "1h", json!({}), false),
            (None, "1h", json!({"ended": "Expired"}), false),
            (None, "1h", fetched(), true),
            (None, "1h", json!({"bootedEarlier": true}), true),
            (None, "Never", json!({"bootedEarlier": true}), false),
            (None, "1h", json!({"ended": "Joined"}), true),
            (
                None,
                "Never",
                json!({"fetched": TIME, "booted": TIME, "joined": true}),
                false,
            ),
            (None, "Never", json!({"installed": TIME}), true),
            (Some("/dev/sda"), "Never", json!({}), false),
            (Some("/dev/sda"), "Never", fetched(), true),
            (Some("/dev/sda"), "1h", json!({"installed": TIME}), true),
        ] {
            let spec = json!({"netboot": {"installDevice": device}, "token": {"expiresAfterFetch": lifetime}});
            let found = inputs(spec.clone(), state.clone()).starts_from_disk(false);
            assert_eq!(found, from_disk, "{spec} {state}");
        }
    }

    #[test]
    fn a_machine_is_known_by_all_its_mac_addresses_once_it_has_a_kernel() {
        let macs = |netboot: Value, shared: bool| {
            let interfaces = json!([{"name": "eno1", "macAddress": "52-54-00-AA-00-01"}]);
            let spec = json!({"netboot": netboot, "shared": shared, "network": {"interfaces": interfaces}});
            Vec::from_iter(inputs(spec, json!({})).netboot_macs())
        };
        let netboot = json!({"kernel": "k", "macAddress": "52:54:00:aa:00:02"});
        assert_eq!(
            macs(netboot.clone(), false),
            ["52:54:00:aa:00:01", "52:54:00:aa:00:02"]
        );
        for (netboot, shared) in [
            (netboot, true),
            (json!({"iso": "i"}), false),
            (Value::Null, false),
        ] {
            assert!(macs(netboot, shared).is_empty());
        }
    }
}
