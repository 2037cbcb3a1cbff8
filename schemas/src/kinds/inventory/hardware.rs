//! Tinkerbell's Hardware: what its DHCP server would tell a machine, as static settings.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::host::{Attachment, Consumer, Host, Inventory, network, normal_macs};
use crate::kinds::decode;
use crate::kinds::object::Body;
use crate::kinds::settings::{InterfaceMatch, Settings, Time};
use crate::{Diagnostic, Key, Meta, Reason, json_schema, shape};

const TINKERBELL_MACHINE: &str = "TinkerbellMachine";
const OWNER_NAME: &str = "v1alpha1.tinkerbell.org/ownerName";
const OWNER_NAMESPACE: &str = "v1alpha1.tinkerbell.org/ownerNamespace";
const MAX_NAME_BYTES: usize = 255;

#[derive(Debug, Hash)]
pub(crate) struct Hardware(pub(crate) Host);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct HardwareSpec {
    interfaces: Vec<Interface>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Interface {
    dhcp: Dhcp,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Dhcp {
    mac: String,
    hostname: String,
    domain_name: String,
    iface_name: String,
    vlan_id: String,
    name_servers: Vec<String>,
    time_servers: Vec<String>,
    classless_static_routes: Vec<Route>,
    ip: Ip,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Ip {
    address: String,
    netmask: String,
    gateway: String,
}

#[derive(Deserialize, JsonSchema)]
struct Route {
    destination_descriptor: String,
    router: String,
}

impl Inventory for Hardware {
    const ATTACHMENT: Attachment = Attachment::Consumer {
        infrastructure_kind: TINKERBELL_MACHINE,
        field: "owner labels",
    };

    fn host(&self) -> &Host {
        &self.0
    }
}

impl Body for Hardware {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: HardwareSpec = decode::foreign(object, "spec", problems);
        // A template's unset variable leaves a null. Taking it for absent would boot the host without its address.
        let (given, schema) = (
            object["spec"]["interfaces"].as_array(),
            json_schema::of::<Interface>(),
        );
        for (index, nic) in given.into_iter().flatten().enumerate() {
            shape::report_nulls(nic, &schema, &format!("spec.interfaces[{index}]"), problems);
        }
        let nics: Vec<_> = spec.interfaces.into_iter().map(|nic| nic.dhcp).collect();
        let owner = meta.label(OWNER_NAMESPACE).zip(meta.label(OWNER_NAME));
        Self(Host {
            consumer: owner.map(|(namespace, name)| Consumer {
                kind: TINKERBELL_MACHINE.into(),
                key: Key::new(namespace, name),
            }),
            provider_id: Some(format!("tinkerbell://{}", meta.key)),
            macs: normal_macs(nics.iter().map(|nic| &nic.mac)),
            settings: settings(&nics, problems).into(),
            network_secret: None,
        })
    }
}

/// Returns the texts in their order, without repeats or empty ones.
fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    texts
        .filter(|text| !text.is_empty() && seen.insert(*text))
        .cloned()
        .collect()
}

fn settings(nics: &[Dhcp], problems: &mut Vec<Diagnostic>) -> Settings {
    let mut state = NmStateBuilder::default();
    for (index, nic) in nics.iter().enumerate() {
        if let Err(problem) = state.add(index, nic) {
            problems.push(problem.under(&format!("spec.interfaces[{index}].dhcp")));
        }
    }
    // An interface without an address gets these from DHCP.
    let fixed = || nics.iter().filter(|nic| !nic.ip.address.is_empty());
    let mut nmstate = json!({"interfaces": state.interfaces, "routes": {"config": state.routes}});
    for (key, list) in [
        (
            "server",
            distinct(fixed().flat_map(|nic| &nic.name_servers)),
        ),
        ("search", distinct(fixed().map(|nic| &nic.domain_name))),
    ] {
        if !list.is_empty() {
            nmstate["dns-resolver"]["config"][key] = list.into();
        }
    }
    let servers = distinct(nics.iter().flat_map(|nic| &nic.time_servers));
    Settings {
        hostname: distinct(nics.iter().map(|nic| &nic.hostname))
            .into_iter()
            .next(),
        time: (!servers.is_empty()).then(|| Time {
            servers: Some(servers),
            ..Time::default()
        }),
        network: network(&nmstate, state.matches).filter(|_| !state.interfaces.is_empty()),
        ..Settings::default()
    }
}

/// The NMState of the interfaces that have been read so far.
#[derive(Default)]
struct NmStateBuilder {
    interfaces: Vec<Value>,
    routes: Vec<Value>,
    matches: Vec<InterfaceMatch>,
}

impl NmStateBuilder {
    fn add(&mut self, index: usize, nic: &Dhcp) -> Result<(), Diagnostic> {
        let (vlan, address) = (vlan(&nic.vlan_id)?, address(&nic.ip)?);
        if vlan.is_none() && address.is_none() {
            return Ok(());
        }
        if nic.mac.is_empty() {
            return Err(invalid(
                "mac",
                "is missing",
                "give the interface's MAC address",
            ));
        }
        // Each route repeats the name, so without a limit the state could grow as the square of the object.
        if nic.iface_name.len() > MAX_NAME_BYTES {
            let message = format!("is longer than the limit of {MAX_NAME_BYTES} bytes");
            return Err(invalid("iface_name", &message, "shorten it"));
        }
        let base = if nic.iface_name.is_empty() {
            format!("nic{index}")
        } else {
            nic.iface_name.clone()
        };
        self.matches.push(InterfaceMatch {
            name: base.clone(),
            mac_address: nic.mac.clone(),
        });
        let (mut name, mut entry) = (
            base.clone(),
            json!({"name": base, "type": "ethernet", "state": "up"}),
        );
        if let Some(id) = vlan {
            // The kernel takes names of up to 15 bytes.
            name = Some(format!("{base}.{id}"))
                .filter(|it| it.len() <= 15)
                .unwrap_or(format!("nic{index}.{id}"));
            self.interfaces.push(entry);
            entry = json!({"name": name, "type": "vlan", "state": "up", "vlan": {"id": id, "base-iface": base}});
        }
        if let Some((ip, length)) = address {
            let (family, anywhere) = if ip.is_ipv4() {
                ("ipv4", "0.0.0.0/0")
            } else {
                ("ipv6", "::/0")
            };
            entry[family] =
                json!({"enabled": true, "address": [{"ip": ip, "prefix-length": length}]});
            let listed = nic
                .classless_static_routes
                .iter()
                .map(|it| (&*it.destination_descriptor, &it.router));
            let has_default = listed
                .clone()
                .any(|(destination, _)| destination == anywhere);
            let default =
                (!nic.ip.gateway.is_empty() && !has_default).then_some((anywhere, &nic.ip.gateway));
            for (destination, router) in default.into_iter().chain(listed) {
                let mut route = json!({"destination": destination, "next-hop-interface": name});
                // In DHCP, this router stands for the link itself.
                if router != "0.0.0.0" {
                    route["next-hop-address"] = json!(router);
                } else if destination == anywhere {
                    continue;
                }
                // Of several gateways, the first interface's is preferred.
                if destination == anywhere {
                    route["metric"] = json!(100 + index);
                }
                self.routes.push(route);
            }
        } else {
            entry["ipv4"] = json!({"enabled": true, "dhcp": true});
        }
        self.interfaces.push(entry);
        Ok(())
    }
}

fn invalid(field: &str, message: &str, hint: &str) -> Diagnostic {
    Diagnostic::error(Reason::InvalidNetwork, field, message, hint)
}

fn vlan(text: &str) -> Result<Option<u16>, Diagnostic> {
    match text.parse() {
        _ if text.is_empty() => Ok(None),
        Ok(0) => Ok(None),
        Ok(id @ 1..=4094) => Ok(Some(id)),
        _ => Err(invalid(
            "vlan_id",
            "is not one VLAN",
            "give the one that has the address, from 1 to 4094",
        )),
    }
}

fn address(ip: &Ip) -> Result<Option<(IpAddr, u8)>, Diagnostic> {
    if ip.address.is_empty() {
        return Ok(None);
    }
    let address: IpAddr = (ip.address.parse()).map_err(|_| {
        invalid(
            "ip.address",
            "is not an IP address",
            "write it as in 192.0.2.10",
        )
    })?;
    let mask = ip
        .netmask
        .parse()
        .ok()
        .filter(|mask: &IpAddr| mask.is_ipv4() == address.is_ipv4());
    let length = mask
        .and_then(|mask| ipnet::ip_mask_to_prefix(mask).ok())
        .filter(|length| *length > 0);
    let hint = "write it as in 255.255.255.0 or ffff:ffff:ffff:ffff::";
    Ok(Some((
        address,
        length.ok_or_else(|| invalid("ip.netmask", "is no mask for this address", hint))?,
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::object::Object;

    #[test]
    fn what_cannot_be_configured_is_an_error_on_its_field() {
        let ip = |address, netmask| json!({"address": address, "netmask": netmask});
        for (field, dhcp) in [
            ("vlan_id", json!({"vlan_id": "10,20"})),
            ("vlan_id", json!({"vlan_id": "4096"})),
            ("vlan_id", json!({"vlan_id": 10})),
            ("ip.address", json!({"ip": ip("192.0.2", "255.0.0.0")})),
            ("ip.netmask", json!({"ip": ip("192.0.2.1", "")})),
            ("ip.netmask", json!({"ip": ip("192.0.2.1", "255.0.255.0")})),
            (
                "ip.netmask",
                json!({"ip": ip("2001:db8::1", "255.255.255.0")}),
            ),
            (
                "iface_name",
                json!({"mac": "52:54:00:00:00:01", "vlan_id": "7", "iface_name": "n".repeat(256)}),
            ),
            ("mac", json!({"ip": ip("192.0.2.1", "255.255.255.0")})),
        ] {
            let hardware =
                Object::<Hardware>::decode(&json!({"spec": {"interfaces": [{}, {"dhcp": dhcp}]}}));
            let fields: Vec<_> = hardware
                .problems
                .iter()
                .map(|problem| problem.field.clone())
                .collect();
            assert_eq!(fields, [format!("spec.interfaces[1].dhcp.{field}")]);
        }
    }
}
