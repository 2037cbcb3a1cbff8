//! Systemd units and their drop-ins.

use std::collections::HashSet;

use ignition_config::v3_6::Unit;

use super::check::{Check, filled, items, text};
use super::unit_file;
use crate::Reason;
use crate::diagnostic::quoted;
use crate::ignition::at::At;

const UNIT_TYPES: [&str; 12] = [
    ".service",
    ".socket",
    ".device",
    ".mount",
    ".automount",
    ".swap",
    ".target",
    ".path",
    ".timer",
    ".snapshot",
    ".slice",
    ".scope",
];

impl Check {
    pub(super) fn units(&mut self, units: &Option<Vec<Unit>>, at: &At) {
        let uninstallable_templates: HashSet<&str> = items(units)
            .iter()
            .filter_map(|unit| Some((unit.name.strip_suffix("@.service")?, &unit.contents)))
            .filter(|(_, contents)| {
                filled(contents) && unit_file::has_install(text(contents)) == Ok(false)
            })
            .map(|(prefix, _)| prefix)
            .collect();
        self.each(units, at, |check, unit, at| {
            let name = &unit.name;
            if !UNIT_TYPES.iter().any(|suffix| name.ends_with(suffix)) {
                let message = format!("{} does not end in a type of unit", quoted(name));
                check.error(
                    Reason::InvalidUnit,
                    &at.key("name"),
                    message,
                    format!("end it in one of {}", UNIT_TYPES.join(", ")),
                );
            }
            let own = check.unit_contents(name, &unit.contents, at) == Some(false)
                && filled(&unit.contents);
            let inherited =
                template_of(name).is_some_and(|prefix| uninstallable_templates.contains(prefix));
            if unit.enabled == Some(true) && (own || inherited) {
                let whose = if own { "it" } else { "its template" };
                let message = format!(
                    "enabling {} does nothing, since {whose} has no [Install] section",
                    quoted(name)
                );
                let hint = "add one, such as WantedBy=multi-user.target";
                check.warn(Reason::NoInstallSection, &at.key("contents"), message, hint);
            }
            check.each(&unit.dropins, &at.key("dropins"), |check, dropin, at| {
                if !dropin.name.ends_with(".conf") {
                    let message = format!("{} is not the name of a drop-in", quoted(&dropin.name));
                    check.error(
                        Reason::InvalidUnit,
                        &at.key("name"),
                        message,
                        "end it in .conf",
                    );
                }
                check.unit_contents(&dropin.name, &dropin.contents, at);
            });
        });
    }

    /// Whether the contents have an option under `[Install]`, if they can be read.
    fn unit_contents(&mut self, name: &str, contents: &Option<String>, at: &At) -> Option<bool> {
        let result = unit_file::has_install(text(contents));
        if let Err((line, (fault, hint))) = result {
            self.error(
                Reason::InvalidUnit,
                &at.key("contents"),
                format!("line {line} of {} {fault}", quoted(name)),
                hint,
            );
        }
        result.ok()
    }
}

/// Returns `x` for the instance `x@y.service`.
fn template_of(name: &str) -> Option<&str> {
    let (prefix, instance) = name.strip_suffix(".service")?.split_once('@')?;
    (!prefix.is_empty() && !instance.is_empty()).then_some(prefix)
}
