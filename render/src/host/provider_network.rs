//! Keeps the static addresses that a provider hands to the initramfs, as the Machine API does on vSphere.
//!
//! CoreOS copies the initramfs's profile to the real root only if that has no keyfile at all. So a machine with
//! keyfiles gets that profile as one more. Like the provider's, it names no NIC, and takes one that has no other.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::ignition::{self, Config};
use kindling_schemas::kinds::BoundAddress;
use kindling_schemas::resolve::{Given, HostSettings, ProviderNetwork, keyfile};
use kindling_schemas::{Diagnostic, Reason};

use super::network;
use super::part::Part;
use crate::entries::files;

const FOLDER: &str = "/etc/NetworkManager/system-connections/";
/// A file of the older format has the same effect on CoreOS as a keyfile.
const IFCFG_FOLDER: &str = "/etc/sysconfig/network-scripts/";

/// The PCI slots that vSphere gives to a machine's NICs, in order, up to hardware version 19.
const SLOTS: [usize; 7] = [192, 224, 256, 161, 193, 225, 257];

/// Returns the keyfile that the machine needs beside those of these configs, or the error if none would do.
pub(crate) fn keep_provider_network<'a>(
    host: &HostSettings,
    configs: impl Iterator<Item = &'a Config>,
) -> Result<Option<Part>, Diagnostic> {
    let Some(Given { value, origin }) = &host.assigned.provider else {
        return Ok(None);
    };
    let keyfiles = keyfiles(configs);
    let networkd = host.flatcar().and(host.network.state.as_ref());
    if keyfiles.is_empty() && networkd.is_none() {
        return Ok(None);
    }
    if let Some(awaited) = &value.awaited {
        return Err(awaited.clone());
    }
    let mut listed: Vec<_> = keyfiles
        .values()
        .flat_map(|text| keyfile::settings(text))
        .filter(|it| it.key.starts_with("address"))
        .filter_map(|it| keyfile::address(it.value))
        .collect();
    for interface in networkd.iter().flat_map(|state| state.interfaces.iter()) {
        listed.extend(interface.addresses().map(|address| address.addr()));
    }
    let mut missing = value.addresses.clone();
    missing.retain(|bound| !listed.contains(&bound.address.addr()));
    let Some(first) = missing.first() else {
        return Ok(None);
    };
    let obstacle = match networkd {
        Some(_) => Some("Flatcar does not keep it beside network.nmstate".into()),
        None => obstacle(value, &missing, &keyfiles),
    };
    if let Some(obstacle) = obstacle {
        let message = format!(
            "the provider gives this machine {}, which it would lose, since {obstacle}",
            first.address
        );
        let hint = "describe only the other NICs, each by a name such as ens224 or eth1; or give the address on \
                    its interface in network.nmstate too";
        return Err(origin.error(Reason::ProviderAddressDisplaced, message, hint));
    }
    let text = profile(&missing, &value.nameservers);
    let file = network::keyfile("kindling-provider", &text);
    Ok(Some(Part::new(origin.clone(), [file])))
}

/// Returns the file's name, if NetworkManager reads a profile from this path.
pub(crate) fn keyfile_name(path: &str) -> Option<&str> {
    path.strip_prefix(FOLDER)
        .or_else(|| path.strip_prefix(IFCFG_FOLDER))
}

/// Returns the text of each keyfile by its name. That of one which the machine downloads is empty.
fn keyfiles<'a>(configs: impl Iterator<Item = &'a Config>) -> BTreeMap<&'a str, String> {
    let mut texts = BTreeMap::<_, String>::new();
    for file in configs.flat_map(files) {
        let Some(name) = keyfile_name(&file.path) else {
            continue;
        };
        let text = texts.entry(name).or_default();
        if let Some(Ok(Some(bytes))) = file.contents.as_ref().map(ignition::decode) {
            *text = String::from_utf8_lossy(&bytes).into();
        }
    }
    texts
}

/// Says why a profile that names no NIC would not get the provider's, if that is so.
fn obstacle(
    provider: &ProviderNetwork,
    missing: &[BoundAddress],
    keyfiles: &BTreeMap<&str, String>,
) -> Option<String> {
    let needs_profile = |position: usize| {
        let mut addresses = provider.nics.get(position).into_iter().flatten();
        addresses.any(|ip| missing.iter().any(|it| it.address.addr() == *ip))
    };
    let mut taken = BTreeSet::new();
    for (name, text) in keyfiles {
        let value = |key: &str| {
            let found = keyfile::settings(text).filter(|it| it.key == key).last();
            found.map(|it| it.value.trim()).filter(|it| !it.is_empty())
        };
        if !matches!(value("type"), Some("ethernet" | "802-3-ethernet")) {
            continue;
        }
        let Some(nic) = value("interface-name").or_else(|| value("mac-address")) else {
            return Some(format!("the keyfile {} matches any NIC", quoted(name)));
        };
        let verb = match position_of(nic) {
            Some(position) if !needs_profile(position) => {
                taken.insert(nic);
                continue;
            }
            Some(_) => "is",
            None => "may be",
        };
        let nic = quoted(nic);
        return Some(format!("a layer configures {nic}, which {verb} its NIC"));
    }
    (taken.len() >= provider.nics.len()).then(|| {
        let (taken, nics) = (taken.len(), provider.nics.len());
        format!("the layers configure {taken} of the Machine's {nics} NICs, and leave none for it")
    })
}

