//! More root certificates for the host. CoreOS rebuilds its trust store at boot, and Flatcar gets a unit that does.

use kindling_schemas::resolve::{Given, Report, ResolvedMachine};
use kindling_schemas::{Reason, ignition};
use pem::{EncodeConfig, LineEnding, Pem};

use super::part::Part;

/// Flatcar's own unit is skipped while its bundle is still the image's link. This one runs as early as that would.
const FLATCAR_UNIT: &str = "# Written by Kindling at first boot.
[Unit]
Description=Add the certificates in /etc/ssl/certs to the system's bundle
DefaultDependencies=no
Wants=systemd-tmpfiles-setup.service
After=systemd-tmpfiles-setup.service clean-ca-certificates.service update-ca-certificates.service
Before=sysinit.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/sbin/update-ca-certificates

[Install]
WantedBy=sysinit.target
";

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
        report.add(origin.error(
            Reason::InvalidTrustBundle,
            "holds something other than whole PEM certificates",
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
    let file = ignition::file(path, 0o644, text.as_bytes());
    let mut part = Part::new(origin.clone(), [file]);
    if host.is_flatcar() {
        part.add_unit("kindling-trust-bundle.service", FLATCAR_UNIT.into());
    }
    Some(part)
}

fn is_certificate(block: &Pem) -> bool {
    block.tag() == "CERTIFICATE" && ignition::is_whole_der(block.contents())
}
