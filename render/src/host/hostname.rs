//! /etc/hostname.

use kindling_schemas::world::Layer;
use kindling_schemas::{Diagnostic, ignition};

use super::{Part, Report, config_of, is_dns_name, quoted};

/// The kernel's limit. systemd would cut a longer name.
const MAX_LENGTH: usize = 64;

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let (layer, name) = merge(layers, report)?;
    let file = ignition::file("/etc/hostname", 0o644, format!("{name}\n").as_bytes());
    Some(Part::new(layers, layer, "hostname", config_of(vec![file])))
}

/// The name, and the layer that gave it.
pub(super) fn merge<'a>(layers: &[Layer<'a>], report: &mut Report<'_>) -> Option<(usize, &'a str)> {
    let mut last = None;
    for (index, layer) in layers.iter().enumerate() {
        let Some(given) = &layer.settings.hostname else {
            continue;
        };
        let name = given.strip_suffix('.').unwrap_or(given);
        if !is_dns_name(given) || name.contains('_') || name.len() > MAX_LENGTH {
            let message = format!("{} is not a hostname", quoted(given));
            let mend = format!(
                "use at most {MAX_LENGTH} letters, digits, hyphens and dots, as in worker-0.example.com"
            );
            report.add(
                index,
                Diagnostic::error("InvalidHostname", "hostname", message, mend),
            );
        }
        last = Some((index, name));
    }
    last
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::host::testing::rendered;

    #[test]
    fn the_last_layer_names_the_host() {
        let host = rendered([
            json!({"hostname": "a"}),
            json!({"hostname": "b.example.com."}),
            json!({}),
        ]);
        assert_eq!(
            host.files["/etc/hostname"],
            (0o644, "b.example.com\n".into())
        );
        assert_eq!(host.parts, [(1, "spec.hostname".into())]);
    }

    #[test]
    fn what_systemd_would_alter_is_refused() {
        for name in [
            "",
            "a\nb",
            "a b",
            "a_b",
            "-a",
            "a..b",
            "büro",
            &format!("{0}.{0}", "a".repeat(32)),
        ] {
            assert_eq!(
                rendered([json!({"hostname": name})]).errors(),
                ["0 spec.hostname"],
                "{name}"
            );
        }
    }
}
