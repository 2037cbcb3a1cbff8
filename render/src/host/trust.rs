//! More root certificates for the host. Both systems rebuild their trust store at boot.

use kindling_schemas::resolve::{Given, Report, ResolvedMachine};
use kindling_schemas::{Reason, ignition};
use pem::{EncodeConfig, LineEnding, Pem};

use super::part::Part;

pub(super) fn render(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    let host = machine.host();
    let Given {
        value: text,
        origin,
    } = host.trust_bundle.as_ref()?;
    if text.trim().is_empty() {
        return None;
    }
    let blocks = pem::parse_many(text).unwrap_or_default();
    if blocks.is_empty()
        || blocks.len() != text.matches("-----BEGIN").count()
        || !blocks.iter().all(is_certificate)
    {
        let message = "holds something other than whole PEM certificates";
        report.add(origin.error(
            Reason::InvalidTrustBundle,
            message,
            "paste only certificates, and never a key",
        ));
    }
    let path = match host.flatcar() {
        Some(_) => "/etc/ssl/certs/kindling.pem",
        None => "/etc/pki/ca-trust/source/anchors/kindling.crt",
    };
    let style = EncodeConfig::new().set_line_ending(LineEnding::LF);
    let text: String = blocks
        .iter()
        .map(|block| pem::encode_config(block, style))
        .collect();
    Some(Part::new(
        origin.clone(),
        [ignition::file(path, 0o644, text.as_bytes())],
    ))
}

fn is_certificate(block: &Pem) -> bool {
    block.tag() == "CERTIFICATE" && ignition::is_whole_der(block.contents())
}
