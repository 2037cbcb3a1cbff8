//! Whether the cluster would approve the certificate of a node with this name and these addresses.

use std::collections::BTreeMap;
use std::net::IpAddr;

use kindling_schemas::Diagnostic;
use kindling_schemas::world::Layer;

pub(crate) fn unexpected_addresses(layers: &[Layer<'_>], expected: &[String]) -> Vec<Diagnostic> {
    if expected.is_empty() {
        return Vec::new();
    }
    let warn = |layer: &Layer<'_>, field: &str, given: String| {
        let message = format!(
            "{given} is not in the Machine's status.addresses ({}), so the node's certificate would not be approved",
            expected.join(", ")
        );
        let mend = "use one of those, or approve the node's certificate requests by hand";
        Diagnostic::warning("AddressMismatch", field, message, mend).under(layer.field).of(&layer.object)
    };
    let mut warnings = Vec::new();
    let hostname = layers.iter().rev().find_map(|layer| Some((layer, layer.settings.hostname.as_ref()?)));
    if let Some((layer, name)) = hostname
        && !expected
            .iter()
            .any(|known| known.trim_end_matches('.').eq_ignore_ascii_case(name.trim_end_matches('.')))
    {
        warnings.push(warn(layer, "hostname", format!("{name:?}")));
    }
    // A node reports its main address. Those of further networks need not be known.
    let addresses = static_addresses(layers);
    let is_known = |address: &IpAddr| expected.iter().any(|known| known.parse() == Ok(*address));
    if let Some((layer, address)) = addresses.first()
        && !addresses.iter().any(|(_, address)| is_known(address))
    {
        warnings.push(warn(layer, "network", address.to_string()));
    }
    warnings
}

/// For each interface and family, those of the last layer that lists any.
fn static_addresses<'a>(layers: &'a [Layer<'a>]) -> Vec<(&'a Layer<'a>, IpAddr)> {
    let mut lists = BTreeMap::new();
    for layer in layers {
        let Some(state) = layer.settings.network.as_ref().and_then(|network| network.nmstate.as_ref()) else {
            continue;
        };
        for interface in state.to_value()["interfaces"].as_array().into_iter().flatten() {
            for family in ["ipv4", "ipv6"] {
                let Some(list) = interface[family]["address"].as_array() else { continue };
                let parsed =
                    list.iter().filter_map(|entry| entry["ip"].as_str()?.split('/').next()?.parse().ok());
                let addresses: Vec<_> = parsed.map(|address| (layer, address)).collect();
                lists.insert((interface["name"].to_string(), family), addresses);
            }
        }
    }
    lists.into_values().flatten().collect()
}
