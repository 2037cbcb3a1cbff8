//! Whether the cluster would approve the certificate of a node with this name and these addresses.

use std::collections::HashSet;
use std::net::IpAddr;

use kindling_schemas::resolve::{HostSettings, Origin};
use kindling_schemas::{Diagnostic, Reason};

/// Warns of a hostname or addresses that are not among those that the Machine reports, if it reports any.
pub(crate) fn unexpected_addresses(host: &HostSettings, expected: &[String]) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    if expected.is_empty() {
        return warnings;
    }
    let mut warn = |origin: &Origin, given: String| {
        let message = format!(
            "{given} is not in the Machine's status.addresses ({}), so the node's certificate would not be approved",
            expected.join(", ")
        );
        let hint = "use one of those, or approve the node's certificate requests by hand";
        warnings.push(origin.warning(Reason::AddressMismatch, message, hint));
    };
    if let Some(name) = &host.hostname {
        let bare = name.value.trim_end_matches('.');
        if !expected
            .iter()
            .any(|known| known.trim_end_matches('.').eq_ignore_ascii_case(bare))
        {
            warn(&name.origin, format!("{:?}", name.value));
        }
    }
    let addresses = host.claimed_addresses();
    // One known address is enough, because a node reports only its main one.
    let known: HashSet<IpAddr> = expected.iter().flat_map(|known| known.parse()).collect();
    if let Some(first) = addresses.first()
        && !addresses.iter().any(|it| known.contains(&it.value))
    {
        warn(&first.origin.at("network"), first.value.to_string());
    }
    warnings
}
