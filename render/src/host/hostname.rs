//! /etc/hostname.

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::resolve::{Report, ResolvedMachine};
use kindling_schemas::{Reason, ignition};

use super::part::Part;
use super::syntax::is_dns_name;

/// The kernel's limit. systemd would cut a longer name.
const MAX_LENGTH: usize = 64;

pub(super) fn render(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    check(machine, report);
    let origin = machine.host().hostname.as_ref()?.origin.clone();
    let file = ignition::file(
        "/etc/hostname",
        0o644,
        format!("{}\n", name(machine)).as_bytes(),
    );
    Some(Part::new(origin, [file]))
}

/// Returns the hostname without a final dot. It is empty if no layer gives one.
pub(super) fn name(machine: &ResolvedMachine) -> &str {
    machine
        .host()
        .hostname
        .as_ref()
        .map_or("", |given| without_dot(&given.value))
}

fn without_dot(name: &str) -> &str {
    name.strip_suffix('.').unwrap_or(name)
}

/// Checks the hostname of every layer, even one that a later layer overrides.
pub(super) fn check(machine: &ResolvedMachine, report: &mut Report) {
    for layer in machine.layers() {
        if let Some(name) = &layer.settings().hostname
            && (!is_dns_name(name) || name.contains('_') || without_dot(name).len() > MAX_LENGTH)
        {
            let message = format!("{} is not a hostname", quoted(name));
            let hint = format!(
                "use at most {MAX_LENGTH} letters, digits, hyphens and dots, as in worker-0.example.com"
            );
            report.add(
                layer
                    .origin
                    .at("hostname")
                    .error(Reason::InvalidHostname, message, hint),
            );
        }
    }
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
