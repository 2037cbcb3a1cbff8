//! Whether the cluster would approve the certificate of a node with this name and these addresses.

use std::collections::HashSet;
use std::net::IpAddr;

use kindling_schemas::Diagnostic;
use kindling_schemas::world::{Claim, Claimed, Layer, claims};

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
        Diagnostic::warning("AddressMismatch", field, message, mend)
            .under(layer.field)
            .of(&layer.object)
    };
    let mut warnings = Vec::new();
    let hostname = layers
        .iter()
        .rev()
        .find_map(|layer| Some((layer, layer.settings.hostname.as_ref()?)));
    if let Some((layer, name)) = hostname
        && !expected.iter().any(|known| {
            known
                .trim_end_matches('.')
                .eq_ignore_ascii_case(name.trim_end_matches('.'))
        })
    {
        warnings.push(warn(layer, "hostname", format!("{name:?}")));
    }
    // A node reports its main address. Those of further networks need not be known.
    let address = |claim: Claim| match claim.what {
        Claimed::Address(address) => Some((layers.get(claim.layer)?, address)),
        _ => None,
    };
    let addresses: Vec<_> = claims(layers).into_iter().filter_map(address).collect();
    let known: HashSet<IpAddr> = expected.iter().flat_map(|known| known.parse()).collect();
    if let Some((layer, address)) = addresses.first()
        && !addresses.iter().any(|(_, address)| known.contains(address))
    {
        warnings.push(warn(layer, "network", address.to_string()));
    }
    warnings
}
