//! Merges `network.addressesFromPools`, and puts each pool's address and gateway into the NMState.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::json;

use super::entry::StateEntry;
use super::resolved::ResolvedNetwork;
use super::state::NmState;
use crate::diagnostic::quoted;
use crate::kinds::{AddressFromPool, BoundAddress, PoolReference};
use crate::limits::MAX_POOL_ADDRESSES;
use crate::nmstate::{default_route, family_of, is_plain_name};
use crate::resolve::assignments::{Assigned, PoolAddresses};
use crate::resolve::layer::SettingsLayer;
use crate::resolve::{Given, Origin, keyfile};
use crate::{Diagnostic, Reason, names};

type Request = Given<AddressFromPool>;

/// Returns the sound items of all layers, each once. It stops at the first that passes the limit.
fn requests(layers: &[SettingsLayer], problems: &mut Vec<Diagnostic>) -> Vec<Request> {
    let mut requests = Vec::<Request>::new();
    for layer in layers {
        let items = layer.settings().addresses_from_pools();
        for (index, item) in items.iter().enumerate() {
            let origin = layer.origin.at("network.addressesFromPools").index(index);
            if requests.iter().any(|known| known.value == *item) {
                continue;
            }
            if requests.len() + problems.len() >= MAX_POOL_ADDRESSES {
                let message = format!(
                    "with this, a machine passes its limit of {MAX_POOL_ADDRESSES} addresses from pools"
                );
                problems.push(origin.error(Reason::LimitExceeded, message, "remove some"));
                return requests;
            }
            match flaw(item, &origin) {
                Some(problem) => problems.push(problem),
                None => requests.push(origin.gives(item.clone())),
            }
        }
    }
    requests
}

/// Returns the error of an item for which the API server would refuse a claim, or that names no interface.
fn flaw(item: &AddressFromPool, origin: &Origin) -> Option<Diagnostic> {
    let PoolReference {
        api_group,
        kind,
        name,
    } = &item.pool_ref;
    let is_kind = names::is_namespace(&kind.to_ascii_lowercase());
    let (field, text, hint) = if !is_plain_name(&item.interface, 64) {
        let hint = "give an interface's name, such as ens192";
        ("interface", &item.interface, hint)
    } else if !names::is_object_name(api_group) {
        let hint = "give the group with no version, such as ipam.cluster.x-k8s.io";
        ("poolRef.apiGroup", api_group, hint)
    } else if !is_kind {
        let hint = "give the pool's kind, such as InClusterIPPool";
        ("poolRef.kind", kind, hint)
    } else if !names::is_object_name(name) {
        let hint = "give the pool's name, with no namespace";
        ("poolRef.name", name, hint)
    } else {
        return None;
    };
    let message = format!("{} is not valid", quoted(text));
    Some(
        origin
            .join(field)
            .error(Reason::InvalidNetwork, message, hint),
    )
}

/// Adds an Ethernet interface for each that only `addressesFromPools` names, so that it can be matched by MAC.
pub(super) fn add_interfaces(state: &mut NmState, layers: &[SettingsLayer]) {
    for Given { value, origin } in requests(layers, &mut Vec::new()) {
        state.add_ethernet(&value.interface, origin.join("interface"));
    }
}

/// Gives each item its address, or the network an error that says why the item has none.
pub(in crate::resolve) fn assign(
    layers: &[SettingsLayer],
    pools: &PoolAddresses,
    network: &mut ResolvedNetwork,
    assigned: &mut Assigned,
) {
    let mut problems = Vec::new();
    let requests = requests(layers, &mut problems);
    for (number, request) in (10..).zip(&requests) {
        let outcome = match address_for(&request.value, pools) {
            Ok(Some(bound)) => put_address(network, assigned, request, bound),
            Ok(None) => put_examples(network, assigned, request, number),
            Err(problem) => {
                let problem = request.origin.place(problem);
                assigned.awaited.get_or_insert_with(|| problem.clone());
                let state = network.state.as_mut();
                if let Some(Ok(interface)) = state.map(|state| interface_of(state, request)) {
                    leave_open(interface);
                }
                Err(problem)
            }
        };
        problems.extend(outcome.err());
    }
    network.problems.extend(problems);
    assigned.requests = requests;
}

/// Returns `None` where an example is to stand in. The error has neither object nor field.
fn address_for(
    item: &AddressFromPool,
    pools: &PoolAddresses,
) -> Result<Option<BoundAddress>, Diagnostic> {
    let pool = &item.pool_ref;
    let (reason, message, hint) = match pools {
        PoolAddresses::Examples => return Ok(None),
        PoolAddresses::InFolder => (
            Reason::AddressPoolInFolder,
            format!("a folder has no IPAM provider to take an address from {pool}"),
            "give each host its address, which `kindling import` does from a CSV file; if these manifests are \
             for a cluster, run `kindling check --cluster`",
        ),
        PoolAddresses::Shared => (
            Reason::InvalidNetwork,
            format!("the machines of a shared BootConfig would all have one address of {pool}"),
            "give each machine a BootConfig of its own, or keep this layer from the shared one",
        ),
        PoolAddresses::Claimed {
            boot_config,
            claims,
        } => {
            let name = item.claim_name(boot_config);
            match claims.get(&*name) {
                Some(claim) if claim.pool == *pool => return claim.outcome.clone().map(Some),
                Some(_) => (
                    Reason::AddressPending,
                    format!("IPAddressClaim {name} names another pool than {pool}"),
                    "delete that claim",
                ),
                None => (
                    Reason::AddressPending,
                    format!("there is no IPAddressClaim {name} for {pool} yet"),
                    "the controller makes it unless the token has ended; it needs the CRDs of \
                     ipam.cluster.x-k8s.io, and the rights of the chart's addressPools",
                ),
            }
        }
    };
    Err(Diagnostic::error(reason, "", message, hint))
}

