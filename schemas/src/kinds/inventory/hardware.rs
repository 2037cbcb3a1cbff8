//! Tinkerbell's Hardware: what its DHCP server would tell a machine, as static settings.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::host::{Attachment, Consumer, Host, HostLayer, Inventory, network, normal_macs};
use crate::diagnostic::child;
use crate::ignition::json::items;
use crate::kinds::decode::{self, foreign_structs};
use crate::kinds::object::Body;
use crate::kinds::settings::{InterfaceMatch, Settings, Time};
use crate::nmstate::{everywhere, family_of};
use crate::{Diagnostic, FieldMap, Key, Meta, Reason, json_schema, shape};

const TINKERBELL_MACHINE: &str = "TinkerbellMachine";
const OWNER_NAME: &str = "v1alpha1.tinkerbell.org/ownerName";
const OWNER_NAMESPACE: &str = "v1alpha1.tinkerbell.org/ownerNamespace";
const MAX_NAME_BYTES: usize = 255;

#[derive(Debug, Hash, derive_more::AsRef)]
pub(crate) struct Hardware(Host);

foreign_structs! {
    struct HardwareSpec {
        interfaces: Vec<Interface>,
    }

    struct Interface {
        dhcp: Dhcp,
    }

    struct Ip {
        address: String,
        netmask: String,
        gateway: String,
    }
}

/// Its keys are in snake_case, unlike those of [`foreign_structs`].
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
}

impl Body for Hardware {
    fn decode(object: &Value, meta: &Meta, problems: &mut Vec<Diagnostic>) -> Self {
        let spec: HardwareSpec = decode::foreign(object, "spec", problems);
        // A template's unset variable leaves a null. Taking it for absent would boot the host without its address.
        let given = items(&object["spec"]["interfaces"]);
        let schema = json_schema::of::<Interface>();
        for (index, nic) in given.iter().enumerate() {
            shape::report_nulls(nic, &schema, &format!("spec.interfaces[{index}]"), problems);
        }
        if !object["spec"]["networkInterfaces"].is_null() {
            problems.push(invalid(
                "spec.networkInterfaces",
                "this is a field of v1alpha2, which is not supported",
                "list the interfaces under spec.interfaces",
            ));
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
            layer: layer(&nics, problems),
            network_secret: None,
        })
    }
}

fn dhcp_field(index: usize) -> String {
    format!("spec.interfaces[{index}].dhcp")
}

/// Texts of an interface, each with its field there.
type Texts<'a> = Vec<(String, &'a String)>;

fn listed<'a>(key: &str, list: &'a [String]) -> Texts<'a> {
    list.iter()
        .enumerate()
        .map(|(index, text)| (format!("{key}[{index}]"), text))
        .collect()
}

