//! The files and the unit with which a machine reports to the server.

use kindling_schemas::ignition::types::File;
use kindling_schemas::report::{ReportTarget, Stage};
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Diagnostic, Reason, Token, ignition};

use super::part::Part;

pub(super) const FOLDER: &str = "/etc/kindling/report";
/// Sends the report that [`files`] describe. It tries for an hour or more, and always exits with 0.
pub(crate) const COMMAND: &str = "/bin/sh /etc/kindling/report/send";

/// Returns the script, the CA, and curl's settings, which keep the credential off the command line.
pub(crate) fn files(stage: Stage, target: &ReportTarget) -> Vec<File> {
    let curlrc = format!(
        "url = \"{}{}\"\ncacert = \"ca.crt\"\nheader = \"Authorization: Bearer {}\"\n",
        target.url,
        stage.path(),
        target.credential.expose()
    );
    let file =
        |name, mode, text: &str| ignition::file(&format!("{FOLDER}/{name}"), mode, text.as_bytes());
    vec![
        file("send", 0o644, include_str!("report.sh")),
        file("ca.crt", 0o644, &target.ca_bundle),
        file("curlrc", 0o600, &curlrc),
    ]
}

/// Renders `reportBoot`.
pub(crate) fn render(inputs: &MachineInputs, problems: &mut Vec<Diagnostic>) -> Option<Part> {
    let origin = inputs.resolved().report_boot()?;
    if !inputs.reports_boot() {
        // A profile is meant for all its machines, so only the shared BootConfig's own setting is a mistake.
        if origin.object == inputs.config.object_ref() {
            let message =
                "a report cannot be tied to one holder of a shared pointer, so none is sent";
            let hint = "give each machine a BootConfig of its own, or remove the field";
            problems.push(origin.warning(Reason::IgnoredField, message, hint));
        }
        return None;
    }
    let placeholder = || ReportTarget {
        url: format!("https://server.invalid/boot/{}", inputs.config.meta.key),
        ca_bundle: "The server puts its CA here.\n".into(),
        credential: Token::new("PLACEHOLDER"),
    };
    let target = inputs
        .boot_report_target
        .clone()
        .unwrap_or_else(placeholder);
    let mut part = Part::new(origin, files(Stage::Booted, &target));
    part.add_unit("kindling-report-boot.service", unit());
    Some(part)
}

/// A simple service counts as started at once, so it holds up nothing while it waits for the boot to finish. The
/// hyphen keeps it from failing, and the timeout lets a boot that hangs on one unit be reported too.
fn unit() -> String {
    format!(
        "# Written by Kindling.
[Unit]
Description=Tell Kindling that this machine has started up
ConditionPathExists={FOLDER}/curlrc

[Service]
Type=simple
ExecStart=-/bin/sh -c 'timeout 300 systemctl is-system-running --wait; exec {COMMAND}'

[Install]
WantedBy=multi-user.target
"
    )
}