/// Returns which of a vSphere machine's NICs usually has this name, counted from 0, if the name tells that.
fn position_of(nic: &str) -> Option<usize> {
    if let Some(number) = nic.strip_prefix("eth") {
        return number.parse().ok();
    }
    match nic.strip_prefix("ens")?.parse().ok()? {
        // The first NIC has one of these slots if the disk's controller has not taken it.
        32 | 160 => Some(0),
        // Later hardware versions, and emulated NICs, count up from 33.
        slot @ 33..=42 => Some(slot - 33),
        slot => SLOTS.iter().position(|it| *it == slot),
    }
}

/// Writes the profile that NetworkManager makes of the provider's `ip=` and `nameserver=` arguments.
fn profile(addresses: &[BoundAddress], nameservers: &[IpAddr]) -> String {
    let mut text = String::from(
        "[connection]\nid=kindling-provider\ntype=ethernet\nautoconnect-priority=-100\nmulti-connect=1\n",
    );
    for (section, is_v6) in [("ipv4", false), ("ipv6", true)] {
        let mut own = addresses.to_vec();
        own.retain(|bound| bound.address.addr().is_ipv6() == is_v6);
        text += &format!("\n[{section}]\n");
        if own.is_empty() {
            text += "method=disabled\n";
            continue;
        }
        text += "method=manual\nmay-fail=false\n";
        for (number, bound) in (1..).zip(&own) {
            text += &format!("address{number}={}\n", bound.address);
        }
        if let Some(gateway) = own.iter().rev().find_map(|bound| bound.gateway) {
            text += &format!("gateway={gateway}\n");
        }
        let servers = nameservers.iter().filter(|ip| ip.is_ipv6() == is_v6);
        let servers = String::from_iter(servers.map(|ip| format!("{ip};")));
        if !servers.is_empty() {
            text += &format!("dns={servers}\n");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use kindling_schemas::kinds::Kind;
    use kindling_schemas::world::{Change, PoolAccess};
    use kindling_schemas::{Key, World, names};
    use serde_json::{Value, json};

    use super::*;
    use crate::Renderer;

    /// Returns whether the machine gets the provider's keyfile, or the reason of its first error.
    fn outcome(devices: &Value, spec: &Value) -> Result<bool, &'static str> {
        let annotations = json!({names::PROVIDER_NETWORK: devices.to_string()});
        let metadata = json!({"namespace": "lab", "name": "a", "annotations": annotations});
        let config = Kind::BootConfig.decode(&json!({"metadata": metadata, "spec": spec}));
        let mut world = World::new(PoolAccess::default());
        world.apply([Change::Put(config)]);
        let inputs = world.inputs(world.get(&Key::new("lab", "a")).unwrap());
        let rendered = Renderer::default().machine(&inputs);
        if let Some(error) = rendered.errors().next() {
            return Err(error.reason);
        }
        Ok(files(&rendered.own)
            .iter()
            .any(|it| it.path.ends_with("kindling-provider.nmconnection")))
    }

    #[test]
    fn the_providers_address_is_kept_beside_any_keyfile_or_the_config_is_refused() {
        let fixed = json!({"ipAddrs": ["192.0.2.9/24"]});
        let (one, two) = (json!([fixed]), json!([fixed, {}]));
        let (second, pooled) = (json!([{}, fixed]), json!([{"pools": 1}, {}]));
        let both = json!([fixed, {"ipAddrs": ["10.0.0.9/24"]}]);
        let by_mac = "[connection]\ntype=ethernet\n[ethernet]\nmac-address=00:50:56:00:00:01\n";
        let nic = |name: &str, ip: &str| {
            let ipv4 = json!({"address": [{"ip": ip, "prefix-length": 24}]});
            json!({"network": {"nmstate": {"interfaces": [{"name": name, "ipv4": ipv4}]}}})
        };
        let (other, first) = (nic("ens224", "10.0.0.2"), nic("ens192", "10.0.0.2"));
        let mut flatcar = other.clone();
        flatcar["os"] = "Flatcar".into();
        let raw = |text: &str| {
            let file = ignition::file(&format!("{FOLDER}own.nmconnection"), 0o600, text.as_bytes());
            json!({"ignition": {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}})
        };
        let mut ifcfg = raw("DEVICE=ens224\n");
        ifcfg["ignition"]["storage"]["files"][0]["path"] = json!(format!("{IFCFG_FOLDER}ifcfg-a"));
        let displaced = Err("ProviderAddressDisplaced");
        for (devices, spec, expected) in [
            (&two, &json!({"hostname": "a"}), Ok(false)),
            (&two, &other, Ok(true)),
            (&one, &other, displaced),
            (&two, &first, displaced),
            (&two, &nic("ens33", "10.0.0.2"), displaced),
            (&two, &nic("ens160", "10.0.0.2"), displaced),
            (&two, &nic("enp11s0", "10.0.0.2"), displaced),
            (&two, &nic("ens34", "10.0.0.2"), Ok(true)),
            (&two, &nic("eth1", "10.0.0.2"), Ok(true)),
            (&two, &raw(by_mac), displaced),
            (&second, &first, Ok(true)),
            (&second, &other, displaced),
            (&both, &other, displaced),
            (&both, &nic("ens224", "10.0.0.9"), Ok(true)),
            (&one, &nic("ens192", "192.0.2.9"), Ok(false)),
            (&two, &flatcar, displaced),
            (&one, &raw("[connection]\ntype=vlan\n"), Ok(true)),
            (&two, &raw("[connection]\ntype=ethernet\n"), displaced),
            (&two, &ifcfg, Ok(true)),
            (&pooled, &json!({}), Ok(false)),
            (&pooled, &other, Err("AddressPending")),
        ] {
            assert_eq!(outcome(devices, spec), expected, "{devices} {spec}");
        }
    }
}
