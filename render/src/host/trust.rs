//! More root certificates for the host. Both systems rebuild their trust store at boot.

use kindling_schemas::kinds::settings::Os;
use kindling_schemas::world::Layer;
use kindling_schemas::{Diagnostic, ignition};
use pem::{EncodeConfig, LineEnding};

use super::{Part, Report, config_of};

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let (layer, text) = layers
        .iter()
        .enumerate()
        .rev()
        .find_map(|(i, layer)| Some((i, layer.settings.trust_bundle.as_ref()?)))?;
    if text.trim().is_empty() {
        return None;
    }
    let blocks = pem::parse_many(text).unwrap_or_default();
    let is_certificate =
        |block: &pem::Pem| block.tag() == "CERTIFICATE" && is_der_sequence(block.contents());
    if blocks.is_empty()
        || blocks.len() != text.matches("-----BEGIN").count()
        || !blocks.iter().all(is_certificate)
    {
        let (message, mend) = (
            "holds something other than whole PEM certificates",
            "paste only certificates, and never a key",
        );
        report.add(
            layer,
            Diagnostic::error("InvalidTrustBundle", "trustBundle", message, mend),
        );
    }
    let path = match layers.iter().rev().find_map(|layer| layer.settings.os) {
        Some(Os::Flatcar) => "/etc/ssl/certs/kindling.pem",
        Some(Os::CoreOS) | None => "/etc/pki/ca-trust/source/anchors/kindling.crt",
    };
    let style = EncodeConfig::new().set_line_ending(LineEnding::LF);
    let text: String = blocks
        .iter()
        .map(|block| pem::encode_config(block, style))
        .collect();
    Some(Part::new(
        layers,
        layer,
        "trustBundle",
        config_of(vec![ignition::file(path, 0o644, text.as_bytes())]),
    ))
}

/// A line lost in pasting leaves good base64, and shows only in the length.
fn is_der_sequence(der: &[u8]) -> bool {
    match der {
        [0x30, 0x81, length, rest @ ..] => usize::from(*length) == rest.len(),
        [0x30, 0x82, high, low, rest @ ..] => {
            usize::from(u16::from_be_bytes([*high, *low])) == rest.len()
        }
        _ => false,
    }
}