/// Returns the interfaces' texts in their order, without repeats or empty ones, and notes them as a setting's items.
fn distinct<'a>(
    nics: impl Iterator<Item = (usize, &'a Dhcp)>,
    texts: fn(&'a Dhcp) -> Texts<'a>,
    setting: &str,
    fields: &mut FieldMap,
) -> Vec<String> {
    let (mut seen, mut list) = (HashSet::new(), Vec::new());
    for (index, nic) in nics {
        for (field, text) in texts(nic) {
            if !text.is_empty() && seen.insert(text) {
                fields.derived(
                    format!("{setting}[{}]", list.len()),
                    format!("{}.{field}", dhcp_field(index)),
                );
                list.push(text.clone());
            }
        }
    }
    list
}

fn layer(nics: &[Dhcp], problems: &mut Vec<Diagnostic>) -> Arc<HostLayer> {
    let mut state = NmStateBuilder::default();
    let all = || nics.iter().enumerate();
    for (index, nic) in all() {
        if let Err(problem) = state.add(index, nic) {
            problems.push(problem.under(&dhcp_field(index)));
        }
    }
    let mut fields = state.fields;
    fields.derived("", "spec.interfaces");
    // An interface without an address gets these from DHCP.
    let fixed = || all().filter(|(_, nic)| !nic.ip.address.is_empty());
    let dns = |key| format!("network.nmstate.dns-resolver.config.{key}");
    let servers = distinct(
        fixed(),
        |nic| listed("name_servers", &nic.name_servers),
        &dns("server"),
        &mut fields,
    );
    let domains = distinct(
        fixed(),
        |nic| vec![("domain_name".into(), &nic.domain_name)],
        &dns("search"),
        &mut fields,
    );
    let mut nmstate = json!({"interfaces": state.interfaces, "routes": {"config": state.routes}});
    for (key, list) in [("server", servers), ("search", domains)] {
        if !list.is_empty() {
            nmstate["dns-resolver"]["config"][key] = list.into();
        }
    }
    let servers = distinct(
        all(),
        |nic| listed("time_servers", &nic.time_servers),
        "time.servers",
        &mut fields,
    );
    let named = all().find(|(_, nic)| !nic.hostname.is_empty());
    if let Some((index, _)) = named {
        fields.derived("hostname", dhcp_field(index) + ".hostname");
    }
    let settings = Settings {
        hostname: named.map(|(_, nic)| nic.hostname.clone()),
        time: (!servers.is_empty()).then(|| Time {
            servers: Some(servers),
            ..Time::default()
        }),
        network: network(&nmstate, state.matches).filter(|_| !state.interfaces.is_empty()),
        ..Settings::default()
    };
    HostLayer::new(settings, fields)
}

/// The NMState of the interfaces that have been read so far.
#[derive(Default)]
struct NmStateBuilder {
    interfaces: Vec<Value>,
    routes: Vec<Value>,
    matches: Vec<InterfaceMatch>,
    fields: FieldMap,
}

impl NmStateBuilder {
    /// Notes which fields of an interface's `dhcp` gave an item of the network, and the keys inside that.
    fn note(&mut self, item: &str, index: usize, fields: &[(&str, &str)]) {
        for (key, field) in fields {
            let setting = child(&format!("network.{item}"), key);
            self.fields
                .derived(setting, child(&dhcp_field(index), field));
        }
    }

    fn push_interface(&mut self, index: usize, entry: Value) {
        let fields = [
            ("name", "iface_name"),
            ("vlan", "vlan_id"),
            ("ipv4", "ip.address"),
            ("ipv6", "ip.address"),
        ];
        let given = fields
            .into_iter()
            .filter(|(key, _)| entry.get(key).is_some());
        let fields = Vec::from_iter(given.chain([("", "")]));
        self.note(
            &format!("nmstate.interfaces[{}]", self.interfaces.len()),
            index,
            &fields,
        );
        self.interfaces.push(entry);
    }

    /// `position` is the route's among `classless_static_routes`, unless it is the gateway's.
    fn push_route(&mut self, index: usize, position: Option<usize>, route: Value) {
        let item = format!("nmstate.routes.config[{}]", self.routes.len());
        match position.map(|position| format!("classless_static_routes[{position}]")) {
            None => self.note(&item, index, &[("", "ip.gateway")]),
            Some(field) => {
                let destination = child(&field, "destination_descriptor");
                let router = child(&field, "router");
                self.note(
                    &item,
                    index,
                    &[
                        ("", &field),
                        ("destination", &destination),
                        ("next-hop-address", &router),
                    ],
                );
            }
        }
        self.routes.push(route);
    }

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
        let item = format!("interfaces[{}]", self.matches.len());
        self.note(&item, index, &[("", "mac"), ("name", "iface_name")]);
        self.matches.push(InterfaceMatch {
            name: base.clone(),
            mac_address: nic.mac.clone(),
        });
        let mut name = base.clone();
        let mut entry = json!({"name": base, "type": "ethernet", "state": "up"});
        if let Some(id) = vlan {
            // The kernel takes names of up to 15 bytes.
            name = Some(format!("{base}.{id}"))
                .filter(|it| it.len() <= 15)
                .unwrap_or(format!("nic{index}.{id}"));
            self.push_interface(index, entry);
            entry = json!({"name": name, "type": "vlan", "state": "up", "vlan": {"id": id, "base-iface": base}});
        }
        if let Some((ip, length)) = address {
            let family = family_of(ip);
            let anywhere = everywhere(family);
            entry[family] =
                json!({"enabled": true, "address": [{"ip": ip, "prefix-length": length}]});
            let listed = nic
                .classless_static_routes
                .iter()
                .enumerate()
                .map(|(position, it)| (Some(position), &*it.destination_descriptor, &it.router));
            let has_default = listed
                .clone()
                .any(|(_, destination, _)| destination == anywhere);
            let default = (!nic.ip.gateway.is_empty() && !has_default).then_some((
                None,
                anywhere,
                &nic.ip.gateway,
            ));
            for (position, destination, router) in default.into_iter().chain(listed) {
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
                self.push_route(index, position, route);
            }
        } else {
            entry["ipv4"] = json!({"enabled": true, "dhcp": true});
        }
        self.push_interface(index, entry);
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