fn interface_of<'a>(
    state: &'a mut NmState,
    Given { value, origin }: &Request,
) -> Result<&'a mut StateEntry, Diagnostic> {
    let found = state
        .interfaces
        .find_mut(&value.interface, StateEntry::can_have_ip);
    found.ok_or_else(|| {
        let message = format!("nmstate leaves {} unconfigured", quoted(&value.interface));
        origin
            .join("interface")
            .error(Reason::InvalidNetwork, message, "set its state to up")
    })
}

fn turn_on(interface: &mut StateEntry, family: &str, key: &str) {
    if let Some(section) = interface.section(family) {
        section.insert(key.into(), true.into());
    }
}

/// Adds an address after those that the layers list. A list of the wrong type is left for the renderer to refuse.
fn push_address(interface: &mut StateEntry, address: IpNet) {
    let family = family_of(address.addr());
    if let Some(list) = interface.list_in(family, "address") {
        list.push(json!({"ip": address.addr(), "prefix-length": address.prefix_len()}));
        turn_on(interface, family, "enabled");
    }
}

fn put_address(
    network: &mut ResolvedNetwork,
    assigned: &mut Assigned,
    request: &Request,
    BoundAddress { address, gateway }: BoundAddress,
) -> Result<(), Diagnostic> {
    let Given {
        value: item,
        origin,
    } = request;
    let family = family_of(address.addr());
    let gateway = gateway.filter(|_| !has_default_route(network, assigned, family));
    // There is no state only if merging has failed, which is an error already.
    let Some(state) = &mut network.state else {
        return Ok(());
    };
    let interface = interface_of(state, request)?;
    let switch = interface.origin(&format!("/{family}/enabled"));
    if interface.is_turned_off(family) && switch.layer >= origin.layer {
        let message = format!("this would drop {address}, from {}", item.pool_ref);
        return Err(switch.error(Reason::InvalidNetwork, message, "set it to true"));
    }
    push_address(interface, address);
    assigned.bound.push(origin.clone().gives(address));
    if let Some(gateway) = gateway {
        let route = default_route(family_of(gateway), gateway, &item.interface);
        state
            .routes
            .push(StateEntry::new(origin.clone().gives(route)));
    }
    Ok(())
}

/// Returns whether a layer, the provider or an earlier pool gives the main table a default route of this family.
fn has_default_route(network: &ResolvedNetwork, assigned: &Assigned, family: &str) -> bool {
    let is_default = |destination: &str| {
        let destination = destination.trim().parse::<IpNet>();
        destination.is_ok_and(|it| it.prefix_len() == 0 && family_of(it.addr()) == family)
    };
    let mut routes = network.state.iter().flat_map(|state| &state.routes);
    let in_state = routes.any(|route| {
        route.is_in_main_table() && route.text("/destination").is_some_and(is_default)
    });
    let files = network.keyfiles.values();
    let mut settings = files.flat_map(|file| keyfile::settings(&file.value));
    let in_keyfile = settings.any(|it| {
        let (first, rest) = it.value.split_once(',').unwrap_or((it.value, ""));
        it.section == family
            && match it.key.trim_end_matches(|c: char| c.is_ascii_digit()) {
                "gateway" => true,
                "address" | "addresses" => !rest.is_empty(),
                "route" | "routes" => is_default(first),
                _ => false,
            }
    });
    let mut provided = assigned.provider.iter().flat_map(|it| &it.value.addresses);
    in_state
        || in_keyfile
        || provided.any(|it| it.gateway.is_some_and(|ip| family_of(ip) == family))
}

/// Treats an interface whose address is unknown as one with DHCP, so that its routes and DNS bring no false errors.
fn leave_open(interface: &mut StateEntry) {
    for family in ["ipv4", "ipv6"] {
        if !interface.is_turned_off(family) {
            turn_on(interface, family, "enabled");
            turn_on(interface, family, "dhcp");
        }
    }
}

/// Gives the interface an address from the ranges for documentation, in each family that the pool may be of.
fn put_examples(
    network: &mut ResolvedNetwork,
    assigned: &mut Assigned,
    request: &Request,
    number: u8,
) -> Result<(), Diagnostic> {
    let Some(state) = &mut network.state else {
        return Ok(());
    };
    let name = Some(&*request.value.interface);
    let is_routed = (state.routes.iter()).any(|route| route.text("/next-hop-interface") == name);
    let interface = interface_of(state, request)?;
    // A layer's gateway is in the pool's subnet, and so not in the example's.
    if is_routed {
        leave_open(interface);
    }
    let v4 = IpAddr::from([192, 0, 2, number]);
    let v6 = IpAddr::from([0x2001, 0xdb8, 0, 0, 0, 0, 0, u16::from(number)]);
    let examples = [IpNet::new(v4, 24), IpNet::new(v6, 64)];
    for example in examples.into_iter().flatten() {
        if !interface.is_turned_off(family_of(example.addr())) {
            push_address(interface, example);
            assigned.examples.push(example.addr());
        }
    }
    Ok(())
}
